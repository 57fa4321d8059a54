//! Asking a provider: always one pinned run of the engine, within the spending cap.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::Serialize;

use super::cap::Cap;
use super::suite::{Provider, Suite};
use super::summary::known_cost;
use super::values::{Members, parse, text_of, text_of_json};
use crate::catalog::files::{SourceFile, yaml_to_json};
use crate::catalog::{CredentialScope, Millis};
use crate::chat::{Error, ErrorClass, ModelKind, Money, Protocol, StopReason, Usage};
use crate::engine::{Context, Engine, Request, RunResult};
use crate::host::Answer;
use crate::json::{Document, Json, Kind, Node, Writer};
use crate::wire::ClientRequest;

/// Messages refuses a request without a limit.
const MESSAGES_MAX_TOKENS: u64 = 4096;

/// Runs JavaScript where there are no keys and no network.
pub trait Sandbox {
    /// Answers the text that the job's script evaluates to. Fails after the job's time.
    fn run(&self, job: SandboxJob) -> Answer<String>;
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SandboxJob {
    /// An expression that gives a string, or a promise of one.
    pub script: String,
    pub timeout_ms: u64,
    /// It runs none of the suite's code, so such jobs may share a realm.
    pub trusted: bool,
    /// It assigns nothing, so it runs as well in a shared realm whose built-ins are frozen.
    pub only_reads: bool,
}

/// What all the cells of one evaluation share.
pub struct Session<'a> {
    pub engine: &'a Rc<Engine>,
    pub suite: &'a Suite,
    pub context: Context,
    pub sandbox: Option<Rc<dyn Sandbox>>,
    pub cap: Option<Rc<Cap>>,
    pub is_capped: Cell<bool>,
}

/// Why there is no answer, or no grade.
pub enum Stop {
    /// The evaluation was cancelled or capped.
    Halted,
    Failed(String),
}

impl From<String> for Stop {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error.message.clone())
    }
}

#[derive(Clone, Default)]
pub struct Output {
    pub text: String,
    /// Scripts get it parsed, as they get tool calls and structured output from promptfoo.
    pub is_structured: bool,
}

impl From<&Json> for Output {
    fn from(value: &Json) -> Self {
        Self { text: text_of_json(value), is_structured: !value.raw().starts_with('"') }
    }
}

/// What a call took, whether or not it gave an answer.
#[derive(Default)]
pub struct Receipt {
    pub model: Option<String>,
    pub latency_ms: Option<u64>,
    pub cost: Option<Money>,
    pub usage: Option<Usage>,
    pub was_refused: bool,
    pub finish_reason: Option<String>,
    pub warnings: Vec<String>,
}

impl Receipt {
    /// Of an answer that no model gave.
    pub fn free() -> Self {
        Self { latency_ms: Some(0), cost: Some(Money::ZERO), ..Self::default() }
    }

    fn add(&mut self, result: &RunResult) {
        let Some(last) = result.attempts.last() else { return };
        let has_answer = result.success || result.refused;
        self.model.clone_from(&result.model);
        self.latency_ms = has_answer.then_some(last.duration_ms);
        self.cost = known_cost([self.cost, result.total_cost_usd]);
        self.usage = result.usage;
        self.was_refused = result.refused;
        self.warnings = result.dropped.iter().map(|name| format!("`{name}` could not be sent")).collect();
        self.finish_reason = result.stop_reason.as_ref().map(|reason| {
            String::from(match reason {
                StopReason::EndTurn | StopReason::StopSequence => "stop",
                StopReason::MaxTokens => "length",
                StopReason::ToolUse => "tool_calls",
                StopReason::Refusal => "content_filter",
                StopReason::Other(word) => word,
            })
        });
    }
}

impl Session<'_> {
    pub fn is_halted(&self) -> bool {
        self.context.cancellation.is_cancelled() || self.is_capped.get()
    }

    /// Sends a rendered prompt. `config` wins over the provider's.
    pub async fn ask(
        &self,
        provider: &Provider,
        prompt: &str,
        config: &Members,
        receipt: &mut Receipt,
    ) -> Result<Output, Stop> {
        if provider.model.is_none() {
            *receipt = Receipt::free();
            return Ok(Output { text: prompt.into(), is_structured: false });
        }
        let client = self.client_request(provider, prompt, config)?;
        let is_structured = client.body().get("response_format").get("type").is("json_schema");
        let result = self.run(provider, Request::proxied(Rc::new(client)), receipt).await?;
        Ok(self.output_of(&result, is_structured))
    }

    /// The request that a vendor's own client would send, so that a suite's fields arrive as written.
    pub fn client_request(
        &self,
        provider: &Provider,
        prompt: &str,
        config: &Members,
    ) -> Result<ClientRequest, Stop> {
        let mut body = Writer::default();
        body.object().field("model", provider.model.as_deref().unwrap_or(&provider.id));
        let own = provider.config.iter().filter(|(name, _)| !config.contains_key(*name));
        for (name, value) in own.chain(config) {
            body.field(name, value);
        }
        let has_limit = config.contains_key("max_tokens") || provider.config.contains_key("max_tokens");
        body.optional("max_tokens", (provider.speaks_messages && !has_limit).then_some(MESSAGES_MAX_TOKENS));
        match messages_in(prompt)? {
            Some(messages) => write_messages(messages.root(), provider.speaks_messages, &mut body),
            None => {
                body.key("messages").array().object().field("role", "user").field("content", prompt);
                body.end_object().end_array();
            }
        }
        let protocol = if provider.speaks_messages { Protocol::Anthropic } else { Protocol::OpenAiChat };
        Ok(ClientRequest::read(protocol, self.reveal(body.end_object()).into_bytes(), &|_| None)?)
    }

    /// A request of the library's own form, with its keys revealed.
    pub fn request(&self, kind: ModelKind, fields: &mut Writer) -> Result<Request, Error> {
        let json = self.reveal(fields);
        if kind == ModelKind::Chat {
            self.engine.read_request(json)
        } else {
            self.engine.read_kind_request(kind, json)
        }
    }

    fn reveal(&self, json: &mut Writer) -> String {
        self.suite.secrets.reveal_in_json(json.take(), &self.suite.in_content)
    }

    /// A refusal is an answer, to be graded as any other.
    pub async fn run(
        &self,
        provider: &Provider,
        mut request: Request,
        receipt: &mut Receipt,
    ) -> Result<RunResult, Stop> {
        request.model =
            Some(provider.model.clone().ok_or_else(|| "`echo` can only answer a written prompt".to_owned())?);
        request.details.pinned = Some(true);
        request.details.agent_budget = self.cap.as_ref().map(|cap| cap.budget.name.clone());
        let settings = &mut request.options.settings;
        settings.timeout_ms = self.suite.timeout_ms.map(Millis);
        (settings.rate_limit_retries, settings.transient_retries) =
            (provider.max_retries, provider.max_retries);
        request.details.api_keys = match &provider.own_key {
            Some((vendor, key)) => {
                settings.credential_scope = Some(CredentialScope::RuntimeOnly);
                Some(key.iter().map(|key| (vendor.clone(), key.clone())).collect::<IndexMap<_, _>>())
            }
            None => self.suite.api_keys.clone(),
        };
        loop {
            if self.context.cancellation.is_cancelled() {
                return Err(Stop::Halted);
            }
            let result = self.engine.run(self.context.clone(), Ok(request.clone()), None).await;
            receipt.add(&result);
            let Some(error) = &result.error else { return Ok(result) };
            match (error.class, &self.cap) {
                (ErrorClass::Refusal, _) => return Ok(result),
                (ErrorClass::Cancelled, _) => return Err(Stop::Halted),
                (_, Some(cap)) if Cap::refused(error) => {
                    if self.context.cancellation.or_cancelled(cap.wait_for_room()).await == Some(false) {
                        self.is_capped.set(true);
                        return Err(Stop::Halted);
                    }
                }
                _ => return Err(error.clone().into()),
            }
        }
    }

    pub fn output_of(&self, result: &RunResult, is_structured: bool) -> Output {
        let mut text = result.text.to_string();
        if !result.tool_calls.is_empty() {
            return self.struck(Output { text: tool_calls(result), is_structured: true });
        }
        if text.is_empty() {
            text.extend(result.refusal.as_ref().and_then(|refusal| refusal.explanation.as_deref()));
        }
        self.struck(match parse(&text).filter(|_| is_structured) {
            Some(json) => {
                Output { text: text_of(json.root()), is_structured: json.root().kind() != Kind::String }
            }
            None => Output { text, is_structured: false },
        })
    }

    /// Before grading, so that a key that a provider repeats goes to no grader either.
    pub fn struck(&self, mut output: Output) -> Output {
        self.suite.secrets.strike(&mut output.text);
        output
    }
}

/// The messages of a chat prompt, in JSON or YAML. None for a prompt that is plain text.
fn messages_in(prompt: &str) -> Result<Option<Document>, String> {
    let prompt = prompt.trim();
    if prompt.starts_with("- role:") {
        let json = yaml_to_json(&SourceFile { name: "the prompt".into(), text: prompt.into() });
        return json
            .map(|json| parse(&json))
            .map_err(|error| format!("the chat prompt is not YAML: {}", error.message));
    }
    let after_brackets = prompt.strip_prefix('[').and_then(|rest| rest.trim_start().strip_prefix('{'));
    if !after_brackets.is_some_and(|rest| rest.contains("\"role\"")) || !prompt.ends_with(']') {
        return Ok(None);
    }
    let advice = "write a variable inside quotes, or as `{{ name | dump }}`";
    Document::parse(prompt)
        .map(Some)
        .map_err(|why| format!("the chat prompt is not JSON once rendered ({why}); {advice}"))
}

/// Messages takes the system prompt beside the turns.
fn write_messages(messages: Node, lifts_system: bool, body: &mut Writer) {
    let is_lifted = |message: &Node| lifts_system && message.get("role").is("system");
    if messages.items().any(|message| is_lifted(&message)) {
        body.key("system").array();
        for content in messages.items().filter(is_lifted).map(|message| message.get("content")) {
            if content.kind() == Kind::String {
                body.object().field("type", "text").field("text", content).end_object();
            }
            content.items().fold(&mut *body, Writer::value);
        }
        body.end_array();
    }
    messages
        .items()
        .filter(|message| !is_lifted(message))
        .fold(body.key("messages").array(), Writer::value)
        .end_array();
}

/// In the form of Chat Completions, whatever the vendor: the list, or the message if it has text too.
fn tool_calls(result: &RunResult) -> String {
    let (mut out, has_text) = (Writer::default(), !result.text.is_empty());
    if has_text {
        out.object().field("role", "assistant").field("content", &result.text).key("tool_calls");
    }
    out.array();
    for call in &result.tool_calls {
        let arguments = call.arguments.clone().into_text().unwrap_or_else(|| call.arguments.raw().into());
        out.object().field("id", &call.id).field("type", "function").key("function").object();
        out.field("name", &call.name).field("arguments", arguments).end_object().end_object();
    }
    out.end_array();
    if has_text { out.end_object().take() } else { out.take() }
}
