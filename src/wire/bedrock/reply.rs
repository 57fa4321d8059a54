//! Reads a whole Converse reply, and what its stream shares with it.

use crate::catalog::Offering;
use crate::chat::{
    Content, Error, Finish, Media, MediaKind, Metering, Part, Protocol, Reply, Source, StopReason, ToolCall,
    Usage,
};
use crate::json::{Json, Node};
use crate::wire::errors::{malformed, unfinished};
use crate::wire::shared::filled;
use crate::wire::signatures::issue;

pub fn read_whole(body: Node, offering: &Offering) -> Result<Reply, Error> {
    let (blocks, mut parts) = (body.get("output").get("message").get("content"), Vec::new());
    for block in blocks.items() {
        read_block(block, offering, &mut parts)?;
    }
    let finish = read_finish(body, parts.iter().any(|part| part.as_tool_call().is_some()))?;
    let cites = blocks.items().any(|block| block.get("citationsContent").is_set());
    let omitted = cites.then_some("citations").into_iter().collect();
    Ok(Reply { parts, finish, omitted, metering: read_metering(body), ..Reply::default() })
}

fn read_block(block: Node, offering: &Offering, parts: &mut Vec<Part>) -> Result<(), Error> {
    // A block is named by its one key, though some servers add a `type` as Anthropic has.
    let Some((key, value)) = block.members().find(|(key, _)| !key.is("type")) else { return Ok(()) };
    let signed = |content, token| Part::signed(content, issue(token, offering, Protocol::Bedrock));
    match &*key.as_str().unwrap_or_default() {
        "text" => parts.extend(filled(value).map(Part::text)),
        "citationsContent" => {
            parts.extend(
                value.get("content").items().filter_map(|cited| filled(cited.get("text"))).map(Part::text),
            );
        }
        "reasoningContent" => parts.push(match value.get("reasoningText").if_set() {
            Some(thought) => {
                let text = thought.get("text").as_text().unwrap_or_default();
                signed(Content::Reasoning { text }, thought.get("signature"))
            }
            None => signed(Content::RedactedReasoning, value.get("redactedContent")),
        }),
        "toolUse" if !is_server_tool(value) => {
            let (id, name) = read_call(value)?;
            let arguments = ToolCall::arguments_in(value.get("input"));
            parts.push(Content::ToolCall(ToolCall { id, name, arguments }).into());
        }
        "image" => parts.extend(image(value.get("format"), value.get("source"))),
        _ => parts.extend(block.as_json().map(native)),
    }
    Ok(())
}

/// Bedrock runs such a tool itself, so the caller must not.
pub fn is_server_tool(tool_use: Node) -> bool {
    tool_use.get("type").is("server_tool_use")
}

/// A call's id and name.
pub fn read_call(tool_use: Node) -> Result<(String, String), Error> {
    let [id, name] = ["toolUseId", "name"].map(|key| tool_use.get(key).as_string());
    id.zip(name).ok_or_else(|| malformed("a tool call without an id or a name"))
}

pub fn image(format: Node, source: Node) -> Option<Part> {
    let inline = source.get("bytes").as_text().map(Source::Data);
    let source = inline.or_else(|| source.get("s3Location").get("uri").as_text().map(Source::Url))?;
    let mime_type = Some(format!("image/{}", format.as_str()?));
    Some(Content::Media(Media::new(MediaKind::Image, source, mime_type)).into())
}

pub fn native(block: Json) -> Part {
    Content::Native { protocol: Protocol::Bedrock, block }.into()
}

pub fn read_finish(ending: Node, has_calls: bool) -> Result<Finish, Error> {
    let word = ending.get("stopReason").as_str().ok_or_else(|| malformed("a reply without a stop reason"))?;
    let own_fields = ending.get("additionalModelResponseFields");
    let own_fields = own_fields.get("delta").or(own_fields);
    let reason = match &*word {
        "guardrail_intervened" | "content_filtered" => StopReason::Refusal,
        "malformed_model_output" | "malformed_tool_use" | "schema_enforcement_failed" => {
            return Err(unfinished(&word));
        }
        "end_turn" if has_calls => StopReason::ToolUse,
        word => StopReason::parse(word),
    };
    let category = (word != "refusal").then(|| word.to_string());
    Ok(Finish {
        stop_sequence: own_fields.get("stop_sequence").as_text(),
        ..Finish::new(reason, category, None)
    })
}

pub fn read_metering(holder: Node) -> Metering {
    let counts = holder.get("usage");
    let count = |key| counts.get(key).as_u64();
    let mut writes = counts.get("cacheDetails").items();
    let long_writes =
        writes.find(|write| write.get("ttl").is("1h")).and_then(|write| write.get("inputTokens").as_u64());
    let cache_write_tokens = count("cacheWriteInputTokens").unwrap_or(0);
    let usage = count("inputTokens").map(|input_tokens| Usage {
        input_tokens,
        output_tokens: count("outputTokens").unwrap_or(0),
        cache_read_tokens: count("cacheReadInputTokens").unwrap_or(0),
        cache_write_tokens,
        long_cache_write_tokens: long_writes.unwrap_or(0).min(cache_write_tokens),
        ..Usage::default()
    });
    Metering {
        output_pending: usage.is_some() && count("outputTokens").is_none(),
        usage,
        service_tier: holder.get("serviceTier").get("type").as_string(),
        ..Metering::default()
    }
}
