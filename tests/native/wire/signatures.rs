use fairlead::chat::{Protocol, Reply};
use fairlead::wire::{ChatCall, deltas_of};

use super::harness::*;

/// The assistant message that a client holds after `reply`, whole and as an SDK assembles it from a stream.
fn held(protocol: Protocol, reply: &Reply) -> [Value; 2] {
    let (body, stream) =
        (written(protocol, reply), restreamed(protocol, json!({}), &deltas_of(reply.clone())));
    if protocol == CHAT {
        let mut assembled = body["choices"][0]["message"].clone();
        assembled.as_object_mut().unwrap().retain(|key, _| !key.starts_with("reasoning"));
        for delta in data_of(&stream).iter().map(|chunk| &chunk["choices"][0]["delta"]) {
            let extras = delta
                .as_object()
                .unwrap()
                .clone()
                .into_iter()
                .filter(|(key, _)| key.starts_with("reasoning"));
            assembled.as_object_mut().unwrap().extend(extras);
        }
        return [body["choices"][0]["message"].clone(), assembled];
    }
    let mut blocks: Vec<Value> = Vec::new();
    for event in data_of(&stream) {
        blocks.extend(event.get("content_block").cloned());
        for (key, piece) in
            event["delta"].as_object().into_iter().flatten().filter(|_| event.get("index").is_some())
        {
            let field = &mut blocks.last_mut().unwrap()[key.replace("partial_json", "input")];
            match key.as_str() {
                "type" => {}
                "partial_json" => *field = parsed(piece.as_str().unwrap()),
                _ => *field = json!(format!("{}{}", field.as_str().unwrap(), piece.as_str().unwrap())),
            }
        }
    }
    [body["content"].clone(), json!(blocks)].map(|content| json!({"role": "assistant", "content": content}))
}

fn resending(model: &str, protocol: Protocol, message: &Value) -> ChatCall {
    proxied(model, protocol, asking(json!({"messages": [hi()[0], message]})))
}

fn claude_content() -> Value {
    json!([
        {"type": "thinking", "thinking": "check stock", "signature": "c2lnLTE="},
        {"type": "redacted_thinking", "data": "c2lnLTI="},
        {"type": "text", "text": "Looking."},
        {"type": "thinking", "thinking": "", "signature": "c2lnLTM="},
        {"type": "tool_use", "id": "a", "name": "f", "input": {"n": 1}},
    ])
}

fn claude_reply() -> Reply {
    reply("anthropic/a", json!({"content": claude_content(), "stop_reason": "tool_use"})).unwrap()
}

fn signed_call() -> Value {
    let call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}, "extra_content": {"google": {"thought_signature": "ZnJvbS1B"}}});
    json!({"role": "assistant", "content": null, "tool_calls": [call]})
}

#[test]
fn thinking_returns_to_its_model_unchanged_through_every_client() {
    for protocol in [CHAT, MESSAGES] {
        for message in held(protocol, &claude_reply()) {
            assert_eq!(
                sent(resending("anthropic/a", protocol, &message))["messages"][1]["content"],
                claude_content()
            );
        }
    }
    let library = json!({"messages": [hi()[0], {"role": "assistant", "content": claude_reply().parts}]});
    assert_eq!(sent(neutral("anthropic/a", library))["messages"][1]["content"], claude_content());
}

#[test]
fn thinking_never_reaches_another_model() {
    for protocol in [CHAT, MESSAGES] {
        for model in ["anthropic/b", "deepseek/a", "openrouter/b"] {
            let body = sent(resending(model, protocol, &held(protocol, &claude_reply())[0])).to_string();
            assert!(
                body.contains("Looking.")
                    && !["c2ln", "fl1", "check stock"].iter().any(|leak| body.contains(leak)),
                "{body}"
            );
        }
    }
}

#[test]
fn a_signed_call_survives_an_anthropic_client_and_reaches_only_its_vendor() {
    let reply = reply("lab/a", json!({"choices": [{"message": signed_call()}]})).unwrap();
    for message in held(MESSAGES, &reply) {
        assert_eq!(sent(resending("lab/a", MESSAGES, &message))["messages"][1], signed_call());
        for other in ["groq/a", "anthropic/a"] {
            assert!(!sent(resending(other, MESSAGES, &message)).to_string().contains("ZnJvbS1B"));
        }
    }
}

#[test]
fn failing_over_strips_a_providers_own_signature_and_leaves_the_history_alone() {
    let request = client(CHAT, asking(json!({"messages": [signed_call()]}))).unwrap();
    let elsewhere = sent(ChatCall { is_primary_vendor: false, ..proxied_request("groq/a", request.clone()) });
    assert_eq!(elsewhere["messages"][0]["tool_calls"][0].get("extra_content"), None);
    assert_eq!(sent(proxied_request("lab/a", request))["messages"][0], signed_call());
}

#[test]
fn a_model_switch_drops_a_message_that_held_only_thinking() {
    let message = json!({"role": "assistant", "content": [claude_content()[0]]});
    assert_eq!(sent(resending("anthropic/a", MESSAGES, &message))["messages"][1], message);
    for model in ["anthropic/b", "lab/b"] {
        assert_eq!(
            sent(ChatCall { is_primary: false, ..resending(model, MESSAGES, &message) })["messages"],
            hi()
        );
    }
}

#[test]
fn unsigned_reasoning_goes_back_to_deepseek_but_never_to_anthropic() {
    let reply =
        reply("deepseek/a", json!({"choices": [{"message": {"content": "4", "reasoning_content": "2+2"}}]}))
            .unwrap();
    for message in held(MESSAGES, &reply) {
        assert_eq!(
            sent(resending("deepseek/a", MESSAGES, &message))["messages"][1]["reasoning_content"],
            "2+2"
        );
        assert_eq!(
            sent(resending("anthropic/a", MESSAGES, &message))["messages"][1]["content"],
            json!([{"type": "text", "text": "4"}])
        );
    }
}

#[test]
fn openrouter_gets_its_reasoning_details_back() {
    let details = json!([{"type": "reasoning.text", "text": "hm", "signature": "c2ln", "format": "x"}, {"type": "reasoning.encrypted", "data": "ZW5j", "id": "r"}]);
    let reply = reply(
        "openrouter/a",
        json!({"choices": [{"message": {"content": "4", "reasoning": "hm", "reasoning_details": details}}]}),
    )
    .unwrap();
    for message in held(MESSAGES, &reply) {
        assert_eq!(
            sent(resending("openrouter/a", MESSAGES, &message))["messages"][1]["reasoning_details"],
            details
        );
    }
}

#[test]
fn a_rejected_signature_is_left_out_once_and_reported() {
    let mut signed = exchange(resending(
        "anthropic/a",
        MESSAGES,
        &json!({"role": "assistant", "content": claude_content()}),
    ));
    let invalid = rejection("Invalid `signature` in `thinking` block");
    assert!(
        signed.adapt(&invalid)
            && !next_body(&mut signed).to_string().contains("c2ln")
            && !signed.adapt(&invalid)
    );
    assert_eq!(signed.conclude(&Default::default(), false).dropped, ["reasoning"]);
    assert!(!exchange(neutral("anthropic/a", json!({}))).adapt(&invalid));
}
