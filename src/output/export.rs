//! The JSON Schema that an example suggests.

use super::markers::Markers;
use super::schema::Types;
use crate::cursor::is_digits;
use crate::json::{Json, Kind, Node, Writer};

pub fn schema_of(example: Node) -> Json {
    let mut out = Writer::default();
    write(example, Markers::default(), &mut out);
    out.take_json()
}

fn write(example: Node, markers: Markers, out: &mut Writer) {
    let shown = (example.is_set() && !markers.unchecked).then(|| Types::of(example));
    out.object();
    if let Some(types) = markers.types.or(shown) {
        let name = types.names().next();
        match markers.optional {
            true => out.field("type", [name, Some("null")].as_slice()),
            false => out.field("type", name),
        };
        let (least, most) = markers.length.unwrap_or((0, usize::MAX));
        let least = least.max(markers.not_empty.into());
        let keyword = match types {
            Types::ARRAY => Some("minItems"),
            Types::STRING => Some("minLength"),
            Types::OBJECT => Some("minProperties"),
            _ => None,
        };
        if let Some(keyword) = keyword.filter(|_| least > 0) {
            out.field(keyword, least);
        }
        out.optional("maxItems", (most < usize::MAX).then_some(most));
        if shown == Some(types) {
            write_contents(example, out);
        }
    }
    out.end_object();
}

fn write_contents(example: Node, out: &mut Writer) {
    if example.kind() == Kind::Array {
        write(example.at(0), Markers::default(), out.key("items"));
    }
    if example.kind() != Kind::Object {
        return;
    }
    let keys: Vec<_> = example.members().filter_map(|(key, value)| Some((key.as_str()?, value))).collect();
    let fields = || keys.iter().map(|(key, value)| (Markers::split(key), *value));
    let is_free_form = fields().all(|((name, _), value)| is_placeholder(name, value))
        || fields().any(|((name, _), _)| is_numbered(name));
    if !is_free_form {
        out.key("properties").object();
        fields().for_each(|((name, markers), value)| write(value, markers, out.key(name)));
        out.end_object().key("required").array();
        for ((name, markers), value) in fields() {
            if !markers.optional && !is_placeholder(name, value) {
                out.value(name);
            }
        }
        out.end_array();
    }
    out.field("additionalProperties", true);
}

fn is_numbered(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["param", "key", "value"].iter().any(|stem| key.strip_prefix(stem).is_some_and(is_digits))
}

fn is_placeholder(key: &str, value: Node) -> bool {
    let key = key.to_ascii_lowercase();
    let text = value.as_str().unwrap_or_default().to_ascii_lowercase();
    let asks_here = |verb: &str| text.split_once(verb).is_some_and(|(_, rest)| rest.contains(" here"));
    ["param", "example", "placeholder", "sample", "dummy", "test"].iter().any(|stem| key.starts_with(stem))
        || ["goes here", "placeholder", "example", "sample value", "uuid"].iter().any(|x| text.contains(x))
        || text.split("value").skip(1).any(|after| after.get(..1).is_some_and(is_digits))
        || asks_here("your ")
        || asks_here("insert ")
}
