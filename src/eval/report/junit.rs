//! JUnit XML: a suite for each column, and a test for each cell.

use super::{case_title, escaped};
use crate::eval::result::{Cell, CellStatus, Results};
use crate::eval::summary::by_column;
use crate::eval::values::clip;

const NAME_CHARACTERS: usize = 200;

pub fn write(results: &Results) -> String {
    let (name, totals) =
        (escaped(results.description.as_deref().unwrap_or("fairlead eval")), &results.totals);
    let all = counts(totals.total, totals.failed, totals.errors, totals.skipped, totals.elapsed_ms);
    let mut out = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{name}\" {all}>\n");
    let columns =
        results.columns.iter().zip(&results.summaries).zip(by_column(&results.cells, results.columns.len()));
    for ((column, summary), cells) in columns {
        let label = escaped(&column.label);
        let ms = cells.iter().filter_map(|cell| cell.latency_ms).fold(0, u64::saturating_add);
        let own = counts(cells.len(), summary.failed, summary.errors, summary.skipped, ms);
        out += &format!("  <testsuite name=\"{label}\" {own}>\n");
        out.extend(cells.iter().map(|cell| test(results, &label, cell)));
        out += "  </testsuite>\n";
    }
    out + "</testsuites>\n"
}

fn counts(tests: usize, failures: usize, errors: usize, skipped: usize, ms: u64) -> String {
    format!(
        r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{}""#,
        ms as f64 / 1000.0
    )
}

fn test(results: &Results, label: &str, cell: &Cell) -> String {
    let title = results.cases.get(cell.case).map(|case| case_title(cell.case, case)).unwrap_or_default();
    let repeat =
        if cell.repeat > 0 { format!(" (repeat {})", cell.repeat.saturating_add(1)) } else { String::new() };
    let name = escaped(&format!("{}. {}{repeat}", cell.case + 1, clip(&title, NAME_CHARACTERS)));
    let time = cell.latency_ms.unwrap_or(0) as f64 / 1000.0;
    let start = format!(r#"    <testcase classname="{label}" name="{name}" time="{time}""#);
    let tag = match cell.status {
        CellStatus::Pass => return start + "/>\n",
        CellStatus::Fail => "failure",
        CellStatus::Error => "error",
        CellStatus::Skipped => "skipped",
    };
    let grades: String =
        cell.assertions.iter().map(|it| format!("{} {}: {}\n", it.status, it.name, it.reason)).collect();
    let (message, details) = (escaped(&cell.reason), escaped(&format!("{grades}\nOutput:\n{}", cell.output)));
    format!("{start}>\n      <{tag} message=\"{message}\">{details}</{tag}>\n    </testcase>\n")
}
