//! Who is called after a failure.

use std::rc::Rc;

use fairlead::catalog::Millis;
use fairlead::chat::ModelKind;
use fairlead::select::Decision;

use super::harness::*;

/// `x` and `y` are each at `a` and `b`. Every vendor is down.
fn outage() -> Rig {
    let both = json!([{ "vendor": "a" }, { "vendor": "b" }]);
    let rig = rig(json!({ "models": {
        "x": { "powerRank": 1, "offerings": both }, "y": { "powerRank": 2, "offerings": both }, "z": { "powerRank": 3, "vendor": "c" },
    } }));
    ["a", "b", "c"].iter().for_each(|name| rig.world.serve(name, [down()]));
    rig
}

fn tried(settings: Value) -> String {
    let rig = outage();
    let models = json!([{ "model": "x", "vendor": "a" }, { "model": "y", "vendor": "a" }, { "model": "x", "vendor": "b" }]);
    rig.chat(plus(json!({ "models": models, "transientRetries": 0 }), settings));
    asked(&rig)
}

#[test]
fn each_class_of_error_moves_on_or_drops_the_vendor() {
    for (served, class, calls) in [
        (Served::interrupted("ECONNRESET"), "network", "a a b"),
        (Served::bytes(200, "{\"choi").then(Ending::Reset), "network", "a a b"),
        (Served::error(402, "pay"), "no_credit", "a b"),
        (Served::error(429, "slow"), "rate_limit", "a a b"),
        (Served::error(401, "who"), "authentication", "a b"),
        (Served::error(404, "gone"), "model", "a a b"),
        (Served::error(529, "busy"), "unavailable", "a a b"),
        (Served::error(500, "bug"), "server", "a a b"),
        (Served::error(400, "x is required"), "vendor_validation", "a a b"),
        (Served::error(400, "no"), "invalid_request", "a a b"),
        (Served::error(418, "tea"), "unknown", "a a b"),
        (
            Served::json(json!({ "error": { "message": "backend gone", "code": 503 } })),
            "unavailable",
            "a a b",
        ),
        (Served::bytes(200, "<html>down</html>"), "server", "a a b"),
    ] {
        let rig = plain();
        rig.world.serve("a", [served]);
        let result = rig.chat(json!({ "models": ["ma", "a/second", "mb"] }));
        assert_eq!((&result["attempts"][0]["error"]["class"], called(&rig).as_str()), (&json!(class), calls));
        assert_eq!(result["success"], true);
    }
}

#[test]
fn a_drivers_own_class_is_kept() {
    let request = json!({ "models": ["mine", "mb"] });
    has(
        &driven(json!([{ "message": "rate limit", "class": "invalid_request" }])).chat(request.clone()),
        json!({ "success": false }),
    );
    let attempts = json!([{ "error": { "class": "rate_limit" }, "costUsd": 0 }, { "model": "mb" }]);
    has(&driven(json!([{ "message": "rate limit" }])).chat(request)["attempts"], attempts);
}

#[test]
fn the_strategy_picks_the_next_candidate() {
    assert_eq!(tried(json!({})), "x@a x@b y@a");
    assert_eq!(tried(json!({ "failoverStrategy": "none" })), "x@a");
    assert_eq!(tried(json!({ "failoverStrategy": "same_model_different_vendor" })), "x@a x@b");
    assert_eq!(tried(json!({ "failoverModelStrategy": "require_same_model" })), "x@a x@b");
    assert_eq!(
        tried(json!({ "failoverModelStrategy": "prefer_different_model", "models": ["x", "y"] })),
        "x@a y@a x@b y@b"
    );
}

#[test]
fn failover_by_power_reaches_unlisted_models_only_where_the_list_is_open() {
    let by_power = |more| tried(plus(json!({ "failoverStrategy": "power_rank" }), more));
    assert_eq!(by_power(json!({})), "x@a y@a x@b");
    assert_eq!(by_power(json!({ "requireSpecificModels": false })), "x@a z@c y@a y@b");
    assert_eq!(by_power(json!({ "requireSpecificModels": false, "modelId": "x" })), "x@a x@b");
    assert_eq!(by_power(json!({ "models": null, "minPowerRank": 3 })), "z@c y@a y@b x@a");
}

#[test]
fn switches_are_capped_and_candidates_without_a_key_are_free() {
    assert_eq!(tried(json!({ "models": ["x", "y", "z"] })), "x@a x@b y@a y@b");
    let keys = json!({ "a": "one-key", "c": "other-key" });
    let request = json!({ "models": ["x", "z", "y"], "failoverMaxAttempts": 1, "credentialScope": "runtime_only", "apiKeys": keys });
    assert_eq!(tried(request), "x@a z@c");
}

#[test]
fn the_wait_before_a_switch_doubles_with_jitter_up_to_thirty_seconds() {
    let rig = outage();
    rig.chat(json!({ "models": ["x", "y"], "failoverDelaySeconds": 10, "transientRetries": 0 }));
    let waits: Vec<_> = times(&rig).windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(matches!(waits[..], [10_001..12_500, 20_001..25_000, 30_000]), "{waits:?}");
}

#[test]
fn errors_outside_the_scope_stop() {
    let failures =
        [Served::interrupted("ECONNRESET"), Served::error(429, "slow"), down(), Served::error(500, "bug")];
    for (scope, covered) in [("network_only", 0..1), ("rate_limit_only", 1..2), ("service_error_only", 2..4)]
    {
        for (at, failure) in failures.iter().enumerate() {
            let rig = plain();
            rig.world.serve("a", [failure.clone()]);
            rig.chat(json!({ "models": ["ma", "mb"], "failoverErrorScope": scope }));
            assert_eq!(called(&rig), if covered.contains(&at) { "a b" } else { "a" }, "{scope} {at}");
        }
    }
}

#[test]
fn after_an_overflow_only_larger_contexts_are_tried() {
    let sized = |vendor, tokens| json!({ "vendor": vendor, "maxInputTokens": tokens });
    let rig = rig(
        json!({ "models": { "small": sized("a", 1000), "same": sized("b", 1000), "unknown": { "vendor": "b" }, "large": sized("c", 1001) } }),
    );
    rig.world.serve("a", [Served::error(400, "prompt is too long")]);
    assert_eq!(rig.chat(json!({ "models": ["small", "same", "unknown", "large"] }))["model"], "large");
    assert_eq!(rig.chat(json!({ "models": ["small", "same"] }))["error"]["class"], "context_length");
    assert_eq!(called(&rig), "a c a");
}

#[test]
fn exhaustion_returns_the_last_error_and_every_attempt() {
    let rig = plain();
    rig.world.serve("a", [down().after(40)]);
    rig.world.serve("n", [Served::error(404, "gone")]);
    let result = rig.chat(json!({ "models": ["ma", "mn"] }));
    has(
        &result,
        json!({ "status": "failed", "error": { "class": "model", "status": 404 }, "attempts": [
        { "number": 1, "model": "ma", "vendor": "a", "startedAt": START_MS, "durationMs": 40, "willRetry": true, "error": { "message": "down" } },
        { "number": 2, "model": "mn", "startedAt": START_MS + 40, "willRetry": false },
    ] }),
    );
    says(&result["error"]["message"], "ma: unavailable, mn: model");
    assert_eq!(logged(&rig, "attempt 1 (ma at a) failed after 40 ms, trying again: unavailable: down"), 1);
    has(&body(&rig, 1), json!({ "model": "api-n", "max_tokens": 8192 }));
}

#[test]
fn a_candidate_that_cannot_take_the_request_is_passed_over_but_a_bad_request_stops() {
    let rig = rig(
        json!({ "models": { "x": { "vendor": "a", "supportsForcedTools": false }, "y": { "vendor": "b" } } }),
    );
    let request = json!({ "models": ["x", "y"], "tools": [{ "name": "f" }], "failoverMaxAttempts": 0 });
    let result = rig.chat(plus(request.clone(), json!({ "toolChoice": "required" })));
    has(
        &result,
        json!({ "attempts": [{ "model": "y" }], "selection": { "candidates": [{ "availability": "unsuitable" }, {}] } }),
    );
    let result = rig.chat(plus(request, json!({ "toolChoice": { "name": "g" } })));
    has(&result, json!({ "error": { "class": "invalid_request" }, "warnings": [], "attempts": [] }));
}

/// Who is called for one more request.
fn next_calls(rig: &Rig, more: Value) -> String {
    let before = rig.world.called().len();
    rig.chat(plus(json!({ "models": ["ma", "mb"], "transientRetries": 0 }), more));
    rig.world.called()[before..].join(" ")
}

fn with_open_circuit() -> Rig {
    let rig = plain();
    rig.world.serve("a", [down(), Served::error(500, "bug"), Served::interrupted("ECONNRESET")]);
    (0..3).for_each(|_| assert_eq!(next_calls(&rig, json!({})), "a b"));
    rig
}

#[test]
fn three_failures_open_a_circuit_which_is_skipped_unless_it_is_the_last() {
    let rig = with_open_circuit();
    assert_eq!(next_calls(&rig, json!({})), "b");
    assert_eq!(next_calls(&rig, json!({ "agentId": "another" })), "a b");
    assert_eq!(next_calls(&rig, json!({ "models": ["ma"] })), "a");
    rig.world.serve("b", [down()]);
    assert_eq!(next_calls(&rig, json!({})), "b a");
}

#[test]
fn after_thirty_seconds_one_probe_reopens_or_closes_a_circuit() {
    let rig = with_open_circuit();
    rig.world.advance(29_999);
    assert_eq!(next_calls(&rig, json!({})), "b");
    rig.world.advance(1);
    assert_eq!([(); 2].map(|()| next_calls(&rig, json!({}))), ["a b", "b"]);
    rig.world.advance(30_000);
    rig.world.serve("a", [ok().after(100)]);
    assert_eq!(column(&together(&rig, vec![json!({ "models": ["ma", "mb"] }); 3]), "model"), "ma mb mb");
    assert_eq!(next_calls(&rig, json!({})), "a");
}

#[test]
fn an_open_circuit_moves_embeddings_to_another_vendor_but_never_to_another_model() {
    let offerings = json!([{ "vendor": "a" }, { "vendor": "b" }]);
    let models = json!({ "x": { "kind": "embedding", "offerings": offerings }, "y": { "kind": "embedding", "vendor": "c" } });
    let rig = rig(json!({ "models": models }));
    rig.world.serve("a", [down()]);
    rig.world.serve("b", [Served::json(json!({ "data": [{ "index": 0, "embedding": [1] }] }))]);
    let request = json!({ "models": [{ "model": "x", "vendor": "a" }, "y", "x"], "input": "hi" }).to_string();
    for _ in 0..4 {
        run(&rig, rig.engine.read_kind_request(ModelKind::Embedding, request.clone()).unwrap());
    }
    assert_eq!(called(&rig), "a b a b a b b");
}

#[test]
fn only_consecutive_outages_count_toward_a_circuit() {
    let (rig, refused) = (plain(), Served::openai(json!({}), "content_filter"));
    let replies = [
        down(),
        down(),
        ok(),
        down(),
        down(),
        refused.clone(),
        refused.clone(),
        refused,
        Served::error(429, "slow"),
    ];
    rig.world.serve("a", replies);
    (0..12).for_each(|_| assert!(next_calls(&rig, json!({})).starts_with('a')));
}

#[test]
fn a_host_may_override_the_settings_order_delay_and_decision() {
    let rig = outage().with(Services {
        failover_settings: Some(Rc::new(|_| Ok(Some(read(json!({ "failoverMaxAttempts": 1 })))))),
        failover_order: Some(Rc::new(|query| Ok(Some(vec![query.candidates.len() - 1])))),
        failover_delay: Some(Rc::new(|_| Ok(Some(Millis(7))))),
        failover_decision: Some(Rc::new(|failure| match failure.attempt {
            1 => Ok(Some(Decision::Retry)),
            2 => Err("broken".into()),
            _ => Ok((failure.decision == Decision::Retry).then_some(Decision::Stop)),
        })),
        ..Services::default()
    });
    rig.chat(json!({ "models": ["x", "y", "z"] }));
    assert_eq!(
        (asked(&rig).as_str(), times(&rig), logged(&rig, "broken")),
        ("x@a x@a z@c", vec![0, 7, 14], 1)
    );
}

#[test]
fn a_host_cannot_retry_for_ever_what_is_never_sent() {
    let decide = Rc::new(|failure: &fairlead::engine::FailoverQuery| {
        assert!(failure.attempt < 100);
        Ok(Some(Decision::Retry))
    });
    let rig = rig(json!({ "vendors": { "a": { "baseUrl": "http://a.test/v1" } } }));
    let rig = rig.with(Services { failover_decision: Some(decide), ..Services::default() });
    assert_eq!(rig.chat(json!({ "model": "ma" }))["attempts"].as_array().unwrap().len(), 12);
    assert_eq!(called(&rig), "");
}

#[test]
fn a_pinned_run_is_answered_by_its_model_and_vendor_or_fails() {
    assert_eq!(tried(json!({ "pinned": true })), "x@a");
    assert_eq!(tried(json!({ "pinned": true, "vendorId": "b" })), "x@b");
    let keyless = json!({ "pinned": true, "models": ["z", "x"], "credentialScope": "runtime_only", "apiKeys": { "a": "one-key" } });
    assert_eq!(tried(keyless), "");
    assert_eq!(next_calls(&with_open_circuit(), json!({ "pinned": true })), "a");

    let rig = plain();
    rig.world.serve("n", [refusal(json!({}))]);
    assert_eq!(
        rig.chat(json!({ "model": "mn", "pinned": true, "refusalFallbacks": ["mb"] }))["refused"],
        true
    );
}

#[test]
fn a_providers_400_moves_on_and_ends_the_run_only_when_no_candidate_is_left() {
    let coded = |code: &str, message: &str| json!({ "error": { "type": "invalid_request_error", "code": code, "message": message } });
    for rejection in [
        coded("tool_use_failed", "Failed to call a function. Please adjust your prompt."),
        coded("model_decommissioned", "The model has been decommissioned and is no longer supported."),
        json!({ "message": "The provided model identifier is invalid." }),
        json!({ "error": { "code": 400, "status": "FAILED_PRECONDITION", "message": "User location is not supported for the API use." } }),
    ] {
        let rig = plain();
        rig.world.serve("a", [Served::bytes(400, rejection.to_string())]);
        has(&rig.chat(json!({ "models": ["ma", "mb"] })), json!({ "success": true, "model": "mb" }));
        has(
            &rig.chat(json!({ "model": "ma" })),
            json!({ "success": false, "attempts": [{ "error": { "status": 400 } }] }),
        );
    }
}
