//! Refusal chains and fallback credit.

use std::rc::Rc;

use fairlead::json::Json;

use super::harness::*;
use crate::support::Sent;

/// Anthropic models `one`, `two` and `three` at `n`, `abroad` at `c`, which speaks Anthropic too, and `mb`.
fn family(more: Value) -> Rig {
    let at = |vendor| json!({ "vendor": vendor, "price": { "input": 2, "output": 10 } });
    let models =
        json!({ "one": at("n"), "two": at("n"), "three": at("n"), "abroad": at("c"), "mb": at("b") });
    let rig = rig(plus(json!({ "models": models, "vendors": { "c": { "protocol": "anthropic" } } }), more));
    rig.world.serve("c", [claude("ok")]);
    rig
}

/// `reply`, as events if they were asked for.
fn as_asked(sent: &Sent, reply: Served) -> Served {
    if sent.body["stream"] != true || reply.status != 200 {
        return reply;
    }
    let whole: Value = serde_json::from_slice(&reply.chunks[0].1).unwrap();
    let mut events = vec![
        json!({ "type": "message_start", "message": { "id": sent.body["model"], "usage": whole["usage"] } }),
    ];
    for block in whole["content"].as_array().unwrap() {
        events.push(json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }));
        events.push(json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": block["text"] } }));
    }
    let delta = json!({ "stop_reason": whole["stop_reason"], "stop_details": whole["stop_details"] });
    events.extend([
        json!({ "type": "message_delta", "delta": delta, "usage": whole["usage"] }),
        json!({ "type": "message_stop" }),
    ]);
    Served::events(events)
}

fn play(rig: &Rig, replies: Vec<Served>) {
    let replies = std::cell::RefCell::new(replies.into_iter());
    rig.world.serve_with("n", move |sent| as_asked(sent, replies.borrow_mut().next().unwrap()));
}

/// Runs `request` whole and then streamed, on a conversation with a thinking block, and checks each.
fn both_ways(replies: Vec<Served>, request: Value, check: impl Fn(&Rig, &Value)) {
    let thought = json!([{ "type": "reasoning", "text": "earlier thought", "signature": "c2ln" }]);
    let turn = json!({ "role": "user", "content": "hi" });
    let request = plus(
        json!({ "model": "one", "messages": [turn, { "role": "assistant", "content": thought }, turn] }),
        request,
    );
    for is_streamed in [false, true] {
        let (rig, mut tape) = (family(json!({})), Tape::default());
        play(&rig, replies.clone());
        let result =
            rig.run_in(rig.context(), request.clone(), is_streamed.then_some(&mut tape as &mut dyn Sink));
        if is_streamed && result["success"] == true {
            has(
                &json!(tape.events),
                json!([{ "text": "ok" }, { "type": "usage" }, { "type": "finish", "model": result["model"] }]),
            );
            assert!(tape.opening.unwrap().served_by_fallback);
        }
        check(&rig, &result);
    }
}

fn bio() -> Served {
    refusal(json!({ "category": "bio" }))
}

fn with_token(token: &str) -> Served {
    refusal(json!({ "category": "bio", "fallback_credit_token": token }))
}

fn tokens(rig: &Rig) -> String {
    column(&rig.world.sent().iter().map(|sent| sent.body["fallback_credit_token"].clone()).collect(), "token")
}

fn thinks(rig: &Rig) -> Vec<bool> {
    rig.world.sent().iter().map(|sent| sent.body.to_string().contains("earlier thought")).collect()
}

/// The models asked when all of them refuse.
fn walked(catalog: Value, request: Value) -> String {
    let rig = family(catalog);
    ["n", "c"].iter().for_each(|vendor| rig.world.serve(vendor, [bio()]));
    rig.chat(plus(json!({ "model": "one" }), request));
    asked(&rig)
}

#[test]
fn without_a_chain_a_refusal_is_the_result_and_is_neither_retried_nor_parsed() {
    let details = json!({ "category": "new_kind", "explanation": "why", "recommended_model": "two", "fallback_has_prefill_claim": true });
    both_ways(
        vec![refusal(details)],
        json!({ "model": null, "models": ["one", "two"], "outputType": "object", "jsonRepair": "model" }),
        |rig, result| {
            has(
                result,
                json!({
                    "success": false, "refused": true, "stopReason": "refusal", "servedModel": "one", "validationAttempts": [], "attempts": [{ "error": null }],
                    "refusal": { "category": "new_kind", "explanation": "why", "recommendedModel": "two", "fallbackHasPrefillClaim": true },
                }),
            );
            assert!(!rig.world.sent()[0].headers.contains_key("anthropic-beta"));
        },
    );
}

#[test]
fn a_client_sees_a_refusal_in_its_own_protocol() {
    for stream in [false, true] {
        let rig = family(json!({}));
        play(&rig, vec![bio()]);
        assert!(
            proxy(&rig, json!({ "model": "one", "stream": stream }))
                .0
                .contains(r#""finish_reason":"content_filter""#)
        );
    }
}

#[test]
fn a_refused_replys_tool_calls_cannot_be_run() {
    let rig = family(json!({}));
    let call = json!({ "type": "tool_use", "id": "c", "name": "f", "input": {} });
    rig.world.serve("n", [Served::anthropic(json!({ "content": [call], "stop_reason": "refusal" }))]);
    has(
        &rig.chat(json!({ "model": "one" })),
        json!({ "refused": true, "toolCalls": [], "message": { "content": [] } }),
    );
}

#[test]
fn a_refusal_without_a_token_advances_the_chain_and_strips_thinking() {
    let replies = vec![bio(), refusal(json!({ "category": "cyber" })), claude("ok")];
    both_ways(replies, json!({ "refusalFallbacks": ["two", "three"] }), |rig, result| {
        has(
            result,
            json!({
                "text": "ok", "refused": false, "servedByFallback": true, "servedModel": "three", "refusalCategories": ["bio", "cyber"], "totalCostUsd": 0.00038,
                "attempts": [{ "stopReason": "refusal", "category": "bio", "isFallback": false }, { "isFallback": true, "costUsd": 0 }, { "model": "three" }],
            }),
        );
        assert_eq!((tokens(rig).as_str(), thinks(rig)), ("null null null", vec![true, false, false]));
        assert!(
            rig.world.sent().iter().all(|sent| sent.headers["anthropic-beta"].contains("fallback-credit"))
        );
    });
}

#[test]
fn a_token_goes_to_the_next_hop_with_the_refused_body_and_nowhere_else() {
    let usage = json!({ "input_tokens": 1, "output_tokens": 1, "fallback_credit": { "status": { "type": "redeemed" } } });
    let redeemed =
        Served::anthropic(json!({ "content": [{ "type": "text", "text": "ok" }], "usage": usage }));
    both_ways(
        vec![with_token("TOKEN"), redeemed],
        json!({ "refusalFallbacks": ["two"], "effort": "low" }),
        |rig, result| {
            let redemption = json!({ "model": "two", "fallback_credit_token": { "token": "TOKEN", "mode": "best_effort" } });
            assert_eq!((body(rig, 1), thinks(rig)), (plus(body(rig, 0), redemption), vec![true, true]));
            assert_eq!(column(&result["attempts"], "creditRedeemed"), "null true");
            assert!(!result.to_string().contains("TOKEN"));
        },
    );
}

#[test]
fn a_token_is_not_exposed_with_a_reply_that_was_cut() {
    let (rig, mut cut) = (family(json!({})), with_token("TOKEN"));
    cut.chunks[0].1.pop();
    rig.world.serve("n", [cut]);
    let error = &rig.chat(json!({ "model": "one", "exposeErrorBody": true }))["error"];
    says(&error["body"], "refusal");
    assert!(!error.to_string().contains("TOKEN"));
}

#[test]
fn a_rejected_token_is_dropped_for_good_unless_it_is_only_unavailable() {
    let rejected = |why| Served::error(400, &format!("fallback_credit_token: {why}"));
    let request = json!({ "refusalFallbacks": ["two", "three"] });
    both_ways(
        vec![with_token("T"), rejected("redemption temporarily unavailable"), claude("ok")],
        request.clone(),
        |rig, _| {
            assert_eq!(tokens(rig), "null T T");
        },
    );
    both_ways(
        vec![with_token("T"), rejected("bad"), down(), with_token("U"), claude("ok")],
        request,
        |rig, result| {
            assert_eq!((tokens(rig).as_str(), &result["model"]), ("null T null null U", &json!("three")));
            assert_eq!(body(rig, 4)["messages"], body(rig, 3)["messages"]);
        },
    );
}

#[test]
fn a_token_is_not_sent_to_another_vendor_with_another_key_or_after_five_minutes() {
    let rig = family(json!({ "credentials": { "own": { "type": "n", "value": "other-key" } } }));
    play(
        &rig,
        vec![
            with_token("T"),
            with_token("T"),
            claude("ok"),
            with_token("T"),
            down().after(300_000),
            claude("ok"),
        ],
    );
    rig.chat(json!({ "model": "one", "refusalFallbacks": ["abroad"] }));
    rig.chat(
        json!({ "models": ["one", { "model": "two", "credentials": ["own"] }], "refusalFallbacks": ["two"] }),
    );
    rig.chat(json!({ "model": "one", "refusalFallbacks": ["two"] }));
    assert_eq!(tokens(&rig), "null null null null null T null");
}

#[test]
fn the_chain_is_deduplicated_filtered_and_cut() {
    let chain = |more| {
        walked(json!({}), plus(json!({ "refusalFallbacks": ["two", "one", "two", "three", "abroad"] }), more))
    };
    assert_eq!(chain(json!({})), "one@n two@n three@n abroad@c");
    assert_eq!(chain(json!({ "maxFallbacks": 1, "allowedFallbacks": { "two": [] } })), "one@n two@n");
    assert_eq!(
        chain(json!({ "maxFallbacks": 1, "allowedFallbacks": { "one": ["abroad", "three"] } })),
        "one@n three@n"
    );
}

#[test]
fn a_route_in_a_chain_stands_for_its_models_as_it_binds_them() {
    let models = json!({ "one": { "vendor": "n" }, "two": { "vendor": "n" }, "wide": { "vendor": "n" }, "both": { "offerings": [{ "vendor": "c" }, { "vendor": "n" }] } });
    let routes = json!({
        "safe": { "models": ["two", { "model": "both", "vendor": "c", "priority": 1 }] },
        "first": { "model": "one" },
        "wide": { "model": "one" },
    });
    let chain = |request| walked(json!({ "models": models, "routes": routes }), request);
    assert_eq!(chain(json!({ "refusalFallbacks": ["safe"] })), "one@n both@c two@n");
    assert_eq!(
        chain(json!({ "refusalFallbacks": ["safe"], "allowedFallbacks": { "first": ["two"] } })),
        "one@n two@n"
    );
    assert_eq!(chain(json!({ "model": "wide", "refusalFallbacks": ["wide"] })), "one@n wide@n");
}

#[test]
fn a_fallback_without_a_key_is_skipped() {
    let keys = json!({ "credentialScope": "runtime_only", "apiKeys": { "n": "one-key" } });
    both_ways(
        vec![bio(), bio()],
        plus(keys, json!({ "refusalFallbacks": ["abroad", "two", "mb"] })),
        |rig, result| {
            assert_eq!((asked(rig).as_str(), &result["error"]["class"]), ("one@n two@n", &json!("refusal")));
            says(&result["warnings"][0], "skipped abroad");
        },
    );
}

#[test]
fn an_error_within_a_hop_stays_on_its_model_and_keeps_the_attempts() {
    let request = json!({ "model": null, "models": ["one", "mb"], "refusalFallbacks": ["two", "three"] });
    both_ways(vec![bio(), down(), down(), down()], request, |rig, result| {
        assert_eq!(asked(rig), "one@n two@n two@n two@n");
        has(
            result,
            json!({ "error": { "class": "unavailable" }, "refusalCategories": ["bio"], "totalCostUsd": 0.00008 }),
        );
    });
}

#[test]
fn the_refused_calls_settings_carry_over_and_each_hop_needs_budget() {
    let rig = family(json!({ "budgets": { "team": { "ceilingUsd": 0.0102 } } }));
    rig.world.serve("n", [bio()]);
    let binding = json!({ "model": "one", "modelParameters": { "maxTokens": 1000 } });
    let request = json!({ "models": [binding], "refusalFallbacks": ["mb"] });
    rig.chat(plus(request.clone(), json!({ "template": "Be brief.", "tools": [{ "name": "f" }], "effort": "low", "metadata": { "user_id": "u" } })));
    let carried = json!({ "max_completion_tokens": 1000, "reasoning_effort": "low", "metadata": { "user_id": "u" }, "tools": [{}], "messages": [{ "content": "Be brief." }, {}] });
    has(&body(&rig, 1), carried);

    let rig = family(json!({ "budgets": { "team": { "ceilingUsd": 0.01025, "strict": true } } }));
    rig.world.serve("n", [bio()]);
    assert_eq!(rig.chat(plus(request, json!({ "budget": "team" })))["error"]["class"], "budget_exceeded");
    assert_eq!(called(&rig), "n");
}

#[test]
fn a_refusal_after_content_ends_a_stream_unless_it_is_restartable() {
    let late =
        Served::anthropic(json!({ "content": [{ "type": "text", "text": "so" }], "stop_reason": "refusal" }));
    for (restartable, kinds, reason) in
        [(false, "text usage finish", "refusal"), (true, "text restart text usage finish", "end_turn")]
    {
        let rig = family(json!({}));
        play(&rig, vec![late.clone(), claude("ok")]);
        let (events, _) =
            rig.stream(json!({ "model": "one", "refusalFallbacks": ["two"], "restartable": restartable }));
        assert_eq!(
            (column(&json!(events), "type").as_str(), &events.last().unwrap()["stopReason"]),
            (kinds, &json!(reason))
        );
    }
}

#[test]
fn a_host_may_hand_thinking_over_itself_but_not_where_a_credit_needs_the_same_body() {
    let rig = family(json!({})).with(Services {
        thinking: Some(Rc::new(|query| {
            Ok(Some(Json::from_serialize(
                &json!([{ "role": "user", "content": format!("{} to {}", query.from, query.to) }]),
            )))
        })),
        ..Services::default()
    });
    play(&rig, vec![with_token("T"), bio(), claude("ok")]);
    rig.chat(json!({ "model": "one", "refusalFallbacks": ["two", "three"] }));
    assert_eq!([1, 2].map(|call| body(&rig, call).to_string().contains("one to t")), [false, true]);
}

#[test]
fn refusals_and_served_fallbacks_are_signalled_and_counted() {
    let signals = Seen::default();
    let rig = family(json!({})).with(Services { telemetry: signals.hook(), ..Services::default() });
    play(&rig, vec![bio(), claude("many"), claude("2"), bio(), refusal(json!({}))]);
    let request =
        json!({ "model": "one", "refusalFallbacks": ["two"], "outputType": "number", "agentId": "ci" });
    assert_eq!([(); 2].map(|()| rig.chat(request.clone())["refused"].clone()), [false, true]);
    has(
        &signals.all(),
        json!([{ "type": "model.refusal", "model": "one", "category": "bio", "agentId": "ci" }, { "type": "model.fallback_served", "model": "two" }, {}, {}]),
    );
    let counts = json!({ "refusals": 3, "byModel": { "one": 2, "two": 1 }, "byCategory": { "bio": 2, "unspecified": 1 }, "fallbacksServed": 1, "unserved": 1 });
    assert_eq!(json!(rig.engine.counters()), counts);
    rig.engine.reset_counters();
    assert_eq!(rig.engine.counters(), Default::default());
}

#[test]
fn a_refusal_that_comes_as_an_error_walks_the_chain_and_is_otherwise_a_reply() {
    for (code, category) in [("content_filter", "content_filter"), ("cyber_policy", "cyber")] {
        let rig = plain();
        let error = json!({ "error": { "code": code, "message": "This was flagged." } });
        rig.world.serve("a", [Served::bytes(400, error.to_string())]);
        has(
            &rig.chat(json!({ "models": ["ma", "mb"], "refusalFallbacks": ["mc"] })),
            json!({ "model": "mc", "servedByFallback": true, "refusalCategories": [category], "attempts": [{ "costUsd": 0 }, {}] }),
        );
        has(
            &rig.chat(json!({ "models": ["ma", "mb"] })),
            json!({ "refused": true, "refusal": { "category": category, "explanation": "This was flagged." }, "attempts": [{}] }),
        );
        for stream in [false, true] {
            let (reply, _) = proxy(&rig, json!({ "model": "ma", "stream": stream }));
            assert!(reply.contains(r#""finish_reason":"content_filter""#), "{reply}");
        }
    }
}
