//! A model's reply, whole or in pieces.

use serde::{Serialize, Serializer};

use super::{Content, Metering, Part, Signature, ToolCall};
use crate::json::{Json, Node, Text, TextBuilder};

#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[cfg_attr(
    feature = "declarations",
    ts(type = r#""end_turn" | "max_tokens" | "stop_sequence" | "tool_use" | "refusal" | (string & {})"#)
)]
pub enum StopReason {
    #[default]
    EndTurn,
    MaxTokens,
    StopSequence,
    ToolUse,
    Refusal,
    /// As the provider wrote it.
    Other(String),
}

impl StopReason {
    pub fn parse(word: &str) -> Self {
        [Self::EndTurn, Self::MaxTokens, Self::StopSequence, Self::ToolUse, Self::Refusal]
            .into_iter()
            .find(|reason| reason.as_str() == word)
            .unwrap_or_else(|| Self::Other(word.into()))
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::EndTurn => "end_turn",
            Self::MaxTokens => "max_tokens",
            Self::StopSequence => "stop_sequence",
            Self::ToolUse => "tool_use",
            Self::Refusal => "refusal",
            Self::Other(word) => word,
        }
    }

    /// The model was stopped before it had finished.
    pub fn is_truncation(&self) -> bool {
        matches!(self.as_str(), "max_tokens" | "model_context_window_exceeded" | "server_timeout")
    }
}

impl Serialize for StopReason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    /// An open set: `cyber`, `bio`, `frontier_llm`, `reasoning_extraction` and others.
    pub category: Option<String>,
    /// For display only. OpenAI's refusal text is here.
    pub explanation: Option<String>,
    /// Redeemed by the next hop of a refusal chain, and never reported.
    #[serde(skip)]
    pub fallback_credit_token: Option<Text>,
    /// The blocks of a whole reply, which the token's redemption may have to continue.
    #[serde(skip)]
    pub continuable: Option<Json>,
    pub fallback_has_prefill_claim: Option<bool>,
    pub recommended_model: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finish {
    pub reason: StopReason,
    /// The stop sequence that matched, where the provider says.
    pub stop_sequence: Option<Text>,
    /// Set exactly when the reason is `Refusal`.
    pub refusal: Option<Refusal>,
}

impl Finish {
    /// The category and the explanation count only for a refusal.
    pub fn new(reason: StopReason, category: Option<String>, explanation: Option<String>) -> Self {
        let refusal =
            (reason == StopReason::Refusal).then(|| Refusal { category, explanation, ..Refusal::default() });
        Self { reason, stop_sequence: None, refusal }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub id: Option<String>,
    /// The provider's own name for the model.
    pub model: Option<String>,
    pub parts: Vec<Part>,
    pub finish: Finish,
    pub metering: Metering,
    /// Token log probabilities, in the provider's own form.
    pub logprobs: Option<Json>,
    /// What the reply held that no part can carry, by name.
    pub omitted: Vec<&'static str>,
}

impl Reply {
    /// The parts that a client is given. A refused reply's calls must never run.
    pub fn offered_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| self.finish.refusal.is_none() || part.as_tool_call().is_none())
    }
}

/// One piece of a streamed reply. Text pieces are never empty.
#[derive(Clone, Debug, PartialEq)]
pub enum Delta {
    Start {
        id: Option<String>,
        model: Option<String>,
    },
    Text(Text),
    Reasoning(Text),
    /// Signs the part that the last delta belonged to, and closes it. Reasoning that is signed but
    /// has no text comes as a whole `Part` instead.
    Signature(Signature),
    /// `index` counts this reply's tool calls from zero.
    ToolCall {
        index: usize,
        id: String,
        name: String,
    },
    /// The next piece of a call's arguments, as JSON text. Pieces of parallel calls may interleave.
    ToolArguments {
        index: usize,
        text: Text,
    },
    /// A part that arrives whole: media, redacted reasoning or a native block.
    Part(Part),
    /// Everything reported so far; it replaces any earlier one.
    Metering(Box<Metering>),
    /// Comes once. `Metering` may still follow.
    Finish(Box<Finish>),
}

impl Delta {
    /// Whether a caller would see this as part of the answer.
    pub fn is_content(&self) -> bool {
        !matches!(self, Self::Start { .. } | Self::Signature(_) | Self::Metering(_) | Self::Finish(_))
    }
}

impl ToolCall {
    /// Reads arguments that were sent as a value. None at all means an empty object.
    pub fn arguments_in(value: Node) -> Json {
        value.if_set().and_then(Node::as_json).unwrap_or_else(|| Self::arguments_from(&Text::default()))
    }

    /// Reads arguments that a provider sent as text. None at all means an empty object.
    pub fn arguments_from(text: &Text) -> Json {
        let decoded = text.decode();
        let source = if decoded.trim().is_empty() { "{}" } else { &decoded };
        Json::parse(source).unwrap_or_else(|_| text.as_json().clone())
    }
}

/// Collects deltas into a [`Reply`].
#[derive(Default)]
pub struct ReplyBuilder {
    reply: Reply,
    /// Beside each part, the text or arguments that have arrived for it.
    pending: Vec<TextBuilder>,
    /// Where each tool call is among the parts.
    calls: Vec<usize>,
    last_is_open: bool,
}

impl ReplyBuilder {
    pub fn push(&mut self, delta: Delta) {
        match delta {
            Delta::Start { id, model } => (self.reply.id, self.reply.model) = (id, model),
            Delta::Text(text) => self.extend(Content::Text { text: text.clone() }, &text),
            Delta::Reasoning(text) => self.extend(Content::Reasoning { text: text.clone() }, &text),
            Delta::Signature(signature) => {
                if let Some(part) = self.reply.parts.last_mut() {
                    part.signature = Some(signature);
                }
                self.last_is_open = false;
            }
            Delta::ToolCall { id, name, .. } => {
                self.calls.push(self.reply.parts.len());
                self.add(Content::ToolCall(ToolCall { id, name, arguments: Json::default() }).into());
            }
            Delta::ToolArguments { index, text } => {
                if let Some(arguments) = self.calls.get(index).and_then(|at| self.pending.get_mut(*at)) {
                    arguments.push(&text);
                }
            }
            Delta::Part(part) => self.add(part),
            Delta::Metering(metering) => self.reply.metering = *metering,
            Delta::Finish(finish) => self.reply.finish = *finish,
        }
    }

    pub fn omit(&mut self, name: &'static str) {
        if !self.reply.omitted.contains(&name) {
            self.reply.omitted.push(name);
        }
    }

    pub fn finish(mut self) -> Reply {
        for (at, (part, pending)) in self.reply.parts.iter_mut().zip(self.pending).enumerate() {
            match &mut part.content {
                Content::Text { text } | Content::Reasoning { text } if !pending.is_empty() => {
                    *text = pending.finish();
                }
                Content::ToolCall(call) if self.calls.binary_search(&at).is_ok() => {
                    call.arguments = ToolCall::arguments_from(&pending.finish());
                }
                _ => {}
            }
        }
        self.reply
    }

    fn add(&mut self, part: Part) {
        self.reply.parts.push(part);
        self.pending.push(TextBuilder::default());
        self.last_is_open = false;
    }

    fn extend(&mut self, content: Content, text: &Text) {
        let same_kind =
            |last: &Part| std::mem::discriminant(&last.content) == std::mem::discriminant(&content);
        if !(self.last_is_open && self.reply.parts.last().is_some_and(same_kind)) {
            self.add(content.into());
            self.last_is_open = true;
        }
        if let Some(pending) = self.pending.last_mut() {
            pending.push(text);
        }
    }
}
