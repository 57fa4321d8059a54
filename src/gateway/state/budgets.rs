//! The budgets that were made through the admin routes. Their terms are kept with the keys that name them,
//! and their spend in a ledger like any other budget's.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::keys::{StoredKey, keys_with_budget};
use super::sql::{Sql, values};
use crate::catalog::BudgetSpec;
use crate::json::encode;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindBudget {
    pub name: String,
}

impl FindBudget {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<Option<BudgetSpec>> {
        find(sql, &self.name)
    }
}

fn find(sql: &dyn Sql, name: &str) -> Result<Option<BudgetSpec>> {
    let found = sql.first_row("SELECT body FROM budgets WHERE name = ?", &values![name])?;
    found.map(|row| row.json(0)).transpose()
}

/// Lists them all, in the order of their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListBudgets {}

impl ListBudgets {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<Vec<(String, BudgetSpec)>> {
        let rows = sql.query("SELECT name, body FROM budgets ORDER BY name", &[])?;
        rows.iter().map(|row| Ok((row.text(0)?.into(), row.json(1)?))).collect()
    }
}

/// Makes or replaces a budget, and returns the terms that it had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PutBudget {
    pub name: String,
    pub spec: BudgetSpec,
}

impl PutBudget {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<Option<BudgetSpec>> {
        let before = find(sql, &self.name)?;
        sql.execute(
            "INSERT INTO budgets (name, body) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET body = excluded.body",
            &values![&self.name, encode(&self.spec)],
        )?;
        Ok(before)
    }
}

/// Deletes a budget, unless a key that still works names it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteBudget {
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Deletion {
    Deleted(BudgetSpec),
    /// Some of the keys that name it.
    InUse(Vec<StoredKey>),
    Missing,
}

impl DeleteBudget {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Deletion> {
        const KEYS_NAMED: usize = 5;
        let Some(spec) = find(sql, &self.name)? else { return Ok(Deletion::Missing) };
        let keys = keys_with_budget(sql, &self.name, KEYS_NAMED, now_ms)?;
        if !keys.is_empty() {
            return Ok(Deletion::InUse(keys));
        }
        sql.execute("DELETE FROM budgets WHERE name = ?", &values![&self.name])?;
        Ok(Deletion::Deleted(spec))
    }
}
