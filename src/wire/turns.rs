//! A conversation as Gemini and Bedrock take it: instructions apart, then turns that alternate.

use crate::chat::{Content, Conversation, Part, Role};

#[derive(Default)]
pub struct Turns<'a> {
    /// From every system message, wherever it stood.
    pub system: Vec<&'a Part>,
    pub turns: Vec<Turn<'a>>,
}

pub struct Turn<'a> {
    pub is_assistant: bool,
    pub results: Vec<ToolResult<'a>>,
    /// All but the tool results, which must come first.
    pub parts: Vec<&'a Part>,
}

pub struct ToolResult<'a> {
    pub part: &'a Part,
    pub id: &'a str,
    pub content: &'a [Part],
    pub is_error: bool,
}

impl<'a> Turns<'a> {
    /// Leaves out the parts that `sends` declines, so that no turn is empty.
    pub fn of(conversation: &'a Conversation, sends: &mut dyn FnMut(&Part) -> bool) -> Self {
        let mut all = Self::default();
        for message in &conversation.messages {
            for part in message.content.iter().filter(|part| sends(part)) {
                all.add(message.role, part);
            }
        }
        all
    }

    fn add(&mut self, role: Role, part: &'a Part) {
        let is_result = matches!(part.content, Content::ToolResult { .. });
        if role == Role::System && part.as_text().is_some() {
            return self.system.push(part);
        }
        let is_assistant = role == Role::Assistant && !is_result;
        if self.turns.last().is_none_or(|last| last.is_assistant != is_assistant) {
            self.turns.push(Turn { is_assistant, results: Vec::new(), parts: Vec::new() });
        }
        let Some(turn) = self.turns.last_mut() else { return };
        match &part.content {
            Content::ToolResult { tool_call_id, content, is_error } => {
                turn.results.push(ToolResult { part, id: tool_call_id, content, is_error: *is_error });
            }
            _ => turn.parts.push(part),
        }
    }
}
