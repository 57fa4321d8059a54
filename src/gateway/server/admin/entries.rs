//! `/admin/runs` and `/admin/audit`.

use super::{Admin, Page, not_found};
use crate::chat::{ErrorClass, ModelKind};
use crate::gateway::failure::Failure;
use crate::gateway::state::entries::{self, Log, Search};
use crate::govern::AuditKind;
use crate::json::{Json, encode};
use crate::record::Status;

impl Admin<'_, '_> {
    /// Ids are merged first, so that no shard sends a body which the page has no room for.
    pub(super) async fn list_entries(&mut self, log: Log) -> Result<String, Failure> {
        let (search, objects) = (self.read_search(log)?, &*self.runtime.objects);
        let found = self.ask_shards(&|shard| entries::search(objects, shard, &search)).await?;
        let mut ids: Vec<String> = found
            .iter()
            .flat_map(|rows| rows.root().items())
            .filter_map(|row| row.at(0).as_string())
            .collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        let has_more = ids.len() >= search.limit;
        let ids: Vec<&str> = ids.iter().take(search.limit - 1).map(String::as_str).collect();

        let loaded = self.ask_shards(&|shard| entries::load(objects, shard, log, &ids)).await?;
        let mut data = vec![None; ids.len()];
        for row in loaded.iter().flat_map(|rows| rows.root().items()) {
            if let Some(place) =
                ids.iter().position(|id| row.at(0).is(id)).and_then(|index| data.get_mut(index))
            {
                *place = row.at(2).as_string().and_then(|body| Json::parse(body).ok());
            }
        }
        let next_cursor = ids.last().filter(|_| has_more).map(|id| (*id).to_owned());
        Ok(encode(&Page { data: data.into_iter().flatten().collect(), next_cursor }))
    }

    /// Asks for one row more than the page holds, to learn whether another follows.
    fn read_search(&mut self, log: Log) -> Result<Search, Failure> {
        let query = &mut self.query;
        let mut filters = Vec::new();
        for &name in log.filters() {
            let words = match name {
                "status" => Status::WORDS,
                "errorClass" => ErrorClass::WORDS,
                "kind" => ModelKind::WORDS,
                "type" => AuditKind::WORDS,
                "refused" => &["true", "false"],
                _ => &[],
            };
            let read = |value: &str| {
                (words.is_empty() || words.contains(&value)).then(|| (name.into(), value.into()))
            };
            filters.extend(query.read(name, &format!("one of {}", words.join(", ")), read)?);
        }
        let (from, to) = query.period()?;
        let end = log.id_at(to.map_or(u64::MAX, |to| to + 1));
        let search = Search {
            log,
            from: log.id_at(from.unwrap_or(0)),
            before: query.take("cursor").filter(|cursor| *cursor < end).unwrap_or(end),
            filters,
            parent: query.take(if log == Log::Runs { "parentId" } else { "runId" }),
            limit: query.limit(50, 500)? + 1,
        };
        query.finish().map(|()| search)
    }

    pub(super) async fn run(&self, id: &str) -> Result<String, Failure> {
        let objects = &*self.runtime.objects;
        let loaded = self.ask_shards(&|shard| entries::load(objects, shard, Log::Runs, &[id])).await?;
        let found = loaded.iter().map(|rows| rows.root().at(0)).zip(0..).find(|(row, _)| row.exists());
        let missing = || not_found(format!("there is no run `{id:.80}`"));
        let (row, shard) = found.ok_or_else(missing)?;
        let mut whole = String::new();
        for number in 0..row.at(1).as_u64().unwrap_or(0) {
            let part = self.runtime.stored(entries::load_part(objects, shard, id, number)).await?;
            // Only retention removes a part, and the run goes next.
            whole.push_str(&part.root().at(0).at(0).as_str().ok_or_else(missing)?);
        }
        Ok(if whole.is_empty() { row.at(2).as_string().unwrap_or_default() } else { whole })
    }
}
