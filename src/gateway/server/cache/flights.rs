//! The cacheable requests that are under way in this process, by key.
//!
//! In a Worker one request cannot wake another, so a flight is plain data that its followers poll.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::key::Key;
use crate::engine::CachedAnswer;
use crate::gateway::state::cache::CLAIM_MS;
use crate::sync::Lock;

#[derive(Default)]
pub(in crate::gateway::server) struct Flights(Lock<Table>);

#[derive(Default)]
struct Table {
    flights: BTreeMap<Key, Arc<Flight>>,
    /// When the flights of leaders that were killed are next cleared away.
    sweep_at: u64,
    /// No failure of the storage is logged before this time.
    quiet_until: u64,
}

pub(super) struct Flight {
    /// A Worker can kill the leader without a trace, so it must keep moving this on.
    alive_until: AtomicU64,
    outcome: OnceLock<Outcome>,
}

#[derive(Clone)]
pub(super) enum Outcome {
    Answered(Arc<CachedAnswer>),
    /// The answer was not one to keep. The same may await each follower, so they do not queue up for it.
    NotKept,
    /// The leader left or was killed, and a follower takes over.
    Abandoned,
}

pub(super) enum Role {
    Leader(Arc<Flight>),
    Follower(Arc<Flight>),
}

impl Flights {
    pub(super) fn join(&self, key: Key, now_ms: u64) -> Role {
        let mut table = self.0.lock();
        if now_ms >= table.sweep_at {
            table.sweep_at = now_ms + CLAIM_MS;
            table.flights.retain(|_, flight| flight.is_alive(now_ms));
        }
        if let Some(flight) = table.flights.get(&key)
            && flight.is_alive(now_ms)
            && matches!(flight.outcome.get(), None | Some(Outcome::Answered(_)))
        {
            return Role::Follower(flight.clone());
        }
        let flight =
            Arc::new(Flight { alive_until: AtomicU64::new(now_ms + CLAIM_MS), outcome: OnceLock::new() });
        table.flights.insert(key, flight.clone());
        Role::Leader(flight)
    }

    /// True at most once in a while, so that an outage does not log a line for each request.
    pub(super) fn may_log_failure(&self, now_ms: u64) -> bool {
        const INTERVAL_MS: u64 = 10_000;
        let mut table = self.0.lock();
        let is_due = now_ms >= table.quiet_until;
        if is_due {
            table.quiet_until = now_ms + INTERVAL_MS;
        }
        is_due
    }

    pub(super) fn remove(&self, key: Key, flight: &Arc<Flight>) {
        let mut table = self.0.lock();
        if table.flights.get(&key).is_some_and(|current| Arc::ptr_eq(current, flight)) {
            table.flights.remove(&key);
        }
    }
}

impl Flight {
    pub fn renew(&self, now_ms: u64) {
        self.alive_until.store(now_ms + CLAIM_MS, Ordering::Relaxed);
    }

    /// Only the first outcome counts.
    pub fn end(&self, outcome: Outcome) {
        self.outcome.get_or_init(|| outcome);
    }

    /// None while the leader is at work.
    pub fn outcome(&self, now_ms: u64) -> Option<Outcome> {
        self.outcome.get().cloned().or_else(|| (!self.is_alive(now_ms)).then_some(Outcome::Abandoned))
    }

    fn is_alive(&self, now_ms: u64) -> bool {
        now_ms < self.alive_until.load(Ordering::Relaxed)
    }
}
