//! How signatures travel through a client. The one place that every client sends back unchanged is a
//! reasoning item's `encrypted_content`, so a prefix there says what the signature belongs to.

use crate::chat::Signature;
use crate::json::{Node, Text, TextBuilder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signs {
    Reasoning,
    RedactedReasoning,
    /// Gemini signs text, images and tool calls.
    PreviousItem,
}

impl Signs {
    fn prefix(self) -> &'static str {
        match self {
            Self::Reasoning => "",
            Self::RedactedReasoning => "redacted~",
            Self::PreviousItem => "previous~",
        }
    }
}

pub fn pack(signs: Signs, signature: &Signature) -> Text {
    let mut packed = TextBuilder::default();
    packed.push_str(signs.prefix());
    packed.push(&signature.seal());
    packed.finish()
}

pub fn unpack(encrypted_content: Node) -> Option<(Signs, Signature)> {
    let packed = encrypted_content.as_text().filter(|packed| !packed.is_empty())?;
    let mut marked = [Signs::RedactedReasoning, Signs::PreviousItem].into_iter();
    Some(match marked.find(|signs| packed.escaped().starts_with(signs.prefix())) {
        Some(signs) => (signs, Signature::unseal(packed.split_at(signs.prefix().len())?.1)),
        None => (Signs::Reasoning, Signature::unseal(packed)),
    })
}
