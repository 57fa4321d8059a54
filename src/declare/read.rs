//! The deserializing code that every `words!` and `spec!` shares.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

type Names = &'static [&'static str];

#[inline(never)]
pub fn position(names: Names, name: &str) -> Option<usize> {
    names.iter().position(|known| *known == name)
}

/// Reads one of these names, as its position.
struct OneOf(Names);

impl<'de> DeserializeSeed<'de> for OneOf {
    type Value = usize;

    #[inline(never)]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for OneOf {
    type Value = usize;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<usize, E> {
        position(self.0, name).ok_or_else(|| E::unknown_variant(name, self.0))
    }
}

pub fn read_word<'de, D: Deserializer<'de>, T: Copy>(
    deserializer: D,
    words: Names,
    meanings: &[T],
) -> Result<T, D::Error> {
    let index = OneOf(words).deserialize(deserializer)?;
    meanings.get(index).copied().ok_or_else(|| D::Error::custom("a word without a meaning"))
}

pub trait Spec: Default {
    const KEYS: Names;

    fn fill<'de, M: MapAccess<'de>>(&mut self, map: &mut M) -> Result<(), M::Error>;
}

pub fn read_spec<'de, D: Deserializer<'de>, T: Spec>(deserializer: D) -> Result<T, D::Error> {
    struct Object<T>(PhantomData<T>);

    impl<'de, T: Spec> Visitor<'de> for Object<T> {
        type Value = T;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<T, M::Error> {
            let mut spec = T::default();
            spec.fill(&mut map)?;
            Ok(spec)
        }
    }
    deserializer.deserialize_struct("", T::KEYS, Object(PhantomData))
}

/// A field that takes the value of one key.
pub trait Slot<'de, M: MapAccess<'de>> {
    fn read(&mut self, map: &mut M) -> Result<(), M::Error>;

    fn is_required(&self) -> bool {
        false
    }
}

pub struct Required<'a, T>(pub &'a mut T);

/// A field for which null means something else than leaving the key out.
pub struct Nullable<'a, T>(pub &'a mut Option<Option<T>>);

impl<'de, M: MapAccess<'de>, T: Deserialize<'de>> Slot<'de, M> for Option<T> {
    fn read(&mut self, map: &mut M) -> Result<(), M::Error> {
        map.next_value().map(|value| *self = value)
    }
}

impl<'de, M: MapAccess<'de>, T: Deserialize<'de>> Slot<'de, M> for Nullable<'_, T> {
    fn read(&mut self, map: &mut M) -> Result<(), M::Error> {
        self.0.insert(None).read(map)
    }
}

impl<'de, M: MapAccess<'de>, T: Deserialize<'de>> Slot<'de, M> for Required<'_, T> {
    fn read(&mut self, map: &mut M) -> Result<(), M::Error> {
        map.next_value().map(|value| *self.0 = value)
    }

    fn is_required(&self) -> bool {
        true
    }
}

/// `unfilled` has a slot for each of `keys`.
#[inline(never)]
pub fn fill_slots<'de, M: MapAccess<'de>>(
    map: &mut M,
    keys: Names,
    unfilled: &mut [Option<&mut dyn Slot<'de, M>>],
) -> Result<(), M::Error> {
    while let Some(index) = map.next_key_seed(OneOf(keys))? {
        let repeated = || M::Error::duplicate_field(keys.get(index).copied().unwrap_or_default());
        unfilled.get_mut(index).and_then(Option::take).ok_or_else(repeated)?.read(map)?;
    }
    let missing =
        keys.iter().zip(unfilled).find(|(_, slot)| slot.as_ref().is_some_and(|slot| slot.is_required()));
    missing.map_or(Ok(()), |(key, _)| Err(M::Error::missing_field(key)))
}

/// A field's key, padded with spaces to the length of its name.
pub const fn camel_case<const LENGTH: usize>(field: &str) -> [u8; LENGTH] {
    let mut key = [b' '; LENGTH];
    let (mut from, mut to) = (field.as_bytes(), key.as_mut_slice());
    while let [place, unwritten @ ..] = to {
        (*place, from) = match from {
            [b'_', letter, rest @ ..] => (letter.to_ascii_uppercase(), rest),
            [b'r', b'#', letter, rest @ ..] | [letter, rest @ ..] => (*letter, rest),
            [] => break,
        };
        to = unwritten;
    }
    key
}

pub const fn unpadded(key: &[u8]) -> &str {
    if let Ok(key) = str::from_utf8(key) { key.trim_ascii_end() } else { "" }
}
