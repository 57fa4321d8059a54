//! The table of audit events. Its key is the facet and the id, so it needs no index.

use serde::{Deserialize, Serialize};

use super::facets::{Entry, FacetIds, Hit, Log, Search};
use crate::gateway::state::error::Result;
use crate::gateway::state::sql::{Sql, values};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventRow {
    pub id: String,
    pub facet: String,
    pub run_id: String,
    pub body: String,
}

pub(super) fn insert(sql: &dyn Sql, events: &[EventRow]) -> Result<()> {
    let mut facets = FacetIds::new(sql, Log::Audit);
    let mut rows = Vec::with_capacity(events.len());
    for event in events {
        rows.push(values![facets.get(&event.facet)?, &event.id, &event.run_id, &event.body]);
    }
    sql.execute_rows("INSERT INTO audit ROWS ON CONFLICT DO NOTHING", &rows)
}

/// Nothing indexes events by their run, so a search for one run's should cover only the time that it took.
pub(super) fn search(sql: &dyn Sql, search: &Search) -> Result<Vec<Hit>> {
    search.select(sql, "audit", "TRUE")
}

pub(super) fn get(sql: &dyn Sql, hit: &Hit) -> Result<Option<Entry>> {
    let found =
        sql.first_row("SELECT body FROM audit WHERE facet = ? AND id = ?", &values![hit.facet, &hit.id])?;
    let Some(row) = found else { return Ok(None) };
    Ok(Some(Entry { id: hit.id.clone(), body: row.text(0)?.into(), parts: 0 }))
}

/// Naming every facet lets SQLite seek to each one's oldest events, instead of reading the whole table.
const OLDER: &str = "facet IN (SELECT id FROM facets WHERE log = 'audit') AND id < ?1";

pub(super) fn has_older(sql: &dyn Sql, than_ms: u64) -> Result<bool> {
    sql.exists(&format!("SELECT 1 FROM audit WHERE {OLDER} LIMIT 1"), &values![Log::Audit.id_at(than_ms)])
}

pub(super) fn delete_older(sql: &dyn Sql, than_ms: u64, limit: usize) -> Result<()> {
    let cutoff = Log::Audit.id_at(than_ms);
    let first_past_limit = sql.first_row(
        &format!("SELECT id FROM audit WHERE {OLDER} ORDER BY id LIMIT 1 OFFSET ?2"),
        &values![&cutoff, limit],
    )?;
    let first_kept = match &first_past_limit {
        Some(row) => row.text(0)?,
        None => &cutoff,
    };
    sql.execute(&format!("DELETE FROM audit WHERE {OLDER}"), &values![first_kept])
}

pub(super) fn delete_unused_facets(sql: &dyn Sql) -> Result<()> {
    sql.execute(
        "DELETE FROM facets WHERE log = 'audit' AND NOT EXISTS (SELECT 1 FROM audit WHERE facet = facets.id)",
        &[],
    )
}
