//! Builds calls from JSON, and collects what comes of them.

use std::cell::RefCell;
use std::rc::Rc;

use fairlead::catalog::{Capabilities, Offering, Vendor};
use fairlead::chat::{Conversation, Delta, Error, Message, ModelKind, Protocol, Reply, ReplyBuilder};
use fairlead::host::*;
use fairlead::json::{Document, Problem, Writer, decode_str};
use fairlead::wire::{
    ChatCall, ChatExchange, ChatInput, ClientRequest, Credit, DeltaSink, Stamp, read_error,
};
pub use serde_json::{Value, json};

pub const CHAT: Protocol = Protocol::OpenAiChat;
pub const MESSAGES: Protocol = Protocol::Anthropic;
pub const RESPONSES: Protocol = Protocol::OpenAiResponses;

pub fn decoded<T: serde::de::DeserializeOwned>(value: Value) -> T {
    decode_str(&value.to_string()).unwrap()
}

pub fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

pub fn vendor(name: &str, spec: Value) -> Result<Vendor, Problem> {
    Vendor::read(name, Document::parse(spec.to_string()).unwrap().root())
}

/// `name` is `vendor/model`. A vendor that is not a preset speaks the protocol that it is named for, else
/// plain Chat Completions.
pub fn offering(name: &str, capabilities: Value) -> Rc<Offering> {
    let (preset, api_name) = name.split_once('/').unwrap();
    let protocol = Protocol::parse(preset).unwrap_or(CHAT);
    let plain =
        || vendor(preset, json!({"baseUrl": "https://lab.example/v1", "protocol": protocol})).unwrap();
    let vendor = Rc::new(Vendor::preset(preset).unwrap_or_else(plain));
    let mut capabilities: Capabilities = decoded(capabilities);
    capabilities.fill_from(&Capabilities::built_in(&vendor, api_name));
    Rc::new(Offering {
        model: api_name.into(),
        kind: ModelKind::Chat,
        power_rank: 0,
        vendor,
        api_name: api_name.into(),
        priority: 0,
        weight: None,
        tokens_per_minute: None,
        credentials: Vec::new(),
        price: None,
        capabilities,
        backing_prompt: None,
    })
}

pub fn hi() -> Value {
    json!([{"role": "user", "content": "hi"}])
}

fn call(model: &str, input: ChatInput) -> ChatCall {
    let offering = offering(model, json!({}));
    let (parameters, stream) = match &input {
        ChatInput::Proxied(request) => (request.parameters.clone(), request.stream),
        ChatInput::Neutral(_) => Default::default(),
    };
    let provider = offering.vendor.provider.clone();
    let (is_primary, is_primary_vendor, credit) = (true, true, Credit::Off);
    ChatCall {
        offering,
        input,
        parameters,
        provider,
        schema: None,
        stream,
        is_primary,
        is_primary_vendor,
        credit,
    }
}

/// A library call. `conversation` holds `messages` [one greeting], `tools` and `toolChoice`.
pub fn neutral(model: &str, conversation: Value) -> ChatCall {
    let messages = Document::parse(conversation.get("messages").unwrap_or(&hi()).to_string()).unwrap();
    let conversation = Conversation {
        messages: Message::read_list(messages.root()).unwrap(),
        tools: decoded::<Option<_>>(conversation["tools"].clone()).unwrap_or_default(),
        tool_choice: decoded(conversation["toolChoice"].clone()),
        parallel_tool_calls: conversation["parallel"].as_bool(),
    };
    call(model, ChatInput::Neutral(Rc::new(conversation)))
}

pub fn client(protocol: Protocol, body: impl ToString) -> Result<Rc<ClientRequest>, Error> {
    ClientRequest::read(protocol, body.to_string().into_bytes(), &|_| None).map(Rc::new)
}

/// A greeting for model `m`, with `fields` added.
pub fn asking(fields: Value) -> Value {
    crate::support::plus(json!({"model": "m", "messages": hi()}), fields)
}

pub fn proxied(model: &str, protocol: Protocol, body: impl ToString) -> ChatCall {
    proxied_request(model, client(protocol, body).unwrap())
}

pub fn proxied_request(model: &str, request: Rc<ClientRequest>) -> ChatCall {
    call(model, ChatInput::Proxied(request))
}

pub fn exchange(call: ChatCall) -> ChatExchange {
    ChatExchange::new(call, Default::default()).unwrap()
}

pub fn next_body(exchange: &mut ChatExchange) -> Value {
    parsed(&exchange.encode().unwrap().body)
}

pub fn sent(call: ChatCall) -> Value {
    next_body(&mut exchange(call))
}

pub fn dropped(call: ChatCall) -> Vec<String> {
    let mut exchange = exchange(call);
    exchange.encode().unwrap();
    exchange.conclude(&Default::default(), false).dropped
}

pub fn refusal_of(call: ChatCall) -> Error {
    ChatExchange::new(call, Default::default()).and_then(|mut exchange| exchange.encode()).err().unwrap()
}

pub fn failure(status: u16, body: Value) -> Error {
    read_error(status, &|_| None, body.to_string().as_bytes(), 0)
}

pub fn rejection(message: &str) -> Error {
    failure(400, json!({"error": {"message": message}}))
}

pub fn reply(model: &str, body: impl ToString) -> Result<Reply, Error> {
    exchange(neutral(model, json!({}))).decode(&Document::parse(body.to_string()).unwrap())
}

#[derive(Debug, Default, PartialEq)]
pub struct Streamed {
    pub deltas: Vec<Delta>,
    pub frames: String,
    pub error: Option<Error>,
}

impl DeltaSink for Streamed {
    fn delta(&mut self, delta: Delta) {
        self.deltas.push(delta);
    }

    fn frame(&mut self, event: &str) {
        self.frames.push_str(event);
    }
}

impl Streamed {
    pub fn of<'a>(call: ChatCall, chunks: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut decoder, mut streamed) = (exchange(call).stream_decoder(), Self::default());
        let pushed = chunks.into_iter().try_for_each(|chunk| decoder.push(chunk, &mut streamed));
        streamed.error = pushed.and_then(|()| decoder.finish(&mut streamed)).err();
        streamed
    }

    pub fn from(model: &str, stream: &str) -> Self {
        Self::of(neutral(model, json!({})), [stream.as_bytes()])
    }

    pub fn reply(&self) -> Reply {
        let mut builder = ReplyBuilder::default();
        self.deltas.iter().for_each(|delta| builder.push(delta.clone()));
        builder.finish()
    }

    pub fn text(&self) -> String {
        fairlead::chat::Part::join_text(&self.reply().parts).to_string()
    }
}

pub fn events(events: &[Value]) -> String {
    let named =
        |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    events.iter().map(|event| format!("{}data: {event}\n\n", named(event))).collect()
}

pub fn chunk(delta: Value) -> String {
    events(&[json!({"choices": [{"index": 0, "delta": delta}]})])
}

pub fn said(text: &str) -> String {
    chunk(json!({"content": text}))
}

pub const END: &str =
    "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";

/// Signed thinking, text, and two calls, one of them without arguments.
pub fn claude_stream() -> String {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index| json!({"type": "content_block_stop", "index": index});
    let usage = json!({"input_tokens": 100, "cache_creation_input_tokens": 4000, "cache_read_input_tokens": 10000, "output_tokens": 1});
    events(&[
        json!({"type": "message_start", "message": {"id": "msg_1", "model": "claude", "usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "check "})),
        delta(0, json!({"type": "thinking_delta", "thinking": "stock"})),
        delta(0, json!({"type": "signature_delta", "signature": "c2lnLTE="})),
        stop(0),
        json!({"type": "ping"}),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"type": "text_delta", "text": "Un café "})),
        delta(1, json!({"type": "text_delta", "text": "☕"})),
        stop(1),
        start(2, json!({"type": "tool_use", "id": "t1", "name": "stock", "input": {}})),
        delta(2, json!({"type": "input_json_delta", "partial_json": "{\"sku\":"})),
        delta(2, json!({"type": "input_json_delta", "partial_json": "7}"})),
        stop(2),
        start(3, json!({"type": "tool_use", "id": "t2", "name": "clock", "input": {}})),
        stop(3),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 200}}),
        json!({"type": "message_stop"}),
    ])
}

pub fn stamp() -> Stamp {
    Stamp { id: "run-1".into(), model: "m".into(), now_ms: 1_000_000 }
}

/// The stream that a client is sent for `deltas`.
pub fn restreamed(protocol: Protocol, fields: Value, deltas: &[Delta]) -> String {
    let (mut encoder, mut out) =
        (client(protocol, asking(fields)).unwrap().stream_encoder(&stamp()), Writer::default());
    deltas.iter().for_each(|delta| encoder.delta(delta, &mut out));
    encoder.finish(&mut out);
    out.take()
}

pub fn data_of(stream: &str) -> Vec<Value> {
    stream
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .filter(|data| *data != "[DONE]")
        .map(parsed)
        .collect()
}

pub fn written_text(protocol: Protocol, reply: &Reply) -> String {
    client(protocol, asking(json!({}))).unwrap().write_reply(reply, &stamp())
}

pub fn written(protocol: Protocol, reply: &Reply) -> Value {
    parsed(&written_text(protocol, reply))
}

/// A host with variables and a clock that notes each sleep instead of waiting. It has no network.
#[derive(Default)]
pub struct Offline {
    pub variables: Value,
    pub sleeps: RefCell<Vec<u64>>,
}

impl Offline {
    pub fn host(self: &Rc<Self>) -> Host {
        let this = || self.clone();
        Host {
            http: this(),
            clock: this(),
            random: this(),
            environment: this(),
            signer: this(),
            background: this(),
            logger: this(),
        }
    }
}

impl Clock for Offline {
    fn now_ms(&self) -> u64 {
        1_800_000_000_000
    }

    fn sleep(&self, ms: u64) -> Task<'static, ()> {
        self.sleeps.borrow_mut().push(ms);
        Box::pin(async {})
    }

    fn zone(&self, _: &str, _: u64) -> Option<(i32, String)> {
        None
    }
}

impl Environment for Offline {
    fn variable(&self, name: &str) -> Option<String> {
        self.variables[name].as_str().map(str::to_owned)
    }
}

impl Random for Offline {
    fn next_u64(&self) -> u64 {
        7
    }
}

impl Http for Offline {
    fn get(&self, request: HttpRequest) -> PendingResponse {
        self.send(request)
    }

    fn send(&self, _: HttpRequest) -> PendingResponse {
        panic!("a codec does no I/O")
    }
}

impl Signer for Offline {
    fn sign_rs256(&self, _: &[u8], _: &[u8]) -> Answer<Vec<u8>> {
        panic!("a codec does no I/O")
    }
}

impl Background for Offline {
    fn spawn(&self, _: Task<'static, ()>) {
        panic!("a codec does no I/O")
    }
}

impl Logger for Offline {
    fn log(&self, _: LogEntry) {}
}
