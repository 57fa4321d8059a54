//! What a budget spent in each month or day.
//!
//! A book merges past days into their month, to stay small. Their rows move to `past_days`, which is read
//! only here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::sql::{Sql, values};
use crate::calendar::{self, DAY_MS};
use crate::catalog::Period;
use crate::chat::Money;
use crate::govern::{Account, Share, Spend, period_at};

const KEPT_DAYS: u64 = 400;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PeriodSpend {
    /// A UTC month or day, as `2027-01` or `2027-01-02`.
    pub period: String,
    pub spent_usd: Money,
    /// The part of `spentUsd` that is an estimate.
    pub estimated_usd: Money,
    pub tokens: u64,
    pub by_model: BTreeMap<String, Share>,
    pub by_agent: BTreeMap<String, Share>,
}

impl PeriodSpend {
    /// An empty name is one that the [`Account`] lacks.
    fn add(&mut self, model: &str, agent: &str, spend: Spend) {
        if !model.is_empty() {
            self.spent_usd += spend.amount;
            self.estimated_usd += spend.estimated;
            self.tokens = self.tokens.saturating_add(spend.tokens);
            self.by_model.entry(model.into()).or_default().add_spend(&spend);
        }
        if !agent.is_empty() {
            self.by_agent.entry(agent.into()).or_default().add_spend(&spend);
        }
    }
}

/// Lists the periods in which anything was spent, newest first, as of the last commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListPeriods {
    /// Otherwise months.
    pub by_day: bool,
    /// The name of a period, which is not included.
    pub before: Option<String>,
    pub limit: usize,
}

impl ListPeriods {
    pub(super) fn run(&self, sql: &dyn Sql) -> Result<Vec<PeriodSpend>> {
        const COLUMNS: &str = "period, model, agent, amount, estimated, tokens";
        const AFTER_EVERY_DATE: &str = "9999";
        let before = self.before.as_deref().unwrap_or(AFTER_EVERY_DATE);
        let mut rows =
            sql.query(&format!("SELECT {COLUMNS} FROM spend WHERE period < ?"), &values![before])?;
        if self.by_day {
            let days = "SELECT DISTINCT period FROM past_days WHERE period < ? ORDER BY period DESC LIMIT ?";
            let statement = format!("SELECT {COLUMNS} FROM past_days WHERE period IN ({days})");
            rows.extend(sql.query(&statement, &values![before, self.limit])?);
        }
        let name_length = if self.by_day { "2027-01-02".len() } else { "2027-01".len() };
        let mut periods = BTreeMap::<&str, PeriodSpend>::new();
        for row in &rows {
            // A row of a longer period cannot be divided.
            let Some(name) = row.text(0)?.get(..name_length) else { continue };
            let spend = Spend {
                amount: Money(row.digits(3)?),
                estimated: Money(row.digits(4)?),
                tokens: row.digits(5)?,
            };
            periods.entry(name).or_default().add(row.text(1)?, row.text(2)?, spend);
        }
        let newest = periods.into_iter().rev().take(self.limit);
        Ok(newest.map(|(name, spend)| PeriodSpend { period: name.into(), ..spend }).collect())
    }
}

/// Keeps the accounts of days that a book has merged.
pub(super) fn keep_days(sql: &dyn Sql, days: &[(Account, Spend)]) -> Result<()> {
    let newest = days.iter().map(|(account, _)| &account.period).max();
    let Some(newest_ms) = newest.and_then(|day| calendar::read(day)) else { return Ok(()) };
    let mut rows = Vec::new();
    for (Account { period, model, agent }, Spend { amount, estimated, tokens }) in days {
        rows.push(values![
            period,
            model.as_deref().unwrap_or(""),
            agent.as_deref().unwrap_or(""),
            amount.0.to_string(),
            estimated.0.to_string(),
            tokens.to_string(),
        ]);
    }
    sql.execute_rows(
        "INSERT INTO past_days (period, model, agent, amount, estimated, tokens) ROWS ON CONFLICT DO NOTHING",
        &rows,
    )?;
    let first_kept = calendar::day(newest_ms.saturating_sub(KEPT_DAYS * DAY_MS));
    sql.execute("DELETE FROM past_days WHERE period < ?", &values![first_kept])
}

/// Forgets the days of the current period, as a reset does.
pub(super) fn forget_days(sql: &dyn Sql, period: Period, now_ms: u64) -> Result<()> {
    let from = if period == Period::Total { String::new() } else { period_at(period, now_ms) };
    sql.execute("DELETE FROM past_days WHERE period >= ?", &values![from])
}
