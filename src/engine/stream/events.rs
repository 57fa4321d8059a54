//! A stream as its consumer sees it.

use std::task::{Context, Poll};

use serde::Serialize;

use crate::chat::{Error, StopReason, ToolCall, Usage};
use crate::json::{Json, Text, Writer};
use crate::record::{CacheStatus, Step, Summary, ToolResult};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "EngineEvent"))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum StreamEvent {
    Text {
        text: Text,
    },
    Reasoning {
        text: Text,
    },
    /// A call is on its way: `text` is the next piece of its arguments. For display only.
    ToolCallDelta {
        id: String,
        name: String,
        text: Text,
    },
    /// A whole call that is safe to run. These come when the reply has finished.
    ToolCall(ToolCall),
    /// What came of a call that the run itself settled.
    ToolResult(ToolResult),
    /// A step of a tool loop has ended. Any text that follows is the next step's.
    Step {
        step: Box<Step>,
    },
    /// Changes to the object that is being written.
    PartialObject {
        edits: Json,
    },
    /// Everything since the last `step`, or since the start, is void; another attempt follows.
    Restart,
    Usage {
        usage: Usage,
    },
    Finish {
        stop_reason: StopReason,
        model: String,
        vendor: String,
    },
    Error {
        error: Error,
    },
}

impl StreamEvent {
    pub(super) fn write(&self, framing: Framing, out: &mut Writer) {
        match framing {
            Framing::JsonArray if out.as_str().is_empty() => out.array(),
            Framing::JsonArray => out,
            Framing::ServerSent => out.literal("data: "),
        };
        match self {
            // By far the commonest, and serde would scan the text again.
            Self::Text { text } => out.raw(r#"{"type":"text","text":"#).literal("").value(text).end_object(),
            other => out.raw(&crate::json::encode(other)),
        };
        if framing == Framing::ServerSent {
            out.literal("\n\n");
        }
    }
}

/// How events are written. A proxied request's stream is in its client's protocol instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Each write is one JSON array of events. The stream always ends in `finish` or `error`.
    JsonArray,
    /// Server-sent events, kept alive through pauses. A run that fails before the stream opens writes nothing.
    ServerSent,
}

/// What is known when a stream opens. One that is opened only to be kept alive names no model or vendor,
/// since failover may still change them.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    pub run_id: String,
    pub model: String,
    pub vendor: String,
    pub attempts: u32,
    pub served_by_fallback: bool,
    pub dropped: Vec<String>,
    pub cache: Option<CacheStatus>,
}

impl Opening {
    pub fn of(summary: &Summary) -> Self {
        Self {
            run_id: summary.id.clone(),
            model: summary.model.clone().unwrap_or_default(),
            vendor: summary.vendor.clone().unwrap_or_default(),
            attempts: summary.attempts.len() as u32,
            served_by_fallback: summary.served_by_fallback,
            dropped: summary.dropped.clone(),
            cache: summary.cache,
        }
    }
}

/// Where a stream goes. When its consumer leaves, the host cancels the run's context.
pub trait Sink {
    fn framing(&self) -> Framing;

    /// Called at most once, before the answer's first write.
    fn open(&mut self, _opening: &Opening) {}

    /// Called at most once for each network chunk, and for each keep-alive.
    fn write(&mut self, chunk: &str);

    /// Called at most once, when the request cannot be sent again and the run has let go of its bytes.
    fn release_request(&mut self) {}

    /// Pending while the consumer is behind; the provider is not read meanwhile.
    fn poll_ready(&mut self, context: &mut Context) -> Poll<()>;
}
