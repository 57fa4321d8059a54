//! A tool's parameters must be a plain object: providers reject a union or a reference at the root.

use indexmap::{IndexMap, IndexSet};

use super::references::{References, UNIONS, properties};
use crate::json::{Document, Json, Node, Writer};
use crate::wire::forward::Edits;

/// A schema written by hand may list its properties and leave `type` out, which providers demand.
pub fn with_root_type(schema: Json) -> Json {
    let Ok(document) = Document::parse_to_depth(schema.raw().into(), 1) else { return schema };
    let root = document.root();
    if root.get("type").exists() || !root.get("properties").exists() {
        return schema;
    }
    let mut edits = Edits::default();
    edits.set("type", "object");
    edits.json(root)
}

pub fn has_object_root(schema: &Json) -> bool {
    Document::parse_to_depth(schema.raw().into(), 1)
        .is_ok_and(|document| document.root().get("type").is("object"))
}

pub fn has_plain_root(schema: &Json) -> bool {
    Document::parse_to_depth(schema.raw().into(), 1).is_ok_and(|document| {
        let root = document.root();
        root.get("type").is("object") && !is_composed(root) && !root.get("not").exists()
    })
}

fn is_composed(schema: Node) -> bool {
    UNIONS.iter().chain(&["$ref"]).any(|key| schema.get(key).exists())
}

/// One object with the keys of every branch, whose description says how they go together. It takes all
/// the arguments that the schema takes. None if the root is neither a union nor a reference.
pub fn with_plain_root(schema: &Json) -> Option<Json> {
    // Spares most tools a parse.
    // `str::contains` has no SIMD in wasm, and this reads every tool of every request.
    let mentions = |word: &str| memchr::memmem::find(schema.raw().as_bytes(), word.as_bytes()).is_some();
    if !mentions("Of\"") && !mentions("$ref") {
        return None;
    }
    let document = schema.document().ok()?;
    let root = Some(document.root()).filter(|root| is_composed(*root))?;
    let references = References::of(root);
    let mut merged: IndexMap<String, IndexMap<&str, Node>> = IndexMap::new();
    for property in references.branches(root).into_iter().flat_map(properties) {
        merged.entry(property.name).or_default().insert(property.schema.raw(), property.schema);
    }

    let mut out = Writer::with_capacity(schema.raw().len());
    out.object().field("type", "object").key("properties").object();
    for (name, variants) in &merged {
        let variants: Vec<_> = variants.values().collect();
        match variants.as_slice() {
            [only] => out.field(name, only),
            several => out.key(name).object().field("anyOf", several).end_object(),
        };
    }
    let required = Vec::from_iter(always_required(root, &references, DEEPEST_BRANCH));
    out.end_object().field("required", required.as_slice());
    for section in ["$defs", "definitions"] {
        out.optional(section, root.get(section).if_set());
    }
    let unions =
        UNIONS.iter().filter_map(|key| Some(format!("{{{key}: {}}}", root.get(key).if_set()?.raw())));
    let description: Vec<_> = root.get("description").as_string().into_iter().chain(unions).collect();
    if !description.is_empty() {
        out.field("description", description.join("\n\n"));
    }
    Some(out.end_object().take_json())
}

/// Enough for a reference to a union of references.
const DEEPEST_BRANCH: usize = 3;

/// The keys that every branch requires, as far as `depth` levels show.
fn always_required<'d>(schema: Node<'d>, references: &References<'d>, depth: usize) -> IndexSet<String> {
    if !references.may_read(schema) {
        return IndexSet::new();
    }
    let mut required: IndexSet<_> = schema.get("required").items().filter_map(Node::as_string).collect();
    let Some(depth) = depth.checked_sub(1) else { return required };
    let of = |inner| always_required(inner, references, depth);
    required.extend(schema.get("allOf").items().chain(references.target(schema)).flat_map(of));
    let choices = schema.get("anyOf").or(schema.get("oneOf")).items().map(of);
    required.extend(choices.reduce(|shared, next| &shared & &next).into_iter().flatten());
    required
}
