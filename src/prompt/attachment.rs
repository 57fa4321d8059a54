//! A request's `files`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::media::{essence, kind_of};
use crate::chat::{Media, MediaKind, Part, Source};
use crate::digest::hex;
use crate::json::{Fields, Kind, Node, Problem, Text, TextBuilder, Writer};

/// A file for the last user message: attached where the model reads its type, else sent as its text.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "declarations",
    derive(ts_rs::TS),
    ts(type = r#"{
  name?: string;
  /** Required with `data`. */
  mimeType?: string;
  /** Base64. */
  data?: string;
  url?: string;
  fileId?: string;
  /** The file's text, for models that cannot read the file. A text file needs none. */
  text?: string;
}"#)
)]
pub struct Attachment {
    pub name: Option<String>,
    pub mime_type: Option<String>,
    /// None when only the text was given.
    pub media: Option<Media>,
    pub text: Option<Text>,
}

impl Attachment {
    /// An absent list is empty.
    pub fn read_list(list: Node) -> Result<Vec<Self>, Problem> {
        if list.is_set() && list.kind() != Kind::Array {
            return Err(Problem::expected(list, "a list of files"));
        }
        list.items().map(Self::read).collect()
    }

    fn read(file: Node) -> Result<Self, Problem> {
        let mut fields = Fields::new(file)?;
        let [text] = fields.nodes(&["text"]);
        let text = text
            .if_set()
            .map(|text| text.as_text().ok_or_else(|| Problem::expected(text, "text")))
            .transpose()?;
        let attachment = if text.is_some()
            && !["data", "url", "fileId"].iter().any(|key| file.get(key).is_set())
        {
            let [name, mime_type] = fields.nodes(&["name", "mimeType"]);
            Self { name: name.optional()?, mime_type: mime_type.optional()?, media: None, text }
        } else {
            let mut media = Media::read(file, MediaKind::File, &mut fields)?;
            media.kind = media.mime_type.as_deref().map_or(MediaKind::File, kind_of);
            Self { name: media.name.clone(), mime_type: media.mime_type.clone(), media: Some(media), text }
        };
        fields.finish().map(|()| attachment)
    }

    /// The size of inline data. That of a file held elsewhere is unknown.
    pub(super) fn bytes(&self) -> Option<u64> {
        let Source::Data(data) = &self.media.as_ref()?.source else { return None };
        Some(data.decode().trim_end_matches('=').len() as u64 * 3 / 4)
    }

    /// Its text, between tags that the text itself cannot close.
    pub(super) fn inlined(&self) -> Option<Part> {
        let text = self.text.clone().or_else(|| self.own_text())?;
        let content = text.decode();
        let mut tag = String::from("file");
        if content.contains("</file") {
            tag.push('-');
            tag += &hex(Sha256::digest(content.as_bytes()).iter().take(8));
        }
        let mut opening = Writer::default();
        opening.literal("<").literal(&tag);
        for (key, value) in [(" name=", &self.name), (" type=", &self.mime_type)] {
            if let Some(value) = value {
                opening.literal(key).value(value);
            }
        }
        let mut inlined = TextBuilder::default();
        inlined.push_str(opening.literal(">\n").as_str());
        inlined.push(&text);
        inlined.push_str(&format!("\n</{tag}>\n"));
        Some(Part::text(inlined.finish()))
    }

    fn own_text(&self) -> Option<Text> {
        let mime_type = essence(self.mime_type.as_deref()?);
        let is_text = mime_type.starts_with("text/")
            || matches!(
                mime_type.rsplit(['/', '+', '-']).next(),
                Some("json" | "ndjson" | "xml" | "yaml" | "toml" | "javascript" | "sql")
            );
        let Source::Data(data) = &self.media.as_ref().filter(|_| is_text)?.source else { return None };
        let text = String::from_utf8(STANDARD.decode(data.decode().as_bytes()).ok()?).ok()?;
        Some(text.trim_start_matches('\u{feff}').into())
    }
}
