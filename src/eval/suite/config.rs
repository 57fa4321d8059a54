//! The part of a provider's or prompt's `config` that goes into the request.

use super::Loader;
use super::source::{Fault, Loaded};
use super::template::has_tags;
use crate::eval::values::{Members, members, parse, stringify, text_of};
use crate::json::{Json, Kind, Node, Problem, Writer, suggestion};

/// Sent under these names, and as numbers even where a template gave them as text.
const NUMBERS: [&str; 9] = [
    "temperature",
    "max_tokens",
    "max_completion_tokens",
    "top_p",
    "top_k",
    "min_p",
    "frequency_penalty",
    "presence_penalty",
    "seed",
];
/// Sent under these names.
const FIELDS: [&str; 16] = [
    "stop",
    "stop_sequences",
    "response_format",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "reasoning_effort",
    "thinking",
    "output_config",
    "verbosity",
    "service_tier",
    "user",
    "metadata",
    "store",
    "safety_identifier",
    "prompt_cache_key",
];
const OTHER_SPELLINGS: [(&str, &str); 7] = [
    ("maxTokens", "max_tokens"),
    ("max_output_tokens", "max_tokens"),
    ("maxOutputTokens", "max_tokens"),
    ("num_predict", "max_tokens"),
    ("topP", "top_p"),
    ("topK", "top_k"),
    ("stopSequences", "stop"),
];

impl Loader<'_> {
    /// `elsewhere` lists the keys that the caller reads itself.
    pub(super) fn request_fields(&mut self, config: Node, elsewhere: &[&str]) -> Loaded<Members> {
        if config.is_set() && config.kind() != Kind::Object {
            return Err(Problem::expected(config, "an object").into());
        }
        let mut fields = Members::new();
        for (key, value) in config.members().filter(|(_, value)| value.is_set()) {
            let written = text_of(key);
            let respelled = OTHER_SPELLINGS.iter().find(|(other, _)| *other == written);
            match respelled.map_or(written.as_str(), |(_, name)| name) {
                name if elsewhere.contains(&name) => {}
                name if NUMBERS.contains(&name) || FIELDS.contains(&name) => {
                    fields.insert(name.into(), self.field_value(name, value)?);
                }
                "generationConfig" => fields.extend(self.request_fields(value, &[])?),
                "passthrough" | "extra_body" => {
                    super::refuse_keys(value, &["model", "models", "messages", "stream", "fallbacks"])?;
                    fields.extend(members(value));
                }
                "reasoning" if value.members().all(|(key, _)| key.is("effort")) => {
                    fields.extend(
                        value.get("effort").as_json().map(|effort| ("reasoning_effort".into(), effort)),
                    );
                }
                "showThinking" if value.as_bool() == Some(false) => {}
                name => {
                    let hint = suggestion(name, NUMBERS.iter().chain(&FIELDS).chain(elsewhere).copied());
                    let hint =
                        if hint.is_empty() { "; `passthrough` sends any field as it is" } else { &hint };
                    return Err(Fault::at(key, format!("the setting `{name}` is not supported{hint}")));
                }
            }
        }
        Ok(fields)
    }

    /// With files read in, at any depth that promptfoo allows, and `env` filled.
    fn field_value(&mut self, name: &str, value: Node) -> Loaded<Json> {
        if let Some(path) = self.file_named(value)? {
            return self.source(&path, value)?.read(|root| Ok(root.as_json().unwrap_or_default()));
        }
        let mut out = Writer::default();
        match value.kind() {
            Kind::Array => {
                out.array();
                for item in value.items() {
                    out.value(self.field_value(name, item)?);
                }
                out.end_array()
            }
            Kind::Object => {
                out.object();
                for (key, member) in value.members() {
                    let key = text_of(key);
                    out.field(&key, self.field_value(&key, member)?);
                }
                out.end_object()
            }
            Kind::String if has_tags(value.raw()) => {
                let (text, names) = self.setting(&text_of(value)).map_err(|why| Fault::at(value, why))?;
                self.in_content.extend(names);
                let takes_number = NUMBERS.contains(&name) || name == "budget_tokens";
                match parse(&text).filter(|json| takes_number && json.root().kind() == Kind::Number) {
                    Some(number) => out.value(number.root()),
                    None => out.value(text),
                }
            }
            _ => out.raw(&stringify(value, false, &mut |text| text)),
        };
        Ok(out.take_json())
    }
}
