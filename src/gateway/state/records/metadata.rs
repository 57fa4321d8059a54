//! The one row in which a shard describes itself.

use serde::{Deserialize, Serialize};

use crate::gateway::state::error::Result;
use crate::gateway::state::sql::{Row, Sql, values};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Metadata {
    /// As the latest save gave it. None until there has been one.
    pub retention_days: Option<u64>,
    /// In shard 0, the most shards that any catalog has asked for.
    pub shard_count: u32,
    /// The rollups include every ended run up to this position, and none after it.
    pub counted_through: u64,
    /// No run before this position is still running. None if no run has ever been saved as running.
    pub running_from: Option<u64>,
    /// Rows of the previous format are still to be moved.
    pub is_upgrading: bool,
}

impl Metadata {
    /// Runs `work`, and writes the row back only if it has changed.
    pub fn update<T>(sql: &dyn Sql, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let row = sql.first_row(
            "SELECT retention_days, shard_count, counted_through, running_from, is_upgrading FROM metadata",
            &[],
        )?;
        let stored = row.as_ref().map(Self::read).transpose()?.unwrap_or_default();
        let mut metadata = stored.clone();
        let output = work(&mut metadata)?;
        if metadata != stored {
            let Self { retention_days, shard_count, counted_through, running_from, is_upgrading } = metadata;
            let statement = if row.is_some() {
                "UPDATE metadata SET retention_days = ?, shard_count = ?, counted_through = ?,
                running_from = ?, is_upgrading = ?"
            } else {
                "INSERT INTO metadata VALUES (?, ?, ?, ?, ?)"
            };
            sql.execute(
                statement,
                &values![retention_days, shard_count, counted_through, running_from, is_upgrading],
            )?;
        }
        Ok(output)
    }

    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            retention_days: row.optional(0, Row::integer)?,
            shard_count: row.integer(1)? as u32,
            counted_through: row.integer(2)?,
            running_from: row.optional(3, Row::integer)?,
            is_upgrading: row.flag(4)?,
        })
    }
}

/// Tells shard 0 how many shards are in use, and returns the most that ever were.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoteShardCount {
    pub count: u32,
}

impl NoteShardCount {
    pub(in crate::gateway::state) fn run(&self, sql: &dyn Sql) -> Result<u32> {
        Metadata::update(sql, |metadata| {
            metadata.shard_count = metadata.shard_count.max(self.count);
            Ok(metadata.shard_count)
        })
    }
}
