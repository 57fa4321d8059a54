//! Caps hedges at a share of the traffic. When a provider slows down, every call is due for a hedge, and
//! without a cap that would double the load just when there is least room for it.

use indexmap::IndexMap;

use super::window::{MINUTE_SECONDS, Window};
use crate::sync::Lock;

/// Hedges a minute beyond the share, so that a route with little traffic can hedge at all.
const SPARE_HEDGES: f64 = 3.0;
/// The library's callers can name prompts as they go, so the table starts afresh at this size.
const MOST_ROUTES: usize = 10_000;

#[derive(Default)]
struct Counts {
    calls: Window,
    hedges: Window,
}

/// Each route has an allowance of its own.
#[derive(Default)]
pub struct HedgeAllowance(Lock<IndexMap<String, Counts>>);

impl HedgeAllowance {
    /// Counts a call that may come to need a hedge.
    pub fn count_call(&self, route: &str, now_ms: u64) {
        let mut routes = self.0.lock();
        if routes.len() >= MOST_ROUTES {
            routes.clear();
        }
        routes.entry(route.into()).or_default().calls.add(1, now_ms);
    }

    /// Counts a hedge, if the last minute's would stay within `share` of its calls.
    pub fn try_hedge(&self, route: &str, share: f64, now_ms: u64) -> bool {
        let mut routes = self.0.lock();
        let Some(Counts { calls, hedges }) = routes.get_mut(route) else { return false };
        let allowed = share * calls.sum(MINUTE_SECONDS, now_ms) as f64 + SPARE_HEDGES;
        let has_room = share > 0.0 && (hedges.sum(MINUTE_SECONDS, now_ms) + 1) as f64 <= allowed;
        if has_room {
            hedges.add(1, now_ms);
        }
        has_room
    }
}
