//! Turns records and audit events into the rows that a shard saves.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::audit::EventRow;
use super::facets::Log;
use super::labels::Labels;
use super::runs::RunRow;
use super::tally::{Rollup, Rollups};
use crate::chat::Error;
use crate::govern::{AdminEvent, AuditEvent};
use crate::json::{Node, Writer, encode};
use crate::record::{RunContent, RunRecord, Status, Summary};

/// What a list shows of a run stays under this, apart from its names.
const LISTED_BYTES: usize = 32 * 1024;
/// Half of what a Durable Object's row can hold.
const PART_BYTES: usize = 1024 * 1024;
/// A save that has passed this size takes no more rows.
const SAVE_BYTES: usize = 2 * 1024 * 1024;

/// Rows for one shard. Saving them twice changes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Save {
    /// Unique, and beginning with [`Save::id_at`].
    pub id: String,
    pub retention_days: u32,
    pub runs: Vec<RunRow>,
    pub parts: Vec<PartRow>,
    pub events: Vec<EventRow>,
    /// The ids of runs that are still going.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alive: Vec<String>,
    /// Counts of requests that were refused before they became runs.
    pub rejections: Vec<Rollup>,
}

impl Save {
    pub fn id_at(at_ms: u64) -> String {
        format!("{at_ms:012x}")
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        const OVERHEAD: usize = 512;
        let runs = self.runs.iter().map(|run| run.body.len());
        let parts = self.parts.iter().map(|part| part.text.len());
        let events = self.events.iter().map(|event| event.body.len());
        OVERHEAD + runs.chain(parts).chain(events).sum::<usize>()
    }
}

/// A piece of a record that holds message text or is too large to list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartRow {
    pub run_id: String,
    pub number: u64,
    pub text: String,
}

/// Gathers one shard's rows into saves that are each small enough to send.
#[derive(Default)]
pub struct Batch {
    full: Vec<Save>,
    current: Save,
    current_bytes: usize,
}

impl Batch {
    pub fn add_run(&mut self, record: &RunRecord, revision: u64) {
        let summary = &record.summary;
        let (listed, whole) = encode_record(record);
        let is_running = summary.status == Status::Running;
        // Parts have no revision, so a late save of a running run would write over those of its end.
        let parts = match whole {
            Some(whole) if !is_running => self.add_parts(&summary.id, &whole),
            _ => 0,
        };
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
        let labels = Labels::of_caller(record);
        self.with_room(listed.len()).runs.push(RunRow {
            id: summary.id.clone(),
            revision,
            facet,
            labels: (!labels.is_empty()).then(|| encode(&labels)),
            parent: record.parent_id.clone(),
            is_running,
            parts,
            counts: (!is_running).then(|| Rollups::of_run(record).into_list()),
            body: listed,
        });
    }

    /// For a record that another wasm instance has encoded. It adds nothing to the stats.
    pub fn add_encoded_run(&mut self, id: &str, record: Node, revision: u64) {
        let listed = without_content(record);
        let is_running = record.get("status").is(Status::Running.as_str());
        let parts = if is_running || listed == record.raw() { 0 } else { self.add_parts(id, record.raw()) };
        let text = |key| record.get(key).as_string();
        let facet = Log::Runs.facet(&[
            text("agentId").as_deref(),
            text("model").as_deref(),
            text("vendor").as_deref(),
            text("prompt").as_deref(),
            text("status").as_deref(),
            record.get("error").get("class").as_str().as_deref(),
            Some(record.get("refused").raw()),
            text("budget").as_deref(),
            text("kind").as_deref(),
        ]);
        self.with_room(listed.len()).runs.push(RunRow {
            id: id.into(),
            revision,
            facet,
            labels: None,
            parent: text("parentId"),
            is_running,
            parts,
            counts: (!is_running).then(Vec::new),
            body: listed,
        });
    }

    pub fn add_event(&mut self, id: String, event: &AuditEvent) {
        let attempt = &event.attempt;
        let facet = Log::Audit.facet(&[
            event.agent_id.as_deref(),
            Some(&attempt.model),
            Some(&attempt.vendor),
            Some(event.kind.as_str()),
            attempt.category.as_deref(),
            attempt.error.as_ref().and_then(|error| error.budget.as_deref()),
        ]);
        let mut body = encode(event);
        if body.len() > LISTED_BYTES {
            let explanation = event.explanation.as_deref().map(shortened);
            body = encode(&AuditEvent { explanation, ..event.clone() });
        }
        self.with_room(body.len()).events.push(EventRow { id, facet, run_id: event.run_id.clone(), body });
    }

    pub fn add_admin_event(&mut self, id: String, event: &AdminEvent) {
        let action = Some(event.action.as_str());
        let facet =
            Log::Audit.facet(&[event.agent_id.as_deref(), None, None, action, None, event.budget.as_deref()]);
        let body = encode(event);
        self.with_room(body.len()).events.push(EventRow { id, facet, run_id: String::new(), body });
    }

    pub fn keep_alive(&mut self, run_id: String) {
        self.current.alive.push(run_id);
    }

    pub fn add_rejections(&mut self, rejections: Vec<Rollup>) {
        self.current.rejections.extend(rejections);
    }

    /// The saves must be made in this order, so that a run's parts are there before the run is.
    pub fn into_saves(mut self) -> Vec<Save> {
        self.full.push(self.current);
        self.full
    }

    /// Returns the number of parts.
    fn add_parts(&mut self, run_id: &str, mut rest: &str) -> u64 {
        let mut number = 0;
        while !rest.is_empty() {
            let (part, after) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            self.with_room(part.len()).parts.push(PartRow {
                run_id: run_id.into(),
                number,
                text: part.into(),
            });
            rest = after;
            number += 1;
        }
        number
    }

    /// The save to which a row of this size is added.
    fn with_room(&mut self, bytes: usize) -> &mut Save {
        if self.current_bytes > SAVE_BYTES {
            self.full.push(std::mem::take(&mut self.current));
            self.current_bytes = 0;
        }
        self.current_bytes += bytes;
        &mut self.current
    }
}

/// The record as lists show it, and the whole of it if that is more.
fn encode_record(record: &RunRecord) -> (String, Option<String>) {
    let whole = encode(record);
    let RunContent { messages, input, text, .. } = &record.content;
    let has_content = messages.is_some() || input.is_some() || text.is_some();
    if whole.len() <= LISTED_BYTES && !has_content {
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

/// An encoded record with its [`RunContent`] null, and without its steps.
fn without_content(record: Node) -> String {
    const CONTENT: [&str; 5] = ["messages", "input", "text", "value", "toolCalls"];
    let mut out = Writer::default();
    out.object();
    for (key, value) in record.members() {
        if let Some(name) = CONTENT.iter().find(|name| key.is(name)) {
            out.key(name).raw("null");
        } else if !key.is("steps") {
            out.member(key, value);
        }
    }
    out.end_object().take()
}

fn shortened(text: &str) -> String {
    text.chars().take(1000).collect()
}
