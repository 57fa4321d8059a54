//! A server in a fake world, with its state in real SQLite.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use fairlead::gateway::server::{Runtime, Server};
use fairlead::gateway::{Head, Incoming, Responder};
use fairlead::host::Cancellation;
use serde_json::{Value, json};

use super::sqlite::TestStorage;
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
        Self::new("POST", path).body(body)
    }

    pub fn body(self, body: impl ToString) -> Self {
        let body = body.to_string();
        self.header("content-length", &body.len().to_string()).chunk(body)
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
    pub longest_write: usize,
    /// Why the body was broken off.
    pub aborted: Option<String>,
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
        self.write(body);
        self.close();
    }

    fn open(&mut self, head: Head) {
        assert_eq!(self.status, 0, "answered twice");
        assert!(head.headers.iter().all(|(_, value)| value.bytes().all(|byte| matches!(byte, b' '..=b'~'))));
        (self.status, self.headers) = (head.status, head.headers);
    }

    fn write(&mut self, chunk: &[u8]) {
        assert!(self.status != 0 && !self.has_ended);
        self.text.push_str(&String::from_utf8_lossy(chunk));
        self.longest_write = self.longest_write.max(chunk.len());
    }

    fn poll_ready(&mut self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }

    fn close(&mut self) {
        self.has_ended = true;
    }

    fn abort(&mut self, reason: &str) {
        self.aborted = Some(reason.into());
        self.close();
    }
}

fn catalog(sections: Value) -> String {
    let vendor = |name, protocol| json!({ "protocol": protocol, "baseUrl": format!("https://{name}.test/v1"), "apiKeyEnv": "PROVIDER_KEY" });
    let catalog = json!({
        "vendors": { "a": vendor("a", "openai-chat"), "n": vendor("n", "anthropic") },
        "routes": { "chat": { "models": ["a/m"] } },
        "defaults": { "transientRetries": 0, "rateLimitRetries": 0 },
        "clients": { "app": { "keyEnv": "APP_KEY" } },
        "records": { "enabled": false },
    });
    plus(catalog, sections).to_string()
}

fn server(sections: Value) -> Server {
    Server::new(&catalog(sections)).unwrap_or_else(|error| panic!("{error}"))
}

/// Makes each issued key differ from the last.
fn next_seed() -> u64 {
    static SEED: AtomicU64 = AtomicU64::new(0);
    SEED.fetch_add(1, Ordering::Relaxed)
}

pub struct Front {
    pub world: World,
    pub storage: Rc<TestStorage>,
    pub server: Server,
}

impl Front {
    /// The route `chat` is `a/m`; `a` speaks OpenAI Chat and `n` Anthropic. The client `app` has a key, and
    /// nothing is recorded. `sections` replace those of that catalog.
    pub fn new(sections: Value) -> Self {
        let world = World::default();
        world.set_variable("PROVIDER_KEY", "provider-key");
        world.set_variable("APP_KEY", "app-key");
        world.serve("a", [Served::text("hello")]);
        world.serve("n", [Served::anthropic(json!({ "content": [{ "type": "text", "text": "hello" }] }))]);
        Self { storage: TestStorage::in_memory(&world), server: server(sections), world }
    }

    /// The same storage and world under a new server, which has these sections instead.
    pub fn restart(&mut self, sections: Value) {
        self.storage.restart();
        self.server = server(sections);
    }

    /// The same process under a catalog that has these sections instead.
    pub fn reload(&mut self, sections: Value) {
        self.server = Server::in_process(&catalog(sections), self.server.process().clone()).unwrap();
    }

    /// Another process on the same storage and in the same world.
    pub fn replica(&self, sections: Value) -> Self {
        Self { world: self.world.clone(), storage: self.storage.clone(), server: server(sections) }
    }

    /// Asks an admin route, and expects it to succeed.
    pub fn admin(&self, path: &str) -> Value {
        let reply = self.ask_admin(Ask::new("GET", &format!("/admin{path}")));
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        reply.json()
    }

    pub fn ask_admin(&self, ask: Ask) -> Reply {
        self.world.set_variable("FAIRLEAD_ADMIN_KEY", "admin-key");
        self.ask(ask.key("admin-key"))
    }

    /// Issues a key with these terms.
    pub fn issue(&self, terms: Value) -> Value {
        let reply = self.ask_admin(Ask::post("/admin/keys", terms));
        assert_eq!(reply.status, 201, "{}", reply.text);
        reply.json()
    }

    pub async fn answer(&self, ask: Ask) -> Reply {
        self.answer_until(ask, Cancellation::default()).await
    }

    pub async fn answer_until(&self, mut ask: Ask, cancellation: Cancellation) -> Reply {
        let host = self.world.host();
        let runtime = Runtime {
            state: self.server.connect(&host, self.storage.clone()),
            host,
            secret_bytes: || Ok(std::array::from_fn(|_| fastrand::Rng::with_seed(next_seed()).u8(..))),
            cancellation,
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
