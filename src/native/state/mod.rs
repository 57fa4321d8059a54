//! Where the gateway's objects are kept.

mod databases;
mod folder;
mod keeper;
mod objects;
mod postgres;
mod sqlite;

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use fairlead::catalog::Catalog;
use fairlead::gateway::state::{ObjectId, Storage};

use databases::Databases;
use folder::Folder;
use objects::Objects;
use postgres::address::Address;

const SQLITE_THREADS: usize = 12;

/// A handle that any thread may hold.
#[derive(Clone)]
pub struct State {
    objects: Objects,
    /// Where it is, without any password.
    pub place: String,
}

impl State {
    /// `location` is a folder, or a database's URL. That may hold a password, so it is never shown.
    pub fn open(location: &str, catalog: &Catalog) -> Result<Self> {
        match location.trim_start().split_once("://") {
            None if !is_mistyped_address(location) => {
                Ok(Self { objects: in_folder(Path::new(location), catalog)?, place: location.into() })
            }
            Some(("postgres" | "postgresql", _)) => {
                let address = Address::parse(location)?;
                Ok(Self { objects: in_postgres(&address)?, place: address.describe() })
            }
            _ => bail!("--state takes a folder, or a URL that starts with postgres://"),
        }
    }

    pub fn storage(&self) -> Rc<dyn Storage> {
        Rc::new(self.objects.clone())
    }
}

/// Taken for a folder, it would give each replica a whole budget of its own, and put the password in the log.
fn is_mistyped_address(location: &str) -> bool {
    let location = location.to_ascii_lowercase();
    ["postgres:", "postgresql:", "host=", "dbname=", "password="].iter().any(|sign| location.contains(sign))
}

fn in_folder(path: &Path, catalog: &Catalog) -> Result<Objects> {
    let folder = Arc::new(Folder::lock(path)?);
    folder.check(catalog)?;
    let handles = (0..SQLITE_THREADS).map(|_| Box::new(folder.clone()) as Box<dyn Databases>).collect();
    let file_name =
        move |object: &ObjectId| Some(folder.file_of(object).file_name()?.to_string_lossy().into());
    Objects::start(handles, Arc::new(file_name))
}

fn in_postgres(address: &Address) -> Result<Objects> {
    let pool = postgres::connect(address)?;
    let pool = pool.into_iter().map(|connection| Box::new(connection) as Box<dyn Databases>).collect();
    // Clients read these errors, so the server's address is left out.
    Objects::start(pool, Arc::new(|_| Some("in Postgres".into())))
}
