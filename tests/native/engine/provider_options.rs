//! Requests that are spelled another way when a provider rejects them.

use super::harness::*;

fn rejected(message: &str) -> Served {
    Served::error(400, message)
}

fn reasoned(tokens: u64) -> Served {
    let choices = json!([{ "message": { "role": "assistant", "content": "ok" }, "finish_reason": "stop" }]);
    let usage = json!({ "prompt_tokens": 1, "completion_tokens": 9, "completion_tokens_details": { "reasoning_tokens": tokens } });
    Served::json(json!({ "choices": choices, "usage": usage }))
}

fn field(rig: &Rig, key: &str) -> String {
    column(&rig.world.sent().into_iter().map(|sent| sent.body).collect(), key)
}

#[test]
fn a_rejected_temperature_is_left_out_once_but_one_out_of_range_is_not() {
    let (rig, request) = (plain(), json!({ "models": ["ma", "mb"], "temperature": 0.5 }));
    rig.world.serve_with("a", |sent| {
        if sent.body["temperature"].is_null() { ok() } else { rejected("temperature is unsupported") }
    });
    (0..2).for_each(|_| {
        has(
            &rig.chat(request.clone()),
            json!({ "temperatureDropped": true, "record": { "parameters": { "temperature": null } } }),
        )
    });
    assert_eq!((field(&rig, "temperature").as_str(), logged(&rig, "was left out")), ("0.5 null null", 1));
    let rig = plain();
    rig.world.serve("a", [rejected("temperature is above the maximum")]);
    has(&rig.chat(json!({ "model": "ma", "temperature": 5 })), json!({ "success": false, "attempts": [{}] }));
}

#[test]
fn the_requests_thinking_beats_the_vendors_and_null_suppresses_it() {
    let rig = rig(json!({ "vendors": { "a": { "thinking": { "type": "raw" } } } }));
    for more in [json!({}), json!({ "thinking": null }), json!({ "thinkingMode": "on" })] {
        rig.chat(plus(json!({ "model": "ma" }), more));
    }
    assert_eq!(field(&rig, "thinking"), r#"{"type":"raw"} null null"#);
    assert_eq!(field(&rig, "reasoning_effort"), "null null medium");
    has(
        &rig.chat(json!({ "thinking": {}, "thinkingMode": "on" })),
        json!({ "error": { "class": "invalid_request" } }),
    );
}

#[test]
fn the_shape_that_turned_thinking_off_is_tried_first_next_time() {
    let rig = plain();
    rig.world.serve("a", [rejected("no such effort"), reasoned(0)]);
    (0..2).for_each(|_| {
        has(
            &rig.chat(json!({ "model": "ma", "thinkingMode": "off" })),
            json!({ "thinkingStatus": "applied", "thinkingApplied": true }),
        )
    });
    assert_eq!(field(&rig, "reasoning_effort"), "none minimal minimal");
}

#[test]
fn thinking_that_cannot_be_switched_is_reported_and_does_not_fail_over() {
    let rig = plain();
    rig.world.serve("a", [rejected("no"), rejected("no"), ok()]);
    let result = rig.chat(json!({ "models": ["ma", "mb"], "thinkingMode": "off" }));
    has(&result, json!({ "model": "ma", "thinkingStatus": "unsupported", "thinkingApplied": false }));
    assert_eq!(
        (field(&rig, "reasoning_effort").as_str(), logged(&rig, "cannot switch")),
        ("none minimal null", 1)
    );
}

#[test]
fn the_reply_shows_whether_thinking_was_turned_off() {
    let rig = plain();
    rig.world.serve("a", [reasoned(5), ok()]);
    let request = json!({ "model": "ma", "thinkingMode": "off" });
    has(
        &rig.chat(request.clone()),
        json!({ "text": "ok", "thinkingStatus": "ignored", "thinkingApplied": false }),
    );
    has(&rig.chat(request), json!({ "thinkingStatus": "unknown", "thinkingApplied": null }));
}

#[test]
fn deepseek_does_not_think_when_a_tool_is_forced() {
    let rig = plain();
    let result = rig.chat(json!({ "model": "a/deepseek-chat", "thinkingMode": "on", "tools": [{ "name": "f" }], "toolChoice": "required" }));
    assert_eq!(
        (&result["thinkingStatus"], &body(&rig, 0)["thinking"]["type"]),
        (&json!("unsupported"), &json!("disabled"))
    );
}

#[test]
fn a_requests_options_reach_every_provider_of_a_chain() {
    let rig = plain();
    rig.world.serve("a", [down()]);
    rig.chat(
        json!({ "models": ["ma", "mb"], "thinkingMode": "off", "legacyMaxTokens": true, "maxTokens": 9 }),
    );
    assert_eq!([field(&rig, "reasoning_effort"), field(&rig, "max_tokens")], ["none none", "9 9"]);
}

#[test]
fn whether_thinking_can_be_switched_is_known_offline() {
    let model = |switchable| json!({ "vendor": "a", "thinkingSwitchable": switchable });
    let rig = rig(
        json!({ "models": { "yes": model(Some(true)), "no": model(Some(false)), "unverified": model(None) } }),
    );
    assert_eq!(
        ["yes", "no", "unverified"].map(|name| rig.engine.thinking_switchable(name).unwrap()),
        [Some(true), Some(false), None]
    );
}
