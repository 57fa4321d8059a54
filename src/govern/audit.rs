//! The audit log's events. They hold no prompts and no credit tokens.

use serde::Serialize;

use super::Attempt;
use crate::chat::ErrorClass;

words! {
    pub enum AuditKind {
        Attempt = "model.attempt",
        Refusal = "model.refusal",
        Error = "model.error",
        BudgetDenied = "budget.denied",
    }
}

words! {
    pub enum AdminAction {
        KeyIssued = "key.issued",
        KeyChanged = "key.changed",
        KeyRevoked = "key.revoked",
        BudgetCreated = "budget.created",
        BudgetChanged = "budget.changed",
        BudgetDeleted = "budget.deleted",
        BudgetReset = "budget.reset",
    }
}

/// Something that was done with a gateway's admin key.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AdminEvent {
    #[serde(rename = "type")]
    pub action: AdminAction,
    /// Milliseconds since the Unix epoch.
    pub time: u64,
    /// The client whose key it concerns.
    pub agent_id: Option<String>,
    pub key_id: Option<String>,
    /// The budget that it concerns.
    pub budget: Option<String>,
    /// What was done, for people to read.
    pub detail: String,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AuditEvent {
    #[serde(rename = "type")]
    pub kind: AuditKind,
    /// Milliseconds since the Unix epoch.
    pub time: u64,
    pub run_id: String,
    pub agent_id: Option<String>,
    /// The provider's reason for a refusal.
    pub explanation: Option<String>,
    #[serde(flatten)]
    pub attempt: Attempt,
}

impl AuditEvent {
    pub fn new(attempt: &Attempt, run_id: &str, agent_id: Option<&str>, explanation: Option<String>) -> Self {
        let (refused, mut attempt) = (attempt.is_refusal(), attempt.clone());
        let kind = match &mut attempt.error {
            Some(error) if error.class == ErrorClass::BudgetExceeded => AuditKind::BudgetDenied,
            Some(error) => {
                // Providers quote the prompt in their messages.
                (error.message, error.body) = (error.class.to_string(), None);
                AuditKind::Error
            }
            None if refused => AuditKind::Refusal,
            None => AuditKind::Attempt,
        };
        let time = attempt.started_at + attempt.duration_ms;
        Self { kind, time, run_id: run_id.into(), agent_id: agent_id.map(Into::into), explanation, attempt }
    }
}
