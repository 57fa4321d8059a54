//! Where a `$ref` leads.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

use super::{Id, Rule};
use crate::json::{Node, Problem};

/// Subschemas that may apply to one value, each through the one before.
pub const LONGEST_CHAIN: usize = 128;

pub fn follow_pointer<'d>(base: Node<'d>, pointer: &str) -> Option<Node<'d>> {
    let pointer = percent_decode_str(pointer).decode_utf8_lossy();
    let mut steps = pointer.split('/');
    steps.next().filter(|first| first.is_empty())?;
    steps.try_fold(base, |node, step| {
        let member = node.get(&step.replace("~1", "/").replace("~0", "~"));
        member.or(step.parse().map_or(member, |index| node.at(index))).if_set()
    })
}

/// The subschemas that have a name. A `base` is the nearest enclosing one with an `$id`, or the root.
#[derive(Default)]
pub struct Targets<'d>(IndexMap<String, Node<'d>>);

impl<'d> Targets<'d> {
    /// Notes the names that `schema` gives, and returns the base of what is inside it.
    pub fn enter(&mut self, schema: Node<'d>, mut base: Node<'d>) -> Node<'d> {
        if let Some(id) = schema.get("$id").as_str() {
            match id.strip_prefix('#') {
                Some(anchor) => self.name(base, anchor, schema),
                None => {
                    self.0.insert(id.trim_end_matches('#').into(), schema);
                    base = schema;
                }
            }
        }
        if let Some(anchor) = schema.get("$anchor").as_str() {
            self.name(base, &anchor, schema);
        }
        // Spares each reference a search through all the definitions.
        for section in ["$defs", "definitions"].into_iter().filter(|_| base.span() == schema.span()) {
            for (key, definition) in schema.get(section).members() {
                let key = key.as_str().unwrap_or_default().replace('~', "~0").replace('/', "~1");
                self.name(base, &format!("/{section}/{key}"), definition);
            }
        }
        base
    }

    fn name(&mut self, base: Node, fragment: &str, schema: Node<'d>) {
        self.0.insert(format!("{}#{fragment}", base.span().start), schema);
    }

    /// The target of `reference`, and its base.
    pub fn resolve(&self, reference: Node, base: Node<'d>) -> Result<(Node<'d>, Node<'d>), Problem> {
        let written = reference.as_str().ok_or_else(|| Problem::expected(reference, "text"))?;
        let (id, fragment) = written.split_once('#').unwrap_or((&written, ""));
        let base = if id.is_empty() { Some(base) } else { self.0.get(id).copied() }.ok_or_else(|| {
            Problem::at(reference, format!("`{written}` is outside this schema; copy it into `$defs`"))
        })?;
        let named = self.0.get(&format!("{}#{fragment}", base.span().start)).copied();
        let target = named.or_else(|| follow_pointer(base, fragment));
        Ok((target.ok_or_else(|| Problem::at(reference, format!("`{written}` leads nowhere")))?, base))
    }
}

/// A subschema from which references go round in a circle, or too far, without entering the value.
pub fn find_circle(subschemas: &[Vec<Rule>]) -> Option<Id> {
    let mut cleared = vec![false; subschemas.len()];
    (0..subschemas.len()).find(|id| !ends(subschemas, *id, 0, &mut cleared))
}

fn ends(subschemas: &[Vec<Rule>], id: Id, depth: usize, cleared: &mut [bool]) -> bool {
    if cleared.get(id) == Some(&true) {
        return true;
    }
    let mut inner = |id: &Id| depth < LONGEST_CHAIN && ends(subschemas, *id, depth + 1, cleared);
    let all_end = subschemas.get(id).into_iter().flatten().all(|rule| match rule {
        Rule::Reference(id) | Rule::Not(id) => inner(id),
        Rule::All(ids) | Rule::Any(ids) | Rule::One(ids) => ids.iter().all(&mut inner),
        Rule::Condition { test, then, otherwise } => {
            inner(test) && then.iter().chain(otherwise).all(&mut inner)
        }
        Rule::Members(members) => members.dependent.iter().all(|(_, id)| inner(id)),
        _ => true,
    });
    if let Some(flag) = cleared.get_mut(id) {
        *flag = all_end;
    }
    all_end
}
