//! Every preset behind a provider that applies its vendor's rules, and answers in the form that it is asked to.

use super::rules::{self, items};
pub use crate::engine::harness::*;
use crate::providers::bedrock::event;

const VENDORS: [&str; 10] =
    ["openai", "azure", "anthropic", "bedrock", "gemini", "vertex", "deepseek", "groq", "mistral", "xai"];

pub fn lab(answer: &str) -> Rig {
    lab_with(answer, |_| None)
}

/// `objection` may reject a request that the vendor's rules let through.
pub fn lab_with(answer: &str, objection: impl Fn(&Value) -> Option<Served> + Clone + 'static) -> Rig {
    let vendor = |name| json!({ "baseUrl": format!("https://{name}.test/v1"), "apiKeyEnv": "A_KEY" });
    let vendors: serde_json::Map<_, _> =
        VENDORS.iter().map(|name| (name.to_string(), vendor(name))).collect();
    let rig = rig(json!({ "vendors": vendors }));
    for name in VENDORS {
        let (answer, objection) = (answer.to_owned(), objection.clone());
        rig.world.serve_with(name, move |sent| {
            let verdict = rules::check(name, sent.body["model"].as_str().unwrap_or(&sent.url), &sent.body);
            let rejection = verdict.err().map(|message| Served::error(400, &message));
            rejection
                .or_else(|| objection(&sent.body))
                .unwrap_or_else(|| reply(name, &sent.url, &sent.body, &answer))
        });
    }
    rig
}

/// Runs `request`, which must succeed at the first try: the result, and the body that was sent.
#[track_caller]
pub fn first_try(model: &str, request: Value) -> (Value, Value) {
    let rig = lab("ok");
    let result = rig.run(plus(Rig::greeting(json!({ "model": model })), request));
    assert!(result["success"] == true && rig.world.sent().len() == 1, "{model}: {}", result["attempts"]);
    (result, body(&rig, 0))
}

/// The last of the tools, if the request forces a call.
fn forced_tool(body: &Value) -> Option<&Value> {
    let config = &body["toolConfig"];
    let forces = body["tool_choice"].is_object()
        || body["tool_choice"] == "required"
        || config["toolChoice"].is_object()
        || config["functionCallingConfig"]["mode"] == "ANY";
    let lists = [&body["tools"][0]["functionDeclarations"], &body["tools"], &config["tools"]];
    let tool =
        lists.into_iter().find_map(|list| items(list).filter(|it| it["cachePoint"].is_null()).last())?;
    let names = [&tool["name"], &tool["function"]["name"], &tool["toolSpec"]["name"]];
    names.into_iter().find(|name| forces && name.is_string())
}

/// A forced call comes after a few words, and a stream comes a character at a time.
fn reply(vendor: &str, url: &str, body: &Value, answer: &str) -> Served {
    let tool = forced_tool(body);
    let text = if tool.is_some() { "Here it is." } else { answer };
    let arguments = || serde_json::from_str::<Value>(answer).unwrap_or(json!({}));
    let pieces = |text: &str| text.chars().map(String::from).collect::<Vec<_>>();
    let streams = body["stream"] == true || url.contains("stream");
    let stop = if tool.is_some() { "tool_use" } else { "end_turn" };
    match (vendor, streams) {
        ("anthropic", false) => {
            let call =
                tool.map(|name| json!({ "type": "tool_use", "id": "t", "name": name, "input": arguments() }));
            let content: Vec<_> = [json!({ "type": "text", "text": text })].into_iter().chain(call).collect();
            Served::anthropic(json!({ "content": content, "stop_reason": stop }))
        }
        ("anthropic", true) => {
            let start = |index, block| json!({ "type": "content_block_start", "index": index, "content_block": block });
            let delta =
                |index, delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
            let mut events = vec![json!({ "type": "message_start", "message": { "id": "m" } })];
            events.push(start(0, json!({ "type": "text", "text": "" })));
            events
                .extend(pieces(text).iter().map(|it| delta(0, json!({ "type": "text_delta", "text": it }))));
            if let Some(name) = tool {
                events.push(start(1, json!({ "type": "tool_use", "id": "t", "name": name, "input": {} })));
                let piece = |it| delta(1, json!({ "type": "input_json_delta", "partial_json": it }));
                events.extend(pieces(answer).into_iter().map(piece));
            }
            events.push(json!({ "type": "message_delta", "delta": { "stop_reason": stop } }));
            Served::events(events)
        }
        ("bedrock", false) => {
            let call = tool
                .map(|name| json!({ "toolUse": { "toolUseId": "t", "name": name, "input": arguments() } }));
            let content: Vec<_> = [json!({ "text": text })].into_iter().chain(call).collect();
            Served::json(json!({ "output": { "message": { "content": content } }, "stopReason": stop }))
        }
        ("bedrock", true) => {
            let mut events =
                vec![("contentBlockDelta", json!({ "contentBlockIndex": 0, "delta": { "text": text } }))];
            if let Some(name) = tool {
                let start = json!({ "toolUse": { "toolUseId": "t", "name": name } });
                events.push(("contentBlockStart", json!({ "contentBlockIndex": 1, "start": start })));
                let delta = json!({ "toolUse": { "input": answer } });
                events.push(("contentBlockDelta", json!({ "contentBlockIndex": 1, "delta": delta })));
            }
            events.push(("messageStop", json!({ "stopReason": stop })));
            Served::bytes(
                200,
                events.iter().flat_map(|(name, it)| event(name, &it.to_string())).collect::<Vec<_>>(),
            )
        }
        ("gemini" | "vertex", _) => {
            let call = tool.map(|name| json!({ "functionCall": { "name": name, "args": arguments() } }));
            let parts: Vec<_> = [json!({ "text": text })].into_iter().chain(call).collect();
            let whole = json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }] });
            if streams { Served::events([whole]) } else { Served::json(whole) }
        }
        (_, false) => {
            let calls =
                tool.map(|name| json!([{ "id": "t", "function": { "name": name, "arguments": answer } }]));
            Served::openai(json!({ "content": text, "tool_calls": calls }), "stop")
        }
        (_, true) => {
            let call = |function| json!({ "choices": [{ "delta": { "tool_calls": [{ "index": 0, "function": function }] } }] });
            let mut events: Vec<_> = pieces(text).iter().map(|it| Served::delta(it)).collect();
            if let Some(name) = tool {
                events.push(call(json!({ "name": name })));
                events.extend(pieces(answer).iter().map(|it| call(json!({ "arguments": it }))));
            }
            events.push(json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] }));
            Served::events(events)
        }
    }
}
