//! A client's request in neutral form, and what the three client protocols' readers share.

use std::rc::Rc;

use super::Dropped;
use super::cache::read_cache_control;
use super::stored::folded;
use super::tools::{ToolName, Toolbox, definitions};
use crate::catalog::ThinkingMode;
use crate::chat::{Content, Conversation, Message, Part, Protocol, ToolChoice};
use crate::json::{Json, Node, Problem};

/// With what did not fit in that form.
#[derive(Default)]
pub struct Translation {
    pub conversation: Rc<Conversation>,
    pub tools: Toolbox,
    /// The type of the provider's own tool that the model must use.
    pub forced_provider_tool: Option<String>,
    /// The JSON Schema of the client's structured output.
    pub schema: Option<Json>,
    pub thinking: Option<ThinkingMode>,
    pub dropped: Dropped,
    /// Something that only this protocol has and that would change the answer, such as "`n` above 1".
    pub uncarried: Option<String>,
    /// The request refers to context that the provider holds.
    pub held_context: bool,
    /// Something outside the conversation asks for a long-lived cache entry.
    pub long_cache: bool,
    /// Why the cost has no bound.
    pub unbounded: Option<String>,
}

impl Translation {
    /// Starts with the tools, since the messages refer to them.
    pub fn with_tools(body: Node, protocol: Protocol) -> Result<Self, Problem> {
        let mut translation = Self::default();
        translation.tools = Toolbox::read(body, protocol, &mut translation.dropped)?;
        if let Some(kind) = translation.tools.built_in.take() {
            translation.refuse(&format!("the tool type `{kind:.60}`"));
        }
        Ok(translation)
    }

    /// Reads a tool choice that names one tool.
    pub fn force(&mut self, name: &ToolName) -> ToolChoice {
        let name = self.tools.load(name);
        match self.tools.provider_tool(&name) {
            Some(tool) => {
                self.forced_provider_tool = Some(tool.name.clone());
                ToolChoice::Required
            }
            None => ToolChoice::Name(name),
        }
    }

    /// Leaves out the record of a tool that the provider ran. What the model made of it is in the text
    /// that follows.
    pub fn skip_provider_step(&mut self, step: Node, kind: &str) {
        self.dropped.add(kind);
        self.held_context |= refers_elsewhere(step);
    }

    /// Notes something that no other protocol can carry. The first one is reported.
    pub fn refuse(&mut self, what: &str) {
        self.uncarried.get_or_insert_with(|| what.into());
    }

    /// Keeps a block that only `protocol` knows.
    pub fn native(&mut self, block: Node, protocol: Protocol) -> Part {
        self.foreign_block(block, &format!("content of type {:.60}", block.get("type").raw()));
        Content::Native { protocol, block: block.as_json().unwrap_or_default() }.into()
    }

    /// Notes content that has no neutral form. Media or results that it only refers to would escape a
    /// budget's count.
    pub fn foreign_block(&mut self, block: Node, what: &str) {
        self.refuse(what);
        self.held_context |= refers_elsewhere(block);
    }

    /// Notes the fields that can raise the cost in any protocol.
    pub(super) fn note_costly_fields(&mut self, body: Node, protocol: Protocol) {
        if let Some(key) = limit_override(body).or_else(|| foreign_limit(body, protocol)) {
            self.unbounded = Some(format!("`{key}` can override or exceed the token limit"));
        }
        self.long_cache = body.get("prompt_cache_options").get("ttl").is("12h")
            || definitions(body, protocol).any(|tool| tool.get("cache_control").get("ttl").is("1h"));
    }

    /// Applies a request's own `cache_control`, which marks wherever the conversation ends.
    pub fn mark_last_part(messages: &mut [Message], marker: Node) {
        if let Some(last) = messages.last_mut().and_then(|message| message.content.last_mut()) {
            last.cache = last.cache.max(read_cache_control(marker));
        }
    }
}

fn refers_elsewhere(value: Node) -> bool {
    let is_reference = |key: Node| {
        let key = folded(&key.as_str().unwrap_or_default());
        ["source", "url", "fileid"].iter().any(|end| key.ends_with(end)) || key.contains("encrypted")
    };
    value.items().any(refers_elsewhere)
        || value.members().any(|(key, inner)| is_reference(key) || refers_elsewhere(inner))
}

/// A field that makes some server, in any protocol, spend more than the token limit says.
fn limit_override(body: Node) -> Option<&'static str> {
    const FIELDS: [&str; 12] = [
        "search_parameters",
        "plugins",
        "preset",
        "prediction",
        "best_of",
        "n_cmpl",
        "n_predict",
        "num_predict",
        "max_new_tokens",
        "options",
        "sampling_params",
        "extra_body",
    ];
    FIELDS.into_iter().find(|key| body.get(key).if_set().is_some_and(|value| value.raw() != "[]"))
}

/// Another protocol's token limit or count of choices, which a server that speaks both may prefer.
fn foreign_limit(body: Node, protocol: Protocol) -> Option<&'static str> {
    let foreign: &[_] = match protocol {
        Protocol::Anthropic => &["max_completion_tokens", "max_output_tokens", "n"],
        Protocol::OpenAiResponses => &["max_tokens", "max_completion_tokens", "n"],
        _ => &["max_output_tokens"],
    };
    foreign.iter().copied().find(|key| body.get(key).is_set())
}

/// A tool choice that names no tool, in any protocol's word for it.
pub fn read_tool_mode(word: Node) -> Option<ToolChoice> {
    match &*word.as_str()? {
        "auto" => Some(ToolChoice::Auto),
        "none" => Some(ToolChoice::None),
        "required" | "any" => Some(ToolChoice::Required),
        _ => None,
    }
}
