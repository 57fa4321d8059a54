//! One attempt's events, encoded and held until they may be written. Until its first content, an attempt
//! can so be abandoned unseen.

use super::events::{Framing, Opening, StreamEvent};
use crate::chat::Delta;
use crate::engine::result::RunResult;
use crate::json::{Text, Writer};
use crate::output::PartialParser;
use crate::wire::StreamEncoder;

/// A buffer that one burst has grown past this is freed, rather than kept for the rest of a long stream.
const KEPT_BYTES: usize = 8 * 1024;

pub struct EventBuffer {
    encoder: Encoder,
    held: Writer,
}

enum Encoder {
    Library(LibraryEvents),
    /// The client's protocol, written from deltas.
    Translated(Box<dyn StreamEncoder>),
    /// The provider's own events, which are in the client's protocol already.
    Forwarded,
}

struct LibraryEvents {
    framing: Framing,
    partial: Option<Box<PartialParser>>,
    /// Changes to the partial object since the last write, in an open array.
    edits: Writer,
    /// The id and name of each tool call, by its index.
    tool_calls: Vec<(String, String)>,
}

impl EventBuffer {
    /// With a parser, the events also tell how the object grows.
    pub fn library(framing: Framing, partial: Option<PartialParser>) -> Self {
        let events = LibraryEvents {
            framing,
            partial: partial.map(Box::new),
            edits: Writer::default(),
            tool_calls: Vec::new(),
        };
        Self { encoder: Encoder::Library(events), held: Writer::default() }
    }

    pub fn translated(encoder: Box<dyn StreamEncoder>) -> Self {
        Self { encoder: Encoder::Translated(encoder), held: Writer::default() }
    }

    pub fn forwarded() -> Self {
        Self { encoder: Encoder::Forwarded, held: Writer::default() }
    }

    pub(super) fn of_event(framing: Framing, event: &StreamEvent) -> Self {
        let mut buffer = Self::library(framing, None);
        event.write(framing, &mut buffer.held);
        buffer
    }

    pub fn held_bytes(&self) -> usize {
        self.held.as_str().len()
    }

    pub fn delta(&mut self, delta: &Delta) {
        match &mut self.encoder {
            Encoder::Library(events) => events.delta(delta, &mut self.held),
            Encoder::Translated(encoder) => encoder.delta(delta, &mut self.held),
            Encoder::Forwarded => {}
        }
    }

    /// One of the provider's events, as it came.
    pub fn frame(&mut self, event: &str) {
        if matches!(self.encoder, Encoder::Forwarded) {
            self.held.literal(event);
        }
    }

    /// Adds the events that close an answer.
    pub(super) fn finish(&mut self, result: &RunResult) {
        match &mut self.encoder {
            Encoder::Library(events) => events.finish(result, &mut self.held),
            Encoder::Translated(encoder) => encoder.finish(&mut self.held),
            Encoder::Forwarded => {}
        }
    }

    /// Gives what is held to `write`, as one chunk.
    pub(super) fn drain(&mut self, write: impl FnOnce(&str)) {
        if let Encoder::Library(events) = &mut self.encoder {
            events.write_edits(&mut self.held);
            if events.framing == Framing::JsonArray && !self.held.as_str().is_empty() {
                self.held.end_array();
            }
        }
        if !self.held.as_str().is_empty() {
            write(self.held.as_str());
            if self.held.as_str().len() > KEPT_BYTES {
                self.held = Writer::default();
            }
            self.held.clear();
        }
    }
}

impl LibraryEvents {
    fn delta(&mut self, delta: &Delta, out: &mut Writer) {
        let event = match delta {
            Delta::Text(text) => {
                if let Some(partial) = &mut self.partial {
                    if self.edits.as_str().is_empty() {
                        self.edits.array();
                    }
                    partial.push(&text.decode(), &mut self.edits);
                }
                StreamEvent::Text { text: text.clone() }
            }
            Delta::Reasoning(text) => StreamEvent::Reasoning { text: text.clone() },
            Delta::ToolCall { id, name, .. } => {
                self.tool_calls.push((id.clone(), name.clone()));
                StreamEvent::ToolCallDelta { id: id.clone(), name: name.clone(), text: Text::default() }
            }
            Delta::ToolArguments { index, text } => {
                let Some((id, name)) = self.tool_calls.get(*index).cloned() else { return };
                StreamEvent::ToolCallDelta { id, name, text: text.clone() }
            }
            _ => return,
        };
        event.write(self.framing, out);
    }

    fn write_edits(&mut self, out: &mut Writer) {
        if self.edits.as_str().len() > "[".len() {
            let edits = self.edits.end_array().take_json();
            StreamEvent::PartialObject { edits }.write(self.framing, out);
        }
    }

    fn finish(&mut self, result: &RunResult, out: &mut Writer) {
        self.write_edits(out);
        for call in &result.tool_calls {
            StreamEvent::ToolCall(call.clone()).write(self.framing, out);
        }
        if let Some(usage) = result.usage {
            StreamEvent::Usage { usage }.write(self.framing, out);
        }
        let Opening { model, vendor, .. } = Opening::of(result);
        let stop_reason = result.stop_reason.clone().unwrap_or_default();
        StreamEvent::Finish { stop_reason, model, vendor }.write(self.framing, out);
    }
}
