//! Anthropic Messages.

mod client_reply;
mod client_request;
mod forward;
mod messages;
mod reply;
mod request;
mod stream;

use std::borrow::Cow;
use std::rc::Rc;

pub use messages::carries;
pub use request::{claude_format, report_unsupported, thinking_field, tool_schema};

use super::forward::{Forwarding, only_members};
use super::{
    ClientCodec, ClientRequest, Encoded, Encoding, Head, ProviderCodec, Stamp, StreamDecoder, StreamEncoder,
    Translation, errors, sse,
};
use crate::catalog::Offering;
use crate::chat::{Error, ErrorClass, Finish, Media, Metering, Reply};
use crate::json::{Node, Problem, Writer};

const PATH: &str = "/messages";
/// Starts the data of a `redacted_thinking` block that only carries the signature of the block before it.
const ATTACHED: &str = "fl1-attached~";

pub struct Messages;

impl ProviderCodec for Messages {
    fn encode(&self, call: &Encoding) -> Result<Encoded, Error> {
        request::encode(call)
    }

    fn decode(&self, body: Node, offering: &Rc<Offering>) -> Result<Reply, Error> {
        reply::read_whole(body, offering)
    }

    fn stream_decoder(&self, offering: &Rc<Offering>) -> Box<dyn StreamDecoder> {
        sse::decoder(stream::Reader::new(offering))
    }

    fn read_metering(&self, body: Node, _offering: &Rc<Offering>) -> Metering {
        reply::Meter::default().read(body.get("usage"), Some(&Finish::default()))
    }

    fn carries(&self, media: &Media) -> bool {
        messages::carries(media)
    }

    fn count_request(&self, chat: Encoded, _offering: &Offering) -> Option<Encoded> {
        const COUNTED: &[&str] = &[
            "model",
            "messages",
            "system",
            "tools",
            "tool_choice",
            "thinking",
            "output_config",
            "output_format",
            "cache_control",
            "compaction",
            "context_management",
            "mcp_servers",
            "speed",
        ];
        let body = only_members(chat.body, COUNTED)?;
        Some(Encoded { path: format!("{PATH}/count_tokens"), body, ..chat })
    }

    fn read_count(&self, body: Node) -> Option<u64> {
        body.get("input_tokens").as_u64()
    }
}

impl ClientCodec for Messages {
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
        Box::new(client_reply::Events::new(stamp, request.client_tools()))
    }

    fn write_error(&self, error: &Error, status: u16) -> String {
        let mut out = Writer::default();
        out.object().field("type", "error").key("error").object().field("type", errors::error_type(status));
        out.field("message", &*client_message(error)).optional("code", error.code.as_ref());
        out.field("class", error.class.as_str()).end_object().end_object().take()
    }

    fn write_stream_error(&self, error: &Error, _events_before: usize, out: &mut Writer) {
        sse::end_event(sse::event(out, "error").raw(&self.write_error(error, errors::stream_status(error))));
    }
}

/// Anthropic has no code for a full context, so clients such as Claude Code compact on its wording.
fn client_message(error: &Error) -> Cow<'_, str> {
    const TOO_LONG: &str = "prompt is too long";
    if error.class == ErrorClass::ContextLength && !error.message.contains(TOO_LONG) {
        format!("{TOO_LONG}: {}", error.message).into()
    } else {
        error.message.as_str().into()
    }
}
