//! Writes a conversation as Converse's `system` and `messages`.

use std::borrow::Cow;

use super::{Family, offers_tools, write_cache_point};
use crate::chat::{Content, Conversation, Error, Media, MediaKind, Part, Protocol, Source, ToolCall};
use crate::json::{Text, TextBuilder, Writer};
use crate::wire::Dropped;
use crate::wire::errors::uncarried;
use crate::wire::media::format;
use crate::wire::shared::{arguments_object, arguments_text, digest, portable_tool_id};
use crate::wire::turns::{ToolResult, Turn, Turns, suits_claude};

const LONGEST_DOCUMENT_NAME: usize = 180;

pub fn write(
    conversation: &Conversation,
    family: Family,
    out: &mut Writer,
    dropped: &mut Dropped,
) -> Result<(), Error> {
    let Turns { system, turns } =
        Turns::of(conversation, false, &mut |part| suits_claude(part, Protocol::Bedrock, dropped));
    let mut blocks = Blocks { family, has_tools: offers_tools(conversation), documents: 0, out, dropped };
    if !system.is_empty() {
        blocks.out.key("system").array();
        system.iter().try_for_each(|part| blocks.part(part))?;
        blocks.out.end_array();
    }
    blocks.out.key("messages").array();
    turns.iter().try_for_each(|turn| blocks.turn(turn))?;
    out.end_array();
    Ok(())
}

/// None unless the media is inline or in S3, in a format that Converse lists.
pub fn media_format(media: &Media) -> Option<(MediaKind, &'static str)> {
    let is_reachable = match &media.source {
        Source::Data(_) => true,
        Source::Url(url) => url.decode().starts_with("s3://"),
        Source::FileId(_) => false,
    };
    format(media).filter(|_| is_reachable)
}

struct Blocks<'w> {
    family: Family,
    /// Converse rejects tool blocks in a request without tools, so earlier ones are then told as text.
    has_tools: bool,
    documents: usize,
    out: &'w mut Writer,
    dropped: &'w mut Dropped,
}

impl Blocks<'_> {
    fn turn(&mut self, turn: &Turn) -> Result<(), Error> {
        let role = if turn.is_assistant { "assistant" } else { "user" };
        self.out.object().field("role", role).key("content").array();
        turn.results.iter().try_for_each(|result| self.result(result))?;
        turn.parts.iter().try_for_each(|part| self.part(part))?;
        self.out.end_array().end_object();
        Ok(())
    }

    fn part(&mut self, part: &Part) -> Result<(), Error> {
        let signature = part.signature.as_ref().map(|signature| &signature.value);
        match &part.content {
            Content::Text { text } => self.text(text),
            Content::Reasoning { text } => {
                self.out.object().key("reasoningContent").object().key("reasoningText").object();
                self.out
                    .field("text", text)
                    .field("signature", signature)
                    .end_object()
                    .end_object()
                    .end_object();
            }
            Content::RedactedReasoning => {
                self.out.object().key("reasoningContent").object();
                self.out.field("redactedContent", signature).end_object().end_object();
            }
            Content::ToolCall(call) => self.call(call),
            Content::Media(media) => self.media(media)?,
            Content::Native { block, .. } => _ = self.out.value(block),
            Content::ToolResult { .. } => {}
        }
        write_cache_point(part.cache, self.family.takes_markers(), self.out, self.dropped);
        Ok(())
    }

    fn text(&mut self, text: &Text) {
        self.out.object().field("text", text).end_object();
    }

    fn tell(&mut self, heading: &str, body: &Text) {
        let mut told = TextBuilder::default();
        told.push_str(heading);
        told.push(body);
        self.text(&told.finish());
        self.dropped.add("tool blocks (sent as text)");
    }

    fn tool_id<'i>(&self, id: &'i str) -> Cow<'i, str> {
        if self.family == Family::Mistral { digest(id, 9).into() } else { portable_tool_id(id) }
    }

    fn call(&mut self, call: &ToolCall) {
        if !self.has_tools {
            return self.tell(&format!("[Tool call {}: {}] ", call.id, call.name), &arguments_text(call));
        }
        let id = self.tool_id(&call.id);
        self.out.object().key("toolUse").object().field("toolUseId", &*id).field("name", &call.name);
        self.out.field("input", arguments_object(call)).end_object().end_object();
    }

    fn result(&mut self, result: &ToolResult) -> Result<(), Error> {
        if self.has_tools {
            let id = self.tool_id(result.id);
            self.out.object().key("toolResult").object().field("toolUseId", &*id);
            if result.is_error && self.family.takes_markers() {
                self.out.field("status", "error");
            } else if result.is_error {
                self.dropped.add("is_error");
            }
            self.out.key("content").array();
        } else {
            let outcome = if result.is_error { "error" } else { "result" };
            self.tell(&format!("[Tool {outcome} {}] ", result.id), &Part::join_text(result.content));
        }
        for part in result.content {
            match &part.content {
                Content::Text { text } if self.has_tools => self.text(text),
                Content::Text { .. } => {}
                Content::Media(media) => self.media(media)?,
                _ => self.dropped.add("block in a tool result"),
            }
        }
        if self.has_tools {
            self.out.end_array().end_object().end_object();
        }
        // A cache point cannot stand inside a result.
        let cache = result.part.cache.or(result.content.iter().find_map(|part| part.cache));
        write_cache_point(cache, self.family.takes_markers(), self.out, self.dropped);
        Ok(())
    }

    fn media(&mut self, media: &Media) -> Result<(), Error> {
        let (kind, format) = media_format(media).ok_or_else(|| {
            uncarried(
                &format!("this {} (its format, or a source other than data or S3)", media.kind),
                Protocol::Bedrock,
            )
        })?;
        self.out.object().key(if kind == MediaKind::File { "document" } else { kind.as_str() }).object();
        self.out.field("format", format);
        if kind == MediaKind::File {
            self.documents += 1;
            self.out
                .field("name", document_name(media.name.as_deref().unwrap_or("document"), self.documents));
        }
        self.out.key("source").object();
        match &media.source {
            Source::Data(data) => self.out.field("bytes", data),
            Source::Url(uri) => self.out.key("s3Location").object().field("uri", uri).end_object(),
            Source::FileId(_) => &mut *self.out,
        };
        self.out.end_object().end_object().end_object();
        Ok(())
    }
}

/// Names must differ, and hold only letters, digits, hyphens, brackets and single spaces.
fn document_name(name: &str, number: usize) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    let spaced = words.filter(|word| !word.is_empty()).flat_map(|word| word.chars().chain([' ']));
    format!("{}({number})", spaced.take(LONGEST_DOCUMENT_NAME).collect::<String>())
}
