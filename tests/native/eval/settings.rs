use serde_json::{Value, json};

use super::harness::{Bench, assert_has};
use crate::support::Served;

/// The URL and body that are sent, and the warnings. What is answered does not matter.
fn request(id: &str, config: Value) -> (String, Value, String) {
    request_for("Hi", id, config)
}

fn request_for(text: &str, id: &str, mut config: Value) -> (String, Value, String) {
    let bench = Bench::new();
    bench.world.serve("new", [Served::error(400, "enough")]);
    config["apiBaseUrl"] = json!("https://new.test");
    config["apiKey"] = json!("written");
    let results = bench.run(
        json!({ "providers": [{ "id": id, "config": config }], "tests": [{ "vars": { "text": text } }] }),
    );
    let sent = bench.world.sent().into_iter().next().unwrap_or_else(|| panic!("{}", results.cells[0].reason));
    (sent.url, sent.body, results.warnings.join("\n"))
}

#[test]
fn responses_gets_its_instructions_and_its_own_tools() {
    let tools =
        json!([{ "type": "web_search_preview" }, { "type": "function", "function": { "name": "f" } }]);
    let config = json!({ "instructions": "Answer {{ text }}", "tools": tools, "max_output_tokens": 50, "stream": true });
    let (url, body, _) = request("openai:responses:m", config);
    assert_eq!(
        (&*url, &body["instructions"], &body["input"]),
        ("https://new.test/responses", &json!("Answer Hi"), &json!("Hi"))
    );
    assert_eq!(body["tools"], json!([{ "type": "web_search_preview" }, { "type": "function", "name": "f" }]));
    assert_eq!(body["max_output_tokens"], 50);
}

#[test]
fn gemini_gets_its_own_fields() {
    let generation = json!({ "temperature": 0.5, "thinkingConfig": { "thinkingBudget": 128 } });
    let config = json!({ "systemInstruction": "Be brief", "generationConfig": generation, "tools": [{ "googleSearch": {} }], "apiVersion": "v1alpha" });
    let (url, body, _) = request("google:gemini-2.5-flash", config);
    assert_eq!(url, "https://new.test/v1alpha/models/gemini-2.5-flash:generateContent");
    assert_eq!(body["systemInstruction"], json!({ "parts": [{ "text": "Be brief" }] }));
    assert_eq!((&body["generationConfig"], &body["tools"]), (&generation, &json!([{ "googleSearch": {} }])));
}

#[test]
fn a_turn_in_geminis_own_form_needs_no_role() {
    let (_, body, _) = request_for(r#"[{"parts":[{"text":"Hi"}]}]"#, "google:gemini-2.5-flash", json!({}));
    assert_eq!(body["contents"], json!([{ "role": "user", "parts": [{ "text": "Hi" }] }]));
}

#[test]
fn azure_with_a_dated_version_is_called_at_its_deployment() {
    let (url, body, _) =
        request("azure:chat:mine", json!({ "apiVersion": "2024-10-21", "functions": [{ "name": "f" }] }));
    assert_eq!(url, "https://new.test/openai/deployments/mine/chat/completions?api-version=2024-10-21");
    assert_eq!(body["functions"], json!([{ "name": "f" }]));
}

#[test]
fn an_unknown_field_goes_to_a_vendor_that_may_know_it_and_is_otherwise_pointed_out() {
    let config = || json!({ "repetition_penalty": 1.1, "passthrough": { "own": 1 } });
    let (_, body, _) = request("togetherai:m", config());
    assert_eq!((&body["repetition_penalty"], &body["own"]), (&json!(1.1), &json!(1)));
    let (_, body, warnings) = request("openai:m", config());
    assert_eq!((&body["repetition_penalty"], &body["own"]), (&Value::Null, &json!(1)));
    assert_has(&warnings, "`repetition_penalty` is not sent");
}
