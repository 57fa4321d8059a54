//! JSON as a template's variables. A variable that is never read is never converted.

use std::cell::OnceCell;
use std::rc::Rc;

use indexmap::IndexMap;

use super::fault::Outcome;
use super::value::{Members, Name, Value};
use crate::json::{Document, Json, Kind, Node};

#[derive(Default)]
pub struct Data(IndexMap<Name, (Json, OnceCell<Value>)>);

impl Data {
    /// `label` names the object in errors.
    pub fn new(object: Option<&Json>, label: &str) -> Outcome<Self> {
        let Some(object) = object.filter(|object| object.raw() != "null") else { return Ok(Self::default()) };
        let document = Document::parse_to_depth(object.raw().into(), 1)
            .map_err(|error| format!("`{label}`: {error}"))?;
        if document.root().kind() != Kind::Object {
            return Err(format!("`{label}` must be an object, with a key for each variable").into());
        }
        let variable = |(key, value): (Node, Node)| {
            Some((key.as_str()?.as_ref().into(), (value.as_json()?, OnceCell::new())))
        };
        Ok(Self(document.root().members().filter_map(variable).collect()))
    }

    pub fn get(&self, name: &str) -> Outcome<Option<Value>> {
        let Some((json, converted)) = self.0.get(name) else { return Ok(None) };
        if converted.get().is_none() {
            let value = match json.clone().into_text() {
                Some(text) => text.decode().as_ref().into(),
                None => {
                    Value::from_json(json.document().map_err(|error| format!("`{name}`: {error}"))?.root())
                }
            };
            converted.get_or_init(|| value);
        }
        Ok(converted.get().cloned())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(Rc::as_ref)
    }
}

impl Value {
    pub fn from_json(node: Node) -> Self {
        let around = |deepest: Option<u8>| deepest.unwrap_or(0).saturating_add(1);
        match node.kind() {
            Kind::Absent | Kind::Null => Self::Null,
            Kind::Boolean => Self::Boolean(node.raw() == "true"),
            Kind::Number => Self::from_digits(node.raw()),
            Kind::String => node.as_str().unwrap_or_default().as_ref().into(),
            Kind::Array => {
                let items: Vec<_> = node.items().map(Self::from_json).collect();
                let depth = around(items.iter().map(Self::depth).max());
                Self::List(Rc::new(items), depth)
            }
            Kind::Object => {
                let mut members = Members::new();
                for (key, value) in node.members() {
                    members.insert(key.as_str().unwrap_or_default().as_ref().into(), Self::from_json(value));
                }
                let depth = around(members.values().map(Self::depth).max());
                Self::Object(Rc::new(members), depth)
            }
        }
    }

    fn from_digits(digits: &str) -> Self {
        const ALWAYS_EXACT: usize = 15;
        let plain = digits.len() <= ALWAYS_EXACT && digits.bytes().all(|byte| byte.is_ascii_digit());
        Self::Number(digits.parse().unwrap_or(f64::NAN), (!plain).then(|| digits.into()))
    }
}
