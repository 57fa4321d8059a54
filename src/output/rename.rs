//! Taking rule markers off the keys of an output. All else stays as it was written.

use indexmap::IndexMap;

use super::example::Example;
use super::markers::Markers;
use crate::json::{Json, Node, Writer};

/// Strips the markers that echo `example`'s, or all of them.
pub fn strip_markers(value: Json, example: Option<&Example>, all: bool) -> Json {
    let Ok(document) = value.document() else { return value };
    let mut renamer = Renamer { source: document.source(), copied: 0, out: Writer::default(), all };
    renamer.visit(document.root(), example);
    if renamer.copied == 0 {
        return value;
    }
    renamer.copy_to(document.source().len()).take_json()
}

struct Renamer<'a> {
    source: &'a str,
    copied: usize,
    out: Writer,
    all: bool,
}

impl Renamer<'_> {
    fn copy_to(&mut self, end: usize) -> &mut Writer {
        self.out.literal(self.source.get(self.copied..end).unwrap_or_default())
    }

    fn new_name<'k>(&self, key: &'k str, example: Option<&Example>) -> &'k str {
        let bare = Markers::split(key).0;
        let is_echo = || example.and_then(|example| example.fields.get(bare)).is_some_and(|x| x.is_marked);
        if bare.len() < key.len() && (self.all || is_echo()) { bare } else { key }
    }

    fn visit(&mut self, node: Node, example: Option<&Example>) {
        if example.is_none() && !self.all {
            return;
        }
        node.items().for_each(|item| self.visit(item, example.and_then(|example| example.item.as_deref())));
        let mut uses = IndexMap::<String, usize>::new();
        for (key, value) in node.members() {
            let written = key.as_str().unwrap_or_default();
            let name = self.new_name(&written, example);
            if name != written && uses.is_empty() {
                for other in node.members().filter_map(|(other, _)| other.as_str()) {
                    *uses.entry(self.new_name(&other, example).into()).or_default() += 1;
                }
            }
            if name != written && uses.get(name) == Some(&1) {
                self.copy_to(key.span().start).value(name);
                self.copied = key.span().end;
            }
            self.visit(value, example.and_then(|example| example.fields.get(name)));
        }
    }
}
