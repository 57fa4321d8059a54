//! Nothing is left out of a request or a reply without being named.

use fairlead::chat::{Delta, Signature};
use fairlead::json::Document;
use fairlead::limits::HELD_REASONING_BYTES;
use fairlead::wire::ChatCall;

use super::harness::*;

/// What is reported once `body`, whole or a stream, has been read.
fn lost(call: ChatCall, body: &str) -> Vec<String> {
    let mut exchange = exchange(call);
    match Document::parse(body) {
        Ok(whole) => drop(exchange.decode(&whole).unwrap()),
        Err(_) => exchange.stream_decoder().push(body.as_bytes(), &mut Streamed::default()).unwrap(),
    }
    exchange.conclude(&Default::default(), false).dropped
}

#[test]
fn citations_are_reported_unless_the_reply_is_forwarded() {
    let citation = json!({"type": "char_location", "cited_text": "a"});
    let whole = json!({"content": [{"type": "text", "text": "a", "citations": [citation]}]}).to_string();
    let delta = json!({"type": "citations_delta", "citation": citation});
    let stream = events(&[json!({"type": "content_block_delta", "index": 0, "delta": delta})]);
    for body in [&whole, &stream] {
        assert_eq!(lost(neutral("anthropic/m", json!({})), body), ["citations"]);
        assert!(lost(proxied("anthropic/m", MESSAGES, asking(json!({}))), body).is_empty());
    }
    let quoting = json!({"content": [{"type": "text", "text": whole}]}).to_string();
    assert!(lost(neutral("anthropic/m", json!({})), &quoting).is_empty());
    let annotated = chunk(json!({"annotations": [{"type": "url_citation"}]}));
    assert_eq!(lost(neutral("lab/m", json!({})), &annotated), ["citations"]);
}

#[test]
fn a_word_that_names_a_field_elsewhere_is_only_a_word() {
    for word in ["transcript", "url_citation"] {
        assert!(lost(neutral("lab/m", json!({})), &said(word)).is_empty());
    }
    let call = json!({"type": "tool_use", "id": "a", "name": "f", "input": {"cited_text": "a"}});
    assert!(lost(neutral("anthropic/m", json!({})), &json!({"content": [call]}).to_string()).is_empty());
    let spoken = chunk(json!({"audio": {"transcript": "a"}}));
    assert_eq!(lost(neutral("lab/m", json!({})), &spoken), ["audio"]);
}

#[test]
fn the_other_protocols_report_their_citations_and_commentary() {
    let part = json!({"type": "output_text", "text": "a", "annotations": [{"type": "file_citation"}]});
    let body = json!({"output": [{"type": "message", "phase": "commentary", "content": [part]}]});
    for body in [body.to_string(), format!("{body:#}")] {
        assert_eq!(lost(neutral("openai-responses/m", json!({})), &body), ["citations", "phase"]);
    }
    let grounded =
        json!({"candidates": [{"finishReason": "STOP", "groundingMetadata": {"groundingChunks": [{}]}}]});
    assert_eq!(lost(neutral("gemini/m", json!({})), &events(&[grounded])), ["citations"]);

    let mut bedrock = exchange(neutral("bedrock/m", json!({})));
    let frame = crate::providers::bedrock::event("contentBlockDelta", r#"{"delta":{"citation":{}}}"#);
    bedrock.stream_decoder().push(&frame, &mut Streamed::default()).unwrap();
    assert_eq!(bedrock.conclude(&Default::default(), false).dropped, ["citations"]);
    let cited =
        json!({"output": {"message": {"content": [{"citationsContent": {}}]}}, "stopReason": "end_turn"});
    assert_eq!(lost(neutral("bedrock/m", json!({})), &cited.to_string()), ["citations"]);
}

#[test]
fn a_block_that_the_clients_protocol_lacks_is_reported() {
    let body = json!({"content": [{"type": "server_tool_use", "id": "s"}]}).to_string();
    assert_eq!(lost(proxied("anthropic/m", CHAT, asking(json!({}))), &body), ["anthropic content"]);
    assert!(lost(neutral("anthropic/m", json!({})), &body).is_empty());
}

#[test]
fn logprobs_that_could_not_be_returned_are_reported_before_the_call() {
    let asked = |stream| ChatCall {
        stream,
        parameters: decoded(json!({"logprobs": true})),
        ..neutral("lab/m", json!({}))
    };
    assert_eq!(exchange(asked(true)).encode().unwrap().dropped, ["logprobs"]);
    assert_eq!((dropped(asked(false)).len(), &sent(asked(false))["logprobs"]), (0, &json!(true)));
    let body = asking(json!({"logprobs": true, "stream": true}));
    assert_eq!(dropped(proxied("gemini/m", CHAT, &body)), ["logprobs"]);
    assert!(dropped(proxied("lab/m", CHAT, &body)).is_empty());
}

#[test]
fn a_later_system_message_stays_in_place_or_is_reported() {
    let call = |model: &str, roles: &[&str], in_place: bool| {
        let messages: Vec<_> = roles.iter().map(|role| json!({"role": role, "content": role})).collect();
        let offering = offering(model, json!({"supportsSystemTurns": in_place}));
        ChatCall { offering, ..neutral(model, json!({"messages": messages})) }
    };
    let roles = ["system", "user", "assistant", "system", "user"];
    let body = sent(call("anthropic/m", &roles, true));
    let order: Vec<_> = body["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(json!([body["system"], order]), json!(["system", ["user", "assistant", "user", "system"]]));
    assert!(
        dropped(call("anthropic/m", &roles, true)).is_empty()
            && dropped(call("lab/m", &roles, false)).is_empty()
    );
    let moved = ["mid-conversation system message"];
    assert_eq!(dropped(call("anthropic/m", &roles[..4], true)), moved);
    for model in ["anthropic/m", "gemini/m", "bedrock/m"] {
        assert_eq!(dropped(call(model, &roles, false)), moved);
        assert!(dropped(call(model, &roles[..2], false)).is_empty());
    }
}

#[test]
fn reasoning_too_long_to_hold_is_streamed_but_not_repeated() {
    let piece = "x".repeat(HELD_REASONING_BYTES / 2);
    let signed = |value: &str| Delta::Signature(Signature { issuer: None, value: value.into() });
    let details = |pieces| {
        let mut deltas = vec![Delta::Reasoning(piece.as_str().into()); pieces];
        deltas.extend([
            signed("a"),
            Delta::ToolCall { index: 0, id: "c".into(), name: "f".into() },
            signed("b"),
        ]);
        let chunks = data_of(&restreamed(CHAT, json!({}), &deltas));
        let deltas: Vec<_> = chunks.iter().map(|chunk| &chunk["choices"][0]["delta"]).collect();
        assert_eq!(deltas.iter().filter(|delta| delta["reasoning_content"] == piece).count(), pieces);
        let list = deltas.last().unwrap()["reasoning_details"].as_array().unwrap();
        list.iter().map(|detail| detail["type"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(details(2), ["reasoning.text", "reasoning.encrypted"]);
    assert_eq!(details(3), ["reasoning.encrypted"]);
    let reported = |pieces| {
        let stream = claude_stream().replace("check ", &piece.repeat(pieces));
        lost(proxied("anthropic/m", CHAT, asking(json!({}))), &stream)
    };
    assert_eq!((reported(1), reported(3)), (vec![], vec!["reasoning_details".to_owned()]));
}

#[test]
fn arguments_that_are_not_text_or_an_object_are_kept() {
    let call = json!({"id": "c", "function": {"name": "f", "arguments": [1]}});
    let body = asking(json!({"messages": [{"role": "assistant", "tool_calls": [call]}]}));
    let input = &sent(proxied("anthropic/m", CHAT, body))["messages"][0]["content"][0]["input"];
    assert_eq!(input, &json!({"invalid_arguments": [1]}));
}

#[test]
fn every_protocol_reports_the_same_losses_by_the_same_names() {
    let saying = |model, part: Value| {
        dropped(neutral(model, json!({"messages": [{"role": "user", "content": [part]}]})))
    };
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png", "detail": "low"});
    let foreign = json!({"type": "native", "protocol": "openai-chat", "block": {}});
    for model in ["anthropic/m", "gemini/m", "bedrock/m"] {
        assert_eq!(saying(model, image.clone()), ["detail"]);
        assert_eq!(saying(model, foreign.clone()), ["openai-chat content"]);
    }
    let result = json!({"type": "tool_result", "toolCallId": "a", "content": [foreign]});
    assert_eq!(saying("anthropic/m", result), ["openai-chat content"]);
    let open = json!({"tools": [{"name": "f", "strict": true, "parameters": {"type": "object"}}]});
    for model in ["anthropic/m", "bedrock/m"] {
        assert_eq!(dropped(neutral(model, open.clone())), ["tools[].strict"]);
    }
}
