//! Sending spans to the collector.

use std::cell::Cell;
use std::future::poll_fn;

use prost::Message;

use super::otlp::{Attribute, ExportRequest, Resource, ResourceSpans, Scope, ScopeSpans, Span, Value};
use crate::catalog::Otlp;
use crate::gateway::exchange::{JSON, unescape};
use crate::host::{Host, HttpRequest};
use crate::json::encode;

const PROTOBUF: &str = "application/x-protobuf";
const UNSUPPORTED_MEDIA_TYPE: u16 = 415;

pub(in crate::gateway::server) struct Exporter {
    otlp: Otlp,
    /// Set once the collector has refused JSON, as those that take only protobuf do.
    needs_protobuf: Cell<bool>,
}

/// Spans that are ready to be sent, as often as it takes.
pub(in crate::gateway::server) struct Batch(ExportRequest);

impl Batch {
    /// About what it takes in memory.
    pub fn bytes(&self) -> usize {
        4 * self.0.encoded_len()
    }
}

impl Exporter {
    pub fn new(otlp: Otlp) -> Self {
        Self { otlp, needs_protobuf: Cell::new(false) }
    }

    pub fn batch(&self, spans: Vec<Span>) -> Batch {
        let service = Attribute::new("service.name", Value::Text(self.otlp.service_name.clone()));
        let scope = Scope { name: "fairlead".into(), version: env!("CARGO_PKG_VERSION").into() };
        let resource = Resource { attributes: vec![service] };
        let scope_spans = vec![ScopeSpans { scope, spans }];
        Batch(ExportRequest { resource_spans: vec![ResourceSpans { resource, scope_spans }] })
    }

    pub async fn send(&self, host: &Host, Batch(request): &Batch) -> Result<(), String> {
        if !self.needs_protobuf.get() {
            match self.post(host, JSON, encode(request).into_bytes()).await? {
                UNSUPPORTED_MEDIA_TYPE => self.needs_protobuf.set(true),
                status => return check(status),
            }
        }
        check(self.post(host, PROTOBUF, request.encode_to_vec()).await?)
    }

    /// Returns the reply's status.
    async fn post(&self, host: &Host, content_type: &str, body: Vec<u8>) -> Result<u16, String> {
        let Otlp { endpoint, headers_env, .. } = &self.otlp;
        let mut headers = vec![("content-type".into(), content_type.into())];
        let listed =
            headers_env.as_ref().and_then(|name| host.environment.variable(name)).unwrap_or_default();
        for (name, value) in listed.split(',').filter_map(|pair| pair.split_once('=')) {
            headers.push((name.trim().to_ascii_lowercase().into(), unescape(value.trim()).into_owned()));
        }
        let url = [endpoint.trim_end_matches("/v1/traces"), "/v1/traces"].concat();
        let sending = host.http.send(HttpRequest { url, headers, body });
        let mut response = sending.await.map_err(|error| error.message)?;
        // Read to its end, so that the connection can be used again.
        while poll_fn(|context| response.poll_chunk(context, &mut Vec::new()))
            .await
            .map_err(|error| error.message)?
        {}
        Ok(response.status())
    }
}

fn check(status: u16) -> Result<(), String> {
    match status {
        200..300 => Ok(()),
        _ => Err(format!("the collector answered {status}")),
    }
}
