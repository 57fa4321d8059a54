use std::rc::Rc;

use fairlead::catalog::Offering;
use fairlead::chat::{ErrorClass, StopReason, Usage};
use serde_json::{Value, json};

use super::harness::*;

pub fn gemini() -> Rc<Offering> {
    offering("gemini", "gemini-3-flash")
}

fn vertex() -> Rc<Offering> {
    offering_at(json!({ "protocol": "gemini", "dialect": { "vertex": true } }), "gemini-3-flash", json!({}))
}

fn chunk(parts: Value) -> Value {
    json!({ "responseId": "r1", "candidates": [{ "content": { "role": "model", "parts": parts } }] })
}

fn ended(parts: Value, reason: &str) -> Value {
    let mut last = chunk(parts);
    last["candidates"][0]["finishReason"] = reason.into();
    last
}

pub fn sample_stream() -> Vec<u8> {
    let mut last = ended(json!([{ "text": "" }]), "STOP");
    last["usageMetadata"] = json!({ "promptTokenCount": 9, "candidatesTokenCount": 4 });
    sse(&[
        chunk(json!([{ "text": "check é", "thought": true }])),
        chunk(json!([{ "text": "Looking 😀" }])),
        chunk(
            json!([{ "functionCall": { "name": "stock", "args": { "sku": 1 } }, "thoughtSignature": "c2ln" }]),
        ),
        chunk(json!([{ "functionCall": { "name": "stock", "args": { "sku": 1 } } }])),
        last,
    ])
}

#[test]
fn a_tool_turn_that_ends_in_stop_is_tool_use() {
    let call = json!([{ "functionCall": { "name": "clock" } }]);
    let events = sse(&[chunk(call.clone()), ended(json!([{ "text": "" }]), "STOP")]);
    for reply in [stream(&gemini(), [&events[..]]).reply(), decode(&gemini(), ended(call, "STOP")).unwrap()] {
        assert_eq!(reply.finish.reason, StopReason::ToolUse);
        assert_eq!((reply.parts.len(), &parts(&reply)[0]["arguments"]), (1, &json!({})));
    }
}

#[test]
fn parallel_calls_get_distinct_ids_and_their_results_go_back_in_order() {
    let reply = stream(&gemini(), [&sample_stream()[..]]).reply();
    let ids: Vec<_> = reply.parts.iter().filter_map(|part| Some(&part.as_tool_call()?.id)).collect();
    assert_ne!(ids[0], ids[1]);
    let results =
        json!({ "role": "tool", "content": [tool_result(ids[1], "second"), tool_result(ids[0], "first")] });
    let contents = &replay(&gemini(), &reply, results).body["contents"];
    let call = json!({ "name": "stock", "args": { "sku": 1 } });
    let said = json!([
        { "text": "check é", "thought": true },
        { "text": "Looking 😀" },
        { "functionCall": call, "thoughtSignature": "c2ln" },
        { "functionCall": call },
    ]);
    let result =
        |output| json!({ "functionResponse": { "name": "stock", "response": { "output": output } } });
    assert_eq!(contents[1], json!({ "role": "model", "parts": said }));
    assert_eq!(contents[2], json!({ "role": "user", "parts": [result("first"), result("second")] }));
}

#[test]
fn a_call_from_elsewhere_gets_the_stand_in_signature_and_no_id_on_vertex() {
    let calls = json!([tool_call("a", "stock"), tool_call("b", "stock")]);
    let request = json!({ "messages": [{ "role": "assistant", "content": calls }] });
    let sent = |offering| encode(&offering, request.clone()).body["contents"][0]["parts"].clone();
    assert_eq!(sent(gemini())[0]["thoughtSignature"], "skip_thought_signature_validator");
    assert_eq!(sent(gemini())[1], json!({ "functionCall": { "id": "b", "name": "stock", "args": {} } }));
    assert_eq!(sent(vertex())[1], json!({ "functionCall": { "name": "stock", "args": {} } }));
    assert_eq!(sent(offering("gemini", "gemini-2.5-flash"))[0]["thoughtSignature"], Value::Null);
}

#[test]
fn a_result_without_its_call_is_refused() {
    let request = json!({ "messages": [{ "role": "tool", "content": [tool_result("lost", "x")] }] });
    let error = send(call(&gemini(), request)).err().unwrap();
    assert_eq!(error.message, "tool result `lost` answers no earlier tool call");
}

#[test]
fn signatures_return_on_text_images_and_code() {
    let said = json!([
        { "executableCode": { "code": "1" }, "thoughtSignature": "YQ==" },
        { "inlineData": { "data": "AAAA", "mimeType": "image/png" }, "thoughtSignature": "Yg==" },
        { "text": "", "thoughtSignature": "Yw==" },
        { "text": "done", "thoughtSignature": "ZA==" },
    ]);
    let reply = decode(&gemini(), ended(said.clone(), "STOP")).unwrap();
    let next = json!({ "role": "user", "content": "more" });
    assert_eq!(replay(&gemini(), &reply, next).body["contents"][1]["parts"], said);

    let trailing = sse(&[
        chunk(json!([{ "text": "a" }])),
        ended(json!([{ "text": "", "thoughtSignature": "YQ==" }]), "STOP"),
    ]);
    let streamed = stream(&gemini(), [&trailing[..]]).reply();
    assert_eq!(parts(&streamed), json!([{ "type": "text", "text": "a", "signature": "YQ==" }]));
}

#[test]
fn media_goes_inline_or_by_uri_and_inside_results_where_the_model_takes_it() {
    let messages = json!([
        { "role": "user", "content": [{ "type": "video", "url": "gs://b/clip.MP4?v=1" }] },
        { "role": "assistant", "content": [tool_call("a", "look")] },
        { "role": "tool", "content": [tool_result("a", json!([png()]))] },
    ]);
    let contents = |offering| encode(&offering, json!({ "messages": messages })).body["contents"].clone();
    let inline = json!({ "inlineData": { "data": "AAAA", "mimeType": "image/png" } });
    let new = contents(gemini());
    assert_eq!(
        new[0]["parts"][0]["fileData"],
        json!({ "fileUri": "gs://b/clip.MP4?v=1", "mimeType": "video/mp4" })
    );
    assert_eq!(new[2]["parts"][0]["functionResponse"]["parts"], json!([inline]));
    assert_eq!(contents(offering("gemini", "gemini-2.5-flash"))[2]["parts"][1], inline);
}

#[test]
fn effort_is_a_level_or_a_budget_by_model() {
    let shown = |level| json!({ "includeThoughts": true, "thinkingLevel": level });
    for (model, request, config, dropped) in [
        ("gemini-3-flash", json!({}), Value::Null, 0),
        ("gemini-3-flash", json!({ "effort": "medium" }), shown("MEDIUM"), 0),
        ("gemini-3-flash", json!({ "effort": "max" }), shown("HIGH"), 0),
        ("gemini-3-flash", json!({ "thinkingMode": "on" }), json!({ "includeThoughts": true }), 0),
        ("gemini-3-flash", json!({ "thinkingMode": "off" }), json!({ "thinkingLevel": "MINIMAL" }), 1),
        ("gemini-3-pro", json!({ "effort": "none" }), json!({ "thinkingLevel": "LOW" }), 1),
        (
            "gemini-2.5-flash",
            json!({ "effort": "low" }),
            json!({ "includeThoughts": true, "thinkingBudget": 1024 }),
            0,
        ),
        ("gemini-2.5-flash", json!({ "thinkingMode": "off" }), json!({ "thinkingBudget": 0 }), 0),
        ("gemini-2.5-pro", json!({ "effort": "none" }), json!({ "thinkingBudget": 128 }), 1),
        ("gemini-2.5-pro", json!({ "thinking": { "thinkingBudget": 7 } }), json!({ "thinkingBudget": 7 }), 0),
    ] {
        let sent = encode(&offering("gemini", model), request.clone());
        assert_eq!(sent.body["generationConfig"]["thinkingConfig"], config, "{model} {request}");
        assert_eq!(sent.dropped, ["thinking"][..dropped], "{model} {request}");
    }
}

#[test]
fn a_schema_is_narrowed_and_what_it_loses_is_described() {
    let schema = json!({
        "$schema": "x",
        "properties": { "pattern": { "const": 1 }, "b": { "$ref": "#/definitions/b", "description": "d" } },
        "definitions": { "b": { "type": "string", "minLength": 1 } },
    });
    let sent = encode(&gemini(), json!({ "schema": schema }));
    let narrowed = json!({
        "type": "object",
        "properties": { "pattern": { "enum": [1] }, "b": { "anyOf": [{ "$ref": "#/$defs/b" }], "description": "d" } },
        "$defs": { "b": { "type": "string", "description": "{minLength: 1}" } },
    });
    let config = json!({ "responseMimeType": "application/json", "responseJsonSchema": narrowed });
    assert_eq!(sent.body["generationConfig"], config);
    assert!(sent.dropped.is_empty());
}

#[test]
fn what_gemini_lacks_is_reported() {
    let content = json!([{ "type": "text", "text": "hi", "cache": "5m" }, { "type": "native", "protocol": "anthropic", "block": {} }]);
    let request = json!({
        "messages": [{ "role": "user", "content": content }],
        "tools": [{ "name": "t" }],
        "parallel": false,
        "minP": 0.1,
    });
    assert_eq!(
        encode(&gemini(), request).dropped,
        ["cache", "anthropic content", "parallel_tool_calls", "min_p"]
    );
}

#[test]
fn a_model_name_stays_one_path_segment() {
    let path = |name| encode(&offering("gemini", name), json!({})).path;
    assert_eq!(path("models/gemini-3@001"), "/models/gemini-3@001:generateContent");
    assert_eq!(path("tunedModels/mine"), "/tunedModels/mine:generateContent");
    assert_eq!(path("a/b:c"), "/models/a%2Fb%3Ac:generateContent");
}

#[test]
fn cached_input_is_counted_once_and_thoughts_are_output() {
    let mut body = ended(json!([{ "text": "a" }]), "STOP");
    body["candidates"][0]["groundingMetadata"] = json!({ "webSearchQueries": ["a", "b"] });
    body["usageMetadata"] = json!({
        "promptTokenCount": 1100,
        "cachedContentTokenCount": 1000,
        "toolUsePromptTokenCount": 7,
        "candidatesTokenCount": 20,
        "thoughtsTokenCount": 30,
        "trafficType": "ON_DEMAND_FLEX",
    });
    let metering = decode(&gemini(), &body).unwrap().metering;
    let usage =
        Usage { cache_read_tokens: 1000, reasoning_tokens: Some(30), searches: 2, ..Usage::tokens(107, 50) };
    assert_eq!((metering.usage, metering.output_pending), (Some(usage), false));
    assert_eq!(metering.service_tier.unwrap(), "flex");

    body["usageMetadata"] = json!({ "promptTokenCount": 5 });
    assert!(decode(&gemini(), &body).unwrap().metering.output_pending);
    body["usageMetadata"] = json!({});
    assert_eq!(decode(&gemini(), &body).unwrap().metering.usage, None);
}

#[test]
fn usage_that_trails_the_finish_reason_is_read() {
    let usage = json!({ "usageMetadata": { "promptTokenCount": 3, "candidatesTokenCount": 2 } });
    let events = sse(&[ended(json!([{ "text": "a" }]), "STOP"), usage]);
    assert_eq!(stream(&gemini(), [&events[..]]).reply().metering.usage, Some(Usage::tokens(3, 2)));
}

#[test]
fn blocks_are_refusals_and_failures_are_errors() {
    for word in
        ["SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"]
    {
        let finish = decode(&gemini(), ended(json!([]), word)).unwrap().finish;
        assert_eq!(finish.refusal.unwrap().category.unwrap(), word.to_lowercase());
    }
    let blocked = decode(&gemini(), json!({ "promptFeedback": { "blockReason": "OTHER" } })).unwrap();
    assert_eq!(blocked.finish.reason, StopReason::Refusal);
    for word in ["MALFORMED_FUNCTION_CALL", "MISSING_THOUGHT_SIGNATURE", "TOO_MANY_TOOL_CALLS"] {
        let error = decode(&gemini(), ended(json!([]), word)).unwrap_err();
        assert_eq!((error.class, error.code.as_deref()), (ErrorClass::Unknown, Some(word)));
    }
    assert_eq!(decode(&gemini(), json!({ "candidates": [] })).unwrap_err().class, ErrorClass::Server);
}

#[test]
fn an_unfinished_answer_is_truncated_and_resumes_when_sent_back() {
    let mut body = ended(json!([{ "text": "half" }]), "CONTINUATION");
    body["candidates"][0]["continuationToken"] = "dG9r".into();
    let reply = decode(&gemini(), body).unwrap();
    assert!(reply.finish.reason.is_truncation());
    let messages =
        json!([{ "role": "user", "content": "hi" }, { "role": "assistant", "content": reply.parts }]);
    let sent = encode(&gemini(), json!({ "messages": messages })).body;
    assert_eq!(sent["continuationToken"], "dG9r");
    assert_eq!(sent["contents"], json!([{ "role": "user", "parts": [{ "text": "hi" }] }]));
    let moved_on = replay(&gemini(), &reply, json!({ "role": "user", "content": "next" }));
    assert!(!moved_on.text.contains("dG9r"));
}

#[test]
fn a_bare_error_inside_a_stream_keeps_its_class_and_delay() {
    let error = json!({ "error": { "code": 429, "message": "slow", "details": [{ "retryDelay": "37s" }] } });
    let bare = serde_json::to_vec_pretty(&error).unwrap();
    let error = stream(&gemini(), [&sse(&[chunk(json!([{ "text": "a" }]))])[..], &bare]).error.unwrap();
    assert_eq!((error.class, error.retry_after_ms), (ErrorClass::RateLimit, Some(37_000)));
}

#[test]
fn tokens_are_counted_in_each_platforms_own_form() {
    let count = |offering| exchange(&offering).encode_count().unwrap().unwrap();
    let request = r#""contents":[{"role":"user","parts":[{"text":"hi"}]}],"generationConfig":{}"#;
    assert_eq!(count(gemini()).path, "/models/gemini-3-flash:countTokens");
    assert_eq!(
        count(gemini()).body,
        format!(r#"{{"generateContentRequest":{{{request},"model":"models/gemini-3-flash"}}}}"#)
    );
    assert_eq!(count(vertex()).body, format!("{{{request}}}"));
}
