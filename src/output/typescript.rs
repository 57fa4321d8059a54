//! A JSON Schema as a TypeScript type. What TypeScript cannot say, such as a pattern, is left out, so the
//! type may be wider than the schema.

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;

use crate::json::{Kind, Node, encode};

const UNKNOWN: &str = "unknown";

pub struct TypeScript {
    pub expression: String,
    /// A `type` declaration for each part that the schema refers to.
    pub aliases: Vec<String>,
}

impl TypeScript {
    /// The aliases' names begin with `prefix`. `indent` is that of the line on which the type begins.
    pub fn of(schema: Node, prefix: &str, indent: usize) -> Self {
        let mut converter = Converter { root: schema, prefix, references: IndexSet::new() };
        let expression = converter.convert(schema, indent);
        let mut aliases = Vec::new();
        while let Some(pointer) = converter.references.get_index(aliases.len()) {
            let definition = converter.convert(resolve(schema, pointer), 0);
            aliases.push(format!("type {prefix}{} = {definition};", aliases.len() + 1));
        }
        Self { expression, aliases }
    }
}

/// A name as the key of a member.
pub fn property_key(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_plain { name.into() } else { encode(&name) }
}

/// A line that documents what follows it.
pub fn doc_comment(text: &str, indent: usize) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    format!("{:indent$}/** {} */\n", "", words.join(" ").replace("*/", "*\\/"))
}

/// The scanner has bounded the schema's depth, and references are not followed in place.
struct Converter<'a> {
    root: Node<'a>,
    prefix: &'a str,
    references: IndexSet<String>,
}

impl Converter<'_> {
    fn convert(&mut self, schema: Node, indent: usize) -> String {
        if schema.as_bool() == Some(false) {
            return "never".into();
        }
        let mut parts = vec![self.own(schema, indent), self.reference(schema)];
        for keyword in ["anyOf", "oneOf"] {
            if schema.get(keyword).exists() {
                parts.push(union(schema.get(keyword).items().map(|choice| self.convert(choice, indent))));
            }
        }
        parts.extend(schema.get("allOf").items().map(|part| self.convert(part, indent)));
        parts.retain(|part| part != UNKNOWN);
        let joined = match parts.as_slice() {
            [] => return UNKNOWN.into(),
            [only] => only.clone(),
            several => format!("({})", several.join(") & (")),
        };
        if schema.get("nullable").as_bool() == Some(true) { union([joined, "null".into()]) } else { joined }
    }

    fn reference(&mut self, schema: Node) -> String {
        let reference = schema.get("$ref").as_string();
        match reference.as_deref().and_then(|reference| reference.strip_prefix('#')) {
            Some(pointer) if resolve(self.root, pointer).exists() => {
                format!("{}{}", self.prefix, self.references.insert_full(pointer.into()).0 + 1)
            }
            _ => UNKNOWN.into(),
        }
    }

    /// What the schema says without its references and combinations.
    fn own(&mut self, schema: Node, indent: usize) -> String {
        if schema.get("const").exists() {
            return literal(schema.get("const"));
        }
        if schema.get("enum").exists() {
            return union(schema.get("enum").items().map(literal));
        }
        let types = schema.get("type");
        match types.kind() {
            Kind::Array => union(types.items().map(|name| self.named(name, schema, indent))),
            Kind::String => self.named(types, schema, indent),
            _ if schema.get("properties").exists() => self.object(schema, indent),
            _ => UNKNOWN.into(),
        }
    }

    fn named(&mut self, name: Node, schema: Node, indent: usize) -> String {
        match name.as_str().as_deref() {
            Some("integer") => "number".into(),
            Some(same @ ("string" | "number" | "boolean" | "null")) => same.into(),
            Some("object") => self.object(schema, indent),
            // `items` describes only what follows the `prefixItems`.
            Some("array") if schema.get("prefixItems").exists() => "Array<unknown>".into(),
            Some("array") => format!("Array<{}>", self.convert(schema.get("items"), indent)),
            _ => UNKNOWN.into(),
        }
    }

    fn object(&mut self, schema: Node, indent: usize) -> String {
        let inner = indent + 2;
        let required: IndexSet<_> = schema.get("required").items().filter_map(Node::as_str).collect();
        let mut members = String::new();
        for (key, property) in schema.get("properties").members() {
            let Some(name) = key.as_str() else { continue };
            if let Some(description) = property.get("description").as_str() {
                members.push_str(&doc_comment(&description, inner));
            }
            let mark = if required.contains(&name) { "" } else { "?" };
            let value = self.convert(property, inner);
            members.push_str(&format!("{:inner$}{}{mark}: {value};\n", "", property_key(&name)));
        }
        if !members.is_empty() {
            return format!("{{\n{members}{:indent$}}}", "");
        }
        let value = match schema.get("patternProperties").exists() {
            true => UNKNOWN.into(),
            false => self.convert(schema.get("additionalProperties"), indent),
        };
        format!("{{ [key: string]: {value} }}")
    }
}

fn literal(value: Node) -> String {
    match value.kind() {
        Kind::Object | Kind::Array => UNKNOWN.into(),
        _ => value.raw().into(),
    }
}

fn union(choices: impl IntoIterator<Item = String>) -> String {
    let choices: IndexSet<_> = choices.into_iter().collect();
    match choices.len() {
        0 => "never".into(),
        _ if choices.contains(UNKNOWN) => UNKNOWN.into(),
        _ => Vec::from_iter(choices).join(" | "),
    }
}

/// Follows a JSON Pointer. An anchor's name gives a node that does not exist.
fn resolve<'a>(root: Node<'a>, pointer: &str) -> Node<'a> {
    let pointer = percent_decode_str(pointer).decode_utf8_lossy();
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return root.at(usize::MAX);
    }
    pointer.split('/').skip(1).fold(root, |node, step| match step.parse() {
        Ok(index) if node.kind() == Kind::Array => node.at(index),
        _ => node.get(&step.replace("~1", "/").replace("~0", "~")),
    })
}
