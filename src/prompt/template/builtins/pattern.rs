//! Builtins that search text, for other text or for an `r/pattern/`.

use std::rc::Rc;

use regex_lite::{Captures, RegexBuilder};

use super::Call;
use crate::limits;
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::meter::Meter;
use crate::prompt::template::value::{Pattern, Value};

impl Pattern {
    pub fn new(source: &[u8], flags: &[u8]) -> Outcome<Self> {
        let regex = RegexBuilder::new(&String::from_utf8_lossy(source))
            .case_insensitive(flags.contains(&b'i'))
            .multi_line(flags.contains(&b'm'))
            .dot_matches_new_line(flags.contains(&b's'))
            .size_limit(limits::PATTERN_BYTES)
            .build();
        Ok(Self {
            regex: regex.map_err(|error| format!("invalid pattern: {error}"))?,
            global: flags.contains(&b'g'),
        })
    }

    fn each_match(
        &self,
        text: &str,
        meter: &Meter,
        visit: &mut dyn FnMut(&Captures) -> Outcome<bool>,
    ) -> Outcome<()> {
        let source = self.regex.as_str();
        // With a choice and a repetition, every search may run to the end of the text before it settles.
        let may_rescan = (source.contains('|') || source.contains(")?") || source.contains(")*"))
            && source.contains(['*', '+', '{']);
        meter.read(text.len().saturating_mul(source.len()))?;
        for found in self.regex.captures_iter(text) {
            meter.read(if may_rescan { text.len() - span(&found).end } else { 64 })?;
            if !visit(&found)? {
                break;
            }
        }
        Ok(())
    }

    fn replace(&self, text: &str, replacement: &str, meter: &Meter) -> Outcome<String> {
        let (mut out, mut copied) = (String::new(), 0);
        self.each_match(text, meter, &mut |found| {
            meter.append(&mut out, text.get(copied..span(found).start).unwrap_or_default())?;
            expand(&mut out, replacement, &|group| found.get(group).map(|part| part.as_str()), meter)?;
            copied = span(found).end;
            Ok(self.global)
        })?;
        meter.append(&mut out, text.get(copied..).unwrap_or_default()).map(|()| out)
    }
}

fn span(found: &Captures) -> std::ops::Range<usize> {
    found.get(0).map_or(0..0, |whole| whole.range())
}

/// Writes a replacement, in which `$&` is the match, `$1` a group and `$$` a dollar.
fn expand<'t>(
    out: &mut String,
    mut replacement: &str,
    group: &dyn Fn(usize) -> Option<&'t str>,
    meter: &Meter,
) -> Outcome<()> {
    meter.read(replacement.len())?;
    while let Some((plain, rest)) = replacement.split_once('$') {
        meter.append(out, plain)?;
        let inserted = match rest.as_bytes().first() {
            Some(b'$') => Some("$"),
            Some(b'&') => group(0),
            Some(digit @ b'1'..=b'9') => group(usize::from(digit - b'0')),
            _ => None,
        };
        meter.append(out, inserted.unwrap_or("$"))?;
        replacement = rest.get(usize::from(inserted.is_some())..).unwrap_or_default();
    }
    meter.append(out, replacement)
}

/// Replaces the first `count` places, or all when it is negative. Only a method expands `$` for plain text.
pub fn replace(call: &Call, count: f64, expands: bool) -> Outcome<Value> {
    let (text, new, meter) = (call.text()?, call.text_or(1, "")?, call.meter);
    if let Value::Pattern(pattern) = call.argument(0) {
        return Ok(pattern.replace(&text, &new, meter)?.as_str().into());
    }
    let old = call.text_or(0, "")?;
    let (mut out, mut copied) = (String::new(), 0);
    for (at, found) in text.match_indices(&*old).take(if count < 0.0 { usize::MAX } else { count as usize }) {
        meter.append(&mut out, text.get(copied..at).unwrap_or_default())?;
        if expands {
            expand(&mut out, &new, &|group| (group == 0).then_some(found), meter)?;
        } else {
            meter.append(&mut out, &new)?;
        }
        copied = at + found.len();
    }
    meter.append(&mut out, text.get(copied..).unwrap_or_default())?;
    Ok(out.as_str().into())
}

pub fn split(call: &Call) -> Outcome<Value> {
    let (text, meter) = (call.text()?, call.meter);
    let mut pieces = Vec::new();
    let mut add =
        |piece: &str| meter.slots(1).and_then(|()| meter.text(piece)).map(|piece| pieces.push(piece));
    match call.given(0) {
        None => text.split_whitespace().try_for_each(add)?,
        Some(Value::Text(separator)) if separator.is_empty() => text.matches(|_| true).try_for_each(add)?,
        Some(Value::Pattern(pattern)) => {
            let mut start = 0;
            pattern.each_match(&text, meter, &mut |found| {
                if span(found).end > start && span(found).start < text.len() {
                    add(text.get(start..span(found).start).unwrap_or_default())?;
                    start = span(found).end;
                }
                Ok(true)
            })?;
            add(text.get(start..).unwrap_or_default())?;
        }
        Some(separator) => text.split(&*separator.to_text(meter)?).try_for_each(add)?,
    }
    pieces.truncate(call.count_or(1, usize::MAX));
    Ok(Value::List(Rc::new(pieces), 1))
}

pub fn test(call: &Call) -> Outcome<Value> {
    let Value::Pattern(pattern) = call.subject else {
        return Err("`test` belongs to an `r/pattern/`".into());
    };
    let mut matched = false;
    pattern.each_match(&call.text_or(0, "")?, call.meter, &mut |_| {
        matched = true;
        Ok(false)
    })?;
    Ok(matched.into())
}

pub fn strip_tags(call: &Call) -> Outcome<Value> {
    let replace = |text: &str, pattern: &str, new: &str| {
        call.meter.steps(100)?;
        Pattern::new(pattern.as_bytes(), b"gims")?.replace(text, new, call.meter)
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
