//! Responses as it is served to clients.

use fairlead::chat::{Delta, Effort, EffortSetting, Reply, Signature};
use fairlead::wire::{ChatCall, deltas_of};
use serde_json::{Value, json};

use super::harness::*;
use super::{bedrock, gemini, responses};
use crate::wire::harness::{data_of, restreamed, written as written_for};

fn written(reply: &Reply) -> Value {
    written_for(RESPONSES, reply)
}

fn events(deltas: &[Delta]) -> Vec<Value> {
    data_of(&restreamed(RESPONSES, json!({}), deltas))
}

#[test]
fn signatures_of_every_kind_survive_a_round_trip_through_a_client() {
    for (offering, bytes) in
        [(gemini::gemini(), gemini::sample_stream()), (bedrock::claude(), bedrock::sample_stream())]
    {
        let streamed = stream(&offering, [&bytes[..]]);
        let (mut reply, events) = (streamed.reply(), events(&streamed.deltas));
        let response = written(&reply);
        assert_eq!(events.last().unwrap()["response"], response);
        assert!(events.iter().zip(0..).all(|(event, number)| event["sequence_number"] == number));

        let request = client(RESPONSES, json!({ "model": "m", "input": response["output"] })).unwrap();
        reply.parts.retain(|part| serde_json::to_value(part).unwrap()["type"] != "native");
        assert_eq!(request.conversation().unwrap().messages[0].content, reply.parts);
    }
}

#[test]
fn arguments_that_follow_their_calls_signature_are_kept() {
    let deltas = [
        Delta::ToolCall { index: 0, id: "a".into(), name: "t".into() },
        Delta::Signature(Signature { issuer: None, value: "c2ln".into() }),
        Delta::ToolArguments { index: 0, text: r#"{"n":1}"#.into() },
    ];
    let output = &events(&deltas).pop().unwrap()["response"]["output"];
    assert_eq!(
        [&output[0]["arguments"], &output[0]["status"], &output[1]["encrypted_content"]],
        [r#"{"n":1}"#, "completed", "previous~c2ln"]
    );
}

#[test]
fn output_that_has_no_item_is_reported() {
    let reply = stream(&bedrock::claude(), [&bedrock::sample_stream()[..]]).reply();
    assert_eq!(written(&reply)["x_fairlead_dropped"], json!(["bedrock content"]));
}

#[test]
fn a_refusal_is_incomplete_and_so_are_its_calls() {
    let output = json!([
        { "type": "function_call", "call_id": "a", "name": "t", "arguments": "{}" },
        { "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] },
    ]);
    let reply = decode(&responses::openai(), json!({ "output": output })).unwrap();
    let last = events(&deltas_of(reply.clone())).pop().unwrap();
    assert_eq!(
        (&last["type"], &last["response"]["output"][0]["status"]),
        (&json!("response.incomplete"), &json!("incomplete"))
    );
    let response = written(&reply);
    assert_eq!(response["incomplete_details"]["reason"], "content_filter");
    assert_eq!(
        response["output"].as_array().unwrap().iter().map(|item| &item["content"]).collect::<Vec<_>>(),
        [&output[1]["content"]]
    );
}

#[test]
fn a_forwarded_request_changes_only_what_it_must() {
    let body = r#"{"model":"m","x_mode":{"n":12345678901234567890123,"tag":null},"temperature":1.0,"reasoning":{"effort":"max","context":"auto"},"input":[{"role":"user","content":"hi","x_note":"k"}]}"#;
    let mut call = proxied(&responses::openai(), body);
    call.parameters.effort = Some(EffortSetting(Effort::Low));
    assert_eq!(send(call).unwrap().text, body.replace("\"m\"", "\"gpt-6-test\"").replace("max", "low"));
}

#[test]
fn a_forwarded_request_loses_reasoning_and_ids_that_the_provider_did_not_issue() {
    let input = |offering, bytes: Vec<u8>| {
        let output = &written(&stream(&offering, [&bytes[..]]).reply())["output"];
        send(proxied(&responses::openai(), json!({ "model": "m", "input": output }))).unwrap()
    };
    let foreign = input(gemini::gemini(), gemini::sample_stream());
    assert!(!foreign.text.contains("reasoning") && !foreign.text.contains("\"id\""), "{}", foreign.text);
    let own = input(responses::openai(), responses::sample_stream());
    assert_eq!(
        (&own.body["input"][0]["encrypted_content"], &own.body["input"][0]["id"]),
        (&json!("ZW5j"), &Value::Null)
    );

    let call = json!({ "type": "function_call", "call_id": "a", "name": "t", "arguments": "{}" });
    let mut with_id = call.clone();
    with_id["id"] = "fc_1".into();
    let body = json!({ "model": "m", "input": [{ "type": "reasoning", "id": "rs_1", "encrypted_content": "ZW5j" }, with_id] });
    assert_eq!(send(proxied(&responses::openai(), &body)).unwrap().body["input"], body["input"]);
    let fallback = ChatCall { is_primary: false, ..proxied(&responses::openai(), &body) };
    assert_eq!(send(fallback).unwrap().body["input"], json!([call]));
}

#[test]
fn what_only_a_responses_provider_can_do_is_refused_elsewhere() {
    for (fields, named) in [
        (json!({ "previous_response_id": "resp_1" }), "`previous_response_id`"),
        (json!({ "background": true }), "`background`"),
        (json!({ "tools": [{ "type": "web_search" }], "tool_choice": "required" }), "`web_search`"),
        (json!({ "tool_choice": { "type": "allowed_tools" } }), "`allowed_tools`"),
        (json!({ "input": [{ "id": "msg_1" }] }), "`item_reference`"),
        (
            json!({ "input": [{ "role": "user", "content": [{ "type": "input_file", "file_id": "f" }] }] }),
            "uploaded",
        ),
    ] {
        let mut body = fields;
        body["model"] = "m".into();
        let error = send(proxied(&gemini::gemini(), &body)).err().unwrap();
        assert!(error.message.contains(named), "{error}");
        assert!(send(proxied(&responses::openai(), &body)).is_ok());
    }
}

#[test]
fn fields_that_are_left_out_across_protocols_are_reported() {
    let body = json!({
        "model": "m",
        "input": [{ "role": "user", "content": "hi", "x_note": "k" }],
        "text": { "verbosity": "low" },
        "store": true,
        "x_mode": {},
    });
    let dropped = send(proxied(&gemini::gemini(), body)).unwrap().dropped;
    assert_eq!(dropped, ["input[].x_note", "x_mode", "text.verbosity", "store"]);
}

#[test]
fn context_and_tools_that_the_provider_holds_count_against_a_budget() {
    let exposure = |body: Value| proxied(&responses::openai(), body).input.exposure();
    assert!(exposure(json!({ "model": "m", "models": ["dearer"] })).unbounded.is_some());
    assert!(exposure(json!({ "model": "m", "plugins": [{ "id": "web" }] })).unbounded.is_some());
    assert!(exposure(json!({ "model": "m", "conversation": "c" })).held_context);
    let screenshot =
        json!({ "type": "computer_call_output", "output": { "image_url": "https://x.test/a.png" } });
    assert!(exposure(json!({ "model": "m", "input": [screenshot] })).held_context);
    assert_eq!(exposure(json!({ "model": "m", "tools": [{ "type": "mcp" }] })).provider_tools.len(), 1);
    assert!(exposure(json!({ "model": "m", "tools": [{ "type": "custom" }] })).provider_tools.is_empty());
}

#[test]
fn a_malformed_request_is_told_where() {
    for (input, message) in [
        (json!(4), "input"),
        (json!([{ "role": "robot", "content": "x" }]), "input[0].role"),
        (json!([{ "type": "function_call_output", "output": "x" }]), "call_id"),
    ] {
        let error =
            client(RESPONSES, json!({ "model": "m", "input": input })).unwrap().conversation().unwrap_err();
        assert!(error.message.contains(message), "{error}");
    }
    let repeated = client(RESPONSES, r#"{"model":"m","max_output_tokens":1,"max_output_tokens":9999}"#);
    assert!(repeated.err().unwrap().message.contains("repeated"));
}
