//! Embeddings, images, speech, transcription, reranking and decisions.

mod decisions;
mod embeddings;
mod media;
mod reranking;
mod vendors;

use fairlead::chat::ModelKind;
use fairlead::engine::kinds::Output;
use fairlead::engine::{Request, RunResult};
use fairlead::wire::kinds::Form;
use serde_json::{Value, json};

use crate::support::{Rig, plus};

/// A catalog with the models `one` (vendors `a`, then `c`), `two` (`b`) and `gem` (Gemini) of this kind,
/// the chat model `talker` (`b`), and whatever `more` adds to `one`.
fn rig(kind: &str, price: Value, more: Value) -> Rig {
    let at = |vendor: &str, name: &str| json!({ "vendor": vendor, "apiName": name, "price": price });
    let one = plus(json!({ "kind": kind, "offerings": [at("a", "one-at-a"), at("c", "one-at-c")] }), more);
    Rig::new(json!({
        "vendors": { "g": { "protocol": "gemini", "baseUrl": "https://g.test/v1", "keyless": true } },
        "models": {
            "one": one,
            "two": { "kind": kind, "offerings": [at("b", "two-at-b")] },
            "gem": { "kind": kind, "offerings": [at("g", "gem-at-g")] },
            "talker": { "offerings": [{ "vendor": "b", "apiName": "talk", "price": { "input": 2, "output": 10 } }] },
        },
        "budgets": { "small": { "ceilingUsd": 0.05 } },
        "defaults": { "transientRetries": 0 },
    }))
}

fn finish(rig: &Rig, request: Result<Request, fairlead::chat::Error>) -> RunResult {
    rig.world.block_on(rig.engine.run(rig.context(), request, None))
}

/// The library's result as JSON, with vectors or bytes under `output`.
fn call(rig: &Rig, kind: ModelKind, request: Value) -> Value {
    let result = finish(rig, rig.engine.read_kind_request(kind, request.to_string()));
    let mut described = Rig::describe(&result);
    described["output"] = match result.output.as_deref() {
        Some(Output::Vectors { dimensions, numbers }) => {
            json!(numbers.chunks(*dimensions).collect::<Vec<_>>())
        }
        Some(Output::Bytes { bytes, .. }) => json!(bytes),
        None => Value::Null,
    };
    described
}

fn as_client(rig: &Rig, path: &str, content_type: &str, body: &[u8]) -> RunResult {
    finish(rig, Form::read(path, content_type, body.into()).and_then(Request::of_client))
}

/// The body that an OpenAI client is sent.
fn post(rig: &Rig, path: &str, body: &str) -> String {
    let result = as_client(rig, path, "application/json", body.as_bytes());
    result.client_body.as_deref().cloned().unwrap_or_else(|| result.error.as_ref().unwrap().message.clone())
}

fn message(result: &Value) -> &str {
    result["error"]["message"].as_str().unwrap_or_else(|| panic!("no error in {result}"))
}
