//! Running a request for a client, and the headers that say how it went.

use std::task::Poll;

use super::exchange::Exchange;
use super::failure::Failure;
use super::routes::Call;
use crate::chat::{Error, ErrorClass};
use crate::engine::{Framing, Opening, Request, RunResult, Sink};

impl Call<'_, '_> {
    /// Every route runs through here, so none escapes the caller's limits. True means that the reply has
    /// been streamed; otherwise only its `x-fairlead-` headers are set.
    pub async fn run(&mut self, mut request: Request, stream: bool) -> Result<(RunResult, bool), Failure> {
        request.model.iter().try_for_each(|name| self.access.check_name(name))?;
        self.access.admit(&mut request)?;
        if self.exchange.request.header("x-fairlead-pinned").is_some_and(|value| value == "true") {
            request.details.pinned = Some(true);
        }
        let mut sink = EventStream { exchange: self.exchange, is_open: false };
        let result = self.engine.run(self.context.clone(), Ok(request), stream.then_some(&mut sink)).await;
        let replied = sink.is_open;
        if replied {
            self.exchange.responder.close();
        } else {
            describe(&Opening::of(&result), self.exchange);
        }
        Ok((result, replied))
    }
}

pub(super) fn failure_of(result: &RunResult) -> Failure {
    let no_reply = || Error::new(ErrorClass::Server, "the run ended without a reply");
    let calls = result.attempts.len() + result.child_records.len();
    Failure::of_run(&result.error.clone().unwrap_or_else(no_reply), calls)
}

fn describe(run: &Opening, exchange: &mut Exchange) {
    exchange.set_header("x-fairlead-run-id", run.run_id.clone());
    exchange.set_header("x-fairlead-attempts", run.attempts.to_string());
    exchange.set_names("x-fairlead-model", &[run.model.as_str()]);
    exchange.set_names("x-fairlead-vendor", &[run.vendor.as_str()]);
    exchange.set_names("x-fairlead-dropped", &run.dropped.iter().map(String::as_str).collect::<Vec<_>>());
    if run.served_by_fallback {
        exchange.set_header("x-fairlead-served-by-fallback", "true".into());
    }
}

struct EventStream<'a, 'e> {
    exchange: &'a mut Exchange<'e>,
    is_open: bool,
}

impl Sink for EventStream<'_, '_> {
    fn framing(&self) -> Framing {
        Framing::ServerSent
    }

    fn open(&mut self, opening: &Opening) {
        self.is_open = true;
        describe(opening, self.exchange);
        // A proxy that buffers or compresses would hold events back.
        self.exchange.set_header("cache-control", "no-cache, no-transform".into());
        let head = self.exchange.head(200, "text/event-stream; charset=utf-8");
        self.exchange.responder.open(head);
    }

    fn write(&mut self, chunk: &str) {
        self.exchange.responder.write(chunk);
    }

    fn poll_ready(&mut self, context: &mut std::task::Context) -> Poll<()> {
        if self.is_open { self.exchange.responder.poll_ready(context) } else { Poll::Ready(()) }
    }
}
