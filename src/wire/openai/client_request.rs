//! Reads a client's request.

use indexmap::IndexSet;

use crate::catalog::ThinkingMode;
use crate::chat::{
    Content, Conversation, Effort, EffortSetting, Media, MediaKind, Message, Parameters, Part, Protocol,
    ResponseFormat, Role, Source, StopSequences, ToolCall, ToolChoice,
};
use crate::json::{Node, Problem, Text};
use crate::wire::cache::{read_breakpoint, read_cache_control};
use crate::wire::media::{read_audio, read_file_data};
use crate::wire::shared::{filled, given, list, required, required_string, required_text};
use crate::wire::tools::{ToolName, definitions, free_form_arguments};
use crate::wire::translation::read_tool_mode;
use crate::wire::{Head, Translation, signatures};

/// Top-level fields that are carried, or that are judged one by one below.
const KNOWN: &[&str] = &[
    "model",
    "messages",
    "stream",
    "stream_options",
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "frequency_penalty",
    "presence_penalty",
    "seed",
    "logprobs",
    "top_logprobs",
    "max_tokens",
    "max_completion_tokens",
    "reasoning_effort",
    "reasoning",
    "thinking",
    "response_format",
    "stop",
    "metadata",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "n",
    "modalities",
    "cache_control",
    "web_search_options",
];
/// Fields without which another protocol would give a different answer.
const DECISIVE: &[&str] = &[
    "functions",
    "function_call",
    "audio",
    "logit_bias",
    "search_parameters",
    "plugins",
    "moderation",
    "grammar",
    "json_schema",
    "guided_json",
    "guided_regex",
    "guided_choice",
    "guided_grammar",
    "structured_outputs",
];

pub fn read_effort(effort: Node) -> Result<Option<Effort>, Problem> {
    if effort.is("default") || effort.is("auto") { Ok(None) } else { effort.optional() }
}

/// The models that a body asks a router, or one of its tools, to use.
pub fn named_models(body: Node, protocol: Protocol) -> Vec<String> {
    let listed = [body.get("models"), body.get("fallbacks")]
        .into_iter()
        .flat_map(|models| models.items().chain([models]));
    let in_tools = definitions(body, protocol).filter(|tool| !tool.get("type").is("function"));
    let in_tools = in_tools.map(|tool| tool.get("model").or(tool.get("parameters").get("model")));
    listed.chain(in_tools).filter_map(|entry| entry.get("model").or(entry).as_string()).collect()
}

pub fn read_head(body: Node) -> Result<Head, Problem> {
    list(required(body, "messages")?).map(drop)?;
    let limits: [Option<u64>; 2] =
        [body.get("max_tokens").optional()?, body.get("max_completion_tokens").optional()?];
    let efforts =
        [read_effort(body.get("reasoning_effort"))?, read_effort(body.get("reasoning").get("effort"))?];
    let (stop, format) = (body.get("stop"), body.get("response_format"));
    let parameters = Parameters {
        temperature: body.get("temperature").optional()?,
        top_p: body.get("top_p").optional()?,
        top_k: body.get("top_k").optional()?,
        min_p: body.get("min_p").optional()?,
        frequency_penalty: body.get("frequency_penalty").optional()?,
        presence_penalty: body.get("presence_penalty").optional()?,
        // A seed past 64 bits is the provider's to judge.
        seed: body.get("seed").as_i64(),
        logprobs: body.get("logprobs").as_bool(),
        top_logprobs: body.get("top_logprobs").optional()?,
        // Where both spellings are sent, a provider may obey either, so the larger one counts.
        max_tokens: limits.into_iter().flatten().max(),
        effort: efforts.into_iter().flatten().max().map(EffortSetting),
        response_format: format.if_set().map(|format| {
            if format.get("type").is("text") { ResponseFormat::Text } else { ResponseFormat::Json }
        }),
        stop_sequences: match stop.as_string() {
            Some(only) => Some(StopSequences(vec![only])),
            None => stop.optional()?.map(StopSequences),
        },
        metadata: given(body.get("metadata")),
        ..Parameters::default()
    };
    Ok(Head {
        parameters,
        choices: body.get("n").optional()?,
        provider_fallbacks: named_models(body, Protocol::OpenAiChat),
    })
}

pub fn translate(body: Node) -> Result<Translation, Problem> {
    let mut reading = Reading(Translation::with_tools(body, Protocol::OpenAiChat)?);
    let mut messages = Vec::new();
    for message in body.get("messages").items() {
        messages.push(reading.message(message)?);
    }
    let tool_choice = reading.tool_choice(body.get("tool_choice"));
    let Reading(mut translation) = reading;
    Translation::mark_last_part(&mut messages, body.get("cache_control"));
    let parallel_tool_calls = body.get("parallel_tool_calls").optional()?;
    // These options make the model search, whatever the tool choice.
    if body.get("web_search_options").is_set() {
        translation.forced_provider_tool = Some("web_search_options".into());
    }
    let tools = translation.tools.offered();
    translation.conversation = Conversation { messages, tools, tool_choice, parallel_tool_calls }.into();

    translation.dropped.unknown(body, "", KNOWN);
    translation.dropped.unknown(body.get("reasoning"), "reasoning.", &["effort", "enabled"]);
    translation.dropped.unknown(body.get("thinking"), "thinking.", &["type"]);
    let is_sent = |key: &&&str| {
        body.get(key)
            .if_set()
            .is_some_and(|value| value.raw() != "[]" && !(**key == "logit_bias" && value.raw() == "{}"))
    };
    if let Some(key) = DECISIVE.iter().find(is_sent) {
        translation.refuse(&format!("`{key}`"));
    }
    if body.get("n").as_u64().is_some_and(|count| count > 1) {
        translation.refuse("`n` above 1");
    }
    if body.get("modalities").items().any(|modality| !modality.is("text")) {
        translation.refuse("output other than text (`modalities`)");
    }
    if body.get("seed").is_set() && body.get("seed").as_i64().is_none() {
        translation.dropped.add("seed");
    }
    let format = body.get("response_format");
    match format.get("type").as_str().as_deref() {
        Some("json_schema") => {
            let definition = format.get("json_schema");
            translation.schema = given(definition.get("schema"));
            translation.dropped.unknown(
                definition,
                "response_format.json_schema.",
                &["schema", "name", "strict"],
            );
        }
        Some("text" | "json_object") | None => {}
        Some(_) => translation.refuse("this `response_format`"),
    }
    let enabled = body.get("reasoning").get("enabled").as_bool();
    let enabled = enabled.or(body.get("thinking").get("type").as_str().map(|kind| kind != "disabled"));
    translation.thinking = enabled.map(|on| if on { ThinkingMode::On } else { ThinkingMode::Off });
    Ok(translation)
}

struct Reading(Translation);

impl Reading {
    fn message(&mut self, message: Node) -> Result<Message, Problem> {
        let role = message.get("role");
        let mut content = self.parts(message.get("content"))?;
        let (role, known): (_, &[&str]) = match role.as_str().as_deref() {
            Some("user") => (Role::User, &["role", "content", "cache_control"]),
            Some("system" | "developer") => (Role::System, &["role", "content", "cache_control"]),
            Some("assistant") => {
                content = self.assistant(message, content)?;
                let known = &[
                    "role",
                    "content",
                    "cache_control",
                    "tool_calls",
                    "refusal",
                    "reasoning_content",
                    "reasoning",
                    "reasoning_details",
                    "parsed",
                ];
                (Role::Assistant, known)
            }
            Some("tool") => {
                let tool_call_id = required_string(message, "tool_call_id")?;
                let cache = content.iter_mut().fold(None, |cache, part| part.cache.take().or(cache));
                content = vec![Part {
                    cache,
                    ..Content::ToolResult { tool_call_id, content, is_error: false }.into()
                }];
                (Role::Tool, &["role", "content", "cache_control", "tool_call_id", "name"])
            }
            Some("function") => {
                self.0.refuse("a message with the role `function`");
                (Role::User, &[])
            }
            _ => {
                let problem = "`role` must be system, developer, user, assistant or tool";
                return Err(Problem::at(role.or(message), problem));
            }
        };
        self.0.dropped.unknown(message, "messages[].", known);
        if let Some((ttl, last)) = read_cache_control(message.get("cache_control")).zip(content.last_mut()) {
            last.cache = Some(ttl);
        }
        Ok(Message { role, content })
    }

    fn assistant(&mut self, message: Node, mut parts: Vec<Part>) -> Result<Vec<Part>, Problem> {
        parts.retain(|part| part.as_text().is_none_or(|text| !text.is_empty()));
        parts.extend(filled(message.get("refusal")).map(Part::text));
        self.0.held_context |= message.get("audio").is_set();
        for call in list(message.get("tool_calls"))? {
            let Some(function) = call.get("function").or(call.get("custom")).if_set() else {
                self.0.refuse("a tool call that is neither a function's nor a custom tool's");
                continue;
            };
            let sent = function.get("arguments");
            let arguments = match (function.get("input").as_text(), sent.as_text()) {
                (_, Some(text)) => ToolCall::arguments_from(&text),
                (Some(input), None) => free_form_arguments(&input),
                (None, None) => ToolCall::arguments_in(sent),
            };
            let id = required_string(call, "id")?;
            let name = self.0.tools.load(&ToolName::read(function)?);
            let content = Content::ToolCall(ToolCall { id, name, arguments });
            let signature =
                signatures::read(call.get("extra_content").get("google").get("thought_signature"));
            parts.push(Part { content, signature, cache: read_cache_control(call.get("cache_control")) });
            self.0.dropped.unknown(
                call,
                "tool_calls[].",
                &["id", "type", "function", "custom", "index", "extra_content", "cache_control"],
            );
        }
        Ok(with_reasoning(message, parts))
    }

    fn parts(&mut self, content: Node) -> Result<Vec<Part>, Problem> {
        if let Some(text) = content.as_text() {
            return Ok(vec![Part::text(text)]);
        }
        let mut parts = Vec::new();
        for part in list(content)? {
            parts.push(self.part(part)?);
        }
        Ok(parts)
    }

    fn part(&mut self, part: Node) -> Result<Part, Problem> {
        let kind = part.get("type").as_str().ok_or_else(|| Problem::missing(part, "type"))?;
        let inner = part.get(&kind);
        let at_url = |kind| {
            inner
                .as_text()
                .map_or_else(|| required_text(inner.or(part), "url"), Ok)
                .map(|url| Media::at_url(kind, url))
        };
        let content = match kind.as_ref() {
            "text" | "refusal" => Content::Text { text: required_text(part, &kind)? },
            "image_url" => {
                Content::Media(Media { detail: inner.get("detail").as_string(), ..at_url(MediaKind::Image)? })
            }
            "video_url" => Content::Media(at_url(MediaKind::Video)?),
            "audio_url" => Content::Media(at_url(MediaKind::Audio)?),
            "input_audio" => Content::Media(read_audio(inner.or(part))?),
            "file" => Content::Media(file(inner.or(part))?),
            _ => return Ok(self.0.native(part, Protocol::OpenAiChat)),
        };
        self.0.dropped.unknown(
            part,
            "content[].",
            &["type", &kind, "cache_control", "prompt_cache_breakpoint"],
        );
        let cache = read_cache_control(part.get("cache_control")).or_else(|| read_breakpoint(part));
        Ok(Part { content, cache, signature: None })
    }

    fn tool_choice(&mut self, choice: Node) -> Option<ToolChoice> {
        let named = ToolName::read(choice.if_set()?.get("function").or(choice.get("custom")));
        let read = read_tool_mode(choice).or_else(|| Some(self.0.force(&named.ok()?)));
        if read.is_none() {
            self.0.refuse("this `tool_choice`");
        }
        read
    }
}

fn file(file: Node) -> Result<Media, Problem> {
    let name = file.get("filename").as_string();
    let media = match file.get("file_id").as_string() {
        Some(id) => Media::new(MediaKind::File, Source::FileId(id), None),
        None => read_file_data(required_text(file, "file_data")?, name.as_deref()),
    };
    Ok(Media { name, ..media })
}

/// Puts the message's reasoning back among `rest`, where `client_reply` took it from.
fn with_reasoning(message: Node, rest: Vec<Part>) -> Vec<Part> {
    let mut parts = Vec::with_capacity(rest.len() + 1);
    let mut rest = rest.into_iter();
    let details = message.get("reasoning_details");
    if !details.items().any(|detail| detail.get("text").is_set()) {
        let text = filled(message.get("reasoning_content")).or_else(|| filled(message.get("reasoning")));
        parts.extend(text.map(|text| Part::from(Content::Reasoning { text })));
    }
    let (mut targets, mut signatures) = (IndexSet::new(), Vec::new());
    for detail in details.items() {
        let signature = signatures::read(detail.get("signature").or(detail.get("data")));
        if let Some(target) = detail.get("signs").as_string() {
            if targets.insert(target) {
                signatures.push(signature);
            }
            continue;
        }
        let content = match detail.get("text").or(detail.get("summary")).as_text() {
            Some(text) => Content::Reasoning { text },
            None if detail.get("data").is_set() => Content::RedactedReasoning,
            None => Content::Reasoning { text: Text::default() },
        };
        let before = detail.get("index").as_u64().unwrap_or(0).saturating_sub(parts.len() as u64);
        parts.extend(rest.by_ref().take(usize::try_from(before).unwrap_or(usize::MAX)));
        parts.push(Part::signed(content, signature));
    }
    parts.extend(rest);
    for part in parts.iter_mut().rev().filter(|part| part.signature.is_none()) {
        let target = super::client_reply::signing_target(&part.content);
        part.signature = target.and_then(|target| signatures.get_mut(targets.get_index_of(target)?)?.take());
    }
    parts
}
