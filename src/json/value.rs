//! Values that keep their encoding and share the buffer they were read from.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use serde::de::{Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::decode::RAW_VALUE;
use super::document::{Document, SyntaxError};
use super::string::{escape_into, unescape};

/// One valid JSON value, as it was written. Clones are cheap.
///
/// It deserializes only through [`decode`](super::decode()), and not inside an untagged or
/// internally tagged enum or a flattened field, where serde would have rounded its numbers.
#[derive(Clone)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[cfg_attr(feature = "declarations", ts(type = "unknown"), schemars(with = "serde_json::Value"))]
pub struct Json {
    source: Rc<String>,
    start: u32,
    end: u32,
}

impl Json {
    pub fn parse(text: impl Into<String>) -> Result<Self, SyntaxError> {
        let document = Document::parse_to_depth(text.into(), 0)?;
        Ok(document.root().as_json().unwrap_or_default())
    }

    pub fn from_serialize(value: &impl Serialize) -> Self {
        Self::trusted(super::encode(value))
    }

    pub(super) fn slice(source: &Rc<String>, start: u32, end: u32) -> Self {
        Self { source: source.clone(), start, end }
    }

    pub(super) fn trusted(text: String) -> Self {
        Self { start: 0, end: text.len() as u32, source: Rc::new(text) }
    }

    pub fn raw(&self) -> &str {
        self.source.get(self.start as usize..self.end as usize).unwrap_or("null")
    }

    /// A copy that does not keep the buffer that this was read from alive.
    pub fn detached(&self) -> Self {
        Self::trusted(self.raw().into())
    }

    /// Indexes the value for reading. Fails only past the scanner's limits.
    pub fn document(&self) -> Result<Document, SyntaxError> {
        Document::parse(self.raw())
    }

    pub fn into_text(self) -> Option<Text> {
        self.raw().starts_with('"').then_some(Text(self))
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::trusted("null".into())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.raw() == other.raw()
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.raw())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // SAFETY: this is one value without white space around it, as the scanner or a `Writer` gave it.
        unsafe { RawValue::from_string_unchecked(self.raw().into()) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Raw;
        impl Visitor<'_> for Raw {
            type Value = Json;
            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("raw JSON")
            }
            fn visit_str<E>(self, raw: &str) -> Result<Json, E> {
                Ok(Json::trusted(raw.to_owned()))
            }
        }
        deserializer.deserialize_newtype_struct(RAW_VALUE, Raw)
    }
}

/// A string, held as its JSON literal and decoded only when something reads it.
#[derive(Clone, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[cfg_attr(feature = "declarations", ts(type = "string"), schemars(with = "String"))]
pub struct Text(Json);

impl Text {
    pub fn decode(&self) -> Cow<'_, str> {
        unescape(self.escaped())
    }

    /// The literal without its quotes.
    pub fn escaped(&self) -> &str {
        self.0.source.get(self.0.start as usize + 1..self.0.end as usize - 1).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.end - self.0.start == 2
    }

    pub fn characters(&self) -> usize {
        let (escaped, mut escapes, mut after_last) = (self.escaped(), 0, 0);
        for at in memchr::memchr_iter(b'\\', escaped.as_bytes()) {
            if at < after_last {
                continue;
            }
            // Whether two of these are one character is for the decoder to say.
            if escaped.as_bytes().get(at + 1) == Some(&b'u') {
                return self.decode().chars().count();
            }
            (escapes, after_last) = (escapes + 1, at + 2);
        }
        escaped.chars().count() - escapes
    }

    /// Splits after `bytes` of the escaped form, unless that is inside an escape or a character.
    pub fn split_at(&self, bytes: usize) -> Option<(Self, Self)> {
        let (head, tail) = self.escaped().split_at_checked(bytes)?;
        let head = Json::parse(["\"", head, "\""].concat()).ok()?;
        Some((Self(head), Self(Json::trusted(["\"", tail, "\""].concat()))))
    }

    pub fn as_json(&self) -> &Json {
        &self.0
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::from("")
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        let mut builder = TextBuilder(String::with_capacity(text.len() + 2));
        builder.push_str(text);
        builder.finish()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::from(text.as_str())
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        // A clone, which is the common case, shares its buffer and needs no reading.
        std::ptr::eq(self.escaped(), other.escaped()) || self.decode() == other.decode()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.decode() == *other
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.decode())
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

/// Joins texts without decoding them, so a surrogate pair split across two events mends itself.
#[derive(Clone, Debug, Default)]
pub struct TextBuilder(String);

impl TextBuilder {
    pub fn push(&mut self, text: &Text) {
        self.open().push_str(text.escaped());
    }

    pub fn push_str(&mut self, text: &str) {
        escape_into(self.open(), text);
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() <= 1
    }

    pub fn finish(mut self) -> Text {
        self.open().push('"');
        Text(Json::trusted(self.0))
    }

    fn open(&mut self) -> &mut String {
        if self.0.is_empty() {
            self.0.push('"');
        }
        &mut self.0
    }
}
