//! A run, written for people and programs. Whatever came from a model or a case stays text in each.

mod csv;
mod html;
mod junit;
mod terminal;

pub use self::terminal::terminal;
use super::result::{CaseInfo, Cell, CellStatus, EvalStatus, Results};
use super::summary::ColumnSummary;
use crate::chat::Money;
use crate::json::encode;

words! {
    #[cfg_attr(feature = "declarations", ts(rename = "ExportFormat"))]
    pub enum Format { Json = "json", Csv = "csv", Junit = "junit", Html = "html" }
}

pub fn export(results: &Results, format: Format) -> String {
    match format {
        Format::Json => encode(results) + "\n",
        Format::Csv => csv::write(results),
        Format::Junit => junit::write(results),
        Format::Html => html::write(results),
    }
}

const NOTHING: &str = "–";

/// A column of the summary: its heading, and its text for a column of the run if there is any.
type Figure = (&'static str, fn(&ColumnSummary) -> Option<String>);

const FIGURES: [Figure; 11] = [
    ("Passed", |it| Some(it.passed.to_string())),
    ("Failed", |it| Some(it.failed.to_string())),
    ("Errors", |it| (it.errors > 0).then(|| it.errors.to_string())),
    ("Skipped", |it| (it.skipped > 0).then(|| it.skipped.to_string())),
    ("Score", |it| it.score.map(|score| format!("{score:.2}"))),
    ("Accuracy", |it| it.accuracy.map(percent)),
    ("Brier", |it| it.brier.map(|brier| format!("{brier:.3}"))),
    ("Cost", |it| {
        it.cost_usd.map(|cost| format!("{}{}", if it.cost_incomplete { "≥ " } else { "" }, dollars(cost)))
    }),
    ("Grading", |it| it.grading_cost_usd.map(dollars)),
    ("p50", |it| it.latency_ms.as_ref().map(|latency| duration(latency.p50))),
    ("p95", |it| it.latency_ms.as_ref().map(|latency| duration(latency.p95))),
];

/// The headings that some column has a figure for, metrics last, each with a text for every column.
fn figures(results: &Results) -> Vec<(String, Vec<String>)> {
    let summaries = || results.summaries.iter();
    let usual = FIGURES
        .iter()
        .map(|(heading, text)| (heading.to_string(), summaries().map(text).collect::<Vec<_>>()));
    let names: indexmap::IndexSet<_> = summaries().flat_map(|summary| summary.metrics.keys()).collect();
    let metrics = names.into_iter().map(|name| {
        (name.clone(), summaries().map(|it| it.metrics.get(name).map(|mean| format!("{mean:.2}"))).collect())
    });
    let shown = usual.chain(metrics).filter(|(_, texts)| texts.iter().any(Option::is_some));
    shown
        .map(|(heading, texts)| {
            (heading, texts.into_iter().map(|it| it.unwrap_or_else(|| NOTHING.into())).collect())
        })
        .collect()
}

/// Never rounds a failure away to 100%, or a pass to 0%.
fn percent(rate: f64) -> String {
    let is_whole = rate <= 0.0 || rate >= 1.0;
    let text = format!("{:.1}", if is_whole { rate * 100.0 } else { (rate * 100.0).clamp(0.1, 99.9) });
    format!("{}%", text.trim_end_matches(".0"))
}

fn interval(summary: &ColumnSummary) -> String {
    summary.interval.map_or_else(
        || NOTHING.into(),
        |(low, high)| format!("{:.0}–{:.0}%", (low * 100.0).floor(), (high * 100.0 - 1e-9).ceil()),
    )
}

/// With two figures at least, however small.
fn dollars(amount: Money) -> String {
    let usd = amount.as_usd();
    let decimals = if usd > 0.0 { (1.0 - usd.log10().floor()).clamp(2.0, 12.0) as usize } else { 0 };
    format!("${usd:.decimals$}")
}

/// None when some answer has no price.
fn whole_cost(results: &Results) -> Option<String> {
    (!results.summaries.iter().any(|summary| summary.cost_incomplete))
        .then(|| dollars(results.totals.cost_usd))
}

fn duration(ms: u64) -> String {
    if ms < 1000 { format!("{ms} ms") } else { format!("{:.1} s", ms as f64 / 1000.0) }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn headline(results: &Results) -> String {
    let totals = &results.totals;
    let stop = match results.status {
        EvalStatus::Completed => "",
        EvalStatus::Cancelled => "Cancelled: ",
        EvalStatus::Capped => "Stopped by the spending cap: ",
    };
    let others = [
        (totals.failed, format!("{} failed", totals.failed)),
        (totals.errors, counted(totals.errors, "error")),
    ];
    let others = others.into_iter().chain([(totals.skipped, format!("{} skipped", totals.skipped))]);
    let others: String =
        others.filter(|(count, _)| *count > 0).map(|(_, text)| format!(", {text}")).collect();
    format!("{stop}{} of {} passed{others}", totals.passed, totals.total)
}

fn case_title(index: usize, case: &CaseInfo) -> String {
    Some(case.title()).filter(|title| !title.is_empty()).unwrap_or_else(|| format!("Case {}", index + 1))
}

/// For each case and column, its repeats.
fn grid(results: &Results) -> Vec<Vec<Vec<&Cell>>> {
    let mut grid = vec![vec![Vec::new(); results.columns.len()]; results.cases.len()];
    for cell in &results.cells {
        grid.get_mut(cell.case)
            .and_then(|row| row.get_mut(cell.column))
            .into_iter()
            .for_each(|it| it.push(cell));
    }
    grid
}

/// The repeat that most needs looking at.
fn worst<'a>(repeats: &[&'a Cell]) -> Option<&'a Cell> {
    let order = [CellStatus::Error, CellStatus::Fail, CellStatus::Pass, CellStatus::Skipped];
    order.iter().find_map(|status| repeats.iter().find(|cell| cell.status == *status).copied())
}

fn needs_attention(cell: &Cell) -> bool {
    matches!(cell.status, CellStatus::Fail | CellStatus::Error)
}

/// Controls and direction overrides, which act on whatever shows them.
fn is_unsafe(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// With the characters that are not safe written out, as `\u{1b}`. Line breaks and tabs stay.
fn visible(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\r' | '\t' => out.push(letter),
            _ if is_unsafe(letter) => out.extend(letter.escape_unicode()),
            _ => out.push(letter),
        }
    }
    out
}

/// For the text and attributes of HTML and XML.
fn escaped(text: &str) -> String {
    let text = visible(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}
