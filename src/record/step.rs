//! The steps of a run that calls tools.

use serde::Serialize;

use crate::chat::{Money, StopReason, ToolCall, Usage};
use crate::json::{Json, Text};

/// One reply of the model, with what came of the tools that it called.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "RunStep"))]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// From 1.
    pub number: u32,
    pub model: String,
    pub vendor: String,
    pub text: Text,
    pub stop_reason: Option<StopReason>,
    /// As the model made them, bad ones included.
    pub tool_calls: Vec<ToolCall>,
    /// In the order of the calls. A call that was handed back has none.
    pub tool_results: Vec<ToolResult>,
    /// Of every attempt that the step took.
    pub usage: Option<Usage>,
    pub cost_usd: Option<Money>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub tool_call_id: String,
    pub name: String,
    /// What the tool returned, or for a call that failed, the message that the model was given.
    pub output: Json,
    pub is_error: bool,
    pub duration_ms: u64,
}

impl Step {
    /// For a record that keeps no content: which tools were called remains, and nothing that was said.
    pub fn without_content(mut self) -> Self {
        self.text = Text::default();
        for call in &mut self.tool_calls {
            call.arguments = Json::default();
        }
        for result in &mut self.tool_results {
            result.output = Json::default();
        }
        self
    }
}
