//! What a ledger stores: spend by account, and the leases of calls in flight.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use super::{Charge, Hold, Share};
use crate::chat::Money;

/// What one agent spent on one model in one period. Spend is booked by the day, whatever the budget's
/// period, so that the period can be edited. Past days are merged into their month.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Account {
    pub period: String,
    /// None in an account that only says how much of the others' spend was its agent's. The first stored
    /// format kept models and agents apart, and its agents' rows are read as these.
    pub model: Option<String>,
    pub agent: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub amount: Money,
    /// The part of `amount` that is an estimate.
    pub estimated: Money,
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub hold: Hold,
    /// The period in which it was reserved, and to which it is charged.
    pub period: String,
    pub expires_at: u64,
    /// It ran out and was charged in full. It is kept for a day, for a late settlement.
    pub lapsed: bool,
}

/// Is told of every change to a book, so that the book can be restored. None is a deletion.
pub trait Journal {
    fn lease(&self, id: &str, lease: Option<&Lease>);

    fn spend(&self, account: &Account, spend: Option<&Spend>);

    /// A day's account has been merged into its month. Both changes are told as well.
    fn merged(&self, _day: &Account, _spend: &Spend) {}
}

impl Lease {
    pub(super) fn in_full(&self) -> Spend {
        Spend { amount: self.hold.amount_usd, estimated: self.hold.amount_usd, tokens: self.hold.tokens }
    }

    pub(super) fn account(&self) -> Account {
        let Hold { model, agent_id, .. } = &self.hold;
        Account { period: self.period.clone(), model: Some(model.clone()), agent: agent_id.clone() }
    }
}

impl Share {
    pub fn add_spend(&mut self, spend: &Spend) {
        self.spent_usd += spend.amount;
        self.tokens = self.tokens.saturating_add(spend.tokens);
    }
}

impl From<Charge> for Spend {
    fn from(charge: Charge) -> Self {
        let estimated = if charge.estimated { charge.amount_usd } else { Money::ZERO };
        Self { amount: charge.amount_usd, estimated, tokens: charge.tokens }
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            amount: self.amount + other.amount,
            estimated: self.estimated + other.estimated,
            tokens: self.tokens.saturating_add(other.tokens),
        }
    }
}

impl Sub for Spend {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            amount: self.amount.saturating_sub(other.amount),
            estimated: self.estimated.saturating_sub(other.estimated),
            tokens: self.tokens.saturating_sub(other.tokens),
        }
    }
}
