//! Assertions on JSON in the output.

use super::assertion::{Graded, Subject, Value};
use super::grade::{QUOTED_CHARACTERS, quoted};
use crate::catalog::files::{SourceFile, yaml_to_json};
use crate::eval::values::{clip, parse};
use crate::json::{Document, Kind, Node};
use crate::output::canonical;

/// How many times over an output may be read while its braces are tried.
const REREADS: usize = 16;
const FREE_BYTES: usize = 1 << 20;

/// Text must be the same exactly, and a list or an object must be the same JSON.
pub fn equals(it: &Subject) -> Graded {
    let (output, expected) = (&it.output.text, it.text()?);
    if let Value::Text(_) = it.value {
        return it.expect(*output == expected, format!("equal {}", quoted(&expected)));
    }
    let same_form = |text| parse(text).map(|json| canonical(json.root()));
    let holds = same_form(output).is_some_and(|output| Some(output) == same_form(&expected));
    it.expect(holds, format!("equal {}", clip(&expected, QUOTED_CHARACTERS)))
}

pub fn is_json(it: &Subject) -> Graded {
    match Document::parse(it.output.text.as_str()) {
        Ok(json) => following(it, "be JSON", [json.root()].into_iter()),
        Err(why) => it.expect(false, format!("be JSON ({why})")),
    }
}

pub fn contains_json(it: &Subject) -> Graded {
    following(it, "contain a JSON object", objects_in(&it.output.text)?.iter().map(Document::root))
}

fn following<'d>(it: &Subject, claim: &str, values: impl Iterator<Item = Node<'d>>) -> Graded {
    let schema = if let Value::Schema(schema) = it.value { Some(schema) } else { None };
    let claim = format!("{claim}{}", if schema.is_some() { " that follows the schema" } else { "" });
    let mut objection = String::new();
    for value in values {
        match schema.and_then(|schema| schema.validate(value).into_iter().next()) {
            Some(violation) => objection = format!(" ({violation})"),
            None => return it.expect(true, claim),
        }
    }
    it.expect(false, claim + &objection)
}

/// The outermost objects. As in promptfoo, one may also be loose enough to be only YAML, or lack its last braces.
pub fn objects_in(text: &str) -> Result<Vec<Document>, String> {
    let mut allowance = text.len().saturating_mul(REREADS).saturating_add(FREE_BYTES);
    let (mut objects, mut rest) = (Vec::new(), text);
    while let Some(from_brace) = rest.find('{').and_then(|at| rest.get(at..)) {
        let (length, unclosed) = extent(from_brace);
        allowance =
            allowance.checked_sub(length).ok_or("the output has too many unmatched braces to search")?;
        let (candidate, after) = from_brace.split_at_checked(length).unwrap_or((from_brace, ""));
        let loose = || {
            let text = [candidate, &"}".repeat(unclosed)].concat();
            parse(&yaml_to_json(&SourceFile { name: String::new(), text }).ok()?)
        };
        let object = parse(candidate).or_else(loose).filter(|json| json.root().kind() == Kind::Object);
        rest = if object.is_some() { after } else { from_brace.get(1..).unwrap_or_default() };
        objects.extend(object);
    }
    Ok(objects)
}

/// How far the object that starts the text reaches, and how many of its braces stay open.
fn extent(text: &str) -> (usize, usize) {
    let (mut depth, mut in_string) = (0usize, false);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (in_string, byte) {
            (true, b'\\') => drop(bytes.next()),
            (_, b'"') => in_string = !in_string,
            (false, b'{') => depth += 1,
            (false, b'}') if depth == 1 => return (at + 1, 0),
            (false, b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    (text.len(), depth)
}
