use std::sync::Arc;

use fairlead::chat::{ErrorClass, Metering, Usage};
use fairlead::json::Document;
use fairlead::wire::{ChatCall, ChatExchange, Credit, DialectMemory, ThinkingStatus, thinking_switchable};

use super::harness::*;

fn switching(model: &str, mode: &str) -> ChatCall {
    ChatCall { provider: decoded(json!({"thinkingMode": mode})), ..neutral(model, json!({})) }
}

fn warm() -> ChatCall {
    ChatCall { parameters: decoded(json!({"temperature": 0.2})), ..neutral("lab/m", json!({})) }
}

/// `field` of each request, while every one of them is rejected.
fn tries(call: ChatCall, field: &str) -> Value {
    let mut exchange = exchange(call);
    let mut values = vec![next_body(&mut exchange)[field].clone()];
    while exchange.adapt(&rejection("no such thinking")) {
        values.push(next_body(&mut exchange)[field].clone());
    }
    json!(values)
}

fn status(
    mut exchange: ChatExchange,
    reasoning_tokens: Option<u64>,
    saw_reasoning: bool,
) -> (ThinkingStatus, usize) {
    exchange.encode().unwrap();
    let metering =
        Metering { usage: Some(Usage { reasoning_tokens, ..Usage::default() }), ..Metering::default() };
    let notes = exchange.conclude(&metering, saw_reasoning);
    (notes.thinking_status.unwrap(), notes.warnings.len())
}

#[test]
fn a_temperature_that_the_model_does_not_take_is_dropped_once() {
    for message in [
        "Unsupported parameter: 'temperature'",
        "`temperature` is deprecated",
        "temperature: Only the default (1) works",
    ] {
        let mut exchange = exchange(warm());
        assert!(exchange.adapt(&rejection(message)) && !exchange.adapt(&rejection(message)));
        assert_eq!(next_body(&mut exchange), asking(json!({})));
        let notes = exchange.conclude(&Metering::default(), false);
        assert!(notes.temperature_dropped && notes.warnings.len() == 1);
    }
}

#[test]
fn a_temperature_out_of_range_is_not_retried_in_any_shape() {
    let mut off = exchange(ChatCall { parameters: warm().parameters, ..switching("lab/m", "off") });
    assert!(!off.adapt(&rejection("temperature must be at most 2")));
    let while_thinking = rejection("`temperature` may only be set to 1 when thinking is enabled");
    assert!(
        exchange(ChatCall { parameters: warm().parameters, ..switching("lab/m", "on") })
            .adapt(&while_thinking)
    );
}

#[test]
fn thinking_shapes_are_tried_in_order_and_end_with_a_plain_request() {
    for model in ["openai/gpt-5.4", "lab/m"] {
        assert_eq!(tries(switching(model, "off"), "reasoning_effort"), json!(["none", "minimal", null]));
    }
    for model in ["openai/gpt-5", "openai/gpt-5-nano", "openai/gpt-5-mini-2025-08-07", "openai/gpt-5-latest"]
    {
        assert_eq!(tries(switching(model, "off"), "reasoning_effort"), json!(["minimal", "none", null]));
    }
    assert_eq!(tries(switching("lab/m", "on"), "reasoning_effort"), json!(["medium", null]));
    for model in ["deepseek/m", "lab/deepseek-v4"] {
        assert_eq!(tries(switching(model, "off"), "thinking"), json!([{"type": "disabled"}, null]));
        assert_eq!(sent(switching(model, "on")).as_object().unwrap().len(), 2);
    }
}

#[test]
fn other_errors_do_not_advance_the_shape() {
    let too_long = failure(400, json!({"error": {"code": "context_length_exceeded"}}));
    for error in [failure(500, json!({})), failure(429, json!({})), failure(404, json!({})), too_long] {
        assert!(!exchange(switching("lab/m", "off")).adapt(&error));
    }
}

#[test]
fn off_overrides_effort_and_on_keeps_it() {
    let effort = |mode| {
        sent(ChatCall { parameters: decoded(json!({"effort": "high"})), ..switching("lab/m", mode) })["reasoning_effort"].clone()
    };
    assert_eq!((effort("off"), effort("on")), (json!("none"), json!("high")));
}

#[test]
fn only_a_winning_shape_is_remembered_and_only_for_its_model() {
    let memory = Arc::<DialectMemory>::default();
    let start = |model| ChatExchange::new(switching(model, "off"), memory.clone()).unwrap();
    let (mut second_wins, mut plain_wins) = (start("lab/a"), start("lab/b"));
    assert!(
        second_wins.adapt(&rejection("no"))
            && plain_wins.adapt(&rejection("no"))
            && plain_wins.adapt(&rejection("no"))
    );
    assert_eq!(status(second_wins, Some(0), false), (ThinkingStatus::Applied, 0));
    assert_eq!(status(plain_wins, Some(0), false), (ThinkingStatus::Unsupported, 1));
    let first = |model| next_body(&mut start(model))["reasoning_effort"].clone();
    assert_eq!([first("lab/a"), first("lab/b"), first("groq/a")], ["minimal", "none", "none"]);
}

#[test]
fn the_status_says_whether_the_model_obeyed() {
    let of = |model, mode, tokens, saw| status(exchange(switching(model, mode)), tokens, saw);
    assert_eq!(of("lab/m", "on", None, false), (ThinkingStatus::Applied, 0));
    assert_eq!(of("lab/m", "off", Some(3), false), (ThinkingStatus::Ignored, 1));
    assert_eq!(of("lab/m", "off", None, false), (ThinkingStatus::Unknown, 0));
    assert_eq!(of("deepseek/m", "off", None, false), (ThinkingStatus::Applied, 0));
    assert_eq!(of("deepseek/m", "off", None, true), (ThinkingStatus::Ignored, 1));
}

#[test]
fn an_unswitchable_model_goes_plain_at_once() {
    let offering = offering("lab/m", json!({"thinkingSwitchable": false}));
    let call = || ChatCall { offering: offering.clone(), ..switching("lab/m", "off") };
    assert_eq!(tries(call(), "reasoning_effort"), json!([null]));
    assert_eq!(status(exchange(call()), None, false), (ThinkingStatus::Unsupported, 1));
    let known = |model| thinking_switchable(&neutral(model, json!({})).offering);
    assert_eq!(
        [thinking_switchable(&offering), known("deepseek/m"), known("lab/m")],
        [Some(false), Some(true), None]
    );
}

#[test]
fn deepseek_cannot_think_and_be_forced_to_a_tool() {
    let forced = || ChatCall {
        provider: switching("deepseek/m", "on").provider,
        ..neutral("deepseek/m", json!({"tools": [{"name": "f"}], "toolChoice": "required"}))
    };
    assert_eq!(sent(forced())["thinking"], json!({"type": "disabled"}));
    assert_eq!(status(exchange(forced()), None, false).0, ThinkingStatus::Unsupported);
}

#[test]
fn raw_thinking_is_sent_verbatim_but_not_beside_a_mode() {
    let call = |model, settings| ChatCall { provider: decoded(settings), ..neutral(model, json!({})) };
    for model in ["lab/m", "anthropic/m"] {
        assert_eq!(
            sent(call(model, json!({"thinking": {"x": 1}, "thinkingMode": null})))["thinking"],
            json!({"x": 1})
        );
        assert_eq!(
            refusal_of(call(model, json!({"thinking": {}, "thinkingMode": "on"}))).class,
            ErrorClass::InvalidRequest
        );
    }
}

#[test]
fn claude_is_switched_in_the_form_that_its_model_takes() {
    let on =
        |types, call| ChatCall { offering: offering("anthropic/m", json!({"thinkingTypes": types})), ..call };
    assert_eq!(
        sent(on(json!(["adaptive"]), switching("anthropic/m", "on")))["thinking"],
        json!({"type": "adaptive"})
    );
    let budgeted = json!({"type": "enabled", "budget_tokens": 4096});
    assert_eq!(sent(on(json!(["enabled"]), switching("anthropic/m", "on")))["thinking"], budgeted);
    assert_eq!(
        status(exchange(on(json!(["adaptive"]), switching("anthropic/m", "off"))), None, false).0,
        ThinkingStatus::Unsupported
    );
    for (protocol, fields) in
        [(MESSAGES, json!({"thinking": budgeted})), (CHAT, json!({"reasoning_effort": "high"}))]
    {
        assert_eq!(
            sent(on(json!(["adaptive"]), proxied("anthropic/m", protocol, asking(fields))))["thinking"],
            json!({"type": "adaptive"})
        );
    }
}

fn refused_request(fields: Value) -> ChatCall {
    let thought = json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "hm", "signature": "c2ln"}, {"type": "text", "text": "a"}]});
    let mut body = asking(fields);
    body["messages"] = json!([hi()[0], thought, hi()[0]]);
    ChatCall { credit: Credit::Ask, ..proxied("anthropic/a", MESSAGES, body) }
}

fn redeeming(fields: Value) -> ChatExchange {
    let first = refused_request(fields);
    let credit = Credit::redeem("tok".into(), first.offering.clone(), None);
    exchange(ChatCall { offering: offering("anthropic/b", json!({})), credit, ..first })
}

#[test]
fn a_credit_token_is_redeemed_with_the_refused_body() {
    let (asked, redeemed) =
        (exchange(refused_request(json!({}))).encode().unwrap(), redeeming(json!({})).encode().unwrap());
    assert!(
        asked.headers.contains(&("anthropic-beta", "fallback-credit-2026-07-01".into()))
            && asked.headers == redeemed.headers
    );
    let mut expected = parsed(&asked.body);
    (expected["model"], expected["fallback_credit_token"]) =
        (json!("b"), json!({"token": "tok", "mode": "best_effort"}));
    assert_eq!(parsed(&redeemed.body), expected);
}

#[test]
fn a_rejected_token_is_repeated_if_that_may_help_and_then_given_up() {
    let mut exchange = redeeming(json!({}));
    let (first, busy) =
        (next_body(&mut exchange), rejection("fallback_credit_token: redemption temporarily unavailable"));
    assert!(exchange.adapt(&busy) && next_body(&mut exchange) == first);
    assert!(exchange.adapt(&busy));
    let last = next_body(&mut exchange);
    assert!(
        last["model"] == "b"
            && !["tok\"", "c2ln"].iter().any(|gone| last.to_string().contains(gone))
            && !exchange.adapt(&busy)
    );
    let searched = json!({"tools": [{"type": "web_search_20260318", "name": "web_search"}]});
    assert!(!redeeming(searched).adapt(&rejection("fallback_credit_token: continuation required")));
}

/// The next model's exchange, after a refusal that followed `content`.
fn resuming(content: Value, claim: bool) -> ChatExchange {
    let details =
        json!({"type": "refusal", "fallback_credit_token": "tok", "fallback_has_prefill_claim": claim});
    let body = json!({"content": content, "stop_reason": "refusal", "stop_details": details});
    let refusal = reply("anthropic/a", body).unwrap().finish.refusal.unwrap();
    let first = refused_request(json!({}));
    let credit = Credit::redeem(
        refusal.fallback_credit_token.unwrap(),
        first.offering.clone(),
        refusal.continuable.as_ref(),
    );
    exchange(ChatCall { offering: offering("anthropic/b", json!({})), credit, ..first })
}

const DEMAND: &str = "fallback_credit_token: must be redeemed by continuing the partial response";

#[test]
fn a_token_that_demands_it_is_redeemed_by_continuing_the_refused_answer() {
    let search = [
        json!({"type": "server_tool_use", "id": "s"}),
        json!({"type": "web_search_tool_result", "tool_use_id": "s"}),
    ];
    let text = |text| json!({"type": "text", "text": text, "citations": [{"cited_text": "c"}]});
    let content = json!([search[0], search[1], text("So far "), text("\n"), {"type": "tool_use", "id": "t", "name": "f"}]);
    let mut exchange = resuming(content, true);
    let mut expected = next_body(&mut exchange);
    assert_eq!(expected["fallback_credit_token"], "tok");
    let rest = || Document::parse(json!({"content": [text(" so good")]}).to_string()).unwrap();
    assert_eq!(exchange.joined(rest()).source(), rest().source());

    assert!(exchange.adapt(&rejection(DEMAND)));
    let appended = json!({"role": "assistant", "content": [search[0], search[1], text("So far")]});
    expected["messages"].as_array_mut().unwrap().push(appended);
    assert_eq!(next_body(&mut exchange), expected);
    let whole = json!([search[0], search[1], text("So far"), text(" so good")]);
    assert_eq!(parsed(exchange.joined(rest()).source())["content"], whole);
    assert!(!exchange.adapt(&rejection("messages: invalid")) && !exchange.adapt(&rejection(DEMAND)));
}

#[test]
fn a_continuation_that_is_rejected_or_not_offered_gives_way_to_a_plain_request() {
    for (claim, lengths) in [(true, &[4, 3][..]), (false, &[3])] {
        let mut exchange = resuming(json!([{"type": "text", "text": "So"}]), claim);
        for length in lengths {
            assert!(exchange.adapt(&rejection(DEMAND)));
            assert_eq!(next_body(&mut exchange)["messages"].as_array().unwrap().len(), *length);
        }
        assert!(!exchange.redeems());
    }
}
