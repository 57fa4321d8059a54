//! Where budgets are kept.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::catalog::{Budget, Period};
use crate::chat::Money;
use crate::host::Answer;

/// How long a reservation lasts unless it is renewed.
pub const LEASE_MS: u64 = 5 * 60 * 1000;

/// A claim on a budget for one call, or for more of its output. It carries the budget's terms, so a
/// ledger needs no catalog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    pub id: String,
    pub budget: String,
    pub ceiling_usd: Money,
    pub period: Period,
    /// The most tokens that one agent may use in a period.
    pub agent_tokens: Option<u64>,
    pub agent_id: Option<String>,
    pub model: String,
    pub amount_usd: Money,
    pub tokens: u64,
    /// The id of the call's first hold, when this one adds to it. That hold takes the call's whole charge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "declarations", ts(optional))]
    pub extends: Option<String>,
    /// What the call may soon ask for as well. New calls should leave it free, so that this one can finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "declarations", ts(optional))]
    pub headroom_usd: Option<Money>,
}

/// What a call turned out to cost. Zero releases the hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    pub amount_usd: Money,
    pub tokens: u64,
    pub estimated: bool,
}

/// A ledger's answer to a hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields, rename = "Verdict"))]
pub struct Admission {
    pub granted: bool,
    /// Why not, with the amounts.
    pub reason: Option<String>,
    /// Only the reservations of other calls keep this one out, so it is worth asking again.
    pub busy: Option<bool>,
}

impl Admission {
    pub const GRANTED: Self = Self { granted: true, reason: None, busy: None };
}

/// One model's or agent's part of a budget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "BudgetShare"))]
#[serde(rename_all = "camelCase")]
pub struct Share {
    pub spent_usd: Money,
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct BudgetStatus {
    pub name: String,
    pub period: Period,
    pub ceiling_usd: Money,
    pub spent_usd: Money,
    pub reserved_usd: Money,
    pub remaining_usd: Money,
    /// The part of `spentUsd` that is an estimate.
    pub estimated_usd: Money,
    /// When the period ends, in milliseconds since the Unix epoch.
    pub resets_at: Option<u64>,
    #[cfg_attr(feature = "declarations", ts(as = "std::collections::BTreeMap<String, Share>"))]
    pub by_model: IndexMap<String, Share>,
    #[cfg_attr(feature = "declarations", ts(as = "std::collections::BTreeMap<String, Share>"))]
    pub by_agent: IndexMap<String, Share>,
}

/// Each call is atomic and safe to repeat. A ledger with a clock of its own may ignore `now_ms`.
pub trait Ledger {
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Admission>;

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()>;

    fn settle(&self, hold: &Hold, charge: Charge, now_ms: u64) -> Answer<()>;

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus>;

    /// Forgets the current period's spend. Calls in flight stay reserved.
    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()>;
}
