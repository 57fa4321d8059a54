//! Serde over a scanned document, for what users write: every struct refuses unknown keys with a
//! suggestion, every problem has its path, and a [`Json`](super::Json) field keeps its digits.

mod fields;
mod problem;

pub use fields::Fields;
pub use problem::{Problem, ProblemDetails, Step, suggestion};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Document, Kind, Node};

/// The newtype name under which a type asks for its value's source text.
pub(super) const RAW_VALUE: &str = "$fairlead::Json";

pub fn decode<T: DeserializeOwned>(node: Node) -> Result<T, Problem> {
    T::deserialize(node).map_err(|problem| problem.within(node))
}

pub fn decode_str<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    decode(Document::parse(text)?.root())
}

impl Node<'_> {
    fn require<T>(self, value: Option<T>, expected: &str) -> Result<T, Problem> {
        value.ok_or_else(|| Problem::expected(self, expected))
    }

    #[inline(never)]
    pub fn require_kind(self, kind: Kind, expected: &str) -> Result<(), Problem> {
        self.require((self.kind() == kind).then_some(()), expected)
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Node<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.kind() {
            Kind::Absent | Kind::Null => visitor.visit_unit(),
            Kind::Boolean => self.deserialize_bool(visitor),
            Kind::Number => match (self.raw().parse(), self.raw().parse()) {
                (Ok(unsigned), _) => visitor.visit_u64(unsigned),
                (_, Ok(signed)) => visitor.visit_i64(signed),
                _ => self.deserialize_f64(visitor),
            },
            Kind::String => self.deserialize_str(visitor),
            Kind::Array => self.deserialize_seq(visitor),
            Kind::Object => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.require(self.as_bool(), "true or false")?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_u64(self.require(self.as_u64(), "a whole number, zero or more")?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_i64(self.require(self.as_i64(), "a whole number")?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.require(self.as_f64(), "a number")?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(&self.require(self.as_str(), "text")?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.is_set() { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if name == RAW_VALUE {
            visitor.visit_str(self.if_set().map_or("null", Node::raw))
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.require_kind(Kind::Array, "a list")?;
        visitor.visit_seq(Items(self.items()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(Members::all(self)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_map(Members::among(self, keys)?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.as_str() {
            Some(name) => visitor.visit_enum(StrDeserializer::new(&name)),
            None => visitor.visit_enum(MapAccessDeserializer::new(Members::of_variant(self, variants)?)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    forward!(deserialize_u64: deserialize_u8 deserialize_u16 deserialize_u32);
    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32);
    forward!(deserialize_f64: deserialize_f32);
    forward!(deserialize_str: deserialize_char deserialize_string deserialize_identifier);
    serde::forward_to_deserialize_any!(bytes byte_buf unit unit_struct tuple tuple_struct);
}

struct Items<I>(I);

impl<'de, 'd, I: Iterator<Item = Node<'d>>> SeqAccess<'de> for Items<I> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        self.0.next().map(|item| seed.deserialize(item).map_err(|problem| problem.within(item))).transpose()
    }
}

struct Members<'d> {
    rest: std::vec::IntoIter<(Node<'d>, Node<'d>)>,
    /// That of the last key.
    value: Node<'d>,
}

impl<'d> Members<'d> {
    fn new(object: Node<'d>, members: Vec<(Node<'d>, Node<'d>)>) -> Self {
        Self { rest: members.into_iter(), value: object }
    }

    fn all(object: Node<'d>) -> Result<Self, Problem> {
        object.require_kind(Kind::Object, "an object")?;
        Ok(Self::new(object, object.members().collect()))
    }

    fn among(object: Node<'d>, keys: &'static [&'static str]) -> Result<Self, Problem> {
        let mut fields = Fields::new(object)?;
        let members = fields.claim(keys);
        fields.finish().map(|()| members)
    }

    fn of_variant(object: Node<'d>, variants: &'static [&'static str]) -> Result<Self, Problem> {
        object.require_kind(Kind::Object, &format!("one of {}", variants.join(", ")))?;
        Self::among(object, variants)
    }
}

impl<'de> MapAccess<'de> for Members<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = value;
        seed.deserialize(key).map(Some).map_err(|problem| problem.within(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        seed.deserialize(self.value).map_err(|problem| problem.within(self.value))
    }
}
