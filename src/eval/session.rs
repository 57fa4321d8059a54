//! What all the cells of one evaluation share, and what a provider gives one of them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::cap::Cap;
use super::host::Endpoints;
use super::script::{Returned, Runner, Script, Signature};
use super::secrets::Secrets;
use super::template::Filters;
use super::values::{json_text, text_of};
use crate::chat::{Error, Money};
use crate::engine::{Context, Engine};
use crate::host::Secret;
use crate::json::{Json, Kind, Node};

/// What a suite sets for all of its cells.
pub struct Common {
    pub secrets: Secrets,
    /// The `env` that templates see.
    pub env: Json,
    /// The user's variables that prompts, cases and assertions read.
    pub in_content: IndexSet<String>,
    pub api_keys: Option<IndexMap<String, Secret>>,
    pub timeout_ms: Option<u64>,
    pub filters: Filters,
    /// Changes with the code that the suite's providers may run, and so voids their cached answers.
    pub code_digest: String,
}

pub struct Session<'a> {
    pub engine: &'a Rc<Engine>,
    pub common: &'a Common,
    pub context: Context,
    pub runner: Runner,
    pub endpoints: Option<Rc<dyn Endpoints>>,
    pub cache: Option<Cache>,
    pub cap: Option<Rc<Cap>>,
    pub is_capped: Cell<bool>,
    pub warnings: RefCell<IndexSet<String>>,
}

/// Why there is no answer, or no grade.
#[derive(Clone)]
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

impl From<&str> for Stop {
    fn from(reason: &str) -> Self {
        Self::Failed(reason.into())
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error.message.clone())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    pub text: String,
    /// The text is JSON, which scripts get parsed, as they get tool calls and structured output from promptfoo.
    pub is_structured: bool,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_structured: false }
    }

    pub fn of(value: Node) -> Self {
        Self { text: text_of(value), is_structured: value.kind() != Kind::String }
    }

    /// As scripts and templates see it.
    pub fn json(&self) -> Json {
        let parsed = if self.is_structured { Json::parse(self.text.as_str()).ok() } else { None };
        parsed.unwrap_or_else(|| json_text(&self.text))
    }
}

/// What a call took, whether or not it gave an answer.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub model: Option<String>,
    pub latency_ms: Option<u64>,
    pub cost: Option<Money>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub was_refused: bool,
    pub finish_reason: Option<String>,
    /// JSON that an application gave beside its output.
    pub metadata: Option<String>,
    /// Settings that could not be sent.
    pub dropped: Vec<String>,
    #[serde(skip)]
    pub was_cached: bool,
    #[serde(skip)]
    cache_key: Option<String>,
}

impl Receipt {
    /// Of an answer that no model gave.
    pub fn free() -> Self {
        Self { latency_ms: Some(0), cost: Some(Money::ZERO), ..Self::default() }
    }

    pub fn metadata_json(&self) -> Option<Json> {
        Json::parse(self.metadata.as_deref()?).ok()
    }
}

impl Session<'_> {
    pub fn is_halted(&self) -> bool {
        self.context.cancellation.is_cancelled() || self.is_capped.get()
    }

    pub fn now_ms(&self) -> u64 {
        self.context.host.clock.now_ms()
    }

    pub fn warn(&self, mut warning: String) {
        self.common.secrets.strike(&mut warning);
        self.warnings.borrow_mut().insert(warning);
    }

    /// The outcome of `work`, unless the evaluation is cancelled first.
    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, Stop> {
        Ok(self.context.cancellation.or_cancelled(work).await.ok_or(Stop::Halted)??)
    }

    pub async fn sleep(&self, ms: u64) {
        self.context.cancellation.or_cancelled(self.context.host.clock.sleep(ms)).await;
    }

    pub async fn run_script(
        &self,
        script: &Script,
        signature: Signature<'_>,
        data: &Json,
        arguments: Vec<Json>,
    ) -> Result<Returned, Stop> {
        self.unless_cancelled(self.runner.call(script, signature, data, arguments)).await
    }

    /// Exchanges the stand-ins in a request for their keys.
    pub fn reveal(&self, json: String) -> String {
        self.common.secrets.reveal_in_json(json, &self.common.in_content)
    }

    /// Before grading and caching, so that a key that a provider repeats goes no further.
    pub fn struck(&self, mut text: String) -> String {
        self.common.secrets.strike(&mut text);
        text
    }

    /// The cache's answer to a request, or else what `ask` gives, which is stored. `request` has everything
    /// that the answer depends on. A cache that fails costs a warning, and never the answer.
    pub async fn cached<T: Serialize + DeserializeOwned>(
        &self,
        request: &[&str],
        repeat: usize,
        receipt: &mut Receipt,
        ask: impl AsyncFnOnce(&mut Receipt) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let Some(cache) = &self.cache else { return ask(receipt).await };
        let key = cache.key(request, repeat);
        match cache.get::<(T, Receipt)>(&key, self.now_ms()).await {
            Ok(Some((answer, stored))) => {
                *receipt = Receipt { was_cached: true, cache_key: Some(key), ..stored };
                return Ok(answer);
            }
            Ok(None) => {}
            Err(why) => self.warn(format!("the cache could not be read: {why}")),
        }
        let answer = ask(receipt).await?;
        if let Err(why) = cache.set(&key, &(&answer, &*receipt), self.now_ms()).await {
            self.warn(format!("answers could not be cached: {why}"));
        }
        receipt.cache_key = Some(key);
        Ok(answer)
    }

    /// Takes an answer that turned out to be unusable out of the cache, so that the next run asks again.
    pub async fn forget(&self, receipt: &Receipt) {
        if let Some((cache, key)) = self.cache.as_ref().zip(receipt.cache_key.as_ref())
            && let Err(why) = cache.remove(key).await
        {
            self.warn(format!("answers could not be cached: {why}"));
        }
    }
}
