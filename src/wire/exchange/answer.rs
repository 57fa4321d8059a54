//! Turns a reply into the text that was asked for, whichever form carried the schema to the model.

use crate::chat::{Delta, Error, Reply, ReplyBuilder, StopReason};
use crate::json::{Text, TextBuilder};
use crate::limits;
use crate::wire::schema::NullFilter;
use crate::wire::{DeltaSink, StreamDecoder, deltas_of};

pub enum AnswerReader {
    Tool(AnswerTool),
    Text {
        filter: TextFilter,
        /// A piece that ended in half a surrogate pair, which cannot be decoded without the next.
        undecoded: TextBuilder,
    },
}

pub enum TextFilter {
    Nulls(NullFilter),
    Fence(FenceFilter),
}

impl AnswerReader {
    pub fn of_tool(name: String) -> Self {
        Self::Tool(AnswerTool { name, ..AnswerTool::default() })
    }

    pub fn of_text(filter: TextFilter) -> Self {
        Self::Text { filter, undecoded: TextBuilder::default() }
    }

    pub fn read_whole(mut self, mut reply: Reply) -> Reply {
        let logprobs = reply.logprobs.take();
        let mut builder = ReplyBuilder::default();
        for name in std::mem::take(&mut reply.omitted) {
            builder.omit(name);
        }
        for delta in deltas_of(reply) {
            self.read(delta, &mut builder);
        }
        Reply { logprobs, ..builder.finish() }
    }

    pub fn read_stream(self, decoder: Box<dyn StreamDecoder>) -> Box<dyn StreamDecoder> {
        Box::new(AnswerDecoder { decoder, reader: self })
    }

    fn read(&mut self, delta: Delta, sink: &mut dyn DeltaSink) {
        let (filter, undecoded) = match self {
            Self::Tool(tool) => return tool.read(delta, sink),
            Self::Text { filter, undecoded } => (filter, undecoded),
        };
        match delta {
            Delta::Text(text) => {
                undecoded.push(&text);
                if !ends_in_high_surrogate(&text) {
                    pass_text(filter.push(&std::mem::take(undecoded).finish().decode()), sink);
                }
            }
            Delta::Finish(_) => {
                let rest = filter.push(&std::mem::take(undecoded).finish().decode());
                pass_text(rest + &filter.finish(), sink);
                sink.delta(delta);
            }
            _ => sink.delta(delta),
        }
    }
}

fn pass_text(text: String, sink: &mut dyn DeltaSink) {
    if !text.is_empty() {
        sink.delta(Delta::Text(text.into()));
    }
}

fn ends_in_high_surrogate(text: &Text) -> bool {
    matches!(
        text.escaped().as_bytes().last_chunk(),
        Some([b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _])
    )
}

impl TextFilter {
    fn push(&mut self, text: &str) -> String {
        match self {
            Self::Nulls(filter) => filter.push(text),
            Self::Fence(filter) => filter.push(text),
        }
    }

    fn finish(&mut self) -> String {
        match self {
            Self::Nulls(filter) => filter.finish(),
            Self::Fence(filter) => filter.finish(),
        }
    }
}

/// Takes off the Markdown fence that a model which was only asked for JSON may put around it.
#[derive(Default)]
pub struct FenceFilter {
    /// None until the answer's start has shown it.
    is_fenced: Option<bool>,
    held: String,
}

impl FenceFilter {
    const FENCE: &str = "```";
    const MOST_HELD_BYTES: usize = 256;

    fn push(&mut self, text: &str) -> String {
        self.held.push_str(text);
        if self.is_fenced.is_none() {
            let start = self.held.trim_start();
            let may_open = Self::FENCE.starts_with(start) || start.starts_with(Self::FENCE);
            match start.split_once('\n') {
                Some((first_line, rest))
                    if matches!(first_line.trim_end(), "```" | "```json" | "```JSON") =>
                {
                    self.held = rest.to_owned();
                    self.is_fenced = Some(true);
                }
                None if may_open && self.held.len() < Self::MOST_HELD_BYTES => return String::new(),
                _ => self.is_fenced = Some(false),
            }
        }
        let before_close = self.held.trim_end_matches(|sign: char| sign == '`' || sign.is_whitespace()).len();
        let may_close =
            self.is_fenced == Some(true) && self.held.len() - before_close < Self::MOST_HELD_BYTES;
        let rest = if may_close { self.held.split_off(before_close) } else { String::new() };
        std::mem::replace(&mut self.held, rest)
    }

    fn finish(&mut self) -> String {
        let held = std::mem::take(&mut self.held);
        if self.is_fenced == Some(true) { String::new() } else { held }
    }
}

/// Gives the arguments of the tool that stands for the answer as text, and hides the call.
#[derive(Default)]
pub struct AnswerTool {
    name: String,
    /// What became of each of the provider's calls.
    calls: Vec<Destination>,
    other_calls: usize,
    is_called: bool,
    has_arguments: bool,
    /// What the model said besides. It is the answer only if the model never calls the tool.
    prose: TextBuilder,
    prose_bytes: usize,
    /// The last delta was not passed on, so neither is its signature.
    withheld_last: bool,
}

#[derive(Clone, Copy)]
enum Destination {
    Answer,
    /// A second answer.
    Nowhere,
    /// A call of the caller's own tools, with its index among those.
    Call(usize),
}

impl AnswerTool {
    fn read(&mut self, delta: Delta, sink: &mut dyn DeltaSink) {
        let is_content = delta.is_content();
        let passed = self.convert(delta, sink);
        if is_content {
            self.withheld_last = passed.is_none();
        }
        if let Some(delta) = passed {
            sink.delta(delta);
        }
    }

    fn convert(&mut self, delta: Delta, sink: &mut dyn DeltaSink) -> Option<Delta> {
        match delta {
            Delta::Text(text) => {
                self.prose_bytes = self.prose_bytes.saturating_add(text.escaped().len());
                self.prose.push(&text);
                // A server that ignores the tool choice must not make us hold a reply of any length.
                let is_too_long = self.prose_bytes > limits::EVENT_BYTES;
                is_too_long.then(|| Delta::Text(std::mem::take(&mut self.prose).finish()))
            }
            Delta::ToolCall { name, .. } if name == self.name => {
                self.calls.push(if self.is_called { Destination::Nowhere } else { Destination::Answer });
                self.is_called = true;
                None
            }
            Delta::ToolCall { id, name, .. } => {
                let index = self.other_calls;
                self.other_calls += 1;
                self.calls.push(Destination::Call(index));
                Some(Delta::ToolCall { index, id, name })
            }
            Delta::ToolArguments { index, text } => match *self.calls.get(index)? {
                Destination::Answer => {
                    self.has_arguments = true;
                    Some(Delta::Text(text))
                }
                Destination::Nowhere => None,
                Destination::Call(index) => Some(Delta::ToolArguments { index, text }),
            },
            Delta::Signature(_) if self.withheld_last => None,
            Delta::Finish(mut finish) => {
                let is_whole = finish.reason == StopReason::ToolUse;
                if !self.is_called && !self.prose.is_empty() {
                    sink.delta(Delta::Text(std::mem::take(&mut self.prose).finish()));
                } else if self.is_called && !self.has_arguments && is_whole {
                    sink.delta(Delta::Text("{}".into()));
                }
                if is_whole && self.other_calls == 0 {
                    finish.reason = StopReason::EndTurn;
                }
                Some(Delta::Finish(finish))
            }
            other => Some(other),
        }
    }
}

struct AnswerDecoder {
    decoder: Box<dyn StreamDecoder>,
    reader: AnswerReader,
}

/// Takes no frames: a reply that is rewritten is never forwarded.
struct AnswerSink<'a> {
    reader: &'a mut AnswerReader,
    sink: &'a mut dyn DeltaSink,
}

impl StreamDecoder for AnswerDecoder {
    fn push(&mut self, bytes: &[u8], sink: &mut dyn DeltaSink) -> Result<(), Error> {
        self.decoder.push(bytes, &mut AnswerSink { reader: &mut self.reader, sink })
    }

    fn is_complete(&self) -> bool {
        self.decoder.is_complete()
    }

    fn finish(&mut self, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        self.decoder.finish(&mut AnswerSink { reader: &mut self.reader, sink })
    }
}

impl DeltaSink for AnswerSink<'_> {
    fn delta(&mut self, delta: Delta) {
        self.reader.read(delta, self.sink);
    }

    fn omit(&mut self, name: &'static str) {
        self.sink.omit(name);
    }
}
