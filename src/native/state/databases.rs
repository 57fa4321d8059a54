//! What SQLite and Postgres each give to a thread that keeps objects.

use std::rc::Rc;
use std::time::Duration;

use fairlead::gateway::state::{Object, ObjectId, StorageError};

/// How long calls wait for a database that has gone away, as Postgres does for a restart.
pub const PATIENCE: Duration = Duration::from_secs(15);
pub const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A transaction may fail as [`StorageError::Unreachable`] only if it was rolled back, or after [`PATIENCE`].
/// Its calls can then be tried again without being counted twice.
pub trait Databases: Send {
    fn open(self: Rc<Self>, object: &ObjectId) -> Result<Object, StorageError>;

    /// Those of the objects that have been written to.
    fn in_use(&self, objects: Vec<ObjectId>) -> Result<Vec<ObjectId>, StorageError>;

    fn now_ms(&self) -> u64;
}
