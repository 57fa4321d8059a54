//! A suite's providers: promptfoo's ids, and the catalog's names.

use std::rc::Rc;

use super::connection::Connection;
use super::source::{Fault, Loaded, Source};
use super::{Loader, Prompt, PromptBody, Script, one_or_many, refers_to};
use crate::catalog::{Offering, Vendor};
use crate::chat::Protocol;
use crate::eval::values::{Members, text_of};
use crate::host::Secret;
use crate::json::{Fields, Json, Kind, Node, encode, suggestion};

/// promptfoo's name for a vendor, and the preset's.
const VENDOR_NAMES: [(&str, &str); 5] = [
    ("google", "gemini"),
    ("azureopenai", "azure"),
    ("togetherai", "together"),
    ("cloudflare-ai", "cloudflare"),
    ("llama", "llamacpp"),
];
const MODES: [&str; 6] = ["chat", "messages", "converse", "responses", "embedding", "embeddings"];
const UNSUPPORTED_MODES: [&str; 13] = [
    "completion",
    "image",
    "video",
    "assistant",
    "realtime",
    "moderation",
    "transcription",
    "agents",
    "codex",
    "codex-sdk",
    "claude-agent-sdk",
    "live",
    "kb",
];
const DEFAULT_MAX_TOKENS: u64 = 1024;
/// The first whose vendor has a key grades, when the suite names no grader.
const DEFAULT_GRADERS: [(&str, &str); 2] =
    [("openai", "openai:chat:gpt-6-sol"), ("anthropic", "anthropic:messages:claude-sonnet-5")];
const DEFAULT_EMBEDDER: &str = "openai:embedding:text-embedding-3-large";

#[derive(Default)]
pub struct Provider {
    pub id: String,
    pub label: String,
    /// The engine's name for it. None for `echo`, which answers with the prompt.
    pub model: Option<String>,
    /// Its `config` and prompts are written for Anthropic's Messages, not OpenAI's Chat Completions.
    pub speaks_messages: bool,
    /// Fields of the request.
    pub config: Members,
    /// When set, the only key that it may use, by vendor name.
    pub own_key: Option<(String, Option<Secret>)>,
    pub max_retries: Option<u32>,
    pub delay_ms: Option<u64>,
    pub transform: Option<Script>,
    pub prompts: Option<Vec<String>>,
}

/// What an id names.
pub(super) enum Target {
    /// A route or model of the catalog, or of the gateway's.
    Listed(String),
    At {
        vendor: Rc<Vendor>,
        api_name: String,
        protocol: Option<Protocol>,
    },
}

impl Provider {
    pub(super) fn is_among(&self, wanted: Option<&[String]>) -> bool {
        wanted.is_none_or(|wanted| {
            wanted.iter().any(|it| refers_to(it, &self.label) || refers_to(it, &self.id))
        })
    }
}

impl Loader<'_> {
    pub(super) fn provider_list(&mut self, source: &Source, list: Node) -> Vec<Rc<Provider>> {
        let mut providers = Vec::new();
        for entry in one_or_many(list) {
            let read = self.provider_entry(entry);
            providers.extend(self.keep(source, read).into_iter().flatten());
        }
        providers
    }

    fn provider_entry(&mut self, entry: Node) -> Loaded<Vec<Rc<Provider>>> {
        let Some(path) = self.file_named(entry)? else { return Ok(vec![self.provider(entry)?]) };
        self.source(&path, entry)?
            .read(|list| one_or_many(list).into_iter().map(|it| self.provider(it)).collect())
    }

    /// A grader, which may be in a file of its own.
    pub(super) fn grader(&mut self, entry: Node) -> Loaded<Rc<Provider>> {
        match self.provider_entry(entry)?.as_slice() {
            [provider] => Ok(provider.clone()),
            _ => Err(Fault::at(entry, "one provider is needed here")),
        }
    }

    pub(super) fn provider_named(&mut self, id: &str) -> Loaded<Rc<Provider>> {
        Source::row("options", 1, &encode(&id))?.read(|id| self.grader(id))
    }

    pub(super) fn default_grader(&mut self, embeds: bool) -> Loaded<Rc<Provider>> {
        let has_key = |vendor: &str| self.catalog.vendors.get(vendor).is_some_and(|it| self.has_key(it));
        let [first, ..] = DEFAULT_GRADERS;
        let grader = DEFAULT_GRADERS.into_iter().find(|(vendor, _)| has_key(vendor)).unwrap_or(first).1;
        let (id, assertion) = if embeds { (DEFAULT_EMBEDDER, "similar") } else { (grader, "llm-rubric") };
        self.warnings.insert(format!("`{assertion}` has no `provider`, so {id} grades it"));
        self.provider_named(id)
    }

    /// Without `providers`, a prompt of the catalog runs on each model that it lists.
    pub(super) fn own_models(&mut self, prompt: &Prompt, root: Node) -> Loaded<Vec<Rc<Provider>>> {
        let stored = match &prompt.body {
            PromptBody::Stored(name) => self.catalog.prompts.get(name).cloned(),
            PromptBody::Written(_) => None,
        };
        let bindings = stored.iter().flat_map(|stored| &stored.bindings).filter(|binding| !binding.disabled);
        let models: Vec<_> = bindings.map(|it| self.provider_named(&it.model)).collect::<Loaded<_>>()?;
        if models.is_empty() { Err(Fault::at(root, "the suite has no `providers`")) } else { Ok(models) }
    }

    fn provider(&mut self, entry: Node) -> Loaded<Rc<Provider>> {
        if let Some(known) = self.providers.get(entry.raw()) {
            return Ok(known.clone());
        }
        // It is an id, `{ id, ... }`, or `{ ID: { ... } }`.
        let (id, spec) = match entry.members().next() {
            Some((id, spec)) if !entry.get("id").exists() && entry.members().count() == 1 => (id, spec),
            _ => (entry.get("id").or(entry), entry),
        };
        if spec.kind() == Kind::Object {
            let mut fields = Fields::new(spec)?;
            fields.nodes(&["id", "label", "config", "prompts", "transform", "delay"]);
            fields.finish()?;
        }
        let written = id.as_string().ok_or_else(|| Fault::at(entry, "a provider needs an `id`"))?;
        let (name, variables) = self.setting(written.trim()).map_err(|why| Fault::at(id, why))?;
        let config = spec.get("config");
        let mut provider = Provider {
            label: spec
                .get("label")
                .or(spec.get("id"))
                .if_set()
                .filter(|it| !it.is(&written))
                .map_or(name.clone(), text_of),
            config: self.request_fields(config, &Connection::KEYS)?,
            max_retries: config.get("maxRetries").optional()?,
            delay_ms: spec.get("delay").optional()?,
            transform: self.script(spec.get("transform"), false)?,
            prompts: spec.get("prompts").optional()?,
            id: name,
            ..Provider::default()
        };
        self.in_content.extend(variables);
        if provider.id != "echo" {
            let target = self.target(&provider.id, config).map_err(|why| Fault::at(id, why))?;
            let is_promptfoo_id = provider.id.split('/').next().is_some_and(|vendor| vendor.contains(':'));
            if let (Target::At { vendor, api_name, .. }, true) = (&target, is_promptfoo_id) {
                provider.speaks_messages = vendor.protocol == Protocol::Anthropic;
                if let Some(offering) = self.offering_at(vendor, api_name) {
                    add_defaults(&mut provider.config, &offering, config);
                }
            }
            let connection = self.connection(config, &target)?;
            self.connect(&mut provider, target, connection, spec)?;
        }
        let provider = Rc::new(provider);
        self.providers.insert(entry.raw().into(), provider.clone());
        Ok(provider)
    }

    pub(super) fn offering_at(&self, vendor: &Vendor, api_name: &str) -> Option<Rc<Offering>> {
        self.catalog.model(&format!("{}/{api_name}", vendor.name)).ok()?.offerings.first().cloned()
    }

    fn target(&self, id: &str, config: Node) -> Result<Target, String> {
        if self.catalog.models.contains_key(id) || self.catalog.route(id).is_some() {
            return Ok(Target::Listed(id.into()));
        }
        let (prefix, rest) = id.split_once([':', '/']).unwrap_or((id, ""));
        let is_promptfoo_id = id.get(prefix.len()..).is_some_and(|after| after.starts_with(':'));
        let preset = VENDOR_NAMES.iter().find(|(theirs, _)| *theirs == prefix).map(|(_, ours)| *ours);
        let vendor = self.catalog.vendors.get(prefix).or_else(|| self.catalog.vendors.get(preset?));
        let Some(vendor) = vendor.cloned() else {
            if is_promptfoo_id {
                let hint = suggestion(prefix, self.catalog.vendors.keys().map(String::as_str));
                return Err(format!("`{prefix}` providers are not supported{hint}"));
            }
            let unknown = self.catalog.model(id).err().filter(|_| self.options.gateway.is_none());
            return unknown.map_or_else(|| Ok(Target::Listed(id.into())), Err);
        };
        let (mode, model) = rest.split_once(':').unwrap_or((rest, ""));
        // Ollama's completion mode applies the model's chat template too.
        let has_mode =
            is_promptfoo_id && (MODES.contains(&mode) || (prefix, mode) == ("ollama", "completion"));
        if is_promptfoo_id && !has_mode && UNSUPPORTED_MODES.contains(&mode) {
            return Err(format!("`{prefix}:{mode}` providers are not supported"));
        }
        let named =
            Some(if has_mode { model } else { rest }).filter(|name| !name.is_empty()).map(String::from);
        let api_name = named.or_else(|| config.get("model").as_string());
        let api_name = api_name.ok_or_else(|| format!("name the model too, as in `{prefix}:MODEL`"))?;
        self.catalog.model(&format!("{}/{api_name}", vendor.name))?;
        let protocol = (has_mode && mode == "responses").then_some(Protocol::OpenAiResponses);
        Ok(Target::At { vendor, api_name, protocol })
    }
}

/// promptfoo's defaults, which its suites rely on. The catalog's names get none, as in production.
fn add_defaults(fields: &mut Members, offering: &Offering, config: Node) {
    let (protocol, capabilities) = (offering.vendor.protocol, &offering.capabilities);
    let reasons = capabilities.efforts.as_ref().is_some_and(|efforts| !efforts.is_empty());
    let thinks = fields.contains_key("thinking") || (reasons && protocol != Protocol::Anthropic);
    if thinks
        || config.get("omitDefaults").as_bool() == Some(true)
        || offering.vendor.name == "ollama"
        || !matches!(protocol, Protocol::OpenAiChat | Protocol::Anthropic)
    {
        return;
    }
    if capabilities.supports_sampling != Some(false) && !fields.contains_key("top_p") {
        fields.entry("temperature".into()).or_insert(Json::from_serialize(&0));
    }
    if !fields.contains_key("max_completion_tokens") {
        fields.entry("max_tokens".into()).or_insert(Json::from_serialize(&DEFAULT_MAX_TOKENS));
    }
}
