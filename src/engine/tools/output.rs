//! What a tool returned, as the model is shown it.

use crate::chat::{Content, Media, MediaKind, Part, Source, ToolCall};
use crate::json::{Json, Kind, Node, Text};
use crate::record::ToolResult;

/// The members that an MCP server's result may have.
const MCP_MEMBERS: [&str; 5] = ["content", "structuredContent", "isError", "resultType", "_meta"];

/// A call's result: for the caller, and as a part of the conversation.
pub(super) struct Answered {
    pub result: ToolResult,
    pub part: Part,
}

impl Answered {
    pub fn failure(call: &ToolCall, message: &str, duration_ms: u64) -> Self {
        let message = Text::from(message);
        Self::new(call, message.as_json().clone(), vec![Part::text(message)], true, duration_ms)
    }

    /// Text goes to the model as it is, media as media, and any other value as its JSON.
    pub fn of_output(call: &ToolCall, output: Json, duration_ms: u64) -> Self {
        if let Some(text) = output.clone().into_text() {
            return Self::new(call, output, vec![Part::text(text)], false, duration_ms);
        }
        let document = output.document().ok();
        let root = document.as_ref().map(|document| document.root());
        let is_error =
            root.is_some_and(|root| is_mcp_result(root) && root.get("isError").as_bool() == Some(true));
        let content = root.and_then(parts_of).unwrap_or_else(|| vec![Part::text(output.raw())]);
        Self::new(call, output, content, is_error, duration_ms)
    }

    fn new(call: &ToolCall, output: Json, content: Vec<Part>, is_error: bool, duration_ms: u64) -> Self {
        let tool_call_id = call.id.clone();
        Self {
            part: Content::ToolResult { tool_call_id: tool_call_id.clone(), content, is_error }.into(),
            result: ToolResult { tool_call_id, name: call.name.clone(), output, is_error, duration_ms },
        }
    }
}

/// None for an ordinary value.
fn parts_of(output: Node) -> Option<Vec<Part>> {
    if is_mcp_result(output) {
        let mut parts: Vec<_> = output.get("content").items().map(part_of).collect();
        if parts.is_empty() {
            parts.push(Part::text(output.get("structuredContent").if_set()?.raw()));
        }
        return Some(parts);
    }
    if output.items().any(|item| media_of(item).is_some()) {
        return Some(output.items().map(part_of).collect());
    }
    media_of(output).map(|media| vec![Content::Media(media).into()])
}

fn is_mcp_result(output: Node) -> bool {
    let content = output.get("content");
    content.kind() == Kind::Array
        && content.items().all(|item| item.get("type").kind() == Kind::String)
        && output.members().all(|(key, _)| MCP_MEMBERS.iter().any(|member| key.is(member)))
}

fn part_of(item: Node) -> Part {
    if let Some(media) = media_of(item) {
        return Content::Media(media).into();
    }
    let text = if item.get("type").is("text") { item.get("text") } else { item };
    Part::text(text.as_text().unwrap_or_else(|| item.raw().into()))
}

/// A search result may well be `{ type: "image", url }`, so only a value that names its MIME type is media.
fn media_of(item: Node) -> Option<Media> {
    let kind = MediaKind::parse(&item.get("type").as_str()?)?;
    let mime_type = item.get("mimeType").as_string()?;
    let media = match item.get("data").as_text() {
        Some(data) => Media::new(kind, Source::Data(data), None),
        // A listing of files names their types too, along with much else.
        None if item.members().count() == 3 => Media::at_url(kind, item.get("url").as_text()?),
        None => return None,
    };
    Some(Media { mime_type: Some(mime_type), name: item.get("name").as_string(), ..media })
}
