//! Embeddings at Bedrock, where each maker's models have a form of their own.

use percent_encoding::utf8_percent_encode;

use super::Form;
use crate::catalog::{EmbeddingApi, Offering};
use crate::chat::{Error, Metering, Protocol, Usage};
use crate::json::{Kind, Node, Writer};
use crate::wire::auth::URI_COMPONENT;
use crate::wire::errors::uncarried;
use crate::wire::{Dropped, Encoded};

/// Reaches each vector of any of the replies, without indexing Nova's or Cohere v4's numbers.
pub const REPLY_DEPTH: usize = 3;
/// Cohere's models report their tokens only here.
pub const TOKENS_HEADER: &str = "x-amzn-bedrock-input-token-count";

pub fn texts_per_call(offering: &Offering) -> usize {
    if offering.capabilities.embedding_api == Some(EmbeddingApi::Cohere) { 96 } else { 1 }
}

pub fn encode(form: &Form, offering: &Offering) -> Result<Encoded, Error> {
    let (fields, texts) = (form.fields(), form.inputs());
    if texts.iter().any(|text| text.kind() != Kind::String) {
        return Err(uncarried("input given as tokens", Protocol::Bedrock));
    }
    let dimensions = fields.get("dimensions").if_set();
    let mut carried = vec!["model", "input", "dimensions", "encoding_format"];
    let mut out = Writer::default();
    out.object();
    match offering.capabilities.embedding_api {
        Some(EmbeddingApi::Cohere) => {
            carried.push("input_type");
            let purpose = fields.get("input_type").as_str();
            out.field("texts", &texts[..])
                .field("input_type", purpose.as_deref().unwrap_or("search_document"));
            out.optional("output_dimension", dimensions);
        }
        Some(EmbeddingApi::Nova) => {
            out.field("taskType", "SINGLE_EMBEDDING").key("singleEmbeddingParams").object();
            out.field("embeddingPurpose", "GENERIC_INDEX").optional("embeddingDimension", dimensions);
            // A text that is too long is an error, as it is elsewhere, and is not silently cut.
            out.key("text").object().field("truncationMode", "NONE").optional("value", texts.first());
            out.end_object().end_object();
        }
        _ => {
            out.optional("inputText", texts.first()).optional("dimensions", dimensions);
        }
    }
    let mut dropped = Dropped::default();
    dropped.unknown(fields, "", &carried);
    let path = format!("/model/{}/invoke", utf8_percent_encode(&offering.api_name, URI_COMPONENT));
    Ok(Encoded { path, body: out.end_object().take(), dropped: dropped.0, ..Encoded::default() })
}

/// The reply in OpenAI's form.
pub fn decode(reply: Node, tokens_header: Option<&str>) -> (String, Metering) {
    let tokens = reply.get("inputTextTokenCount").or(reply.get("inputTokenCount")).as_u64();
    let usage = tokens.or_else(|| tokens_header?.parse().ok()).map(|tokens| Usage::tokens(tokens, 0));
    let list = reply.get("embeddings");
    let listed = list.get("float").or(list).items().map(|item| item.get("embedding").or(item));
    let mut out = Writer::with_capacity(reply.span().len());
    out.object().key("data").array();
    for vector in reply.get("embedding").if_set().into_iter().chain(listed) {
        out.object().field("embedding", vector).end_object();
    }
    (out.end_array().end_object().take(), Metering { usage, ..Metering::default() })
}
