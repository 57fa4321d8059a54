//! A column's figures.

use indexmap::IndexMap;

use super::result::{AssertionResult, Cell, CellStatus, ColumnSummary, Latency, Progress};
use crate::chat::Money;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;

pub fn summarize(cells: &[Cell], columns: usize) -> Vec<ColumnSummary> {
    by_column(cells, columns).iter().map(|cells| summarize_column(cells)).collect()
}

pub(super) fn by_column(cells: &[Cell], columns: usize) -> Vec<Vec<&Cell>> {
    let mut grouped = vec![Vec::new(); columns];
    for cell in cells {
        if let Some(column) = grouped.get_mut(cell.column) {
            column.push(cell);
        }
    }
    grouped
}

/// For each case that ran, the share of its repeats that passed.
pub(super) fn pass_rates(cells: &[&Cell]) -> IndexMap<usize, f64> {
    let mut means = IndexMap::<usize, Mean>::new();
    for cell in cells.iter().filter(|cell| cell.status != CellStatus::Skipped) {
        means.entry(cell.case).or_default().add(f64::from(cell.status == CellStatus::Pass), 1.0);
    }
    means.into_iter().filter_map(|(case, mean)| Some((case, mean.value()?))).collect()
}

fn summarize_column(cells: &[&Cell]) -> ColumnSummary {
    let mut counts = Progress::default();
    let mut metrics = IndexMap::new();
    for cell in cells {
        counts.count(cell);
        add_metrics(&cell.assertions, &mut metrics);
    }
    let ran = || cells.iter().filter(|cell| cell.status != CellStatus::Skipped);
    let mean = |of: fn(&Cell) -> Option<f64>| Mean::of(ran().filter_map(|cell| of(cell)));
    let cost = |of: fn(&Cell) -> Option<Money>| known_cost(cells.iter().map(|cell| of(cell)));
    let tokens =
        |of: fn(&Cell) -> Option<u64>| cells.iter().filter_map(|cell| of(cell)).fold(0, u64::saturating_add);
    let rates = pass_rates(cells);
    let pass_rate = Mean::of(rates.values().copied());
    ColumnSummary {
        passed: counts.passed,
        failed: counts.failed,
        errors: counts.errors,
        skipped: counts.skipped,
        pass_rate,
        interval: pass_rate.map(|rate| wilson(rate, rates.len() as f64)),
        score: mean(|cell| Some(cell.score)),
        cost_usd: cost(|cell| cell.cost_usd),
        cost_incomplete: ran().any(|cell| cell.latency_ms.is_some() && cell.cost_usd.is_none()),
        grading_cost_usd: cost(|cell| cell.grading_cost_usd),
        latency_ms: latency(ran().filter_map(|cell| cell.latency_ms).collect()),
        input_tokens: tokens(|cell| cell.input_tokens),
        output_tokens: tokens(|cell| cell.output_tokens),
        accuracy: mean(|cell| cell.accuracy),
        brier: mean(|cell| cell.brier),
        metrics: metrics.into_iter().filter_map(|(name, mean)| Some((name, mean.value()?))).collect(),
    }
}

/// The sum of those that are known. None when none is, since unknown is not zero.
pub(super) fn known_cost(costs: impl IntoIterator<Item = Option<Money>>) -> Option<Money> {
    costs.into_iter().flatten().reduce(|sum, more| sum + more)
}

/// The mean score of one cell's assertions that name each metric.
pub(super) fn metric_means(assertions: &[AssertionResult]) -> impl Iterator<Item = (String, f64)> {
    let mut metrics = IndexMap::new();
    add_metrics(assertions, &mut metrics);
    metrics.into_iter().filter_map(|(name, mean)| Some((name, mean.value()?)))
}

fn add_metrics(assertions: &[AssertionResult], metrics: &mut IndexMap<String, Mean>) {
    for assertion in assertions {
        if let Some(name) = &assertion.metric {
            // Weight 0 keeps an assertion out of the verdict, not out of its metric.
            let weight = if assertion.weight == 0.0 { 1.0 } else { assertion.weight };
            metrics.entry(name.clone()).or_default().add(assertion.score, weight);
        }
        add_metrics(&assertion.children, metrics);
    }
}

fn wilson(rate: f64, cases: f64) -> (f64, f64) {
    let pull = Z * Z / cases;
    let centre = (rate + pull / 2.0) / (1.0 + pull);
    let reach = Z * ((rate * (1.0 - rate) + pull / 4.0) / cases).sqrt() / (1.0 + pull);
    ((centre - reach).clamp(0.0, rate), (centre + reach).clamp(rate, 1.0))
}

fn latency(mut times: Vec<u64>) -> Option<Latency> {
    times.sort_unstable();
    let percentile =
        |percent: usize| times.get((times.len() * percent).div_ceil(100).checked_sub(1)?).copied();
    Some(Latency {
        mean: Mean::of(times.iter().map(|ms| *ms as f64))?,
        p50: percentile(50)?,
        p95: percentile(95)?,
    })
}

#[derive(Default)]
pub(super) struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    pub fn of(values: impl Iterator<Item = f64>) -> Option<f64> {
        let mut mean = Self::default();
        for value in values {
            mean.add(value, 1.0);
        }
        mean.value()
    }

    pub fn add(&mut self, value: f64, weight: f64) {
        self.sum += value * weight;
        self.weight += weight;
    }

    pub fn value(&self) -> Option<f64> {
        Some(self.sum / self.weight).filter(|mean| mean.is_finite())
    }
}
