//! The caller's end of a stream. Nothing leaves before the first content, so until then an attempt can
//! be abandoned unseen.

use std::rc::Rc;
use std::task::{Context, Poll};

use super::answer::stamp;
use crate::catalog::OutputType;
use crate::chat::{Delta, ErrorClass, Protocol};
use crate::engine::run::Run;
use crate::engine::{Framing, Input, Opening, RunResult, Sink, StreamEvent};
use crate::json::{Text, Writer};
use crate::output::PartialParser;
use crate::wire::{self, ClientRequest, StreamEncoder};

/// How the current attempt is told.
enum Voice {
    /// The library's events.
    Events { partial: Option<Box<PartialParser>>, calls: Vec<(String, String)> },
    /// The client's protocol, written from deltas.
    Encoded(Box<dyn StreamEncoder>),
    /// The provider's own events, which are the client's protocol already.
    Forwarded,
}

pub(in crate::engine) struct Outlet<'a> {
    sink: &'a mut dyn Sink,
    framing: Framing,
    client: Option<Rc<ClientRequest>>,
    voice: Voice,
    held: Writer,
    /// Changes to the partial object since the last write, in an open array.
    edits: Writer,
    /// Counted only for Responses, whose events are numbered.
    events_written: usize,
    is_open: bool,
    /// Some of the current attempt has been written.
    is_committed: bool,
}

impl<'a> Outlet<'a> {
    pub fn new(sink: &'a mut dyn Sink, run: &Run) -> Self {
        Self {
            framing: sink.framing(),
            sink,
            client: if let Input::Proxied(client) = &run.request.input { Some(client.clone()) } else { None },
            voice: Voice::Forwarded,
            held: Writer::default(),
            edits: Writer::default(),
            events_written: 0,
            is_open: false,
            is_committed: false,
        }
    }

    pub(super) fn is_committed(&self) -> bool {
        self.is_committed
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held.as_str().len()
    }

    pub(super) fn poll_ready(&mut self, context: &mut Context) -> Poll<()> {
        self.sink.poll_ready(context)
    }

    /// Starts an attempt, and voids the one before.
    pub(super) fn begin(&mut self, run: &Run, forwards: bool) {
        self.held.clear();
        self.edits.clear();
        if std::mem::take(&mut self.is_committed) {
            self.event(StreamEvent::Restart);
            self.write();
        }
        self.voice = match &self.client {
            Some(_) if forwards => Voice::Forwarded,
            Some(client) => Voice::Encoded(client.stream_encoder(&stamp(run))),
            None => {
                let is_object = run.plan.contract.output_type() == OutputType::Object;
                Voice::Events {
                    partial: is_object.then(|| Box::new(run.plan.contract.partial_parser())),
                    calls: Vec::new(),
                }
            }
        };
    }

    pub(super) fn delta(&mut self, delta: &Delta) {
        let (partial, calls) = match &mut self.voice {
            Voice::Forwarded => return,
            Voice::Encoded(encoder) => return encoder.delta(delta, &mut self.held),
            Voice::Events { partial, calls } => (partial, calls),
        };
        let event = match delta {
            Delta::Text(text) => {
                if let Some(partial) = partial {
                    if self.edits.as_str().is_empty() {
                        self.edits.array();
                    }
                    partial.push(&text.decode(), &mut self.edits);
                }
                StreamEvent::Text { text: text.clone() }
            }
            Delta::Reasoning(text) => StreamEvent::Reasoning { text: text.clone() },
            Delta::ToolCall { id, name, .. } => {
                calls.push((id.clone(), name.clone()));
                StreamEvent::ToolCallDelta { id: id.clone(), name: name.clone(), text: Text::default() }
            }
            Delta::ToolArguments { index, text } => {
                let Some((id, name)) = calls.get(*index).cloned() else { return };
                StreamEvent::ToolCallDelta { id, name, text: text.clone() }
            }
            _ => return,
        };
        self.event(event);
    }

    pub(super) fn frame(&mut self, event: &str) {
        if matches!(self.voice, Voice::Forwarded) {
            self.held.literal(event);
        }
    }

    /// Writes what is held. From here on, this attempt's answer is the caller's.
    pub(super) fn commit(&mut self, run: &Run, served_by_fallback: bool) {
        if !self.is_open {
            let attempts = run.summary.attempts.len() as u32 + 1;
            self.open(Opening { attempts, served_by_fallback, ..Opening::of(&run.summary) });
        }
        self.is_committed = true;
        self.write();
    }

    /// Holds the whole of an answer that was collected first, to be written at the end.
    pub(super) fn replay(&mut self, run: &Run) {
        self.begin(run, false);
        if let Some(reply) = &run.result.reply {
            wire::deltas_of(reply.clone()).iter().for_each(|delta| self.delta(delta));
        }
    }

    /// Ends the stream as the run ended. A refusal is a finish, not an error.
    pub fn end(&mut self, result: &RunResult) {
        let error = result.error.as_ref().filter(|error| error.class != ErrorClass::Refusal);
        match (error, self.client.clone()) {
            (Some(_), _) if !self.is_open && self.framing == Framing::ServerSent => return,
            (Some(error), client) => {
                self.held.clear();
                self.edits.clear();
                match client {
                    Some(client) => {
                        wire::write_stream_error(client.protocol, error, self.events_written, &mut self.held)
                    }
                    None => self.event(StreamEvent::Error { error: error.clone() }),
                }
            }
            (None, Some(_)) => {
                if let Voice::Encoded(encoder) = &mut self.voice {
                    encoder.finish(&mut self.held);
                }
            }
            (None, None) => self.closing_events(result),
        }
        if !self.is_open && error.is_none() {
            self.open(Opening::of(result));
        }
        self.write();
    }

    fn closing_events(&mut self, result: &RunResult) {
        self.partial_event();
        result.tool_calls.iter().for_each(|call| self.event(StreamEvent::ToolCall(call.clone())));
        if let Some(usage) = result.usage {
            self.event(StreamEvent::Usage { usage });
        }
        let Opening { model, vendor, .. } = Opening::of(result);
        self.event(StreamEvent::Finish {
            stop_reason: result.stop_reason.clone().unwrap_or_default(),
            model,
            vendor,
        });
    }

    fn open(&mut self, opening: Opening) {
        self.is_open = true;
        self.sink.open(&opening);
    }

    fn event(&mut self, event: StreamEvent) {
        event.write(self.framing, &mut self.held);
    }

    fn partial_event(&mut self) {
        if self.edits.as_str().len() > "[".len() {
            let edits = self.edits.end_array().take_json();
            self.event(StreamEvent::PartialObject { edits });
        }
    }

    fn write(&mut self) {
        self.partial_event();
        if self.held.as_str().is_empty() {
            return;
        }
        if self.client.is_none() && self.framing == Framing::JsonArray {
            self.held.end_array();
        }
        if self.client.as_ref().is_some_and(|client| client.protocol == Protocol::OpenAiResponses) {
            self.events_written += memchr::memmem::find_iter(self.held.as_str().as_bytes(), b"\n\n").count();
        }
        self.sink.write(self.held.as_str());
        self.held.clear();
    }
}
