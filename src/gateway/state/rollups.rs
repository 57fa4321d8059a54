//! Counts by day, model and client. They are added to as runs end, so stats never read a run.

use indexmap::IndexMap;

use super::records::{Batch, Write, call_shard};
use super::sql::list;
use super::{Method, Objects, Sql, parsed};
use crate::calendar;
use crate::chat::{ErrorClass, Money};
use crate::govern::Attempt;
use crate::host::Answer;
use crate::json::{Document, Node, ToJson, Writer};
use crate::limits::{STATS_GROUPS, STATS_MODELS};
use crate::record::{RunRecord, Status};

words! {
    /// In the order of the table's columns. The latency buckets follow.
    pub enum Count {
        Runs = "runs",
        Errors = "errors",
        Cancelled = "cancelled",
        ServedByFallback = "served_by_fallback",
        Attempts = "attempts",
        FailedAttempts = "failed_attempts",
        Failovers = "failovers",
        Refusals = "refusals",
        BudgetDenials = "budget_denials",
        UnpricedAttempts = "unpriced_attempts",
        EstimatedAttempts = "estimated_attempts",
        InputTokens = "input_tokens",
        OutputTokens = "output_tokens",
        CacheReadTokens = "cache_read_tokens",
        CacheWriteTokens = "cache_write_tokens",
        /// Spend is split in two, so that both sums stay within JavaScript's integers.
        MicroUsd = "micro_usd",
        PicoUsd = "pico_usd",
        LatencyMs = "latency_ms",
    }
}

/// The upper ends of the latency buckets. The last also takes whatever is slower.
const BUCKETS_MS: [u64; 16] = [
    25, 50, 100, 250, 500, 1000, 2000, 3500, 6000, 10_000, 20_000, 40_000, 80_000, 160_000, 320_000, 640_000,
];
const COLUMNS: usize = Count::ALL.len() + BUCKETS_MS.len();
const PICOS_PER_MICRO: u128 = 1_000_000;

/// A day, a model and a client.
pub type Group = [String; 3];
pub const DIMENSIONS: [&str; 3] = ["day", "model", "client"];

#[derive(Clone)]
pub struct Tally([u64; COLUMNS]);

impl Default for Tally {
    fn default() -> Self {
        Self([0; COLUMNS])
    }
}

impl Tally {
    pub fn get(&self, count: Count) -> u64 {
        self.0.get(count as usize).copied().unwrap_or(0)
    }

    pub fn spend(&self) -> Money {
        Money(u128::from(self.get(Count::MicroUsd)) * PICOS_PER_MICRO + u128::from(self.get(Count::PicoUsd)))
    }

    /// The latency under which `fraction` of runs ended, placed evenly within its bucket.
    pub fn latency_ms(&self, fraction: f64) -> Option<u64> {
        let (mut rank, mut floor) = (self.get(Count::Runs) as f64 * fraction, 0);
        for (&count, ceiling) in self.0.iter().skip(Count::ALL.len()).zip(BUCKETS_MS) {
            if count > 0 && rank <= count as f64 {
                return Some(floor + ((ceiling - floor) as f64 * rank / count as f64) as u64);
            }
            (rank, floor) = (rank - count as f64, ceiling);
        }
        None
    }

    /// Adds a row that [`stats`] answered.
    pub fn add_row(&mut self, row: Node) {
        for (column, count) in row.items().skip(DIMENSIONS.len()).enumerate() {
            self.add(column, count.as_f64().unwrap_or(0.0) as u64);
        }
    }

    fn add(&mut self, column: usize, more: u64) {
        if let Some(count) = self.0.get_mut(column) {
            *count = count.saturating_add(more);
        }
    }

    fn count(&mut self, counts: &[(Count, u64)]) {
        counts.iter().for_each(|&(count, more)| self.add(count as usize, more));
    }

    fn count_attempt(&mut self, attempt: &Attempt, next: Option<&Attempt>) {
        let class = attempt.error.as_ref().map(|error| error.class);
        if class == Some(ErrorClass::BudgetExceeded) {
            return self.count(&[(Count::BudgetDenials, 1)]);
        }
        let failed = class.is_some_and(|class| class != ErrorClass::Cancelled);
        let moved_on =
            next.is_some_and(|next| (&next.model, &next.vendor) != (&attempt.model, &attempt.vendor));
        let (usage, picos) = (attempt.usage.unwrap_or_default(), attempt.cost_usd.unwrap_or_default().0);
        self.count(&[
            (Count::Attempts, 1),
            (Count::FailedAttempts, failed.into()),
            (Count::Failovers, (failed && moved_on).into()),
            (Count::Refusals, attempt.is_refusal().into()),
            (Count::UnpricedAttempts, attempt.cost_usd.is_none().into()),
            (Count::EstimatedAttempts, usage.estimated.into()),
            (Count::InputTokens, usage.input_tokens),
            (Count::OutputTokens, usage.output_tokens),
            (Count::CacheReadTokens, usage.cache_read_tokens),
            (Count::CacheWriteTokens, usage.cache_write_tokens),
            (Count::MicroUsd, (picos / PICOS_PER_MICRO).try_into().unwrap_or(u64::MAX)),
            (Count::PicoUsd, (picos % PICOS_PER_MICRO) as u64),
        ]);
    }
}

#[derive(Default)]
pub struct Rollups(IndexMap<Group, Tally>);

impl Rollups {
    /// Each attempt counts under the model that it called, and the run under the one that it ended on.
    /// A child run adds only its attempts.
    pub fn count(&mut self, record: &RunRecord) {
        let (summary, day) = (&record.summary, calendar::day(record.started_at));
        let group = |model: &str| [day.clone(), model.into(), record.agent_id.clone().unwrap_or_default()];
        for (attempt, next) in summary.attempts.iter().zip(1..) {
            self.0
                .entry(group(&attempt.model))
                .or_default()
                .count_attempt(attempt, summary.attempts.get(next));
        }
        if record.parent_id.is_some() {
            return;
        }
        let is_refusal = summary.error.as_ref().is_some_and(|error| error.class == ErrorClass::Refusal);
        let tally = self.0.entry(group(summary.model.as_deref().unwrap_or_default())).or_default();
        tally.count(&[
            (Count::Runs, 1),
            (Count::Errors, (summary.status == Status::Failed && !is_refusal).into()),
            (Count::Cancelled, (summary.status == Status::Cancelled).into()),
            (Count::ServedByFallback, summary.served_by_fallback.into()),
            (Count::LatencyMs, summary.duration_ms),
        ]);
        let bucket = BUCKETS_MS.iter().take_while(|ceiling| **ceiling < summary.duration_ms).count();
        tally.add((Count::ALL.len() + bucket).min(COLUMNS - 1), 1);
    }

    pub fn write(&self, batch: &mut Batch) {
        for (group, tally) in &self.0 {
            let names = group.iter().map(|name| name as &dyn ToJson);
            batch.push(
                Write::Rollup,
                &names.chain(tally.0.iter().map(|count| count as _)).collect::<Vec<_>>(),
            );
        }
    }
}

pub struct StatsQuery {
    /// The first and last days.
    pub from: String,
    pub to: String,
    pub model: Option<String>,
    pub client: Option<String>,
    /// For each of [`DIMENSIONS`].
    pub grouped: [bool; 3],
}

/// Answers rows of a group, with null for each dimension that is not grouped, and then its counts.
pub fn stats(objects: &dyn Objects, shard: u32, query: &StatsQuery) -> Answer<Document> {
    let filters: &[&dyn ToJson] = &[&query.from, &query.to, &query.model, &query.client];
    parsed(call_shard(objects, shard, Method::Stats, list(&[&filters, &query.grouped.as_slice()])))
}

fn each_column(write: &dyn Fn(&str) -> String) -> String {
    let buckets = BUCKETS_MS.iter().map(|ceiling| write(&format!("within_{ceiling}")));
    Count::WORDS.iter().map(|column| write(column)).chain(buckets).collect::<Vec<_>>().join(", ")
}

/// A client can make up model names without end, so its rows of one day are capped and the rest count as
/// `other`. Names under which nothing was served get only half of the places.
pub(super) fn add(sql: &dyn Sql, row: Node) -> Result<(), String> {
    thread_local! {
        static STATEMENT: String = {
            let parameter = |count: Count| DIMENSIONS.len() + 1 + count as usize;
            format!(
                "INSERT INTO rollups VALUES (?1, CASE
                    WHEN EXISTS (SELECT 1 FROM rollups WHERE day = ?1 AND model = ?2 AND client = ?3) THEN ?2
                    WHEN (SELECT count(*) FROM rollups WHERE day = ?1 AND client = ?3)
                        < {STATS_MODELS} / iif(?{} > ?{}, 1, 2) THEN ?2
                    ELSE 'other' END, ?3, {}
                ) ON CONFLICT DO UPDATE SET {}",
                parameter(Count::Attempts),
                parameter(Count::FailedAttempts),
                (DIMENSIONS.len() + 1..).take(COLUMNS).map(|n| format!("?{n}")).collect::<Vec<_>>().join(", "),
                each_column(&|column| format!("{column} = {column} + excluded.{column}")),
            )
        };
    }
    STATEMENT.with(|statement| sql.execute(statement, row.raw()))
}

pub(super) fn serve(sql: &dyn Sql, arguments: Node) -> Result<String, String> {
    let mut group = Writer::default();
    for (dimension, is_grouped) in DIMENSIONS.iter().zip(arguments.at(1).items()) {
        group.raw(if is_grouped.as_bool() == Some(true) { dimension } else { "NULL" });
    }
    let statement = format!(
        "SELECT {}, {} FROM rollups
        WHERE day BETWEEN ?1 AND ?2 AND (?3 IS NULL OR model = ?3) AND (?4 IS NULL OR client = ?4)
        GROUP BY 1, 2, 3 LIMIT {STATS_GROUPS}",
        group.as_str(),
        each_column(&|column| format!("total({column})")),
    );
    sql.query(&statement, arguments.at(0).raw())
}
