//! Server-sent events: what every protocol that streams JSON this way has in common.

mod framer;
mod pattern;

use std::ops::Range;

use framer::Framer;
use pattern::Pattern;

use super::errors::{MALFORMED_EVENT, cut_stream, error_within, malformed_event};
use super::shared::filled;
use super::{DeltaSink, StreamDecoder};
use crate::chat::{Delta, Error};
use crate::json::{Document, Kind, Node, Writer};

/// What becomes of an event that has been read.
pub enum Flow {
    Forward,
    /// Forwarded, with its text at this place. The reader vouches that the same event with other text
    /// there, if it came next, would give that text and change nothing else. It may not be shown one.
    Text(Range<usize>),
    /// Kept from a client of the same protocol.
    Withhold,
    /// Forwarded, and the end of the reply.
    Last,
}

/// One protocol's events. It never sees comments, `[DONE]`, malformed JSON or an `error` member.
pub trait EventReader {
    /// `name` is empty when the event has none.
    fn event(&mut self, name: &str, data: Node, sink: &mut dyn DeltaSink) -> Result<Flow, Error>;

    /// The stream ended without a [`Flow::Last`] event: with `[DONE]` if `marked`, else with its body.
    /// Fails with [`cut_stream`] unless the reply is whole.
    fn end(&mut self, marked: bool, sink: &mut dyn DeltaSink) -> Result<(), Error>;
}

/// Reads an event that holds `text` and nothing else of meaning.
pub fn only_text(text: Node, sink: &mut dyn DeltaSink) -> Flow {
    let Some(piece) = filled(text) else { return Flow::Forward };
    sink.delta(Delta::Text(piece));
    Flow::Text(text.span())
}

pub fn decoder(reader: impl EventReader + 'static) -> Box<dyn StreamDecoder> {
    let events = Events {
        reader: Box::new(reader),
        document: Document::default(),
        pattern: Pattern::default(),
        complete: false,
    };
    Box::new(Decoder { framer: Framer::default(), events })
}

/// Starts an event. Write its JSON, then call [`end_event`].
pub fn event<'w>(out: &'w mut Writer, name: &str) -> &'w mut Writer {
    out.literal("event: ").literal(name).literal("\ndata: ")
}

/// JSON as one line of an event's data. A line break in it is never more than spacing.
pub fn on_one_line(json: &str) -> String {
    json.replace(['\n', '\r'], " ")
}

pub fn end_event(out: &mut Writer) {
    out.literal("\n\n");
}

struct Decoder {
    framer: Framer,
    events: Events,
}

impl StreamDecoder for Decoder {
    fn push(&mut self, bytes: &[u8], sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let pushed = self.framer.push(bytes, &mut |frame| self.events.read(frame, sink));
        if self.events.complete { Ok(()) } else { pushed }
    }

    fn is_complete(&self) -> bool {
        self.events.complete
    }

    fn finish(&mut self, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        // Some servers leave out the last blank line. If what is left does not parse, it was cut.
        if let Err(error) = self.push(b"\n\n\n", sink) {
            return Err(if error.code.as_deref() == Some(MALFORMED_EVENT) { cut_stream() } else { error });
        }
        if std::mem::replace(&mut self.events.complete, true) {
            Ok(())
        } else {
            self.events.reader.end(false, sink)
        }
    }
}

struct Events {
    reader: Box<dyn EventReader>,
    document: Document,
    pattern: Pattern,
    complete: bool,
}

impl Events {
    fn read(&mut self, frame: &[u8], sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if self.complete {
            return Ok(());
        }
        let frame = simdutf8::basic::from_utf8(frame).map_err(|_| malformed_event("invalid UTF-8"))?;
        let frame = frame.strip_prefix('\u{feff}').unwrap_or(frame);
        let mut joined = String::new();
        let (name, data) = fields(frame, &mut joined);
        if data.is_empty() && name != "error" {
            return Ok(());
        }
        if let Some(text) = self.pattern.text_in(name, data, self.document.source()) {
            sink.delta(Delta::Text(text));
            sink.frame(frame);
            return Ok(());
        }
        self.pattern.forget();
        match self.parse(name, data, sink)? {
            Flow::Withhold => return Ok(()),
            Flow::Text(text) => self.pattern.learn(name, self.document.root(), text),
            Flow::Last => self.complete = true,
            Flow::Forward => {}
        }
        sink.frame(frame);
        Ok(())
    }

    fn parse(&mut self, name: &str, data: &str, sink: &mut dyn DeltaSink) -> Result<Flow, Error> {
        if data == "[DONE]" {
            return self.reader.end(true, sink).map(|()| Flow::Last);
        }
        self.document.reparse(data).map_err(|error| malformed_event(error.reason))?;
        let data = self.document.root();
        if let Some(error) = error_within(data, name == "error") {
            return Err(error);
        }
        if data.kind() != Kind::Object {
            return Err(malformed_event("not an object"));
        }
        self.reader.event(name, data, sink)
    }
}

/// An event's name and data. Bare JSON, which is how Gemini fails mid-stream, counts as data.
fn fields<'a>(frame: &'a str, joined: &'a mut String) -> (&'a str, &'a str) {
    if frame.starts_with(['{', '[']) {
        return ("error", frame);
    }
    let (mut name, mut data, mut rest) = ("", None::<&str>, frame);
    while let Some((line, after)) =
        memchr::memchr(b'\n', rest.as_bytes()).and_then(|at| rest.split_at_checked(at))
    {
        rest = after.get(1..).unwrap_or_default();
        if let Some(more) = line.strip_prefix("data:") {
            match data {
                None => data = Some(more),
                Some(first) if joined.is_empty() => joined.extend([first, "\n", more]),
                Some(_) => joined.extend(["\n", more]),
            }
        } else if let Some(value) = line.strip_prefix("event:") {
            name = value.trim_ascii();
        }
    }
    (name, if joined.is_empty() { data.unwrap_or_default() } else { joined }.trim_ascii())
}
