//! Writes a reply for a client.
//!
//! The protocol has no place for signatures, so they travel in OpenRouter's `reasoning_details`. A
//! stream sends that list once, at its end, because the official SDK keeps only a field's last value.
//! Reasoning too long to hold until then is left out of the list, since a part of it could not be replayed.

use super::usage::write_usage;
use crate::chat::{
    Content, Delta, Error, ErrorClass, Finish, Part, Reply, ReplyBuilder, Source, StopReason, Usage,
};
use crate::json::{Text, TextBuilder, Writer};
use crate::limits;
use crate::wire::errors::error_type;
use crate::wire::media::MediaUrl;
use crate::wire::shared::arguments_text;
use crate::wire::tools::{CallForm, ClientTools, InputStream};
use crate::wire::{Stamp, StreamEncoder, sse};

pub fn write_error(error: &Error, status: u16) -> String {
    let mut out = Writer::default();
    out.object().key("error").object().field("message", &error.message).field("type", error_type(status));
    out.key("param").raw("null").field("code", client_code(error));
    out.field("class", error.class.as_str()).end_object().end_object().take()
}

/// Clients such as Codex know a full context by OpenAI's code, whichever provider reported it.
fn client_code(error: &Error) -> &str {
    match error.class {
        ErrorClass::ContextLength => "context_length_exceeded",
        class => error.code.as_deref().unwrap_or(class.as_str()),
    }
}

pub fn write_reply(reply: &Reply, stamp: &Stamp, tools: &ClientTools) -> String {
    let mut out = Writer::default();
    write_heading("chat.completion", &stamp.overlaid(&reply.id, &reply.model), &mut out);
    out.key("choices").array().object().field("index", 0).key("message").object().field("role", "assistant");
    let mut calls = reply.offered_parts().filter_map(Part::as_tool_call).peekable();
    let text = Part::join_text(&reply.parts);
    let is_null = text.is_empty() && (calls.peek().is_some() || reply.finish.refusal.is_some());
    out.field("content", (!is_null).then_some(text)).field("refusal", explanation(&reply.finish));
    let mut reasoning = TextBuilder::default();
    for part in &reply.parts {
        if let Content::Reasoning { text } = &part.content {
            reasoning.push(text);
        }
    }
    out.optional("reasoning_content", (!reasoning.is_empty()).then(|| reasoning.finish()));
    write_extras(&reply.parts, &mut out);
    if calls.peek().is_some() {
        out.key("tool_calls").array();
        for call in calls {
            let mut text = arguments_text(call);
            if is_free_form(tools, &call.name) {
                let mut input = InputStream::default();
                input.push(&text);
                text = input.finish().0;
            }
            write_call(&call.id, &call.name, &text, tools, out.object());
            out.end_object();
        }
        out.end_array();
    }
    out.end_object().field(
        "logprobs",
        reply.logprobs.as_ref().filter(|logprobs| logprobs.raw().starts_with("{\"content\"")),
    );
    write_finish(&reply.finish, &mut out);
    out.end_object().end_array();
    if let Some(usage) = &reply.metering.usage {
        write_usage(usage, &mut out);
    }
    out.end_object().take()
}

fn is_free_form(tools: &ClientTools, name: &str) -> bool {
    tools.called(name).form == CallForm::FreeForm
}

/// Writes the inside of a call. `text` is its arguments, or a free-form tool's input.
fn write_call(id: &str, name: &str, text: &Text, tools: &ClientTools, out: &mut Writer) {
    let (kind, key) = if is_free_form(tools, name) { ("custom", "input") } else { ("function", "arguments") };
    out.field("id", id).field("type", kind).key(kind).object();
    out.field("name", tools.called(name).name).field(key, text).end_object();
}

fn write_heading(object: &str, stamp: &Stamp, out: &mut Writer) {
    out.object().field("id", &stamp.id).field("object", object);
    out.field("created", stamp.now_ms / 1000).field("model", &stamp.model);
}

fn explanation(finish: &Finish) -> Option<&String> {
    finish.refusal.as_ref()?.explanation.as_ref()
}

fn write_finish(finish: &Finish, out: &mut Writer) {
    let word = match &finish.reason {
        StopReason::EndTurn | StopReason::StopSequence => "stop",
        StopReason::ToolUse => "tool_calls",
        StopReason::Refusal => "content_filter",
        reason if reason.is_truncation() => "length",
        other => other.as_str(),
    };
    out.field("finish_reason", word);
    if let Some(category) = finish.refusal.as_ref().and_then(|refusal| refusal.category.as_ref()) {
        out.key("stop_details").object().field("type", "refusal").field("category", category).end_object();
    }
}

/// What a detail's `signs` field calls a part that is not reasoning.
pub fn signing_target(content: &Content) -> Option<&str> {
    match content {
        Content::Text { .. } => Some("content"),
        Content::ToolCall(call) => Some(&call.id),
        _ => None,
    }
}

/// Writes the message's `reasoning_details` and `images`.
fn write_extras(parts: &[Part], out: &mut Writer) {
    let is_detail = |part: &Part| match part.content {
        Content::Reasoning { .. } => true,
        Content::Media(_) | Content::Native { .. } => false,
        _ => part.signature.is_some(),
    };
    if parts.iter().any(is_detail) {
        out.key("reasoning_details").array();
        for (index, part) in parts.iter().enumerate().filter(|(_, part)| is_detail(part)) {
            let sealed = part.signature.as_ref().map(|signature| signature.seal());
            out.object().field("index", index).field("format", "fairlead");
            match &part.content {
                Content::Reasoning { text } => {
                    out.field("type", "reasoning.text").field("text", text).optional("signature", sealed)
                }
                other => out
                    .field("type", "reasoning.encrypted")
                    .optional("data", sealed)
                    .optional("signs", signing_target(other)),
            }
            .end_object();
        }
        out.end_array();
    }
    let mut images = parts
        .iter()
        .filter_map(|part| if let Content::Media(media) = &part.content { Some(media) } else { None })
        .peekable();
    if images.peek().is_some() {
        out.key("images").array();
        for image in images {
            out.object().field("type", "image_url").key("image_url").object();
            out.field("url", MediaUrl(image)).end_object().end_object();
        }
        out.end_array();
    }
}

pub struct Chunks {
    stamp: Stamp,
    wants_usage: bool,
    /// Every chunk's text up to the inside of its delta; empty before the first chunk.
    heading: String,
    /// The reply without its text and arguments, which need not be kept.
    outline: ReplyBuilder,
    in_text: bool,
    /// The last part is not in the outline, so neither is its signature.
    in_omitted: bool,
    reasoning_bytes: usize,
    images: Vec<Part>,
    image_bytes: usize,
    tools: ClientTools,
    calls: Vec<OpenCall>,
    usage: Option<Usage>,
}

enum OpenCall {
    Function { has_arguments: bool },
    FreeForm(InputStream),
}

impl Chunks {
    pub fn new(stamp: &Stamp, wants_usage: bool, tools: ClientTools) -> Self {
        Self {
            stamp: stamp.clone(),
            wants_usage,
            heading: String::new(),
            outline: ReplyBuilder::default(),
            in_text: false,
            in_omitted: false,
            reasoning_bytes: 0,
            images: Vec::new(),
            image_bytes: 0,
            tools,
            calls: Vec::new(),
            usage: None,
        }
    }

    /// Starts a chunk, up to the inside of its delta.
    fn open<'w>(&mut self, out: &'w mut Writer) -> &'w mut Writer {
        if self.heading.is_empty() {
            let mut heading = Writer::default();
            self.begin_chunk(&mut heading).literal(r#"[{"index":0,"delta":{"#);
            self.heading = heading.take();
            Self::close(self.open(out).field("role", "assistant"));
        }
        out.literal(&self.heading)
    }

    /// Up to the value of `choices`.
    fn begin_chunk<'w>(&self, out: &'w mut Writer) -> &'w mut Writer {
        write_heading("chat.completion.chunk", &self.stamp, out.literal("data: "));
        out.key("choices")
    }

    fn close(out: &mut Writer) {
        out.literal("},\"finish_reason\":null}]}\n\n");
    }

    fn holds_reasoning(&self) -> bool {
        self.reasoning_bytes <= limits::HELD_REASONING_BYTES
    }

    /// Images go in one list too, unless they are too many to hold.
    fn hold_image(&mut self, image: &Part, bytes: usize, out: &mut Writer) {
        self.images.push(image.clone());
        self.image_bytes += bytes;
        if self.image_bytes > limits::EVENT_BYTES {
            write_extras(&std::mem::take(&mut self.images), self.open(out));
            Self::close(out);
            self.image_bytes = 0;
        }
    }

    fn arguments(&mut self, index: usize, text: &Text, out: &mut Writer) {
        self.open(out).literal(r#""tool_calls":[{"index":"#).value(index);
        Self::close(out.literal(r#","function":{"arguments":"#).value(text).literal("}}]"));
    }

    fn input(&mut self, index: usize, text: &Text, out: &mut Writer) {
        if !text.is_empty() {
            self.open(out).literal(r#""tool_calls":[{"index":"#).value(index);
            Self::close(out.literal(r#","custom":{"input":"#).value(text).literal("}}]"));
        }
    }
}

impl StreamEncoder for Chunks {
    fn delta(&mut self, delta: &Delta, out: &mut Writer) {
        match delta {
            Delta::Start { id, model } => return self.stamp = self.stamp.overlaid(id, model),
            Delta::Metering(metering) => return self.usage = metering.usage,
            Delta::Text(text) => {
                Self::close(self.open(out).literal("\"content\":").value(text));
                if self.in_text {
                    return self.in_omitted = false;
                }
            }
            Delta::ToolArguments { index, text } => {
                match self.calls.get_mut(*index) {
                    Some(OpenCall::FreeForm(stream)) => {
                        let piece = stream.push(text);
                        return self.input(*index, &piece, out);
                    }
                    Some(OpenCall::Function { has_arguments }) => *has_arguments = true,
                    None => {}
                }
                return self.arguments(*index, text, out);
            }
            Delta::Reasoning(text) => {
                Self::close(self.open(out).literal("\"reasoning_content\":").value(text));
                self.reasoning_bytes = self.reasoning_bytes.saturating_add(text.escaped().len());
                if !self.holds_reasoning() {
                    return self.in_omitted = true;
                }
            }
            Delta::ToolCall { index, id, name } => {
                self.calls.push(if is_free_form(&self.tools, name) {
                    OpenCall::FreeForm(InputStream::default())
                } else {
                    OpenCall::Function { has_arguments: false }
                });
                self.open(out).key("tool_calls").array().object().field("index", index);
                write_call(id, name, &Text::default(), &self.tools, out);
                Self::close(out.end_object().end_array());
            }
            Delta::Part(part @ Part { content: Content::Media(media), .. }) => {
                let (Source::Data(text) | Source::Url(text)) = &media.source else { return };
                self.hold_image(part, text.escaped().len(), out);
                return self.in_omitted = true;
            }
            Delta::Part(Part { content: Content::Native { .. }, .. }) => return self.in_omitted = true,
            Delta::Signature(_) if self.in_omitted => return,
            Delta::Signature(_) | Delta::Part(_) | Delta::Finish(_) => {}
        }
        self.in_omitted = false;
        self.in_text = matches!(delta, Delta::Text(_));
        self.outline.push(delta.clone());
    }

    fn finish(&mut self, out: &mut Writer) {
        let mut outline = std::mem::take(&mut self.outline).finish();
        if !self.holds_reasoning() {
            outline.parts.retain(|part| !part.content.is_reasoning());
        }
        outline.parts.append(&mut self.images);
        for (index, call) in std::mem::take(&mut self.calls).into_iter().enumerate() {
            match call {
                OpenCall::Function { has_arguments: true } => {}
                OpenCall::Function { has_arguments: false } => self.arguments(index, &"{}".into(), out),
                OpenCall::FreeForm(stream) => self.input(index, &stream.finish().1, out),
            }
        }
        write_extras(&outline.parts, self.open(out));
        write_finish(&outline.finish, out.optional("refusal", explanation(&outline.finish)).end_object());
        sse::end_event(out.end_object().end_array().end_object());
        if let Some(usage) = self.usage.filter(|_| self.wants_usage) {
            write_usage(&usage, self.begin_chunk(out).raw("[]"));
            sse::end_event(out.end_object());
        }
        out.literal("data: [DONE]\n\n");
    }
}
