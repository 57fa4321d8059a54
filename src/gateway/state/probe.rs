//! Requests that ask how an object is, rather than what it holds.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::schema::Role;
use super::sql::{Sql, values};

/// Asks whether an object has ever been used, without making it so.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IsInUse {}

/// Opens an object's database, which fails if the file is unreadable or of a later format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Open {
    pub role: Role,
}

/// Writes one row, which fails if the disk is full.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestWrite {}

impl TestWrite {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<()> {
        sql.execute(
            "INSERT INTO probe VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET written_at = excluded.written_at",
            &values![now_ms],
        )
    }
}
