//! From a suite's `config` to the fields of a request, in the protocol that the suite wrote them for.

use crate::eval::values::{Members, document, json_of, members, object, text_of};
use crate::json::{Json, Kind, Node, Writer};

/// The protocol that a provider's `config`, prompts and output are written in.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Chat,
    Messages,
    Responses,
    /// Chat Completions, which the engine translates, with Gemini's own fields beside it.
    Gemini,
}

/// Sent as numbers even where a template gave them as text.
const NUMBERS: &str = "temperature max_tokens max_completion_tokens top_p top_k min_p frequency_penalty \
    presence_penalty seed top_logprobs max_tool_calls";
const OTHERS: &str = "stop stop_sequences response_format tools tool_choice parallel_tool_calls reasoning_effort \
    reasoning thinking output_config verbosity service_tier user metadata store safety_identifier prompt_cache_key \
    prompt_cache_retention prompt_cache_options functions function_call logprobs cache_control";
const ONLY_IN_RESPONSES: &str = "instructions include truncation previous_response_id text";
const NOT_IN_RESPONSES: &str = "stop stop_sequences seed top_k min_p frequency_penalty presence_penalty functions function_call logprobs thinking";
const GEMINI_FIELDS: &str = "systemInstruction safetySettings toolConfig cachedContent labels";
const GEMINI_GENERATION: &str = "thinkingConfig responseSchema responseMimeType responseModalities";
const OTHER_SPELLINGS: [(&str, &str); 9] = [
    ("maxTokens", "max_tokens"),
    ("max_output_tokens", "max_tokens"),
    ("maxOutputTokens", "max_tokens"),
    ("max_new_tokens", "max_tokens"),
    ("num_predict", "max_tokens"),
    ("n_predict", "max_tokens"),
    ("topP", "top_p"),
    ("topK", "top_k"),
    ("stopSequences", "stop"),
];
const GROUPS: [&str; 4] = ["generationConfig", "inferenceConfig", "passthrough", "extra_body"];

#[derive(Default)]
pub struct RequestFields {
    pub body: Members,
    /// Gemini's own, which are added once the request has been translated.
    pub native: Members,
    generation: Members,
    /// Settings that have no place in the request.
    pub unsent: Vec<String>,
}

fn has(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

pub fn known_settings() -> impl Iterator<Item = &'static str> {
    let lists = [NUMBERS, OTHERS, ONLY_IN_RESPONSES, GEMINI_FIELDS, GEMINI_GENERATION].into_iter();
    lists.flat_map(str::split_whitespace).chain(OTHER_SPELLINGS.map(|(other, _)| other)).chain(GROUPS)
}

/// `passes_unknown`: the vendor takes fields of its own beside the usual ones.
pub fn request_fields(
    config: &Members,
    dialect: Dialect,
    passes_unknown: bool,
) -> Result<RequestFields, String> {
    let mut fields = RequestFields::default();
    let is_group = |name: &String| GROUPS.contains(&name.as_str());
    // Groups come last, since what they hold wins.
    let (groups, plain): (Vec<_>, Vec<_>) = config.iter().partition(|(name, _)| is_group(name));
    for (name, value) in plain.into_iter().chain(groups) {
        let document = document(value)?;
        match name.as_str() {
            "passthrough" | "extra_body" if dialect == Dialect::Gemini => {
                fields.native.extend(members(document.root()))
            }
            "passthrough" | "extra_body" => fields.body.extend(members(document.root())),
            "generationConfig" | "inferenceConfig" => {
                for (key, member) in document.root().members() {
                    let key = text_of(key);
                    match usual_name(&key) {
                        usual if dialect != Dialect::Gemini || has(NUMBERS, usual) || usual == "stop" => {
                            fields.add(usual, member, dialect, false);
                        }
                        _ => fields.generation.extend([(key, json(member))]),
                    }
                }
            }
            _ => fields.add(usual_name(name), document.root(), dialect, passes_unknown),
        }
    }
    if !fields.generation.is_empty() {
        let generation = json_of(&fields.generation);
        merge(&mut fields.native, "generationConfig", &generation);
    }
    Ok(fields)
}

fn usual_name(name: &str) -> &str {
    OTHER_SPELLINGS.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| usual)
}

fn json(value: Node) -> Json {
    Writer::default().value(value).take_json()
}

/// Adds the members of an object to the object under `name`.
fn merge(fields: &mut Members, name: &str, more: &Json) {
    let parts = fields.get(name).into_iter().chain([more]).filter_map(|part| part.document().ok());
    let joined: Members = parts.flat_map(|part| members(part.root())).collect();
    fields.insert(name.into(), json_of(&joined));
}

impl RequestFields {
    fn set(&mut self, name: &str, value: Json) {
        self.body.insert(name.into(), value);
    }

    fn add(&mut self, name: &str, value: Node, dialect: Dialect, passes_unknown: bool) {
        let number =
            value.as_str().filter(|_| has(NUMBERS, name)).and_then(|text| Json::parse(text.trim()).ok());
        let written = number.unwrap_or_else(|| json(value));
        match (dialect, name) {
            (_, "showThinking") if value.as_bool() == Some(false) => {}
            // An evaluation needs only the whole answer.
            (_, "stream") => {}
            (_, "tools") => self.add_tools(value, dialect),

            (Dialect::Responses, "max_tokens" | "max_completion_tokens") => {
                self.set("max_output_tokens", written)
            }
            (Dialect::Responses, "reasoning_effort") => {
                merge(&mut self.body, "reasoning", &object([("effort", &written)]))
            }
            (Dialect::Responses, "reasoning" | "text") => merge(&mut self.body, name, &written),
            (Dialect::Responses, "verbosity") => {
                merge(&mut self.body, "text", &object([("verbosity", &written)]))
            }
            (Dialect::Responses, "response_format") => {
                merge(&mut self.body, "text", &object([("format", &text_format(value))]))
            }
            (Dialect::Responses, "tool_choice") if value.get("function").is_set() => {
                self.set(name, object([("type", &"function"), ("name", &value.get("function").get("name"))]));
            }
            (Dialect::Responses, _) if has(ONLY_IN_RESPONSES, name) => self.set(name, written),
            (Dialect::Responses, _) if has(NOT_IN_RESPONSES, name) => self.unsent.push(name.into()),

            (Dialect::Messages, "stop") => self.set("stop_sequences", written),
            (Dialect::Messages, "effort") => {
                merge(&mut self.body, "output_config", &object([("effort", &written)]))
            }
            (Dialect::Messages, "output_format") => {
                merge(&mut self.body, "output_config", &object([("format", &written)]))
            }
            (Dialect::Messages, "output_config") => merge(&mut self.body, name, &written),
            (Dialect::Messages, "tool_choice") => self.set(name, messages_tool_choice(value)),

            (Dialect::Gemini, "systemInstruction") if value.kind() == Kind::String => {
                let parts = json_of(&[object([("text", &written)])]);
                self.native.insert(name.into(), object([("parts", &parts)]));
            }
            (Dialect::Gemini, "responseSchema") => {
                let schema = value.as_str().and_then(|text| Json::parse(text).ok()).unwrap_or(written);
                self.generation.insert(name.into(), schema);
                self.generation.insert("responseMimeType".into(), json_of(&"application/json"));
            }
            (Dialect::Gemini, _) if has(GEMINI_FIELDS, name) => _ = self.native.insert(name.into(), written),
            (Dialect::Gemini, _) if has(GEMINI_GENERATION, name) => {
                _ = self.generation.insert(name.into(), written)
            }

            (_, "reasoning") if value.members().all(|(key, _)| key.is("effort")) => {
                self.set("reasoning_effort", json(value.get("effort")));
            }
            _ if has(NUMBERS, name) || has(OTHERS, name) => self.set(name, written),
            // Vendors spell their fields in snake case, and promptfoo its own settings in camel case.
            _ if passes_unknown && !name.contains(char::is_uppercase) && !has(ONLY_IN_RESPONSES, name) => {
                self.set(name, written);
            }
            _ => self.unsent.push(name.into()),
        }
    }

    /// A function in the form of Chat Completions is respelled. A protocol's own tools go as they are.
    fn add_tools(&mut self, list: Node, dialect: Dialect) {
        let tools = tools_in(list);
        let respell = |tool: &Node| {
            let function = tool.get("function");
            let mut fields = members(function);
            match dialect {
                Dialect::Responses if function.is_set() => {
                    _ = fields.insert("type".into(), json(tool.get("type")))
                }
                Dialect::Messages if function.is_set() => {
                    let schema =
                        fields.shift_remove("parameters").unwrap_or_else(|| object([("type", &"object")]));
                    fields.insert("input_schema".into(), schema);
                }
                _ => return json(*tool),
            }
            json_of(&fields)
        };
        let written = json_of(&tools.iter().map(respell).collect::<Vec<_>>());
        if dialect == Dialect::Gemini && tools.iter().any(|tool| !tool.get("function").is_set()) {
            self.native.insert("tools".into(), written);
        } else {
            self.set("tools", written);
        }
    }
}

/// A file in a list of tools may hold a list itself.
pub fn tools_in(list: Node<'_>) -> Vec<Node<'_>> {
    match list.kind() {
        Kind::Array => list.items().flat_map(tools_in).collect(),
        _ => list.if_set().into_iter().collect(),
    }
}

/// Responses has a schema's name beside its type, where Chat Completions nests them.
fn text_format(format: Node) -> Json {
    if !format.get("type").is("json_schema") {
        return json(format);
    }
    let nested = format.get("json_schema");
    let name =
        nested.get("name").or(format.get("name")).as_string().unwrap_or_else(|| "response_schema".into());
    let is_strict = nested.get("strict").or(format.get("strict")).as_bool().unwrap_or(true);
    let schema = format.get("schema").or(nested.get("schema"));
    object([("type", &"json_schema"), ("name", &name), ("schema", &schema), ("strict", &is_strict)])
}

fn messages_tool_choice(choice: Node) -> Json {
    match choice.as_str().as_deref() {
        Some("required") => object([("type", &"any")]),
        Some(word) => object([("type", &word)]),
        None if choice.get("function").is_set() => {
            object([("type", &"tool"), ("name", &choice.get("function").get("name"))])
        }
        None => json(choice),
    }
}
