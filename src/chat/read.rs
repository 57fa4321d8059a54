//! Reads messages in the library's own form. By hand, so that their text is never copied or decoded.

use super::{Content, Media, MediaKind, Message, Part, Role, Signature, Source, ToolCall};
use crate::json::{Fields, Kind, Node, Problem, Text, decode, suggestion};

const PART_TYPES: [&str; 10] = [
    "text",
    "image",
    "audio",
    "video",
    "file",
    "reasoning",
    "redacted_reasoning",
    "tool_call",
    "tool_result",
    "native",
];

impl Message {
    /// An absent list is empty.
    pub fn read_list(list: Node) -> Result<Vec<Self>, Problem> {
        if list.is_set() && list.kind() != Kind::Array {
            return Err(Problem::expected(list, "a list of messages"));
        }
        list.items().map(Self::read).collect()
    }

    fn read(message: Node) -> Result<Self, Problem> {
        let mut fields = Fields::new(message)?;
        let [role, content] = fields.nodes(&["role", "content"]);
        fields.finish()?;
        let role: Role = decode(required(message, role, "role")?)?;
        let content = Part::read_list(required(message, content, "content")?)?;
        if role == Role::Tool
            && !content.iter().all(|part| matches!(part.content, Content::ToolResult { .. }))
        {
            let shape = r#"[{ type: "tool_result", toolCallId, content }]"#;
            return Err(Problem::at(message, format!("a tool message's content is {shape}")));
        }
        Ok(Self { role, content })
    }
}

impl Part {
    pub fn read_list(content: Node) -> Result<Vec<Self>, Problem> {
        match content.as_text() {
            Some(text) => Ok(vec![Self::text(text)]),
            None if content.kind() == Kind::Array => content.items().map(Self::read).collect(),
            None => Err(Problem::expected(content, "text or a list of parts")),
        }
    }

    fn read(part: Node) -> Result<Self, Problem> {
        let mut fields = Fields::new(part)?;
        let [kind, cache, signature] = fields.nodes(&["type", "cache", "signature"]);
        let content = read_content(part, &text(part, kind, "type")?.decode(), &mut fields)?;
        fields.finish()?;
        Ok(Self {
            content,
            cache: cache.optional()?,
            signature: signature.optional()?.map(Signature::unseal),
        })
    }
}

fn read_content(part: Node, kind: &str, fields: &mut Fields) -> Result<Content, Problem> {
    Ok(match kind {
        "text" | "reasoning" => {
            let [value] = fields.nodes(&["text"]);
            let text = text(part, value, "text")?;
            if kind == "text" { Content::Text { text } } else { Content::Reasoning { text } }
        }
        "redacted_reasoning" => Content::RedactedReasoning,
        "tool_call" => {
            let [id, name, arguments] = fields.nodes(&["id", "name", "arguments"]);

            Content::ToolCall(ToolCall {
                id: decode(required(part, id, "id")?)?,
                name: decode(required(part, name, "name")?)?,
                arguments: ToolCall::arguments_in(arguments),
            })
        }
        "tool_result" => {
            let [id, content, is_error] = fields.nodes(&["toolCallId", "content", "isError"]);
            Content::ToolResult {
                tool_call_id: decode(required(part, id, "toolCallId")?)?,
                content: Part::read_list(required(part, content, "content")?)?,
                is_error: is_error.optional()?.unwrap_or(false),
            }
        }
        "native" => {
            let [protocol, block] = fields.nodes(&["protocol", "block"]);
            Content::Native {
                protocol: decode(required(part, protocol, "protocol")?)?,
                block: decode(required(part, block, "block")?)?,
            }
        }
        other => match MediaKind::parse(other) {
            Some(kind) => Content::Media(Media::read(part, kind, fields)?),
            None => {
                let hint = suggestion(other, PART_TYPES);
                return Err(Problem::at(
                    part,
                    format!("`{other}` is not one of {}{hint}", PART_TYPES.join(", ")),
                ));
            }
        },
    })
}

impl Media {
    pub fn read(part: Node, kind: MediaKind, fields: &mut Fields) -> Result<Self, Problem> {
        let [data, url, file_id, mime_type, name, detail] =
            fields.nodes(&["data", "url", "fileId", "mimeType", "name", "detail"]);
        let from = |source| Self::new(kind, source, None);
        let mut media = match (data.is_set(), url.is_set(), file_id.is_set()) {
            (true, false, false) => {
                required(part, mime_type, "mimeType")?;
                from(Source::Data(text(part, data, "data")?))
            }
            (false, true, false) => Self::at_url(kind, text(part, url, "url")?),
            (false, false, true) => from(Source::FileId(decode(file_id)?)),
            _ => return Err(Problem::at(part, "give exactly one of `data`, `url` and `fileId`")),
        };
        media.mime_type = mime_type.optional()?.or(media.mime_type);
        Ok(Self { name: name.optional()?, detail: detail.optional()?, ..media })
    }
}

fn required<'d>(object: Node, value: Node<'d>, key: &str) -> Result<Node<'d>, Problem> {
    value.if_set().ok_or_else(|| Problem::missing(object, key))
}

fn text(object: Node, value: Node, key: &str) -> Result<Text, Problem> {
    required(object, value, key)?.as_text().ok_or_else(|| Problem::expected(value, "text"))
}
