//! Replies that are too large to hold are passed on as they arrive.

use std::pin::pin;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::{Either, select};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::front::{Ask, Front, Reply};
use crate::support::{Ending, Served, plus};
use fairlead::host::Clock;
use fairlead::json::ListSplitter;

const MIB: usize = 1024 * 1024;
const TEXTS: usize = 400;
const DIMENSIONS: usize = 1000;

/// Each model is at `a`, and then at `b`. The client has a budget, which shows what was charged.
fn front() -> Front {
    let vendor = |name, protocol| json!({ "protocol": protocol, "baseUrl": format!("https://{name}.test/v1"), "apiKeyEnv": "PROVIDER_KEY" });
    let model = |kind, vendors: &[&str], price| {
        let offerings: Vec<_> =
            vendors.iter().map(|vendor| json!({ "vendor": vendor, "price": price })).collect();
        json!({ "kind": kind, "offerings": offerings })
    };
    Front::new(json!({
        "vendors": { "a": vendor("a", "openai-chat"), "b": vendor("b", "openai-chat"), "g": vendor("g", "gemini") },
        "models": {
            "embed": model("embedding", &["a", "b"], json!({ "input": 1 })),
            "gem": model("embedding", &["g"], json!({ "input": 1 })),
            "draw": model("image", &["a", "b"], json!({ "image": 0.5 })),
            "say": model("speech", &["a", "b"], json!({ "characters": 1 })),
            "talk": model("chat", &["a"], json!({ "input": 1, "output": 1 })),
        },
        "budgets": { "team": { "ceilingUsd": 100 } },
        "clients": { "app": { "keyEnv": "APP_KEY", "budget": "team" } },
    }))
}

fn spent(front: &Front) -> Value {
    front.world.advance(1000);
    front.admin("/budgets")["data"][0]["spentUsd"].clone()
}

fn vector(index: usize) -> Vec<f32> {
    vec![index as f32 + 0.5; DIMENSIONS]
}

fn base64(vector: &[f32]) -> String {
    STANDARD.encode(vector.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>())
}

/// Written as text, since values are slow to build unoptimised.
fn items(count: usize) -> Vec<String> {
    let item = |index| {
        let numbers = format!("{index}.5,").repeat(DIMENSIONS);
        format!(r#"{{"object":"embedding","index":{index},"embedding":[{}]}}"#, numbers.trim_end_matches(','))
    };
    (0..count).map(item).collect()
}

fn listing(items: &[String]) -> String {
    format!(r#"{{"data":[{}],"model":"m","usage":{{"prompt_tokens":5000}}}}"#, items.join(","))
}

/// In network chunks whose ends fall anywhere.
fn chunked(body: &str) -> Served {
    let chunks = body.as_bytes().chunks(50_021).map(|chunk| (0, chunk.to_vec())).collect();
    Served { chunks, ..Served::bytes(200, "") }
}

fn embed(front: &Front, more: Value) -> Reply {
    let texts: Vec<_> = (0..TEXTS).map(|index| index.to_string()).collect();
    front.ask(Ask::post("/v1/embeddings", plus(json!({ "model": "embed", "input": texts }), more)))
}

fn assert_passed_on(reply: &Reply) {
    assert_eq!((reply.status, &reply.aborted), (200, &None));
    assert!(reply.text.len() > 2 * MIB && reply.longest_write < 2 * MIB, "{}", reply.longest_write);
}

#[test]
fn large_embeddings_pass_byte_for_byte_and_are_charged_what_they_report() {
    let compact = listing(&items(TEXTS));
    let spaced = compact.replace(',', ",\n").replace('[', " [ ").replace(']', " ] ") + "\n";
    for body in [compact, spaced] {
        let front = front();
        front.world.serve("a", [chunked(&body)]);
        let reply = embed(&front, json!({}));
        assert_passed_on(&reply);
        assert!(reply.text == body);
        assert_eq!(reply.header("x-fairlead-vendor"), Some("a"));
        assert_eq!(spent(&front), 0.005);
    }
}

#[test]
fn they_are_still_put_in_order_and_in_the_encoding_asked_for_and_completed() {
    let mut swapped = items(TEXTS);
    swapped.swap(3, 30);
    let front = front();
    front.world.serve("a", [chunked(&format!(r#"{{"data":[{}]}}"#, swapped.join(",")))]);
    let reply = embed(&front, json!({ "encoding_format": "base64" }));
    assert_passed_on(&reply);
    let reply = reply.json();
    for index in 0..TEXTS {
        let expected = json!({ "object": "embedding", "index": index, "embedding": base64(&vector(index)) });
        assert!(reply["data"][index] == expected, "{index}");
    }
    assert!(reply["model"] == "embed" && reply["usage"]["prompt_tokens"].as_u64() > Some(0));
}

#[test]
fn a_fault_that_comes_late_breaks_the_response_off_and_is_not_retried() {
    let last = |item: Value| listing(&[items(TEXTS - 1), vec![item.to_string()]].concat());
    let whole = listing(&items(TEXTS));
    for (served, cause) in [
        (chunked(&listing(&items(TEXTS - 1))), "399 vectors for 400 texts"),
        (chunked(&listing(&items(TEXTS + 1))), "a vector for none"),
        (chunked(&last(json!({ "index": 0, "embedding": vector(0) }))), "two vectors for one text"),
        (chunked(&last(json!({ "embedding": [1, 2] }))), "unequal length"),
        (chunked(&last(json!(null))), "not a list of objects"),
        (chunked(&whole[..whole.len() - 1]), "invalid JSON"),
        (chunked(&whole[..2 * MIB]).then(Ending::Reset), "was cut"),
    ] {
        let front = front();
        front.world.serve("a", [served]);
        let reply = embed(&front, json!({}));
        assert!(
            reply.aborted.as_ref().is_some_and(|why| why.contains(cause)),
            "{cause}: {:?}",
            reply.aborted
        );
        assert!(!reply.text.contains("usage"));
        assert_eq!(front.world.called(), ["a"]);
        assert!(spent(&front).as_f64() > Some(0.0));
    }
}

#[test]
fn a_fault_that_comes_early_still_fails_over() {
    let front = front();
    let whole = listing(&items(TEXTS));
    front.world.serve("a", [chunked(&whole[..MIB / 2]).then(Ending::Reset)]);
    front.world.serve("b", [chunked(&whole)]);
    let reply = embed(&front, json!({}));
    assert_passed_on(&reply);
    assert_eq!(
        (reply.header("x-fairlead-vendor"), reply.header("x-fairlead-attempts")),
        (Some("b"), Some("2"))
    );
}

#[test]
fn the_replies_to_a_request_that_was_split_are_passed_on_one_by_one() {
    let front = front();
    front.world.serve_with("g", |sent| {
        let index = |it: &Value| it["content"]["parts"][0]["text"].as_str().unwrap().parse().unwrap();
        let requests = sent.body["requests"].as_array().unwrap();
        let vectors: Vec<_> = requests.iter().map(|it| json!({ "values": vector(index(it)) })).collect();
        Served::json(json!({ "embeddings": vectors, "usageMetadata": { "promptTokenCount": 100 } }))
    });
    let reply = embed(&front, json!({ "model": "gem" }));
    assert_passed_on(&reply);
    assert!(reply.text.contains(&format!(r#""data":[{}]"#, items(TEXTS).join(","))));
    let reply = reply.json();
    assert_eq!((&reply["model"], &reply["usage"]["prompt_tokens"]), (&json!("gem"), &json!(400)));
}

#[test]
fn large_images_pass_unheld_and_are_counted() {
    let front = front();
    let image = json!({ "b64_json": "QUJD".repeat(MIB), "revised_prompt": "a \"}],{\" sign\\" });
    let body = json!({ "created": 1, "data": [image, image] }).to_string();
    front.world.serve("a", [chunked(&body)]);
    let reply =
        front.ask(Ask::post("/v1/images/generations", json!({ "model": "draw", "prompt": "x", "n": 3 })));
    assert_passed_on(&reply);
    assert!(reply.text == body);
    assert_eq!(spent(&front), 1.0);
}

#[test]
fn long_speech_passes_unheld() {
    let front = front();
    let audio = "abc".repeat(MIB);
    front.world.serve("a", [chunked(&audio).header("content-type", "audio/mpeg")]);
    let reply = front.ask(Ask::post("/v1/audio/speech", json!({ "model": "say", "input": "hello" })));
    assert_passed_on(&reply);
    assert!(reply.text == audio && reply.header("content-type") == Some("audio/mpeg"));
    assert_eq!(spent(&front), 0.000005);
}

#[test]
fn a_reply_that_must_be_held_makes_the_gateway_shed_new_requests_until_it_is_gone() {
    let front = front();
    let large =
        || Ask::chat("/v1/chat/completions", json!({ "model": "talk", "user": "x".repeat(12 * MIB) }));
    let mut slow = Served::text(&"x".repeat(30 * MIB));
    slow.chunks.push((5000, Vec::new()));
    front.world.serve("a", [slow, Served::text("hello")]);
    front.world.block_on(async {
        let first = pin!(front.answer(Ask::chat("/v1/chat/completions", json!({ "model": "talk" }))));
        let Either::Right(((), first)) = select(first, front.world.sleep(1000)).await else {
            panic!("it ended")
        };
        assert_eq!(front.answer(large()).await.status, 503);
        assert_eq!(first.await.status, 200);
        assert_eq!(front.answer(large()).await.status, 200);
    });
}

fn awkward_text() -> impl Strategy<Value = String> {
    r#"("data":\[|[\[\]{}",:\\ é]){0,8}"#
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_list_splits_alike_wherever_its_chunks_end(
        texts in prop::collection::vec(awkward_text(), 0..5),
        decoy in awkward_text(),
        chunk_bytes in 1..40usize,
    ) {
        let items: Vec<_> = texts.iter().map(|text| json!({ text: [text, { "data": [1] }] })).collect();
        let reply = |items| json!({ format!("{decoy}\"data"): [1], "x": { "data": [2] }, "data": items, "y": decoy });
        let text = serde_json::to_string_pretty(&reply(json!(items))).unwrap();
        let mut splitter = ListSplitter::new("data");
        let mut found: Vec<Value> = Vec::new();
        let mut item = Vec::new();
        for mut chunk in text.as_bytes().chunks(chunk_bytes) {
            while let Some(fragment) = splitter.next(&mut chunk).unwrap() {
                assert_eq!(fragment.starts_item, item.is_empty());
                item.extend_from_slice(fragment.bytes);
                if fragment.ends_item {
                    found.push(serde_json::from_slice(&std::mem::take(&mut item)).unwrap());
                }
            }
        }
        assert_eq!(found, items);
        assert_eq!(serde_json::from_slice::<Value>(splitter.envelope()).unwrap(), reply(json!([])));
    }
}
