//! Embeddings at vendors with forms of their own. Each provider here rejects what the real one does.

use fairlead::chat::ModelKind::Embedding;

use super::*;
use crate::support::Served;

fn rig() -> Rig {
    let rig = Rig::new(json!({ "vendors": { "bedrock": {}, "vertex": {}, "mistral": {}, "gemini": {} } }));
    for name in ["AWS_BEARER_TOKEN_BEDROCK", "GOOGLE_VERTEX_API_KEY", "MISTRAL_API_KEY", "GEMINI_API_KEY"] {
        rig.world.set_variable(name, "made-up");
    }
    rig.world.set_variable("AWS_REGION", "us-east-1");
    rig
}

/// The texts are numbers, and each is its own vector.
fn vector(text: &Value) -> Value {
    json!([text.as_str().unwrap().parse::<f64>().unwrap()])
}

/// Embeds `count` texts, and checks that each vector came back in its place.
#[track_caller]
fn embed(rig: &Rig, model: &str, count: u32) -> Value {
    let texts: Vec<_> = (0..count).map(|number| number.to_string()).collect();
    let result = call(rig, Embedding, json!({ "model": model, "input": texts, "dimensions": 1 }));
    assert_eq!(result["error"], Value::Null);
    assert_eq!(result["output"], Value::from_iter((0..count).map(|number| json!([f64::from(number)]))));
    result
}

fn keys(body: &Value) -> String {
    body.as_object().unwrap().keys().map(String::as_str).collect::<Vec<_>>().join(" ")
}

#[test]
fn bedrock_takes_each_makers_own_form() {
    let rig = rig();
    rig.world.serve_with("bedrock-runtime", |sent| {
        let body = &sent.body;
        let model = sent.url.split("/model/").nth(1).unwrap().strip_suffix("/invoke").unwrap();
        let texts = body["texts"].as_array().filter(|texts| texts.len() <= 96);
        let vectors = texts.map(|texts| Value::from_iter(texts.iter().map(vector)));
        match (model, keys(body).as_str(), vectors) {
            ("amazon.titan-embed-text-v2%3A0", "inputText dimensions", _) => {
                Served::json(json!({ "embedding": vector(&body["inputText"]), "inputTextTokenCount": 5 }))
            }
            ("amazon.nova-2-multimodal-embeddings-v1%3A0", "taskType singleEmbeddingParams", _) => {
                let embedding = vector(&body["singleEmbeddingParams"]["text"]["value"]);
                Served::json(json!({ "embeddings": [{ "embeddingType": "TEXT", "embedding": embedding }] }))
            }
            ("us.cohere.embed-v4%3A0", "texts input_type output_dimension", Some(vectors)) => {
                Served::json(json!({ "embeddings": { "float": vectors } }))
                    .header("x-amzn-bedrock-input-token-count", "7")
            }
            ("cohere.embed-english-v3", _, Some(vectors)) => Served::json(json!({ "embeddings": vectors })),
            _ => Served::bytes(400, r#"{"message":"Malformed input request"}"#),
        }
    });
    let titan = embed(&rig, "bedrock/amazon.titan-embed-text-v2:0", 3);
    assert_eq!((&titan["usage"]["inputTokens"], titan["costUsd"].as_f64()), (&json!(15), Some(3e-7)));
    embed(&rig, "bedrock/amazon.nova-2-multimodal-embeddings-v1:0", 2);
    assert_eq!(embed(&rig, "bedrock/us.cohere.embed-v4:0", 100)["usage"]["inputTokens"], 14);
    embed(&rig, "bedrock/cohere.embed-english-v3", 2);
    assert_eq!(rig.world.sent().len(), 3 + 2 + 2 + 1);
}

#[test]
fn vertex_serves_gemini_embedding_2_only_through_embed_content() {
    let rig = rig();
    rig.world.serve_with("aiplatform", |sent| match sent.url.rsplit('/').next().unwrap() {
        "gemini-embedding-2:embedContent" if sent.body["embedContentConfig"]["outputDimensionality"] == 1 => {
            let values = vector(&sent.body["content"]["parts"][0]["text"]);
            Served::json(
                json!({ "embedding": { "values": values }, "usageMetadata": { "promptTokenCount": 4 } }),
            )
        }
        "gemini-embedding-001:predict" if sent.body["instances"][1].is_null() => {
            let values = vector(&sent.body["instances"][0]["content"]);
            Served::json(json!({ "predictions": [{ "embeddings": { "values": values } }] }))
        }
        _ => Served::error(400, "Precondition check failed."),
    });
    assert_eq!(embed(&rig, "vertex/gemini-embedding-2", 2)["usage"]["inputTokens"], 8);
    embed(&rig, "vertex/gemini-embedding-001", 2);
}

#[test]
fn mistral_takes_its_own_word_for_dimensions_and_no_user() {
    let rig = rig();
    rig.world.serve_with("api", |sent| match keys(&sent.body).as_str() {
        "model input output_dimension" => {
            Served::json(json!({ "data": [{ "index": 0, "embedding": [0.5] }] }))
        }
        _ => Served::error(422, "Extra inputs are not permitted"),
    });
    let body = br#"{"model":"mistral/codestral-embed","input":"a","dimensions":1,"user":"u"}"#;
    let result = Rig::describe(&as_client(&rig, "/embeddings", "application/json", body));
    assert_eq!((&result["success"], &result["dropped"]), (&json!(true), &json!(["user"])));
}

#[test]
fn a_batch_counts_as_one_call_however_many_parts_it_takes() {
    let rig = rig();
    rig.world.serve_with("generativelanguage", |sent| {
        let requests = sent.body["requests"].as_array().unwrap();
        if requests.len() > 100 {
            return Served::error(400, "at most 100 requests can be in one batch");
        }
        let values = |request: &Value| json!({ "values": vector(&request["content"]["parts"][0]["text"]) });
        Served::json(json!({ "embeddings": Value::from_iter(requests.iter().map(values)) }))
    });
    embed(&rig, "gemini/gemini-embedding-001", 2048);
    assert_eq!(rig.world.sent().len(), 21);
}
