use fairlead::chat::{Content, ErrorClass, Money, Part, Reply, Usage};

use super::harness::*;

fn answer(model: &str, message: Value, finish: &str, usage: Value) -> Reply {
    reply(
        model,
        json!({"model": "m-1", "choices": [{"message": message, "finish_reason": finish}], "usage": usage}),
    )
    .unwrap()
}

fn usage_of(model: &str, usage: Value) -> Option<Usage> {
    answer(model, json!({"content": "a"}), "stop", usage).metering.usage
}

fn calling(arguments: &str) -> Value {
    json!({"content": null, "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": arguments}}]})
}

#[test]
fn finish_reasons_map_to_stop_reasons() {
    for (message, finish, reason) in [
        (json!({"content": "a"}), "stop", "end_turn"),
        (calling("{}"), "stop", "tool_use"),
        (calling("{}"), "tool_calls", "tool_use"),
        (json!({"function_call": {"name": "f", "arguments": "{}"}}), "function_call", "tool_use"),
        (calling("{"), "length", "max_tokens"),
        (json!({"content": "a"}), "model_length", "max_tokens"),
        (json!({"content": null}), "content_filter", "refusal"),
        (json!({"refusal": "no"}), "stop", "refusal"),
        (json!({"content": "a", "refusal": ""}), "novel", "novel"),
    ] {
        let finish = answer("lab/m", message, finish, Value::Null).finish;
        assert_eq!((finish.reason.as_str(), finish.refusal.is_some()), (reason, reason == "refusal"));
    }
    let starved = json!({"choices": [{"message": {"content": "half"}, "finish_reason": "insufficient_system_resource"}]});
    assert_eq!(reply("deepseek/m", starved).unwrap_err().class, ErrorClass::Server);
}

#[test]
fn arguments_keep_their_digits_and_malformed_ones_stay_unrepaired() {
    let arguments = |text| {
        answer("lab/m", calling(text), "tool_calls", Value::Null).parts[0]
            .as_tool_call()
            .unwrap()
            .arguments
            .raw()
            .to_owned()
    };
    assert_eq!(arguments("{\"id\":12345678901234567890123}"), "{\"id\":12345678901234567890123}");
    assert_eq!(arguments(""), "{}");
    assert_eq!(arguments("{\"a\":"), r#""{\"a\":""#);
}

#[test]
fn cached_tokens_are_taken_out_of_the_input() {
    let details = json!({"cached_tokens": 10000, "cache_write_tokens": 60});
    let usage = usage_of(
        "openai/m",
        json!({"prompt_tokens": 10100, "prompt_tokens_details": details, "completion_tokens": 200}),
    )
    .unwrap();
    assert_eq!(
        (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens),
        (40, 10000, 60, 200)
    );
    let usage = usage_of(
        "deepseek/m",
        json!({"prompt_tokens": 5, "prompt_cache_hit_tokens": 9, "completion_tokens": 1}),
    )
    .unwrap();
    assert_eq!((usage.input_tokens, usage.cache_read_tokens), (0, 9));
}

#[test]
fn usage_that_says_nothing_is_unknown_and_never_zero() {
    for usage in [
        Value::Null,
        json!({}),
        json!({"tokens": 5}),
        json!({"prompt_tokens": 0, "completion_tokens": 0}),
        json!({"prompt_tokens": -1}),
    ] {
        assert_eq!(usage_of("lab/m", usage.clone()), None);
        assert_eq!(
            reply("anthropic/m", json!({"content": [], "usage": usage})).unwrap().metering.usage,
            None
        );
    }
    assert_eq!(
        usage_of("lab/m", json!({"inputTokens": 500, "outputTokens": 100})),
        Some(Usage::tokens(500, 100))
    );
    assert!(answer("lab/m", json!({}), "stop", json!({"prompt_tokens": 5})).metering.output_pending);
}

#[test]
fn xai_reasoning_is_added_to_its_output() {
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 7}});
    assert_eq!(usage_of("xai/m", usage.clone()).unwrap().output_tokens, 17);
    assert_eq!(usage_of("openai/m", usage).unwrap().output_tokens, 10);
}

#[test]
fn only_a_vendor_known_to_report_dollars_sets_the_cost() {
    let cost = |model| {
        answer(model, json!({}), "stop", json!({"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25}))
            .metering
            .cost
    };
    assert_eq!((cost("openrouter/m"), cost("lab/m")), (Money::from_usd(0.25), None));
}

#[test]
fn reasoning_is_read_under_each_vendors_name_for_it() {
    let thinking = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "a"}]);
    for message in [
        json!({"reasoning": "hm", "content": "a"}),
        json!({"reasoning_content": "hm", "reasoning": "hm", "content": "a"}),
        json!({"content": thinking}),
    ] {
        let expected = [Content::Reasoning { text: "hm".into() }.into(), Part::text("a")];
        assert_eq!(answer("lab/m", message, "stop", Value::Null).parts, expected);
    }
}

#[test]
fn an_anthropic_refusal_carries_its_details() {
    let details = json!({"type": "refusal", "category": "bio", "explanation": "no", "fallback_credit_token": "tok", "fallback_has_prefill_claim": false, "recommended_model": "other"});
    let read = |reason, details| {
        reply("anthropic/m", json!({"content": [], "stop_reason": reason, "stop_details": details}))
            .unwrap()
            .finish
            .refusal
    };
    let refusal = read("refusal", details.clone()).unwrap();
    assert_eq!(refusal.fallback_credit_token.as_ref().unwrap(), &"tok");
    assert_eq!(
        json!(refusal),
        json!({"category": "bio", "explanation": "no", "fallbackHasPrefillClaim": false, "recommendedModel": "other"})
    );
    assert_eq!(read("refusal", json!({"type": "other", "category": "x"})), Some(Default::default()));
    assert_eq!(read("end_turn", details), None);
}

#[test]
fn a_server_side_fallback_is_metered_step_by_step() {
    let step =
        |kind, model, input| json!({"type": kind, "model": model, "input_tokens": input, "output_tokens": 1});
    let usage = json!({
        "input_tokens": 30, "output_tokens": 1, "fallback_credit": {"status": {"type": "redeemed"}},
        "iterations": [step("compaction", "a", 10), step("message", "a", 20), step("fallback_message", "b", 30)],
    });
    let content =
        json!([{"type": "fallback", "trigger": {"category": "cyber"}}, {"type": "text", "text": "ok"}]);
    let metering =
        reply("anthropic/a", json!({"content": content, "stop_reason": "end_turn", "usage": usage}))
            .unwrap()
            .metering;
    let steps: Vec<_> = metering
        .iterations
        .into_iter()
        .map(|step| (step.usage.input_tokens, step.refused, step.is_fallback))
        .collect();
    assert_eq!(steps, [(10, None, false), (20, Some(Some("cyber".into())), false), (30, None, true)]);
    assert_eq!(metering.credit_redeemed, Some(true));
}

#[test]
fn a_reply_that_fails_still_says_what_it_cost() {
    let usage = json!({"prompt_tokens": 5, "completion_tokens": 2});
    let body = json!({"choices": [{"message": {}, "finish_reason": "error"}], "usage": usage});
    let whole = exchange(neutral("lab/m", json!({})))
        .metering_of(&fairlead::json::Document::parse(body.to_string()).unwrap());
    let streamed = Streamed::from("lab/m", &events(&[body]));
    assert!(streamed.error.is_some() && streamed.frames.is_empty());
    assert_eq!([whole.usage, streamed.reply().metering.usage], [Some(Usage::tokens(5, 2)); 2]);
}
