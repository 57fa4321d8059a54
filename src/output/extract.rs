//! Finding the JSON in a reply that also has prose or code fences.

use crate::cursor::is_digits;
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

/// Passes over brackets that belong to the prose, such as `[1]` or `{name}`.
fn from_first_bracket(text: &str) -> Option<&str> {
    // Words in brackets are no JSON, but where they stand as an answer would, they are what to complain of.
    let mut misfit = None;
    let mut from = 0;
    while let Some(offset) = text.get(from..)?.find(OPENERS) {
        let (before, here) = text.split_at_checked(from + offset)?;
        let Some((inside, after)) = flat_bracket(here) else { return Some(here) };
        let is_alone = before.is_empty() && (after.is_empty() || continues_value(after));
        let is_subscript = here.starts_with('[')
            && before.ends_with(|last: char| last.is_ascii_alphanumeric() || matches!(last, '_' | ']'));
        let is_presented = is_presented(before, after);
        match Contents::of(inside) {
            _ if is_alone => return Some(here),
            _ if is_subscript => {}
            Contents::Data => return Some(here),
            Contents::Literals if is_presented => return Some(here),
            Contents::Citation if is_presented && labels_answer(before) => return Some(here),
            Contents::Words if is_presented => misfit = misfit.or(Some(here)),
            Contents::Literals | Contents::Words | Contents::Citation => {}
        }
        from = text.len() - after.len();
    }
    misfit
}

/// What is inside the bracket that `text` starts with, and what follows it, unless it holds another.
fn flat_bracket(text: &str) -> Option<(&str, &str)> {
    let rest = text.get(1..)?;
    let (inside, after) = rest.split_at_checked(rest.find(BRACKETS)?)?;
    Some((inside, after.strip_prefix(if text.starts_with('{') { '}' } else { ']' })?))
}

enum Contents {
    /// Strings or members, which prose does not put in brackets.
    Data,
    /// One whole number, as in `[1]`.
    Citation,
    /// Numbers, literals or nothing: `[1, 2]` and `[ ]` may be an answer, or citations and a checkbox.
    Literals,
    Words,
}

impl Contents {
    fn of(inside: &str) -> Self {
        let is_literal = |item: &str| {
            let item = item.trim();
            item.is_empty()
                || item.parse::<f64>().is_ok()
                || ["true", "false", "null", "none"].iter().any(|word| item.eq_ignore_ascii_case(word))
        };
        if inside.contains(['"', '\'', ':']) {
            Self::Data
        } else if is_digits(inside.trim()) {
            Self::Citation
        } else if inside.split(',').all(is_literal) {
            Self::Literals
        } else {
            Self::Words
        }
    }
}

/// Whether the prose offers what is between these as its answer: it introduces it, and the sentence ends.
fn is_presented(before: &str, after: &str) -> bool {
    const MARKS: [char; 4] = [' ', '\t', '`', '*'];
    let lead = before.trim_end_matches(MARKS);
    let is_introduced = lead.is_empty()
        || lead.ends_with([':', '=', '\n', '：'])
        || [" is", " are"].iter().any(|verb| lead.ends_with(verb));
    let rest = after.trim_start_matches(MARKS);
    is_introduced && (rest.is_empty() || rest.starts_with(['.', '!', '\r', '\n', '。']))
}

/// Whether the text before `[1]` is a label such as `Here:`, and not one such as `Sources:`.
fn labels_answer(before: &str) -> bool {
    const CITING: [&str; 7] = ["source", "reference", "ref", "citation", "see", "note", "footnote"];
    let Some(label) = before.trim_end().strip_suffix(':') else { return false };
    let word = label.rsplit(|letter: char| !letter.is_alphabetic()).next().unwrap_or(label);
    !CITING.iter().any(|citing| word.trim_end_matches('s').eq_ignore_ascii_case(citing))
}

/// Whether a text that was to be a string is JSON of some other shape, whole or cut short, or holds an object.
pub fn has_json(text: &str) -> bool {
    let body = unfence(text);
    let opens_member = |rest: &str| rest.trim_start().starts_with('"');
    let opens_value = match body.split_at_checked(1) {
        Some(("{", rest)) => {
            let rest = rest.trim_start();
            let after_key = rest.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
            rest.is_empty() || rest.starts_with('\'') || after_key.starts_with(':')
        }
        Some(("[", rest)) => rest.trim_start().starts_with(['"', '\'', '{']),
        Some(("\"", rest)) => !rest.replace("\\\"", "").contains('"'),
        _ => false,
    };
    opens_value
        || text.split('{').skip(1).any(opens_member)
        || (body.starts_with(OPENERS) && Json::parse(body).is_ok())
}
