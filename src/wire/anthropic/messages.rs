//! Writes a conversation's system prompt and messages for a provider.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::chat::{Content, Error, Media, MediaKind, Part, Protocol, Source};
use crate::json::Writer;
use crate::wire::cache::write_cache_control;
use crate::wire::errors::uncarried;
use crate::wire::shared::{arguments_object, portable_tool_id};
use crate::wire::turns::{MOVED_SYSTEM, Turn, Turns, suits_claude};
use crate::wire::{Dropped, Encoding};

pub fn carries(media: &Media) -> bool {
    let mime_type = media.mime_type.as_deref().map(str::to_ascii_lowercase);
    match (media.kind, mime_type.as_deref()) {
        (MediaKind::Audio | MediaKind::Video, _) => false,
        (MediaKind::Image, _) | (MediaKind::File, None | Some("application/pdf")) => true,
        (MediaKind::File, Some(_)) => {
            !matches!(media.source, Source::Url(_))
                && (is_text(media) || matches!(media.source, Source::FileId(_)))
        }
    }
}

fn is_text(media: &Media) -> bool {
    let mime_type = media.mime_type.as_deref().unwrap_or_default().to_ascii_lowercase();
    mime_type.starts_with("text/") || mime_type == "application/json"
}

pub fn write(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) -> Result<(), Error> {
    let in_place = call.offering.capabilities.supports_system_turns == Some(true);
    let Turns { system, turns } =
        Turns::of(call.conversation, in_place, &mut |part| suits_claude(part, Protocol::Anthropic, dropped));
    if !system.is_empty() {
        write_content(&system, out.key("system"), dropped)?;
    }
    out.key("messages").array();
    for Turn { is_assistant, results, mut parts, mut instructions } in turns {
        parts.splice(..0, results.iter().map(|result| result.part));
        // With no user's turn to follow, they become that turn.
        if parts.is_empty() {
            parts = std::mem::take(&mut instructions);
            dropped.add(MOVED_SYSTEM);
        }
        out.object().literal(if is_assistant {
            r#""role":"assistant","content":"#
        } else {
            r#""role":"user","content":"#
        });
        write_content(&parts, out, dropped)?;
        out.end_object();
        if !instructions.is_empty() {
            write_content(&instructions, out.object().field("role", "system").key("content"), dropped)?;
            out.end_object();
        }
    }
    out.end_array();
    Ok(())
}

fn write_content(parts: &[&Part], out: &mut Writer, dropped: &mut Dropped) -> Result<(), Error> {
    if let [Part { content: Content::Text { text }, cache: None, .. }] = parts {
        out.value(text);
        return Ok(());
    }
    out.array();
    parts.iter().try_for_each(|part| write_block(part, out, dropped))?;
    out.end_array();
    Ok(())
}

fn write_block(part: &Part, out: &mut Writer, dropped: &mut Dropped) -> Result<(), Error> {
    let signature = part.signature.as_ref().map(|signature| &signature.value);
    match &part.content {
        Content::Text { text } => out.object().field("type", "text").field("text", text),
        Content::Reasoning { text } => {
            out.object().field("type", "thinking").field("thinking", text).field("signature", signature)
        }
        Content::RedactedReasoning => {
            out.object().field("type", "redacted_thinking").field("data", signature)
        }
        Content::ToolCall(call) => {
            out.object().field("type", "tool_use").field("id", &*portable_tool_id(&call.id));
            out.field("name", &call.name).field("input", arguments_object(call))
        }
        Content::ToolResult { tool_call_id, content, is_error } => {
            out.object().field("type", "tool_result").field("tool_use_id", &*portable_tool_id(tool_call_id));
            let inner: Vec<_> =
                content.iter().filter(|part| suits_claude(part, Protocol::Anthropic, dropped)).collect();
            if !inner.is_empty() {
                write_content(&inner, out.key("content"), dropped)?;
            }
            out.optional("is_error", is_error.then_some(true))
        }
        Content::Media(media) => write_media(media, out.object())?,
        Content::Native { block, .. } => {
            out.value(block);
            return Ok(());
        }
    };
    part.cache.into_iter().for_each(|ttl| write_cache_control(ttl, out));
    out.end_object();
    Ok(())
}

/// Writes the inside of an image or document block.
pub fn write_media<'w>(media: &Media, out: &'w mut Writer) -> Result<&'w mut Writer, Error> {
    if !carries(media) {
        let mime_type = media.mime_type.as_deref().unwrap_or("unknown type");
        return Err(uncarried(&format!("this {} part ({mime_type})", media.kind), Protocol::Anthropic));
    }
    let is_image = media.kind == MediaKind::Image;
    out.field("type", if is_image { "image" } else { "document" }).key("source").object();
    match &media.source {
        Source::Data(data) if is_text(media) => {
            let bytes = STANDARD
                .decode(&*data.decode())
                .map_err(|_| Error::invalid("a file's data is not base64"))?;
            out.field("type", "text")
                .field("media_type", "text/plain")
                .field("data", &*String::from_utf8_lossy(&bytes))
        }
        Source::Data(data) => {
            out.field("type", "base64").field("media_type", &media.mime_type).field("data", data)
        }
        Source::Url(url) => out.field("type", "url").field("url", url),
        Source::FileId(id) => out.field("type", "file").field("file_id", id),
    };
    Ok(out.end_object().optional("title", media.name.as_ref().filter(|_| !is_image)))
}
