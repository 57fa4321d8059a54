//! The stream to the caller. It lasts for the whole run, and takes the events of whichever attempt answers.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::buffer::EventBuffer;
use super::events::{Framing, Opening, Sink, StreamEvent};
use crate::catalog::OutputType;
use crate::chat::{Error, ErrorClass, Protocol, Reply};
use crate::engine::job::Recipient;
use crate::engine::result::RunResult;
use crate::engine::run::Run;
use crate::engine::timeouts::IdleTimer;
use crate::json::Writer;
use crate::wire::{self, Stamp};

/// Well within the idle limits of proxies and load balancers, which start at about 30 s.
const KEEP_ALIVE_MS: u64 = 10_000;
/// Every reader of server-sent events skips a comment.
const COMMENT: &str = ": keep-alive\n\n";
const ANTHROPIC_PING: &str = "event: ping\ndata: {\"type\":\"ping\"}\n\n";

/// Attempts that race share it, so its methods take `&self`.
pub struct OutputStream<'a> {
    run: &'a Run,
    sink: RefCell<&'a mut dyn Sink>,
    framing: Framing,
    /// None when the events are the library's.
    client: Option<Protocol>,
    is_open: Cell<bool>,
    /// Part of an answer has been written.
    has_content: Cell<bool>,
    /// Counted only for Responses, whose events are numbered.
    events_written: Cell<usize>,
    last_write_at: Cell<u64>,
    /// The unwritten events of the answer that the run ends with.
    ending: Cell<Option<EventBuffer>>,
}

impl<'a> OutputStream<'a> {
    pub fn new(run: &'a Run, sink: &'a mut dyn Sink, client: Option<Protocol>) -> Self {
        Self {
            run,
            framing: sink.framing(),
            sink: RefCell::new(sink),
            client,
            is_open: Cell::new(false),
            has_content: Cell::new(false),
            events_written: Cell::new(0),
            last_write_at: Cell::new(run.started_at),
            ending: Cell::new(None),
        }
    }

    /// An empty buffer for an answer by `model`. `forwards`: the provider speaks the client's protocol.
    pub fn buffer(&self, recipient: &Recipient, model: &str, forwards: bool) -> EventBuffer {
        match recipient {
            Recipient::Client(_) if forwards => EventBuffer::forwarded(),
            Recipient::Client(client) => {
                let stamp =
                    Stamp { id: self.run.id().into(), model: model.into(), now_ms: self.run.started_at };
                EventBuffer::translated(client.stream_encoder(&stamp))
            }
            Recipient::Library { .. } => {
                let contract = &self.run.plan.contract;
                let is_object = contract.output_type() == OutputType::Object;
                EventBuffer::library(self.framing, is_object.then(|| contract.partial_parser()))
            }
        }
    }

    pub fn has_content(&self) -> bool {
        self.has_content.get()
    }

    pub fn poll_ready(&self, context: &mut Context) -> Poll<()> {
        self.sink.borrow_mut().poll_ready(context)
    }

    pub fn release_request(&self) {
        self.sink.borrow_mut().release_request();
    }

    /// Writes one of the library's events that belongs to no attempt.
    pub fn tell(&self, event: &StreamEvent) {
        self.write(&mut EventBuffer::of_event(self.framing, event));
    }

    /// Begins another step of a tool loop, which can fail over unseen until its own first content.
    pub fn start_afresh(&self) {
        self.has_content.set(false);
    }

    /// Voids what an earlier attempt has written, if anything.
    pub fn restart(&self) {
        if self.has_content.take() {
            self.tell(&StreamEvent::Restart);
        }
    }

    /// Writes an attempt's events. From here on, its answer is the caller's.
    pub fn deliver(&self, events: &mut EventBuffer, opening: impl FnOnce() -> Opening) {
        self.open(opening);
        self.has_content.set(true);
        self.write(events);
    }

    /// Keeps the rest of an answer's events, to be written if the run ends with that answer.
    pub fn end_with(&self, events: EventBuffer) {
        self.ending.set(Some(events));
    }

    /// The same for a whole answer, of which nothing was written as it came.
    pub fn end_with_reply(&self, recipient: &Recipient, model: &str, reply: &Reply) {
        let mut events = self.buffer(recipient, model, false);
        for delta in wire::deltas_of(reply.clone()) {
            events.delta(&delta);
        }
        self.end_with(events);
    }

    /// Ends the stream as the run ended. A reply that refuses is a finish, not an error.
    pub fn end(&self, result: &RunResult) {
        match (&result.error, self.ending.take()) {
            (Some(error), _) if !(error.class == ErrorClass::Refusal && result.refused) => self.fail(error),
            (_, Some(mut events)) => {
                events.finish(result);
                self.open(|| Opening::of(result));
                self.write(&mut events);
            }
            (_, None) => self.fail(&Error::new(ErrorClass::Server, "the run ended without a reply")),
        }
    }

    /// Awaits `work`, and meanwhile writes keep-alives through its pauses. Besides keeping proxies from
    /// closing the connection, a write is how a server finds out that its client has left.
    pub async fn keep_alive_during<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        let clock = &*self.run.context.host.clock;
        let mut timer = IdleTimer::default();
        std::future::poll_fn(|context| {
            let polled = work.as_mut().poll(context);
            if polled.is_pending() && self.framing == Framing::ServerSent {
                while timer.poll(context, clock, self.last_write_at.get(), KEEP_ALIVE_MS).is_ready() {
                    let cache = self.run.cache_status.get();
                    self.open(|| Opening { run_id: self.run.id().into(), cache, ..Opening::default() });
                    self.send(if self.client == Some(Protocol::Anthropic) {
                        ANTHROPIC_PING
                    } else {
                        COMMENT
                    });
                }
            }
            polled
        })
        .await
    }

    fn fail(&self, error: &Error) {
        // A response that has not begun can still fail with a status.
        if self.framing == Framing::ServerSent && !self.is_open.get() {
            return;
        }
        match self.client {
            Some(protocol) => {
                let mut out = Writer::default();
                wire::write_stream_error(protocol, error, self.events_written.get(), &mut out);
                self.send(out.as_str());
            }
            None => self.write(&mut EventBuffer::of_event(
                self.framing,
                &StreamEvent::Error { error: error.clone() },
            )),
        }
    }

    fn open(&self, opening: impl FnOnce() -> Opening) {
        if !self.is_open.replace(true) {
            self.sink.borrow_mut().open(&opening());
        }
    }

    fn write(&self, events: &mut EventBuffer) {
        events.drain(|chunk| {
            if self.client == Some(Protocol::OpenAiResponses) {
                let count = memchr::memmem::find_iter(chunk.as_bytes(), b"\n\n").count();
                self.events_written.set(self.events_written.get() + count);
            }
            if let Some(cache) = &self.run.context.services.response_cache {
                cache.copy_events(chunk);
            }
            self.send(chunk);
        });
    }

    fn send(&self, chunk: &str) {
        self.sink.borrow_mut().write(chunk);
        self.last_write_at.set(self.run.now());
    }
}
