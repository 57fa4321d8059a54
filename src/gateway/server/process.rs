//! What belongs to a whole process, or to a whole isolate of a Worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::backlog::Backlog;
use super::cache::Flights;
use super::memory::MemoryLimiter;
use super::metrics::Metrics;
use super::probes::Probes;
use super::rejection_log::RejectionLog;
use crate::engine::EngineState;
use crate::gateway::state::Health;
use crate::limits::BYTES_IN_FLIGHT;

/// Shared by the [`Server`](super::Server) of every thread, and kept when the catalog is reloaded. So it
/// holds plain data only, and refers to the catalog's parts by name.
pub struct ProcessState {
    pub(super) engine: Arc<EngineState>,
    pub(super) memory: Arc<MemoryLimiter>,
    pub(super) health: Arc<Health>,
    pub(super) backlog: Arc<Backlog>,
    pub(super) flights: Flights,
    pub(super) metrics: Metrics,
    pub(super) probes: Probes,
    pub(super) rejection_log: RejectionLog,
    /// Grows whenever a key is changed, which tells every server to empty its cache of keys.
    pub(super) key_generation: AtomicU64,
    is_draining: AtomicBool,
}

impl ProcessState {
    /// The gateway sheds load once it holds `max_bytes_in_flight` of requests and replies.
    pub fn new(max_bytes_in_flight: usize) -> Self {
        Self {
            engine: Arc::default(),
            memory: MemoryLimiter::new(max_bytes_in_flight),
            health: Arc::default(),
            backlog: Arc::default(),
            flights: Flights::default(),
            metrics: Metrics::default(),
            probes: Probes::default(),
            rejection_log: RejectionLog::default(),
            key_generation: AtomicU64::default(),
            is_draining: AtomicBool::default(),
        }
    }

    /// From now on, every new request is answered with 503.
    pub fn start_draining(&self) {
        self.is_draining.store(true, Ordering::SeqCst);
        self.backlog.make_due();
    }

    pub(super) fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::SeqCst)
    }
}

impl Default for ProcessState {
    fn default() -> Self {
        Self::new(BYTES_IN_FLIGHT)
    }
}
