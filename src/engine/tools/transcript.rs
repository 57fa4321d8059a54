//! The conversation as a tool loop extends it.

use std::rc::Rc;

use super::settle::Settled;
use crate::chat::{Content, Conversation, Message, Part, Role, ToolCall, ToolChoice};
use crate::json::Text;

pub(super) struct Transcript {
    conversation: Rc<Conversation>,
    /// How many of its messages were there before the loop.
    given: usize,
}

impl Transcript {
    pub fn new(conversation: Rc<Conversation>) -> Self {
        Self { given: conversation.messages.len(), conversation }
    }

    pub fn conversation(&self) -> Rc<Conversation> {
        self.conversation.clone()
    }

    /// The calls of the model's last turn that have no result yet.
    pub fn open_calls(&self) -> Vec<ToolCall> {
        let mut answered = Vec::new();
        for message in self.conversation.messages.iter().rev() {
            if message.role == Role::Assistant {
                let calls = message.content.iter().filter_map(Part::as_tool_call);
                return calls.filter(|call| !answered.contains(&&call.id)).cloned().collect();
            }
            for part in &message.content {
                let Content::ToolResult { tool_call_id, .. } = &part.content else { return Vec::new() };
                answered.push(tool_call_id);
            }
        }
        Vec::new()
    }

    pub fn add_reply(&mut self, reply: Option<Message>) {
        let Some(mut reply) = reply.filter(|reply| !reply.content.is_empty()) else { return };
        for part in &mut reply.content {
            // Providers refuse a past call whose arguments are not an object. Its result quotes them.
            if let Content::ToolCall(call) = &mut part.content
                && !call.arguments.raw().starts_with('{')
            {
                call.arguments = ToolCall::arguments_from(&Text::default());
            }
        }
        Rc::make_mut(&mut self.conversation).messages.push(reply);
    }

    pub fn add_results(&mut self, settled: &Settled) {
        if settled.results.is_empty() {
            return;
        }
        let conversation = Rc::make_mut(&mut self.conversation);
        let content = settled.results.iter().map(|answered| answered.part.clone()).collect();
        conversation.messages.push(Message { role: Role::Tool, content });
        // A model that must always call a tool could never answer.
        if settled.has_decided_any && conversation.tool_choice.as_ref().is_some_and(ToolChoice::is_forced) {
            conversation.tool_choice = None;
        }
    }

    pub fn into_added(self) -> Vec<Message> {
        self.conversation.messages.iter().skip(self.given).cloned().collect()
    }
}
