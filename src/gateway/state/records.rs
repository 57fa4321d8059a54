//! A shard of the record store: saving batches, and keeping house.

use super::entries::{self, Log};
use super::{Method, Objects, Sql, rollups};
use crate::calendar::{self, DAY_MS, HOUR_MS};
use crate::govern::LEASE_MS;
use crate::host::Answer;
use crate::json::{Node, ToJson, Writer};

/// Rollups hold no text and little else, so they outlast the runs that they count.
const ROLLUP_DAYS: u64 = 400;
/// Rows deleted from each table at a time, so that saves never wait long.
const DELETED_AT_ONCE: u64 = 2000;

pub(super) fn call_shard(
    objects: &dyn Objects,
    shard: u32,
    method: Method,
    arguments: String,
) -> Answer<String> {
    objects.call(&format!("records:{shard}"), method, arguments)
}

words! {
    pub enum Write { Run = "run", Event = "event", Part = "part", Alive = "alive", Rollup = "rollup" }
}

/// Writes for one shard, in calls that are each small enough to send.
#[derive(Default)]
pub struct Batch(Vec<Writer>);

impl Batch {
    const CALL_BYTES: usize = 2 * 1024 * 1024;

    pub(super) fn push(&mut self, write: Write, row: &[&dyn ToJson]) {
        if self.0.last().is_none_or(|call| call.as_str().len() > Self::CALL_BYTES) {
            self.0.push(Writer::default());
        }
        if let Some(call) = self.0.last_mut() {
            call.array().value(write.as_str()).value(row).end_array();
        }
    }

    /// The run is still going.
    pub fn keep_alive(&mut self, run_id: &str) {
        self.push(Write::Alive, &[&run_id]);
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|call| call.as_str().len()).sum()
    }

    /// Each call's writes, to be saved in order.
    pub fn calls(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|mut call| call.take())
    }
}

/// A second save under one `id` does nothing. Ids sort by time, and begin as [`batch_id_at`].
pub fn save(
    objects: &dyn Objects,
    shard: u32,
    id: &str,
    retention_days: u32,
    writes: &str,
) -> Answer<String> {
    let mut out = Writer::with_capacity(writes.len() + 64);
    out.array().value(id).value(retention_days).array().raw(writes).end_array().end_array();
    call_shard(objects, shard, Method::Save, out.take())
}

pub fn batch_id_at(at_ms: u64) -> String {
    format!("{at_ms:012x}")
}

pub(super) fn serve(sql: &dyn Sql, method: Method, arguments: Node, now_ms: u64) -> Result<String, String> {
    match method {
        Method::Save => apply(sql, arguments, now_ms).map(|()| "null".into()),
        Method::Tidy => tidy(sql, now_ms).map(|again_in_ms| Writer::default().value(again_in_ms).take()),
        Method::Stats => rollups::serve(sql, arguments),
        _ => entries::close_lost_runs(sql, now_ms).and_then(|()| entries::serve(sql, method, arguments)),
    }
}

fn apply(sql: &dyn Sql, arguments: Node, now_ms: u64) -> Result<(), String> {
    let noted = "INSERT INTO batches VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING id";
    if !sql.finds_any(noted, &[&arguments.at(0), &arguments.at(1)])? {
        return Ok(());
    }
    let alive_until = now_ms + LEASE_MS;
    let rows = |kind: Write| {
        arguments.at(2).items().filter(move |write| write.at(0).is(kind.as_str())).map(|write| write.at(1))
    };
    entries::insert(sql, Log::Runs, rows(Write::Run), alive_until)?;
    entries::insert(sql, Log::Audit, rows(Write::Event), alive_until)?;
    for row in rows(Write::Part) {
        sql.execute("INSERT OR REPLACE INTO parts VALUES (?, ?, ?)", row.raw())?;
    }
    for row in rows(Write::Alive) {
        let alive = "UPDATE runs SET alive_until = ? WHERE id = ? AND alive_until IS NOT NULL";
        sql.run(alive, &[&alive_until, &row.at(0)])?;
    }
    rows(Write::Rollup).try_for_each(|row| rollups::add(sql, row))
}

/// Deletes some of what has outlived its retention. Answers when to come again, unless nothing is left.
fn tidy(sql: &dyn Sql, now_ms: u64) -> Result<Option<u64>, String> {
    entries::close_lost_runs(sql, now_ms)?;
    // The newest batch says how long things are kept, so it always stays.
    let newest = sql.rows("SELECT id, retention_days FROM batches ORDER BY id DESC LIMIT 1", &[])?;
    let newest = newest.root().at(0);
    let Some(days) = newest.at(1).as_u64() else { return Ok(None) };
    let past_repeating = batch_id_at(now_ms.saturating_sub(HOUR_MS));
    sql.run("DELETE FROM batches WHERE id < min(?, ?)", &[&past_repeating, &newest.at(0)])?;

    let days_ago = |days: u64| now_ms.saturating_sub(days * DAY_MS);
    let mut is_behind = false;
    for (table, log) in [("runs", Log::Runs), ("parts", Log::Runs), ("audit", Log::Audit)] {
        let old = format!("SELECT rowid FROM {table} WHERE id < ? ORDER BY id LIMIT {DELETED_AT_ONCE}");
        let cutoff = log.id_at(days_ago(days));
        sql.run(&format!("DELETE FROM {table} WHERE rowid IN ({old})"), &[&cutoff])?;
        is_behind |= sql.finds_any(&format!("SELECT 1 FROM {table} WHERE id < ? LIMIT 1"), &[&cutoff])?;
    }
    if is_behind {
        return Ok(Some(100));
    }
    for log in Log::ALL {
        let unused = format!("NOT EXISTS (SELECT 1 FROM {log} WHERE facet = facets.id)");
        sql.run(&format!("DELETE FROM facets WHERE log = '{log}' AND {unused}"), &[])?;
    }
    sql.run("DELETE FROM rollups WHERE day < ?", &[&calendar::day(days_ago(days.max(ROLLUP_DAYS)))])?;
    let anything = "SELECT 1 FROM facets UNION ALL SELECT 1 FROM rollups LIMIT 1";
    Ok(sql.finds_any(anything, &[])?.then_some(HOUR_MS))
}
