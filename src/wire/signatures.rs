//! Which earlier reasoning an offering may be shown. A provider rejects signatures that it did not issue.

use std::rc::Rc;

use super::shared::filled;
use crate::catalog::Offering;
use crate::chat::{Content, Conversation, Delta, Issuer, Message, Part, Protocol, Signature};
use crate::json::{Node, Text};

/// A signature from a provider's reply. None unless `value` is text that is not empty.
pub fn issue(value: Node, offering: &Offering, protocol: Protocol) -> Option<Signature> {
    filled(value).map(|value| stamp(value, offering, protocol))
}

pub fn stamp(value: Text, offering: &Offering, protocol: Protocol) -> Signature {
    let issuer = Issuer { protocol, vendor: offering.vendor.name.clone(), model: offering.model.clone() };
    Signature { issuer: Some(issuer), value }
}

/// Ends a streamed thought. One that had no text is a part of its own, since no delta has opened it.
pub fn sign_thought(signature: Signature, has_text: bool) -> Delta {
    if has_text {
        return Delta::Signature(signature);
    }
    Delta::Part(Part::signed(Content::Reasoning { text: Text::default() }, Some(signature)))
}

/// A signature from a client's request, sealed or not.
pub fn read(value: Node) -> Option<Signature> {
    value.as_text().map(Signature::unseal).filter(|signature| !signature.value.is_empty())
}

/// Claude's signatures hold on every platform that serves the model.
fn is_claude(protocol: Protocol) -> bool {
    matches!(protocol, Protocol::Anthropic | Protocol::Bedrock)
}

/// Decides what one call may replay.
#[derive(Clone)]
pub struct ReplayPolicy {
    /// The offering whose signatures are replayed; None to replay no reasoning at all.
    pub(super) offering: Option<Rc<Offering>>,
    pub(super) protocol: Protocol,
    /// The protocol that the client speaks, which is where a signature without an issuer came from.
    pub(super) client: Option<Protocol>,
    pub(super) is_primary: bool,
    pub(super) is_primary_vendor: bool,
}

impl ReplayPolicy {
    /// Whether reasoning that has no signature may be replayed.
    pub fn keeps_unsigned(&self) -> bool {
        self.offering.is_some() && self.is_primary
    }

    /// Whether the provider's own tokens, which a client got through us unchanged, may be replayed.
    pub fn keeps_unsealed(&self) -> bool {
        self.keeps_unsigned() && self.reaches(self.client.unwrap_or(self.protocol), self.is_primary_vendor)
    }

    pub fn accepts(&self, signature: &Signature) -> bool {
        match (&signature.issuer, &self.offering) {
            (Some(issuer), Some(offering)) => {
                issuer.model == offering.model
                    && self.reaches(issuer.protocol, issuer.vendor == offering.vendor.name)
            }
            _ => self.keeps_unsealed(),
        }
    }

    /// What to forward in place of the signature `value`: the provider's own token, or None to drop it.
    pub fn admit(&self, value: Node) -> Option<Text> {
        let signature = Signature::unseal(value.as_text().unwrap_or_default());
        self.accepts(&signature).then_some(signature.value)
    }

    fn reaches(&self, issued_over: Protocol, same_vendor: bool) -> bool {
        (is_claude(issued_over) && is_claude(self.protocol)) || (issued_over == self.protocol && same_vendor)
    }

    fn keeps_whole(&self, part: &Part) -> bool {
        match (&part.signature, &part.content) {
            (Some(signature), _) => self.accepts(signature),
            (None, Content::Reasoning { .. }) => self.keeps_unsigned(),
            (None, content) => !matches!(content, Content::RedactedReasoning),
        }
    }

    /// The conversation without what the offering would reject, and without the messages that this empties.
    pub(super) fn filter(&self, conversation: &Rc<Conversation>) -> Rc<Conversation> {
        if conversation
            .messages
            .iter()
            .flat_map(|message| &message.content)
            .all(|part| self.keeps_whole(part))
        {
            return conversation.clone();
        }
        let mut filtered = Conversation::clone(conversation);
        filtered.messages.retain_mut(|Message { content, .. }| {
            let was_empty = content.is_empty();
            content.retain_mut(|part| {
                self.keeps_whole(part) || {
                    part.signature = None;
                    !part.content.is_reasoning()
                }
            });
            was_empty || !content.is_empty()
        });
        Rc::new(filtered)
    }
}
