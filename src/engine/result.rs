//! What a run returns.

use std::ops::Deref;
use std::rc::Rc;

use serde::Serialize;

use crate::chat::{Message, Refusal, Reply, ToolCall};
use crate::json::{Json, Text};
use crate::output::Violation;
use crate::record::{RunRecord, Step, Summary};
use crate::wire::ThinkingStatus;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "RunResultFields"))]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub success: bool,
    #[serde(flatten)]
    pub summary: Rc<Summary>,
    /// What the model said, before any parsing.
    pub text: Text,
    /// The typed value. Absent when the output could not be parsed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "declarations", ts(optional))]
    pub value: Option<Json>,
    /// The model called tools that are the caller's to run or to approve, so there is no answer yet.
    pub paused: bool,
    /// The calls that are the caller's to run. A refused or failed reply has none.
    pub tool_calls: Vec<ToolCall>,
    /// The calls that wait for the caller's approval.
    pub approval_requests: Vec<ToolCall>,
    /// For a run that was given tools, each reply with what came of its calls.
    pub steps: Vec<Step>,
    /// What those steps added to the conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "declarations", ts(optional))]
    pub messages: Option<Vec<Message>>,
    /// Set when one call's arguments were not JSON, which voids all of that reply's calls.
    pub malformed_tool_call: Option<MalformedToolCall>,
    /// The reply as a message, reasoning and signatures included, to append to the conversation.
    pub message: Option<Message>,
    /// The model that gave the last response.
    pub served_model: Option<String>,
    pub refusal: Option<Refusal>,
    pub validation_errors: Vec<Violation>,
    pub temperature_dropped: bool,
    pub thinking_status: Option<ThinkingStatus>,
    pub thinking_applied: Option<bool>,
    pub logprobs: Option<Json>,
    /// A parallel run's other successes, best first.
    pub additional_results: Vec<RunResult>,
    /// Left out of the JSON, as it repeats the whole conversation: the host attaches it.
    #[serde(skip)]
    pub record: Rc<RunRecord>,
    /// The final records of every run below this one, parents first. The host attaches them.
    #[serde(skip)]
    pub child_records: Vec<Rc<RunRecord>>,
    /// For a proxied request that was not streamed, the reply in the client's protocol. A refusal has one too.
    #[serde(skip)]
    pub client_body: Option<Rc<String>>,
    /// Vectors or audio.
    #[serde(skip)]
    pub output: Option<Rc<Output>>,
    /// The last reply, for replaying into a stream.
    #[serde(skip)]
    pub(super) reply: Option<Reply>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct MalformedToolCall {
    pub name: String,
    pub error: String,
    /// With `exposeMalformedArgs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_arguments: Option<Text>,
}

/// What would be slow or lossy as JSON.
#[derive(Debug)]
pub enum Output {
    /// One vector after another.
    Vectors {
        dimensions: usize,
        numbers: Vec<f64>,
    },
    Bytes {
        mime_type: String,
        bytes: Vec<u8>,
    },
}

impl Deref for RunResult {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}
