use std::cell::Cell;
use std::rc::Rc;

use fairlead::eval::Results;
use serde_json::{Value, json};

use super::harness::{Bench, cases, statuses};
use crate::support::Served;

/// Its model counts its calls aloud.
fn counting() -> Bench {
    let bench = Bench { cache: Some(Rc::default()), ..Bench::new() };
    let calls = Cell::new(0);
    bench.world.serve_with("a", move |_| {
        Served::text(&format!("call {}", calls.replace(calls.get() + 1))).after(1000)
    });
    bench.options(json!({ "concurrency": 1 }))
}

fn suite(tests: Value) -> Value {
    json!({ "providers": ["ma"], "tests": tests })
}

fn outputs(results: &Results) -> Vec<&str> {
    results.cells.iter().map(|cell| &*cell.output).collect()
}

#[test]
fn editing_an_assertion_costs_no_call_and_repeats_stay_distinct() {
    let bench = counting().options(json!({ "concurrency": 1, "repeat": 2 }));
    let first = bench.run(suite(cases(&["q", "q"])));
    assert_eq!((outputs(&first), first.totals.cached), (vec!["call 0", "call 1", "call 2", "call 3"], None));

    let mut edited = cases(&["q", "q"]);
    edited[0]["assert"] = json!([{ "type": "contains", "value": "1" }]);
    let second = bench.run(suite(edited));
    assert_eq!((outputs(&second), bench.world.sent().len()), (outputs(&first), 4));
    assert_eq!(statuses(&second), ["fail", "pass", "fail", "fail"]);
    assert!(second.cells.iter().all(|cell| cell.cached == Some(true) && cell.latency_ms == Some(1000)));
    assert_eq!(
        (json!(second.totals.cost_usd), second.summaries[0].cost_usd),
        (json!(0.0), first.summaries[0].cost_usd)
    );
}

#[test]
fn a_changed_request_an_old_entry_and_a_failure_are_asked_again() {
    let bench = counting();
    bench.run(suite(cases(&["q"])));
    let warmer =
        json!({ "providers": [{ "id": "ma", "config": { "temperature": 1 } }], "tests": cases(&["q"]) });
    let mut uncached = suite(cases(&["q"]));
    uncached["evaluateOptions"] = json!({ "cache": false });
    for changed in [suite(cases(&["other"])), warmer, uncached] {
        assert_eq!(bench.run(changed).totals.cached, None);
    }
    assert_eq!(bench.run(suite(cases(&["q"]))).totals.cached, Some(1));
    bench.world.block_on(bench.world.host().clock.sleep(15 * 24 * 3600 * 1000));
    assert_eq!(bench.run(suite(cases(&["q"]))).totals.cached, None);

    bench.world.serve(
        "b",
        [Served::error(400, "no"), Served::text("no verdict"), Served::text(r#"{"pass": true}"#)],
    );
    let graded =
        json!({ "tests": [{ "assert": [{ "type": "llm-rubric", "value": "x", "provider": "mb" }] }] });
    let runs: Vec<_> = (0..4).map(|_| bench.run(graded.clone()).cells[0].status.as_str()).collect();
    assert_eq!(runs, ["error", "error", "pass", "pass"]);
}

#[test]
fn an_interrupted_run_resumes() {
    let bench = counting();
    let cancellation = bench.cancellation.clone();
    bench.world.after(2500, move || cancellation.cancel());
    assert_eq!(bench.run(suite(cases(&["a", "b", "c", "d"]))).totals.skipped, 2);
    let resumed =
        Bench { cancellation: Default::default(), ..bench }.run(suite(cases(&["a", "b", "c", "d"])));
    assert_eq!(
        (outputs(&resumed), resumed.totals.cached),
        (vec!["call 0", "call 1", "call 3", "call 4"], Some(2))
    );
}

#[test]
fn editing_a_responses_transform_costs_no_call() {
    let bench = counting();
    let run = |path: &str| {
        bench.run(
            json!({ "providers": [{ "id": "https://app.test", "config": { "transformResponse": path } }] }),
        )
    };
    assert_eq!(
        (outputs(&run("json.got.method")), outputs(&run("json.got.url"))),
        (vec!["GET"], vec!["https://app.test"])
    );
    assert_eq!(bench.app.requests.borrow().len(), 1);
}
