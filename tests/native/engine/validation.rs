//! Reruns and repairs of output that is not valid.

use std::rc::Rc;

use fairlead::output::Violation;

use super::harness::*;

const BROKEN: &str = "{k = 1 ; oops";

fn answering(replies: &[&str], settings: Value) -> (Rig, Value) {
    let rig = plain();
    rig.world.serve("a", replies.iter().map(|text| Served::text(text)));
    let result = rig.chat(plus(json!({ "model": "ma", "outputExample": { "k:number": 1 } }), settings));
    (rig, result)
}

#[test]
fn a_rerun_shows_the_model_its_last_output_and_the_errors_without_waiting() {
    let (rig, result) = answering(&["[1]", r#"{"k":"x"}"#, r#"{"k":0}"#], json!({}));
    has(
        &result,
        json!({ "value": { "k": 0 }, "validationErrors": [], "durationMs": 0, "totalCostUsd": 0.0009 }),
    );
    assert_eq!(column(&result["validationAttempts"], "valid"), "false false true");
    let messages = &body(&rig, 2)["messages"];
    has(
        messages,
        json!([{ "content": "hi" }, { "role": "assistant", "content": r#"{"k":"x"}"# }, { "role": "user" }]),
    );
    says(&messages[2]["content"], "- k: ");
}

#[test]
fn output_that_stays_invalid_fails_with_its_text_and_no_value() {
    let (rig, result) = answering(&["[1]", "{}"], json!({}));
    has(
        &result,
        json!({ "error": { "class": "invalid_output" }, "text": "{}", "value": null, "validationErrors": [{ "path": "k" }] }),
    );
    says(&result["record"]["commonestValidationError"], "k: ");
    assert_eq!(
        (called(&rig).as_str(), &result["record"]["validationSummary"]),
        ("a a a", &json!("still invalid on check 3"))
    );
    assert_eq!(called(&answering(&["{}"], json!({ "maxRetries": 0 })).0), "a");
}

#[test]
fn reruns_wait_when_a_delay_is_set() {
    let times = times(&answering(&["{}"], json!({ "retryDelayMs": 100 })).0);
    assert!(matches!(times[..], [0, 100..125, 300..375]), "{times:?}");
}

#[test]
fn lenient_behaviours_succeed_at_once() {
    let once = |text, settings, expected| {
        has(&answering(&[text], settings).1, plus(json!({ "success": true, "attempts": [{}] }), expected))
    };
    once(
        "{}",
        json!({ "validationBehavior": "warn" }),
        json!({ "value": {}, "validationErrors": [{ "path": "k" }] }),
    );
    once("{}", json!({ "validationBehavior": "none" }), json!({ "value": {}, "validationErrors": [] }));
    once("{}", json!({ "skipValidation": true }), json!({ "value": {}, "validationErrors": [] }));
    once("prose", json!({ "validationBehavior": "warn" }), json!({ "text": "prose", "value": null }));
}

#[test]
fn a_providers_error_causes_no_rerun() {
    let rig = plain();
    rig.world.serve("a", [Served::error(400, "no")]);
    has(
        &rig.chat(json!({ "model": "ma", "outputType": "number" })),
        json!({ "attempts": [{}], "validationAttempts": [] }),
    );
}

#[test]
fn an_empty_answer_fails_a_prompt_but_not_a_chat_or_a_tool_call() {
    let rig = plain();
    rig.world.serve("a", [Served::text("")]);
    has(&rig.chat(json!({ "model": "ma" })), json!({ "success": true, "value": "" }));
    assert_eq!(rig.chat(json!({ "model": "ma", "template": "x" }))["error"]["class"], "invalid_output");
    rig.world.serve("a", [Served::text("x"), calling(&["{}"])]);
    has(
        &rig.chat(json!({ "model": "ma", "outputType": "number" })),
        json!({ "success": true, "toolCalls": [{ "name": "f" }], "validationErrors": [] }),
    );
}

#[test]
fn the_callers_own_validator_causes_reruns_and_must_answer() {
    let rig = plain();
    rig.world.serve("a", [Served::text("1"), Served::text("2"), Served::text("3")]);
    let mut context = rig.context();
    context.validator = Some(Rc::new(|value| match value.raw() {
        "1" => ready(vec![Violation { path: String::new(), message: "odd".into() }]),
        "2" => ready(Vec::new()),
        _ => Box::pin(async { Err("threw".into()) }),
    }));
    let run =
        || rig.run_in(context.clone(), Rig::greeting(json!({ "model": "ma", "outputType": "number" })), None);
    assert_eq!(run()["value"], 2);
    has(&run(), json!({ "success": false, "value": null }));
}

#[test]
fn a_model_repairs_what_nothing_local_can_in_one_child_run() {
    has(
        &answering(&["{k: 1}"], json!({ "jsonRepair": "model" })).1,
        json!({ "repairs": ["json5"], "childRecords": [] }),
    );
    let (rig, result) = answering(&[BROKEN, r#"{"k":1}"#], json!({ "jsonRepair": "model" }));
    has(
        &result,
        json!({ "text": BROKEN, "value": { "k": 1 }, "repairs": ["model"], "costUsd": 0.0003, "totalCostUsd": 0.0006 }),
    );
    has(&result["childRecords"], json!([{ "parentId": result["id"], "status": "completed" }]));
    [BROKEN, "not valid JSON"].iter().for_each(|part| says(&body(&rig, 1)["messages"][0]["content"], part));
}

#[test]
fn a_repair_that_gives_up_or_is_broken_too_fails_without_another() {
    for reply in [r#"{"error":"not_json"}"#, BROKEN] {
        let (rig, result) = answering(
            &[BROKEN, reply],
            json!({ "jsonRepair": "model", "maxRetries": 0, "outputExample": { "k?": 1 } }),
        );
        assert_eq!((called(&rig).as_str(), &result["error"]["class"]), ("a a", &json!("invalid_output")));
    }
}

#[test]
fn no_model_repairs_prose_or_cut_output_or_by_default() {
    let settings = json!({ "jsonRepair": "model", "maxRetries": 0 });
    assert_eq!(called(&answering(&["prose"], settings.clone()).0), "a");
    assert_eq!(called(&answering(&[BROKEN], json!({ "maxRetries": 0 })).0), "a");
    let rig = plain();
    rig.world.serve("a", [Served::openai(json!({ "content": "{\"k\":1" }), "length")]);
    has(
        &rig.chat(plus(settings, json!({ "model": "ma", "outputType": "object" }))),
        json!({ "success": false, "childRecords": [] }),
    );
}

#[test]
fn a_repair_keeps_to_the_runs_vendor_key_price_and_timeout() {
    let rig = rig(json!({
        "models": { "m": { "offerings": [{ "vendor": "b" }, { "vendor": "a" }] } },
        "credentials": { "own": { "type": "a", "value": "bound-key" } },
        "budgets": { "team": { "ceilingUsd": 1 } },
    }));
    rig.world.serve("a", [Served::text(BROKEN), Served::silent(), Served::text("{}")]);
    let result = rig.chat(json!({
        "models": [{ "model": "m", "vendor": "a", "credentials": ["own"] }], "outputType": "object", "jsonRepair": "model",
        "budget": "team", "defaultPricing": { "input": 1, "output": 1 }, "timeoutMs": 50,
    }));
    has(&result["childRecords"], json!([{ "status": "completed", "attempts": [{ "durationMs": 50 }, {}] }]));
    assert!(rig.world.sent().iter().all(|sent| sent.headers["authorization"] == "Bearer bound-key"));
}

#[test]
fn a_delivered_stream_is_rerun_only_if_it_is_restartable() {
    for (restartable, kinds) in [(false, "text error"), (true, "text restart text usage finish")] {
        let rig = plain();
        rig.world.serve("a", [Served::stream(&["many"]), Served::stream(&["2"])]);
        let (events, _) =
            rig.stream(json!({ "model": "ma", "outputType": "number", "restartable": restartable }));
        assert_eq!(column(&json!(events), "type"), kinds);
    }
}

#[test]
fn a_client_of_a_typed_route_gets_the_value_that_passed() {
    let rig = rig(json!({ "routes": { "r": { "model": "ma", "outputType": "object" } } }));
    rig.world.serve("a", [Served::text("no"), Served::text("Here: [1]")]);
    let reply: Value = serde_json::from_str(&proxy(&rig, json!({ "model": "r" })).0).unwrap();
    assert_eq!(reply["choices"][0]["message"]["content"], "[1]");
}
