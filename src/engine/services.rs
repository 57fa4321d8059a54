//! The parts of a run that a host may replace or watch.

use std::rc::Rc;

use serde::Serialize;

use super::cache_host::ResponseCache;
use super::driver::Driver;
use super::tool_host::ToolHost;
use crate::catalog::{Millis, Settings};
use crate::chat::{Error, Message};
use crate::govern::{AuditEvent, EffortGrant, EffortQuery, Ledger, Signal};
use crate::host::{AsyncHook, Cancellation, Hook, Host, ReplyMemory, Secret};
use crate::json::Json;
use crate::output::Violation;
use crate::prompt::User;
use crate::record::{Saves, Store};
use crate::select::{CandidateReport, CredentialQuery, Decision};

/// What one request runs with.
#[derive(Clone)]
pub struct Context {
    pub host: Host,
    pub services: Rc<Services>,
    pub cancellation: Cancellation,
    /// Called for the run and for each child run, before its first call.
    pub on_run_created: Option<Hook<RunInfo, ()>>,
    pub on_progress: Option<Hook<Progress, ()>>,
    /// The caller's own check of the typed value, such as a Zod schema. Its errors cause reruns too.
    pub validator: Option<AsyncHook<Json, Vec<Violation>>>,
    /// The code behind the request's tools.
    pub tools: Option<Rc<ToolHost>>,
}

impl Context {
    pub fn new(host: Host, services: Rc<Services>) -> Self {
        let cancellation = Cancellation::default();
        Self {
            host,
            services,
            cancellation,
            on_run_created: None,
            on_progress: None,
            validator: None,
            tools: None,
        }
    }
}

/// Everything is optional.
#[derive(Default)]
pub struct Services {
    /// Default: the engine's own, in memory.
    pub ledger: Option<Rc<dyn Ledger>>,
    pub store: Option<Rc<dyn Store>>,
    pub audit: Option<AsyncHook<AuditEvent, ()>>,
    pub telemetry: Option<Hook<Signal, ()>>,
    pub credentials: Option<AsyncHook<CredentialQuery, Option<Secret>>>,
    /// Answers an object of template variables.
    pub placeholders: Option<AsyncHook<RunInfo, Option<Json>>>,
    /// Answers settings that override a run's own, where failover reads them.
    pub failover_settings: Option<Hook<RunInfo, Settings>>,
    pub failover_decision: Option<Hook<FailoverQuery, Decision>>,
    pub failover_delay: Option<Hook<FailoverQuery, Millis>>,
    /// Answers indexes into the query's candidates, in the order to try; one left out is not tried.
    pub failover_order: Option<Hook<OrderQuery, Vec<usize>>>,
    pub effort: Option<Hook<EffortQuery, EffortGrant>>,
    /// Answers the messages to send after a change of model, in place of stripping their reasoning.
    pub thinking: Option<Hook<ThinkingQuery, Json>>,
    /// By the name that a vendor's `driver` gives.
    pub drivers: Vec<(String, Rc<dyn Driver>)>,
    pub reply_memory: Option<Rc<dyn ReplyMemory>>,
    /// Without one, the `cache` setting does nothing.
    pub response_cache: Option<Rc<dyn ResponseCache>>,
    /// Records then hold message text only where the catalog asks for it.
    pub is_gateway: bool,
    /// `saves.flush()` awaits every save, audit event and late settlement.
    pub saves: Saves,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RunInfo {
    pub run_id: String,
    pub parent_id: Option<String>,
    pub prompt: Option<String>,
    pub agent_id: Option<String>,
    pub user: Option<User>,
}

words! {
    pub enum ProgressStep {
        Selecting = "selecting",
        Rendering = "rendering",
        Calling = "calling",
        Waiting = "waiting",
        Validating = "validating",
        Parallel = "parallel",
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub run_id: String,
    pub step: ProgressStep,
    pub model: Option<String>,
    /// Attempts that have ended.
    pub attempts: u32,
    pub arms: Option<ArmCounts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct ArmCounts {
    pub total: u32,
    pub succeeded: u32,
    pub failed: u32,
    pub cancelled: u32,
}

/// A failed attempt, and what the engine means to do about it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct FailoverQuery {
    #[serde(flatten)]
    pub run: RunInfo,
    pub attempt: u32,
    pub model: String,
    pub vendor: String,
    pub error: Error,
    pub decision: Decision,
    pub delay_ms: u64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct OrderQuery {
    #[serde(flatten)]
    pub run: RunInfo,
    pub error: Error,
    /// The untried candidates, in the engine's order.
    pub candidates: Vec<CandidateReport>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct ThinkingQuery {
    #[serde(flatten)]
    pub run: RunInfo,
    pub from: String,
    pub to: String,
    pub messages: Vec<Message>,
}
