//! Writing JSON from pieces that are already encoded.

use serde::Serialize;

use super::node::Node;
use super::string::escape_into;
use super::value::{Json, Text};

/// Serializes one of our own types, none of which can fail to.
pub fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_else(|_| "null".into())
}

/// Appends JSON to a buffer and places the commas. The caller balances the brackets.
#[derive(Debug, Default)]
pub struct Writer {
    out: String,
    needs_comma: bool,
}

impl Writer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { out: String::with_capacity(bytes), needs_comma: false }
    }

    fn next_value(&mut self) -> &mut String {
        if std::mem::replace(&mut self.needs_comma, true) {
            self.out.push(',');
        }
        &mut self.out
    }

    fn open(&mut self, bracket: char) -> &mut Self {
        self.next_value().push(bracket);
        self.needs_comma = false;
        self
    }

    fn close(&mut self, bracket: char) -> &mut Self {
        self.out.push(bracket);
        self.needs_comma = true;
        self
    }

    pub fn object(&mut self) -> &mut Self {
        self.open('{')
    }

    pub fn end_object(&mut self) -> &mut Self {
        self.close('}')
    }

    pub fn array(&mut self) -> &mut Self {
        self.open('[')
    }

    pub fn end_array(&mut self) -> &mut Self {
        self.close(']')
    }

    pub fn key(&mut self, key: &str) -> &mut Self {
        self.value(key).literal(":")
    }

    pub fn value(&mut self, value: impl ToJson) -> &mut Self {
        value.write(self);
        self
    }

    pub fn field(&mut self, key: &str, value: impl ToJson) -> &mut Self {
        self.key(key).value(value)
    }

    /// Writes the field only when it has a value.
    pub fn optional(&mut self, key: &str, value: Option<impl ToJson>) -> &mut Self {
        match value {
            Some(value) => self.field(key, value),
            None => self,
        }
    }

    /// Copies a member of another object as it was written.
    pub fn member(&mut self, key: Node, value: Node) -> &mut Self {
        self.value(key).literal(":").value(value)
    }

    /// Writes a value that is already valid JSON.
    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.next_value().push_str(json);
        self
    }

    /// Writes text that lies between values, such as an event's `data: `.
    pub fn literal(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self.needs_comma = false;
        self
    }

    pub fn as_str(&self) -> &str {
        &self.out
    }

    /// Empties the writer and keeps its buffer.
    pub fn clear(&mut self) {
        self.out.clear();
        self.needs_comma = false;
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).out
    }

    /// Takes the one whole value that was written.
    pub fn take_json(&mut self) -> Json {
        Json::trusted(self.take())
    }
}

pub trait ToJson {
    fn write(&self, writer: &mut Writer);
}

impl<T: ToJson + ?Sized> ToJson for &T {
    fn write(&self, writer: &mut Writer) {
        (**self).write(writer);
    }
}

impl<T: ToJson> ToJson for Option<T> {
    fn write(&self, writer: &mut Writer) {
        match self {
            Some(value) => writer.value(value),
            None => writer.raw("null"),
        };
    }
}

impl<T: ToJson> ToJson for [T] {
    fn write(&self, writer: &mut Writer) {
        self.iter().fold(writer.array(), |writer, item| writer.value(item)).end_array();
    }
}

impl ToJson for str {
    fn write(&self, writer: &mut Writer) {
        let out = writer.next_value();
        out.push('"');
        escape_into(out, self);
        out.push('"');
    }
}

impl ToJson for String {
    fn write(&self, writer: &mut Writer) {
        self.as_str().write(writer);
    }
}

impl ToJson for bool {
    fn write(&self, writer: &mut Writer) {
        writer.raw(if *self { "true" } else { "false" });
    }
}

impl ToJson for f64 {
    /// Whole numbers are written as JavaScript writes them, without `.0`.
    fn write(&self, writer: &mut Writer) {
        let mut buffer = zmij::Buffer::new();
        let written = if self.is_finite() { buffer.format_finite(*self) } else { "null" };
        writer.raw(written.strip_suffix(".0").unwrap_or(written));
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl ToJson for $integer {
            fn write(&self, writer: &mut Writer) {
                writer.raw(itoa::Buffer::new().format(*self));
            }
        }
    )*};
}
integers!(u16, u32, u64, usize, i32, i64);

impl ToJson for Json {
    fn write(&self, writer: &mut Writer) {
        writer.raw(self.raw());
    }
}

impl ToJson for Text {
    fn write(&self, writer: &mut Writer) {
        self.as_json().write(writer);
    }
}

impl ToJson for Node<'_> {
    fn write(&self, writer: &mut Writer) {
        writer.raw(if self.exists() { self.raw() } else { "null" });
    }
}
