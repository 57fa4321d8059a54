//! Log entries.

use serde::Serialize;

words! {
    pub enum Severity {
        Debug = "debug",
        Info = "info",
        Warning = "warning",
        Error = "error",
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct LogEntry {
    pub severity: Severity,
    /// What the entry is about; by default the operation, such as `chat`.
    pub category: &'static str,
    pub message: String,
    pub run_id: Option<String>,
    pub prompt: Option<String>,
    pub model: Option<String>,
}

impl LogEntry {
    pub fn new(severity: Severity, category: &'static str, message: String) -> Self {
        Self { severity, category, message, run_id: None, prompt: None, model: None }
    }
}

pub trait Logger {
    fn log(&self, entry: LogEntry);
}
