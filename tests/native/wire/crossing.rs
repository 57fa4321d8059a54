//! What changes so that a request written for one provider works at another: web search, token limits,
//! the billing line and cache markers.

use std::rc::Rc;

use fairlead::catalog::{Offering, PromptCaching};
use fairlead::chat::{CacheTtl, Error, ErrorClass, Protocol};
use fairlead::wire::{ChatCall, write_error};

use super::harness::*;

/// A call to a model that has a price for searches.
fn searching(model: &str, protocol: Protocol, body: &Value) -> ChatCall {
    let plain = Rc::into_inner(offering(model, json!({}))).unwrap();
    let offering = Rc::new(Offering { price: Some(decoded(json!({"search": 0.01}))), ..plain });
    ChatCall { offering, ..proxied(model, protocol, body) }
}

fn claude_search(settings: Value) -> Value {
    let tool = crate::support::plus(json!({"type": "web_search_20250305", "name": "web_search"}), settings);
    asking(json!({"tools": [tool]}))
}

#[test]
fn a_web_search_becomes_the_candidates_own() {
    let body = claude_search(json!({"max_uses": 2, "allowed_domains": ["a.test"]}));
    let at_openai = sent(searching("openai/m", MESSAGES, &body));
    assert_eq!(
        at_openai["tools"],
        json!([{"type": "web_search", "filters": {"allowed_domains": ["a.test"]}}])
    );
    assert_eq!(at_openai["max_tool_calls"], 2);
    assert_eq!(
        sent(searching("gemini/m", MESSAGES, &claude_search(json!({}))))["tools"],
        json!([{"googleSearch": {}}])
    );

    let location = json!({"type": "approximate", "approximate": {"city": "Lima"}});
    let body = asking(json!({"web_search_options": {"user_location": location}}));
    let tool = &sent(searching("anthropic/m", CHAT, &body))["tools"][0];
    assert_eq!(
        (&tool["name"], &tool["user_location"]),
        (&json!("web_search"), &json!({"type": "approximate", "city": "Lima"}))
    );
}

#[test]
fn a_providers_tool_is_left_out_where_it_is_missing_or_could_not_be_restricted() {
    let offering = |tool| json!({"model": "m", "input": "hi", "tools": [tool]});
    for (model, protocol, body, name) in [
        ("lab/m", MESSAGES, claude_search(json!({})), "web_search_20250305"),
        ("openai/m", MESSAGES, claude_search(json!({"blocked_domains": ["a.test"]})), "web_search_20250305"),
        (
            "anthropic/m",
            RESPONSES,
            offering(json!({"type": "web_search", "external_web_access": false})),
            "web_search",
        ),
        ("anthropic/m", RESPONSES, offering(json!({"type": "code_interpreter"})), "code_interpreter"),
    ] {
        let call = || searching(model, protocol, &body);
        assert_eq!(sent(call()).get("tools"), None, "{body}");
        assert_eq!(dropped(call()), [name]);
        assert!(exchange(call()).exposure().provider_tools.is_empty());
    }
}

#[test]
fn a_forced_search_is_never_left_out() {
    let mut body = claude_search(json!({}));
    body["tool_choice"] = json!({"type": "tool", "name": "web_search"});
    let mut forced = exchange(searching("openai/m", MESSAGES, &body));
    assert_eq!(next_body(&mut forced)["tool_choice"], "required");
    forced.adapt(&rejection("Hosted tool 'web_search' is not supported with this model."));
    assert_eq!(next_body(&mut forced)["tools"][0]["type"], "web_search");
    assert_eq!(
        refusal_of(searching("lab/m", MESSAGES, &body)).code.as_deref(),
        Some("unsupported_by_protocol")
    );
}

#[test]
fn an_offered_search_that_the_provider_rejects_is_taken_back() {
    let mut exchange = exchange(searching("openai/m", MESSAGES, &claude_search(json!({}))));
    assert!(exchange.adapt(&rejection("Hosted tool 'web_search' is not supported with this model.")));
    assert_eq!(next_body(&mut exchange).get("tools"), None);
}

#[test]
fn a_search_in_the_providers_own_protocol_is_forwarded_until_it_proves_unsupported() {
    let body = json!({"model": "m", "input": "hi", "tools": [{"type": "x_search"}]});
    assert_eq!(sent(proxied("xai/m", RESPONSES, &body)), body);

    let mut exchange = exchange(proxied("anthropic/m", MESSAGES, claude_search(json!({"max_uses": 0}))));
    assert!(
        !exchange.adapt(&rejection("tools.0.web_search_20250305.max_uses: Input should be greater than 0"))
    );
    assert!(exchange.adapt(&rejection("tool type 'web_search_20250305' is not supported")));
    assert_eq!(next_body(&mut exchange).get("tools"), None);
}

#[test]
fn a_conversation_that_searched_goes_on_elsewhere() {
    let turn = json!({"role": "assistant", "content": [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
        {"type": "text", "text": "Found."},
    ]});
    let call = || proxied("lab/m", MESSAGES, asking(json!({"messages": [hi()[0], turn, hi()[0]]})));
    assert_eq!(sent(call())["messages"][1]["content"], "Found.");
    assert_eq!(dropped(call()), ["server_tool_use", "web_search_tool_result"]);
}

#[test]
fn a_token_limit_is_lowered_to_the_models_and_raised_to_the_protocols() {
    let limited = |model, protocol| ChatCall {
        offering: offering(model, json!({"maxOutputTokens": 32768})),
        ..proxied(model, protocol, asking(json!({"max_tokens": 64000})))
    };
    assert_eq!(sent(limited("lab/m", MESSAGES))["max_completion_tokens"], 32768);
    assert_eq!(sent(limited("lab/m", CHAT))["max_tokens"], 32768);
    assert_eq!(sent(limited("anthropic/m", MESSAGES))["max_tokens"], 32768);
    assert_eq!(dropped(limited("gemini/m", MESSAGES)), ["max_tokens (lowered)"]);
    let probe = asking(json!({"max_tokens": 1}));
    assert_eq!(sent(proxied("openai-responses/m", MESSAGES, probe))["max_output_tokens"], 16);
}

#[test]
fn a_limit_that_a_rejection_states_is_used() {
    for (message, limit) in [
        ("max_tokens is too large: 64000. This model supports at most 16384 completion tokens.", 16384),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (
            "it has a maxOutputTokens value of 64000 but the supported range is from 1 (inclusive) to 8193 (exclusive)",
            8192,
        ),
        ("max_tokens: 64000 > 32000, the maximum for claude-opus-4-1-20250805", 32000),
    ] {
        let mut exchange = exchange(proxied("lab/m", MESSAGES, asking(json!({"max_tokens": 64000}))));
        assert!(exchange.adapt(&rejection(message)), "{message}");
        assert_eq!(next_body(&mut exchange)["max_completion_tokens"], limit);
    }
}

#[test]
fn the_billing_line_reaches_only_anthropic() {
    let line = "x-anthropic-billing-header: cc_version=2.1.0.abc;";
    let block = |text: &str| json!({"type": "text", "text": text});
    for (system, rest) in [
        (json!([block(line), block("Be brief.")]), json!([block("Be brief.")])),
        (json!([block(&format!("{line}\nBe brief."))]), json!([block("Be brief.")])),
        (json!(format!("{line}\n\nBe brief.")), json!("Be brief.")),
    ] {
        let body = asking(json!({"system": system}));
        assert_eq!(sent(proxied("anthropic/m", MESSAGES, &body))["system"], system);
        assert_eq!(sent(proxied("lab/m", MESSAGES, &body))["messages"][0]["content"], "Be brief.");
        let other = Rc::new(
            vendor("other", json!({"protocol": "anthropic", "baseUrl": "https://o.test/v1"})).unwrap(),
        );
        let offering =
            Rc::new(Offering { vendor: other, ..Rc::into_inner(offering("lab/m", json!({}))).unwrap() });
        assert_eq!(sent(ChatCall { offering, ..proxied("lab/m", MESSAGES, &body) })["system"], rest);
    }
}

fn chat(turns: &[(&str, &str)]) -> Value {
    let messages: Vec<_> = turns.iter().map(|(role, text)| json!({"role": role, "content": text})).collect();
    asking(json!({"messages": messages}))
}

/// The texts that a request to Anthropic marks.
fn marked(call: ChatCall) -> Vec<String> {
    let body = sent(call);
    let contents = body["messages"].as_array().unwrap().iter().map(|message| &message["content"]);
    let blocks =
        [&body["tools"], &body["system"]].into_iter().chain(contents).filter_map(Value::as_array).flatten();
    let marked = blocks.filter(|block| block.get("cache_control").is_some());
    marked.map(|block| block.get("text").unwrap_or(&block["name"]).as_str().unwrap().into()).collect()
}

#[test]
fn a_conversation_that_is_translated_for_claude_gets_cache_markers() {
    let turns = [
        ("system", "s"),
        ("user", "1"),
        ("assistant", "a"),
        ("user", "2"),
        ("assistant", "b"),
        ("user", "3"),
    ];
    let call = |model| proxied(model, CHAT, chat(&turns));
    assert_eq!(marked(call("anthropic/m")), ["s", "2", "3"]);
    assert_eq!(exchange(call("anthropic/m")).exposure().writes_cache, Some(CacheTtl::FiveMinutes));
    let points = |model| sent(call(model)).to_string().matches("cachePoint").count();
    assert_eq!([points("bedrock/us.anthropic.claude-sonnet-5"), points("bedrock/meta.llama4")], [3, 0]);
    let with_tool = asking(json!({"tools": [{"type": "function", "function": {"name": "f"}}]}));
    assert_eq!(marked(proxied("anthropic/m", CHAT, with_tool)), ["f", "hi"]);

    let mut rejected = exchange(call("anthropic/m"));
    assert!(rejected.adapt(&rejection("system.0.cache_control: Extra inputs are not permitted")));
    assert_eq!(next_body(&mut rejected)["system"], "s");

    let mut off = call("anthropic/m");
    off.provider.prompt_caching = Some(PromptCaching::Off);
    assert_eq!(marked(off), [""; 0]);
}

#[test]
fn a_one_off_question_a_marked_request_and_a_forwarded_one_get_none() {
    assert_eq!(marked(proxied("anthropic/m", CHAT, chat(&[("system", "s"), ("user", "1")]))), [""; 0]);
    assert_eq!(
        marked(proxied("anthropic/m", CHAT, chat(&[("user", "1"), ("assistant", "prefill")]))),
        [""; 0]
    );
    let mut body = chat(&[("user", "1"), ("assistant", "a"), ("user", "2")]);
    assert_eq!(marked(proxied("anthropic/m", MESSAGES, &body)), [""; 0]);
    body["messages"][0]["cache_control"] = json!({"type": "ephemeral"});
    assert_eq!(marked(proxied("anthropic/m", CHAT, &body)), ["1"]);
}

#[test]
fn a_full_context_is_told_in_the_words_that_each_client_acts_on() {
    let error = Error::new(ErrorClass::ContextLength, "too many tokens").with_code("INVALID_ARGUMENT");
    assert_eq!(
        parsed(&write_error(MESSAGES, &error, 400))["error"]["message"],
        "prompt is too long: too many tokens"
    );
    assert_eq!(parsed(&write_error(RESPONSES, &error, 400))["error"]["code"], "context_length_exceeded");
}

#[test]
fn a_later_system_message_does_not_change_an_agents_cached_prefix() {
    let mut body =
        chat(&[("system", "s"), ("user", "1"), ("assistant", "a"), ("user", "2"), ("system", "later")]);
    body["tools"] = json!([{"type": "function", "function": {"name": "f"}}]);
    let sent = sent(proxied("gemini/m", CHAT, body));
    assert_eq!(sent["systemInstruction"]["parts"], json!([{"text": "s"}]));
    assert_eq!(sent["contents"][2]["parts"], json!([{"text": "2"}, {"text": "later"}]));
}
