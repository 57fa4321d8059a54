//! What becomes of a client's provider-run tools at another provider. A web search becomes that
//! provider's own where it has one. Any other is left out, unless the model must use it.

use super::call::ChatCall;
use crate::chat::{Error, Protocol, ToolChoice};
use crate::wire::errors::uncarried;
use crate::wire::tools::ProviderTool;
use crate::wire::{Dropped, Translation};

/// The client's search, if this candidate can run it over `protocol`.
pub fn usable_search(call: &ChatCall, protocol: Protocol) -> Option<ProviderTool> {
    let translation = call.input.request()?.translation().ok()?;
    let conversation = &translation.conversation;
    let tool = translation.tools.offered_provider_tools().find(|tool| tool.search.is_some())?;
    // The price shows that the model searches at this vendor, and a search without one could not be charged.
    let is_priced = call.offering.price.as_ref().is_some_and(|price| price.search.is_some());
    let is_compatible = match (protocol, &conversation.tool_choice) {
        (_, Some(ToolChoice::None | ToolChoice::Name(_))) => false,
        (Protocol::Gemini, Some(ToolChoice::Required)) => false,
        (_, Some(ToolChoice::Required))
            if call.offering.capabilities.supports_forced_tools == Some(false) =>
        {
            false
        }
        // Beside functions, Gemini needs the steps of its search sent back, which no other protocol holds.
        (Protocol::Gemini, _) => conversation.tools.is_empty(),
        _ => conversation.tools.iter().all(|function| function.name != "web_search"),
    };
    (is_priced && is_compatible && tool.search.as_ref()?.suits(protocol)).then(|| tool.clone())
}

/// Reports each tool that is left out. Fails if the model had to use one of those.
pub fn settle(
    translation: &Translation,
    search: Option<&ProviderTool>,
    protocol: Protocol,
    dropped: &mut Dropped,
) -> Result<(), Error> {
    let conversation = &translation.conversation;
    let is_required = conversation.tool_choice == Some(ToolChoice::Required);
    let has_functions = !conversation.tools.is_empty();
    let offered = || translation.tools.offered_provider_tools();
    let unmet = match &translation.forced_provider_tool {
        // `required` singles the search out only when it is the one tool.
        Some(forced)
            if search.is_none_or(|search| search.name != *forced) || (is_required && has_functions) =>
        {
            Some(forced)
        }
        None if is_required && !has_functions && search.is_none() => offered().next().map(|tool| &tool.name),
        _ => None,
    };
    if let Some(name) = unmet {
        return Err(uncarried(&format!("forcing the provider's tool `{name}`"), protocol));
    }
    for tool in offered().filter(|tool| Some(*tool) != search) {
        dropped.add(&tool.name);
    }
    Ok(())
}

/// Whether a rejection, in lower case, is of the search.
pub fn rejects_search(message: &str) -> bool {
    ["web_search", "web search", "google_search", "googlesearch", "search grounding"]
        .iter()
        .any(|name| message.contains(name))
}
