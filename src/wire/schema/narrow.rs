//! Narrows a JSON Schema to what a provider's structured output takes.
//!
//! A constraint that the provider cannot enforce moves into a description, so the model still reads it,
//! and the answer must still be validated.

use std::collections::HashSet;

use super::references::{References, UNIONS, may_be, properties};
use crate::json::{Json, Kind, Node, Writer};

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// Closed objects, no recursion, and at most so many optional keys.
    Claude {
        most_optional_keys: u32,
    },
    /// Closed objects whose keys are all required. An optional key may be null instead.
    OpenAiStrict,
    /// Guides the model without binding it.
    OpenAiLoose,
    Gemini,
}

pub struct Narrowed {
    pub schema: Json,
    /// A constraint became a description.
    pub is_relaxed: bool,
    /// An optional key was made nullable, so the answer may have nulls that the schema forbids.
    pub adds_nulls: bool,
}

/// None if the target cannot express the schema without forbidding answers that it asks for.
pub fn narrow(schema: &Json, target: Target) -> Option<Narrowed> {
    let document = schema.document().ok()?;
    let references = References::of(document.root());
    if let Target::Claude { most_optional_keys } = target
        && references.count_optional_keys()? > most_optional_keys
    {
        return None;
    }
    let mut narrower = Narrower {
        target,
        references,
        has_both_sections: document.root().get("$defs").exists()
            && document.root().get("definitions").exists(),
        out: Writer::with_capacity(schema.raw().len()),
        is_relaxed: false,
        adds_nulls: false,
    };
    narrower.write(document.root())?;
    if narrower.references.is_exhausted() {
        return None;
    }
    let Narrower { mut out, is_relaxed, adds_nulls, .. } = narrower;
    Some(Narrowed { schema: out.take_json(), is_relaxed, adds_nulls })
}

impl Target {
    fn closes_objects(self) -> bool {
        matches!(self, Self::Claude { .. } | Self::OpenAiStrict)
    }

    /// Whether a keyword that holds no subschema is sent as it is.
    fn takes(self, keyword: &str, value: Node) -> bool {
        const FORMATS: [&str; 9] =
            ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
        let is_primitive = |value: Node| !matches!(value.kind(), Kind::Object | Kind::Array);
        let is_claude = matches!(self, Self::Claude { .. });
        match (keyword, self) {
            ("type" | "title" | "required", _) => true,
            ("pattern", Self::OpenAiStrict | Self::OpenAiLoose) => is_portable_pattern(value),
            (_, Self::OpenAiLoose) => keyword != "propertyNames",
            ("enum", _) => self == Self::Gemini || value.items().all(is_primitive),
            ("const", _) => is_primitive(value),
            ("format", Self::Gemini) => true,
            ("format", _) => FORMATS.iter().any(|format| value.is(format)) || (is_claude && value.is("uri")),
            ("minItems", Self::Claude { .. }) => matches!(value.as_u64(), Some(0 | 1)),
            ("minItems" | "maxItems" | "minimum" | "maximum", _) => !is_claude,
            ("exclusiveMinimum" | "exclusiveMaximum" | "multipleOf", Self::OpenAiStrict) => {
                value.kind() == Kind::Number
            }
            ("$id" | "$anchor" | "propertyOrdering", Self::Gemini) => true,
            _ => false,
        }
    }
}

/// OpenAI's regular expressions have no lookaround and no Unicode classes.
fn is_portable_pattern(pattern: Node) -> bool {
    let lacking = ["(?=", "(?!", "(?<=", "(?<!", r"\p{", r"\P{"];
    pattern.as_str().is_some_and(|pattern| !lacking.iter().any(|syntax| pattern.contains(syntax)))
}

/// Recursion is bounded by the depth limit of the document.
struct Narrower<'d> {
    target: Target,
    references: References<'d>,
    /// Gemini knows only `$defs`, so `definitions` is renamed unless that name is taken.
    has_both_sections: bool,
    out: Writer,
    is_relaxed: bool,
    adds_nulls: bool,
}

impl<'d> Narrower<'d> {
    fn write(&mut self, schema: Node<'d>) -> Option<()> {
        if self.target.closes_objects() && !self.can_close(schema) {
            return None;
        }
        if schema.kind() != Kind::Object {
            self.out.value(schema);
            return Some(());
        }
        self.out.object();
        let mut constraints = Vec::new();
        for (key, value) in schema.members() {
            let keyword = key.as_str()?;
            if !self.write_keyword(&keyword, value, schema)? {
                constraints.push(format!("{keyword}: {}", value.raw()));
                self.is_relaxed = true;
            }
        }
        let constraints = (!constraints.is_empty()).then(|| format!("{{{}}}", constraints.join(", ")));
        let description: Vec<_> =
            schema.get("description").as_string().into_iter().chain(constraints).collect();
        if !description.is_empty() {
            self.out.field("description", description.join("\n\n"));
        }
        if self.target == Target::OpenAiStrict {
            self.write_what_strict_mode_demands(schema);
        }
        if self.target.closes_objects() && is_object(schema) {
            self.out.field("additionalProperties", false);
        }
        self.out.end_object();
        Some(())
    }

    /// False for a keyword that is left to the description.
    fn write_keyword(&mut self, keyword: &str, value: Node<'d>, schema: Node<'d>) -> Option<bool> {
        let target = self.target;
        match keyword {
            "description" | "$comment" | "discriminator" => {}
            "$schema" if !matches!(target, Target::OpenAiStrict | Target::OpenAiLoose) => {}
            "$schema" => _ = self.out.field(keyword, value),
            "$id" | "additionalProperties" | "unevaluatedProperties" if target.closes_objects() => {}
            "required" if target == Target::OpenAiStrict => {}
            "$ref" => self.write_reference(schema)?,
            "properties" => self.write_properties(schema)?,
            "$defs" | "definitions" => {
                self.out.key(if self.renames_definitions() { "$defs" } else { keyword }).object();
                for (name, definition) in value.members() {
                    self.out.value(name).literal(":");
                    self.write(definition)?;
                }
                self.out.end_object();
            }
            "items" | "prefixItems" if value.kind() == Kind::Array => {
                self.write_list(if target == Target::Gemini { "prefixItems" } else { keyword }, value)?;
            }
            "items" | "additionalProperties" => {
                self.out.key(keyword);
                self.write(value)?;
            }
            "anyOf" => self.write_list(keyword, value)?,
            "oneOf" | "allOf" if target == Target::OpenAiLoose => self.write_list(keyword, value)?,
            "oneOf" if target == Target::Gemini => self.write_list(keyword, value)?,
            // Generators wrap a reference in an `allOf` of one, which an `anyOf` of one says as well.
            "oneOf" | "allOf" => {
                let is_intersection = keyword == "allOf" && value.at(1).exists();
                if is_intersection || UNIONS.iter().filter(|key| schema.get(key).exists()).count() > 1 {
                    return None;
                }
                self.write_list("anyOf", value)?;
            }
            "const" if target == Target::Gemini => _ = self.out.key("enum").array().value(value).end_array(),
            "enum" if target == Target::Gemini && schema.get("const").exists() => {}
            _ if target.takes(keyword, value) => _ = self.out.field(keyword, value),
            _ => return Some(false),
        }
        Some(true)
    }

    fn write_list(&mut self, keyword: &str, list: Node<'d>) -> Option<()> {
        self.out.key(keyword).array();
        for schema in list.items() {
            self.write(schema)?;
        }
        self.out.end_array();
        Some(())
    }

    fn renames_definitions(&self) -> bool {
        self.target == Target::Gemini && !self.has_both_sections
    }

    fn write_reference(&mut self, schema: Node) -> Option<()> {
        let mut reference = schema.get("$ref").as_string()?;
        if self.renames_definitions() {
            reference = reference.replacen("#/definitions/", "#/$defs/", 1);
        }
        let has_siblings = schema.members().any(|(key, _)| !key.raw().starts_with("\"$"));
        // These two take nothing beside a reference, so it goes into a union of one.
        if has_siblings && matches!(self.target, Target::OpenAiStrict | Target::Gemini) {
            if UNIONS.iter().any(|key| schema.get(key).exists()) {
                return None;
            }
            self.out.key("anyOf").array().object().field("$ref", reference).end_object().end_array();
        } else {
            self.out.field("$ref", reference);
        }
        Some(())
    }

    fn write_properties(&mut self, object: Node<'d>) -> Option<()> {
        self.out.key("properties").object();
        for property in properties(object) {
            self.out.key(&property.name);
            let needs_null = self.target == Target::OpenAiStrict
                && !property.is_required
                && !self.references.admits_null(property.schema);
            if needs_null {
                self.adds_nulls = true;
                self.out.object().key("anyOf").array();
                self.write(property.schema)?;
                self.out.raw(r#"{"type":"null"}"#).end_array().end_object();
            } else {
                self.write(property.schema)?;
            }
        }
        self.out.end_object();
        Some(())
    }

    fn write_what_strict_mode_demands(&mut self, schema: Node) {
        if !schema.get("type").exists() {
            let mut types = Vec::new();
            let values = schema.get("enum").items().chain([schema.get("const")]);
            for name in values.filter_map(type_name).chain(is_object(schema).then_some("object")) {
                if !types.contains(&name) {
                    types.push(name);
                }
            }
            match types.as_slice() {
                [] => &mut self.out,
                [only] => self.out.field("type", only),
                several => self.out.field("type", several),
            };
        }
        if is_object(schema) {
            if !schema.get("properties").exists() {
                self.out.key("properties").raw("{}");
            }
            let names: Vec<_> = schema.get("properties").members().map(|(name, _)| name).collect();
            self.out.field("required", names.as_slice());
        }
    }

    /// False for a map, a tuple or a value of any type, and wherever closing an object would shut out keys
    /// that another part of the schema asks for.
    fn can_close(&self, schema: Node<'d>) -> bool {
        let has = |key: &str| schema.get(key).exists();
        let is_composed = has("$ref") || UNIONS.iter().any(|key| has(key));
        let is_typed = is_composed || ["type", "enum", "const", "properties"].into_iter().any(has);
        let is_list = schema.get("items").kind() == Kind::Object && !has("prefixItems");
        is_typed
            && (!has("$ref") || self.references.target(schema).is_some())
            && (!may_be(schema, "array") || is_list)
            && (!is_object(schema) || (!is_composed && lists_every_key(schema)))
            && !(self.target == Target::OpenAiStrict && is_composed && self.is_null_ambiguous(schema))
    }

    /// Whether null would stand for an absent key in one branch of a union, and be a value in another.
    fn is_null_ambiguous(&self, union: Node<'d>) -> bool {
        let mut means_absent = HashSet::new();
        let mut means_null = HashSet::new();
        for property in self.references.branches(union).into_iter().flat_map(properties) {
            match (property.is_required, self.references.admits_null(property.schema)) {
                (false, false) => means_absent.insert(property.name),
                (true, true) => means_null.insert(property.name),
                _ => false,
            };
        }
        !means_absent.is_disjoint(&means_null)
    }
}

fn is_object(schema: Node) -> bool {
    may_be(schema, "object") || schema.get("properties").exists()
}

/// An object that says nothing of further keys is taken to want none, as Zod and Pydantic mean it.
fn lists_every_key(object: Node) -> bool {
    let further = object.get("additionalProperties").or(object.get("unevaluatedProperties"));
    let has_properties = object.get("properties").members().next().is_some();
    let listed_and_required = properties(object).filter(|property| property.is_required).count();
    (further.as_bool() == Some(false) || (!further.exists() && has_properties))
        && !object.get("patternProperties").exists()
        && listed_and_required == object.get("required").items().count()
}

fn type_name(value: Node) -> Option<&'static str> {
    match value.kind() {
        Kind::Absent => None,
        Kind::Null => Some("null"),
        Kind::Boolean => Some("boolean"),
        Kind::Number => Some("number"),
        Kind::String => Some("string"),
        Kind::Array => Some("array"),
        Kind::Object => Some("object"),
    }
}
