//! Turns a model's reply into the run's content, and that into what its recipient reads.

use std::rc::Rc;

use super::shared::Chat;
use crate::chat::{Message, Part, Reply, Role, ToolCall};
use crate::engine::answer::Content;
use crate::engine::job::{ChatJob, Recipient};
use crate::engine::result::MalformedToolCall;
use crate::engine::stream::OutputStream;
use crate::json::Json;
use crate::wire::Stamp;

/// `exposes_arguments`: a malformed tool call may be quoted.
pub(super) fn of_reply(chat: &Chat, mut reply: Reply, api_name: &str, exposes_arguments: bool) -> Content {
    let mut content = Content {
        text: Part::join_text(&reply.parts),
        logprobs: reply.logprobs.clone(),
        reported_model: Some(reply.model.clone().unwrap_or_else(|| api_name.into())),
        stop_reason: Some(reply.finish.reason.clone()),
        ..Content::default()
    };
    if chat.delivery.vets_tool_calls {
        // A tool loop sends a malformed call back to the model instead.
        if !chat.run.executes_tools() {
            let mut calls = reply.parts.iter().filter_map(Part::as_tool_call);
            content.malformed_tool_call = calls.find_map(|call| malformed(call, exposes_arguments));
        }
        if reply.finish.refusal.is_some() || content.malformed_tool_call.is_some() {
            reply.parts.retain(|part| part.as_tool_call().is_none());
        }
        content.message = Some(Message { role: Role::Assistant, content: reply.parts.clone() });
    }
    content.tool_calls = reply.parts.iter().filter_map(Part::as_tool_call).cloned().collect();
    content.reply = Some(reply);
    content
}

/// Of a call that failed, only text that the caller has already been sent is kept.
pub(super) fn of_failure(chat: &Chat, so_far: &Reply) -> Content {
    if chat.has_delivered() {
        Content { text: Part::join_text(&so_far.parts), incomplete: true, ..Content::default() }
    } else {
        Content::default()
    }
}

fn malformed(call: &ToolCall, exposes_arguments: bool) -> Option<MalformedToolCall> {
    let raw = call.arguments.clone().into_text()?;
    let error =
        Json::parse(raw.decode()).err().map_or_else(|| "not an object".into(), |error| error.to_string());
    Some(MalformedToolCall {
        name: call.name.clone(),
        error,
        raw_arguments: exposes_arguments.then_some(raw),
    })
}

/// Sets the typed value. A client has only the reply's text to read, so where parsing changed that, the
/// value takes its place, and this returns true.
pub(super) fn adopt_value(chat: &Chat, content: &mut Content, value: Option<Json>) -> bool {
    content.value = value;
    let (Some(value), Some(reply)) = (&content.value, &mut content.reply) else { return false };
    let is_unchanged =
        content.text == value.raw() || value.clone().into_text().is_some_and(|text| text == content.text);
    if !chat.delivery.value_replaces_text || is_unchanged {
        return false;
    }
    reply.parts.retain(|part| part.as_text().is_none());
    reply.parts.push(Part::text(value.clone().into_text().unwrap_or_else(|| value.raw().into())));
    true
}

/// Puts the final reply in its recipient's form, unless it has been streamed as it came.
pub(super) fn address(
    chat: &Chat,
    content: &mut Content,
    model: &str,
    forwarded_body: Option<Rc<String>>,
    stream: Option<&OutputStream>,
) {
    if chat.delivery.is_live {
        return;
    }
    let (Some(ChatJob { recipient, .. }), Some(reply)) = (chat.job(), &content.reply) else { return };
    if let Some(stream) = stream {
        stream.end_with_reply(&recipient, model, reply);
    } else if let Recipient::Client(client) = recipient
        && !client.stream
    {
        let stamp = Stamp { id: chat.run.id().into(), model: model.into(), now_ms: chat.run.started_at };
        content.client_body =
            Some(forwarded_body.unwrap_or_else(|| Rc::new(client.write_reply(reply, &stamp))));
    }
}
