//! Writes a conversation as Gemini's `contents` and `systemInstruction`.

use std::collections::HashMap;

use super::{OWN_CALL_ID, is_vertex};
use crate::catalog::Offering;
use crate::chat::{Content, Error, Media, MediaKind, Part, Protocol, Source};
use crate::json::{Json, Writer};
use crate::wire::errors::uncarried;
use crate::wire::media::mime_type;
use crate::wire::shared::arguments_object;
use crate::wire::turns::{ToolResult, Turn, Turns, is_carried};
use crate::wire::{Dropped, Encoding};

/// Google's stand-in for the signature of a call that another model made.
const FOREIGN_CALL: &str = "skip_thought_signature_validator";

pub fn write(call: &Encoding, out: &mut Writer, dropped: &mut Dropped) -> Result<(), Error> {
    let Turns { system, mut turns } = Turns::of(call.conversation, false, &mut |part| sends(part, dropped));
    // An unfinished answer is resumed by repeating its request with the token.
    if let Some(token) = turns.last().and_then(|turn| continuation_token(turn.parts.last()?)) {
        out.field("continuationToken", token);
        turns.pop();
    }
    let mut contents = Contents { offering: call.offering, calls: HashMap::new(), written: 0, out, dropped };
    contents.out.key("contents").array();
    turns.iter().try_for_each(|turn| contents.turn(turn))?;
    out.end_array();
    if !system.is_empty() {
        out.key("systemInstruction").object().field("role", "user").key("parts").array();
        for part in system {
            out.object().field("text", part.as_text()).end_object();
        }
        out.end_array().end_object();
    }
    Ok(())
}

fn sends(part: &Part, dropped: &mut Dropped) -> bool {
    if part.cache.is_some() {
        dropped.add("cache");
    }
    match &part.content {
        Content::Text { text } | Content::Reasoning { text } => !text.is_empty() || part.signature.is_some(),
        Content::RedactedReasoning => false,
        content => is_carried(content, Protocol::Gemini, dropped),
    }
}

fn continuation_token(part: &Part) -> Option<Json> {
    let Content::Native { block, .. } = &part.content else { return None };
    block.document().ok()?.root().get("continuationToken").as_json()
}

struct Contents<'a, 'w> {
    offering: &'a Offering,
    /// By id, each call's place among the calls and its function, which its result must name.
    calls: HashMap<&'a str, (usize, &'a str)>,
    written: usize,
    out: &'w mut Writer,
    dropped: &'w mut Dropped,
}

impl<'a> Contents<'a, '_> {
    fn turn(&mut self, turn: &Turn<'a>) -> Result<(), Error> {
        let role = if turn.is_assistant { "model" } else { "user" };
        self.out.object().field("role", role).key("parts").array();
        self.results(&turn.results)?;
        // Of parallel calls only the first is signed, and it must be.
        let mut needs_signature = self.offering.capabilities.requires_signatures != Some(false);
        for part in turn.parts.iter().filter(|part| continuation_token(part).is_none()) {
            self.out.object();
            self.content(&part.content)?;
            let is_first_call = part.as_tool_call().is_some() && std::mem::take(&mut needs_signature);
            match &part.signature {
                Some(signature) => self.out.field("thoughtSignature", &signature.value),
                None => self.out.optional("thoughtSignature", is_first_call.then_some(FOREIGN_CALL)),
            };
            self.out.end_object();
        }
        self.out.end_array().end_object();
        Ok(())
    }

    fn content(&mut self, content: &'a Content) -> Result<(), Error> {
        match content {
            Content::Text { text } => _ = self.out.field("text", text),
            Content::Reasoning { text } => {
                self.out.field("text", text).optional("thought", (!text.is_empty()).then_some(true));
            }
            Content::Media(media) => write_media(media, self.offering, self.out)?,
            Content::ToolCall(call) => {
                self.written += 1;
                self.calls.insert(&call.id, (self.written, &call.name));
                self.open_function("functionCall", &call.id, &call.name);
                self.out.field("args", arguments_object(call)).end_object();
            }
            Content::Native { block, .. } => {
                let block = block.document().unwrap_or_default();
                block.root().members().for_each(|(key, value)| _ = self.out.member(key, value));
            }
            Content::RedactedReasoning | Content::ToolResult { .. } => {}
        }
        Ok(())
    }

    fn open_function(&mut self, key: &str, id: &str, name: &str) {
        let sends_id = !is_vertex(self.offering) && !id.starts_with(OWN_CALL_ID);
        self.out.key(key).object().optional("id", sends_id.then_some(id)).field("name", name);
    }

    /// Without ids, Gemini pairs results with calls by position, so they go in the calls' order.
    fn results(&mut self, results: &[ToolResult<'a>]) -> Result<(), Error> {
        let mut ordered = Vec::with_capacity(results.len());
        for result in results {
            let (place, name) = *self.calls.get(result.id).ok_or_else(|| {
                Error::invalid(format!("tool result `{}` answers no earlier tool call", result.id))
            })?;
            ordered.push((place, name, result));
        }
        ordered.sort_by_key(|(place, ..)| *place);

        let takes_media = self.offering.capabilities.supports_tool_result_media != Some(false);
        let mut beside = Vec::new();
        for (_, name, result) in ordered {
            self.out.object();
            self.open_function("functionResponse", result.id, name);
            let key = if result.is_error { "error" } else { "output" };
            self.out.key("response").object().field(key, Part::join_text(result.content)).end_object();
            let mut within = Vec::new();
            for part in result.content {
                match &part.content {
                    Content::Media(media @ Media { source: Source::Data(_), .. }) if takes_media => {
                        within.push(media)
                    }
                    Content::Media(media) => beside.push(media),
                    Content::Text { .. } => {}
                    _ => self.dropped.add("block in a tool result"),
                }
            }
            if !within.is_empty() {
                write_media_parts(&within, self.offering, self.out.key("parts").array())?;
                self.out.end_array();
            }
            self.out.end_object().end_object();
        }
        write_media_parts(&beside, self.offering, self.out)
    }
}

fn write_media_parts(list: &[&Media], offering: &Offering, out: &mut Writer) -> Result<(), Error> {
    for media in list {
        write_media(media, offering, out.object())?;
        out.end_object();
    }
    Ok(())
}

fn write_media(media: &Media, offering: &Offering, out: &mut Writer) -> Result<(), Error> {
    match &media.source {
        Source::Data(data) => out.key("inlineData").object().field("data", data),
        Source::Url(url) => out.key("fileData").object().field("fileUri", url),
        Source::FileId(uri) if uri.contains("://") => out.key("fileData").object().field("fileUri", uri),
        Source::FileId(_) => return Err(uncarried("a file id that is not a URI", Protocol::Gemini)),
    };
    // Vertex rejects a URL without a type, so one that shows none is given its kind's commonest.
    let commonest = match media.kind {
        MediaKind::Image => "image/jpeg",
        MediaKind::Audio => "audio/mpeg",
        MediaKind::Video => "video/mp4",
        MediaKind::File => "application/pdf",
    };
    out.optional("mimeType", mime_type(media).or(is_vertex(offering).then_some(commonest))).end_object();
    Ok(())
}
