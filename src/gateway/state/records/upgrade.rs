//! Moves the rows of format 3 into the tables of format 4, newest first and a few at a time.

use super::audit::{self, EventRow};
use super::metadata::Metadata;
use super::runs::{self, RunRow};
use crate::gateway::state::error::Result;
use crate::gateway::state::sql::{Row, Sql, values};

/// A row may hold 32 KB, and a step's rows are all in memory at once.
const ROWS_PER_STEP: usize = 250;
/// A shard of up to 5,000 runs is moved in one go, so it is never seen half done.
const STEPS_AT_ONCE: usize = 20;

pub(super) fn advance(sql: &dyn Sql, metadata: &mut Metadata) -> Result<()> {
    for _ in 0..STEPS_AT_ONCE {
        if metadata.is_upgrading && move_runs(sql, metadata)? + move_events(sql)? == 0 {
            sql.execute("DROP TABLE old_runs; DROP TABLE old_audit", &[])?;
            metadata.is_upgrading = false;
        }
    }
    Ok(())
}

/// Removes the newest rows from an old table, and returns them.
fn take_rows(sql: &dyn Sql, table: &str) -> Result<Vec<Row>> {
    let statement = format!(
        "SELECT old.id, revision, facets.key, parent, alive_until, parts, body
        FROM {table} AS old CROSS JOIN facets ON facets.id = facet ORDER BY old.id DESC LIMIT ?"
    );
    let rows = sql.query(&statement, &values![ROWS_PER_STEP])?;
    if let Some(oldest) = rows.last() {
        sql.execute(&format!("DELETE FROM {table} WHERE id >= ?"), &values![oldest.text(0)?])?;
    }
    Ok(rows)
}

fn move_runs(sql: &dyn Sql, metadata: &mut Metadata) -> Result<usize> {
    let mut moved = Vec::new();
    for row in take_rows(sql, "old_runs")? {
        let alive_until = row.optional(4, Row::integer)?;
        let run = RunRow {
            id: row.text(0)?.into(),
            revision: row.integer(1)?,
            facet: row.text(2)?.into(),
            labels: None,
            parent: row.optional(3, Row::text)?.map(Into::into),
            is_running: alive_until.is_some(),
            parts: row.integer(5)?,
            // Format 3 added each run to the rollups as it ended.
            counts: None,
            body: row.text(6)?.into(),
        };
        moved.push((run, alive_until));
    }
    let rows: Vec<_> = moved.iter().map(|(run, alive_until)| (run, *alive_until)).collect();
    runs::save(sql, metadata, &rows)?;
    Ok(rows.len())
}

fn move_events(sql: &dyn Sql) -> Result<usize> {
    let mut events = Vec::new();
    for row in take_rows(sql, "old_audit")? {
        events.push(EventRow {
            id: row.text(0)?.into(),
            facet: row.text(2)?.into(),
            run_id: row.text(3)?.into(),
            body: row.text(6)?.into(),
        });
    }
    audit::insert(sql, &events)?;
    Ok(events.len())
}
