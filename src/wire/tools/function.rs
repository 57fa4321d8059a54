//! A tool that the client runs, as a function that every protocol takes.

use super::client_tools::{CallForm, ClientTool};
use super::free_form;
use super::places::Namespace;
use crate::chat::{Protocol, Tool};
use crate::json::{Json, Node, Problem, TextBuilder, Writer};
use crate::wire::Dropped;
use crate::wire::cache::read_cache_control;
use crate::wire::forward::Edits;
use crate::wire::shared::{digest, given, has_portable_alphabet, required, required_string};

/// The name of the function that stands for a tool search which the client runs.
pub const TOOL_SEARCH: &str = "tool_search";
/// Where OpenAI keeps the tools that have no namespace.
const DEFAULT_NAMESPACE: &str = "functions";
const LONGEST_PORTABLE_NAME: usize = 64;
/// A namespace's name is repeated for each of its tools.
const LONGEST_NAMESPACE: usize = 256;

/// A tool's name in the client's terms.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ToolName {
    /// None for the default namespace too.
    pub(super) namespace: Option<String>,
    pub(super) name: String,
}

impl ToolName {
    pub fn plain(name: &str) -> Self {
        Self { namespace: None, name: name.into() }
    }

    /// From a call, a reference or a tool choice.
    pub fn read(holder: Node) -> Result<Self, Problem> {
        Ok(Self::within(holder.get("namespace").as_string(), required_string(holder, "name")?))
    }

    pub(super) fn within(namespace: Option<String>, name: String) -> Self {
        Self {
            namespace: namespace.filter(|namespace| !namespace.is_empty() && namespace != DEFAULT_NAMESPACE),
            name,
        }
    }

    /// One name that every provider takes. It depends on nothing else, so it is the same on every turn.
    pub(super) fn portable(&self) -> String {
        let joined = self.joined("__");
        let starts_well = joined.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
        if starts_well && joined.len() <= LONGEST_PORTABLE_NAME && has_portable_alphabet(&joined) {
            joined
        } else {
            self.digested()
        }
    }

    /// Keeps the end of the name, which says the most about the tool.
    pub(super) fn digested(&self) -> String {
        const DIGEST: usize = 10;
        let joined = self.joined("__");
        let excess = joined.chars().count().saturating_sub(LONGEST_PORTABLE_NAME - DIGEST - 2);
        let kept = joined.chars().skip(excess);
        let kept: String =
            kept.map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
        format!("_{kept}_{}", digest(&self.joined("\n"), DIGEST))
    }

    fn joined(&self, separator: &str) -> String {
        match &self.namespace {
            Some(namespace) => [namespace, separator, &self.name].concat(),
            None => self.name.clone(),
        }
    }
}

pub struct Function {
    pub(super) declared: ClientTool,
    /// What a provider is offered.
    pub(super) tool: Tool,
    /// It is kept from the model until a search or a reference loads it.
    pub(super) is_deferred: bool,
    pub(super) is_withdrawn: bool,
}

impl Function {
    pub(super) fn read(
        tool: Node,
        namespace: Option<Namespace>,
        form: CallForm,
        protocol: Protocol,
        dropped: &mut Dropped,
    ) -> Result<Self, Problem> {
        let definition = definition(tool, form, protocol, dropped)?;
        let name =
            if form == CallForm::Search { TOOL_SEARCH.into() } else { required_string(definition, "name")? };
        let mut description = definition.get("description").as_text();
        let schema =
            definition.get(if protocol == Protocol::Anthropic { "input_schema" } else { "parameters" });
        let unencrypted =
            if protocol == Protocol::OpenAiResponses { without_encryption(schema) } else { None };
        let wanted_encryption = unencrypted.is_some();
        let mut parameters = unencrypted.or_else(|| given(schema));
        if form == CallForm::FreeForm {
            let mut told = TextBuilder::default();
            told.push(&description.unwrap_or_default());
            free_form::describe(definition.get("format"), &mut told);
            description = Some(told.finish());
            parameters = Some(free_form::parameters());
        }
        if wanted_encryption {
            dropped.add("tools[].parameters.encrypted");
        }
        let strict = match definition.get("strict").optional()? {
            // Responses makes clients say it, and many providers know no `strict`.
            Some(false) if protocol == Protocol::OpenAiResponses => None,
            strict => strict,
        };
        let cache = read_cache_control(tool.get("cache_control"));
        Ok(Self {
            tool: Tool { name: name.clone(), description, parameters, strict, cache },
            declared: ClientTool {
                namespace: namespace.map(namespace_name).transpose()?,
                name,
                form,
                wanted_encryption,
            },
            is_deferred: tool.get("defer_loading").as_bool() == Some(true),
            is_withdrawn: false,
        })
    }

    pub(super) fn key(&self) -> ToolName {
        ToolName::within(self.declared.namespace.clone(), self.declared.name.clone())
    }

    /// Opens the description with that of the tool's namespace.
    pub(super) fn introduce(&mut self, namespace: Namespace) {
        let about = namespace.description.as_text().filter(|about| !about.is_empty());
        let Some((name, about)) = self.declared.namespace.as_ref().zip(about) else { return };
        let mut description = TextBuilder::default();
        description.push_str(&format!("About all `{name}` tools: "));
        description.push(&about);
        if let Some(own) = &self.tool.description {
            description.push_str("\n\n");
            description.push(own);
        }
        self.tool.description = Some(description.finish());
    }
}

/// The object that holds the name and the schema. Reports the fields that are not carried.
fn definition<'d>(
    tool: Node<'d>,
    form: CallForm,
    protocol: Protocol,
    dropped: &mut Dropped,
) -> Result<Node<'d>, Problem> {
    let known: &[&str] = match protocol {
        Protocol::OpenAiChat => {
            let key = if form == CallForm::FreeForm { "custom" } else { "function" };
            let inner = required(tool, key)?;
            dropped.unknown(tool, "tools[].", &["type", key, "cache_control"]);
            let known = ["name", "description", "parameters", "strict", "format"];
            dropped.unknown(inner, &format!("tools[].{key}."), &known);
            return Ok(inner);
        }
        Protocol::Anthropic => &[
            "type",
            "name",
            "description",
            "input_schema",
            "strict",
            "cache_control",
            "eager_input_streaming",
            "defer_loading",
        ],
        _ => &["type", "name", "description", "parameters", "strict", "format", "execution", "defer_loading"],
    };
    dropped.unknown(tool, "tools[].", known);
    Ok(tool)
}

fn namespace_name(namespace: Namespace) -> Result<String, Problem> {
    let name = namespace.name;
    if name.span().len() > LONGEST_NAMESPACE {
        return Err(Problem::at(name, format!("a namespace's name is at most {LONGEST_NAMESPACE} bytes")));
    }
    name.as_string().ok_or_else(|| Problem::expected(name, "the namespace's name"))
}

/// The schema without OpenAI's `encrypted` keyword, or None if no argument has it.
fn without_encryption(schema: Node) -> Option<Json> {
    let has_keyword = |property: Node| property.members().any(|(key, _)| key.is("encrypted"));
    let (_, properties) = schema.members().find(|(key, _)| key.is("properties"))?;
    if !properties.members().any(|(_, property)| has_keyword(property)) {
        return None;
    }
    let mut removal = Edits::default();
    removal.remove("encrypted");
    let mut out = Writer::default();
    out.object();
    for (name, property) in properties.members() {
        if has_keyword(property) {
            removal.write(property, out.key(&name.as_str()?));
        } else {
            out.member(name, property);
        }
    }
    let mut edits = Edits::default();
    edits.set("properties", out.end_object().take_json());
    Some(edits.json(schema))
}
