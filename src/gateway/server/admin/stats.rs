//! `/admin/stats`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::context::{Admin, Page};
use super::query::QueryString;
use crate::calendar::{self, DAY_MS};
use crate::chat::{Error, Money};
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::state::records::{Count, GetStats, StatsGroup, Tally};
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
    /// Empty for runs that failed before a model was chosen, and for requests that never became runs.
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
    /// Times that a model failed, or was skipped for failing, and another was called.
    failovers: u64,
    refusals: u64,
    budget_denials: u64,
    /// Requests refused with 503, because the gateway held too many bytes.
    shed: u64,
    /// Requests refused with 429 by their key's rate limit.
    rate_limited: u64,
    /// Requests refused with 403 by their key's routes or effort ceiling.
    forbidden: u64,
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
    fn new(StatsGroup { day, model, client, tally }: StatsGroup) -> Self {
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
            shed: tally.get(Count::Shed),
            rate_limited: tally.get(Count::RateLimited),
            forbidden: tally.get(Count::Forbidden),
            spend_usd: tally.spend(),
            unpriced_attempts: tally.get(Count::UnpricedAttempts),
            estimated_attempts: tally.get(Count::EstimatedAttempts),
            input_tokens: tally.get(Count::InputTokens),
            output_tokens: tally.get(Count::OutputTokens),
            cache_read_tokens: tally.get(Count::CacheReadTokens),
            cache_write_tokens: tally.get(Count::CacheWriteTokens),
            mean_latency_ms: tally.get(Count::LatencyMs).checked_div(tally.timed_runs()),
            p50_latency_ms: tally.latency_ms(0.5),
            p95_latency_ms: tally.latency_ms(0.95),
        }
    }
}

pub(super) async fn get(admin: Admin<'_>, mut query: QueryString) -> Result<Stats, ErrorResponse> {
    let request = read_request(&mut query, admin.runtime.now_ms())?;
    let skipped: usize =
        query.read("cursor", "a page's `nextCursor`", |text| text.parse().ok())?.unwrap_or(0);
    let limit = query.limit(1000, 5000)?;
    query.finish()?;

    let found = admin.ask_all_shards(request.clone()).await?;
    let mut groups = BTreeMap::<_, Tally>::new();
    let mut total = Tally::default();
    for group in found.answers.into_iter().flat_map(|(_, groups)| groups) {
        total.merge(&group.tally);
        groups.entry((group.day, group.model, group.client)).or_default().merge(&group.tally);
    }
    if groups.len() >= STATS_GROUPS {
        let advice = "shorten the period, add a filter, or group by less";
        return Err(
            Error::invalid(format!("these stats have {STATS_GROUPS} groups or more; {advice}")).into()
        );
    }
    let next = skipped.saturating_add(limit);
    let next_cursor = (next < groups.len()).then(|| next.to_string());
    let rows = groups.into_iter().skip(skipped).take(limit);
    let data =
        rows.map(|((day, model, client), tally)| StatsRow::new(StatsGroup { day, model, client, tally }));
    Ok(Stats {
        from: request.first_day,
        to: request.last_day,
        total: StatsRow::new(StatsGroup { day: None, model: None, client: None, tally: total }),
        page: Page::new(data.collect(), next_cursor, found.gaps),
    })
}

fn read_request(query: &mut QueryString, now_ms: u64) -> Result<GetStats, ErrorResponse> {
    const DEFAULT_DAYS: u64 = 30;
    const DIMENSIONS: [&str; 3] = ["day", "model", "client"];
    let (from, to) = query.period()?;
    let to = to.unwrap_or(now_ms);
    let from = from.unwrap_or(to.saturating_sub((DEFAULT_DAYS - 1) * DAY_MS));
    let group_by = query.read("groupBy", "some of day, model and client, with commas between", |list| {
        let known = |name: &str| DIMENSIONS.into_iter().find(|dimension| *dimension == name.trim());
        list.split(',').map(known).collect::<Option<Vec<_>>>()
    })?;
    let group_by = group_by.unwrap_or(DIMENSIONS.into());
    Ok(GetStats {
        first_day: calendar::day(from),
        last_day: calendar::day(to),
        model: query.take("model"),
        client: query.take("client"),
        by_day: group_by.contains(&"day"),
        by_model: group_by.contains(&"model"),
        by_client: group_by.contains(&"client"),
    })
}
