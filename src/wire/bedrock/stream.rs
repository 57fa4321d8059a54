//! Reads Converse's stream of events.

use std::rc::Rc;

use super::frames::Frame;
use super::reply::{image, is_server_tool, native, read_call, read_finish, read_metering};
use crate::catalog::Offering;
use crate::chat::{Content, Delta, Error, Part, Protocol, ToolCall};
use crate::json::{Document, Json, Kind, Node, TextBuilder, Writer};

use crate::wire::errors::{check_held, cut_stream, error_within, malformed_event};
use crate::wire::forward::Edits;
use crate::wire::shared::filled;
use crate::wire::signatures::{sign_thought, stamp};
use crate::wire::{DeltaSink, StreamDecoder};

/// Providers stream one block at a time, or a few parallel calls.
const MOST_OPEN_BLOCKS: usize = 1024;

pub struct Decoder {
    /// The start of a frame that has not ended.
    pending: Vec<u8>,
    document: Document,
    events: Events,
}

impl Decoder {
    pub fn new(offering: &Rc<Offering>) -> Self {
        let events =
            Events { offering: offering.clone(), open: Vec::new(), calls: 0, stopped: false, metered: false };
        Self { pending: Vec::new(), document: Document::default(), events }
    }

    /// Reads the whole frames in `bytes`, in place, and returns how many bytes are left.
    fn read(&mut self, mut bytes: &[u8], sink: &mut dyn DeltaSink) -> Result<usize, Error> {
        while !self.is_complete() {
            let Some((frame, rest)) = Frame::split(bytes).map_err(malformed_event)? else {
                return Ok(bytes.len());
            };
            let kind = frame.header(":message-type");
            if kind == "error" {
                return Err(exception(frame.header(":error-code"), frame.header(":error-message")));
            }
            let payload =
                simdutf8::basic::from_utf8(frame.payload).map_err(|_| malformed_event("invalid UTF-8"))?;
            self.document.reparse(payload).map_err(|error| malformed_event(error.reason))?;
            let data = self.document.root();
            if kind == "exception" {
                let message = data.get("message").or(data.get("Message")).or(data.get("originalMessage"));
                return Err(exception(
                    frame.header(":exception-type"),
                    &message.as_str().unwrap_or_default(),
                ));
            }
            self.events.read(frame.header(":event-type"), data, sink)?;
            bytes = rest;
        }
        Ok(0)
    }
}

impl StreamDecoder for Decoder {
    fn push(&mut self, bytes: &[u8], sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if self.pending.is_empty() {
            let left = self.read(bytes, sink)?;
            self.pending.extend_from_slice(bytes.get(bytes.len() - left..).unwrap_or_default());
            return Ok(());
        }
        let mut joined = std::mem::take(&mut self.pending);
        joined.extend_from_slice(bytes);
        let left = self.read(&joined, sink)?;
        joined.drain(..joined.len() - left);
        self.pending = joined;
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.events.stopped && self.events.metered
    }

    fn finish(&mut self, _sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if self.events.stopped { Ok(()) } else { Err(cut_stream()) }
    }
}

/// Classified like an error in any other protocol's stream.
fn exception(code: &str, message: &str) -> Error {
    let body = Writer::default().object().field("code", code).field("message", message).end_object().take();
    error_within(Document::parse(body).unwrap_or_default().root(), true).unwrap_or_else(cut_stream)
}

struct Events {
    offering: Rc<Offering>,
    /// The blocks that have more to them than text, by `contentBlockIndex`.
    open: Vec<(u64, Block)>,
    calls: usize,
    stopped: bool,
    metered: bool,
}

enum Block {
    Call(usize),
    Reasoning {
        has_text: bool,
        is_redacted: bool,
        token: TextBuilder,
        bytes: usize,
    },
    /// An image, or a tool that Bedrock runs and its result: the block's start, and its pieces so far.
    Whole {
        start: Json,
        pieces: Vec<Json>,
        bytes: usize,
    },
}

impl Events {
    fn read(&mut self, name: &str, data: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let at = data.get("contentBlockIndex").as_u64().unwrap_or(0);
        match name {
            "metadata" => {
                self.metered = true;
                sink.delta(Delta::Metering(Box::new(read_metering(data))));
            }
            _ if self.stopped => {}
            "messageStart" => sink.delta(Delta::Start { id: None, model: None }),
            "contentBlockStart" => self.start(at, data.get("start"), sink)?,
            "contentBlockDelta" => self.extend(at, data.get("delta"), sink)?,
            "contentBlockStop" => {
                if let Some(place) = self.place(at) {
                    close(self.open.remove(place).1, &self.offering, sink);
                }
            }
            "messageStop" => {
                self.open.drain(..).for_each(|(_, block)| close(block, &self.offering, sink));
                sink.delta(Delta::Finish(Box::new(read_finish(data, self.calls > 0)?)));
                self.stopped = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn place(&self, at: u64) -> Option<usize> {
        self.open.iter().rposition(|(index, _)| *index == at)
    }

    fn add(&mut self, at: u64, block: Block) -> Result<(), Error> {
        self.open.push((at, block));
        if self.open.len() > MOST_OPEN_BLOCKS {
            Err(malformed_event("too many blocks are open"))
        } else {
            Ok(())
        }
    }

    fn start(&mut self, at: u64, start: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if let Some(tool_use) = start.get("toolUse").if_set().filter(|tool_use| !is_server_tool(*tool_use)) {
            let (id, name) = read_call(tool_use)?;
            sink.delta(Delta::ToolCall { index: self.calls, id, name });
            self.calls += 1;
            return self.add(at, Block::Call(self.calls - 1));
        }
        match start.as_json().filter(|_| start.members().next().is_some()) {
            Some(start) => self.add(at, Block::Whole { start, pieces: Vec::new(), bytes: 0 }),
            None => Ok(()),
        }
    }

    fn extend(&mut self, at: u64, delta: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if let Some(text) = filled(delta.get("text")) {
            sink.delta(Delta::Text(text));
            return Ok(());
        }
        if delta.get("citation").is_set() {
            sink.omit("citations");
        }
        let thought = delta.get("reasoningContent");
        if thought.is_set() && self.place(at).is_none() {
            let token = TextBuilder::default();
            self.add(at, Block::Reasoning { has_text: false, is_redacted: false, token, bytes: 0 })?;
        }
        let held = match self.place(at).and_then(|place| self.open.get_mut(place)) {
            Some((_, Block::Call(index))) => {
                if let Some(text) = filled(delta.get("toolUse").get("input")) {
                    sink.delta(Delta::ToolArguments { index: *index, text });
                }
                0
            }
            Some((_, Block::Reasoning { has_text, is_redacted, token, bytes })) => {
                if let Some(text) = filled(thought.get("text")) {
                    *has_text = true;
                    sink.delta(Delta::Reasoning(text));
                }
                let redacted = thought.get("redactedContent");
                if let Some(piece) = thought.get("signature").or(redacted).as_text() {
                    *is_redacted |= redacted.is_set();
                    *bytes += piece.escaped().len();
                    token.push(&piece);
                }
                *bytes
            }
            Some((_, Block::Whole { pieces, bytes, .. })) => {
                pieces.extend(delta.members().next().and_then(|(_, piece)| piece.as_json()));
                *bytes += delta.span().len();
                *bytes
            }
            None if delta.get("toolUse").is_set() => {
                return Err(malformed_event("arguments for no tool call"));
            }
            None => 0,
        };
        check_held(held)
    }
}

fn close(block: Block, offering: &Offering, sink: &mut dyn DeltaSink) {
    match block {
        Block::Reasoning { has_text, is_redacted, token, .. } if !token.is_empty() => {
            let signature = stamp(token.finish(), offering, Protocol::Bedrock);
            sink.delta(if is_redacted {
                Delta::Part(Part::signed(Content::RedactedReasoning, Some(signature)))
            } else {
                sign_thought(signature, has_text)
            });
        }
        Block::Whole { start, pieces, .. } => {
            assemble(&start, &pieces).into_iter().for_each(|part| sink.delta(Delta::Part(part)))
        }
        Block::Call(_) | Block::Reasoning { .. } => {}
    }
}

/// The block as an unstreamed reply would hold it.
fn assemble(start: &Json, pieces: &[Json]) -> Option<Part> {
    let start = start.document().ok()?;
    let (kind, opening) = start.root().members().next()?;
    let pieces: Vec<_> = pieces.iter().filter_map(|piece| piece.document().ok()).collect();
    let pieces = pieces.iter().map(Document::root);
    let mut filling = Edits::default();
    if kind.is("image") {
        return pieces.into_iter().find_map(|piece| image(opening.get("format"), piece.get("source")));
    } else if kind.is("toolUse") {
        let mut input = TextBuilder::default();
        pieces.filter_map(|piece| piece.get("input").as_text()).for_each(|text| input.push(&text));
        filling.set("input", ToolCall::arguments_from(&input.finish()));
    } else {
        let lists = pieces.filter(|piece| piece.kind() == Kind::Array);
        filling.set("content", lists.flat_map(Node::items).collect::<Vec<_>>().as_slice());
    }
    let mut block = Writer::default();
    filling.write(opening, block.object().value(kind).literal(":"));
    Some(native(block.end_object().take_json()))
}
