//! One row for each cell.

use indexmap::IndexSet;

use super::escape::visible;
use crate::csv::{self, BYTE_ORDER_MARK};
use crate::eval::result::Results;

const BEFORE_VARIABLES: [&str; 6] = ["case", "id", "description", "provider", "prompt", "repeat"];
const AFTER_VARIABLES: [&str; 12] = [
    "status",
    "score",
    "reason",
    "output",
    "latencyMs",
    "costUsd",
    "gradingCostUsd",
    "inputTokens",
    "outputTokens",
    "accuracy",
    "brier",
    "cached",
];

pub fn write(results: &Results) -> String {
    let names: IndexSet<_> = results.cases.iter().flat_map(|case| case.vars.keys()).collect();
    let variables = names.iter().map(|name| text(&format!("vars.{name}")));
    let header = BEFORE_VARIABLES
        .map(String::from)
        .into_iter()
        .chain(variables)
        .chain(AFTER_VARIABLES.map(String::from));
    let mut out = format!("{BYTE_ORDER_MARK}{}\r\n", header.collect::<Vec<_>>().join(","));
    for cell in &results.cells {
        let (Some(case), Some(column)) = (results.cases.get(cell.case), results.columns.get(cell.column))
        else {
            continue;
        };
        let mut row = vec![(cell.case + 1).to_string()];
        row.extend(
            [&case.id, case.description.as_deref().unwrap_or_default(), &column.provider, &column.prompt]
                .map(text),
        );
        row.push(cell.repeat.saturating_add(1).to_string());
        row.extend(names.iter().map(|name| text(case.vars.get(*name).map_or("", String::as_str))));
        row.extend([cell.status.to_string(), cell.score.to_string(), text(&cell.reason), text(&cell.output)]);
        let [latency, input, output] =
            [cell.latency_ms, cell.input_tokens, cell.output_tokens].map(|it| it.map(|count| count as f64));
        let [cost, grading] = [cell.cost_usd, cell.grading_cost_usd].map(|it| it.map(|cost| cost.as_usd()));
        let numbers = [latency, cost, grading, input, output, cell.accuracy, cell.brier];
        row.extend(numbers.map(|number| number.map(|number| number.to_string()).unwrap_or_default()));
        row.push((cell.cached == Some(true)).to_string());
        out.extend([&row.join(","), "\r\n"]);
    }
    out
}

fn text(value: &str) -> String {
    csv::text(&visible(value))
}
