//! A run's reply as server-sent events, and the headers that say how a run went.

use std::task::Poll;

use super::access::Permissions;
use super::exchange::HttpExchange;
use crate::engine::{Framing, Opening, Sink};

pub(super) fn set_run_headers(run: &Opening, exchange: &mut HttpExchange) {
    exchange.set_header("x-fairlead-run-id", run.run_id.clone());
    exchange.set_header("x-fairlead-attempts", run.attempts.to_string());
    exchange.set_names("x-fairlead-model", &[run.model.as_str()]);
    exchange.set_names("x-fairlead-vendor", &[run.vendor.as_str()]);
    exchange.set_names("x-fairlead-dropped", &run.dropped.iter().map(String::as_str).collect::<Vec<_>>());
    if run.served_by_fallback {
        exchange.set_header("x-fairlead-served-by-fallback", "true".into());
    }
    if let Some(status) = run.cache {
        exchange.set_header("x-fairlead-cache", status.as_str().into());
    }
}

pub(super) struct EventStream<'a, 'e> {
    pub exchange: &'a mut HttpExchange<'e>,
    pub permissions: &'a dyn Permissions,
    pub is_open: bool,
}

impl Sink for EventStream<'_, '_> {
    fn framing(&self) -> Framing {
        Framing::ServerSent
    }

    fn open(&mut self, opening: &Opening) {
        self.is_open = true;
        set_run_headers(opening, self.exchange);
        // A proxy that buffers or compresses would hold events back.
        self.exchange.set_header("cache-control", "no-cache, no-transform".into());
        let head = self.exchange.head(200, "text/event-stream; charset=utf-8");
        self.exchange.responder.open(head);
    }

    fn write(&mut self, chunk: &str) {
        self.exchange.responder.write(chunk.as_bytes());
    }

    fn release_request(&mut self) {
        self.permissions.release_body();
    }

    fn poll_ready(&mut self, context: &mut std::task::Context) -> Poll<()> {
        if self.is_open { self.exchange.responder.poll_ready(context) } else { Poll::Ready(()) }
    }
}
