//! The one error that callers see. Its class decides what the engine does next.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use crate::json::Problem;

words! {
    #[derive(Default)]
    pub enum ErrorClass {
        Cancelled = "cancelled",
        Deadline = "deadline",
        BudgetExceeded = "budget_exceeded",
        NoCredentials = "no_credentials",
        Network = "network",
        ContextLength = "context_length",
        NoCredit = "no_credit",
        RateLimit = "rate_limit",
        Authentication = "authentication",
        Model = "model",
        Unavailable = "unavailable",
        Server = "server",
        VendorValidation = "vendor_validation",
        InvalidRequest = "invalid_request",
        /// The model answered, but not with a value of the type or schema asked for.
        InvalidOutput = "invalid_output",
        /// Every model that was asked declined, so there is no value.
        Refusal = "refusal",
        #[default]
        Unknown = "unknown",
    }
}

words! {
    /// Which time limit ended a call.
    pub enum Bound {
        Timeout = "timeout",
        Idle = "idle",
        FirstContent = "first_content",
        Deadline = "deadline",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields, rename = "RunError"))]
#[serde(rename_all = "camelCase")]
pub struct ErrorDetails {
    pub class: ErrorClass,
    pub message: String,
    /// The provider's HTTP status, or the one that an error inside a 200 reply names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The provider's code, or ours for an error raised here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The request field that the provider blames.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    /// The budget that had no room for the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<String>,
    /// True when a proxy gave up on a call that the provider may have finished and billed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_be_billed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// The provider's `x-should-retry`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub should_retry: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<Bound>,
    /// The provider's reply, with `exposeErrorBody`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}

/// Boxed, so that a `Result` stays small.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "BoxedRunError"))]
pub struct Error(Box<ErrorDetails>);

impl Error {
    pub fn new(class: ErrorClass, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorDetails { class, message: message.into(), ..ErrorDetails::default() }))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::InvalidRequest, message)
    }

    pub fn cancelled() -> Self {
        Self::new(ErrorClass::Cancelled, "the run was cancelled")
    }

    pub fn with_code(mut self, code: &str) -> Self {
        self.code = Some(code.into());
        self
    }
}

impl Deref for Error {
    type Target = ErrorDetails;

    fn deref(&self) -> &ErrorDetails {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut ErrorDetails {
        &mut self.0
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::invalid(problem.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
