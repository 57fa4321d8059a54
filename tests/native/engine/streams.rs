//! What a stream's consumer sees.

use std::task::{Context, Poll};

use fairlead::engine::Framing;

use super::harness::*;

fn piece(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta }] })
}

fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

/// `a` plays `first`, and `b` a whole answer.
fn with_fallback(first: Served) -> Rig {
    let rig = rig(json!({ "routes": { "r": { "models": ["ma", "mb"], "idleTimeoutMs": 200 } } }));
    rig.world.serve("a", [first]);
    rig.world.serve("b", [Served::stream(&["two"])]);
    rig
}

fn broken_after_content() -> [(Served, &'static str); 4] {
    let one = Served::events([Served::delta("one")]);
    [
        (one.clone(), "stream_cut"),
        (one.clone().then(Ending::Hang), "ETIMEDOUT"),
        (
            Served::events([Served::delta("one"), json!("{\"choi"), finish("stop"), json!("[DONE]")]),
            "malformed_event",
        ),
        (
            Served::events([Served::delta("one"), json!({ "error": { "code": "server_error" } })]),
            "server_error",
        ),
    ]
}

#[test]
fn events_are_typed_and_tool_calls_come_whole_at_the_end() {
    let call = |function| piece(json!({ "tool_calls": [{ "index": 0, "id": "c", "function": function }] }));
    let rig = with_fallback(Served::events([
        piece(json!({ "reasoning_content": "hm" })),
        Served::delta("so"),
        call(json!({ "name": "f", "arguments": "" })),
        call(json!({ "arguments": "{\"k\":1}" })),
        finish("tool_calls"),
        json!("[DONE]"),
    ]));
    has(
        &json!(rig.stream(json!({ "model": "r" })).0),
        json!([
            { "type": "reasoning", "text": "hm" },
            { "type": "text", "text": "so" },
            { "type": "tool_call_delta", "name": "f" },
            { "type": "tool_call_delta", "text": "{\"k\":1}" },
            { "type": "tool_call", "id": "c", "arguments": { "k": 1 } },
            { "type": "usage" },
            { "type": "finish", "stopReason": "tool_use", "model": "ma", "vendor": "a" },
        ]),
    );
}

#[test]
fn any_line_end_may_be_split_across_chunks() {
    for end in ["\r\n", "\n", "\r"] {
        let mut served = Served::stream(&["a", "b"]);
        let whole: Vec<u8> = served.chunks.iter().flat_map(|(_, bytes)| bytes.clone()).collect();
        let whole = format!(": idle\n\n{}", String::from_utf8(whole).unwrap()).replace('\n', end);
        served.chunks = whole.bytes().map(|byte| (1, vec![byte])).collect();
        let (events, result) = with_fallback(served).stream(json!({ "model": "r" }));
        assert_eq!(
            (column(&json!(events), "type").as_str(), &result["text"]),
            ("text text usage finish", &json!("ab"))
        );
    }
}

#[test]
fn a_failure_before_the_first_content_is_never_seen() {
    let opening = json!({ "id": "from-a", "choices": [{ "index": 0, "delta": { "role": "assistant" } }] });
    let failing = Served::events([opening.clone(), json!({ "error": { "code": "insufficient_quota" } })]);
    for first in [failing, Served::events([opening]).then(Ending::Hang), Served::bytes(200, "<html>"), down()]
    {
        let (events, result) = with_fallback(first.clone()).stream(json!({ "model": "r" }));
        has(
            &json!(events),
            json!([{ "text": "two" }, { "type": "usage" }, { "type": "finish", "model": "mb" }]),
        );
        assert_eq!(column(&result["attempts"], "model"), "ma mb");
        let (wire, _) = proxy(&with_fallback(first), json!({ "model": "r", "stream": true }));
        assert!(wire.contains("two") && wire.ends_with("[DONE]\n\n") && !wire.contains("from-a"), "{wire}");
    }
}

#[test]
fn a_failure_after_content_ends_the_stream_and_nothing_is_spliced_on() {
    for (first, code) in broken_after_content() {
        let rig = with_fallback(first);
        let (events, result) = rig.stream(json!({ "model": "r" }));
        has(&json!(events), json!([{ "text": "one" }, { "type": "error", "error": { "code": code } }]));
        has(&result, json!({ "status": "failed", "incomplete": true, "text": "one" }));
        let (wire, _) = proxy(&rig, json!({ "model": "r", "stream": true }));
        assert!(wire.contains("one") && wire.contains("\"error\"") && !wire.contains("{\"choi\n"), "{wire}");
        assert_eq!(called(&rig), "a a");
    }
}

#[test]
fn reasoning_counts_as_content() {
    let rig = with_fallback(Served::events([piece(json!({ "reasoning_content": "hm" }))]));
    assert_eq!(column(&json!(rig.stream(json!({ "model": "r" })).0), "type"), "reasoning error");
}

#[test]
fn a_restartable_stream_voids_what_came_before_and_goes_on() {
    for (first, _) in broken_after_content() {
        let (events, result) = with_fallback(first).stream(json!({ "model": "r", "restartable": true }));
        assert_eq!(column(&json!(events), "type"), "text restart text usage finish");
        has(&result, json!({ "text": "two", "incomplete": false }));
    }
}

#[test]
fn an_answer_that_is_being_collected_is_discarded_when_it_breaks() {
    for (first, _) in broken_after_content() {
        let rig = rig(
            json!({ "routes": { "r": { "models": ["ma", "mb"], "idleTimeoutMs": 200, "outputType": "number" } } }),
        );
        rig.world.serve("a", [first]);
        rig.world.serve("b", [Served::stream(&["4", "2"])]);
        let (wire, _) = proxy(&rig, json!({ "model": "r", "stream": true }));
        assert!(wire.contains("\"42\"") && !wire.contains("one"), "{wire}");
    }
}

#[test]
fn a_surrogate_pair_split_across_events_arrives_whole() {
    let raw = |text: &str| json!(format!(r#"{{"choices":[{{"index":0,"delta":{{"content":"{text}"}}}}]}}"#));
    let rig = rig(json!({ "models": { "m": { "vendor": "a", "supportsPrefill": true } } }));
    rig.world.serve(
        "a",
        [Served::events([
            raw(r#"[\"\\ud83d"#),
            raw(r"\uD83D"),
            raw(r#"\ude00\"]"#),
            finish("stop"),
            json!("[DONE]"),
        ])],
    );
    for prefill in [json!(null), json!("[")] {
        let request = json!({ "model": "m", "assistantPrefill": prefill });
        assert_eq!(rig.stream(request).1["text"], "[\"\\ud83d😀\"]");
    }
    rig.world.serve(
        "a",
        [Served::events([raw(r#"[\"a\ud83d"#), raw(r#"\ude00\"]"#), finish("stop"), json!("[DONE]")])],
    );
    let (events, result) = rig.stream(json!({ "model": "m", "outputType": "object" }));
    let edits = events
        .iter()
        .filter(|event| event["type"] == "partial_object")
        .map(|event| event["edits"].to_string());
    assert!(edits.collect::<String>().contains('😀'));
    assert_eq!(result["value"], json!(["a😀"]));
}

#[test]
fn a_stream_ends_soon_after_its_last_event_even_if_the_connection_stays_open() {
    let (_, result) =
        with_fallback(Served::stream(&["ok"]).then(Ending::Hang)).stream(json!({ "model": "ma" }));
    has(&result, json!({ "success": true, "durationMs": 250 }));
}

/// Takes what it is given, and never asks for more.
#[derive(Default)]
struct Stalled(String);

impl Sink for Stalled {
    fn framing(&self) -> Framing {
        Framing::JsonArray
    }

    fn write(&mut self, chunk: &str) {
        self.0 += chunk;
    }

    fn poll_ready(&mut self, _context: &mut Context) -> Poll<()> {
        Poll::Pending
    }
}

#[test]
fn a_consumer_that_stops_reading_holds_the_provider_back_and_is_given_up_on() {
    for idle_ms in [0, 200] {
        let (rig, mut sink) = (with_fallback(Served::stream(&["one", "more"])), Stalled::default());
        let result = rig.run_in(
            rig.context(),
            Rig::greeting(json!({ "model": "r", "idleTimeoutMs": idle_ms })),
            Some(&mut sink),
        );
        has(
            &result,
            json!({ "status": "cancelled", "durationMs": 600_000, "attempts": [{ "usage": { "estimated": true } }] }),
        );
        assert!(sink.0.contains("one") && !sink.0.contains("more"), "{}", sink.0);
    }
}

#[test]
fn a_stalled_consumer_neither_opens_a_circuit_nor_delays_a_finished_run() {
    let rig = with_fallback(Served::stream(&["one"]));
    let stall = || {
        rig.run_in(
            rig.context(),
            Rig::greeting(json!({ "model": "r", "timeoutMs": 50 })),
            Some(&mut Stalled::default()),
        )
    };
    (0..4).for_each(|_| assert_eq!(stall()["error"]["bound"], "timeout"));
    let mut burst = Served::stream(&["one"]);
    burst.chunks = vec![(0, burst.chunks.iter().flat_map(|(_, bytes)| bytes.clone()).collect())];
    rig.world.serve("a", [burst]);
    has(&stall(), json!({ "success": true, "durationMs": 0 }));
    assert_eq!(called(&rig), "a a a a a");
}

#[test]
fn a_driver_streams_too() {
    let (events, _) = driven(json!([{ "text": "o" }, { "text": "k", "stopReason": "end_turn" }]))
        .stream(json!({ "model": "mine" }));
    assert_eq!(column(&json!(events), "type"), "text text usage finish");
}
