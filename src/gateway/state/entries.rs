//! Runs and audit events as rows.
//!
//! What can be filtered on is a row's *facet*, such as one client's failed runs on one model. A search
//! picks the matching facets and reads the newest rows of each from one index, so whatever the filters,
//! its cost does not depend on how many rows there are.

use std::rc::Rc;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::records::{Batch, Write, call_shard};
use super::sql::{Row, list};
use super::{Method, Objects, Sql, parsed};
use crate::chat::{Error, ErrorClass};
use crate::govern::AuditEvent;
use crate::host::Answer;
use crate::json::{Document, Json, Node, ToJson, Writer, encode};
use crate::record::{RunContent, RunRecord, Status, Summary};

/// What a list shows of a run stays under this, apart from its names.
const LISTED_BYTES: usize = 32 * 1024;
/// Half of what a row can hold.
const PART_BYTES: usize = 1024 * 1024;

words! {
    pub enum Log { Runs = "runs", Audit = "audit" }
}

impl Log {
    /// Every id from this moment on sorts after it.
    pub fn id_at(self, at_ms: u64) -> String {
        let prefix = if self == Self::Runs { "run" } else { "evt" };
        format!("{prefix}_{:012x}", at_ms.min(0xffff_ffff_ffff))
    }

    /// The names of a facet's values, in the order in which rows give them.
    pub fn filters(self) -> &'static [&'static str] {
        match self {
            Self::Runs => {
                &["client", "model", "vendor", "prompt", "status", "errorClass", "refused", "budget", "kind"]
            }
            Self::Audit => &["client", "model", "vendor", "type", "category"],
        }
    }

    fn facet(self, values: &[Option<&str>]) -> String {
        let mut out = Writer::default();
        let named = self.filters().iter().zip(values);
        named.fold(out.object(), |out, (name, value)| out.optional(name, *value)).end_object().take()
    }
}

impl Batch {
    /// Of two saves of one run, the higher `revision` stands, whichever arrives first.
    pub fn add_run(&mut self, record: &RunRecord, revision: u64) {
        let summary = &record.summary;
        let (listed, whole) = forms_of(record);
        let (mut rest, mut parts) = (whole.as_deref().unwrap_or_default(), 0u32);
        while let Some((part, after)) = rest.split_at_checked(rest.floor_char_boundary(PART_BYTES))
            && !part.is_empty()
        {
            self.push(Write::Part, &[&summary.id, &parts, &part]);
            (rest, parts) = (after, parts + 1);
        }
        let facet = Log::Runs.facet(&[
            record.agent_id.as_deref(),
            summary.model.as_deref(),
            summary.vendor.as_deref(),
            record.prompt.as_deref(),
            Some(summary.status.as_str()),
            summary.error.as_ref().map(|error| error.class.as_str()),
            Some(if summary.refused { "true" } else { "false" }),
            record.budget.as_deref(),
            Some(record.kind.as_str()),
        ]);
        let is_running = summary.status == Status::Running;
        self.push(
            Write::Run,
            &[&summary.id, &revision, &facet, &record.parent_id, &is_running, &parts, &listed],
        );
    }

    pub fn add_event(&mut self, id: &str, event: &AuditEvent) {
        let attempt = &event.attempt;
        let facet = Log::Audit.facet(&[
            event.agent_id.as_deref(),
            Some(&attempt.model),
            Some(&attempt.vendor),
            Some(event.kind.as_str()),
            attempt.category.as_deref(),
        ]);
        let mut body = encode(event);
        if body.len() > LISTED_BYTES {
            let explanation = event.explanation.as_deref().map(shortened);
            body = encode(&AuditEvent { explanation, ..event.clone() });
        }
        self.push(Write::Event, &[&id, &0u32, &facet, &event.run_id, &false, &0u32, &body]);
    }
}

/// The record as lists show it, and the whole of it if that is more.
fn forms_of(record: &RunRecord) -> (String, Option<String>) {
    let whole = encode(record);
    let content = &record.content;
    if whole.len() <= LISTED_BYTES
        && content.messages.is_none()
        && content.input.is_none()
        && content.text.is_none()
    {
        return (whole, None);
    }
    let bare = RunRecord { content: RunContent::default(), ..record.clone() };
    let listed = encode(&bare);
    if listed.len() <= LISTED_BYTES {
        return (listed, Some(whole));
    }
    let error = record.summary.error.as_ref().map(|error| Error::new(error.class, shortened(&error.message)));
    let mut summary = Summary { error, selection: None, ..(*record.summary).clone() };
    summary.attempts.clear();
    summary.validation_attempts.clear();
    summary.warnings = vec!["this run is too large to list in full; fetch it by its id".into()];
    let summary = Rc::new(summary);
    (encode(&RunRecord { summary, parameters: None, commonest_validation_error: None, ..bare }), Some(whole))
}

fn shortened(text: &str) -> String {
    text.chars().take(1000).collect()
}

pub struct Search {
    pub log: Log,
    /// Ids lie in `from..before`.
    pub from: String,
    pub before: String,
    pub filters: Vec<(String, String)>,
    /// A run's parent, or an event's run.
    pub parent: Option<String>,
    pub limit: usize,
}

/// Answers rows of one id each, newest first.
pub fn search(objects: &dyn Objects, shard: u32, search: &Search) -> Answer<Document> {
    let Search { log, from, before, filters, parent, limit } = search;
    let mut wanted = Writer::default();
    filters.iter().fold(wanted.object(), |out, (name, value)| out.field(name, value)).end_object();
    let arguments = list(&[&log.as_str(), from, before, limit, parent, &wanted.take_json()]);
    parsed(call_shard(objects, shard, Method::Search, arguments))
}

/// Answers a row of id, count of parts and listed form for each of `ids` that the shard has.
pub fn load(objects: &dyn Objects, shard: u32, log: Log, ids: &[&str]) -> Answer<Document> {
    parsed(call_shard(objects, shard, Method::Load, list(&[&log.as_str(), &ids])))
}

/// Answers a row of the part's text.
pub fn load_part(objects: &dyn Objects, shard: u32, id: &str, number: u64) -> Answer<Document> {
    parsed(call_shard(objects, shard, Method::LoadPart, list(&[&id, &number])))
}

pub(super) fn serve(sql: &dyn Sql, method: Method, arguments: Node) -> Result<String, String> {
    if method == Method::LoadPart {
        return sql.query("SELECT text FROM parts WHERE id = ? AND number = ?", arguments.raw());
    }
    let log = arguments.at(0).as_str().and_then(|word| Log::parse(&word)).ok_or("unknown log")?;
    if method == Method::Load {
        let statement =
            format!("SELECT id, parts, body FROM {log} WHERE id IN (SELECT value FROM json_each(?))");
        return sql.query(&statement, &list(&[&arguments.at(1).raw()]));
    }
    let [from, before, limit, parent, wanted] = [1, 2, 3, 4, 5].map(|index| arguments.at(index));
    let mut parameters = vec![from, before];
    let (mut index, mut conditions) = (String::new(), String::new());
    if wanted.members().next().is_some() {
        index = format!("INDEXED BY {log}_by_facet");
        conditions = format!("AND facet IN (SELECT id FROM facets WHERE log = '{log}'");
        for (name, value) in wanted.members() {
            conditions.push_str(" AND key ->> ('$.' || ?) = ?");
            parameters.extend([name, value]);
        }
        conditions.push(')');
    }
    if parent.is_set() {
        index = format!("INDEXED BY {log}_by_parent");
        conditions.push_str(" AND parent = ?");
        parameters.push(parent);
    }
    parameters.push(limit);
    let statement = format!(
        "SELECT id FROM {log} {index} WHERE id >= ? AND id < ? {conditions} ORDER BY id DESC LIMIT ?"
    );
    sql.query(&statement, Writer::default().value(parameters.as_slice()).as_str())
}

/// Inserts one batch's rows, and looks each facet up once. A run that is saved as running is given up for
/// lost at `alive_until`.
pub(super) fn insert<'d>(
    sql: &dyn Sql,
    log: Log,
    written: impl Iterator<Item = Node<'d>>,
    alive_until: u64,
) -> Result<(), String> {
    let (mut facets, mut rows) = (IndexMap::new(), Vec::new());
    for row in written {
        let [id, revision, key, parent, is_running, parts, body] =
            [0, 1, 2, 3, 4, 5, 6].map(|index| row.at(index));
        let facet = match facets.entry(key.raw()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(facet_id(sql, log, &key)?),
        };
        let alive_until = (is_running.as_bool() == Some(true)).then_some(alive_until);
        rows.push(Row::new([&id, &revision, &*facet, &parent, &alive_until, &parts, &body]));
    }
    let statement = format!(
        "INSERT INTO {log} ROWS ON CONFLICT DO UPDATE SET revision = excluded.revision, facet = excluded.facet,
            alive_until = excluded.alive_until, parts = excluded.parts, body = excluded.body
        WHERE revision < excluded.revision"
    );
    sql.run_for(&statement, &rows)
}

fn facet_id(sql: &dyn Sql, log: Log, key: &dyn ToJson) -> Result<Json, String> {
    let find =
        |statement| sql.rows(statement, &[&log.as_str(), key]).map(|rows| rows.root().at(0).at(0).as_json());
    match find("SELECT id FROM facets WHERE log = ? AND key = ?")? {
        Some(id) => Ok(id),
        None => {
            find("INSERT INTO facets (log, key) VALUES (?, ?) RETURNING id").map(Option::unwrap_or_default)
        }
    }
}

/// Fails each run whose gateway has stopped saying that it is alive. Its real end, if one comes, still stands.
pub(super) fn close_lost_runs(sql: &dyn Sql, now_ms: u64) -> Result<(), String> {
    let error = Error::new(ErrorClass::Unknown, "the gateway stopped before this run ended")
        .with_code("gateway_lost");
    let lost = "SELECT DISTINCT facet, json_set(key, '$.status', 'failed', '$.errorClass', 'unknown')
        FROM runs INDEXED BY runs_alive JOIN facets ON facets.id = facet WHERE alive_until < ?";
    for row in sql.rows(lost, &[&now_ms])?.root().items() {
        sql.run(
            "UPDATE runs INDEXED BY runs_alive SET facet = ?, alive_until = NULL, parts = 0,
                body = json_set(body, '$.status', 'failed', '$.error', json(?), '$.endedAt', alive_until)
            WHERE alive_until < ? AND facet = ?",
            &[&facet_id(sql, Log::Runs, &row.at(1))?, &encode(&error), &now_ms, &row.at(0)],
        )?;
    }
    Ok(())
}
