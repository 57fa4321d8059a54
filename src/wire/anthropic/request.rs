//! Writes a request for a provider.

use super::{PATH, messages};
use crate::catalog::{Offering, ThinkingMode};
use crate::chat::{Effort, Error, Parameters, Tool, ToolChoice};
use crate::json::{Json, Writer};
use crate::wire::cache::write_cache_control;
use crate::wire::format::Format;
use crate::wire::input::request_capacity;
use crate::wire::schema::{Target, narrow};
use crate::wire::shared::{NO_PARAMETERS, default_max_tokens};
use crate::wire::{Dropped, Encoded, Encoding};

pub const VERSION_HEADER: &str = "anthropic-version";
/// What the official SDK sends. From this version on, sampling parameters are rejected on every model.
pub const VERSION: &str = "2026-10-21";
const SAMPLING_VERSION: &str = "2023-06-01";
pub const LEAST_THINKING_BUDGET: u64 = 1024;

pub fn encode(call: &Encoding) -> Result<Encoded, Error> {
    let Encoding { offering, conversation, parameters, .. } = *call;
    let max_tokens = parameters.max_tokens.unwrap_or_else(|| default_max_tokens(offering));
    let mut dropped = Dropped::default();
    let mut out = Writer::with_capacity(request_capacity(conversation));
    out.object().field("model", &offering.api_name).field("max_tokens", max_tokens);
    messages::write(call, &mut out, &mut dropped)?;
    write_tools(call, &mut out, &mut dropped);
    out.optional("temperature", parameters.temperature).optional("top_p", parameters.top_p);
    out.optional("top_k", parameters.top_k).optional("stop_sequences", parameters.stops());
    out.optional("thinking", thinking_field(call, max_tokens, &mut dropped));
    let effort = effort(parameters);
    let format = output_format(parameters, call.schema, &mut dropped);
    if effort.is_some() || format.is_some() {
        out.key("output_config").object().optional("effort", effort.map(Effort::as_str));
        out.optional("format", format).end_object();
    }
    out.optional("metadata", metadata(parameters, &mut dropped))
        .optional("stream", call.stream.then_some(true));
    report_unsupported(parameters, &mut dropped);
    let headers = vec![(VERSION_HEADER, version_for(parameters).into())];
    Ok(Encoded { path: PATH.into(), headers, body: out.end_object().take(), dropped: dropped.0 })
}

pub fn version_for(parameters: &Parameters) -> &'static str {
    let samples =
        parameters.temperature.is_some() || parameters.top_p.is_some() || parameters.top_k.is_some();
    if samples { SAMPLING_VERSION } else { VERSION }
}

/// Effort `none` is not a level here: it turns thinking off.
pub fn effort(parameters: &Parameters) -> Option<Effort> {
    parameters.effort_level().filter(|effort| *effort != Effort::None).map(|effort| effort.max(Effort::Low))
}

pub fn metadata(parameters: &Parameters, dropped: &mut Dropped) -> Option<Json> {
    let metadata = parameters.metadata.as_ref()?.document().ok()?;
    dropped.unknown(metadata.root(), "metadata.", &["user_id"]);
    let user = metadata.root().get("user_id").if_set()?;
    Some(Writer::default().object().field("user_id", user).end_object().take_json())
}

pub fn report_unsupported(parameters: &Parameters, dropped: &mut Dropped) {
    dropped.lacking(
        parameters,
        &["min_p", "frequency_penalty", "presence_penalty", "seed", "logprobs", "top_logprobs"],
    );
}

pub fn output_format(parameters: &Parameters, schema: Option<&Json>, dropped: &mut Dropped) -> Option<Json> {
    match claude_format(parameters, schema, dropped) {
        Format::Verbatim(format) => Some(format.clone()),
        Format::Schema(schema) => Some(
            Writer::default()
                .object()
                .field("type", "json_schema")
                .field("schema", schema)
                .end_object()
                .take_json(),
        ),
        Format::Any | Format::Text | Format::Json => None,
    }
}

/// Reports JSON mode, which Claude lacks.
pub fn claude_format<'a>(
    parameters: &'a Parameters,
    schema: Option<&'a Json>,
    dropped: &mut Dropped,
) -> Format<'a> {
    let format = Format::of(parameters, schema);
    if matches!(format, Format::Json) {
        dropped.add("response_format");
    }
    format
}

/// A tool's parameters, and whether they can be enforced. Reports a strict tool whose cannot.
pub fn tool_schema(tool: &Tool, offering: &Offering, dropped: &mut Dropped) -> (Json, bool) {
    let schema = tool.parameters.as_ref().filter(|schema| schema.raw() != "{}");
    if tool.strict == Some(true) {
        let most_optional_keys = offering.capabilities.max_optional_keys.unwrap_or(u32::MAX);
        match schema.and_then(|schema| narrow(schema, Target::Claude { most_optional_keys })) {
            Some(strict) => return (strict.schema, true),
            None => dropped.add("tools[].strict"),
        }
    }
    (schema.cloned().unwrap_or_else(|| Writer::default().raw(NO_PARAMETERS).take_json()), false)
}

/// The `thinking` object for a Claude model. Reports `thinking` if the model cannot do as asked.
pub fn thinking_field(call: &Encoding, max_tokens: u64, dropped: &mut Dropped) -> Option<Json> {
    if let Some(Some(raw)) = &call.provider.thinking {
        return Some(raw.clone());
    }
    let effort = call.parameters.effort_level();
    let mode = call
        .provider
        .thinking_mode
        .flatten()
        .or((effort == Some(Effort::None)).then_some(ThinkingMode::Off))?;
    let is_forced = call.conversation.tool_choice.as_ref().is_some_and(ToolChoice::is_forced);
    let types = call.offering.capabilities.thinking_types.as_ref();
    let takes = |kind: &str| types.is_none_or(|types| types.iter().any(|known| known == kind));
    let mut out = Writer::default();
    match mode {
        ThinkingMode::Off if takes("disabled") => out.raw(r#"{"type":"disabled"}"#),
        ThinkingMode::On
            if takes("adaptive") && call.offering.capabilities.summary_on_request == Some(true) =>
        {
            out.raw(r#"{"type":"adaptive","display":"summarized"}"#)
        }
        ThinkingMode::On if takes("adaptive") => out.raw(r#"{"type":"adaptive"}"#),
        ThinkingMode::On if takes("enabled") && max_tokens > LEAST_THINKING_BUDGET && !is_forced => {
            let wanted = match effort.unwrap_or(Effort::Medium) {
                Effort::None | Effort::Minimal | Effort::Low => 2048,
                Effort::Medium => 8192,
                Effort::High => 16384,
                Effort::XHigh | Effort::Max => 32768,
            };
            let budget = wanted.min(max_tokens / 2).max(LEAST_THINKING_BUDGET);
            out.object().field("type", "enabled").field("budget_tokens", budget).end_object()
        }
        _ => {
            dropped.add("thinking");
            return None;
        }
    };
    Some(out.take_json())
}

fn write_tools(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) {
    let Encoding { offering, conversation, web_search, .. } = *call;
    if conversation.tools.is_empty() && web_search.is_none() {
        return;
    }
    out.key("tools").array();
    for tool in &conversation.tools {
        let (schema, is_strict) = tool_schema(tool, offering, dropped);
        out.object().field("name", &tool.name).optional("description", tool.description.as_ref());
        out.field("input_schema", schema).optional("strict", is_strict.then_some(true));
        if let Some(ttl) = tool.cache {
            write_cache_control(ttl, out);
        }
        out.end_object();
    }
    if let Some(search) = web_search {
        out.object().field("type", "web_search_20250305").field("name", "web_search");
        out.optional("max_uses", search.max_uses).optional("user_location", search.location.as_ref());
        out.optional("allowed_domains", search.allowed_domains.as_ref());
        out.optional("blocked_domains", search.blocked_domains.as_ref()).end_object();
    }
    out.end_array();
    let is_serial = conversation.parallel_tool_calls == Some(false);
    let Some(choice) = conversation.tool_choice.as_ref().or(is_serial.then_some(&ToolChoice::Auto)) else {
        return;
    };
    out.key("tool_choice").object();
    match choice {
        ToolChoice::Auto => out.field("type", "auto"),
        ToolChoice::None => out.field("type", "none"),
        ToolChoice::Required => out.field("type", "any"),
        ToolChoice::Name(name) => out.field("type", "tool").field("name", name),
    };
    out.optional("disable_parallel_tool_use", (is_serial && *choice != ToolChoice::None).then_some(true))
        .end_object();
}
