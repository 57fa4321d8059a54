//! Writes everything in a Converse request but its messages.

use super::{Family, offers_tools, write_cache_point};
use crate::catalog::ThinkingMode;
use crate::chat::{Effort, ToolChoice};
use crate::json::{Json, Node, Writer};
use crate::wire::anthropic::{claude_format, report_unsupported, thinking_field, tool_schema};
use crate::wire::format::Format;
use crate::wire::shared::default_max_tokens;
use crate::wire::{Dropped, Encoding};

const MOST_METADATA_ENTRIES: usize = 16;
const LONGEST_METADATA_TEXT: usize = 256;

pub fn write(call: &Encoding, family: Family, out: &mut Writer, dropped: &mut Dropped) {
    let parameters = call.parameters;
    // What Converse has no field for goes to the model in its maker's own words.
    let mut own = Writer::default();
    own.object();
    // Left unset, Claude's limit here is far below the model's, and may be below its thinking budget.
    let needs_room = call.offering.capabilities.max_output_tokens.is_some()
        || call.provider.thinking_mode == Some(Some(ThinkingMode::On));
    let fallback = (family == Family::Claude && needs_room).then(|| default_max_tokens(call.offering));
    let max_tokens = parameters.max_tokens.or(fallback);
    let effort = write_thinking(call, family, max_tokens.unwrap_or_default(), &mut own, dropped);
    write_tools(call, family, out, &mut own, dropped);

    let stops = parameters.stops();
    let takes_stops = !matches!(family, Family::GptOss | Family::Gpt);
    out.key("inferenceConfig").object().optional("maxTokens", max_tokens);
    out.optional("temperature", parameters.temperature).optional("topP", parameters.top_p);
    out.optional("stopSequences", stops.filter(|_| takes_stops)).end_object();
    match (family, parameters.top_k) {
        (_, None) => {}
        (Family::Claude | Family::Mistral, Some(top_k)) => _ = own.field("top_k", top_k),
        (Family::Nova, Some(top_k)) => {
            _ = own.key("inferenceConfig").object().field("topK", top_k).end_object()
        }
        _ => dropped.add("top_k"),
    }
    if family == Family::Claude && stops.is_some() {
        out.key("additionalModelResponseFieldPaths").raw(r#"["/stop_sequence","/delta/stop_sequence"]"#);
    }
    report_unsupported(parameters, dropped);
    dropped.lacking(parameters, if takes_stops { &[] } else { &["stop"] });

    let format = text_format(call, dropped);
    if effort.is_some() || format.is_some() {
        out.key("outputConfig").object().optional("textFormat", format);
        out.optional("effort", effort.map(Effort::as_str)).end_object();
    }
    if let Some(metadata) = parameters.metadata.as_ref().and_then(|metadata| metadata.document().ok()) {
        if is_request_metadata(metadata.root()) {
            out.field("requestMetadata", metadata.root());
        } else {
            dropped.add("metadata");
        }
    }
    let own = own.end_object().take_json();
    out.optional("additionalModelRequestFields", (own.raw() != "{}").then_some(own));
}

/// Returns the effort if it goes in Converse's own field.
fn write_thinking(
    call: &Encoding,
    family: Family,
    max_tokens: u64,
    own: &mut Writer,
    dropped: &mut Dropped,
) -> Option<Effort> {
    let asked = call.parameters.effort_level();
    let effort = match call.provider.thinking_mode.flatten() {
        Some(ThinkingMode::Off) => Some(Effort::None),
        Some(ThinkingMode::On) => asked.or(Some(Effort::Medium)),
        None => asked,
    };
    let raw = call.provider.thinking.as_ref().and_then(Option::as_ref);
    let level = |effort: Effort| effort.clamp(Effort::Low, Effort::High).as_str();
    match (family, raw, effort) {
        (Family::Claude, ..) => _ = own.optional("thinking", thinking_field(call, max_tokens, dropped)),
        (Family::Nova, Some(raw), _) => _ = own.field("reasoningConfig", raw),
        (Family::Gpt, Some(raw), _) => _ = own.field("reasoning", raw),
        (_, Some(raw), _) => _ = own.field("thinking", raw),
        (_, None, None) | (Family::Nova, None, Some(Effort::None)) => {}
        (Family::Nova, None, Some(_)) if call.offering.capabilities.efforts == Some(Vec::new()) => {
            dropped.add("thinking")
        }
        (Family::Nova, None, Some(effort)) => {
            own.key("reasoningConfig").object().field("type", "enabled");
            own.field("maxReasoningEffort", level(effort)).end_object();
        }
        (Family::Gpt, None, Some(effort)) => {
            _ = own.key("reasoning").object().field("effort", effort.as_str()).end_object()
        }
        (Family::GptOss, None, Some(effort)) => {
            own.field("reasoning_effort", level(effort));
            if effort == Effort::None {
                dropped.add("thinking");
            }
        }
        (Family::Mistral | Family::Other, None, _) if effort != asked || asked == Some(Effort::None) => {
            dropped.add("thinking")
        }
        (Family::Mistral | Family::Other, ..) => {}
    }
    let has_own_field = matches!(family, Family::Nova | Family::Gpt | Family::GptOss);
    asked.filter(|effort| !has_own_field && *effort != Effort::None).map(|effort| effort.max(Effort::Low))
}

fn write_tools(call: &Encoding, family: Family, out: &mut Writer, own: &mut Writer, dropped: &mut Dropped) {
    let conversation = call.conversation;
    if !offers_tools(conversation) {
        return;
    }
    out.key("toolConfig").object().key("tools").array();
    for tool in &conversation.tools {
        let (schema, is_strict) = tool_schema(tool, call.offering, dropped);
        out.object().key("toolSpec").object().field("name", &tool.name);
        out.optional("description", tool.description.as_ref().filter(|text| !text.is_empty()));
        out.key("inputSchema").object().field("json", schema).end_object();
        out.optional("strict", is_strict.then_some(true)).end_object().end_object();
        write_cache_point(tool.cache, family == Family::Claude, out, dropped);
    }
    out.end_array();

    let (kind, name) = match &conversation.tool_choice {
        Some(ToolChoice::Required) => ("any", None),
        Some(ToolChoice::Name(name)) => ("tool", Some(name)),
        _ => ("auto", None),
    };
    let is_serial = conversation.parallel_tool_calls == Some(false);
    if is_serial && family == Family::Claude {
        own.key("tool_choice").object().field("type", kind).optional("name", name);
        own.field("disable_parallel_tool_use", true).end_object();
    } else if kind != "auto" {
        // `auto` is the default, and some models reject any choice at all.
        out.key("toolChoice").object().key(kind).object().optional("name", name).end_object().end_object();
    }
    if is_serial && family != Family::Claude {
        dropped.add("parallel_tool_calls");
    }
    out.end_object();
}

fn text_format(call: &Encoding, dropped: &mut Dropped) -> Option<Json> {
    let schema = match claude_format(call.parameters, call.schema, dropped) {
        Format::Verbatim(format) => return Some(format.clone()),
        Format::Schema(schema) => schema,
        Format::Any | Format::Text | Format::Json => return None,
    };
    let mut out = Writer::default();
    out.object().field("type", "json_schema").key("structure").object().key("jsonSchema").object();
    out.field("name", "output").field("schema", schema.raw());
    Some(out.end_object().end_object().end_object().take_json())
}

/// Bedrock rejects the whole request over one entry that is not short, plain text.
fn is_request_metadata(metadata: Node) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b" :_@$#=/+,-.".contains(&byte);
    let is_plain = |text: Node| {
        text.as_str().is_some_and(|text| text.len() <= LONGEST_METADATA_TEXT && text.bytes().all(is_allowed))
    };
    (1..=MOST_METADATA_ENTRIES).contains(&metadata.members().count())
        && metadata.members().all(|(key, value)| is_plain(key) && !key.is("") && is_plain(value))
}
