//! `/admin/stats`.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::Serialize;

use super::context::{Admin, Page};
use super::export::{Table, require_whole};
use super::query::{QueryString, is_tag};
use crate::calendar::{self, DAY_MS};
use crate::chat::{Error, Money};
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::state::records::labels::{BUDGET, TAG_PREFIX, USER};
use crate::gateway::state::records::{Count, GetStats, GroupKey, Tally};
use crate::json::{Document, Problem, encode};
use crate::limits::{STATS_GROUPS, TAGS};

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
    /// Each of these five is null unless it is grouped by.
    day: Option<String>,
    /// Empty for runs that failed before a model was chosen, and for requests that never became runs.
    model: Option<String>,
    client: Option<String>,
    /// Empty for runs that have none, and `(other)` for those past the bound on distinct values.
    user: Option<String>,
    /// Empty for runs that have none.
    budget: Option<String>,
    /// The tags that are grouped by, with values like `user`'s.
    tags: BTreeMap<String, String>,
    #[serde(flatten)]
    figures: Figures,
}

impl StatsRow {
    fn new(GroupKey { day, model, client, mut labels }: GroupKey, tally: &Tally) -> Self {
        let user = labels.0.remove(USER);
        let budget = labels.0.remove(BUDGET);
        let tag = |(name, value): (String, String)| Some((name.strip_prefix(TAG_PREFIX)?.into(), value));
        let tags = labels.0.into_iter().filter_map(tag).collect();
        Self { day, model, client, user, budget, tags, figures: Figures::new(tally) }
    }
}

#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "StatsFigures"))]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    runs: u64,
    /// Runs that failed, other than by refusal.
    errors: u64,
    cancelled: u64,
    /// Runs that a refusal fallback answered.
    served_by_fallback: u64,
    /// Runs that a route's response cache answered, and those that it could not.
    cache_hits: u64,
    cache_misses: u64,
    /// Calls to providers.
    attempts: u64,
    failed_attempts: u64,
    /// Times that a model failed, or was skipped for failing, and another was called.
    failovers: u64,
    refusals: u64,
    budget_denials: u64,
    /// Requests refused with 503, because the gateway held too many bytes.
    shed: u64,
    /// Requests refused with 429 by their key's limits.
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

impl Figures {
    fn new(tally: &Tally) -> Self {
        Self {
            runs: tally.get(Count::Runs),
            errors: tally.get(Count::Errors),
            cancelled: tally.get(Count::Cancelled),
            served_by_fallback: tally.get(Count::ServedByFallback),
            cache_hits: tally.get(Count::CacheHits),
            cache_misses: tally.get(Count::CacheMisses),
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
    let skipped = query.skipped()?;
    let limit = query.limit(1000, 5000)?;
    query.finish()?;

    let (groups, gaps) = gather(admin, &request).await?;
    let mut total = Tally::default();
    for tally in groups.values() {
        total.merge(tally);
    }
    let next = skipped.saturating_add(limit);
    let next_cursor = (next < groups.len()).then(|| next.to_string());
    let data = groups.into_iter().skip(skipped).take(limit).map(|(key, tally)| StatsRow::new(key, &tally));
    Ok(Stats {
        from: request.first_day,
        to: request.last_day,
        total: StatsRow::new(GroupKey::default(), &total),
        page: Page::new(data.collect(), next_cursor, gaps),
    })
}

/// Every group, with a column for each dimension that is grouped by and then one for each figure.
pub(super) async fn export(admin: Admin<'_>, mut query: QueryString) -> Result<String, ErrorResponse> {
    let request = read_request(&mut query, admin.runtime.now_ms())?;
    query.finish()?;
    let (groups, gaps) = gather(admin, &request).await?;
    require_whole(&gaps)?;

    let figures_of = |tally: &Tally| Document::parse(encode(&Figures::new(tally))).map_err(Problem::from);
    let fixed = request.fixed_dimensions().into_iter().filter(|(_, is_grouped)| *is_grouped);
    let mut columns: Vec<String> = fixed.map(|(name, _)| name.into()).collect();
    columns.extend(request.by_labels.clone());
    columns.extend(figures_of(&Tally::default())?.root().members().filter_map(|(name, _)| name.as_string()));
    let mut table = Table::new(columns);
    // In the order of the columns, which for labels is not that of their names.
    let mut rows = BTreeMap::new();
    for (GroupKey { day, model, client, mut labels }, tally) in groups {
        let labels = request.by_labels.iter().filter_map(|name| labels.0.remove(name));
        rows.insert((day, model.into_iter().chain(client).chain(labels).collect::<Vec<_>>()), tally);
    }
    for ((day, names), tally) in rows {
        if let Some(day) = day {
            table.plain(&day);
        }
        for name in &names {
            table.name(name);
        }
        for (_, figure) in figures_of(&tally)?.root().members() {
            table.value(figure);
        }
        table.end_row();
    }
    Ok(table.into_text())
}

/// The shards' groups merged, and the gaps in them.
async fn gather(
    admin: Admin<'_>,
    request: &GetStats,
) -> Result<(BTreeMap<GroupKey, Tally>, Vec<String>), ErrorResponse> {
    let found = admin.ask_all_shards(request.clone()).await?;
    let mut groups = BTreeMap::<_, Tally>::new();
    for group in found.answers.into_iter().flat_map(|(_, groups)| groups) {
        groups.entry(group.key).or_default().merge(&group.tally);
    }
    if groups.len() >= STATS_GROUPS {
        let advice = "shorten the period, add a filter, or group by less";
        return Err(
            Error::invalid(format!("these stats have {STATS_GROUPS} groups or more; {advice}")).into()
        );
    }
    Ok((groups, found.gaps))
}

fn read_request(query: &mut QueryString, now_ms: u64) -> Result<GetStats, ErrorResponse> {
    const DEFAULT_DAYS: u64 = 30;
    const FIXED: [&str; 3] = ["day", "model", "client"];
    let (from, to) = query.period()?;
    let to = to.unwrap_or(now_ms);
    let from = from.unwrap_or(to.saturating_sub((DEFAULT_DAYS - 1) * DAY_MS));
    let expected =
        format!("some of day, model, client, user, budget and up to {TAGS} of tag:KEY, with commas between");
    let group_by = query.read("groupBy", &expected, |list| {
        let names: IndexSet<_> = list.split(',').map(|name| name.trim().to_owned()).collect();
        let is_known = |name: &str| FIXED.contains(&name) || [USER, BUDGET].contains(&name) || is_tag(name);
        let tags = names.iter().filter(|name| is_tag(name)).count();
        (tags <= TAGS && names.iter().all(|name| is_known(name))).then_some(names)
    })?;
    let group_by = group_by.unwrap_or_else(|| FIXED.into_iter().map(String::from).collect());
    let mut labels = query.labels()?;
    labels.0.extend(query.take(BUDGET).map(|budget| (BUDGET.into(), budget)));
    Ok(GetStats {
        first_day: calendar::day(from),
        last_day: calendar::day(to),
        model: query.take("model"),
        client: query.take("client"),
        labels,
        by_day: group_by.contains("day"),
        by_model: group_by.contains("model"),
        by_client: group_by.contains("client"),
        by_labels: group_by.into_iter().filter(|name| !FIXED.contains(&name.as_str())).collect(),
    })
}
