//! Holding a request to its key's limits on requests, tokens and concurrency.

use std::convert::Infallible;
use std::pin::{Pin, pin};

use futures_util::future::{Either, select};

use super::caller::KeyTerms;
use super::rate_headers;
use super::runtime::{Runtime, storage_failed};
use crate::chat::{Usage, estimate_tokens};
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::exchange::HttpExchange;
use crate::gateway::state::ObjectId;
use crate::gateway::state::rate::{
    CountRequest, EndRequest, IN_FLIGHT_MS, Limit, RateDecision, Refusal, RenewRequest,
};
use crate::host::Severity;

const TIMEOUT_MS: u64 = 5000;
/// A busy object is given longer for the call that a request cannot do without.
const COUNT_TIMEOUT_MS: u64 = 30_000;
/// A place outlasts one lost renewal.
const RENEWAL_MS: u64 = IN_FLIGHT_MS / 3;
/// A client has its reply a moment before its place is free, so its next request asks again after these.
const BUSY_PAUSES_MS: [u64; 2] = [100, 400];
const END_PAUSES_MS: [u64; 3] = [200, 1000, 5000];
/// OpenAI's SDKs ignore a longer `retry-after`, and use up their retries within two seconds.
const LONGEST_RETRY_AFTER_MS: u64 = 60_000;

/// Counts a request, and sets the reply's rate-limit headers. A place that is returned must be freed.
pub(super) async fn admit(
    terms: &KeyTerms,
    runtime: &Runtime,
    exchange: &mut HttpExchange<'_>,
) -> Result<Option<Place>, ErrorResponse> {
    let limits = terms.limits;
    let place = Place {
        object: ObjectId::Rate(terms.key_id.clone()),
        id: format!("{:016x}", runtime.host.random.next_u64()),
        counts_tokens: limits.tokens_per_minute.is_some(),
    };
    let body_bytes = exchange.request.header("content-length").and_then(|length| length.parse().ok());
    let guessed_tokens = estimate_tokens(body_bytes.unwrap_or(0));
    let count = CountRequest { id: place.id.clone(), limits, guessed_tokens };
    let decision = match decide(runtime, &place.object, &count).await {
        Ok(decision) => decision,
        Err(failure) => {
            // The request may have been counted, and only the answer lost.
            if limits.tracks_requests() {
                place.free(runtime, None);
            }
            return Err(failure);
        }
    };
    rate_headers::set(exchange, &decision, runtime.now_ms());
    match decision.refusal {
        Some(refusal) => Err(refuse(refusal)),
        None => Ok(limits.tracks_requests().then_some(place)),
    }
}

/// It waits for the answer even if the client has left, since only then can a place be freed for certain.
async fn decide(
    runtime: &Runtime,
    object: &ObjectId,
    count: &CountRequest,
) -> Result<RateDecision, ErrorResponse> {
    let mut pauses = BUSY_PAUSES_MS.into_iter();
    loop {
        let answer = runtime.call_within(COUNT_TIMEOUT_MS, object.clone(), count.clone()).await;
        let decision = answer.map_err(storage_failed)?;
        match (decision.refusal, pauses.next()) {
            (Some(Refusal { limit: Limit::Concurrency(_), .. }), Some(pause_ms)) => {
                runtime.host.clock.sleep(pause_ms).await;
            }
            _ => return Ok(decision),
        }
    }
}

fn refuse(Refusal { limit, wait_ms }: Refusal) -> ErrorResponse {
    let message = match limit {
        Limit::Requests(limit) => format!("this key is limited to {limit} requests a minute"),
        Limit::Tokens(limit) => format!("this key is limited to {limit} tokens a minute"),
        Limit::Concurrency(limit) => {
            format!("this key has as many requests in flight as it may, which is {limit}")
        }
    };
    ErrorResponse::new(429, "rate_limit_exceeded", message).retry_after(wait_ms.min(LONGEST_RETRY_AFTER_MS))
}

/// A request's place among those that its key has in flight. It expires unless it is renewed.
pub(super) struct Place {
    object: ObjectId,
    id: String,
    counts_tokens: bool,
}

impl Place {
    pub async fn keep_during<T>(&self, runtime: &Runtime, work: Pin<&mut impl Future<Output = T>>) -> T {
        match select(work, pin!(self.keep_renewing(runtime))).await {
            Either::Left((output, _)) => output,
            Either::Right((never, _)) => match never {},
        }
    }

    async fn keep_renewing(&self, runtime: &Runtime) -> Infallible {
        loop {
            runtime.host.clock.sleep(RENEWAL_MS).await;
            // A failure is not worth ending the request for, and `/readyz` learns of it.
            runtime
                .call_within(TIMEOUT_MS, self.object.clone(), RenewRequest { id: self.id.clone() })
                .await
                .ok();
        }
    }

    /// Frees the place in the background, and counts the request's tokens. Those that were read from a
    /// provider's cache do not count, or an agent would pay for its whole conversation at every turn.
    pub fn free(self, runtime: &Runtime, usage: Option<Usage>) {
        let usage = usage.filter(|_| self.counts_tokens).unwrap_or_default();
        let end =
            EndRequest { id: self.id, tokens: usage.tokens_used().saturating_add(usage.cache_write_tokens) };
        let object = self.object;
        let sender = runtime.clone();
        runtime.host.background.spawn(Box::pin(async move {
            let mut pauses = END_PAUSES_MS.into_iter();
            while let Err(why) = sender.call_within(TIMEOUT_MS, object.clone(), end.clone()).await {
                let Some(pause_ms) = pauses.next() else {
                    let message = format!("a request's end was not counted against its key's limits: {why}");
                    return sender.log(Severity::Error, "storage", message);
                };
                sender.host.clock.sleep(pause_ms).await;
            }
        }));
    }
}
