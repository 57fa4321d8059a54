//! Budget alerts, from when they are raised until their period is over. They are kept in the keys' object,
//! so that one call finds all that are still to be sent.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::sql::{Sql, values};
use crate::calendar::DAY_MS;

/// How long an alert is left to the gateway that has claimed it.
pub const CLAIM_MS: u64 = 30_000;
/// An alert that could not be sent for this long is given up.
const GIVE_UP_MS: u64 = 3 * DAY_MS;
const CLAIMED_AT_ONCE: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    /// The same for every gateway that notices the same thing.
    pub cause: String,
    pub budget: String,
    /// When its period ends.
    pub resets_at: Option<u64>,
    /// What is posted, also to a webhook that is set up only later.
    pub body: String,
}

/// Keeps an alert, and says whether it is the first with its cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RaiseAlert {
    pub alert: Alert,
}

impl RaiseAlert {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<bool> {
        let Alert { cause, budget, resets_at, body } = &self.alert;
        let is_new = sql.exists(
            "INSERT INTO alerts (cause, budget, resets_at, raised_at, claimed_until, body)
            VALUES (?, ?, ?, ?, 0, ?) ON CONFLICT DO NOTHING RETURNING cause",
            &values![cause, budget, *resets_at, now_ms, body],
        )?;
        if is_new {
            sql.execute(
                "DELETE FROM alerts WHERE resets_at < ?",
                &values![now_ms.saturating_sub(GIVE_UP_MS)],
            )?;
        }
        Ok(is_new)
    }
}

/// Takes the oldest alerts that are unsent and that no other gateway is sending.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimAlerts {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimedAlert {
    pub cause: String,
    pub body: String,
}

impl ClaimAlerts {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<Vec<ClaimedAlert>> {
        let rows = sql.query(
            "SELECT cause, body FROM alerts WHERE body IS NOT NULL AND raised_at > ? AND claimed_until <= ?
            ORDER BY raised_at, cause LIMIT ?",
            &values![now_ms.saturating_sub(GIVE_UP_MS), now_ms, CLAIMED_AT_ONCE],
        )?;
        let mut claimed = Vec::new();
        for row in rows {
            let cause = row.text(0)?;
            sql.execute(
                "UPDATE alerts SET claimed_until = ? WHERE cause = ?",
                &values![now_ms + CLAIM_MS, cause],
            )?;
            claimed.push(ClaimedAlert { cause: cause.into(), body: row.text(1)?.into() });
        }
        Ok(claimed)
    }
}

/// The webhook has accepted an alert. Its row stays, so that it is not raised again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoteAlertSent {
    pub cause: String,
}

impl NoteAlertSent {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<()> {
        sql.execute("UPDATE alerts SET body = NULL WHERE cause = ?", &values![&self.cause])
    }
}

/// Lets a budget that was reset raise its alerts again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForgetAlerts {
    pub budget: String,
}

impl ForgetAlerts {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<()> {
        sql.execute("DELETE FROM alerts WHERE budget = ?", &values![&self.budget])
    }
}
