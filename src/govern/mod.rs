//! What a run may spend and which models may answer: cost, budgets, effort, refusals and audit.

mod attempt;
mod audit;
mod book;
mod chain;
mod cost;
mod effort;
mod ledger;
mod lint;
mod reservation;
mod telemetry;
mod vendor_options;

pub use attempt::Attempt;
pub use audit::{AdminAction, AdminEvent, AuditEvent, AuditKind};
pub use book::{Book, Journal, Lease, Scope, Spend};
pub use chain::{CREDIT_LIFETIME_MS, fallback_chain, is_unbilled};
pub use cost::cost_of;
pub use effort::{EffortGrant, EffortQuery, EffortReason, supported_effort};
pub use ledger::{BudgetStatus, Charge, Hold, LEASE_MS, Ledger, MemoryLedger, Share, Verdict};
pub use lint::reasoning_requests;
pub use reservation::{Demand, most_audio_seconds};
pub use telemetry::{Counters, Signal, SignalKind};
pub use vendor_options::expose_vendor_options;

/// Stands for a refusal that gave no category.
const UNSPECIFIED: &str = "unspecified";
