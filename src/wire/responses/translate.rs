//! Reads a client's request into neutral form.

use std::rc::Rc;

use super::items;
use crate::catalog::ThinkingMode;
use crate::chat::{Conversation, Effort, EffortSetting, Parameters, Protocol, ResponseFormat, ToolChoice};
use crate::json::{Kind, Node, Problem};
use crate::wire::openai::{named_models, read_effort};
use crate::wire::shared::{given, required_string};
use crate::wire::tools::ToolName;
use crate::wire::translation::read_tool_mode;
use crate::wire::{Head, Translation};

/// Each names something that only the provider which stored it has.
const HELD_CONTEXT: [&str; 3] = ["previous_response_id", "conversation", "prompt"];
const READ: &[&str] = &[
    "model",
    "stream",
    "stream_options",
    "input",
    "instructions",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "temperature",
    "top_p",
    "max_output_tokens",
    "top_logprobs",
    "metadata",
    "reasoning",
    "text",
    "include",
    "store",
    "background",
];

pub fn read_head(body: Node) -> Result<Head, Problem> {
    let format = body.get("text").get("format").get("type");
    let parameters = Parameters {
        temperature: body.get("temperature").optional()?,
        top_p: body.get("top_p").optional()?,
        max_tokens: body.get("max_output_tokens").optional()?,
        top_logprobs: body.get("top_logprobs").optional()?,
        effort: read_effort(body.get("reasoning").get("effort"))?.map(EffortSetting),
        response_format: format.is("json_object").then_some(ResponseFormat::Json),
        metadata: given(body.get("metadata")),
        ..Parameters::default()
    };
    Ok(Head { parameters, choices: None, provider_fallbacks: named_models(body, Protocol::OpenAiResponses) })
}

pub fn read(body: Node) -> Result<Translation, Problem> {
    let mut translation = Translation::with_tools(body, Protocol::OpenAiResponses)?;
    let messages = items::read(body, &mut translation)?;
    let tool_choice = read_tool_choice(body.get("tool_choice"), &mut translation)?;
    let parallel_tool_calls = body.get("parallel_tool_calls").optional()?;
    let tools = translation.tools.offered();
    translation.conversation = Rc::new(Conversation { messages, tools, tool_choice, parallel_tool_calls });
    read_settings(body, &mut translation);
    Ok(translation)
}

fn read_settings(body: Node, notes: &mut Translation) {
    for key in HELD_CONTEXT.into_iter().filter(|key| body.get(key).is_set()) {
        notes.held_context = true;
        notes.refuse(&format!("`{key}` (send the whole conversation as `input`)"));
    }
    if body.get("background").as_bool() == Some(true) {
        notes.unbounded = Some("a background response is billed after the call has ended".into());
        notes.refuse("`background`");
    }
    if body.get("plugins").at(0).exists() {
        notes.refuse("`plugins`");
    }
    let (reasoning, text) = (body.get("reasoning"), body.get("text"));
    let format = text.get("format");
    notes.schema = given(format.get("schema")).filter(|_| format.get("type").is("json_schema"));
    let wants_summary =
        reasoning.get("summary").is_set() && !reasoning.get("effort").is(Effort::None.as_str());
    notes.thinking = wants_summary.then_some(ThinkingMode::On);

    notes.dropped.unknown(body, "", READ);
    notes.dropped.unknown(reasoning, "reasoning.", &["effort", "summary"]);
    notes.dropped.unknown(text, "text.", &["format"]);
    notes.dropped.unknown(format, "text.format.", &["type", "name", "schema", "strict"]);
    if body.get("store").as_bool() == Some(true) {
        notes.dropped.add("store");
    }
    if body.get("include").items().any(|included| !included.is("reasoning.encrypted_content")) {
        notes.dropped.add("include");
    }
}

fn read_tool_choice(choice: Node, notes: &mut Translation) -> Result<Option<ToolChoice>, Problem> {
    if choice.kind() != Kind::Object {
        return match read_tool_mode(choice) {
            None if choice.is_set() => Err(Problem::expected(choice, "auto, none, required or a tool")),
            mode => Ok(mode),
        };
    }
    let kind = required_string(choice, "type")?;
    if kind == "function" || kind == "custom" {
        return Ok(Some(notes.force(&ToolName::read(choice)?)));
    }
    if notes.tools.provider_tool(&kind).is_some() {
        return Ok(Some(notes.force(&ToolName::plain(&kind))));
    }
    notes.refuse(&format!("a `tool_choice` of type `{kind:.60}`"));
    Ok(None)
}
