//! The library's default ledger.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Account, Admission, Book, BudgetStatus, Charge, Hold, Journal, Lease, Ledger, Spend};
use crate::catalog::Budget;
use crate::host::Answer;
use crate::json::{Problem, decode_str, encode};

#[derive(Default)]
pub struct MemoryLedger {
    books: RefCell<IndexMap<String, Book>>,
    backup: Option<Rc<dyn Backup>>,
}

/// Text by key, kept outside the engine's memory, which is lost when a wasm instance traps.
pub trait Backup {
    /// None deletes the key.
    fn set(&self, key: &str, value: Option<&str>);

    fn values(&self) -> Vec<String>;
}

/// A value of the backup.
#[derive(Serialize, Deserialize)]
struct Saved {
    budget: String,
    spend: Option<(Account, Spend)>,
    lease: Option<Lease>,
}

impl MemoryLedger {
    /// Goes on from what the backup holds, and keeps it up to date.
    pub fn restore(backup: Rc<dyn Backup>) -> Result<Self, Problem> {
        let mut saved = IndexMap::<String, (Vec<_>, Vec<_>)>::new();
        for value in backup.values() {
            let Saved { budget, spend, lease } = decode_str(&value)?;
            let (accounts, leases) = saved.entry(budget).or_default();
            accounts.extend(spend);
            // The calls in flight ended with the last ledger, so their leases have run out.
            leases.extend(lease.map(|lease| Lease { expires_at: 0, ..lease }));
        }
        let books = saved.into_iter().map(|(budget, (accounts, leases))| {
            let journal = BackupJournal { budget: budget.clone(), backup: backup.clone() };
            (budget, Book::restore(accounts, leases, Box::new(journal)))
        });
        Ok(Self { books: RefCell::new(books.collect()), backup: Some(backup) })
    }

    fn with<T: 'static>(&self, budget: &str, change: impl FnOnce(&mut Book) -> T) -> Answer<T> {
        let mut books = self.books.borrow_mut();
        let book = books.entry(budget.into()).or_insert_with(|| self.new_book(budget));
        Box::pin(std::future::ready(Ok(change(book))))
    }

    fn new_book(&self, budget: &str) -> Book {
        let Some(backup) = self.backup.clone() else { return Book::default() };
        Book::restore(Vec::new(), Vec::new(), Box::new(BackupJournal { budget: budget.into(), backup }))
    }
}

impl Ledger for MemoryLedger {
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Admission> {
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

struct BackupJournal {
    budget: String,
    backup: Rc<dyn Backup>,
}

impl BackupJournal {
    fn save(&self, key: &impl Serialize, spend: Option<(Account, Spend)>, lease: Option<Lease>) {
        let exists = spend.is_some() || lease.is_some();
        let value = exists.then(|| encode(&Saved { budget: self.budget.clone(), spend, lease }));
        self.backup.set(&encode(&(&self.budget, key)), value.as_deref());
    }
}

impl Journal for BackupJournal {
    fn lease(&self, id: &str, lease: Option<&Lease>) {
        self.save(&id, None, lease.cloned());
    }

    fn spend(&self, account: &Account, spend: Option<&Spend>) {
        self.save(account, spend.map(|spend| (account.clone(), *spend)), None);
    }
}
