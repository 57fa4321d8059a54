//! Saying something useful when a value matches no branch of `anyOf` or `oneOf`.

use super::rules::{Id, Rule, Subschemas};
use super::types::Types;
use super::values::canonical;
use crate::json::Node;
use crate::output::violation::clip;

impl Subschemas {
    /// The one branch that `value` was evidently meant for, or else a message that lists them all.
    pub(super) fn intended(&self, branches: &[Id], value: Node) -> Result<Id, String> {
        let mut fitting = Vec::new();
        let mut wanted = Vec::new();
        for branch in branches {
            match self.mismatch(*branch, value, true) {
                Some(phrase) if wanted.last() != Some(&phrase) => wanted.push(phrase),
                Some(_) => {}
                None => fitting.push(*branch),
            }
        }
        match fitting.as_slice() {
            [only] => Ok(*only),
            [] if !wanted.is_empty() => Err(format!("must be {}", clip(&wanted.join(" or ")))),
            _ => Err(format!("must match one of its {} alternatives", branches.len())),
        }
    }

    /// What the branch asks for, if `value` has the wrong type or constant or, with `tags`, a member
    /// that has the wrong constant.
    fn mismatch(&self, branch: Id, value: Node, tags: bool) -> Option<String> {
        // `Type` comes first among the rules, and a constant says more.
        self.rules(branch).iter().rev().find_map(|rule| match rule {
            Rule::Reference(target) => self.mismatch(*target, value, tags),
            Rule::Type(types) if tags && !types.admit(value) => Some(types.phrase()),
            Rule::Among { values, listed, .. } if tags || values.len() == 1 => {
                let is_scalar = !Types::CONTAINERS.admit(value);
                (is_scalar && !values.contains_key(&canonical(value))).then(|| listed.clone())
            }
            Rule::Members(members) if tags => value.members().find_map(|(key, member)| {
                let (name, property) = members.properties.get_key_value(key.as_str()?.as_ref())?;
                Some(format!("an object whose `{name}` is {}", self.mismatch(*property, member, false)?))
            }),
            _ => None,
        })
    }
}
