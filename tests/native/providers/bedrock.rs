use std::rc::Rc;

use fairlead::catalog::Offering;
use fairlead::chat::{ErrorClass, StopReason, Usage};
use serde_json::{Value, json};

use super::harness::*;
use crate::support::bedrock_frame as frame;

pub fn claude() -> Rc<Offering> {
    offering("bedrock", "us.anthropic.claude-test-v1:0")
}

fn llama() -> Rc<Offering> {
    offering("bedrock", "meta.llama-test")
}

pub fn event(name: &str, payload: &str) -> Vec<u8> {
    frame(b"\x01a\x00\x01b\x04\0\0\0\x07", &[(":event-type", name), (":message-type", "event")], payload)
}

fn events(list: &[(&str, Value)]) -> Vec<u8> {
    list.iter().flat_map(|(name, payload)| event(name, &payload.to_string())).collect()
}

fn start(index: u32, start: Value) -> (&'static str, Value) {
    ("contentBlockStart", json!({ "contentBlockIndex": index, "start": start }))
}

fn delta(index: u32, delta: Value) -> (&'static str, Value) {
    ("contentBlockDelta", json!({ "contentBlockIndex": index, "delta": delta }))
}

fn stop(index: u32) -> (&'static str, Value) {
    ("contentBlockStop", json!({ "contentBlockIndex": index }))
}

fn sample_usage() -> Value {
    json!({
        "inputTokens": 100,
        "outputTokens": 20,
        "cacheReadInputTokens": 1000,
        "cacheWriteInputTokens": 50,
        "cacheDetails": [{ "ttl": "1h", "inputTokens": 30 }, { "ttl": "5m", "inputTokens": 20 }],
    })
}

pub fn sample_events() -> Vec<(&'static str, Value)> {
    vec![
        ("messageStart", json!({ "role": "assistant" })),
        delta(0, json!({ "reasoningContent": { "text": "check é" } })),
        delta(0, json!({ "reasoningContent": { "signature": "c2" } })),
        delta(0, json!({ "reasoningContent": { "signature": "ln" } })),
        stop(0),
        delta(1, json!({ "reasoningContent": { "redactedContent": "aGlk" } })),
        stop(1),
        start(2, json!({ "toolUse": { "toolUseId": "s", "name": "web", "type": "server_tool_use" } })),
        delta(2, json!({ "toolUse": { "input": "{\"q\":1}" } })),
        stop(2),
        start(3, json!({ "toolResult": { "toolUseId": "s" } })),
        delta(3, json!({ "toolResult": [{ "text": "found" }] })),
        stop(3),
        delta(4, json!({ "text": "Looking 😀" })),
        stop(4),
        start(5, json!({ "toolUse": { "toolUseId": "a", "name": "stock" } })),
        start(6, json!({ "toolUse": { "toolUseId": "b", "name": "stock" } })),
        delta(5, json!({ "toolUse": { "input": "{\"sku\":" } })),
        stop(6),
        delta(5, json!({ "toolUse": { "input": "1}" } })),
        stop(5),
        ("messageStop", json!({ "stopReason": "tool_use" })),
        ("metadata", json!({ "usage": sample_usage() })),
    ]
}

pub fn sample_stream() -> Vec<u8> {
    events(&sample_events())
}

fn whole(content: Value, reason: &str) -> Value {
    json!({ "output": { "message": { "content": content } }, "stopReason": reason, "usage": sample_usage() })
}

#[test]
fn a_reply_reads_the_same_whole_and_streamed_and_goes_back_unchanged() {
    let content = json!([
        { "reasoningContent": { "reasoningText": { "text": "check é", "signature": "c2ln" } } },
        { "reasoningContent": { "redactedContent": "aGlk" } },
        { "toolUse": { "toolUseId": "s", "name": "web", "type": "server_tool_use", "input": { "q": 1 } } },
        { "toolResult": { "toolUseId": "s", "content": [{ "text": "found" }] } },
        { "text": "Looking 😀" },
        { "toolUse": { "toolUseId": "a", "name": "stock", "input": { "sku": 1 } } },
        { "toolUse": { "toolUseId": "b", "name": "stock", "input": {} } },
    ]);
    let reply = decode(&claude(), whole(content.clone(), "tool_use")).unwrap();
    assert_eq!(stream(&claude(), [&sample_stream()[..]]).reply(), reply);
    let usage = Usage {
        cache_read_tokens: 1000,
        cache_write_tokens: 50,
        long_cache_write_tokens: 30,
        ..Usage::tokens(100, 20)
    };
    assert_eq!(reply.metering.usage, Some(usage));
    let sent = replay(&claude(), &reply, json!({ "role": "tool", "content": [tool_result("a", "7")] }));
    assert_eq!(sent.body["messages"][1]["content"], content);
    assert_eq!(sent.path, "/model/us.anthropic.claude-test-v1%3A0/converse");
}

#[test]
fn turns_alternate_with_results_first_and_no_blank_text() {
    let messages = json!([
        { "role": "user", "content": "a" },
        { "role": "assistant", "content": " \n" },
        { "role": "system", "content": "rules" },
        { "role": "user", "content": "b" },
        { "role": "assistant", "content": [{ "type": "reasoning", "text": "unsigned" }, tool_call("c", "t")] },
        { "role": "user", "content": "d" },
        { "role": "tool", "content": [{ "type": "tool_result", "toolCallId": "c", "content": "no", "isError": true }] },
    ]);
    let body = encode(&claude(), json!({ "messages": messages, "tools": [{ "name": "t" }] })).body;
    let result =
        json!({ "toolResult": { "toolUseId": "c", "status": "error", "content": [{ "text": "no" }] } });
    let expected = json!([
        { "role": "user", "content": [{ "text": "a" }, { "text": "b" }] },
        { "role": "assistant", "content": [{ "toolUse": { "toolUseId": "c", "name": "t", "input": {} } }] },
        { "role": "user", "content": [result, { "text": "d" }] },
    ]);
    assert_eq!((&body["system"], &body["messages"]), (&json!([{ "text": "rules" }]), &expected));
}

fn tool_history(id: &str) -> Value {
    json!([{ "role": "assistant", "content": [tool_call(id, "t")] }, { "role": "tool", "content": [tool_result(id, "7")] }])
}

#[test]
fn without_tools_to_offer_earlier_calls_are_told_as_text() {
    let sent = encode(
        &claude(),
        json!({ "messages": tool_history("c"), "tools": [{ "name": "t" }], "toolChoice": "none" }),
    );
    assert_eq!(sent.body["toolConfig"], Value::Null);
    assert_eq!(sent.body["messages"][0]["content"], json!([{ "text": "[Tool call c: t] {}" }]));
    assert_eq!(sent.body["messages"][1]["content"], json!([{ "text": "[Tool result c] 7" }]));
    assert_eq!(sent.dropped, ["tool blocks (sent as text)"]);
}

#[test]
fn mistral_gets_matching_ids_of_nine_characters() {
    let request = json!({ "messages": tool_history("call_long_id"), "tools": [{ "name": "t" }] });
    let messages = &encode(&offering("bedrock", "mistral.large"), request).body["messages"];
    let id = &messages[0]["content"][0]["toolUse"]["toolUseId"];
    assert_eq!((id.as_str().unwrap().len(), id), (9, &messages[1]["content"][0]["toolResult"]["toolUseId"]));
}

#[test]
fn cache_points_go_only_to_models_that_take_them() {
    let request = json!({
        "messages": [{ "role": "user", "content": [{ "type": "text", "text": "a", "cache": "1h" }] }],
        "tools": [{ "name": "t", "cache": "5m" }],
    });
    let body = encode(&claude(), request.clone()).body;
    assert_eq!(
        body["messages"][0]["content"][1],
        json!({ "cachePoint": { "type": "default", "ttl": "1h" } })
    );
    assert_eq!(body["toolConfig"]["tools"][1], json!({ "cachePoint": { "type": "default" } }));
    let sent = encode(&llama(), request);
    assert_eq!((sent.text.contains("cachePoint"), sent.dropped), (false, vec!["cache".to_owned()]));
}

#[test]
fn documents_get_distinct_legal_names_and_web_urls_are_refused() {
    let pdf =
        json!({ "type": "file", "data": "AAAA", "mimeType": "application/pdf", "name": "Q3  report/é.pdf" });
    let clip = json!({ "type": "video", "url": "s3://b/clip.mov" });
    let body =
        encode(&claude(), json!({ "messages": [{ "role": "user", "content": [pdf, pdf, clip] }] })).body;
    let content = &body["messages"][0]["content"];
    assert_eq!([0, 1].map(|at| &content[at]["document"]["name"]), ["Q3 report pdf (1)", "Q3 report pdf (2)"]);
    assert_eq!(
        content[2]["video"],
        json!({ "format": "mov", "source": { "s3Location": { "uri": "s3://b/clip.mov" } } })
    );

    let linked = json!({ "messages": [{ "role": "user", "content": [{ "type": "image", "url": "https://x.test/a.png" }] }] });
    assert_eq!(send(call(&claude(), linked)).err().unwrap().code.as_deref(), Some("unsupported_by_protocol"));
}

#[test]
fn effort_is_said_in_each_makers_words() {
    let nova = json!({ "reasoningConfig": { "type": "enabled", "maxReasoningEffort": "high" } });
    for (model, own, effort) in [
        ("anthropic.claude-test", json!({ "thinking": { "type": "adaptive" } }), json!("max")),
        ("amazon.nova-2-test", nova, Value::Null),
        ("openai.gpt-oss-test", json!({ "reasoning_effort": "high" }), Value::Null),
        ("openai.gpt-test", json!({ "reasoning": { "effort": "max" } }), Value::Null),
    ] {
        let body = encode(&offering("bedrock", model), json!({ "effort": "max", "thinkingMode": "on" })).body;
        assert_eq!((&body["additionalModelRequestFields"], &body["outputConfig"]["effort"]), (&own, &effort));
    }
    assert_eq!(encode(&llama(), json!({ "thinkingMode": "off" })).dropped, ["thinking"]);
    let profile = offering_at(
        json!({ "protocol": "bedrock" }),
        "arn:aws:bedrock:profile/x1",
        json!({ "thinkingTypes": ["adaptive"] }),
    );
    let body = encode(&profile, json!({ "thinkingMode": "on" })).body;
    assert_eq!(body["additionalModelRequestFields"]["thinking"]["type"], "adaptive");
}

#[test]
fn what_converse_lacks_goes_to_the_model_or_is_reported() {
    let request = json!({
        "tools": [{ "name": "t" }],
        "toolChoice": "required",
        "parallel": false,
        "topK": 4,
        "seed": 1,
        "responseFormat": "json",
        "metadata": { "user": "{\"id\":1}" },
    });
    let sent = encode(&claude(), request.clone());
    let own = json!({ "tool_choice": { "type": "any", "disable_parallel_tool_use": true }, "top_k": 4 });
    assert_eq!(sent.body["additionalModelRequestFields"], own);
    assert_eq!(sent.dropped, ["seed", "response_format", "metadata"]);
    assert_eq!(encode(&llama(), request).dropped[..2], ["parallel_tool_calls", "top_k"]);
}

#[test]
fn stop_reasons_are_mapped() {
    let finish = |reason| decode(&claude(), whole(json!([]), reason)).map(|reply| reply.finish);
    assert_eq!(
        finish("guardrail_intervened").unwrap().refusal.unwrap().category.unwrap(),
        "guardrail_intervened"
    );
    assert_eq!(finish("content_filtered").unwrap().reason, StopReason::Refusal);
    assert!(finish("model_context_window_exceeded").unwrap().reason.is_truncation());
    assert_eq!(finish("malformed_tool_use").unwrap_err().class, ErrorClass::Unknown);
    assert_eq!(decode(&claude(), "{}").unwrap_err().class, ErrorClass::Server);
}

#[test]
fn exceptions_inside_a_stream_are_classified() {
    for (name, class) in [
        ("throttlingException", ErrorClass::RateLimit),
        ("validationException", ErrorClass::InvalidRequest),
        ("modelStreamErrorException", ErrorClass::Server),
        ("internalServerException", ErrorClass::Server),
        ("serviceUnavailableException", ErrorClass::Unavailable),
    ] {
        let bytes =
            frame(&[], &[(":message-type", "exception"), (":exception-type", name)], r#"{"message":"no"}"#);
        let error = stream(&claude(), [&bytes[..]]).error.unwrap();
        assert_eq!((error.class, error.message.as_str()), (class, "no"), "{name}");
    }
    let unmodelled =
        frame(&[], &[(":message-type", "error"), (":error-code", "X"), (":error-message", "broke")], "");
    assert_eq!(stream(&claude(), [&unmodelled[..]]).error.unwrap().message, "broke");
}

#[test]
fn every_flipped_bit_is_caught_by_a_checksum() {
    let bytes = event("messageStop", r#"{"stopReason":"end_turn"}"#);
    assert_eq!(stream(&claude(), [&bytes[..]]).error, None);
    let offering = claude();
    for bit in 0..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let streamed = stream(&offering, [&damaged[..]]);
        assert_eq!(
            (streamed.deltas.len(), streamed.error.unwrap().class),
            (0, ErrorClass::Server),
            "bit {bit}"
        );
    }
}

#[test]
fn an_oversized_frame_is_refused_from_its_prelude() {
    let mut prelude = [17u32 << 20, 0].map(u32::to_be_bytes).concat();
    prelude.extend(crc32fast::hash(&prelude).to_be_bytes());
    assert!(stream(&claude(), [&prelude[..]]).error.unwrap().message.contains("larger than 16 MiB"));
}
