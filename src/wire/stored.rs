//! Finds where a request refers to something that the provider's account holds, such as an earlier
//! response, an uploaded file or a bucket. Whoever shares the account's key could read it that way.

use crate::chat::{Content, Conversation, Part, Source};
use crate::json::{Kind, Node, fold_letter};

/// Members that hold a client's own data, or citations, in which no provider looks anything up.
const DATA: &[&str] = &[
    "parameters",
    "input_schema",
    "output_schema",
    "schema",
    "json_schema",
    "guided_json",
    "structured_outputs",
    "input_examples",
    "arguments",
    "metadata",
    "documents",
    "annotations",
    "citations",
];
const BUCKET: &str = "a URL that is read with the provider's credentials";

/// The first reference in a client's body, in words.
pub fn in_body(body: Node) -> Option<String> {
    in_object(body, true)
}

pub fn in_conversation(conversation: &Conversation) -> Option<String> {
    conversation.messages.iter().flat_map(|message| &message.content).find_map(in_part).map(Into::into)
}

fn in_part(part: &Part) -> Option<&'static str> {
    match &part.content {
        Content::ToolResult { content, .. } => content.iter().find_map(in_part),
        Content::Native { .. } => Some("a provider's own content"),
        Content::Media(media) => match &media.source {
            Source::FileId(_) => Some("`fileId`"),
            Source::Url(url) => is_private(&url.decode()).then_some(BUCKET),
            Source::Data(_) => None,
        },
        _ => None,
    }
}

fn in_value(value: Node) -> Option<String> {
    match value.kind() {
        Kind::Array => value.items().find_map(in_value),
        Kind::Object => in_object(value, false),
        _ => None,
    }
}

/// Every member is looked at, so a repeated key hides nothing.
fn in_object(object: Node, is_root: bool) -> Option<String> {
    object.members().find_map(|(key, value)| {
        let key = key.as_str()?;
        match &*key {
            // The commonest keys are spared the folding.
            "role" | "type" | "text" | "model" | "content" | "messages" | "id" | "name" | "description"
            | "function" | "tool_calls" | "tool_call_id" | "tool_use_id" | "call_id" => {
                return in_value(value);
            }
            // A tool call's arguments.
            "input" if !is_root => return None,
            key if DATA.contains(&key) || !value.is_set() || value.raw() == "[]" => return None,
            _ => {}
        }
        let is_reference = match &*folded(&key) {
            "fileid" | "fileids" | "vectorstoreids" | "containerid" | "cachedcontent" => true,
            "previousresponseid" | "conversation" | "thread" | "resumption" => is_root,
            "container" => value.kind() == Kind::String || has_member(value, "id"),
            "prompt" | "audio" => has_member(value, "id"),
            "input" if value.items().any(is_item_reference) => return Some("`item_reference`".into()),
            "url" | "imageurl" | "fileurl" | "fileuri" | "filedata" | "audiourl" | "videourl"
                if value.as_str().is_some_and(|url| is_private(&url)) =>
            {
                return Some(BUCKET.into());
            }
            _ => false,
        };
        if is_reference { Some(format!("`{key:.60}`")) } else { in_value(value) }
    })
}

/// A key as the most lenient parser reads it.
pub(super) fn folded(key: &str) -> String {
    key.chars().filter(|letter| *letter != '_').map(fold_letter).collect()
}

fn members_named<'d>(object: Node<'d>, name: &'static str) -> impl Iterator<Item = Node<'d>> {
    let is_named = move |key: Node| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
    object.members().filter(move |(key, value)| is_named(*key) && value.is_set()).map(|(_, value)| value)
}

fn has_member(object: Node, name: &'static str) -> bool {
    members_named(object, name).next().is_some()
}

/// Its `type` is optional.
fn is_item_reference(item: Node) -> bool {
    members_named(item, "type").any(|kind| kind.is("item_reference"))
        || (has_member(item, "id") && !has_member(item, "type") && !has_member(item, "role"))
}

fn is_private(url: &str) -> bool {
    let start = url.trim_start().chars().take(64).collect::<String>().to_ascii_lowercase();
    start.starts_with("gs://")
        || start.starts_with("s3://")
        || start.contains("generativelanguage.googleapis.com")
}
