//! One budget's arithmetic, shared by the ledger in memory and the durable one.

use indexmap::IndexMap;

use super::{BudgetStatus, Charge, Hold, LEASE_MS, Share, Verdict};
use crate::calendar::{self, DAY_MS};
use crate::catalog::{Budget, Period};
use crate::chat::Money;

/// What a line of spend is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Total,
    Model(String),
    Agent(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spend {
    pub amount: Money,
    pub estimated: Money,
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    pub hold: Hold,
    /// The period in which it was reserved, and to which it is charged.
    pub period: String,
    pub expires_at: u64,
    /// It ran out and was charged in full. It is kept for a day, for a late settlement.
    pub lapsed: bool,
}

/// Is told of every change, so that a book can be restored. None is a deletion.
pub trait Journal {
    fn lease(&self, id: &str, lease: Option<&Lease>);

    fn spend(&self, period: &str, scope: &Scope, spend: Option<&Spend>);
}

#[derive(Default)]
struct Line {
    spent: Spend,
    reserved: Spend,
}

#[derive(Default)]
pub struct Book {
    lines: IndexMap<(String, Scope), Line>,
    leases: IndexMap<String, Lease>,
    /// No lease expires before this.
    next_expiry: u64,
    journal: Option<Box<dyn Journal>>,
}

impl Book {
    pub fn restore(
        spend: Vec<(String, Scope, Spend)>,
        leases: Vec<Lease>,
        journal: Box<dyn Journal>,
    ) -> Self {
        let mut book = Self { journal: Some(journal), ..Self::default() };
        for (period, scope, spent) in spend {
            book.lines.entry((period, scope)).or_default().spent = spent;
        }
        for lease in leases {
            if !lease.lapsed {
                book.change_reserved(&lease, Spend::plus);
            }
            book.leases.insert(lease.hold.id.clone(), lease);
        }
        book
    }

    pub fn reserve(&mut self, hold: &Hold, now_ms: u64) -> Verdict {
        self.expire(now_ms);
        if !self.leases.contains_key(&hold.id) {
            let period = period_at(hold.period, now_ms).0;
            if let Some(reason) = self.objection(hold, &period) {
                return Verdict { granted: false, reason: Some(reason) };
            }
            let lease = Lease { hold: hold.clone(), period, expires_at: now_ms + LEASE_MS, lapsed: false };
            self.change_reserved(&lease, Spend::plus);
            self.keep(lease);
        }
        Verdict { granted: true, reason: None }
    }

    pub fn renew(&mut self, id: &str, now_ms: u64) {
        if let Some(lease) = self.leases.get(id).filter(|lease| !lease.lapsed) {
            self.keep(Lease { expires_at: now_ms + LEASE_MS, ..lease.clone() });
        }
    }

    /// A second settlement of one hold does nothing.
    pub fn settle(&mut self, id: &str, charge: Charge) {
        let Some(lease) = self.forget(id) else { return };
        let estimated = if charge.estimated { charge.amount_usd } else { Money::ZERO };
        let charge = Spend { amount: charge.amount_usd, estimated, tokens: charge.tokens };
        if lease.lapsed {
            self.change_spent(&lease, &|spent| spent.minus(lease.in_full()).plus(charge));
            return;
        }
        self.change_reserved(&lease, Spend::minus);
        if charge != Spend::default() {
            self.change_spent(&lease, &|spent| spent.plus(charge));
        }
    }

    pub fn status(&mut self, budget: &Budget, now_ms: u64) -> BudgetStatus {
        self.expire(now_ms);
        let (period, resets_at) = period_at(budget.period, now_ms);
        let (mut by_model, mut by_agent) = (IndexMap::new(), IndexMap::new());
        for ((_, scope), line) in self.lines.iter().filter(|((at, _), _)| *at == period) {
            let share = Share { spent_usd: line.spent.amount, tokens: line.spent.tokens };
            match scope {
                _ if line.spent == Spend::default() => None,
                Scope::Total => None,
                Scope::Model(model) => by_model.insert(model.clone(), share),
                Scope::Agent(agent) => by_agent.insert(agent.clone(), share),
            };
        }
        let (spent, reserved) = self.line(&period, Scope::Total);
        BudgetStatus {
            name: budget.name.clone(),
            period: budget.period,
            ceiling_usd: budget.ceiling,
            spent_usd: spent.amount,
            reserved_usd: reserved.amount,
            remaining_usd: budget.ceiling.saturating_sub(spent.amount + reserved.amount),
            estimated_usd: spent.estimated,
            resets_at,
            by_model,
            by_agent,
        }
    }

    pub fn reset(&mut self, period: Period, now_ms: u64) {
        self.expire(now_ms);
        let period = period_at(period, now_ms).0;
        for ((_, scope), line) in self.lines.iter_mut().filter(|((at, _), _)| *at == period) {
            line.spent = Spend::default();
            self.journal.iter().for_each(|journal| journal.spend(&period, scope, None));
        }
        // Their charge is gone, so a late settlement would have nothing to replace.
        for id in self.lease_ids(&|lease| lease.lapsed && lease.period == period) {
            self.forget(&id);
        }
    }

    /// Charges in full each hold whose holder has stopped renewing it.
    fn expire(&mut self, now_ms: u64) {
        if now_ms < self.next_expiry {
            return;
        }
        for id in self.lease_ids(&|lease| lease.expires_at <= now_ms) {
            if let Some(lease) = self.forget(&id).filter(|lease| !lease.lapsed) {
                self.change_reserved(&lease, Spend::minus);
                self.change_spent(&lease, &|spent| spent.plus(lease.in_full()));
                self.keep(Lease { lapsed: true, expires_at: now_ms + DAY_MS, ..lease });
            }
        }
        self.next_expiry = self.leases.values().map(|lease| lease.expires_at).min().unwrap_or(u64::MAX);
    }

    fn objection(&self, hold: &Hold, period: &str) -> Option<String> {
        let Hold { budget, ceiling_usd, amount_usd, tokens, .. } = hold;
        let (spent, reserved) = self.line(period, Scope::Total);
        if spent.amount + reserved.amount + *amount_usd > *ceiling_usd {
            return Some(format!(
                "budget `{budget}` cannot cover this call: it may cost {amount_usd}, and of {ceiling_usd}, {} is \
                 spent and {} reserved",
                spent.amount, reserved.amount
            ));
        }
        let (agent, allowed) = hold.agent_id.as_ref().zip(hold.agent_tokens)?;
        let (spent, reserved) = self.line(period, Scope::Agent(agent.clone()));
        let taken = spent.plus(reserved).tokens;
        (taken.saturating_add(*tokens) > allowed).then(|| {
            format!(
                "budget `{budget}` cannot cover this call: it may use {tokens} tokens, and `{agent}` has used or \
                 reserved {taken} of {allowed}"
            )
        })
    }

    /// What is spent, and what is reserved.
    fn line(&self, period: &str, scope: Scope) -> (Spend, Spend) {
        self.lines
            .get(&(period.to_owned(), scope))
            .map(|line| (line.spent, line.reserved))
            .unwrap_or_default()
    }

    fn lease_ids(&self, wanted: &dyn Fn(&Lease) -> bool) -> Vec<String> {
        self.leases.values().filter(|lease| wanted(lease)).map(|lease| lease.hold.id.clone()).collect()
    }

    fn keep(&mut self, lease: Lease) {
        self.next_expiry = self.next_expiry.min(lease.expires_at);
        self.journal.iter().for_each(|journal| journal.lease(&lease.hold.id, Some(&lease)));
        self.leases.insert(lease.hold.id.clone(), lease);
    }

    fn forget(&mut self, id: &str) -> Option<Lease> {
        let lease = self.leases.swap_remove(id)?;
        self.journal.iter().for_each(|journal| journal.lease(id, None));
        Some(lease)
    }

    fn change_reserved(&mut self, lease: &Lease, change: fn(Spend, Spend) -> Spend) {
        for scope in lease.scopes().filter(|scope| !matches!(scope, Scope::Model(_))) {
            let line = self.lines.entry((lease.period.clone(), scope)).or_default();
            line.reserved = change(line.reserved, lease.in_full());
        }
    }

    fn change_spent(&mut self, lease: &Lease, change: &dyn Fn(Spend) -> Spend) {
        for scope in lease.scopes() {
            let line = self.lines.entry((lease.period.clone(), scope.clone())).or_default();
            line.spent = change(line.spent);
            self.journal.iter().for_each(|journal| journal.spend(&lease.period, &scope, Some(&line.spent)));
        }
    }
}

impl Lease {
    fn in_full(&self) -> Spend {
        Spend { amount: self.hold.amount_usd, estimated: self.hold.amount_usd, tokens: self.hold.tokens }
    }

    fn scopes(&self) -> impl Iterator<Item = Scope> {
        let agent = self.hold.agent_id.clone().map(Scope::Agent);
        [Scope::Total, Scope::Model(self.hold.model.clone())].into_iter().chain(agent)
    }
}

impl Spend {
    fn plus(self, other: Self) -> Self {
        Self {
            amount: self.amount + other.amount,
            estimated: self.estimated + other.estimated,
            tokens: self.tokens.saturating_add(other.tokens),
        }
    }

    fn minus(self, other: Self) -> Self {
        Self {
            amount: self.amount.saturating_sub(other.amount),
            estimated: self.estimated.saturating_sub(other.estimated),
            tokens: self.tokens.saturating_sub(other.tokens),
        }
    }
}

/// The name of the period that holds `now_ms` (`total`, `2027-01`, `2027-01-02`), and when it ends.
fn period_at(period: Period, now_ms: u64) -> (String, Option<u64>) {
    let (mut name, today) = (calendar::day(now_ms), calendar::utc(now_ms));
    let after = |days: u8| Some((now_ms / DAY_MS + u64::from(days)) * DAY_MS);
    match period {
        Period::Total => ("total".into(), None),
        Period::Month => {
            name.truncate("2027-01".len());
            (name, after(today.month().length(today.year()) - today.day() + 1))
        }
        Period::Day => (name, after(1)),
    }
}
