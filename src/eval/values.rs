//! JSON values as JavaScript prints them, since suites were written against that.

use indexmap::IndexMap;
use serde::Serialize;

use crate::json::{Document, Json, Kind, Node, ToJson, Writer, encode};

pub type Members = IndexMap<String, Json>;

/// A string's own text, and any other value as JSON.
pub fn text_of(node: Node) -> String {
    node.as_string().unwrap_or_else(|| stringify(node, false, &mut |text| text))
}

pub fn text_of_json(value: &Json) -> String {
    value.document().map_or_else(|_| value.raw().into(), |document| text_of(document.root()))
}

pub fn json_text(text: &str) -> Json {
    Json::from_serialize(&text)
}

pub fn members(object: Node) -> Members {
    object.members().filter_map(|(key, value)| Some((key.as_string()?, value.as_json()?))).collect()
}

/// `text` as a document, if all of it is JSON.
pub fn parse(text: &str) -> Option<Document> {
    Document::parse(text).ok()
}

/// What `JSON.stringify` writes, with each string value passed through `change`.
pub fn stringify(node: Node, is_indented: bool, change: &mut dyn FnMut(String) -> String) -> String {
    let mut out = String::new();
    write(node, is_indented.then_some(0), change, &mut out);
    out
}

/// The scanner has bounded the depth.
fn write(node: Node, level: Option<usize>, change: &mut dyn FnMut(String) -> String, out: &mut String) {
    let (open, close) = match node.kind() {
        Kind::Array => ('[', ']'),
        Kind::Object => ('{', '}'),
        Kind::String => return out.push_str(&encode(&change(node.as_string().unwrap_or_default()))),
        Kind::Number if node.raw().contains(['.', 'e', 'E']) => {
            return out.push_str(&node.as_f64().map_or_else(|| "null".into(), |number| number.to_string()));
        }
        _ => return out.push_str(node.raw()),
    };
    let line =
        |level: Option<usize>| level.map(|level| format!("\n{}", "  ".repeat(level))).unwrap_or_default();
    let inner = level.map(|level| level + 1);
    let children = node.members().map(|(key, value)| (Some(key), value));
    let mut is_empty = true;
    out.push(open);
    for (key, value) in children.chain(node.items().map(|item| (None, item))) {
        if !std::mem::take(&mut is_empty) {
            out.push(',');
        }
        out.push_str(&line(inner));
        if let Some(key) = key {
            out.extend([key.raw(), if level.is_some() { ": " } else { ":" }]);
        }
        write(value, inner, change, out);
    }
    out.push_str(&line(level.filter(|_| !is_empty)));
    out.push(close);
}

/// Of a variable in results, and of any text in a page.
pub const SHOWN_CHARACTERS: usize = 20_000;

/// At most `most` characters, with `…` where it was cut.
pub fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

/// A JSON object of these members.
pub fn object<const COUNT: usize>(members: [(&str, &dyn ToJson); COUNT]) -> Json {
    let mut out = Writer::default();
    out.object();
    for (name, value) in members {
        out.field(name, value);
    }
    out.end_object().take_json()
}

pub fn json_of(value: &impl Serialize) -> Json {
    Json::from_serialize(value)
}

/// A value's own document. Every value here was scanned when it was read, so this fails only for one that
/// was put together past the scanner's limits.
pub fn document(value: &Json) -> Result<Document, String> {
    value.document().map_err(|why| why.to_string())
}
