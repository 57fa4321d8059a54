//! What no table knew: a provider's 400 is answered, and what it taught is kept within bounds.

use super::lab::*;

const GPT: &str = "openai/gpt-4.1";

fn error(status: u16, body: Value) -> Served {
    Served::bytes(status, body.to_string())
}

/// Answers `reply` to any request that has something at `pointer`.
fn rejecting(pointer: &'static str, reply: Served) -> Rig {
    lab_with("ok", move |body| body.pointer(pointer).map(|_| reply.clone()))
}

fn sent_values(rig: &Rig, key: &str) -> String {
    column(&rig.world.sent().into_iter().map(|sent| sent.body).collect(), key)
}

#[test]
fn a_parameter_that_is_named_is_left_out_reported_and_remembered() {
    let gemini = "gemini/gemini-3.5-flash";
    let bedrock = "bedrock/maker.model-v1";
    let extra = json!({ "message": { "detail": [{ "loc": ["body", "random_seed"], "msg": "Extra inputs are not permitted" }] } });
    let by_param = json!({ "error": { "message": "Not with this model.", "param": "seed" } });
    let says = |message| Served::error(400, message);
    for (model, request, pointer, reply, name) in [
        (GPT, json!({ "seed": 1 }), "/seed", says("Unrecognized request argument supplied: seed"), "seed"),
        (GPT, json!({ "seed": 1 }), "/seed", error(400, by_param), "seed"),
        (GPT, json!({ "stopSequences": ["x"] }), "/stop", says("Unsupported parameter: 'stop'"), "stop"),
        ("mistral/new", json!({ "seed": 1 }), "/random_seed", error(422, extra), "seed"),
        (
            "mistral/new",
            json!({ "temperature": 1.8 }),
            "/temperature",
            says("temperature: at most 1.5"),
            "temperature",
        ),
        (
            "xai/grok-4.5",
            json!({ "effort": "low" }),
            "/reasoning_effort",
            says("Model does not support parameter reasoningEffort."),
            "effort",
        ),
        (
            gemini,
            json!({ "topK": 4 }),
            "/generationConfig/topK",
            says("* GenerateContentRequest.generation_config.top_k: no"),
            "top_k",
        ),
        (
            gemini,
            json!({ "logprobs": true }),
            "/generationConfig/responseLogprobs",
            says("Logprobs is not enabled"),
            "logprobs",
        ),
        (
            gemini,
            json!({ "effort": "low" }),
            "/generationConfig/thinkingConfig/thinkingLevel",
            says("Thinking level is not supported"),
            "effort",
        ),
        (
            bedrock,
            json!({ "stopSequences": ["x"] }),
            "/inferenceConfig/stopSequences",
            says("This model doesn't support the stopSequences field"),
            "stop",
        ),
        (
            GPT,
            json!({ "vendorOptions": { "openai": { "verbosity": "low" } } }),
            "/verbosity",
            says("Unknown parameter: 'verbosity'"),
            "verbosity",
        ),
    ] {
        let rig = rejecting(pointer, reply);
        let request = plus(request, json!({ "model": model }));
        has(&rig.chat(request.clone()), json!({ "success": true, "attempts": [{}, {}], "dropped": [name] }));
        has(&rig.chat(request), json!({ "success": true, "attempts": [{}], "dropped": [name] }));
    }
}

#[test]
fn a_clients_own_fields_go_one_after_another_and_the_rest_stays() {
    let rig = lab_with("ok", |body| {
        let name = ["prompt_cache_key", "user"].into_iter().find(|key| !body[key].is_null())?;
        Some(Served::error(400, &format!("property '{name}' is unsupported")))
    });
    for user in ["one", "two"] {
        let (_, result) =
            proxy(&rig, json!({ "model": GPT, "user": user, "prompt_cache_key": user, "seed": 1 }));
        has(&result, json!({ "success": true, "dropped": ["prompt_cache_key", "user"] }));
    }
    assert_eq!([sent_values(&rig, "user"), sent_values(&rig, "seed")], ["one one null null", "1 1 1 1"]);
}

#[test]
fn a_token_limit_is_renamed_and_never_left_out() {
    let rig = rejecting("/max_tokens", Served::error(400, "Unsupported parameter: 'max_tokens'"));
    has(
        &rig.chat(json!({ "model": "mistral/new", "maxTokens": 50 })),
        json!({ "success": true, "dropped": [] }),
    );
    assert_eq!(body(&rig, 1)["max_completion_tokens"], 50);
    let rig = rejecting("/max_tokens", Served::error(400, "Unsupported parameter: 'max_tokens'"));
    has(&rig.chat(json!({ "model": "anthropic/new" })), json!({ "success": false, "attempts": [{}] }));
}

#[test]
fn one_callers_bad_value_takes_nothing_from_the_next_caller() {
    for (bad, good, message) in [
        (json!({ "seed": -1 }), json!({ "seed": 1 }), "Invalid 'seed': integer below minimum value"),
        (json!({ "seed": -1 }), json!({ "seed": 1 }), "Unsupported value: 'seed' does not support -1"),
        (
            json!({ "service_tier": "x" }),
            json!({ "service_tier": "auto" }),
            "This service_tier is not supported",
        ),
        (
            json!({ "top_logprobs": 2 }),
            json!({ "top_logprobs": 2, "logprobs": true }),
            "top_logprobs is not allowed",
        ),
        (json!({ "seed": -1 }), json!({ "seed": 1 }), "A negative seed is not allowed"),
        // The provider quotes a value that was written to look like a verdict on another parameter.
        (
            json!({ "user": "unsupported seed", "seed": 1 }),
            json!({ "user": "u", "seed": 1 }),
            "Bad 'user': unsupported seed",
        ),
    ] {
        let (key, value) =
            bad.as_object().unwrap().iter().next().map(|(key, value)| (key.clone(), value.clone())).unwrap();
        let is_bad = move |body: &Value| body[&key] == value && body["logprobs"].is_null();
        let rig = lab_with("ok", move |body| is_bad(body).then(|| Served::error(400, message)));
        has(
            &proxy(&rig, plus(bad, json!({ "model": GPT }))).1,
            json!({ "success": true, "attempts": [{}, {}] }),
        );
        has(&proxy(&rig, plus(good.clone(), json!({ "model": GPT }))).1, json!({ "dropped": [] }));
        has(&body(&rig, 2), good);
    }
}

#[test]
fn nothing_is_learned_from_a_retry_that_failed_or_from_what_a_request_said() {
    let request = json!({ "model": GPT, "seed": 1 });
    let rig = lab_with("ok", |_| Some(Served::error(400, "Unsupported parameter: 'seed'")));
    rig.chat(request.clone());
    rig.chat(request.clone());
    assert_eq!(sent_values(&rig, "seed"), "1 null 1 null");
    let rig = rejecting("/seed", Served::error(400, "'seed' is not supported with an image"));
    rig.chat(request.clone());
    rig.chat(request);
    assert_eq!(sent_values(&rig, "seed"), "1 null 1 null");
}

#[test]
fn only_so_much_is_remembered() {
    let rig = rejecting("/seed", Served::error(400, "Unsupported parameter: 'seed'"));
    let attempts = |model: usize| {
        rig.chat(json!({ "model": format!("groq/m{model}"), "seed": 1 }))["attempts"]
            .as_array()
            .unwrap()
            .len()
    };
    assert!((0..257).all(|model| attempts(model) == 2));
    assert_eq!([attempts(256), attempts(0)], [1, 2]);
}

#[test]
fn any_other_rejection_moves_to_the_next_candidate_and_then_ends_the_run() {
    let coded = |code| {
        error(400, json!({ "error": { "message": "Adjust your prompt or tool schema", "code": code } }))
    };
    for (model, reply) in [
        ("groq/llama-3.3-70b-versatile", coded("tool_use_failed")),
        ("groq/llama3-8b-8192", coded("model_decommissioned")),
        ("bedrock/wrong", error(400, json!({ "message": "The provided model identifier is invalid." }))),
        ("gemini/gemini-3.5-flash", Served::error(400, "User location is not supported for the API use.")),
        (GPT, Served::error(400, "User location is not supported, so stop")),
        (GPT, Served::error(400, "messages.0.user: Extra inputs are not permitted")),
    ] {
        let rig = lab_with("ok", move |_| Some(reply.clone()));
        let request = json!({ "stopSequences": ["x"], "vendorOptions": { "openai": { "user": "u" } } });
        let with_fallback = rig.chat(plus(request.clone(), json!({ "models": [model, "mb"] })));
        has(&with_fallback, json!({ "success": true, "attempts": [{}, {}] }));
        has(
            &rig.chat(plus(request, json!({ "model": model }))),
            json!({ "success": false, "attempts": [{}] }),
        );
    }
}

#[test]
fn a_safety_systems_error_walks_the_refusal_chain() {
    for (model, code, category) in
        [("azure/gpt-4.1", "content_filter", "content_filter"), (GPT, "cyber_policy", "cyber")]
    {
        let rig =
            lab_with("ok", move |_| Some(error(400, json!({ "error": { "message": "No", "code": code } }))));
        let result = rig.chat(json!({ "models": [model, "mc"], "refusalFallbacks": ["mb"] }));
        has(&result, json!({ "success": true, "model": "mb", "refusalCategories": [category] }));
        has(&rig.chat(json!({ "models": [model, "mc"] })), json!({ "refused": true, "attempts": [{}] }));
    }
}

#[test]
fn a_call_that_claude_failed_to_keep_to_its_schema_is_a_paid_failure() {
    const FAILED: &str = "schema_enforcement_failed";
    let call = json!({ "type": "tool_use", "id": "t", "name": "f", "input": { "half": 1 } });
    let rig = plain();
    rig.world.serve("n", [Served::anthropic(json!({ "content": [call], "stop_reason": FAILED }))]);
    let result = rig.chat(json!({ "models": ["mn", "mb"] }));
    has(&result, json!({ "text": "ok", "toolCalls": [], "attempts": [{ "costUsd": 0.0003 }, {}] }));

    let events = [
        json!({ "type": "message_start", "message": { "id": "m" } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": call }),
        json!({ "type": "message_delta", "delta": { "stop_reason": FAILED } }),
    ];
    rig.world.serve("n", [Served::events(events)]);
    has(
        &rig.stream(json!({ "model": "mn" })).1,
        json!({ "success": false, "toolCalls": [], "error": { "code": FAILED } }),
    );
}
