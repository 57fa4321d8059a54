//! Cases in a CSV file. A column is a variable, unless its name starts with `__`. Every value is text.

use indexmap::{IndexMap, IndexSet};

use super::assertions::SUPPORTED;
use super::sheet::{OpenQuote, Row, rows};
use super::source::{Fault, Loaded, Source};
use crate::json::{Writer, suggestion};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header is looked for.
const TITLE_ROWS: usize = 20;
const SPECIAL: [&str; 7] =
    ["__expected", "__description", "__threshold", "__metric", "__prefix", "__suffix", "__providerOutput"];
const TOTALS: [&str; 5] = ["total", "totals", "subtotal", "grandtotal", "sum"];
/// Known by name, so that a cell that starts with one is refused instead of being compared as text.
const UNSUPPORTED: &str = "agent-rubric answer-relevance bleu classifier contains-html contains-sql contains-xml \
    context-faithfulness context-recall context-relevance conversation-relevance factuality g-eval gleu guardrails \
    is-html is-sql is-valid-function-call is-valid-openai-function-call is-valid-openai-tools-call is-xml meteor \
    model-graded-closedqa model-graded-factuality moderation perplexity perplexity-score pi python rouge-l rouge-n \
    rouge-s ruby search-rubric skill-used tool-call-f1 trace-error-spans trace-span-count trace-span-duration \
    trajectory webhook";

enum Heading {
    Blank,
    Variable(String),
    /// With its number, from 0.
    Expected(usize),
    /// One of the other `SPECIAL` names, without the underscores.
    Setting(&'static str),
    Metadata(String),
    Answer(String),
    /// Of the expectation with this number.
    Threshold(usize),
}

/// Each row, as the test that it stands for. `used` are the variables that the suite's templates read.
pub fn read(
    path: &str,
    text: &str,
    used: &IndexSet<String>,
    warnings: &mut IndexSet<String>,
) -> Loaded<Vec<Source>> {
    let used: IndexMap<_, _> = used.iter().map(|name| (folded(name), name.as_str())).collect();
    let (separator, start) = find_header(text, &used);
    let fault = |line, message: String| Fault::in_file(path, Some(line), message);
    let unclosed = |OpenQuote(line)| {
        fault(line, "a quote opens here and is not closed; inside quotes, write `\"` as `\"\"`".into())
    };
    let mut rows = rows(text, separator).skip(start).map(|row| row.map_err(unclosed));
    let Some(header) = rows.next().transpose()? else { return Ok(Vec::new()) };
    let headings = headings(&header, &used).map_err(|why| fault(header.line, why))?;
    for name in
        header.cells.iter().filter(|name| !name.starts_with("__") && !used.contains_key(&folded(name)))
    {
        let meant =
            SPECIAL.iter().find(|special| folded(special) == folded(name).trim_end_matches(char::is_numeric));
        warnings.extend(meant.map(|meant| {
            format!(
                "{path}: the column `{name}` is a variable that no template reads; did you mean `{meant}`?"
            )
        }));
    }
    let test = |row: Loaded<Row>| {
        let Row { line, cells } = row?;
        Source::row(path, line, &test(&headings, &cells, separator).map_err(|why| fault(line, why))?)
    };
    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.cells == header.cells)).map(test).collect()
}

/// The separator and row at which most names are known: above it is a title, or Excel's `sep=` line.
fn find_header(text: &str, used: &IndexMap<String, &str>) -> (u8, usize) {
    let is_known = |cell: &&String| cell.starts_with("__") || used.contains_key(&folded(cell));
    let mut best = ((0, 0), (b',', 0));
    for separator in SEPARATORS {
        for (index, row) in rows(text, separator).map_while(Result::ok).take(TITLE_ROWS).enumerate() {
            let known = row.cells.iter().filter(is_known).count();
            let is_title = known == 0 && index > 0;
            let fit = (known, if is_title { 0 } else { row.cells.len() });
            // A row further down wins only by knowing more names, not by being wider.
            if fit.0 > best.0.0 || (fit > best.0 && index <= best.1.1) {
                best = (fit, (separator, index));
            }
        }
    }
    best.1
}

/// Without the letter case, spaces and dashes in which people's spellings differ.
fn folded(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn headings(header: &Row, used: &IndexMap<String, &str>) -> Result<Vec<Heading>, String> {
    let mut seen = IndexSet::new();
    let mut expectations = 0..;
    let mut heading = |name: &str| {
        let lower = name.to_ascii_lowercase();
        let after = |prefix: &str| name.get(prefix.len()..).filter(|_| lower.starts_with(prefix));
        let special = SPECIAL.iter().find(|special| special.eq_ignore_ascii_case(name));
        Ok(if name.is_empty() {
            Heading::Blank
        } else if lower.starts_with("__expected") {
            Heading::Expected(expectations.next().unwrap_or_default())
        } else if let Some(special) = special {
            Heading::Setting(special.trim_start_matches('_'))
        } else if let Some(key) = after("__metadata:") {
            Heading::Metadata(key.trim_end_matches("[]").into())
        } else if let Some(key) = after("__answer:") {
            Heading::Answer(key.into())
        } else if let Some(column) =
            lower.strip_prefix("__config:").and_then(|it| it.strip_suffix(":threshold"))
        {
            let unmatched = || format!("the column `{name}` is for `{column}`, and there is none");
            Heading::Threshold(expectation_named(column, header).ok_or_else(unmatched)?)
        } else if name.starts_with("__") || lower.starts_with("_expected") {
            return Err(format!("the column `{name}` is not supported{}", suggestion(name, SPECIAL)));
        } else {
            let as_used =
                used.get(&folded(name)).filter(|used| !header.cells.iter().any(|cell| cell == **used));
            let name = as_used.copied().unwrap_or(name);
            if !seen.insert(name.to_owned()) {
                return Err(format!("two columns are named `{name}`; rename one"));
            }
            Heading::Variable(name.into())
        })
    };
    header.cells.iter().map(|name| heading(name.trim())).collect()
}

/// The number of the `__expected` column of this name or, as promptfoo counts, in this place.
fn expectation_named(column: &str, header: &Row) -> Option<usize> {
    let names = header.cells.iter().map(|name| name.trim().to_ascii_lowercase());
    let names: Vec<_> = names.filter(|name| name.starts_with("__expected")).collect();
    names.iter().position(|name| name == column).or_else(|| {
        let digits = column.strip_prefix("__expected")?;
        let place = if digits.is_empty() { 0 } else { digits.parse::<usize>().ok()?.checked_sub(1)? };
        (place < names.len()).then_some(place)
    })
}

fn test(headings: &[Heading], cells: &[String], separator: u8) -> Result<String, String> {
    let width =
        headings.iter().rposition(|heading| !matches!(heading, Heading::Blank)).map_or(0, |last| last + 1);
    if cells.len() < width || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
        let (count, separator) = (cells.len(), separator.escape_ascii());
        let advice = if count < width {
            "fill it up, or remove it".into()
        } else {
            format!("put quotes around a cell that holds `{separator}`")
        };
        return Err(format!("the header has {width} cells and this row has {count}; {advice}"));
    }
    let all = || headings.iter().zip(cells);
    let filled = || all().filter(|(_, cell)| !cell.trim().is_empty());
    let is_total = filled().next().is_some_and(|(_, cell)| TOTALS.contains(&folded(cell).as_str()));
    let lacks_variable =
        all().any(|(heading, cell)| matches!(heading, Heading::Variable(_)) && cell.is_empty());
    if is_total && lacks_variable && !filled().any(|(heading, _)| matches!(heading, Heading::Expected(_))) {
        return Err("this looks like a row of totals, not a case; remove it, or fill in its variables".into());
    }
    let setting =
        |name: &str| filled().find(|it| matches!(it.0, Heading::Setting(own) if *own == name)).map(|it| it.1);
    let mut out = Writer::default();
    out.object()
        .optional("description", setting("description"))
        .optional("providerOutput", setting("providerOutput"));
    out.optional("threshold", setting("threshold").map(|cell| number(cell)).transpose()?);
    out.key("options")
        .object()
        .optional("prefix", setting("prefix"))
        .optional("suffix", setting("suffix"))
        .end_object();
    for group in ["vars", "metadata", "answers"] {
        out.key(group).object();
        for (heading, cell) in all() {
            match (group, heading) {
                ("vars", Heading::Variable(name)) => out.field(name, cell),
                ("metadata", Heading::Metadata(name)) | ("answers", Heading::Answer(name))
                    if !cell.is_empty() =>
                {
                    out.field(name, cell)
                }
                _ => continue,
            };
        }
        out.end_object();
    }
    out.key("assert").array();
    for (heading, cell) in filled() {
        let Heading::Expected(index) = heading else { continue };
        let threshold = filled().find(|it| matches!(it.0, Heading::Threshold(of) if of == index));
        let (kind, written_threshold, value) = expectation(cell.trim());
        let threshold = threshold.map(|it| it.1.as_str()).or(written_threshold).map(number).transpose()?;
        let default_threshold = match kind.trim_start_matches("not-") {
            "similar" => Some(0.8),
            "levenshtein" => Some(0.75),
            _ => None,
        };
        out.object().field("type", kind).optional("value", value).optional("metric", setting("metric"));
        out.optional("threshold", threshold.or(default_threshold)).end_object();
    }
    Ok(out.end_array().end_object().take())
}

/// Thresholds are small, so a lone comma can only be a decimal one, except in `1,000`.
fn number(cell: &str) -> Result<f64, String> {
    let is_grouped = cell.split_once(',').is_some_and(|(whole, rest)| whole != "0" && rest.len() == 3);
    let number = cell
        .trim()
        .replacen(',', ".", 1)
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && !is_grouped);
    number.ok_or_else(|| format!("the threshold `{cell}` is not a plain number, such as 0.5 or 1000"))
}

/// `TYPE(THRESHOLD): VALUE`, of which only the type is needed. Anything else is text to equal.
fn expectation(cell: &str) -> (&str, Option<&str>, Option<&str>) {
    if cell.starts_with("file://")
        && let extension @ ("js" | "cjs" | "mjs" | "py") = super::source::extension_of(cell).as_str()
    {
        return (if extension == "py" { "python" } else { "javascript" }, None, Some(cell));
    }
    let (head, value) = cell.split_once(':').map_or((cell, None), |(head, value)| (head, Some(value.trim())));
    let bracketed =
        head.strip_suffix(')').and_then(|head| head.split_once('(')).filter(|it| number(it.1).is_ok());
    let (kind, threshold) = bracketed.map_or((head, None), |(kind, threshold)| (kind, Some(threshold)));
    let base = kind.strip_prefix("not-").unwrap_or(kind);
    match kind {
        "fn" | "eval" if value.is_some() => ("javascript", threshold, value),
        "grade" if value.is_some() => ("llm-rubric", threshold, value),
        _ if SUPPORTED.contains(&base) || UNSUPPORTED.split(' ').any(|known| known == base) => {
            (kind, threshold, value)
        }
        _ => ("equals", None, Some(cell)),
    }
}
