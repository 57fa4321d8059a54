//! One object whose keys are shared out among several types.

use serde::de::{DeserializeOwned, Deserializer, Visitor};

use super::{Members, Problem, decode, suggestion};
use crate::json::{Kind, Node};

/// Stands in for `#[serde(flatten)]`, which would lose places, digits and unknown keys.
pub struct Fields<'d> {
    object: Node<'d>,
    untaken: Vec<(Node<'d>, Node<'d>)>,
    known: Vec<&'static [&'static str]>,
}

impl<'d> Fields<'d> {
    pub fn new(object: Node<'d>) -> Result<Self, Problem> {
        object.require_kind(Kind::Object, "an object")?;
        Ok(Self { object, untaken: object.members().collect(), known: Vec::new() })
    }

    /// Reads a struct from the keys that it knows, and leaves the rest.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        T::deserialize(&mut *self).map_err(|problem| problem.within(self.object))
    }

    /// Takes the values of `keys`, for reading by hand.
    pub fn nodes<const COUNT: usize>(&mut self, keys: &'static [&'static str; COUNT]) -> [Node<'d>; COUNT] {
        self.claim(keys);
        keys.map(|key| self.object.get(key))
    }

    /// Passes over the keys that start with `prefix`.
    pub fn ignore_prefixed(&mut self, prefix: &str) {
        self.untaken.retain(|(key, _)| !key.as_str().is_some_and(|name| name.starts_with(prefix)));
    }

    pub fn is_empty(&self) -> bool {
        self.untaken.is_empty()
    }

    /// Fails on a key that nothing took.
    pub fn finish(self) -> Result<(), Problem> {
        let Some((key, _)) = self.untaken.first() else { return Ok(()) };
        let name = key.as_str().unwrap_or_default();
        let hint = suggestion(&name, self.known.iter().copied().flatten().copied());
        Err(Problem::at(*key, format!("unknown key `{name}`{hint}")))
    }

    pub(super) fn claim(&mut self, keys: &'static [&'static str]) -> Members<'d> {
        self.known.push(keys);
        let is_claimed = |key: Node| key.as_str().is_some_and(|name| keys.contains(&&*name));
        Members::new(self.object, self.untaken.extract_if(.., |(key, _)| is_claimed(*key)).collect())
    }
}

impl Node<'_> {
    /// Decodes the value, unless it is absent or null.
    pub fn optional<T: DeserializeOwned>(self) -> Result<Option<T>, Problem> {
        self.if_set().map(decode).transpose()
    }
}

impl<'de> Deserializer<'de> for &mut Fields<'_> {
    type Error = Problem;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_map(self.claim(keys))
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Problem> {
        Err(Problem::at(self.object, "only structs can share an object"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
