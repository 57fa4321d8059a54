//! What the targets share: the native tests' harness, and a second opinion on JSON.

#[path = "../../tests/native/wire/harness.rs"]
pub mod harness;

use serde_json::value::RawValue;

/// One model for each provider protocol.
pub const MODELS: [&str; 5] = ["lab/m", "anthropic/m", "openai-responses/m", "gemini/m", "bedrock/m"];

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

#[track_caller]
pub fn assert_json(text: &str) {
    assert!(is_json(text), "not JSON: {text}");
}

/// An input's first line, and the rest.
pub fn first_line(input: &str) -> (&str, &str) {
    input.split_once('\n').unwrap_or((input, ""))
}
