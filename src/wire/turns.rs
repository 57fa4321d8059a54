//! A conversation as Anthropic, Gemini and Bedrock take it: instructions apart, then turns that alternate.

use super::Dropped;
use crate::chat::{Content, Conversation, Media, Part, Protocol, Role};
use crate::json::Text;

/// What `dropped` calls it when a system message cannot stay as it was.
pub const MOVED_SYSTEM: &str = "mid-conversation system message";

#[derive(Default)]
pub struct Turns<'a> {
    /// From every system message that was not kept in place.
    pub system: Vec<&'a Part>,
    pub turns: Vec<Turn<'a>>,
}

pub struct Turn<'a> {
    pub is_assistant: bool,
    pub results: Vec<ToolResult<'a>>,
    /// All but the tool results, which must come first.
    pub parts: Vec<&'a Part>,
    /// System messages kept in place, which can only follow a user's turn.
    pub instructions: Vec<&'a Part>,
}

pub struct ToolResult<'a> {
    pub part: &'a Part,
    pub id: &'a str,
    pub content: &'a [Part],
    pub is_error: bool,
}

impl<'a> Turns<'a> {
    /// Leaves out the parts that `sends` declines, so that no turn is empty.
    /// With `in_place`, only the system messages that open the conversation are taken out of it.
    pub fn of(conversation: &'a Conversation, in_place: bool, sends: &mut dyn FnMut(&Part) -> bool) -> Self {
        let mut all = Self::default();
        for message in &conversation.messages {
            for part in message.content.iter().filter(|part| sends(part)) {
                all.add(message.role, part, in_place);
            }
        }
        all
    }

    fn add(&mut self, role: Role, part: &'a Part, in_place: bool) {
        let is_result = matches!(part.content, Content::ToolResult { .. });
        let is_instruction = role == Role::System && part.as_text().is_some();
        if is_instruction && (!in_place || self.turns.is_empty()) {
            return self.system.push(part);
        }
        let is_assistant = role == Role::Assistant && !is_result;
        if self.turns.last().is_none_or(|last| last.is_assistant != is_assistant) {
            self.turns.push(Turn {
                is_assistant,
                results: Vec::new(),
                parts: Vec::new(),
                instructions: Vec::new(),
            });
        }
        let Some(turn) = self.turns.last_mut() else { return };
        match &part.content {
            Content::ToolResult { tool_call_id, content, is_error } => {
                turn.results.push(ToolResult { part, id: tool_call_id, content, is_error: *is_error });
            }
            _ if is_instruction => turn.instructions.push(part),
            _ => turn.parts.push(part),
        }
    }
}

/// Anthropic and Bedrock both reject blank text and unsigned reasoning.
pub fn suits_claude(part: &Part, protocol: Protocol, dropped: &mut Dropped) -> bool {
    match &part.content {
        Content::Text { text } => !is_blank(text),
        content if content.is_reasoning() => part.signature.is_some(),
        content => is_carried(content, protocol, dropped),
    }
}

/// Reports what none of the three has a place for: another protocol's block, and an image's detail.
pub fn is_carried(content: &Content, own: Protocol, dropped: &mut Dropped) -> bool {
    match content {
        Content::Native { protocol, .. } if *protocol != own => {
            dropped.foreign(*protocol);
            return false;
        }
        Content::Media(Media { detail: Some(detail), .. }) if detail != "auto" => dropped.add("detail"),
        _ => {}
    }
    true
}

pub fn is_blank(text: &Text) -> bool {
    // Nearly every text shows in its first letter that it need not be decoded.
    let first = text.escaped().chars().next();
    first.is_none_or(|first| first == '\\' || first.is_whitespace()) && text.decode().trim().is_empty()
}
