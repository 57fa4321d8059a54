//! The library's stored state: objects that are called in the caller's own process, on databases that
//! other processes may have open too.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Deserialize;

use super::error::{ObjectError, StorageError};
use super::object::Object;
use super::protocol::{ObjectId, StateCall, StateOperation};
use super::records::{Batch, GetPart, GetRun, Labels, Load, Log, Save, Search, Tidy};
use super::sql::Sql;
use crate::json::Node;

const RECORDS: ObjectId = ObjectId::Records(0);

pub type OpenDatabase = Box<dyn Fn(&ObjectId) -> Result<Box<dyn Sql>, StorageError>>;

/// Which runs to list. Each filter is named as in [`Log::filters`].
pub struct RunQuery {
    pub filters: IndexMap<String, String>,
    pub page: RunPage,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunPage {
    /// The id of the last run of the page before.
    pub before: Option<String>,
    pub parent_id: Option<String>,
    pub limit: usize,
}

pub struct LocalState {
    open: OpenDatabase,
    objects: BTreeMap<ObjectId, Object>,
    /// The ids of this process's runs that have not ended.
    running: BTreeSet<String>,
    /// Rises with every save. Only the process that makes a run saves it.
    revision: u64,
    /// That of the last save.
    retention_days: u32,
    /// A process may be too short-lived for an alarm, so it starts out due.
    tidy_at_ms: u64,
}

impl LocalState {
    pub fn new(open: OpenDatabase) -> Self {
        Self {
            open,
            objects: BTreeMap::new(),
            running: BTreeSet::new(),
            revision: 0,
            retention_days: 0,
            tidy_at_ms: 0,
        }
    }

    pub fn call<Op: StateOperation>(
        &mut self,
        id: ObjectId,
        operation: Op,
        now_ms: u64,
    ) -> Result<Op::Output, ObjectError> {
        let failed = |cause| ObjectError { object: format!("`{id}`"), cause };
        let mut object = match self.objects.remove(&id) {
            Some(object) => object,
            None => Object::shared((self.open)(&id).map_err(failed)?),
        };
        let call = StateCall { request: operation.into(), expects_data: false };
        let outcome = object.commit(&[call], now_ms).pop();
        if let Some(at_ms) = object.take_alarm() {
            self.tidy_at_ms = self.tidy_at_ms.min(at_ms);
        }
        self.objects.insert(id.clone(), object);
        let output = outcome.transpose().map_err(failed)?.and_then(Op::output);
        output.ok_or_else(|| failed(StorageError::Malformed("a request got no answer of its kind".into())))
    }

    /// Saves a run's record, which is JSON as the library's `store` is given it.
    pub fn save(&mut self, record: Node, retention_days: u32, now_ms: u64) -> Result<(), ObjectError> {
        let id = record.get("id").as_string().ok_or_else(|| ObjectError {
            object: format!("`{RECORDS}`"),
            cause: StorageError::Malformed("a record has no id".into()),
        })?;
        let is_running = record.get("status").is("running");
        let mut batch = Batch::default();
        self.revision = now_ms.max(self.revision + 1);
        batch.add_encoded_run(&id, record, self.revision);
        if is_running {
            self.running.insert(id);
        } else {
            self.running.remove(&id);
        }
        self.retention_days = retention_days;
        self.save_batch(batch, now_ms)
    }

    /// Keeps this process's unfinished runs from being taken for lost. Call it well within each lease.
    pub fn keep_alive(&mut self, now_ms: u64) -> Result<(), ObjectError> {
        if self.running.is_empty() {
            return Ok(());
        }
        let mut batch = Batch::default();
        for id in &self.running {
            batch.keep_alive(id.clone());
        }
        self.save_batch(batch, now_ms)
    }

    /// The whole record, as JSON.
    pub fn run(&mut self, id: &str, now_ms: u64) -> Result<Option<String>, ObjectError> {
        let Some(run) = self.call(RECORDS, GetRun { id: id.into() }, now_ms)? else { return Ok(None) };
        if run.parts == 0 {
            return Ok(Some(run.body));
        }
        // Only retention removes a part, and it removes the run too.
        (0..run.parts)
            .map(|number| self.call(RECORDS, GetPart { run_id: id.into(), number }, now_ms))
            .collect()
    }

    /// The newest runs that match, as JSON and without what was said in them.
    pub fn runs(&mut self, query: RunQuery, now_ms: u64) -> Result<Vec<String>, ObjectError> {
        let log = Log::Runs;
        let search = Search {
            log,
            from_id: log.id_at(0),
            before_id: query.page.before.unwrap_or_else(|| log.id_at(u64::MAX)),
            filters: query.filters.into_iter().map(|(name, value)| (name, vec![value])).collect(),
            labels: Labels::default(),
            top_level: query.page.parent_id.is_none(),
            parent: query.page.parent_id,
            limit: query.page.limit,
        };
        let mut hits = self.call(RECORDS, search, now_ms)?;
        hits.sort_unstable_by(|a, b| b.id.cmp(&a.id));
        hits.truncate(query.page.limit);
        Ok(self.call(RECORDS, Load { log, hits }, now_ms)?.into_iter().map(|entry| entry.body).collect())
    }

    fn save_batch(&mut self, batch: Batch, now_ms: u64) -> Result<(), ObjectError> {
        for save in batch.into_saves() {
            let save = Save { id: Save::id_at(now_ms), retention_days: self.retention_days, ..save };
            self.call(RECORDS, save, now_ms)?;
        }
        if self.tidy_at_ms <= now_ms {
            self.tidy_at_ms = u64::MAX;
            self.call(RECORDS, Tidy {}, now_ms).inspect_err(|_| self.tidy_at_ms = now_ms)?;
        }
        Ok(())
    }
}
