//! `fairlead check --live`: tries each candidate on a few small calls, with the user's own keys.
//!
//! The calls are ordinary runs, so they are fitted, priced and recorded as the user's own would be. They
//! test whether a provider takes our requests, and not how well its model answers.

use std::rc::Rc;
use std::task::Poll;

use futures_util::future::join_all;
use indexmap::IndexMap;
use serde::Serialize;

use super::instance::Engine;
use super::request::{Input, Request};
use super::result::RunResult;
use super::services::Context;
use super::stream::{Framing, Sink};
use crate::catalog::{Binding, Offering, Prompt, is_pattern};
use crate::chat::{Content, Error, ErrorClass, Message, ModelKind, Money, Part, Role, ToolCall};

const CANDIDATES_AT_ONCE: usize = 8;
const LONGEST_ANSWER: usize = 60;
/// Enough for a model that reasons first.
const MAX_TOKENS: u64 = 1024;

/// The keys of every request. One candidate answers, within a minute.
const COMMON: &str = r#""pinned":true,"transientRetries":0,"timeoutMs":60000"#;
const QUESTION: &str =
    r#""messages":[{"role":"user","content":"What is the capital of France? Answer in one word."}]"#;
/// An optional key, a bound and a list are what vendors' structured output differs on.
const SCHEMA: &str = r#""messages":[{"role":"user","content":"Name the capital of France and one sight in it, as JSON."}],
    "maxRetries":1,"outputSchema":{"type":"object","required":["city","sights"],"properties":{"city":{"type":"string"},
    "sights":{"type":"array","items":{"type":"string"},"maxItems":3},"river":{"type":"string"}}}"#;
const TOOLS: &str = r#""messages":[{"role":"user","content":"What is the weather in Paris? Use the tool."}],
    "tools":[{"name":"get_weather","description":"Gives the current weather in a city.",
    "parameters":{"type":"object","required":["city"],"properties":{"city":{"type":"string"}}}}]"#;
const EMBEDDING: &str = r#""input":["a boat","a ship"]"#;
const RERANK: &str = r#""query":"boats","documents":["a ship","a cat"]"#;

words! {
    #[cfg_attr(feature = "declarations", ts(rename = "LiveTrialName"))]
    pub enum TrialName {
        Text = "text",
        Stream = "stream",
        Tools = "tools",
        Schema = "schema",
        Embedding = "embedding",
        Rerank = "rerank",
    }
}

/// What one candidate made of its trials.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct LiveCheck {
    pub model: String,
    pub vendor: String,
    /// Why it was not called.
    pub skipped: Option<String>,
    pub trials: Vec<Trial>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "LiveTrial"))]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub name: TrialName,
    /// Null when it worked.
    pub error: Option<Error>,
    /// The start of the model's answer.
    pub answer: String,
    /// What was left out, changed, repaired or asked again on the way.
    pub adapted: Vec<String>,
    /// Null when the model has no price.
    pub cost_usd: Option<Money>,
    pub duration_ms: u64,
}

/// A candidate, with the first route or prompt that has it, whose keys and parameters it is tried with.
struct Subject {
    offering: Rc<Offering>,
    binding: Option<Rc<Binding>>,
    prompt: Option<Rc<Prompt>>,
}

impl Engine {
    /// Tries the named models at each of their vendors or, without any, every candidate and model of the catalog.
    pub async fn check_live(
        self: &Rc<Self>,
        context: Context,
        models: &[String],
    ) -> Result<Vec<LiveCheck>, Error> {
        let mut checks = Vec::new();
        for subjects in self.subjects(&context, models)?.chunks(CANDIDATES_AT_ONCE) {
            let checking =
                subjects.iter().map(|subject| Checker { engine: self, context: &context, subject }.check());
            checks.extend(join_all(checking).await);
        }
        Ok(checks)
    }

    fn subjects(self: &Rc<Self>, context: &Context, named: &[String]) -> Result<Vec<Subject>, Error> {
        let mut subjects = IndexMap::new();
        let mut add = |subject: Subject| {
            let Offering { model, vendor, .. } = &*subject.offering;
            subjects.entry([model, "\n", &vendor.name].concat()).or_insert(subject);
        };
        let mut models = Vec::new();
        for name in named {
            models.push(self.catalog.model(name).map_err(Error::invalid)?);
        }
        if named.is_empty() {
            models.extend(self.catalog.models.values().cloned());
            for prompt in self.catalog.prompts.values() {
                // `inspect` reports a prompt that has no candidates.
                let Ok((_, candidates)) = self.plan_candidates(prompt, context) else { continue };
                // A pattern names no model until a request fills it in.
                for candidate in candidates.into_iter().filter(|it| !is_pattern(&it.offering.model)) {
                    add(Subject {
                        offering: candidate.offering,
                        binding: candidate.binding,
                        prompt: Some(prompt.clone()),
                    });
                }
            }
        }
        for offering in models.iter().flat_map(|model| &model.offerings) {
            add(Subject { offering: offering.clone(), binding: None, prompt: None });
        }
        Ok(subjects.into_values().collect())
    }
}

struct Checker<'a> {
    engine: &'a Rc<Engine>,
    context: &'a Context,
    subject: &'a Subject,
}

impl Checker<'_> {
    async fn check(self) -> LiveCheck {
        let Offering { model, vendor, kind, .. } = &*self.subject.offering;
        let mut check = LiveCheck {
            model: model.clone(),
            vendor: vendor.name.clone(),
            skipped: None,
            trials: Vec::new(),
        };
        let names: &[_] = match kind {
            _ if vendor.script.is_some() => {
                return LiveCheck { skipped: Some("it is scripted".into()), ..check };
            }
            ModelKind::Chat => &[TrialName::Text, TrialName::Stream, TrialName::Tools, TrialName::Schema],
            ModelKind::Embedding => &[TrialName::Embedding],
            ModelKind::Rerank => &[TrialName::Rerank],
            _ => return LiveCheck { skipped: Some(format!("{kind} models are not tried")), ..check },
        };
        for name in names {
            let trial = self.trial(*name).await;
            let class = trial.error.as_ref().map(|error| error.class);
            if class == Some(ErrorClass::NoCredentials) {
                return LiveCheck { skipped: Some("it has no key".into()), ..check };
            }
            // After a plain call has failed, the others would only repeat its error.
            let is_unusable = class.is_some() && *name == TrialName::Text;
            check.trials.push(trial);
            if is_unusable {
                break;
            }
        }
        check
    }

    async fn trial(&self, name: TrialName) -> Trial {
        let mut trial = Trial {
            name,
            error: None,
            answer: String::new(),
            adapted: Vec::new(),
            cost_usd: Some(Money::ZERO),
            duration_ms: 0,
        };
        let outcome = match name {
            TrialName::Text => self.ask(&mut trial, None).await,
            TrialName::Stream => self.ask(&mut trial, Some(&mut Discard)).await,
            TrialName::Tools => self.use_tool(&mut trial).await,
            TrialName::Schema => self.run(SCHEMA, &mut trial).await.map(drop),
            TrialName::Embedding => self.run(EMBEDDING, &mut trial).await.map(drop),
            TrialName::Rerank => self.run(RERANK, &mut trial).await.map(drop),
        };
        Trial { error: outcome.err(), ..trial }
    }

    async fn ask(&self, trial: &mut Trial, sink: Option<&mut dyn Sink>) -> Result<(), Error> {
        let result = self.send(self.request(QUESTION)?, trial, sink).await?;
        if result.text.is_empty() {
            let reason = result.stop_reason.as_ref().map_or("none", |reason| reason.as_str());
            return Err(Error::new(
                ErrorClass::Model,
                format!("the answer is empty; its stop reason is {reason}"),
            ));
        }
        Ok(())
    }

    /// A whole loop: the model calls the tool, and is sent its own turn back with the result.
    async fn use_tool(&self, trial: &mut Trial) -> Result<(), Error> {
        let mut first = self.run(TOOLS, trial).await?;
        if first.tool_calls.is_empty() {
            first = self.run(&format!(r#"{TOOLS},"toolChoice":"required""#), trial).await?;
            if first.tool_calls.is_empty() {
                return Err(Error::new(
                    ErrorClass::Model,
                    "the model did not call the tool, even when required to",
                ));
            }
            trial.note("called the tool only when it was required to".into());
        }
        let result_of = |call: &ToolCall| {
            let content = vec![Part::text("Sunny, 21 degrees.")];
            Content::ToolResult { tool_call_id: call.id.clone(), content, is_error: false }.into()
        };
        let results = Message { role: Role::Tool, content: first.tool_calls.iter().map(result_of).collect() };
        let mut request = self.request(TOOLS)?;
        if let Input::Chat { conversation, .. } = &mut request.input {
            let messages = &mut Rc::make_mut(conversation).messages;
            messages.extend(first.message);
            messages.push(results);
        }
        self.send(request, trial, None).await.map(drop)
    }

    async fn run(&self, keys: &str, trial: &mut Trial) -> Result<RunResult, Error> {
        self.send(self.request(keys)?, trial, None).await
    }

    /// `keys` are a library request's, as JSON.
    fn request(&self, keys: &str) -> Result<Request, Error> {
        let Subject { offering, binding, prompt } = self.subject;
        let mut request = self.engine.read_kind_request(offering.kind, format!("{{{COMMON},{keys}}}"))?;
        let binding = Binding {
            model: offering.model.clone(),
            vendor: Some(offering.vendor.name.clone()),
            credentials: binding.as_ref().map_or_else(Vec::new, |binding| binding.credentials.clone()),
            ..Binding::default()
        };
        request.models = Some(vec![Rc::new(binding)]);
        if let Some(prompt) = prompt {
            request.options.provider.fill_from(&prompt.options.provider);
        }
        if offering.kind == ModelKind::Chat {
            let parameters = &mut request.options.parameters;
            parameters.max_tokens = Some(MAX_TOKENS);
            if let Some(binding) = &self.subject.binding {
                parameters.fill_from(&binding.model_parameters);
            }
            if let Some(prompt) = prompt {
                parameters.fill_from(&prompt.options.parameters);
            }
            // These were written for another answer.
            parameters.stop_sequences = None;
            parameters.response_format = None;
            parameters.model_specific_response_format = None;
        }
        Ok(request)
    }

    async fn send(
        &self,
        request: Request,
        trial: &mut Trial,
        sink: Option<&mut dyn Sink>,
    ) -> Result<RunResult, Error> {
        let result = self.engine.run(self.context.clone(), Ok(request), sink).await;
        trial.add(&result);
        match &result.error {
            Some(error) => Err(error.clone()),
            None => Ok(result),
        }
    }
}

impl Trial {
    fn add(&mut self, result: &RunResult) {
        self.duration_ms += result.duration_ms;
        if !result.attempts.is_empty() {
            let cost = if result.cost_incomplete { None } else { result.total_cost_usd };
            self.cost_usd = self.cost_usd.zip(cost).map(|(earlier, cost)| earlier + cost);
        }
        let text = result.text.decode();
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        self.answer = words.chars().take(LONGEST_ANSWER).collect();
        for name in &result.dropped {
            self.note(format!("left out {name}"));
        }
        for warning in &result.warnings {
            self.note(warning.clone());
        }
        for error in result
            .attempts
            .iter()
            .filter(|attempt| attempt.will_retry)
            .filter_map(|attempt| attempt.error.as_ref())
        {
            self.note(format!("sent again after: {}", error.message));
        }
        for repair in &result.repairs {
            self.note(format!("repaired the JSON ({repair})"));
        }
        if result.validation_attempts.len() > 1 {
            self.note("asked again after an invalid answer".into());
        }
    }

    fn note(&mut self, note: String) {
        if !self.adapted.contains(&note) {
            self.adapted.push(note);
        }
    }
}

/// The result has the streamed text too, so the events are not kept.
struct Discard;

impl Sink for Discard {
    fn framing(&self) -> Framing {
        Framing::JsonArray
    }

    fn write(&mut self, _chunk: &str) {}

    fn poll_ready(&mut self, _context: &mut std::task::Context) -> Poll<()> {
        Poll::Ready(())
    }
}
