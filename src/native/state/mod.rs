//! Where the gateway's objects are kept.

mod folder;
mod objects;
mod sqlite;

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, bail};
use fairlead::catalog::Catalog;
use fairlead::gateway::state::Storage;

use folder::Folder;
use objects::Objects;

/// A handle that any thread may hold.
#[derive(Clone)]
pub enum State {
    Sqlite(Objects),
}

impl State {
    /// `location` is a folder, or a database's URL. That may hold a password, so it is never shown.
    pub fn open(location: &str, catalog: &Catalog) -> Result<Self> {
        if location.contains("://") {
            bail!("--state takes a folder, or a URL that starts with postgres://");
        }
        let folder = Folder::lock(Path::new(location))?;
        folder.check(catalog)?;
        Ok(Self::Sqlite(Objects::start(folder)?))
    }

    pub fn storage(&self) -> Rc<dyn Storage> {
        match self {
            Self::Sqlite(objects) => Rc::new(objects.clone()),
        }
    }
}
