//! What to do after a failure: the decision alone, without the machinery.

use crate::catalog::{FailoverErrorScope, ResolvedSettings, RetryStrategy};
use crate::chat::{Error, ErrorClass};

const LONGEST_RETRY_WAIT_MS: u64 = 60_000;
/// A gateway's client has time limits and retries of its own, so it is told of a long wait instead.
const LONGEST_TOTAL_WAIT_FOR_CLIENT_MS: u64 = 10_000;
const LONGEST_SWITCH_WAIT_MS: f64 = 30_000.0;

words! {
    #[cfg_attr(feature = "declarations", ts(rename = "FailoverDecision"))]
    pub enum Decision {
        /// Call the same candidate again.
        Retry = "retry",
        /// Go on to the next candidate.
        Switch = "switch",
        Stop = "stop",
    }
}

/// What a class of error rules out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Stop,
    DropCandidate,
    DropVendor,
    /// Drops every candidate whose context is no larger.
    NeedLargerContext,
}

impl Reaction {
    pub fn to(error: &Error) -> Self {
        use ErrorClass::*;
        match error.class {
            // Providers answer 400 for their own reasons too, such as a retired model or a blocked region.
            InvalidRequest | VendorValidation if error.status.is_some() => Self::DropCandidate,
            Cancelled | Deadline | BudgetExceeded | NoCredentials | InvalidRequest | InvalidOutput
            | Refusal => Self::Stop,
            NoCredit | Authentication | VendorValidation => Self::DropVendor,
            ContextLength => Self::NeedLargerContext,
            Network | RateLimit | Model | Unavailable | Server | Unknown => Self::DropCandidate,
        }
    }
}

/// How far one run has got through its allowances.
#[derive(Clone, Copy)]
pub struct Failover {
    serves_client: bool,
    /// The sum of the waits that providers asked for.
    waited_ms: u64,
    switches: u32,
    /// Of the current candidate.
    retries: u32,
}

impl Failover {
    pub fn new(serves_client: bool) -> Self {
        Self { serves_client, waited_ms: 0, switches: 0, retries: 0 }
    }

    /// Whether the run can sit out a wait that a provider asks for.
    pub fn can_wait(&self, wait_ms: u64) -> bool {
        if self.serves_client {
            self.waited_ms.saturating_add(wait_ms) <= LONGEST_TOTAL_WAIT_FOR_CLIENT_MS
        } else {
            wait_ms <= LONGEST_RETRY_WAIT_MS
        }
    }

    pub fn count_wait(&mut self, wait_ms: u64) {
        self.waited_ms = self.waited_ms.saturating_add(wait_ms);
    }

    pub fn may_switch(&self, settings: &ResolvedSettings) -> bool {
        self.switches < settings.failover_max_attempts
    }

    pub fn covers(settings: &ResolvedSettings, error: &Error) -> bool {
        let class = error.class;
        let in_scope = match settings.failover_error_scope {
            FailoverErrorScope::All => true,
            FailoverErrorScope::NetworkOnly => class == ErrorClass::Network,
            FailoverErrorScope::RateLimitOnly => class == ErrorClass::RateLimit,
            FailoverErrorScope::ServiceErrorOnly => {
                matches!(class, ErrorClass::Unavailable | ErrorClass::Server)
            }
        };
        in_scope && Reaction::to(error) != Reaction::Stop
    }

    pub fn wants_retry(&self, settings: &ResolvedSettings, error: &Error, is_last: bool) -> bool {
        let allowed = match error.class {
            ErrorClass::RateLimit if is_last => settings.rate_limit_retries.on_last_candidate,
            ErrorClass::RateLimit => settings.rate_limit_retries.before_switching,
            ErrorClass::Network | ErrorClass::Server | ErrorClass::Unavailable if is_last => {
                settings.transient_retries
            }
            _ => 0,
        };
        self.retries < allowed
            && error.should_retry != Some(false)
            && error.retry_after_ms.is_none_or(|wait_ms| self.can_wait(wait_ms))
    }

    /// The wait before the retry or switch that would come next. `jitter` is in [0, 1).
    pub fn wait_ms(
        &self,
        decision: Decision,
        settings: &ResolvedSettings,
        error: &Error,
        jitter: f64,
    ) -> u64 {
        match decision {
            Decision::Retry => {
                error.retry_after_ms.unwrap_or_else(|| backoff_ms(settings, self.retries + 1, jitter))
            }
            Decision::Switch => {
                let first = settings.failover_delay_seconds.0 * 1000.0;
                (first * doubled(self.switches + 1) * (1.0 + 0.25 * jitter)).min(LONGEST_SWITCH_WAIT_MS)
                    as u64
            }
            Decision::Stop => 0,
        }
    }

    pub fn count(&mut self, decision: Decision) {
        match decision {
            Decision::Retry => self.retries += 1,
            Decision::Switch => {
                self.switches += 1;
                self.retries = 0;
            }
            Decision::Stop => {}
        }
    }

    /// The candidate answered, or was left without a switch.
    pub fn reset_retries(&mut self) {
        self.retries = 0;
    }
}

/// The wait before retry `number`, counted from 1.
pub fn backoff_ms(settings: &ResolvedSettings, number: u32, jitter: f64) -> u64 {
    let factor = match settings.retry_strategy {
        RetryStrategy::Fixed => 1.0,
        RetryStrategy::Linear => number.into(),
        RetryStrategy::Exponential => doubled(number),
    };
    let base = settings.retry_delay_ms.0 as f64;
    ((base * factor * (1.0 + 0.25 * jitter)) as u64).min(LONGEST_RETRY_WAIT_MS)
}

fn doubled(number: u32) -> f64 {
    (1u64 << number.saturating_sub(1).min(40)) as f64
}
