//! OpenAI's Responses API, toward providers and toward clients.

mod carrier;
mod forward;
mod input;
mod items;
mod output;
mod reply;
mod request;
mod translate;

use std::rc::Rc;

use super::forward::{Forwarding, only_members};
use super::{
    ClientCodec, ClientRequest, Encoded, Encoding, Head, ProviderCodec, Stamp, StreamDecoder, StreamEncoder,
    Translation, openai, sse,
};
use crate::catalog::Offering;
use crate::chat::{Error, Media, Metering, Reply};
use crate::json::{Node, Problem, Writer};

const PATH: &str = "/responses";
const MISSING_PARAMETERS: &[&str] =
    &["top_k", "min_p", "frequency_penalty", "presence_penalty", "seed", "stop"];
/// Marks the ids of items that we made up, which no provider knows.
const OWN_ID: &str = "_fl_";
/// Stands between the parts of a reasoning summary.
const SUMMARY_BREAK: &str = "\n\n";

pub struct Responses;

impl ProviderCodec for Responses {
    fn encode(&self, call: &Encoding) -> Result<Encoded, Error> {
        request::write(call)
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
        input::media_fields(media).is_some()
    }

    fn count_request(&self, chat: Encoded, _offering: &Offering) -> Option<Encoded> {
        const COUNTED: &[&str] = &[
            "model",
            "input",
            "instructions",
            "conversation",
            "previous_response_id",
            "tools",
            "tool_choice",
            "parallel_tool_calls",
            "reasoning",
            "text",
            "truncation",
        ];
        let body = only_members(chat.body, COUNTED)?;
        Some(Encoded { path: format!("{PATH}/input_tokens"), body, ..chat })
    }

    fn read_count(&self, body: Node) -> Option<u64> {
        body.get("input_tokens").as_u64()
    }
}

impl ClientCodec for Responses {
    fn read_head(&self, body: Node) -> Result<Head, Problem> {
        translate::read_head(body)
    }

    fn translate(&self, body: Node) -> Result<Translation, Problem> {
        translate::read(body)
    }

    fn forward(&self, call: &Forwarding) -> Result<Encoded, Error> {
        Ok(forward::write(call))
    }

    fn write_reply(&self, request: &ClientRequest, reply: &Reply, stamp: &Stamp) -> String {
        output::write_whole(request, reply, stamp)
    }

    fn stream_encoder(&self, request: &ClientRequest, stamp: &Stamp) -> Box<dyn StreamEncoder> {
        Box::new(output::Output::new(request, stamp, true))
    }

    fn write_error(&self, error: &Error, status: u16) -> String {
        openai::write_error(error, status)
    }

    /// The event is documented flat, but OpenAI's SDKs raise only what is nested under `error`.
    fn write_stream_error(&self, error: &Error, events_before: usize, out: &mut Writer) {
        let code = error.code.as_deref().unwrap_or(error.class.as_str());
        sse::event(out, "error").object().field("type", "error").field("code", code);
        out.field("message", &error.message).key("param").raw("null").field("sequence_number", events_before);
        out.key("error").object().field("type", "server_error").field("code", code);
        out.field("message", &error.message).key("param").raw("null").end_object().end_object();
        sse::end_event(out);
    }
}
