//! What is wrong with a value, and where.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::json::{Kind, Node, SyntaxError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// Boxed, so that a `Result` stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(Box<ProblemDetails>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProblemDetails {
    pub path: Vec<Step>,
    pub message: String,
}

impl Problem {
    #[inline(never)]
    pub fn new(path: Vec<Step>, message: impl Into<String>) -> Self {
        Self(Box::new(ProblemDetails { path, message: message.into() }))
    }

    #[inline(never)]
    pub fn at(node: Node, message: impl Into<String>) -> Self {
        Self::new(node.path(), message)
    }

    /// For a problem whose path starts at the value of `key`.
    pub fn under(mut self, key: &str) -> Self {
        self.path.insert(0, Step::Key(key.into()));
        self
    }

    pub fn into_message(self) -> String {
        self.0.message
    }

    /// Names only the kind of what was found: the value could be a key pasted in the wrong place.
    pub fn expected(node: Node, expected: &str) -> Self {
        let found = match node.kind() {
            Kind::Absent => "nothing",
            Kind::Null | Kind::Boolean | Kind::Number => node.raw(),
            Kind::String => "text",
            Kind::Array => "a list",
            Kind::Object => "an object",
        };
        Self::at(node, format!("expected {expected}, found {found}"))
    }

    pub fn missing(object: Node, key: &str) -> Self {
        Self::at(object, format!("`{key}` is required"))
    }

    /// The path as users write it: `routes.chat.models[1]`.
    pub fn place(&self) -> String {
        let mut place = String::new();
        for step in &self.path {
            match step {
                Step::Key(key) => place.extend([if place.is_empty() { "" } else { "." }, key]),
                Step::Index(index) => place.extend(["[", itoa::Buffer::new().format(*index), "]"]),
            }
        }
        place
    }

    /// Places a problem that serde raised, and that nothing deeper has placed.
    #[inline(never)]
    pub(super) fn within(mut self, node: Node) -> Self {
        if self.path.is_empty() {
            self.path = node.path();
        }
        self
    }
}

impl Deref for Problem {
    type Target = ProblemDetails;

    fn deref(&self) -> &ProblemDetails {
        &self.0
    }
}

impl DerefMut for Problem {
    fn deref_mut(&mut self) -> &mut ProblemDetails {
        &mut self.0
    }
}

/// Other tools' names, in lower case without separators, that no edit distance would lead to ours.
const SYNONYMS: &[(&str, &str)] = &[
    ("apibase", "baseUrl"),
    ("budgetduration", "period"),
    ("google", "gemini"),
    ("inputschema", "parameters"),
    ("keyalias", "name"),
    ("maxbudget", "ceilingUsd"),
    ("maxoutputtokens", "maxTokens"),
    ("provideroptions", "vendorOptions"),
    ("rpmlimit", "requestsPerMinute"),
];

/// `; did you mean `x`?` for the nearest of `known`, or nothing when none is near.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(given, &mut known.into_iter())
        .map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}

fn nearest<'a>(given: &str, known: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 100;
    let plain = |name: &str| -> String {
        let letters = name.chars().filter(|letter| !matches!(letter, '_' | '-'));
        letters.take(LONGEST_COMPARED).map(|letter| letter.to_ascii_lowercase()).collect()
    };
    let given = plain(given);
    let distance = |name: &str| {
        if SYNONYMS.contains(&(given.as_str(), name)) {
            return Some(0);
        }
        let name = plain(name);
        let edits = strsim::osa_distance(&given, &name);
        let near = edits <= given.len().div_ceil(3) || (given.len() > 3 && name.starts_with(&given));
        near.then_some(edits)
    };
    known.filter_map(|name| Some((distance(name)?, name))).min_by_key(|near| near.0).map(|near| near.1)
}

impl From<SyntaxError> for Problem {
    fn from(error: SyntaxError) -> Self {
        Self::new(Vec::new(), format!("invalid JSON: {error}"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.path.is_empty() {
            write!(out, "{}: ", self.place())?;
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

impl serde::de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(Vec::new(), message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(Vec::new(), format!("`{field}` is required"))
    }

    fn unknown_variant(given: &str, known: &'static [&'static str]) -> Self {
        let hint = suggestion(given, known.iter().copied());
        Self::new(Vec::new(), format!("`{given}` is not one of {}{hint}", known.join(", ")))
    }
}
