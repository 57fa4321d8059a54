//! `/admin/runs` and `/admin/audit`.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::context::{Admin, Page, not_found};
use super::query::QueryString;
use crate::calendar::DAY_MS;
use crate::catalog::Catalog;
use crate::chat::{ErrorClass, ModelKind};
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::server::runtime::storage_failed;
use crate::gateway::state::ObjectId;
use crate::gateway::state::records::{GetPart, GetRun, Hit, Labels, Load, Log, Search};
use crate::govern::{AdminAction, AuditKind};
use crate::json::{Document, Json};
use crate::record::Status;

/// The shards' ids are merged first, so that none sends a body which the page has no room for.
pub(super) async fn list(
    admin: Admin<'_>,
    log: Log,
    query: QueryString,
) -> Result<Page<Json>, ErrorResponse> {
    let mut search = read_search(admin.catalog(), log, query)?;
    if log == Log::Audit {
        narrow_to_run(admin, &mut search).await?;
    }
    let page_size = search.limit;
    // One more than the page holds shows whether another page follows.
    search.limit += 1;
    let found = admin.ask_all_shards(search).await?;
    let mut hits = Vec::new();
    for (shard, found_there) in found.answers {
        hits.extend(found_there.into_iter().map(|hit| (shard, hit)));
    }
    hits.sort_unstable_by(|(_, a), (_, b)| b.id.cmp(&a.id));
    let has_more = hits.len() > page_size;
    hits.truncate(page_size);
    let next_cursor = if has_more { hits.last().map(|(_, hit)| hit.id.clone()) } else { None };

    let mut by_shard = BTreeMap::<u32, Vec<Hit>>::new();
    for (shard, hit) in hits {
        by_shard.entry(shard).or_default().push(hit);
    }
    let loaded =
        admin.ask_shards(by_shard.into_iter().map(|(shard, hits)| (shard, Load { log, hits }))).await?;
    let mut entries: Vec<_> = loaded.answers.into_iter().flat_map(|(_, entries)| entries).collect();
    entries.sort_unstable_by(|a, b| b.id.cmp(&a.id));

    let mut gaps = [found.gaps, loaded.gaps].concat();
    let mut data = Vec::with_capacity(entries.len());
    for entry in entries {
        match Json::parse(entry.body) {
            Ok(body) => data.push(body),
            Err(_) => gaps.push(format!("the entry `{}` is damaged", entry.id)),
        }
    }
    Ok(Page::new(data, next_cursor, gaps))
}

fn read_search(catalog: &Catalog, log: Log, mut query: QueryString) -> Result<Search, ErrorResponse> {
    let mut filters = IndexMap::new();
    for &name in log.filters() {
        let value = match allowed_values(name) {
            Some(words) => query.read(name, &format!("one of {}", words.join(", ")), |value| {
                words.contains(&value).then(|| value.into())
            })?,
            None => query.take(name),
        };
        if let Some(value) = value {
            filters.insert(name.into(), stored_names(catalog, name, value));
        }
    }
    let top_level = match log {
        Log::Runs => query.read("topLevel", "true or false", |value| value.parse().ok())?,
        Log::Audit => None,
    };
    let (from, to) = query.period()?;
    let end = log.id_at(to.map_or(u64::MAX, |to| to + 1));
    let search = Search {
        log,
        from_id: log.id_at(from.unwrap_or(0)),
        before_id: query.take("cursor").filter(|cursor| *cursor < end).unwrap_or(end),
        filters,
        labels: if log == Log::Runs { query.labels()? } else { Labels::default() },
        parent: query.take(if log == Log::Runs { "parentId" } else { "runId" }),
        top_level: top_level.unwrap_or(false),
        limit: query.limit(50, 500)?,
    };
    query.finish()?;
    Ok(search)
}

/// None for a filter that takes any name.
fn allowed_values(filter: &str) -> Option<Vec<&'static str>> {
    match filter {
        "status" => Some(Status::WORDS.into()),
        "errorClass" => Some(ErrorClass::WORDS.into()),
        "kind" => Some(ModelKind::WORDS.into()),
        "type" => Some([AuditKind::WORDS, AdminAction::WORDS].concat()),
        "refused" => Some(vec!["true", "false"]),
        _ => None,
    }
}

/// Every name under which what a filter asks for may have been stored.
fn stored_names(catalog: &Catalog, filter: &str, value: String) -> Vec<String> {
    let mut names = Vec::new();
    if filter == "category" && value == "unspecified" {
        names.push(String::new());
    }
    // An attempt shows `vendor/apiName`, and is stored under the catalog's name for that model.
    if filter == "model"
        && let Some((vendor, api_name)) = value.split_once('/')
    {
        let offerings = catalog.models.values().flat_map(|model| &model.offerings);
        let same =
            offerings.filter(|offering| offering.vendor.name == vendor && offering.api_name == api_name);
        names.extend(same.map(|offering| offering.model.clone()));
    }
    names.push(value);
    names
}

/// Events are not indexed by their run, so a search for one run's is kept to the time that the run took.
/// Without a record of its end, that is a day.
async fn narrow_to_run(admin: Admin<'_>, search: &mut Search) -> Result<(), ErrorResponse> {
    /// An attempt's end is its start plus its duration, which may differ a little from the run's end.
    const SLACK_MS: u64 = 1000;
    let Some(run_id) = &search.parent else { return Ok(()) };
    let started_at = Log::time_of(run_id).unwrap_or(0);
    let found = admin.ask_all_shards(GetRun { id: run_id.clone() }).await?;
    let run = found.answers.into_iter().find_map(|(_, run)| run);
    let ended_at = run.and_then(|run| Document::parse(run.body).ok()?.root().get("endedAt").as_u64());
    let end = Log::Audit.id_at(ended_at.unwrap_or(started_at + DAY_MS) + SLACK_MS);
    search.from_id = search.from_id.clone().max(Log::Audit.id_at(started_at));
    search.before_id = search.before_id.clone().min(end);
    Ok(())
}

/// Returns the whole record, as JSON.
pub(super) async fn get_run(admin: Admin<'_>, id: &str) -> Result<String, ErrorResponse> {
    let missing = || not_found(format!("there is no run `{id:.80}`"));
    let found = admin.ask_all_shards(GetRun { id: id.into() }).await?;
    let Some((shard, run)) = found.answers.into_iter().find_map(|(shard, run)| Some((shard, run?))) else {
        return Err(if found.gaps.is_empty() { missing() } else { storage_failed(found.gaps.join("; ")) });
    };
    if run.parts == 0 {
        return Ok(run.body);
    }
    let mut whole = String::new();
    for number in 0..run.parts {
        let part =
            admin.runtime.call(ObjectId::Records(shard), GetPart { run_id: id.into(), number }).await?;
        // Only retention removes a part, and it removes the run too.
        whole.push_str(&part.ok_or_else(missing)?);
    }
    Ok(whole)
}
