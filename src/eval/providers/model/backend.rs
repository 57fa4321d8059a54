//! Asking a model: always one pinned run of the engine, within the spending cap.

use std::rc::Rc;

use indexmap::IndexMap;

use super::access::{Access, connect};
use super::connection::Connection;
use super::fields::{Dialect, RequestFields, known_settings, request_fields};
use super::reply::{add_to_receipt, output_of};
use super::request::{protocol_of, write_body};
use super::target::{Target, find_target, is_promptfoo_id, offering_at};
use crate::catalog::{CredentialScope, Millis, Offering};
use crate::chat::{Conversation, ErrorClass, ModelKind, Protocol};
use crate::engine::{Request, RunResult, kinds};
use crate::eval::cap::Cap;
use crate::eval::providers::config::Config;
use crate::eval::providers::provider::{Asking, Backend, Question, Spec};
use crate::eval::read::{Fault, Loaded, Loader, refuse_keys, refuse_misspelling};
use crate::eval::session::{Output, Receipt, Session, Stop};
use crate::eval::values::{Members, json_of, object, text_of_json};
use crate::json::{Json, Writer, encode};
use crate::wire::ClientRequest;

const DEFAULT_MAX_TOKENS: u64 = 1024;
/// They would run tools between turns, so leaving them out would change the answer.
const UNSUPPORTED: [&str; 2] = ["functionToolCallbacks", "mcp"];
const NOT_TO_PASS: [&str; 6] = ["model", "models", "messages", "input", "stream", "fallbacks"];
/// These refuse a request with a field that they do not know, and promptfoo sends them none.
const STRICT_VENDORS: [&str; 5] = ["openai", "azure", "anthropic", "gemini", "vertex"];

struct Model {
    access: Access,
    dialect: Dialect,
    config: Config,
    passes_unknown: bool,
    /// promptfoo's, which its suites rely on. The catalog's names get none, as in production.
    defaults: Members,
    /// `max_tokens` goes under that name, as from promptfoo, and not under the newer one that the engine prefers.
    keeps_max_tokens: bool,
    max_retries: Option<u32>,
    label: String,
}

pub fn read(loader: &mut Loader, spec: &Spec) -> Loaded<Box<dyn Backend>> {
    let written = spec.config;
    // First, so that a provider that is not supported is not reported as a setting that is not.
    let target = find_target(loader, spec.id, written).map_err(|why| Fault::at(spec.written_id, why))?;
    refuse_keys(written, &UNSUPPORTED)?;
    refuse_keys(written.get("passthrough").or(written.get("extra_body")), &NOT_TO_PASS)?;
    for (key, _) in written.members() {
        refuse_misspelling(key, known_settings().chain(Connection::KEYS))?;
    }
    let config = Config::read(loader, written, &|name| !Connection::KEYS.contains(&name))?;
    let (dialect, defaults, keeps_max_tokens) = match &target {
        Target::At { vendor, api_name, protocol } if is_promptfoo_id(spec.id) => {
            let offering = offering_at(loader.catalog, vendor, api_name);
            let is_plain_chat =
                vendor.protocol == Protocol::OpenAiChat && !reasons(api_name, offering.as_deref());
            let has_defaults = (vendor.protocol == Protocol::Anthropic
                || (is_plain_chat && vendor.name != "ollama"))
                && written.get("omitDefaults").as_bool() != Some(true);
            let defaults = if has_defaults { defaults_for(offering.as_deref()) } else { Members::new() };
            (dialect_of(protocol.unwrap_or(vendor.protocol), protocol.is_some()), defaults, is_plain_chat)
        }
        _ => (Dialect::Chat, Members::new(), false),
    };
    let is_strict =
        matches!(&target, Target::At { vendor, .. } if STRICT_VENDORS.contains(&vendor.name.as_str()));
    let connection = Connection::read(loader, written, &target)?;
    let access = connect(loader, spec, target, connection)?;
    let model = Model {
        access,
        dialect,
        config,
        passes_unknown: !is_strict,
        defaults,
        keeps_max_tokens,
        max_retries: written.get("maxRetries").optional()?,
        label: spec.label.into(),
    };
    let fields = model.fields(&model.config.fields).map_err(|why| Fault::at(written, why))?;
    for name in &fields.unsent {
        loader.warn(model.unsent_warning(name));
    }
    Ok(Box::new(model))
}

fn dialect_of(protocol: Protocol, is_named: bool) -> Dialect {
    match protocol {
        Protocol::Anthropic => Dialect::Messages,
        Protocol::Gemini => Dialect::Gemini,
        Protocol::OpenAiResponses if is_named => Dialect::Responses,
        _ => Dialect::Chat,
    }
}

/// By the catalog's facts, or else by its name, as promptfoo tells it.
fn reasons(api_name: &str, offering: Option<&Offering>) -> bool {
    let name = api_name.rsplit('/').next().unwrap_or(api_name);
    match offering.and_then(|offering| offering.capabilities.efforts.as_ref()) {
        Some(efforts) => !efforts.is_empty(),
        None => ["gpt-5", "gpt-6", "o1", "o3", "o4"].iter().any(|family| name.starts_with(family)),
    }
}

fn defaults_for(offering: Option<&Offering>) -> Members {
    let mut defaults = Members::new();
    if offering.is_none_or(|offering| offering.capabilities.supports_sampling != Some(false)) {
        defaults.insert("temperature".into(), json_of(&0));
    }
    defaults.insert("max_tokens".into(), json_of(&DEFAULT_MAX_TOKENS));
    defaults
}

impl Model {
    fn unsent_warning(&self, name: &str) -> String {
        format!("`{name}` is not sent to {}; under `passthrough`, any field is", self.label)
    }

    fn fields(&self, config: &Members) -> Result<RequestFields, String> {
        let mut fields = request_fields(config, self.dialect, self.passes_unknown)?;
        if let Some(name) = NOT_TO_PASS.into_iter().find(|name| fields.body.contains_key(*name)) {
            return Err(format!("the setting `{name}` is not supported here"));
        }
        if let (Some(name), None) = (fields.native.keys().next(), &self.access.vendor) {
            return Err(format!("Gemini's own `{name}` cannot be sent through a gateway"));
        }
        let defaults = request_fields(&self.defaults, self.dialect, false)?.body;
        for (name, value) in defaults {
            let is_overruled = |other: &str| fields.body.contains_key(other);
            let rival = match name.as_str() {
                "temperature" if self.dialect == Dialect::Messages => "top_p",
                "temperature" => "reasoning_effort",
                _ => "max_completion_tokens",
            };
            if !is_overruled("thinking") && !is_overruled(rival) {
                fields.body.entry(name).or_insert(value);
            }
        }
        Ok(fields)
    }

    fn client_request(
        &self,
        session: &Session,
        fields: &RequestFields,
        prompt: &str,
    ) -> Result<ClientRequest, Stop> {
        let body = session.reveal(write_body(self.dialect, &self.access.model, &fields.body, prompt)?);
        Ok(ClientRequest::read(protocol_of(self.dialect), body.into_bytes(), &|_| None)?)
    }

    fn request(
        &self,
        session: &Session,
        question: &Question,
        fields: &RequestFields,
    ) -> Result<Request, Stop> {
        let mut own = Writer::default();
        match question.stored {
            Some(name) => own.object().field("prompt", name).field("data", json_of(question.vars)),
            None => own.object().field("state", question.prompt),
        };
        let own = session.reveal(own.optional("questions", question.questions).end_object().take());
        let mut request = match (question.stored, question.questions) {
            (_, Some(_)) => return Ok(session.engine.read_kind_request(ModelKind::Decision, own)?),
            (None, None) => {
                Request::proxied(Rc::new(self.client_request(session, fields, question.prompt)?))
            }
            (Some(_), None) => {
                let mut request = session.engine.read_request(own)?;
                if !fields.body.is_empty() {
                    let client = self.client_request(session, fields, ".")?;
                    request.options.parameters = client.parameters.clone();
                    request.input =
                        Conversation { messages: Vec::new(), ..(*client.conversation()?).clone() }.into();
                }
                request
            }
        };
        if self.keeps_max_tokens && fields.body.contains_key("max_tokens") {
            request.options.provider.legacy_max_tokens = Some(true);
        }
        if !fields.native.is_empty()
            && let Some(vendor) = &self.access.vendor
        {
            let native =
                Json::parse(session.reveal(encode(&fields.native))).map_err(|why| why.to_string())?;
            request.options.parameters.vendor_options = Some(IndexMap::from([(vendor.clone(), native)]));
        }
        Ok(request)
    }

    /// A refusal is an answer, to be graded as any other.
    async fn run(
        &self,
        session: &Session<'_>,
        mut request: Request,
        receipt: &mut Receipt,
    ) -> Result<RunResult, Stop> {
        request.model = Some(self.access.model.clone());
        request.details.pinned = Some(true);
        request.details.agent_budget = session.cap.as_ref().map(|cap| cap.budget.name.clone());
        let settings = &mut request.options.settings;
        settings.timeout_ms = session.common.timeout_ms.map(Millis);
        settings.rate_limit_retries = self.max_retries;
        settings.transient_retries = self.max_retries;
        request.details.api_keys = match &self.access.own_key {
            Some((vendor, key)) => {
                settings.credential_scope = Some(CredentialScope::RuntimeOnly);
                Some(key.iter().map(|key| (vendor.clone(), key.clone())).collect())
            }
            None => session.common.api_keys.clone(),
        };
        let cancellation = &session.context.cancellation;
        while !cancellation.is_cancelled() {
            let result = session.engine.run(session.context.clone(), Ok(request.clone()), None).await;
            add_to_receipt(&result, receipt);
            let Some(error) = &result.error else { return Ok(result) };
            match (error.class, &session.cap) {
                (ErrorClass::Refusal, _) => return Ok(result),
                (ErrorClass::Cancelled, _) => break,
                (_, Some(cap)) if Cap::refused(error) => {
                    if cancellation.or_cancelled(cap.wait_for_room()).await == Some(false) {
                        session.is_capped.set(true);
                        break;
                    }
                }
                _ => return Err(error.clone().into()),
            }
        }
        Err(Stop::Halted)
    }

    async fn cached<T: serde::Serialize + serde::de::DeserializeOwned>(
        &self,
        session: &Session<'_>,
        asked: impl FnOnce() -> String,
        repeat: usize,
        receipt: &mut Receipt,
        ask: impl AsyncFnOnce(&mut Receipt) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        match &self.access.identity {
            Some(identity) if session.cache.is_some() => {
                session.cached(&[identity, &asked()], repeat, receipt, ask).await
            }
            _ => ask(receipt).await,
        }
    }
}

impl Backend for Model {
    fn answer<'a>(
        &'a self,
        session: &'a Session,
        question: &'a Question,
        receipt: &'a mut Receipt,
    ) -> Asking<'a, Output> {
        Box::pin(async move {
            let mut config = question.config.clone();
            // A small model in a page keeps to a verdict's form only when it is held to it.
            if self.access.is_driver
                && let Some(schema) = question.verdict_schema
            {
                let schema = Json::parse(schema).map_err(|why| why.to_string())?;
                let named = object([("name", &"verdict"), ("schema", &schema)]);
                config
                    .entry("response_format".into())
                    .or_insert(object([("type", &"json_schema"), ("json_schema", &named)]));
            }
            let fields = self.fields(&config)?;
            for name in &fields.unsent {
                session.warn(self.unsent_warning(name));
            }
            let ask = async |receipt: &mut Receipt| {
                let result = self.run(session, self.request(session, question, &fields)?, receipt).await?;
                let is_typed = question.stored.is_some() || question.questions.is_some();
                let output = match &result.value {
                    // What production would use: the typed value, as text, so that scripts can parse it as usual.
                    Some(value) if is_typed && result.tool_calls.is_empty() => {
                        Output { text: text_of_json(value), is_structured: question.questions.is_some() }
                    }
                    _ => output_of(&result, self.dialect, &fields),
                };
                Ok(Output { text: session.struck(output.text), ..output })
            };
            let asked = || {
                encode(&(question.prompt, question.stored, question.questions, &fields.body, &fields.native))
            };
            self.cached(session, asked, question.repeat, receipt, ask).await
        })
    }

    fn embed<'a>(
        &'a self,
        session: &'a Session,
        texts: &'a [&'a str],
        receipt: &'a mut Receipt,
    ) -> Asking<'a, Vec<Vec<f64>>> {
        Box::pin(async move {
            let input = object([("input", &texts)]);
            let ask = async |receipt: &mut Receipt| {
                let request = session
                    .engine
                    .read_kind_request(ModelKind::Embedding, session.reveal(input.raw().into()))?;
                match self.run(session, request, receipt).await?.output.as_deref() {
                    Some(kinds::Output::Vectors { dimensions, numbers }) => {
                        Ok(numbers.chunks_exact((*dimensions).max(1)).map(<[f64]>::to_vec).collect())
                    }
                    _ => Err(format!("{} gave no vectors", self.label).into()),
                }
            };
            self.cached(session, || input.raw().into(), 0, receipt, ask).await
        })
    }

    fn config(&self) -> Option<&Config> {
        Some(&self.config)
    }

    fn decides(&self) -> bool {
        true
    }
}
