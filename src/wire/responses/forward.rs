//! Passes a client's request on to a provider that speaks Responses too.

use super::carrier::{self, Signs};
use super::request::format;
use super::{MISSING_PARAMETERS, OWN_ID, PATH};
use crate::chat::{Effort, Parameters};
use crate::json::Node;
use crate::wire::forward::{Edits, Forwarding, Item};
use crate::wire::signatures::ReplayPolicy;
use crate::wire::{Dropped, Encoded};

pub fn write(call: &Forwarding) -> Encoded {
    let body = call.request.body();
    let (sent, wanted) = (&call.request.parameters, call.parameters);
    let (mut edits, mut dropped) = (call.edits(), Dropped::default());
    edits.update("temperature", sent.temperature, wanted.temperature);
    edits.update("top_p", sent.top_p, wanted.top_p);
    edits.update("max_output_tokens", sent.max_tokens, wanted.max_tokens);
    edits.update("top_logprobs", sent.top_logprobs, wanted.top_logprobs);
    edits.update("metadata", sent.metadata.as_ref(), wanted.metadata.as_ref());

    let mut reasoning = Edits::default();
    let effort = |parameters: &Parameters| parameters.effort_level().map(Effort::as_str);
    reasoning.update("effort", effort(sent), effort(wanted));
    match &call.provider.thinking {
        Some(Some(thinking)) if !body.get("reasoning").is_set() => edits.set("reasoning", thinking),
        _ => edits.nest(body, "reasoning", &reasoning),
    }
    if !body.get("text").get("format").is_set() {
        let mut text = Edits::default();
        text.update("format", None, format(wanted, call.schema));
        edits.nest(body, "text", &text);
    }
    let mut lost_reasoning = false;
    edits.each(body, "input", &mut |item| edit_item(item, call.replay, &mut lost_reasoning));
    dropped.lacking(wanted, MISSING_PARAMETERS);
    call.encoded(PATH, &edits, dropped)
}

/// Takes out what this provider did not issue, and would reject.
fn edit_item(item: Node, replay: &ReplayPolicy, lost_reasoning: &mut bool) -> Item {
    let kind = item.get("type");
    let id = item.get("id");
    let is_ours = id.raw().contains(OWN_ID);
    let mut edits = Edits::default();
    if kind.is("reasoning") {
        let packed = item.get("encrypted_content");
        *lost_reasoning = match carrier::unpack(packed) {
            Some((Signs::Reasoning, signature)) if replay.accepts(&signature) => {
                if signature.issuer.is_some() {
                    edits.set("encrypted_content", signature.value);
                }
                false
            }
            Some(_) => true,
            None => is_ours || !replay.keeps_unsealed(),
        };
        if *lost_reasoning {
            return Item::Remove;
        }
    }
    // OpenAI demands the reasoning that went with any item whose id it recognizes.
    if *lost_reasoning && kind.is("web_search_call") {
        return Item::Remove;
    }
    let is_whole_without_id =
        ["message", "function_call", "custom_tool_call", "tool_search_call", "reasoning"]
            .iter()
            .any(|whole| kind.is(whole));
    if id.exists() && is_whole_without_id && (is_ours || *lost_reasoning) {
        edits.remove("id");
    }
    Item::edited(&edits, item)
}
