use fairlead::chat::{CacheTtl, ErrorClass, MediaKind, Protocol};
use fairlead::wire::{ChatCall, ChatInput, ClientRequest, Exposure};

use super::harness::*;

const UNUSUAL: &str = r#"{"model":"m","max_tokens":9,"temperature":1.50,"x_mode":{"fast":false,"n":0,"tag":null,"id":12345678901234567890123},"messages":[{"role":"user","content":"h\u00e9","x_note":"k"}]}"#;

fn exposure(protocol: Protocol, fields: Value) -> Exposure {
    ChatInput::Proxied(client(protocol, asking(fields)).unwrap()).exposure()
}

#[test]
fn between_equal_protocols_only_the_model_changes() {
    for (model, protocol) in [("lab/real", CHAT), ("anthropic/real", MESSAGES)] {
        let mut exchange = exchange(proxied(model, protocol, UNUSUAL));
        assert!(exchange.forwards());
        assert_eq!(exchange.encode().unwrap().body, UNUSUAL.replace(r#""m""#, r#""real""#));
    }
}

#[test]
fn across_protocols_unknown_fields_are_reported() {
    assert_eq!(dropped(proxied("anthropic/m", CHAT, UNUSUAL)), ["messages[].x_note", "x_mode"]);
    assert_eq!(dropped(proxied("lab/m", MESSAGES, UNUSUAL)), ["messages[].x_note", "x_mode"]);
}

#[test]
fn across_protocols_what_would_change_the_answer_is_refused() {
    let block = |block| json!({"messages": [{"role": "user", "content": [block]}]});
    for (model, protocol, fields) in [
        ("anthropic/m", CHAT, json!({"n": 2})),
        ("anthropic/m", CHAT, json!({"logit_bias": {"1": 5}})),
        ("anthropic/m", CHAT, json!({"web_search_options": {}})),
        ("anthropic/m", CHAT, block(json!({"type": "file", "file": {"file_id": "file-1"}}))),
        ("lab/m", MESSAGES, json!({"tools": [{"type": "bash_20250124", "name": "bash"}]})),
        ("lab/m", MESSAGES, json!({"container": "c"})),
        ("lab/m", MESSAGES, block(json!({"type": "search_result"}))),
    ] {
        assert_eq!(
            refusal_of(proxied(model, protocol, asking(fields.clone()))).code.as_deref(),
            Some("unsupported_by_protocol"),
            "{fields}"
        );
        let same = if protocol == CHAT { "lab/m" } else { "anthropic/m" };
        assert_eq!(dropped(proxied(same, protocol, asking(fields))), [""; 0]);
    }
}

#[test]
fn long_integers_in_tool_arguments_cross_protocols_intact() {
    let body = r#"{"model":"m","messages":[{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{"id":12345678901234567890123}}]}]}"#;
    let chat = exchange(proxied("lab/m", MESSAGES, body)).encode().unwrap().body;
    let back = exchange(proxied("anthropic/m", CHAT, chat)).encode().unwrap().body;
    assert!(back.contains(r#""input":{"id":12345678901234567890123}"#), "{back}");
}

#[test]
fn a_clamped_limit_or_effort_is_changed_wherever_the_client_wrote_it() {
    let clamped = |model, protocol, fields| {
        let parameters = decoded(json!({"maxTokens": 4096, "effort": "medium"}));
        sent(ChatCall { parameters, ..proxied(model, protocol, asking(fields)) })
    };
    let chat = json!({"max_tokens": 9000, "max_completion_tokens": 1, "reasoning": {"effort": "max", "exclude": true}});
    assert_eq!(
        clamped("lab/m", CHAT, chat),
        asking(json!({"max_completion_tokens": 4096, "reasoning": {"effort": "medium", "exclude": true}}))
    );
    let messages = |effort| json!([{"role": "system", "output_config": {"effort": effort}}]);
    let body = json!({"max_tokens": 9000, "thinking": {"type": "enabled", "budget_tokens": 8000}, "output_config": {"effort": "low"}, "messages": messages("max")});
    assert_eq!(
        client(MESSAGES, asking(body.clone())).unwrap().parameters.effort,
        Some(decoded(json!("max")))
    );
    let body = clamped("anthropic/m", MESSAGES, body);
    assert_eq!(
        (&body["max_tokens"], &body["output_config"], &body["messages"]),
        (&json!(4096), &json!({"effort": "low"}), &messages("medium"))
    );
    assert!(body["thinking"]["budget_tokens"].as_u64().is_none_or(|budget| budget < 4096));
}

#[test]
fn a_key_that_a_provider_could_read_differently_is_refused() {
    for protocol in [CHAT, MESSAGES] {
        for extra in [
            r#""model":"big""#,
            r#""Model":"big""#,
            r#""max_tokens":1,"max_\u0074okens":9"#,
            r#""STREAM":true"#,
        ] {
            let error = client(protocol, format!(r#"{{"model":"m","messages":[],{extra}}}"#)).err().unwrap();
            assert!(
                error.class == ErrorClass::InvalidRequest && error.message.contains("repeated"),
                "{extra}"
            );
        }
        let request =
            client(protocol, r#"{"model":"m","messages":[{"role":"user","content":"a","content":"b"}]}"#)
                .unwrap();
        assert!(request.conversation().unwrap_err().message.starts_with("messages[0].content"));
    }
}

#[test]
fn a_malformed_request_names_the_place() {
    for (body, expected) in [
        (json!([]), "expected a JSON object"),
        (json!({"messages": []}), "`model` is required"),
        (json!({"model": "m"}), "`messages` is required"),
        (asking(json!({"max_tokens": "9"})), "max_tokens: expected a whole number"),
        (asking(json!({"messages": [{"role": "robot"}]})), "messages[0]"),
    ] {
        for protocol in [CHAT, MESSAGES] {
            let error = client(protocol, &body).and_then(|request| request.conversation()).unwrap_err();
            assert!(error.message.contains(expected), "{error}");
        }
    }
}

#[test]
fn only_feature_headers_are_passed_on_and_only_within_the_protocol() {
    let request =
        ClientRequest::read(MESSAGES, UNUSUAL.into(), &|name| Some(format!("the {name}"))).unwrap().into();
    let headers =
        |model| exchange(proxied_request(model, std::rc::Rc::clone(&request))).encode().unwrap().headers;
    assert_eq!(
        headers("anthropic/m"),
        [
            ("anthropic-version", "the anthropic-version".into()),
            ("anthropic-beta", "the anthropic-beta".into())
        ]
    );
    assert_eq!(headers("lab/m"), []);
}

#[test]
fn every_model_that_a_body_names_is_listed() {
    let listed = |protocol, fields| client(protocol, asking(fields)).unwrap().provider_fallbacks.clone();
    assert_eq!(listed(CHAT, json!({"models": ["a", "b"]})), ["a", "b"]);
    assert_eq!(listed(MESSAGES, json!({"fallbacks": "default"})), ["default"]);
    assert_eq!(
        listed(
            MESSAGES,
            json!({"fallbacks": [{"model": "a"}], "tools": [{"type": "advisor_20260301", "model": "b"}]})
        ),
        ["a", "b"]
    );
}

#[test]
fn exposure_separates_text_from_media_and_names_what_has_no_bound() {
    let image = json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", "A".repeat(4000))}});
    let text = json!({"type": "text", "text": "héllo", "cache_control": {"ttl": "1h"}});
    let fields = json!({"n": 3, "messages": [{"role": "user", "content": [text, image]}]});
    let input = proxied("lab/m", CHAT, asking(fields)).input;
    let seen = input.exposure();
    assert_eq!(
        (input.characters(), seen.choices, seen.writes_cache, &seen.unbounded),
        (5, 3, Some(CacheTtl::OneHour), &None)
    );
    assert!(seen.media == [(MediaKind::Image, Some(3000))] && (100..400).contains(&seen.text_bytes));
    for (protocol, fields) in [
        (CHAT, json!({"n_predict": 9999})),
        (CHAT, json!({"messages": [{"role": "robot"}]})),
        (MESSAGES, json!({"fallbacks": "default"})),
    ] {
        assert!(exposure(protocol, fields.clone()).unbounded.is_some(), "{fields}");
    }
    for (protocol, fields, count) in [
        (CHAT, json!({"web_search_options": {}}), 1),
        (MESSAGES, json!({"tools": [{"type": "web_search_20260318"}]}), 1),
        (MESSAGES, json!({"mcp_servers": [{}]}), 1),
        (MESSAGES, json!({"tools": [{"type": "bash_20250124"}]}), 0),
    ] {
        let seen = exposure(protocol, fields.clone());
        assert_eq!((seen.provider_tools.len(), seen.unbounded), (count, None), "{fields}");
    }
    assert!(exposure(MESSAGES, json!({"container": "c"})).held_context);
}

#[test]
fn a_clients_schema_is_enforced_or_reported() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}});
    let body = asking(json!({"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}));
    assert_eq!(dropped(proxied("anthropic/m", CHAT, &body)), ["schema constraints"]);
    assert_eq!(dropped(proxied("deepseek/m", CHAT, &body)), ["schema enforcement"]);
}

#[test]
fn history_is_respelled_where_the_vendor_would_reject_it() {
    let said = |text| json!({"type": "text", "text": text});
    let messages = json!([{"role": "developer", "content": "d"}, {"role": "user", "content": [said("\n\n"), said("n")]}]);
    let body = asking(json!({"messages": messages}));
    assert_eq!(sent(proxied("deepseek/m", CHAT, &body))["messages"][0]["role"], "system");
    assert_eq!(sent(proxied("openai/m", CHAT, &body))["messages"], messages);
    assert_eq!(sent(proxied("anthropic/m", CHAT, &body))["messages"][0]["content"], "n");
}

#[test]
fn a_clients_own_format_stands_and_a_routes_schema_fills_in() {
    let own = json!({"type": "json_object"});
    for (model, protocol, place, fields) in [
        ("lab/m", CHAT, "/response_format", json!({"response_format": own})),
        ("openai-responses/m", RESPONSES, "/text/format", json!({"text": {"format": own}})),
    ] {
        let format = |fields| {
            let schema = Some(decoded(json!({"type": "object"})));
            sent(ChatCall { schema, ..proxied(model, protocol, asking(fields)) })
                .pointer(place)
                .cloned()
                .unwrap()
        };
        assert_eq!((format(fields), &format(json!({}))["type"]), (own.clone(), &json!("json_schema")));
    }
}

#[test]
fn both_openai_clients_media_gets_the_same_type() {
    let audio = json!({"type": "input_audio", "input_audio": {"format": "webm", "data": "AAAA"}});
    let file = json!({"file_data": "AAAA", "filename": "a.csv"});
    let chat =
        asking(json!({"messages": [{"role": "user", "content": [audio, {"type": "file", "file": file}]}]}));
    let content = json!([audio, {"type": "input_file", "file_data": "AAAA", "filename": "a.csv"}]);
    let responses = json!({"model": "m", "input": [{"role": "user", "content": content}]});
    for (protocol, body) in [(CHAT, chat), (RESPONSES, responses)] {
        let parts = &sent(proxied("gemini/m", protocol, body))["contents"][0]["parts"];
        assert_eq!([0, 1].map(|at| &parts[at]["inlineData"]["mimeType"]), ["audio/webm", "text/csv"]);
    }
}

#[test]
fn a_forced_tool_keeps_a_routes_thinking_budget_out_of_a_forwarded_request() {
    let thinking = |choice| {
        let offering = offering("anthropic/m", json!({"thinkingTypes": ["enabled"]}));
        let provider = decoded(json!({"thinkingMode": "on"}));
        let asked = proxied("anthropic/m", MESSAGES, asking(json!({"tool_choice": {"type": choice}})));
        sent(ChatCall { offering, provider, ..asked })["thinking"]["type"].clone()
    };
    assert_eq!([thinking("auto"), thinking("any")], [json!("enabled"), Value::Null]);
}
