//! What the engine's tests share.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::{Context, Poll};

use fairlead::chat::Protocol;
use fairlead::engine::{Driver, DriverCall, DriverEvent, DriverFailure, DriverReply, Framing};
pub use fairlead::engine::{Request, RunResult, Services, Sink};
use fairlead::host::{Answer, AsyncHook, Hook};
use fairlead::json::{Json, decode};
use fairlead::wire::ClientRequest;
use serde::Serialize;
pub use serde_json::{Value, json};

pub use crate::support::{Ending, Rig, START_MS, Served, Tape, plus};

/// Asserts that `actual` holds `expected`: objects may have more keys, and lists may not have more items.
#[track_caller]
pub fn has(actual: &Value, expected: Value) {
    fn holds(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(fields)) => {
                fields.iter().all(|(key, value)| holds(&actual[key], value))
            }
            (Value::Array(items), Value::Array(wanted)) => {
                items.len() == wanted.len()
                    && items.iter().zip(wanted).all(|(item, value)| holds(item, value))
            }
            (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
            _ => actual == expected,
        }
    }
    assert!(holds(actual, &expected), "expected {expected}\n   found {actual}");
}

#[track_caller]
pub fn says(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{text} does not say {part:?}");
}

/// One key of each item, with spaces between.
pub fn column(list: &Value, key: &str) -> String {
    let cell = |item: &Value| item[key].as_str().map_or_else(|| item[key].to_string(), Into::into);
    list.as_array()
        .unwrap_or_else(|| panic!("{list} is no list"))
        .iter()
        .map(cell)
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn read<T: serde::de::DeserializeOwned>(value: Value) -> T {
    decode(Json::from_serialize(&value).document().unwrap().root()).unwrap()
}

pub fn ok() -> Served {
    Served::text("ok")
}

pub fn down() -> Served {
    Served::error(503, "down")
}

pub fn claude(text: &str) -> Served {
    Served::anthropic(json!({ "content": [{ "type": "text", "text": text }] }))
}

/// An Anthropic refusal before any output, of 40 input tokens.
pub fn refusal(details: Value) -> Served {
    Served::anthropic(json!({
        "stop_reason": "refusal",
        "stop_details": plus(json!({ "type": "refusal" }), details),
        "usage": { "input_tokens": 40, "output_tokens": 0 },
    }))
}

pub fn calling(arguments: &[&str]) -> Served {
    let call = |(at, arguments)| json!({ "id": format!("c{at}"), "type": "function", "function": { "name": "f", "arguments": arguments } });
    let calls: Vec<_> = arguments.iter().enumerate().map(call).collect();
    Served::openai(json!({ "content": null, "tool_calls": calls }), "tool_calls")
}

/// The usual vendors and models, where `a`, `b` and `c` answer "ok" until told otherwise.
pub fn rig(catalog: Value) -> Rig {
    let rig = Rig::new(catalog);
    ["a", "b", "c"].iter().for_each(|name| rig.world.serve(name, [ok()]));
    rig
}

pub fn plain() -> Rig {
    rig(json!({}))
}

/// Who was called, in order, with spaces between.
pub fn called(rig: &Rig) -> String {
    rig.world.called().join(" ")
}

/// The same as `model@vendor`, by the provider's name for the model.
pub fn asked(rig: &Rig) -> String {
    let sent = rig.world.sent().into_iter();
    sent.map(|sent| format!("{}@{}", sent.body["model"].as_str().unwrap(), sent.to))
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn body(rig: &Rig, call: usize) -> Value {
    rig.world.sent()[call].body.clone()
}

pub fn times(rig: &Rig) -> Vec<u64> {
    rig.world.sent().iter().map(|sent| sent.at_ms).collect()
}

pub fn logged(rig: &Rig, part: &str) -> usize {
    rig.world.logs().iter().filter(|entry| entry.message.contains(part)).count()
}

pub fn budget(rig: &Rig, name: &str) -> Value {
    json!(rig.world.block_on(rig.engine.budget(&rig.context(), name)).unwrap())
}

pub fn request(rig: &Rig, request: Value) -> Request {
    rig.engine.read_request(Rig::greeting(request).to_string()).unwrap()
}

pub fn run(rig: &Rig, request: Request) -> RunResult {
    let result = rig.world.block_on(rig.engine.run(rig.context(), Ok(request), None));
    rig.world.block_on(rig.services.saves.flush());
    result
}

pub fn together(rig: &Rig, requests: Vec<Value>) -> Value {
    let runs = requests.into_iter().map(|json| rig.engine.run(rig.context(), Ok(request(rig, json)), None));
    rig.world.block_on(futures_util::future::join_all(runs)).iter().map(Rig::describe).collect()
}

pub fn cancelled_after(rig: &Rig, ms: u64, request: Value) -> Value {
    let context = rig.context();
    let cancellation = context.cancellation.clone();
    rig.world.after(ms, move || cancellation.cancel());
    rig.run_in(context, Rig::greeting(request), None)
}

pub fn client(protocol: Protocol, body: Value) -> Rc<ClientRequest> {
    Rc::new(ClientRequest::read(protocol, Rig::greeting(body).to_string().into_bytes(), &|_| None).unwrap())
}

/// Runs an OpenAI client's request: what the client is sent, and the result.
pub fn proxy(rig: &Rig, body: Value) -> (String, Value) {
    struct Wire(String);
    impl Sink for Wire {
        fn framing(&self) -> Framing {
            Framing::ServerSent
        }
        fn write(&mut self, chunk: &str) {
            self.0 += chunk;
        }
        fn poll_ready(&mut self, _: &mut Context) -> Poll<()> {
            Poll::Ready(())
        }
    }
    let (client, mut wire) = (client(Protocol::OpenAiChat, body), Wire(String::new()));
    let sink = client.stream.then_some(&mut wire as &mut dyn Sink);
    let result = rig.world.block_on(rig.engine.run(rig.context(), Ok(Request::proxied(client)), sink));
    (result.client_body.as_deref().cloned().unwrap_or(wire.0), Rig::describe(&result))
}

pub fn ready<T: 'static>(value: T) -> Answer<T> {
    Box::pin(async { Ok(value) })
}

/// Keeps whatever a hook is told, as JSON.
#[derive(Clone, Default)]
pub struct Seen(Rc<RefCell<Vec<Value>>>);

impl Seen {
    pub fn push(&self, item: impl Serialize) {
        self.0.borrow_mut().push(json!(item));
    }

    pub fn all(&self) -> Value {
        json!(*self.0.borrow())
    }

    pub fn hook<Question: Serialize>(&self) -> Option<Hook<Question, ()>> {
        let seen = self.clone();
        Some(Rc::new(move |question| {
            seen.push(question);
            Ok(None)
        }))
    }

    pub fn sink<Question: Serialize>(&self) -> Option<AsyncHook<Question, ()>> {
        let seen = self.clone();
        Some(Rc::new(move |question| {
            seen.push(question);
            ready(())
        }))
    }
}

/// The models `mb` and `mine`, at $2 in and $10 out, whose driver plays `events` and then hangs. An event with
/// a `message` is a failure.
pub fn driven(events: Value) -> Rig {
    struct Playing(VecDeque<Value>);
    impl Driver for Playing {
        fn call(&self, _: &DriverCall) -> Box<dyn DriverReply> {
            Box::new(Playing(self.0.clone()))
        }
    }
    impl DriverReply for Playing {
        fn poll_event(&mut self, _: &mut Context) -> Poll<Option<Result<DriverEvent, DriverFailure>>> {
            let Some(event) = self.0.pop_front() else { return Poll::Pending };
            Poll::Ready(Some(if event["message"].is_null() { Ok(read(event)) } else { Err(read(event)) }))
        }
    }
    let driver = Rc::new(Playing(events.as_array().unwrap().clone().into()));
    let models = json!({ "mine": { "driver": "own", "price": { "input": 2, "output": 10 } }, "mb": { "vendor": "b" } });
    rig(json!({ "models": models }))
        .with(Services { drivers: vec![("own".into(), driver)], ..Services::default() })
}
