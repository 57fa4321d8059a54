//! Cache markers, in Anthropic's form and in OpenAI's.

use crate::chat::CacheTtl;
use crate::json::{Node, Writer};

/// Of OpenAI's two lifetimes, 30 minutes and 12 hours, the one that covers an hour.
const LONG_BREAKPOINT: &str = "12h";

/// Reads Anthropic's cache marker, which clients also send in OpenAI's protocol.
pub fn read_cache_control(marker: Node) -> Option<CacheTtl> {
    read(marker, CacheTtl::OneHour.as_str())
}

pub fn write_cache_control(ttl: CacheTtl, out: &mut Writer) {
    out.key("cache_control").object().field("type", "ephemeral");
    out.optional("ttl", (ttl == CacheTtl::OneHour).then_some(ttl.as_str())).end_object();
}

pub fn read_breakpoint(part: Node) -> Option<CacheTtl> {
    read(part.get("prompt_cache_breakpoint"), LONG_BREAKPOINT)
}

pub fn write_breakpoint(ttl: CacheTtl, out: &mut Writer) {
    out.key("prompt_cache_breakpoint").object().field("mode", "explicit");
    out.optional("ttl", (ttl == CacheTtl::OneHour).then_some(LONG_BREAKPOINT)).end_object();
}

fn read(marker: Node, long: &str) -> Option<CacheTtl> {
    marker
        .if_set()
        .map(|marker| if marker.get("ttl").is(long) { CacheTtl::OneHour } else { CacheTtl::FiveMinutes })
}
