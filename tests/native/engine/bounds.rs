//! Time limits and cancellation.

use std::rc::Rc;

use super::harness::*;

fn silent(catalog: Value) -> Rig {
    let rig = rig(plus(json!({ "routes": { "r": { "models": ["ma"], "transientRetries": 0 } } }), catalog));
    rig.world.serve("a", [Served::silent()]);
    rig
}

#[test]
fn the_requests_timeout_beats_the_prompts_and_that_the_default() {
    let routes = json!({ "r": { "model": "ma", "timeoutMs": 200 } });
    let rig = silent(json!({ "routes": routes, "defaults": { "timeoutMs": 300, "transientRetries": 0 } }));
    let took = |request| rig.chat(request)["durationMs"].clone();
    assert_eq!(
        [json!({ "model": "r", "timeoutMs": 100 }), json!({ "model": "r" }), json!({ "model": "ma" })]
            .map(took),
        [100, 200, 300]
    );
    let result = silent(json!({})).chat(json!({ "model": "r", "idleTimeoutMs": 0 }));
    has(
        &result,
        json!({ "durationMs": 600_000, "error": { "class": "network", "bound": "timeout", "message": "`r` timed out after 600000 ms" } }),
    );
}

#[test]
fn zero_or_infinity_lifts_a_limit_and_other_values_are_invalid() {
    let rig = plain();
    rig.world.serve("a", [ok().after(9_000_000)]);
    for lifted in [0.0, 1e308] {
        assert_eq!(
            rig.chat(
                json!({ "model": "ma", "timeoutMs": lifted, "idleTimeoutMs": lifted, "deadlineMs": lifted })
            )["text"],
            "ok"
        );
    }
    for invalid in [json!(-1), json!("soon")] {
        has(
            &rig.chat(json!({ "model": "ma", "timeoutMs": invalid })),
            json!({ "error": { "class": "invalid_request" }, "attempts": [] }),
        );
    }
}

#[test]
fn every_candidate_retry_and_arm_gets_a_fresh_window() {
    let rig = silent(json!({}));
    rig.world.serve("b", [Served::silent(), ok().after(90)]);
    let result = rig.chat(json!({ "models": ["ma", "mb"], "timeoutMs": 100 }));
    assert_eq!(
        (column(&result["attempts"], "durationMs").as_str(), &result["text"]),
        ("100 100 90", &json!("ok"))
    );
    let arms = json!({ "model": "mb", "timeoutMs": 100, "parallelMode": "static_count", "parallelCount": 3, "maxConcurrency": 1 });
    assert_eq!(column(&rig.chat(arms)["childRecords"], "status"), "completed completed completed");
}

#[test]
fn a_driver_that_never_returns_is_timed_out() {
    let result = driven(json!([])).chat(json!({ "models": ["mine", "mb"], "timeoutMs": 50 }));
    has(&result, json!({ "model": "mb", "durationMs": 50 }));
}

#[test]
fn cancellation_ends_a_call_at_once_and_starts_no_other() {
    let rig = silent(json!({}));
    let result = cancelled_after(&rig, 100, json!({ "models": ["ma", "mb"], "timeoutMs": 101 }));
    has(
        &result,
        json!({ "status": "cancelled", "durationMs": 100, "error": { "class": "cancelled" }, "record": { "status": "cancelled" } }),
    );
    assert_eq!((called(&rig).as_str(), rig.world.open_timers()), ("a", 0));
}

#[test]
fn cancellation_ends_a_wait_and_leaves_no_value() {
    let rig = plain();
    rig.world.serve("a", [down()]);
    has(
        &cancelled_after(&rig, 100, json!({ "model": "ma" })),
        json!({ "status": "cancelled", "durationMs": 100 }),
    );
    rig.world.serve("b", [Served::text("{}")]);
    let result = cancelled_after(
        &rig,
        100,
        json!({ "model": "mb", "outputExample": { "k": 1 }, "retryDelayMs": 500 }),
    );
    has(&result, json!({ "status": "cancelled", "value": null }));
    assert_eq!((called(&rig).as_str(), rig.world.open_timers()), ("a b", 0));
}

#[test]
fn cancellation_ends_the_wait_for_a_hosts_hook() {
    let placeholders =
        Services { placeholders: Some(Rc::new(|_| Box::pin(std::future::pending()))), ..Services::default() };
    let credentials =
        Services { credentials: Some(Rc::new(|_| Box::pin(std::future::pending()))), ..Services::default() };
    for services in [placeholders, credentials] {
        let result = cancelled_after(
            &plain().with(services),
            100,
            json!({ "model": "ma", "template": "{{ _USER_NAME }}" }),
        );
        has(&result, json!({ "status": "cancelled", "durationMs": 100, "attempts": [] }));
    }
}

#[test]
fn a_run_that_is_already_cancelled_calls_nobody() {
    let rig = plain();
    let context = rig.context();
    context.cancellation.cancel();
    has(
        &rig.run_in(context, Rig::greeting(json!({ "model": "ma" })), None),
        json!({ "status": "cancelled", "attempts": [] }),
    );
    assert_eq!(called(&rig), "");
}

#[test]
fn the_idle_limit_restarts_with_each_chunk_and_is_retried() {
    let rig = rig(json!({ "vendors": { "a": { "idleTimeoutMs": 200 } } }));
    let mut trickle = ok();
    trickle.chunks = trickle.chunks[0].1.chunks(10).map(|bytes| (199, bytes.to_vec())).collect();
    rig.world.serve("a", [Served::bytes(200, "{").then(Ending::Hang), trickle]);
    let attempts = json!([{ "durationMs": 200, "error": { "class": "network", "code": "ETIMEDOUT", "bound": "idle" } }, { "error": null }]);
    has(&rig.chat(json!({ "model": "ma", "idleTimeoutMs": null }))["attempts"], attempts);
    assert_eq!(rig.chat(json!({ "model": "ma", "idleTimeoutMs": 100 }))["error"]["bound"], "idle");
    assert_eq!(rig.world.open_timers(), 0);
}

#[test]
fn the_deadline_spans_retries_and_is_terminal() {
    let terminal = json!({ "durationMs": 1000, "error": { "class": "deadline", "code": "EDEADLINE", "bound": "deadline" } });
    let rig = silent(json!({}));
    rig.world.serve("b", [Served::silent()]);
    has(
        &rig.chat(json!({ "models": ["ma", "mb", "mc"], "timeoutMs": 600, "deadlineMs": 1000 })),
        terminal.clone(),
    );
    assert_eq!(called(&rig), "a b");

    let rig = silent(json!({ "vendors": { "a": { "deadlineMs": 1000 } } }));
    rig.world.serve("a", [down(), Served::silent()]);
    has(&rig.chat(json!({ "model": "ma" })), terminal);
    assert_eq!(rig.chat(json!({ "model": "ma", "deadlineMs": 5000 }))["durationMs"], 5000);
}

#[test]
fn a_stream_that_only_keeps_alive_is_left_after_the_first_content_limit() {
    let rig = plain();
    rig.world.serve(
        "a",
        [Served::events(vec![json!({ "choices": [{ "index": 0, "delta": {} }] }); 9]).paced(100)],
    );
    rig.world.serve("b", [Served::stream(&["o", "k"]).paced(200)]);
    let (_, result) = rig.stream(json!({ "models": ["ma", "mb"], "firstContentTimeoutMs": 250 }));
    has(
        &result,
        json!({ "text": "ok", "attempts": [{ "durationMs": 250, "error": { "bound": "first_content" } }, { "firstContentMs": 200 }] }),
    );
}

#[test]
fn only_a_timeout_of_the_requests_own_cuts_a_stream_that_is_delivering() {
    let rig = rig(json!({ "defaults": { "timeoutMs": 250 } }));
    rig.world.serve("a", [Served::stream(&["1", "2", "3", "4"]).paced(100)]);
    has(&rig.stream(json!({ "model": "ma" })).1, json!({ "success": true, "text": "1234" }));
    has(
        &rig.stream(json!({ "model": "ma", "timeoutMs": 250 })).1,
        json!({ "text": "12", "error": { "bound": "timeout" } }),
    );
}
