//! The rules of one budget's ledger, without I/O. Every store keeps a [`Book`] and saves its changes.

use indexmap::{IndexMap, IndexSet};

use super::totals::{Balance, Totals};
use super::{Account, Admission, BudgetStatus, Charge, Hold, Journal, LEASE_MS, Lease, Share, Spend, period};
use crate::calendar::{self, DAY_MS};
use crate::catalog::{Budget, Period};

#[derive(Default)]
pub struct Book {
    accounts: IndexMap<Account, Spend>,
    leases: IndexMap<String, Lease>,
    /// Those of the period that was last asked about, kept up to date so that a reservation sums nothing.
    totals: Option<Totals>,
    /// No lease expires before this.
    next_expiry: u64,
    /// When past days are next merged into their months.
    next_merge: u64,
    journal: Option<Box<dyn Journal>>,
}

impl Book {
    pub fn restore(accounts: Vec<(Account, Spend)>, leases: Vec<Lease>, journal: Box<dyn Journal>) -> Self {
        Self {
            accounts: accounts.into_iter().collect(),
            leases: leases.into_iter().map(|lease| (lease.hold.id.clone(), lease)).collect(),
            journal: Some(journal),
            ..Self::default()
        }
    }

    /// A second reservation of one hold is granted, and changes nothing.
    pub fn reserve(&mut self, hold: &Hold, now_ms: u64) -> Admission {
        self.catch_up(now_ms);
        if self.leases.contains_key(&hold.id) {
            return Admission::GRANTED;
        }
        let admission = self.totals(hold.period, now_ms).admit(hold);
        if admission.granted {
            let period = calendar::day(now_ms);
            self.add_lease(Lease {
                hold: hold.clone(),
                period,
                expires_at: now_ms + LEASE_MS,
                lapsed: false,
            });
        }
        admission
    }

    pub fn renew(&mut self, id: &str, now_ms: u64) {
        let Some(lease) = self.leases.get_mut(id).filter(|lease| !lease.lapsed) else { return };
        lease.expires_at = now_ms + LEASE_MS;
        if let Some(journal) = &self.journal {
            journal.lease(id, Some(lease));
        }
    }

    /// A second settlement of one hold does nothing.
    pub fn settle(&mut self, id: &str, charge: Charge) {
        let Some(lease) = self.remove_lease(id) else { return };
        let already_charged = if lease.lapsed { lease.in_full() } else { Spend::default() };
        self.change_spend(lease.account(), |spent| spent - already_charged + charge.into());
    }

    pub fn status(&mut self, budget: &Budget, now_ms: u64) -> BudgetStatus {
        self.catch_up(now_ms);
        let Balance { spent, reserved } = self.totals(budget.period, now_ms).overall;
        let period = period::name_at(budget.period, now_ms);
        BudgetStatus {
            name: budget.name.clone(),
            period: budget.period,
            ceiling_usd: budget.ceiling,
            spent_usd: spent.amount,
            reserved_usd: reserved.amount,
            remaining_usd: budget.ceiling.saturating_sub(spent.amount + reserved.amount),
            estimated_usd: spent.estimated,
            resets_at: period::end_at(budget.period, now_ms),
            by_model: self.shares(&period, |account| account.model.as_ref()),
            by_agent: self.shares(&period, |account| account.agent.as_ref()),
        }
    }

    pub fn reset(&mut self, period: Period, now_ms: u64) {
        self.catch_up(now_ms);
        let period = period::name_at(period, now_ms);
        for account in self.accounts_where(|account| period::contains(&period, &account.period)) {
            self.change_spend(account, |_| Spend::default());
        }
        // Their charge is gone, so a late settlement would have nothing to replace.
        for id in self.leases_where(|lease| lease.lapsed && period::contains(&period, &lease.period)) {
            self.remove_lease(&id);
        }
    }

    /// Takes a lease as another copy of this book has it. None is a deletion.
    pub fn set_lease(&mut self, id: &str, lease: Option<Lease>) {
        self.remove_lease(id);
        if let Some(lease) = lease {
            self.add_lease(lease);
        }
    }

    /// Takes an account's spend as another copy of this book has it.
    pub fn set_spend(&mut self, account: Account, spend: Spend) {
        self.change_spend(account, |_| spend);
    }

    /// Does what has fallen due. A book has no timer, so each call that is told the time begins with this.
    fn catch_up(&mut self, now_ms: u64) {
        if now_ms >= self.next_expiry {
            self.expire_leases(now_ms);
        }
        if now_ms >= self.next_merge {
            self.merge_past_days(now_ms);
        }
    }

    /// Charges in full each hold whose holder has stopped renewing it.
    fn expire_leases(&mut self, now_ms: u64) {
        for id in self.leases_where(|lease| lease.expires_at <= now_ms) {
            if let Some(lease) = self.remove_lease(&id).filter(|lease| !lease.lapsed) {
                self.change_spend(lease.account(), |spent| spent + lease.in_full());
                self.add_lease(Lease { lapsed: true, expires_at: now_ms + DAY_MS, ..lease });
            }
        }
        self.next_expiry = self.leases.values().map(|lease| lease.expires_at).min().unwrap_or(u64::MAX);
    }

    /// Keeps the number of accounts small. Yesterday stays apart in case a clock steps back, and so does
    /// any day that a lease may still be charged to.
    fn merge_past_days(&mut self, now_ms: u64) {
        let yesterday = calendar::day(now_ms.saturating_sub(DAY_MS));
        let open: IndexSet<_> = self.leases.values().map(|lease| &lease.period).collect();
        let is_past_day = |day: &String| day != period::month_of(day) && *day < yesterday;
        for day in self.accounts_where(|it| is_past_day(&it.period) && !open.contains(&it.period)) {
            let month = Account { period: period::month_of(&day.period).into(), ..day.clone() };
            let moved = self.change_spend(day.clone(), |_| Spend::default());
            if let Some(journal) = &self.journal {
                journal.merged(&day, &moved);
            }
            self.change_spend(month, |spent| spent + moved);
        }
        self.next_merge = (now_ms / DAY_MS + 1) * DAY_MS;
    }

    fn totals(&mut self, period: Period, now_ms: u64) -> &Totals {
        let period = period::name_at(period, now_ms);
        self.totals.take_if(|totals| totals.period != period);
        self.totals.get_or_insert_with(|| {
            let mut totals = Totals::new(period);
            for (account, spend) in &self.accounts {
                totals.replace_spend(account, Spend::default(), *spend);
            }
            for lease in self.leases.values() {
                totals.add_lease(lease);
            }
            totals
        })
    }

    fn shares(&self, period: &str, name_of: fn(&Account) -> Option<&String>) -> IndexMap<String, Share> {
        let mut shares = IndexMap::<String, Share>::new();
        for (account, spend) in &self.accounts {
            if period::contains(period, &account.period)
                && let Some(name) = name_of(account)
            {
                shares.entry(name.clone()).or_default().add_spend(spend);
            }
        }
        shares
    }

    fn accounts_where(&self, wanted: impl Fn(&Account) -> bool) -> Vec<Account> {
        self.accounts.keys().filter(|account| wanted(account)).cloned().collect()
    }

    fn leases_where(&self, wanted: impl Fn(&Lease) -> bool) -> Vec<String> {
        self.leases.values().filter(|lease| wanted(lease)).map(|lease| lease.hold.id.clone()).collect()
    }

    fn add_lease(&mut self, lease: Lease) {
        self.next_expiry = self.next_expiry.min(lease.expires_at);
        if let Some(totals) = &mut self.totals {
            totals.add_lease(&lease);
        }
        if let Some(journal) = &self.journal {
            journal.lease(&lease.hold.id, Some(&lease));
        }
        self.leases.insert(lease.hold.id.clone(), lease);
    }

    fn remove_lease(&mut self, id: &str) -> Option<Lease> {
        let lease = self.leases.swap_remove(id)?;
        if let Some(totals) = &mut self.totals {
            totals.remove_lease(&lease);
        }
        if let Some(journal) = &self.journal {
            journal.lease(id, None);
        }
        Some(lease)
    }

    /// Returns what the account held before. An account with nothing in it is not kept.
    fn change_spend(&mut self, account: Account, change: impl FnOnce(Spend) -> Spend) -> Spend {
        let before = self.accounts.get(&account).copied().unwrap_or_default();
        let after = change(before);
        let is_empty = after == Spend::default();
        if let Some(totals) = &mut self.totals {
            totals.replace_spend(&account, before, after);
        }
        if after != before
            && let Some(journal) = &self.journal
        {
            journal.spend(&account, (!is_empty).then_some(&after));
        }
        if is_empty {
            self.accounts.swap_remove(&account);
        } else {
            self.accounts.insert(account, after);
        }
        before
    }
}
