//! Reading a suite. Whatever is not supported is refused here, by name, before anything is spent.

mod access;
mod approvals;
mod assertions;
mod cases;
mod config;
mod connection;
mod glob;
mod load;
mod prompts;
mod providers;
mod secrets;
mod sheet;
mod source;
mod table;
mod template;
mod vars;

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

pub use self::assertions::{Assertion, Check, Script, Value};
pub use self::cases::Case;
use self::glob::{expand_glob, is_glob};
pub use self::load::load;
pub use self::prompts::{Prompt, PromptBody};
pub use self::providers::Provider;
pub use self::secrets::Secrets;
use self::source::{Fault, Loaded, Source, decode_text};
pub use self::source::{Files, SuiteProblem};
pub use self::template::{Template, template_data};
use super::result::{MissingKey, Plan};
use crate::catalog::{Catalog, Model};
use crate::chat::Money;
use crate::host::{Environment, Secret};
use crate::json::{Json, Kind, Node};

/// More than these are not looked for.
const MOST_PROBLEMS: usize = 20;

/// What the caller says, which wins over the suite.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields, rename = "EvalSettings"))]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// The suite's file name, for messages.
    pub name: Option<String>,
    /// Files of cases, in place of the suite's.
    pub tests: Option<Vec<String>>,
    pub providers: Option<Vec<String>>,
    pub prompts: Option<Vec<String>>,
    /// The provider for `llm-rubric`, in place of `defaultTest`'s.
    pub grader: Option<String>,
    /// Cells at once. Default: 4.
    pub concurrency: Option<usize>,
    pub repeat: Option<usize>,
    /// Never exceeded: each call first reserves the most that it can cost.
    pub max_cost_usd: Option<Money>,
    /// Only cases whose description or variables contain this.
    pub filter: Option<String>,
    /// Only the first cases.
    pub limit: Option<usize>,
    /// Keys by vendor name.
    #[cfg_attr(feature = "declarations", ts(type = "Record<string, string>", optional))]
    pub api_keys: Option<IndexMap<String, Secret>>,
    /// The `host` of each approval that the user gave.
    pub approved_hosts: Option<Vec<String>>,
    /// Providers without a URL or key of their own are called through it.
    pub gateway: Option<Gateway>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "EvalGateway"))]
pub struct Gateway {
    pub url: String,
    pub key: Secret,
}

/// What the host offers a suite.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub files: &'a dyn Files,
    pub environment: &'a dyn Environment,
    /// There is a sandbox, or the suite is only to be planned.
    pub allows_scripts: bool,
    /// A hook may supply keys, so none is known to be missing.
    pub has_resolver: bool,
}

pub struct Suite {
    pub plan: Plan,
    pub columns: Vec<(Rc<Provider>, Rc<Prompt>)>,
    pub cases: Vec<Case>,
    /// Each case and column that is to run.
    pub pairs: Vec<(usize, usize)>,
    pub concurrency: usize,
    pub delay_ms: u64,
    pub timeout_ms: Option<u64>,
    pub max_cost: Option<Money>,
    /// The `env` that templates see.
    pub env: Json,
    pub secrets: Secrets,
    pub api_keys: Option<IndexMap<String, Secret>>,
    /// The user's variables that prompts, cases and assertions read.
    pub in_content: IndexSet<String>,
}

struct Loader<'a> {
    catalog: &'a mut Catalog,
    /// Providers with a connection of their own. They join the catalog last, so that no id can name one.
    added_models: IndexMap<String, Rc<Model>>,
    around: Surroundings<'a>,
    options: &'a Options,
    secrets: Secrets,
    env: IndexMap<String, String>,
    /// The names under the suite's own `env`, each with the user's variables that went into it.
    written_env: IndexMap<String, Vec<String>>,
    in_content: IndexSet<String>,
    named_by_content: IndexSet<String>,
    used_variables: IndexSet<String>,
    templates: IndexMap<String, Template>,
    texts: IndexMap<String, Rc<str>>,
    /// By how they were written.
    providers: IndexMap<String, Rc<Provider>>,
    destinations: Vec<approvals::Destination>,
    missing_keys: Vec<MissingKey>,
    warnings: IndexSet<String>,
    problems: Vec<SuiteProblem>,
}

impl Loader<'_> {
    /// Notes a fault, so that reading goes on and the user sees the others too.
    fn keep<T>(&mut self, source: &Source, outcome: Loaded<T>) -> Option<T> {
        match outcome {
            Ok(value) => return Some(value),
            Err(_) if self.has_given_up() => {}
            Err(fault) => self.problems.push(source.place(fault)),
        }
        None
    }

    fn has_given_up(&self) -> bool {
        self.problems.len() >= MOST_PROBLEMS
    }

    /// The files that a path or glob names, with or without `file://`.
    fn paths(&mut self, reference: &str, place: Node) -> Loaded<Vec<String>> {
        let (path, names) = self.setting(reference).map_err(|why| Fault::at(place, why))?;
        self.in_content.extend(names);
        let path = path.trim().strip_prefix("file://").unwrap_or(path.trim()).replace('\\', "/");
        let path = path.trim_start_matches("./");
        if let Some((scheme, _)) = path.split_once("://") {
            return Err(Fault::at(place, format!("`{scheme}://` is not supported; save it as a file")));
        }
        if !is_glob(path) || matches!(self.around.files.read(path), Ok(Some(_))) {
            return Ok(vec![path.into()]);
        }
        match expand_glob(self.around.files, path) {
            Ok(paths) if paths.is_empty() => Err(Fault::at(place, format!("no file matches `{path}`"))),
            found => found.map_err(|why| Fault::at(place, format!("cannot search `{path}`: {why}"))),
        }
    }

    fn bytes(&self, path: &str, place: Node) -> Loaded<Vec<u8>> {
        let found = self.around.files.read(path);
        let found = found.map_err(|why| Fault::at(place, format!("cannot read `{path}`: {why}")))?;
        found.ok_or_else(|| {
            Fault::at(place, format!("there is no file `{path}`; paths start at the suite's folder"))
        })
    }

    fn text(&mut self, path: &str, place: Node) -> Loaded<Rc<str>> {
        if let Some(text) = self.texts.get(path) {
            return Ok(text.clone());
        }
        let text: Rc<str> = decode_text(path, &self.bytes(path, place)?)?.into();
        self.texts.insert(path.into(), text.clone());
        Ok(text)
    }

    fn source(&mut self, path: &str, place: Node) -> Loaded<Source> {
        match source::extension_of(path).as_str() {
            "yaml" | "yml" | "json" => Source::yaml(path, &self.text(path, place)?),
            other => {
                Err(Fault::at(place, format!("`.{other}` files are not supported here; use YAML or JSON")))
            }
        }
    }

    /// The path, if this is `file://` and a path.
    fn file_named(&mut self, node: Node) -> Loaded<Option<String>> {
        let Some(reference) = node.as_str().filter(|text| text.starts_with("file://")) else {
            return Ok(None);
        };
        match self.paths(&reference, node)?.as_slice() {
            [path] => Ok(Some(path.clone())),
            _ => Err(Fault::at(node, "several files match, and one is needed here")),
        }
    }
}

/// A list's items, or the lone value.
fn one_or_many(node: Node<'_>) -> Vec<Node<'_>> {
    if node.kind() == Kind::Array { node.items().collect() } else { node.if_set().into_iter().collect() }
}

/// Refuses the first of `keys` that the object has.
fn refuse_keys(object: Node, keys: &[&str]) -> Loaded<()> {
    match keys.iter().find(|key| object.get(key).is_set()) {
        Some(key) => Err(Fault::at(object.get(key), format!("`{key}` is not supported"))),
        None => Ok(()),
    }
}

/// Whether `reference` is `name`, a prefix of it that ends in `*`, or its part before a colon.
fn refers_to(reference: &str, name: &str) -> bool {
    match reference.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name.strip_prefix(reference).is_some_and(|rest| rest.is_empty() || rest.starts_with(':')),
    }
}
