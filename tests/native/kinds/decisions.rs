use fairlead::chat::ModelKind::Decision;
use serde_json::{Value, json};

use super::{call, message, post};
use crate::support::{Rig, Served};

fn rig(more: Value) -> Rig {
    super::rig("decision", json!({ "input": 2, "output": 10 }), more)
}

fn request() -> Value {
    let options = ["billing", "sales"]
        .map(|value| json!({ "value": value, "description": format!("the {value} team") }));
    json!({
        "model": "one",
        "state": { "ticket": "Refund me" },
        "questions": {
            "angry": { "type": "likelihood", "instructions": "Are they angry?" },
            "team": { "type": "choice", "instructions": "Who takes it?", "options": options },
            "urgency": { "type": "score", "instructions": "How urgent?", "levels": ["low", "mid", "high"] },
        },
    })
}

fn changed(mut value: Value, pointer: &str, to: Value) -> Value {
    *value.pointer_mut(pointer).unwrap() = to;
    value
}

fn with(mut request: Value, key: &str, value: Value) -> Value {
    request[key] = value;
    request
}

fn answers() -> Value {
    let choices = ["sales", "billing"].map(|value| json!({ "value": value, "probability": 0.5 }));
    let levels = [("low", 0.25), ("mid", 0.25), ("high", 0.5)]
        .map(|(label, p)| json!({ "label": label, "probability": p }));
    json!([
        { "type": "predicate", "name": "angry", "probability": 0.75 },
        { "type": "choice", "name": "team", "probabilities": choices },
        { "type": "score", "name": "urgency", "probabilities": levels },
    ])
}

fn expected() -> Value {
    json!({
        "angry": { "type": "likelihood", "probability": 0.75 },
        "team": { "type": "choice", "value": "billing", "confidence": 0.5, "probabilities": { "billing": 0.5, "sales": 0.5 } },
        "urgency": { "type": "score", "value": 1.25, "confidence": 0.5, "probabilities": { "low": 0.25, "mid": 0.25, "high": 0.5 } },
    })
}

fn reply(answers: Value) -> Served {
    Served::json(
        json!({ "model": "m", "answers": answers, "usage": { "input_tokens": 100, "output_tokens": 10 } }),
    )
}

/// Answers whichever of the questions it is sent.
fn answer_each(sent: &crate::support::Sent) -> Served {
    let all = answers();
    let answer =
        |question: &Value| all.as_array().unwrap().iter().find(|answer| answer["name"] == question["name"]);
    reply(json!(sent.body["questions"].as_array().unwrap().iter().map(answer).collect::<Vec<_>>()))
}

#[test]
fn a_tie_goes_to_the_earliest_option_and_a_score_is_its_expected_level() {
    let rig = rig(json!({}));
    rig.world.serve("a", [reply(answers())]);
    let result = call(&rig, Decision, request());
    assert_eq!(result["value"], expected());
    let body = &rig.world.sent()[0].body;
    assert_eq!(body["input"], r#"{"ticket":"Refund me"}"#);
    assert_eq!(
        body["questions"][0],
        json!({ "type": "predicate", "name": "angry", "instructions": "Are they angry?" })
    );
    assert_eq!(body["questions"][2]["levels"][1], json!({ "label": "mid" }));
    assert_eq!(
        (&result["record"]["value"], &result["record"]["input"]["questions"]),
        (&expected(), &body["questions"])
    );
}

#[test]
fn a_faulty_question_fails_uncalled() {
    let rig = rig(json!({}));
    for (pointer, to, expected) in [
        ("/state", json!(" "), "`state`"),
        ("/state", json!({}), "`state`"),
        ("/questions", json!({}), "at least one question"),
        ("/questions/angry/instructions", json!(""), "`angry` needs instructions"),
        ("/questions/team/options/1/value", json!("billing"), "`team` lists an option or level twice"),
        ("/questions/team/options/1/description", json!(""), "a description for each option"),
        ("/questions/urgency/levels", json!(["low"]), "`urgency` needs at least two"),
        ("/model", json!("talker"), "of kind chat, but this call needs decision"),
    ] {
        assert!(
            message(&call(&rig, Decision, changed(request(), pointer, to))).contains(expected),
            "{expected}"
        );
    }
    assert!(rig.world.called().is_empty());
}

#[test]
fn a_faulty_answer_keeps_the_usage_and_gives_no_answers() {
    for (pointer, to) in [
        ("", json!([answers()[0]])),
        ("/0/name", json!("calm")),
        ("/0/type", json!("refusal")),
        ("/0/probability", json!(1.2)),
        ("/1/probabilities/0/value", json!("legal")),
        ("/2/probabilities/0/probability", json!(0.27)),
    ] {
        let rig = rig(json!({}));
        rig.world.serve("b", [reply(changed(answers(), pointer, to))]);
        let result = call(&rig, Decision, with(request(), "model", json!("two")));
        assert_eq!(
            (&result["error"]["class"], &result["value"]),
            (&json!("model"), &Value::Null),
            "{pointer}"
        );
        assert_eq!(result["totalCostUsd"], 0.0003);
    }
    let rig = rig(json!({}));
    rig.world.serve("a", [reply(changed(answers(), "/2/probabilities/0/probability", json!(0.26)))]);
    assert_eq!(call(&rig, Decision, request())["success"], true);
}

#[test]
fn a_model_whose_limits_are_exceeded_is_skipped_uncalled() {
    for limit in
        [json!({ "maxChoiceOptions": 1 }), json!({ "maxScoreLevels": 2 }), json!({ "maxStateTokens": 20 })]
    {
        let rig = rig(limit);
        rig.world.serve("b", [reply(answers())]);
        let chain = with(with(request(), "model", Value::Null), "models", json!(["one", "two"]));
        assert_eq!(
            call(&rig, Decision, with(chain.clone(), "failoverMaxAttempts", json!(0)))["model"],
            "two"
        );
        assert_eq!(
            call(&rig, Decision, with(chain, "pinned", json!(true)))["error"]["class"],
            "context_length"
        );
        assert_eq!(rig.world.called(), ["b"]);
    }
}

#[test]
fn many_questions_are_split_in_order_and_one_failed_chunk_fails_the_attempt() {
    let rig = rig(json!({ "maxQuestionsPerCall": 2 }));
    rig.world.serve("a", [reply(json!([answers()[0], answers()[1]])), Served::error(500, "down")]);
    rig.world.serve_with("c", answer_each);
    let result = call(&rig, Decision, request());
    assert_eq!((&result["value"], rig.world.called().concat()), (&expected(), "aacc".into()));
    assert_eq!(
        (&result["attempts"][0]["costUsd"], &result["totalCostUsd"]),
        (&json!(0.0003), &json!(0.0009))
    );
}

#[test]
fn a_decision_times_out_after_a_minute() {
    let rig = rig(json!({}));
    rig.world.serve("b", [Served::silent()]);
    call(&rig, Decision, with(request(), "model", json!("two")));
    assert_eq!(rig.world.elapsed_ms(), 60_000);
}

fn backed(reply: &str) -> Rig {
    let rig = rig(json!({ "offerings": null, "backingPrompt": "talker" }));
    rig.world.serve("b", [Served::text(reply)]);
    rig
}

#[test]
fn a_chat_models_weights_are_repaired_and_normalised_and_its_cost_is_a_descendants() {
    let rig =
        backed("{angry: 0.75, team: {billing: 3, sales: 3, legal: 9}, urgency: {low: 1, mid: 1, high: 2,}}");
    let result = call(&rig, Decision, request());
    assert_eq!(result["value"], expected());
    assert_eq!((&result["costUsd"], &result["totalCostUsd"]), (&json!(0.0), &json!(0.0003)));
    assert_eq!(result["childRecords"][0]["parentId"], result["id"]);
    let asked = rig.world.sent()[0].body["messages"][0]["content"].to_string();
    assert!(
        ["Refund me", "the sales team", "<probability>"].iter().all(|part| asked.contains(part)),
        "{asked}"
    );

    let rig = backed(r#"{"angry":0,"team":{"billing":-1,"sales":0.2},"urgency":{"mid":5}}"#);
    let value = &call(&rig, Decision, request())["value"];
    assert_eq!(
        (&value["team"]["probabilities"]["sales"], &value["urgency"]["value"]),
        (&json!(1.0), &json!(1.0))
    );
}

#[test]
fn a_chat_models_impossible_likelihood_or_zero_weights_fail() {
    for reply in [
        r#"{"angry":7,"team":{"sales":1},"urgency":{"mid":1}}"#,
        r#"{"angry":1,"team":{"legal":1},"urgency":{"mid":1}}"#,
    ] {
        assert_eq!(call(&backed(reply), Decision, request())["error"]["class"], "model");
    }
}

#[test]
fn pinning_reaches_the_chat_run_behind_a_decision() {
    let model = json!({ "kind": "decision", "backingPrompt": "either" });
    let at = |vendor: &str| json!({ "offerings": [{ "vendor": vendor, "apiName": vendor }] });
    let rig = Rig::new(json!({
        "models": { "one": model, "first": at("a"), "second": at("b") },
        "routes": { "either": { "models": ["first", "second"], "transientRetries": 0 } },
    }));
    rig.world.serve("a", [Served::error(503, "down")]);
    rig.world.serve("b", [Served::text(r#"{"angry":1,"team":{"sales":1},"urgency":{"mid":1}}"#)]);
    assert_eq!(call(&rig, Decision, with(request(), "pinned", json!(true)))["error"]["class"], "unavailable");
    assert_eq!(rig.world.called(), ["a"]);
    assert_eq!(call(&rig, Decision, request())["success"], true);
}

#[test]
fn an_openai_client_is_answered_in_its_own_form_by_a_chat_model_too() {
    let question = r#"{"type":"choice","instructions":"Refund?","choices":[{"value":true},{"value":false}]}"#;
    let body = post(
        &backed(r#"{"0":{"true":0.8,"false":0.2}}"#),
        "/decisions",
        &format!(r#"{{"model":"one","input":"x","questions":[{question}]}}"#),
    );
    let body: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        (&body["answers"][0]["choice"], &body["answers"][0]["confidence"]),
        (&json!(true), &json!(0.8))
    );
    assert_eq!(body["usage"]["input_tokens"], 100);
}
