//! A server in a fake world, with objects that only note their calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::task::{Context, Poll};

use fairlead::gateway::server::{Runtime, Server};
use fairlead::gateway::state::{Method, Objects};
use fairlead::gateway::{Head, Incoming, Responder};
use fairlead::host::{Answer, Cancellation};
use serde_json::{Value, json};

use crate::support::{Served, World, plus};

pub const CHAT: &str = "/v1/chat/completions";
pub const MESSAGES: &str = "/v1/messages";

#[derive(Clone, Default)]
pub struct Ask {
    method: String,
    path: String,
    headers: HashMap<String, String>,
    chunks: Vec<Vec<u8>>,
    /// The body never ends.
    stalls: bool,
}

impl Ask {
    pub fn new(method: &str, path: &str) -> Self {
        Self { method: method.into(), path: path.into(), ..Self::default() }
            .header("authorization", "Bearer app-key")
    }

    pub fn post(path: &str, body: impl ToString) -> Self {
        let body = body.to_string();
        Self::new("POST", path).header("content-length", &body.len().to_string()).chunk(body)
    }

    /// A greeting to the route `chat`, with `more` laid over it.
    pub fn chat(path: &str, more: Value) -> Self {
        let body = json!({ "model": "chat", "max_tokens": 50000, "messages": [{ "role": "user", "content": "hi" }] });
        Self::post(path, plus(body, more))
    }

    pub fn hello() -> Self {
        Self::chat(CHAT, json!({}))
    }

    /// Declares a body that never comes.
    pub fn upload(bytes: usize) -> Self {
        Self { stalls: true, ..Self::new("POST", CHAT).header("content-length", &bytes.to_string()) }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    pub fn key(self, key: &str) -> Self {
        self.header("authorization", &format!("Bearer {key}"))
    }

    pub fn chunk(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.chunks.insert(0, bytes.into());
        self
    }
}

impl Incoming for Ask {
    fn method(&self) -> String {
        self.method.clone()
    }

    fn url(&self) -> String {
        format!("https://gateway.test{}", self.path)
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name).cloned()
    }

    fn poll_chunk(&mut self, _: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>> {
        if self.stalls {
            return Poll::Pending;
        }
        Poll::Ready(Ok(self.chunks.pop().map(|chunk| into.extend(chunk)).is_some()))
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    pub status: u16,
    headers: Vec<(&'static str, String)>,
    pub text: String,
    pub has_ended: bool,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }
}

impl Responder for Reply {
    fn whole(&mut self, head: Head, body: &[u8]) {
        self.open(head);
        self.write(&String::from_utf8_lossy(body));
        self.close();
    }

    fn open(&mut self, head: Head) {
        assert_eq!(self.status, 0, "answered twice");
        assert!(head.headers.iter().all(|(_, value)| value.bytes().all(|byte| matches!(byte, b' '..=b'~'))));
        (self.status, self.headers) = (head.status, head.headers);
    }

    fn write(&mut self, chunk: &str) {
        assert!(self.status != 0 && !self.has_ended);
        self.text.push_str(chunk);
    }

    fn poll_ready(&mut self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }

    fn close(&mut self) {
        self.has_ended = true;
    }
}

#[derive(Default)]
pub struct FakeObjects {
    pub calls: RefCell<Vec<(Method, Value)>>,
    /// What every call answers. Unset, none is ever answered.
    pub answer: RefCell<Option<Result<String, String>>>,
}

impl Objects for FakeObjects {
    fn call(&self, _object: &str, method: Method, arguments: String) -> Answer<String> {
        self.calls.borrow_mut().push((method, serde_json::from_str(&arguments).unwrap()));
        match self.answer.borrow().clone() {
            Some(Ok(_)) if method == Method::KeySeal => Box::pin(async { Ok(r#""seal""#.into()) }),
            Some(answer) => Box::pin(std::future::ready(answer)),
            None => Box::pin(std::future::pending()),
        }
    }
}

pub struct Front {
    pub world: World,
    pub objects: Rc<FakeObjects>,
    server: Server,
}

impl Front {
    /// The route `chat` is `a/m`; `a` speaks OpenAI Chat and `n` Anthropic. The client `app` has a key, and
    /// nothing is recorded. `sections` replace those of that catalog.
    pub fn new(sections: Value) -> Self {
        let vendor = |name, protocol| json!({ "protocol": protocol, "baseUrl": format!("https://{name}.test/v1"), "apiKeyEnv": "PROVIDER_KEY" });
        let catalog = json!({
            "vendors": { "a": vendor("a", "openai-chat"), "n": vendor("n", "anthropic") },
            "routes": { "chat": { "models": ["a/m"] } },
            "defaults": { "transientRetries": 0, "rateLimitRetries": 0 },
            "clients": { "app": { "keyEnv": "APP_KEY" } },
            "records": { "enabled": false },
        });
        let world = World::default();
        world.set_variable("PROVIDER_KEY", "provider-key");
        world.set_variable("APP_KEY", "app-key");
        world.serve("a", [Served::text("hello")]);
        world.serve("n", [Served::anthropic(json!({ "content": [{ "type": "text", "text": "hello" }] }))]);
        let objects =
            Rc::new(FakeObjects { answer: RefCell::new(Some(Ok("null".into()))), ..FakeObjects::default() });
        Self {
            world,
            objects,
            server: Server::new(&plus(catalog, sections).to_string())
                .unwrap_or_else(|error| panic!("{error}")),
        }
    }

    pub async fn answer(&self, mut ask: Ask) -> Reply {
        let runtime = Runtime {
            host: self.world.host(),
            objects: self.objects.clone(),
            secret_bytes: || Ok([7; 32]),
            cancellation: Cancellation::default(),
        };
        let mut reply = Reply::default();
        self.server.answer(&runtime, &mut ask, &mut reply).await;
        assert!(reply.has_ended);
        reply
    }

    pub fn ask(&self, ask: Ask) -> Reply {
        self.world.block_on(self.answer(ask))
    }
}
