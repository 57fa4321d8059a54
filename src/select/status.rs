//! Each offering's health and share of the traffic, for those who watch the gateway.

use indexmap::IndexMap;
use serde::Serialize;

use super::traffic::RecentCalls;
use super::{Circuits, Cooldowns, Traffic};
use crate::catalog::{Catalog, deployment_id, is_pattern};

words! {
    pub enum OfferingHealth {
        Ready = "ready",
        /// For at least one client.
        CircuitOpen = "circuit_open",
        /// For at least one of its keys.
        RateLimited = "rate_limited",
        AtTokenLimit = "at_token_limit",
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct OfferingStatus {
    pub model: String,
    pub vendor: String,
    pub api_name: String,
    pub weight: Option<f64>,
    pub tokens_per_minute: Option<u64>,
    pub health: OfferingHealth,
    /// How many clients have its circuit open.
    pub open_circuits: u32,
    /// What is left of the longest wait that its provider asked for.
    pub retry_after_ms: Option<u64>,
    /// Those that began within the window.
    pub calls: u64,
    /// Calls that failed within the window, other than by being cancelled or losing a race.
    pub failures: u64,
    pub tokens_last_minute: u64,
    /// Its part of the calls to its model, from 0 to 1. Null when there were none.
    pub share: Option<f64>,
}

/// The offerings of the models that the catalog defines or its routes name, and then any other that was called within the window.
pub fn offering_statuses(
    catalog: &Catalog,
    circuits: &Circuits,
    cooldowns: &Cooldowns,
    traffic: &Traffic,
    now_ms: u64,
) -> Vec<OfferingStatus> {
    let status_of = |model: &str, vendor: &str, api_name: &str| {
        let deployment = deployment_id(vendor, api_name);
        OfferingStatus {
            model: model.into(),
            vendor: vendor.into(),
            api_name: api_name.into(),
            weight: None,
            tokens_per_minute: None,
            health: OfferingHealth::Ready,
            open_circuits: circuits.count_open(deployment, now_ms),
            retry_after_ms: cooldowns.longest_remaining_ms(deployment, now_ms),
            calls: 0,
            failures: 0,
            tokens_last_minute: traffic.tokens(deployment, now_ms),
            share: None,
        }
    };
    let mut by_model = IndexMap::<String, Vec<OfferingStatus>>::new();
    let mut models = catalog.models.clone();
    for binding in catalog.prompts.values().flat_map(|prompt| &prompt.bindings) {
        if !is_pattern(&binding.model)
            && let Ok(model) = catalog.model(&binding.model)
        {
            models.insert(binding.model.clone(), model);
        }
    }
    for offering in models.values().flat_map(|model| &model.offerings) {
        by_model.entry(offering.model.clone()).or_default().push(OfferingStatus {
            weight: offering.weight.map(|weight| weight.0),
            tokens_per_minute: offering.tokens_per_minute,
            ..status_of(&offering.model, &offering.vendor.name, &offering.api_name)
        });
    }
    for RecentCalls { model, vendor, api_name, calls, failures } in traffic.recent_calls(now_ms) {
        let offerings = by_model.entry(model.clone()).or_default();
        match offerings.iter_mut().find(|listed| listed.vendor == vendor && listed.api_name == api_name) {
            Some(listed) => {
                listed.calls = calls;
                listed.failures = failures;
            }
            None => {
                offerings.push(OfferingStatus { calls, failures, ..status_of(&model, &vendor, &api_name) })
            }
        }
    }
    for offerings in by_model.values_mut() {
        let all_calls: u64 = offerings.iter().map(|status| status.calls).sum();
        for status in offerings {
            status.share = (all_calls > 0).then(|| status.calls as f64 / all_calls as f64);
            status.health = health_of(status);
        }
    }
    by_model.into_values().flatten().collect()
}

fn health_of(status: &OfferingStatus) -> OfferingHealth {
    if status.retry_after_ms.is_some() {
        OfferingHealth::RateLimited
    } else if status.open_circuits > 0 {
        OfferingHealth::CircuitOpen
    } else if status.tokens_per_minute.is_some_and(|limit| status.tokens_last_minute >= limit) {
        OfferingHealth::AtTokenLimit
    } else {
        OfferingHealth::Ready
    }
}
