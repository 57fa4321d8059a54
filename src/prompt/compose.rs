//! Puts rendered text before the caller's conversation.

use crate::catalog::TemplateRole;
use crate::chat::{Error, Message, Role};

#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    /// None for a lone template, whose role is `templateRole`.
    pub role: Option<Role>,
    pub text: String,
}

pub fn compose(
    rendered: Vec<Rendered>,
    messages: &[Message],
    role: TemplateRole,
) -> Result<Vec<Message>, Error> {
    // A conversation that opens with a tool call goes on from a template that stood alone.
    let resumes =
        messages.first().is_some_and(|first| first.content.iter().any(|part| part.as_tool_call().is_some()));
    let role = role.before(if resumes { 0 } else { messages.len() });
    let lone_role = if role == TemplateRole::User { Role::User } else { Role::System };
    // Providers refuse a blank message.
    let sent = rendered.into_iter().filter(|part| role != TemplateRole::None && !part.text.trim().is_empty());
    let mut composed: Vec<_> =
        sent.map(|part| Message::text(part.role.unwrap_or(lone_role), part.text)).collect();
    composed.extend_from_slice(messages);
    if composed.is_empty() {
        return Err(Error::invalid(
            "there is nothing to send: give `messages`, or a template that renders text",
        ));
    }
    if composed.iter().all(|message| message.role == Role::System) {
        composed.push(Message::text(Role::User, "Follow the instructions above."));
    }
    Ok(composed)
}
