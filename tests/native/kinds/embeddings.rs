use fairlead::chat::ModelKind::Embedding;
use serde_json::{Value, json};

use super::{call, message, post};
use crate::support::{Rig, Served};

/// 1.0 and -2.0 as little-endian 32-bit floats.
const BASE64: &str = "AACAPwAAAMA=";

fn rig() -> Rig {
    super::rig("embedding", json!({ "input": 0.02 }), json!({}))
}

fn reply(data: Value) -> Served {
    Served::json(json!({ "data": data, "usage": { "prompt_tokens": 1000, "total_tokens": 1000 } }))
}

#[test]
fn vectors_come_back_in_the_order_of_their_texts_and_are_priced() {
    let rig = rig();
    rig.world.serve(
        "a",
        [reply(json!([{ "index": 1, "embedding": BASE64 }, { "index": 0, "embedding": [0.1, 0.25] }]))],
    );
    let result = call(&rig, Embedding, json!({ "model": "one", "input": ["first", "second"] }));
    assert_eq!(result["output"], json!([[0.1, 0.25], [1.0, -2.0]]));
    assert_eq!(result["totalCostUsd"], 0.00002);
    assert_eq!(rig.world.sent()[0].url, "https://a.test/v1/embeddings");
    assert_eq!(result["record"]["sizes"], json!({ "characters": 11, "texts": 2 }));
    assert!(!result["record"].to_string().contains("0.25"));
}

#[test]
fn a_missing_repeated_or_shorter_vector_fails_and_keeps_the_usage() {
    for data in [
        json!([{ "index": 0, "embedding": [1, 2] }]),
        json!([{ "index": 0, "embedding": [1, 2] }, { "index": 0, "embedding": [1, 2] }]),
        json!([{ "index": 0, "embedding": [1, 2] }, { "index": 1, "embedding": [1] }]),
        json!([{ "index": 0, "embedding": [1, 2] }, { "index": 1, "embedding": [1, null] }]),
    ] {
        let rig = rig();
        rig.world.serve("b", [reply(data)]);
        let result = call(&rig, Embedding, json!({ "model": "two", "input": ["x", "y"] }));
        assert_eq!((&result["error"]["class"], &result["output"]), (&json!("model"), &Value::Null));
        assert_eq!(result["usage"]["inputTokens"], 1000);
    }
}

#[test]
fn failover_stays_on_the_same_model_even_once_its_circuits_are_open() {
    let rig = rig();
    for vendor in ["a", "c"] {
        rig.world.serve(vendor, [Served::error(503, "down")]);
    }
    rig.world.serve("b", [reply(json!([{ "index": 0, "embedding": [1] }]))]);
    for _ in 0..5 {
        assert_eq!(
            call(&rig, Embedding, json!({ "models": ["one", "two"], "input": "x" }))["success"],
            false
        );
    }
    assert_eq!(rig.world.called(), ["a", "c"].repeat(5));
}

#[test]
fn bad_input_and_a_model_of_another_kind_fail_uncalled() {
    let rig = rig();
    assert!(
        message(&call(&rig, Embedding, json!({ "model": "one", "input": [] }))).contains("at least one text")
    );
    assert!(
        message(&call(&rig, Embedding, json!({ "model": "one", "input": ["x", ""] }))).contains("input[1]")
    );
    let result = call(&rig, Embedding, json!({ "model": "talker", "input": "x" }));
    assert_eq!(message(&result), "model `talker` is of kind chat, but this call needs embedding");
    assert!(post(&rig, "/embeddings", r#"{"model":"one","input":"x","input":"y"}"#).contains("repeated"));
    assert!(rig.world.called().is_empty());
}

#[test]
fn a_template_supplies_the_text() {
    let rig = rig();
    rig.world.serve("a", [reply(json!([{ "index": 0, "embedding": [1] }]))]);
    call(&rig, Embedding, json!({ "model": "one", "template": "query: {{ q }}", "data": { "q": "boats" } }));
    assert_eq!(rig.world.sent()[0].body["input"], "query: boats");
}

#[test]
fn unreported_usage_is_a_flagged_estimate() {
    let rig = rig();
    rig.world.serve("a", [Served::json(json!({ "data": [{ "embedding": [1] }] }))]);
    let usage = &call(&rig, Embedding, json!({ "model": "one", "input": "nine char" }))["usage"];
    assert_eq!((&usage["inputTokens"], &usage["estimated"]), (&json!(3), &json!(true)));
}

#[test]
fn a_clients_unknown_fields_and_the_providers_reply_pass_untouched() {
    let rig = rig();
    let body = r#"{"model":"x","data":[{"index":0,"embedding":[0.10000000000000000001]}],"usage":{"prompt_tokens":1},"x":1}"#;
    rig.world.serve("a", [Served::bytes(200, body)]);
    assert_eq!(
        post(&rig, "/embeddings", r#"{"model":"one","input":[1,2,3],"x_id":12345678901234567890}"#),
        body
    );
    assert_eq!(
        rig.world.sent()[0].bytes,
        br#"{"model":"one-at-a","input":[1,2,3],"x_id":12345678901234567890}"#
    );
}

#[test]
fn a_client_gets_the_encoding_that_it_asked_for() {
    let rig = rig();
    let first = |body: String| serde_json::from_str::<Value>(&body).unwrap()["data"][0]["embedding"].clone();
    rig.world.serve(
        "a",
        [
            reply(json!([{ "index": 0, "embedding": [1, -2] }])),
            reply(json!([{ "index": 0, "embedding": BASE64 }])),
        ],
    );
    assert_eq!(
        first(post(&rig, "/embeddings", r#"{"model":"one","input":"x","encoding_format":"base64"}"#)),
        BASE64
    );
    assert_eq!(first(post(&rig, "/embeddings", r#"{"model":"one","input":"x"}"#)), json!([1, -2]));
}

#[test]
fn gemini_is_sent_a_hundred_texts_at_a_time() {
    let rig = rig();
    rig.world.serve_with("g", |sent| {
        let text = |request: &Value| {
            request["content"]["parts"][0]["text"].as_str().unwrap().parse::<f64>().unwrap()
        };
        let vectors =
            sent.body["requests"].as_array().unwrap().iter().map(|it| json!({ "values": [text(it)] }));
        Served::json(json!({ "embeddings": vectors.collect::<Vec<_>>() }))
    });
    let texts: Vec<_> = (0..250).map(|number| number.to_string()).collect();
    let result = call(&rig, Embedding, json!({ "model": "gem", "input": texts, "dimensions": 1 }));
    assert_eq!(result["output"], json!((0..250).map(|number| [f64::from(number)]).collect::<Vec<_>>()));
    let sent = rig.world.sent();
    assert_eq!((sent.len(), &*sent[0].url), (3, "https://g.test/v1/models/gem-at-g:batchEmbedContents"));
    assert_eq!(sent[0].body["requests"][0]["outputDimensionality"], 1);
}

#[test]
fn a_request_that_would_be_copied_into_too_many_calls_is_refused() {
    let padded = json!({ "model": "gem", "input": vec!["a"; 4000], "user": "x".repeat(1 << 20) });
    let long = json!({ "model": "gem", "input": vec!["a"; 204_801] });
    for body in [padded, long] {
        let rig = rig();
        let message = post(&rig, "/embeddings", &body.to_string());
        assert!(message.contains("send fewer") && rig.world.sent().is_empty(), "{message}");
    }
}

#[test]
fn a_reply_that_cannot_be_read_is_charged_unless_it_is_not_the_models() {
    let replies = [(r#"{"data":[{"embedding":[1,"#, true), ("<html>", false), (r#"{"error":"busy"}"#, false)];
    for (reply, is_charged) in replies {
        let rig = rig();
        rig.world.serve("b", [Served::bytes(200, reply)]);
        let result = call(&rig, Embedding, json!({ "model": "two", "input": "some text" }));
        assert_eq!(result["attempts"][0]["costUsd"].as_f64().unwrap() > 0.0, is_charged, "{reply}");
    }
}
