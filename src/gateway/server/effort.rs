//! Holding a request to its key's effort ceiling, in the spellings that the engine does not lower itself.

use crate::chat::{Effort, Protocol};
use crate::gateway::error_response::ErrorResponse;
use crate::json::Node;
use crate::wire::ClientRequest;

/// Where providers take a count of thinking tokens in place of an effort.
const THINKING_BUDGETS: [&str; 6] = [
    "thinking.budget_tokens",
    "reasoning.max_tokens",
    "thinking_budget",
    "thinking_token_budget",
    "extra_body.google.thinking_config.thinking_budget",
    "google.thinking_config.thinking_budget",
];
/// Where they take an effort that the engine does not lower.
const OTHER_EFFORTS: [&str; 3] = [
    "chat_template_kwargs.reasoning_effort",
    "extra_body.google.thinking_config.thinking_level",
    "google.thinking_config.thinking_level",
];

/// Another protocol's spellings, which a server that speaks both may obey.
fn foreign_efforts(protocol: Protocol) -> &'static [&'static str] {
    match protocol {
        Protocol::Anthropic => &["reasoning_effort", "reasoning.effort"],
        Protocol::OpenAiResponses => &["reasoning_effort", "output_config.effort"],
        _ => &["output_config.effort"],
    }
}

/// The engine lowers an effort to the ceiling. Other ways to ask for more thinking are refused.
pub(super) fn check_thinking(request: &ClientRequest, ceiling: Effort) -> Result<(), ErrorResponse> {
    let max_tokens = match ceiling {
        Effort::None => 0,
        Effort::Minimal => 1024,
        Effort::Low => 4096,
        Effort::Medium => 16_384,
        Effort::High => 32_768,
        Effort::XHigh => 65_536,
        Effort::Max => return Ok(()),
    };
    let value_at = |path: &str| path.split('.').fold(request.body(), Node::get).if_set();
    let is_over_budget =
        |path: &&str| value_at(path).is_some_and(|n| n.as_u64().is_none_or(|n| n > max_tokens));
    let level = |node: Node| Effort::parse(&node.as_str()?.to_lowercase());
    let is_over_level =
        |path: &&str| value_at(path).is_some_and(|it| level(it).is_none_or(|it| it > ceiling));
    let mut effort_paths = OTHER_EFFORTS.iter().chain(foreign_efforts(request.protocol)).copied();
    let remedy = if let Some(path) = THINKING_BUDGETS.into_iter().find(is_over_budget) {
        format!("`{path}` may be at most {max_tokens}")
    } else if let Some(path) = effort_paths.find(is_over_level) {
        format!("`{path}` may not be above it")
    } else {
        return Ok(());
    };
    Err(ErrorResponse::new(
        403,
        "effort_not_allowed",
        format!("this key's effort ceiling is `{ceiling}`, so {remedy}"),
    ))
}
