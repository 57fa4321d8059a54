//! Rate limits: one object for each limited key, which counts its requests by the second.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::sql::{Sql, values};

/// A request counts until a minute after the end of its second, so no minute ever holds too many. Each of
/// these seconds has a row, which is written over when its turn comes round again.
const COUNTED_SECONDS: u64 = 61;

/// Counts a request if the limit allows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CountRequest {
    pub per_minute: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RateDecision {
    Allowed,
    /// This many milliseconds must pass before a request is allowed.
    RetryAfter(u64),
}

impl CountRequest {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<RateDecision> {
        let second = now_ms / 1000;
        let window = sql.one_row(
            "SELECT total(count), coalesce(min(second), ?2) FROM seconds WHERE second > ?1",
            &values![second.saturating_sub(COUNTED_SECONDS), second],
        )?;
        if window.integer(0)? >= self.per_minute.into() {
            let oldest_expires_at = (window.integer(1)? + COUNTED_SECONDS) * 1000;
            return Ok(RateDecision::RetryAfter(oldest_expires_at.saturating_sub(now_ms)));
        }
        sql.execute(
            "INSERT INTO seconds VALUES (?, ?, 1) ON CONFLICT (slot) DO UPDATE SET second = excluded.second,
            count = CASE WHEN seconds.second = excluded.second THEN seconds.count + 1 ELSE 1 END",
            &values![second % COUNTED_SECONDS, second],
        )?;
        Ok(RateDecision::Allowed)
    }
}
