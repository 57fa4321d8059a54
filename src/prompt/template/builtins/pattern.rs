//! Builtins that search text, for other text or for an `r/pattern/`.

use std::ops::Range;
use std::rc::Rc;

use super::call::Invocation;
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::meter::Meter;
use crate::prompt::template::value::{Pattern, Value};
use crate::regex::{Match, Regex};

/// Visits each match in turn, until `visit` gives false.
fn each_match(
    regex: &Regex,
    text: &str,
    meter: &Meter,
    visit: &mut dyn FnMut(&Match) -> Outcome<bool>,
) -> Outcome<()> {
    let mut from = 0;
    while from <= text.len()
        && let Some(found) = meter.find(regex, text, from)?
        && visit(&found)?
    {
        from = match text.get(found.span.end..).and_then(|rest| rest.chars().next()) {
            _ if !found.span.is_empty() => found.span.end,
            Some(next) => found.span.end + next.len_utf8(),
            None => break,
        };
    }
    Ok(())
}

fn replace_matches(pattern: &Pattern, text: &str, replacement: &str, meter: &Meter) -> Outcome<String> {
    let (mut out, mut copied) = (String::new(), 0);
    each_match(&pattern.regex, text, meter, &mut |found| {
        meter.append(&mut out, part(text, copied..found.span.start))?;
        let place = Place { text, span: found.span.clone(), groups: Some((&pattern.regex, found)) };
        place.expand(&mut out, replacement, meter)?;
        copied = found.span.end;
        Ok(pattern.global)
    })?;
    meter.append(&mut out, part(text, copied..text.len()))?;
    Ok(out)
}

fn part(text: &str, span: Range<usize>) -> &str {
    text.get(span).unwrap_or("")
}

/// A part of a text that is being replaced.
struct Place<'a> {
    text: &'a str,
    span: Range<usize>,
    /// None where plain text was searched for.
    groups: Option<(&'a Regex, &'a Match)>,
}

impl Place<'_> {
    /// Writes the replacement, with JavaScript's `$&`, `$1`, `$<name>` and the like filled in.
    fn expand(&self, out: &mut String, mut replacement: &str, meter: &Meter) -> Outcome<()> {
        meter.read(replacement.len())?;
        while let Some((plain, rest)) = replacement.split_once('$') {
            meter.append(out, plain)?;
            if rest.starts_with('<') {
                meter.read(rest.len())?;
            }
            let (inserted, length) = self.reference(rest).unwrap_or(("$", 0));
            meter.append(out, inserted)?;
            replacement = part(rest, length..rest.len());
        }
        meter.append(out, replacement)
    }

    /// What the reference at the start of `written` stands for, and its length. Its `$` is already read.
    fn reference(&self, written: &str) -> Option<(&str, usize)> {
        let (span, length) = match (written.chars().next()?, self.groups) {
            ('$', _) => return Some(("$", 1)),
            ('&', _) => (Some(self.span.clone()), 1),
            ('`', _) => (Some(0..self.span.start), 1),
            ('\'', _) => (Some(self.span.end..self.text.len()), 1),
            ('<', Some((regex, found))) if regex.has_named_groups() => {
                let (name, _) = written.get(1..)?.split_once('>')?;
                (regex.group_named(name).and_then(|group| found.group(group)), name.len() + "<>".len())
            }
            ('0'..='9', Some((regex, found))) => [2, 1].into_iter().find_map(|digits| {
                let group = written.get(..digits)?.parse().ok()?;
                (1..=regex.group_count()).contains(&group).then(|| (found.group(group), digits))
            })?,
            _ => return None,
        };
        Some((span.map_or("", |span| part(self.text, span)), length))
    }
}

/// Replaces the first `count` places, or all when it is negative. Only a method expands `$` for plain text.
pub fn replace(call: &Invocation, count: f64, expands: bool) -> Outcome<Value> {
    let (text, new, meter) = (call.text()?, call.text_or(1, "")?, call.meter);
    if let Value::Pattern(pattern) = call.argument(0) {
        return Ok(replace_matches(&pattern, &text, &new, meter)?.as_str().into());
    }
    let old = call.text_or(0, "")?;
    let (mut out, mut copied) = (String::new(), 0);
    for (at, found) in text.match_indices(&*old).take(if count < 0.0 { usize::MAX } else { count as usize }) {
        meter.append(&mut out, text.get(copied..at).unwrap_or_default())?;
        if expands {
            Place { text: &text, span: at..at + found.len(), groups: None }.expand(&mut out, &new, meter)?;
        } else {
            meter.append(&mut out, &new)?;
        }
        copied = at + found.len();
    }
    meter.append(&mut out, text.get(copied..).unwrap_or_default())?;
    Ok(out.as_str().into())
}

pub fn split(call: &Invocation) -> Outcome<Value> {
    let (text, meter) = (call.text()?, call.meter);
    let mut pieces = Vec::new();
    let mut add =
        |piece: &str| meter.slots(1).and_then(|()| call.new_text(piece)).map(|piece| pieces.push(piece));
    match call.given(0) {
        None => text.split_whitespace().try_for_each(add)?,
        Some(Value::Text(separator)) if separator.is_empty() => text.matches(|_| true).try_for_each(add)?,
        Some(Value::Pattern(pattern)) => split_at_matches(&pattern.regex, &text, meter, &mut add)?,
        Some(separator) => text.split(&*separator.to_text(meter)?).try_for_each(add)?,
    }
    pieces.truncate(call.count_or(1, usize::MAX));
    Ok(Value::List(Rc::new(pieces), 1))
}

/// As in JavaScript, what the separator's groups captured comes between the pieces.
fn split_at_matches(
    regex: &Regex,
    text: &str,
    meter: &Meter,
    add: &mut dyn FnMut(&str) -> Outcome<()>,
) -> Outcome<()> {
    if text.is_empty() && meter.find(regex, text, 0)?.is_some() {
        return Ok(());
    }
    let mut start = 0;
    each_match(regex, text, meter, &mut |found| {
        if found.span.end > start && found.span.start < text.len() {
            add(part(text, start..found.span.start))?;
            for group in 1..=regex.group_count() {
                add(found.group(group).map_or("", |span| part(text, span)))?;
            }
            start = found.span.end;
        }
        Ok(true)
    })?;
    add(part(text, start..text.len()))
}

pub fn test(call: &Invocation) -> Outcome<Value> {
    let Value::Pattern(pattern) = call.subject else {
        return Err("`test` belongs to an `r/pattern/`".into());
    };
    Ok(call.meter.find(&pattern.regex, &call.text_or(0, "")?, 0)?.is_some().into())
}

pub fn strip_tags(call: &Invocation) -> Outcome<Value> {
    let replace = |text: &str, pattern: &str, new: &str| {
        call.meter.steps(100)?;
        replace_matches(&Pattern::new(pattern, "gims")?, text, new, call.meter)
    };
    let text = replace(&replace(&call.text()?, "<!--.*?-->", "")?, "</?[a-z][^>]*>", "")?;
    let text = if call.flag(0) {
        let lines = replace(&replace(text.trim(), " +", " ")?, r" ?\r?\n ?", "\n")?;
        replace(&lines, r"\n\n\n+", "\n\n")?
    } else {
        replace(text.trim(), r"\s+", " ")?
    };
    Ok(text.as_str().into())
}
