//! What a scripted step says.

use crate::catalog::ScriptStep;
use crate::chat::{
    Content, Conversation, Finish, Metering, Part, Reply, StopReason, ToolCall, Usage, estimate_tokens,
};
use crate::json::Text;

pub fn text_of(parts: &[Part]) -> String {
    let text = |part: &Part| match &part.content {
        Content::Text { text } => Some(text.to_string()),
        Content::ToolResult { content, .. } => Some(text_of(content)),
        _ => None,
    };
    parts.iter().filter_map(text).collect::<Vec<_>>().join("\n")
}

pub fn reply(step: &ScriptStep, conversation: &Conversation, id: &str) -> Reply {
    let last = conversation.messages.last().map(|message| message.content.as_slice()).unwrap_or_default();
    let echo = (step.echo == Some(true)).then(|| format!("[scripted] {}", text_of(last)));
    let text = step.text.clone().or(step.json.as_ref().map(|json| json.raw().to_owned())).or(echo);
    let mut parts: Vec<Part> =
        step.reasoning.iter().map(|text| Content::Reasoning { text: text.as_str().into() }.into()).collect();
    parts.extend(text.as_deref().filter(|text| !text.is_empty()).map(Part::text));
    let mut characters =
        [&text, &step.reasoning].into_iter().flatten().map(|text| text.chars().count()).sum();
    for (index, call) in step.tool_calls.iter().flatten().enumerate() {
        let arguments = call.arguments.clone().unwrap_or_else(|| ToolCall::arguments_from(&Text::default()));
        characters += call.name.len() + arguments.raw().len();
        parts.push(
            Content::ToolCall(ToolCall { id: format!("{id}-{index}"), name: call.name.clone(), arguments })
                .into(),
        );
    }

    let reason = match (&step.refusal, parts.iter().any(|part| part.as_tool_call().is_some())) {
        (Some(_), _) => StopReason::Refusal,
        (None, true) => StopReason::ToolUse,
        (None, false) => StopReason::EndTurn,
    };
    let read = conversation.messages.iter().map(|message| text_of(&message.content).chars().count()).sum();
    let usage = Usage::tokens(
        step.input_tokens.unwrap_or(estimate_tokens(read).max(1)),
        step.output_tokens.unwrap_or(estimate_tokens(characters)),
    );
    let metering = Metering { usage: Some(usage), ..Metering::default() };
    let explanation = step.message.clone().unwrap_or_else(|| "[scripted] This request was refused.".into());
    let finish = Finish::new(reason, step.refusal.clone(), Some(explanation));
    Reply { parts, finish, metering, ..Reply::default() }
}
