//! Reads a provider's replies. A whole one is read as a stream that says only how it ended.

use std::rc::Rc;

use super::SUMMARY_BREAK;
use crate::catalog::Offering;
use crate::chat::{Content, Delta, Error, Finish, Metering, Protocol, Reply, ReplyBuilder, StopReason};
use crate::json::{Kind, Node, Text, TextBuilder};
use crate::wire::DeltaSink;
use crate::wire::errors::{check_call_count, cut_stream, error_within, malformed};
use crate::wire::openai::read_usage;
use crate::wire::shared::filled;
use crate::wire::signatures::{issue, sign_thought};
use crate::wire::sse::{EventReader, Flow, only_text};

const LONGEST_EXPLANATION: usize = 4096;

pub fn read_whole(response: Node, offering: &Rc<Offering>) -> Result<Reply, Error> {
    if response.get("output").kind() != Kind::Array {
        return Err(malformed("a reply without `output`"));
    }
    let mut builder = ReplyBuilder::default();
    builder.push(start(response));
    Reader::new(offering).conclude(response, &mut builder)?;
    let parts = response.get("output").items().flat_map(|item| item.get("content").items());
    let logprobs = parts.map(|part| part.get("logprobs")).find(|logprobs| logprobs.at(0).exists());
    Ok(Reply { logprobs: logprobs.and_then(Node::as_json), ..builder.finish() })
}

/// A reasoning item's text: the reasoning itself, which servers of open models show, else its summary.
pub fn reasoning_text(item: Node) -> Text {
    let parts = item.get("content");
    let parts = if parts.at(0).exists() { parts } else { item.get("summary") };
    let mut joined = TextBuilder::default();
    for text in parts.items().filter_map(|part| filled(part.get("text"))) {
        if !joined.is_empty() {
            joined.push_str(SUMMARY_BREAK);
        }
        joined.push(&text);
    }
    joined.finish()
}

fn start(response: Node) -> Delta {
    Delta::Start { id: response.get("id").as_string(), model: response.get("model").as_string() }
}

pub struct Reader {
    offering: Rc<Offering>,
    /// Something of the output has been read, so the last event's copy of it is not needed.
    has_output: bool,
    // Whether deltas came for the item that is open. If not, its text is taken from the finished item.
    has_text: bool,
    has_reasoning: bool,
    reasoning_part: u64,
    open_calls: Vec<OpenCall>,
    calls: usize,
    refusal: Option<String>,
}

struct OpenCall {
    index: usize,
    output_index: Option<u64>,
    item_id: Option<String>,
    has_arguments: bool,
}

impl EventReader for Reader {
    fn event(&mut self, name: &str, data: Node, sink: &mut dyn DeltaSink) -> Result<Flow, Error> {
        let kind = data.get("type").as_str().unwrap_or(name.into());
        let piece = || filled(data.get("delta"));
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" if piece().is_some() => {
                (self.has_text, self.has_output) = (true, true);
                return Ok(only_text(data.get("delta"), sink));
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                let Some(text) = piece() else { return Ok(Flow::Forward) };
                let part = data.get("summary_index").or(data.get("content_index")).as_u64().unwrap_or(0);
                if std::mem::replace(&mut self.reasoning_part, part) != part && self.has_reasoning {
                    sink.delta(Delta::Reasoning(SUMMARY_BREAK.into()));
                }
                (self.has_reasoning, self.has_output) = (true, true);
                sink.delta(Delta::Reasoning(text));
            }
            "function_call_arguments.delta" => {
                let place = self.open_call(data, data.get("item_id"));
                let call = place.and_then(|place| self.open_calls.get_mut(place));
                let call = call.ok_or_else(|| malformed("arguments for no tool call"))?;
                if let Some(text) = piece() {
                    call.has_arguments = true;
                    sink.delta(Delta::ToolArguments { index: call.index, text });
                }
            }
            "refusal.delta" => {
                self.has_text = true;
                self.refuse(data.get("delta"));
            }
            "output_item.added" if data.get("item").get("type").is("function_call") => {
                let call = self.begin_call(data.get("item"), data, sink)?;
                self.open_calls.push(call);
                check_call_count(self.open_calls.len())?;
            }
            "output_item.done" => self.finish_item(data.get("item"), data, sink)?,
            "created" => sink.delta(start(data.get("response"))),
            "completed" | "incomplete" | "failed" => {
                self.conclude(data.get("response"), sink)?;
                return if kind.ends_with("failed") {
                    Err(failure(data.get("response")))
                } else {
                    Ok(Flow::Last)
                };
            }
            _ => {}
        }
        Ok(Flow::Forward)
    }

    fn end(&mut self, _marked: bool, _sink: &mut dyn DeltaSink) -> Result<(), Error> {
        Err(cut_stream())
    }
}

impl Reader {
    pub fn new(offering: &Rc<Offering>) -> Self {
        Self {
            offering: offering.clone(),
            has_output: false,
            has_text: false,
            has_reasoning: false,
            reasoning_part: 0,
            open_calls: Vec::new(),
            calls: 0,
            refusal: None,
        }
    }

    fn refuse(&mut self, explanation: Node) {
        let so_far = self.refusal.get_or_insert_default();
        if so_far.len() < LONGEST_EXPLANATION {
            so_far.push_str(&explanation.as_str().unwrap_or_default());
        }
    }

    /// Some servers number their items, and others only name them.
    fn open_call(&self, event: Node, item_id: Node) -> Option<usize> {
        let output_index = event.get("output_index").as_u64();
        self.open_calls.iter().rposition(|call| match (call.output_index.zip(output_index), &call.item_id) {
            (Some((own, given)), _) => own == given,
            (None, Some(own)) => item_id.is(own) || !item_id.exists(),
            (None, None) => true,
        })
    }

    fn begin_call(&mut self, item: Node, event: Node, sink: &mut dyn DeltaSink) -> Result<OpenCall, Error> {
        let named = item.get("call_id").or(item.get("id")).as_string().zip(item.get("name").as_string());
        let (id, name) = named.ok_or_else(|| malformed("a tool call without an id or a name"))?;
        let index = self.calls;
        (self.calls, self.has_output) = (index + 1, true);
        sink.delta(Delta::ToolCall { index, id, name });
        let item_id = item.get("id").or(item.get("call_id")).as_string();
        Ok(OpenCall {
            index,
            output_index: event.get("output_index").as_u64(),
            item_id,
            has_arguments: false,
        })
    }

    fn finish_item(&mut self, item: Node, event: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        self.has_output = true;
        match &*item.get("type").as_str().unwrap_or_default() {
            "message" => {
                let parts = item.get("content").items();
                if parts.clone().any(|part| part.get("annotations").at(0).exists()) {
                    sink.omit("citations");
                }
                if item.get("phase").is("commentary") {
                    sink.omit("phase");
                }
                let was_streamed = std::mem::take(&mut self.has_text);
                for part in parts.filter(|_| !was_streamed) {
                    if let Some(text) = filled(part.get("text")) {
                        sink.delta(Delta::Text(text));
                    } else if part.get("type").is("refusal") {
                        self.refuse(part.get("refusal"));
                    }
                }
            }
            "reasoning" => self.finish_reasoning(item, sink),
            "function_call" => {
                let call = match self.open_call(event, item.get("id").or(item.get("call_id"))) {
                    Some(place) => self.open_calls.remove(place),
                    None => self.begin_call(item, event, sink)?,
                };
                if let Some(text) = filled(item.get("arguments")).filter(|_| !call.has_arguments) {
                    sink.delta(Delta::ToolArguments { index: call.index, text });
                }
            }
            _ => {
                let block = item.as_json().ok_or_else(|| malformed("an event without its item"))?;
                sink.delta(Delta::Part(
                    Content::Native { protocol: Protocol::OpenAiResponses, block }.into(),
                ));
            }
        }
        Ok(())
    }

    fn finish_reasoning(&mut self, item: Node, sink: &mut dyn DeltaSink) {
        let signature = issue(item.get("encrypted_content"), &self.offering, Protocol::OpenAiResponses);
        let mut has_text = std::mem::take(&mut self.has_reasoning);
        if !has_text {
            let text = reasoning_text(item);
            has_text = !text.is_empty();
            if has_text {
                sink.delta(Delta::Reasoning(text));
            }
        }
        signature.into_iter().for_each(|signature| sink.delta(sign_thought(signature, has_text)));
    }

    fn conclude(&mut self, response: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        sink.delta(Delta::Metering(Box::new(read_metering(response, &self.offering))));
        let status = response.get("status").as_str().unwrap_or("completed".into());
        if status == "failed" || status == "cancelled" || response.get("error").is_set() {
            return Err(failure(response));
        }
        if !self.has_output {
            response.get("output").items().try_for_each(|item| self.finish_item(item, item, sink))?;
        }
        let reason = match response.get("incomplete_details").get("reason").as_str().as_deref() {
            _ if self.refusal.is_some() => StopReason::Refusal,
            Some("content_filter") => StopReason::Refusal,
            // Whatever else cut it short, the answer must not pass for whole.
            _ if status == "incomplete" => StopReason::MaxTokens,
            _ if status != "completed" => StopReason::Other(status.into()),
            _ if self.calls > 0 => StopReason::ToolUse,
            _ => StopReason::EndTurn,
        };
        let explanation = self.refusal.take().filter(|explanation| !explanation.is_empty());
        sink.delta(Delta::Finish(Box::new(Finish::new(reason, None, explanation))));
        Ok(())
    }
}

pub fn read_metering(response: Node, offering: &Offering) -> Metering {
    let counts = response.get("usage");
    let mut usage = read_usage(counts, &offering.vendor.dialect);
    // A running program's call can take no tokens. Zeros otherwise mean that nobody counted.
    let is_programs = |item: Node| item.get("caller").get("type").is("program");
    if counts.get("input_tokens").is_set() && response.get("output").items().any(is_programs) {
        usage.get_or_insert_default();
    }
    if let Some(usage) = &mut usage {
        let searches = response.get("output").items().filter(|item| item.get("type").is("web_search_call"));
        let reported = response.get("tool_usage").get("web_search").get("num_requests").as_u64();
        usage.searches = reported.unwrap_or_else(|| searches.count() as u64);
    }
    Metering {
        output_pending: usage.is_some() && !counts.get("output_tokens").is_set(),
        usage,
        service_tier: response.get("service_tier").as_string(),
        ..Metering::default()
    }
}

fn failure(response: Node) -> Error {
    error_within(response, true).unwrap_or_else(cut_stream)
}
