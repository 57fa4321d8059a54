//! The cache as one request sees it: it looks for an answer, and after a miss decides whether to keep its own.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::flights::{Flight, Outcome, Role};
use super::key::{Key, Scope, key_of};
use super::lead::Lead;
use super::sources::Sources;
use crate::chat::{ModelKind, StopReason};
use crate::engine::{CacheQuery, CachedAnswer, CachedBody, Engine, ResponseCache, RunResult, Subject};
use crate::gateway::exchange::Incoming;
use crate::gateway::server::memory::Permit;
use crate::gateway::server::process::ProcessState;
use crate::gateway::server::runtime::Runtime;
use crate::host::{ReplyMemory, Task};
use crate::json::encode;
use crate::limits::CACHED_ANSWER_BYTES;
use crate::record::Status;

/// The pause between a follower's looks at its flight grows from the first of these to the second.
const POLL_MS: (u64, u64) = (5, 100);

pub(in crate::gateway::server) struct RequestCache {
    runtime: Runtime,
    process: Arc<ProcessState>,
    engine: Rc<Engine>,
    sources: Rc<Sources>,
    key_id: String,
    /// What the request's `cache-control` allows.
    may_read: bool,
    may_write: bool,
    miss: RefCell<Option<Miss>>,
    /// Covers the answer of a hit.
    hit_permit: Permit,
}

/// A request that is fetching an answer which may be kept.
struct Miss {
    lead: Lead,
    ttl_ms: u64,
    /// What a client's stream has been sent so far. None for any other reply.
    events: Option<String>,
    /// Covers `events`.
    permit: Permit,
}

impl RequestCache {
    pub fn new(
        runtime: &Runtime,
        process: &Arc<ProcessState>,
        engine: &Rc<Engine>,
        sources: &Rc<Sources>,
        key_id: &str,
        request: &dyn Incoming,
    ) -> Rc<Self> {
        let control = request.header("cache-control").unwrap_or_default();
        let says = |directive| control.split(',').any(|given| given.trim().eq_ignore_ascii_case(directive));
        Rc::new(Self {
            runtime: runtime.clone(),
            process: process.clone(),
            engine: engine.clone(),
            sources: sources.clone(),
            key_id: key_id.into(),
            may_read: !says("no-cache") && !says("no-store"),
            may_write: !says("no-store"),
            miss: RefCell::new(None),
            hit_permit: process.memory.permit(runtime.host.clock.clone()),
        })
    }

    /// Keeps the run's answer if it is a whole and good one, and lets the requests that wait for it go on.
    pub fn finish(&self, result: &RunResult) {
        let Some(Miss { lead, ttl_ms, events, .. }) = self.miss.take() else { return };
        match answer_to_keep(result, events) {
            Some(answer) => lead.keep(answer, ttl_ms, self.engine.catalog.gateway.max_cache_bytes),
            None if result.status == Status::Cancelled => drop(lead),
            None => lead.decline(),
        }
    }

    async fn find(&self, query: CacheQuery<'_>) -> Option<CachedAnswer> {
        if !self.may_write {
            return None;
        }
        let key = self.key(query);
        let lead = match self.may_read {
            true => match self.answer_or_lead(key, query.timeout_ms).await {
                Ok(answer) => {
                    self.hit_permit.hold(answer.body.bytes());
                    return Some(Arc::unwrap_or_clone(answer));
                }
                Err(lead) => lead,
            },
            false => Lead::new(&self.runtime, &self.process, key, None),
        };
        let is_streamed = matches!(query.subject, Subject::Client(client) if client.stream);
        let permit = self.process.memory.permit(self.runtime.host.clock.clone());
        self.miss.replace(Some(Miss {
            lead,
            ttl_ms: query.ttl_ms,
            events: is_streamed.then(String::new),
            permit,
        }));
        None
    }

    fn key(&self, query: CacheQuery) -> Key {
        let scope = Scope {
            key_id: &self.key_id,
            sources: self.sources.digest(query.prompt.map(|prompt| &*prompt.name)),
            catalog: &self.engine.catalog,
            environment: &*self.runtime.host.environment,
        };
        key_of(scope, query)
    }

    /// An answer that is stored or that another request gets within `patience_ms`, or else the lead.
    async fn answer_or_lead(&self, key: Key, patience_ms: Option<u64>) -> Result<Arc<CachedAnswer>, Lead> {
        let Self { runtime, process, .. } = self;
        let wait_until = runtime.now_ms().saturating_add(patience_ms.unwrap_or(u64::MAX));
        loop {
            match process.flights.join(key, runtime.now_ms()) {
                Role::Leader(flight) => {
                    let lead = Lead::new(runtime, process, key, Some(flight));
                    return lead.find(wait_until).await.ok_or(lead);
                }
                Role::Follower(flight) => match self.follow(&flight, wait_until).await {
                    Some(Outcome::Answered(answer)) => return Ok(answer),
                    Some(Outcome::Abandoned) => {}
                    Some(Outcome::NotKept) | None => return Err(Lead::new(runtime, process, key, None)),
                },
            }
        }
    }

    /// None if the flight has not ended by `wait_until`.
    async fn follow(&self, flight: &Flight, wait_until: u64) -> Option<Outcome> {
        let started_at = self.runtime.now_ms();
        loop {
            let now_ms = self.runtime.now_ms();
            let outcome = flight.outcome(now_ms);
            if outcome.is_some() || now_ms >= wait_until {
                return outcome;
            }
            let pause_ms = (now_ms.saturating_sub(started_at) / 10).clamp(POLL_MS.0, POLL_MS.1);
            self.runtime.host.clock.sleep(pause_ms).await;
        }
    }
}

impl ResponseCache for RequestCache {
    fn look_up<'a>(&'a self, query: CacheQuery<'a>) -> Task<'a, Option<CachedAnswer>> {
        Box::pin(self.find(query))
    }

    fn copy_events(&self, more: &str) {
        let given_up = self.miss.borrow_mut().take_if(|miss| !miss.copy(more));
        if let Some(miss) = given_up {
            miss.lead.decline();
        }
    }
}

impl Miss {
    /// Returns false if the stream has grown too long to keep, or memory is short.
    fn copy(&mut self, more: &str) -> bool {
        let Some(events) = &mut self.events else { return true };
        if events.len() + more.len() > CACHED_ANSWER_BYTES {
            return false;
        }
        let capacity = events.capacity();
        events.push_str(more);
        events.capacity() == capacity || self.permit.grow_to(events.capacity())
    }
}

fn answer_to_keep(result: &RunResult, events: Option<String>) -> Option<CachedAnswer> {
    use StopReason::{EndTurn, StopSequence, ToolUse};
    let is_whole = matches!(result.stop_reason, None | Some(EndTurn | StopSequence | ToolUse));
    let is_valid = result.validation_errors.is_empty() && result.malformed_tool_call.is_none();
    if !result.success || result.refused || result.incomplete || !is_whole || !is_valid {
        return None;
    }
    let body = match (events, &result.client_body) {
        (Some(events), _) => CachedBody::Sent(events),
        (None, Some(body)) if body.len() <= CACHED_ANSWER_BYTES => CachedBody::Sent(String::clone(body)),
        // A stored prompt has a message, and a keyed decision only its value.
        (None, None) if result.message.is_some() || (is_decision(result) && result.value.is_some()) => {
            let messages = encode(&result.message.as_slice());
            let value = result.value.as_ref().map(|value| value.raw().to_owned());
            let logprobs = result.logprobs.as_ref().map(|logprobs| logprobs.raw().to_owned());
            Some(CachedBody::Result { messages, value, logprobs })
                .filter(|body| body.bytes() <= CACHED_ANSWER_BYTES)?
        }
        _ => return None,
    };
    Some(CachedAnswer {
        run_id: result.id.clone(),
        model: result.model.clone(),
        vendor: result.vendor.clone(),
        reported_model: result.reported_model.clone(),
        stop_reason: result.stop_reason.as_ref().map(|reason| reason.as_str().into()),
        served_by_fallback: result.served_by_fallback,
        dropped: result.dropped.clone(),
        body,
    })
}

fn is_decision(result: &RunResult) -> bool {
    result.record.kind == ModelKind::Decision
}
