//! Follows a schema's references and unions.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;

use crate::json::{Kind, Node};

pub const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// Each reference may lead through most of the schema again, so the work is bounded by the schema's size.
const STEPS_PER_BYTE: usize = 4;
const BYTES_PER_STEP: usize = 64;
const DEEPEST_REFERENCE: usize = 256;

/// A schema's root and definitions, which are all that providers follow a `$ref` to.
pub struct References<'d> {
    root: Node<'d>,
    definitions: HashMap<String, Node<'d>>,
    steps_left: Cell<usize>,
}

impl<'d> References<'d> {
    pub fn of(root: Node<'d>) -> Self {
        let mut definitions = HashMap::new();
        for section in ["$defs", "definitions"] {
            for (name, definition) in root.get(section).members() {
                let Some(name) = name.as_str() else { continue };
                let step = name.replace('~', "~0").replace('/', "~1");
                definitions.insert(format!("#/{section}/{step}"), definition);
            }
        }
        Self { root, definitions, steps_left: Cell::new(root.span().len().saturating_mul(STEPS_PER_BYTE)) }
    }

    /// Counts a reading of `schema` against the bound. False once that is used up.
    pub fn may_read(&self, schema: Node) -> bool {
        self.steps_left.update(|left| left.saturating_sub(1 + schema.span().len() / BYTES_PER_STEP));
        !self.is_exhausted()
    }

    /// What was found since then is incomplete.
    pub fn is_exhausted(&self) -> bool {
        self.steps_left.get() == 0
    }

    /// What the `$ref` of `schema` leads to.
    pub fn target(&self, schema: Node) -> Option<Node<'d>> {
        let reference = schema.get("$ref").as_str()?;
        if reference == "#" {
            return Some(self.root);
        }
        self.definitions.get(&*percent_decode_str(&reference).decode_utf8_lossy()).copied()
    }

    /// `schema` and every subschema that applies to the same value, in the order written.
    pub fn branches(&self, schema: Node<'d>) -> Vec<Node<'d>> {
        let mut seen = HashSet::from([schema.span().start]);
        let mut found = vec![schema];
        let mut next = 0;
        while let Some(&branch) = found.get(next) {
            if !self.may_read(branch) {
                return Vec::new();
            }
            let inner = UNIONS.iter().flat_map(|key| branch.get(key).items()).chain(self.target(branch));
            found.extend(inner.filter(|inner| seen.insert(inner.span().start)));
            next += 1;
        }
        found
    }

    pub fn admits_null(&self, schema: Node<'d>) -> bool {
        let is_null = |value: Node| value.kind() == Kind::Null;
        self.branches(schema).into_iter().any(|branch| match branch.get("enum").if_set() {
            Some(values) => values.items().any(is_null),
            None => may_be(branch, "null") || is_null(branch.get("const")),
        })
    }

    /// Counts a definition's keys at each use, as Anthropic does. None for a recursive schema.
    pub fn count_optional_keys(&self) -> Option<u32> {
        self.count(self.root, 0, &mut HashMap::new())
    }

    /// `counted` holds None for the subschemas that are being counted.
    fn count(
        &self,
        schema: Node<'d>,
        depth: usize,
        counted: &mut HashMap<usize, Option<u32>>,
    ) -> Option<u32> {
        let place = schema.span().start;
        if let Some(known) = counted.get(&place) {
            return *known;
        }
        if depth > DEEPEST_REFERENCE {
            return None;
        }
        counted.insert(place, None);
        let mut total = properties(schema).filter(|property| !property.is_required).count() as u32;
        let values = schema.get("properties").members().map(|(_, value)| value);
        let branches = UNIONS.iter().flat_map(|key| schema.get(key).items());
        for inner in values.chain(branches).chain(schema.get("items").if_set()).chain(self.target(schema)) {
            total = total.saturating_add(self.count(inner, depth + 1, counted)?);
        }
        counted.insert(place, Some(total));
        Some(total)
    }
}

pub struct Property<'d> {
    pub name: String,
    pub schema: Node<'d>,
    pub is_required: bool,
}

pub fn properties(object: Node<'_>) -> impl Iterator<Item = Property<'_>> {
    let required: HashSet<_> = object.get("required").items().filter_map(Node::as_string).collect();
    object.get("properties").members().filter_map(move |(name, schema)| {
        let name = name.as_string()?;
        Some(Property { is_required: required.contains(&name), name, schema })
    })
}

/// Whether the `type` of `schema` names `kind`.
pub fn may_be(schema: Node, kind: &str) -> bool {
    let types = schema.get("type");
    types.is(kind) || types.items().any(|named| named.is(kind))
}
