use std::rc::Rc;

use fairlead::catalog::Offering;
use fairlead::chat::{ErrorClass, StopReason, Usage};
use serde_json::{Value, json};

use super::harness::*;

pub fn openai() -> Rc<Offering> {
    offering("openai-responses", "gpt-6-test")
}

fn event(name: &str, mut fields: Value) -> Value {
    fields["type"] = format!("response.{name}").into();
    fields
}

fn sample_response() -> Value {
    let summary = |text| json!({ "type": "summary_text", "text": text });
    let call = |id, arguments| json!({ "type": "function_call", "call_id": id, "name": "stock", "arguments": arguments });
    json!({
        "id": "resp_1",
        "status": "completed",
        "service_tier": "flex",
        "output": [
            { "type": "reasoning", "summary": [summary("one"), summary("two é")], "encrypted_content": "ZW5j" },
            { "type": "web_search_call", "id": "ws_1" },
            { "type": "reasoning", "summary": [], "encrypted_content": "bW9yZQ==" },
            { "type": "message", "content": [{ "type": "output_text", "text": "Looking 😀" }] },
            call("a", "{\"sku\":1}"),
            call("b", "{}"),
        ],
        "usage": {
            "input_tokens": 1150,
            "input_tokens_details": {
                "cached_tokens": 1000,
                "cache_write_tokens": 50,
                "cache_write_tokens_details": { "ttl_12h_tokens": 30 },
            },
            "output_tokens": 20,
            "output_tokens_details": { "reasoning_tokens": 8 },
        },
    })
}

pub fn sample_stream() -> Vec<u8> {
    let response = sample_response();
    let item = |name, at: usize| event(name, json!({ "output_index": at, "item": response["output"][at] }));
    sse(&[
        event("created", json!({ "response": { "id": "resp_1" } })),
        event("reasoning_summary_text.delta", json!({ "summary_index": 0, "delta": "one" })),
        event("reasoning_summary_text.delta", json!({ "summary_index": 1, "delta": "two é" })),
        item("output_item.done", 0),
        item("output_item.done", 1),
        item("output_item.done", 2),
        event("output_text.delta", json!({ "delta": "Looking 😀" })),
        item("output_item.done", 3),
        item("output_item.added", 4),
        item("output_item.added", 5),
        event("function_call_arguments.delta", json!({ "output_index": 4, "delta": "{\"sku\":" })),
        item("output_item.done", 5),
        event("function_call_arguments.delta", json!({ "output_index": 4, "delta": "1}" })),
        item("output_item.done", 4),
        event("completed", json!({ "response": response })),
    ])
}

#[test]
fn a_reply_reads_the_same_whole_streamed_and_from_the_last_event_alone() {
    let reply = decode(&openai(), sample_response()).unwrap();
    let streamed = stream(&openai(), [&sample_stream()[..]]);
    assert_eq!(streamed.reply(), reply);
    assert_eq!(streamed.frames, String::from_utf8(sample_stream()).unwrap().replace('\r', ""));
    let last = sse(&[event("completed", json!({ "response": sample_response() }))]);
    assert_eq!(stream(&openai(), [&last[..]]).reply().parts, reply.parts);

    let cached = Usage {
        cache_read_tokens: 1000,
        cache_write_tokens: 50,
        long_cache_write_tokens: 30,
        ..Usage::tokens(100, 20)
    };
    assert_eq!(reply.metering.usage, Some(Usage { reasoning_tokens: Some(8), searches: 1, ..cached }));
    assert_eq!(
        (reply.finish.reason, reply.metering.service_tier.unwrap()),
        (StopReason::ToolUse, "flex".into())
    );
}

#[test]
fn reasoning_is_replayed_encrypted_and_nothing_is_stored() {
    let reply = decode(&openai(), sample_response()).unwrap();
    let body = replay(&openai(), &reply, json!({ "role": "tool", "content": [tool_result("a", "7")] })).body;
    let output = &sample_response()["output"];
    let input = json!([
        { "role": "user", "content": "hi" },
        { "type": "reasoning", "summary": [{ "type": "summary_text", "text": "one\n\ntwo é" }], "encrypted_content": "ZW5j" },
        output[1],
        output[2],
        { "type": "message", "role": "assistant", "content": "Looking 😀" },
        output[4],
        output[5],
        { "type": "function_call_output", "call_id": "a", "output": "7" },
    ]);
    assert_eq!(body["input"], input);
    assert_eq!((&body["store"], &body["include"]), (&json!(false), &json!(["reasoning.encrypted_content"])));
    assert_eq!(body["tools"][0]["strict"], false);
}

#[test]
fn a_model_that_never_reasons_is_not_asked_for_reasoning() {
    let plain = offering_at(json!({ "protocol": "openai-responses" }), "gpt-4.1", json!({ "efforts": [] }));
    let expected =
        json!({ "model": "gpt-4.1", "input": [{ "role": "user", "content": "hi" }], "store": false });
    assert_eq!(encode(&plain, json!({})).body, expected);
}

#[test]
fn cache_markers_become_breakpoints_where_the_model_takes_them() {
    let request = json!({ "messages": [{ "role": "system", "content": [{ "type": "text", "text": "a", "cache": "1h" }] }] });
    let marked = json!([{ "type": "input_text", "text": "a", "prompt_cache_breakpoint": { "mode": "explicit", "ttl": "12h" } }]);
    assert_eq!(encode(&openai(), request.clone()).body["input"][0]["content"], marked);
    let older = encode(&offering("openai-responses", "gpt-5.4"), request);
    assert_eq!((&older.body["input"][0]["content"], older.dropped), (&json!("a"), vec!["cache".to_owned()]));
}

#[test]
fn what_responses_lacks_is_reported_or_refused() {
    let sent =
        encode(&openai(), json!({ "stopSequences": ["x"], "seed": 1, "topK": 2, "presencePenalty": 0 }));
    assert_eq!(sent.dropped, ["stop", "top_k", "seed"]);
    let video = json!({ "messages": [{ "role": "user", "content": [{ "type": "video", "url": "https://x.test/v" }] }] });
    assert_eq!(send(call(&openai(), video)).err().unwrap().code.as_deref(), Some("unsupported_by_protocol"));
}

#[test]
fn refusals_filters_and_truncation_are_told_apart() {
    let refusal = json!([{ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] }]);
    let reply = decode(&openai(), json!({ "status": "completed", "output": refusal })).unwrap();
    assert_eq!((reply.parts.len(), reply.finish.refusal.unwrap().explanation.unwrap()), (0, "No.".into()));
    for (reason, expected) in [
        ("content_filter", StopReason::Refusal),
        ("max_output_tokens", StopReason::MaxTokens),
        ("reasoning_deadline_exceeded", StopReason::MaxTokens),
    ] {
        let body =
            json!({ "status": "incomplete", "incomplete_details": { "reason": reason }, "output": [] });
        assert_eq!(decode(&openai(), body).unwrap().finish.reason, expected);
    }
}

#[test]
fn errors_are_read_flat_nested_and_from_a_failed_response_with_its_usage() {
    let error = json!({ "code": "rate_limit_exceeded", "message": "slow" });
    let failed =
        json!({ "status": "failed", "error": error, "usage": { "input_tokens": 3, "output_tokens": 1 } });
    for (failure, usage) in [
        (json!({ "type": "error", "code": "rate_limit_exceeded", "message": "slow" }), None),
        (json!({ "type": "error", "error": error }), None),
        (event("failed", json!({ "response": failed })), Some(Usage::tokens(3, 1))),
    ] {
        let streamed = stream(&openai(), [&sse(&[failure])[..]]);
        assert_eq!((streamed.reply().metering.usage, streamed.frames.as_str()), (usage, ""));
        assert_eq!(streamed.error.unwrap().class, ErrorClass::RateLimit);
    }
}

#[test]
fn calls_are_matched_by_id_where_a_server_does_not_number_them() {
    let item =
        |id| json!({ "item": { "type": "function_call", "call_id": id, "name": "t", "arguments": "" } });
    let events = sse(&[
        event("output_item.added", item("a")),
        event("output_item.added", item("b")),
        event("function_call_arguments.delta", json!({ "item_id": "a", "delta": "{\"x\":1}" })),
        event("output_item.done", item("a")),
        event("output_item.done", item("b")),
        event("completed", json!({ "response": {} })),
    ]);
    let calls = parts(&stream(&openai(), [&events[..]]).reply());
    assert_eq!(
        [&calls[0]["arguments"], &calls[1]["arguments"], &calls[2]],
        [&json!({ "x": 1 }), &json!({}), &Value::Null]
    );
}
