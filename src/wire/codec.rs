//! What a protocol implements, toward providers and toward clients.

use std::rc::Rc;

use super::tools::WebSearch;
use crate::catalog::{Offering, ProviderSettings};
use crate::chat::{Content, Conversation, Delta, Error, Media, Metering, Parameters, Reply, ReplyBuilder};
use crate::json::{Json, Node, Writer};

/// One chat call to one offering, as a provider codec needs it.
#[derive(Clone, Copy)]
pub struct Encoding<'a> {
    pub offering: &'a Rc<Offering>,
    /// Reasoning and signatures that this offering would reject are already gone.
    pub conversation: &'a Conversation,
    /// The provider's own web search, if it is offered beside the conversation's tools.
    pub web_search: Option<&'a WebSearch>,
    /// Final: effort is one that the offering takes.
    pub parameters: &'a Parameters,
    pub provider: &'a ProviderSettings,
    /// A JSON Schema for the provider's native structured output.
    pub schema: Option<&'a Json>,
    pub stream: bool,
}

/// A request before it is addressed and signed.
#[derive(Default)]
pub struct Encoded {
    /// Follows the vendor's base URL, query included.
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// What was asked for and could not be carried, by name.
    pub dropped: Vec<String>,
}

pub trait ProviderCodec {
    fn encode(&self, call: &Encoding) -> Result<Encoded, Error>;

    /// Reads a whole reply. Signatures are stamped with `offering` as their issuer.
    fn decode(&self, body: Node, offering: &Rc<Offering>) -> Result<Reply, Error>;

    fn stream_decoder(&self, offering: &Rc<Offering>) -> Box<dyn StreamDecoder>;

    /// What a whole reply that [`Self::decode`] rejects was billed for all the same.
    fn read_metering(&self, body: Node, offering: &Rc<Offering>) -> Metering;

    /// Whether the protocol has a form for this media.
    fn carries(&self, media: &Media) -> bool;

    /// Turns an unstreamed chat request into one that counts its tokens. None if the protocol cannot.
    fn count_request(&self, _chat: Encoded, _offering: &Offering) -> Option<Encoded> {
        None
    }

    /// The input tokens in the reply to [`Self::count_request`].
    fn read_count(&self, _body: Node) -> Option<u64> {
        None
    }
}

pub trait DeltaSink {
    fn delta(&mut self, delta: Delta);

    /// One whole event as the provider wrote it, blank line included, after its deltas and only if it
    /// passed inspection. It is what a client of the same protocol is sent.
    fn frame(&mut self, _event: &str) {}

    /// Names something in the reply that no delta can carry, such as its citations.
    fn omit(&mut self, _name: &'static str) {}
}

/// Gives the same deltas and frames wherever the bytes are split.
pub trait StreamDecoder {
    /// Takes one network chunk. What came before an error has still reached `sink`.
    fn push(&mut self, bytes: &[u8], sink: &mut dyn DeltaSink) -> Result<(), Error>;

    /// The protocol's last event has been read.
    fn is_complete(&self) -> bool;

    /// The body has ended. Fails, with class `network`, unless the reply was finished.
    fn finish(&mut self, sink: &mut dyn DeltaSink) -> Result<(), Error>;
}

/// Writes deltas as a client protocol's events.
pub trait StreamEncoder {
    fn delta(&mut self, delta: &Delta, out: &mut Writer);

    /// Writes the closing events of a reply that finished.
    fn finish(&mut self, out: &mut Writer);
}

impl DeltaSink for ReplyBuilder {
    fn delta(&mut self, delta: Delta) {
        self.push(delta);
    }

    fn omit(&mut self, name: &'static str) {
        Self::omit(self, name);
    }
}

/// A whole reply as a stream would have delivered it.
pub fn deltas_of(reply: Reply) -> Vec<Delta> {
    let mut deltas =
        vec![Delta::Start { id: reply.id, model: reply.model }, Delta::Metering(Box::new(reply.metering))];
    let mut calls = 0..;
    for part in reply.parts {
        match &part.content {
            Content::Text { text } if text.is_empty() => {}
            Content::Text { text } => deltas.push(Delta::Text(text.clone())),
            Content::Reasoning { text } if !text.is_empty() => deltas.push(Delta::Reasoning(text.clone())),
            Content::ToolCall(call) => {
                let index = calls.next().unwrap_or_default();
                deltas.push(Delta::ToolCall { index, id: call.id.clone(), name: call.name.clone() });
                deltas.push(Delta::ToolArguments { index, text: super::shared::arguments_text(call) });
            }
            _ => {
                deltas.push(Delta::Part(part));
                continue;
            }
        }
        deltas.extend(part.signature.map(Delta::Signature));
    }
    deltas.push(Delta::Finish(Box::new(reply.finish)));
    deltas
}
