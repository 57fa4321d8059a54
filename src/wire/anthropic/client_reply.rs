//! Writes a reply for a client.

use super::ATTACHED;
use super::messages::{carries, write_media};
use crate::chat::{Content, Delta, Finish, Issuer, Part, Protocol, Reply, Signature, Usage};
use crate::json::{Json, Text, TextBuilder, Writer};
use crate::wire::shared::{arguments_object, is_whole_json};
use crate::wire::tools::ClientTools;
use crate::wire::{Stamp, StreamEncoder, sse};

pub fn write_reply(reply: &Reply, stamp: &Stamp, tools: &ClientTools) -> String {
    let mut out = Writer::default();
    write_heading(&stamp.overlaid(&reply.id, &reply.model), &mut out).key("content").array();
    for part in reply.offered_parts() {
        for block in blocks(part, tools) {
            out.value(block);
        }
    }
    write_finish(&reply.finish, out.end_array());
    write_usage(reply.metering.usage, &mut out).end_object().take()
}

fn write_heading<'w>(stamp: &Stamp, out: &'w mut Writer) -> &'w mut Writer {
    out.object()
        .field("id", &stamp.id)
        .field("type", "message")
        .field("role", "assistant")
        .field("model", &stamp.model)
}

fn write_finish(finish: &Finish, out: &mut Writer) {
    out.field("stop_reason", finish.reason.as_str())
        .field("stop_sequence", &finish.stop_sequence)
        .key("stop_details");
    match &finish.refusal {
        Some(refusal) => {
            out.object().field("type", "refusal").field("category", &refusal.category);
            out.field("explanation", &refusal.explanation).end_object()
        }
        None => out.raw("null"),
    };
}

/// The protocol requires counts, so unknown ones are written as zero.
fn write_usage(usage: Option<Usage>, out: &mut Writer) -> &mut Writer {
    let usage = usage.unwrap_or_default();
    out.key("usage").object().field("input_tokens", usage.input_tokens);
    out.field("cache_creation_input_tokens", usage.cache_write_tokens);
    out.field("cache_read_input_tokens", usage.cache_read_tokens).field("output_tokens", usage.output_tokens);
    if let Some(count) = usage.reasoning_tokens {
        out.key("output_tokens_details").object().field("thinking_tokens", count).end_object();
    }
    out.end_object()
}

/// Reasoning that nobody signed gets an empty seal, so that it is never replayed to Anthropic.
fn sealed(signature: Option<&Signature>) -> Text {
    let nobody = || Issuer { protocol: Protocol::OpenAiChat, vendor: String::new(), model: String::new() };
    signature
        .map_or_else(|| Signature { issuer: Some(nobody()), value: Text::default() }.seal(), Signature::seal)
}

/// Carries the signature of a block that has no field for one.
fn attachment(signature: &Signature) -> Json {
    let mut data = TextBuilder::default();
    data.push_str(ATTACHED);
    data.push(&signature.seal());
    Writer::default()
        .object()
        .field("type", "redacted_thinking")
        .field("data", data.finish())
        .end_object()
        .take_json()
}

fn blocks(part: &Part, tools: &ClientTools) -> impl Iterator<Item = Json> + use<> {
    let signature = part.signature.as_ref();

    let mut out = Writer::default();
    out.object();
    let written = match &part.content {
        Content::Text { text } if !text.is_empty() => Some(out.field("type", "text").field("text", text)),
        Content::Reasoning { text } => {
            Some(out.field("type", "thinking").field("thinking", text).field("signature", sealed(signature)))
        }
        Content::RedactedReasoning => {
            Some(out.field("type", "redacted_thinking").field("data", sealed(signature)))
        }
        Content::ToolCall(call) => {
            out.field("type", "tool_use").field("id", &call.id).field("name", tools.called(&call.name).name);
            Some(out.field("input", arguments_object(call)))
        }
        Content::Media(media) if carries(media) => write_media(media, &mut out).ok(),
        _ => None,
    };
    let block = match &part.content {
        Content::Native { protocol: Protocol::Anthropic, block } => Some(block.clone()),
        _ => written.map(|out| out.end_object().take_json()),
    };
    let attached = signature.filter(|_| block.is_some() && !part.content.is_reasoning()).map(attachment);
    block.into_iter().chain(attached)
}

enum Open {
    Text,
    Thinking,
    Call { index: usize, arguments: TextBuilder, signature: Option<Signature> },
}

/// Writes one block at a time, as the protocol requires.
pub struct Events {
    stamp: Stamp,
    tools: ClientTools,
    usage: Option<Usage>,
    finish: Finish,
    started: bool,
    /// The index of the block that is open, or of the next one.
    index: usize,
    open: Option<Open>,
    /// Set once parallel calls interleave: everything but the open call's arguments waits here.
    waiting: Option<Vec<Delta>>,
}

impl Events {
    pub fn new(stamp: &Stamp, tools: ClientTools) -> Self {
        Self {
            stamp: stamp.clone(),
            tools,
            usage: None,
            finish: Finish::default(),
            started: false,
            index: 0,
            open: None,
            waiting: None,
        }
    }

    fn event<'w>(&mut self, name: &str, out: &'w mut Writer) -> &'w mut Writer {
        if !std::mem::replace(&mut self.started, true) {
            self.event("message_start", out).key("message");
            write_heading(&self.stamp, out);
            out.key("content").raw(r#"[],"stop_reason":null,"stop_sequence":null"#);
            let opening = self.usage.map(|usage| Usage { output_tokens: 0, reasoning_tokens: None, ..usage });
            sse::end_event(write_usage(opening, out).end_object().end_object());
        }
        sse::event(out, name).object().field("type", name)
    }

    fn start(&mut self, block: &str, out: &mut Writer) {
        self.stop(None, out);
        self.event("content_block_start", out).field("index", self.index).key("content_block").raw(block);
        sse::end_event(out.end_object());
    }

    /// `opening` is the delta's text up to its value.
    fn extend(&self, opening: &str, text: &Text, out: &mut Writer) {
        out.literal("event: content_block_delta\ndata: {\"type\":\"content_block_delta\",\"index\":")
            .value(self.index);
        out.literal(",\"delta\":").literal(opening).value(text).literal("}}\n\n");
    }

    fn stop(&mut self, signature: Option<&Signature>, out: &mut Writer) {
        let attached = match self.open.take() {
            None => return,
            Some(Open::Thinking) => {
                self.extend(r#"{"type":"signature_delta","signature":"#, &sealed(signature), out);
                None
            }
            Some(Open::Text) => signature.map(attachment),
            Some(Open::Call { signature, .. }) => signature.as_ref().map(attachment),
        };
        self.end_block(out);
        if let Some(block) = attached {
            self.whole(&block, out);
        }
    }

    fn end_block(&mut self, out: &mut Writer) {
        sse::end_event(self.event("content_block_stop", out).field("index", self.index).end_object());
        self.index += 1;
    }

    fn whole(&mut self, block: &Json, out: &mut Writer) {
        self.start(&sse::on_one_line(block.raw()), out);
        self.end_block(out);
    }

    fn write(&mut self, delta: &Delta, out: &mut Writer) {
        match (delta, &mut self.open) {
            (Delta::Text(text), Some(Open::Text)) => {
                self.extend(r#"{"type":"text_delta","text":"#, text, out)
            }
            (Delta::Text(_), _) => {
                self.start(r#"{"type":"text","text":""}"#, out);
                self.open = Some(Open::Text);
                self.write(delta, out);
            }
            (Delta::Reasoning(text), Some(Open::Thinking)) => {
                self.extend(r#"{"type":"thinking_delta","thinking":"#, text, out);
            }
            (Delta::Reasoning(_), _) => {
                self.start_thinking(out);
                self.write(delta, out);
            }
            (Delta::Signature(signed), Some(Open::Call { signature, .. })) => {
                *signature = Some(signed.clone())
            }
            (Delta::Signature(signature), _) => self.stop(Some(signature), out),
            (Delta::ToolCall { index, id, name }, _) => {
                let mut block = Writer::default();
                block
                    .object()
                    .field("type", "tool_use")
                    .field("id", id)
                    .field("name", self.tools.called(name).name)
                    .key("input")
                    .raw("{}");
                self.start(block.end_object().as_str(), out);
                self.open =
                    Some(Open::Call { index: *index, arguments: TextBuilder::default(), signature: None });
            }
            (Delta::ToolArguments { text, index: of }, Some(Open::Call { arguments, index, .. }))
                if of == index =>
            {
                arguments.push(text);
                self.extend(r#"{"type":"input_json_delta","partial_json":"#, text, out);
            }
            (Delta::Part(Part { content: Content::Reasoning { text }, signature, .. }), _) => {
                self.start_thinking(out);
                if !text.is_empty() {
                    self.write(&Delta::Reasoning(text.clone()), out);
                }
                self.stop(signature.as_ref(), out);
            }
            (Delta::Part(part), _) => {
                for block in blocks(part, &self.tools) {
                    self.whole(&block, out);
                }
            }
            _ => {}
        }
    }

    fn start_thinking(&mut self, out: &mut Writer) {
        self.start(r#"{"type":"thinking","thinking":"","signature":""}"#, out);
        self.open = Some(Open::Thinking);
    }

    /// Whether `delta` would close a call whose arguments are not yet whole.
    fn must_wait(&self, delta: &Delta) -> bool {
        let Some(Open::Call { index, arguments, .. }) = &self.open else { return false };
        match delta {
            Delta::ToolArguments { index: of, .. } => of != index && self.waiting.is_some(),
            Delta::Signature(_) => self.waiting.is_some(),
            _ => self.waiting.is_some() || !is_whole_json(arguments),
        }
    }
}

impl StreamEncoder for Events {
    fn delta(&mut self, delta: &Delta, out: &mut Writer) {
        match delta {
            Delta::Start { id, model } => self.stamp = self.stamp.overlaid(id, model),
            Delta::Metering(metering) => self.usage = metering.usage,
            Delta::Finish(finish) => self.finish = Finish::clone(finish),
            _ if self.must_wait(delta) => self.waiting.get_or_insert_default().push(delta.clone()),
            _ => self.write(delta, out),
        }
    }

    fn finish(&mut self, out: &mut Writer) {
        let waiting = self.waiting.take().unwrap_or_default();
        let mut arguments = Vec::new();
        for delta in &waiting {
            match delta {
                Delta::ToolCall { index, .. } => arguments.resize_with(index + 1, TextBuilder::default),
                Delta::ToolArguments { index, text } => {
                    if let Some(whole) = arguments.get_mut(*index) {
                        whole.push(text);
                    }
                }
                _ => {}
            }
        }
        for delta in waiting.iter().filter(|delta| !matches!(delta, Delta::ToolArguments { .. })) {
            self.write(delta, out);
            if let Delta::ToolCall { index, .. } = *delta
                && let Some(text) =
                    arguments.get_mut(index).map(std::mem::take).filter(|text| !text.is_empty())
            {
                self.write(&Delta::ToolArguments { index, text: text.finish() }, out);
            }
        }
        self.stop(None, out);
        self.event("message_delta", out).key("delta").object();
        write_finish(&self.finish, out);
        sse::end_event(write_usage(self.usage, out.end_object()).end_object());
        sse::end_event(self.event("message_stop", out).end_object());
    }
}
