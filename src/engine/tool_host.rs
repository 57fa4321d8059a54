//! A caller's side of its tools: the code that checks their arguments and runs them.

use serde::Deserialize;

use crate::chat::ToolCall;
use crate::host::AsyncHook;
use crate::json::Json;
use crate::output::Violation;

/// A run that has none returns its tool calls as the model made them.
#[derive(Clone)]
pub struct ToolHost {
    pub abilities: ToolAbilities,
    /// Asked of each call that has passed the engine's own checks.
    pub review: AsyncHook<ToolCall, ToolReview>,
    /// Answers what the tool returned, or what it threw. No time limit but the run's deadline applies.
    pub execute: AsyncHook<ToolCall, Json>,
}

/// What the host can do for which tools, by their names.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ToolAbilities {
    /// The others are handed back to the caller.
    pub executes: Vec<String>,
    /// These have a schema of the host's own, such as Zod's, so their JSON Schema only describes them.
    pub validates: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ToolReview {
    pub errors: Vec<Violation>,
    pub needs_approval: bool,
}
