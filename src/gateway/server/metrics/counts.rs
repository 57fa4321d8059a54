//! What the metrics count, and how a request is counted.

use super::histogram::Histogram;
use super::table::{OTHER, Table};
use crate::catalog::Catalog;
use crate::chat::{ErrorClass, Money, Usage};
use crate::engine::RunResult;
use crate::gateway::error_response::ErrorResponse;
use crate::govern::Attempt;
use crate::limits::{METRIC_CLIENT_ROWS, METRIC_ROWS};
use crate::record::{CacheStatus, RunRecord};
use crate::sync::Lock;

#[derive(Default)]
pub(in crate::gateway::server) struct Metrics(Lock<Counts>);

#[derive(Clone)]
pub(super) struct Counts {
    pub requests: Table<2, Requests>,
    pub rejections: Table<2, u64>,
    pub durations: Table<1, Histogram>,
    pub offerings: Table<2, Calls>,
    pub spend: Table<3, Spend>,
}

#[derive(Clone, Default)]
pub(super) struct Requests {
    pub outcomes: Outcomes,
    pub cache_hits: u64,
    pub cache_misses: u64,
}

#[derive(Clone, Default)]
pub(super) struct Calls {
    pub outcomes: Outcomes,
    pub failovers: u64,
    pub hedges: u64,
    pub first_content: Histogram,
}

#[derive(Clone, Default)]
pub(super) struct Outcomes {
    pub completed: u64,
    pub refused: u64,
    pub failed: u64,
    pub cancelled: u64,
}

#[derive(Clone, Default)]
pub(super) struct Spend {
    pub usage: Usage,
    pub cost: Money,
    pub unpriced_calls: u64,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            requests: Table::new(["client", "route"], METRIC_CLIENT_ROWS),
            rejections: Table::new(["client", "code"], METRIC_CLIENT_ROWS),
            durations: Table::new(["route"], METRIC_ROWS),
            offerings: Table::new(["model", "vendor"], METRIC_ROWS),
            spend: Table::new(["client", "model", "vendor"], METRIC_CLIENT_ROWS),
        }
    }
}

impl Metrics {
    pub fn count_run(&self, catalog: &Catalog, result: &RunResult) {
        let record = &result.record;
        let client = record.agent_id.as_deref().unwrap_or_default();
        let route = record.prompt.as_deref().unwrap_or_default();
        let mut counts = self.0.lock();
        counts.requests.update([client, route], |requests| {
            requests.outcomes.count(result.refused, result.error.as_ref().map(|error| error.class));
            requests.cache_hits += u64::from(result.cache == Some(CacheStatus::Hit));
            requests.cache_misses += u64::from(result.cache == Some(CacheStatus::Miss));
        });
        counts.durations.update([route], |durations| durations.observe(result.duration_ms));
        for record in std::iter::once(record).chain(&result.child_records) {
            counts.count_calls(catalog, client, record);
        }
    }

    /// Counts a request that was refused before it became a run. `client` is None if its key was.
    pub fn count_rejection(&self, client: Option<&str>, response: &ErrorResponse) {
        let code = response.error.code.as_deref().unwrap_or(response.error.class.as_str());
        self.0.lock().rejections.update([client.unwrap_or_default(), code], |count| *count += 1);
    }

    /// A copy, so that no request waits while it is written out.
    pub(super) fn snapshot(&self) -> Counts {
        self.0.lock().clone()
    }
}

impl Counts {
    fn count_calls(&mut self, catalog: &Catalog, client: &str, record: &RunRecord) {
        for attempt in record.summary.attempts.iter().filter(|attempt| was_sent(attempt)) {
            let Attempt { model, vendor, .. } = attempt;
            let is_real = attempt.error.is_none() || self.knows(catalog, record, model, vendor);
            let model = if is_real { model } else { OTHER };
            self.offerings.update([model, vendor], |calls| {
                calls.outcomes.count(attempt.is_refusal(), attempt.error.as_ref().map(|error| error.class));
                calls.hedges += u64::from(attempt.is_hedge);
                if let Some(ms) = attempt.first_content_ms {
                    calls.first_content.observe(ms);
                }
            });
            self.spend.update([client, model, vendor], |spend| {
                spend.usage += attempt.usage.unwrap_or_default();
                spend.cost += attempt.cost_usd.unwrap_or_default();
                spend.unpriced_calls += u64::from(attempt.cost_usd.is_none());
            });
        }
        for (model, vendor) in record.summary.failovers() {
            let model = if self.knows(catalog, record, model, vendor) { model } else { OTHER };
            self.offerings.update([model, vendor], |calls| calls.failovers += 1);
        }
    }

    /// A client can make up model names without end. One gets a label only if the catalog chose it, or once
    /// a provider has answered to it.
    fn knows(&self, catalog: &Catalog, record: &RunRecord, model: &str, vendor: &str) -> bool {
        let route = record.prompt.as_ref().and_then(|name| catalog.prompts.get(name));
        route.is_some_and(|route| !route.is_pattern())
            || catalog.models.contains_key(model)
            || self.offerings.has([model, vendor])
    }
}

impl Outcomes {
    fn count(&mut self, is_refusal: bool, error: Option<ErrorClass>) {
        *match error {
            Some(ErrorClass::Refusal) => &mut self.refused,
            None if is_refusal => &mut self.refused,
            None => &mut self.completed,
            Some(ErrorClass::Cancelled) => &mut self.cancelled,
            Some(_) => &mut self.failed,
        } += 1;
    }
}

fn was_sent(attempt: &Attempt) -> bool {
    attempt.error.as_ref().is_none_or(|error| error.class != ErrorClass::BudgetExceeded)
}
