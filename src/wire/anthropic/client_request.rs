//! Reads a client's request.

use super::ATTACHED;
use crate::catalog::ThinkingMode;
use crate::chat::{
    Content, Conversation, Effort, EffortSetting, Media, MediaKind, Message, Parameters, Part, Protocol,
    ResponseFormat, Role, Signature, Source, StopSequences, ToolCall,
};
use crate::json::{Node, Problem};
use crate::wire::billing_line::{BILLING_LINE, after_billing_line};
use crate::wire::cache::read_cache_control;
use crate::wire::shared::{given, list, required, required_string, required_text};
use crate::wire::tools::{ToolName, definitions};
use crate::wire::translation::read_tool_mode;
use crate::wire::{Head, Translation, signatures};

const KNOWN: &[&str] = &[
    "model",
    "max_tokens",
    "messages",
    "system",
    "stream",
    "temperature",
    "top_p",
    "top_k",
    "stop_sequences",
    "tools",
    "tool_choice",
    "thinking",
    "output_config",
    "output_format",
    "metadata",
    "cache_control",
];
/// Fields that refer to context which only the provider holds.
const HELD: [&str; 3] = ["container", "thread", "resumption"];

fn output_format(body: Node) -> Node {
    body.get("output_config").get("format").or(body.get("output_format"))
}

pub fn effort_of(holder: Node) -> Result<Option<Effort>, Problem> {
    holder.get("output_config").get("effort").optional()
}

/// System messages, which can change the effort mid-conversation.
fn system_messages(body: Node<'_>) -> impl Iterator<Item = Node<'_>> + Clone {
    body.get("messages").items().filter(|message| message.get("role").is("system"))
}

pub fn read_head(body: Node) -> Result<Head, Problem> {
    list(required(body, "messages")?).map(drop)?;
    let fallbacks = body.get("fallbacks");
    let mut effort = effort_of(body)?;
    for message in system_messages(body) {
        effort = effort.max(effort_of(message)?);
    }
    let parameters = Parameters {
        temperature: body.get("temperature").optional()?,
        top_p: body.get("top_p").optional()?,
        top_k: body.get("top_k").optional()?,
        max_tokens: body.get("max_tokens").optional()?,
        effort: effort.map(EffortSetting),
        response_format: output_format(body).is_set().then_some(ResponseFormat::Json),
        stop_sequences: body.get("stop_sequences").optional()?.map(StopSequences),
        metadata: given(body.get("metadata")),
        ..Parameters::default()
    };
    let named =
        fallbacks.items().chain(definitions(body, Protocol::Anthropic)).map(|entry| entry.get("model"));
    let provider_fallbacks =
        named.chain(fallbacks.items()).chain([fallbacks]).filter_map(Node::as_string).collect();
    Ok(Head { parameters, choices: None, provider_fallbacks })
}

pub fn translate(body: Node) -> Result<Translation, Problem> {
    let mut reading = Reading(Translation::with_tools(body, Protocol::Anthropic)?);
    let mut messages: Vec<_> = reading.system(body.get("system"))?.into_iter().collect();
    let turns = body.get("messages").items().enumerate();
    let last_user_turn =
        turns.clone().filter(|(_, turn)| turn.get("role").is("user")).map(|(at, _)| at).last();
    for (at, message) in turns {
        let role = message
            .get("role")
            .as_str()
            .and_then(|role| Role::parse(&role))
            .filter(|role| *role != Role::Tool);
        let role = role.ok_or_else(|| Problem::at(message, "`role` must be user, assistant or system"))?;
        let content = reading.blocks(message.get("content"))?;
        let has_expired = message.get("clear_at").is("next_user_message") && Some(at) < last_user_turn;
        if role != Role::System || !(has_expired || content.is_empty()) {
            messages.push(Message { role, content });
        }
        reading.0.dropped.unknown(message, "messages[].", &["role", "content", "clear_at", "output_config"]);
    }
    let Reading(mut translation) = reading;
    Translation::mark_last_part(&mut messages, body.get("cache_control"));
    let choice = body.get("tool_choice");
    let tool_choice = match read_tool_mode(choice.get("type")) {
        None if choice.get("type").is("tool") => Some(translation.force(&ToolName::read(choice)?)),
        None if choice.is_set() => return Err(Problem::at(choice, "`type` must be auto, any, tool or none")),
        mode => mode,
    };
    let parallel_tool_calls =
        (choice.get("disable_parallel_tool_use").as_bool() == Some(true)).then_some(false);
    let tools = translation.tools.offered();
    translation.conversation = Conversation { messages, tools, tool_choice, parallel_tool_calls }.into();

    translation.dropped.unknown(body, "", KNOWN);
    translation.dropped.unknown(body.get("output_config"), "output_config.", &["effort", "format"]);
    translation.dropped.unknown(body.get("thinking"), "thinking.", &["type"]);
    if let Some(key) = HELD.into_iter().find(|key| body.get(key).is_set()) {
        translation.held_context = true;
        translation.refuse(&format!("`{key}`"));
    }
    let compacts = body
        .get("context_management")
        .get("edits")
        .items()
        .any(|edit| edit.get("type").as_str().is_some_and(|kind| kind.contains("compact")));
    if compacts || body.get("compaction").is_set() {
        translation.unbounded = Some("compaction is billed beyond the token limit".into());
    }
    translation.schema = given(output_format(body).get("schema"));
    translation.thinking = body
        .get("thinking")
        .get("type")
        .as_str()
        .map(|kind| if kind == "disabled" { ThinkingMode::Off } else { ThinkingMode::On });
    Ok(translation)
}

struct Reading(Translation);

impl Reading {
    fn system(&mut self, system: Node) -> Result<Option<Message>, Problem> {
        let mut content = self.blocks(system)?;
        if let Some(Part { content: Content::Text { text }, .. }) = content.first_mut()
            && let Some(rest) = after_billing_line(text)
        {
            self.0.dropped.add(BILLING_LINE);
            *text = rest;
            if text.is_empty() {
                content.remove(0);
            }
        }
        Ok((!content.is_empty()).then_some(Message { role: Role::System, content }))
    }

    fn blocks(&mut self, content: Node) -> Result<Vec<Part>, Problem> {
        if let Some(text) = content.as_text() {
            return Ok(vec![Part::text(text)]);
        }
        let mut parts = Vec::new();
        for block in list(content)? {
            self.block(block, &mut parts)?;
            if let Some((ttl, last)) = read_cache_control(block.get("cache_control")).zip(parts.last_mut()) {
                last.cache = Some(ttl);
            }
        }
        Ok(parts)
    }

    fn block(&mut self, block: Node, parts: &mut Vec<Part>) -> Result<(), Problem> {
        let kind = block.get("type").as_str().ok_or_else(|| Problem::missing(block, "type"))?;
        let mut signature = None;
        let (content, known): (_, &[&str]) = match kind.as_ref() {
            "text" => (
                Content::Text { text: required_text(block, "text")? },
                &["type", "cache_control", "text", "parsed_output"],
            ),
            "thinking" => {
                signature = signatures::read(block.get("signature"));
                (
                    Content::Reasoning { text: required_text(block, "thinking")? },
                    &["type", "thinking", "signature"],
                )
            }
            "redacted_thinking" => {
                if let Some(sealed) =
                    block.get("data").as_str().as_deref().and_then(|data| data.strip_prefix(ATTACHED))
                {
                    parts
                        .last_mut()
                        .into_iter()
                        .for_each(|signed| signed.signature = Some(Signature::unseal(sealed.into())));
                    return Ok(());
                }
                signature = signatures::read(block.get("data"));
                (Content::RedactedReasoning, &["type", "data"])
            }
            "tool_use" => {
                let id = required_string(block, "id")?;
                let name = self.0.tools.load(&ToolName::read(block)?);
                let arguments = ToolCall::arguments_in(block.get("input"));
                (
                    Content::ToolCall(ToolCall { id, name, arguments }),
                    &["type", "cache_control", "id", "name", "input", "caller"],
                )
            }
            "tool_result" => {
                let result = Content::ToolResult {
                    tool_call_id: required_string(block, "tool_use_id")?,
                    content: self.blocks(block.get("content"))?,
                    is_error: block.get("is_error").as_bool() == Some(true),
                };
                (result, &["type", "cache_control", "tool_use_id", "content", "is_error"])
            }
            "image" | "document" => return self.media(block, parts),
            // Only marks where one model took over from another.
            "fallback" => return Ok(()),
            "tool_reference" => {
                let name = self.0.tools.load(&ToolName::plain(&required_string(block, "tool_name")?));
                let text = format!("The tool `{name}` can now be called.\n").into();
                (Content::Text { text }, &["type", "cache_control", "tool_name"])
            }
            // The request's tools were read with these in mind.
            "tool_addition" | "tool_removal" => return Ok(()),
            step if step == "server_tool_use" || step == "mcp_tool_use" || step.ends_with("_tool_result") => {
                self.0.skip_provider_step(block, step);
                return Ok(());
            }
            _ => {
                parts.push(self.0.native(block, Protocol::Anthropic));
                return Ok(());
            }
        };
        self.0.dropped.unknown(block, "content[].", known);
        parts.push(Part::signed(content, signature));
        Ok(())
    }

    fn media(&mut self, block: Node, parts: &mut Vec<Part>) -> Result<(), Problem> {
        self.0.dropped.unknown(block, "content[].", &["type", "cache_control", "source", "title"]);
        let kind = if block.get("type").is("image") { MediaKind::Image } else { MediaKind::File };
        let (source, name) = (block.get("source"), block.get("title").as_string());
        let heading = || name.as_ref().map(|title| Part::text(format!("{title}\n")));
        let (source, mime_type) = match source.get("type").as_str().as_deref() {
            Some("base64") => {
                (Source::Data(required_text(source, "data")?), Some(required_string(source, "media_type")?))
            }
            Some("url") => (
                Source::Url(required_text(source, "url")?),
                (kind == MediaKind::File).then(|| "application/pdf".into()),
            ),
            Some("file") => (Source::FileId(required_string(source, "file_id")?), None),
            Some("text" | "content") => {
                parts.extend(
                    heading().into_iter().chain(self.blocks(source.get("data").or(source.get("content")))?),
                );
                return Ok(());
            }
            _ => return Err(Problem::at(block, "`source.type` must be base64, url, file, text or content")),
        };
        parts.push(Content::Media(Media { kind, source, mime_type, name, detail: None }).into());
        Ok(())
    }
}
