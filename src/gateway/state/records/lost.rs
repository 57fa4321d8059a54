//! Runs whose gateway has stopped saying that they are alive.

use super::facets::{FacetIds, Log};
use super::labels::{BUDGET, Labels};
use super::metadata::Metadata;
use super::runs::position_at;
use super::tally::{Count, Rollup, Rollups};
use crate::calendar::{self, DAY_MS};
use crate::chat::{Error, ErrorClass};
use crate::gateway::state::error::Result;
use crate::gateway::state::sql::{Row, Sql, values};
use crate::json::{Document, Problem, Writer, encode};

const CODE: &str = "gateway_lost";
/// A row may hold 32 KB, and a query's rows are all in memory at once.
const ROWS_PER_QUERY: usize = 250;

/// Fails each lost run. Its real end, if one comes, still stands.
pub(super) fn close(sql: &dyn Sql, metadata: &mut Metadata, now_ms: u64) -> Result<()> {
    let Some(from) = metadata.running_from else { return Ok(()) };
    let mut next = Some(from);
    while let Some(position) = next {
        next = close_some(sql, position, now_ms)?;
    }
    let oldest_running = sql.one_row(
        "SELECT coalesce(
            (SELECT position FROM runs WHERE position >= ?1 AND alive_until IS NOT NULL ORDER BY position LIMIT 1),
            (SELECT max(position) + 1 FROM runs))",
        &values![from],
    )?;
    metadata.running_from = oldest_running.optional(0, Row::integer)?;
    Ok(())
}

/// Returns the position to go on from, if there may be more.
fn close_some(sql: &dyn Sql, from: u64, now_ms: u64) -> Result<Option<u64>> {
    let lost = sql.query(
        "SELECT position, key, alive_until, body FROM runs CROSS JOIN facets
        WHERE facets.id = facet AND position >= ? AND alive_until < ? ORDER BY position LIMIT ?",
        &values![from, now_ms, ROWS_PER_QUERY],
    )?;
    let error =
        encode(&Error::new(ErrorClass::Unknown, "the gateway stopped before this run ended").with_code(CODE));
    let failed = ("status", r#""failed""#);
    let failed_facet = |row: &Row| with_members(row.text(1)?, &[failed, ("errorClass", r#""unknown""#)]);
    let new_facets = lost.iter().map(failed_facet).collect::<Result<Vec<_>>>()?;
    let mut facets = FacetIds::new(sql, Log::Runs);
    for (row, facet) in lost.iter().zip(&new_facets) {
        let ended_at = row.integer(2)?.to_string();
        let body = with_members(row.text(3)?, &[failed, ("error", &error), ("endedAt", &ended_at)])?;
        sql.execute(
            "UPDATE runs SET facet = ?, alive_until = NULL, parts = 0, body = ? WHERE position = ?",
            &values![facets.get(facet)?, body, row.integer(0)?],
        )?;
    }
    lost.get(ROWS_PER_QUERY - 1).map(|last| last.integer(0)).transpose()
}

/// A JSON object with some members replaced or added. Their values are given as JSON.
fn with_members(object: &str, members: &[(&str, &str)]) -> Result<String> {
    let document = Document::parse(object).map_err(Problem::from)?;
    let mut out = Writer::default();
    out.object();
    for (key, value) in document.root().members() {
        if !members.iter().any(|(name, _)| key.is(name)) {
            out.member(key, value);
        }
    }
    for (name, value) in members {
        out.key(name).raw(value);
    }
    Ok(out.end_object().take())
}

/// A lost run never adds to the rollups, and may yet end. So it is counted from its row, as a failure, for
/// as long as the list of runs shows it as one.
pub(super) fn count(sql: &dyn Sql) -> Result<Vec<Rollup>> {
    // Rows from format 3 have no counts either, so the error's code is looked for too.
    let statement = format!(
        "SELECT position / {}, coalesce(key ->> 'model', ''), coalesce(key ->> 'client', ''), labels,
            key ->> 'budget', count(*)
        FROM facets CROSS JOIN runs INDEXED BY ended_runs
        WHERE log = 'runs' AND key ->> 'errorClass' = 'unknown' AND facet = facets.id
        AND alive_until IS NULL AND parent IS NULL AND counts IS NULL AND replace(body, ?, '') <> body
        GROUP BY 1, 2, 3, 4, 5",
        position_at(DAY_MS)
    );
    let mut rollups = Rollups::default();
    for row in sql.query(&statement, &values![format!(r#""code":"{CODE}""#)])? {
        let mut labels: Labels = row.optional(3, Row::json)?.unwrap_or_default();
        labels.0.extend(row.optional(4, Row::text)?.map(|budget| (BUDGET.into(), budget.into())));
        let day = calendar::day(row.integer(0)? * DAY_MS);
        let tally = rollups.tally(&day, row.text(1)?, row.text(2)?, &labels);
        tally.add(Count::Runs, row.integer(5)?);
        tally.add(Count::Errors, row.integer(5)?);
    }
    Ok(rollups.into_list())
}
