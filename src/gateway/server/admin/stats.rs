//! `/admin/stats`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Admin, Page};
use crate::calendar::{self, DAY_MS};
use crate::chat::{Error, Money};
use crate::gateway::failure::Failure;
use crate::gateway::state::rollups::{self, Count, DIMENSIONS, StatsQuery, Tally};
use crate::json::encode;
use crate::limits::STATS_GROUPS;

#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct Stats {
    /// The first and last UTC days.
    from: String,
    to: String,
    /// Of every group, not only this page's.
    total: StatsRow,
    #[serde(flatten)]
    page: Page<StatsRow>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct StatsRow {
    /// Each of these three is null unless it is grouped by.
    day: Option<String>,
    /// Empty for runs that failed before a model was chosen.
    model: Option<String>,
    client: Option<String>,
    runs: u64,
    /// Runs that failed, other than by refusal.
    errors: u64,
    cancelled: u64,
    /// Runs that a refusal fallback answered.
    served_by_fallback: u64,
    /// Calls to providers.
    attempts: u64,
    failed_attempts: u64,
    /// Failed attempts that were followed by another model or vendor.
    failovers: u64,
    refusals: u64,
    budget_denials: u64,
    spend_usd: Money,
    /// Attempts with no price, which `spendUsd` leaves out.
    unpriced_attempts: u64,
    /// Attempts whose usage is an estimate.
    estimated_attempts: u64,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    /// Of whole runs. The percentiles are read from a histogram.
    mean_latency_ms: Option<u64>,
    p50_latency_ms: Option<u64>,
    p95_latency_ms: Option<u64>,
}

impl StatsRow {
    fn new([day, model, client]: [Option<String>; 3], tally: &Tally) -> Self {
        Self {
            day,
            model,
            client,
            runs: tally.get(Count::Runs),
            errors: tally.get(Count::Errors),
            cancelled: tally.get(Count::Cancelled),
            served_by_fallback: tally.get(Count::ServedByFallback),
            attempts: tally.get(Count::Attempts),
            failed_attempts: tally.get(Count::FailedAttempts),
            failovers: tally.get(Count::Failovers),
            refusals: tally.get(Count::Refusals),
            budget_denials: tally.get(Count::BudgetDenials),
            spend_usd: tally.spend(),
            unpriced_attempts: tally.get(Count::UnpricedAttempts),
            estimated_attempts: tally.get(Count::EstimatedAttempts),
            input_tokens: tally.get(Count::InputTokens),
            output_tokens: tally.get(Count::OutputTokens),
            cache_read_tokens: tally.get(Count::CacheReadTokens),
            cache_write_tokens: tally.get(Count::CacheWriteTokens),
            mean_latency_ms: tally.get(Count::LatencyMs).checked_div(tally.get(Count::Runs)),
            p50_latency_ms: tally.latency_ms(0.5),
            p95_latency_ms: tally.latency_ms(0.95),
        }
    }
}

impl Admin<'_, '_> {
    pub(super) async fn stats(&mut self) -> Result<String, Failure> {
        const DEFAULT_DAYS: u64 = 30;
        let query = &mut self.query;
        let (from, to) = query.period()?;
        let to = to.unwrap_or_else(|| self.runtime.host.clock.now_ms());
        let grouped =
            query.read("groupBy", "some of day, model and client, with commas between", |list| {
                let names = || list.split(',').map(str::trim);
                let grouped = DIMENSIONS.map(|dimension| names().any(|name| name == dimension));
                names().all(|name| DIMENSIONS.contains(&name)).then_some(grouped)
            })?;
        let asked = StatsQuery {
            from: calendar::day(from.unwrap_or(to.saturating_sub((DEFAULT_DAYS - 1) * DAY_MS))),
            to: calendar::day(to),
            model: query.take("model"),
            client: query.take("client"),
            grouped: grouped.unwrap_or([true; 3]),
        };
        let skipped: usize =
            query.read("cursor", "a page's `nextCursor`", |text| text.parse().ok())?.unwrap_or(0);
        let limit = query.limit(1000, 5000)?;
        query.finish()?;

        let (mut groups, mut total) = (BTreeMap::<_, Tally>::new(), Tally::default());
        let objects = &*self.runtime.objects;
        for rows in self.ask_shards(&|shard| rollups::stats(objects, shard, &asked)).await? {
            for row in rows.root().items() {
                groups.entry([0, 1, 2].map(|column| row.at(column).as_string())).or_default().add_row(row);
                total.add_row(row);
            }
        }
        if groups.len() >= STATS_GROUPS {
            let advice = "shorten the period, add a filter, or group by less";
            return Err(
                Error::invalid(format!("these stats have {STATS_GROUPS} groups or more; {advice}")).into()
            );
        }
        let next_cursor = Some(skipped.saturating_add(limit))
            .filter(|next| *next < groups.len())
            .map(|next| next.to_string());
        let data =
            groups.into_iter().skip(skipped).take(limit).map(|(group, tally)| StatsRow::new(group, &tally));
        let (page, total) =
            (Page { data: data.collect(), next_cursor }, StatsRow::new(Default::default(), &total));
        Ok(encode(&Stats { from: asked.from, to: asked.to, total, page }))
    }
}
