//! Writes a request for a provider.

use super::{MISSING_PARAMETERS, PATH, input};
use crate::catalog::ThinkingMode;
use crate::chat::{Effort, Error, Parameters, ToolChoice};
use crate::json::{Json, Writer};
use crate::wire::format::Format;
use crate::wire::input::request_capacity;
use crate::wire::openai::is_strict_schema;
use crate::wire::shared::NO_PARAMETERS;
use crate::wire::{Dropped, Encoded, Encoding};

pub fn write(call: &Encoding) -> Result<Encoded, Error> {
    let Encoding { offering, conversation, parameters, .. } = *call;
    let mut out = Writer::with_capacity(request_capacity(conversation));
    let mut dropped = Dropped::default();
    out.object().field("model", &offering.api_name);
    input::write(call, &mut out, &mut dropped)?;
    write_tools(call, &mut out, &mut dropped);
    out.optional("temperature", parameters.temperature).optional("top_p", parameters.top_p);
    out.optional("max_output_tokens", parameters.max_tokens)
        .optional("top_logprobs", parameters.top_logprobs);
    out.optional("metadata", parameters.metadata.as_ref());
    dropped.lacking(parameters, MISSING_PARAMETERS);
    if let Some(format) = format(parameters, call.schema) {
        out.key("text").object().field("format", format).end_object();
    }
    write_reasoning(call, &mut out);

    // Nothing is stored, so reasoning must come back to be replayed. A model without any rejects the ask.
    let reasons = offering.capabilities.efforts.as_ref().is_none_or(|efforts| !efforts.is_empty());
    let included = [
        reasons.then_some("reasoning.encrypted_content"),
        (parameters.logprobs == Some(true)).then_some("message.output_text.logprobs"),
    ];
    let included: Vec<_> = included.into_iter().flatten().collect();
    out.field("store", false).optional("include", (!included.is_empty()).then_some(included.as_slice()));
    out.optional("stream", call.stream.then_some(true));
    Ok(Encoded { path: PATH.into(), body: out.end_object().take(), dropped: dropped.0, ..Encoded::default() })
}

/// The value of `text.format`.
pub fn format(parameters: &Parameters, schema: Option<&Json>) -> Option<Json> {
    let mut out = Writer::default();
    match Format::of(parameters, schema) {
        Format::Any | Format::Text => return None,
        Format::Verbatim(format) => return Some(format.clone()),
        Format::Json => out.object().field("type", "json_object"),
        Format::Schema(schema) => {
            out.object().field("type", "json_schema").field("name", "output").field("schema", schema);
            out.field("strict", is_strict_schema(schema))
        }
    };
    Some(out.end_object().take_json())
}

fn write_reasoning(call: &Encoding, out: &mut Writer) {
    let effort = call.parameters.effort_level().map(Effort::as_str);
    // Only when asked for: OpenAI refuses summaries to organizations that it has not verified.
    let summary = (call.provider.thinking_mode == Some(Some(ThinkingMode::On))).then_some("auto");
    if let Some(Some(thinking)) = &call.provider.thinking {
        out.field("reasoning", thinking);
    } else if effort.or(summary).is_some() {
        out.key("reasoning").object().optional("effort", effort).optional("summary", summary).end_object();
    }
}

fn write_tools(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) {
    let Encoding { conversation, web_search, .. } = *call;
    if conversation.tools.is_empty() && web_search.is_none() {
        return;
    }
    out.key("tools").array();
    for tool in &conversation.tools {
        out.object().field("type", "function").field("name", &tool.name);
        out.optional("description", tool.description.as_ref());
        out.key("parameters").raw(tool.parameters.as_ref().map_or(NO_PARAMETERS, Json::raw));
        // Left out, it would mean strict, and every optional argument would become required.
        out.field("strict", tool.strict.unwrap_or(false)).end_object();
        if tool.cache.is_some() {
            dropped.add("cache");
        }
    }
    if let Some(search) = web_search {
        out.object().field("type", "web_search").optional("user_location", search.location.as_ref());
        if let Some(domains) = &search.allowed_domains {
            out.key("filters").object().field("allowed_domains", domains).end_object();
        }
        out.optional("external_web_access", search.is_offline.then_some(false)).end_object();
    }
    out.end_array().optional("parallel_tool_calls", conversation.parallel_tool_calls);
    out.optional("max_tool_calls", web_search.and_then(|search| search.max_uses));
    let Some(choice) = &conversation.tool_choice else { return };
    out.key("tool_choice");
    match choice {
        ToolChoice::Auto => out.value("auto"),
        ToolChoice::None => out.value("none"),
        ToolChoice::Required => out.value("required"),
        ToolChoice::Name(name) => out.object().field("type", "function").field("name", name).end_object(),
    };
}
