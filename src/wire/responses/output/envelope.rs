//! The response object around the output items.

use super::item::Item;
use crate::chat::{Finish, Metering, StopReason, Usage};
use crate::json::{Node, Writer};
use crate::wire::{Dropped, Stamp, sse};

/// The request's fields that a response repeats, with what stands for each when it is left out.
const ECHOED: [(&str, &str); 9] = [
    ("instructions", "null"),
    ("max_output_tokens", "null"),
    ("metadata", "{}"),
    ("parallel_tool_calls", "true"),
    ("temperature", "null"),
    ("text", r#"{"format":{"type":"text"}}"#),
    ("tool_choice", r#""auto""#),
    ("tools", "[]"),
    ("top_p", "null"),
];

pub struct Envelope {
    pub stamp: Stamp,
    /// The echoed members, already written.
    echoed: String,
    pub metering: Metering,
    pub finish: Finish,
    /// Output that Responses has no item for.
    pub left_out: Dropped,
}

impl Envelope {
    pub fn new(request: Node, stamp: &Stamp) -> Self {
        let mut echoed = Writer::default();
        for (key, default) in ECHOED {
            echoed.key(key).raw(request.get(key).if_set().map_or(default, Node::raw));
        }
        Self {
            stamp: stamp.clone(),
            echoed: sse::on_one_line(echoed.as_str()),
            metering: Metering::default(),
            finish: Finish::default(),
            left_out: Dropped::default(),
        }
    }

    pub fn final_status(&self) -> &'static str {
        if self.incomplete_reason().is_some() { "incomplete" } else { "completed" }
    }

    fn incomplete_reason(&self) -> Option<&'static str> {
        match &self.finish.reason {
            StopReason::Refusal => Some("content_filter"),
            reason => reason.is_truncation().then_some("max_output_tokens"),
        }
    }

    pub fn write(&self, items: &[Item], is_final: bool, out: &mut Writer) {
        out.object().field("id", format!("resp_{}", self.stamp.id)).field("object", "response");
        out.field("created_at", self.stamp.now_ms / 1000).field("model", &self.stamp.model);
        out.field("status", if is_final { self.final_status() } else { Item::OPEN });
        out.key("error").raw("null").key("incomplete_details");
        match self.incomplete_reason().filter(|_| is_final) {
            Some(reason) => out.object().field("reason", reason).end_object(),
            None => out.raw("null"),
        };
        out.raw(&self.echoed).field("store", false).key("output").array();
        items.iter().for_each(|item| item.write(out));
        out.end_array().optional("service_tier", self.metering.service_tier.as_ref()).key("usage");
        match self.metering.usage.filter(|_| is_final) {
            Some(usage) => write_usage(&usage, out),
            None => _ = out.raw("null"),
        }
        let left_out = self.left_out.0.as_slice();
        out.optional("x_fairlead_dropped", (!left_out.is_empty()).then_some(left_out)).end_object();
    }
}

fn write_usage(usage: &Usage, out: &mut Writer) {
    out.object().field("input_tokens", usage.prompt_tokens()).key("input_tokens_details").object();
    out.field("cached_tokens", usage.cache_read_tokens).field("cache_write_tokens", usage.cache_write_tokens);
    out.end_object().field("output_tokens", usage.output_tokens).key("output_tokens_details").object();
    out.field("reasoning_tokens", usage.reasoning_tokens.unwrap_or(0)).end_object();
    out.field("total_tokens", usage.total_tokens()).end_object();
}
