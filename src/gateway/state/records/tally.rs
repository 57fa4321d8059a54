//! What the stats count, and how a run is counted.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use crate::calendar;
use crate::chat::{ErrorClass, Money};
use crate::govern::Attempt;
use crate::record::{CacheStatus, RunRecord, Status};

words! {
    /// Each is a column of the `rollups` table.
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
        Within25 = "within_25",
        Within50 = "within_50",
        Within100 = "within_100",
        Within250 = "within_250",
        Within500 = "within_500",
        Within1000 = "within_1000",
        Within2000 = "within_2000",
        Within3500 = "within_3500",
        Within6000 = "within_6000",
        Within10000 = "within_10000",
        Within20000 = "within_20000",
        Within40000 = "within_40000",
        Within80000 = "within_80000",
        Within160000 = "within_160000",
        Within320000 = "within_320000",
        Within640000 = "within_640000",
        Shed = "shed",
        RateLimited = "rate_limited",
        Forbidden = "forbidden",
        CacheHits = "cache_hits",
        CacheMisses = "cache_misses",
    }
}

/// The latency histogram, with each bucket's upper end in milliseconds. The last also takes whatever is slower.
const LATENCY_BUCKETS: [(Count, u64); 16] = [
    (Count::Within25, 25),
    (Count::Within50, 50),
    (Count::Within100, 100),
    (Count::Within250, 250),
    (Count::Within500, 500),
    (Count::Within1000, 1000),
    (Count::Within2000, 2000),
    (Count::Within3500, 3500),
    (Count::Within6000, 6000),
    (Count::Within10000, 10_000),
    (Count::Within20000, 20_000),
    (Count::Within40000, 40_000),
    (Count::Within80000, 80_000),
    (Count::Within160000, 160_000),
    (Count::Within320000, 320_000),
    (Count::Within640000, 640_000),
];
const PICOS_PER_MICRO: u128 = 1_000_000;

/// The counts that are not zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tally(BTreeMap<Count, u64>);

impl Tally {
    pub fn get(&self, count: Count) -> u64 {
        self.0.get(&count).copied().unwrap_or(0)
    }

    pub fn add(&mut self, count: Count, more: u64) {
        if more > 0 {
            let total = self.0.entry(count).or_default();
            *total = total.saturating_add(more);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (count, more) in &other.0 {
            self.add(*count, *more);
        }
    }

    pub fn spend(&self) -> Money {
        Money(u128::from(self.get(Count::MicroUsd)) * PICOS_PER_MICRO + u128::from(self.get(Count::PicoUsd)))
    }

    /// The runs whose duration is known, which a lost one's is not.
    pub fn timed_runs(&self) -> u64 {
        LATENCY_BUCKETS.iter().map(|(bucket, _)| self.get(*bucket)).sum()
    }

    /// The latency under which `fraction` of the runs ended, interpolated within its bucket.
    pub fn latency_ms(&self, fraction: f64) -> Option<u64> {
        let mut rank = self.timed_runs() as f64 * fraction;
        let mut lower_ms = 0;
        for (bucket, upper_ms) in LATENCY_BUCKETS {
            let runs = self.get(bucket) as f64;
            if runs > 0.0 && rank <= runs {
                return Some(lower_ms + ((upper_ms - lower_ms) as f64 * rank / runs) as u64);
            }
            rank -= runs;
            lower_ms = upper_ms;
        }
        None
    }

    fn count_attempt(&mut self, attempt: &Attempt) {
        let class = attempt.error.as_ref().map(|error| error.class);
        if class == Some(ErrorClass::BudgetExceeded) {
            return self.add(Count::BudgetDenials, 1);
        }
        let failed = class.is_some_and(|class| class != ErrorClass::Cancelled);
        self.add(Count::Attempts, 1);
        self.add(Count::FailedAttempts, failed.into());
        self.add(Count::Refusals, attempt.is_refusal().into());
        if let Some(usage) = attempt.usage {
            self.add(Count::EstimatedAttempts, usage.estimated.into());
            self.add(Count::InputTokens, usage.input_tokens);
            self.add(Count::OutputTokens, usage.output_tokens);
            self.add(Count::CacheReadTokens, usage.cache_read_tokens);
            self.add(Count::CacheWriteTokens, usage.cache_write_tokens);
        }
        match attempt.cost_usd {
            Some(Money(picos)) => {
                self.add(Count::MicroUsd, (picos / PICOS_PER_MICRO).try_into().unwrap_or(u64::MAX));
                self.add(Count::PicoUsd, (picos % PICOS_PER_MICRO) as u64);
            }
            None => self.add(Count::UnpricedAttempts, 1),
        }
    }

    fn count_run(&mut self, record: &RunRecord) {
        let summary = &record.summary;
        let is_refusal = summary.error.as_ref().is_some_and(|error| error.class == ErrorClass::Refusal);
        self.add(Count::Runs, 1);
        self.add(Count::Errors, (summary.status == Status::Failed && !is_refusal).into());
        self.add(Count::Cancelled, (summary.status == Status::Cancelled).into());
        self.add(Count::ServedByFallback, summary.served_by_fallback.into());
        self.add(Count::CacheHits, (summary.cache == Some(CacheStatus::Hit)).into());
        self.add(Count::CacheMisses, (summary.cache == Some(CacheStatus::Miss)).into());
        self.add(Count::LatencyMs, summary.duration_ms);
        let bucket = LATENCY_BUCKETS.iter().find(|(_, upper_ms)| summary.duration_ms <= *upper_ms);
        self.add(bucket.map_or(Count::Within640000, |(count, _)| *count), 1);
    }
}

/// The counts of one day, model, client and set of labels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollup {
    pub day: String,
    /// Empty when no model had been chosen.
    pub model: String,
    pub client: String,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    pub tally: Tally,
}

/// Rollups that are being summed, in the order in which they were first seen.
#[derive(Default)]
pub struct Rollups(IndexMap<(String, String, String, Labels), Tally>);

impl Rollups {
    /// Each attempt counts under the model that it called, and the run under the one that it ended on.
    /// A child run adds only its attempts.
    pub fn of_run(record: &RunRecord) -> Self {
        let mut rollups = Self::default();
        let day = calendar::day(record.started_at);
        let client = record.agent_id.as_deref().unwrap_or("");
        let labels = Labels::of_run(record);
        for attempt in &record.summary.attempts {
            rollups.tally(&day, &attempt.model, client, &labels).count_attempt(attempt);
        }
        for (model, _) in record.summary.failovers() {
            rollups.tally(&day, model, client, &labels).add(Count::Failovers, 1);
        }
        if record.parent_id.is_none() {
            rollups
                .tally(&day, record.summary.model.as_deref().unwrap_or(""), client, &labels)
                .count_run(record);
        }
        rollups
    }

    pub fn tally(&mut self, day: &str, model: &str, client: &str, labels: &Labels) -> &mut Tally {
        self.0.entry((day.into(), model.into(), client.into(), labels.clone())).or_default()
    }

    pub fn merge(&mut self, rollup: &Rollup) {
        self.tally(&rollup.day, &rollup.model, &rollup.client, &rollup.labels).merge(&rollup.tally);
    }

    pub fn into_list(self) -> Vec<Rollup> {
        self.0
            .into_iter()
            .map(|((day, model, client, labels), tally)| Rollup { day, model, client, labels, tally })
            .collect()
    }
}
