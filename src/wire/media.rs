//! Media: the formats that providers know, and the forms that OpenAI's two protocols share.

use super::shared::{required_string, required_text};
use crate::chat::{Media, MediaKind, Source};
use crate::json::{Node, Problem, Text, ToJson, Writer};

/// The first entry for an extension has its usual MIME type.
const FORMATS: &[(&str, &str)] = &[
    ("image/png", "png"),
    ("image/jpeg", "jpeg"),
    ("image/jpg", "jpeg"),
    ("image/jpeg", "jpg"),
    ("image/gif", "gif"),
    ("image/webp", "webp"),
    ("audio/mpeg", "mp3"),
    ("audio/mp3", "mp3"),
    ("audio/wav", "wav"),
    ("audio/x-wav", "wav"),
    ("audio/aac", "aac"),
    ("audio/flac", "flac"),
    ("audio/mp4", "m4a"),
    ("audio/ogg", "ogg"),
    ("audio/opus", "opus"),
    ("video/mp4", "mp4"),
    ("video/webm", "webm"),
    ("audio/webm", "webm"),
    ("video/quicktime", "mov"),
    ("video/x-matroska", "mkv"),
    ("video/x-flv", "flv"),
    ("video/mpeg", "mpeg"),
    ("video/x-ms-wmv", "wmv"),
    ("application/pdf", "pdf"),
    ("text/plain", "txt"),
    ("text/csv", "csv"),
    ("text/html", "html"),
    ("text/markdown", "md"),
    ("application/msword", "doc"),
    ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"),
    ("application/vnd.ms-excel", "xls"),
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
];

/// As given, else as the extension of the media's URL implies.
pub fn mime_type(media: &Media) -> Option<&str> {
    media.mime_type.as_deref().or_else(|| {
        let Source::Url(url) = &media.source else { return None };
        mime_type_of_name(url.decode().split(['?', '#']).next()?)
    })
}

/// Takes a file's name, or just its extension.
fn mime_type_of_name(name: &str) -> Option<&'static str> {
    let extension = name.rsplit('.').next()?;
    FORMATS.iter().find(|(_, known)| known.eq_ignore_ascii_case(extension)).map(|(mime_type, _)| *mime_type)
}

/// What the media is by its MIME type, whatever block it came in, and its format's extension.
pub fn format(media: &Media) -> Option<(MediaKind, &'static str)> {
    let given = mime_type(media)?.split(';').next()?.trim();
    let (mime_type, extension) = FORMATS.iter().find(|(known, _)| known.eq_ignore_ascii_case(given))?;
    Some((MediaKind::of_mime_type(mime_type), extension))
}

/// The format's usual extension, else the MIME subtype.
pub fn extension(media: &Media) -> Option<&str> {
    format(media)
        .map(|(_, extension)| extension)
        .or_else(|| media.mime_type.as_deref()?.split(['/', ';']).nth(1))
}

/// OpenAI requires a name, and tells the format by its extension.
pub fn file_name(media: &Media) -> String {
    media.name.clone().unwrap_or_else(|| ["file.", extension(media).unwrap_or("pdf")].concat())
}

/// Reads the inside of an `input_audio`.
pub fn read_audio(audio: Node) -> Result<Media, Problem> {
    let format = required_string(audio, "format")?;
    let known = mime_type_of_name(&format).filter(|known| known.starts_with("audio/"));
    let mime_type = known.map_or_else(|| ["audio/", &format].concat(), str::to_owned);
    Ok(Media::new(MediaKind::Audio, Source::Data(required_text(audio, "data")?), Some(mime_type)))
}

/// Reads a `file_data`: a URL, or bare base64 whose type only the file's name tells.
pub fn read_file_data(data: Text, name: Option<&str>) -> Media {
    const LONGEST_SCHEME: usize = 8;
    if data.escaped().bytes().take(LONGEST_SCHEME).any(|byte| byte == b':') {
        return Media::at_url(MediaKind::File, data);
    }
    let mime_type = name.and_then(mime_type_of_name).unwrap_or("application/pdf");
    Media::new(MediaKind::File, Source::Data(data), Some(mime_type.into()))
}

/// Writes media as a URL. Inline data becomes a `data:` URL, in one copy.
pub struct MediaUrl<'a>(pub &'a Media);

impl ToJson for MediaUrl<'_> {
    fn write(&self, out: &mut Writer) {
        match &self.0.source {
            Source::Data(data) => {
                let mime_type = Text::from(self.0.mime_type.as_deref().unwrap_or_default());
                out.raw("\"data:")
                    .literal(mime_type.escaped())
                    .literal(";base64,")
                    .literal(data.escaped())
                    .raw("\"")
            }
            Source::Url(url) => out.value(url),
            Source::FileId(id) => out.value(id),
        };
    }
}
