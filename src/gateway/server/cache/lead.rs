//! The one request, of several that are identical, that talks to the storage and calls the provider.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::flights::{Flight, Outcome};
use super::key::Key;
use crate::digest::hex;
use crate::engine::CachedAnswer;
use crate::gateway::server::process::ProcessState;
use crate::gateway::server::runtime::Runtime;
use crate::gateway::state::cache::{CLAIM_MS, EndClaim, FindAnswer, Found, NewAnswer, RenewClaim};
use crate::gateway::state::{ObjectId, StateOperation};
use crate::host::{Cancellation, Severity};
use crate::json::{decode_str, encode};
use crate::limits::CACHE_SHARDS;

const TIMEOUT_MS: u64 = 5000;
/// A claim outlasts one lost renewal.
const RENEWAL_MS: u64 = CLAIM_MS / 3;
/// The pause between looks at another process's claim grows from the first of these to the second.
const POLL_MS: (u64, u64) = (25, 1000);

/// The right to store one key's answer. Dropping it without an outcome abandons its flight.
pub(super) struct Lead(Rc<State>);

struct State {
    runtime: Runtime,
    process: Arc<ProcessState>,
    key: Key,
    holder: String,
    /// None for a request that no other waits for.
    flight: Option<Arc<Flight>>,
    /// The storage may hold a claim in this holder's name.
    may_hold_claim: Cell<bool>,
    answer: RefCell<Option<NewAnswer>>,
    ended: Cancellation,
}

impl Lead {
    pub fn new(
        runtime: &Runtime,
        process: &Arc<ProcessState>,
        key: Key,
        flight: Option<Arc<Flight>>,
    ) -> Self {
        Self(Rc::new(State {
            runtime: runtime.clone(),
            process: process.clone(),
            key,
            holder: format!("{:016x}", runtime.host.random.next_u64()),
            flight,
            may_hold_claim: Cell::new(false),
            answer: RefCell::new(None),
            ended: Cancellation::default(),
        }))
    }

    /// The stored answer, or the one that another process is fetching. None means that this request calls.
    pub async fn find(&self, wait_until: u64) -> Option<Arc<CachedAnswer>> {
        let State { runtime, key, holder, may_hold_claim, .. } = &*self.0;
        let started_at = runtime.now_ms();
        let mut awaited = None;
        loop {
            self.0.renew_flight();
            may_hold_claim.set(true);
            match self.0.call(FindAnswer { key: hex(key), holder: holder.clone() }).await {
                Some(Found::Answer(text)) => {
                    may_hold_claim.set(false);
                    let Ok(answer) = decode_str(&text).map(Arc::new) else { break };
                    self.0.end_flight(Outcome::Answered(Arc::clone(&answer)));
                    return Some(answer);
                }
                // It waits for one holder only. Were that one's answer not kept, the next one's might not be.
                Some(Found::ClaimedBy(other))
                    if other != *holder
                        && *awaited.get_or_insert_with(|| other.clone()) == other
                        && runtime.now_ms() < wait_until =>
                {
                    let waited_ms = runtime.now_ms().saturating_sub(started_at);
                    runtime.host.clock.sleep((waited_ms / 4).clamp(POLL_MS.0, POLL_MS.1)).await;
                }
                _ => break,
            }
        }
        runtime.host.background.spawn(Box::pin(self.0.clone().renew_until_ended()));
        None
    }

    /// `max_bytes` is the size of the whole cache.
    pub fn keep(self, answer: CachedAnswer, ttl_ms: u64, max_bytes: u64) {
        let max_bytes = max_bytes / u64::from(CACHE_SHARDS);
        self.0.answer.replace(Some(NewAnswer { text: encode(&answer), ttl_ms, max_bytes }));
        self.0.end_flight(Outcome::Answered(Arc::new(answer)));
    }

    /// Tells the followers that there will be no answer to share.
    pub fn decline(self) {
        self.0.end_flight(Outcome::NotKept);
    }
}

impl Drop for Lead {
    fn drop(&mut self) {
        let state = self.0.clone();
        state.end_flight(Outcome::Abandoned);
        state.ended.cancel();
        let answer = state.answer.take();
        if answer.is_none() && !state.may_hold_claim.get() {
            return state.remove_flight();
        }
        // The flight serves the answer until the storage has it.
        self.0.runtime.host.background.spawn(Box::pin(async move {
            state.call(EndClaim { key: hex(&state.key), holder: state.holder.clone(), answer }).await;
            state.remove_flight();
        }));
    }
}

impl State {
    async fn renew_until_ended(self: Rc<Self>) {
        self.renew_flight();
        while self.ended.or_cancelled(self.runtime.host.clock.sleep(RENEWAL_MS)).await.is_some() {
            self.renew_flight();
            self.call(RenewClaim { key: hex(&self.key), holder: self.holder.clone() }).await;
        }
    }

    /// A cache that fails only makes misses.
    async fn call<Op: StateOperation>(&self, operation: Op) -> Option<Op::Output> {
        let [first_byte, ..] = self.key;
        let shard = ObjectId::Cache(u32::from(first_byte) % CACHE_SHARDS);
        let outcome = self.runtime.call_within(TIMEOUT_MS, shard, operation).await;
        if let Err(why) = &outcome
            && self.process.flights.may_log_failure(self.runtime.now_ms())
        {
            let message = format!("the response cache failed, so requests go to their providers: {why}");
            self.runtime.log(Severity::Error, "cache", message);
        }
        outcome.ok()
    }

    fn renew_flight(&self) {
        if let Some(flight) = &self.flight {
            flight.renew(self.runtime.now_ms());
        }
    }

    fn end_flight(&self, outcome: Outcome) {
        if let Some(flight) = &self.flight {
            flight.end(outcome);
        }
    }

    fn remove_flight(&self) {
        if let Some(flight) = &self.flight {
            self.process.flights.remove(self.key, flight);
        }
    }
}
