//! Cases in a CSV file or a worksheet. A column is a variable, unless its name starts with `__`. Every value is text.

use indexmap::IndexSet;

use super::header::{SPECIAL, Variables, filled_width, find_header, folded};
use super::sheet::{OpenQuote, Row, rows};
use crate::eval::assertions::is_assertion;
use crate::eval::host::Worksheet;
use crate::eval::read::{Fault, Loaded, Source, extension_of};
use crate::eval::script::is_script_file;
use crate::eval::values::clip;
use crate::json::{Writer, suggestion};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header is looked for.
const TITLE_ROWS: usize = 20;
const SHOWN_TITLE_CHARACTERS: usize = 60;
const TOTALS: [&str; 5] = ["total", "totals", "subtotal", "grandtotal", "sum"];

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

/// A table that is being read.
pub struct Table<'a> {
    pub path: &'a str,
    /// The variables that the suite's templates read.
    pub used: &'a IndexSet<String>,
    pub warnings: &'a mut IndexSet<String>,
}

impl Table<'_> {
    /// Each row of delimited text, as the test that it stands for.
    pub fn read_text(self, text: &str) -> Loaded<Vec<Source>> {
        let used = self.variables();
        // The separator is the one under which the header knows the most names, or else is widest.
        let fit = |separator: &u8| {
            let first: Vec<_> = rows(text, *separator).map_while(Result::ok).take(TITLE_ROWS).collect();
            let header = find_header(&first, &used);
            (header.known, first.get(header.index).map_or(0, |row| row.cells.len()))
        };
        let separator = SEPARATORS.into_iter().rev().max_by_key(fit).unwrap_or(b',');
        let unclosed = |OpenQuote(line)| {
            Fault::in_file(
                self.path,
                Some(line),
                "a quote opens here and is not closed; inside quotes, write `\"` as `\"\"`",
            )
        };
        let rows = rows(text, separator).collect::<Result<_, _>>().map_err(unclosed)?;
        self.read_rows(rows, separator)
    }

    pub fn read_worksheet(self, sheet: Worksheet) -> Loaded<Vec<Source>> {
        let width = sheet.rows.iter().map(Vec::len).max().unwrap_or(0);
        let mut rows = Vec::new();
        for (mut cells, line) in sheet.rows.into_iter().zip(1..) {
            cells.resize(width, String::new());
            if filled_width(&cells) > 0 {
                rows.push(Row { line, cells });
            }
        }
        self.read_rows(rows, 0)
    }

    fn variables(&self) -> Variables {
        self.used.iter().map(|name| (folded(name), name.clone())).collect()
    }

    /// `separator` is 0 for a worksheet. No row is left out without a warning that names its line.
    fn read_rows(self, rows: Vec<Row>, separator: u8) -> Loaded<Vec<Source>> {
        let (path, used) = (self.path, self.variables());
        let fault = |line, message: String| Fault::in_file(path, Some(line), message);
        let found = find_header(rows.get(..TITLE_ROWS).unwrap_or(&rows), &used);
        let Some((titles, [header, body @ ..])) = rows.split_at_checked(found.index) else {
            return Ok(Vec::new());
        };
        match found.rival.and_then(|index| rows.get(index)) {
            Some(Row { line, cells }) if found.is_undecided => {
                let (names, first) = (cells.join(", "), header.line);
                let advice = "remove the lines above the header, or name its columns as the suite's variables";
                return Err(fault(*line, format!("the header may be this line (`{names}`) or line {first}; {advice}")));
            }
            Some(Row { line, .. }) => _ = self.warnings.insert(format!(
                "{path}: line {} is taken as the header, though it names none of the suite's variables and line {line} does",
                header.line
            )),
            None => {}
        }
        let is_hint = |row: &&Row| row.cells.first().is_some_and(|cell| cell.starts_with("sep="));
        if let Some(title) = titles.iter().find(|row| !is_hint(row)) {
            self.warnings.insert(format!(
                "{path}: line {} is taken as the header, and what is above it (`{}`) is not a case",
                header.line,
                clip(title.cells.join(" ").trim(), SHOWN_TITLE_CHARACTERS)
            ));
        }
        for name in
            header.cells.iter().filter(|name| !name.starts_with("__") && !used.contains_key(&folded(name)))
        {
            let is_meant =
                |special: &&str| folded(special) == folded(name).trim_end_matches(char::is_numeric);
            if let Some(meant) = SPECIAL.into_iter().find(is_meant) {
                self.warnings.insert(format!(
                    "{path}: the column `{name}` is a variable that no template reads; did you mean `{meant}`?"
                ));
            }
        }
        let headings = headings(header, &used).map_err(|why| fault(header.line, why))?;
        let mut tests = Vec::new();
        for Row { line, cells } in body {
            // In a lone column, the header's word is a value like any other.
            if *cells == header.cells && filled_width(cells) > 1 {
                self.warnings.insert(format!("{path}: line {line} repeats the header, and is not a case"));
                continue;
            }
            tests.push(Source::row(
                path,
                *line,
                &test(&headings, cells, separator).map_err(|why| fault(*line, why))?,
            )?);
        }
        Ok(tests)
    }
}

fn headings(header: &Row, used: &Variables) -> Result<Vec<Heading>, String> {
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
                used.get(&folded(name)).filter(|used| !header.cells.iter().any(|cell| cell == *used));
            let name = as_used.map_or(name, String::as_str);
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
        if separator == 0 {
            return Err(
                "this row has a value in a column without a name; name the column, or clear it".into()
            );
        }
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
            "levenshtein"
            | "answer-relevance"
            | "context-faithfulness"
            | "context-recall"
            | "context-relevance" => Some(0.75),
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
    if cell.starts_with("file://") && is_script_file(cell) {
        return (
            if extension_of(cell) == "py" || cell.contains(".py:") { "python" } else { "javascript" },
            None,
            Some(cell),
        );
    }
    let (head, value) = cell.split_once(':').map_or((cell, None), |(head, value)| (head, Some(value.trim())));
    let bracketed =
        head.strip_suffix(')').and_then(|head| head.split_once('(')).filter(|it| number(it.1).is_ok());
    let (kind, threshold) = bracketed.map_or((head, None), |(kind, threshold)| (kind, Some(threshold)));
    let base = kind.strip_prefix("not-").unwrap_or(kind);
    match kind {
        "fn" | "eval" if value.is_some() => ("javascript", threshold, value),
        "grade" if value.is_some() => ("llm-rubric", threshold, value),
        _ if is_assertion(base) => (kind, threshold, value),
        _ => ("equals", None, Some(cell)),
    }
}
