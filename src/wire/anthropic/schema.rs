//! Narrows a JSON Schema to what Anthropic's structured output takes.

use crate::json::{Json, Kind, Node, Writer};

const FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];

/// The schema with its objects closed, and with each constraint that cannot be enforced moved into a
/// description, so the answer must still be validated. None if closing it would forbid the answers
/// that it asks for, as with a free-form map or a value of any type.
pub fn strict_schema(schema: &Json) -> Option<Json> {
    let mut out = Writer::with_capacity(schema.raw().len());
    narrow(schema.document().ok()?.root(), &mut out, &mut false).map(|()| out.take_json())
}

/// Whether [`strict_schema`] leaves a constraint unenforced.
pub fn relaxes(schema: &Json) -> bool {
    let mut relaxed = false;
    schema
        .document()
        .is_ok_and(|schema| narrow(schema.root(), &mut Writer::default(), &mut relaxed).is_some())
        && relaxed
}

fn narrow(schema: Node, out: &mut Writer, relaxed: &mut bool) -> Option<()> {
    let kind = schema.get("type");
    let is_primitive = |value: Node| !matches!(value.kind(), Kind::Object | Kind::Array);
    let is_object = kind.is("object") || kind.items().any(|kind| kind.is("object"));
    let is_map = !schema.get("properties").members().any(|_| true)
        && schema.get("additionalProperties").as_bool() != Some(false);
    let is_typed = ["type", "$ref", "anyOf", "oneOf", "allOf", "enum", "const"]
        .iter()
        .any(|key| schema.get(key).exists());
    if !is_typed || (is_object && (is_map || schema.get("additionalProperties").members().any(|_| true))) {
        return None;
    }
    let mut described = Vec::new();
    out.object();
    for (key, value) in schema.members() {
        match key.as_str()?.as_ref() {
            "properties" | "$defs" | "definitions" => {
                out.value(key).literal(":").object();
                value
                    .members()
                    .try_for_each(|(name, inner)| narrow(inner, out.value(name).literal(":"), relaxed))?;
                out.end_object();
            }
            "items" => narrow(value, out.key("items"), relaxed)?,
            name @ ("anyOf" | "allOf" | "oneOf") if name != "oneOf" || !schema.get("anyOf").exists() => {
                out.key(if name == "allOf" { name } else { "anyOf" }).array();
                value.items().try_for_each(|inner| narrow(inner, out, relaxed))?;
                out.end_array();
            }
            "description" | "additionalProperties" | "$schema" => {}
            name => {
                let is_enforced = match name {
                    "type" | "$ref" | "title" | "required" => true,
                    "enum" => value.items().all(is_primitive),
                    "const" => is_primitive(value),
                    "format" => FORMATS.iter().any(|format| value.is(format)),
                    "minItems" => matches!(value.as_u64(), Some(0 | 1)),
                    _ => false,
                };
                if is_enforced {
                    out.member(key, value);
                } else {
                    described.push(format!("{name}: {}", value.raw()))
                }
            }
        }
    }
    *relaxed |= !described.is_empty();
    let constraints = (!described.is_empty()).then(|| format!("{{{}}}", described.join(", ")));
    let description: Vec<_> = schema.get("description").as_string().into_iter().chain(constraints).collect();
    out.optional("description", (!description.is_empty()).then(|| description.join("\n\n")));
    out.optional("additionalProperties", is_object.then_some(false)).end_object();
    Some(())
}
