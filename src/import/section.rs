//! Reads a configuration by taking its settings out one by one, so that none is passed over in silence.

use std::cell::RefCell;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::Note;

/// Places by message, so that what holds for thirty deployments is said once.
#[derive(Default)]
pub struct NoteList(RefCell<IndexMap<String, IndexSet<String>>>);

impl NoteList {
    pub fn add(&self, place: &str, message: &str) {
        let printable = |text: &str| text.replace(char::is_control, " ");
        self.0.borrow_mut().entry(printable(message)).or_default().insert(printable(place));
    }

    pub fn take(&self) -> Vec<Note> {
        let note =
            |(message, places): (_, IndexSet<_>)| Note { message, places: places.into_iter().collect() };
        self.0.take().into_iter().map(note).collect()
    }
}

#[derive(Default)]
pub struct Notes {
    pub left: NoteList,
    pub changed: NoteList,
}

/// An object of settings. A null counts as no setting, and a value of the wrong type is noted and left.
pub struct Section<'n> {
    pub place: String,
    members: Map<String, Value>,
    pub notes: &'n Notes,
}

impl<'n> Section<'n> {
    pub fn new(place: String, value: Value, notes: &'n Notes) -> Self {
        let mut members = match value {
            Value::Object(members) => members,
            Value::Null => Map::new(),
            _ => {
                notes.left.add(&place, "expected `key: value` lines");
                Map::new()
            }
        };
        members.retain(|_, value| !value.is_null());
        Self { place, members, notes }
    }

    pub fn place_of(&self, key: &str) -> String {
        if self.place.is_empty() { key.into() } else { format!("{}.{key}", self.place) }
    }

    pub fn peek(&self, key: &str) -> Option<&Value> {
        self.members.get(key)
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.members.shift_remove(key)
    }

    pub fn take_all(&mut self) -> Map<String, Value> {
        std::mem::take(&mut self.members)
    }

    /// Adds the settings that this section lacks.
    pub fn fill_from(&mut self, lower: &Map<String, Value>) {
        for (key, value) in lower.iter().filter(|(_, value)| !value.is_null()) {
            self.members.entry(key).or_insert_with(|| value.clone());
        }
    }

    pub fn section(&mut self, key: &str) -> Self {
        Self::new(self.place_of(key), self.take(key).unwrap_or_default(), self.notes)
    }

    /// Each item with its place. A lone value is a list of one.
    pub fn list(&mut self, key: &str) -> Vec<(String, Value)> {
        let place = self.place_of(key);
        match self.take(key) {
            Some(Value::Array(items)) => {
                items.into_iter().enumerate().map(|(at, item)| (format!("{place}[{at}]"), item)).collect()
            }
            lone => lone.map(|value| (place, value)).into_iter().collect(),
        }
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        self.read(key, "expected text", text_of).filter(|text| !text.is_empty())
    }

    /// Also as YAML 1.1 writes one, which is what Python reads: `20_000`.
    pub fn number(&mut self, key: &str) -> Option<f64> {
        self.read(
            key,
            "expected a number, 0 or more; a catalog cannot take one from the environment",
            |value| {
                let number = value.as_f64().or_else(|| value.as_str()?.replace('_', "").parse().ok())?;
                (number.is_finite() && number >= 0.0).then_some(number)
            },
        )
    }

    pub fn flag(&mut self, key: &str) -> Option<bool> {
        self.read(key, "expected `true` or `false`", |value| {
            value.as_bool().or_else(|| match value.as_str()?.to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" => Some(true),
                "false" | "no" | "off" => Some(false),
                _ => None,
            })
        })
    }

    pub fn leave(&self, key: &str, why: &str) {
        self.notes.left.add(&self.place_of(key), why);
    }

    pub fn remark(&self, key: &str, what: &str) {
        self.notes.changed.add(&self.place_of(key), what);
    }

    /// Notes every setting that nobody took.
    pub fn finish(self, reason_for: fn(&str) -> &'static str) {
        self.members.keys().for_each(|key| self.leave(key, reason_for(key)));
    }

    fn read<T>(&mut self, key: &str, expected: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let found = read(&self.take(key)?);
        if found.is_none() {
            self.leave(key, expected);
        }
        found
    }
}

/// A name such as `4.1` is a number to YAML.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().into()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The number as a catalog writes it: whole where it is, and without the noise that scaling leaves.
pub fn tidy(number: f64) -> Value {
    let rounded = (number * 1e6).round() / 1e6;
    if rounded.fract() == 0.0 { (rounded as i64).into() } else { rounded.into() }
}
