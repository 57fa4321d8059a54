//! What a chat call is asked, and how much it could consume.

use std::rc::Rc;

use super::{ClientRequest, ProviderTool};
use crate::chat::{
    CacheTtl, Content, Conversation, Error, Media, MediaKind, Part, Role, Signature, Source, Terms,
};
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

    /// Each with its size in bytes, when it is inline.
    pub media: Vec<(MediaKind, Option<u64>)>,
    pub has_tools: bool,
    /// Each may add input, and fees, without limit.
    pub provider_tools: Vec<ProviderTool>,
    /// The longest life that a cache marker asks for.
    pub writes_cache: Option<CacheTtl>,
    /// The request refers to context that the provider holds.
    pub held_context: bool,
    /// Why the cost has no bound, apart from the provider's tools.
    pub unbounded: Option<String>,
    /// The provider works, and bills, after the call has ended.
    pub in_background: bool,
    pub choices: u32,
    /// Only an exchange knows these, since they depend on the provider's protocol.
    pub terms: Terms,
}

impl ChatInput {
    pub fn conversation(&self) -> Result<Rc<Conversation>, Error> {
        match self {
            Self::Neutral(conversation) => Ok(conversation.clone()),
            Self::Proxied(request) => request.conversation(),
        }
    }

    /// The JSON Schema that a client's own request asks the answer to follow.
    pub fn schema(&self) -> Option<Json> {
        self.request()?.translation().ok()?.schema.clone()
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
                    provider_tools: translation.tools.provider_tools.clone(),
                    held_context: translation.held_context,
                    writes_cache: exposure
                        .writes_cache
                        .max(translation.long_cache.then_some(CacheTtl::OneHour)),
                    unbounded: translation.unbounded.clone(),
                    ..exposure
                }
            }
            Err(error) => {
                let unbounded = Some(format!("the request cannot be read: {error}"));
                Exposure { unbounded, ..Exposure::default() }
            }
        };
        let inline: u64 = exposure.media.iter().filter_map(|(_, bytes)| *bytes).sum();
        // A translation can be the longer, since it describes free-form tools.
        exposure.text_bytes = exposure.text_bytes.max(whole.saturating_sub(inline * 4 / 3));
        exposure.has_tools |= request.has_tools();
        exposure.choices = request.choices;
        exposure.in_background =
            request.body().get("background").if_set().is_some_and(|value| value.as_bool() != Some(false));
        if !request.provider_fallbacks.is_empty() {
            exposure.unbounded = Some("the request asks the provider to use other models".into());
        }
        exposure
    }

    /// The length of the text that the model reads, for estimates.
    pub fn characters(&self) -> usize {
        let Ok(conversation) = self.conversation() else {
            return self.request().map_or(0, |request| request.source().len());
        };
        let mut characters = 0;
        visit(&conversation, &mut |piece| {
            characters += match piece {
                Piece::Text(text) => text.characters(),
                Piece::Raw(raw) => raw.chars().count(),
                Piece::Framed(..) | Piece::Media(_) => 0,
            }
        });
        characters
    }

    /// Shows the tools and then the messages, piece by piece.
    pub(super) fn read_prompt(&self, see: &mut dyn FnMut(&str)) {
        let Ok(conversation) = self.conversation() else { return };
        visit(&conversation, &mut |piece| piece.show(see));
    }

    /// Shows what every later turn repeats: the messages before the model's first answer to the user.
    pub fn read_opening(&self, see: &mut dyn FnMut(&str)) -> Result<(), Error> {
        let mut user_has_spoken = false;
        for message in &self.conversation()?.messages {
            if message.role == Role::Assistant && user_has_spoken {
                break;
            }
            user_has_spoken |= message.role == Role::User;
            visit_parts(&message.content, &mut |piece| piece.show(see));
        }
        Ok(())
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
        visit(conversation, &mut |piece| exposure.add(piece));
        exposure
    }

    fn add(&mut self, piece: Piece) {
        match piece {
            Piece::Text(text) => self.text_bytes += text.escaped().len() as u64,
            Piece::Raw(raw) => self.text_bytes += raw.len() as u64,
            Piece::Framed(cache, signature) => {
                // A signature can be the whole of the reasoning, encrypted.
                let signed = signature.map_or(0, |signature| signature.value.escaped().len());
                self.text_bytes += FRAMING_BYTES + signed as u64;
                self.writes_cache = self.writes_cache.max(cache);
            }
            Piece::Media(media) => {
                let inline = match &media.source {
                    Source::Data(data) => Some(data.escaped().len() as u64 * 3 / 4),
                    Source::Url(_) | Source::FileId(_) => None,
                };
                // A provider goes by the type, and clients do send a PDF as an image.
                let is_mislabelled = media.mime_type.as_ref().is_some_and(|mime_type| {
                    MediaKind::of_mime_type(&mime_type.to_ascii_lowercase()) != media.kind
                });
                self.media.push((if is_mislabelled { MediaKind::File } else { media.kind }, inline));
            }
        }
    }
}

enum Piece<'a> {
    /// The start of a part or a tool.
    Framed(Option<CacheTtl>, Option<&'a Signature>),
    Text(&'a Text),
    Raw(&'a str),
    Media(&'a Media),
}

impl Piece<'_> {
    /// Shows its content, without the cache markers that move from turn to turn.
    fn show(self, see: &mut dyn FnMut(&str)) {
        match self {
            Self::Text(text) | Self::Media(Media { source: Source::Data(text) | Source::Url(text), .. }) => {
                see(text.escaped())
            }
            Self::Media(Media { source: Source::FileId(id), .. }) => see(id),
            Self::Raw(raw) => see(raw),
            Self::Framed(..) => {}
        }
    }
}

fn visit(conversation: &Conversation, see: &mut dyn FnMut(Piece)) {
    for tool in &conversation.tools {
        see(Piece::Framed(tool.cache, None));
        see(Piece::Raw(&tool.name));
        tool.description.iter().for_each(|text| see(Piece::Text(text)));
        see(Piece::Raw(tool.parameters.as_ref().map_or("", Json::raw)));
    }
    for message in &conversation.messages {
        visit_parts(&message.content, see);
    }
}

fn visit_parts(parts: &[Part], see: &mut dyn FnMut(Piece)) {
    for part in parts {
        see(Piece::Framed(part.cache, part.signature.as_ref()));
        match &part.content {
            Content::Text { text } | Content::Reasoning { text } => see(Piece::Text(text)),
            Content::RedactedReasoning => {}
            Content::ToolCall(call) => {
                [&call.id, &call.name, call.arguments.raw()].into_iter().for_each(|raw| see(Piece::Raw(raw)))
            }
            Content::ToolResult { tool_call_id, content, .. } => {
                see(Piece::Raw(tool_call_id));
                visit_parts(content, see);
            }
            Content::Native { block, .. } => see(Piece::Raw(block.raw())),
            Content::Media(media) => see(Piece::Media(media)),
        }
    }
}

/// About how long a request for `conversation` will be, so that its buffer is allocated once.
pub fn request_capacity(conversation: &Conversation) -> usize {
    let mut bytes = 512;
    visit(conversation, &mut |piece| {
        bytes += match piece {
            Piece::Framed(_, signature) => {
                128 + signature.map_or(0, |signature| signature.value.escaped().len())
            }
            Piece::Text(text) | Piece::Media(Media { source: Source::Data(text), .. }) => {
                text.escaped().len()
            }
            // Arguments may be written as a string, with their quotes escaped.
            Piece::Raw(raw) => raw.len() + raw.len() / 4,
            Piece::Media(_) => 0,
        }
    });
    bytes
}
