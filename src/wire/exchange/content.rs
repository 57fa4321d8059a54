//! Rewrites the tools and messages that a model would reject as they are.

use std::rc::Rc;

use super::body::is_openai;
use crate::catalog::Offering;
use crate::chat::{Content, Conversation, Message, Part, Protocol, Role};
use crate::wire::Dropped;
use crate::wire::schema::with_plain_root;
use crate::wire::shared::TOOL_FAILED;
use crate::wire::turns::{MOVED_SYSTEM, is_blank};

/// What a model does not take, by its capabilities or by its own word.
pub struct ContentRules {
    protocol: Protocol,
    lacks_strict_tools: bool,
    /// For OpenAI's protocols. The other codecs move such messages themselves.
    lacks_system_turns: bool,
    is_claude_with_system_turns: bool,
}

impl ContentRules {
    pub fn of(offering: &Offering, protocol: Protocol) -> Self {
        let capabilities = &offering.capabilities;
        Self {
            protocol,
            lacks_strict_tools: capabilities
                .supports_strict_tools
                .or(capabilities.supports_structured_output)
                == Some(false),
            lacks_system_turns: is_openai(protocol) && offering.vendor.dialect.system_turns == Some(false),
            is_claude_with_system_turns: protocol == Protocol::Anthropic
                && capabilities.supports_system_turns == Some(true),
        }
    }

    /// Whether a rejection, in lower case, is of something in `conversation` that is rewritten from now on.
    pub fn learn(&mut self, message: &str, conversation: &Conversation) -> bool {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let blames_tools = says(&["invalid schema for function", "too complex", "grammar"])
            || (says(&["strict"]) && says(&["tool", "function"]));
        if blames_tools
            && !self.lacks_strict_tools
            && conversation.tools.iter().any(|tool| tool.strict == Some(true))
        {
            self.lacks_strict_tools = true;
            return true;
        }
        let blames_turns =
            says(&["system message", "role 'system'", "got system"]) && is_openai(self.protocol);
        if blames_turns && !self.lacks_system_turns && conversation.messages.iter().skip(1).any(is_system) {
            self.lacks_system_turns = true;
            return true;
        }
        false
    }

    /// Moving a later system message to the start would change the prefix that an agent's turns have cached,
    /// so where the model takes none in place, it stays there as the user's.
    pub fn keep_prefix(&self, conversation: &mut Rc<Conversation>, dropped: &mut Dropped) {
        let messages = &conversation.messages;
        let opening = messages.iter().take_while(|message| message.role != Role::Assistant).count();
        if self.takes_system_turns()
            || conversation.tools.is_empty()
            || !messages.iter().skip(opening).any(is_system)
        {
            return;
        }
        dropped.add(MOVED_SYSTEM);
        for message in Rc::make_mut(conversation).messages.iter_mut().skip(opening) {
            if is_system(message) {
                message.role = Role::User;
            }
        }
    }

    fn takes_system_turns(&self) -> bool {
        if is_openai(self.protocol) { !self.lacks_system_turns } else { self.is_claude_with_system_turns }
    }

    /// Copies the conversation only if it must change.
    pub fn apply(&self, conversation: &mut Rc<Conversation>, dropped: &mut Dropped) {
        for at in 0..conversation.tools.len() {
            let Some(tool) = conversation.tools.get(at) else { break };
            let plain = tool.parameters.as_ref().and_then(with_plain_root);
            let loses_strict = tool.strict == Some(true) && (self.lacks_strict_tools || plain.is_some());
            if (plain.is_some() || loses_strict)
                && let Some(tool) = Rc::make_mut(conversation).tools.get_mut(at)
            {
                tool.parameters = plain.or(tool.parameters.take());
                if loses_strict {
                    tool.strict = None;
                    dropped.add("tools[].strict");
                }
            }
        }
        let is_claudes = matches!(self.protocol, Protocol::Anthropic | Protocol::Bedrock);
        if is_claudes && conversation.messages.iter().flat_map(|message| &message.content).any(is_unfit_error)
        {
            for message in &mut Rc::make_mut(conversation).messages {
                mend_errors(message);
            }
        }
        if self.lacks_system_turns && conversation.messages.iter().skip(1).any(is_system) {
            if conversation.messages.iter().skip_while(|message| is_system(message)).any(is_system) {
                dropped.add(MOVED_SYSTEM);
            }
            let messages = &mut Rc::make_mut(conversation).messages;
            let instructions = messages.extract_if(.., |message| is_system(message));
            let content = instructions.flat_map(|message| message.content).collect();
            messages.insert(0, Message { role: Role::System, content });
        }
    }
}

fn is_system(message: &Message) -> bool {
    message.role == Role::System
}

/// Claude takes a failed tool's result only as text that is not blank.
fn is_unfit_error(part: &Part) -> bool {
    let Content::ToolResult { content, is_error: true, .. } = &part.content else { return false };
    says_nothing(content) || content.iter().any(|inner| inner.as_text().is_none())
}

fn says_nothing(parts: &[Part]) -> bool {
    parts.iter().filter_map(Part::as_text).all(is_blank)
}

/// What an error held besides text follows the results instead.
fn mend_errors(message: &mut Message) {
    let mut moved = Vec::new();
    for part in &mut message.content {
        if let Content::ToolResult { content, is_error: true, .. } = &mut part.content {
            moved.extend(content.extract_if(.., |inner| inner.as_text().is_none()));
            if says_nothing(content) {
                *content = vec![Part::text(TOOL_FAILED)];
            }
        }
    }
    message.content.extend(moved);
}
