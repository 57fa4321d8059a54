//! `format=csv`.

use super::context::Page;
use crate::calendar;
use crate::csv::{self, BYTE_ORDER_MARK};
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::server::runtime::storage_failed;
use crate::json::{Json, Node, Problem};

pub(super) const CSV: &str = "text/csv; charset=utf-8";

/// The columns of a run after its id and time, each with its path in the record.
const RUN_COLUMNS: [(&str, &str); 17] = [
    ("parentId", "parentId"),
    ("client", "agentId"),
    ("user", "user.id"),
    ("tags", "tags"),
    ("budget", "budget"),
    ("prompt", "prompt"),
    ("kind", "kind"),
    ("model", "model"),
    ("vendor", "vendor"),
    ("status", "status"),
    ("errorClass", "error.class"),
    ("durationMs", "durationMs"),
    ("totalCostUsd", "totalCostUsd"),
    ("inputTokens", "usage.inputTokens"),
    ("outputTokens", "usage.outputTokens"),
    ("cacheReadTokens", "usage.cacheReadTokens"),
    ("cacheWriteTokens", "usage.cacheWriteTokens"),
];

pub(super) struct Table {
    text: String,
    row: Vec<String>,
}

impl Table {
    /// A column's name needs no quotes, since it is ours or a tag's key.
    pub fn new(columns: Vec<String>) -> Self {
        let mut table = Self { text: BYTE_ORDER_MARK.into(), row: columns };
        table.end_row();
        table
    }

    /// A cell that the gateway wrote itself.
    pub fn plain(&mut self, text: &str) {
        self.row.push(text.into());
    }

    /// A cell that a client or the catalog chose.
    pub fn name(&mut self, name: &str) {
        self.row.push(csv::name(name));
    }

    /// A number as it is written, and a string or an object as text.
    pub fn value(&mut self, value: Node) {
        match value.as_str() {
            Some(name) => self.name(&name),
            None if value.as_f64().is_some() => self.plain(value.raw()),
            None if value.is_set() => self.name(value.raw()),
            None => self.plain(""),
        }
    }

    pub fn end_row(&mut self) {
        self.text.extend([&self.row.join(","), "\r\n"]);
        self.row.clear();
    }

    pub fn into_text(self) -> String {
        self.text
    }
}

/// A file has no place to say that rows are missing, so it is not made without them.
pub(super) fn require_whole(gaps: &[String]) -> Result<(), ErrorResponse> {
    if gaps.is_empty() { Ok(()) } else { Err(storage_failed(gaps.join("; "))) }
}

pub(super) fn runs(page: &Page<Json>) -> Result<String, ErrorResponse> {
    require_whole(page.gaps.as_deref().unwrap_or_default())?;
    let columns = ["id", "startedAt"].into_iter().chain(RUN_COLUMNS.map(|(name, _)| name));
    let mut table = Table::new(columns.map(String::from).collect());
    for run in &page.data {
        let document = run.document().map_err(Problem::from)?;
        let run = document.root();
        table.value(run.get("id"));
        table.plain(&run.get("startedAt").as_u64().map(calendar::time).unwrap_or_default());
        for (_, path) in RUN_COLUMNS {
            table.value(path.split('.').fold(run, Node::get));
        }
        table.end_row();
    }
    Ok(table.into_text())
}
