//! A shard of the response cache: answers by key, and claims on the keys whose answers are being fetched.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::sql::{Sql, Value, values};

/// How long a claim holds unless it is renewed, in case its holder is killed.
pub const CLAIM_MS: u64 = 15_000;
/// A Durable Object's row holds 2 MB.
const PART_BYTES: usize = 1024 * 1024;
/// What an answer's keys and index entries take besides its text.
const OVERHEAD_BYTES: usize = 512;
/// Answers deleted in one go, so that look-ups never wait long.
const DELETED_AT_ONCE: usize = 100;
/// The least time between rounds of tidying, unless one has left expired answers behind.
const TIDY_INTERVAL_MS: u64 = 60_000;
const TIDY_PAUSE_MS: u64 = 100;

/// Gives a key's answer. If there is none, it claims the key unless another has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindAnswer {
    pub key: String,
    pub holder: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Found {
    Answer(String),
    /// There is no answer yet, and this holder is fetching it.
    ClaimedBy(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RenewClaim {
    pub key: String,
    pub holder: String,
}

/// Ends the holder's claim, if it has one, and keeps the answer that it got, if any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndClaim {
    pub key: String,
    pub holder: String,
    pub answer: Option<NewAnswer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewAnswer {
    pub text: String,
    pub ttl_ms: u64,
    /// The most that the shard may hold. Its oldest answers make room.
    pub max_bytes: u64,
}

impl FindAnswer {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Found> {
        let parts = sql.query(
            "SELECT answer_parts.text FROM answers JOIN answer_parts ON answer_parts.key = answers.key
            WHERE answers.key = ? AND answers.expires_at > ? ORDER BY answer_parts.number",
            &values![&self.key, now_ms],
        )?;
        if !parts.is_empty() {
            return parts.iter().map(|part| part.text(0)).collect::<Result<_>>().map(Found::Answer);
        }
        let claim = "SELECT holder FROM claims WHERE key = ? AND expires_at > ?";
        if let Some(claim) = sql.first_row(claim, &values![&self.key, now_ms])? {
            return Ok(Found::ClaimedBy(claim.text(0)?.into()));
        }
        sql.execute(
            "INSERT INTO claims (key, holder, expires_at) VALUES (?, ?, ?)
            ON CONFLICT (key) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at",
            &values![&self.key, &self.holder, now_ms + CLAIM_MS],
        )?;
        Ok(Found::ClaimedBy(self.holder.clone()))
    }
}

impl RenewClaim {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<()> {
        let renew = "UPDATE claims SET expires_at = ? WHERE key = ? AND holder = ?";
        sql.execute(renew, &values![now_ms + CLAIM_MS, &self.key, &self.holder])
    }
}

/// When a shard is next tidied. Nothing here is needed to read the database correctly.
#[derive(Default)]
pub(super) struct CacheShard {
    tidy_at: Option<u64>,
    /// A time for the next tidying that the host has not yet been told.
    alarm: Option<u64>,
}

impl CacheShard {
    /// A host may have lost its alarm when it last stopped.
    pub fn open(&mut self, now_ms: u64) {
        self.schedule_tidy(now_ms + TIDY_INTERVAL_MS, now_ms);
    }

    pub fn take_alarm(&mut self) -> Option<u64> {
        self.alarm.take()
    }

    pub fn end_claim(&mut self, sql: &dyn Sql, end: &EndClaim, now_ms: u64) -> Result<()> {
        sql.execute("DELETE FROM claims WHERE key = ? AND holder = ?", &values![&end.key, &end.holder])?;
        let Some(answer) = &end.answer else { return Ok(()) };
        let bytes = (answer.text.len() + OVERHEAD_BYTES) as u64;
        let Some(room_for_others) = answer.max_bytes.checked_sub(bytes) else { return Ok(()) };

        let mut total = stored_bytes(sql)?;
        let replaced = "SELECT key, bytes FROM answers WHERE key = ?";
        total = total.saturating_sub(delete(sql, replaced, &values![&end.key], u64::MAX)?);
        while total > room_for_others {
            let oldest = "SELECT key, bytes FROM answers ORDER BY stored_at LIMIT ?";
            match delete(sql, oldest, &values![DELETED_AT_ONCE], total - room_for_others)? {
                0 => total = 0,
                freed => total = total.saturating_sub(freed),
            }
        }
        let expires_at = now_ms + answer.ttl_ms;
        sql.execute(
            "INSERT INTO answers (key, stored_at, expires_at, bytes) VALUES (?, ?, ?, ?)",
            &values![&end.key, now_ms, expires_at, bytes],
        )?;
        insert_parts(sql, &end.key, &answer.text)?;
        self.schedule_tidy(expires_at.max(now_ms + TIDY_INTERVAL_MS), now_ms);
        set_stored_bytes(sql, total + bytes)
    }

    /// Deletes what has expired, so that no text stays much longer than its route asked.
    pub fn tidy(&mut self, sql: &dyn Sql, now_ms: u64) -> Result<()> {
        sql.execute("DELETE FROM claims WHERE expires_at <= ?", &values![now_ms])?;
        let expired = "SELECT key, bytes FROM answers WHERE expires_at <= ? LIMIT ?";
        let freed = delete(sql, expired, &values![now_ms, DELETED_AT_ONCE], u64::MAX)?;
        if freed > 0 {
            set_stored_bytes(sql, stored_bytes(sql)?.saturating_sub(freed))?;
        }
        // Opening the shard for this very alarm has asked for another, which an empty shard does not need.
        *self = Self::default();
        if let Some(next) =
            sql.first_row("SELECT expires_at FROM answers ORDER BY expires_at LIMIT 1", &[])?
        {
            let expires_at = next.integer(0)?;
            let pause_ms = if expires_at <= now_ms { TIDY_PAUSE_MS } else { TIDY_INTERVAL_MS };
            self.schedule_tidy(expires_at.max(now_ms + pause_ms), now_ms);
        }
        Ok(())
    }

    fn schedule_tidy(&mut self, at_ms: u64, now_ms: u64) {
        if self.tidy_at.is_none_or(|scheduled| at_ms < scheduled || scheduled <= now_ms) {
            self.tidy_at = Some(at_ms);
            self.alarm = Some(at_ms);
        }
    }
}

fn insert_parts(sql: &dyn Sql, key: &str, text: &str) -> Result<()> {
    let mut rest = text;
    for number in 0u32.. {
        let (part, after) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
        sql.execute(
            "INSERT INTO answer_parts (key, number, text) VALUES (?, ?, ?)",
            &values![key, number, part],
        )?;
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    Ok(())
}

/// Deletes the answers that `query` lists by key and bytes, until `enough` bytes are free. Returns how many are.
fn delete(sql: &dyn Sql, query: &str, parameters: &[Value], enough: u64) -> Result<u64> {
    let mut freed = 0;
    for row in sql.query(query, parameters)? {
        if freed >= enough {
            break;
        }
        sql.execute("DELETE FROM answers WHERE key = ?", &values![row.text(0)?])?;
        sql.execute("DELETE FROM answer_parts WHERE key = ?", &values![row.text(0)?])?;
        freed += row.integer(1)?;
    }
    Ok(freed)
}

fn stored_bytes(sql: &dyn Sql) -> Result<u64> {
    sql.first_row("SELECT bytes FROM cache_size WHERE id = 1", &[])?.map_or(Ok(0), |row| row.integer(0))
}

fn set_stored_bytes(sql: &dyn Sql, bytes: u64) -> Result<()> {
    let upsert = "INSERT INTO cache_size (id, bytes) VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET bytes = excluded.bytes";
    sql.execute(upsert, &values![bytes])
}
