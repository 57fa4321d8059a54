//! From a schema's keywords to rules.

use indexmap::IndexSet;

use super::decimal::Decimal;
use super::format::{FORMATS, HINTS};
use super::pattern::Pattern;
use super::references::{LONGEST_CHAIN, Targets, find_circle};
use super::values::canonical;
use super::{Id, Members, Names, Rule, Types, Unit};
use crate::json::{Kind, Node, Problem, suggestion};
use crate::output::violation::clip;

const KEYWORDS: &str = "$ref $defs definitions type nullable enum const minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf minLength maxLength pattern format items prefixItems additionalItems \
    contains minContains maxContains minItems maxItems uniqueItems properties patternProperties \
    additionalProperties propertyNames required dependencies dependentRequired dependentSchemas \
    minProperties maxProperties allOf anyOf oneOf not if then else";
const ANNOTATIONS: &str = "$schema $id id $anchor $comment title description default examples example \
    deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema discriminator \
    externalDocs propertyOrdering markdownDescription enumDescriptions enumNames";
/// How Zod's pattern for durations starts. It looks ahead, and says what the `duration` format says.
const ZOD_DURATION: &str = r"^P(?:(\d+W)|(?!.*W)";

type Compiled<T> = Result<T, Problem>;

pub fn compile(root: Node) -> Compiled<Vec<Vec<Rule>>> {
    let mut compiler = Compiler {
        subschemas: Vec::new(),
        nodes: Vec::new(),
        starts: IndexSet::new(),
        targets: Targets::default(),
        references: Vec::new(),
        base: root,
    };
    compiler.subschema(root)?;
    while let Some((id, reference, base)) = compiler.references.pop() {
        let (target, base) = compiler.targets.resolve(reference, base)?;
        compiler.base = base;
        let rule = Rule::Reference(compiler.subschema(target)?);
        compiler.add(id, rule);
    }
    match find_circle(&compiler.subschemas).and_then(|id| compiler.nodes.get(id)) {
        Some(node) => {
            let fault = format!("goes round in a circle, or on for over {LONGEST_CHAIN} steps");
            Err(Problem::at(*node, format!("`$ref` {fault}, without entering the value")))
        }
        None => Ok(compiler.subschemas),
    }
}

struct Compiler<'d> {
    subschemas: Vec<Vec<Rule>>,
    nodes: Vec<Node<'d>>,
    /// Where each subschema starts.
    starts: IndexSet<usize>,
    targets: Targets<'d>,
    /// Each `$ref` with its subschema and base, to resolve once every name is known.
    references: Vec<(Id, Node<'d>, Node<'d>)>,
    base: Node<'d>,
}

impl<'d> Compiler<'d> {
    fn add(&mut self, id: Id, rule: Rule) {
        if let Some(rules) = self.subschemas.get_mut(id) {
            rules.push(rule);
        }
    }

    fn subschema(&mut self, schema: Node<'d>) -> Compiled<Id> {
        let (id, is_new) = self.starts.insert_full(schema.span().start);
        if !is_new {
            return Ok(id);
        }
        self.subschemas.push(Vec::new());
        self.nodes.push(schema);
        match schema.as_bool() {
            Some(false) => self.add(id, Rule::Never),
            Some(true) => {}
            None => {
                let outer = self.base;
                self.base = self.targets.enter(of_kind(schema, Kind::Object, "a schema")?, outer);
                self.keywords(id, schema)?;
                self.base = outer;
            }
        }
        Ok(id)
    }

    fn optional(&mut self, schema: Node<'d>) -> Compiled<Option<Id>> {
        schema.exists().then(|| self.subschema(schema)).transpose()
    }

    fn list(&mut self, schemas: Node<'d>) -> Compiled<Vec<Id>> {
        of_kind(schemas, Kind::Array, "a list of schemas")?.items().map(|item| self.subschema(item)).collect()
    }

    fn keywords(&mut self, id: Id, schema: Node<'d>) -> Compiled<()> {
        if let Some(declared) = Some(schema.get("type")).filter(|declared| declared.exists()) {
            let expected =
                "expected object, array, string, number, integer, boolean or null, or a list of them";
            self.add(id, Rule::Type(Types::declared(schema).ok_or_else(|| Problem::at(declared, expected))?));
        }
        let mut members = None;
        for (key, value) in schema.members() {
            let keyword = key.as_str().unwrap_or_default();
            let rule = match keyword.as_ref() {
                "$ref" => {
                    self.references.push((id, value, self.base));
                    None
                }
                "$defs" | "definitions" => {
                    entries(value)?.try_for_each(|(_, definition)| self.subschema(definition).map(drop))?;
                    None
                }
                "properties"
                | "patternProperties"
                | "additionalProperties"
                | "propertyNames"
                | "required"
                | "dependencies"
                | "dependentRequired"
                | "dependentSchemas" => {
                    self.member_keyword(&keyword, value, members.get_or_insert_default())?;
                    None
                }
                _ => self.applicator(&keyword, value, schema)?,
            };
            rule.into_iter().for_each(|rule| self.add(id, rule));
        }
        members.into_iter().for_each(|members| self.add(id, Rule::Members(members)));
        Ok(())
    }

    /// The rule for a keyword that holds subschemas, or else for any other.
    fn applicator(&mut self, keyword: &str, value: Node<'d>, schema: Node<'d>) -> Compiled<Option<Rule>> {
        Ok(Some(match keyword {
            "allOf" => Rule::All(self.list(value)?),
            "anyOf" => Rule::Any(self.list(value)?),
            "oneOf" => Rule::One(self.list(value)?),
            "not" => Rule::Not(self.subschema(value)?),
            "if" => Rule::Condition {
                test: self.subschema(value)?,
                then: self.optional(schema.get("then"))?,
                otherwise: self.optional(schema.get("else"))?,
            },
            "prefixItems" => {
                Rule::Items { prefix: self.list(value)?, rest: self.optional(schema.get("items"))? }
            }
            "items" if schema.get("prefixItems").exists() => return Ok(None),
            "items" if value.kind() == Kind::Array => {
                Rule::Items { prefix: self.list(value)?, rest: self.optional(schema.get("additionalItems"))? }
            }
            "items" => Rule::Items { prefix: Vec::new(), rest: self.optional(value)? },
            "contains" => Rule::Contains {
                schema: self.subschema(value)?,
                least: schema.get("minContains").if_set().map_or(Ok(1), count)?,
                most: schema.get("maxContains").if_set().map_or(Ok(usize::MAX), count)?,
            },
            _ => return assertion(keyword, value, schema),
        }))
    }

    fn member_keyword(&mut self, keyword: &str, value: Node<'d>, members: &mut Box<Members>) -> Compiled<()> {
        match keyword {
            "additionalProperties" => members.additional = self.optional(value)?,
            "propertyNames" => members.names = self.optional(value)?,
            "required" => require(value, None, members)?,
            _ => {
                for (name, entry) in entries(value)? {
                    match keyword {
                        "properties" => drop(members.properties.insert(name, self.subschema(entry)?)),
                        "patternProperties" => {
                            members.patterns.push((pattern(&name, entry)?, self.subschema(entry)?))
                        }
                        _ if entry.kind() == Kind::Array => require(entry, Some(name), members)?,
                        _ => members.dependent.push((name, self.subschema(entry)?)),
                    }
                }
            }
        }
        Ok(())
    }
}

/// The rule for a keyword that holds no subschema. Annotations have none, and nor do keywords that
/// are read with a neighbour.
fn assertion(keyword: &str, value: Node, schema: Node) -> Compiled<Option<Rule>> {
    let at_least = |unit| count(value).map(|least| Rule::Count { unit, least, most: usize::MAX });
    let at_most = |unit| count(value).map(|most| Rule::Count { unit, least: 0, most });
    // Draft 4 and OpenAPI 3.0 make a bound exclusive with a flag beside it.
    let is_flagged = |flag| schema.get(flag).as_bool() == Some(true);
    let known = || KEYWORDS.split(' ').chain(ANNOTATIONS.split(' '));
    Ok(Some(match keyword {
        "enum" => among(&mut of_kind(value, Kind::Array, "a list")?.items()),
        "const" => among(&mut std::iter::once(value)),
        "minimum" => bound(value, false, is_flagged("exclusiveMinimum"))?,
        "maximum" => bound(value, true, is_flagged("exclusiveMaximum"))?,
        "exclusiveMinimum" if value.kind() != Kind::Boolean => bound(value, false, true)?,
        "exclusiveMaximum" if value.kind() != Kind::Boolean => bound(value, true, true)?,
        "multipleOf" => {
            let divisor = number(value)?;
            divisor
                .as_divisor()
                .ok_or_else(|| Problem::expected(value, "a positive number of up to 18 digits"))?;
            Rule::MultipleOf { divisor, written: clip(value.raw()) }
        }
        "minLength" => at_least(Unit::Character)?,
        "maxLength" => at_most(Unit::Character)?,
        "minItems" => at_least(Unit::Item)?,
        "maxItems" => at_most(Unit::Item)?,
        "minProperties" => at_least(Unit::Property)?,
        "maxProperties" => at_most(Unit::Property)?,
        "uniqueItems" if of_kind(value, Kind::Boolean, "true or false")?.raw() == "true" => Rule::Unique,
        "pattern" if schema.get("format").is("duration") && text(value)?.starts_with(ZOD_DURATION) => {
            return Ok(None);
        }
        "pattern" => Rule::Pattern(pattern(&text(value)?, value)?),
        "format" => return format(value, schema),
        _ if keyword.starts_with("x-") || known().any(|known| known == keyword) => return Ok(None),
        _ => {
            let hint = Some(suggestion(keyword, known())).filter(|hint| !hint.is_empty());
            let hint =
                hint.unwrap_or_else(|| "; remove it, or start it with `x-` if it is only a note".into());
            return Err(Problem::at(value, format!("the keyword `{keyword}` cannot be checked{hint}")));
        }
    }))
}

fn format(value: Node, schema: Node) -> Compiled<Option<Rule>> {
    let name = text(value)?;
    let known = FORMATS.iter().find(|format| format.name == name);
    // Zod names its own formats, and spells each out in a pattern.
    let is_spelled_out = schema.get("pattern").exists()
        || schema.get("allOf").items().any(|part| part.get("pattern").exists());
    if known.is_some() || is_spelled_out || HINTS.contains(&name.as_str()) {
        return Ok(known.map(Rule::Format));
    }
    let hint = Some(suggestion(&name, FORMATS.iter().map(|format| format.name))).filter(|x| !x.is_empty());
    let hint = hint.unwrap_or_else(|| "; remove it, or put a `pattern` beside it".into());
    Err(Problem::at(value, format!("the format `{name}` cannot be checked{hint}")))
}

fn pattern(source: &str, place: Node) -> Compiled<Pattern> {
    Pattern::compile(source).map_err(|cause| {
        Problem::at(place, format!("the pattern `{}` cannot be checked: it has {cause}", clip(source)))
    })
}

fn among(allowed: &mut dyn Iterator<Item = Node>) -> Rule {
    let (mut values, mut types, mut written) = (Names::new(), Types::NONE, Vec::new());
    for value in allowed {
        values.insert(canonical(value), 0);
        types = types.or(Types::of(value));
        written.push(value.raw());
    }
    let lead = if written.len() == 1 { "" } else { "one of " };
    Rule::Among { values, types, listed: format!("{lead}{}", clip(&written.join(", "))) }
}

fn bound(value: Node, is_upper: bool, is_exclusive: bool) -> Compiled<Rule> {
    Ok(Rule::Bound { limit: number(value)?, written: clip(value.raw()), is_upper, is_exclusive })
}

fn require(names: Node, trigger: Option<String>, members: &mut Members) -> Compiled<()> {
    for name in of_kind(names, Kind::Array, "a list of keys")?.items() {
        members.required.push((text(name)?, trigger.clone()));
    }
    Ok(())
}

fn of_kind<'d>(node: Node<'d>, kind: Kind, expected: &str) -> Compiled<Node<'d>> {
    node.require_kind(kind, expected).map(|()| node)
}

fn entries(object: Node<'_>) -> Compiled<impl Iterator<Item = (String, Node<'_>)>> {
    let members = of_kind(object, Kind::Object, "an object")?.members();
    Ok(members.map(|(key, value)| (key.as_string().unwrap_or_default(), value)))
}

fn text(node: Node) -> Compiled<String> {
    node.as_string().ok_or_else(|| Problem::expected(node, "text"))
}

fn number(node: Node) -> Compiled<Decimal> {
    of_kind(node, Kind::Number, "a number").map(|node| Decimal::parse(node.raw()))
}

fn count(node: Node) -> Compiled<usize> {
    let count = node.as_u64().ok_or_else(|| Problem::expected(node, "a whole number, 0 or more"))?;
    Ok(count.try_into().unwrap_or(usize::MAX))
}
