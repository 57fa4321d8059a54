//! An evaluation on the fake host. The catalog has the vendors `a` and `b`, and their models `ma` and `mb`.

use std::cell::RefCell;

use fairlead::catalog::{Catalog, Presets};
use fairlead::eval::{Evaluation, Files, Results, Runtime, Surroundings};
use fairlead::host::Cancellation;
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
    files: Vec<(String, Vec<u8>)>,
}

impl Files for Bench {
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
        self.files.push((path.into(), content.as_ref().into()));
        self
    }

    pub fn options(self, options: Value) -> Self {
        Self { options, ..self }
    }

    /// A suite that is an object gets the prompt `{{ text }}` and the provider `echo`, unless it has its own.
    pub fn prepare(&self, suite: &Value) -> Result<Evaluation, String> {
        let text = suite.as_str().map_or_else(|| completed(suite.clone()).to_string(), String::from);
        let catalog = Catalog::load(&self.catalog.to_string(), Presets::All).unwrap();
        let host = self.world.host();
        let around = Surroundings {
            files: self,
            environment: &*host.environment,
            allows_scripts: false,
            has_resolver: false,
        };
        Evaluation::prepare(catalog, text.as_bytes(), &decode_str(&self.options.to_string()).unwrap(), around)
            .map_err(|problems| {
                let lines = problems.iter().map(|it| {
                    format!("{}:{}: {}", it.file.as_deref().unwrap_or(""), it.line.unwrap_or(0), it.message)
                });
                lines.collect::<Vec<_>>().join("\n")
            })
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
        let (host, cancellation) = (self.world.host(), self.cancellation.clone());
        let runtime = Runtime { host, services: Default::default(), cancellation, sandbox: None };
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
