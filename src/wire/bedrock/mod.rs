//! Amazon Bedrock's Converse API.

mod config;
mod frames;
mod messages;
mod reply;
mod stream;

use std::rc::Rc;

use percent_encoding::utf8_percent_encode;

use super::auth::URI_COMPONENT;
use super::forward::only_members;
use super::shared::request_capacity;
use super::{Dropped, Encoded, Encoding, ProviderCodec, StreamDecoder};
use crate::catalog::Offering;
use crate::chat::{CacheTtl, Conversation, Error, Media, Metering, Reply, ToolChoice};
use crate::json::{Document, Node, Writer};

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

    fn decode(&self, body: &Document, offering: &Rc<Offering>) -> Result<Reply, Error> {
        reply::read_whole(body.root(), offering)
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
        let document = Document::parse_to_depth(chat.body, 1).ok()?;
        let counted = only_members(
            document.root(),
            &["messages", "system", "toolConfig", "additionalModelRequestFields"],
        );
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

/// Converse is one format, but each maker's models take different parts of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Claude,
    Nova,
    GptOss,
    OpenAi,
    Mistral,
    Other,
}

impl Family {
    /// An inference profile's ARN names no model, so the catalog's name counts too.
    fn of(offering: &Offering) -> Self {
        let marks = [
            ("claude", Self::Claude),
            ("nova-", Self::Nova),
            ("gpt-oss", Self::GptOss),
            ("gpt-", Self::OpenAi),
            ("mistral", Self::Mistral),
        ];
        let named =
            |name: &String| marks.iter().find(|(mark, _)| name.contains(mark)).map(|(_, family)| *family);
        named(&offering.api_name).or_else(|| named(&offering.model)).unwrap_or(Self::Other)
    }

    /// The others reject a request that has a cache point or a tool result's status.
    fn takes_markers(self) -> bool {
        matches!(self, Self::Claude | Self::Nova)
    }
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
