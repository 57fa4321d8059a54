//! OpenTelemetry spans under the GenAI conventions, sent as OTLP/HTTP JSON. They hold no message text.

use std::future::poll_fn;

use crate::catalog::Otlp;
use crate::chat::{Error, ErrorClass, ModelKind};
use crate::engine::RunResult;
use crate::gateway::exchange::{HttpExchange, JSON, unescape};
use crate::govern::Attempt;
use crate::host::{Answer, Host, HttpRequest, Random};
use crate::json::{ToJson, Writer};
use crate::record::RunRecord;

/// Kinds of span.
const SERVER: u32 = 2;
const CLIENT: u32 = 3;

/// Appends the request's span, and under it one for each attempt of the run and of its children.
pub(super) fn write(random: &dyn Random, exchange: &HttpExchange, result: &RunResult, out: &mut Writer) {
    let new_id = || format!("{:016x}", random.next_u64().max(1));
    let header = exchange.request.header("traceparent");
    let (trace_id, parent_id) = match header.as_deref().and_then(read_traceparent) {
        Some((_, _, false)) => return,
        Some((trace_id, parent_id, true)) => (trace_id.to_owned(), Some(parent_id)),
        None => (new_id() + &new_id(), None),
    };
    let record = &result.record;
    let request_id = new_id();
    let name = format!("{} {}", exchange.method, exchange.path());
    let ids = SpanIds { trace: &trace_id, own: &request_id, parent: parent_id };
    let mut span = Span::open(out, ids, &name, SERVER);
    span.text("http.request.method", Some(&exchange.method));
    span.text("url.path", Some(exchange.path()));
    span.text("fairlead.prompt", record.prompt.as_deref());
    span.describe_run(record);
    span.close(record.started_at, result.duration_ms, result.error.as_ref());

    for record in std::iter::once(record).chain(&result.child_records) {
        for attempt in &record.summary.attempts {
            let name = format!("{} {}", operation(record.kind), attempt.api_name);
            let ids = SpanIds { trace: &trace_id, own: &new_id(), parent: Some(&request_id) };
            let mut span = Span::open(out, ids, &name, CLIENT);
            span.describe_run(record);
            span.describe_attempt(record, attempt);
            span.close(attempt.started_at, attempt.duration_ms, attempt.error.as_ref());
        }
    }
}

/// The trace's id, the parent span's id, and whether the trace is sampled.
fn read_traceparent(header: &str) -> Option<(&str, &str, bool)> {
    let mut fields = header.trim().split('-');
    let mut field = |length: usize| {
        let is_hex = |text: &&str| text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        fields.next().filter(|text| text.len() == length).filter(is_hex)
    };
    let (version, trace_id, parent_id, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
    let is_valid =
        version != "ff" && [trace_id, parent_id].iter().all(|id| id.bytes().any(|digit| digit != b'0'));
    is_valid.then_some((trace_id, parent_id, u8::from_str_radix(flags, 16).ok()? & 1 == 1))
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

struct SpanIds<'a> {
    trace: &'a str,
    own: &'a str,
    parent: Option<&'a str>,
}

/// A span whose attributes are being written.
struct Span<'a>(&'a mut Writer);

impl<'a> Span<'a> {
    fn open(out: &'a mut Writer, ids: SpanIds, name: &str, kind: u32) -> Self {
        out.object()
            .field("traceId", ids.trace)
            .field("spanId", ids.own)
            .optional("parentSpanId", ids.parent);
        Self(out.field("name", name).field("kind", kind).key("attributes").array())
    }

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
            self.attribute("gen_ai.request.temperature", "doubleValue", sent.temperature);
            self.attribute("gen_ai.request.top_p", "doubleValue", sent.top_p);
        }
        let reasons = attempt.stop_reason.as_ref().map(|reason| {
            let mut list = Writer::default();
            list.object().key("values").array().object().field("stringValue", reason.as_str()).end_object();
            list.end_array().end_object().take_json()
        });
        self.attribute("gen_ai.response.finish_reasons", "arrayValue", reasons);
        if let Some(usage) = attempt.usage {
            self.integer("gen_ai.usage.input_tokens", Some(usage.prompt_tokens()));
            self.integer("gen_ai.usage.output_tokens", Some(usage.output_tokens));
            self.integer("gen_ai.usage.cache_read.input_tokens", Some(usage.cache_read_tokens));
            self.integer("gen_ai.usage.cache_creation.input_tokens", Some(usage.cache_write_tokens));
        }
        self.integer("fairlead.attempt", Some(attempt.number.into()));
        self.attribute("fairlead.cost_usd", "doubleValue", attempt.cost_usd.map(|cost| cost.as_usd()));
        self.attribute("fairlead.is_fallback", "boolValue", Some(attempt.is_fallback));
        self.text("fairlead.refusal.category", attempt.category.as_deref());
    }

    fn text(&mut self, key: &str, value: Option<&str>) {
        self.attribute(key, "stringValue", value);
    }

    fn integer(&mut self, key: &str, value: Option<u64>) {
        self.attribute(key, "intValue", value.map(|number| number.min(i64::MAX as u64).to_string()));
    }

    fn attribute(&mut self, key: &str, kind: &str, value: Option<impl ToJson>) {
        if let Some(value) = value {
            self.0
                .object()
                .field("key", key)
                .key("value")
                .object()
                .field(kind, value)
                .end_object()
                .end_object();
        }
    }

    /// A refusal is not an error. An error's message is left out, since providers quote the prompt.
    fn close(mut self, started_at: u64, duration_ms: u64, error: Option<&Error>) {
        const FAILED: u32 = 2;
        let class = error.map(|error| error.class).filter(|class| *class != ErrorClass::Refusal);
        self.text("error.type", class.map(ErrorClass::as_str));
        let out = self.0.end_array();
        out.field("startTimeUnixNano", format!("{started_at}000000"));
        out.field("endTimeUnixNano", format!("{}000000", started_at + duration_ms));
        out.key("status").object().optional("code", class.map(|_| FAILED)).end_object().end_object();
    }
}

/// Sends what [`write()`] wrote.
pub(super) fn export(host: &Host, otlp: &Otlp, spans: &str) -> Answer<()> {
    let mut out = Writer::with_capacity(spans.len() + 256);
    out.object().key("resourceSpans").array().object().key("resource").object().key("attributes").array();
    Span(&mut out).text("service.name", Some(&otlp.service_name));
    out.end_array().end_object().key("scopeSpans").array().object().key("scope").object();
    out.field("name", "fairlead").field("version", env!("CARGO_PKG_VERSION")).end_object();
    out.key("spans")
        .array()
        .raw(spans)
        .end_array()
        .end_object()
        .end_array()
        .end_object()
        .end_array()
        .end_object();

    let mut headers = vec![("content-type".into(), JSON.into())];
    let listed =
        otlp.headers_env.as_ref().and_then(|name| host.environment.variable(name)).unwrap_or_default();
    for (name, value) in listed.split(',').filter_map(|pair| pair.split_once('=')) {
        headers.push((name.trim().to_ascii_lowercase().into(), unescape(value.trim()).into_owned()));
    }
    let url = [otlp.endpoint.trim_end_matches("/v1/traces"), "/v1/traces"].concat();
    let sending = host.http.send(HttpRequest { url, headers, body: out.take().into_bytes() });
    Box::pin(async move {
        let mut response = sending.await.map_err(|error| error.message)?;
        // Read to its end, so that the connection can be used again.
        while poll_fn(|context| response.poll_chunk(context, &mut Vec::new()))
            .await
            .map_err(|error| error.message)?
        {}
        match response.status() {
            200..300 => Ok(()),
            status => Err(format!("the collector answered {status}")),
        }
    })
}
