//! Which codec speaks which protocol.

use super::anthropic::Messages;
use super::openai::ChatCompletions;
use super::{ClientCodec, ProviderCodec};
use crate::chat::Protocol;

pub fn provider_codec(protocol: Protocol) -> &'static dyn ProviderCodec {
    match protocol {
        Protocol::Anthropic => &Messages,
        _ => &ChatCompletions,
    }
}

/// Gemini and Bedrock are never served to clients.
pub fn client_codec(protocol: Protocol) -> &'static dyn ClientCodec {
    match protocol {
        Protocol::Anthropic => &Messages,
        _ => &ChatCompletions,
    }
}
