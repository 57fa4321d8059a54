//! What the readiness check remembers from one request to the next.

use crate::gateway::state::ObjectError;
use crate::sync::Lock;

/// `/readyz` needs no key, so storage is probed at most this often however often it is asked.
const INTERVAL_MS: u64 = 5000;

#[derive(Default)]
pub(super) struct Probes {
    next_at: Lock<u64>,
    /// Those of the last probe.
    pub failures: Lock<Vec<ObjectError>>,
    pub logged_problems: Lock<Vec<String>>,
}

impl Probes {
    /// Whether the caller should probe now. If so, no other will for a while.
    pub fn take_turn(&self, now_ms: u64) -> bool {
        let mut next_at = self.next_at.lock();
        let is_due = now_ms >= *next_at;
        if is_due {
            *next_at = now_ms + INTERVAL_MS;
        }
        is_due
    }
}
