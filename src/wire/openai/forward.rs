//! Passes a client's request to a provider of the same protocol.

use super::messages::{tool_id, write_document_url, write_thinking_part};
use super::{PATH, request};
use crate::catalog::{Dialect, ReasoningField};
use crate::chat::{Effort, Parameters, Signature};
use crate::json::{Kind, Node, Writer};
use crate::wire::forward::{Edits, Forwarding, Item};
use crate::wire::media::read_file_data;
use crate::wire::shared::filled;
use crate::wire::signatures::ReplayPolicy;
use crate::wire::{Dropped, Encoded};

pub fn encode(call: &Forwarding) -> Encoded {
    let Forwarding { request, offering, parameters, .. } = *call;
    let (body, sent, dialect) = (request.body(), &request.parameters, &offering.vendor.dialect);
    let (mut edits, mut dropped) = (call.edits(), Dropped::default());
    if sent != parameters {
        for ((key, sent), (_, wanted)) in
            request::plain_fields(sent).into_iter().zip(request::plain_fields(parameters))
        {
            edits.update(key, sent, wanted);
        }
        edit_nested_effort(body, sent, parameters, &mut edits);
    }
    edit_limit(call, &mut edits);
    if sent.response_format.is_none()
        && let Some(format) = request::response_format(parameters, call.schema)
    {
        edits.set("response_format", format);
    }
    if let (Some(Some(thinking)), false) = (&call.provider.thinking, body.get("thinking").is_set()) {
        edits.set("thinking", thinking);
    }
    if call.stream && !super::wants_usage(request) {
        let mut options = Edits::default();
        options.set("include_usage", true);
        edits.nest(body, "stream_options", &options);
    }
    edits.each(body, "messages", &mut |message| edit_message(message, dialect, call.replay));
    apply_dialect(body, dialect, &mut edits, &mut dropped);
    call.encoded(PATH, &edits, dropped)
}

/// A client that wrote its effort as `reasoning.effort` has it changed there.
fn edit_nested_effort(body: Node, sent: &Parameters, wanted: &Parameters, edits: &mut Edits) {
    if sent.effort != wanted.effort && body.get("reasoning").get("effort").is_set() {
        let mut reasoning = Edits::default();
        reasoning.update("effort", Some(""), wanted.effort_level().map(Effort::as_str));
        edits.nest(body, "reasoning", &reasoning);
        edits.remove("reasoning_effort");
    }
}

/// The client's spelling stays unless the vendor is known to want the other.
fn edit_limit(call: &Forwarding, edits: &mut Edits) {
    const KEYS: [&str; 2] = ["max_completion_tokens", "max_tokens"];
    let body = call.request.body();
    let used = || KEYS.into_iter().filter(|key| body.get(key).is_set());
    let vendors = request::limit_key(call.provider);
    let key = used().next().filter(|_| call.provider.legacy_max_tokens.is_none()).unwrap_or(vendors);
    let is_spelled_right = call.provider.legacy_max_tokens.is_none() || used().all(|used| used == key);
    if call.parameters.max_tokens != call.request.parameters.max_tokens || !is_spelled_right {
        KEYS.into_iter().for_each(|key| edits.remove(key));
        edits.update(key, None, call.parameters.max_tokens);
    }
}

fn apply_dialect<'a>(body: Node, dialect: &'a Dialect, edits: &mut Edits<'a>, dropped: &mut Dropped) {
    for key in dialect.omit.iter().flatten() {
        // A vendor that rejects `stream_options` reports usage unasked, so nothing is lost.
        if key == "stream_options" { edits.remove(key) } else { edits.drop_reported(body, key, dropped) }
    }
    for (from, to) in dialect.rename.iter().flatten() {
        if let Some(value) = edits.current(body, from) {
            edits.remove(from);
            edits.put(to, Some(value));
        }
    }
    if let Some(word) =
        dialect.required_tool_choice.as_ref().filter(|_| body.get("tool_choice").is("required"))
    {
        edits.set("tool_choice", word);
    }
}

const REASONING_KEYS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_details"];
const SIGNATURE_KEYS: [&str; 3] = ["extra_content", "thought_signature", "thoughtSignature"];

fn edit_message(message: Node, dialect: &Dialect, replay: &ReplayPolicy) -> Item {
    let mut edits = Edits::default();
    edit_id(message, "tool_call_id", dialect, &mut edits);
    if dialect.developer_role == Some(false) && message.get("role").is("developer") {
        edits.set("role", "system");
    }
    if dialect.document_urls == Some(true) {
        edits.each(message, "content", &mut edit_file);
    }
    // Most messages hold a role and content, and nothing that could need a change.
    if !message.members().all(|(key, _)| key.is("role") || key.is("content")) {
        remove_foreign_reasoning(message, dialect, replay, &mut edits);
        let has_calls = message.get("tool_calls").at(0).exists();
        let says_nothing =
            filled(message.get("content")).is_none() && message.get("content").kind() != Kind::Array;
        if !edits.is_empty() && says_nothing && !has_calls && message.get("role").is("assistant") {
            return Item::Remove;
        }
        if dialect.reasoning_field == Some(ReasoningField::Content) {
            move_reasoning_into_content(message, &mut edits);
        }
        edits.each(message, "tool_calls", &mut |call| edit_call(call, dialect, replay));
    }
    if dialect.reasoning_required == Some(true) && message.get("role").is("assistant") {
        let key = dialect.reasoning_field.unwrap_or_default().as_str();
        if edits.current(message, key).is_none_or(|value| value.raw() == "null") {
            edits.set(key, "");
        }
    }
    Item::edited(&edits, message)
}

fn remove_foreign_reasoning(message: Node, dialect: &Dialect, replay: &ReplayPolicy, edits: &mut Edits) {
    // Details in our format came from another protocol, as did the reasoning text beside them.
    let is_translated = message.get("reasoning_details").items().any(|detail| {
        let token = detail.get("signature").or(detail.get("data")).as_str();
        detail.get("format").is("fairlead") || token.is_some_and(|token| token.starts_with(Signature::SEAL))
    });
    let keeps_text =
        !is_translated && replay.keeps_unsigned() && dialect.reasoning_field != Some(ReasoningField::None);
    let keeps_tokens = !is_translated && replay.keeps_unsealed();
    for key in REASONING_KEYS.into_iter().chain(SIGNATURE_KEYS) {
        let keeps = if matches!(key, "reasoning_content" | "reasoning") { keeps_text } else { keeps_tokens };
        if !keeps && message.get(key).is_set() {
            edits.remove(key);
        }
    }
}

fn move_reasoning_into_content(message: Node, edits: &mut Edits) {
    let mut reasoning = None;
    for key in ["reasoning", "reasoning_content"] {
        if let Some(value) = edits.current(message, key) {
            reasoning = value.into_text().filter(|text| !text.is_empty()).or(reasoning);
            edits.remove(key);
        }
    }
    let Some(reasoning) = reasoning else { return };
    let content = message.get("content");
    let mut parts = Writer::default();
    write_thinking_part(&reasoning, parts.array());
    if let Some(text) = filled(content) {
        parts.object().field("type", "text").field("text", text).end_object();
    }
    for part in content.items() {
        parts.value(part);
    }
    edits.put("content", Some(parts.end_array().take_json()));
}

fn edit_file(part: Node) -> Item {
    let file = part.get("file");
    let Some(data) = filled(file.get("file_data")) else { return Item::Keep };
    let media = read_file_data(data, file.get("filename").as_str().as_deref());
    let mut out = Writer::default();
    write_document_url(&media, out.object());
    Item::Replace(out.end_object().take_json())
}

fn edit_call(call: Node, dialect: &Dialect, replay: &ReplayPolicy) -> Item {
    let mut edits = Edits::default();
    edit_id(call, "id", dialect, &mut edits);
    if !replay.keeps_unsealed() {
        SIGNATURE_KEYS.into_iter().filter(|key| call.get(key).exists()).for_each(|key| edits.remove(key));
    }
    Item::edited(&edits, call)
}

fn edit_id(object: Node, key: &'static str, dialect: &Dialect, edits: &mut Edits) {
    if dialect.short_tool_ids == Some(true)
        && let Some(id) = object.get(key).as_str()
    {
        edits.update(key, Some(&*id), Some(&*tool_id(&id, dialect)));
    }
}
