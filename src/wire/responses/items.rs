//! Reads a client's `input` items into messages.

use std::collections::HashMap;

use super::carrier::{self, Signs};
use super::reply::reasoning_text;
use crate::chat::{Content, Media, MediaKind, Message, Part, Role, Source, ToolCall};
use crate::json::{Json, Kind, Node, Problem};
use crate::wire::Translation;
use crate::wire::cache::read_breakpoint;
use crate::wire::media::{read_audio, read_file_data};
use crate::wire::shared::{filled, required, required_string, required_text};
use crate::wire::tools::{TOOL_SEARCH, ToolName, free_form_arguments};

/// The records of tools that the provider ran.
const PROVIDER_STEPS: [&str; 9] = [
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "mcp_call",
    "mcp_list_tools",
    "clock_call",
    "clock_call_output",
    "tool_search_call",
    "tool_search_output",
];
const UNREADABLE: &str = "[This message is encrypted for another provider, and cannot be read here.]";

pub fn read(body: Node, notes: &mut Translation) -> Result<Vec<Message>, Problem> {
    let mut reader = Reader { messages: Vec::new(), notes, results: HashMap::new(), late_output: Vec::new() };
    if let Some(instructions) = body.get("instructions").if_set().filter(|text| !text.is("")) {
        reader.message(Role::System, instructions)?;
    }
    let input = body.get("input");
    match input.kind() {
        Kind::Array => input.items().try_for_each(|item| reader.item(item))?,
        Kind::Absent | Kind::Null => {}
        _ => reader.message(Role::User, input)?,
    }
    reader.add_late_output();
    Ok(reader.messages)
}

struct Reader<'a> {
    messages: Vec<Message>,
    notes: &'a mut Translation,
    /// By call id, the message and the part that hold its result.
    results: HashMap<String, (usize, usize)>,
    /// More output of calls in earlier turns. It waits so as not to part a call from its result.
    late_output: Vec<Part>,
}

impl Reader<'_> {
    /// The items of one assistant turn share a message, and so do the results of its calls.
    fn add(&mut self, role: Role, parts: impl IntoIterator<Item = Part>) {
        if role != Role::Tool && self.messages.last().is_some_and(|last| last.role != Role::Assistant) {
            self.add_late_output();
        }
        match self.messages.last_mut() {
            Some(last) if last.role == role && matches!(role, Role::Assistant | Role::Tool) => {
                last.content.extend(parts)
            }
            _ => self.messages.push(Message { role, content: parts.into_iter().collect() }),
        }
    }

    fn add_late_output(&mut self) {
        if !self.late_output.is_empty() {
            self.messages.push(Message { role: Role::User, content: std::mem::take(&mut self.late_output) });
        }
    }

    fn message(&mut self, role: Role, content: Node) -> Result<(), Problem> {
        self.parts(content).map(|parts| self.add(role, parts))
    }

    fn item(&mut self, item: Node) -> Result<(), Problem> {
        if item.kind() != Kind::Object {
            return Err(Problem::expected(item, "an input item"));
        }
        let is_reference = item.get("id").is_set() && !item.get("role").is_set();
        let kind = item
            .get("type")
            .as_str()
            .unwrap_or(if is_reference { "item_reference" } else { "message" }.into());
        let is_clients = item.get("execution").is("client");
        let known: &[&str] = match &*kind {
            "message" => {
                let role = match &*required_string(item, "role")? {
                    "system" | "developer" => Role::System,
                    "user" => Role::User,
                    "assistant" => Role::Assistant,
                    _ => {
                        return Err(Problem::expected(
                            item.get("role"),
                            "user, assistant, system or developer",
                        ));
                    }
                };
                self.message(role, required(item, "content")?)?;
                &["type", "id", "status", "role", "content"]
            }
            "function_call" => {
                let arguments = ToolCall::arguments_from(&required_text(item, "arguments")?);
                self.call(item, &ToolName::read(item)?, arguments)?;
                &["type", "id", "status", "call_id", "name", "namespace", "arguments", "parsed_arguments"]
            }
            "custom_tool_call" => {
                self.call(item, &ToolName::read(item)?, free_form_arguments(&required_text(item, "input")?))?;
                &["type", "id", "status", "call_id", "name", "namespace", "input"]
            }
            "tool_search_call" if is_clients => {
                self.call(
                    item,
                    &ToolName::plain(TOOL_SEARCH),
                    ToolCall::arguments_in(item.get("arguments")),
                )?;
                &["type", "id", "status", "call_id", "execution", "arguments"]
            }
            "function_call_output" | "custom_tool_call_output" => {
                let id = required_string(item, "call_id")?;
                let content = self.parts(required(item, "output")?)?;
                self.result(id, content);
                &["type", "id", "status", "call_id", "name", "namespace", "output"]
            }
            "tool_search_output" if is_clients => {
                let found = self.notes.tools.names_in(item.get("tools"));
                let text = if found.is_empty() {
                    "No tools were found.".into()
                } else {
                    format!("These tools can now be called: {}", found.join(", "))
                };
                self.result(required_string(item, "call_id")?, vec![Part::text(text)]);
                &["type", "id", "status", "call_id", "execution", "tools"]
            }
            // The request's tools were read with these in mind.
            "additional_tools" | "configuration_update" => &["type", "id", "role", "tools"],
            // From another of the client's agents, which its text names.
            "agent_message" => {
                self.message(Role::User, required(item, "content")?)?;
                &["type", "id", "author", "recipient", "content"]
            }
            step if PROVIDER_STEPS.contains(&step) => {
                self.notes.skip_provider_step(item, step);
                return Ok(());
            }
            "reasoning" => {
                self.reasoning(item);
                &["type", "id", "status", "summary", "content", "encrypted_content"]
            }
            "image_generation_call" if item.get("result").is_set() => {
                let format = item.get("output_format").as_str().unwrap_or("png".into());
                let source = Source::Data(required_text(item, "result")?);
                let mime_type = Some(format!("image/{format}"));
                let image = Media::new(MediaKind::Image, source, mime_type);
                self.add(Role::Assistant, [Content::Media(image).into()]);
                &["type", "id", "status", "result", "output_format"]
            }
            other => {
                self.notes.held_context |= other == "item_reference";
                let advice =
                    if other == "item_reference" { " (set `store: false` and send whole items)" } else { "" };
                self.notes.foreign_block(item, &format!("an input item of type `{other:.60}`{advice}"));
                return Ok(());
            }
        };
        self.notes.dropped.unknown(item, "input[].", known);
        Ok(())
    }

    fn call(&mut self, item: Node, name: &ToolName, arguments: Json) -> Result<(), Problem> {
        let id = required_string(item, "call_id")?;
        // Some servers number their calls afresh on each turn.
        self.results.remove(&id);
        let name = self.notes.tools.load(name);
        self.add(Role::Assistant, [Content::ToolCall(ToolCall { id, name, arguments }).into()]);
        Ok(())
    }

    /// Responses lets a call have several outputs, and the other protocols only one.
    fn result(&mut self, tool_call_id: String, mut content: Vec<Part>) {
        let cache = content.iter_mut().filter_map(|part| part.cache.take()).max();
        let Some(&(message, part)) = self.results.get(&tool_call_id) else {
            let result = Content::ToolResult { tool_call_id: tool_call_id.clone(), content, is_error: false };
            self.add(Role::Tool, [Part { content: result, cache, signature: None }]);
            let parts = self.messages.last().map_or(0, |last| last.content.len());
            self.results.insert(tool_call_id, (self.messages.len() - 1, parts - 1));
            return;
        };
        // An earlier turn must stay as the model saw it, for its signatures and for the cache.
        let is_last_turn = message + 1 == self.messages.len();
        match self.messages.last_mut().and_then(|last| last.content.get_mut(part)) {
            Some(Part { content: Content::ToolResult { content: earlier, .. }, .. }) if is_last_turn => {
                earlier.append(&mut content);
            }
            _ => {
                self.late_output.push(Part::text(format!("[More output of the tool call {tool_call_id}]\n")));
                self.late_output.append(&mut content);
            }
        }
    }

    fn reasoning(&mut self, item: Node) {
        let text = reasoning_text(item);
        let (content, signature) = match carrier::unpack(item.get("encrypted_content")) {
            Some((Signs::PreviousItem, signature)) => {
                let turn = self.messages.last_mut().filter(|last| last.role == Role::Assistant);
                if let Some(part) = turn.and_then(|turn| turn.content.last_mut()) {
                    part.signature = Some(signature);
                }
                return;
            }
            Some((Signs::RedactedReasoning, signature)) => (Content::RedactedReasoning, Some(signature)),
            Some((Signs::Reasoning, signature)) => (Content::Reasoning { text }, Some(signature)),
            None if text.is_empty() => return,
            None => (Content::Reasoning { text }, None),
        };
        self.add(Role::Assistant, [Part::signed(content, signature)]);
    }

    fn parts(&mut self, content: Node) -> Result<Vec<Part>, Problem> {
        if let Some(text) = content.as_text() {
            return Ok(vec![Part::text(text)]);
        }
        if content.kind() != Kind::Array {
            return Err(Problem::expected(content, "text or a list of parts"));
        }
        let mut parts = Vec::new();
        for part in content.items() {
            parts.extend(self.part(part)?);
        }
        Ok(parts)
    }

    fn part(&mut self, part: Node) -> Result<Option<Part>, Problem> {
        const KNOWN: &[&str] = &[
            "type",
            "text",
            "refusal",
            "parsed",
            "prompt_cache_breakpoint",
            "image_url",
            "audio_url",
            "input_audio",
            "file_url",
            "file_data",
            "file_id",
            "filename",
            "detail",
        ];
        let content = match &*required_string(part, "type")? {
            "input_text" | "output_text" => Content::Text { text: required_text(part, "text")? },
            "refusal" => Content::Text { text: required_text(part, "refusal")? },
            "encrypted_content" => {
                self.notes.dropped.add("encrypted_content");
                return Ok(Some(Part::text(UNREADABLE)));
            }
            "input_image" => self.media(part, MediaKind::Image, "image_url")?,
            "input_audio" => self.media(part, MediaKind::Audio, "audio_url")?,
            "input_file" => self.media(part, MediaKind::File, "file_url")?,
            other => {
                self.notes.foreign_block(part, &format!("a content part of type `{other:.60}`"));
                return Ok(None);
            }
        };
        self.notes.dropped.unknown(part, "input[].content[].", KNOWN);
        Ok(Some(Part { content, cache: read_breakpoint(part), signature: None }))
    }

    fn media(&mut self, part: Node, kind: MediaKind, url_key: &str) -> Result<Content, Problem> {
        let name = part.get("filename").as_string();
        let media = if let Some(url) = filled(part.get(url_key)) {
            Media::at_url(kind, url)
        } else if let Some(data) = filled(part.get("file_data")) {
            Media { kind, ..read_file_data(data, name.as_deref()) }
        } else if let Some(audio) = part.get("input_audio").if_set() {
            read_audio(audio)?
        } else {
            let id = part.get("file_id").as_string().ok_or_else(|| Problem::missing(part, url_key))?;
            Media::new(kind, Source::FileId(id), None)
        };
        Ok(Content::Media(Media { name, detail: part.get("detail").as_string(), ..media }))
    }
}
