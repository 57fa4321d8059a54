//! What the targets share: the native tests' harness, and a second opinion on JSON.

#[path = "../../tests/native/wire/harness.rs"]
pub mod harness;
#[path = "../../tests/native/support/values.rs"]
mod support;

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

/// Each line of a stream to a client is an event's name or the whole of its data.
pub fn assert_events(events: &str) {
    for line in events.split(['\n', '\r']).filter(|line| !matches!(*line, "" | "data: [DONE]")) {
        match line.strip_prefix("data: ") {
            Some(data) => assert_json(data),
            None => assert!(line.starts_with("event: "), "a stray line: {line}"),
        }
    }
}

/// An input's first line, and the rest.
pub fn first_line(input: &str) -> (&str, &str) {
    input.split_once('\n').unwrap_or((input, ""))
}
