//! An engine in a fake world, spoken to in JSON as the library does.

use std::rc::Rc;
use std::task::Poll;

use fairlead::catalog::{Catalog, Presets};
use fairlead::engine::{Context, Engine, Framing, Opening, RunResult, Services, Sink};
use serde_json::{Value, json};

use super::World;

pub struct Rig {
    pub world: World,
    pub engine: Rc<Engine>,
    pub services: Rc<Services>,
}

impl Rig {
    /// Adds to `catalog`, where it lacks them, the vendors `a`, `b` and `c` (OpenAI Chat) and `n`
    /// (Anthropic), with keys `key-a` and so on. Unless it lists models, they are `ma`, `mb`, `mc` and
    /// `mn`, one at each vendor, at $2 in and $10 out.
    pub fn new(mut catalog: Value) -> Self {
        let world = World::default();
        let has_models = catalog.get("models").is_some();
        for (name, protocol) in
            [("a", "openai-chat"), ("b", "openai-chat"), ("c", "openai-chat"), ("n", "anthropic")]
        {
            let variable = format!("{}_KEY", name.to_uppercase());
            world.set_variable(&variable, &format!("key-{name}"));
            let usual = json!({ "protocol": protocol, "baseUrl": format!("https://{name}.test/v1"), "apiKeyEnv": variable });
            for (key, value) in usual.as_object().unwrap() {
                if catalog["vendors"][name].get(key).is_none() {
                    catalog["vendors"][name][key] = value.clone();
                }
            }
            if !has_models {
                let price = json!({ "input": 2, "output": 10, "cacheRead": 0.2, "cacheWrite": 2.5 });
                let offering = json!({ "vendor": name, "apiName": format!("api-{name}"), "price": price });
                catalog["models"][format!("m{name}")] = json!({ "offerings": [offering] });
            }
        }
        let catalog =
            Catalog::load(&catalog.to_string(), Presets::All).unwrap_or_else(|error| panic!("{error}"));
        let engine = Engine::new(catalog).unwrap_or_else(|error| panic!("{error}"));
        Self { world, engine, services: Rc::default() }
    }

    pub fn with(self, services: Services) -> Self {
        Self { services: Rc::new(services), ..self }
    }

    pub fn context(&self) -> Context {
        Context::new(self.world.host(), self.services.clone())
    }

    /// The result as JSON, with `record` and `childRecords`.
    pub fn run(&self, request: Value) -> Value {
        self.run_in(self.context(), request, None)
    }

    /// Runs `request` with one user message.
    pub fn chat(&self, request: Value) -> Value {
        self.run(Self::greeting(request))
    }

    /// Streams `request` with one user message: its events and its result.
    pub fn stream(&self, request: Value) -> (Vec<Value>, Value) {
        let mut tape = Tape::default();
        let result = self.run_in(self.context(), Self::greeting(request), Some(&mut tape));
        (tape.events, result)
    }

    pub fn greeting(mut request: Value) -> Value {
        request["messages"] = json!([{ "role": "user", "content": "hi" }]);
        request
    }

    /// Also awaits the saves, and checks that the run left no connection open.
    pub fn run_in(&self, context: Context, request: Value, sink: Option<&mut dyn Sink>) -> Value {
        let request = self.engine.read_request(request.to_string());
        let result = self.world.block_on(self.engine.run(context, request, sink));
        assert_eq!(self.world.open_connections(), 0, "a connection was left open");
        self.world.block_on(self.services.saves.flush());
        Self::describe(&result)
    }

    pub fn describe(result: &RunResult) -> Value {
        let mut described = json!(result);
        described["record"] = json!(result.record);
        described["childRecords"] = json!(result.child_records);
        described
    }
}

/// A consumer that keeps every event and is never behind.
#[derive(Default)]
pub struct Tape {
    pub events: Vec<Value>,
    pub opening: Option<Opening>,
}

impl Sink for Tape {
    fn framing(&self) -> Framing {
        Framing::JsonArray
    }

    fn open(&mut self, opening: &Opening) {
        assert!(self.opening.replace(opening.clone()).is_none(), "a stream opened twice");
    }

    fn write(&mut self, chunk: &str) {
        self.events.extend(serde_json::from_str::<Vec<Value>>(chunk).unwrap());
    }

    fn poll_ready(&mut self, _context: &mut std::task::Context) -> Poll<()> {
        Poll::Ready(())
    }
}
