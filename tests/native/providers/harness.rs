//! Calls one codec through the exchange, with JSON in and out.

use std::rc::Rc;

use fairlead::catalog::{Catalog, Offering, Options, Presets};
use fairlead::chat::{Error, Reply};
use fairlead::json::{Document, Fields};
use fairlead::wire::{ChatCall, ChatExchange, Encoded};
use serde_json::{Value, json};

pub use crate::wire::harness::{RESPONSES, Streamed, client};
use crate::wire::harness::{neutral, proxied as proxied_to};

pub fn offering(protocol: &str, api_name: &str) -> Rc<Offering> {
    offering_at(json!({ "protocol": protocol }), api_name, json!({}))
}

/// The model `m` at the vendor `lab`.
pub fn offering_at(mut vendor: Value, api_name: &str, mut model: Value) -> Rc<Offering> {
    vendor["baseUrl"] = "https://lab.test/v1".into();
    model["offerings"] = json!([{ "vendor": "lab", "apiName": api_name }]);
    let catalog = json!({ "vendors": { "lab": vendor }, "models": { "m": model } }).to_string();
    Catalog::load(&catalog, Presets::Listed).unwrap().model("m").unwrap().offerings[0].clone()
}

/// `request` holds the library's `messages`, `tools`, `schema` and parameters.
pub fn call(offering: &Rc<Offering>, request: Value) -> ChatCall {
    let document = Document::parse(request.to_string()).unwrap();
    let mut fields = Fields::new(document.root()).unwrap();
    let [schema, ..] = fields.nodes(&["schema", "messages", "tools", "toolChoice", "parallel"]);
    let Options { parameters, provider, .. } = Options::take(&mut fields).unwrap();
    fields.finish().unwrap();
    ChatCall {
        offering: offering.clone(),
        parameters,
        provider,
        schema: schema.as_json(),
        ..neutral("lab/m", request)
    }
}

/// A Responses client's request, on its way to `offering`.
pub fn proxied(offering: &Rc<Offering>, body: impl ToString) -> ChatCall {
    ChatCall { offering: offering.clone(), ..proxied_to("lab/m", RESPONSES, body) }
}

pub struct Sent {
    pub path: String,
    pub text: String,
    pub body: Value,
    pub dropped: Vec<String>,
}

pub fn send(call: ChatCall) -> Result<Sent, Error> {
    let mut exchange = ChatExchange::new(call, Default::default())?;
    let Encoded { path, body: text, .. } = exchange.encode()?;
    let dropped = exchange.conclude(&Default::default(), false).dropped;
    Ok(Sent { path, body: serde_json::from_str(&text).unwrap(), text, dropped })
}

pub fn encode(offering: &Rc<Offering>, request: Value) -> Sent {
    send(call(offering, request)).unwrap()
}

pub fn exchange(offering: &Rc<Offering>) -> ChatExchange {
    ChatExchange::new(call(offering, json!({})), Default::default()).unwrap()
}

pub fn decode(offering: &Rc<Offering>, body: impl ToString) -> Result<Reply, Error> {
    exchange(offering).decode(&Document::parse(body.to_string()).unwrap())
}

/// A reply's parts as the library shows them, with the provider's own signatures.
pub fn parts(reply: &Reply) -> Value {
    let mut parts = reply.parts.clone();
    parts.iter_mut().filter_map(|part| part.signature.as_mut()).for_each(|signature| signature.issuer = None);
    serde_json::to_value(parts).unwrap()
}

/// The conversation's second request: a question, `reply`, and then `next`.
pub fn replay(offering: &Rc<Offering>, reply: &Reply, next: Value) -> Sent {
    let messages =
        json!([{ "role": "user", "content": "hi" }, { "role": "assistant", "content": reply.parts }, next]);
    encode(offering, json!({ "messages": messages, "tools": [{ "name": "stock" }] }))
}

pub fn stream<'a>(offering: &Rc<Offering>, chunks: impl IntoIterator<Item = &'a [u8]>) -> Streamed {
    Streamed::of(call(offering, json!({})), chunks)
}

pub fn sse(events: &[Value]) -> Vec<u8> {
    events.iter().flat_map(|event| format!("data: {event}\r\n\r\n").into_bytes()).collect()
}

pub fn tool_call(id: &str, name: &str) -> Value {
    json!({ "type": "tool_call", "id": id, "name": name, "arguments": {} })
}

pub fn tool_result(id: &str, content: impl Into<Value>) -> Value {
    json!({ "type": "tool_result", "toolCallId": id, "content": content.into() })
}

pub fn png() -> Value {
    json!({ "type": "image", "data": "AAAA", "mimeType": "image/png" })
}
