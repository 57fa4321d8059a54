//! Reads a provider's reply. A whole reply is read as a stream of one chunk.

use std::rc::Rc;

use super::usage::read_metering;
use crate::catalog::Offering;
use crate::chat::{
    Content, Delta, Error, ErrorClass, Finish, Media, MediaKind, Metering, Part, Protocol, Reply,
    ReplyBuilder, StopReason,
};
use crate::json::{Kind, Node, Text, TextBuilder};

use crate::wire::errors::{check_call_count, check_held, cut_stream, error_within, malformed};
use crate::wire::forward::Edits;
use crate::wire::shared::{digest, filled, given};
use crate::wire::sse::{self, EventReader, Flow};
use crate::wire::{DeltaSink, StreamDecoder, signatures};

pub fn read_whole(body: Node, offering: &Rc<Offering>) -> Result<Reply, Error> {
    let choice = body.get("choices").at(0);
    if choice.get("message").kind() != Kind::Object && !choice.get("finish_reason").is("content_filter") {
        return Err(error_within(choice, false).unwrap_or_else(|| malformed("a reply with no choices")));
    }
    let mut reader = Reader { is_whole: true, ..Reader::new(offering, true) };
    let mut builder = ReplyBuilder::default();
    reader.event("", body, &mut builder)?;
    reader.end(true, &mut builder)?;
    Ok(Reply { logprobs: given(choice.get("logprobs")), ..builder.finish() })
}

/// Without `shows_usage`, the chunk that holds only usage is read but not forwarded.
pub fn stream_decoder(offering: &Rc<Offering>, shows_usage: bool) -> Box<dyn StreamDecoder> {
    sse::decoder(Reader::new(offering, shows_usage))
}

struct Reader {
    offering: Rc<Offering>,
    shows_usage: bool,
    is_whole: bool,
    /// Tells this reply from others, for calls that come without an id. None before the first choice.
    identity: Option<String>,
    calls: Vec<PartialToolCall>,
    announced_calls: usize,
    in_reasoning: bool,
    refusal: TextBuilder,
    /// Of the refusal, and of arguments that came before their call's name.
    held_bytes: usize,
    finished: bool,
    /// One bit for each further choice that has begun and not finished.
    open_choices: u128,
    /// Usage that came before the finish, and is final unless more comes.
    early_metering: Option<Metering>,
}

#[derive(Default)]
struct PartialToolCall {
    slot: Option<u64>,
    id: String,
    /// Its place among the calls, once its name has come.
    index: Option<usize>,
    early_arguments: TextBuilder,
}

impl EventReader for Reader {
    fn event(&mut self, _name: &str, data: Node, sink: &mut dyn DeltaSink) -> Result<Flow, Error> {
        let choices = data.get("choices");
        let mut outcome = Ok(());
        for (position, choice) in choices.items().enumerate() {
            if self.identity.is_none() {
                let named = |key| data.get(key).as_string().filter(|name| !name.is_empty());
                sink.delta(Delta::Start { id: named("id"), model: named("model") });
                self.identity = Some([data.get("id").raw(), data.get("created").raw()].concat());
            }
            match if self.is_whole { position as u64 } else { choice.get("index").as_u64().unwrap_or(0) } {
                0 => outcome = outcome.and_then(|()| self.choice(choice, sink)),
                index if choice.get("finish_reason").is_set() => self.open_choices &= !(1 << (index % 128)),
                index => self.open_choices |= 1 << (index % 128),
            }
        }
        let usage = data.get("usage").if_set().or_else(|| data.get("x_groq").get("usage").if_set());
        // A chunk that fails may still say what was billed.
        let Some(usage) = usage else { return outcome.map(|()| flow_of(choices)) };
        let metering = read_metering(data, usage, &self.offering.vendor.dialect);
        if metering.usage.is_some() || metering.cost.is_some() {
            self.early_metering = (!self.finished).then(|| metering.clone());
            let output_pending = metering.output_pending || !self.finished;
            sink.delta(Delta::Metering(Box::new(Metering { output_pending, ..metering })));
        }
        outcome
            .map(|()| if self.shows_usage || choices.at(0).exists() { Flow::Forward } else { Flow::Withhold })
    }

    fn end(&mut self, marked: bool, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if !marked && (!self.finished || self.open_choices != 0) {
            return Err(cut_stream());
        }
        if self.identity.is_none() {
            return Err(malformed("a stream with no choices"));
        }
        self.finish("stop", None, sink)?;
        if let Some(metering) = self.early_metering.take() {
            sink.delta(Delta::Metering(Box::new(metering)));
        }
        if !marked {
            sink.frame("data: [DONE]\n\n");
        }
        Ok(())
    }
}

/// For a chunk without usage.
fn flow_of(choices: Node) -> Flow {
    let (first, delta) = (choices.at(0), choices.at(0).get("delta"));
    let is_only_text = !choices.at(1).exists()
        && first.get("index").as_u64().unwrap_or(0) == 0
        && delta.members().all(|(key, value)| key.is("content") || key.is("role") || !value.is_set());
    let text = delta.get("content");
    if is_only_text && filled(text).is_some() { Flow::Text(text.span()) } else { Flow::Forward }
}

impl Reader {
    fn new(offering: &Rc<Offering>, shows_usage: bool) -> Self {
        Self {
            offering: offering.clone(),
            shows_usage,
            is_whole: false,
            identity: None,
            calls: Vec::new(),
            announced_calls: 0,
            in_reasoning: false,
            refusal: TextBuilder::default(),
            held_bytes: 0,
            finished: false,
            open_choices: 0,
            early_metering: None,
        }
    }

    fn choice(&mut self, choice: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if choice.get("error").is_set() {
            error_within(choice, false).map_or(Ok(()), Err)?;
        }
        let message = choice.get(if self.is_whole { "message" } else { "delta" });
        let mut members = message.members();
        match (members.next(), members.next()) {
            // Nearly every chunk of a stream is this.
            (Some((key, content)), None) if key.is("content") => self.content(content, sink),
            _ => self.message(message, sink)?,
        }
        match choice.get("finish_reason").as_str().filter(|reason| !reason.is_empty()) {
            Some(reason) => {
                self.finish(&reason, choice.get("stop_details").get("category").as_string(), sink)
            }
            None => Ok(()),
        }
    }

    fn message(&mut self, message: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let details = message.get("reasoning_details");
        if !details.items().any(|detail| filled(detail.get("text")).is_some()) {
            self.reasoning(
                filled(message.get("reasoning_content")).or_else(|| filled(message.get("reasoning"))),
                sink,
            );
        }
        details.items().for_each(|detail| self.detail(detail, sink));
        self.content(message.get("content"), sink);
        self.content(message.get("audio").get("transcript"), sink);
        if message.get("audio").is_set() {
            sink.omit("audio");
        }
        if message.get("annotations").at(0).exists() {
            sink.omit("citations");
        }
        for url in message.get("images").items().filter_map(|image| filled(image.get("image_url").get("url")))
        {
            sink.delta(Delta::Part(Content::Media(Media::at_url(MediaKind::Image, url)).into()));
        }
        if let Some(text) = filled(message.get("refusal")) {
            self.held_bytes += text.escaped().len();
            check_held(self.held_bytes)?;
            self.refusal.push(&text);
        }
        for call in message.get("tool_calls").items() {
            self.call(call, call.get("function").or(call.get("custom")), sink)?;
        }
        message.get("function_call").if_set().map_or(Ok(()), |call| self.call(call, call, sink))
    }

    fn content(&mut self, content: Node, sink: &mut dyn DeltaSink) {
        if let Some(text) = filled(content) {
            self.in_reasoning = false;
            return sink.delta(Delta::Text(text));
        }
        for part in content.items() {
            part.get("thinking").items().for_each(|piece| self.reasoning(filled(piece.get("text")), sink));
            self.content(part.get("text"), sink);
        }
    }

    fn reasoning(&mut self, text: Option<Text>, sink: &mut dyn DeltaSink) {
        if let Some(text) = text {
            self.in_reasoning = true;
            sink.delta(Delta::Reasoning(text));
        }
    }

    /// A signed or encrypted detail must go back as it came, so the whole of it is the signature.
    fn detail(&mut self, detail: Node, sink: &mut dyn DeltaSink) {
        self.reasoning(filled(detail.get("text")), sink);
        let is_signed = filled(detail.get("signature")).is_some();
        if !is_signed && filled(detail.get("data")).is_none() {
            return;
        }
        let signs_text = std::mem::take(&mut self.in_reasoning) && is_signed;
        let mut edits = Edits::default();
        if signs_text {
            edits.remove("text");
        }
        let signature = signatures::stamp(edits.apply(detail).into(), &self.offering, Protocol::OpenAiChat);
        sink.delta(if signs_text {
            Delta::Signature(signature)
        } else {
            Delta::Part(Part::signed(Content::RedactedReasoning, Some(signature)))
        });
    }

    /// Some vendors leave `index` out or give every call the same one, so a new id also begins a call.
    fn call(&mut self, piece: Node, function: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let slot = piece.get("index").as_u64();
        let id = piece.get("id").as_str().unwrap_or_default();
        let name = function.get("name").as_string().filter(|name| !name.is_empty());
        let continues = |call: &PartialToolCall| match (id.is_empty(), &name) {
            (_, None) => true,
            (true, Some(_)) => slot.is_some() || call.index.is_none(),
            (false, Some(_)) => call.id == id || call.index.is_none(),
        };
        let latest = self.calls.iter().rposition(|call| slot.is_none() || call.slot == slot);
        let at = latest.filter(|at| !self.is_whole && self.calls.get(*at).is_some_and(continues));
        let at = at.unwrap_or_else(|| {
            self.calls.push(PartialToolCall { slot, ..PartialToolCall::default() });
            self.calls.len() - 1
        });
        check_call_count(self.calls.len())?;
        let Some(call) = self.calls.get_mut(at) else { return Ok(()) };
        if call.id.is_empty() {
            call.id = id.into_owned();
        }
        let arguments = function.get("arguments").or(function.get("input"));
        let mut arguments =
            arguments.if_set().map(|value| value.as_text().unwrap_or_else(|| value.raw().into()));
        if call.index.is_none() {
            arguments.iter().for_each(|text| call.early_arguments.push(text));
            let Some(name) = name else {
                self.held_bytes += piece.span().len();
                return check_held(self.held_bytes);
            };
            let index = *call.index.insert(self.announced_calls);
            (self.announced_calls, self.in_reasoning) = (index + 1, false);
            let made_up = || {
                format!(
                    "call_{}",
                    digest(&format!("{}{index}{name}", self.identity.as_deref().unwrap_or_default()), 24)
                )
            };
            let id = if call.id.is_empty() { made_up() } else { call.id.clone() };
            sink.delta(Delta::ToolCall { index, id, name });
            arguments = Some(std::mem::take(&mut call.early_arguments).finish());
        }
        if let (Some(index), Some(text)) = (call.index, arguments.filter(|text| !text.is_empty())) {
            sink.delta(Delta::ToolArguments { index, text });
        }
        let signature = piece.get("extra_content").get("google").get("thought_signature");
        if let Some(signature) = signatures::issue(signature, &self.offering, Protocol::OpenAiChat) {
            sink.delta(Delta::Signature(signature));
        }
        Ok(())
    }

    fn finish(
        &mut self,
        word: &str,
        category: Option<String>,
        sink: &mut dyn DeltaSink,
    ) -> Result<(), Error> {
        if std::mem::replace(&mut self.finished, true) {
            return Ok(());
        }
        if self.announced_calls < self.calls.len() && !matches!(word, "length" | "content_filter") {
            return Err(malformed("a tool call with no name"));
        }
        let explanation = Some(std::mem::take(&mut self.refusal).finish()).filter(|text| !text.is_empty());
        let reason = match word {
            "error" | "insufficient_system_resource" => {
                let message = format!("the provider gave up on its answer, with finish reason `{word}`");
                return Err(Error::new(ErrorClass::Server, message).with_code(word));
            }
            _ if explanation.is_some() => StopReason::Refusal,
            "content_filter" => StopReason::Refusal,
            "stop" if self.calls.is_empty() => StopReason::EndTurn,
            "stop" | "tool_calls" | "function_call" => StopReason::ToolUse,
            "length" | "model_length" => StopReason::MaxTokens,
            other => StopReason::parse(other),
        };
        let explanation = explanation.map(|text| text.to_string());
        sink.delta(Delta::Finish(Box::new(Finish::new(reason, category, explanation))));
        Ok(())
    }
}
