//! What an attempt and a run cost.

use super::harness::*;

fn openai(fields: Value) -> Served {
    let choices =
        json!([{ "message": { "role": "assistant", "content": "12345678" }, "finish_reason": "stop" }]);
    Served::json(plus(json!({ "choices": choices }), fields))
}

fn priced(price: Value) -> Value {
    json!({ "vendor": "n", "price": price })
}

fn anthropic_usage(usage: Value) -> Served {
    Served::anthropic(json!({ "usage": usage }))
}

#[test]
fn cached_tokens_are_charged_once_and_counted_apart() {
    let rig = plain();
    rig.world.serve("n", [anthropic_usage(json!({ "input_tokens": 100, "cache_creation_input_tokens": 4000, "cache_read_input_tokens": 10_000, "output_tokens": 200 }))]);
    rig.world.serve("a", [openai(json!({ "usage": { "prompt_tokens": 10_100, "prompt_tokens_details": { "cached_tokens": 10_000 }, "completion_tokens": 200 } }))]);
    has(
        &rig.chat(json!({ "model": "mn" })),
        json!({ "totalCostUsd": 0.0142, "tokensUsed": 300, "usage": { "cacheWriteTokens": 4000 } }),
    );
    has(&rig.chat(json!({ "model": "ma" })), json!({ "totalCostUsd": 0.0042, "tokensUsed": 300 }));
}

#[test]
fn absent_cache_rates_follow_the_input_rate_and_a_long_context_has_its_own() {
    let rig = rig(
        json!({ "models": { "m": priced(json!({ "input": 5, "output": 25, "tiers": [{ "aboveInputTokens": 3000, "input": 10 }] })) } }),
    );
    for (more, cost) in [
        (json!({ "cache_creation_input_tokens": 2000 }), 0.03),
        (json!({ "cache_read_input_tokens": 2000 }), 0.0275),
        (json!({ "input_tokens": 3001 }), 0.04251),
    ] {
        rig.world
            .serve("n", [anthropic_usage(plus(json!({ "input_tokens": 1000, "output_tokens": 500 }), more))]);
        assert_eq!(rig.chat(json!({}))["totalCostUsd"], cost);
    }
}

#[test]
fn the_answering_models_rates_apply_and_only_a_date_makes_it_the_same_model() {
    let rate = |input| priced(json!({ "input": input, "output": 0 }));
    let rig = rig(
        json!({ "models": { "big-5": rate(1), "big-5-5": rate(2), "resold": plus(rate(3), json!({ "apiName": "big-5" })), "bare": { "vendor": "n" } } }),
    );
    for (asked, answering, cost) in [
        ("big-5", "big-5-5", 0.0002),
        ("resold", "big-5-20270101", 0.0003),
        ("big-5", "unheard-of", 0.0001),
        ("bare", "bare", 0.0009),
    ] {
        rig.world.serve("n", [Served::anthropic(json!({ "model": answering }))]);
        let result = rig.chat(json!({ "model": asked, "defaultPricing": { "input": 9, "output": 0 } }));
        has(&result, json!({ "totalCostUsd": cost, "model": asked, "reportedModel": answering }));
    }
}

#[test]
fn an_unknown_cost_is_null_and_marks_a_total_incomplete() {
    let rig = plain();
    rig.world.serve("b", [down()]);
    has(
        &rig.chat(json!({ "models": ["mb", "a/unpriced"] })),
        json!({ "totalCostUsd": null, "costIncomplete": true }),
    );
    let mixed = json!({ "models": ["ma", "a/unpriced"], "parallelMode": "model_specific" });
    has(&rig.chat(mixed), json!({ "totalCostUsd": 0.0003, "costIncomplete": true, "tokensUsed": 220 }));
}

#[test]
fn a_drivers_counts_and_cost_beat_the_engines() {
    let ran = |event| {
        driven(json!([plus(json!({ "text": "12345678", "stopReason": "end_turn" }), event)]))
            .chat(json!({ "model": "mine" }))
    };
    has(
        &ran(json!({ "usage": { "inputTokens": 500, "outputTokens": 100 } })),
        json!({ "totalCostUsd": 0.002 }),
    );
    has(
        &ran(json!({ "costUsd": 0.5 })),
        json!({ "totalCostUsd": 0.5, "usage": { "outputTokens": 2, "estimated": true } }),
    );
}

#[test]
fn usage_that_is_not_reported_is_a_flagged_estimate() {
    let rig = plain();
    let estimate = json!({ "usage": { "inputTokens": 1, "outputTokens": 2, "estimated": true }, "totalCostUsd": 0.000022 });
    rig.world.serve("a", [openai(json!({})), Served::events([Served::delta("12345678")])]);
    has(&rig.chat(json!({ "model": "ma" })), estimate.clone());
    has(&rig.stream(json!({ "model": "ma" })).1, estimate);
}

#[test]
fn a_cut_stream_keeps_the_input_that_it_reported() {
    let rig = plain();
    rig.world.serve("n", [Served::events([
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": 700, "output_tokens": 1 } } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "123456789" } }),
    ])]);
    has(
        &rig.stream(json!({ "model": "mn" })).1["usage"],
        json!({ "inputTokens": 700, "outputTokens": 3, "estimated": true }),
    );
}

#[test]
fn a_failure_is_free_only_where_the_provider_did_no_work() {
    for (failure, is_billed) in [
        (down(), false),
        (Served::unreachable("connect ECONNREFUSED"), false),
        (Served::unreachable("Connect Timeout Error").after(10_000), false),
        (Served::unreachable("connect ETIMEDOUT"), false),
        (Served::interrupted("read ETIMEDOUT"), true),
        (Served::bytes(200, "<html>"), false),
        (Served::events([json!({ "error": { "code": "server_error" } })]), false),
        (Served::events([json!("{\"choi")]), true),
        (Served::interrupted("ECONNRESET"), true),
        (Served::unreachable("Network connection lost.").after(5), false),
        (Served::interrupted("Network connection lost.").after(2000), true),
        (Served::interrupted("the proxy refused to go on"), true),
        (Served::silent(), true),
    ] {
        let rig = plain();
        rig.world.serve("a", [failure.clone()]);
        let (_, result) = rig.stream(json!({ "model": "ma", "maxCalls": 1 }));
        assert_eq!(result["totalCostUsd"], if is_billed { 0.000002 } else { 0.0 }, "{failure:?}");
    }
}

#[test]
fn a_whole_reply_that_fails_costs_what_it_reported_and_is_summed_with_the_rest() {
    let rig = rig(json!({ "vendors": { "a": { "protocol": "gemini" } } }));
    let usage = json!({ "promptTokenCount": 500, "thoughtsTokenCount": 100 });
    rig.world.serve(
        "a",
        [Served::json(
            json!({ "candidates": [{ "finishReason": "MALFORMED_FUNCTION_CALL" }], "usageMetadata": usage }),
        )],
    );
    let result = rig.chat(json!({ "models": ["ma", "mb"] }));
    has(
        &result,
        json!({ "attempts": [{ "costUsd": 0.002 }, {}], "totalCostUsd": 0.0023, "usage": { "inputTokens": 600, "estimated": null } }),
    );
}

#[test]
fn a_refusal_is_free_only_before_output_and_in_a_listed_category() {
    let cost = |reply: Served, unbilled: Value| {
        let rig = plain();
        rig.world.serve("n", [reply]);
        rig.chat(json!({ "model": "mn", "unbilledRefusals": unbilled }))["totalCostUsd"].clone()
    };
    let of = |category| refusal(json!({ "category": category }));
    assert_eq!(
        [None, Some("cyber"), Some("bio")].map(|category| cost(of(category), json!(null))),
        [0.0, 0.0, 0.00008]
    );
    assert_eq!(
        [Some("cyber"), Some("bio")].map(|category| cost(of(category), json!(["bio"]))),
        [0.00008, 0.0]
    );
    let late =
        Served::anthropic(json!({ "content": [{ "type": "text", "text": "so" }], "stop_reason": "refusal" }));
    assert_eq!(cost(late, json!(null)), 0.0003);
}

#[test]
fn a_providers_own_fallback_is_priced_and_counted_step_by_step() {
    let rig = rig(
        json!({ "models": { "first": priced(json!({ "input": 1, "output": 1 })), "second": priced(json!({ "input": 10, "output": 10 })) } }),
    );
    let step = |kind, model| json!({ "type": kind, "model": model, "input_tokens": 90, "output_tokens": 10 });
    let usage = json!({ "input_tokens": 90, "output_tokens": 10, "iterations": [step("message", "first"), step("fallback_message", "second")] });
    let reply = |stop| {
        Served::anthropic(
            json!({ "model": "second", "usage": usage, "stop_reason": stop, "content": [{ "type": "text", "text": "so" }] }),
        )
    };
    rig.world.serve("n", [reply("end_turn"), reply("refusal")]);
    has(
        &rig.chat(json!({ "model": "first" })),
        json!({ "totalCostUsd": 0.0011, "servedByFallback": true, "servedModel": "second" }),
    );
    rig.chat(json!({ "model": "first" }));
    has(&json!(rig.engine.counters()), json!({ "refusals": 3, "fallbacksServed": 1, "unserved": 1 }));
}
