//! Refusal signals and counters. A refusal is not an error, so it would otherwise go unseen.

use indexmap::IndexMap;
use serde::Serialize;

use super::UNSPECIFIED;

words! {
    pub enum SignalKind { Refusal = "model.refusal", FallbackServed = "model.fallback_served" }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "TelemetrySignal"))]
#[serde(rename_all = "camelCase")]
pub struct Signal {
    #[serde(rename = "type")]
    pub kind: SignalKind,
    pub run_id: String,
    pub agent_id: Option<String>,
    pub model: String,
    pub category: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "RefusalCounters"))]
#[serde(rename_all = "camelCase")]
pub struct Counters {
    pub refusals: u64,
    #[cfg_attr(feature = "declarations", ts(type = "Record<string, number>"))]
    pub by_model: IndexMap<String, u64>,
    /// A refusal without a category counts as `unspecified`.
    #[cfg_attr(feature = "declarations", ts(type = "Record<string, number>"))]
    pub by_category: IndexMap<String, u64>,
    pub fallbacks_served: u64,
    /// Runs that ended refused.
    pub unserved: u64,
}

impl Counters {
    pub fn count(&mut self, signal: &Signal) {
        if signal.kind == SignalKind::FallbackServed {
            self.fallbacks_served += 1;
            return;
        }
        self.refusals += 1;
        count_under(&mut self.by_model, &signal.model);
        count_under(&mut self.by_category, signal.category.as_deref().unwrap_or(UNSPECIFIED));
    }
}

/// Callers and providers choose these names, so their number is capped.
fn count_under(counts: &mut IndexMap<String, u64>, name: &str) {
    const MOST_NAMES: usize = 1000;
    let name = if counts.len() < MOST_NAMES || counts.contains_key(name) { name } else { "other" };
    *counts.entry(name.into()).or_default() += 1;
}
