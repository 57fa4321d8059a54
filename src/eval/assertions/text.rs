//! Assertions on the output's text.

use super::assertion::{Graded, Subject, Value};
use super::grade::{QUOTED_CHARACTERS, quoted};
use crate::eval::values::clip;
use crate::limits;

const DEFAULT_EDITS: f64 = 5.0;

pub fn starts_with(it: &Subject) -> Graded {
    let start = it.filled()?;
    it.expect(it.output.text.starts_with(&start), format!("start with {}", quoted(&start)))
}

/// `contains`, with `i` before it to ignore case, and `-any` or `-all` after it for a list.
pub fn contains(it: &Subject) -> Graded {
    let (name, output) = (it.assertion.kind.name, &it.output.text);
    let needles = if name.contains('-') { it.list()? } else { vec![it.filled()?] };
    let needs_all = name.ends_with("-all");
    let lower = name.starts_with('i').then(|| output.to_lowercase());
    let is_there = |needle: &&String| match &lower {
        Some(lower) => lower.contains(&needle.to_lowercase()),
        None => output.contains(*needle),
    };
    let (found, missing): (Vec<_>, Vec<_>) = needles.iter().partition(is_there);
    let holds = if needs_all { missing.is_empty() } else { !found.is_empty() };
    let named: Vec<_> =
        if holds { found } else { missing }.into_iter().map(|needle| quoted(needle)).collect();
    it.expect(holds, format!("contain {}", named.join(if needs_all { " and " } else { " or " })))
}

pub async fn regex(it: &Subject<'_>) -> Graded {
    let (session, pattern) = (it.cell.session, it.filled()?);
    let holds = session.unless_cancelled(session.runner.matches(&pattern, &it.output.text)).await?;
    it.expect(holds, format!("match /{}/", clip(&pattern, QUOTED_CHARACTERS)))
}

pub fn levenshtein(it: &Subject) -> Graded {
    let (output, expected) = (&it.output.text, it.text()?);
    let most = it.assertion.threshold.unwrap_or(DEFAULT_EDITS);
    let (own, other) = (output.chars().count(), expected.chars().count());
    let holds = own.abs_diff(other) as f64 <= most && {
        if own.saturating_mul(other) > limits::EVAL_EDIT_STEPS {
            return Err("the texts are too long to count their edits".into());
        }
        strsim::levenshtein(output, &expected) as f64 <= most
    };
    it.expect(holds, format!("be within {most} edits of {}", quoted(&expected)))
}

pub fn word_count(it: &Subject) -> Graded {
    let &Value::Count { least, most } = it.value else {
        return Err("its value is not a number of words".into());
    };
    let count = it.output.text.split_whitespace().count() as u64;
    let wanted = match most {
        u64::MAX => format!("at least {least}"),
        _ if least == most => least.to_string(),
        _ => format!("{least} to {most}"),
    };
    it.expect((least..=most).contains(&count), format!("have {wanted} words (it has {count})"))
}
