use fairlead::eval::{Cell, CellStatus, Change, compare, summarize};
use serde_json::json;

use super::harness::{Bench, cases};

fn cells(passed: usize, cases: usize, repeats: usize) -> Vec<Cell> {
    let cell = |at: usize| {
        let (case, latency_ms) = (at % cases, Some(at as u64 + 1));
        Cell {
            case,
            latency_ms,
            status: if case < passed { CellStatus::Pass } else { CellStatus::Error },
            ..Cell::default()
        }
    };
    (0..cases * repeats).map(cell).collect()
}

#[test]
fn the_interval_is_wilsons_and_repeats_do_not_narrow_it() {
    for (passed, cases, expected) in
        [(8, 10, "0.4902 0.9433"), (0, 10, "0.0000 0.2775"), (100, 100, "0.9630 1.0000")]
    {
        for repeats in [1, 5] {
            let (low, high) = summarize(&cells(passed, cases, repeats), 1)[0].interval.unwrap();
            assert_eq!(format!("{low:.4} {high:.4}"), expected);
        }
    }
}

#[test]
fn skipped_cells_are_left_out_and_an_unknown_cost_is_not_zero() {
    let mut cells = cells(100, 100, 1);
    cells.push(Cell { case: 100, ..Cell::default() });
    let summary = json!(summarize(&cells, 1)[0]);
    assert_eq!((&summary["passRate"], &summary["skipped"]), (&json!(1.0), &json!(1)));
    assert_eq!(summary["latencyMs"], json!({ "mean": 50.5, "p50": 50, "p95": 95 }));
    assert_eq!((&summary["costUsd"], &summary["costIncomplete"]), (&json!(null), &json!(true)));
}

#[test]
fn runs_are_compared_by_case_whatever_its_place() {
    let mut tests = cases(&["yes"; 6]);
    let before = Bench::new().run(json!({ "tests": tests }));
    tests.as_array_mut().unwrap().reverse();
    tests.as_array_mut().unwrap().insert(0, json!({ "description": "new" }));
    let after = Bench::new().run(json!({ "prompts": ["{{ text if n == 0 }}"], "tests": tests }));
    let comparison = compare(&before, &after, None);
    let regressed: Vec<_> = comparison.regressions.iter().map(|it| (it.case, it.earlier_case)).collect();
    assert_eq!(regressed, [(1, 5), (2, 4), (3, 3), (4, 2), (5, 1)]);
    assert_eq!((comparison.unmatched, comparison.fixes.len(), comparison.columns[0].compared), (1, 0, 6));
    assert!((comparison.columns[0].p_value - 0.0625).abs() < 1e-12);
}

#[test]
fn two_columns_of_one_run_can_be_compared() {
    let results =
        Bench::new().run(json!({ "prompts": ["{{ text }}", "yes"], "tests": cases(&["yes", "no"]) }));
    let comparison = compare(&results, &results, Some((0, 1)));
    let fix = Change { case: 1, column: 1, earlier_case: 1, earlier_column: 0, before: 0.0, after: 1.0 };
    assert_eq!(comparison.fixes, [fix]);
    assert!(compare(&results, &results, None).fixes.is_empty());
}
