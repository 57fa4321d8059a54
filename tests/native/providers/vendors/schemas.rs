//! A schema always reaches the model, and its answer comes back as text that fits the schema as written.

use super::lab::*;

const GPT: &str = "openai/gpt-4.1";
const SONNET: &str = "anthropic/claude-sonnet-4-5";
const OPUS_ON_BEDROCK: &str = "bedrock/us.anthropic.claude-opus-4-8";
const CRATES: &str = r#"{"crates":12}"#;

fn object(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required })
}

fn plain_object() -> Value {
    object(json!({ "crates": { "type": "integer", "minimum": 0 } }), &["crates"])
}

fn record() -> Value {
    let values = json!({ "type": "integer", "description": "crates" });
    json!({ "type": "object", "propertyNames": { "type": "string" }, "additionalProperties": values })
}

fn tree() -> Value {
    object(
        json!({ "crates": { "type": "integer" }, "inner": { "type": "array", "items": { "$ref": "#" } } }),
        &[],
    )
}

fn with_optional_keys(count: usize) -> Value {
    let mut schema = plain_object();
    for number in 0..count {
        schema["properties"][format!("k{number}")] = json!({ "type": "string" });
    }
    schema
}

fn union() -> Value {
    json!({ "type": "object", "oneOf": [plain_object(), object(json!({ "sacks": { "type": "string" } }), &["sacks"])] })
}

fn form_of(body: &Value) -> &'static str {
    let text = body.to_string();
    let in_prompt = text.contains("this JSON Schema");
    match () {
        () if in_prompt && (text.contains("json_object") || text.contains("application/json")) => "json mode",
        () if in_prompt => "prompt",
        () if text.contains(r#""name":"json""#) => "tool",
        () if body["response_format"]["json_schema"]["strict"] == true => "strict",
        () => "native",
    }
}

/// The forms that a run tries, whole and streamed alike, until the model's `answer` gives `value`.
#[track_caller]
fn forms(rig: impl Fn() -> Rig, request: Value, value: &str) -> String {
    let [whole, streamed] = [false, true].map(|streams| {
        let rig = rig();
        let result = if streams { rig.stream(request.clone()).1 } else { rig.chat(request.clone()) };
        let expected: Value = serde_json::from_str(value).unwrap();
        assert_eq!(result["value"], expected, "{request}: {}", result["attempts"]);
        assert_eq!(serde_json::from_str::<Value>(result["text"].as_str().unwrap()).unwrap(), expected);
        has(&result, json!({ "stopReason": "end_turn", "toolCalls": [], "repairs": [] }));
        rig.world.sent().iter().map(|sent| form_of(&sent.body)).collect::<Vec<_>>().join(", ")
    });
    assert_eq!(whole, streamed);
    whole
}

#[test]
fn each_model_gets_the_best_form_that_it_takes_at_the_first_try() {
    let none = json!({});
    let tools = json!({ "tools": [{ "name": "f", "parameters": { "type": "object" } }] });
    for (model, schema, more, form) in [
        (GPT, with_optional_keys(2), &none, "strict"),
        (GPT, tree(), &tools, "strict"),
        (GPT, json!({ "properties": plain_object()["properties"] }), &none, "strict"),
        (GPT, record(), &none, "native"),
        (GPT, union(), &none, "json mode"),
        ("openai/gpt-3.5-turbo", plain_object(), &none, "tool"),
        (SONNET, with_optional_keys(24), &none, "native"),
        (SONNET, with_optional_keys(25), &none, "tool"),
        (SONNET, record(), &none, "tool"),
        (SONNET, tree(), &tools, "tool"),
        (SONNET, union(), &none, "prompt"),
        (SONNET, record(), &json!({ "thinkingMode": "on" }), "prompt"),
        ("anthropic/claude-opus-5-5", record(), &none, "prompt"),
        (OPUS_ON_BEDROCK, plain_object(), &none, "tool"),
        ("bedrock/anthropic.claude-haiku-4-5-20251001-v1:0", plain_object(), &none, "tool"),
        ("bedrock/us.anthropic.claude-opus-5", plain_object(), &none, "native"),
        ("bedrock/us.amazon.nova-pro-v1:0", plain_object(), &none, "tool"),
        ("deepseek/deepseek-v4-pro", plain_object(), &none, "json mode"),
        ("deepseek/deepseek-v4-pro", plain_object(), &json!({ "thinkingMode": "off" }), "tool"),
        ("groq/openai/gpt-oss-120b", plain_object(), &none, "strict"),
        ("groq/openai/gpt-oss-120b", plain_object(), &tools, "tool"),
        ("groq/llama-3.3-70b-versatile", plain_object(), &none, "tool"),
        ("gemini/gemini-3.5-flash", record(), &tools, "native"),
        ("gemini/gemini-2.5-flash", plain_object(), &tools, "tool"),
    ] {
        let request = plus(json!({ "model": model, "outputSchema": schema }), more.clone());
        assert_eq!(forms(|| lab(CRATES), request.clone(), CRATES), form, "{request}");
        let rig = lab(CRATES);
        rig.chat(request);
        says(&json!(body(&rig, 0).to_string()), "crates");
    }
}

#[test]
fn a_tool_that_the_caller_forces_at_gemini_is_still_called() {
    let request =
        json!({ "outputSchema": plain_object(), "tools": [{ "name": "f" }], "toolChoice": "required" });
    let (result, sent) = first_try("gemini/gemini-3.5-flash", request);
    has(&result["toolCalls"], json!([{ "name": "f" }]));
    assert_eq!(form_of(&sent), "prompt");
}

#[test]
fn the_callers_own_calls_pass_beside_the_answers_tool() {
    let rig = lab_with("", |_| Some(calling(&["{}"])));
    let tools = json!([{ "name": "f" }, { "name": "json" }]);
    let result = rig
        .chat(json!({ "model": "groq/llama-3.3-70b-versatile", "outputSchema": record(), "tools": tools }));
    has(&result, json!({ "stopReason": "tool_use", "toolCalls": [{ "name": "f" }] }));
    has(
        &body(&rig, 0),
        json!({ "tool_choice": "required", "tools": [{}, {}, { "function": { "name": "json_" } }] }),
    );
}

#[test]
fn a_model_that_ignores_the_forced_tool_is_read_as_it_answered() {
    let rig = || {
        lab_with("", |body| {
            Some(if body["stream"] == true { Served::stream(&[CRATES]) } else { Served::text(CRATES) })
        })
    };
    assert_eq!(
        forms(rig, json!({ "model": "openai/gpt-3.5-turbo", "outputSchema": record() }), CRATES),
        "tool"
    );
}

#[test]
fn a_rejected_form_gives_way_to_the_next_which_is_then_tried_first() {
    let rejecting = |rejected: &'static [&str]| {
        move || {
            lab_with(CRATES, |body| {
                let form = form_of(body);
                let message = if form == "tool" {
                    "tools are not supported"
                } else {
                    "Invalid schema for response_format, at 'payment'"
                };
                rejected.contains(&form).then(|| Served::error(400, message))
            })
        }
    };
    let request = json!({ "model": GPT, "outputSchema": with_optional_keys(1) });
    let all = rejecting(&["strict", "native", "tool", "json mode"]);
    assert_eq!(forms(all, request.clone(), CRATES), "strict, native, tool, json mode, prompt");
    let at_claude = plus(request.clone(), json!({ "model": SONNET }));
    assert_eq!(forms(rejecting(&["native"]), at_claude, CRATES), "native, tool");

    let rig = rejecting(&["strict"])();
    for request in [request.clone(), request, json!({ "model": GPT, "outputSchema": tree() })] {
        rig.chat(request);
    }
    let tried: Vec<_> = rig.world.sent().iter().map(|sent| form_of(&sent.body)).collect();
    assert_eq!(tried, ["strict", "native", "native", "strict", "native"]);
}

#[test]
fn the_nulls_of_strict_mode_are_taken_out_and_real_ones_stay() {
    let text = json!({ "type": "string" });
    let nullable = json!({ "type": ["string", "null"] });
    let branch = |kind, key: &str| object(json!({ "kind": { "const": kind }, key: text }), &["kind"]);
    let mut schema = object(
        json!({
            "note": text,
            "kept": object(json!({ "note": nullable }), &["note"]),
            "list": { "type": "array", "items": { "$ref": "#/$defs/item" } },
            "é\"": text,
        }),
        &["kept"],
    );
    schema["$defs"] = json!({ "item": { "oneOf": [branch("a", "x"), branch("b", "y")] } });
    let answer = r#"{ "note" : null, "kept": {"note":null},
        "list":[{"kind":"a","x":null},{"y":"\",\"y\":null} 😀","kind":"b"},{"y":null,"kind":"b"}], "\u00e9\"":null }"#;
    let value =
        r#"{"kept":{"note":null},"list":[{"kind":"a"},{"y":"\",\"y\":null} 😀","kind":"b"},{"kind":"b"}]}"#;
    assert_eq!(forms(|| lab(answer), json!({ "model": GPT, "outputSchema": schema }), value), "strict");
}

#[test]
fn a_union_in_which_null_could_mean_either_is_not_made_strict() {
    let either = [
        object(json!({ "x": { "type": "string" } }), &[]),
        object(json!({ "x": { "type": "null" } }), &["x"]),
    ];
    let schema = object(json!({ "one": { "anyOf": either } }), &["one"]);
    let answer = r#"{"one":{"x":null}}"#;
    assert_eq!(forms(|| lab(answer), json!({ "model": GPT, "outputSchema": schema }), answer), "native");
}

#[test]
fn what_schema_generators_write_is_enforced_or_described() {
    let properties = json!({
        "price": { "anyOf": [{ "type": "number" }, { "type": "string", "pattern": "^(?!^[-+.]*$)\\d*$" }] },
        "file": { "type": "string", "format": "path", "default": "a" },
        "size": { "$ref": "#/$defs/Size", "description": "How big" },
        "other": { "allOf": [{ "$ref": "#/$defs/Size" }] },
    });
    let more = json!({ "$defs": { "Size": { "enum": ["s", "m"] } }, "unevaluatedProperties": false });
    let schema = plus(object(properties, &["price"]), more);
    for (model, form) in [(GPT, "strict"), (SONNET, "native"), ("gemini/gemini-3.5-flash", "native")] {
        let rig = lab(r#"{"price":1}"#);
        has(&rig.chat(json!({ "model": model, "outputSchema": schema })), json!({ "attempts": [{}] }));
        let sent = body(&rig, 0);
        assert_eq!(form_of(&sent), form);
        for said in ["How big", "path", "(?!"] {
            says(&json!(sent.to_string()), said);
        }
    }
}

#[test]
fn a_gateway_client_gets_bare_json_and_is_told_that_nothing_enforced_it() {
    let format = json!({ "type": "json_schema", "json_schema": { "name": "n", "schema": record() } });
    for (model, answer) in [
        ("deepseek/deepseek-v4-pro", CRATES),
        (SONNET, CRATES),
        ("anthropic/claude-opus-5-5", "```json\n{\"crates\":12}\n```\n"),
    ] {
        let request = json!({ "model": model, "response_format": format });
        let (reply, result) = proxy(&lab(answer), request.clone());
        let choice = json!({ "message": { "content": CRATES, "tool_calls": null }, "finish_reason": "stop" });
        has(&serde_json::from_str(&reply).unwrap(), json!({ "choices": [choice] }));
        has(&result, json!({ "dropped": ["schema enforcement"], "attempts": [{}] }));
        let (stream, _) = proxy(&lab(answer), plus(request, json!({ "stream": true })));
        let chunks = crate::wire::harness::data_of(&stream);
        assert_eq!(
            chunks.iter().filter_map(|it| it["choices"][0]["delta"]["content"].as_str()).collect::<String>(),
            CRATES
        );
    }
}

#[test]
fn a_forwarded_schema_that_is_rejected_is_sent_again_in_a_form_that_is_taken() {
    let rig = lab(r#"{"crates":12,"k0":null}"#);
    let format =
        json!({ "type": "json_schema", "json_schema": { "strict": true, "schema": with_optional_keys(1) } });
    let (reply, _) = proxy(&rig, json!({ "model": GPT, "response_format": format }));
    has(&serde_json::from_str(&reply).unwrap(), json!({ "choices": [{ "message": { "content": CRATES } }] }));
    assert_eq!((&body(&rig, 0)["response_format"], rig.world.sent().len()), (&format, 2));
}

#[test]
fn a_union_at_a_tools_root_becomes_one_object() {
    let branch = |kind, key: &str| object(json!({ "kind": { "const": kind }, key: {} }), &["kind", key]);
    let parameters =
        json!({ "anyOf": [branch("a", "x"), { "$ref": "#/$defs/b" }], "$defs": { "b": branch("b", "y") } });
    let request = json!({ "tools": [{ "name": "f", "parameters": parameters }] });
    for model in [GPT, OPUS_ON_BEDROCK] {
        first_try(model, request.clone());
    }
    let properties = json!({ "kind": { "anyOf": [{ "const": "a" }, { "const": "b" }] }, "x": {}, "y": {} });
    has(&first_try(SONNET, request).1["tools"][0]["input_schema"], object(properties, &["kind"]));
}

#[test]
fn a_strict_tool_is_sent_as_a_plain_one_where_strictness_is_rejected() {
    let tools = json!({ "tools": [{ "name": "f", "parameters": plain_object(), "strict": true }] });
    assert_eq!(first_try(OPUS_ON_BEDROCK, tools.clone()).0["dropped"], json!(["tools[].strict"]));
    let rig = lab_with("ok", |body| {
        (body["tools"][0]["function"]["strict"] == true)
            .then(|| Served::error(400, "Invalid schema for function 'f'"))
    });
    has(
        &rig.chat(plus(tools, json!({ "model": GPT }))),
        json!({ "success": true, "dropped": ["tools[].strict"] }),
    );
}

#[test]
fn a_schema_whose_references_multiply_is_given_up_on_not_followed() {
    let all = json!({ "$ref": "#/$defs/all" });
    let branches: Vec<_> = (0..300).map(|at| object(json!({ format!("k{at}"): all }), &[])).collect();
    let properties: serde_json::Map<_, _> = (0..300).map(|at| (format!("p{at}"), all.clone())).collect();
    let schema = plus(object(properties.into(), &[]), json!({ "$defs": { "all": { "anyOf": branches } } }));
    let rig = lab("{}");
    has(&rig.chat(json!({ "model": GPT, "outputSchema": schema })), json!({ "value": {} }));
    assert_eq!(form_of(&body(&rig, 0)), "native");
}

#[test]
fn a_server_that_may_not_show_the_schema_to_its_model_gets_it_in_the_prompt_too() {
    use crate::wire::harness::{decoded, neutral, sent};
    for (model, is_in_prompt) in
        [("llamacpp/m", true), ("openai-responses/m", true), ("openai-responses/gpt-5", false)]
    {
        let call =
            fairlead::wire::ChatCall { schema: Some(decoded(plain_object())), ..neutral(model, json!({})) };
        let body = sent(call).to_string();
        assert_eq!(
            (body.contains("json_schema"), body.contains("this JSON Schema")),
            (true, is_in_prompt),
            "{model}"
        );
    }
}
