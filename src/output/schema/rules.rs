//! A compiled schema.

use indexmap::IndexMap;

use super::decimal::Decimal;
use super::format::Format;
use super::types::Types;
use crate::json::Kind;
use crate::regex::Regex;

/// A subschema's place in [`Subschemas`]. The root's is 0.
pub type Id = usize;
pub type Names = IndexMap<String, usize>;

#[derive(Debug, Default)]
pub struct Subschemas(pub Vec<Vec<Rule>>);

impl Subschemas {
    pub fn rules(&self, id: Id) -> &[Rule] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }
}

#[derive(Debug)]
pub struct Pattern {
    pub regex: Regex,
    /// As a message quotes it.
    pub written: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Character,
    Item,
    Property,
}

#[derive(Debug)]
pub enum Rule {
    Never,
    Type(Types),
    /// `enum` and `const`: the canonical forms, and how a message lists them.
    Among {
        values: Names,
        types: Types,
        listed: String,
    },
    Bound {
        limit: Decimal,
        written: String,
        is_upper: bool,
        is_exclusive: bool,
    },
    MultipleOf {
        divisor: Decimal,
        written: String,
    },
    Count {
        unit: Unit,
        least: usize,
        most: usize,
    },
    Pattern(Pattern),
    Format(&'static Format),
    Items {
        prefix: Vec<Id>,
        rest: Option<Id>,
    },
    Contains {
        schema: Id,
        least: usize,
        most: usize,
    },
    Unique,
    Members(Box<Members>),
    Reference(Id),
    All(Vec<Id>),
    Any(Vec<Id>),
    One(Vec<Id>),
    Not(Id),
    Condition {
        test: Id,
        then: Option<Id>,
        otherwise: Option<Id>,
    },
    /// `unevaluatedProperties` for an object, or `unevaluatedItems` for an array.
    Unevaluated {
        container: Kind,
        schema: Id,
        /// The subschema that has this rule.
        owner: Id,
    },
}

/// The keywords on an object's members, together so that it is indexed once.
#[derive(Debug, Default)]
pub struct Members {
    pub properties: Names,
    pub patterns: Vec<(Pattern, Id)>,
    pub additional: Option<Id>,
    pub names: Option<Id>,
    /// Each required key, and the key whose presence requires it, if any.
    pub required: Vec<(String, Option<String>)>,
    pub dependent: Vec<(String, Id)>,
}
