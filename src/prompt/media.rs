//! Which media a model reads, and what it is told about the rest.

use crate::catalog::Offering;
use crate::chat::{Content, Media, MediaKind, Part, Role, Source};
use crate::json::Text;

const ARTIFACTS: &str = "## Available Artifacts";

/// A MIME type without its parameters, in lower case.
pub fn essence(mime_type: &str) -> String {
    mime_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn kind_of(mime_type: &str) -> MediaKind {
    essence(mime_type).split('/').next().and_then(MediaKind::parse).unwrap_or(MediaKind::File)
}

fn mime_type_of(media: &Media) -> String {
    match (&media.mime_type, media.kind) {
        (Some(mime_type), _) => essence(mime_type),
        (None, MediaKind::File) => "application/*".into(),
        (None, kind) => format!("{kind}/*"),
    }
}

fn types_match(left: &str, right: &str) -> bool {
    left.split('/').zip(right.split('/')).all(|(left, right)| left == right || left == "*" || right == "*")
}

/// One candidate's view of media.
pub struct Reader<'a> {
    pub offering: &'a Offering,
    pub carries: &'a dyn Fn(&Media) -> bool,
}

impl Reader<'_> {
    pub fn reads(&self, media: &Media) -> bool {
        let declares = |declared: &Vec<String>| {
            let mime_type = mime_type_of(media);
            declared.iter().any(|known| types_match(&essence(known), &mime_type))
        };
        self.offering.capabilities.mime_types.as_ref().is_none_or(declares) && (self.carries)(media)
    }

    /// `parts` as the model can take them; None if it takes them as they are.
    pub fn adapt(&self, parts: &[Part], role: Role, warnings: &mut Vec<String>) -> Option<Vec<Part>> {
        let mut adapted: Option<Vec<Part>> = None;
        for (index, part) in parts.iter().enumerate() {
            let content = match &part.content {
                Content::Media(media) if !self.reads(media) => {
                    let (what, model) = (describe(media), &self.offering.model);
                    warnings.push(format!("{model} cannot read {what}, and was told so in its place"));
                    Some(Content::Text { text: self.notice(media).into() })
                }
                Content::Text { text } if role == Role::System => {
                    self.annotate_artifacts(text).map(|text| Content::Text { text })
                }
                Content::ToolResult { tool_call_id, content, is_error } => {
                    self.adapt(content, Role::Tool, warnings).map(|content| Content::ToolResult {
                        tool_call_id: tool_call_id.clone(),
                        content,
                        is_error: *is_error,
                    })
                }
                _ => None,
            };
            if let Some(content) = content
                && let Some(slot) = adapted.get_or_insert_with(|| parts.to_vec()).get_mut(index)
            {
                *slot = Part { content, cache: part.cache, signature: None };
            }
        }
        adapted
    }

    fn notice(&self, media: &Media) -> String {
        format!(
            "[You ({}) cannot read {}. If asked about it, say that you cannot read it; do not guess.]",
            self.offering.model,
            describe(media)
        )
    }

    fn annotate_artifacts(&self, text: &Text) -> Option<Text> {
        memchr::memmem::find(text.escaped().as_bytes(), ARTIFACTS.as_bytes())?;
        let (mut out, mut in_section, mut changed) = (String::new(), false, false);
        for line in text.decode().split_inclusive('\n') {
            out.push_str(line);
            if line.starts_with("## ") {
                in_section = line.starts_with(ARTIFACTS);
            } else if in_section && let Some(media) = artifact(line).filter(|media| !self.reads(media)) {
                let (before, after) = if line.ends_with('\n') { ("", "\n") } else { ("\n", "") };
                out.extend([before, &self.notice(&media), after]);
                changed = true;
            }
        }
        changed.then(|| out.into())
    }
}

fn describe(media: &Media) -> String {
    let name = media.name.as_ref().map(|name| format!(" \"{name}\"")).unwrap_or_default();
    format!("the {}{name} ({})", media.kind, mime_type_of(media))
}

/// The image, audio or video that a line such as `**A** — chart.png [image/png]` lists.
fn artifact(line: &str) -> Option<Media> {
    let (_, listed) = line.trim_start_matches([' ', '\t', '-']).strip_prefix("**")?.split_once("** — ")?;
    let (name, mime_type) = listed.rmatch_indices(" [").find_map(|(at, _)| {
        const LONGEST_TYPE: usize = 128;
        let inside = listed.get(at + 2..)?;
        let mime_type = inside.get(..inside.bytes().take(LONGEST_TYPE).position(|byte| byte == b']')?)?;
        mime_type.contains('/').then_some((listed.get(..at)?, mime_type))
    })?;
    let kind = Some(kind_of(mime_type)).filter(|kind| *kind != MediaKind::File)?;
    let source = Source::Data(Text::default());
    Some(Media { kind, source, mime_type: Some(essence(mime_type)), name: Some(name.into()), detail: None })
}
