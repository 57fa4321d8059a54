//! A request is fitted to its model before it is sent.

use fairlead::chat::Protocol;

use super::lab::*;

const SONNET: &str = "anthropic/claude-sonnet-4-5";
const NOVA: &str = "bedrock/us.amazon.nova-2-lite-v1:0";

#[test]
fn what_a_model_rejects_is_left_out_and_reported() {
    let sampling = json!({ "temperature": 0.5, "topP": 0.9 });
    let penalties = json!({ "stopSequences": ["x"], "presencePenalty": 0.5 });
    for (model, request, dropped) in [
        (SONNET, &sampling, json!(["top_p"])),
        (SONNET, &json!({ "temperature": 1.5 }), json!(["temperature (lowered)"])),
        (SONNET, &json!({ "temperature": 0.5, "thinkingMode": "on" }), json!(["temperature"])),
        ("openai/o3", &penalties, json!(["stop", "presence_penalty"])),
        ("azure/gpt-5.4", &penalties, json!(["stop", "presence_penalty"])),
        ("openai/gpt-5.10", &sampling, json!(["temperature", "top_p"])),
        ("openai/gpt-5.4", &json!({ "temperature": 0.5, "effort": "low" }), json!(["temperature"])),
        ("openai/gpt-5.4", &json!({ "temperature": 0.5, "effort": "none" }), json!([])),
        ("openai/gpt-4.1", &penalties, json!([])),
        ("openai/gpt-4.1", &json!({ "metadata": { "k": "v" } }), json!(["metadata"])),
        (
            "openai/gpt-4.1",
            &json!({ "metadata": {}, "vendorOptions": { "openai": { "store": true } } }),
            json!([]),
        ),
        ("xai/grok-4.5", &penalties, json!(["stop", "presence_penalty"])),
        ("gemini/gemini-3.5-flash", &penalties, json!(["presence_penalty"])),
        ("vertex/gemini-3.5-flash", &penalties, json!([])),
        (NOVA, &json!({ "effort": "high", "temperature": 0.5 }), json!(["temperature"])),
        (NOVA, &json!({ "effort": "high", "maxTokens": 99 }), json!(["effort (lowered)"])),
    ] {
        assert_eq!(first_try(model, request.clone()).0["dropped"], dropped, "{model} {request}");
    }
}

#[test]
fn a_forwarded_request_is_fitted_too() {
    let rig = lab("ok");
    let fields =
        json!({ "model": "openai/o3", "stop": "x", "logit_bias": { "1": 5 }, "max_tokens": 99, "user": "u" });
    has(
        &proxy(&rig, fields).1,
        json!({ "success": true, "attempts": [{}], "dropped": ["stop", "logit_bias"] }),
    );
    has(&body(&rig, 0), json!({ "max_completion_tokens": 99, "user": "u" }));
}

#[test]
fn each_model_is_sent_an_effort_that_it_has_or_none() {
    for (model, asked, sent) in [
        ("mistral/mistral-small-latest", "low", json!("high")),
        ("mistral/mistral-large-latest", "low", json!(null)),
        ("groq/openai/gpt-oss-120b", "max", json!("high")),
        ("groq/llama-3.3-70b-versatile", "low", json!(null)),
        ("xai/grok-4.5", "none", json!("low")),
        ("xai/grok-4", "high", json!(null)),
        ("xai/grok-4.20-0309-reasoning", "high", json!(null)),
        ("bedrock/us.amazon.nova-pro-v1:0", "high", json!(null)),
    ] {
        assert_eq!(first_try(model, json!({ "effort": asked })).1["reasoning_effort"], sent, "{model}");
        for mode in ["on", "off"] {
            first_try(model, json!({ "thinkingMode": mode }));
        }
    }
}

#[test]
fn a_ceiling_alone_adds_no_effort() {
    let (_, sent) = first_try(NOVA, json!({ "effortPolicy": { "ceiling": "medium" } }));
    assert_eq!(sent.get("additionalModelRequestFields"), None);
}

#[test]
fn deepseek_stops_thinking_for_a_forced_tool_only() {
    let request = |choice| json!({ "tools": [{ "name": "f" }], "toolChoice": choice });
    assert_eq!(first_try("deepseek/deepseek-v4-pro", request("required")).0["dropped"], json!(["thinking"]));
    assert_eq!(first_try("deepseek/deepseek-v4-pro", request("auto")).1.get("thinking"), None);
    let tools = json!([{ "type": "function", "function": { "name": "f" } }]);
    let forwarded = json!({ "model": "deepseek/deepseek-v4-pro", "tools": tools, "tool_choice": tools[0] });
    has(&proxy(&lab("{}"), forwarded).1, json!({ "success": true, "attempts": [{}] }));
}

#[test]
fn claude_is_asked_for_a_summary_where_it_shows_none_otherwise() {
    let thinking = |model| first_try(model, json!({ "thinkingMode": "on" })).1["thinking"].clone();
    assert_eq!(thinking("anthropic/claude-opus-4-8"), json!({ "type": "adaptive", "display": "summarized" }));
    assert_eq!(thinking("anthropic/claude-opus-4-6"), json!({ "type": "adaptive" }));
}

#[test]
fn a_failed_tools_result_reaches_claude_even_if_it_is_empty_or_a_picture() {
    let picture = json!([{ "type": "image", "data": "QUJD", "mimeType": "image/png" }]);
    for model in [SONNET, "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"] {
        for content in [json!(""), json!(" "), picture.clone()] {
            let messages = json!([
                { "role": "user", "content": "hi" },
                { "role": "assistant", "content": [{ "type": "tool_call", "id": "t", "name": "f", "arguments": {} }] },
                { "role": "tool", "content": [{ "type": "tool_result", "toolCallId": "t", "content": content, "isError": true }] },
            ]);
            let sent =
                first_try(model, json!({ "messages": messages, "tools": [{ "name": "f" }] })).1.to_string();
            assert_eq!((sent.contains("error"), sent.contains("QUJD")), (true, content == picture), "{sent}");
        }
    }
}

#[test]
fn a_messages_clients_failed_tool_is_mended_in_place() {
    let picture = json!([{ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "QUJD" } }]);
    for content in [json!(""), json!([]), picture] {
        let result =
            json!({ "type": "tool_result", "tool_use_id": "t", "content": content, "is_error": true });
        let sent = forwarded(SONNET, Protocol::Anthropic, json!([{ "role": "user", "content": [result] }]));
        says(&json!(sent.to_string()), "The tool failed");
    }
}

/// The body that a client's messages become, which must be taken at the first try.
fn forwarded(model: &str, protocol: Protocol, messages: Value) -> Value {
    let rig = lab("ok");
    let client =
        crate::wire::harness::client(protocol, json!({ "model": model, "messages": messages })).unwrap();
    has(&Rig::describe(&run(&rig, Request::proxied(client))), json!({ "success": true, "attempts": [{}] }));
    body(&rig, 0)
}

#[test]
fn mistral_gets_documents_and_earlier_reasoning_in_its_own_form() {
    const MODEL: &str = "mistral/mistral-small-latest";
    const PDF: &str = "data:application/pdf;base64,QUJD";
    let expected = |url| {
        let thought = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "hm" }] });
        json!([
            { "content": [{ "type": "document_url", "document_url": url }] },
            { "content": [thought, { "type": "text", "text": "a" }] },
            { "content": "more" },
        ])
    };
    let more = json!({ "role": "user", "content": "more" });
    for url in [PDF, "https://x.test/a.pdf"] {
        let messages = json!([
            { "role": "user", "content": [{ "type": "file", "url": url, "mimeType": "application/pdf" }] },
            { "role": "assistant", "content": [{ "type": "reasoning", "text": "hm" }, { "type": "text", "text": "a" }] },
            more,
        ]);
        has(&first_try(MODEL, json!({ "messages": messages })).1["messages"], expected(url));
    }
    let messages = json!([
        { "role": "user", "content": [{ "type": "file", "file": { "file_data": PDF } }] },
        { "role": "assistant", "content": "a", "reasoning_content": "hm" },
        more,
    ]);
    has(&forwarded(MODEL, Protocol::OpenAiChat, messages)["messages"], expected(PDF));
}

#[test]
fn mistral_gets_every_instruction_in_its_first_message() {
    let messages = json!(["system", "user", "system"].map(|role| json!({ "role": role, "content": role })));
    let sent = forwarded("mistral/mistral-small-latest", Protocol::OpenAiChat, messages);
    has(&sent["messages"], json!([{ "content": "system\n\nsystem" }, { "content": "user" }]));
}

#[test]
fn vertex_is_told_a_type_for_a_url_that_shows_none() {
    for (url, mime_type) in
        [("https://x.test/photo?id=1", "image/jpeg"), ("https://x.test/a.png", "image/png")]
    {
        let messages = json!([{ "role": "user", "content": [{ "type": "image", "url": url }] }]);
        let (_, sent) = first_try("vertex/gemini-3.5-flash", json!({ "messages": messages }));
        assert_eq!(sent["contents"][0]["parts"][0]["fileData"]["mimeType"], mime_type);
    }
}
