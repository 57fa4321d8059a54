//! What a scripted provider does with one request.

use fairlead::host::HttpError;
use serde_json::{Value, json};

use super::plus;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Close,
    Reset,
    Hang,
}

#[derive(Clone, Debug)]
pub struct Served {
    /// Before the headers; None never sends them.
    pub delay_ms: Option<u64>,
    /// Why the connection fails instead.
    pub failure: Option<HttpError>,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// Each after its pause.
    pub chunks: Vec<(u64, Vec<u8>)>,
    pub ending: Ending,
}

impl Served {
    pub fn bytes(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let chunks = vec![(0, body.into())];
        Self { delay_ms: Some(0), failure: None, status, headers: Vec::new(), chunks, ending: Ending::Close }
    }

    pub fn json(body: Value) -> Self {
        Self::bytes(200, body.to_string())
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::bytes(status, json!({ "error": { "message": message } }).to_string())
    }

    /// No connection is made.
    pub fn unreachable(cause: &str) -> Self {
        Self { failure: Some(HttpError::not_sent(cause)), ..Self::bytes(0, "") }
    }

    /// The connection breaks after the request was sent.
    pub fn interrupted(cause: &str) -> Self {
        Self { failure: Some(HttpError::interrupted(cause)), ..Self::bytes(0, "") }
    }

    pub fn silent() -> Self {
        Self { delay_ms: None, ..Self::bytes(0, "") }
    }

    /// An OpenAI reply that used 100 tokens of input and 10 of output.
    pub fn text(text: &str) -> Self {
        Self::openai(json!({ "content": text }), "stop")
    }

    pub fn openai(mut message: Value, finish_reason: &str) -> Self {
        message["role"] = json!("assistant");
        Self::json(json!({
            "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
            "usage": { "prompt_tokens": 100, "completion_tokens": 10 },
        }))
    }

    /// An Anthropic reply with the same usage, under whatever `fields` say.
    pub fn anthropic(fields: Value) -> Self {
        let reply = json!({
            "type": "message", "role": "assistant", "content": [], "stop_reason": "end_turn",
            "usage": { "input_tokens": 100, "output_tokens": 10 },
        });
        Self::json(plus(reply, fields))
    }

    /// Server-sent events, one chunk each. A string is sent as the event's data, unquoted.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let frame = |event: Value| match (&event, event["type"].as_str()) {
            (Value::String(data), _) => format!("data: {data}\n\n"),
            (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
            _ => format!("data: {event}\n\n"),
        };
        let chunks = events.into_iter().map(|event| (0, frame(event).into_bytes())).collect();
        Self { chunks, ..Self::bytes(200, "") }.header("content-type", "text/event-stream")
    }

    pub fn delta(text: &str) -> Value {
        json!({ "choices": [{ "index": 0, "delta": { "content": text } }] })
    }

    /// A whole OpenAI stream, with the usage of [`Served::text`].
    pub fn stream(pieces: &[&str]) -> Self {
        Self::events(pieces.iter().map(|piece| Self::delta(piece)).chain([
            json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "stop" }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 100, "completion_tokens": 10 } }),
            json!("[DONE]"),
        ]))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn after(self, ms: u64) -> Self {
        Self { delay_ms: Some(ms), ..self }
    }

    /// Puts a pause before every chunk.
    pub fn paced(mut self, ms: u64) -> Self {
        self.chunks.iter_mut().for_each(|(pause, _)| *pause = ms);
        self
    }

    pub fn then(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

/// One frame of Bedrock's event stream. `opening` is put before the headers, as headers of other types would be.
pub fn bedrock_frame(opening: &[u8], headers: &[(&str, &str)], payload: &str) -> Vec<u8> {
    let mut written = opening.to_vec();
    for (name, value) in headers {
        written.extend(
            [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat(),
        );
    }
    let checked = |mut bytes: Vec<u8>| {
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        bytes
    };
    let lengths =
        [16 + written.len() + payload.len(), written.len()].map(|length| (length as u32).to_be_bytes());
    checked([checked(lengths.concat()), written, payload.into()].concat())
}
