//! JUnit XML: a suite for each column, and a test for each cell.

use super::escape::escaped;
use super::figures::case_title;
use crate::eval::result::{Cell, CellStatus, Progress, Results};
use crate::eval::summary::by_column;
use crate::eval::values::clip;
use crate::limits;

const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
const NAME_CHARACTERS: usize = 200;

/// Every total is counted from the tests that are written below it.
pub fn write(results: &Results) -> String {
    let mut all = Progress::default();
    let mut suites = String::new();
    for (column, cells) in results.columns.iter().zip(by_column(&results.cells, results.columns.len())) {
        let label = escaped(&column.label);
        let mut own = Progress::default();
        for cell in &cells {
            own.count(cell);
            all.count(cell);
        }
        own.elapsed_ms = cells.iter().filter_map(|cell| cell.latency_ms).fold(0, u64::saturating_add);
        suites += &format!("  <testsuite name=\"{label}\" {}>\n", counts(&own));
        suites.extend(cells.iter().map(|cell| test(results, &label, cell)));
        suites += "  </testsuite>\n";
    }
    // A run that was cut off, as by a page's reload, has no cells for what it never reached.
    let missing = results.totals.total.min(limits::EVAL_CELLS).saturating_sub(all.done);
    if missing > 0 {
        let own = Progress { done: missing, skipped: missing, ..Progress::default() };
        suites += &format!("  <testsuite name=\"Not run\" {}>\n", counts(&own));
        for number in 1..=missing {
            suites +=
                &format!("    <testcase classname=\"Not run\" name=\"{number}\"><skipped/></testcase>\n");
        }
        suites += "  </testsuite>\n";
        all.done += missing;
        all.skipped += missing;
    }
    all.elapsed_ms = results.totals.elapsed_ms;
    let name = escaped(results.description.as_deref().unwrap_or("fairlead eval"));
    format!("{DECLARATION}\n<testsuites name=\"{name}\" {}>\n{suites}</testsuites>\n", counts(&all))
}

fn counts(Progress { done, failed, errors, skipped, elapsed_ms, .. }: &Progress) -> String {
    let seconds = *elapsed_ms as f64 / 1000.0;
    format!(r#"tests="{done}" failures="{failed}" errors="{errors}" skipped="{skipped}" time="{seconds}""#)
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
