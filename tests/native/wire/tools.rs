//! Tools that are more than a function in the request's list: how they cross, and how their calls come back.

use fairlead::chat::{Delta, Protocol, ReplyBuilder};
use fairlead::json::Writer;
use fairlead::wire::ProviderToolKind;

use super::harness::*;

fn function(name: &str) -> Value {
    json!({"type": "function", "name": name, "parameters": {"type": "object"}})
}

fn namespace(name: &str, tools: Value) -> Value {
    json!({"type": "namespace", "name": name, "description": "", "tools": tools})
}

/// A Responses request with tools as Codex sends them, followed by `items`.
fn codex(items: Value) -> Value {
    let grammar = json!({"type": "grammar", "syntax": "lark", "definition": "start: /.+/"});
    let exec = json!({"type": "custom", "name": "exec", "description": "Runs code.", "format": grammar});
    let tools = [namespace("functions", json!([exec])), namespace("clock", json!([function("sleep")]))];
    let mut input =
        vec![json!({"type": "additional_tools", "role": "developer", "tools": tools}), hi()[0].clone()];
    input.extend(items.as_array().unwrap().iter().cloned());
    json!({"model": "m", "input": input})
}

fn offered(protocol: Protocol, body: &Value) -> Vec<String> {
    let sent = sent(proxied("gemini/m", protocol, body));
    let tools = sent["tools"][0]["functionDeclarations"].as_array().cloned().unwrap_or_default();
    tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

/// What the client gets for one call whose arguments come in `pieces`: the whole reply, and the events.
fn given_back(protocol: Protocol, body: &Value, name: &str, pieces: &[&str]) -> (Value, Vec<Value>) {
    let request = client(protocol, body).unwrap();
    let mut deltas = vec![Delta::ToolCall { index: 0, id: "c1".into(), name: name.into() }];
    deltas.extend(pieces.iter().map(|piece| Delta::ToolArguments { index: 0, text: (*piece).into() }));
    let (mut encoder, mut out, mut reply) =
        (request.stream_encoder(&stamp()), Writer::default(), ReplyBuilder::default());
    for delta in deltas {
        encoder.delta(&delta, &mut out);
        reply.push(delta);
    }
    encoder.finish(&mut out);
    (parsed(&request.write_reply(&reply.finish(), &stamp())), data_of(&out.take()))
}

fn input_deltas(events: &[Value]) -> Vec<&str> {
    let deltas = events.iter().filter(|event| event["type"] == "response.custom_tool_call_input.delta");
    deltas.map(|event| event["delta"].as_str().unwrap()).collect()
}

#[test]
fn namespaced_and_free_form_tools_become_functions_in_the_list_and_in_the_history() {
    let body = codex(json!([
        {"type": "custom_tool_call", "call_id": "a", "namespace": "functions", "name": "exec", "input": "1 + \"1\""},
        {"type": "function_call", "call_id": "b", "namespace": "clock", "name": "sleep", "arguments": "{}"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": "11"},
        {"type": "function_call_output", "call_id": "b", "output": "slept"},
    ]));
    assert_eq!(offered(RESPONSES, &body), ["exec", "clock__sleep"]);
    let sent = sent(proxied("anthropic/m", RESPONSES, &body));
    assert_eq!(sent["tools"][0]["input_schema"]["required"], json!(["input"]));
    assert!(sent["tools"][0]["description"].as_str().unwrap().ends_with("lark grammar:\nstart: /.+/"));
    let calls = &sent["messages"][1]["content"];
    assert_eq!(
        (&calls[0]["input"], &calls[1]["name"]),
        (&json!({"input": "1 + \"1\""}), &json!("clock__sleep"))
    );
    assert_eq!(dropped(proxied("anthropic/m", RESPONSES, &body)), [""; 0]);
}

#[test]
fn a_namespaced_call_comes_back_in_its_namespace() {
    let (whole, events) = given_back(RESPONSES, &codex(json!([])), "clock__sleep", &["{}"]);
    let item = &whole["output"][0];
    assert_eq!([&item["type"], &item["namespace"], &item["name"]], ["function_call", "clock", "sleep"]);
    assert_eq!(&events.last().unwrap()["response"]["output"][0], item);
}

#[test]
fn a_free_form_input_streams_as_it_arrives_wherever_it_is_split() {
    let arguments = r#" { "input" : "a\n\"é\" \\ \u00e9\ud83d\ude00 😀" }"#;
    let input = "a\n\"é\" \\ é😀 😀";
    let body = codex(json!([]));
    let letters: Vec<String> = arguments.chars().map(String::from).collect();
    let halves = arguments.char_indices().skip(1).map(|(at, _)| vec![&arguments[..at], &arguments[at..]]);
    for pieces in halves.chain([letters.iter().map(String::as_str).collect()]) {
        let (whole, events) = given_back(RESPONSES, &body, "exec", &pieces);
        let item = &whole["output"][0];
        assert_eq!([&item["type"], &item["input"]], ["custom_tool_call", input]);
        assert_eq!(&events.last().unwrap()["response"]["output"][0], item);
        assert_eq!(input_deltas(&events).concat(), input, "{pieces:?}");
    }
    let (_, events) = given_back(RESPONSES, &body, "exec", &[r#"{"input":"one "#, r#"two"}"#]);
    assert_eq!(input_deltas(&events), ["one ", "two"]);
}

#[test]
fn a_free_form_input_is_found_in_odd_arguments_and_never_made_of_half_of_them() {
    for (arguments, input) in [
        (r#"{"code":"x"}"#, "x"),
        (r#"{"why":"y","input":"x"}"#, "x"),
        (r#""x""#, "x"),
        ("plain text", "plain text"),
        (r#"{"input":"rm -r /tmp/"#, r#"{"input":"rm -r /tmp/"#),
        (r#"{"input":"\u00é😀"}"#, r#"{"input":"\u00é😀"}"#),
    ] {
        let (whole, events) = given_back(RESPONSES, &codex(json!([])), "exec", &[arguments]);
        assert_eq!(whole["output"][0]["input"], input);
        assert_eq!(events.last().unwrap()["response"]["output"][0]["input"], input);
    }
}

#[test]
fn a_chat_client_has_free_form_tools_too() {
    let body = asking(json!({"tools": [{"type": "custom", "custom": {"name": "sql"}}]}));
    assert_eq!(offered(CHAT, &body), ["sql"]);
    let (whole, events) = given_back(CHAT, &body, "sql", &[r#"{"input":"sel"#, r#"ect"}"#]);
    let message = &whole["choices"][0]["message"];
    assert_eq!(
        message["tool_calls"][0],
        json!({"id": "c1", "type": "custom", "custom": {"name": "sql", "input": "select"}})
    );
    let pieces = events
        .iter()
        .filter_map(|event| event["choices"][0]["delta"]["tool_calls"][0]["custom"]["input"].as_str());
    assert_eq!(pieces.collect::<String>(), "select");
    let mut next = body.clone();
    next["messages"] = json!([hi()[0], message, {"role": "tool", "tool_call_id": "c1", "content": "1"}]);
    assert_eq!(
        sent(proxied("anthropic/m", CHAT, next))["messages"][1]["content"][0]["input"],
        json!({"input": "select"})
    );
}

#[test]
fn names_that_a_provider_would_reject_or_confuse_are_replaced_and_restored() {
    let long = format!("mcp__{}__list.issues", "server".repeat(15));
    let body = asking(
        json!({"tools": [{"name": long, "input_schema": {}}], "tool_choice": {"type": "tool", "name": long}}),
    );
    let [name] = &offered(MESSAGES, &body)[..] else { panic!() };
    assert!(name.len() <= 64 && name.contains("list_issues"), "{name}");
    assert_eq!(sent(proxied("lab/m", MESSAGES, &body))["tool_choice"]["function"]["name"], *name);
    let (whole, events) = given_back(MESSAGES, &body, name, &["{}"]);
    assert_eq!([&whole["content"][0]["name"], &events[1]["content_block"]["name"]], [&long, &long]);

    let body = json!({"model": "m", "input": "hi", "tools": [function("a__b"), namespace("a", json!([function("b")]))]});
    let names = offered(RESPONSES, &body);
    let called = |name: &str| given_back(RESPONSES, &body, name, &["{}"]).0["output"][0]["name"].clone();
    assert_eq!([called(&names[0]), called(&names[1])], ["a__b", "b"]);
}

#[test]
fn several_outputs_of_one_call_are_one_result_and_a_late_one_changes_no_earlier_turn() {
    let call = |id| json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": ""});
    let output = |id, text| json!({"type": "custom_tool_call_output", "call_id": id, "output": text});
    let items = json!([
        call("a"),
        output("a", "one"),
        output("a", "two"),
        call("b"),
        output("a", "late"),
        output("b", "three")
    ]);
    let sent = sent(proxied("lab/m", RESPONSES, codex(items)));
    let messages = sent["messages"].as_array().unwrap();
    let roles: Vec<_> = messages.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "assistant", "tool", "user"]);
    assert_eq!([&messages[2]["content"], &messages[5]["content"][1]["text"]], ["one\n\ntwo", "late"]);
}

#[test]
fn a_deferred_tool_is_offered_once_it_is_loaded() {
    let tool = |name, is_deferred| json!({"name": name, "input_schema": {}, "defer_loading": is_deferred});
    let mut body = asking(json!({"tools": [tool("find", false), tool("a", true), tool("b", true)]}));
    assert_eq!(offered(MESSAGES, &body), ["find"]);
    body["messages"] = json!([
        hi()[0],
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "find", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": [{"type": "tool_reference", "tool_name": "b"}]}]},
    ]);
    assert_eq!(offered(MESSAGES, &body), ["find", "b"]);
    assert_eq!(
        sent(proxied("lab/m", MESSAGES, &body))["messages"][2]["content"],
        "The tool `b` can now be called.\n"
    );
    // No other provider can run Anthropic's search for tools, so none may stay hidden.
    body["tools"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "tool_search_tool_bm25_20251119", "name": "s"}));
    assert_eq!(offered(MESSAGES, &body), ["find", "a", "b"]);
}

#[test]
fn a_search_that_the_client_runs_is_a_function_whose_findings_are_offered() {
    let search = json!({"type": "tool_search", "execution": "client", "parameters": {"type": "object"}});
    let mut body = json!({"model": "m", "input": "hi", "tools": [search]});
    let item =
        given_back(RESPONSES, &body, "tool_search", &[r#"{"query":"#, r#""x"}"#]).0["output"][0].clone();
    assert_eq!((&item["type"], &item["arguments"]), (&json!("tool_search_call"), &json!({"query": "x"})));
    let found = namespace("goals", json!([{"type": "function", "name": "get", "defer_loading": true}]));
    body["input"] = json!([hi()[0], item, {"type": "tool_search_output", "execution": "client", "call_id": "c1", "tools": [found]}]);
    assert_eq!(offered(RESPONSES, &body), ["tool_search", "goals__get"]);
    assert_eq!(
        sent(proxied("lab/m", RESPONSES, &body))["messages"][2]["content"],
        "These tools can now be called: goals__get"
    );
    assert_eq!(sent(proxied("openai/m", RESPONSES, &body))["input"][1].get("id"), None);
}

#[test]
fn tools_can_be_added_and_withdrawn_in_mid_conversation() {
    let update = |tools| json!({"type": "configuration_update", "tools": tools});
    let clock = json!({"type": "namespace", "name": "clock"});
    let sleep = json!({"reference": {"type": "function", "namespace": "clock", "name": "sleep"}});
    let added = json!({"definition": function("new")});
    for (items, names) in [
        (json!([update(json!({"remove": [clock], "add": [added]}))]), vec!["exec", "new"]),
        (json!([update(json!({"replace": [sleep]}))]), vec!["clock__sleep"]),
        (
            json!([update(json!({"remove": [clock]})), update(json!({"add": [sleep]}))]),
            vec!["exec", "clock__sleep"],
        ),
    ] {
        assert_eq!(offered(RESPONSES, &codex(items)), names);
    }
    let changes = json!([
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "old"}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "new", "input_schema": {}}}},
    ]);
    let messages = json!([hi()[0], {"role": "system", "content": changes}]);
    assert_eq!(
        offered(MESSAGES, &asking(json!({"tools": [{"name": "old"}], "messages": messages}))),
        ["new"]
    );
}

#[test]
fn a_budget_sees_the_providers_tools_wherever_they_stand_and_nothing_in_a_schema() {
    let search = json!({"type": "web_search"});
    for item in [
        json!({"type": "additional_tools", "tools": [search]}),
        json!({"type": "additional_tools", "tools": [namespace("n", json!([search]))]}),
        json!({"type": "tool_search_output", "tools": [search]}),
        json!({"type": "configuration_update", "tools": {"add": [{"definition": search}]}}),
    ] {
        let body = json!({"model": "m", "input": [item], "max_tool_calls": 3});
        let seen = proxied("openai/m", RESPONSES, body).input.exposure();
        let [tool] = &seen.provider_tools[..] else { panic!("{item}") };
        assert_eq!((tool.kind, tool.max_uses, seen.has_tools), (ProviderToolKind::WebSearch, Some(3), true));
    }
    let schema = json!({"type": "object", "properties": {"url": {"type": "string", "encrypted": true}}});
    let tool = json!({"type": "function", "name": "send", "parameters": schema});
    let body = codex(json!([{"type": "additional_tools", "tools": [tool]}]));
    let seen = proxied("openai/m", RESPONSES, &body).input.exposure();
    assert!(!seen.held_context && seen.unbounded.is_none() && seen.provider_tools.is_empty());
    assert_eq!(
        sent(proxied("anthropic/m", RESPONSES, &body))["tools"][2]["input_schema"]["properties"]["url"],
        json!({"type": "string"})
    );
}

#[test]
fn a_request_that_its_own_protocol_rejects_for_its_tools_is_translated() {
    let body = codex(json!([]));
    let mut exchange = exchange(proxied("openai/m", RESPONSES, &body));
    assert_eq!(next_body(&mut exchange), body);
    assert!(exchange.adapt(&rejection("Invalid value: 'additional_tools'.")));
    assert!(!exchange.forwards());
    assert_eq!(next_body(&mut exchange)["tools"][1]["name"], "clock__sleep");
    assert_eq!(sent(proxied("xai/m", RESPONSES, &body))["tools"][1]["name"], "clock__sleep");
}
