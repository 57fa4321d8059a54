//! Prompts and routes as the engine uses them. A route is a prompt without a template.

use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Options, Share, pattern};
use crate::chat::{ModelKind, Parameters, Role};
use crate::json::Json;

words! {
    #[derive(Default)]
    pub enum PromptStatus { #[default] Active = "active", Pending = "pending", Disabled = "disabled" }
}

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub name: String,
    pub description: Option<String>,
    pub status: PromptStatus,
    /// None when it serves any kind.
    pub kind: Option<ModelKind>,
    /// Empty for a route.
    pub templates: Vec<Template>,
    pub children: Vec<Child>,
    /// In the order written, unusable ones included. A route named among `models` is expanded in place.
    pub bindings: Vec<Rc<Binding>>,
    pub options: Options,
    /// It was written under `routes`.
    pub is_route: bool,
    pub origin: Option<Origin>,
}

impl Prompt {
    /// A route whose name has a `*`. It serves every name that matches.
    pub fn is_pattern(&self) -> bool {
        self.is_route && pattern::is_pattern(&self.name)
    }
}

/// Where a prompt was written. `loadCatalog` adds it, so that later errors can point at the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[cfg_attr(feature = "declarations", ts(rename = "PromptOrigin"))]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub file: String,
    /// The line on which a value starts, by key: `template`, `messages[0]`, `outputSchema`.
    pub lines: IndexMap<String, u32>,
}

impl Origin {
    pub(super) fn of(&self, key: &str) -> Option<(String, usize)> {
        self.lines.get(key).map(|line| (self.file.clone(), *line as usize))
    }
}

#[derive(Clone, Debug)]
pub struct Template {
    /// None for a lone template, whose role is `templateRole`.
    pub role: Option<Role>,
    pub source: String,
    /// The file that it was written in, if any, and the line there on which it starts.
    pub origin: Option<(String, usize)>,
}

/// Another prompt, rendered into a variable of its parent.
#[derive(Clone, Debug)]
pub struct Child {
    pub placeholder: String,
    pub prompt: String,
    /// An object that overlays the root's data.
    pub data: Option<Json>,
}

#[derive(Clone, Debug, Default)]
pub struct Binding {
    /// A name that [`Catalog::model`](super::Catalog::model) knows. In a pattern route it may have a `*`.
    pub model: String,
    pub vendor: Option<String>,
    pub configuration: Option<String>,
    pub priority: i32,
    /// Its own weight, after those of the entries that named the routes which it came from.
    pub shares: Vec<Share>,
    /// Its status is neither `active` nor `preview`.
    pub disabled: bool,
    /// The catalog's credentials attached to this binding, by id.
    pub credentials: Vec<String>,
    pub model_parameters: Parameters,
    pub parallel_count: Option<u32>,
    pub execution_group: i32,
}
