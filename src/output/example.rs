//! Checking a value against an example of it.

use indexmap::IndexMap;

use super::markers::Markers;
use super::schema::{Types, members_of};
use super::violation::{Report, count_message};
use crate::json::{Document, Json, Kind, Node, Problem};

/// One value of the example, with the rules on its key.
#[derive(Debug, Default)]
pub struct Example {
    pub markers: Markers,
    pub is_marked: bool,
    /// An object's members, by bare name.
    pub fields: IndexMap<String, Example>,
    /// An array's first item.
    pub item: Option<Box<Example>>,
    /// What the value's being an object or an array implies.
    container: Option<Types>,
}

impl Example {
    /// Indexes an example that is given as a value or as JSON text.
    pub fn document(example: &Json) -> Result<Document, Problem> {
        let document = match example.clone().into_text() {
            Some(text) => Document::parse(super::extract::unfence(&text.decode()))?,
            None => example.document()?,
        };
        match document.root().kind() {
            Kind::Object | Kind::Array => Ok(document),
            _ => Err(Problem::expected(document.root(), "an object or a list")),
        }
    }

    pub fn compile(node: Node) -> Result<Self, Problem> {
        let is_container = matches!(node.kind(), Kind::Object | Kind::Array);
        let mut example = Self { container: is_container.then(|| Types::of(node)), ..Self::default() };
        example.item = node.items().next().map(Self::compile).transpose()?.map(Box::new);
        for (key, value) in node.members() {
            let written = key.as_str().unwrap_or_default();
            let (name, markers) = Markers::split(&written);
            if markers.contradict() {
                return Err(Problem::at(key, "no value can meet all the rules on this key"));
            }
            let field = Self { markers, is_marked: name != written, ..Self::compile(value)? };
            if example.fields.insert(name.into(), field).is_some() {
                return Err(Problem::at(key, format!("`{name}` appears twice; keep one")));
            }
        }
        Ok(example)
    }

    pub fn has_markers(&self) -> bool {
        self.is_marked || self.fields.values().chain(self.item.as_deref()).any(Self::has_markers)
    }

    pub fn check(&self, value: Node, report: &mut Report) {
        let Markers { optional, unchecked, not_empty, types, length } = self.markers;
        if report.is_full() || (optional && !value.is_set()) {
            return;
        }
        if let Some(types) = types.or(self.container.filter(|_| !unchecked))
            && !types.admit(value)
        {
            return report.add(value, None, &types.complaint(value));
        }
        if not_empty && is_empty(value) {
            report.add(value, None, "must not be empty");
        }
        if let Some((least, most)) = length {
            let count = value.items().count();
            if !(least..=most).contains(&count) {
                report.add(value, None, &count_message(count, least, most, "item"));
            }
        }
        if !unchecked {
            self.check_contents(value, report);
        }
    }

    fn check_contents(&self, value: Node, report: &mut Report) {
        if let Some(example) = &self.item {
            value.items().for_each(|item| example.check(item, report));
        }
        if value.kind() == Kind::Object && !self.fields.is_empty() {
            let members = members_of(value);
            for (name, field) in &self.fields {
                match members.get(name.as_str()) {
                    Some((_, member)) => field.check(*member, report),
                    None if field.markers.optional => {}
                    None => report.add(value, Some(name), "is required"),
                }
            }
        }
    }
}

fn is_empty(value: Node) -> bool {
    match value.kind() {
        Kind::String => value.as_str().is_some_and(|text| text.trim().is_empty()),
        Kind::Array => value.items().next().is_none(),
        Kind::Object => value.members().next().is_none(),
        _ => !value.is_set(),
    }
}
