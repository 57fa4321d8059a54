//! Reads a client's request into neutral form.

use std::rc::Rc;

use super::carrier::{self, Signs};
use super::reply::reasoning_text;
use crate::catalog::ThinkingMode;
use crate::chat::{
    Content, Conversation, Effort, EffortSetting, Media, MediaKind, Message, Parameters, Part,
    ResponseFormat, Role, Source, Tool, ToolCall, ToolChoice,
};
use crate::json::{Kind, Node, Problem};
use crate::wire::cache::read_breakpoint;
use crate::wire::media::{read_audio, read_file_data};
use crate::wire::openai::{named_models, read_effort};
use crate::wire::shared::{filled, given, list, required, required_string, required_text};
use crate::wire::translation::{read_tool, read_tool_mode};
use crate::wire::{Head, Translation};

/// Each names something that only the provider which stored it has.
const HELD_CONTEXT: [&str; 3] = ["previous_response_id", "conversation", "prompt"];
const READ: &[&str] = &[
    "model",
    "stream",
    "stream_options",
    "input",
    "instructions",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "temperature",
    "top_p",
    "max_output_tokens",
    "top_logprobs",
    "metadata",
    "reasoning",
    "text",
    "include",
    "store",
    "background",
];
/// Tools that the client runs. The provider runs, and bills, any other.
const CLIENT_TOOLS: &[&str] =
    &["custom", "namespace", "local_shell", "apply_patch", "computer", "computer_use_preview"];

pub fn read_head(body: Node) -> Result<Head, Problem> {
    let format = body.get("text").get("format").get("type");
    let parameters = Parameters {
        temperature: body.get("temperature").optional()?,
        top_p: body.get("top_p").optional()?,
        max_tokens: body.get("max_output_tokens").optional()?,
        top_logprobs: body.get("top_logprobs").optional()?,
        effort: read_effort(body.get("reasoning").get("effort"))?.map(EffortSetting),
        response_format: format.is("json_object").then_some(ResponseFormat::Json),
        metadata: given(body.get("metadata")),
        ..Parameters::default()
    };
    Ok(Head { parameters, choices: None, provider_fallbacks: named_models(body) })
}

pub fn read(body: Node) -> Result<Translation, Problem> {
    let mut reader = Reader::default();
    if let Some(instructions) = body.get("instructions").if_set().filter(|text| !text.is("")) {
        reader.message(Role::System, instructions)?;
    }
    let input = body.get("input");
    match input.kind() {
        Kind::Array => input.items().try_for_each(|item| reader.item(item))?,
        Kind::Absent | Kind::Null => {}
        _ => reader.message(Role::User, input)?,
    }
    list(body.get("tools"))?.try_for_each(|tool| reader.tool(tool))?;
    reader.tool_choice(body.get("tool_choice"))?;
    reader.conversation.parallel_tool_calls = body.get("parallel_tool_calls").optional()?;
    reader.settings(body);
    Ok(Translation { conversation: Rc::new(reader.conversation), ..reader.notes })
}

#[derive(Default)]
struct Reader {
    conversation: Conversation,
    notes: Translation,
}

impl Reader {
    fn settings(&mut self, body: Node) {
        for key in HELD_CONTEXT.into_iter().filter(|key| body.get(key).is_set()) {
            self.notes.held_context = true;
            self.notes.refuse(&format!("`{key}` (send the whole conversation as `input`)"));
        }
        if body.get("background").as_bool() == Some(true) {
            self.notes.unbounded = Some("a background response is billed after the call has ended".into());
            self.notes.refuse("`background`");
        }
        if body.get("plugins").at(0).exists() {
            self.notes.foreign_tool("plugins", true);
        }
        let (reasoning, text) = (body.get("reasoning"), body.get("text"));
        let format = text.get("format");
        let notes = &mut self.notes;
        notes.schema = given(format.get("schema")).filter(|_| format.get("type").is("json_schema"));
        let wants_summary =
            reasoning.get("summary").is_set() && !reasoning.get("effort").is(Effort::None.as_str());
        notes.thinking = wants_summary.then_some(ThinkingMode::On);
        notes.service_tier = body.get("service_tier").as_string();

        notes.dropped.unknown(body, "", READ);
        notes.dropped.unknown(reasoning, "reasoning.", &["effort", "summary"]);
        notes.dropped.unknown(text, "text.", &["format"]);
        notes.dropped.unknown(format, "text.format.", &["type", "name", "schema", "strict"]);
        if body.get("store").as_bool() == Some(true) {
            notes.dropped.add("store");
        }
        if body.get("include").items().any(|included| !included.is("reasoning.encrypted_content")) {
            notes.dropped.add("include");
        }
    }

    /// The items of one assistant turn share a message, and so do the results of its calls.
    fn add(&mut self, role: Role, parts: impl IntoIterator<Item = Part>) {
        match self.conversation.messages.last_mut() {
            Some(last) if last.role == role && matches!(role, Role::Assistant | Role::Tool) => {
                last.content.extend(parts)
            }
            _ => self.conversation.messages.push(Message { role, content: parts.into_iter().collect() }),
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
                let (id, name) = (required_string(item, "call_id")?, required_string(item, "name")?);
                let arguments = ToolCall::arguments_from(&required_text(item, "arguments")?);
                self.add(Role::Assistant, [Content::ToolCall(ToolCall { id, name, arguments }).into()]);
                &["type", "id", "status", "call_id", "name", "arguments", "parsed_arguments"]
            }
            "function_call_output" => {
                let tool_call_id = required_string(item, "call_id")?;
                let mut content = self.parts(required(item, "output")?)?;
                let cache = content.iter_mut().filter_map(|part| part.cache.take()).max();
                let content = Content::ToolResult { tool_call_id, content, is_error: false };
                self.add(Role::Tool, [Part { content, cache, signature: None }]);
                &["type", "id", "status", "call_id", "name", "output"]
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

    fn reasoning(&mut self, item: Node) {
        let text = reasoning_text(item);
        let (content, signature) = match carrier::unpack(item.get("encrypted_content")) {
            Some((Signs::PreviousItem, signature)) => {
                let turn = self.conversation.messages.last_mut().filter(|last| last.role == Role::Assistant);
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

    fn tool(&mut self, tool: Node) -> Result<(), Problem> {
        let kind = required_string(tool, "type")?;
        if kind != "function" {
            self.notes.foreign_tool(&kind, !CLIENT_TOOLS.contains(&&*kind));
            return Ok(());
        }
        self.notes.dropped.unknown(
            tool,
            "tools[].",
            &["type", "name", "description", "parameters", "strict"],
        );
        // Many providers know no `strict`, and false is what all of them assume.
        let strict = tool.get("strict").optional()?.filter(|strict| *strict);
        self.conversation.tools.push(Tool { strict, ..read_tool(tool, "parameters", None)? });
        Ok(())
    }

    fn tool_choice(&mut self, choice: Node) -> Result<(), Problem> {
        self.conversation.tool_choice = match read_tool_mode(choice) {
            Some(mode) => Some(mode),
            None if !choice.is_set() => None,
            None if choice.get("type").is("function") => {
                Some(ToolChoice::Name(required_string(choice, "name")?))
            }
            None if choice.kind() == Kind::Object => {
                self.notes
                    .refuse(&format!("a `tool_choice` of type `{:.60}`", required_string(choice, "type")?));
                None
            }
            _ => return Err(Problem::expected(choice, "auto, none, required or a tool")),
        };
        Ok(())
    }
}
