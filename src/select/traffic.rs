//! What each offering has been sent lately, for its `tokensPerMinute` and for those who watch the gateway.

use indexmap::IndexMap;

use super::window::{MINUTE_SECONDS, WINDOW_SECONDS, Window};
use crate::catalog::Offering;
use crate::chat::{Protocol, Usage};
use crate::sync::Lock;

/// Callers can name any `vendor/apiName`, so only this many are followed, besides those with a limit.
const MOST_DEPLOYMENTS: usize = 1000;

/// A model at a vendor. Several of the catalog's models may lead to it, and its limit holds for them together.
struct Deployment {
    vendor: String,
    api_name: String,
    tokens: Window,
    by_model: Vec<Calls>,
}

#[derive(Default)]
struct Calls {
    model: String,
    begun: Window,
    failed: Window,
}

/// The calls to one offering, over the whole window.
pub(super) struct RecentCalls {
    pub model: String,
    pub vendor: String,
    pub api_name: String,
    pub calls: u64,
    pub failures: u64,
}

/// A call that has begun, with the tokens that stand in for it until it ends.
pub struct CallUnderWay {
    estimated_tokens: u64,
    began_at_ms: u64,
}

#[derive(Default)]
pub struct Traffic(Lock<IndexMap<u64, Deployment>>);

impl Traffic {
    pub fn is_at_limit(&self, offering: &Offering, now_ms: u64) -> bool {
        offering.tokens_per_minute.is_some_and(|limit| self.tokens(offering.deployment(), now_ms) >= limit)
    }

    /// The call's input counts at once, or else a burst would pass the limit before any of it had ended.
    pub fn begin(&self, offering: &Offering, estimate: impl FnOnce() -> Usage, now_ms: u64) -> CallUnderWay {
        let has_limit = offering.tokens_per_minute.is_some();
        let call = CallUnderWay {
            estimated_tokens: if has_limit { estimate().prompt_tokens() } else { 0 },
            began_at_ms: now_ms,
        };
        let id = offering.deployment();
        let mut deployments = self.0.lock();
        if deployments.len() >= MOST_DEPLOYMENTS && !deployments.contains_key(&id) {
            deployments.retain(|_, deployment| deployment.is_in_use(now_ms));
            if deployments.len() >= MOST_DEPLOYMENTS && !has_limit {
                return call;
            }
        }
        let deployment = deployments.entry(id).or_insert_with(|| Deployment {
            vendor: offering.vendor.name.clone(),
            api_name: offering.api_name.clone(),
            tokens: Window::default(),
            by_model: Vec::new(),
        });
        deployment.tokens.add(call.estimated_tokens, now_ms);
        if deployment.calls_to(offering).is_none() {
            deployment.by_model.push(Calls { model: offering.model.clone(), ..Calls::default() });
        }
        if let Some(calls) = deployment.calls_to(offering) {
            calls.begun.add(1, now_ms);
        }
        call
    }

    /// Counts what the call used in place of its estimate.
    pub fn end(
        &self,
        offering: &Offering,
        call: CallUnderWay,
        used: Option<Usage>,
        failed: bool,
        now_ms: u64,
    ) {
        let mut deployments = self.0.lock();
        let Some(deployment) = deployments.get_mut(&offering.deployment()) else { return };
        if call.estimated_tokens > 0 {
            deployment.tokens.take_back(call.estimated_tokens, call.began_at_ms);
        }
        deployment.tokens.add(used.map_or(0, |used| limited_tokens(offering, &used)), now_ms);
        if failed && let Some(calls) = deployment.calls_to(offering) {
            calls.failed.add(1, now_ms);
        }
    }

    /// Of the last minute.
    pub(super) fn tokens(&self, deployment: u64, now_ms: u64) -> u64 {
        self.0.lock().get(&deployment).map_or(0, |deployment| deployment.tokens.sum(MINUTE_SECONDS, now_ms))
    }

    pub(super) fn recent_calls(&self, now_ms: u64) -> Vec<RecentCalls> {
        let mut recent = Vec::new();
        for deployment in self.0.lock().values() {
            recent.extend(deployment.by_model.iter().map(|calls| RecentCalls {
                model: calls.model.clone(),
                vendor: deployment.vendor.clone(),
                api_name: deployment.api_name.clone(),
                calls: calls.begun.sum(WINDOW_SECONDS, now_ms),
                failures: calls.failed.sum(WINDOW_SECONDS, now_ms),
            }));
        }
        recent.retain(|recent| recent.calls > 0 || recent.failures > 0);
        recent
    }
}

impl Deployment {
    fn calls_to(&mut self, offering: &Offering) -> Option<&mut Calls> {
        self.by_model.iter_mut().find(|calls| calls.model == offering.model)
    }

    fn is_in_use(&self, now_ms: u64) -> bool {
        self.by_model.iter().any(|calls| calls.begun.has_any(WINDOW_SECONDS, now_ms))
    }
}

/// Anthropic and Bedrock leave cache reads out of their limits, and the others count them.
fn limited_tokens(offering: &Offering, used: &Usage) -> u64 {
    match offering.vendor.protocol {
        Protocol::Anthropic | Protocol::Bedrock => used.total_tokens().saturating_sub(used.cache_read_tokens),
        _ => used.total_tokens(),
    }
}
