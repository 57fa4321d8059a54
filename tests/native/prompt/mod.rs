mod children;
mod errors;
mod fitting;
mod language;
mod limits;
mod messages;
mod patterns;
mod placeholders;

use std::rc::Rc;

use fairlead::catalog::{Catalog, Presets, Prompt, ResolvedSettings, RunFacts, Undefined};
use fairlead::chat::{Error, Parameters};
use fairlead::host::{Cancellation, Clock, Task};
use fairlead::json::Json;
use fairlead::prompt::{RenderInput, Rendered, Standalone, Templates};
use serde_json::Value;

/// 2027-01-02T06:05:09.042Z, a Saturday.
const NOW_MS: u64 = 1_798_869_909_042;

struct PacificClock;

impl Clock for PacificClock {
    fn now_ms(&self) -> u64 {
        panic!("rendering takes its time from the request")
    }

    fn sleep(&self, _: u64) -> Task<'static, ()> {
        panic!("rendering never waits")
    }

    fn zone(&self, timezone: &str, _: u64) -> Option<(i32, String)> {
        (timezone == "America/Los_Angeles").then(|| (-8 * 3600, "PST".into()))
    }
}

fn raw(value: Value) -> Json {
    Json::from_serialize(&value)
}

fn render(source: &str, data: &str) -> Result<String, Error> {
    Standalone::compile(source, Undefined::Strict)?.render(&Json::parse(data).unwrap())
}

fn failure(source: &str, data: &str) -> String {
    render(source, data).expect_err(source).message.clone()
}

/// A catalog of prompts, and a request for its prompt `root`.
struct Library {
    catalog: Catalog,
    templates: Templates,
    root: Rc<Prompt>,
    settings: ResolvedSettings,
    parameters: Parameters,
    data: Json,
    cancellation: Cancellation,
}

impl Library {
    fn load(prompts: Value) -> Catalog {
        Catalog::load(&serde_json::json!({ "prompts": prompts }).to_string(), Presets::All).unwrap()
    }

    fn new(prompts: Value, data: Value) -> Self {
        let catalog = Self::load(prompts);
        let root = catalog.prompts["root"].clone();
        Self {
            templates: Templates::compile(&catalog).unwrap(),
            settings: root.options.settings.resolve(RunFacts::default()),
            parameters: root.options.parameters.clone(),
            data: raw(data),
            cancellation: Cancellation::default(),
            catalog,
            root,
        }
    }

    fn input(&self) -> RenderInput<'_> {
        RenderInput {
            data: Some(&self.data),
            template_data: None,
            system_prompt_override: None,
            host_placeholders: None,
            user: None,
            settings: &self.settings,
            parameters: &self.parameters,
            model: None,
            vendor: None,
            configuration: None,
            conversation_length: 0,
            now_ms: NOW_MS,
            clock: &PacificClock,
            cancellation: &self.cancellation,
        }
    }

    fn render(&self, input: RenderInput) -> Result<Vec<Rendered>, Error> {
        self.templates.render(&self.catalog, &self.root, &input)
    }

    fn text_with(&self, input: RenderInput) -> String {
        let [rendered] = self.render(input).unwrap().try_into().unwrap();
        rendered.text
    }

    fn text(&self) -> String {
        self.text_with(self.input())
    }

    fn failure(&self) -> String {
        self.render(self.input()).unwrap_err().message.clone()
    }
}
