//! Messages and their parts.

use serde::Serialize;

use super::{Protocol, Signature, Tool, ToolChoice};
use crate::json::{Json, Text, TextBuilder};

words! {
    pub enum Role {
        System = "system",
        User = "user",
        Assistant = "assistant",
        /// Holds only tool results. Codecs take a tool result in a user message too.
        Tool = "tool",
    }
}

words! {
    /// Asks the provider to cache the prompt up to and including this point.
    pub enum CacheTtl {
        FiveMinutes = "5m",
        OneHour = "1h",
    }
}

words! {
    pub enum MediaKind {
        Image = "image",
        Audio = "audio",
        Video = "video",
        File = "file",
    }
}

/// What is said to a model, apart from sampling parameters.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// A final assistant message is a prefill.
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub tool_choice: Option<ToolChoice>,
    pub parallel_tool_calls: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct Message {
    pub role: Role,
    #[cfg_attr(feature = "declarations", ts(as = "PartsOrText"))]
    pub content: Vec<Part>,
}

/// Callers may write a lone text part as a string.
#[cfg(feature = "declarations")]
#[derive(ts_rs::TS)]
#[ts(untagged, rename = "MessageContent")]
#[expect(dead_code, reason = "only describes a shape")]
enum PartsOrText {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields))]
pub struct Part {
    #[serde(flatten)]
    pub content: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheTtl>,
    /// Send it back unchanged; it reaches only the model that issued it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "PartContent"))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Content {
    Text {
        text: Text,
    },
    Reasoning {
        text: Text,
    },
    /// Reasoning that the provider shows only encrypted, as the part's signature.
    RedactedReasoning,
    ToolCall(ToolCall),
    ToolResult {
        tool_call_id: String,
        #[cfg_attr(feature = "declarations", ts(as = "PartsOrText"))]
        content: Vec<Part>,
        #[cfg_attr(feature = "declarations", ts(as = "Option<bool>", optional))]
        is_error: bool,
    },
    /// A block that only one protocol knows, such as a server-side tool's, kept as it was written.
    Native {
        protocol: Protocol,
        block: Json,
    },
    #[serde(untagged)]
    Media(Media),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// An object. Arguments that are not valid JSON are kept here as a string.
    pub arguments: Json,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Media {
    #[serde(rename = "type")]
    pub kind: MediaKind,
    #[serde(flatten)]
    pub source: Source,
    /// Always set for inline data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// OpenAI's image detail: `low`, `high` or `auto`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "MediaSource"))]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// Base64.
    Data(Text),
    /// Never a `data:` URL: those are read as `Data`.
    Url(Text),
    /// A file that was uploaded to the provider.
    FileId(String),
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self::signed(content, None)
    }
}

impl Content {
    pub fn is_reasoning(&self) -> bool {
        matches!(self, Self::Reasoning { .. } | Self::RedactedReasoning)
    }
}

impl Part {
    pub fn text(text: impl Into<Text>) -> Self {
        Content::Text { text: text.into() }.into()
    }

    pub fn signed(content: Content, signature: Option<Signature>) -> Self {
        Self { content, cache: None, signature }
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Content::Text { text } = &self.content { Some(text) } else { None }
    }

    pub fn as_tool_call(&self) -> Option<&ToolCall> {
        if let Content::ToolCall(call) = &self.content { Some(call) } else { None }
    }

    /// The text parts of `parts`, run together. A lone one is not copied.
    pub fn join_text(parts: &[Self]) -> Text {
        let texts = parts.iter().filter_map(Self::as_text);
        if let (Some(only), 1) = (texts.clone().next(), texts.clone().count()) {
            return only.clone();
        }
        let mut joined = TextBuilder::default();
        texts.for_each(|text| joined.push(text));
        joined.finish()
    }
}

impl Message {
    pub fn text(role: Role, text: impl Into<Text>) -> Self {
        Self { role, content: vec![Part::text(text)] }
    }
}

impl MediaKind {
    pub fn of_mime_type(mime_type: &str) -> Self {
        mime_type.split('/').next().and_then(Self::parse).unwrap_or(Self::File)
    }
}

impl Media {
    pub fn new(kind: MediaKind, source: Source, mime_type: Option<String>) -> Self {
        Self { kind, source, mime_type, name: None, detail: None }
    }

    /// Media at `url`, which may be a base64 `data:` URL.
    pub fn at_url(kind: MediaKind, url: Text) -> Self {
        const LONGEST_HEADER: usize = 256;
        let inline = || {
            let escaped = url.escaped();
            let comma = escaped.bytes().take(LONGEST_HEADER).position(|byte| byte == b',')?;
            let (header, data) = url.split_at(comma + 1)?;
            let mime_type = header.decode().strip_prefix("data:")?.strip_suffix(";base64,")?.to_owned();
            Some((Source::Data(data), Some(mime_type)))
        };
        let (source, mime_type) = inline().unwrap_or((Source::Url(url), None));
        Self::new(kind, source, mime_type)
    }
}
