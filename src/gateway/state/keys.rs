//! Issued keys, in one object. It is told only their hashes.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::sql::{Sql, Value, values};
use crate::chat::Effort;
use crate::json::encode;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct StoredKey {
    pub id: String,
    /// The client's name, and so its agent id. Several keys may share one.
    pub name: String,
    /// The key's last four characters.
    pub hint: String,
    pub budget: Option<String>,
    /// The only routes, prompts and models that it may name. Null allows all.
    pub routes: Option<Vec<String>>,
    pub effort_ceiling: Option<Effort>,
    pub requests_per_minute: Option<u32>,
    /// Milliseconds since the Unix epoch, like the two below.
    pub created_at: u64,
    pub expires_at: Option<u64>,
    pub revoked_at: Option<u64>,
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

/// Lists the keys that are neither revoked nor expired, and whose budget is not among `budgets`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListOrphanedKeys {
    pub budgets: Vec<String>,
    pub limit: usize,
}

impl ListOrphanedKeys {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Vec<StoredKey>> {
        select(
            sql,
            "body ->> 'budget' IS NOT NULL AND body ->> 'budget' NOT IN (SELECT value FROM json_each(?1))
            AND body ->> 'revokedAt' IS NULL AND coalesce(CAST(body ->> 'expiresAt' AS BIGINT) > ?2, TRUE)
            ORDER BY id LIMIT ?3",
            &values![encode(&self.budgets), now_ms, self.limit],
        )
    }
}

/// Changes a key and returns it, if there is one with this id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateKey {
    pub id: String,
    pub changes: Vec<KeyChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KeyChange {
    ExpiresAt(Option<u64>),
    Budget(Option<String>),
    Revoke,
}

impl UpdateKey {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Option<StoredKey>> {
        let Some(mut key) = FindKey::ById(self.id.clone()).run(sql)? else { return Ok(None) };
        for change in &self.changes {
            match change {
                KeyChange::ExpiresAt(at_ms) => key.expires_at = *at_ms,
                KeyChange::Budget(budget) => key.budget = budget.clone(),
                KeyChange::Revoke => key.revoked_at = key.revoked_at.or(Some(now_ms)),
            }
        }
        sql.execute("UPDATE keys SET body = ? WHERE id = ?", &values![encode(&key), &self.id])?;
        Ok(Some(key))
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
