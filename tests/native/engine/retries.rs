//! When the same candidate is called again.

use super::harness::*;

fn slow() -> Served {
    Served::error(429, "slow")
}

fn after(failure: Served, request: Value) -> (Rig, Value) {
    let rig = plain();
    rig.world.serve("a", [failure]);
    let result = rig.chat(plus(json!({ "models": ["ma"] }), request));
    (rig, result)
}

fn calls(failure: Served, request: Value) -> String {
    called(&after(failure, request).0)
}

#[test]
fn a_rate_limit_is_retried_three_times_on_the_last_candidate_only() {
    assert_eq!(calls(slow(), json!({})), "a a a a");
    assert_eq!(calls(slow(), json!({ "models": ["ma", "mb"] })), "a b");
    assert_eq!(calls(slow(), json!({ "models": ["ma", "mb"], "rateLimitRetries": 1 })), "a a b");
    assert_eq!(calls(slow(), json!({ "rateLimitRetries": 0 })), "a");
}

#[test]
fn the_last_candidate_retries_outages_twice_and_nothing_else() {
    for outage in [down(), Served::error(500, "bug"), Served::interrupted("ECONNRESET")] {
        assert_eq!(calls(outage, json!({})), "a a a");
    }
    assert_eq!(calls(down(), json!({ "transientRetries": 1 })), "a a");
    assert_eq!(calls(down().header("x-should-retry", "false"), json!({})), "a");
    assert_eq!(calls(Served::error(404, "gone"), json!({})), "a");
    assert_eq!(calls(Served::bytes(429, r#"{"error":{"code":"insufficient_quota"}}"#), json!({})), "a");
}

#[test]
fn waits_follow_the_strategy_with_jitter_up_to_a_minute() {
    for (request, least) in [
        (json!({}), [500, 1000, 2000]),
        (json!({ "retryStrategy": "fixed", "retryDelayMs": 1000 }), [1000; 3]),
        (json!({ "retryStrategy": "linear", "retryDelayMs": 1000 }), [1000, 2000, 3000]),
        (json!({ "retryDelayMs": 40_000 }), [40_000, 60_000, 60_000]),
    ] {
        let times = times(&after(slow(), request).0);
        let waits: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let fits = |(wait, least): (&u64, u64)| (least..=(least * 5 / 4).min(60_000)).contains(wait);
        assert!(waits.iter().zip(least).all(fits) && waits != least, "{waits:?}");
    }
}

#[test]
fn the_providers_own_wait_is_obeyed_unless_it_is_invalid() {
    for (name, value, waits) in [
        ("retry-after", "3", 3000..3001),
        ("retry-after", "Sat, 02 Jan 2027 06:05:04 GMT", 4000..4001),
        ("retry-after-ms", "250", 250..251),
        ("retry-after", "-1", 500..625),
        ("retry-after", "later", 500..625),
    ] {
        let rig = plain();
        rig.world.serve("a", [slow().header(name, value), ok()]);
        assert_eq!(rig.chat(json!({ "model": "ma", "deadlineMs": 10_000 }))["success"], true);
        assert!(waits.contains(&times(&rig)[1]), "{value}");
    }
}

#[test]
fn a_wait_above_a_minute_or_past_the_deadline_is_not_waited_for() {
    for (seconds, deadline_ms) in [(7200, 0), (61, 0), (11, 10_000)] {
        let limited = slow().header("retry-after", &seconds.to_string());
        let (_, result) = after(limited.clone(), json!({ "deadlineMs": deadline_ms }));
        has(
            &result,
            json!({ "durationMs": 0, "error": { "class": "rate_limit", "retryAfterMs": seconds * 1000 } }),
        );
        assert_eq!(
            calls(
                limited,
                json!({ "models": ["ma", "mb"], "rateLimitRetries": 3, "deadlineMs": deadline_ms })
            ),
            "a b"
        );
    }
}

#[test]
fn one_cap_covers_calls_of_every_cause() {
    assert_eq!(after(down(), json!({ "transientRetries": 99 })).0.world.called().len(), 12);
    assert_eq!(calls(down(), json!({ "models": ["ma", "mb"], "maxCalls": 1 })), "a");
    assert_eq!(calls(Served::error(400, "no"), json!({ "thinkingMode": "off", "maxCalls": 2 })), "a a");
    assert_eq!(
        calls(
            Served::openai(json!({}), "content_filter"),
            json!({ "refusalFallbacks": ["mb"], "maxCalls": 1 })
        ),
        "a"
    );
    let mending = json!({ "outputType": "object", "jsonRepair": "model", "maxRetries": 9, "maxCalls": 3 });
    assert_eq!(calls(Served::text("{oops oops"), mending), "a a a");
}

#[test]
fn a_cap_of_no_calls_is_invalid() {
    let (rig, result) = after(ok(), json!({ "maxCalls": 0 }));
    says(&result["error"]["message"], "maxCalls: expected 1 or more");
    assert_eq!(called(&rig), "");
}
