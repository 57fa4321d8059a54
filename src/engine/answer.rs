//! What the call and check stages return, and the record stage turns into a result.

use std::rc::Rc;

use super::result::{MalformedToolCall, Output, RunResult};
use crate::chat::{Conversation, Error, Message, Parameters, Refusal, Reply, StopReason, ToolCall};
use crate::govern::EffortGrant;
use crate::json::{Json, Text};
use crate::output::{Repair, Violation};
use crate::record::{Step, ValidationAttempt};
use crate::wire::ThinkingStatus;

/// A failed run has an answer too: it says how far the run got.
#[derive(Default)]
pub struct Answer {
    pub error: Option<Error>,
    pub sent: Sent,
    pub content: Content,
    pub refusals: Refusals,
    pub validation: Validation,
    pub steps: Steps,
    /// For a parallel run, the arm whose result stands in for all of the above but the error.
    pub chosen_arm: Option<Box<RunResult>>,
    pub cached: Option<Box<CacheOrigin>>,
}

/// The run that got an answer which the cache has served again, and who gave it.
pub struct CacheOrigin {
    pub run_id: String,
    pub model: Option<String>,
    pub vendor: Option<String>,
}

/// The last request, as it was sent.
#[derive(Default)]
pub struct Sent {
    pub parameters: Option<Parameters>,
    /// Only when records keep content.
    pub messages: Option<Rc<Conversation>>,
    pub effort: Option<EffortGrant>,
    /// What was asked for and could not be sent, by name.
    pub dropped: Vec<String>,
    pub temperature_dropped: bool,
    pub thinking_status: Option<ThinkingStatus>,
    /// The sizes of a request that is not a chat.
    pub sizes: Option<Json>,
    /// A decision's state and questions.
    pub input: Option<Json>,
}

/// What the model gave. [`RunResult`] describes each field.
#[derive(Default)]
pub struct Content {
    pub text: Text,
    pub value: Option<Json>,
    pub tool_calls: Vec<ToolCall>,
    pub approval_requests: Vec<ToolCall>,
    pub malformed_tool_call: Option<MalformedToolCall>,
    pub message: Option<Message>,
    pub logprobs: Option<Json>,
    pub reported_model: Option<String>,
    pub stop_reason: Option<StopReason>,
    pub incomplete: bool,
    pub client_body: Option<Rc<String>>,
    pub output: Option<Rc<Output>>,
    pub reply: Option<Reply>,
}

/// Who refused, and who answered in the end.
#[derive(Default)]
pub struct Refusals {
    /// Set while the last response is a refusal.
    pub last: Option<Refusal>,
    pub categories: Vec<String>,
    pub served_model: Option<String>,
    pub served_by_fallback: bool,
}

#[derive(Default)]
pub struct Validation {
    pub attempts: Vec<ValidationAttempt>,
    /// Those of the last reply that was checked.
    pub errors: Vec<Violation>,
    pub repairs: Vec<Repair>,
}

/// Of a run that was given tools.
#[derive(Default)]
pub struct Steps {
    pub list: Vec<Step>,
    /// What the run added to the conversation.
    pub messages: Option<Vec<Message>>,
}

impl Answer {
    /// This answer, with what should be remembered of the step before it.
    pub fn after(mut self, earlier: Self) -> Self {
        self.sent.add_dropped(&earlier.sent.dropped);
        self.refusals.served_by_fallback |= earlier.refusals.served_by_fallback && self.error.is_none();
        self.refusals.categories.retain(|category| !earlier.refusals.categories.contains(category));
        self.refusals.categories.splice(0..0, earlier.refusals.categories);
        self.validation.attempts.splice(0..0, earlier.validation.attempts);
        self
    }

    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

impl Sent {
    pub fn add_dropped(&mut self, names: &[String]) {
        for name in names {
            if !self.dropped.contains(name) {
                self.dropped.push(name.clone());
            }
        }
    }
}

impl Validation {
    /// Notes one check of a reply.
    pub fn add(&mut self, errors: Vec<Violation>, repairs: Vec<Repair>) {
        let number = self.attempts.len() as u32 + 1;
        self.attempts.push(ValidationAttempt { number, valid: errors.is_empty(), errors: errors.clone() });
        self.errors = errors;
        self.repairs = repairs;
    }
}
