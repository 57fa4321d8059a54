//! Picks a call's protocol, and refuses what that protocol would answer differently.

use super::body::{SHARED_BY_OPENAI, is_openai};
use super::call::ChatCall;
use super::provider_tools;
use crate::catalog::{NeedsResponses, ThinkingMode};
use crate::chat::{
    Content, Conversation, Effort, Error, ErrorClass, Media, Part, Protocol, Role, Source, ToolChoice,
};
use crate::json::{Node, suggestion};
use crate::wire::errors::uncarried;
use crate::wire::turns::MOVED_SYSTEM;
use crate::wire::{ChatInput, ClientRequest, Dropped};

pub fn protocol(call: &ChatCall) -> Protocol {
    let (vendor, capabilities) = (&call.offering.vendor, &call.offering.capabilities);
    if vendor.protocol != Protocol::OpenAiChat || vendor.dialect.responses != Some(true) {
        return vendor.protocol;
    }
    let is_off = call.parameters.effort_level() == Some(Effort::None)
        || call.provider.thinking_mode == Some(Some(ThinkingMode::Off));
    let is_needed = match capabilities.needs_responses.unwrap_or(NeedsResponses::Never) {
        NeedsResponses::Never => false,
        NeedsResponses::ToolsWithReasoning => call.input.has_tools() && !is_off,
        NeedsResponses::Tools => call.input.has_tools(),
        NeedsResponses::Always => true,
    };
    let is_spoken = call.input.request().is_some_and(|request| request.protocol == Protocol::OpenAiResponses);
    // Only Responses has a search that the model may use or not.
    let searches = || {
        call.input.request().is_some_and(|request| request.protocol == Protocol::Anthropic)
            && provider_tools::usable_search(call, Protocol::OpenAiResponses).is_some()
    };
    if is_needed || is_spoken || searches() { Protocol::OpenAiResponses } else { Protocol::OpenAiChat }
}

/// Checks the input, and moves what a translated request says about thinking and output into `call`.
pub fn adopt_input(
    call: &mut ChatCall,
    protocol: Protocol,
    forwards: bool,
    dropped: &mut Dropped,
) -> Result<(), Error> {
    let conversation = match call.input.clone() {
        ChatInput::Proxied(request) if forwards => {
            if request.body().get("thinking").is_set() {
                call.provider.thinking = None;
                call.provider.thinking_mode = None;
            }
            return Ok(());
        }
        ChatInput::Proxied(request) => {
            adopt_translation(call, &request, protocol, dropped)?;
            request.conversation()?
        }
        ChatInput::Neutral(conversation) => conversation,
    };
    check_tool_choice(&conversation)?;
    drop_logprobs(call, dropped);
    let keeps_system_turns = is_openai(protocol)
        || (protocol == Protocol::Anthropic
            && call.offering.capabilities.supports_system_turns == Some(true));
    let is_system = || conversation.messages.iter().map(|message| message.role == Role::System);
    if !keeps_system_turns && is_system().skip_while(|opens| *opens).any(|is_system| is_system) {
        dropped.add(MOVED_SYSTEM);
    }
    if is_forced(&conversation) && call.offering.capabilities.supports_forced_tools == Some(false) {
        let message =
            format!("{} cannot be made to call a tool; set the tool choice to `auto`", call.offering.model);
        return Err(Error::new(ErrorClass::Model, message).with_code("unsupported_by_model"));
    }
    Ok(())
}

/// They stay in the provider's own form, which only a forwarded reply and a whole library result can hold.
fn drop_logprobs(call: &mut ChatCall, dropped: &mut Dropped) {
    if call.stream || call.input.request().is_some() {
        dropped.lacking(&call.parameters, &["logprobs", "top_logprobs"]);
        call.parameters.logprobs = None;
        call.parameters.top_logprobs = None;
    }
}

fn is_forced(conversation: &Conversation) -> bool {
    !conversation.tools.is_empty() && conversation.tool_choice.as_ref().is_some_and(ToolChoice::is_forced)
}

fn adopt_translation(
    call: &mut ChatCall,
    request: &ClientRequest,
    protocol: Protocol,
    dropped: &mut Dropped,
) -> Result<(), Error> {
    let translation = request.translation()?;
    let stays_at_openai = is_openai(request.protocol) && is_openai(protocol);
    if let Some(what) = &translation.uncarried {
        return Err(uncarried(what, protocol));
    }
    if !stays_at_openai
        && translation.conversation.messages.iter().any(|message| names_upload(&message.content))
    {
        return Err(uncarried("a file that was uploaded to another provider", protocol));
    }
    // Each protocol means something else by it, and OpenAI takes it only for stored replies.
    if !stays_at_openai && request.parameters.metadata.is_some() && call.parameters.metadata.take().is_some()
    {
        dropped.add("metadata");
    }

    let is_claude = call.offering.capabilities.thinking_types.is_some();
    let verbatim = request
        .body()
        .get("thinking")
        .if_set()
        .filter(|thinking| request.protocol == Protocol::Anthropic && takes_thinking(call, *thinking));
    // To an OpenAI client, asking for effort is asking for reasoning, which Claude needs turned on.
    let asks_effort = is_openai(request.protocol) && request.parameters.effort_level() >= Some(Effort::Low);
    let is_unset = call.provider.thinking_mode.is_none() && call.provider.thinking.is_none();
    let implied = (is_claude && asks_effort && is_unset).then_some(ThinkingMode::On);
    if let Some(mode) = translation.thinking.or(implied) {
        call.provider.thinking = verbatim.map(|thinking| thinking.as_json());
        call.provider.thinking_mode = verbatim.is_none().then_some(Some(mode));
    }
    let is_carried = |name: &str| {
        (verbatim.is_some() && name.starts_with("thinking."))
            || (stays_at_openai && SHARED_BY_OPENAI.contains(&name))
    };
    for name in translation.dropped.0.iter().filter(|name| !is_carried(name)) {
        dropped.add(name);
    }
    Ok(())
}

/// Whether the model takes an Anthropic client's `thinking` as it is spelled.
fn takes_thinking(call: &ChatCall, thinking: Node) -> bool {
    let mut kinds = call.offering.capabilities.thinking_types.iter().flatten();
    let budget = thinking.get("budget_tokens").as_u64();
    kinds.any(|kind| thinking.get("type").is(kind))
        && budget.zip(call.parameters.max_tokens).is_none_or(|(budget, limit)| budget < limit)
}

fn names_upload(parts: &[Part]) -> bool {
    parts.iter().any(|part| match &part.content {
        Content::Media(Media { source, .. }) => matches!(source, Source::FileId(_)),
        Content::ToolResult { content, .. } => names_upload(content),
        _ => false,
    })
}

fn check_tool_choice(conversation: &Conversation) -> Result<(), Error> {
    let Some(ToolChoice::Name(name)) = &conversation.tool_choice else { return Ok(()) };
    let mut names = conversation.tools.iter().map(|tool| tool.name.as_str());
    if name.trim().is_empty() {
        return Err(Error::invalid("the tool choice needs the name of a tool"));
    }
    let hint = || suggestion(name, conversation.tools.iter().map(|tool| tool.name.as_str()));
    if !conversation.tools.is_empty() && !names.any(|known| known == name) {
        return Err(Error::invalid(format!(
            "the tool choice names `{name}`, which is not among the tools{}",
            hint()
        )));
    }
    Ok(())
}
