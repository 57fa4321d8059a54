//! Writes a conversation's messages for a provider.

use std::borrow::Cow;

use crate::catalog::{Dialect, Offering, ReasoningField};
use crate::chat::{
    CacheTtl, Content, Conversation, Error, Media, MediaKind, Part, Protocol, Role, Source, ToolCall,
};
use crate::json::{Document, Text, TextBuilder, Writer};
use crate::wire::Dropped;
use crate::wire::cache::{write_breakpoint, write_cache_control};
use crate::wire::errors::uncarried;
use crate::wire::families::takes_breakpoints;
use crate::wire::forward::Edits;
use crate::wire::media::{MediaUrl, extension, file_name};
use crate::wire::shared::{arguments_text, digest, portable_tool_id};

pub fn carries(media: &Media) -> bool {
    matches!(
        (media.kind, &media.source),
        (MediaKind::Image, Source::Data(_) | Source::Url(_))
            | (MediaKind::Audio, Source::Data(_))
            | (MediaKind::File, Source::Data(_) | Source::FileId(_))
    )
}

/// Whether the media is a file that goes as a `document_url`, which may also be a link.
pub fn is_document_url(media: &Media, dialect: &Dialect) -> bool {
    dialect.document_urls == Some(true)
        && media.kind == MediaKind::File
        && !matches!(media.source, Source::FileId(_))
}

/// Writes the inside of the part.
pub fn write_document_url(media: &Media, out: &mut Writer) {
    out.field("type", "document_url").field("document_url", MediaUrl(media));
}

pub fn write_thinking_part(text: &Text, out: &mut Writer) {
    out.object().field("type", "thinking").key("thinking").array();
    out.object().field("type", "text").field("text", text).end_object().end_array();
    out.field("closed", true).end_object();
}

pub fn tool_id<'a>(id: &'a str, dialect: &Dialect) -> Cow<'a, str> {
    const SHORT: usize = 9;
    const LONGEST: usize = 40;
    match dialect.short_tool_ids {
        Some(true) if id.len() != SHORT || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            digest(id, SHORT).into()
        }
        _ if id.len() > LONGEST => portable_tool_id(id),
        _ => id.into(),
    }
}

pub fn write(
    conversation: &Conversation,
    offering: &Offering,
    out: &mut Writer,
    dropped: &mut Dropped,
) -> Result<(), Error> {
    let mut messages = Messages { offering, dialect: &offering.vendor.dialect, out, dropped };
    // A tool message holds only text, so results' media follows in a user message.
    let mut carried: Vec<&Part> = Vec::new();
    messages.out.array();
    for (index, message) in conversation.messages.iter().enumerate() {
        let is_result = |part: &&Part| matches!(part.content, Content::ToolResult { .. });
        for result in message.content.iter().filter(is_result) {
            messages.tool_result(result, &mut carried)?;
        }
        match message.role {
            Role::Tool => {}
            Role::User => {
                carried.extend(message.content.iter().filter(|part| !is_result(part)));
                messages.plain(Role::User, &mut carried)?;
            }
            Role::System => {
                messages.plain(Role::User, &mut carried)?;
                carried.extend(&message.content);
                messages.plain(Role::System, &mut carried)?;
            }
            Role::Assistant => {
                messages.plain(Role::User, &mut carried)?;
                messages.assistant(&message.content, index + 1 == conversation.messages.len())?;
            }
        }
    }
    messages.plain(Role::User, &mut carried)?;
    messages.out.end_array();
    Ok(())
}

struct Messages<'a> {
    offering: &'a Offering,
    dialect: &'a Dialect,
    out: &'a mut Writer,
    dropped: &'a mut Dropped,
}

impl Messages<'_> {
    /// Writes `parts`, if there are any, as one message, and empties the list.
    fn plain(&mut self, role: Role, parts: &mut Vec<&Part>) -> Result<(), Error> {
        if !parts.is_empty() {
            self.out.object().field("role", role.as_str());
            self.content(parts, (role == Role::System).then_some("\n\n"), None)?;
            self.out.end_object();
            parts.clear();
        }
        Ok(())
    }

    fn tool_result<'p>(&mut self, result: &'p Part, media: &mut Vec<&'p Part>) -> Result<(), Error> {
        let Content::ToolResult { tool_call_id, content, is_error } = &result.content else { return Ok(()) };
        if *is_error {
            self.dropped.add("is_error");
        }
        let (texts, others): (Vec<_>, Vec<_>) = content.iter().partition(|part| part.as_text().is_some());
        media.extend(others);
        self.out.object().field("role", "tool").field("tool_call_id", &*tool_id(tool_call_id, self.dialect));
        self.content(&texts, Some("\n\n"), result.cache)?;
        self.out.end_object();
        Ok(())
    }

    fn assistant(&mut self, parts: &[Part], is_last: bool) -> Result<(), Error> {
        let has_calls = parts.iter().any(|part| part.as_tool_call().is_some());
        let mut texts = Vec::new();
        for part in parts {
            match &part.content {
                Content::Text { .. } => texts.push(part),
                Content::Media(_) | Content::Native { .. } => self.dropped.add("assistant content"),
                _ if part.cache.is_some() => self.dropped.add("cache"),
                _ => {}
            }
        }
        self.out.object().field("role", "assistant");
        let is_thought =
            |part: &Part| matches!(&part.content, Content::Reasoning { text } if !text.is_empty());
        if self.dialect.reasoning_field == Some(ReasoningField::Content) && parts.iter().any(is_thought) {
            self.content_with_reasoning(parts);
        } else if texts.is_empty() && has_calls {
            self.out.key("content").raw("null");
        } else {
            self.content(&texts, Some(""), None)?;
        }
        self.reasoning(parts);
        if has_calls {
            self.out.key("tool_calls").array();
            for (call, part) in parts.iter().filter_map(|part| Some((part.as_tool_call()?, part))) {
                write_call(&tool_id(&call.id, self.dialect), call, self.out);
                if let Some(signature) = &part.signature {
                    self.out.key("extra_content").object().key("google").object();
                    self.out.field("thought_signature", &signature.value).end_object().end_object();
                }
                self.out.end_object();
            }
            self.out.end_array();
        }
        let is_prefill = is_last && !has_calls && self.dialect.prefix_flag == Some(true);
        self.out.optional("prefix", is_prefill.then_some(true)).end_object();
        Ok(())
    }

    fn content_with_reasoning(&mut self, parts: &[Part]) {
        self.out.key("content").array();
        for part in parts {
            match &part.content {
                Content::Reasoning { text } if !text.is_empty() => write_thinking_part(text, self.out),
                Content::Text { text } => {
                    _ = self.out.object().field("type", "text").field("text", text).end_object()
                }
                _ => {}
            }
        }
        self.out.end_array();
    }

    /// Signed reasoning goes back as the `reasoning_details` that it came in, which its signature holds.
    fn reasoning(&mut self, parts: &[Part]) {
        let mut whole = TextBuilder::default();
        let mut details = Vec::new();
        for part in parts {
            let text = match &part.content {
                Content::Reasoning { text } => Some(text),
                Content::RedactedReasoning => None,
                _ => continue,
            };
            text.into_iter().for_each(|text| whole.push(text));
            let detail =
                part.signature.as_ref().and_then(|signature| Document::parse(signature.value.decode()).ok());
            if let Some(detail) = detail {
                let mut edits = Edits::default();
                edits.update("text", None, text);
                details.push(edits.json(detail.root()));
            }
        }
        let field = self.dialect.reasoning_field.unwrap_or_default();
        if !matches!(field, ReasoningField::None | ReasoningField::Content)
            && (!whole.is_empty() || self.dialect.reasoning_required == Some(true))
        {
            self.out.field(field.as_str(), whole.finish());
        }
        self.out
            .optional("reasoning_details", Some(details.as_slice()).filter(|details| !details.is_empty()));
    }

    /// Text alone is one string where it can be, since many vendors take lists only from the user.
    fn content(
        &mut self,
        parts: &[&Part],
        separator: Option<&str>,
        last_cache: Option<CacheTtl>,
    ) -> Result<(), Error> {
        let is_marked = last_cache.is_some() || parts.iter().any(|part| part.cache.is_some());
        let marks = is_marked
            && !parts.is_empty()
            && (self.dialect.cache_control == Some(true)
                || takes_breakpoints(self.offering, Protocol::OpenAiChat));
        if is_marked && !marks {
            self.dropped.add("cache");
        }
        self.out.key("content");
        let is_text = !marks && parts.iter().all(|part| part.as_text().is_some());
        match (parts, separator) {
            ([only], _) if is_text => _ = self.out.value(only.as_text()),
            (_, Some(separator)) if is_text => _ = self.out.value(join(parts, separator)),
            _ => {
                self.out.array();
                for (index, part) in parts.iter().enumerate() {
                    let cache = part.cache.or(last_cache.filter(|_| index + 1 == parts.len()));
                    self.part(part, cache.filter(|_| marks))?;
                }
                self.out.end_array();
            }
        }
        Ok(())
    }

    fn part(&mut self, part: &Part, cache: Option<CacheTtl>) -> Result<(), Error> {
        match &part.content {
            Content::Text { text } => _ = self.out.object().field("type", "text").field("text", text),
            Content::Media(media) if is_document_url(media, self.dialect) => {
                write_document_url(media, self.out.object());
            }
            Content::Media(media) => write_media(media, self.out.object())?,
            Content::Native { protocol: Protocol::OpenAiChat, block } => {
                self.out.value(block);
                return Ok(());
            }
            _ => {
                return Err(uncarried("this kind of part in a user or system message", Protocol::OpenAiChat));
            }
        }
        match cache {
            Some(ttl) if self.dialect.cache_control == Some(true) => write_cache_control(ttl, self.out),
            Some(ttl) => write_breakpoint(ttl, self.out),
            None => {}
        }
        self.out.end_object();
        Ok(())
    }
}

fn join(parts: &[&Part], separator: &str) -> Text {
    let mut joined = TextBuilder::default();
    for (index, text) in parts.iter().filter_map(|part| part.as_text()).enumerate() {
        joined.push_str(if index == 0 { "" } else { separator });
        joined.push(text);
    }
    joined.finish()
}

/// Leaves the call's object open.
pub fn write_call(id: &str, call: &ToolCall, out: &mut Writer) {
    out.object().field("id", id).field("type", "function").key("function").object();
    out.field("name", &call.name).field("arguments", arguments_text(call)).end_object();
}

fn write_media(media: &Media, out: &mut Writer) -> Result<(), Error> {
    if !carries(media) {
        return Err(uncarried(&format!("this {} part", media.kind), Protocol::OpenAiChat));
    }

    match (media.kind, &media.source) {
        (MediaKind::Image, _) => {
            out.field("type", "image_url").key("image_url").object();
            out.field("url", MediaUrl(media)).optional("detail", media.detail.as_ref())
        }
        (MediaKind::Audio, Source::Data(data)) => {
            let format = extension(media).unwrap_or("wav");
            out.field("type", "input_audio")
                .key("input_audio")
                .object()
                .field("data", data)
                .field("format", format)
        }
        (_, Source::FileId(id)) => out.field("type", "file").key("file").object().field("file_id", id),
        _ => out
            .field("type", "file")
            .key("file")
            .object()
            .field("filename", file_name(media))
            .field("file_data", MediaUrl(media)),
    }
    .end_object();
    Ok(())
}
