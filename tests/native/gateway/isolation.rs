//! What one client cannot learn of, or do to, the others.

use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front, MESSAGES};
use crate::support::{Served, plus};

const RESPONSES: &str = "/v1/responses";

/// The vendors are named for their protocols, and all have `settings`.
fn front(settings: Value) -> Front {
    let vendor = |protocol: &str| {
        plus(
            json!({ "protocol": protocol, "baseUrl": "https://a.test/v1", "keyless": true }),
            settings.clone(),
        )
    };
    Front::new(json!({
        "vendors": { "c": vendor("openai-chat"), "n": vendor("anthropic"), "r": vendor("openai-responses"), "g": vendor("gemini") },
        "models": { "draw": { "kind": "image", "offerings": [{ "vendor": "c", "apiName": "draw" }] } },
        "routes": { "chat": { "models": ["c/m"] }, "both": { "models": ["c/m"], "parallelMode": "static_count", "parallelCount": 2 } },
        "prompts": { "stored": { "template": "hi", "models": ["c/m"] } },
    }))
}

fn references() -> Vec<Ask> {
    let saying = |path, model, part| {
        Ask::chat(path, json!({ "model": model, "messages": [{ "role": "user", "content": [part] }] }))
    };
    let responses =
        |key: &str, value| Ask::post(RESPONSES, json!({ "model": "r/m", "input": "hi", key: value }));
    let document = json!({ "type": "document", "source": { "type": "file", "file_id": "f" } });
    let image = |url| json!({ "type": "image_url", "image_url": { "url": url } });
    let file = json!({ "type": "file", "file": { "file_id": "f" } });
    vec![
        responses("previous_response_id", json!("resp_1")),
        responses("conversation", json!({ "id": "conv_1" })),
        responses("prompt", json!({ "id": "pmpt_1" })),
        responses("input", json!([{ "type": "item_reference", "id": "msg_1" }])),
        responses("input", json!([{ "id": "msg_1" }])),
        responses(
            "input",
            json!([{ "role": "user", "content": [{ "type": "input_file", "file_id": "f" }] }]),
        ),
        responses("tools", json!([{ "type": "file_search", "vector_store_ids": ["vs_1"] }])),
        responses("tools", json!([{ "type": "code_interpreter", "container": "cntr_1" }])),
        responses("tools", json!([{ "type": "code_interpreter", "container": { "file_ids": ["f"] } }])),
        Ask::chat(MESSAGES, json!({ "model": "n/m", "container": "c" })),
        Ask::chat(MESSAGES, json!({ "model": "n/m", "container": { "id": "c" } })),
        saying(MESSAGES, "n/m", json!({ "type": "tool_result", "tool_use_id": "t", "content": [document] })),
        saying("/v1/messages/count_tokens", "n/m", document),
        saying(CHAT, "c/m", file.clone()),
        saying(CHAT, "both", file),
        saying(CHAT, "g/m", image("gs://bucket/secret.png")),
        saying(CHAT, "g/m", image("https://generativelanguage.googleapis.com/v1beta/files/f.png")),
        Ask::chat(
            CHAT,
            json!({ "messages": [{ "role": "assistant", "content": "a", "audio": { "id": "a" } }] }),
        ),
        Ask::chat(CHAT, json!({ "extra_body": { "google": { "cached_content": "cachedContents/c" } } })),
        Ask::post(RESPONSES, r#"{"model":"r/m","input":"hi","Previous_Response_\u0069d":"resp_1"}"#),
        Ask::post(
            "/v1/images/edits",
            json!({ "model": "draw", "prompt": "p", "images": [{ "file_id": "f" }] }),
        ),
        Ask::post(
            "/v1/prompts/stored/run",
            json!({ "messages": [{ "role": "user", "content": [{ "type": "file", "fileId": "f" }] }] }),
        ),
    ]
}

#[test]
fn a_client_cannot_refer_to_what_a_provider_stores() {
    for (index, ask) in references().into_iter().enumerate() {
        let front = front(json!({}));
        let reply = front.ask(ask);
        assert!(front.world.sent().is_empty(), "{index}");
        assert!(reply.status == 400 && reply.text.contains("shareStoredState"), "{index}: {reply:?}");
    }
}

#[test]
fn a_vendor_can_share_what_it_stores() {
    for (index, ask) in references().into_iter().enumerate() {
        let front = front(json!({ "shareStoredState": true }));
        let reply = front.ask(ask);
        assert!(!front.world.sent().is_empty(), "{index}: {reply:?}");
    }
}

#[test]
fn a_clients_own_data_is_not_taken_for_a_reference() {
    let schema = json!({ "type": "object", "properties": { "file_id": { "type": "string" } } });
    let used = json!({ "type": "tool_use", "id": "t", "name": "open", "input": { "file_id": "f", "url": "s3://b" } });
    let asks = [
        Ask::chat(
            CHAT,
            json!({
                "messages": [{ "role": "user", "content": "gs://bucket/file_id" }],
                "tools": [{ "type": "function", "function": { "name": "open", "parameters": schema } }],
                "response_format": { "type": "json_schema", "json_schema": { "name": "n", "schema": schema } },
                "metadata": { "file_id": "f" },
            }),
        ),
        Ask::chat(
            MESSAGES,
            json!({
                "model": "n/m",
                "container": null,
                "tools": [{ "name": "open", "input_schema": schema }],
                "messages": [{ "role": "user", "content": "hi" }, { "role": "assistant", "content": [used] }],
            }),
        ),
        Ask::post(
            RESPONSES,
            json!({
                "model": "r/m",
                "previous_response_id": null,
                "input": [{ "id": "msg_1", "role": "user", "content": "hi" }],
                "tools": [{ "type": "code_interpreter", "container": { "type": "auto", "file_ids": [] } }],
            }),
        ),
    ];
    for ask in asks {
        let front = front(json!({}));
        let reply = front.ask(ask);
        assert!(!front.world.sent().is_empty(), "{reply:?}");
    }
}

#[test]
fn invented_keys_cost_storage_one_call_in_all() {
    let front = Front::new(json!({}));
    for number in 0..100 {
        assert_eq!(front.ask(Ask::hello().key(&format!("fli_{number:064x}"))).status, 401);
        front.world.advance(1000);
    }
    assert_eq!(front.storage.calls.borrow().len(), 1);
}

#[test]
fn text_that_a_provider_quotes_is_logged_only_where_content_is_kept() {
    for content in [false, true] {
        let front = Front::new(json!({ "records": { "enabled": false, "content": content } }));
        front.world.serve("a", [Served::error(400, "cannot read 'my diagnosis'")]);
        assert!(front.ask(Ask::hello()).text.contains("my diagnosis"));
        let logs = front.world.logs();
        assert_eq!((logs.len(), logs[0].message.contains("my diagnosis")), (1, content));
    }
}

#[test]
fn a_client_cannot_fill_the_records_through_its_parameters() {
    let large = "x".repeat(100_000);
    for (more, kept) in [
        (json!({ "metadata": { "note": large }, "stop": ["the end"] }), "the end"),
        (json!({ "metadata": { "note": "a tag" }, "stop": [large] }), "a tag"),
    ] {
        let front = Front::new(json!({ "records": { "enabled": true } }));
        assert_eq!(front.ask(Ask::chat(CHAT, more)).status, 200);
        front.world.advance(60);
        let saved = serde_json::to_string(&front.storage.saves()).unwrap();
        assert!(saved.len() < 10_000 && saved.contains(kept), "{} bytes", saved.len());
    }
}
