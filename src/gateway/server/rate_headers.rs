//! A key's rate limits in a reply's headers, as the client's protocol spells them.

use crate::calendar;
use crate::chat::Protocol;
use crate::gateway::exchange::HttpExchange;
use crate::gateway::state::rate::RateDecision;

/// The limit, what remains and the reset: of requests, and then of tokens.
type Names = [[&'static str; 3]; 2];

const OPENAI: Names = [
    ["x-ratelimit-limit-requests", "x-ratelimit-remaining-requests", "x-ratelimit-reset-requests"],
    ["x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"],
];
const ANTHROPIC: Names = [
    [
        "anthropic-ratelimit-requests-limit",
        "anthropic-ratelimit-requests-remaining",
        "anthropic-ratelimit-requests-reset",
    ],
    [
        "anthropic-ratelimit-tokens-limit",
        "anthropic-ratelimit-tokens-remaining",
        "anthropic-ratelimit-tokens-reset",
    ],
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    [OPENAI, ANTHROPIC].into_iter().flatten().flatten()
}

pub(super) fn set(exchange: &mut HttpExchange, decision: &RateDecision, now_ms: u64) {
    let is_anthropic = exchange.protocol() == Some(Protocol::Anthropic);
    let names = if is_anthropic { ANTHROPIC } else { OPENAI };
    for ([limit, remaining, reset], quota) in names.into_iter().zip([decision.requests, decision.tokens]) {
        let Some(quota) = quota else { continue };
        exchange.set_header(limit, quota.limit.to_string());
        exchange.set_header(remaining, quota.remaining.to_string());
        let when = if is_anthropic {
            calendar::time((now_ms + quota.reset_ms).next_multiple_of(1000))
        } else {
            duration(quota.reset_ms.div_ceil(1000))
        };
        exchange.set_header(reset, when);
    }
}

/// As OpenAI writes one: `12s` or `1m0s`.
fn duration(seconds: u64) -> String {
    match seconds / 60 {
        0 => format!("{seconds}s"),
        minutes => format!("{minutes}m{}s", seconds % 60),
    }
}
