//! The request that a vendor's own client would send, so that a suite's fields arrive as they were written.

use super::fields::Dialect;
use crate::catalog::files::{SourceFile, yaml_to_json};
use crate::chat::Protocol;
use crate::eval::values::{Members, parse, text_of};
use crate::json::{Document, Kind, Node, Writer};

/// Messages refuses a request without a limit.
const MESSAGES_MAX_TOKENS: u64 = 4096;

pub fn protocol_of(dialect: Dialect) -> Protocol {
    match dialect {
        Dialect::Messages => Protocol::Anthropic,
        Dialect::Responses => Protocol::OpenAiResponses,
        Dialect::Chat | Dialect::Gemini => Protocol::OpenAiChat,
    }
}

pub fn write_body(dialect: Dialect, model: &str, fields: &Members, prompt: &str) -> Result<String, String> {
    let mut body = Writer::default();
    body.object().field("model", model);
    for (name, value) in fields {
        body.field(name, value);
    }
    if dialect == Dialect::Messages && !fields.contains_key("max_tokens") {
        body.field("max_tokens", MESSAGES_MAX_TOKENS);
    }
    let chat = messages_in(prompt, dialect)?;
    let Some(messages) = chat.as_ref().map(Document::root) else {
        match dialect {
            Dialect::Responses => body.field("input", prompt),
            _ => body
                .key("messages")
                .array()
                .object()
                .field("role", "user")
                .field("content", prompt)
                .end_object()
                .end_array(),
        };
        return Ok(body.end_object().take());
    };
    let is_lifted = |message: &Node| dialect == Dialect::Messages && message.get("role").is("system");
    if messages.items().any(|message| is_lifted(&message)) {
        write_system(messages.items().filter(is_lifted), &mut body);
    }
    body.key(if dialect == Dialect::Responses { "input" } else { "messages" }).array();
    for message in messages.items().filter(|message| !is_lifted(message)) {
        match dialect {
            Dialect::Responses => write_input_item(message, &mut body),
            Dialect::Gemini if message.get("parts").is_set() => write_gemini_turn(message, &mut body)?,
            _ => _ = body.value(message),
        }
    }
    Ok(body.end_array().end_object().take())
}

/// The messages of a chat prompt, in JSON or YAML. None for a prompt that is plain text.
fn messages_in(prompt: &str, dialect: Dialect) -> Result<Option<Document>, String> {
    let prompt = prompt.trim();
    if prompt.starts_with("- role:") {
        let json = yaml_to_json(&SourceFile { name: "the prompt".into(), text: prompt.into() });
        return json
            .map(|json| parse(&json))
            .map_err(|error| format!("the chat prompt is not YAML: {}", error.message));
    }
    let after_brackets = prompt.strip_prefix('[').and_then(|rest| rest.trim_start().strip_prefix('{'));
    // A turn in Gemini's own form need not name its role.
    let has_turns =
        |rest: &str| rest.contains("\"role\"") || (dialect == Dialect::Gemini && rest.contains("\"parts\""));
    if !after_brackets.is_some_and(has_turns) || !prompt.ends_with(']') {
        return Ok(None);
    }
    let advice = "write a variable inside quotes, or as `{{ name | dump }}`";
    Document::parse(prompt)
        .map(Some)
        .map_err(|why| format!("the chat prompt is not JSON once rendered ({why}); {advice}"))
}

/// Messages takes the system prompt beside the turns.
fn write_system<'d>(messages: impl Iterator<Item = Node<'d>>, body: &mut Writer) {
    body.key("system").array();
    for content in messages.map(|message| message.get("content")) {
        if content.kind() == Kind::String {
            body.object().field("type", "text").field("text", content).end_object();
        }
        for block in content.items() {
            body.value(block);
        }
    }
    body.end_array();
}

/// An item goes as it is, except that the parts of Chat Completions get the names that Responses has for them.
fn write_input_item(item: Node, out: &mut Writer) {
    let is_chat_part = |part: Node| part.get("type").is("text") || part.get("type").is("image_url");
    if !item.get("content").items().any(is_chat_part) {
        out.value(item);
        return;
    }
    let text_type = if item.get("role").is("assistant") { "output_text" } else { "input_text" };
    out.object().field("role", item.get("role")).key("content").array();
    for part in item.get("content").items() {
        match text_of(part.get("type")).as_str() {
            "text" => out.object().field("type", text_type).field("text", part.get("text")).end_object(),
            "image_url" => out
                .object()
                .field("type", "input_image")
                .field("image_url", part.get("image_url").get("url"))
                .end_object(),
            _ => out.value(part),
        };
    }
    out.end_array().end_object();
}

/// A turn in Gemini's own form, as a message of Chat Completions.
fn write_gemini_turn(turn: Node, out: &mut Writer) -> Result<(), String> {
    let role = turn.get("role").as_string().unwrap_or_else(|| "user".into());
    out.object().field("role", if role == "model" { "assistant" } else { &role }).key("content").array();
    let parts = turn.get("parts");
    for part in parts.items().chain((parts.kind() == Kind::Object).then_some(parts)) {
        let data = part.get("inlineData").or(part.get("inline_data"));
        if part.get("text").is_set() {
            out.object().field("type", "text").field("text", part.get("text")).end_object();
        } else if data.is_set() {
            let kind = text_of(data.get("mimeType").or(data.get("mime_type")));
            let url = format!("data:{kind};base64,{}", text_of(data.get("data")));
            out.object()
                .field("type", "image_url")
                .key("image_url")
                .object()
                .field("url", url)
                .end_object()
                .end_object();
        } else {
            return Err("a part of a Gemini prompt must have `text` or `inlineData`".into());
        }
    }
    out.end_array().end_object();
    Ok(())
}
