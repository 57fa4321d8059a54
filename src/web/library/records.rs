//! A result's records, without copying the conversation back to the caller who has just sent it.
//!
//! A handle into wasm would hold its memory until JavaScript's collector, which cannot see that
//! memory, happened to run. So the caller keeps its request's text, and rebuilds the rest on demand.

use std::rc::Rc;

use wasm_bindgen::prelude::*;

use crate::chat::{Conversation, Message};
use crate::engine::{Input, Request, RunResult};
use crate::json::{Document, Writer, encode};
use crate::record::RunRecord;

pub(super) fn given_conversation(request: &Request) -> Option<Rc<Conversation>> {
    match &request.input {
        Input::Chat { conversation, .. } if !conversation.messages.is_empty() => Some(conversation.clone()),
        _ => None,
    }
}

/// A list of `[record, shortened]`, the run's own first. A shortened record's messages go on with the
/// request's.
pub(super) fn write(result: &RunResult, given: Option<&Conversation>) -> String {
    let mut out = Writer::default();
    out.array();
    for record in std::iter::once(&result.record).chain(&result.child_records) {
        let shortened = given.and_then(|given| without(record, &given.messages));
        let record = shortened.as_ref().unwrap_or(record);
        out.array().raw(&encode(record)).value(shortened.is_some()).end_array();
    }
    out.end_array().take()
}

fn without(record: &RunRecord, given: &[Message]) -> Option<RunRecord> {
    let messages = record.content.messages.as_ref()?.messages.strip_suffix(given)?.to_vec();
    let mut shortened = record.clone();
    shortened.content.messages = Some(Rc::new(Conversation { messages, ..Conversation::default() }));
    Some(shortened)
}

/// A request's messages, in the form that records have them.
#[wasm_bindgen(js_name = messagesOf)]
pub fn messages_of(request: String) -> Result<String, JsError> {
    let read = || Message::read_list(Document::parse(request)?.root().get("messages"));
    let messages = read().map_err(|problem| JsError::new(&problem.to_string()))?;
    Ok(encode(&messages))
}

/// A result and its records with nothing filled in, for a call that a trap has ended.
#[wasm_bindgen(js_name = blankResult)]
pub fn blank_result() -> Vec<String> {
    let result = RunResult::default();
    vec![encode(&result), write(&result, None)]
}
