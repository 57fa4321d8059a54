//! A host's own way of calling a model, in place of HTTP.

use std::task::{Context, Poll};

use serde::{Deserialize, Serialize};

use crate::chat::{
    Delta, Error, ErrorClass, Finish, Message, Metering, ModelKind, Money, Parameters, Refusal, StopReason,
    Tool, ToolChoice, Usage,
};
use crate::json::{Json, Text};
use crate::wire::classify;

pub trait Driver {
    /// Dropping the reply aborts the call.
    fn call(&self, call: &DriverCall) -> Box<dyn DriverReply>;
}

pub trait DriverReply {
    /// None after the last event. A reply that gave no stop reason counts as cut.
    fn poll_event(&mut self, context: &mut Context) -> Poll<Option<Result<DriverEvent, DriverFailure>>>;
}

/// Holds a key, so it has no `Debug`.
#[derive(Clone, Default, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct DriverCall {
    pub kind: ModelKind,
    pub run_id: String,
    pub agent_id: Option<String>,
    pub model: String,
    pub vendor: String,
    pub api_name: String,
    pub api_key: Option<String>,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub tool_choice: Option<ToolChoice>,
    pub parameters: Parameters,
    /// The JSON Schema that the answer should follow.
    pub schema: Option<Json>,
    pub stream: bool,
    /// The input of a kind other than chat.
    pub input: Option<Json>,
}

/// A piece of a driver's answer. One event may hold all of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct DriverEvent {
    pub reasoning: Option<Text>,
    pub text: Option<Text>,
    pub tool_calls: Option<Vec<DriverToolCall>>,
    /// The output of a kind other than chat.
    pub output: Option<Json>,
    #[cfg_attr(feature = "declarations", ts(type = "Partial<Usage>", optional))]
    pub usage: Option<Usage>,
    pub cost_usd: Option<Money>,
    /// The provider's name for the model that answered.
    pub model: Option<String>,
    /// Says that the answer is whole. Without it, the reply counts as cut.
    pub stop_reason: Option<String>,
    pub refusal_category: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct DriverToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Json,
}

/// What a driver threw. Without a class, it is classified as a provider's error would be.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct DriverFailure {
    pub message: String,
    pub class: Option<ErrorClass>,
    pub status: Option<u16>,
    pub code: Option<String>,
    pub retry_after_ms: Option<u64>,
}

impl From<DriverFailure> for Error {
    fn from(DriverFailure { message, class, status, code, retry_after_ms }: DriverFailure) -> Self {
        let mut error =
            Self::new(class.unwrap_or_else(|| classify(status, code.as_deref(), &message)), message);
        error.status = status;
        error.code = code;
        error.retry_after_ms = retry_after_ms;
        error
    }
}

/// Turns a driver's events into the deltas that a provider's stream would give.
#[derive(Default)]
pub(super) struct DriverDeltas {
    calls: usize,
    metering: Metering,
    pub finished: bool,
}

impl DriverDeltas {
    pub fn read(&mut self, event: DriverEvent, emit: &mut dyn FnMut(Delta)) {
        if event.model.is_some() {
            emit(Delta::Start { id: None, model: event.model });
        }
        if let Some(reasoning) = event.reasoning.filter(|text| !text.is_empty()) {
            emit(Delta::Reasoning(reasoning));
        }
        if let Some(text) = event.text.filter(|text| !text.is_empty()) {
            emit(Delta::Text(text));
        }
        for DriverToolCall { id, name, arguments } in event.tool_calls.into_iter().flatten() {
            emit(Delta::ToolCall { index: self.calls, id, name });
            let text = arguments.clone().into_text().unwrap_or_else(|| arguments.raw().into());
            emit(Delta::ToolArguments { index: self.calls, text });
            self.calls += 1;
        }
        if event.usage.is_some() || event.cost_usd.is_some() {
            self.metering.usage = event.usage.or(self.metering.usage);
            self.metering.cost = event.cost_usd.or(self.metering.cost);
            emit(Delta::Metering(Box::new(self.metering.clone())));
        }
        if let Some(reason) = event.stop_reason.as_deref().map(StopReason::parse) {
            let category = event.refusal_category;
            let refusal = (reason == StopReason::Refusal).then(|| Refusal { category, ..Refusal::default() });
            emit(Delta::Finish(Box::new(Finish { reason, stop_sequence: None, refusal })));
            self.finished = true;
        }
    }
}
