//! Where a `$ref` leads.

use indexmap::IndexMap;

use super::pointer::follow_pointer;
use super::rules::{Id, Rule};
use super::uri;
use crate::json::{Node, Problem};

/// Subschemas that may apply to one value, each through the one before.
pub const LONGEST_CHAIN: usize = 128;

const LONGEST_ID: usize = 2048;
/// The address of a root that has no `$id`, against which relative ones are resolved.
const ROOT_ADDRESS: &str = "schema:/root";

/// A resource's place in [`Targets`]. A resource is the root, which is 0, or a subschema with an `$id`.
pub type Resource = usize;

/// The subschemas that a reference can name.
pub struct Targets<'d> {
    /// By absolute address.
    resources: IndexMap<String, Node<'d>>,
    /// By resource and fragment.
    named: IndexMap<(Resource, String), Node<'d>>,
}

impl<'d> Targets<'d> {
    pub fn new(root: Node<'d>) -> Self {
        Self { resources: IndexMap::from([(ROOT_ADDRESS.into(), root)]), named: IndexMap::new() }
    }

    fn address(&self, written: &str, base: Resource) -> String {
        uri::resolve(self.resources.get_index(base).map_or(ROOT_ADDRESS, |(address, _)| address), written)
    }

    /// Notes the names that `schema` gives, and returns the resource of what is inside it.
    pub fn enter(&mut self, schema: Node<'d>, mut base: Resource) -> Result<Resource, Problem> {
        if let Some(id) = schema.get("$id").as_str() {
            let (location, anchor) = id.split_once('#').unwrap_or((&id, ""));
            if !location.is_empty() {
                let address = self.address(location, base);
                if address.len() > LONGEST_ID {
                    return Err(Problem::at(schema.get("$id"), format!("is longer than {LONGEST_ID} bytes")));
                }
                base = self.resources.insert_full(address, schema).0;
            }
            if !anchor.is_empty() {
                self.named.insert((base, anchor.into()), schema);
            }
        }
        for anchor in ["$anchor", "$dynamicAnchor"].into_iter().filter_map(|key| schema.get(key).as_string())
        {
            self.named.insert((base, anchor), schema);
        }
        // Spares each reference a search through all the definitions.
        if self.resources.get_index(base).is_some_and(|(_, root)| root.span() == schema.span()) {
            for section in ["$defs", "definitions"] {
                for (key, definition) in schema.get(section).members() {
                    let key = key.as_str().unwrap_or_default().replace('~', "~0").replace('/', "~1");
                    self.named.insert((base, format!("/{section}/{key}")), definition);
                }
            }
        }
        Ok(base)
    }

    /// The target of `reference`, and the resource that it is in.
    pub fn resolve(&self, reference: Node, base: Resource) -> Result<(Node<'d>, Resource), Problem> {
        let written = reference.as_str().ok_or_else(|| Problem::expected(reference, "text"))?;
        let (location, fragment) = written.split_once('#').unwrap_or((&written, ""));
        let (resource, _, root) =
            self.resources.get_full(&self.address(location, base)).ok_or_else(|| {
                Problem::at(reference, format!("`{written}` is outside this schema; copy it into `$defs`"))
            })?;
        let named = self.named.get(&(resource, fragment.to_owned())).copied();
        let target = named.or_else(|| follow_pointer(*root, fragment));
        Ok((target.ok_or_else(|| Problem::at(reference, format!("`{written}` leads nowhere")))?, resource))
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
