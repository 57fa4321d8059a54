use fairlead::chat::{Delta, Error, ErrorClass};
use fairlead::json::Writer;
use fairlead::wire::{write_error, write_stream_error};

use super::harness::*;

#[test]
fn an_anthropic_reply_reaches_an_openai_client_with_its_cached_tokens_counted_once() {
    let streamed = Streamed::from("anthropic/m", &claude_stream());
    let body = written(CHAT, &streamed.reply());
    let choice = &body["choices"][0];
    assert_eq!(
        (&choice["message"]["content"], &choice["finish_reason"]),
        (&json!("Un café ☕"), &json!("tool_calls"))
    );
    assert_eq!(choice["message"]["tool_calls"][1]["function"], json!({"name": "clock", "arguments": "{}"}));
    assert_eq!(
        (&body["usage"]["prompt_tokens"], &body["usage"]["prompt_tokens_details"]["cached_tokens"]),
        (&json!(14100), &json!(10000))
    );

    let chunks = |asks| {
        data_of(&restreamed(CHAT, json!({"stream_options": {"include_usage": asks}}), &streamed.deltas))
    };
    assert_eq!(chunks(true).last().unwrap()["usage"], body["usage"]);
    assert_eq!(chunks(false).last().unwrap()["choices"][0]["finish_reason"], "tool_calls");
    assert_eq!(chunks(false)[0]["choices"][0]["delta"], json!({"role": "assistant"}));
}

#[test]
fn a_refusal_is_a_refusal_to_every_client_and_offers_no_call_to_run() {
    let content = json!([{"type": "tool_use", "id": "a", "name": "f", "input": {}}]);
    let details = json!({"type": "refusal", "category": "bio", "fallback_credit_token": "canary"});
    let refused =
        reply("anthropic/m", json!({"content": content, "stop_reason": "refusal", "stop_details": details}))
            .unwrap();
    let (chat, messages) = (written(CHAT, &refused), written(MESSAGES, &refused));
    assert_eq!(
        (&chat["choices"][0]["finish_reason"], chat["choices"][0]["message"].get("tool_calls")),
        (&json!("content_filter"), None)
    );
    assert_eq!((&messages["stop_reason"], &messages["content"]), (&json!("refusal"), &json!([])));
    assert!(!format!("{chat}{messages}").contains("canary"));
}

#[test]
fn interleaved_calls_reach_an_anthropic_client_one_block_at_a_time() {
    let call = |index, id: &str| Delta::ToolCall { index, id: id.into(), name: "f".into() };
    let piece = |index, text: &str| Delta::ToolArguments { index, text: text.into() };
    let deltas = [
        Delta::Text("ok".into()),
        call(0, "a"),
        piece(0, "{\"n\":"),
        call(1, "b"),
        piece(1, "{\"n\":"),
        piece(0, "1}"),
        piece(1, "2}"),
    ];
    let stream = restreamed(MESSAGES, json!({}), &deltas);
    let indexes: Vec<_> = data_of(&stream).iter().filter_map(|event| event["index"].as_u64()).collect();
    assert!(indexes.is_sorted(), "{indexes:?}");
    assert_eq!(
        Streamed::from("anthropic/m", &stream).reply().parts,
        Streamed { deltas: deltas.into(), ..Default::default() }.reply().parts
    );
}

#[test]
fn a_call_without_arguments_streams_an_empty_object() {
    let stream =
        restreamed(CHAT, json!({}), &[Delta::ToolCall { index: 0, id: "a".into(), name: "f".into() }]);
    assert!(stream.contains(r#""arguments":"{}""#));
}

#[test]
fn errors_take_the_clients_own_shape() {
    let error = Error::new(ErrorClass::RateLimit, "slow \"down\"\n");
    let (chat, messages) =
        (parsed(&write_error(CHAT, &error, 429)), parsed(&write_error(MESSAGES, &error, 429)));
    assert_eq!(
        (&chat["error"]["message"], &chat["error"]["code"]),
        (&json!(error.message), &json!("rate_limit"))
    );
    assert_eq!(
        (&messages["type"], &messages["error"]["type"]),
        (&json!("error"), &json!("rate_limit_error"))
    );
    for (protocol, model, opening) in [(CHAT, "lab/m", "data: "), (MESSAGES, "anthropic/m", "event: error\n")]
    {
        let mut out = Writer::default();
        write_stream_error(protocol, &error, 0, &mut out);
        assert!(out.as_str().starts_with(opening));
        assert_eq!(Streamed::from(model, out.as_str()).error.unwrap().class, ErrorClass::RateLimit);
    }
    let mut out = Writer::default();
    write_stream_error(RESPONSES, &error, 7, &mut out);
    assert_eq!(data_of(out.as_str())[0]["sequence_number"], 7);
}
