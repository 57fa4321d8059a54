//! The running totals of one period, and the rule that admits a hold against them.

use indexmap::IndexMap;

use super::{Account, Admission, Hold, Lease, Spend, period};
use crate::chat::Money;

#[derive(Clone, Copy, Default)]
pub(super) struct Balance {
    pub spent: Spend,
    pub reserved: Spend,
}

pub(super) struct Totals {
    pub period: String,
    pub overall: Balance,
    by_agent: IndexMap<String, Balance>,
    /// What the calls in flight ask new ones to leave free.
    headroom: Money,
}

impl Totals {
    pub fn new(period: String) -> Self {
        Self { period, overall: Balance::default(), by_agent: IndexMap::new(), headroom: Money::ZERO }
    }

    /// An account's spend has changed from `before` to `after`.
    pub fn replace_spend(&mut self, account: &Account, before: Spend, after: Spend) {
        self.update(account, |balance| balance.spent = balance.spent - before + after);
    }

    pub fn add_lease(&mut self, lease: &Lease) {
        if self.counts(lease) {
            self.headroom += lease.hold.headroom_usd.unwrap_or(Money::ZERO);
            self.update(&lease.account(), |balance| balance.reserved = balance.reserved + lease.in_full());
        }
    }

    pub fn remove_lease(&mut self, lease: &Lease) {
        if self.counts(lease) {
            self.headroom = self.headroom.saturating_sub(lease.hold.headroom_usd.unwrap_or(Money::ZERO));
            self.update(&lease.account(), |balance| balance.reserved = balance.reserved - lease.in_full());
        }
    }

    /// A hold that does not fit is `busy` if it would fit once the calls in flight had ended at no cost.
    pub fn admit(&self, hold: &Hold) -> Admission {
        let Hold { budget, ceiling_usd, amount_usd, tokens, .. } = hold;
        let spent = self.overall.spent.amount;
        let mut reserved = self.overall.reserved.amount;
        if hold.extends.is_none() {
            reserved += self.headroom;
        }
        let agent = hold.agent_id.as_ref().zip(hold.agent_tokens);
        let own = agent.and_then(|(agent, _)| self.by_agent.get(agent).copied()).unwrap_or_default();
        let taken = (own.spent + own.reserved).tokens;

        let fits_money = |gone: Money| gone + *amount_usd <= *ceiling_usd;
        let fits_tokens =
            |gone: u64| agent.is_none_or(|(_, allowed)| gone.saturating_add(*tokens) <= allowed);
        let why = match agent {
            _ if !fits_money(spent + reserved) => format!(
                "it may cost {amount_usd}, and of {ceiling_usd}, {spent} is spent and {reserved} reserved"
            ),
            Some((agent, allowed)) if !fits_tokens(taken) => {
                format!("it may use {tokens} tokens, and `{agent}` has used or reserved {taken} of {allowed}")
            }
            _ => return Admission::GRANTED,
        };
        let what = if hold.extends.is_some() { "more of this call" } else { "this call" };
        Admission {
            granted: false,
            reason: Some(format!("budget `{budget}` cannot cover {what}: {why}")),
            busy: Some(fits_money(spent) && fits_tokens(own.spent.tokens)),
        }
    }

    fn counts(&self, lease: &Lease) -> bool {
        !lease.lapsed && period::contains(&self.period, &lease.period)
    }

    fn update(&mut self, account: &Account, change: impl Fn(&mut Balance)) {
        if !period::contains(&self.period, &account.period) {
            return;
        }
        if account.model.is_some() {
            change(&mut self.overall);
        }
        if let Some(agent) = &account.agent {
            change(self.by_agent.entry(agent.clone()).or_default());
        }
    }
}
