//! Amazon Bedrock's Converse API.

mod config;
mod frames;
mod messages;
mod reply;
mod stream;

use std::rc::Rc;

use percent_encoding::utf8_percent_encode;

use super::auth::URI_COMPONENT;
use super::families::Family;
use super::forward::only_members;
use super::input::request_capacity;
use super::{Dropped, Encoded, Encoding, ProviderCodec, StreamDecoder};
use crate::catalog::Offering;
use crate::chat::{CacheTtl, Conversation, Error, Media, Metering, Reply, ToolChoice};
use crate::json::{Node, Writer};

pub struct Bedrock;

impl ProviderCodec for Bedrock {
    fn encode(&self, call: &Encoding) -> Result<Encoded, Error> {
        let mut out = Writer::with_capacity(request_capacity(call.conversation));
        let mut dropped = Dropped::default();
        let family = Family::of(call.offering);
        out.object();
        messages::write(call.conversation, family, &mut out, &mut dropped)?;
        config::write(call, family, &mut out, &mut dropped);
        Ok(Encoded {
            path: path(call.offering, if call.stream { "converse-stream" } else { "converse" }),
            body: out.end_object().take(),
            dropped: dropped.0,
            ..Encoded::default()
        })
    }

    fn decode(&self, body: Node, offering: &Rc<Offering>) -> Result<Reply, Error> {
        reply::read_whole(body, offering)
    }

    fn read_metering(&self, body: Node, _offering: &Rc<Offering>) -> Metering {
        reply::read_metering(body)
    }

    fn stream_decoder(&self, offering: &Rc<Offering>) -> Box<dyn StreamDecoder> {
        Box::new(stream::Decoder::new(offering))
    }

    fn carries(&self, media: &Media) -> bool {
        messages::media_format(media).is_some()
    }

    fn count_request(&self, chat: Encoded, offering: &Offering) -> Option<Encoded> {
        let counted =
            only_members(chat.body, &["messages", "system", "toolConfig", "additionalModelRequestFields"])?;
        let body = [r#"{"input":{"converse":"#, &counted, "}}"].concat();
        Some(Encoded { path: path(offering, "count-tokens"), body, ..chat })
    }

    fn read_count(&self, body: Node) -> Option<u64> {
        body.get("inputTokens").as_u64()
    }
}

fn path(offering: &Offering, operation: &str) -> String {
    format!("/model/{}/{operation}", utf8_percent_encode(&offering.api_name, URI_COMPONENT))
}

/// Converse cannot forbid the tools that it is given, so none are sent then.
fn offers_tools(conversation: &Conversation) -> bool {
    !conversation.tools.is_empty() && conversation.tool_choice != Some(ToolChoice::None)
}

fn write_cache_point(cache: Option<CacheTtl>, is_taken: bool, out: &mut Writer, dropped: &mut Dropped) {
    match cache {
        None => {}
        Some(_) if !is_taken => dropped.add("cache"),
        Some(ttl) => {
            out.object().key("cachePoint").object().field("type", "default");
            out.optional("ttl", (ttl == CacheTtl::OneHour).then_some(ttl.as_str())).end_object().end_object();
        }
    }
}
