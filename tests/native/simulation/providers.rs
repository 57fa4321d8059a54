//! Providers of all five protocols, which answer, refuse or fail, and whose bytes may break anywhere.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{one_in, pick};
use crate::support::{Ending, Sent, Served, bedrock_frame};

pub const VENDORS: [(&str, &str); 5] =
    [("a", "openai-chat"), ("b", "openai-responses"), ("c", "gemini"), ("d", "bedrock"), ("n", "anthropic")];

pub fn key_of(vendor: &str) -> String {
    format!("canary-{vendor}-7731")
}

/// What a provider did with one request.
pub struct Call {
    pub vendor: String,
    pub is_streamed: bool,
    pub had_credit: bool,
    /// The whole answer, unless a byte of it was changed.
    pub text: Option<String>,
}

/// Every piece of the answer to call `number` holds `tag{number}x`.
pub fn respond(sent: &Sent, number: usize, health: u32, random: &mut Rng) -> (Served, Call) {
    let is_streamed = sent.body["stream"] == true || sent.url.contains("stream");
    let tag = format!("tag{number}x");
    let is_judge = sent.bytes.windows(11).any(|bytes| bytes == b"candidate_1");
    let pieces = match random.u8(..10) {
        0 => [format!("é {tag}"), format!(" {tag}")],
        1 | 2 => [format!("{{k = {tag}"), format!(" ; {tag}")],
        _ if is_judge => [r#"{"rankings":[{"rank":1,"#.into(), r#""candidateId":"candidate_2"}]}"#.into()],
        _ => [format!("{{\"k\":\"{tag}😀"), format!("{tag}\"}}")],
    };
    let refuses = one_in(random, 7);
    let said = if refuses && !one_in(random, 4) { &[][..] } else { &pieces };
    let reply = Reply { pieces: said, refuses, input: random.u64(1..900), output: random.u64(1..90) };
    let (whole, mut events) = match sent.to.as_str() {
        "a" => reply.chat(),
        "b" => reply.responses(),
        "c" => reply.gemini(),
        "d" => reply.bedrock(),
        _ => reply.anthropic(random.bool()),
    };
    let echo = format!("rejected {}", key_of(&sent.to));
    let fault = if one_in(random, health) { random.u8(..10) } else { u8::MAX };
    if fault == 0 {
        events.truncate(random.usize(..events.len() - 1).min(2));
        events.push(json!({ "type": "error", "error": { "type": "overloaded_error", "message": echo } }));
    }
    let mut bytes = match sent.to.as_str() {
        _ if !is_streamed && fault == 0 => events.pop().unwrap().to_string().into_bytes(),
        _ if !is_streamed => whole.to_string().into_bytes(),
        "d" => events.iter().flat_map(bedrock_event).collect(),
        _ => Served::events(events).chunks.into_iter().flat_map(|(_, bytes)| bytes).collect(),
    };
    let had_credit = !sent.body["fallback_credit_token"].is_null();
    let mut call = Call { vendor: sent.to.clone(), is_streamed, had_credit, text: Some(said.concat()) };
    let (at, mut ending) = (random.usize(..bytes.len()), Ending::Close);
    let served = match fault {
        1..=3 => rejection(&echo, random),
        4 => pick(
            random,
            &[
                Served::silent(),
                Served::unreachable("ECONNREFUSED"),
                Served::interrupted(&echo),
                Served::bytes(200, "<html>"),
            ],
        ),
        _ => {
            if let 5..=7 = fault {
                bytes.truncate(at);
                ending = pick(random, &[Ending::Close, Ending::Reset, Ending::Hang]);
            } else if let 8 | 9 = fault {
                (bytes[at], call.text) = (pick(random, b"\"\n{\\\0\xff"), None);
            }
            Served { chunks: scatter(&bytes, random), ending, ..Served::bytes(200, "") }
        }
    };
    let delay_ms = served.delay_ms.map(|_| pick(random, &[0, 0, 5, 80, 700]));
    (Served { delay_ms, ..served }, call)
}

fn scatter(mut bytes: &[u8], random: &mut Rng) -> Vec<(u64, Vec<u8>)> {
    let (longest, slowest_ms) =
        (pick(random, &[60, 300, 5000]), pick(random, &[0, 3, 3, 60, 60, 400, 200_000]));
    std::iter::from_fn(|| {
        let chunk = bytes.split_off(..random.usize(1..=longest).min(bytes.len().max(1)))?;
        Some((random.u64(..=slowest_ms), chunk.to_vec()))
    })
    .collect()
}

fn rejection(echo: &str, random: &mut Rng) -> Served {
    let status = pick(random, &[400, 400, 400, 401, 402, 403, 404, 418, 429, 429, 500, 503]);
    let reasons = [
        "prompt is too long",
        "x is required",
        "temperature is unsupported",
        "fallback_credit_token: bad",
        "no",
    ];
    let served =
        Served::error(status, &format!("{} {echo}", if status == 400 { pick(random, &reasons) } else { "" }));
    let served = served.then(pick(random, &[Ending::Close, Ending::Close, Ending::Reset, Ending::Hang]));
    served.header("retry-after", pick(random, &["", "", "1", "-1", "7200"]))
}

fn bedrock_event(event: &Value) -> Vec<u8> {
    let (name, payload) = event.as_object().unwrap().iter().next_back().unwrap();
    let headers = match name.as_str() {
        "error" => [(":exception-type", "throttlingException"), (":message-type", "exception")],
        name => [(":event-type", name), (":message-type", "event")],
    };
    bedrock_frame(b"", &headers, &payload.to_string())
}

/// Each protocol's method gives the reply whole, and as events.
struct Reply<'a> {
    pieces: &'a [String],
    refuses: bool,
    input: u64,
    output: u64,
}

impl Reply<'_> {
    fn reason(&self, answered: &'static str, refused: &'static str) -> &'static str {
        if self.refuses { refused } else { answered }
    }

    fn events(&self, opening: Vec<Value>, piece: impl Fn(&str) -> Value, closing: Vec<Value>) -> Vec<Value> {
        opening.into_iter().chain(self.pieces.iter().map(|text| piece(text))).chain(closing).collect()
    }

    fn chat(&self) -> (Value, Vec<Value>) {
        let (reason, usage) = (
            self.reason("stop", "content_filter"),
            json!({ "prompt_tokens": self.input, "completion_tokens": self.output }),
        );
        let choice = json!({ "message": { "role": "assistant", "content": self.pieces.concat() }, "finish_reason": reason });
        let closing = vec![
            json!({ "choices": [{ "delta": {}, "finish_reason": reason }] }),
            json!({ "choices": [], "usage": usage }),
            json!("[DONE]"),
        ];
        (
            json!({ "choices": [choice], "usage": usage }),
            self.events(vec![Served::delta("")], Served::delta, closing),
        )
    }

    fn responses(&self) -> (Value, Vec<Value>) {
        let status = self.reason("completed", "incomplete");
        let whole = json!({
            "id": "r", "status": status, "incomplete_details": self.refuses.then(|| json!({ "reason": "content_filter" })),
            "output": [{ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": self.pieces.concat() }] }],
            "usage": { "input_tokens": self.input, "output_tokens": self.output },
        });
        let opening = vec![json!({ "type": "response.created", "response": { "id": "r" } })];
        let piece =
            |text: &str| json!({ "type": "response.output_text.delta", "output_index": 0, "delta": text });
        let events = self.events(
            opening,
            piece,
            vec![json!({ "type": format!("response.{status}"), "response": whole })],
        );
        (whole, events)
    }

    fn gemini(&self) -> (Value, Vec<Value>) {
        let piece = |text: &str| json!({ "candidates": [{ "content": { "role": "model", "parts": [{ "text": text }] } }] });
        let last = |text: &str| {
            let mut last = piece(text);
            last["candidates"][0]["finishReason"] = json!(self.reason("STOP", "SAFETY"));
            last["usageMetadata"] =
                json!({ "promptTokenCount": self.input, "candidatesTokenCount": self.output });
            last
        };
        (last(&self.pieces.concat()), self.events(vec![piece("")], piece, vec![last("")]))
    }

    fn bedrock(&self) -> (Value, Vec<Value>) {
        let (reason, usage) = (
            self.reason("end_turn", "guardrail_intervened"),
            json!({ "inputTokens": self.input, "outputTokens": self.output }),
        );
        let whole = json!({ "output": { "message": { "content": [{ "text": self.pieces.concat() }] } }, "stopReason": reason, "usage": usage });
        let piece = |text: &str| json!({ "contentBlockDelta": { "contentBlockIndex": 0, "delta": { "text": text } } });
        let closing = vec![
            json!({ "messageStop": { "stopReason": reason } }),
            json!({ "metadata": { "usage": usage } }),
        ];
        (whole, self.events(vec![json!({ "messageStart": { "role": "assistant" } })], piece, closing))
    }

    fn anthropic(&self, gives_credit: bool) -> (Value, Vec<Value>) {
        let details = json!({ "type": "refusal", "category": gives_credit.then_some("bio"), "fallback_credit_token": gives_credit.then_some("canary-credit") });
        let (reason, details) = (self.reason("end_turn", "refusal"), self.refuses.then_some(details));
        let usage = json!({ "input_tokens": self.input, "output_tokens": self.output });
        let content = json!([{ "type": "text", "text": self.pieces.concat() }]);
        let opening = vec![
            json!({ "type": "message_start", "message": { "usage": { "input_tokens": self.input, "output_tokens": 1 } } }),
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
        ];
        let piece = |text: &str| json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } });
        let delta = json!({ "type": "message_delta", "delta": { "stop_reason": reason, "stop_details": details }, "usage": usage });
        let whole = json!({ "type": "message", "content": content, "stop_reason": reason, "stop_details": details, "usage": usage });
        (whole, self.events(opening, piece, vec![delta, json!({ "type": "message_stop" })]))
    }
}
