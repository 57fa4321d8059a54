//! A state folder. It is laid out and locked as `fairlead serve` does it, so either can take over from the other.

use std::fs::{self, DirBuilder, File};
use std::io::Read;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use fairlead::catalog::Catalog;
use fairlead::gateway::state::{Object, ObjectId, StorageError};
use fairlead::limits::{CACHE_SHARDS, SHARDS};
use memchr::memmem;
use ring::{digest, hmac};
use rusqlite::{Connection, ErrorCode};

use super::databases::Databases;
use super::sqlite::{Durability, Sqlite};
use crate::platform::{hex, now_ms};

/// workerd keeps the objects in a folder of this name, and derives their ids from it.
const NAMESPACE: &str = "fairlead";
const PAGE_BYTES: usize = 4096;
/// A small database lists its tables on its first page, and every object's has this one.
const SIGN_OF_USE: &[u8] = b"CREATE TABLE versions";

pub struct Folder {
    objects: PathBuf,
    /// Two gateways on one folder would each spend a whole budget. The system releases this however we end.
    _lock: Mutex<Connection>,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self> {
        let cannot_use = || format!("cannot keep state in {}", path.display());
        let objects = std::path::absolute(path).with_context(cannot_use)?.join(NAMESPACE);
        DirBuilder::new().recursive(true).mode(0o700).create(&objects).with_context(cannot_use)?;
        let lock = Connection::open(path.join("gateway.lock")).with_context(cannot_use)?;
        lock.busy_timeout(Duration::ZERO)?;
        match lock.execute_batch("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                bail!(
                    "another gateway is using {}; stop it, or give this one its own --state",
                    path.display()
                )
            }
            outcome => outcome.with_context(cannot_use)?,
        }
        Ok(Self { objects, _lock: Mutex::new(lock) })
    }

    pub fn file_of(&self, object: &ObjectId) -> PathBuf {
        let key =
            hmac::Key::new(hmac::HMAC_SHA256, digest::digest(&digest::SHA256, NAMESPACE.as_bytes()).as_ref());
        let half_mac =
            |bytes: &[u8]| hmac::sign(&key, bytes).as_ref().iter().take(16).copied().collect::<Vec<_>>();
        let first = half_mac(object.to_string().as_bytes());
        self.objects.join(format!("{}{}.sqlite", hex(&first), hex(&half_mac(&first))))
    }

    /// SQLite takes an empty file for a new database, so a ledger that was cut short would start again from $0.
    /// The files are read as bytes, since opening such a database would delete its write-ahead log.
    pub fn check(&self, catalog: &Catalog) -> Result<()> {
        let ledgers = catalog.budgets.keys();
        let ledgers =
            ledgers.map(|name| (ObjectId::Budget(name.clone()), format!("the spend of budget `{name}`")));
        for (object, contents) in ledgers.chain([(ObjectId::Keys, "the issued keys".into())]) {
            let path = self.file_of(&object);
            if path.exists() && !holds_data(&path) {
                return Err(lost(&path, &contents));
            }
        }
        for entry in fs::read_dir(&self.objects)? {
            let path = entry?.path();
            if !is_object_file(&path) || first_page(&path).is_some() {
                continue;
            }
            let is_file_of = |object| self.file_of(&object) == path;
            if (0..SHARDS).map(ObjectId::Records).any(is_file_of) {
                tracing::warn!(
                    "{} held runs and audit events, and is now empty or cut short",
                    path.display()
                );
            } else if !(0..CACHE_SHARDS).map(ObjectId::Cache).chain([ObjectId::Probe]).any(is_file_of) {
                // A file's name does not tell its object, and the catalog names only some of the budgets.
                return Err(lost(&path, "the spend of a budget or the counts of a key"));
            }
        }
        Ok(())
    }
}

impl Databases for Arc<Folder> {
    fn open(self: Rc<Self>, object: &ObjectId) -> Result<Object, StorageError> {
        let durability = match object {
            // A rate limit's counts would have expired by the time that the machine is back.
            ObjectId::Rate(_) => Durability::ProcessExit,
            _ => Durability::PowerLoss,
        };
        Ok(Object::new(Box::new(Sqlite::open(&self.file_of(object), durability)?)))
    }

    fn in_use(&self, objects: Vec<ObjectId>) -> Result<Vec<ObjectId>, StorageError> {
        Ok(objects.into_iter().filter(|object| self.file_of(object).exists()).collect())
    }

    fn now_ms(&self) -> u64 {
        now_ms()
    }
}

fn is_object_file(path: &Path) -> bool {
    let id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".sqlite"));
    id.is_some_and(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

fn lost(path: &Path, contents: &str) -> anyhow::Error {
    anyhow!(
        "{} held {contents}, and is now empty or cut short. Restore it from a backup; or, to begin afresh, \
         delete it and any file of that name that ends in -wal",
        path.display()
    )
}

/// What was written lately, which may be everything, is in the write-ahead log beside the file.
fn holds_data(path: &Path) -> bool {
    let is_used = |bytes: &[u8]| memmem::find(bytes, SIGN_OF_USE).is_some();
    let Some(page) = first_page(path) else { return false };
    is_used(&page) || fs::read(path.with_extension("sqlite-wal")).is_ok_and(|log| is_used(&log))
}

fn first_page(path: &Path) -> Option<[u8; PAGE_BYTES]> {
    let mut page = [0; PAGE_BYTES];
    File::open(path).ok()?.read_exact(&mut page).ok()?;
    Some(page)
}
