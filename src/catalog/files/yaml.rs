//! YAML events to a tree of JSON values, under the core schema of YAML 1.2, with merge keys.

use std::rc::Rc;

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::SourceFile;
use super::tree::{Content, Extent, Members, Place, Value};
use crate::catalog::CatalogError;
use crate::json::{Json, Problem, Step, decode_str, encode};
use crate::limits;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RepeatedKeys {
    Refused,
    LastHolds,
}

/// Reads `text`, which starts where `file` does. `index` is the file's number in places.
pub(super) fn parse(
    file: &SourceFile,
    index: usize,
    text: &str,
    repeated_keys: RepeatedKeys,
) -> Result<Rc<Value>, CatalogError> {
    let mut reader = Reader {
        events: Parser::new_from_str(text),
        file,
        repeated_keys,
        place: Place::start_of(index),
        path: Vec::new(),
        anchors: IndexMap::new(),
        aliased: Extent::default(),
    };
    let mut root = Value::new(reader.place, Content::Scalar("null".into()));
    while let Some(event) = reader.next()? {
        let document = reader.value(event)?;
        if root.is_null() {
            root = document;
        } else if !document.is_null() {
            return Err(
                reader.fail_at(document.place, "a second YAML document starts here; remove the `---`")
            );
        }
    }
    Ok(root)
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    file: &'a SourceFile,
    repeated_keys: RepeatedKeys,
    /// Of the last event.
    place: Place,
    path: Vec<Step>,
    anchors: IndexMap<usize, Rc<Value>>,
    aliased: Extent,
}

impl<'a> Reader<'a> {
    /// The next event that begins a value; none at the end of the list, object or file.
    fn next(&mut self) -> Result<Option<Event<'a>>, CatalogError> {
        while let Some(scanned) = self.events.next() {
            let (event, span) = scanned.map_err(|error| {
                let place = self.place_of(error.marker());
                self.fail_at(place, &format!("invalid YAML: {}{}", error.info(), self.syntax_hint(place)))
            })?;
            self.place = self.place_of(&span.start);
            match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                Event::Scalar { .. }
                | Event::Alias { .. }
                | Event::SequenceStart { .. }
                | Event::MappingStart { .. } => {
                    return Ok(Some(event));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn value(&mut self, event: Event<'a>) -> Result<Rc<Value>, CatalogError> {
        let place = self.place;
        self.check_depth(0)?;
        let (content, anchor, tag) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let is_text = tag.as_deref().map_or(!is_plain, |tag| tag.is_yaml_core_schema_tag("str"));
                (
                    Content::Scalar(if is_text { encode(&value) } else { self.resolve(&value)? }),
                    anchor_id,
                    tag,
                )
            }
            Event::SequenceStart { anchor_id, tag, .. } => (Content::List(self.items()?), anchor_id, tag),
            Event::MappingStart { anchor_id, tag, .. } => (Content::Object(self.members()?), anchor_id, tag),
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id),
            _ => return Err(self.fail("expected a value")),
        };
        if tag.as_deref().is_some_and(Tag::is_custom) {
            return Err(
                self.fail_at(place, "YAML tags are not read; put text that starts with `!` in quotes")
            );
        }
        let value = Value::new(place, content);
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn items(&mut self) -> Result<Vec<Rc<Value>>, CatalogError> {
        let mut items = Vec::new();
        while let Some(event) = self.next()? {
            self.path.push(Step::Index(items.len()));
            items.push(self.value(event)?);
            self.path.pop();
        }
        Ok(items)
    }

    fn members(&mut self) -> Result<Members, CatalogError> {
        let (mut members, mut merged) = (Members::new(), Vec::new());
        while let Some(event) = self.next()? {
            let place = self.place;
            let is_merge = matches!(&event, Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if value == "<<");
            let key = self.key(event)?;
            self.path.push(Step::Key(key.clone()));
            let event = self.next()?.ok_or_else(|| self.fail("expected a value"))?;
            let value = self.value(event)?;
            if is_merge {
                let sources =
                    if matches!(value.content, Content::List(_)) { value.items() } else { &[value] };
                for source in sources {
                    merged.push(
                        source.members().ok_or_else(|| self.fail_at(place, "`<<` merges only objects"))?,
                    );
                }
            } else if let Some((first, _)) = members.insert(key, (place, value))
                && self.repeated_keys == RepeatedKeys::Refused
            {
                return Err(
                    self.fail_at(place, &format!("this key is also on line {}; remove one", first.line))
                );
            }
            self.path.pop();
        }
        for (key, member) in merged.into_iter().flatten() {
            members.entry(key).or_insert(member);
        }
        Ok(members)
    }

    /// A key is text as it was written, even when it looks like a number.
    fn key(&mut self, event: Event<'a>) -> Result<String, CatalogError> {
        let key = match event {
            Event::Scalar { value, anchor_id, .. } => {
                if anchor_id != 0 {
                    self.anchors.insert(anchor_id, Value::text(self.place, &value));
                }
                Some(value.into_owned())
            }
            Event::Alias { anchor_id, .. } => match &self.alias(anchor_id)?.content {
                Content::Scalar(json) => Some(decode_str(json).unwrap_or_else(|_| json.clone())),
                _ => None,
            },
            _ => None,
        };
        key.ok_or_else(|| self.fail(&format!("a key must be text{}", self.syntax_hint(self.place))))
    }

    fn alias(&mut self, anchor: usize) -> Result<Rc<Value>, CatalogError> {
        let value = self
            .anchors
            .get(&anchor)
            .cloned()
            .ok_or_else(|| self.fail("an alias cannot be inside its own anchor"))?;
        self.aliased.values += value.extent.values;
        self.aliased.bytes += value.extent.bytes;
        if self.aliased.values > limits::YAML_ALIASED_VALUES || self.aliased.bytes > limits::REQUEST_BYTES {
            let (values, megabytes) = (limits::YAML_ALIASED_VALUES, limits::REQUEST_BYTES >> 20);
            return Err(
                self.fail(&format!("aliases add more than {values} values or {megabytes} MB; use fewer"))
            );
        }
        self.check_depth(value.extent.depth).map(|()| value)
    }

    fn check_depth(&self, more: usize) -> Result<(), CatalogError> {
        if self.path.len() + more > limits::YAML_DEPTH {
            return Err(self.fail(&format!("nested more than {} levels deep", limits::YAML_DEPTH)));
        }
        Ok(())
    }

    /// What an unquoted scalar means, as JSON.
    fn resolve(&self, text: &str) -> Result<String, CatalogError> {
        let is_time_limit = matches!(self.path.last(), Some(Step::Key(key)) if key.ends_with("imeoutMs") || key == "deadlineMs");
        Ok(match text {
            "" | "~" | "null" | "Null" | "NULL" => "null".into(),
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => text.to_ascii_lowercase(),
            // JSON has no infinity, and for a time limit 0 means the same.
            ".inf" | ".Inf" | ".INF" if is_time_limit => "0".into(),
            _ if [".inf", ".nan"]
                .iter()
                .any(|word| text.trim_start_matches(['+', '-']).eq_ignore_ascii_case(word)) =>
            {
                return Err(
                    self.fail(&format!("`{text}` is not a finite number; write one, or put it in quotes"))
                );
            }
            _ => number(text).unwrap_or_else(|| encode(&text)),
        })
    }

    /// The likely cause of a syntax error, where the parser's words would not lead to it.
    fn syntax_hint(&self, place: Place) -> &'static str {
        let line = |back| self.file.text.lines().nth((place.line as usize).saturating_sub(back));
        let [line, above] = [1, 2].map(|back| line(back).unwrap_or_default());
        let is_misspaced = |line: &str| line.contains(":\u{a0}") || line.starts_with('\u{a0}');
        if is_misspaced(line) || is_misspaced(above) {
            "; this line or the one above has a no-break space (U+00A0) where YAML needs a plain one"
        } else if line.contains("{{") || line.contains("{%") {
            "; put a template in quotes, or in a `|` block"
        } else {
            ""
        }
    }

    fn place_of(&self, marker: &Marker) -> Place {
        Place { line: marker.line() as u32, column: marker.col() as u32 + 1, ..self.place }
    }

    fn fail(&self, message: &str) -> CatalogError {
        self.fail_at(self.place, message)
    }

    fn fail_at(&self, place: Place, message: &str) -> CatalogError {
        self.file.error_at(place, Problem::new(self.path.clone(), message))
    }
}

/// The number in JSON's spelling, with its digits. `007` is none: as a number it would lose two.
fn number(text: &str) -> Option<String> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix).filter(|digits| !digits.starts_with('+')) {
            return u128::from_str_radix(digits, radix).ok().map(|whole| whole.to_string());
        }
    }
    let (sign, unsigned) =
        text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(text)), |rest| ("-", rest));
    let (mantissa, exponent) =
        unsigned.split_at_checked(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()))?;
    if !mantissa.strip_prefix('.').unwrap_or(mantissa).starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let before = if mantissa.starts_with('.') { "0" } else { "" };
    let after = if mantissa.ends_with('.') { "0" } else { "" };
    let json = [sign, before, mantissa, after, exponent].concat();
    Json::parse(json.as_str()).is_ok().then_some(json)
}
