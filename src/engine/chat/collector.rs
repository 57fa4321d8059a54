//! Takes in one attempt's reply: counts it, keeps what is needed, and passes it on.

use super::think::ThinkBlock;
use crate::chat::{Content, Delta, Error, ErrorClass, Finish, Metering, Part, Reply, ReplyBuilder};
use crate::engine::stream::EventBuffer;
use crate::govern::SeenOutput;
use crate::json::{Text, TextBuilder};
use crate::prompt::PrefillJoin;
use crate::wire::DeltaSink;

/// What has been seen of a reply so far.
#[derive(Default)]
pub(super) struct Collector {
    pub id: Option<String>,
    pub model: Option<String>,
    pub metering: Metering,
    pub finish: Option<Finish>,
    /// Of text, reasoning and tool arguments, for an estimate.
    pub characters: usize,
    pub output: SeenOutput,
    pub saw_content: bool,
    pub saw_reasoning: bool,
    /// None for a stream that is only forwarded, whose memory must not grow with its length.
    builder: Option<ReplyBuilder>,
    whole: Option<Reply>,
    prefill: Option<PrefillJoin>,
    pub think_block: ThinkBlock,
    /// The first half of a surrogate pair that ended the last piece of text.
    half_pair: Option<Text>,
}

impl Collector {
    pub fn new(keeps_parts: bool, prefill: Option<&str>) -> Self {
        Self {
            builder: keeps_parts.then(ReplyBuilder::default),
            prefill: prefill.map(PrefillJoin::new),
            ..Self::default()
        }
    }

    pub fn keeps_parts(&self) -> bool {
        self.builder.is_some()
    }

    /// An error that the provider declares before it has done anything is as free as an HTTP error.
    pub fn may_be_billed_after(&self, error: &Error) -> bool {
        let is_interruption =
            matches!(error.class, ErrorClass::Network | ErrorClass::Cancelled | ErrorClass::Deadline);
        is_interruption || self.saw_content || self.metering.usage.is_some() || self.metering.cost.is_some()
    }

    /// Takes a reply that came in one piece.
    pub fn whole(&mut self, mut reply: Reply) {
        self.id = reply.id.clone();
        self.model = reply.model.clone();
        self.metering = reply.metering.clone();
        self.finish = Some(reply.finish.clone());
        self.saw_content = reply.parts.iter().any(|part| part.as_text().is_none_or(|text| !text.is_empty()));
        let needs_estimate = self.metering.usage.is_none() || self.metering.output_pending;
        for part in &reply.parts {
            self.characters += match &part.content {
                Content::Text { text } | Content::Reasoning { text } if needs_estimate => text.characters(),
                Content::ToolCall(call) => call.name.len() + call.arguments.raw().len(),
                _ => 0,
            };
        }
        if let Some(mut join) = self.prefill.take()
            && reply.finish.refusal.is_none()
        {
            let mut joined = |text: &str| Text::from(join.push(text) + &join.finish());
            match reply.parts.iter_mut().find(|part| part.as_text().is_some()).map(|part| &mut part.content) {
                Some(Content::Text { text }) => *text = joined(&text.decode()),
                _ => reply.parts.push(Part::text(joined(""))),
            }
        }
        reply.parts = self.think_block.split_parts(reply.parts);
        self.saw_reasoning = reply
            .parts
            .iter()
            .any(|part| matches!(&part.content, Content::Reasoning { text } if !text.is_empty()));
        self.whole = Some(reply);
    }

    /// Whatever has been seen, finished or not. A stream that is only relayed has no parts.
    pub fn take_reply(&mut self) -> Reply {
        self.whole.take().unwrap_or_else(|| Reply {
            id: self.id.clone(),
            model: self.model.clone(),
            finish: self.finish.clone().unwrap_or_default(),
            metering: self.metering.clone(),
            ..self.builder.take().map(ReplyBuilder::finish).unwrap_or_default()
        })
    }
}

/// Passes a stream's deltas to the collector, and to the caller's events if it is streamed to.
pub(super) struct Relay<'a> {
    pub collector: &'a mut Collector,
    pub events: Option<&'a mut EventBuffer>,
}

impl Relay<'_> {
    fn split_think_block(&mut self, delta: Delta) {
        let block = &mut self.collector.think_block;
        let deltas = match &delta {
            _ if block.is_past() => return self.pass_on(delta),
            Delta::Text(text) => block.split(text),
            Delta::ToolCall { .. } | Delta::Finish(_) => block.finish().into_iter().chain([delta]).collect(),
            _ => return self.pass_on(delta),
        };
        for delta in deltas {
            self.pass_on(delta);
        }
    }

    fn pass_on(&mut self, delta: Delta) {
        self.collector.saw_reasoning |= matches!(delta, Delta::Reasoning(_));
        if let Some(events) = &mut self.events {
            events.delta(&delta);
        }
        match delta {
            Delta::Start { id, model } => {
                self.collector.id = id;
                self.collector.model = model;
            }
            Delta::Metering(metering) => self.collector.metering = *metering,
            Delta::Finish(finish) => self.collector.finish = Some(*finish),
            content => {
                if let Some(builder) = &mut self.collector.builder {
                    builder.push(content);
                }
            }
        }
    }

    /// Half a pair cannot be decoded, so it waits for the other.
    fn hold_half_pair(&mut self, text: Text) {
        let escaped = text.escaped();
        let halves = match escaped.as_bytes().last_chunk() {
            Some([b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _]) => {
                text.split_at(escaped.len() - r"\ud83d".len())
            }
            _ => None,
        };
        let (whole, half) = halves.map_or((text, None), |(whole, half)| (whole, Some(half)));
        self.collector.half_pair = half;
        if !whole.is_empty() {
            self.join_prefill(Delta::Text(whole));
        }
    }

    fn join_prefill(&mut self, delta: Delta) {
        match (&delta, &mut self.collector.prefill) {
            (Delta::Text(text), Some(join)) => {
                let text = join.push(&text.decode());
                return self.pass_on_text(text);
            }
            (Delta::Finish(finish), Some(join)) if finish.refusal.is_none() => {
                let text = join.finish();
                self.pass_on_text(text);
            }
            _ => {}
        }
        self.split_think_block(delta);
    }

    fn pass_on_text(&mut self, text: String) {
        if !text.is_empty() {
            self.split_think_block(Delta::Text(text.into()));
        }
    }
}

impl DeltaSink for Relay<'_> {
    fn delta(&mut self, delta: Delta) {
        let collector = &mut *self.collector;
        collector.output.add(&delta);
        collector.saw_content |= delta.is_content();
        if let Delta::Text(text) | Delta::Reasoning(text) | Delta::ToolArguments { text, .. } = &delta {
            collector.characters += text.characters();
        }
        let held = match &delta {
            Delta::Metering(_) => None,
            _ => collector.half_pair.take(),
        };
        match (delta, held) {
            (Delta::Text(text), None) => self.hold_half_pair(text),
            (Delta::Text(text), Some(half)) => {
                let mut joined = TextBuilder::default();
                joined.push(&half);
                joined.push(&text);
                self.hold_half_pair(joined.finish());
            }
            (delta, held) => {
                if let Some(half) = held {
                    self.join_prefill(Delta::Text(half));
                }
                self.join_prefill(delta);
            }
        }
    }

    fn frame(&mut self, event: &str) {
        if let Some(events) = &mut self.events {
            events.frame(event);
        }
    }
}
