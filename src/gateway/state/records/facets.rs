//! What runs and audit events share: their ids, and how they are searched.
//!
//! A row's *facet* is the combination of all the values that it can be filtered by, such as one client's
//! failed runs on one model. A search picks the matching facets and reads the newest rows of each from one
//! index. So its cost depends on the number of facets, and not on the number of rows.
//!
//! Users and tags are too many to be part of a facet. They are carried in the index, which a search for one
//! reads until it has found enough.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use crate::gateway::state::error::Result;
use crate::gateway::state::sql::{Sql, Value, values};
use crate::json::{Writer, encode};

words! {
    pub enum Log { Runs = "runs", Audit = "audit" }
}

impl Log {
    /// An id begins with its time, so every id from this moment on sorts after this one.
    pub fn id_at(self, at_ms: u64) -> String {
        let prefix = if self == Self::Runs { "run" } else { "evt" };
        format!("{prefix}_{:012x}", at_ms.min(0xffff_ffff_ffff))
    }

    /// The time at which an id begins. None if it is not an id.
    pub fn time_of(id: &str) -> Option<u64> {
        u64::from_str_radix(id.get(4..16)?, 16).ok()
    }

    /// The names of a facet's values.
    pub fn filters(self) -> &'static [&'static str] {
        match self {
            Self::Runs => {
                &["client", "model", "vendor", "prompt", "status", "errorClass", "refused", "budget", "kind"]
            }
            Self::Audit => &["client", "model", "vendor", "type", "category", "budget"],
        }
    }

    /// A facet as it is stored: a JSON object of `values`, which are in the order of [`Log::filters`].
    pub(super) fn facet(self, values: &[Option<&str>]) -> String {
        let mut out = Writer::default();
        out.object();
        for (name, value) in self.filters().iter().zip(values) {
            out.optional(name, *value);
        }
        out.end_object().take()
    }
}

/// Finds the newest entries that match.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    pub log: Log,
    pub from_id: String,
    /// Not included.
    pub before_id: String,
    /// The values that each filter accepts. An empty one accepts an entry that has none.
    pub filters: IndexMap<String, Vec<String>>,
    /// The user and tags that a run must have.
    pub labels: Labels,
    /// A run's parent, or an event's run.
    pub parent: Option<String>,
    /// Leaves out child runs.
    pub top_level: bool,
    pub limit: usize,
}

/// Where a search found an entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub id: String,
    pub facet: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    /// The JSON that lists show.
    pub body: String,
    /// If the whole record is more than `body`, the number of parts that it is stored in.
    pub parts: u64,
}

impl Search {
    /// Runs the search on `source`, which is a table and perhaps the index to use, with one more condition.
    pub(super) fn select(&self, sql: &dyn Sql, source: &str, condition: &str) -> Result<Vec<Hit>> {
        let mut parameters = Vec::from(values![self.log.as_str()]);
        let mut facets = String::from("SELECT id AS chosen FROM facets WHERE log = ?");
        for (name, accepted) in &self.filters {
            facets.push_str(" AND coalesce(key ->> ?, '') IN (SELECT value FROM json_each(?))");
            parameters.extend(values![name, encode(accepted)]);
        }
        let mut conditions = format!("id >= ? AND id < ? AND {condition}");
        parameters.extend(values![&self.from_id, &self.before_id]);
        for (name, value) in &self.labels.0 {
            conditions.push_str(" AND labels ->> ? = ?");
            parameters.extend(values![name, value]);
        }
        if let Some(parent) = &self.parent {
            conditions.push_str(" AND parent = ?");
            parameters.push(parent.into());
        }
        if self.top_level {
            conditions.push_str(" AND parent IS NULL");
        }
        parameters.push(Value::from(self.limit));
        let newest = |facet: &str| {
            format!("SELECT id, facet FROM {source} WHERE {facet} AND {conditions} ORDER BY id DESC LIMIT ?")
        };
        let statement = if sql.needs_lateral_join() {
            parameters.push(Value::from(self.limit));
            let of_each = newest("facet = chosen");
            format!(
                "SELECT id, facet FROM ({facets}) AS f, LATERAL ({of_each}) AS hit ORDER BY id DESC LIMIT ?"
            )
        } else {
            newest(&format!("facet IN ({facets})"))
        };
        let rows = sql.query(&statement, &parameters)?;
        rows.iter().map(|row| Ok(Hit { id: row.text(0)?.into(), facet: row.integer(1)? })).collect()
    }
}

/// Gives facets their numbers, and looks each up only once.
pub(super) struct FacetIds<'a> {
    sql: &'a dyn Sql,
    log: Log,
    known: BTreeMap<&'a str, u64>,
}

impl<'a> FacetIds<'a> {
    pub fn new(sql: &'a dyn Sql, log: Log) -> Self {
        Self { sql, log, known: BTreeMap::new() }
    }

    pub fn get(&mut self, facet: &'a str) -> Result<u64> {
        if let Some(id) = self.known.get(facet) {
            return Ok(*id);
        }
        let parameters = values![self.log.as_str(), facet];
        let row = match self.sql.first_row("SELECT id FROM facets WHERE log = ? AND key = ?", &parameters)? {
            Some(row) => row,
            None => {
                self.sql.one_row("INSERT INTO facets (log, key) VALUES (?, ?) RETURNING id", &parameters)?
            }
        };
        let id = row.integer(0)?;
        self.known.insert(facet, id);
        Ok(id)
    }
}
