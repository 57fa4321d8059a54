//! Small pieces that several protocols write or read alike.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use crate::catalog::Offering;
use crate::chat::{Error, ToolCall};
use crate::json::{Document, Json, Kind, Node, Problem, Text, TextBuilder, Writer};

/// The token limit of a model whose own is unknown.
pub const DEFAULT_MAX_TOKENS: u64 = 8192;
/// What stands in for a tool's parameters when it has none.
pub const NO_PARAMETERS: &str = r#"{"type":"object","properties":{}}"#;
/// What stands in for the text of a failed tool's result.
pub const TOOL_FAILED: &str = "The tool failed.";

/// The limit to send where a protocol requires one and none was set.
pub fn default_max_tokens(offering: &Offering) -> u64 {
    offering.capabilities.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS)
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

/// Whether the arguments that have been streamed so far are all of them.
pub fn is_whole_json(arguments: &TextBuilder) -> bool {
    Json::parse(arguments.clone().finish().decode()).is_ok()
}

/// A tool call id in the alphabet and length that every provider takes. The same id always gives the same result.
pub fn portable_tool_id(id: &str) -> Cow<'_, str> {
    const LONGEST: usize = 40;
    if (1..=LONGEST).contains(&id.len()) && has_portable_alphabet(id) {
        id.into()
    } else {
        digest(id, 24).into()
    }
}

pub fn has_portable_alphabet(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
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

/// A value that is not null.
pub fn given(value: Node) -> Option<Json> {
    value.if_set()?.as_json()
}

pub fn required<'d>(object: Node<'d>, key: &str) -> Result<Node<'d>, Problem> {
    object.get(key).if_set().ok_or_else(|| Problem::missing(object, key))
}

pub fn required_text(object: Node, key: &str) -> Result<Text, Problem> {
    let value = required(object, key)?;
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

/// We and a provider must never read one request differently.
pub fn check_keys(request: &Document) -> Result<(), Error> {
    let problem = "this key is repeated, or differs from a known one only in letter case; send it once";
    request.ambiguous_key().map_or(Ok(()), |key| Err(Problem::at(key, problem).into()))
}
