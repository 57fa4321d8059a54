//! Builtins on text. Lengths count characters.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::call::Invocation;
use crate::json::Document;
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::value::Value;

/// The pieces, run together.
fn joined(call: &Invocation, pieces: &mut dyn Iterator<Item = &str>) -> Outcome<Value> {
    let mut out = String::new();
    for piece in pieces {
        call.meter.append(&mut out, piece)?;
    }
    Ok(out.as_str().into())
}

pub fn upper(call: &Invocation) -> Outcome<Value> {
    call.new_text(&call.text()?.to_uppercase())
}

pub fn lower(call: &Invocation) -> Outcome<Value> {
    call.new_text(&call.text()?.to_lowercase())
}

pub fn trim(call: &Invocation) -> Outcome<Value> {
    call.new_text(call.text()?.trim())
}

pub fn capitalized(text: &str) -> String {
    let (first, rest) = split_after(text, 1);
    first.to_uppercase() + &rest.to_lowercase()
}

pub fn title(call: &Invocation) -> Outcome<Value> {
    call.new_text(&call.text()?.split_inclusive(' ').map(capitalized).collect::<String>())
}

pub fn split_after(text: &str, characters: usize) -> (&str, &str) {
    let offset = text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset);
    text.split_at_checked(offset).unwrap_or((text, ""))
}

pub fn truncate(call: &Invocation) -> Outcome<Value> {
    let text = call.text()?;
    let (kept, rest) = split_after(&text, call.count_or(0, 255));
    if rest.is_empty() {
        return Ok(Value::Text(text));
    }
    let cuts_here = call.flag(1) || rest.starts_with(' ');
    let kept = kept.rsplit_once(' ').filter(|_| !cuts_here).map_or(kept, |(words, _)| words);
    joined(call, &mut [kept, &call.text_or(2, "...")?].into_iter())
}

pub fn indent(call: &Invocation) -> Outcome<Value> {
    let (text, margin) = (call.text()?, call.meter.repeat(" ", call.count_or(0, 4))?);
    let first = if call.flag(1) && !text.is_empty() { &margin } else { "" };
    let lines = text.split('\n').enumerate();
    joined(
        call,
        &mut lines
            .flat_map(|(index, line)| if index == 0 { ["", first, line] } else { ["\n", &margin, line] }),
    )
}

pub fn center(call: &Invocation) -> Outcome<Value> {
    let text = call.text()?;
    let spaces = call.count_or(0, 80).saturating_sub(text.chars().count());
    let (before, after) = (call.meter.repeat(" ", spaces / 2)?, call.meter.repeat(" ", spaces.div_ceil(2))?);
    joined(call, &mut [&before, &*text, &after].into_iter())
}

/// What `padStart` and `padEnd` add.
pub fn padding(call: &Invocation) -> Outcome<Value> {
    let missing = call.count_or(0, 0).saturating_sub(call.text()?.chars().count());
    let fill = call.text_or(1, " ")?;
    let repeated = call.meter.repeat(&fill, missing.div_ceil(fill.chars().count().max(1)))?;
    Ok(split_after(&repeated, missing).0.into())
}

pub fn escape(call: &Invocation) -> Outcome<Value> {
    let text = call.text()?;
    let letters = text.matches(|_| true);
    joined(
        call,
        &mut letters.map(|letter| match letter {
            "&" => "&amp;",
            "<" => "&lt;",
            ">" => "&gt;",
            "\"" => "&quot;",
            "'" => "&#39;",
            "\\" => "&#92;",
            plain => plain,
        }),
    )
}

pub fn line_breaks(call: &Invocation) -> Outcome<Value> {
    let text = call.text()?;
    joined(
        call,
        &mut text.split_inclusive('\n').flat_map(|line| match line.strip_suffix('\n') {
            Some(line) => [line.strip_suffix('\r').unwrap_or(line), "<br />\n"],
            None => [line, ""],
        }),
    )
}

pub fn word_count(call: &Invocation) -> Outcome<Value> {
    let text = call.text()?;
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    Ok(words.filter(|word| !word.is_empty()).count().into())
}

pub fn url_encode(call: &Invocation) -> Outcome<Value> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'!')
        .remove(b'~')
        .remove(b'*')
        .remove(b'\'')
        .remove(b'(')
        .remove(b')');
    let mut out = String::new();
    let mut write = |separator: &str, value: &Value| {
        call.meter.append(&mut out, separator)?;
        let text = value.to_text(call.meter)?;
        utf8_percent_encode(&text, RESERVED).try_for_each(|piece| call.meter.append(&mut out, piece))
    };
    if matches!(call.subject, Value::List(..) | Value::Object(..)) {
        for (index, pair) in call.subject.pairs(call.meter)?.iter().enumerate() {
            write(if index == 0 { "" } else { "&" }, &pair.member(&0.0.into(), call.meter)?)?;
            write("=", &pair.member(&1.0.into(), call.meter)?)?;
        }
    } else {
        write("", call.subject)?;
    }
    Ok(out.as_str().into())
}

pub fn dump(call: &Invocation) -> Outcome<Value> {
    const WIDEST_INDENT: usize = 10;
    let indent = match call.argument(0) {
        Value::Text(text) => split_after(&text, WIDEST_INDENT).0.to_owned(),
        _ => " ".repeat(call.count_or(0, 0).min(WIDEST_INDENT)),
    };
    let mut out = String::new();
    if !matches!(call.subject, Value::Undefined(_)) {
        call.subject.dump(&mut out, &indent, 0, call.meter)?;
    }
    Ok(out.as_str().into())
}

pub fn load(call: &Invocation) -> Outcome<Value> {
    let text = call.text()?;
    call.meter.steps(text.len())?;
    let document = Document::parse(&*text).map_err(|error| format!("`load` needs JSON: {error}"))?;
    Ok(Value::from_json(document.root()))
}
