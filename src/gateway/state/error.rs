//! Why a call to the stored state failed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::json::Problem;

pub(super) type Result<T, E = StorageError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum StorageError {
    /// The call did not reach its object, or its answer was lost.
    Unreachable(String),
    /// The object was too busy, or the statement too slow.
    TimedOut(String),
    /// The database refused a statement, as it does when its disk is full or its file is corrupt.
    Database(String),
    /// A message or a stored value does not have the form that this build writes.
    Malformed(String),
    /// A later build wrote the database.
    NewerFormat(FormatVersions),
    /// The database is empty, although the caller has seen it in use.
    Emptied,
    /// The shard is still moving its rows to the current format.
    Upgrading,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FormatVersions {
    pub stored: usize,
    pub known: usize,
}

impl fmt::Display for StorageError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreachable(why) | Self::TimedOut(why) | Self::Database(why) => out.write_str(why),
            Self::Malformed(why) => write!(out, "its data could not be read: {why}"),
            Self::NewerFormat(FormatVersions { stored, known }) => write!(
                out,
                "its format is version {stored}, and this gateway reads up to {known}; upgrade the gateway"
            ),
            Self::Emptied => out.write_str(
                "it has lost its contents; restore it from a backup, or delete it and restart to begin afresh",
            ),
            Self::Upgrading => out.write_str("it is being upgraded to a new format; try again shortly"),
        }
    }
}

impl std::error::Error for StorageError {}

impl From<Problem> for StorageError {
    fn from(problem: Problem) -> Self {
        Self::Malformed(problem.to_string())
    }
}

/// A failure, and the object in which it happened.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectError {
    /// The object's name, and its file if the host knows one.
    pub object: String,
    pub cause: StorageError,
}

impl fmt::Display for ObjectError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.object, self.cause)
    }
}
