//! Values as the caller's own JSON parser will see them.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::decimal::Decimal;
use crate::json::{Kind, Node, Writer};

/// An object's keys and values by name. Of a repeated key, the last counts, as in `JSON.parse`.
pub fn members_of(object: Node<'_>) -> IndexMap<Cow<'_, str>, (Node<'_>, Node<'_>)> {
    let mut members = IndexMap::with_capacity(object.members().count());
    members.extend(object.members().map(|member| (member.0.as_str().unwrap_or_default(), member)));
    members
}

/// The same text for equal values, whatever their key order, escapes and number spelling.
pub fn canonical(value: Node) -> String {
    let mut out = Writer::default();
    write(value, &mut out);
    out.take()
}

fn write(value: Node, out: &mut Writer) {
    match value.kind() {
        Kind::Number => out.raw(&Decimal::parse(value.raw()).canonical()),
        Kind::String => out.value(value.as_str().as_deref()),
        Kind::Array => {
            out.array();
            value.items().for_each(|item| write(item, out));
            out.end_array()
        }
        Kind::Object => {
            let members = members_of(value);
            let mut sorted = Vec::from_iter(&members);
            sorted.sort_by_key(|(name, _)| *name);
            out.object();
            sorted.into_iter().for_each(|(name, (_, member))| write(*member, out.key(name)));
            out.end_object()
        }
        _ => out.value(value),
    };
}
