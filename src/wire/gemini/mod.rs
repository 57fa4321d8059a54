//! Gemini's `generateContent`, as AI Studio and Vertex AI serve it.

mod config;
mod contents;
mod partial_arguments;
mod reply;

use std::rc::Rc;

use percent_encoding::{AsciiSet, utf8_percent_encode};

use super::auth::URI_COMPONENT;
use super::forward::{Edits, only_members};
use super::input::request_capacity;
use super::{Dropped, Encoded, Encoding, ProviderCodec, StreamDecoder, sse};
use crate::catalog::Offering;
use crate::chat::{Error, Media, Metering, Reply, Source};
use crate::json::{Document, Node, Writer};

/// Starts the ids that we give to calls which came without one. They are not sent back.
const OWN_CALL_ID: &str = "call_gm_";

/// Vertex names a version after an `@`.
const MODEL_NAME: &AsciiSet = &URI_COMPONENT.remove(b'@');

pub struct Gemini;

impl ProviderCodec for Gemini {
    fn encode(&self, call: &Encoding) -> Result<Encoded, Error> {
        let mut out = Writer::with_capacity(request_capacity(call.conversation));
        let mut dropped = Dropped::default();
        out.object();
        contents::write(call, &mut out, &mut dropped)?;
        config::write_tools(call, &mut out, &mut dropped);
        config::write_generation(call, &mut out, &mut dropped);
        let method = if call.stream { "streamGenerateContent?alt=sse" } else { "generateContent" };
        Ok(Encoded {
            path: format!("/{}:{method}", resource(call.offering)),
            body: out.end_object().take(),
            dropped: dropped.0,
            ..Encoded::default()
        })
    }

    fn decode(&self, body: Node, offering: &Rc<Offering>) -> Result<Reply, Error> {
        reply::read_whole(body, offering)
    }

    fn read_metering(&self, body: Node, offering: &Rc<Offering>) -> Metering {
        reply::read_metering(body, offering)
    }

    fn stream_decoder(&self, offering: &Rc<Offering>) -> Box<dyn StreamDecoder> {
        sse::decoder(reply::Reader::new(offering))
    }

    fn carries(&self, media: &Media) -> bool {
        // Gemini knows an uploaded file by its URI, so any other id is another provider's.
        !matches!(&media.source, Source::FileId(id) if !id.contains("://"))
    }

    fn count_request(&self, chat: Encoded, offering: &Offering) -> Option<Encoded> {
        let body = if is_vertex(offering) {
            only_members(chat.body, &["contents", "systemInstruction", "tools", "generationConfig"])?
        } else {
            let document = Document::parse_to_depth(chat.body, 1).ok()?;
            let mut edits = Edits::default();
            edits.set("model", resource(offering));
            let mut out = Writer::default();
            edits.write(document.root(), out.object().key("generateContentRequest"));
            out.end_object().take()
        };
        Some(Encoded { path: format!("/{}:countTokens", resource(offering)), body, ..chat })
    }

    fn read_count(&self, body: Node) -> Option<u64> {
        body.get("totalTokens").as_u64()
    }
}

/// The model's resource name. A client may choose the last part, which must stay one path segment.
pub(super) fn resource(offering: &Offering) -> String {
    let (collection, name) = match offering.api_name.split_once('/') {
        Some((collection @ ("models" | "tunedModels"), name)) => (collection, name),
        _ => ("models", offering.api_name.as_str()),
    };
    format!("{collection}/{}", utf8_percent_encode(name, MODEL_NAME))
}

pub(super) fn is_vertex(offering: &Offering) -> bool {
    offering.vendor.dialect.vertex == Some(true)
}
