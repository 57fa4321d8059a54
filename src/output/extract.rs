//! Finding the JSON in a reply that also has prose or code fences.

use super::cursor::is_digits;
use crate::json::{Json, SyntaxError};

pub const OPENERS: [char; 2] = ['{', '['];
pub const BRACKETS: [char; 4] = ['{', '[', '}', ']'];
const FENCE: &str = "```";

/// The JSON object or array in `text`, exactly as it was written there.
pub fn extract_json(text: &str) -> Option<Json> {
    candidates(text).find_map(|candidate| read(candidate).ok())
}

/// Where the value may be, likeliest first. Each starts with a bracket and may end in prose.
pub fn candidates(text: &str) -> impl Iterator<Item = &str> {
    let text = trim(text);
    let mut rest = if text.starts_with(OPENERS) { "" } else { text };
    let fenced = std::iter::from_fn(move || {
        let inside = split_at_fence(rest)?.1;
        let (body, after) = split_at_fence(inside).unwrap_or((inside, ""));
        rest = after;
        Some(without_language(body))
    });
    fenced.filter(|body| body.starts_with(OPENERS)).chain(from_first_bracket(text))
}

/// Reads a candidate up to the last bracket that matches its first.
pub fn read(candidate: &str) -> Result<Json, SyntaxError> {
    let closer = if candidate.starts_with('{') { '}' } else { ']' };
    let split = candidate.rfind(closer).and_then(|at| candidate.split_at_checked(at + 1));
    Json::parse(split.filter(|(_, tail)| !continues_value(tail)).map_or(candidate, |(value, _)| value))
}

/// Whether what follows a closing bracket is more data, which taking the value alone would lose.
pub fn continues_value(tail: &str) -> bool {
    let next = tail.trim_start_matches([' ', '\t']);
    let Some(next) = tail.trim_start().strip_prefix(',').map(str::trim_start) else {
        return next.starts_with('"') || tail.trim_start().starts_with('{');
    };
    let after_word = next.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    next.starts_with(['"', '\'', '{', '[', '-'])
        || next.starts_with(|letter: char| letter.is_ascii_digit())
        || after_word.starts_with(':')
}

pub fn trim(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}')
}

/// Trims `text` and takes it out of the fence that it starts with, if any.
pub fn unfence(text: &str) -> &str {
    let text = trim(text);
    if text.starts_with(FENCE) { without_language(text.trim_matches('`')) } else { text }
}

fn without_language(body: &str) -> &str {
    let body = body.trim_end();
    let rest = body.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric());
    let is_json = body.get(..4).is_some_and(|word| word.eq_ignore_ascii_case("json"));
    let ends_line = rest.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
    trim(if is_json || ends_line { rest } else { body })
}

/// The text before and after the first fence that is not inside a string of some value.
fn split_at_fence(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0usize;
    let mut quote = None;
    let mut previous = b' ';
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(open), _) => quote = (byte != open).then_some(open),
            (None, b'{' | b'[') => depth += 1,
            (None, b'}' | b']') => depth = depth.saturating_sub(1),
            (None, b'"' | b'\'') if depth > 0 && !previous.is_ascii_alphanumeric() => quote = Some(byte),
            (None, b'`') => {
                let (before, after) = text.split_at_checked(at)?;
                if after.starts_with(FENCE) {
                    return Some((before, after.trim_start_matches('`')));
                }
            }
            _ => {}
        }
        previous = byte;
    }
    None
}

/// Passes over brackets that belong to the prose, such as `[1]` or `{name}`, when an object follows.
fn from_first_bracket(text: &str) -> Option<&str> {
    let first = text.get(text.find(OPENERS)?..)?;
    let mut here = first;
    while let Some(next) = after_aside(here) {
        here = next;
    }
    let has_members = here.strip_prefix('{').is_some_and(|rest| !rest.trim_start().starts_with('}'));
    Some(if has_members { here } else { first })
}

/// The text from the next opening bracket on, if `text` starts with a word or a citation in brackets.
fn after_aside(text: &str) -> Option<&str> {
    let inside = text.get(1..)?;
    let (aside, rest) = inside.split_at_checked(inside.find(BRACKETS)?)?;
    let is_words = aside.starts_with(char::is_alphabetic)
        && !aside.contains(['"', '\'', ':'])
        && !["true", "false", "null"].iter().any(|literal| aside.to_ascii_lowercase().starts_with(literal));
    let rest = rest.strip_prefix(['}', ']']).filter(|_| is_words || is_digits(aside))?;
    let (between, next) = rest.split_at_checked(rest.find(OPENERS)?)?;
    (between.trim() != ",").then_some(next)
}
