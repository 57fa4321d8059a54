//! Sets of JSON types.

use super::decimal::Decimal;
use super::pointer::follow_pointer;
use crate::json::{Kind, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u8);

const NAMES: [(&str, Types); 7] = [
    ("object", Types::OBJECT),
    ("array", Types::ARRAY),
    ("string", Types::STRING),
    ("number", Types::NUMBER),
    ("integer", Types::INTEGER),
    ("boolean", Types::BOOLEAN),
    ("null", Types::NULL),
];

impl Types {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    const INTEGER: Self = Self(4);
    pub const NUMBER: Self = Self(4 | 8);
    pub const STRING: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const CONTAINERS: Self = Self::ARRAY.or(Self::OBJECT);
    pub const ANY: Self = Self(127);

    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(known, _)| *known == name).map(|(_, types)| *types)
    }

    /// The value of a schema's `type`, with `nullable` beside it.
    pub fn declared(schema: Node) -> Option<Self> {
        let named = |name: Node| Self::named(&name.as_str()?);
        let listed = |list: Node| list.items().try_fold(Self::NONE, |all, name| Some(all.or(named(name)?)));
        let declared = schema.get("type");
        let types = named(declared).or_else(|| listed(declared)).filter(|types| *types != Self::NONE)?;
        Some(if schema.get("nullable").as_bool() == Some(true) { types.or(Self::NULL) } else { types })
    }

    pub fn of(value: Node) -> Self {
        match value.kind() {
            Kind::Absent | Kind::Null => Self::NULL,
            Kind::Boolean => Self::BOOLEAN,
            Kind::Number => Self::NUMBER,
            Kind::String => Self::STRING,
            Kind::Array => Self::ARRAY,
            Kind::Object => Self::OBJECT,
        }
    }

    /// Every type that a schema may allow, judged without compiling it.
    pub fn at_root(schema: Node) -> Self {
        const SUBSCHEMAS_READ: usize = 256;
        Self::allowed(schema, schema, &mut { SUBSCHEMAS_READ })
    }

    fn allowed(schema: Node, root: Node, budget: &mut usize) -> Self {
        let Some(left) = budget.checked_sub(1) else { return Self::ANY };
        *budget = left;
        let mut inner = |subschema| Self::allowed(subschema, root, budget);
        schema.members().fold(Self::ANY, |types, (key, value)| {
            let narrower = match key.as_str().as_deref() {
                Some("type") => Self::declared(schema),
                Some("const") => Some(Self::of(value)),
                Some("enum") => value.items().map(Self::of).reduce(Self::or),
                Some("anyOf" | "oneOf") => value.items().map(&mut inner).reduce(Self::or),
                Some("allOf") => value.items().map(&mut inner).reduce(Self::and),
                Some("$ref") => {
                    let reference = value.as_str().unwrap_or_default();
                    reference.strip_prefix('#').and_then(|path| follow_pointer(root, path)).map(&mut inner)
                }
                _ => None,
            };
            types.and(narrower.unwrap_or(Self::ANY))
        })
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn meet(self, other: Self) -> bool {
        self.and(other) != Self::NONE
    }

    pub fn admit(self, value: Node) -> bool {
        match self.and(Self::of(value)) {
            Self::INTEGER => Decimal::parse(value.raw()).is_integer(),
            common => common != Self::NONE,
        }
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let has = move |types: Self| self.and(types) == types;
        let is_listed = move |types: Self| has(types) && !(types == Self::INTEGER && has(Self::NUMBER));
        NAMES.iter().filter(move |(_, types)| is_listed(*types)).map(|(name, _)| *name)
    }

    /// Such as `a string or null`.
    pub fn phrase(self) -> String {
        let with_article = |name| match name {
            "null" => name.into(),
            "object" | "array" | "integer" => format!("an {name}"),
            _ => format!("a {name}"),
        };
        self.names().map(with_article).collect::<Vec<String>>().join(" or ")
    }

    pub fn complaint(self, found: Node) -> String {
        format!("must be {}, found {}", self.phrase(), Self::of(found).phrase())
    }
}
