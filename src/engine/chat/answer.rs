//! Puts a reply into the run's result.

use std::rc::Rc;

use super::call::ChatOperation;
use crate::chat::{Message, Part, Reply, Role, ToolCall};
use crate::engine::run::Run;
use crate::engine::{Input, MalformedToolCall};
use crate::json::Json;
use crate::wire::{Notes, Stamp, ThinkingStatus};

/// Of a reply that is not whole, only text that the caller has already been sent is kept.
pub(super) fn present(run: &mut Run, operation: &ChatOperation, mut reply: Reply, is_whole: bool) {
    let result = &mut run.result;
    (result.value, result.message, result.malformed_tool_call) = (None, None, None);
    result.tool_calls.clear();
    (result.reply, result.logprobs) = (None, None);
    run.summary.repairs.clear();
    result.text = Part::join_text(if is_whole || run.summary.incomplete { &reply.parts } else { &[] });
    run.summary.stop_reason = is_whole.then(|| reply.finish.reason.clone());
    if !is_whole {
        return;
    }
    let requested = || run.summary.attempts.last().map(|attempt| attempt.api_name.clone());
    run.summary.reported_model = reply.model.clone().or_else(requested);
    result.logprobs = reply.logprobs.clone();
    result.validation_errors.clear();

    let calls = || reply.parts.iter().filter_map(Part::as_tool_call);
    if matches!(run.request.input, Input::Proxied(_)) {
        result.tool_calls = calls().cloned().collect();
    } else {
        let exposes =
            operation.prepared.as_ref().is_some_and(|prepared| prepared.exposes_malformed_arguments);
        result.malformed_tool_call = calls().find_map(|call| malformed(call, exposes));
        if run.summary.refused || result.malformed_tool_call.is_some() {
            reply.parts.retain(|part| part.as_tool_call().is_none());
        }
        result.tool_calls = reply.parts.iter().filter_map(Part::as_tool_call).cloned().collect();
        result.message = Some(Message { role: Role::Assistant, content: reply.parts.clone() });
    }
    result.reply = Some(reply);
}

fn malformed(call: &ToolCall, exposes_arguments: bool) -> Option<MalformedToolCall> {
    let raw = call.arguments.clone().into_text()?;
    let error =
        Json::parse(raw.decode()).err().map_or_else(|| "not an object".into(), |error| error.to_string());
    Some(MalformedToolCall {
        name: call.name.clone(),
        error,
        raw_arguments: exposes_arguments.then_some(raw),
    })
}

pub(super) fn note(run: &mut Run, notes: Notes) {
    run.result.temperature_dropped = notes.temperature_dropped;
    run.result.thinking_status = notes.thinking_status;
    run.result.thinking_applied = notes
        .thinking_status
        .filter(|status| *status != ThinkingStatus::Unknown)
        .map(|status| status == ThinkingStatus::Applied);
    if let Some(parameters) = run.record.parameters.as_mut().filter(|_| notes.temperature_dropped) {
        parameters.temperature = None;
    }
    add_dropped(run, &notes.dropped);
    notes.warnings.into_iter().for_each(|warning| run.warn(warning));
}

pub(super) fn add_dropped(run: &mut Run, names: &[String]) {
    for name in names {
        if !run.summary.dropped.contains(name) {
            run.summary.dropped.push(name.clone());
        }
    }
}

/// Writes a proxied request's reply. Where parsing changed the text, the client gets the value instead.
pub(super) fn write_for_client(run: &mut Run, operation: &mut ChatOperation, was_changed: bool) {
    let (stamp, result) = (stamp(run), &mut run.result);
    let (Input::Proxied(client), Some(reply)) = (&run.request.input, &mut result.reply) else { return };
    if let Some(value) = result.value.as_ref().filter(|_| was_changed) {
        reply.parts.retain(|part| part.as_text().is_none());
        reply.parts.push(Part::text(value.clone().into_text().unwrap_or_else(|| value.raw().into())));
    }
    if !client.stream {
        let forwarded = operation.forwarded_body.take().filter(|_| !was_changed);
        result.client_body = Some(forwarded.unwrap_or_else(|| Rc::new(client.write_reply(reply, &stamp))));
    }
}

pub(super) fn stamp(run: &Run) -> Stamp {
    let model = run.summary.model.clone().unwrap_or_default();
    Stamp { id: run.summary.id.clone(), model, now_ms: run.record.started_at }
}
