//! The table of runs.
//!
//! A row's key is its *position*: the millisecond in the run's id, and then a serial number within that
//! millisecond. So a run is found by its id without an index. Ended runs are indexed by facet. Running ones
//! are found by reading the table from [`Metadata::running_from`], which is rarely more than minutes ago.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::facets::{Entry, FacetIds, Hit, Log, Search};
use super::metadata::Metadata;
use super::tally::Rollup;
use crate::gateway::state::error::{Result, StorageError};
use crate::gateway::state::sql::{Sql, values};
use crate::json::encode;

/// As many as keep a position below 2^53 for this century.
const POSITIONS_PER_MS: u64 = 2048;

/// The first position of a millisecond.
pub(super) fn position_at(at_ms: u64) -> u64 {
    at_ms * POSITIONS_PER_MS
}

/// The first and last positions that a run with this id may have.
fn positions_for(id: &str) -> Option<(u64, u64)> {
    let first = position_at(Log::time_of(id)?);
    Some((first, first + POSITIONS_PER_MS - 1))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRow {
    pub id: String,
    /// Of two saves of one run, the higher revision stands, whichever arrives first.
    pub revision: u64,
    pub facet: String,
    /// Its user and tags, as JSON.
    pub labels: Option<String>,
    pub parent: Option<String>,
    pub is_running: bool,
    pub parts: u64,
    /// What the run adds to the stats, once it has ended.
    pub counts: Option<Vec<Rollup>>,
    pub body: String,
}

struct StoredRun {
    position: u64,
    revision: u64,
    has_counts: bool,
}

/// The stored runs that began in the same milliseconds as those being saved.
struct Neighbours {
    by_id: BTreeMap<String, StoredRun>,
    positions: BTreeSet<u64>,
}

impl Neighbours {
    fn read(sql: &dyn Sql, runs: &[(&RunRow, Option<u64>)]) -> Result<Self> {
        let firsts: BTreeSet<u64> =
            runs.iter().filter_map(|(run, _)| Log::time_of(&run.id)).map(position_at).collect();
        let rows = sql.query(
            "SELECT runs.id, position, revision, counts IS NOT NULL FROM json_each(?) AS first CROSS JOIN runs
            WHERE position >= CAST(first.value AS BIGINT) AND position < CAST(first.value AS BIGINT) + ?",
            &values![encode(&firsts), POSITIONS_PER_MS],
        )?;
        let mut by_id = BTreeMap::new();
        for row in rows {
            let run =
                StoredRun { position: row.integer(1)?, revision: row.integer(2)?, has_counts: row.flag(3)? };
            by_id.insert(row.text(0)?.to_owned(), run);
        }
        let positions = by_id.values().map(|run| run.position).collect();
        Ok(Self { by_id, positions })
    }

    fn take_position(&mut self, id: &str) -> Result<u64> {
        let no_position = || StorageError::Malformed(format!("there is no position for the run `{id}`"));
        let (first, last) = positions_for(id).ok_or_else(no_position)?;
        let position = self.positions.range(first..=last).next_back().map_or(first, |taken| taken + 1);
        if position > last {
            return Err(no_position());
        }
        self.positions.insert(position);
        Ok(position)
    }
}

/// Saves runs, each with the time until which it counts as running. Returns the counts of those that have
/// just ended at a position which the rollups have already passed; the caller must add them.
pub(super) fn save<'r>(
    sql: &dyn Sql,
    metadata: &mut Metadata,
    runs: &[(&'r RunRow, Option<u64>)],
) -> Result<Vec<&'r Rollup>> {
    let mut uncounted = Vec::new();
    if runs.is_empty() {
        return Ok(uncounted);
    }
    let mut neighbours = Neighbours::read(sql, runs)?;
    let mut facets = FacetIds::new(sql, Log::Runs);
    let mut rows = Vec::with_capacity(runs.len());
    for &(run, alive_until) in runs {
        let (position, had_counts) = match neighbours.by_id.get(&run.id) {
            Some(stored) if stored.revision >= run.revision => continue,
            Some(stored) => (stored.position, stored.has_counts),
            None => (neighbours.take_position(&run.id)?, false),
        };
        if alive_until.is_some() && metadata.running_from.is_none_or(|from| position < from) {
            metadata.running_from = Some(position);
        }
        if position <= metadata.counted_through && !had_counts {
            uncounted.extend(run.counts.iter().flatten());
        }
        rows.push(values![
            position,
            &run.id,
            run.revision,
            facets.get(&run.facet)?,
            run.labels.as_ref(),
            run.parent.as_ref(),
            alive_until,
            run.parts,
            run.counts.as_ref().map(encode),
            &run.body,
        ]);
    }
    sql.execute_rows(
        "INSERT INTO runs (position, id, revision, facet, labels, parent, alive_until, parts, counts, body)
        ROWS ON CONFLICT (position) DO UPDATE
        SET revision = excluded.revision, facet = excluded.facet, alive_until = excluded.alive_until,
        parts = excluded.parts, counts = excluded.counts, body = excluded.body",
        &rows,
    )?;
    Ok(uncounted)
}

pub(super) fn keep_alive(sql: &dyn Sql, id: &str, until_ms: u64) -> Result<()> {
    let Some((first, last)) = positions_for(id) else { return Ok(()) };
    sql.execute(
        "UPDATE runs SET alive_until = ? WHERE position BETWEEN ? AND ? AND id = ? AND alive_until IS NOT NULL",
        &values![until_ms, first, last, id],
    )
}

pub(super) fn get(sql: &dyn Sql, id: &str) -> Result<Option<Entry>> {
    let Some((first, last)) = positions_for(id) else { return Ok(None) };
    let found = sql.first_row(
        "SELECT body, parts FROM runs WHERE position BETWEEN ? AND ? AND id = ?",
        &values![first, last, id],
    )?;
    let Some(row) = found else { return Ok(None) };
    Ok(Some(Entry { id: id.into(), body: row.text(0)?.into(), parts: row.integer(1)? }))
}

pub(super) fn search(sql: &dyn Sql, metadata: &Metadata, search: &Search) -> Result<Vec<Hit>> {
    if search.parent.is_some() {
        return search.select(sql, "runs INDEXED BY child_runs", "TRUE");
    }
    let mut hits = search.select(sql, "runs INDEXED BY ended_runs", "alive_until IS NULL")?;
    if let Some(from) = metadata.running_from {
        let is_running = format!("position >= {from} AND alive_until IS NOT NULL");
        hits.extend(search.select(sql, "runs NOT INDEXED", &is_running)?);
        hits.sort_unstable_by(|a, b| b.id.cmp(&a.id));
        hits.truncate(search.limit);
    }
    Ok(hits)
}

pub(super) fn has_older(sql: &dyn Sql, than_ms: u64) -> Result<bool> {
    Ok(sql.exists("SELECT 1 FROM runs WHERE position < ? LIMIT 1", &values![position_at(than_ms)])?
        || sql.exists("SELECT 1 FROM parts WHERE id < ? LIMIT 1", &values![Log::Runs.id_at(than_ms)])?)
}

pub(super) fn delete_older(sql: &dyn Sql, than_ms: u64, limit: usize) -> Result<()> {
    sql.execute(
        "DELETE FROM runs WHERE position IN (SELECT position FROM runs WHERE position < ? LIMIT ?)",
        &values![position_at(than_ms), limit],
    )?;
    sql.execute(
        "DELETE FROM parts WHERE (id, number) IN (SELECT id, number FROM parts WHERE id < ? ORDER BY id LIMIT ?)",
        &values![Log::Runs.id_at(than_ms), limit],
    )
}

pub(super) fn delete_unused_facets(sql: &dyn Sql, metadata: &Metadata) -> Result<()> {
    sql.execute(
        "DELETE FROM facets WHERE log = 'runs'
        AND NOT EXISTS (SELECT 1 FROM runs WHERE facet = facets.id AND alive_until IS NULL)
        AND id NOT IN (SELECT facet FROM runs WHERE position >= ? AND alive_until IS NOT NULL)",
        &values![metadata.running_from],
    )
}
