//! What a chat call is asked, and how much it could consume.

use std::rc::Rc;

use super::ClientRequest;
use crate::chat::{CacheTtl, Content, Conversation, Error, MediaKind, Part, Source};
use crate::json::{Json, Text};

/// Covers the tokens that frame a message, a part or a tool.
const FRAMING_BYTES: u64 = 16;

#[derive(Clone)]
pub enum ChatInput {
    Neutral(Rc<Conversation>),
    Proxied(Rc<ClientRequest>),
}

#[derive(Clone, Debug, Default)]
pub struct Exposure {
    /// The whole request less its inline media.
    pub text_bytes: u64,
    /// The text that the model reads, for estimates.
    pub text_characters: u64,
    /// Each with its size in bytes, when it is inline.
    pub media: Vec<(MediaKind, Option<u64>)>,
    pub has_tools: bool,
    /// The longest life that a cache marker asks for.
    pub writes_cache: Option<CacheTtl>,
    /// The request refers to context that the provider holds.
    pub held_context: bool,
    /// Why the cost has no bound.
    pub unbounded: Option<String>,
    pub choices: u32,
    pub service_tier: Option<String>,
}

impl ChatInput {
    pub fn conversation(&self) -> Result<Rc<Conversation>, Error> {
        match self {
            Self::Neutral(conversation) => Ok(conversation.clone()),
            Self::Proxied(request) => request.conversation(),
        }
    }

    pub fn exposure(&self) -> Exposure {
        let request = match self {
            Self::Neutral(conversation) => return Exposure::of(conversation),
            Self::Proxied(request) => request,
        };
        let whole = request.source().len() as u64;
        let mut exposure = match request.translation() {
            Ok(translation) => {
                let exposure = Exposure::of(&translation.conversation);
                Exposure {
                    held_context: translation.held_context,
                    writes_cache: exposure
                        .writes_cache
                        .max(translation.long_cache.then_some(CacheTtl::OneHour)),
                    unbounded: translation.unbounded.clone(),
                    service_tier: translation.service_tier.clone(),
                    ..exposure
                }
            }
            Err(error) => {
                let unbounded = Some(format!("the request cannot be read: {error}"));
                Exposure { text_characters: whole, unbounded, ..Exposure::default() }
            }
        };
        let inline: u64 = exposure.media.iter().filter_map(|(_, bytes)| *bytes).sum();
        exposure.text_bytes = whole.saturating_sub(inline * 4 / 3);
        exposure.has_tools |= request.has_tools();
        exposure.choices = request.choices;
        if !request.provider_fallbacks.is_empty() {
            exposure.unbounded = Some("the request asks the provider to use other models".into());
        }
        exposure
    }

    pub(super) fn has_tools(&self) -> bool {
        match self {
            Self::Neutral(conversation) => !conversation.tools.is_empty(),
            Self::Proxied(request) => request.has_tools(),
        }
    }

    pub(super) fn request(&self) -> Option<&Rc<ClientRequest>> {
        if let Self::Proxied(request) = self { Some(request) } else { None }
    }
}

impl Exposure {
    fn of(conversation: &Conversation) -> Self {
        let mut exposure = Self { choices: 1, has_tools: !conversation.tools.is_empty(), ..Self::default() };
        conversation
            .messages
            .iter()
            .flat_map(|message| &message.content)
            .for_each(|part| exposure.add_part(part));
        for tool in &conversation.tools {
            exposure.text_bytes += FRAMING_BYTES;
            exposure.add_raw(&tool.name);
            tool.description.iter().for_each(|text| exposure.add_text(text));
            exposure.add_raw(tool.parameters.as_ref().map_or("", Json::raw));
            exposure.writes_cache = exposure.writes_cache.max(tool.cache);
        }
        exposure
    }

    fn add_part(&mut self, part: &Part) {
        self.writes_cache = self.writes_cache.max(part.cache);
        // A signature can be the whole of the reasoning, encrypted.
        let signed = part.signature.as_ref().map_or(0, |signature| signature.value.escaped().len());
        self.text_bytes += FRAMING_BYTES + signed as u64;
        match &part.content {
            Content::Text { text } | Content::Reasoning { text } => self.add_text(text),
            Content::RedactedReasoning => {}
            Content::ToolCall(call) => {
                [&call.id, &call.name, call.arguments.raw()].into_iter().for_each(|raw| self.add_raw(raw))
            }
            Content::ToolResult { tool_call_id, content, .. } => {
                self.add_raw(tool_call_id);
                content.iter().for_each(|part| self.add_part(part));
            }
            Content::Native { block, .. } => self.add_raw(block.raw()),
            Content::Media(media) => {
                let inline = if let Source::Data(data) = &media.source {
                    Some(data.escaped().len() as u64)
                } else {
                    None
                };
                // A provider goes by the type, and clients do send a PDF as an image.
                let family = media
                    .mime_type
                    .as_deref()
                    .map(|mime_type| mime_type.split('/').next().unwrap_or_default());
                let is_mislabelled =
                    family.is_some_and(|family| !family.eq_ignore_ascii_case(media.kind.as_str()));
                let kind = if is_mislabelled { MediaKind::File } else { media.kind };
                self.media.push((kind, inline.map(|encoded| encoded * 3 / 4)));
            }
        }
    }

    fn add_text(&mut self, text: &Text) {
        self.text_bytes += text.escaped().len() as u64;
        self.text_characters += text.characters() as u64;
    }

    fn add_raw(&mut self, raw: &str) {
        self.text_bytes += raw.len() as u64;
        self.text_characters += raw.chars().count() as u64;
    }
}
