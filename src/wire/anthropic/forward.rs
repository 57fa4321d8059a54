//! Passes a client's request to a provider of the same protocol.

use super::client_request::effort_of;
use super::request::{self, LEAST_THINKING_BUDGET, VERSION, VERSION_HEADER};
use super::{ATTACHED, PATH};
use crate::catalog::{ProviderSettings, ThinkingMode};
use crate::chat::{Conversation, Effort, ToolChoice};
use crate::json::{Node, Writer};
use crate::wire::forward::{Edits, Forwarding, Item, edit_list};
use crate::wire::shared::{TOOL_FAILED, default_max_tokens, given, has_portable_alphabet, portable_tool_id};
use crate::wire::signatures::ReplayPolicy;
use crate::wire::{Dropped, Encoded, Encoding, billing_line};

pub fn encode(call: &Forwarding) -> Encoded {
    let Forwarding { request, offering, parameters, .. } = *call;
    let (body, sent) = (request.body(), &request.parameters);
    let max_tokens = parameters.max_tokens.unwrap_or_else(|| default_max_tokens(offering));
    let (mut edits, mut config, mut dropped) = (call.edits(), Edits::default(), Dropped::default());
    edits.update("max_tokens", sent.max_tokens, Some(max_tokens));

    edits.update("stop_sequences", sent.stops(), parameters.stops());
    if sent.metadata.is_none() {
        edits.update("metadata", None, request::metadata(parameters, &mut dropped));
    }
    let version = edit_sampling(call, &mut edits, &mut dropped);
    billing_line::edit_system(body, &offering.vendor, &mut edits, &mut dropped);
    edit_thinking(call, max_tokens, &mut edits, &mut dropped);
    request::report_unsupported(parameters, &mut dropped);

    let ceiling = (sent.effort != parameters.effort).then(|| request::effort(parameters));
    if let Some(ceiling) = ceiling {
        let own = effort_of(body).ok().flatten();
        let wanted = if own.is_some() { own.min(ceiling) } else { ceiling };
        config.update("effort", own.map(Effort::as_str), wanted.map(Effort::as_str));
    }
    if sent.response_format.is_none() {
        config.update("format", None, request::output_format(parameters, call.schema, &mut dropped));
    }
    edits.nest(body, "output_config", &config);
    edits.each(body, "messages", &mut |message| edit_message(message, call.replay, ceiling));
    let mut encoded = call.encoded(PATH, &edits, dropped);
    encoded.headers.extend(version.map(|version| (VERSION_HEADER, version.into())));
    encoded
}

/// The client's version stands, so a route's sampling parameters are left out where it rejects them.
/// Returns the version to send for a client that named none.
fn edit_sampling(call: &Forwarding, edits: &mut Edits, dropped: &mut Dropped) -> Option<&'static str> {
    let (body, sent, wanted) = (call.request.body(), &call.request.parameters, call.parameters);
    edits.update("temperature", sent.temperature, wanted.temperature);
    edits.update("top_p", sent.top_p, wanted.top_p);
    edits.update("top_k", sent.top_k, wanted.top_k);
    let Some((_, version)) = call.request.headers.iter().find(|(name, _)| *name == VERSION_HEADER) else {
        return Some(request::version_for(wanted));
    };
    if version.as_str() >= VERSION {
        for key in ["temperature", "top_p", "top_k"].into_iter().filter(|key| !body.get(key).is_set()) {
            edits.drop_reported(body, key, dropped);
        }
    }
    None
}

/// The client's `thinking` stands, unless the model that the route chose is known to spell it differently.
fn edit_thinking(call: &Forwarding, max_tokens: u64, edits: &mut Edits, dropped: &mut Dropped) {
    let body = call.request.body();
    let (own, types) = (body.get("thinking"), &call.offering.capabilities.thinking_types);
    let kind = own.get("type");
    let fits = types.as_ref().is_none_or(|types| types.iter().any(|known| kind.is(known)));
    let is_plain = ["enabled", "adaptive", "disabled", "between_tools"].iter().any(|known| kind.is(known));
    let is_over_limit = call.request.parameters.max_tokens != Some(max_tokens)
        && own
            .get("budget_tokens")
            .as_u64()
            .is_some_and(|budget| budget >= max_tokens.max(LEAST_THINKING_BUDGET));
    if own.is_set() && (fits || !is_plain) && !is_over_limit {
        return;
    }
    let is_off = kind.is("disabled") || kind.is("between_tools");
    let mode = Some(Some(if is_off { ThinkingMode::Off } else { ThinkingMode::On }));
    let respelled = ProviderSettings { thinking_mode: mode, ..ProviderSettings::default() };
    let provider = if own.is_set() { &respelled } else { call.provider };
    let Forwarding { offering, parameters, stream, .. } = *call;
    let forces_tool = ["any", "tool"].iter().any(|kind| body.get("tool_choice").get("type").is(kind));
    let conversation =
        &Conversation { tool_choice: forces_tool.then_some(ToolChoice::Required), ..Conversation::default() };
    let asked =
        Encoding { offering, conversation, web_search: None, parameters, provider, schema: None, stream };
    let wanted = request::thinking_field(&asked, max_tokens, dropped);
    if own.is_set() {
        dropped.add("thinking.type");
    }
    edits.update("thinking", given(own), wanted);
}

/// `ceiling` is set when the effort granted is not the one asked for.
fn edit_message(message: Node, replay: &ReplayPolicy, ceiling: Option<Option<Effort>>) -> Item {
    let mut edits = Edits::default();
    if let Some(content) = edit_list(message.get("content"), &mut |block| edit_block(block, replay)) {
        if content.raw() == "[]" {
            return Item::Remove;
        }
        edits.put("content", Some(content));
    }
    if let Some(ceiling) = ceiling {
        let (mut config, own) = (Edits::default(), effort_of(message).ok().flatten());
        config.update("effort", own.map(Effort::as_str), own.min(ceiling).map(Effort::as_str));
        edits.nest(message, "output_config", &config);
    }
    Item::edited(&edits, message)
}

fn edit_block(block: Node, replay: &ReplayPolicy) -> Item {
    let mut edits = Edits::default();
    match block.get("type").as_str().as_deref() {
        Some(kind @ ("thinking" | "redacted_thinking")) => {
            let key = if kind == "thinking" { "signature" } else { "data" };
            let sent = block.get(key);
            let is_attachment = sent.as_str().is_some_and(|data| data.starts_with(ATTACHED));
            let Some(token) = replay.admit(sent).filter(|_| !is_attachment) else { return Item::Remove };
            if sent.is_set() && token.as_json().raw() != sent.raw() {
                edits.set(key, token);
            }
        }
        // An id that another protocol's model issued may hold characters that this one rejects.
        Some(kind @ ("tool_use" | "tool_result")) => {
            let key = if kind == "tool_use" { "id" } else { "tool_use_id" };

            if let Some(id) = block.get(key).as_str().filter(|id| !has_portable_alphabet(id)) {
                edits.set(key, &*portable_tool_id(&id));
            }
            if block.get("is_error").as_bool() == Some(true) {
                edit_error(block.get("content"), &mut edits);
            }
        }
        _ => {}
    }
    Item::edited(&edits, block)
}

/// Claude takes a failed tool's result only as text that is not blank.
fn edit_error(content: Node, edits: &mut Edits) {
    let is_blank = |text: Node| text.as_str().is_none_or(|text| text.trim().is_empty());
    if content.items().any(|block| !block.get("type").is("text")) {
        // The words then say what the flag cannot.
        let mut blocks = Writer::default();
        blocks.array().object().field("type", "text").field("text", TOOL_FAILED).end_object();
        for block in content.items() {
            blocks.value(block);
        }
        edits.put("content", Some(blocks.end_array().take_json()));
        edits.remove("is_error");
    } else if is_blank(content) && content.items().all(|block| is_blank(block.get("text"))) {
        edits.set("content", TOOL_FAILED);
    }
}
