//! Where budgets are kept.

use std::cell::RefCell;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Book;
use crate::catalog::{Budget, Period};
use crate::chat::Money;
use crate::host::Answer;

/// How long a reservation lasts unless it is renewed.
pub const LEASE_MS: u64 = 5 * 60 * 1000;

/// A claim on a budget for the most that one call can cost. It carries the budget's terms, so a ledger
/// needs no catalog.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields))]
pub struct Verdict {
    pub granted: bool,
    /// Why not, with the amounts.
    pub reason: Option<String>,
}

/// One model's or agent's part of a budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Verdict>;

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()>;

    fn settle(&self, hold: &Hold, charge: Charge, now_ms: u64) -> Answer<()>;

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus>;

    /// Forgets the current period's spend. Calls in flight stay reserved.
    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()>;
}

#[derive(Default)]
pub struct MemoryLedger(RefCell<IndexMap<String, Book>>);

impl MemoryLedger {
    fn with<T: 'static>(&self, budget: &str, change: impl FnOnce(&mut Book) -> T) -> Answer<T> {
        let outcome = change(self.0.borrow_mut().entry(budget.into()).or_default());
        Box::pin(std::future::ready(Ok(outcome)))
    }
}

impl Ledger for MemoryLedger {
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Verdict> {
        self.with(&hold.budget, |book| book.reserve(hold, now_ms))
    }

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()> {
        self.with(&hold.budget, |book| book.renew(&hold.id, now_ms))
    }

    fn settle(&self, hold: &Hold, charge: Charge, _now_ms: u64) -> Answer<()> {
        self.with(&hold.budget, |book| book.settle(&hold.id, charge))
    }

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus> {
        self.with(&budget.name, |book| book.status(budget, now_ms))
    }

    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()> {
        self.with(&budget.name, |book| book.reset(budget.period, now_ms))
    }
}
