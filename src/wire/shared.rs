//! Small pieces that several protocols write or read alike.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use crate::catalog::Offering;
use crate::chat::{CacheTtl, Content, Conversation, Media, Message, Part, Source, ToolCall};
use crate::json::{Json, Kind, Node, Problem, Text, ToJson, Writer};

/// The token limit of a model whose own is unknown.
pub const DEFAULT_MAX_TOKENS: u64 = 8192;
/// What stands in for a tool's parameters when it has none.
pub const NO_PARAMETERS: &str = r#"{"type":"object","properties":{}}"#;

/// The limit to send where a protocol requires one and none was set.
pub fn default_max_tokens(offering: &Offering) -> u64 {
    offering.capabilities.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS)
}

/// About how long a request for `conversation` will be, so that its buffer is allocated once.
pub fn request_capacity(conversation: &Conversation) -> usize {
    fn size(part: &Part) -> usize {
        let signature = part.signature.as_ref().map_or(0, |signature| signature.value.escaped().len());
        let content = match &part.content {
            Content::Text { text }
            | Content::Reasoning { text }
            | Content::Media(Media { source: Source::Data(text), .. }) => text.escaped().len(),
            Content::ToolCall(call) => call.arguments.raw().len() * 5 / 4,
            Content::ToolResult { content, .. } => content.iter().map(size).sum(),
            _ => 0,
        };
        signature + content + 128
    }
    let parts = conversation.messages.iter().flat_map(|message: &Message| &message.content).map(size);
    let tools = conversation.tools.iter().map(|tool| {
        let description = tool.description.as_ref().map_or(0, |text| text.escaped().len());
        description + tool.parameters.as_ref().map_or(0, |schema| schema.raw().len()) + 128
    });
    parts.chain(tools).sum::<usize>() + 512
}

/// Writes media as a URL. Inline data becomes a `data:` URL, in one copy.
pub struct MediaUrl<'a>(pub &'a Media);

impl ToJson for MediaUrl<'_> {
    fn write(&self, out: &mut Writer) {
        match &self.0.source {
            Source::Data(data) => {
                let mime_type = Text::from(self.0.mime_type.as_deref().unwrap_or_default());
                out.raw("\"data:")
                    .literal(mime_type.escaped())
                    .literal(";base64,")
                    .literal(data.escaped())
                    .raw("\"")
            }
            Source::Url(url) => out.value(url),
            Source::FileId(id) => out.value(id),
        };
    }
}

/// A call's arguments as JSON text. Malformed ones are given back as the model wrote them.
pub fn arguments_text(call: &ToolCall) -> Text {
    call.arguments.clone().into_text().unwrap_or_else(|| call.arguments.raw().into())
}

/// A call's arguments, for protocols that take only an object. Anything else is kept under one key.
pub fn arguments_object(call: &ToolCall) -> Json {
    if call.arguments.raw().starts_with('{') {
        return call.arguments.clone();
    }
    Writer::default().object().field("invalid_arguments", &call.arguments).end_object().take_json()
}

/// A tool call id in the alphabet and length that every provider takes. The same id always gives the same result.
pub fn portable_tool_id(id: &str) -> Cow<'_, str> {
    const LONGEST: usize = 40;
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    if (1..=LONGEST).contains(&id.len()) && id.bytes().all(fits) { id.into() } else { digest(id, 24).into() }
}

/// `length` letters and digits, at most 32, that stand for `text`.
pub fn digest(text: &str, length: usize) -> String {
    let symbols = Sha256::digest(text).into_iter().take(length).map(|byte| match byte % 62 {
        digit @ 0..10 => b'0' + digit,
        upper @ 10..36 => b'A' + upper - 10,
        lower => b'a' + lower - 36,
    });
    symbols.map(char::from).collect()
}

/// Text that is not empty.
pub fn filled(value: Node) -> Option<Text> {
    value.as_text().filter(|text| !text.is_empty())
}

pub fn required_text(object: Node, key: &str) -> Result<Text, Problem> {
    let value = object.get(key).if_set().ok_or_else(|| Problem::missing(object, key))?;
    value.as_text().ok_or_else(|| Problem::expected(value, "text"))
}

pub fn required_string(object: Node, key: &str) -> Result<String, Problem> {
    required_text(object, key).map(|text| text.decode().into_owned())
}

/// The items of a list that may be left out.
pub fn list(value: Node<'_>) -> Result<impl Iterator<Item = Node<'_>> + Clone, Problem> {
    if value.is_set() && value.kind() != Kind::Array {
        Err(Problem::expected(value, "a list"))
    } else {
        Ok(value.items())
    }
}

pub fn required_list<'d>(
    object: Node<'d>,
    key: &str,
) -> Result<impl Iterator<Item = Node<'d>> + Clone, Problem> {
    list(object.get(key).if_set().ok_or_else(|| Problem::missing(object, key))?)
}

/// Reads Anthropic's cache marker, which clients also send in OpenAI's protocol.
pub fn read_cache_control(marker: Node) -> Option<CacheTtl> {
    marker
        .if_set()
        .map(|marker| if marker.get("ttl").is("1h") { CacheTtl::OneHour } else { CacheTtl::FiveMinutes })
}

pub fn write_cache_control(ttl: CacheTtl, out: &mut Writer) {
    out.key("cache_control").object().field("type", "ephemeral");
    out.optional("ttl", (ttl == CacheTtl::OneHour).then_some(ttl.as_str())).end_object();
}
