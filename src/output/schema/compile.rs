//! From a schema's keywords to rules.

use indexmap::IndexSet;

use super::assertions::{Compiled, assertion, count, of_kind, pattern, text};
use super::references::{LONGEST_CHAIN, Resource, Targets, find_circle};
use super::rules::{Id, Members, Rule, Subschemas};
use super::types::Types;
use crate::json::{Kind, Node, Problem};

pub fn compile(root: Node) -> Compiled<Subschemas> {
    let mut compiler = Compiler {
        subschemas: Vec::new(),
        nodes: Vec::new(),
        starts: IndexSet::new(),
        targets: Targets::new(root),
        references: Vec::new(),
        base: 0,
        reference_stands_alone: is_draft_7(root)?,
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
        None => Ok(Subschemas(compiler.subschemas)),
    }
}

/// Or an earlier draft. A schema that names none is known by its word for definitions.
fn is_draft_7(root: Node) -> Compiled<bool> {
    let Some(dialect) = root.get("$schema").as_str() else {
        return Ok(root.get("definitions").exists() && !root.get("$defs").exists());
    };
    if !["://json-schema.org/", "://spec.openapis.org/"].iter().any(|host| dialect.contains(host)) {
        let message = format!("`{dialect}` is outside this schema and is no known draft; remove it");
        return Err(Problem::at(root.get("$schema"), message));
    }
    Ok(dialect.contains("/draft-0"))
}

struct Compiler<'d> {
    subschemas: Vec<Vec<Rule>>,
    nodes: Vec<Node<'d>>,
    /// Where each subschema starts.
    starts: IndexSet<usize>,
    targets: Targets<'d>,
    /// Each `$ref` with its subschema and base, to resolve once every name is known.
    references: Vec<(Id, Node<'d>, Resource)>,
    base: Resource,
    /// Up to draft 7, the keywords beside a `$ref` mean nothing.
    reference_stands_alone: bool,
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
            None if self.reference_stands_alone && schema.get("$ref").exists() => {
                // The root's names are kept, since generators put their definitions beside its reference.
                if id == 0 {
                    self.base = self.targets.enter(schema, self.base)?;
                }
                self.references.push((id, schema.get("$ref"), self.base));
                self.definitions(schema)?;
            }
            None => {
                let outer = self.base;
                self.base = self.targets.enter(of_kind(schema, Kind::Object, "a schema")?, outer)?;
                self.definitions(schema)?;
                self.keywords(id, schema)?;
                self.base = outer;
            }
        }
        Ok(id)
    }

    fn definitions(&mut self, schema: Node<'d>) -> Compiled<()> {
        for section in
            [schema.get("$defs"), schema.get("definitions")].into_iter().filter(|section| section.exists())
        {
            for (_, definition) in entries(section)? {
                self.subschema(definition)?;
            }
        }
        Ok(())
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
                // These apply through a neighbour, but a reference may name them even without one.
                "then" | "else" | "additionalItems" => {
                    self.subschema(value)?;
                    None
                }
                "unevaluatedProperties" => Some(Rule::Unevaluated {
                    container: Kind::Object,
                    schema: self.subschema(value)?,
                    owner: id,
                }),
                "unevaluatedItems" => Some(Rule::Unevaluated {
                    container: Kind::Array,
                    schema: self.subschema(value)?,
                    owner: id,
                }),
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
            if let Some(rule) = rule {
                self.add(id, rule);
            }
        }
        if let Some(members) = members {
            self.add(id, Rule::Members(members));
        }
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

fn require(names: Node, trigger: Option<String>, members: &mut Members) -> Compiled<()> {
    for name in of_kind(names, Kind::Array, "a list of keys")?.items() {
        members.required.push((text(name)?, trigger.clone()));
    }
    Ok(())
}

fn entries(object: Node<'_>) -> Compiled<impl Iterator<Item = (String, Node<'_>)>> {
    let members = of_kind(object, Kind::Object, "an object")?.members();
    Ok(members.map(|(key, value)| (key.as_string().unwrap_or_default(), value)))
}
