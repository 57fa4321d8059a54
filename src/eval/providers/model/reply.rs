//! A model's reply as the output that suites written for promptfoo expect of its vendor.

use super::fields::{Dialect, RequestFields};
use crate::chat::{StopReason, ToolCall};
use crate::engine::RunResult;
use crate::eval::session::{Output, Receipt};
use crate::eval::summary::known_cost;
use crate::eval::values::{json_of, object, parse, text_of};
use crate::json::{Json, Node};

pub fn add_to_receipt(result: &RunResult, receipt: &mut Receipt) {
    let Some(last) = result.attempts.last() else { return };
    let has_answer = result.success || result.refused;
    receipt.model.clone_from(&result.model);
    receipt.latency_ms = has_answer.then_some(last.duration_ms);
    receipt.cost = known_cost([receipt.cost, result.total_cost_usd]);
    receipt.input_tokens = result.usage.map(|usage| usage.prompt_tokens());
    receipt.output_tokens = result.usage.map(|usage| usage.output_tokens);
    receipt.was_refused = result.refused;
    receipt.dropped.clone_from(&result.dropped);
    receipt.finish_reason = result.stop_reason.as_ref().map(|reason| {
        String::from(match reason {
            StopReason::EndTurn | StopReason::StopSequence => "stop",
            StopReason::MaxTokens => "length",
            StopReason::ToolUse => "tool_calls",
            StopReason::Refusal => "content_filter",
            StopReason::Other(word) => word,
        })
    });
}

pub fn output_of(result: &RunResult, dialect: Dialect, fields: &RequestFields) -> Output {
    let mut text = result.text.to_string();
    if dialect == Dialect::Responses
        && let Some(reply) = result.client_body.as_ref().and_then(|body| parse(body))
    {
        let lines: Vec<_> = reply.root().get("output").items().filter_map(responses_line).collect();
        text = lines.join("\n");
    } else if !result.tool_calls.is_empty() {
        return tool_calls(&result.tool_calls, text, dialect, fields);
    }
    if text.is_empty() {
        text.extend(result.refusal.as_ref().and_then(|refusal| refusal.explanation.as_deref()));
    }
    let mut formats =
        ["response_format", "text", "output_config"].into_iter().filter_map(|name| fields.body.get(name));
    let asks_for_schema = formats.any(|format| {
        format.document().is_ok_and(|it| it.root().get("format").or(it.root()).get("type").is("json_schema"))
    });
    match parse(&text) {
        Some(json) if asks_for_schema => Output::of(json.root()),
        _ => Output::text(text),
    }
}

/// Reasoning and the steps of a search are left out, as they are not the answer.
fn responses_line(item: Node) -> Option<String> {
    let name = text_of(item.get("name"));
    match item.get("type").as_str()?.as_ref() {
        "message" => {
            let parts = item.get("content").items();
            Some(parts.filter_map(|part| part.get("text").or(part.get("refusal")).as_string()).collect())
        }
        "function_call" | "mcp_approval_request" => Some(text_of(item)),
        "mcp_call" if item.get("error").is_set() => {
            Some(format!("MCP Tool Error ({name}): {}", text_of(item.get("error"))))
        }
        "mcp_call" => Some(format!("MCP Tool Result ({name}): {}", text_of(item.get("output")))),
        _ => None,
    }
}

fn tool_calls(calls: &[ToolCall], text: String, dialect: Dialect, fields: &RequestFields) -> Output {
    let structured = |json: Json| Output { text: json.raw().into(), is_structured: true };
    let function = |call: &ToolCall| {
        let arguments = call.arguments.clone().into_text().unwrap_or_else(|| call.arguments.raw().into());
        object([("name", &call.name), ("arguments", &arguments)])
    };
    let text = (!text.is_empty()).then_some(text);
    match (dialect, calls) {
        (Dialect::Messages, _) => {
            let block = |call: &ToolCall| {
                let input = compact(&call.arguments);
                object([("type", &"tool_use"), ("id", &call.id), ("name", &call.name), ("input", &input)])
                    .raw()
                    .to_owned()
            };
            Output::text(text.into_iter().chain(calls.iter().map(block)).collect::<Vec<_>>().join("\n\n"))
        }
        (Dialect::Gemini, _) => {
            let part = |call: &ToolCall| {
                object([(
                    "functionCall",
                    &object([("name", &call.name), ("args", &compact(&call.arguments))]),
                )])
            };
            let parts = text.iter().map(|text| object([("text", text)])).chain(calls.iter().map(part));
            structured(json_of(&parts.collect::<Vec<_>>()))
        }
        (_, [call]) if fields.body.contains_key("functions") => structured(function(call)),
        _ => {
            let entry = |call: &ToolCall| {
                object([("id", &call.id), ("type", &"function"), ("function", &function(call))])
            };
            let list = json_of(&calls.iter().map(entry).collect::<Vec<_>>());
            structured(match text {
                Some(text) => object([("role", &"assistant"), ("content", &text), ("tool_calls", &list)]),
                None => list,
            })
        }
    }
}

fn compact(value: &Json) -> Json {
    let written = value.document().ok().and_then(|document| Json::parse(text_of(document.root())).ok());
    written.unwrap_or_else(|| value.clone())
}
