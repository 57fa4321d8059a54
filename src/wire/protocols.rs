//! Which codec speaks which protocol.

use super::anthropic::Messages;
use super::bedrock::Bedrock;
use super::gemini::Gemini;
use super::openai::ChatCompletions;
use super::responses::Responses;
use super::{ClientCodec, ProviderCodec};
use crate::chat::Protocol;

pub fn provider_codec(protocol: Protocol) -> &'static dyn ProviderCodec {
    match protocol {
        Protocol::Anthropic => &Messages,
        Protocol::Bedrock => &Bedrock,
        Protocol::Gemini => &Gemini,
        Protocol::OpenAiChat => &ChatCompletions,
        Protocol::OpenAiResponses => &Responses,
    }
}

/// Gemini and Bedrock are never served to clients.
pub fn client_codec(protocol: Protocol) -> &'static dyn ClientCodec {
    match protocol {
        Protocol::Anthropic => &Messages,
        Protocol::OpenAiResponses => &Responses,
        _ => &ChatCompletions,
    }
}
