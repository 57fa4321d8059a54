//! Assertions on the output's text.

use super::{Fact, quoted};
use crate::eval::values::{parse, text_of};
use crate::json::Kind;
use crate::limits;

const DEFAULT_EDITS: f64 = 5.0;

pub fn equals(output: &str, expected: &str) -> Fact {
    Fact { holds: output == expected, claim: format!("equal {}", quoted(expected)) }
}

pub fn starts_with(output: &str, start: &str) -> Fact {
    Fact { holds: output.starts_with(start), claim: format!("start with {}", quoted(start)) }
}

pub fn contains(output: &str, needles: &[String], needs_all: bool, ignores_case: bool) -> Fact {
    let lower = ignores_case.then(|| output.to_lowercase());
    let is_there = |needle: &&String| match &lower {
        Some(lower) => lower.contains(&needle.to_lowercase()),
        None => output.contains(*needle),
    };
    let (found, missing): (Vec<_>, Vec<_>) = needles.iter().partition(is_there);
    let holds = if needs_all { missing.is_empty() } else { !found.is_empty() };
    let named: Vec<_> =
        if holds { found } else { missing }.into_iter().map(|needle| quoted(needle)).collect();
    Fact { holds, claim: format!("contain {}", named.join(if needs_all { " and " } else { " or " })) }
}

/// A list variable prints as JSON; a list that was typed has commas.
pub fn items_of(text: &str) -> Result<Vec<String>, String> {
    match parse(text).filter(|list| list.root().at(0).kind() == Kind::String) {
        Some(list) => Ok(list.root().items().map(text_of).collect()),
        None => split_list(text),
    }
}

/// Splits `a, "b, c"` at its commas.
fn split_list(text: &str) -> Result<Vec<String>, String> {
    let mut items = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|letter: char| letter == ',' || letter.is_whitespace());
        if rest.is_empty() {
            return Ok(items);
        }
        let (item, after) = match rest.strip_prefix('"') {
            Some(quoted) => {
                unquote(quoted).ok_or("a quoted item of the list is not closed before a comma")?
            }
            None => rest
                .split_once(',')
                .map_or((rest.trim().into(), ""), |(item, after)| (item.trim().into(), after)),
        };
        items.push(item);
        rest = after;
    }
}

fn unquote(quoted: &str) -> Option<(String, &str)> {
    let (mut item, mut letters) = (String::new(), quoted.chars());
    loop {
        match (letters.next()?, letters.clone().next()) {
            ('\\', Some('"' | '\\')) | ('"', Some('"')) => item.extend(letters.next()),
            ('"', _) => {
                let after = letters.as_str().trim_start();
                return (after.is_empty() || after.starts_with(',')).then_some((item, after));
            }
            (letter, _) => item.push(letter),
        }
    }
}

pub fn is_near(output: &str, expected: &str, most: Option<f64>) -> Result<Fact, String> {
    let most = most.unwrap_or(DEFAULT_EDITS);
    let (own, other) = (output.chars().count(), expected.chars().count());
    let holds = own.abs_diff(other) as f64 <= most && {
        if own.saturating_mul(other) > limits::EVAL_EDIT_STEPS {
            return Err("the texts are too long to count their edits".into());
        }
        strsim::levenshtein(output, expected) as f64 <= most
    };
    Ok(Fact { holds, claim: format!("be within {most} edits of {}", quoted(expected)) })
}

pub fn has_words(output: &str, least: u64, most: u64) -> Fact {
    let count = output.split_whitespace().count() as u64;
    let wanted = match most {
        u64::MAX => format!("at least {least}"),
        _ if least == most => least.to_string(),
        _ => format!("{least} to {most}"),
    };
    Fact { holds: (least..=most).contains(&count), claim: format!("have {wanted} words (it has {count})") }
}
