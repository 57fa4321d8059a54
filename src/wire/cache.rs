//! Cache markers, in Anthropic's form and in OpenAI's.

use super::families::Family;
use super::turns::is_blank;
use crate::catalog::Offering;
use crate::chat::{CacheTtl, Content, Conversation, Message, Part, Protocol, Role};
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

/// Whether `promptCaching: auto` marks this translated conversation. Claude caches only what is marked.
/// A write costs more than plain input, so a question that is unlikely to be continued is not marked.
pub fn needs_markers(conversation: &Conversation, offering: &Offering, protocol: Protocol) -> bool {
    let caches_on_request = match protocol {
        Protocol::Anthropic => true,
        Protocol::Bedrock => {
            Family::of(offering) == Family::Claude
                && offering.capabilities.supports_cache_breakpoints != Some(false)
        }
        _ => false,
    };
    let Conversation { messages, tools, .. } = conversation;
    // A last assistant message is only a prefill.
    let has_earlier_turns = messages.iter().rev().skip(1).any(|message| message.role == Role::Assistant);
    let has_markers = || {
        tools.iter().any(|tool| tool.cache.is_some())
            || messages.iter().any(|message| is_marked(&message.content))
    };
    caches_on_request && (has_earlier_turns || !tools.is_empty()) && !has_markers()
}

fn is_marked(parts: &[Part]) -> bool {
    parts.iter().any(|part| {
        part.cache.is_some()
            || matches!(&part.content, Content::ToolResult { content, .. } if is_marked(content))
    })
}

/// Marks the end of the instructions, of the previous request and of this one. The second is needed
/// because Claude looks back only 20 blocks from a marker, and one turn of parallel calls can be longer.
pub fn add_markers(conversation: &mut Conversation) {
    let opening = conversation.messages.iter().take_while(|message| message.role == Role::System).count();
    let (instructions, turns) = conversation.messages.split_at_mut(opening);
    if !mark_end(instructions.iter_mut())
        && let Some(tool) = conversation.tools.last_mut()
    {
        tool.cache = Some(CacheTtl::FiveMinutes);
    }
    let is_assistant = |message: &Message| message.role == Role::Assistant;
    let mut marked = 0;
    for request in turns.split_mut(is_assistant).rev() {
        // A later system message may be moved among the instructions, so it takes no marker.
        marked += usize::from(mark_end(request.iter_mut().filter(|message| message.role != Role::System)));
        if marked == 2 {
            break;
        }
    }
}

/// False if no part can take a marker.
fn mark_end<'a>(messages: impl DoubleEndedIterator<Item = &'a mut Message>) -> bool {
    let takes_marker = |part: &&mut Part| match &part.content {
        Content::Text { text } => !is_blank(text),
        content => matches!(content, Content::ToolResult { .. } | Content::Media(_)),
    };
    let Some(last) = messages.flat_map(|message| &mut message.content).rfind(takes_marker) else {
        return false;
    };
    last.cache = Some(CacheTtl::FiveMinutes);
    true
}
