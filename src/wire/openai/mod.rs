//! OpenAI Chat Completions, and the vendors that imitate it.

mod client_reply;
mod client_request;
mod forward;
mod messages;
mod reply;
mod request;
mod usage;

use std::rc::Rc;

pub(super) use client_reply::write_error;
pub(super) use client_request::{named_models, read_effort};
pub(super) use messages::is_document_url;
pub(super) use reply::stream_decoder;
pub(super) use request::is_strict_schema;
pub(super) use usage::read_cost;
pub use usage::read_usage;

use super::forward::Forwarding;
use super::{
    ClientCodec, ClientRequest, Encoded, Encoding, Head, ProviderCodec, Stamp, StreamDecoder, StreamEncoder,
    Translation, sse,
};
use crate::catalog::Offering;
use crate::chat::{Error, Media, Metering, Reply};
use crate::json::{Node, Problem, Writer};

const PATH: &str = "/chat/completions";

pub(super) struct ChatCompletions;

impl ProviderCodec for ChatCompletions {
    fn encode(&self, call: &Encoding) -> Result<Encoded, Error> {
        request::encode(call)
    }

    fn decode(&self, body: Node, offering: &Rc<Offering>) -> Result<Reply, Error> {
        reply::read_whole(body, offering)
    }

    fn stream_decoder(&self, offering: &Rc<Offering>) -> Box<dyn StreamDecoder> {
        stream_decoder(offering, true)
    }

    fn read_metering(&self, body: Node, offering: &Rc<Offering>) -> Metering {
        usage::read_metering(body, body.get("usage"), &offering.vendor.dialect)
    }

    fn carries(&self, media: &Media) -> bool {
        messages::carries(media)
    }
}

impl ClientCodec for ChatCompletions {
    fn read_head(&self, body: Node) -> Result<Head, Problem> {
        client_request::read_head(body)
    }

    fn translate(&self, body: Node) -> Result<Translation, Problem> {
        client_request::translate(body)
    }

    fn forward(&self, call: &Forwarding) -> Result<Encoded, Error> {
        Ok(forward::encode(call))
    }

    fn write_reply(&self, request: &ClientRequest, reply: &Reply, stamp: &Stamp) -> String {
        client_reply::write_reply(reply, stamp, &request.client_tools())
    }

    fn stream_encoder(&self, request: &ClientRequest, stamp: &Stamp) -> Box<dyn StreamEncoder> {
        Box::new(client_reply::Chunks::new(stamp, wants_usage(request), request.client_tools()))
    }

    fn write_error(&self, error: &Error, status: u16) -> String {
        write_error(error, status)
    }

    fn write_stream_error(&self, error: &Error, _events_before: usize, out: &mut Writer) {
        sse::end_event(out.literal("data: ").raw(&write_error(error, super::errors::stream_status(error))));
    }
}

/// Whether the client asked for the extra chunk that holds a stream's usage.
pub(super) fn wants_usage(request: &ClientRequest) -> bool {
    request.body().get("stream_options").get("include_usage").as_bool() == Some(true)
}
