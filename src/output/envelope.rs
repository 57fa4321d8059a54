//! Providers take only an object as a schema's root, so any other value is asked for inside one.

use crate::digest::crc32;
use crate::json::{Document, Json, Kind, Node, Writer};

/// Where a schema that refers to its own root is kept, since OpenAI follows references only to there.
const DEFINITIONS: &str = "$defs";

#[derive(Debug)]
pub struct Envelope {
    /// A name that the schema does not use, so that an answer given bare is not taken for a wrapped one.
    pub key: String,
}

impl Envelope {
    pub fn around(schema: Node, may_be_object: bool) -> Self {
        // An object that is open to any key might well have one as common as these.
        let names: &[_] = if may_be_object { &["whole_answer"] } else { &["value", "result"] };
        let is_used = |key: &String| schema.raw().contains(&format!("\"{key}\""));
        let key = names.iter().map(|name| name.to_string()).find(|key| !is_used(key));
        Self { key: key.unwrap_or_else(|| format!("value_{:x}", crc32(schema.raw().as_bytes()))) }
    }

    pub fn schema(&self, schema: Node) -> Json {
        let stays_at_root =
            |key: Node| ["$schema", "$id", DEFINITIONS, "definitions"].iter().any(|name| key.is(name));
        let home = format!("#/{DEFINITIONS}/{}", self.key);
        let mut mover = Mover { home: &home, has_moved: false };
        let (mut inner, mut definitions, mut out) = (Writer::default(), Writer::default(), Writer::default());
        mover.members(&mut schema.members().filter(|(key, _)| !stays_at_root(*key)), inner.object());
        mover.members(&mut schema.get(DEFINITIONS).members(), definitions.object());
        mover.members(
            &mut schema.members().filter(|(key, _)| stays_at_root(*key) && !key.is(DEFINITIONS)),
            out.object(),
        );
        let mut inner = inner.end_object().take_json();
        if mover.has_moved {
            definitions.field(&self.key, inner);
            inner = Writer::default().object().field("$ref", &home).end_object().take_json();
        }
        out.optional(DEFINITIONS, Some(definitions.end_object().take_json()).filter(|all| all.raw() != "{}"));
        out.field("type", "object").key("properties").object().field(&self.key, inner).end_object();
        out.field("required", std::slice::from_ref(&self.key));
        out.field("additionalProperties", false).end_object().take_json()
    }

    /// What `answer` holds, if it is this envelope.
    pub fn inside<'d>(&self, answer: Node<'d>) -> Option<Node<'d>> {
        Some(answer.get(&self.key)).filter(|inner| inner.exists() && answer.members().count() == 1)
    }

    pub fn opened(&self, answer: Json) -> Json {
        let document = Document::parse_to_depth(answer.raw().into(), 1).unwrap_or_default();
        self.inside(document.root()).and_then(Node::as_json).unwrap_or(answer)
    }
}

/// Copies a schema, pointing the references into its root at the root's new home.
struct Mover<'a> {
    home: &'a str,
    has_moved: bool,
}

impl Mover<'_> {
    fn members(&mut self, members: &mut dyn Iterator<Item = (Node, Node)>, out: &mut Writer) {
        for (key, value) in members {
            let target = value.as_str().filter(|_| key.is("$ref"));
            let path = target.as_deref().and_then(|target| target.strip_prefix('#')).filter(|path| {
                (path.is_empty() || path.starts_with('/'))
                    && !path.starts_with("/$defs/")
                    && !path.starts_with("/definitions/")
            });
            out.value(key).literal(":");
            match path {
                Some(path) => {
                    out.value([self.home, path].concat());
                    self.has_moved = true;
                }
                None => self.value(value, out),
            }
        }
    }

    fn value(&mut self, value: Node, out: &mut Writer) {
        match value.kind() {
            Kind::Object => {
                self.members(&mut value.members(), out.object());
                out.end_object()
            }
            Kind::Array => {
                out.array();
                value.items().for_each(|item| self.value(item, out));
                out.end_array()
            }
            _ => out.value(value),
        };
    }
}
