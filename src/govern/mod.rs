//! What a run may spend and which models may answer: cost, budgets, effort, refusals and audit.

mod allowance;
mod attempt;
mod audit;
mod book;
mod chain;
mod cost;
mod demand;
mod effort;
mod entry;
mod estimate;
mod ledger;
mod lint;
mod memory;
mod meter;
mod period;
mod prompt_cache;
mod telemetry;
mod totals;
mod vendor_options;
mod worst_case;

pub use allowance::Allowance;
pub use attempt::Attempt;
pub use audit::{AdminAction, AdminEvent, AuditEvent, AuditKind};
pub use book::Book;
pub use chain::{CREDIT_LIFETIME_MS, fallback_chain, is_unbilled};
pub use cost::{cost_of, cost_under, is_premium};
pub use demand::Demand;
pub use effort::{EffortGrant, EffortQuery, EffortReason, supported_effort};
pub use entry::{Account, Journal, Lease, Spend};
pub use estimate::{AUDIO_TOKENS_A_SECOND, Estimate, USUAL_AUDIO_BYTES_A_SECOND, likely_cost, media_usage};
pub use ledger::{Admission, BudgetStatus, Charge, Hold, LEASE_MS, Ledger, Share};
pub use lint::reasoning_requests;
pub use memory::{Backup, MemoryLedger};
pub use meter::{OutputMeter, SeenOutput};
pub use period::name_at as period_at;
pub use prompt_cache::{Fingerprint, PromptCaches};
pub use telemetry::{Counters, Signal, SignalKind};
pub use vendor_options::expose_vendor_options;
pub use worst_case::{WorstCase, most_audio_seconds};

/// Stands for a refusal that gave no category.
const UNSPECIFIED: &str = "unspecified";
