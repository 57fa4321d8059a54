//! A key's limits on tokens and on requests in flight, and the headers that tell of its limits.

use std::task::{Context, Waker};

use fairlead::host::Cancellation;
use futures_util::future::{join, join_all};
use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front, MESSAGES};
use super::sqlite::Outage;
use crate::support::{Served, plus};

fn limited(limits: Value) -> Value {
    json!({ "clients": { "app": plus(json!({ "keyEnv": "APP_KEY" }), limits) } })
}

fn served_of(fronts: [&Front; 2], count: usize) -> usize {
    let asking = (0..count).map(|index| fronts[index % 2].answer(Ask::hello()));
    fronts[0].world.block_on(join_all(asking)).iter().filter(|reply| reply.status == 200).count()
}

#[test]
fn replicas_share_one_limit_on_requests_in_flight() {
    let sections = limited(json!({ "maxConcurrent": 3 }));
    let front = Front::new(sections.clone());
    let replica = front.replica(sections);
    front.world.serve("a", [Served::text("hi").after(5000)]);
    assert_eq!([served_of([&front, &replica], 10), served_of([&front, &replica], 10)], [3, 3]);
}

#[test]
fn a_client_that_asks_one_thing_at_a_time_is_never_refused() {
    let front = Front::new(limited(json!({ "maxConcurrent": 1 })));
    front.world.serve("a", [Served::error(500, "down"), Served::text("hi")]);
    let statuses =
        [Ask::hello(), Ask::post(CHAT, "{"), Ask::hello(), Ask::hello()].map(|ask| front.ask(ask).status);
    assert_eq!(statuses, [502, 400, 200, 200]);
}

#[test]
fn a_place_is_kept_through_a_long_call_and_freed_when_its_client_leaves() {
    let front = Front::new(limited(json!({ "maxConcurrent": 1 })));
    front.world.serve("a", [Served::text("slow").after(200_000), Served::text("hi")]);
    let cancellation = Cancellation::default();
    let meanwhile = async {
        front.world.host().clock.sleep(150_000).await;
        let refused = front.answer(Ask::hello()).await;
        cancellation.cancel();
        (refused, front.answer(Ask::hello()).await)
    };
    let (_, (refused, next)) =
        front.world.block_on(join(front.answer_until(Ask::hello(), cancellation.clone()), meanwhile));
    assert_eq!((refused.status, refused.header("retry-after"), next.status), (429, Some("1"), 200));
    assert!(refused.text.contains("in flight as it may, which is 1"));
}

#[test]
fn the_place_of_a_gateway_that_died_is_free_within_a_minute() {
    let sections = limited(json!({ "maxConcurrent": 1 }));
    let mut front = Front::new(sections.clone());
    front.world.serve("a", [Served::silent(), Served::text("hi")]);
    let mut lost = Box::pin(front.answer(Ask::hello()));
    assert!(lost.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    std::mem::forget(lost);
    front.restart(sections);
    assert_eq!(front.ask(Ask::hello()).status, 429);
    front.world.advance(60_000);
    assert_eq!(front.ask(Ask::hello()).status, 200);
}

#[test]
fn a_place_is_freed_although_storage_was_down_as_its_request_ended() {
    let front = Front::new(limited(json!({ "maxConcurrent": 1 })));
    front.world.serve("a", [Served::text("hi").after(1000)]);
    let storage = front.storage.clone();
    front.world.after(500, move || storage.outage.set(Some(Outage::Failing)));
    assert_eq!(front.ask(Ask::hello()).status, 200);
    front.world.advance(1000);
    front.storage.outage.set(None);
    assert_eq!(front.ask(Ask::hello()).status, 200);
}

#[test]
fn tokens_count_for_a_minute_and_the_wait_that_is_given_is_enough() {
    let front = Front::new(limited(json!({ "tokensPerMinute": 300 })));
    for _ in 0..3 {
        assert_eq!(front.ask(Ask::hello()).status, 200);
        front.world.advance(10_000);
    }
    let refused = front.ask(Ask::hello());
    assert!(refused.text.contains("300 tokens a minute"), "{}", refused.text);
    assert_eq!(refused.header("x-ratelimit-remaining-tokens"), Some("0"));
    assert_eq!(refused.header("retry-after-ms"), Some("31000"));
    front.world.advance(30_999);
    assert_eq!(front.ask(Ask::hello()).status, 429);
    front.world.advance(1);
    assert_eq!(front.ask(Ask::hello()).status, 200);
}

#[test]
fn a_burst_cannot_outrun_the_limit_on_tokens() {
    let sections = limited(json!({ "tokensPerMinute": 1100 }));
    let front = Front::new(sections.clone());
    let replica = front.replica(sections);
    front.world.serve("a", [Served::text("hi").after(5000)]);
    assert_eq!(front.ask(Ask::hello()).status, 200);
    front.world.advance(1);
    assert_eq!(served_of([&front, &replica], 100), 9, "each uses 110 tokens");

    // With nothing to go by, a request counts as its size. One that is larger than the limit is still served.
    front.world.advance(120_000);
    let large = || Ask::chat(CHAT, json!({ "messages": [{ "role": "user", "content": "x".repeat(8000) }] }));
    let (first, second) = front.world.block_on(join(front.answer(large()), front.answer(large())));
    assert_eq!((first.status, second.status, second.header("retry-after")), (200, 429, Some("1")));
}

#[test]
fn tokens_that_are_read_from_a_cache_do_not_count() {
    let sections = plus(
        limited(json!({ "tokensPerMinute": 1000 })),
        json!({ "routes": { "chat": { "models": ["n/m"] } } }),
    );
    let front = Front::new(sections);
    let usage = json!({
        "input_tokens": 10, "output_tokens": 20, "cache_creation_input_tokens": 70, "cache_read_input_tokens": 90_000,
    });
    front.world.serve(
        "n",
        [Served::anthropic(json!({ "content": [{ "type": "text", "text": "hi" }], "usage": usage }))],
    );
    front.ask(Ask::hello());
    front.world.advance(1);
    assert_eq!(front.ask(Ask::hello()).header("x-ratelimit-remaining-tokens"), Some("800"));
}

#[test]
fn each_protocol_gets_its_own_spelling_of_the_limits() {
    let front = Front::new(limited(json!({ "requestsPerMinute": 3, "tokensPerMinute": 5000 })));
    front.world.serve("a", [Served::stream(&["hi"]), Served::text("hi")]);
    let streamed = front.ask(Ask::chat(CHAT, json!({ "stream": true })));
    let names = ["limit-requests", "remaining-requests", "reset-requests", "limit-tokens"];
    let values = names.map(|name| streamed.header(&format!("x-ratelimit-{name}")).unwrap());
    assert_eq!(values, ["3", "2", "1m1s", "5000"]);

    let anthropic = front.ask(Ask::chat(MESSAGES, json!({})));
    let names = ["requests-limit", "requests-remaining", "requests-reset", "tokens-limit"];
    let values = names.map(|name| anthropic.header(&format!("anthropic-ratelimit-{name}")).unwrap());
    assert_eq!(values, ["3", "1", "2027-01-02T06:06:01Z", "5000"]);
    assert_eq!(anthropic.header("x-ratelimit-limit-requests"), None);

    front.ask(Ask::hello());
    assert_eq!(
        front.ask(Ask::hello()).header("retry-after"),
        Some("60"),
        "OpenAI's SDK ignores a longer wait"
    );
}

#[test]
fn a_key_without_limits_asks_no_storage_and_gets_no_such_headers() {
    let front = Front::new(json!({}));
    assert_eq!(front.ask(Ask::hello()).header("x-ratelimit-limit-requests"), None);
    front.world.advance(60_000);
    assert!(front.storage.calls.borrow().is_empty());
}
