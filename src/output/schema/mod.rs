//! JSON Schema, drafts 7 and 2020-12. What cannot be checked is refused when the schema is compiled.

mod alternatives;
mod check;
mod compile;
mod decimal;
mod format;
mod pattern;
mod references;
mod sets;
mod types;
mod values;

use indexmap::IndexMap;

use super::violation::Violation;
use crate::json::{Json, Node, Problem};
use decimal::Decimal;
use format::Format;
use pattern::Pattern;
pub use types::Types;
pub use values::{canonical, members_of};

/// A subschema's place in [`Schema::subschemas`]. The root's is 0.
type Id = usize;
type Names = IndexMap<String, usize>;

#[derive(Debug)]
pub struct Schema {
    subschemas: Vec<Vec<Rule>>,
}

#[derive(Clone, Copy, Debug)]
enum Unit {
    Character,
    Item,
    Property,
}

#[derive(Debug)]
enum Rule {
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
}

/// The keywords on an object's members, together so that it is indexed once.
#[derive(Debug, Default)]
struct Members {
    properties: Names,
    patterns: Vec<(Pattern, Id)>,
    additional: Option<Id>,
    names: Option<Id>,
    /// Each required key, and the key whose presence requires it, if any.
    required: Vec<(String, Option<String>)>,
    dependent: Vec<(String, Id)>,
}

impl Schema {
    pub fn compile(schema: &Json) -> Result<Self, Problem> {
        compile::compile(schema.document()?.root()).map(|subschemas| Self { subschemas })
    }

    pub fn validate(&self, value: Node) -> Vec<Violation> {
        check::validate(self, value)
    }

    fn rules(&self, id: Id) -> &[Rule] {
        self.subschemas.get(id).map_or(&[], Vec::as_slice)
    }
}
