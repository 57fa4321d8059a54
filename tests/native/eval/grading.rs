use serde_json::{Value, json};

use super::harness::{Bench, assert_has, statuses};
use crate::support::Served;

/// The cell's status and score when the grader gives `answer`.
fn graded(assertion: Value, options: Value, answer: &str) -> (String, f64) {
    let bench = Bench::new();
    let answer = answer.to_owned();
    bench.world.serve_with("a", move |_| Served::text(&answer));
    let vars = json!({ "text": "Paris", "query": "Where?", "context": "Paris is in France. It is big. It is old. Hi." });
    let tests = json!([{ "vars": vars, "assert": [assertion], "options": options }]);
    let cell = bench
        .run(json!({ "defaultTest": { "options": { "provider": "ma" } }, "tests": tests }))
        .cells
        .remove(0);
    (cell.status.to_string(), cell.score)
}

#[test]
fn a_graders_answer_decides_the_score_and_one_without_a_verdict_is_an_error() {
    let half =
        r#"{"statements": [{"statement": "a", "supported": true}, {"statement": "b", "supported": false}]}"#;
    for (kind, threshold, answer, status, score) in [
        ("factuality", None, r#"{"category": "B"}"#, "pass", 1.0),
        ("factuality", None, r#"{"category": "D"}"#, "fail", 0.0),
        ("not-factuality", None, "(D) They disagree.", "pass", 1.0),
        ("factuality", None, r#"{"category": "F"}"#, "error", 0.0),
        ("model-graded-closedqa", None, r#"{"pass": false, "score": 0.4}"#, "fail", 0.0),
        ("model-graded-closedqa", None, "It does.\nY", "pass", 1.0),
        ("g-eval", None, r#"{"score": 7}"#, "pass", 0.7),
        ("g-eval", Some(0.8), r#"{"score": 7}"#, "fail", 0.7),
        ("g-eval", None, r#"{"score": 70}"#, "error", 0.0),
        ("context-recall", Some(0.5), half, "pass", 0.5),
        ("context-faithfulness", Some(0.6), half, "fail", 0.5),
        ("context-faithfulness", None, r#"{"statements": [{"statement": "a"}]}"#, "error", 0.0),
        ("context-relevance", Some(0.25), r#"{"relevant": [1, 1]}"#, "pass", 0.25),
        ("context-relevance", None, r#"{"relevant": [9]}"#, "error", 0.0),
    ] {
        let assertion = json!({ "type": kind, "value": "x", "threshold": threshold });
        assert_eq!(graded(assertion, json!({}), answer), (status.into(), score), "{kind} {answer}");
    }
    let strict = json!({ "factuality": { "superset": 0 } });
    assert_eq!(
        graded(json!({ "type": "factuality", "value": "x" }), strict, r#"{"category": "B"}"#).0,
        "fail"
    );
}

#[test]
fn an_answer_is_as_relevant_as_the_questions_it_suggests_are_near() {
    let mut bench = Bench::new();
    bench.catalog["models"]["near"] =
        json!({ "kind": "embedding", "offerings": [{ "vendor": "b", "apiName": "e" }] });
    bench.world.serve("a", [Served::text(r#"{"questions": ["same", "unrelated"]}"#)]);
    let data = [[1, 0], [1, 0], [0, 1]]
        .iter()
        .enumerate()
        .map(|(index, it)| json!({ "index": index, "embedding": it }));
    bench.world.serve("b", [Served::json(json!({ "data": data.collect::<Vec<_>>() }))]);
    let assertion = json!({ "type": "answer-relevance", "threshold": 0.6, "provider": { "text": "ma", "embedding": "near" } });
    let results = bench
        .run(json!({ "tests": [{ "vars": { "text": "Paris", "query": "Where?" }, "assert": [assertion] }] }));
    assert_eq!((statuses(&results), results.cells[0].score), (vec!["fail"], 0.5));
    assert_eq!(bench.world.sent()[1].body["input"], json!(["Where?", "same", "unrelated"]));
}

#[test]
fn one_column_of_a_case_is_chosen() {
    let bench = Bench::new();
    bench.world.serve("a", [Served::text(r#"{"best": 2}"#), Served::text("none")]);
    let run =
        |assert: Value| bench.run(json!({ "prompts": ["a", "a b", "b"], "tests": [{ "assert": assert }] }));
    let best = || json!([{ "type": "select-best", "value": "short", "provider": "ma" }]);
    assert_eq!(statuses(&run(best())), ["fail", "fail", "pass"]);
    assert_eq!(statuses(&run(best())), ["error"; 3]);

    let scored = |value: Value| json!([{ "type": "contains", "value": "a", "weight": 0 }, { "type": "icontains", "value": "b", "weight": 0 }, { "type": "max-score", "value": value }]);
    assert_eq!(statuses(&run(scored(json!({})))), ["fail", "pass", "fail"]);
    assert_eq!(statuses(&run(scored(json!({ "weights": { "icontains": 0 } })))), ["pass", "fail", "fail"]);
    assert_eq!(statuses(&run(scored(json!({ "method": "sum", "threshold": 3 })))), ["fail"; 3]);
}

#[test]
fn tool_calls_are_checked_against_the_providers_tools_in_any_vendors_form() {
    let schema =
        json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] });
    let chat = |name: &str, arguments: &str| json!([{ "type": "function", "function": { "name": name, "arguments": arguments } }]);
    let tools = json!([{ "type": "function", "function": { "name": "weather", "parameters": schema } }]);
    for (output, expected, reason) in [
        (chat("weather", r#"{"city": "Lima"}"#), "pass", ""),
        (json!([{ "functionCall": { "name": "weather", "args": { "city": "Lima" } } }]), "pass", ""),
        (
            json!("Sure.\n\n{\"type\":\"tool_use\",\"name\":\"weather\",\"input\":{\"city\":\"Lima\"}}"),
            "pass",
            "",
        ),
        (chat("weather", r#"{"city": 5}"#), "fail", "in the arguments of `weather`"),
        (chat("weather", "{"), "fail", "are not JSON"),
        (chat("time", "{}"), "fail", "no tool `time`"),
        (json!("It is sunny."), "fail", "it has none"),
    ] {
        let assert = json!([{ "type": "is-valid-openai-tools-call" }, { "type": "tool-call-f1", "value": "weather, news", "threshold": 0.66 }]);
        let providers = json!([{ "id": "ma", "config": { "tools": tools } }]);
        let results = Bench::new().run(
            json!({ "providers": providers, "tests": [{ "providerOutput": output, "assert": assert }] }),
        );
        assert_eq!(statuses(&results), [expected], "{output}");
        assert_has(&results.cells[0].reason, reason);
    }
}
