use fairlead::eval::EvalStatus;
use serde_json::{Value, json};

use super::harness::{Bench, assert_has, cases, statuses};
use crate::support::Served;

/// Each call reserves a cent for every ten of `max_tokens`, and costs one.
fn limited(max_tokens: u32, count: usize) -> Value {
    json!({ "providers": [{ "id": "ma", "config": { "max_tokens": max_tokens } }], "tests": cases(&vec!["q"; count]) })
}

#[test]
fn a_failed_or_refusing_model_is_never_replaced_by_another() {
    let mut bench = Bench::new();
    bench.catalog["routes"] =
        json!({ "chat": { "models": ["ma", "mb"], "refusalFallbacks": ["mb"], "transientRetries": 0 } });
    let refusal = Served::openai(json!({ "content": null, "refusal": "No." }), "stop");
    bench.world.serve("a", [Served::error(503, "down"), refusal]);
    bench.world.serve("b", [Served::text("yes")]);
    let results = bench
        .options(json!({ "concurrency": 1 }))
        .run(json!({ "providers": ["chat"], "tests": cases(&["q", "q"]) }));
    assert_eq!(statuses(&results), ["error", "fail"]);
    assert_has(&results.cells[0].reason, "down");
}

#[test]
fn cells_run_as_many_at_once_as_asked_and_are_reported_in_batches() {
    let bench = Bench::new().options(json!({ "concurrency": 3, "repeat": 2 }));
    bench.world.serve_with("a", |_| Served::text("yes").after(1000));
    let results = bench.run(limited(10, 4));
    let sizes: Vec<_> = bench.batches.borrow().iter().map(|(size, at)| (*size, at / 100)).collect();
    assert_eq!(sizes, [(3, 11), (3, 21), (2, 30)]);
    assert!(results.success && results.cells.iter().all(|cell| cell.latency_ms == Some(1000)));
    assert_eq!(
        results.cells.iter().map(|cell| (cell.case, cell.repeat)).take(3).collect::<Vec<_>>(),
        [(0, 0), (0, 1), (1, 0)]
    );
}

#[test]
fn the_cap_is_never_overshot_and_is_used_up_whatever_the_concurrency() {
    for concurrency in [1, 2, 16] {
        let bench = Bench::new().options(json!({ "maxCostUsd": 0.1, "concurrency": concurrency }));
        bench.world.serve_with("a", |_| Served::text("yes").after(50));
        let results = bench.run(limited(30, 20));
        assert_eq!((results.status, results.success), (EvalStatus::Capped, false));
        assert_eq!((results.totals.passed, results.totals.skipped, bench.world.sent().len()), (8, 12, 8));
        assert_has(results.warnings.last().unwrap(), "$0.08 is spent, and the next call may cost $0.03");
    }
}

#[test]
fn the_cap_counts_grading_and_refuses_a_model_without_a_price() {
    let bench = Bench::new().options(json!({ "maxCostUsd": 0.02, "concurrency": 1 }));
    bench.world.serve_with("a", |_| Served::text(r#"{"pass": true}"#));
    let grader = json!({ "id": "ma", "config": { "max_tokens": 10 } });
    let tests = json!([{ "vars": { "text": ["a", "b", "c"] }, "assert": [{ "type": "llm-rubric", "value": "x", "provider": grader }] }]);
    let results = bench.run(json!({ "tests": tests }));
    assert_eq!(statuses(&results), ["pass", "pass", "skipped"]);
    assert_eq!(json!(results.summaries[0].grading_cost_usd), json!(0.02));
    assert_has(&bench.run(json!({ "providers": ["b:unpriced"] })).cells[0].reason, "price is unknown");
}

#[test]
fn a_setting_from_the_environment_is_a_number_only_where_one_is_wanted() {
    let bench = Bench::new();
    bench.world.set_variable("N", "12");
    bench.world.serve("a", [Served::text("yes")]);
    let config = json!({ "max_tokens": "{{ env.N }}", "user": "00{{ env.N }}", "stop": ["{{ env.N }}"] });
    bench.run(json!({ "providers": [{ "id": "a:m", "config": config }] }));
    let body = bench.world.sent().remove(0).body;
    assert_eq!(json!([body["max_tokens"], body["user"], body["stop"]]), json!([12, "0012", ["12"]]));
}

#[test]
fn a_grader_under_evaluate_options_outlasts_command_line_options() {
    let bench = Bench::new();
    bench.world.serve("b", [Served::text(r#"{"pass": true}"#)]);
    let results = bench.run(json!({
        "evaluateOptions": { "grader": "mb" },
        "commandLineOptions": { "repeat": 1 },
        "tests": [{ "assert": [{ "type": "llm-rubric", "value": "x" }] }],
    }));
    assert_eq!(statuses(&results), ["pass"]);
}

#[test]
fn a_graders_draft_is_not_its_verdict() {
    let bench = Bench::new();
    bench.world.serve("b", [Served::text(r#"<think>{"pass": true}?</think>{"pass": false}"#)]);
    let tests = json!([{ "assert": [{ "type": "llm-rubric", "value": "x", "provider": "mb" }] }]);
    assert_eq!(statuses(&bench.run(json!({ "tests": tests }))), ["fail"]);
}

#[test]
fn cancelling_skips_what_had_not_finished() {
    let bench = Bench::new().options(json!({ "concurrency": 2 }));
    bench.world.serve_with("a", |_| Served::text("yes").after(1000));
    let cancellation = bench.cancellation.clone();
    bench.world.after(1500, move || cancellation.cancel());
    let results = bench.run(limited(10, 6));
    assert_eq!(statuses(&results), ["pass", "pass", "skipped", "skipped", "skipped", "skipped"]);
    assert_eq!((results.status, bench.world.sent().len()), (EvalStatus::Cancelled, 4));
}

#[test]
fn a_failed_grader_is_an_error_under_not_a_threshold_weight_zero_or_a_set() {
    let cut = || Served::openai(json!({ "content": "{\"pass\": true" }), "length");
    let replies: [&dyn Fn() -> Served; 4] = [
        &|| Served::error(400, "no"),
        &|| Served::text("It is fine."),
        &|| Served::text(r#"{"pass": "maybe"}"#),
        &cut,
    ];
    let rubric =
        |kind: &str, weight: u8| json!({ "type": kind, "value": "x", "provider": "ma", "weight": weight });
    for reply in replies {
        let bench = Bench::new();
        bench.world.serve("a", (0..4).map(|_| reply()));
        let tests = json!([
            { "assert": [rubric("not-llm-rubric", 1)] },
            { "assert": [rubric("llm-rubric", 1)], "threshold": 0 },
            { "assert": [rubric("llm-rubric", 0)] },
            { "assert": [{ "type": "assert-set", "threshold": 0, "assert": [rubric("llm-rubric", 1)] }] },
        ]);
        assert_eq!(statuses(&bench.run(json!({ "tests": tests }))), ["error"; 4]);
    }
}

#[test]
fn a_prompt_of_the_catalog_runs_as_it_would_in_production_on_each_of_its_models() {
    let mut bench = Bench::new();
    let prompt = json!({ "template": "Route {{ text }}", "models": ["ma", "mb"], "outputType": "object", "temperature": 0.3, "maxRetries": 0 });
    bench.catalog["prompts"] = json!({ "triage": prompt });
    bench.world.serve("a", [Served::text("```json\n{\"team\": \"billing\"}\n```")]);
    bench.world.serve("b", [Served::text("billing")]);
    let tests = json!([{ "vars": { "text": "this" }, "assert": [{ "type": "equals", "value": { "team": "billing" } }] }]);
    let results = bench.run(json!({ "prompts": ["catalog://triage"], "providers": [], "tests": tests }));
    assert_eq!((statuses(&results), &*results.cells[0].prompt), (vec!["pass", "error"], "Route this"));
    assert_eq!(bench.world.sent()[0].body["temperature"], 0.3);
}

#[test]
fn a_decision_is_scored_by_accuracy_and_brier_score() {
    let mut bench = Bench::new()
        .file("t.csv", "text,__answer:angry,__answer:team\na,yes,billing\nb,FALSE,billing\nc,,legal");
    bench.catalog["models"]["decider"] = json!({ "kind": "decision", "backingPrompt": "ma" });
    bench
        .world
        .serve_with("a", |_| Served::text(r#"{"angry": 0.8, "team": {"billing": 0.6, "sales": 0.4}}"#));
    let options = ["billing", "sales"].map(|value| json!({ "value": value, "description": value }));
    let questions = json!({
        "angry": { "type": "likelihood", "instructions": "Angry?" },
        "team": { "type": "choice", "instructions": "Whose?", "options": options },
    });
    let suite = json!({ "prompts": [{ "raw": "Ticket {{ text }}", "questions": questions }], "providers": ["decider"], "tests": "t.csv" });
    let results = bench.run(suite);
    assert_eq!(statuses(&results), ["pass", "fail", "error"]);
    assert_has(&results.cells[2].reason, "`legal` is not one of billing, sales");
    let summary = &results.summaries[0];
    assert_eq!(summary.accuracy, Some(0.75));
    assert!((summary.brier.unwrap() - (0.04 + 0.16 + 0.64 + 0.16) / 4.0).abs() < 1e-9);
}
