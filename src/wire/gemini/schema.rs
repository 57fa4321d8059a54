//! Narrows a JSON Schema to the keywords that Gemini's structured output takes.

use crate::json::{Kind, Node, Writer};
use crate::wire::Dropped;

/// Recursion is bounded by the depth limit of the document.
pub fn write(schema: Node, out: &mut Writer, dropped: &mut Dropped) {
    if schema.kind() == Kind::Array {
        out.array();
        schema.items().for_each(|item| write(item, out, dropped));
        out.end_array();
    } else if schema.kind() == Kind::Object {
        let keys = ["$ref", "const", "$defs"].map(|key| schema.get(key).exists());
        out.object();
        schema.members().for_each(|(key, value)| write_keyword(key, value, keys, out, dropped));
        out.end_object();
    } else {
        out.value(schema);
    }
}

fn write_keyword(
    key: Node,
    value: Node,
    [has_ref, has_const, has_defs]: [bool; 3],
    out: &mut Writer,
    dropped: &mut Dropped,
) {
    let name = key.as_str().unwrap_or_default();
    match &*name {
        "$schema" | "$comment" => {}
        "definitions" if !has_defs => write_each(value, out.key("$defs"), dropped),
        // Beside a reference, Gemini takes only keywords that start with `$`.
        _ if has_ref && !name.starts_with('$') => dropped.add(&format!("schema.{name}")),
        "$ref" => {
            out.field("$ref", value.as_str().map(|target| target.replacen("#/definitions/", "#/$defs/", 1)));
        }
        "$defs" | "properties" => write_each(value, out.key(&name), dropped),
        "items" if value.kind() == Kind::Array => write(value, out.key("prefixItems"), dropped),
        "items" | "prefixItems" | "anyOf" | "oneOf" | "additionalProperties" => {
            write(value, out.key(&name), dropped)
        }
        "const" => _ = out.key("enum").array().value(value).end_array(),
        "enum" if has_const => {}
        "$id" | "$anchor" | "type" | "format" | "title" | "description" | "enum" | "minItems"
        | "maxItems" | "minimum" | "maximum" | "required" | "propertyOrdering" => _ = out.member(key, value),
        _ => dropped.add(&format!("schema.{name}")),
    }
}

fn write_each(named: Node, out: &mut Writer, dropped: &mut Dropped) {
    out.object();
    for (name, schema) in named.members() {
        write(schema, out.value(name).literal(":"), dropped);
    }
    out.end_object();
}
