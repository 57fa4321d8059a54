//! From a prompt and a request to what is sent.

use std::rc::Rc;

use fairlead::json::Json;

use super::harness::*;

/// What `a` is sent.
fn sent(rig: &Rig, request: Value) -> Value {
    let result = rig.run(request);
    assert_eq!(result["success"], true, "{result}");
    rig.world.sent().last().unwrap().body.clone()
}

fn model(capabilities: Value) -> Rig {
    rig(json!({ "models": { "m": plus(json!({ "vendor": "a" }), capabilities) } }))
}

#[test]
fn rendered_text_precedes_the_conversation_in_its_role() {
    let roles = |role| {
        column(
            &sent(&plain(), Rig::greeting(json!({ "template": "Be brief.", "templateRole": role })))["messages"],
            "role",
        )
    };
    assert_eq!([json!(null), json!("user"), json!("none")].map(roles), ["system user", "user user", "user"]);
}

#[test]
fn a_lone_template_is_the_users_turn() {
    let request =
        json!({ "template": "What is the capital of {{ country }}?", "data": { "country": "Peru" } });
    let turn = json!({ "role": "user", "content": "What is the capital of Peru?" });
    assert_eq!(sent(&plain(), request)["messages"], json!([turn]));
}

#[test]
fn instructions_alone_gain_a_user_turn_except_from_a_proxied_client() {
    let (rig, system) = (plain(), json!({ "role": "system", "content": "x" }));
    for request in [
        json!({ "template": "x", "templateRole": "system" }),
        json!({ "messages": [system] }),
        json!({ "messages": [system, system] }),
    ] {
        let last = sent(&rig, request)["messages"].as_array().unwrap().last().unwrap().clone();
        assert_eq!(last, json!({ "role": "user", "content": "Follow the instructions above." }));
    }
    has(&rig.run(json!({})), json!({ "error": { "class": "invalid_request" }, "attempts": [] }));

    let lone = json!({ "model": "ma", "messages": [system] }).to_string().into_bytes();
    let client =
        fairlead::wire::ClientRequest::read(fairlead::chat::Protocol::OpenAiChat, lone, &|_| None).unwrap();
    run(&rig, Request::proxied(Rc::new(client)));
    assert_eq!(body(&rig, 3)["messages"], json!([system]));
}

#[test]
fn the_request_beats_the_binding_and_that_the_prompt_with_zero_as_a_value() {
    let binding =
        json!({ "model": "ma", "modelParameters": { "temperature": 0.5, "topP": 0, "logprobs": true } });
    let prompt =
        json!({ "template": "x", "models": [binding, "mb"], "temperature": 1, "topP": 1, "seed": 0 });
    let rig = rig(json!({ "prompts": { "p": prompt }, "defaults": { "seed": 9, "maxTokens": 7 } }));
    rig.world.serve("a", [down()]);
    rig.run(json!({ "prompt": "p", "temperature": 0, "logprobs": false }));
    has(
        &body(&rig, 0),
        json!({ "temperature": 0, "top_p": 0, "seed": 0, "max_completion_tokens": 7, "presence_penalty": null }),
    );
    assert_ne!(body(&rig, 0)["logprobs"], true);
    has(&body(&rig, 1), json!({ "temperature": 0, "top_p": 1 }));
    rig.run(json!({ "prompt": "p" }));
    has(&body(&rig, 2), json!({ "temperature": 0.5, "logprobs": true }));
}

#[test]
fn only_active_prompts_run() {
    let rig = rig(
        json!({ "prompts": { "p": { "template": "x", "status": "pending" } }, "routes": { "r": { "status": "disabled" } } }),
    );
    says(&rig.chat(json!({ "prompt": "p" }))["error"]["message"], "`p` is pending");
    says(&rig.chat(json!({ "model": "r" }))["error"]["message"], "`r` is disabled");
}

#[test]
fn a_template_sees_its_data_children_and_placeholders() {
    let template = "{{ a }} {{ kid }} {{ _MODEL_ID }} {{ _VENDOR_ID }} {{ _USER_NAME }} {{ _CONVERSATION_LENGTH }} {{ _CURRENT_DATE }} {{ _ENVIRONMENT }}";
    let prompts = json!({ "p": { "template": template, "models": ["mb"], "children": { "kid": "k" } }, "k": { "template": "<{{ b }}>" } });
    let rig = rig(json!({ "prompts": prompts })).with(Services {
        placeholders: Some(Rc::new(|_| ready(Some(Json::parse(r#"{"_ENVIRONMENT":"test"}"#).unwrap())))),
        ..Services::default()
    });
    let request = json!({ "prompt": "p", "data": { "a": 1, "b": 2 }, "templateData": { "a": 3 }, "user": { "name": "N" }, "now": 0 });
    assert_eq!(
        sent(&rig, Rig::greeting(request))["messages"][0]["content"],
        "3 <2> mb b N 1 1970-01-01 test"
    );
    assert_eq!(called(&rig), "b");
}

#[test]
fn data_is_never_read_as_a_template() {
    let source = "n=${#list} {{secret}} {% if";
    let body =
        sent(&plain(), json!({ "template": "Review: {{src}}", "data": { "src": source, "secret": "plum" } }));
    assert_eq!(body["messages"][0]["content"], format!("Review: {source}"));
}

#[test]
fn a_template_that_fails_calls_nobody_unless_it_is_overridden() {
    let rig = plain();
    let result = rig.run(json!({ "template": "{{ absent }}" }));
    says(&result["error"]["message"], "absent");
    assert_eq!(called(&rig), "");
    assert_eq!(
        sent(&rig, json!({ "template": "{{ absent }}", "systemPromptOverride": "{{ x }}" }))["messages"][0]["content"],
        "{{ x }}"
    );
    assert_eq!(
        sent(&rig, json!({ "template": "a{{ absent }}", "undefined": "lenient" }))["messages"][0]["content"],
        "a"
    );
}

#[test]
fn a_native_prefill_is_the_last_turn_and_begins_the_output_once() {
    let (rig, request) = (model(json!({ "supportsPrefill": true })), json!({ "assistantPrefill": "Dear" }));
    rig.world.serve(
        "a",
        [
            Served::text(" you"),
            Served::text("Dear you"),
            Served::stream(&[" you"]),
            Served::stream(&["De", "ar you"]),
        ],
    );
    (0..2).for_each(|_| assert_eq!(rig.chat(request.clone())["text"], "Dear you"));
    (0..2).for_each(|_| assert_eq!(rig.stream(request.clone()).1["text"], "Dear you"));
    has(&body(&rig, 0)["messages"], json!([{ "role": "user" }, { "role": "assistant", "content": "Dear" }]));
}

#[test]
fn without_native_prefill_it_is_dropped_or_asked_for_and_the_prompts_stops_are_withheld() {
    let prompts = json!({ "p": { "template": "x", "templateRole": "system", "stopSequences": "END, ,\n", "assistantPrefill": "Dear" } });
    let rig = rig(
        json!({ "prompts": prompts, "models": { "m": { "vendor": "a", "supportsPrefill": false }, "able": { "vendor": "a", "supportsPrefill": true } } }),
    );
    has(
        &sent(&rig, json!({ "prompt": "p" })),
        json!({ "messages": [{ "content": "x" }, { "role": "user" }], "stop": null }),
    );
    let asking = sent(
        &rig,
        json!({ "prompt": "p", "prefillFallbackMode": "system_instruction", "stopSequences": ["MINE"] }),
    );
    assert_eq!(
        asking["messages"][0]["content"],
        "x\n\nBegin your reply with exactly this text, nothing before it: Dear"
    );
    assert_eq!(asking["stop"], json!(["MINE"]));
    assert_eq!(sent(&rig, json!({ "prompt": "p", "model": "able" }))["stop"], json!(["END", "\n"]));
}

#[test]
fn media_and_files_are_fitted_to_each_candidate_afresh() {
    let models = json!({ "blind": { "vendor": "a", "mimeTypes": [] }, "sighted": { "vendor": "b", "mimeTypes": ["image/*", "application/pdf"] } });
    let rig = rig(json!({ "models": models }));
    rig.world.serve("a", [down()]);
    let result = rig.run(json!({
        "models": ["blind", "sighted"],
        "template": "## Available Artifacts\n**A** — cat [image/png]",
        "messages": [{ "role": "user", "content": [{ "type": "image", "mimeType": "image/png", "data": "aW1n" }] }],
        "files": [{ "name": "f.pdf", "mimeType": "application/pdf", "data": "cGRm", "text": "extracted" }, { "name": "g.zip", "mimeType": "application/zip", "data": "emlw" }],
    }));
    let [blind, sighted] = [0, 1].map(|call| body(&rig, call)["messages"].clone());
    let holds = |messages: &Value| {
        ["aW1n", "cGRm", "extracted", "blind"].map(|part| messages[1].to_string().contains(part))
    };
    assert_eq!((holds(&blind), holds(&sighted)), ([false, false, true, true], [true, true, false, false]));
    says(&blind[0]["content"], "blind");
    assert_eq!(sighted[0]["content"], "## Available Artifacts\n**A** — cat [image/png]");
    assert!(result["warnings"].to_string().contains("g.zip"));
}

#[test]
fn one_malformed_tool_call_voids_them_all_without_a_rerun() {
    let rig = plain();
    rig.world.serve("a", [calling(&["{}", "{'k': 1"])]);
    let request = json!({ "template": "x", "model": "ma", "tools": [{ "name": "f" }] });
    let voided = json!({ "success": true, "toolCalls": [], "usage": { "outputTokens": 10 }, "malformedToolCall": { "name": "f", "rawArguments": null } });
    has(&rig.chat(request.clone()), voided);
    assert_eq!(
        rig.chat(plus(request, json!({ "exposeMalformedArgs": true })))["malformedToolCall"]["rawArguments"],
        "{'k': 1"
    );
    assert!(proxy(&rig, json!({ "model": "ma" })).0.contains("{'k': 1"));
    assert_eq!(called(&rig), "a a a");
}

#[test]
fn a_signature_goes_back_only_to_the_model_that_issued_it() {
    let rig = plain();
    let thinking = json!({ "type": "thinking", "thinking": "check stock", "signature": "c2lnLTE=" });
    rig.world.serve(
        "n",
        [
            Served::anthropic(json!({ "content": [thinking, { "type": "text", "text": "so" }] })),
            Served::error(429, "slow"),
            claude("ok"),
        ],
    );
    let turn = json!({ "role": "user", "content": "hi" });
    let messages = json!([turn, rig.chat(json!({ "model": "mn" }))["message"], turn]);
    assert_eq!(rig.run(json!({ "models": ["mn", "n/other"], "messages": messages }))["text"], "ok");
    assert_eq!(body(&rig, 1)["messages"][1]["content"][0], thinking);
    assert!(!body(&rig, 2).to_string().contains("check stock"));
}

#[test]
fn unknown_fields_pass_between_equal_protocols_and_are_reported_across_them() {
    let (rig, mode) = (plain(), json!({ "fast": false, "n": 0, "tag": null }));
    let choices = json!([{ "message": { "role": "assistant", "content": "ok" }, "finish_reason": "stop" }]);
    rig.world.serve("a", [Served::json(json!({ "choices": choices, "x_trace": "z" }))]);
    rig.world.serve("n", [claude("ok")]);
    assert!(proxy(&rig, json!({ "model": "ma", "x_mode": mode })).0.contains("x_trace"));
    assert_eq!(body(&rig, 0)["x_mode"], mode);
    assert_eq!(proxy(&rig, json!({ "model": "mn", "x_mode": mode })).1["dropped"], json!(["x_mode"]));
}
