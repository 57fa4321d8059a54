//! What each vendor rejects, after the source of its SDK and of LiteLLM. None of this reads our own tables.

use serde_json::Value;

type Verdict = Result<(), String>;

fn reject_if(is_rejected: bool, message: &str) -> Verdict {
    if is_rejected { Err(message.into()) } else { Ok(()) }
}

fn reject_any(body: &Value, keys: &[&str], message: &str) -> Verdict {
    keys.iter().try_for_each(|key| reject_if(!body[key].is_null(), &message.replace("KEY", key)))
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn subschemas(schema: &Value) -> Vec<&Value> {
    let named = ["properties", "$defs"].into_iter().filter_map(|key| schema[key].as_object());
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| items(&schema[key]));
    let inner = named.flat_map(|map| map.values()).chain(listed).chain(schema.get("items"));
    [schema].into_iter().chain(inner.flat_map(subschemas)).collect()
}

fn optional_keys(schema: &Value) -> usize {
    let is_required = |key: &&String| items(&schema["required"]).any(|name| name == *key);
    schema["properties"].as_object().map_or(0, |keys| keys.keys().filter(|key| !is_required(key)).count())
}

fn check_tool_root(schema: &Value) -> Verdict {
    let is_union = ["anyOf", "oneOf", "allOf"].iter().any(|key| !schema[key].is_null());
    reject_if(
        is_union || schema["type"] != "object",
        "input_schema does not support a union at the top level",
    )
}

fn check_closed(schema: &Value, lacking: &[&str]) -> Verdict {
    subschemas(schema).into_iter().try_for_each(|inner| {
        let is_open = inner["type"] == "object" && inner["additionalProperties"] != false;
        reject_if(is_open, "Invalid schema: 'additionalProperties' must be false")?;
        reject_any(inner, lacking, "Invalid schema: 'KEY' is not permitted")
    })
}

fn check_claude_schema(schema: &Value) -> Verdict {
    check_closed(schema, &["minimum", "maxLength", "oneOf", "propertyNames"])?;
    let refers_to =
        |inner: &Value, target: &str| inner.to_string().contains(&format!("\"$ref\":\"{target}\""));
    let mut definitions = schema["$defs"].as_object().into_iter().flatten();
    let is_recursive =
        refers_to(schema, "#") || definitions.any(|(name, it)| refers_to(it, &format!("#/$defs/{name}")));
    reject_if(is_recursive, "Circular reference detected in schema definitions")?;
    let optional: usize = subschemas(schema).into_iter().map(optional_keys).sum();
    reject_if(optional > 24, "Schemas contains too many optional parameters")
}

fn check_strict_schema(schema: &Value) -> Verdict {
    check_tool_root(schema)?;
    check_closed(
        schema,
        &["oneOf", "allOf", "default", "discriminator", "propertyNames", "unevaluatedProperties"],
    )?;
    subschemas(schema).into_iter().try_for_each(|inner| {
        reject_if(optional_keys(inner) > 0, "Invalid schema: 'required' must list every key")?;
        reject_if(
            !inner["$ref"].is_null() && inner.as_object().unwrap().len() > 1,
            "$ref cannot have keywords",
        )?;
        reject_if(
            ["type", "anyOf", "$ref"].iter().all(|key| inner[key].is_null()),
            "schema must have a 'type'",
        )?;
        reject_if(inner["format"] == "path", "Invalid schema: 'path' is not a valid format")?;
        reject_if(inner["pattern"].to_string().contains("(?!"), "Invalid schema: lookaround is not supported")
    })
}

fn check_errors(blocks: &Value, is_error: bool) -> Verdict {
    let says = |text: &Value| text.as_str().is_some_and(|text| !text.trim().is_empty());
    let is_text =
        says(blocks) || (items(blocks).count() > 0 && items(blocks).all(|block| says(&block["text"])));
    reject_if(is_error && !is_text, "all content must be text that is not empty if `is_error` is true")
}

fn blocks(body: &Value) -> impl Iterator<Item = &Value> {
    items(&body["messages"]).flat_map(|message| items(&message["content"]))
}

fn is_forced(body: &Value) -> bool {
    body["tool_choice"].is_object() || body["tool_choice"] == "required"
}

fn check_effort(effort: &Value, levels: &[&str]) -> Verdict {
    reject_if(
        !effort.is_null() && !levels.iter().any(|level| effort == level),
        "this effort is not supported",
    )
}

pub fn check(vendor: &str, model: &str, body: &Value) -> Verdict {
    let effort = &body["reasoning_effort"];
    let format = &body["response_format"];
    let mentions_json = body["messages"].to_string().to_lowercase().contains("json");
    reject_if(format["type"] == "json_object" && !mentions_json, "the prompt must contain the word 'json'")?;
    match vendor {
        "anthropic" => anthropic(model, body),
        "bedrock" => bedrock(model, body),
        "gemini" | "vertex" => gemini(vendor, model, body),
        "openai" | "azure" => openai(model, body),
        "deepseek" => {
            reject_if(format["type"] == "json_schema", "This response_format type is unavailable now")?;
            reject_if(
                is_forced(body) && body["thinking"]["type"] != "disabled",
                "Thinking mode cannot be forced",
            )
        }
        "groq" => {
            let is_oss = model.contains("gpt-oss");
            reject_if(
                !format.is_null() && !body["tools"].is_null(),
                "json mode cannot be combined with tools",
            )?;
            reject_if(
                format["type"] == "json_schema" && !is_oss,
                "This model does not support `json_schema`",
            )?;
            check_effort(effort, if is_oss { &["low", "medium", "high"] } else { &[] })
        }
        "mistral" => {
            reject_if(blocks(body).any(|part| part["type"] == "file"), "Input tag 'file' does not match")?;
            for (at, message) in items(&body["messages"]).enumerate() {
                reject_any(message, &["reasoning", "reasoning_content"], "Extra inputs are not permitted")?;
                reject_if(at > 0 && message["role"] == "system", "Unexpected order of roles")?;
            }
            check_effort(effort, if model.contains("small") { &["none", "high"] } else { &[] })
        }
        "xai" => {
            reject_any(body, &["stop", "presence_penalty"], "Argument not supported on this model: KEY")?;
            check_effort(effort, if model == "grok-4.5" { &["low", "medium", "high"] } else { &[] })
        }
        _ => Ok(()),
    }
}

fn anthropic(model: &str, body: &Value) -> Verdict {
    let has_both = !body["temperature"].is_null() && !body["top_p"].is_null();
    reject_if(has_both, "`temperature` and `top_p` cannot both be specified for this model")?;
    reject_if(body["temperature"].as_f64() > Some(1.0), "temperature: range: 0..1")?;
    let forces = ["any", "tool"].iter().any(|kind| body["tool_choice"]["type"] == *kind);
    if body["thinking"]["type"] == "enabled" {
        reject_any(body, &["temperature", "top_k"], "`KEY` must be unset when thinking is enabled")?;
        reject_if(forces, "Thinking may not be enabled when tool_choice forces tool use")?;
    }
    reject_if(forces && model == "claude-opus-5-5", "tool_choice forces tool use, which this model lacks")?;
    items(&body["tools"]).try_for_each(|tool| check_tool_root(&tool["input_schema"]))?;
    blocks(body).try_for_each(|block| check_errors(&block["content"], block["is_error"] == true))?;
    body["output_config"]["format"].get("schema").map_or(Ok(()), check_claude_schema)
}

fn bedrock(model: &str, body: &Value) -> Verdict {
    let is_limited = ["opus-4-8", "nova"].iter().any(|name| model.contains(name));
    let has_format = !body["outputConfig"]["textFormat"].is_null();
    reject_if(
        has_format && (is_limited || model.contains("haiku-4-5")),
        "output_config.format: Extra inputs",
    )?;
    for tool in items(&body["toolConfig"]["tools"]).filter_map(|tool| tool.get("toolSpec")) {
        reject_if(
            tool["strict"] == true && is_limited,
            "tools.0.custom.strict: Extra inputs are not permitted",
        )?;
        check_tool_root(&tool["inputSchema"]["json"])?;
    }
    let reasoning = &body["additionalModelRequestFields"]["reasoningConfig"];
    reject_if(!reasoning.is_null() && !model.contains("nova-2"), "extraneous key is not permitted")?;
    if reasoning["maxReasoningEffort"] == "high" {
        reject_any(
            &body["inferenceConfig"],
            &["maxTokens", "temperature"],
            "KEY must be unset at high effort",
        )?;
    }
    let mut results = blocks(body).map(|block| &block["toolResult"]);
    results.try_for_each(|result| check_errors(&result["content"], result["status"] == "error"))
}

fn gemini(vendor: &str, model: &str, body: &Value) -> Verdict {
    let config = &body["generationConfig"];
    let forces = body["toolConfig"]["functionCallingConfig"]["mode"] == "ANY";
    let conflicts = forces || (model.contains("2.5") && !body["tools"].is_null());
    reject_if(
        conflicts && !config["responseMimeType"].is_null(),
        "Function calling with a mime type is unsupported",
    )?;
    reject_if(
        vendor == "gemini" && !config["presencePenalty"].is_null(),
        "Penalty is not enabled for this model",
    )?;
    let mut files =
        items(&body["contents"]).flat_map(|turn| items(&turn["parts"])).filter_map(|it| it.get("fileData"));
    reject_if(
        vendor == "vertex" && files.any(|file| file["mimeType"].is_null()),
        "fileData has an empty mimeType",
    )
}

fn openai(model: &str, body: &Value) -> Verdict {
    let unsupported = "Unsupported parameter: 'KEY' is not supported with this model.";
    if model.starts_with("gpt-4") {
        reject_any(body, &["reasoning_effort"], unsupported)?;
    } else {
        reject_any(
            body,
            &["stop", "presence_penalty", "frequency_penalty", "logit_bias", "max_tokens"],
            unsupported,
        )?;
        if body["reasoning_effort"] != "none" {
            reject_any(body, &["temperature", "top_p"], unsupported)?;
        }
    }
    let lacks_store = !body["metadata"].is_null() && body["store"] != true;
    reject_if(lacks_store, "The 'metadata' parameter is only allowed when 'store' is enabled.")?;
    items(&body["tools"]).try_for_each(|tool| check_tool_root(&tool["function"]["parameters"]))?;
    let format = &body["response_format"]["json_schema"];
    match format.get("schema") {
        Some(schema) if format["strict"] == true => check_strict_schema(schema),
        Some(schema) => {
            check_tool_root(schema)?;
            reject_if(schema.to_string().contains("\"propertyNames\""), "Invalid schema: 'propertyNames'")
        }
        None => Ok(()),
    }
}
