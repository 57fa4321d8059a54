//! An error as an HTTP response: its status and its headers.

use crate::chat::{Error, ErrorClass};
use crate::engine::RunResult;

/// The code of a request that was refused or ended because the gateway is stopping.
pub(super) const SHUTTING_DOWN: &str = "shutting_down";

pub(super) struct ErrorResponse {
    pub status: u16,
    pub error: Error,
    /// The methods that the path takes, for a 405.
    allow: Option<String>,
}

impl ErrorResponse {
    /// A refusal of the gateway's own, before any run.
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        let class = match status {
            401 | 403 => ErrorClass::Authentication,
            429 => ErrorClass::RateLimit,
            500.. => ErrorClass::Unavailable,
            _ => ErrorClass::InvalidRequest,
        };
        Self { status, error: Error::new(class, message).with_code(code), allow: None }
    }

    pub fn wrong_method(allowed: &[&str]) -> Self {
        let allowed = allowed.join(", ");
        let message = format!("this route takes {allowed}");
        Self { allow: Some(allowed), ..Self::new(405, "method_not_allowed", message) }
    }

    pub fn no_route(path: &str) -> Self {
        let hint = match path {
            _ if path.starts_with("/v1/v1/") => {
                "; this client adds `/v1` itself, so take it off the base URL"
            }
            "/chat/completions" | "/responses" | "/models" => "; the base URL must end in `/v1`",
            _ => "",
        };
        Self::new(404, "not_found", format!("there is no route {path:.200}{hint}"))
    }

    #[cfg(feature = "server")]
    pub fn retry_after(mut self, ms: u64) -> Self {
        self.error.retry_after_ms = Some(ms);
        self
    }

    /// The response to a run that failed. It tells the client's SDK not to retry where that would multiply
    /// the calls that the run has already made, or repeat what cannot succeed.
    pub fn of_run(result: &RunResult) -> Self {
        let no_reply = || Error::new(ErrorClass::Server, "the run ended without a reply");
        let mut response = Self::from(result.error.clone().unwrap_or_else(no_reply));
        let calls = result.attempts.len() + result.child_records.len();
        let is_permanent = matches!(
            response.error.class,
            ErrorClass::Authentication | ErrorClass::NoCredit | ErrorClass::NoCredentials
        );
        if calls > 1 || is_permanent {
            response.error.should_retry = Some(false);
        }
        response
    }

    pub fn headers(&self) -> Vec<(&'static str, String)> {
        let mut headers = Vec::new();
        if self.error.should_retry == Some(false) {
            headers.push(("x-should-retry", "false".into()));
        }
        if let Some(ms) = self.error.retry_after_ms {
            headers
                .extend([("retry-after", ms.div_ceil(1000).to_string()), ("retry-after-ms", ms.to_string())]);
        }
        if self.status == 401 {
            headers.push(("www-authenticate", "Bearer".into()));
        }
        if let Some(methods) = &self.allow {
            headers.push(("allow", methods.clone()));
        }
        headers
    }
}

/// 401, 402 and 403 always speak of the client's own key and budget, never of ours at a provider.
impl From<Error> for ErrorResponse {
    fn from(error: Error) -> Self {
        use ErrorClass::*;
        let status = match (error.class, error.status, error.code.as_deref()) {
            (InvalidRequest, None, Some("model_not_found" | "prompt_not_found")) | (Model, Some(404), _) => {
                404
            }
            (_, None, Some("unsupported_by_protocol" | "unsupported_by_model")) => 400,
            (_, None, Some("vendor_setup" | "insecure_http")) => 502,
            (InvalidRequest | ContextLength | Unknown, Some(413), _) => 413,
            (InvalidRequest | ContextLength | VendorValidation, ..) => 400,
            (BudgetExceeded, _, Some("ledger_unreachable")) => 503,
            (BudgetExceeded, _, Some("budget_busy")) => 429,
            (BudgetExceeded, ..) => 402,
            (InvalidOutput | Refusal, ..) => 422,
            (RateLimit, ..) => 429,
            (Cancelled, _, Some(SHUTTING_DOWN)) => 503,
            (Cancelled, ..) => 499,
            (Unavailable, Some(403), _) => 502,
            (Unavailable | NoCredentials, ..) => 503,
            (Deadline, ..) => 504,
            (Network, ..) if error.bound.is_some() => 504,
            (Network | NoCredit | Authentication | Model | Server | Unknown, ..) => 502,
        };
        Self { status, error, allow: None }
    }
}

impl From<crate::json::Problem> for ErrorResponse {
    fn from(problem: crate::json::Problem) -> Self {
        Error::from(problem).into()
    }
}
