//! Values, with JavaScript's truth and conversions.

use std::rc::Rc;

use indexmap::IndexMap;

use super::fault::Outcome;
use super::meter::Meter;
use crate::limits;
use crate::regex::{Flags, Regex};

pub type Name = Rc<str>;
pub type Members = IndexMap<Name, Value>;

#[derive(Clone)]
pub enum Value {
    /// With the expression that gave it, for the error if it is printed.
    Undefined(Option<Name>),
    Null,
    Boolean(bool),
    /// With its digits, when the data wrote others than it would print.
    Number(f64, Option<Name>),
    Text(Rc<str>),
    /// With how deep it nests, which bounds the recursion that prints or frees it.
    List(Rc<Vec<Value>>, u8),
    Object(Rc<Members>, u8),
    /// The `loop` variable.
    Loop {
        index: usize,
        length: usize,
    },
    /// Its place among the macros that the rendering has defined.
    Macro(usize),
    Pattern(Rc<Pattern>),
}

pub struct Pattern {
    pub regex: Regex,
    pub global: bool,
}

impl Pattern {
    pub fn new(source: &str, flags: &str) -> Outcome<Self> {
        let regex = Regex::new(source, Flags::default().with(flags, true))
            .map_err(|cause| format!("invalid pattern: it has {cause}"))?;
        Ok(Self { regex, global: flags.contains('g') })
    }
}

impl Value {
    pub const NOTHING: Self = Self::Undefined(None);

    /// A value that holds a copy of `text`.
    pub fn text(text: &str, meter: &Meter) -> Outcome<Self> {
        meter.copy(text)?;
        Ok(text.into())
    }

    pub fn list(items: Vec<Self>, meter: &Meter) -> Outcome<Self> {
        meter.slots(items.len() + 1)?;
        let depth = Self::depth_around(items.iter().map(Self::depth).max())?;
        Ok(Self::List(Rc::new(items), depth))
    }

    pub fn object(members: Members, meter: &Meter) -> Outcome<Self> {
        meter.slots(2 * members.len() + 2)?;
        let depth = Self::depth_around(members.values().map(Self::depth).max())?;
        Ok(Self::Object(Rc::new(members), depth))
    }

    pub(super) fn depth(&self) -> u8 {
        if let Self::List(_, depth) | Self::Object(_, depth) = self { *depth } else { 0 }
    }

    pub(super) fn depth_around(deepest: Option<u8>) -> Outcome<u8> {
        match deepest.unwrap_or(0) {
            depth if usize::from(depth) < limits::JSON_DEPTH => Ok(depth + 1),
            _ => Err(format!("a value is nested more than {} deep", limits::JSON_DEPTH).into()),
        }
    }

    /// Neither undefined nor null.
    pub fn is_set(&self) -> bool {
        !matches!(self, Self::Undefined(_) | Self::Null)
    }

    /// An empty list or object is true.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Boolean(truth) => *truth,
            Self::Number(number, _) => *number != 0.0 && !number.is_nan(),
            Self::Text(text) => !text.is_empty(),
            other => other.is_set(),
        }
    }

    /// NaN for what is not a number.
    pub fn to_number(&self) -> f64 {
        match self {
            Self::Null => 0.0,
            Self::Boolean(truth) => f64::from(u8::from(*truth)),
            Self::Number(number, _) => *number,
            Self::Text(text) if text.trim().is_empty() => 0.0,
            Self::Text(text) => text.trim().parse().ok().filter(|x: &f64| x.is_finite()).unwrap_or(f64::NAN),
            _ => f64::NAN,
        }
    }

    /// The bytes that an operation on it may have to read.
    pub fn bytes(&self) -> usize {
        if let Self::Text(text) | Self::Number(_, Some(text)) = self { text.len() } else { 0 }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Undefined(_) => "an undefined value",
            Self::Null => "null",
            Self::Boolean(_) => "a boolean",
            Self::Number(..) => "a number",
            Self::Text(_) => "text",
            Self::List(..) => "a list",
            Self::Object(..) | Self::Loop { .. } => "an object",
            Self::Macro(..) => "a macro",
            Self::Pattern(_) => "a pattern",
        }
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.chars().count()),
            Self::List(items, _) => Some(items.len()),
            Self::Object(members, _) => Some(members.len()),
            _ => None,
        }
    }

    /// What a loop over it visits: a list's items, a text's characters, an object's keys.
    pub fn items(&self, meter: &Meter) -> Outcome<Rc<Vec<Self>>> {
        if let Self::List(items, _) = self {
            return Ok(items.clone());
        }
        meter.slots(self.length().unwrap_or(0).saturating_mul(2))?;
        Ok(Rc::new(match self {
            Self::Text(text) => text.chars().map(Self::from).collect(),
            Self::Object(members, _) => members.keys().cloned().map(Self::Text).collect(),
            Self::Undefined(_) | Self::Null | Self::Boolean(false) => Vec::new(),
            other => return Err(format!("expected a list, found {}", other.kind()).into()),
        }))
    }

    /// An object's keys and values, each as a list of two; for anything else, its items.
    pub fn pairs(&self, meter: &Meter) -> Outcome<Rc<Vec<Self>>> {
        let Self::Object(members, _) = self else { return self.items(meter) };
        let mut pairs = Vec::new();
        for (key, value) in members.iter() {
            pairs.push(Self::list(vec![Self::Text(key.clone()), value.clone()], meter)?);
        }
        Ok(Rc::new(pairs))
    }

    /// `self[key]`. A negative index counts from the end.
    pub fn member(&self, key: &Self, meter: &Meter) -> Outcome<Self> {
        meter.read(self.bytes() + key.bytes())?;
        let position = |length: usize| {
            let index = key.to_number();
            let index = if index < 0.0 { index + length as f64 } else { index };
            (key.is_true() || matches!(key, Self::Number(..)))
                .then_some(index as usize)
                .filter(|whole| *whole as f64 == index)
        };
        let found = match (self, key) {
            (Self::Object(members, _), _) => members.get(&key.to_text(meter)?).cloned(),
            (Self::Loop { index, length }, Self::Text(name)) => loop_member(*index, *length, name),
            (_, Self::Text(name)) if &**name == "length" => self.length().map(Self::from),
            (Self::List(items, _), _) => position(items.len()).and_then(|at| items.get(at)).cloned(),
            (Self::Text(text), _) => {
                position(text.chars().count()).and_then(|at| text.chars().nth(at)).map(Self::from)
            }
            _ => None,
        };
        Ok(found.unwrap_or(Self::NOTHING))
    }
}

fn loop_member(index: usize, length: usize, name: &str) -> Option<Value> {
    Some(match name {
        "index" => (index + 1).into(),
        "index0" => index.into(),
        "revindex" => (length - index).into(),
        "revindex0" => (length - index - 1).into(),
        "first" => (index == 0).into(),
        "last" => (index + 1 == length).into(),
        "length" => length.into(),
        _ => return None,
    })
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Boolean(truth)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number, None)
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::from(number as f64)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<char> for Value {
    fn from(letter: char) -> Self {
        Self::from(&*letter.encode_utf8(&mut [0; 4]))
    }
}
