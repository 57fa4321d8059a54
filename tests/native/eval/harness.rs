//! An evaluation on the fake host. The catalog has the vendors `a` and `b`, and their models `ma` and `mb`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::ready;
use std::rc::Rc;

use fairlead::eval::{
    AnswerStore, EndpointRequest, EndpointResponse, Endpoints, Evaluation, Files, Results, Runtime,
    Surroundings,
};
use fairlead::host::{Answer, Cancellation};
use fairlead::json::decode_str;
use serde_json::{Value, json};

use crate::support::World;

#[derive(Default)]
pub struct Bench {
    pub world: World,
    pub catalog: Value,
    pub options: Value,
    pub cancellation: Cancellation,
    /// The size of each batch of cells, and when it came.
    pub batches: RefCell<Vec<(usize, u64)>>,
    pub app: Rc<App>,
    pub cache: Option<Rc<MemoryStore>>,
    pub files: Folder,
}

/// An application behind the `http` provider. It gives its queued responses, and then repeats each request.
#[derive(Default)]
pub struct App {
    pub requests: RefCell<Vec<Value>>,
    pub responses: RefCell<Vec<(u16, &'static str)>>,
}

impl Endpoints for App {
    fn fetch(&self, request: &EndpointRequest) -> Answer<EndpointResponse> {
        self.requests.borrow_mut().push(json!(request));
        let mut queued = self.responses.borrow_mut();
        let echo = json!({ "got": request }).to_string();
        let (status, body) = if queued.is_empty() { (200, echo.as_str()) } else { queued.remove(0) };
        let body = body.to_owned();
        Box::pin(ready(Ok(EndpointResponse { status, body, ..Default::default() })))
    }
}

#[derive(Default)]
pub struct MemoryStore(pub RefCell<HashMap<String, String>>);

impl AnswerStore for MemoryStore {
    fn get(&self, key: &str) -> Answer<Option<String>> {
        Box::pin(ready(Ok(self.0.borrow().get(key).cloned())))
    }

    fn set(&self, key: &str, value: String) -> Answer<()> {
        self.0.borrow_mut().insert(key.into(), value);
        Box::pin(ready(Ok(())))
    }
}

#[derive(Clone, Default)]
pub struct Folder {
    files: Vec<(String, Vec<u8>)>,
}

impl Files for Folder {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        Ok(self.files.iter().find(|(name, _)| name == path).map(|(_, bytes)| bytes.clone()))
    }

    fn list(&self, folder: &str, _depth: usize) -> Result<Vec<String>, String> {
        Ok(self.files.iter().map(|(name, _)| name.clone()).filter(|name| name.starts_with(folder)).collect())
    }
}

impl Bench {
    pub fn new() -> Self {
        let mut bench = Self { options: json!({}), ..Self::default() };
        for name in ["a", "b"] {
            let variable = format!("{}_KEY", name.to_uppercase());
            bench.world.set_variable(&variable, &format!("the-key-of-{name}"));
            bench.catalog["vendors"][name] =
                json!({ "baseUrl": format!("https://{name}.test/v1"), "apiKeyEnv": variable });
            let offering =
                json!({ "vendor": name, "apiName": name, "price": { "input": 0, "output": 1000 } });
            bench.catalog["models"][format!("m{name}")] = json!({ "offerings": [offering] });
        }
        bench
    }

    pub fn file(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.files.files.push((path.into(), content.as_ref().into()));
        self
    }

    pub fn options(self, options: Value) -> Self {
        Self { options, ..self }
    }

    /// A suite that is an object gets the prompt `{{ text }}` and the provider `echo`, unless it has its own.
    pub fn prepare(&self, suite: &Value) -> Result<Evaluation, String> {
        let text = suite.as_str().map_or_else(|| completed(suite.clone()).to_string(), String::from);
        let around = Surroundings {
            host: self.world.host(),
            files: Rc::new(self.files.clone()),
            sandbox: None,
            programs: None,
            workbooks: None,
            endpoints: Some(self.app.clone()),
            cache: self.cache.clone().map(|store| store as Rc<dyn AnswerStore>),
            only_plans: false,
            has_resolver: false,
        };
        let (catalog, options) = (self.catalog.to_string(), decode_str(&self.options.to_string()).unwrap());
        self.world.block_on(Evaluation::prepare(&catalog, text.as_bytes(), options, around)).map_err(
            |problems| {
                let lines = problems.iter().map(|it| {
                    format!("{}:{}: {}", it.file.as_deref().unwrap_or(""), it.line.unwrap_or(0), it.message)
                });
                lines.collect::<Vec<_>>().join("\n")
            },
        )
    }

    pub fn refusal(&self, suite: Value) -> String {
        self.prepare(&suite).err().unwrap_or_else(|| panic!("{suite} was accepted"))
    }

    pub fn plan(&self, suite: Value) -> Value {
        json!(self.prepare(&suite).unwrap().plan())
    }

    /// None when a host needs approval.
    pub fn try_run(&self, suite: Value) -> Option<Results> {
        let evaluation = self.prepare(&suite).unwrap();
        let runtime = Runtime { services: Default::default(), cancellation: self.cancellation.clone() };
        let note =
            |cells: &[_], _: &_| self.batches.borrow_mut().push((cells.len(), self.world.elapsed_ms()));
        let results = self.world.block_on(evaluation.run(runtime, &note));
        assert_eq!((self.world.open_connections(), self.world.open_timers()), (0, 0));
        results.ok()
    }

    pub fn run(&self, suite: Value) -> Results {
        self.try_run(suite).expect("a host needs approval")
    }
}

fn completed(mut suite: Value) -> Value {
    let suite_keys = suite.as_object_mut().unwrap();
    suite_keys.entry("prompts").or_insert(json!(["{{ text }}"]));
    suite_keys.entry("providers").or_insert(json!(["echo"]));
    suite
}

pub fn statuses(results: &Results) -> Vec<&str> {
    results.cells.iter().map(|cell| cell.status.as_str()).collect()
}

/// A case for each text, which passes when the output is `yes`.
pub fn cases(texts: &[&str]) -> Value {
    let case = |(n, text)| json!({ "vars": { "text": text, "n": n }, "assert": [{ "type": "equals", "value": "yes" }] });
    texts.iter().enumerate().map(case).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
