//! Whether a request in the provider's own protocol can pass as it is.
//!
//! Coding agents use the newest features of the model that they were written for. An older model, or
//! another vendor's server, speaks the same protocol without them, and is sent a translation instead.

use super::call::ChatCall;
use crate::chat::Protocol;
use crate::json::Node;
use crate::wire::ClientRequest;

/// False where the catalog shows that the candidate would not take the request.
pub fn suits(call: &ChatCall, protocol: Protocol) -> bool {
    let Some(request) = call.input.request().filter(|request| request.protocol == protocol) else {
        return false;
    };
    // A fallback credit holds only for the body that was refused.
    if call.credit.refused().is_some() {
        return true;
    }
    let offering = &call.offering;
    let lacks_tools =
        offering.vendor.dialect.function_tools_only == Some(true) && has_extended_tools(request);
    let takes_turns = match protocol {
        Protocol::Anthropic => offering.capabilities.supports_system_turns,
        _ => offering.vendor.dialect.system_turns,
    };
    let lacks_turns = takes_turns == Some(false) && has_system_turns(request);
    !((lacks_tools || lacks_turns) && is_translatable(request))
}

/// Whether a rejection, in lower case, is of something that a translation would not send.
pub fn is_rejected(request: &ClientRequest, message: &str) -> bool {
    const OF_TOOLS: [&str; 13] = [
        "additional_tools",
        "namespace",
        "custom",
        "tool_search",
        "web_search",
        "agent_message",
        "defer_loading",
        "tool_reference",
        "tool_addition",
        "tool type",
        "type' of tool",
        "type of 'item'",
        "variant",
    ];
    /// Any other complaint about a provider's tool is of a mistake, which its client should hear of.
    const OF_SUPPORT: [&str; 6] =
        ["support", "not enabled", "expected tags", "invalid value", "variant", "'function'"];
    const OF_TURNS: [&str; 4] = ["\"system\"", "'system'", "system role", "system message"];
    let names = |words: &[&str]| words.iter().any(|word| message.contains(word));
    let is_of_turns =
        names(&OF_TURNS) || (message.starts_with("messages.") && names(&[".role", ".output_config"]));
    let is_of_tools = names(&OF_TOOLS)
        && (has_extended_tools(request) || (names(&OF_SUPPORT) && has_provider_tools(request)));
    let is_named = is_of_tools || (is_of_turns && has_system_turns(request));
    is_named && is_translatable(request)
}

fn has_extended_tools(request: &ClientRequest) -> bool {
    request.translation().is_ok_and(|translation| translation.tools.is_extended)
}

fn has_provider_tools(request: &ClientRequest) -> bool {
    request.translation().is_ok_and(|translation| !translation.tools.provider_tools.is_empty())
}

fn has_system_turns(request: &ClientRequest) -> bool {
    let roles = request.body().get("messages").items().map(|message| message.get("role"));
    let is_system = |role: Node| role.is("system") || role.is("developer");
    // Only Chat Completions opens its messages with the instructions.
    let mut later = roles.skip_while(|role| request.protocol == Protocol::OpenAiChat && is_system(*role));
    later.any(is_system)
}

pub fn is_translatable(request: &ClientRequest) -> bool {
    request.translation().is_ok_and(|translation| translation.uncarried.is_none())
}
