//! Writes Gemini's `tools`, `toolConfig` and `generationConfig`.

use crate::catalog::{Offering, ThinkingMode};
use crate::chat::{Conversation, Effort, ToolChoice};
use crate::json::Writer;
use crate::wire::format::Format;
use crate::wire::{Dropped, Encoding};

/// The least that a model which cannot stop thinking takes.
const LEAST_BUDGET: i32 = 128;
const AUTOMATIC_BUDGET: i32 = -1;

pub fn write_tools(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) {
    let Conversation { tools, tool_choice, parallel_tool_calls, .. } = call.conversation;
    // It is offered only without functions.
    if let Some(search) = call.web_search {
        out.key("tools").raw(r#"[{"googleSearch":{}}]"#);
        if search.max_uses.is_some() {
            dropped.add("tools[].max_uses");
        }
        if search.location.is_some() {
            dropped.add("tools[].user_location");
        }
    }
    if tools.is_empty() {
        return;
    }
    out.key("tools").array().object().key("functionDeclarations").array();
    for tool in tools {
        out.object().field("name", &tool.name).optional("description", tool.description.as_ref());
        out.optional("parametersJsonSchema", tool.parameters.as_ref()).end_object();
        if tool.cache.is_some() {
            dropped.add("cache");
        }
    }
    out.end_array().end_object().end_array();
    if *parallel_tool_calls == Some(false) {
        dropped.add("parallel_tool_calls");
    }

    let mode = match tool_choice {
        Some(ToolChoice::None) => "NONE",
        Some(ToolChoice::Required | ToolChoice::Name(_)) => "ANY",
        _ if tools.iter().any(|tool| tool.strict == Some(true)) => "VALIDATED",
        Some(ToolChoice::Auto) => "AUTO",
        None => return,
    };
    out.key("toolConfig").object().key("functionCallingConfig").object().field("mode", mode);
    if let Some(ToolChoice::Name(name)) = tool_choice {
        out.key("allowedFunctionNames").array().value(name).end_array();
    }
    out.end_object().end_object();
}

pub fn write_generation(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) {
    let parameters = call.parameters;
    out.key("generationConfig").object();
    out.optional("temperature", parameters.temperature).optional("topP", parameters.top_p);
    out.optional("topK", parameters.top_k).optional("seed", parameters.seed);
    out.optional("frequencyPenalty", parameters.frequency_penalty);
    out.optional("presencePenalty", parameters.presence_penalty);
    out.optional("responseLogprobs", parameters.logprobs).optional("logprobs", parameters.top_logprobs);
    out.optional("maxOutputTokens", parameters.max_tokens);
    out.optional("stopSequences", parameters.stops());
    write_format(call, out, dropped);
    write_thinking(call, out, dropped);
    out.end_object();
    dropped.lacking(parameters, &["min_p", "metadata"]);
}

fn write_format(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) {
    let takes_json = call.offering.capabilities.supports_structured_output != Some(false);
    match Format::of(call.parameters, call.schema) {
        Format::Verbatim(format) => _ = out.field("responseFormat", format),
        Format::Schema(schema) => {
            out.field("responseMimeType", "application/json").field("responseJsonSchema", schema);
        }
        Format::Json if takes_json => _ = out.field("responseMimeType", "application/json"),
        Format::Json => dropped.add("response_format"),
        Format::Any | Format::Text => {}
    }
}

fn write_thinking(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) {
    if let Some(Some(thinking)) = &call.provider.thinking {
        out.field("thinkingConfig", thinking);
        return;
    }
    let offering = call.offering;
    let effort = match (call.provider.thinking_mode.flatten(), call.parameters.effort_level()) {
        (None, None) => return,
        (Some(ThinkingMode::Off), _) => Some(Effort::None),
        (_, effort) => effort,
    };
    let is_off = effort == Some(Effort::None);
    let takes_budget = offering.capabilities.thinks_by_budget == Some(true);
    let can_stop = takes_budget && offering.capabilities.thinking_switchable != Some(false);
    if is_off && !can_stop {
        dropped.add("thinking");
    }
    out.key("thinkingConfig").object().optional("includeThoughts", (!is_off).then_some(true));
    if takes_budget {
        let least = if can_stop { 0 } else { LEAST_BUDGET };
        out.field("thinkingBudget", effort.map_or(AUTOMATIC_BUDGET, |effort| budget(effort).max(least)));
    } else {
        out.optional("thinkingLevel", effort.map(|effort| level(effort, offering)));
    }
    out.end_object();
}

/// Within the range of every model that takes a budget.
fn budget(effort: Effort) -> i32 {
    match effort {
        Effort::None => 0,
        Effort::Minimal => 512,
        Effort::Low => 1024,
        Effort::Medium => 8192,
        Effort::High | Effort::XHigh | Effort::Max => 24576,
    }
}

fn level(effort: Effort, offering: &Offering) -> &'static str {
    let lists = |level| offering.capabilities.efforts.as_ref().map(|efforts| efforts.contains(&level));
    match effort {
        Effort::None | Effort::Minimal if lists(Effort::Minimal) != Some(false) => "MINIMAL",
        Effort::None | Effort::Minimal | Effort::Low => "LOW",
        Effort::Medium => "MEDIUM",
        Effort::XHigh | Effort::Max if lists(Effort::XHigh) == Some(true) => "XHIGH",
        Effort::High | Effort::XHigh | Effort::Max => "HIGH",
    }
}
