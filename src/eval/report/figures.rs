//! The figures and headings that every report shares.

use crate::chat::Money;
use crate::eval::result::{CaseInfo, Cell, CellStatus, ColumnSummary, EvalStatus, Results};

pub const NOTHING: &str = "–";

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
pub fn figures(results: &Results) -> Vec<(String, Vec<String>)> {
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
pub fn percent(rate: f64) -> String {
    let is_whole = rate <= 0.0 || rate >= 1.0;
    let text = format!("{:.1}", if is_whole { rate * 100.0 } else { (rate * 100.0).clamp(0.1, 99.9) });
    format!("{}%", text.trim_end_matches(".0"))
}

pub fn interval(summary: &ColumnSummary) -> String {
    summary.interval.map_or_else(
        || NOTHING.into(),
        |(low, high)| format!("{:.0}–{:.0}%", (low * 100.0).floor(), (high * 100.0 - 1e-9).ceil()),
    )
}

/// With two figures at least, however small.
pub fn dollars(amount: Money) -> String {
    let usd = amount.as_usd();
    let decimals = if usd > 0.0 { (1.0 - usd.log10().floor()).clamp(2.0, 12.0) as usize } else { 0 };
    format!("${usd:.decimals$}")
}

/// None when some answer has no price.
pub fn whole_cost(results: &Results) -> Option<String> {
    (!results.summaries.iter().any(|summary| summary.cost_incomplete))
        .then(|| dollars(results.totals.cost_usd))
}

pub fn duration(ms: u64) -> String {
    if ms < 1000 { format!("{ms} ms") } else { format!("{:.1} s", ms as f64 / 1000.0) }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn headline(results: &Results) -> String {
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
    let cached = totals.cached.map_or_else(String::new, |count| format!(" ({count} from the cache)"));
    format!("{stop}{} of {} passed{others}{cached}", totals.passed, totals.total)
}

pub fn case_title(index: usize, case: &CaseInfo) -> String {
    Some(case.title()).filter(|title| !title.is_empty()).unwrap_or_else(|| format!("Case {}", index + 1))
}

/// For each case and column, its repeats.
pub fn grid(results: &Results) -> Vec<Vec<Vec<&Cell>>> {
    let mut grid = vec![vec![Vec::new(); results.columns.len()]; results.cases.len()];
    for cell in &results.cells {
        if let Some(repeats) = grid.get_mut(cell.case).and_then(|row| row.get_mut(cell.column)) {
            repeats.push(cell);
        }
    }
    grid
}

/// The repeat that most needs looking at.
pub fn worst<'a>(repeats: &[&'a Cell]) -> Option<&'a Cell> {
    let order = [CellStatus::Error, CellStatus::Fail, CellStatus::Pass, CellStatus::Skipped];
    order.iter().find_map(|status| repeats.iter().find(|cell| cell.status == *status).copied())
}

pub fn needs_attention(cell: &Cell) -> bool {
    matches!(cell.status, CellStatus::Fail | CellStatus::Error)
}
