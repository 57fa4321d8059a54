//! What runs learn about providers, and leave for the runs that follow.

use std::sync::Arc;

use crate::govern::{Counters, PromptCaches};
use crate::select::{Circuits, Cooldowns, HedgeAllowance, Traffic};
use crate::sync::Lock;
use crate::wire::DialectMemory;
use crate::wire::auth::TokenCache;

/// One is shared by all the engines of a process: those of its threads, and those that replace them when the
/// catalog is reloaded. So it is plain data, keyed by the names of vendors and models. What is known of a key
/// is kept under the key's value, so that a rotated key starts afresh.
#[derive(Default)]
pub struct EngineState {
    pub(super) circuits: Circuits,
    pub(super) cooldowns: Cooldowns,
    pub(super) traffic: Traffic,
    pub(super) hedges: HedgeAllowance,
    pub(super) dialects: Arc<DialectMemory>,
    pub(super) tokens: TokenCache,
    pub(super) prompt_caches: PromptCaches,
    pub(super) counters: Lock<Counters>,
}

const _: () = {
    const fn threads_can_share<T: Send + Sync>() {}
    threads_can_share::<EngineState>();
};
