use fairlead::chat::ErrorClass;
use fairlead::wire::ChatCall;

use super::harness::*;

fn with(model: &str, parameters: Value) -> ChatCall {
    ChatCall { parameters: decoded(parameters), ..neutral(model, json!({})) }
}

fn with_schema(model: &str, schema: Value) -> ChatCall {
    ChatCall { schema: Some(decoded(schema)), ..neutral(model, json!({})) }
}

fn tool_turn() -> Value {
    let call = |id| json!({"type": "tool_call", "id": id, "name": "f", "arguments": {"n": 1}});
    let result = |id, content| json!({"role": "tool", "content": [{"type": "tool_result", "toolCallId": id, "content": content}]});
    json!({
        "tools": [{"name": "f", "description": "d", "parameters": {"type": "object"}}],
        "toolChoice": "required",
        "parallel": false,
        "messages": [
            {"role": "system", "content": "be brief"},
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": [call("a"), call("b")]},
            result("a", json!([{"type": "image", "data": "QUJD", "mimeType": "image/png"}])),
            result("b", json!("2")),
        ],
    })
}

#[test]
fn what_is_unset_is_not_sent() {
    let encoded = exchange(neutral("openai/m", json!({}))).encode().unwrap();
    assert_eq!((&*encoded.path, parsed(&encoded.body)), ("/chat/completions", asking(json!({}))));
    assert_eq!(
        sent(with("openai/m", json!({"responseFormat": "any", "stopSequences": []}))),
        asking(json!({}))
    );
}

#[test]
fn parameters_go_under_openais_names_and_zero_is_a_value() {
    let parameters = json!({"temperature": 0, "logprobs": false, "maxTokens": 5, "stopSequences": ["x"], "effort": "high", "responseFormat": "json"});
    let fields = json!({"temperature": 0, "logprobs": false, "max_completion_tokens": 5, "stop": ["x"], "reasoning_effort": "high", "response_format": {"type": "json_object"}});
    assert_eq!(sent(with("openai/m", parameters)), asking(fields));
    let verbatim =
        json!({"responseFormat": "model_specific", "modelSpecificResponseFormat": {"type": "regex"}});
    assert_eq!(sent(with("lab/m", verbatim))["response_format"], json!({"type": "regex"}));
}

#[test]
fn the_limit_is_spelled_by_the_vendor_and_never_by_the_model() {
    assert_eq!(sent(with("ollama/gpt-5", json!({"maxTokens": 5})))["max_tokens"], 5);
    assert_eq!(sent(with("lab/gpt-3.5-turbo", json!({"maxTokens": 5})))["max_completion_tokens"], 5);
}

#[test]
fn anthropic_always_gets_a_limit() {
    assert_eq!(sent(with("anthropic/m", json!({})))["max_tokens"], 8192);
    let offering = offering("anthropic/m", json!({"maxOutputTokens": 64000}));
    let mut exchange = exchange(ChatCall { offering, ..with("anthropic/m", json!({})) });
    assert_eq!(
        (exchange.max_tokens(), &next_body(&mut exchange)["max_tokens"]),
        (Some(64000), &json!(64000))
    );
}

#[test]
fn sampling_selects_the_anthropic_version_that_takes_it() {
    let version =
        |parameters| exchange(with("anthropic/m", parameters)).encode().unwrap().headers[0].1.clone();
    assert_eq!((&*version(json!({})), &*version(json!({"topK": 3}))), ("2026-10-21", "2023-06-01"));
}

#[test]
fn what_a_vendor_or_model_rejects_is_left_out_and_reported() {
    assert_eq!(dropped(with("openai/m", json!({"topK": 3}))), ["top_k"]);
    assert_eq!(dropped(with("vllm/m", json!({"topK": 3}))), [""; 0]);
    assert_eq!(
        dropped(with("anthropic/m", json!({"seed": 1, "responseFormat": "json"}))),
        ["response_format", "seed"]
    );
    let call = || ChatCall {
        offering: offering("anthropic/m", json!({"supportsSampling": false})),
        ..with("anthropic/m", json!({"temperature": 1, "topP": 1}))
    };
    assert_eq!(
        (sent(call()).get("temperature"), dropped(call())),
        (None, vec!["temperature".into(), "top_p".into()])
    );
}

#[test]
fn a_tool_turn_in_chat_completions() {
    let call =
        |id| json!({"id": id, "type": "function", "function": {"name": "f", "arguments": "{\"n\":1}"}});
    let expected = json!({
        "model": "m",
        "messages": [
            {"role": "system", "content": "be brief"},
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": null, "tool_calls": [call("a"), call("b")]},
            {"role": "tool", "tool_call_id": "a", "content": ""},
            {"role": "tool", "tool_call_id": "b", "content": "2"},
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}]},
        ],
        "tools": [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {"type": "object"}}}],
        "tool_choice": "required",
        "parallel_tool_calls": false,
    });
    assert_eq!(sent(neutral("openai/m", tool_turn())), expected);
}

#[test]
fn a_tool_turn_in_messages() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "f", "input": {"n": 1}});
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}});
    let expected = json!({
        "model": "m",
        "max_tokens": 8192,
        "system": "be brief",
        "messages": [
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": [call("a"), call("b")]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": [image]},
                {"type": "tool_result", "tool_use_id": "b", "content": "2"},
            ]},
        ],
        "tools": [{"name": "f", "description": "d", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "any", "disable_parallel_tool_use": true},
    });
    assert_eq!(sent(neutral("anthropic/m", tool_turn())), expected);
    let chat = sent(neutral("openai/m", tool_turn()));
    assert_eq!(sent(proxied("anthropic/m", CHAT, &chat))["messages"][1], expected["messages"][1]);
    assert_eq!(sent(proxied("openai/m", MESSAGES, &expected))["messages"], chat["messages"]);
}

#[test]
fn a_tool_choice_is_always_checked_and_sent_only_with_tools() {
    let choosing = |choice, tools| neutral("openai/m", json!({"toolChoice": choice, "tools": tools}));
    let named = sent(choosing(json!({"name": "find"}), json!([{"name": "find"}])));
    assert_eq!(named["tool_choice"], json!({"type": "function", "function": {"name": "find"}}));
    assert_eq!(sent(choosing(json!("required"), json!([]))), asking(json!({})));
    assert!(
        refusal_of(choosing(json!({"name": "fnd"}), json!([{"name": "find"}])))
            .message
            .contains("did you mean `find`")
    );
    assert_eq!(refusal_of(choosing(json!({"name": " "}), json!([]))).class, ErrorClass::InvalidRequest);
    let offering = offering("anthropic/m", json!({"supportsForcedTools": false}));
    assert_eq!(
        refusal_of(ChatCall { offering, ..neutral("anthropic/m", tool_turn()) }).class,
        ErrorClass::Model
    );
}

#[test]
fn mistral_gets_its_own_spellings_whether_written_or_forwarded() {
    let call = ChatCall {
        parameters: decoded(json!({"seed": 7, "maxTokens": 5})),
        stream: true,
        ..neutral("mistral/m", tool_turn())
    };
    let mut client = sent(neutral("openai/m", tool_turn()));
    (client["seed"], client["max_completion_tokens"], client["stream"]) = (json!(7), json!(5), json!(true));
    let body = sent(call);
    assert_eq!(sent(proxied("mistral/m", CHAT, client)), body);
    assert_eq!(
        (&body["random_seed"], &body["max_tokens"], &body["tool_choice"], body.get("stream_options")),
        (&json!(7), &json!(5), &json!("any"), None)
    );
    let id = body["messages"][2]["tool_calls"][0]["id"].as_str().unwrap();
    assert!(
        id.len() == 9
            && body["messages"][3]["tool_call_id"] == id
            && body["messages"][4]["tool_call_id"] != id
    );
    let prefill = json!({"messages": [hi()[0], {"role": "assistant", "content": "Yes"}]});
    assert_eq!(sent(neutral("mistral/m", prefill))["messages"][1]["prefix"], true);
}

#[test]
fn deepseek_gets_reasoning_on_every_assistant_turn_and_only_its_own_efforts() {
    let written = sent(neutral("deepseek/m", tool_turn()));
    let forwarded = sent(proxied("deepseek/m", CHAT, sent(neutral("openai/m", tool_turn()))));
    assert_eq!((&written["messages"][2]["reasoning_content"], &forwarded), (&json!(""), &written));
    assert_eq!(sent(with("deepseek/m", json!({"effort": "xhigh"})))["reasoning_effort"], "high");
}

#[test]
fn audio_files_and_cache_markers_take_each_protocols_form() {
    let saying = |model, part| neutral(model, json!({"messages": [{"role": "user", "content": [part]}]}));
    let part = |model, part: &Value| sent(saying(model, part.clone()))["messages"][0]["content"][0].clone();
    let audio = json!({"type": "audio", "data": "QUJD", "mimeType": "audio/mpeg"});
    assert_eq!(part("openai/m", &audio)["input_audio"], json!({"data": "QUJD", "format": "mp3"}));
    assert_eq!(refusal_of(saying("anthropic/m", audio)).code.as_deref(), Some("unsupported_by_protocol"));
    let pdf = json!({"type": "file", "data": "QUJD", "mimeType": "application/pdf", "name": "a.pdf"});
    assert_eq!(
        part("openai/m", &pdf)["file"],
        json!({"filename": "a.pdf", "file_data": "data:application/pdf;base64,QUJD"})
    );
    assert_eq!(part("anthropic/m", &pdf)["source"]["media_type"], "application/pdf");
    assert_eq!(
        part("anthropic/m", &json!({"type": "file", "data": "QUJD", "mimeType": "text/csv"}))["source"]["data"],
        "ABC"
    );
    let marked = json!({"type": "text", "text": "a", "cache": "1h"});
    for model in ["anthropic/m", "openrouter/m"] {
        assert_eq!(part(model, &marked)["cache_control"], json!({"type": "ephemeral", "ttl": "1h"}));
    }
    assert_eq!(part("openai/gpt-7", &marked)["prompt_cache_breakpoint"]["ttl"], "12h");
    for model in ["groq/m", "openai/gpt-5.4", "azure/gpt-35-turbo"] {
        assert_eq!(dropped(saying(model, marked.clone())), ["cache"]);
    }
}

#[test]
fn a_schema_is_strict_at_an_imitator_only_when_it_already_qualifies() {
    let mut schema = json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": false});
    let format =
        |schema: &Value| sent(with_schema("lab/m", schema.clone()))["response_format"]["json_schema"].clone();
    assert_eq!(format(&schema), json!({"name": "output", "strict": true, "schema": schema}));
    schema["required"] = json!([]);
    assert_eq!(format(&schema), json!({"name": "output", "schema": schema}));
}

#[test]
fn a_schema_that_openai_would_reject_takes_another_form_in_both_its_protocols() {
    for needs in ["never", "always"] {
        let body = |schema, is_supported: bool| {
            let capabilities = json!({"needsResponses": needs, "supportsStructuredOutput": is_supported});
            let offering = offering("openai/m", capabilities);
            sent(ChatCall { offering, ..with_schema("openai/m", schema) }).to_string()
        };
        let list = body(json!({"type": "array"}), true);
        assert!(list.contains("JSON Schema") && !list.contains("json_schema"));
        assert!(body(json!({"type": "object"}), false).contains("tool_choice"));
        assert!(body(json!({"type": "object"}), true).contains("json_schema"));
    }
}

#[test]
fn a_schema_is_narrowed_for_anthropic_unless_that_would_forbid_its_answers() {
    let schema = json!({"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1, "description": "d"}}});
    let narrowed = json!({"type": "object", "properties": {"minimum": {"type": "integer", "description": "d\n\n{minimum: 1}"}}, "additionalProperties": false});
    assert_eq!(
        sent(with_schema("anthropic/m", schema))["output_config"]["format"],
        json!({"type": "json_schema", "schema": narrowed})
    );
    for open in [json!({"type": "object"}), json!({"type": "object", "properties": {"any": {}}})] {
        assert_eq!(sent(with_schema("anthropic/m", open.clone()))["tools"][0]["input_schema"], open);
    }
}

#[test]
fn vendor_options_reach_only_their_vendor_and_cannot_lift_the_limit() {
    let options = json!({"effort": "low", "vendorOptions": {"anthropic": {"output_config": {"x": 1}}, "lab": {"max_tokens": 9}}});
    assert_eq!(sent(with("anthropic/m", options.clone()))["output_config"], json!({"effort": "low", "x": 1}));
    assert_eq!(sent(with("openai/m", options.clone())), asking(json!({"reasoning_effort": "low"})));
    assert!(refusal_of(with("lab/m", options)).message.contains("cannot set `max_tokens`"));
}

#[test]
fn counting_sends_only_what_is_counted() {
    let mut counting =
        exchange(proxied("anthropic/m", CHAT, asking(json!({"temperature": 1, "stream": true}))));
    let encoded = counting.encode_count().unwrap().unwrap();
    assert_eq!((&*encoded.path, parsed(&encoded.body)), ("/messages/count_tokens", asking(json!({}))));
    assert_eq!(
        counting.decode_count(&fairlead::json::Document::parse(r#"{"input_tokens":8}"#).unwrap()),
        Ok(8)
    );
    assert!(exchange(neutral("lab/m", json!({}))).encode_count().unwrap().is_none());
}
