//! Reads a provider's whole reply, and the parts that a stream shares with it.

use crate::catalog::Offering;
use crate::chat::{
    Content, Error, Finish, Iteration, Metering, Part, Protocol, Refusal, Reply, StopReason, ToolCall, Usage,
};
use crate::json::{Kind, Node};
use crate::wire::errors::{malformed, unfinished};
use crate::wire::shared::filled;
use crate::wire::signatures;

pub fn read_whole(body: Node, offering: &Offering) -> Result<Reply, Error> {
    let content = body.get("content");
    if content.kind() != Kind::Array {
        return Err(malformed("a reply with no content"));
    }
    let (mut parts, mut meter) = (Vec::new(), Meter::default());
    for block in content.items() {
        meter.note_block(block);
        parts.push(read_block(block, offering)?);
    }
    let finish = read_finish(body, parts.iter().any(|part| part.as_tool_call().is_some()));
    check_finish(&finish)?;

    let metering = meter.read(body.get("usage"), Some(&finish));
    Ok(Reply {
        id: body.get("id").as_string(),
        model: body.get("model").as_string(),
        parts,
        finish,
        metering,
        logprobs: None,
        omitted: content.items().any(cites).then_some("citations").into_iter().collect(),
    })
}

pub fn cites(block: Node) -> bool {
    block.get("citations").at(0).exists()
}

pub fn read_block(block: Node, offering: &Offering) -> Result<Part, Error> {
    let text = |key| block.get(key).as_text().unwrap_or_default();
    let signature = |key| signatures::issue(block.get(key), offering, Protocol::Anthropic);
    let (content, signature) = match block.get("type").as_str().as_deref() {
        Some("text") => (Content::Text { text: text("text") }, None),
        Some("thinking") => (Content::Reasoning { text: text("thinking") }, signature("signature")),
        Some("redacted_thinking") => (Content::RedactedReasoning, signature("data")),
        Some("tool_use") => {
            let named = |key| {
                block.get(key).as_string().ok_or_else(|| malformed(&format!("a tool call with no {key}")))
            };
            let arguments = ToolCall::arguments_in(block.get("input"));
            (Content::ToolCall(ToolCall { id: named("id")?, name: named("name")?, arguments }), None)
        }
        Some(_) => (
            Content::Native { protocol: Protocol::Anthropic, block: block.as_json().unwrap_or_default() },
            None,
        ),
        None => return Err(malformed("a content block with no type")),
    };
    Ok(Part::signed(content, signature))
}

/// What Claude wrote before it failed to keep to a schema is a draft, and a tool call must not be run.
pub fn check_finish(finish: &Finish) -> Result<(), Error> {
    match finish.reason.as_str() {
        word @ "schema_enforcement_failed" => Err(unfinished(word)),
        _ => Ok(()),
    }
}

/// `holder` is a message, or the delta of a `message_delta`.
pub fn read_finish(holder: Node, has_calls: bool) -> Finish {
    let reason =
        match holder.get("stop_reason").as_str().map(|word| StopReason::parse(&word)).unwrap_or_default() {
            StopReason::EndTurn if has_calls => StopReason::ToolUse,
            reason => reason,
        };
    let details = holder.get("stop_details");
    let refusal = (reason == StopReason::Refusal).then(|| match details.get("type").as_str().as_deref() {
        Some("refusal") | None => Refusal {
            category: details.get("category").as_string(),
            explanation: details.get("explanation").as_string(),
            fallback_credit_token: filled(details.get("fallback_credit_token")),
            continuable: holder.get("content").as_json().filter(|_| {
                details.get("fallback_credit_token").is_set()
                    && details.get("fallback_has_prefill_claim").as_bool() != Some(false)
            }),
            fallback_has_prefill_claim: details.get("fallback_has_prefill_claim").as_bool(),
            recommended_model: details.get("recommended_model").as_string(),
        },
        Some(_) => Refusal::default(),
    });
    Finish { reason, stop_sequence: holder.get("stop_sequence").as_text(), refusal }
}

/// Gathers usage, which a stream reports in instalments.
#[derive(Default)]
pub struct Meter {
    metering: Metering,
    /// The category of each server-side handover to a fallback model, in order.
    handovers: Vec<Option<String>>,
    /// A running program called a tool, which can take no tokens. Zeros otherwise mean that nobody counted.
    may_be_free: bool,
}

impl Meter {
    pub fn note_block(&mut self, block: Node) {
        self.may_be_free |= block.get("caller").get("tool_id").is_set();
        if block.get("type").is("fallback") {
            self.handovers.push(block.get("trigger").get("category").as_string());
        }
    }

    /// Overwrites what `usage` sets. The output count is final only with a `finish`.
    pub fn read(&mut self, usage: Node, finish: Option<&Finish>) -> Metering {
        let metering = &mut self.metering;
        let counts = overwrite(metering.usage.unwrap_or_default(), usage);
        let knows_input = metering.usage.is_some() || usage.get("input_tokens").is_set();
        metering.usage = Some(counts).filter(|counts| {
            knows_input && (self.may_be_free || counts.prompt_tokens() > 0 || counts.output_tokens > 0)
        });
        metering.output_pending =
            metering.usage.is_some() && (finish.is_none() || !usage.get("output_tokens").is_set());
        // A later event may repeat the tier without the speed.
        let was_fast = metering.service_tier.as_deref() == Some("fast") && !usage.get("speed").is_set();
        if usage.get("speed").is("fast") {
            metering.service_tier = Some("fast".into());
        } else if !was_fast {
            let tier = usage.get("service_tier").or(usage.get("speed"));
            metering.service_tier = tier.as_string().or(metering.service_tier.take());
        }
        metering.inference_geo = usage.get("inference_geo").as_string().or(metering.inference_geo.take());
        let verdict = usage.get("fallback_credit").get("status").get("type").if_set();
        metering.credit_redeemed = verdict.map(|verdict| verdict.is("redeemed")).or(metering.credit_redeemed);
        if let (Some(finish), true) = (finish, usage.get("iterations").at(0).exists()) {
            metering.iterations = read_iterations(usage.get("iterations"), &self.handovers, finish);
            if let Some(last) = metering.iterations.last_mut() {
                last.usage.searches = counts.searches;
            }
        }
        metering.clone()
    }
}

fn overwrite(earlier: Usage, usage: Node) -> Usage {
    let count = |value: Node, earlier| value.as_u64().unwrap_or(earlier);
    let long_writes = usage.get("cache_creation").get("ephemeral_1h_input_tokens");
    Usage {
        input_tokens: count(usage.get("input_tokens"), earlier.input_tokens),
        output_tokens: count(usage.get("output_tokens"), earlier.output_tokens),
        cache_read_tokens: count(usage.get("cache_read_input_tokens"), earlier.cache_read_tokens),
        cache_write_tokens: count(usage.get("cache_creation_input_tokens"), earlier.cache_write_tokens),
        long_cache_write_tokens: count(long_writes, earlier.long_cache_write_tokens),
        reasoning_tokens: usage
            .get("output_tokens_details")
            .get("thinking_tokens")
            .as_u64()
            .or(earlier.reasoning_tokens),
        searches: count(usage.get("server_tool_use").get("web_search_requests"), earlier.searches),
        ..earlier
    }
}

/// A step declined if the next one that sampled is another model's fallback, or if it ended a refused reply.
fn read_iterations(list: Node, handovers: &[Option<String>], finish: &Finish) -> Vec<Iteration> {
    let mut iterations: Vec<Iteration> = Vec::new();
    let mut categories = handovers.iter().cloned();
    let mut last_sampled = None;
    for step in list.items() {
        let (model, is_fallback) = (step.get("model").as_string(), step.get("type").is("fallback_message"));
        if is_fallback || step.get("type").is("message") {
            let previous = last_sampled.replace(iterations.len()).and_then(|at| iterations.get_mut(at));
            let handed_over = |previous: &&mut Iteration| {
                (is_fallback && !previous.is_fallback)
                    || (model.is_some() && previous.model.is_some() && previous.model != model)
            };
            if let Some(previous) = previous.filter(handed_over) {
                previous.refused = Some(categories.next().flatten());
            }
        }
        iterations.push(Iteration {
            model,
            usage: overwrite(Usage::default(), step),
            refused: None,
            is_fallback,
        });
    }
    if let Some(last) = last_sampled.and_then(|at| iterations.get_mut(at)) {
        last.refused = finish.refusal.as_ref().map(|refusal| refusal.category.clone());
    }
    iterations
}
