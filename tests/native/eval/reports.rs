use fairlead::eval::Results;
use fairlead::eval::report::{Format, export, terminal};
use serde_json::json;

use super::harness::{Bench, assert_has, cases};

fn run(texts: &[&str]) -> Results {
    Bench::new().run(json!({ "tests": cases(texts) }))
}

#[test]
fn csv_cells_are_never_formulas() {
    let csv = export(
        &run(&["=1+1", " +SUM(A1)", "@x", "-2+3", "a;=1", "-5", "007", "say \"hi\"\nthen"]),
        Format::Csv,
    );
    for cell in ["'=1+1", "' +SUM(A1)", "'@x", "'-2+3", "a;=1", "-5", "007", "say \"\"hi\"\"\nthen"] {
        assert_eq!(
            csv.matches(&format!(",\"{cell}\",")).count(),
            2,
            "{cell} as the variable and the output in {csv}"
        );
    }
}

#[test]
fn control_characters_are_written_out_in_every_format() {
    let results = run(&["\u{1b}[2J\u{9b}\u{202e}\u{7}"]);
    let formats = [Format::Csv, Format::Junit, Format::Html].map(|format| export(&results, format));
    for text in formats.into_iter().chain([terminal(&results, 120, false)]) {
        assert_has(&text, "\\u{1b}[2J\\u{9b}\\u{202e}\\u{7}");
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7}']));
    }
}

#[test]
fn the_table_lines_up_wide_letters_and_cuts_long_text() {
    let table = terminal(&run(&["yes", "日本語\n日本語日本語日本語日本語日本語"]), 60, false);
    let expected = "Case                          echo\n\
                    1 text: yes, n: 0             ✓ yes\n\
                    2 text: 日本語↵日本語日本語…  ✗ 日本語↵日本語日本語日本語…\n";
    assert!(table.starts_with(expected), "{table}");
    assert_has(&table, "1 of 2 passed, 1 failed");
}

#[test]
fn one_failure_in_thousands_is_not_rounded_away_or_lost_in_the_table() {
    let table = terminal(&run(&[vec!["yes"; 2999], vec!["no"]].concat()), 120, false);
    assert!(
        table.contains("99.9%") && table.contains("3000 text: no") && table.lines().count() < 15,
        "{table}"
    );
}

#[test]
fn only_a_whole_run_is_read_back() {
    let results = run(&["yes"]);
    let written = export(&results, Format::Json);
    assert_eq!(Results::read(&written), Ok(results));
    assert_has(&Results::read(&written.replace("\"case\":0", "\"case\":7")).unwrap_err(), "do not match");
    assert_has(&Results::read("{\"evalId\": 1}").unwrap_err(), "not a run");
}

#[test]
fn junit_totals_of_a_run_that_was_cut_off_match_its_tests() {
    let mut results = run(&["yes", "no", "yes", "yes"]);
    results.cells.truncate(2);
    let xml = export(&results, Format::Junit);
    assert_has(&xml, r#"<testsuites name="fairlead eval" tests="4" failures="1" errors="0" skipped="2""#);
    assert_has(&xml, r#"<testsuite name="echo" tests="2" failures="1" errors="0" skipped="0""#);
    assert_eq!((xml.matches("<testcase").count(), xml.matches("<skipped").count()), (4, 2));
}
