//! What an audit event says of a change.

use indexmap::IndexSet;
use serde::Serialize;

use crate::json::{Document, Node, encode};

/// Each member that differs, as `ceilingUsd from 5 to 10`. Both values must be objects.
pub(super) fn describe<T: Serialize>(before: &T, after: &T) -> String {
    let (Ok(before), Ok(after)) = (Document::parse(encode(before)), Document::parse(encode(after))) else {
        return "changed".into();
    };
    let members = after.root().members().chain(before.root().members());
    let names: IndexSet<_> = members.filter_map(|(name, _)| name.as_string()).collect();
    let mut changes = Vec::new();
    for name in names {
        let old = shown(before.root().get(&name));
        let new = shown(after.root().get(&name));
        if old != new {
            changes.push(format!("{name} from {old:.200} to {new:.200}"));
        }
    }
    if changes.is_empty() { "nothing changed".into() } else { changes.join(", ") }
}

fn shown(value: Node<'_>) -> &str {
    value.if_set().map_or("none", |value| value.raw().trim_end_matches(".0"))
}
