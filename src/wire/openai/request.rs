//! Writes a request for a provider.

use super::{PATH, messages};
use crate::catalog::{Offering, ProviderSettings};
use crate::chat::{Conversation, Effort, Error, Parameters, ToolChoice};
use crate::json::{Json, Kind, Node, ToJson, Writer};
use crate::wire::cache::write_cache_control;
use crate::wire::format::Format;
use crate::wire::input::request_capacity;
use crate::wire::{Dropped, Encoded, Encoding};

pub fn encode(call: &Encoding) -> Result<Encoded, Error> {
    let Encoding { offering, conversation, parameters, provider, .. } = *call;
    let dialect = &offering.vendor.dialect;
    let mut dropped = Dropped::default();
    let mut out = Writer::with_capacity(request_capacity(conversation));
    out.object().field("model", &offering.api_name).key("messages");
    messages::write(conversation, offering, &mut out, &mut dropped)?;
    write_tools(conversation, offering, &mut out, &mut dropped);
    out.optional(limit_key(provider), parameters.max_tokens);
    out.optional("response_format", response_format(parameters, call.schema));
    out.optional("thinking", provider.thinking.as_ref().and_then(Option::as_ref));
    for (key, value) in plain_fields(parameters) {
        match (dialect.spelling(key), value) {
            (Some(key), value) => _ = out.optional(key, value),
            (None, Some(_)) => dropped.add(key),
            (None, None) => {}
        }
    }
    if call.stream {
        out.field("stream", true);
        if let Some(key) = dialect.spelling("stream_options") {
            out.key(key).raw(r#"{"include_usage":true}"#);
        }
    }
    Ok(Encoded { path: PATH.into(), headers: Vec::new(), body: out.end_object().take(), dropped: dropped.0 })
}

pub fn limit_key(provider: &ProviderSettings) -> &'static str {
    if provider.legacy_max_tokens == Some(true) { "max_tokens" } else { "max_completion_tokens" }
}

/// The parameters that are one field each.
pub fn plain_fields(parameters: &Parameters) -> [(&'static str, Option<Json>); 12] {
    fn json(value: Option<impl ToJson>) -> Option<Json> {
        value.map(|value| Writer::default().value(value).take_json())
    }

    [
        ("temperature", json(parameters.temperature)),
        ("top_p", json(parameters.top_p)),
        ("top_k", json(parameters.top_k)),
        ("min_p", json(parameters.min_p)),
        ("frequency_penalty", json(parameters.frequency_penalty)),
        ("presence_penalty", json(parameters.presence_penalty)),
        ("seed", json(parameters.seed)),
        ("logprobs", json(parameters.logprobs)),
        ("top_logprobs", json(parameters.top_logprobs)),
        ("stop", json(parameters.stops())),
        ("reasoning_effort", json(parameters.effort_level().map(Effort::as_str))),
        ("metadata", parameters.metadata.clone()),
    ]
}

fn write_tools(conversation: &Conversation, offering: &Offering, out: &mut Writer, dropped: &mut Dropped) {
    if conversation.tools.is_empty() {
        return;
    }
    let dialect = &offering.vendor.dialect;
    out.key("tools").array();
    for tool in &conversation.tools {
        out.object().field("type", "function").key("function").object().field("name", &tool.name);
        out.optional("description", tool.description.as_ref())
            .optional("parameters", tool.parameters.as_ref());
        out.optional("strict", tool.strict).end_object();
        match tool.cache {
            Some(ttl) if dialect.cache_control == Some(true) => write_cache_control(ttl, out),
            Some(_) => dropped.add("cache"),
            None => {}
        }
        out.end_object();
    }
    out.end_array();
    match &conversation.tool_choice {
        None => &mut *out,
        Some(ToolChoice::Auto) => out.field("tool_choice", "auto"),
        Some(ToolChoice::None) => out.field("tool_choice", "none"),
        Some(ToolChoice::Required) => {
            out.field("tool_choice", dialect.required_tool_choice.as_deref().unwrap_or("required"))
        }
        Some(ToolChoice::Name(name)) => {
            out.key("tool_choice").object().field("type", "function");
            out.key("function").object().field("name", name).end_object().end_object()
        }
    };
    match dialect.spelling("parallel_tool_calls") {
        Some(key) => _ = out.optional(key, conversation.parallel_tool_calls),
        None if conversation.parallel_tool_calls.is_some() => dropped.add("parallel_tool_calls"),
        None => {}
    }
}

pub fn response_format(parameters: &Parameters, schema: Option<&Json>) -> Option<Json> {
    let mut out = Writer::default();
    match Format::of(parameters, schema) {
        Format::Any => return None,
        Format::Verbatim(format) => return Some(format.clone()),
        Format::Text => out.raw(r#"{"type":"text"}"#),
        Format::Json => out.raw(r#"{"type":"json_object"}"#),
        Format::Schema(schema) => {
            out.object().field("type", "json_schema").key("json_schema").object().field("name", "output");
            out.optional("strict", is_strict_schema(schema).then_some(true));
            out.field("schema", schema).end_object().end_object()
        }
    };
    Some(out.take_json())
}

/// Whether OpenAI's strict mode accepts the schema as it is.
pub fn is_strict_schema(schema: &Json) -> bool {
    schema.document().is_ok_and(|schema| schema.root().get("type").is("object") && is_strict(schema.root()))
}

fn is_strict(schema: Node) -> bool {
    const FORMATS: [&str; 9] =
        ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
    let keywords_fit = schema.members().all(|(key, value)| match key.as_str().unwrap_or_default().as_ref() {
        "properties" | "$defs" | "definitions" => value.members().all(|(_, inner)| is_strict(inner)),
        "items" => is_strict(value),
        "anyOf" => value.items().all(is_strict),
        "format" => FORMATS.iter().any(|format| value.is(format)),
        "$ref" => schema.members().nth(1).is_none(),
        "type"
        | "required"
        | "additionalProperties"
        | "enum"
        | "const"
        | "title"
        | "description"
        | "$schema"
        | "pattern"
        | "minimum"
        | "maximum"
        | "exclusiveMinimum"
        | "exclusiveMaximum"
        | "multipleOf"
        | "minItems"
        | "maxItems" => true,
        _ => false,
    });
    let kind = schema.get("type");
    let may_be = |name| kind.is(name) || kind.items().any(|kind| kind.is(name));
    let is_closed = || {
        schema.get("additionalProperties").as_bool() == Some(false)
            && schema.get("properties").kind() == Kind::Object
            && schema.get("properties").members().count() == schema.get("required").items().count()
    };
    keywords_fit
        && (kind.exists() || schema.get("anyOf").exists() || schema.get("$ref").exists())
        && (!may_be("object") || is_closed())
        && (!may_be("array") || schema.get("items").exists())
}
