//! Reads a provider's stream.

use std::rc::Rc;

use super::reply::{Meter, check_finish, cites, read_block, read_finish};
use crate::catalog::Offering;
use crate::chat::{Content, Delta, Error, Finish, Protocol, ToolCall};
use crate::json::{Json, Node, TextBuilder};
use crate::wire::errors::{check_held, cut_stream, malformed};
use crate::wire::forward::Edits;
use crate::wire::shared::filled;
use crate::wire::sse::{EventReader, Flow, only_text};
use crate::wire::{DeltaSink, signatures};

const MOST_OPEN_BLOCKS: usize = 256;

pub struct Reader {
    offering: Rc<Offering>,
    meter: Meter,
    /// The blocks other than text that have started and not stopped, by the provider's index.
    open: Vec<(Option<u64>, Block)>,
    /// The message's id, once it has started.
    id: Option<String>,
    has_blocks: bool,
    calls: usize,
    /// Of signatures and native blocks' input, since the last time that no block was open.
    held_bytes: usize,
    finish: Option<Finish>,
}

enum Block {
    Thinking {
        has_text: bool,
        signature: TextBuilder,
    },
    /// `input` is what the block started with, which stands unless arguments follow.
    Call {
        index: usize,
        input: Option<Json>,
    },
    Native {
        block: Json,
        input: TextBuilder,
        edits: Edits<'static>,
    },
}

impl EventReader for Reader {
    fn event(&mut self, name: &str, data: Node, sink: &mut dyn DeltaSink) -> Result<Flow, Error> {
        let index = || data.get("index").as_u64();
        match data.get("type").as_str().as_deref().unwrap_or(name) {
            "content_block_delta" if data.get("delta").get("type").is("text_delta") => {
                return Ok(only_text(data.get("delta").get("text"), sink));
            }
            "content_block_delta" => self.extend(data, sink)?,
            "content_block_start" => self.start(index(), data.get("content_block"), sink)?,
            "content_block_stop" => {
                if let Some(at) = self.open.iter().position(|(open, _)| *open == index()) {
                    let (_, block) = self.open.remove(at);
                    self.stop(block, sink);
                }
            }
            "message_start" => return self.begin(data.get("message"), sink),
            "message_delta" => self.conclude(data.get("delta"), data.get("usage"), sink)?,
            "message_stop" => return self.finish.as_ref().map(|_| Flow::Last).ok_or_else(cut_stream),
            _ => {}
        }
        Ok(Flow::Forward)
    }

    fn end(&mut self, _marked: bool, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        self.finish.as_ref().ok_or_else(cut_stream)?;
        sink.frame("event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n");
        Ok(())
    }
}

impl Reader {
    pub fn new(offering: &Rc<Offering>) -> Self {
        Self {
            offering: offering.clone(),
            meter: Meter::default(),
            open: Vec::new(),
            id: None,
            has_blocks: false,
            calls: 0,
            held_bytes: 0,
            finish: None,
        }
    }

    fn begin(&mut self, message: Node, sink: &mut dyn DeltaSink) -> Result<Flow, Error> {
        let id = message.get("id");
        match &self.id {
            // Some proxies send the first event twice.
            Some(known) if known == id.raw() && !self.has_blocks => return Ok(Flow::Withhold),
            Some(_) => return Err(malformed("a second answer inside the first")),
            None => self.id = Some(id.raw().into()),
        }
        sink.delta(Delta::Start { id: id.as_string(), model: message.get("model").as_string() });
        sink.delta(Delta::Metering(Box::new(self.meter.read(message.get("usage"), None))));
        // When a program that Claude wrote calls a tool, the whole reply is in this one event.
        for block in message.get("content").items() {
            self.start(None, block, sink)?;
            self.stop_all(sink);
        }
        if message.get("stop_reason").is_set() && self.has_blocks {
            self.conclude(message, message.get("usage"), sink)?;
        }
        Ok(Flow::Forward)
    }

    fn conclude(&mut self, ending: Node, usage: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let is_finishing = self.finish.is_none() && ending.get("stop_reason").is_set();
        if is_finishing {
            self.stop_all(sink);
            self.finish = Some(read_finish(ending, self.calls > 0));
        }
        // Usage first, so that whoever abandons a refused reply at its finish has its cost.
        sink.delta(Delta::Metering(Box::new(self.meter.read(usage, self.finish.as_ref()))));
        if is_finishing && let Some(finish) = &self.finish {
            check_finish(finish)?;
            sink.delta(Delta::Finish(Box::new(finish.clone())));
        }
        Ok(())
    }

    fn stop_all(&mut self, sink: &mut dyn DeltaSink) {
        for (_, block) in std::mem::take(&mut self.open) {
            self.stop(block, sink);
        }
    }

    fn start(&mut self, at: Option<u64>, block: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        self.has_blocks = true;
        self.meter.note_block(block);
        if cites(block) {
            sink.omit("citations");
        }
        if self.open.is_empty() {
            self.held_bytes = 0;
        }
        let part = read_block(block, &self.offering)?;
        let block = match part.content {
            Content::Text { text } => {
                if !text.is_empty() {
                    sink.delta(Delta::Text(text));
                }
                return Ok(());
            }
            Content::Reasoning { text } => {
                let has_text = !text.is_empty();
                let mut signature = TextBuilder::default();
                if let Some(opening) = &part.signature {
                    signature.push(&opening.value);
                }
                if has_text {
                    sink.delta(Delta::Reasoning(text));
                }
                Block::Thinking { has_text, signature }
            }
            Content::ToolCall(ToolCall { id, name, arguments }) => {
                let index = self.calls;
                self.calls += 1;
                sink.delta(Delta::ToolCall { index, id, name });
                Block::Call { index, input: Some(arguments) }
            }
            Content::Native { block, .. } => {
                Block::Native { block, input: TextBuilder::default(), edits: Edits::default() }
            }
            _ => {
                sink.delta(Delta::Part(part));
                return Ok(());
            }
        };
        self.open.push((at, block));
        if self.open.len() > MOST_OPEN_BLOCKS { Err(malformed("blocks that never stop")) } else { Ok(()) }
    }

    fn extend(&mut self, event: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let delta = event.get("delta");
        let kind = delta.get("type").as_str().unwrap_or_default();

        let at = event.get("index").as_u64();
        let block = self.open.iter_mut().rfind(|(open, _)| *open == at).map(|(_, block)| block);
        match (kind.as_ref(), block) {
            ("thinking_delta", Some(Block::Thinking { has_text, .. })) => {
                if let Some(text) = filled(delta.get("thinking")) {
                    *has_text = true;
                    sink.delta(Delta::Reasoning(text));
                }
            }
            ("signature_delta", Some(Block::Thinking { signature, .. })) => {
                if let Some(piece) = filled(delta.get("signature")) {
                    signature.push(&piece);
                }
                self.held_bytes += delta.span().len();
            }
            ("input_json_delta", Some(Block::Call { index, input })) => {
                if let Some(text) = filled(delta.get("partial_json")) {
                    *input = None;
                    sink.delta(Delta::ToolArguments { index: *index, text });
                }
            }
            ("input_json_delta", Some(Block::Native { input, .. })) => {
                if let Some(piece) = filled(delta.get("partial_json")) {
                    input.push(&piece);
                }
                self.held_bytes += delta.span().len();
            }
            ("compaction_delta", Some(Block::Native { edits, .. })) => {
                for key in ["content", "encrypted_content"] {
                    edits.put(key, delta.get(key).as_json());
                }
            }
            ("thinking_delta" | "signature_delta" | "input_json_delta", _) => {
                return Err(malformed("a delta for a block that is not open"));
            }
            ("citations_delta", _) => sink.omit("citations"),
            _ => {}
        }
        check_held(self.held_bytes)
    }

    fn stop(&self, block: Block, sink: &mut dyn DeltaSink) {
        let delta = match block {
            Block::Thinking { signature, .. } if signature.is_empty() => return,
            Block::Thinking { has_text, signature } => {
                let signature = signatures::stamp(signature.finish(), &self.offering, Protocol::Anthropic);
                signatures::sign_thought(signature, has_text)
            }
            Block::Call { input: None, .. } => return,
            Block::Call { index, input: Some(input) } => {
                Delta::ToolArguments { index, text: input.raw().into() }
            }
            Block::Native { block, input, mut edits } => {
                if !input.is_empty() {
                    edits.set("input", ToolCall::arguments_from(&input.finish()));
                }
                let block = block.document().map_or(block, |started| edits.json(started.root()));
                Delta::Part(Content::Native { protocol: Protocol::Anthropic, block }.into())
            }
        };
        sink.delta(delta);
    }
}
