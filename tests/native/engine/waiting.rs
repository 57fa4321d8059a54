//! Providers that hang, think for minutes or ask for a wait, under the default settings.

use std::rc::Rc;
use std::task::{Context, Poll};

use fairlead::chat::Protocol;
use fairlead::engine::{Framing, Opening};
use fairlead::host::Cancellation;
use fairlead::wire::ClientRequest;

use super::harness::*;
use crate::support::World;

fn both() -> Value {
    json!({ "models": ["ma", "mb"] })
}

fn routed() -> Rig {
    rig(json!({ "routes": { "both": both() } }))
}

fn limited(seconds: u32) -> Served {
    Served::error(429, "slow down").header("retry-after", &seconds.to_string())
}

/// A gateway client that notes when it is written to. One that has left shows it at the next write.
struct Client {
    world: World,
    opening: Option<(u64, Opening)>,
    writes: Vec<(u64, String)>,
    has_left: Option<Cancellation>,
}

impl Sink for Client {
    fn framing(&self) -> Framing {
        Framing::ServerSent
    }

    fn open(&mut self, opening: &Opening) {
        assert!(self.opening.replace((self.world.elapsed_ms(), opening.clone())).is_none());
    }

    fn write(&mut self, chunk: &str) {
        self.writes.push((self.world.elapsed_ms(), chunk.into()));
        if let Some(cancellation) = &self.has_left {
            cancellation.cancel();
        }
    }

    fn poll_ready(&mut self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }
}

impl Client {
    fn streams(rig: &Rig, protocol: Protocol, has_left: bool) -> (Self, Value) {
        let context = rig.context();
        let has_left = has_left.then(|| context.cancellation.clone());
        let mut client = Self { world: rig.world.clone(), opening: None, writes: Vec::new(), has_left };
        let body = match protocol {
            Protocol::OpenAiResponses => json!({ "input": "hi" }),
            _ => Rig::greeting(json!({ "max_tokens": 99 })),
        };
        let body = plus(body, json!({ "model": "both", "stream": true })).to_string().into_bytes();
        let request = Request::proxied(Rc::new(ClientRequest::read(protocol, body, &|_| None).unwrap()));
        let result = rig.world.block_on(rig.engine.run(context, Ok(request), Some(&mut client)));
        assert_eq!((rig.world.open_connections(), rig.world.open_timers()), (0, 0));
        (client, Rig::describe(&result))
    }

    fn text(&self) -> String {
        self.writes.iter().map(|(_, chunk)| chunk.as_str()).collect()
    }
}

#[test]
fn a_hanging_provider_is_left_within_30_seconds_of_a_stream_and_300_of_a_whole_reply() {
    let after_headers = Served::events([Served::delta("")]).then(Ending::Hang);
    for hanging in [Served::silent(), after_headers] {
        let rig = plain();
        rig.world.serve("a", [hanging]);
        rig.world.serve("b", [Served::stream(&["ok"])]);
        let (events, result) = rig.stream(both());
        assert_eq!(column(&json!(events), "type"), "text usage finish");
        let loser =
            json!({ "vendor": "a", "error": { "code": "race_lost" }, "usage": { "estimated": true } });
        has(
            &result,
            json!({ "text": "ok", "model": "mb", "durationMs": 25_000, "attempts": [loser, { "vendor": "b" }] }),
        );
        says(&result["warnings"][0], "ma at a was silent for 25000 ms, so mb at b was called too");
    }
    let rig = plain();
    rig.world.serve("a", [Served::silent()]);
    has(&rig.chat(both()), json!({ "text": "ok", "model": "mb", "durationMs": 120_000 }));
}

#[test]
fn a_slow_answer_is_not_lost_to_a_fallback_that_is_slower_or_fails() {
    for fallback in
        [Served::silent(), down(), Served::error(401, "who"), Served::stream(&["b"]).after(90_000)]
    {
        let rig = plain();
        rig.world.serve("a", [Served::stream(&["slow"]).after(100_000)]);
        rig.world.serve("b", [fallback]);
        let (_, result) = rig.stream(both());
        has(&result, json!({ "success": true, "text": "slow", "model": "ma", "durationMs": 100_000 }));
        let attempts = result["attempts"].as_array().unwrap();
        has(attempts.last().unwrap(), json!({ "vendor": "a", "number": attempts.len(), "willRetry": false }));
    }
}

#[test]
fn two_answers_that_come_together_are_never_mixed() {
    let rig = plain();
    rig.world.serve("a", [Served::stream(&["a1", "a2"]).after(25_000).paced(10)]);
    rig.world.serve("b", [Served::stream(&["b1", "b2"]).paced(10)]);
    let (events, result) = rig.stream(both());
    assert_eq!((column(&json!(events[..2]), "text"), &result["text"]), ("a1 a2".into(), &json!("a1a2")));
}

#[test]
fn both_sides_of_a_race_are_paid_for_and_a_budget_with_room_for_one_keeps_the_first() {
    let raced = |ceiling: f64| {
        let rig = rig(json!({ "budgets": { "team": { "ceilingUsd": ceiling } } }));
        rig.world.serve("a", [Served::text("slow").after(200_000)]);
        let result = rig.chat(plus(both(), json!({ "budget": "team", "maxTokens": 100 })));
        has(&budget(&rig, "team"), json!({ "spentUsd": result["totalCostUsd"], "reservedUsd": 0 }));
        result
    };
    let result = raced(1.0);
    assert!(result["text"] == "ok" && result["attempts"][0]["costUsd"].as_f64() > Some(0.0));
    assert_eq!(raced(0.0015)["text"], "slow");
}

#[test]
fn a_provider_that_pings_while_it_thinks_is_left_alone() {
    let rig = plain();
    let mut thinking = Served::stream(&["done"]);
    thinking.chunks.splice(0..0, vec![(15_000, b": ping\n\n".to_vec()); 20]);
    rig.world.serve("a", [thinking]);
    has(&rig.stream(both()).1, json!({ "text": "done", "durationMs": 300_000, "attempts": [{}] }));
}

#[test]
fn a_run_that_may_not_switch_is_not_raced() {
    for setting in [
        json!({ "pinned": true }),
        json!({ "failoverStrategy": "none" }),
        json!({ "failoverErrorScope": "rate_limit_only" }),
        json!({ "raceAfterMs": 0 }),
        json!({ "firstContentTimeoutMs": 90_000 }),
        json!({ "maxCalls": 1 }),
    ] {
        let rig = plain();
        rig.world.serve("a", [Served::stream(&["slow"]).after(60_000)]);
        assert_eq!(rig.stream(plus(both(), setting)).1["text"], "slow");
        assert_eq!(called(&rig), "a");
    }
}

#[test]
fn giving_up_on_a_silent_provider_opens_its_circuit_but_a_change_of_mind_does_not() {
    for (patience_ms, calls) in [(10_000, "a a a b"), (500, "a a a a")] {
        let rig = plain();
        rig.world.serve("a", [Served::silent()]);
        let results = [(); 4].map(|()| cancelled_after(&rig, patience_ms, both()));
        assert_eq!(called(&rig), calls);
        if calls.ends_with('b') {
            says(&results[3]["warnings"][0], "skipped ma at a: its circuit is open");
        }
    }
}

#[test]
fn losing_three_races_opens_a_circuit() {
    let rig = plain();
    rig.world.serve("a", [Served::silent()]);
    rig.world.serve("b", [Served::stream(&["ok"])]);
    let took = [(); 4].map(|()| rig.stream(both()).1["durationMs"].clone());
    assert_eq!(took, [25_000, 25_000, 25_000, 0]);
}

#[test]
fn a_client_hears_something_every_ten_seconds_and_nothing_of_a_failover() {
    for (protocol, keep_alive) in [
        (Protocol::OpenAiChat, ": keep-alive\n\n"),
        (Protocol::OpenAiResponses, ": keep-alive\n\n"),
        (Protocol::Anthropic, "event: ping\ndata: {\"type\":\"ping\"}\n\n"),
    ] {
        let rig = routed();
        rig.world.serve("a", [down().after(15_000)]);
        rig.world.serve("b", [Served::stream(&["one", "two"]).paced(45_000)]);
        let (client, result) = Client::streams(&rig, protocol, false);
        has(&result, json!({ "success": true, "model": "mb" }));
        let (opened_at, opening) = client.opening.as_ref().unwrap();
        assert_eq!((*opened_at, opening.model.as_str(), &client.writes[0].1[..]), (10_000, "", keep_alive));
        assert!(client.writes.windows(2).all(|pair| pair[1].0 - pair[0].0 <= 10_000));
        assert!(client.text().contains("two") && !client.text().contains("down"));
    }
}

#[test]
fn a_quick_stream_gets_no_keep_alive_and_a_late_failure_is_an_error_event() {
    let rig = routed();
    rig.world.serve("a", [Served::stream(&["one", "two"]).paced(3000)]);
    let (client, _) = Client::streams(&rig, Protocol::OpenAiChat, false);
    assert!(client.opening.as_ref().unwrap().1.model == "ma" && !client.text().contains("keep-alive"));

    rig.world.serve("a", [Served::error(400, "no").after(12_000)]);
    rig.world.serve("b", [Served::error(400, "not this either")]);
    let (client, _) = Client::streams(&rig, Protocol::Anthropic, false);
    let (_, last) = client.writes.last().unwrap();
    assert!(last.starts_with("event: error") && last.contains("not this either"), "{last}");
}

#[test]
fn a_keep_alive_shows_that_the_client_has_left_so_no_fallback_is_called() {
    let rig = routed();
    rig.world.serve("a", [down().after(15_000)]);
    let (_, result) = Client::streams(&rig, Protocol::OpenAiChat, true);
    has(&result, json!({ "status": "cancelled", "durationMs": 10_000 }));
    assert_eq!(called(&rig), "a");
}

#[test]
fn an_offering_that_asked_for_a_wait_is_skipped_until_its_time() {
    let rig = plain();
    rig.world.serve("a", [limited(30), ok()]);
    let results: Vec<_> =
        (0..100).map(|agent| rig.chat(plus(both(), json!({ "agentId": agent.to_string() })))).collect();
    assert_eq!(called(&rig), format!("a{}", " b".repeat(100)));
    assert_eq!(column(&results[1]["selection"]["candidates"], "availability"), "rate_limited available");
    assert_eq!(rig.chat(plus(both(), json!({ "apiKeys": { "a": "another-account" } })))["model"], "ma");
    rig.world.advance(30_000);
    assert_eq!(rig.chat(both())["model"], "ma");
}

#[test]
fn with_nothing_else_left_a_client_is_told_of_a_long_wait_at_once_and_sits_out_a_short_one() {
    let rig = plain();
    rig.world.serve("a", [limited(30)]);
    let told = |wait_ms: u64| json!({ "durationMs": 0, "error": { "class": "rate_limit", "retryAfterMs": wait_ms } });
    has(&proxy(&rig, json!({ "model": "ma" })).1, told(30_000));
    rig.world.advance(5000);
    has(&proxy(&rig, json!({ "model": "ma" })).1, told(25_000));
    assert_eq!(called(&rig), "a");
    rig.world.advance(22_000);
    rig.world.serve("a", [ok()]);
    has(&proxy(&rig, json!({ "model": "ma" })).1, json!({ "success": true, "durationMs": 3000 }));

    rig.world.serve("a", [limited(4)]);
    has(&proxy(&rig, json!({ "model": "ma" })).1, json!({ "durationMs": 8000, "attempts": [{}, {}, {}] }));
}

fn with_spare() -> Rig {
    let key = |value| json!({ "type": "a", "value": value });
    rig(json!({
        "credentials": { "main": key("main-key"), "spare": key("spare-key"), "other": plus(key("other-team"), json!({ "default": true })) },
        "vendors": { "a": { "credentials": ["main", "spare"] } },
    }))
}

fn keys_sent(rig: &Rig) -> String {
    let keys: Vec<_> =
        rig.world.sent().iter().map(|sent| sent.headers["authorization"].replace("Bearer ", "")).collect();
    keys.join(" ")
}

#[test]
fn a_rejected_or_exhausted_key_gives_way_to_its_spare() {
    let quota = json!({ "error": { "message": "You exceeded your quota", "type": "insufficient_quota", "code": "insufficient_quota" } });
    for failure in [Served::error(401, "bad key"), Served::bytes(429, quota.to_string()), limited(600)] {
        for request in [both(), json!({ "model": "ma", "pinned": true })] {
            let (rig, failure) = (with_spare(), failure.clone());
            rig.world.serve_with("a", move |sent| {
                if sent.headers["authorization"].contains("main") { failure.clone() } else { ok() }
            });
            has(&rig.chat(request), json!({ "success": true, "model": "ma", "durationMs": 0 }));
            assert_eq!(keys_sent(&rig), "main-key spare-key");
        }
    }
}

#[test]
fn a_rate_limited_key_is_not_tried_first_again() {
    let rig = with_spare();
    rig.world.serve("a", [limited(600), ok()]);
    (0..2).for_each(|_| assert_eq!(rig.chat(both())["model"], "ma"));
    assert_eq!(keys_sent(&rig), "main-key spare-key spare-key");
}

#[test]
fn no_key_from_another_list_stands_in_and_none_for_a_named_one() {
    let rig = with_spare();
    rig.world.serve("a", [Served::error(401, "bad key")]);
    rig.chat(both());
    rig.chat(plus(both(), json!({ "credentialId": "main" })));
    assert_eq!(keys_sent(&rig), "main-key spare-key key-b main-key key-b");
}

#[test]
fn a_fallback_that_cannot_carry_the_request_leaves_the_primary_its_retries() {
    for models in [json!(["ma"]), json!(["ma", "mn"])] {
        let rig = rig(json!({ "routes": { "r": { "models": models } } }));
        rig.world.serve("a", [down(), down(), ok()]);
        assert_eq!(proxy(&rig, json!({ "model": "r", "n": 2 })).1["success"], true);
        assert_eq!(called(&rig), "a a a");
    }
}
