//! All of one request's tools.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::client_tools::{CallForm, ClientTool, ClientTools};
use super::function::{Function, ToolName};
use super::places::{Change, Namespace, changes, listed};
use super::provider::{ProviderTool, ProviderToolKind};
use crate::chat::{Protocol, Tool};
use crate::json::{Node, Problem};
use crate::wire::Dropped;
use crate::wire::shared::{list, required_string};

/// The families of Anthropic's own tools that the client runs.
const ANTHROPIC_CLIENT_TOOLS: [&str; 6] =
    ["bash_", "text_editor_", "computer_", "memory_", "browser_", "wait_"];
const OPENAI_CLIENT_TOOLS: [&str; 5] =
    ["custom", "local_shell", "apply_patch", "computer", "computer_use_preview"];

#[derive(Default)]
pub struct Toolbox {
    functions: IndexMap<ToolName, Function>,
    /// The names that providers know the functions by.
    names: HashSet<String>,
    /// All that the request defines. A budget cannot rely on a provider to honour a withdrawal.
    pub provider_tools: Vec<ProviderTool>,
    /// The type of a tool that the client runs and whose schema only its own provider knows.
    pub built_in: Option<String>,
    /// Some tool that the client runs is more than a function in the request's `tools`, which not every model takes.
    pub is_extended: bool,
}

impl Toolbox {
    pub fn read(body: Node, protocol: Protocol, dropped: &mut Dropped) -> Result<Self, Problem> {
        let plain_count = list(body.get("tools"))?.count();
        let mut reader = Reader {
            protocol,
            max_calls: body.get("max_tool_calls").as_u64().filter(|_| protocol == Protocol::OpenAiResponses),
            toolbox: Self::default(),
            introduced: HashSet::new(),
            now: 0,
            changed_at: Vec::new(),
            provider_changed_at: Vec::new(),
            groups: HashMap::new(),
            cleared_at: 0,
            dropped,
        };
        for change in changes(body, protocol) {
            reader.apply(change)?;
        }
        reader.toolbox.is_extended |= reader.now != plain_count;
        let mut toolbox = reader.finish();
        if body.get("mcp_servers").at(0).exists() {
            toolbox.provider_tools.push(ProviderTool::read("mcp_servers", body.get("mcp_servers"), None));
        }
        if let Some(options) = body.get("web_search_options").if_set() {
            toolbox.provider_tools.push(ProviderTool::read("web_search_options", options, None));
        }
        // A search that the provider ran does not cross, so nothing could load a deferred tool.
        if toolbox.provider_tools.iter().any(|tool| tool.kind == ProviderToolKind::ToolSearch) {
            for function in toolbox.functions.values_mut() {
                function.is_deferred = false;
            }
        }
        Ok(toolbox)
    }

    /// Notes that the conversation uses this tool, so that it is no longer deferred. Returns the name
    /// that providers know it by.
    pub fn load(&mut self, name: &ToolName) -> String {
        let Some(function) = self.functions.get_mut(name) else { return name.portable() };
        function.is_deferred = false;
        function.tool.name.clone()
    }

    /// What providers call the functions in one of the request's lists of tools.
    pub fn names_in(&self, tools: Node) -> Vec<&str> {
        let find = |tool: Node, namespace: Option<Namespace>| {
            let namespace = namespace.and_then(|namespace| namespace.name.as_string());
            let function = self.functions.get(&ToolName::within(namespace, tool.get("name").as_string()?))?;
            Some(function.tool.name.as_str())
        };
        let found = listed(tools).into_iter().filter_map(|change| match change {
            Change::Define { tool, namespace, .. } => find(tool, namespace),
            _ => None,
        });
        found.collect()
    }

    /// The functions that a provider is offered.
    pub fn offered(&self) -> Vec<Tool> {
        let offered =
            self.functions.values().filter(|function| !function.is_deferred && !function.is_withdrawn);
        offered.map(|function| function.tool.clone()).collect()
    }

    pub fn offered_provider_tools(&self) -> impl Iterator<Item = &ProviderTool> {
        self.provider_tools.iter().filter(|tool| !tool.is_withdrawn)
    }

    /// The provider's tool that a tool choice means by this name or type.
    pub fn provider_tool(&self, name: &str) -> Option<&ProviderTool> {
        let is_named = |tool: &&ProviderTool| tool.choice_name.as_deref() == Some(name) || tool.name == name;
        self.provider_tools.iter().find(is_named).filter(|_| !self.names.contains(name))
    }

    pub fn client_tools(&self) -> ClientTools {
        let unusual = self.functions.values().filter(|it| it.declared != ClientTool::plain(&it.tool.name));
        ClientTools(unusual.map(|it| (it.tool.name.clone(), it.declared.clone())).collect())
    }
}

/// What a reference can select, besides one function.
#[derive(PartialEq, Eq, Hash)]
enum Group {
    Namespace(String),
    /// The provider's tools of this name or type.
    Provider(String),
}

struct Reader<'a> {
    protocol: Protocol,
    max_calls: Option<u64>,
    toolbox: Toolbox,
    /// The namespaces whose description a tool already bears, by their place in the request.
    introduced: HashSet<usize>,
    /// Counts the changes. One that selects many tools is only dated, so that reading stays linear.
    now: usize,
    /// When each function was last changed by name.
    changed_at: Vec<usize>,
    provider_changed_at: Vec<usize>,
    /// When each group was last changed, and whether that withdrew it.
    groups: HashMap<Group, (usize, bool)>,
    cleared_at: usize,
    dropped: &'a mut Dropped,
}

impl Reader<'_> {
    fn apply(&mut self, change: Change) -> Result<(), Problem> {
        self.now += 1;
        match change {
            Change::Define { tool, namespace, is_loaded } => self.define(tool, namespace, is_loaded)?,
            Change::Restore(reference) => self.select(reference, false),
            Change::Withdraw(reference) => self.select(reference, true),
            Change::WithdrawAll => self.cleared_at = self.now,
        }
        Ok(())
    }

    fn define(&mut self, tool: Node, namespace: Option<Namespace>, is_loaded: bool) -> Result<(), Problem> {
        let is_anthropic = self.protocol == Protocol::Anthropic;
        let kind = match self.protocol {
            Protocol::OpenAiResponses => Some(required_string(tool, "type")?),
            _ => tool.get("type").as_string(),
        };
        let form = match kind.as_deref() {
            None => CallForm::Function,
            Some("custom") if is_anthropic => CallForm::Function,
            Some("function") if !is_anthropic => CallForm::Function,
            Some("custom") if tool.get("custom").or(tool).get("name").is_set() => CallForm::FreeForm,
            Some("tool_search") if tool.get("execution").is("client") => CallForm::Search,
            Some(kind) => {
                self.define_built_in(kind, tool);
                return Ok(());
            }
        };
        let mut function = Function::read(tool, namespace, form, self.protocol, self.dropped)?;
        self.toolbox.is_extended |= form != CallForm::Function || function.is_deferred || namespace.is_some();
        function.is_deferred &= !is_loaded;
        if let Some(namespace) = namespace
            && self.introduced.insert(namespace.name.span().start)
        {
            function.introduce(namespace);
        }
        self.add(function);
        Ok(())
    }

    fn define_built_in(&mut self, kind: &str, tool: Node) {
        let runs_at_client = match self.protocol {
            Protocol::Anthropic => ANTHROPIC_CLIENT_TOOLS.iter().any(|family| kind.starts_with(family)),
            _ => {
                OPENAI_CLIENT_TOOLS.contains(&kind)
                    || (kind == "shell" && tool.get("environment").get("type").is("local"))
            }
        };
        let toolbox = &mut self.toolbox;
        if runs_at_client {
            toolbox.built_in.get_or_insert_with(|| kind.into());
        } else {
            toolbox.provider_tools.push(ProviderTool::read(kind, tool, self.max_calls));
            self.provider_changed_at.push(self.now);
        }
    }

    /// A tool that is defined again keeps its place and its name.
    fn add(&mut self, mut function: Function) {
        let Toolbox { functions, names, .. } = &mut self.toolbox;
        let key = function.key();
        function.tool.name = match functions.get(&key) {
            Some(earlier) => earlier.tool.name.clone(),
            None => {
                Some(key.portable()).filter(|name| !names.contains(name)).unwrap_or_else(|| key.digested())
            }
        };
        names.insert(function.tool.name.clone());
        let (place, _) = functions.insert_full(key, function);
        self.date(place);
    }

    fn select(&mut self, reference: Node, withdraws: bool) {
        let Some(kind) = reference.get("type").as_string() else { return };
        let named = match kind.as_str() {
            "tool_search" => Some(ToolName::plain(&kind)),
            "function" | "custom" | "tool_reference" => ToolName::read(reference).ok(),
            _ => None,
        };
        if let Some((place, _, function)) = named.and_then(|name| self.toolbox.functions.get_full_mut(&name))
        {
            function.is_withdrawn = withdraws;
            function.is_deferred = false;
            self.date(place);
        } else {
            let name = reference.get("name").as_string();
            let group = if kind == "namespace" {
                name.map(Group::Namespace)
            } else {
                Some(Group::Provider(name.unwrap_or(kind)))
            };
            self.groups.extend(group.map(|group| (group, (self.now, withdraws))));
        }
    }

    fn date(&mut self, place: usize) {
        match self.changed_at.get_mut(place) {
            Some(date) => *date = self.now,
            None => self.changed_at.push(self.now),
        }
    }

    /// Of the changes that selected a tool, the last one stands.
    fn finish(mut self) -> Toolbox {
        let is_withdrawn = |own: (usize, bool), group: Option<Group>| {
            let as_group = group.and_then(|group| self.groups.get(&group).copied()).unwrap_or(own);
            own.max(as_group).max((self.cleared_at, true)).1
        };
        for (function, date) in self.toolbox.functions.values_mut().zip(&self.changed_at) {
            let namespace = function.declared.namespace.clone().map(Group::Namespace);
            function.is_withdrawn = is_withdrawn((*date, function.is_withdrawn), namespace);
        }
        for (tool, date) in self.toolbox.provider_tools.iter_mut().zip(&self.provider_changed_at) {
            let name = tool.choice_name.as_ref().unwrap_or(&tool.name);
            tool.is_withdrawn = is_withdrawn((*date, false), Some(Group::Provider(name.clone())));
        }
        self.toolbox
    }
}
