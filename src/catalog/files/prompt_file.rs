//! `prompts/NAME.md`: optional front matter between `---` lines, then the template.
//!
//! A line such as `<!-- user -->` starts a message of that role. The body is split before anything is
//! rendered, so inserted data can never open a message.

use std::rc::Rc;

use super::tree::{Content, Members, Place, Value};
use super::{SourceFile, yaml};
use crate::catalog::CatalogError;
use crate::chat::Role;
use crate::json::Problem;

/// The path below `prompts/`, else the file's own name, without `.md`.
pub(super) fn name_of(file: &SourceFile) -> String {
    let path = format!("/{}", file.name.replace('\\', "/"));
    let (_, name) = path.rsplit_once("/prompts/").or_else(|| path.rsplit_once('/')).unwrap_or_default();
    name.rsplit_once('.')
        .filter(|(_, end)| end.eq_ignore_ascii_case("md"))
        .map_or(name, |(stem, _)| stem)
        .into()
}

/// A run of the body's lines, and the role whose marker is above it.
struct Passage<'a> {
    role: Option<Role>,
    /// Of the first line that is not blank, or else of the marker.
    place: Place,
    lines: Vec<&'a str>,
}

impl Passage<'_> {
    fn template(&self) -> (Place, Rc<Value>) {
        (self.place, Value::text(self.place, self.lines.join("\n").trim_end_matches('\n')))
    }
}

pub(super) fn parse(file: &SourceFile, index: usize) -> Result<Rc<Value>, CatalogError> {
    let at = |line: usize| Place { line: line as u32 + 1, ..Place::start_of(index) };
    let fail = |place, message: &str| file.error_at(place, Problem::new(Vec::new(), message));
    let mut lines = file.text.split('\n').enumerate().skip_while(|(_, line)| line.is_empty()).peekable();

    let mut members = Members::new();
    if let Some((opening, _)) = lines.next_if(|(_, line)| *line == "---") {
        let closing = lines.find(|(_, line)| *line == "---");
        let (length, _) = closing
            .ok_or_else(|| fail(at(opening), "the front matter never ends; close it with a `---` line"))?;
        let head: String = file.text.split_inclusive('\n').take(length).collect();
        let front = yaml::parse(file, index, &head, yaml::RepeatedKeys::Refused)?;
        members = front
            .members()
            .ok_or_else(|| fail(front.place, "front matter is written as `key: value` lines"))?;
    }

    let mut passages = Vec::<Passage>::new();
    for (number, line) in lines {
        match (marked_role(line), passages.last_mut()) {
            (role @ Some(_), _) => passages.push(Passage { role, place: at(number), lines: Vec::new() }),
            (None, Some(passage)) if !passage.lines.is_empty() => passage.lines.push(line),
            _ if line.is_empty() => {}
            (None, Some(passage)) => (passage.place, passage.lines) = (at(number), vec![line]),
            (None, None) => passages.push(Passage { role: None, place: at(number), lines: vec![line] }),
        }
    }
    if let Some(first) = passages.first() {
        if let Some((place, _)) = members.get("template").or(members.get("messages")) {
            return Err(fail(*place, "the file's body is the template; remove this key or the body"));
        }
        match (first.role, passages.len()) {
            (None, 1) => members.insert("template".into(), first.template()),
            (None, _) => {
                return Err(fail(first.place, "this text has no role; put `<!-- system -->` above it"));
            }
            _ => {
                let messages = Value::new(first.place, Content::List(passages.iter().map(message).collect()));
                members.insert("messages".into(), (first.place, messages))
            }
        };
    }
    Ok(Value::new(at(0), Content::Object(members)))
}

fn marked_role(line: &str) -> Option<Role> {
    Role::parse(&line.strip_prefix("<!--")?.strip_suffix("-->")?.trim().to_ascii_lowercase())
}

fn message(passage: &Passage) -> Rc<Value> {
    let role = (passage.place, Value::text(passage.place, passage.role.map_or("", Role::as_str)));
    let members = Members::from([("role".into(), role), ("template".into(), passage.template())]);
    Value::new(passage.place, Content::Object(members))
}
