//! One budget's object. It keeps a [`Book`] in memory, and writes the book's changes at each commit.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::error::{Result, StorageError};
use super::periods;
use super::sql::{Sql, values};
use crate::catalog::{Budget, Period};
use crate::chat::Money;
use crate::govern::{Account, Book, BudgetStatus, Charge, Hold, Journal, Lease, Spend};
use crate::json::{decode_str, encode};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reserve {
    pub hold: Hold,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Renew {
    pub hold_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settle {
    pub hold_id: String,
    pub charge: Charge,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetStatus {
    pub name: String,
    pub ceiling: Money,
    pub period: Period,
}

impl GetStatus {
    pub(super) fn run(&self, book: &mut Book, now_ms: u64) -> BudgetStatus {
        let budget = Budget {
            name: self.name.clone(),
            ceiling: self.ceiling,
            period: self.period,
            agent_tokens: None,
            strict: false,
            alert_at: Vec::new(),
        };
        book.status(&budget, now_ms)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reset {
    pub period: Period,
}

pub(super) struct StoredBook {
    pub book: Book,
    changes: Changes,
}

impl StoredBook {
    pub fn restore(sql: &dyn Sql) -> Result<Self> {
        let named = |name: &str| (!name.is_empty()).then(|| name.to_owned());
        let mut spend = Vec::new();
        for row in sql.query("SELECT period, model, agent, amount, estimated, tokens FROM spend", &[])? {
            let account = Account {
                period: row.text(0)?.into(),
                model: named(row.text(1)?),
                agent: named(row.text(2)?),
            };
            let spent = Spend {
                amount: Money(row.digits(3)?),
                estimated: Money(row.digits(4)?),
                tokens: row.digits(5)?,
            };
            spend.push((account, spent));
        }
        let mut leases = Vec::new();
        for row in sql.query("SELECT period, expires_at, lapsed, hold FROM leases", &[])? {
            leases.push(Lease {
                period: row.text(0)?.into(),
                expires_at: row.integer(1)?,
                lapsed: row.flag(2)?,
                hold: row.json(3)?,
            });
        }
        let changes = Changes::default();
        Ok(Self { book: Book::restore(spend, leases, Box::new(changes.clone())), changes })
    }

    pub fn write_changes(&self, sql: &dyn Sql) -> Result<()> {
        let Unwritten { leases, spend, merged_days } = self.changes.0.take();
        sql.leave_note(&|| encode(&Note::of(&leases, &spend)));
        write_leases(sql, &leases)?;
        write_spend(sql, &spend)?;
        periods::keep_days(sql, &merged_days)
    }

    pub fn reset(&mut self, sql: &dyn Sql, period: Period, now_ms: u64) -> Result<()> {
        self.book.reset(period, now_ms);
        // The book may just have merged days that are to be forgotten.
        periods::keep_days(sql, &std::mem::take(&mut self.changes.0.borrow_mut().merged_days))?;
        periods::forget_days(sql, period, now_ms)
    }

    /// Makes the changes that other replicas' books have made.
    pub fn follow(&mut self, notes: &[String]) -> Result<()> {
        for note in notes {
            let Note { leases, spend } = decode_str(note)?;
            for (id, lease) in leases {
                self.book.set_lease(&id, lease);
            }
            for (account, amount, estimated, tokens) in spend {
                let digits = |_| StorageError::Malformed("a note's amount is not digits".into());
                let money = |text: String| text.parse().map(Money).map_err(digits);
                self.book.set_spend(
                    account,
                    Spend { amount: money(amount)?, estimated: money(estimated)?, tokens },
                );
            }
        }
        // They are stored already.
        self.changes.0.take();
        Ok(())
    }
}

/// One commit's changes to a book. Amounts are digits, since a number of dollars would round them.
#[derive(Serialize, Deserialize)]
struct Note {
    leases: Vec<(String, Option<Lease>)>,
    /// With the amount, its estimated part and the tokens.
    spend: Vec<(Account, String, String, u64)>,
}

impl Note {
    fn of(leases: &IndexMap<String, Option<Lease>>, spend: &IndexMap<Account, Option<Spend>>) -> Self {
        let exact = |(account, spend): (&Account, &Option<Spend>)| {
            let Spend { amount, estimated, tokens } = spend.unwrap_or_default();
            (account.clone(), amount.0.to_string(), estimated.0.to_string(), tokens)
        };
        Self { leases: leases.clone().into_iter().collect(), spend: spend.iter().map(exact).collect() }
    }
}

fn write_leases(sql: &dyn Sql, changes: &IndexMap<String, Option<Lease>>) -> Result<()> {
    let mut changed = Vec::new();
    let mut deleted = Vec::new();
    for (id, lease) in changes {
        match lease {
            Some(lease) => {
                changed.push(values![id, &lease.period, lease.expires_at, lease.lapsed, encode(&lease.hold)]);
            }
            None => deleted.push(values![id]),
        }
    }
    sql.execute_rows(
        "INSERT INTO leases ROWS ON CONFLICT (id) DO UPDATE
        SET period = excluded.period, expires_at = excluded.expires_at, lapsed = excluded.lapsed, hold = excluded.hold",
        &changed,
    )?;
    match &deleted[..] {
        // For a list, SQLite makes a temporary table, which costs more than one deletion.
        [only] => sql.execute("DELETE FROM leases WHERE id = ?", only),
        several => sql.execute_rows("DELETE FROM leases WHERE id IN (ROWS)", several),
    }
}

fn write_spend(sql: &dyn Sql, changes: &IndexMap<Account, Option<Spend>>) -> Result<()> {
    let mut changed = Vec::new();
    let mut deleted = Vec::new();
    for (Account { period, model, agent }, spend) in changes {
        let model = model.as_deref().unwrap_or("");
        let agent = agent.as_deref().unwrap_or("");
        match spend {
            Some(Spend { amount, estimated, tokens }) => changed.push(values![
                period,
                model,
                agent,
                amount.0.to_string(),
                estimated.0.to_string(),
                tokens.to_string(),
            ]),
            None => deleted.push(values![period, model, agent]),
        }
    }
    sql.execute_rows(
        "INSERT INTO spend ROWS ON CONFLICT (period, model, agent) DO UPDATE
        SET amount = excluded.amount, estimated = excluded.estimated, tokens = excluded.tokens",
        &changed,
    )?;
    sql.execute_rows("DELETE FROM spend WHERE (period, model, agent) IN (ROWS)", &deleted)
}

/// What the book has changed since the last commit. None is a deletion.
#[derive(Default)]
struct Unwritten {
    leases: IndexMap<String, Option<Lease>>,
    spend: IndexMap<Account, Option<Spend>>,
    merged_days: Vec<(Account, Spend)>,
}

#[derive(Clone, Default)]
struct Changes(Rc<RefCell<Unwritten>>);

impl Journal for Changes {
    fn lease(&self, id: &str, lease: Option<&Lease>) {
        self.0.borrow_mut().leases.insert(id.into(), lease.cloned());
    }

    fn spend(&self, account: &Account, spend: Option<&Spend>) {
        self.0.borrow_mut().spend.insert(account.clone(), spend.copied());
    }

    fn merged(&self, day: &Account, spend: &Spend) {
        self.0.borrow_mut().merged_days.push((day.clone(), *spend));
    }
}
