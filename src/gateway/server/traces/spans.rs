//! A request's spans, under OpenTelemetry's GenAI conventions. They hold no message text.

use super::otlp::{Attribute, Span, Value};
use crate::chat::{Error, ErrorClass, ModelKind};
use crate::engine::RunResult;
use crate::gateway::exchange::HttpExchange;
use crate::govern::Attempt;
use crate::host::Random;
use crate::record::RunRecord;

/// Kinds of span.
const SERVER: i32 = 2;
const CLIENT: i32 = 3;
/// A span's status.
const FAILED: i32 = 2;
const NANOS_PER_MS: u64 = 1_000_000;

/// Appends the request's span, and under it one for each attempt of the run and of its children.
pub(in crate::gateway::server) fn write(
    random: &dyn Random,
    exchange: &HttpExchange,
    result: &RunResult,
    out: &mut Vec<Span>,
) {
    let new_id = || random.next_u64().max(1).to_be_bytes().to_vec();
    let header = exchange.request.header("traceparent");
    let (trace_id, parent_id) = match header.as_deref().and_then(read_traceparent) {
        Some((_, _, false)) => return,
        Some((trace_id, parent_id, true)) => {
            (trace_id.to_be_bytes().to_vec(), parent_id.to_be_bytes().to_vec())
        }
        None => ([new_id(), new_id()].concat(), Vec::new()),
    };
    let open = |name: String, kind: i32, parent_span_id: Vec<u8>| Span {
        trace_id: trace_id.clone(),
        span_id: new_id(),
        parent_span_id,
        name,
        kind,
        ..Span::default()
    };
    let record = &result.record;
    let mut span = open(format!("{} {}", exchange.method, exchange.path()), SERVER, parent_id);
    span.text("http.request.method", Some(&exchange.method));
    span.text("url.path", Some(exchange.path()));
    span.text("fairlead.prompt", record.prompt.as_deref());
    span.text("fairlead.cache", result.cache.map(|status| status.as_str()));
    span.describe_run(record);
    let request_id = span.span_id.clone();
    out.push(span.closed(record.started_at, result.duration_ms, result.error.as_ref()));

    for record in std::iter::once(record).chain(&result.child_records) {
        for attempt in &record.summary.attempts {
            let name = format!("{} {}", operation(record.kind), attempt.api_name);
            let mut span = open(name, CLIENT, request_id.clone());
            span.describe_run(record);
            span.describe_attempt(record, attempt);
            out.push(span.closed(attempt.started_at, attempt.duration_ms, attempt.error.as_ref()));
        }
    }
}

/// The trace's id, the parent span's id, and whether the trace is sampled.
fn read_traceparent(header: &str) -> Option<(u128, u64, bool)> {
    let mut fields = header.trim().split('-');
    let mut field = |length: usize| {
        let is_hex = |text: &&str| text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        u128::from_str_radix(fields.next().filter(|text| text.len() == length).filter(is_hex)?, 16).ok()
    };
    let (version, trace_id, parent_id, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
    let is_valid = version != 0xff && trace_id != 0 && parent_id != 0;
    is_valid.then_some((trace_id, parent_id.try_into().ok()?, flags & 1 == 1))
}

fn operation(kind: ModelKind) -> &'static str {
    if kind == ModelKind::Embedding { "embeddings" } else { kind.as_str() }
}

/// The conventions' name for a preset, where it is not ours.
fn provider(vendor: &str) -> &str {
    match vendor {
        "azure" => "azure.ai.openai",
        "bedrock" => "aws.bedrock",
        "gemini" | "google" => "gcp.gemini",
        "vertex" => "gcp.vertex_ai",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        other => other,
    }
}

impl Span {
    fn describe_run(&mut self, record: &RunRecord) {
        self.text("fairlead.run.id", Some(&record.summary.id));
        self.text("fairlead.client", record.agent_id.as_deref());
    }

    fn describe_attempt(&mut self, record: &RunRecord, attempt: &Attempt) {
        self.text("gen_ai.operation.name", Some(operation(record.kind)));
        self.text("gen_ai.provider.name", Some(provider(&attempt.vendor)));
        self.text("gen_ai.request.model", Some(&attempt.api_name));
        self.text("gen_ai.response.model", attempt.reported_model.as_deref());
        let is_last = attempt.number as usize == record.summary.attempts.len();
        if is_last && let Some(sent) = &record.parameters {
            self.integer("gen_ai.request.max_tokens", sent.max_tokens);
            self.attribute("gen_ai.request.temperature", sent.temperature.map(Value::Number));
            self.attribute("gen_ai.request.top_p", sent.top_p.map(Value::Number));
        }
        let reason = attempt.stop_reason.as_ref().map(|reason| Value::Text(reason.as_str().into()));
        self.attribute("gen_ai.response.finish_reasons", reason.map(Value::list_of));
        if let Some(usage) = attempt.usage {
            self.integer("gen_ai.usage.input_tokens", Some(usage.prompt_tokens()));
            self.integer("gen_ai.usage.output_tokens", Some(usage.output_tokens));
            self.integer("gen_ai.usage.cache_read.input_tokens", Some(usage.cache_read_tokens));
            self.integer("gen_ai.usage.cache_creation.input_tokens", Some(usage.cache_write_tokens));
        }
        self.integer("fairlead.attempt", Some(attempt.number.into()));
        self.attribute("fairlead.cost_usd", attempt.cost_usd.map(|cost| Value::Number(cost.as_usd())));
        self.attribute("fairlead.is_fallback", Some(Value::Flag(attempt.is_fallback)));
        self.text("fairlead.refusal.category", attempt.category.as_deref());
    }

    fn text(&mut self, key: &str, value: Option<&str>) {
        self.attribute(key, value.map(|text| Value::Text(text.into())));
    }

    fn integer(&mut self, key: &str, value: Option<u64>) {
        self.attribute(key, value.map(|number| Value::Integer(number.try_into().unwrap_or(i64::MAX))));
    }

    fn attribute(&mut self, key: &str, value: Option<Value>) {
        self.attributes.extend(value.map(|value| Attribute::new(key, value)));
    }

    /// A refusal is not an error. An error's message is left out, since providers quote the prompt.
    fn closed(mut self, started_at: u64, duration_ms: u64, error: Option<&Error>) -> Self {
        let class = error.map(|error| error.class).filter(|class| *class != ErrorClass::Refusal);
        self.text("error.type", class.map(ErrorClass::as_str));
        self.status.code = class.map(|_| FAILED);
        self.start_time_unix_nano = started_at.saturating_mul(NANOS_PER_MS);
        self.end_time_unix_nano = (started_at + duration_ms).saturating_mul(NANOS_PER_MS);
        self
    }
}
