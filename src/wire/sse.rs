//! Server-sent events: framing, and what every protocol that streams JSON this way has in common.

use super::errors::{MALFORMED_EVENT, cut_stream, error_within, malformed, malformed_event};
use super::{DeltaSink, StreamDecoder};
use crate::chat::Error;
use crate::json::{Document, Kind, Node, Writer};
use crate::limits;

/// What becomes of an event that has been read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Forward,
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

pub fn decoder(reader: impl EventReader + 'static) -> Box<dyn StreamDecoder> {
    let events = Events { reader: Box::new(reader), document: Document::default(), complete: false };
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
        let flow = if data == "[DONE]" {
            self.reader.end(true, sink).map(|()| Flow::Last)?
        } else {
            self.document.reparse(data).map_err(|error| malformed_event(error.reason))?;
            let data = self.document.root();
            if let Some(error) = error_within(data, name == "error") {
                return Err(error);
            }
            if data.kind() != Kind::Object {
                return Err(malformed_event("not an object"));
            }
            self.reader.event(name, data, sink)?
        };
        self.complete = flow == Flow::Last;
        if flow != Flow::Withhold {
            sink.frame(frame);
        }
        Ok(())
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

/// Cuts bytes into events, each with its blank line and with every line end as LF.
#[derive(Default)]
struct Framer {
    /// The start of an event that has not ended.
    pending: Vec<u8>,
    after_cr: bool,
}

type OnFrame<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Error>;

impl Framer {
    fn push(&mut self, mut bytes: &[u8], on_frame: OnFrame) -> Result<(), Error> {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let Some((before, after)) =
                memchr::memchr(b'\r', bytes).and_then(|at| bytes.split_at_checked(at))
            else {
                return self.push_lines(bytes, on_frame);
            };
            self.push_lines(before, on_frame)?;
            self.push_lines(b"\n", on_frame)?;
            (bytes, self.after_cr) = (after.get(1..).unwrap_or_default(), true);
        }
        Ok(())
    }

    /// Events that lie whole within `bytes` are read in place.
    fn push_lines(&mut self, bytes: &[u8], on_frame: OnFrame) -> Result<(), Error> {
        let mut start = 0;
        for at in memchr::memchr_iter(b'\n', bytes) {
            let before = bytes.get(start..at).and_then(<[u8]>::last).or(self.pending.last());
            match before {
                None => {}
                Some(b'\n') => self.deliver(bytes.get(start..=at).unwrap_or_default(), on_frame)?,
                Some(_) => continue,
            }
            start = at + 1;
        }
        self.hold(bytes.get(start..).unwrap_or_default())
    }

    fn deliver(&mut self, end: &[u8], on_frame: OnFrame) -> Result<(), Error> {
        if self.pending.is_empty() && end.len() <= limits::EVENT_BYTES {
            return on_frame(end);
        }
        let read = self.hold(end).and_then(|()| on_frame(&self.pending));
        self.pending.clear();
        read
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.pending.len().saturating_add(bytes.len()) > limits::EVENT_BYTES {
            return Err(malformed(&format!("a stream event of more than {} MiB", limits::EVENT_BYTES >> 20)));
        }
        self.pending.extend_from_slice(bytes);
        Ok(())
    }
}
