//! Issued keys, in one object. It is told only their hashes.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::sql::{Sql, Value, values};
use crate::catalog::BudgetSpec;
use crate::chat::Effort;
use crate::json::encode;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct StoredKey {
    pub id: String,
    /// The client's name, and so its agent id. Several keys may share one.
    pub name: String,
    /// The key's last four characters.
    pub hint: String,
    pub budget: Option<String>,
    /// A budget for this key alone, charged as well as `budget`. Its name is the key's id.
    pub own_budget: Option<BudgetSpec>,
    /// The only routes, prompts and models that it may name. Null allows all.
    pub routes: Option<Vec<String>>,
    pub effort_ceiling: Option<Effort>,
    pub requests_per_minute: Option<u32>,
    pub tokens_per_minute: Option<u32>,
    pub max_concurrent: Option<u32>,
    /// Milliseconds since the Unix epoch, like the two below.
    pub created_at: u64,
    pub expires_at: Option<u64>,
    pub revoked_at: Option<u64>,
}

impl StoredKey {
    pub fn changed(mut self, changes: Vec<KeyChange>, now_ms: u64) -> Self {
        for change in changes {
            match change {
                KeyChange::Name(name) => self.name = name,
                KeyChange::Budget(budget) => self.budget = budget,
                KeyChange::OwnBudget(spec) => self.own_budget = spec,
                KeyChange::Routes(routes) => self.routes = routes,
                KeyChange::EffortCeiling(effort) => self.effort_ceiling = effort,
                KeyChange::RequestsPerMinute(limit) => self.requests_per_minute = limit,
                KeyChange::TokensPerMinute(limit) => self.tokens_per_minute = limit,
                KeyChange::MaxConcurrent(limit) => self.max_concurrent = limit,
                KeyChange::ExpiresAt(at_ms) => self.expires_at = at_ms,
                KeyChange::Revoke => self.revoked_at = self.revoked_at.or(Some(now_ms)),
            }
        }
        self
    }
}

fn select(sql: &dyn Sql, condition: &str, parameters: &[Value]) -> Result<Vec<StoredKey>> {
    let rows = sql.query(&format!("SELECT body FROM keys WHERE {condition}"), parameters)?;
    rows.iter().map(|row| row.json(0)).collect()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddKey {
    pub key: StoredKey,
    pub hash: String,
}

impl AddKey {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<()> {
        let row = values![&self.key.id, &self.hash, encode(&self.key)];
        sql.execute("INSERT INTO keys VALUES (?, ?, ?) ON CONFLICT DO NOTHING", &row)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FindKey {
    ById(String),
    ByHash(String),
}

impl FindKey {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<Option<StoredKey>> {
        let mut found = match self {
            Self::ById(id) => select(sql, "id = ?", &values![id])?,
            Self::ByHash(hash) => select(sql, "hash = ?", &values![hash])?,
        };
        Ok(found.pop())
    }
}

/// Lists keys, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListKeys {
    pub before_id: Option<String>,
    pub name: Option<String>,
    pub limit: usize,
}

impl ListKeys {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<Vec<StoredKey>> {
        const AFTER_EVERY_ID: &str = "~";
        select(
            sql,
            "id < ?1 AND (?2 IS NULL OR body ->> 'name' = ?2) ORDER BY id DESC LIMIT ?3",
            &values![self.before_id.as_deref().unwrap_or(AFTER_EVERY_ID), self.name.as_ref(), self.limit],
        )
    }
}

/// The keys that are neither revoked nor expired at the time in parameter 1.
const IS_ACTIVE: &str =
    "body ->> 'revokedAt' IS NULL AND coalesce(CAST(body ->> 'expiresAt' AS BIGINT) > ?1, TRUE)";

/// Lists the active keys whose budget is neither among `budgets` nor stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListOrphanedKeys {
    pub budgets: Vec<String>,
    pub limit: usize,
}

impl ListOrphanedKeys {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Vec<StoredKey>> {
        let condition = format!(
            "{IS_ACTIVE} AND body ->> 'budget' IS NOT NULL
            AND body ->> 'budget' NOT IN (SELECT value FROM json_each(?2))
            AND body ->> 'budget' NOT IN (SELECT name FROM budgets) ORDER BY id LIMIT ?3"
        );
        select(sql, &condition, &values![now_ms, encode(&self.budgets), self.limit])
    }
}

/// The oldest active keys that name a budget.
pub(super) fn keys_with_budget(
    sql: &dyn Sql,
    budget: &str,
    limit: usize,
    now_ms: u64,
) -> Result<Vec<StoredKey>> {
    let condition = format!("{IS_ACTIVE} AND body ->> 'budget' = ?2 ORDER BY id LIMIT ?3");
    select(sql, &condition, &values![now_ms, budget, limit])
}

/// Changes a key, if there is one with this id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateKey {
    pub id: String,
    pub changes: Vec<KeyChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KeyChange {
    Name(String),
    Budget(Option<String>),
    OwnBudget(Option<BudgetSpec>),
    Routes(Option<Vec<String>>),
    EffortCeiling(Option<Effort>),
    RequestsPerMinute(Option<u32>),
    TokensPerMinute(Option<u32>),
    MaxConcurrent(Option<u32>),
    ExpiresAt(Option<u64>),
    Revoke,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdatedKey {
    pub before: StoredKey,
    pub after: StoredKey,
}

impl UpdateKey {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Option<Box<UpdatedKey>>> {
        let Some(before) = FindKey::ById(self.id.clone()).run(sql)? else { return Ok(None) };
        let after = before.clone().changed(self.changes.clone(), now_ms);
        sql.execute("UPDATE keys SET body = ? WHERE id = ?", &values![encode(&after), &self.id])?;
        Ok(Some(Box::new(UpdatedKey { before, after })))
    }
}

/// Returns the secret that issued keys are tagged with. The first one that is proposed is kept for ever.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetTagSecret {
    pub proposed: String,
}

impl GetTagSecret {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<String> {
        sql.execute("INSERT INTO seal VALUES (1, ?) ON CONFLICT DO NOTHING", &values![&self.proposed])?;
        Ok(sql.one_row("SELECT secret FROM seal", &[])?.text(0)?.into())
    }
}
