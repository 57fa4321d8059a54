//! A limited key's object. It counts requests and tokens by the second, and lists the requests in flight.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::sql::{Row, Sql, values};
use crate::calendar::HOUR_MS;

/// A request counts until a minute after the end of its second, so no minute ever holds too many. Each of
/// these seconds has a row, which is written over when its turn comes round again.
const COUNTED_SECONDS: u64 = 61;
/// How long a request counts as in flight unless it is renewed, and so how soon a dead gateway's are freed.
pub const IN_FLIGHT_MS: u64 = 60_000;
/// What a request is told to wait when only those in flight keep it out, since they may end at any moment.
const BUSY_WAIT_MS: u64 = 1000;
/// Whatever a provider reports, sums stay within JavaScript's integers.
const MOST_TOKENS: u64 = u32::MAX as u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimits {
    pub requests_per_minute: Option<u32>,
    pub tokens_per_minute: Option<u32>,
    pub max_concurrent: Option<u32>,
}

impl RateLimits {
    /// Whether a request that was allowed must be [ended](EndRequest).
    pub fn tracks_requests(&self) -> bool {
        self.tokens_per_minute.is_some() || self.max_concurrent.is_some()
    }
}

/// Counts a request if the limits allow it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CountRequest {
    pub id: String,
    pub limits: RateLimits,
    /// What the request counts as while it is in flight, if none has ended in the last minute. Otherwise it
    /// counts as their mean, which knows of their output, their images and what was cached.
    pub guessed_tokens: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RateDecision {
    pub refusal: Option<Refusal>,
    pub requests: Option<Quota>,
    pub tokens: Option<Quota>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub limit: Limit,
    pub wait_ms: u64,
}

/// A limit that was reached, with its size.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Limit {
    Requests(u32),
    Tokens(u32),
    Concurrency(u32),
}

/// How a limit for each minute stands.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    pub limit: u32,
    pub remaining: u64,
    /// How soon all that is counted now will have expired.
    pub reset_ms: u64,
}

/// The last minute's sum of a column of `seconds`.
#[derive(Clone, Copy)]
struct Used {
    total: u64,
    last_second: Option<u64>,
}

impl Used {
    fn plus(self, more: u64, now_ms: u64) -> Self {
        if more == 0 { self } else { Self { total: self.total + more, last_second: Some(now_ms / 1000) } }
    }

    fn quota(self, limit: u32, now_ms: u64) -> Quota {
        let reset_ms = self.last_second.map_or(0, |second| expires_in(second, now_ms));
        Quota { limit, remaining: u64::from(limit).saturating_sub(self.total), reset_ms }
    }
}

struct Minute {
    requests: Used,
    tokens: Used,
    /// Of the requests that ended having used any.
    mean_tokens: Option<u64>,
}

impl Minute {
    fn read(sql: &dyn Sql, now_ms: u64) -> Result<Self> {
        let row = sql.one_row(
            "SELECT total(count), max(CASE WHEN count > 0 THEN second END),
                total(tokens), max(CASE WHEN tokens > 0 THEN second END), total(ended)
            FROM seconds WHERE second > ?",
            &values![last_expired_second(now_ms)],
        )?;
        let requests = Used { total: row.integer(0)?, last_second: row.optional(1, Row::integer)? };
        let tokens = Used { total: row.integer(2)?, last_second: row.optional(3, Row::integer)? };
        Ok(Self { requests, tokens, mean_tokens: tokens.total.checked_div(row.integer(4)?) })
    }
}

#[derive(Default)]
struct InFlight {
    requests: u64,
    tokens: u64,
    /// The call is a repeat of one whose answer was lost.
    includes_this_one: bool,
}

impl InFlight {
    fn read(sql: &dyn Sql, id: &str, now_ms: u64) -> Result<Self> {
        let row = sql.one_row(
            "SELECT count(*), total(tokens), count(CASE WHEN id = ? THEN 1 END) FROM in_flight WHERE expires_at > ?",
            &values![id, now_ms],
        )?;
        Ok(Self { requests: row.integer(0)?, tokens: row.integer(1)?, includes_this_one: row.flag(2)? })
    }
}

impl CountRequest {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<RateDecision> {
        let limits = self.limits;
        let minute = Minute::read(sql, now_ms)?;
        let in_flight = if limits.tracks_requests() {
            InFlight::read(sql, &self.id, now_ms)?
        } else {
            InFlight::default()
        };
        let mut requests = minute.requests;
        let mut tokens = minute.tokens.plus(in_flight.tokens, now_ms);
        let mut refusal = None;
        if !in_flight.includes_this_one {
            refusal = self.refusal(sql, &minute, &in_flight, now_ms)?;
            if refusal.is_none() {
                let likely_tokens = minute.mean_tokens.unwrap_or(self.guessed_tokens).min(MOST_TOKENS);
                self.count(sql, likely_tokens, now_ms)?;
                requests = requests.plus(1, now_ms);
                tokens = tokens.plus(likely_tokens, now_ms);
            }
        }
        Ok(RateDecision {
            refusal,
            requests: limits.requests_per_minute.map(|limit| requests.quota(limit, now_ms)),
            tokens: limits.tokens_per_minute.map(|limit| tokens.quota(limit, now_ms)),
        })
    }

    /// Of the limits that are reached, the one with the longest wait. A request's own tokens are not held
    /// against it, or one that is larger than the limit could never be served.
    fn refusal(
        &self,
        sql: &dyn Sql,
        minute: &Minute,
        in_flight: &InFlight,
        now_ms: u64,
    ) -> Result<Option<Refusal>> {
        let reached = |limit: Option<u32>, used: u64| limit.filter(|limit| used >= u64::from(*limit));
        let mut refusals = Vec::new();
        if let Some(limit) = reached(self.limits.max_concurrent, in_flight.requests) {
            refusals.push(Refusal { limit: Limit::Concurrency(limit), wait_ms: BUSY_WAIT_MS });
        }
        if let Some(limit) = reached(self.limits.requests_per_minute, minute.requests.total) {
            let wait_ms = time_until_under(sql, "count", limit, now_ms)?;
            refusals.push(Refusal { limit: Limit::Requests(limit), wait_ms });
        }
        if let Some(limit) = reached(self.limits.tokens_per_minute, minute.tokens.total + in_flight.tokens) {
            let wait_ms = time_until_under(sql, "tokens", limit, now_ms)?.max(BUSY_WAIT_MS);
            refusals.push(Refusal { limit: Limit::Tokens(limit), wait_ms });
        }
        Ok(refusals.into_iter().max_by_key(|refusal| refusal.wait_ms))
    }

    fn count(&self, sql: &dyn Sql, likely_tokens: u64, now_ms: u64) -> Result<()> {
        if self.limits.requests_per_minute.is_some() {
            add_to_second(sql, 1, 0, now_ms)?;
        }
        if self.limits.tracks_requests() {
            // An expired row is kept a while, so that a request whose renewals failed still counts its tokens.
            sql.execute(
                "DELETE FROM in_flight WHERE expires_at < ?",
                &values![now_ms.saturating_sub(HOUR_MS)],
            )?;
            sql.execute(
                "INSERT INTO in_flight (id, expires_at, tokens) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                &values![&self.id, now_ms + IN_FLIGHT_MS, likely_tokens],
            )?;
        }
        Ok(())
    }
}

/// Says that a request is still in flight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RenewRequest {
    pub id: String,
}

impl RenewRequest {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<()> {
        sql.execute(
            "UPDATE in_flight SET expires_at = ? WHERE id = ?",
            &values![now_ms + IN_FLIGHT_MS, &self.id],
        )
    }
}

/// Frees a request's place, and counts the tokens that it used. A repeat does nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndRequest {
    pub id: String,
    pub tokens: u64,
}

impl EndRequest {
    pub(super) fn run(&self, sql: &dyn Sql, now_ms: u64) -> Result<()> {
        let was_in_flight =
            sql.exists("DELETE FROM in_flight WHERE id = ? RETURNING id", &values![&self.id])?;
        if was_in_flight && self.tokens > 0 {
            add_to_second(sql, 0, self.tokens.min(MOST_TOKENS), now_ms)?;
        }
        Ok(())
    }
}

fn add_to_second(sql: &dyn Sql, requests: u64, tokens: u64, now_ms: u64) -> Result<()> {
    let second = now_ms / 1000;
    sql.execute(
        "INSERT INTO seconds (slot, second, count, tokens, ended) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (slot) DO UPDATE SET second = excluded.second,
            count = excluded.count + CASE WHEN seconds.second = excluded.second THEN seconds.count ELSE 0 END,
            tokens = excluded.tokens + CASE WHEN seconds.second = excluded.second THEN seconds.tokens ELSE 0 END,
            ended = excluded.ended + CASE WHEN seconds.second = excluded.second THEN seconds.ended ELSE 0 END",
        &values![second % COUNTED_SECONDS, second, requests, tokens, tokens > 0],
    )
}

/// How soon the last minute's sum of a column will be under `limit`.
fn time_until_under(sql: &dyn Sql, column: &str, limit: u32, now_ms: u64) -> Result<u64> {
    let statement = format!("SELECT second, {column} FROM seconds WHERE second > ? ORDER BY second DESC");
    let mut total = 0;
    for row in sql.query(&statement, &values![last_expired_second(now_ms)])? {
        total += row.integer(1)?;
        if total >= limit.into() {
            return Ok(expires_in(row.integer(0)?, now_ms));
        }
    }
    Ok(0)
}

fn last_expired_second(now_ms: u64) -> u64 {
    (now_ms / 1000).saturating_sub(COUNTED_SECONDS)
}

fn expires_in(second: u64, now_ms: u64) -> u64 {
    ((second + COUNTED_SECONDS) * 1000).saturating_sub(now_ms)
}
