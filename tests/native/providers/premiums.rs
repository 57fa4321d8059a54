//! Service tiers and regions that cost more than the base rates.

use fairlead::chat::Protocol;
use fairlead::engine::Request;

use crate::engine::harness::*;

/// The built-in prices, at fake hosts. Any `budget` applies to every call.
fn rig_with(budget: Option<Value>) -> Rig {
    let at = |host: &str| json!({ "baseUrl": format!("https://{host}.test/v1"), "keyless": true });
    let mut catalog = json!({ "vendors": { "openai": at("a"), "anthropic": at("n"), "gemini": at("g") } });
    if let Some(budget) = budget {
        catalog = plus(catalog, json!({ "budgets": { "team": budget }, "defaults": { "budget": "team" } }));
    }
    rig(catalog)
}

fn send(rig: &Rig, protocol: Protocol, body: Value) -> Value {
    let request = Request::proxied(client(protocol, plus(json!({ "max_tokens": 1000 }), body)));
    Rig::describe(&run(rig, request))
}

/// Costs a tenth of the input rate.
fn claude_served(terms: Value) -> Served {
    Served::anthropic(json!({ "usage": plus(json!({ "input_tokens": 100_000, "output_tokens": 0 }), terms) }))
}

fn gpt_served(tier: Value) -> Served {
    let choices = json!([{ "message": { "role": "assistant", "content": "ok" }, "finish_reason": "stop" }]);
    Served::json(
        json!({ "choices": choices, "service_tier": tier, "usage": { "prompt_tokens": 100_000, "completion_tokens": 0 } }),
    )
}

#[test]
fn fast_mode_and_us_inference_multiply_claudes_rates() {
    let rig = rig_with(None);
    for (terms, cost) in [
        (
            json!({ "speed": "standard", "service_tier": "standard", "inference_geo": "not_available" }),
            json!(0.4),
        ),
        (json!({ "speed": "fast", "service_tier": "standard" }), json!(0.8)),
        (json!({ "inference_geo": "us" }), json!(0.44)),
        (json!({ "speed": "fast", "inference_geo": "us" }), json!(0.88)),
        (json!({ "inference_geo": "moon" }), Value::Null),
    ] {
        rig.world.serve("n", [claude_served(terms)]);
        assert_eq!(rig.chat(json!({ "model": "anthropic/claude-opus-5-5" }))["costUsd"], cost);
    }
}

#[test]
fn a_stream_stays_fast_when_its_last_event_names_only_the_tier() {
    let rig = rig_with(None);
    let usage = json!({ "input_tokens": 100_000, "output_tokens": 0, "speed": "fast" });
    let events = [
        json!({ "type": "message_start", "message": { "id": "m", "content": [], "usage": usage } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 0, "service_tier": "standard" } }),
        json!({ "type": "message_stop" }),
    ];
    rig.world.serve("n", [Served::events(events)]);
    assert_eq!(rig.stream(json!({ "model": "anthropic/claude-opus-5-5" })).1["costUsd"], 0.8);
}

#[test]
fn a_call_is_priced_at_the_tier_that_served_it_or_else_at_the_one_asked_for() {
    let rig = rig_with(None);
    for (model, asked, served, cost) in [
        ("gpt-6.2-sol", "auto", json!("priority"), json!(0.4)),
        ("gpt-6.2-sol", "priority", json!("default"), json!(0.2)),
        ("gpt-6.2-sol", "ultrafast", Value::Null, json!(0.6)),
        ("gpt-5.5-cyber", "priority", json!("priority"), Value::Null),
    ] {
        rig.world.serve("a", [gpt_served(served)]);
        let body = json!({ "model": format!("openai/{model}"), "service_tier": asked });
        assert_eq!(send(&rig, Protocol::OpenAiChat, body)["costUsd"], cost, "{model} at {asked}");
    }
    let usage = json!({ "promptTokenCount": 100_000, "candidatesTokenCount": 0, "trafficType": "ON_DEMAND_PRIORITY" });
    let candidates = json!([{ "content": { "parts": [{ "text": "ok" }] }, "finishReason": "STOP" }]);
    rig.world.serve("g", [Served::json(json!({ "candidates": candidates, "usageMetadata": usage }))]);
    assert_eq!(rig.chat(json!({ "model": "gemini/gemini-3.5-flash" }))["costUsd"], 0.27);
}

#[test]
fn a_budget_reserves_at_the_premium_rates() {
    // A thousand tokens of output cost $0.02, and the input a little.
    for (terms, ceiling) in [(json!({ "speed": "fast" }), 0.03), (json!({ "inference_geo": "us" }), 0.022)] {
        let rig = rig_with(Some(json!({ "ceilingUsd": ceiling, "strict": true })));
        rig.world.serve("n", [claude("ok")]);
        let body = json!({ "model": "anthropic/claude-opus-5-5" });
        has(
            &send(&rig, Protocol::Anthropic, plus(body.clone(), terms)),
            json!({ "error": { "code": "budget_exceeded" } }),
        );
        has(&send(&rig, Protocol::Anthropic, body), json!({ "success": true }));
    }
}

#[test]
fn a_budget_refuses_a_premium_tier_without_a_rate_unless_translation_leaves_it_out() {
    let rig = rig_with(Some(json!({ "ceilingUsd": 10 })));
    rig.world.serve("n", [claude("ok")]);
    let refused = send(&rig, Protocol::OpenAiChat, json!({ "model": "ma", "service_tier": "priority" }));
    has(&refused, json!({ "error": { "code": "unpriced_model" } }));
    says(&refused["error"]["message"], "`priority`");
    let options = json!({ "a": { "service_tier": "priority" } });
    has(
        &rig.chat(json!({ "model": "ma", "vendorOptions": options })),
        json!({ "error": { "code": "unpriced_model" } }),
    );
    has(
        &send(&rig, Protocol::OpenAiChat, json!({ "model": "mn", "service_tier": "priority" })),
        json!({ "success": true }),
    );
    assert_eq!(called(&rig), "n");
}

#[test]
fn a_premium_tier_that_was_not_asked_for_is_not_charged_as_the_base() {
    let rig = rig_with(Some(json!({ "ceilingUsd": 10 })));
    rig.world.serve("a", [gpt_served(json!("priority"))]);
    has(&rig.chat(json!({ "model": "ma" })), json!({ "success": true, "costUsd": null }));
    has(&budget(&rig, "team"), json!({ "spentUsd": 0.6 }));
}
