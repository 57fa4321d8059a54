//! The requests that read runs and audit events.

use serde::{Deserialize, Serialize};

use super::facets::{Entry, Hit, Log, Search};
use super::metadata::Metadata;
use super::{audit, lost, runs};
use crate::gateway::state::error::{Result, StorageError};
use crate::gateway::state::sql::{Sql, values};

/// Runs `read` once the shard is fit to be read: wholly upgraded, and with no lost run still shown as running.
fn up_to_date<T>(sql: &dyn Sql, now_ms: u64, read: impl FnOnce(&Metadata) -> Result<T>) -> Result<T> {
    Metadata::update(sql, |metadata| {
        if metadata.is_upgrading {
            return Err(StorageError::Upgrading);
        }
        lost::close(sql, metadata, now_ms)?;
        read(metadata)
    })
}

impl Search {
    pub(in crate::gateway::state) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Vec<Hit>> {
        up_to_date(sql, now_ms, |metadata| match self.log {
            Log::Runs => runs::search(sql, metadata, self),
            Log::Audit => audit::search(sql, self),
        })
    }
}

/// Reads the entries that a search found, apart from any that have been deleted since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    pub log: Log,
    pub hits: Vec<Hit>,
}

impl Load {
    pub(in crate::gateway::state) fn run(&self, sql: &dyn Sql) -> Result<Vec<Entry>> {
        let get = |hit: &Hit| match self.log {
            Log::Runs => runs::get(sql, &hit.id),
            Log::Audit => audit::get(sql, hit),
        };
        self.hits.iter().filter_map(|hit| get(hit).transpose()).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetRun {
    pub id: String,
}

impl GetRun {
    pub(in crate::gateway::state) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Option<Entry>> {
        up_to_date(sql, now_ms, |_| runs::get(sql, &self.id))
    }
}

/// Reads one part of a record that is stored in parts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetPart {
    pub run_id: String,
    pub number: u64,
}

impl GetPart {
    pub(in crate::gateway::state) fn run(&self, sql: &dyn Sql) -> Result<Option<String>> {
        let statement = "SELECT text FROM parts WHERE id = ? AND number = ?";
        let found = sql.first_row(statement, &values![&self.run_id, self.number])?;
        found.map(|row| row.text(0).map(Into::into)).transpose()
    }
}
