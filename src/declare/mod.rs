//! Macros for the types that users meet.

mod read;

pub use read::*;

/// Not inlined, so that there is one copy for each type instead of one for each field.
#[inline(never)]
pub fn inherit<T: Clone>(unset: &mut Option<T>, lower: &Option<T>) {
    *unset = lower.clone();
}

/// Declares an enum of plain words, spelled in snake_case wherever a user meets them.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
        $(#[$meta])*
        pub enum $name {
            $(
                $(#[$variant_meta])*
                #[cfg_attr(feature = "declarations", ts(rename = $word), schemars(rename = $word))]
                $variant
            ),*
        }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];
            pub const WORDS: &'static [&'static str] = &[$($word),*];

            pub fn as_str(self) -> &'static str {
                Self::WORDS.get(self as usize).copied().unwrap_or_default()
            }

            #[allow(dead_code, reason = "some words are only written")]
            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.get($crate::declare::position(Self::WORDS, word)?).copied()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::declare::read_word(deserializer, Self::WORDS, Self::ALL)
            }
        }
    };
}

/// Declares a struct that users write, with its keys in camelCase.
///
/// Each field is an `Option`, `as Required` or `as Nullable`. It reads as a derived `Deserialize` would, but
/// through one loop that all such structs share: serde's own code takes 500 bytes of wasm for each field.
macro_rules! spec {
    ($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $kind:ty $(as $slot:ident)?,)*
    }) => {
        #[derive(Default)]
        #[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
        #[cfg_attr(feature = "declarations", ts(optional_fields, rename_all = "camelCase"))]
        #[cfg_attr(feature = "declarations", schemars(rename_all = "camelCase"))]
        $(#[$meta])*
        pub struct $name {
            $($(#[$field_meta])* pub $field: $kind,)*
        }

        impl $crate::declare::Spec for $name {
            const KEYS: &[&str] = &[$($crate::declare::unpadded(&const {
                $crate::declare::camel_case::<{ stringify!($field).len() }>(stringify!($field))
            })),*];

            fn fill<'de, M: serde::de::MapAccess<'de>>(&mut self, map: &mut M) -> Result<(), M::Error> {
                use $crate::declare::{self, Slot};
                declare::fill_slots(map, Self::KEYS, &mut [
                    $(Some($(&mut declare::$slot)?(&mut self.$field) as &mut dyn Slot<M>)),*
                ])
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::declare::read_spec(deserializer)
            }
        }
    };
}

/// Declares a `spec!` of optional settings that can be given at several levels.
macro_rules! layered {
    ($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $kind:ty $(as $slot:ident)?,)*
    }) => {
        spec! {
            #[derive(Clone, Debug)]
            $(#[$meta])*
            pub struct $name {
                $($(#[$field_meta])* pub $field: $kind $(as $slot)?,)*
            }
        }

        impl $name {
            #[allow(dead_code, reason = "not every level is asked")]
            pub fn is_empty(&self) -> bool {
                true $(&& self.$field.is_none())*
            }

            /// Takes from `lower` whatever is not set here.
            pub fn fill_from(&mut self, lower: &Self) {
                $(if self.$field.is_none() && lower.$field.is_some() {
                    $crate::declare::inherit(&mut self.$field, &lower.$field);
                })*
            }
        }
    };
}
