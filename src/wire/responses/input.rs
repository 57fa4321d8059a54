//! Writes a conversation as `input` items.

use crate::chat::{CacheTtl, Content, Error, Media, MediaKind, Part, Protocol, Role, Source};
use crate::json::Writer;
use crate::wire::cache::write_breakpoint;
use crate::wire::errors::uncarried;
use crate::wire::families::takes_breakpoints;
use crate::wire::media::{MediaUrl, file_name};
use crate::wire::shared::{arguments_text, portable_tool_id};
use crate::wire::{Dropped, Encoding};

pub fn write(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) -> Result<(), Error> {
    let takes_breakpoints = takes_breakpoints(call.offering, Protocol::OpenAiResponses);
    let mut items = Items { takes_breakpoints, out, dropped };
    items.out.key("input").array();
    for message in &call.conversation.messages {
        // Only what a user or the system says shares an item. All else is an item of its own.
        let is_said = |part: &Part| {
            message.role != Role::Assistant
                && matches!(part.content, Content::Text { .. } | Content::Media(_))
        };
        for run in message.content.chunk_by(|one, next| is_said(one) && is_said(next)) {
            match run {
                [part] if !is_said(part) => items.item(part)?,
                _ => {
                    let role = if message.role == Role::System { "system" } else { "user" };
                    items.out.object().field("role", role).key("content");
                    items.content(run, None)?;
                    items.out.end_object();
                }
            }
        }
    }
    out.end_array();
    Ok(())
}

/// The part's type and the key of its source. None for what Responses cannot take.
pub fn media_fields(media: &Media) -> Option<(&'static str, &'static str)> {
    Some(match (media.kind, &media.source) {
        (MediaKind::Image, Source::FileId(_)) => ("input_image", "file_id"),
        (MediaKind::Image, _) => ("input_image", "image_url"),
        (MediaKind::Audio, Source::FileId(_)) => ("input_audio", "file_id"),
        (MediaKind::Audio, Source::Data(_)) => ("input_audio", "audio_url"),
        (MediaKind::File, Source::FileId(_)) => ("input_file", "file_id"),
        (MediaKind::File, Source::Data(_)) => ("input_file", "file_data"),
        (MediaKind::File, Source::Url(_)) => ("input_file", "file_url"),
        (MediaKind::Audio | MediaKind::Video, _) => return None,
    })
}

struct Items<'w> {
    takes_breakpoints: bool,
    out: &'w mut Writer,
    dropped: &'w mut Dropped,
}

impl Items<'_> {
    fn item(&mut self, part: &Part) -> Result<(), Error> {
        let out = &mut *self.out;
        match (&part.content, &part.signature) {
            (Content::ToolResult { tool_call_id, content, is_error }, _) => {
                if *is_error {
                    self.dropped.add("is_error");
                }
                out.object().field("type", "function_call_output");
                out.field("call_id", &*portable_tool_id(tool_call_id)).key("output");
                self.content(content, part.cache)?;
                self.out.end_object();
                return Ok(());
            }
            (Content::Text { text }, _) if !text.is_empty() => {
                // OpenAI infers the type; llama.cpp needs it.
                out.object().field("type", "message").field("role", "assistant");
                out.field("content", text).end_object();
            }
            (Content::Reasoning { text }, Some(signature)) => {
                out.object().field("type", "reasoning").key("summary").array();
                if !text.is_empty() {
                    out.object().field("type", "summary_text").field("text", text).end_object();
                }
                out.end_array().field("encrypted_content", &signature.value).end_object();
            }
            (Content::ToolCall(call), _) => {
                out.object().field("type", "function_call").field("call_id", &*portable_tool_id(&call.id));
                out.field("name", &call.name).field("arguments", arguments_text(call)).end_object();
            }
            (Content::Native { protocol: Protocol::OpenAiResponses, block }, _) => _ = out.value(block),
            (Content::Native { protocol, .. }, _) => self.dropped.foreign(*protocol),
            (Content::Media(media), _) => self.dropped.add(&format!("assistant {}", media.kind)),
            (Content::Text { .. } | Content::Reasoning { .. } | Content::RedactedReasoning, _) => {}
        }
        if part.cache.is_some() {
            self.dropped.add("cache");
        }
        Ok(())
    }

    /// `closing_cache` marks the end of all the parts.
    fn content(&mut self, parts: &[Part], closing_cache: Option<CacheTtl>) -> Result<(), Error> {
        let is_marked = closing_cache.is_some() || parts.iter().any(|part| part.cache.is_some());
        if is_marked && !self.takes_breakpoints {
            self.dropped.add("cache");
        }
        let has_breakpoints = is_marked && self.takes_breakpoints;
        if parts.is_empty() || matches!(parts, [only] if only.as_text().is_some() && !has_breakpoints) {
            self.out.value(Part::join_text(parts));
            return Ok(());
        }
        self.out.array();
        for (at, part) in parts.iter().enumerate() {
            match &part.content {
                Content::Text { text } => {
                    _ = self.out.object().field("type", "input_text").field("text", text)
                }
                Content::Media(media) => write_media(media, self.out.object())?,
                _ => {
                    self.dropped.add("block in a tool result");
                    continue;
                }
            }
            let cache = part.cache.or(closing_cache.filter(|_| at + 1 == parts.len()));
            if let Some(ttl) = cache.filter(|_| has_breakpoints) {
                write_breakpoint(ttl, self.out);
            }
            self.out.end_object();
        }
        self.out.end_array();
        Ok(())
    }
}

fn write_media(media: &Media, out: &mut Writer) -> Result<(), Error> {
    let (kind, source) = media_fields(media)
        .ok_or_else(|| uncarried(&format!("this {}", media.kind), Protocol::OpenAiResponses))?;
    out.field("type", kind).field(source, MediaUrl(media));
    if media.kind == MediaKind::Image {
        out.field("detail", media.detail.as_deref().unwrap_or("auto"));
    } else if source == "file_data" {
        out.field("filename", file_name(media));
    }
    Ok(())
}
