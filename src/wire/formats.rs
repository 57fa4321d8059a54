//! The media formats that providers know, by MIME type and by file extension.

use crate::chat::{Media, MediaKind, Source};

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
pub fn mime_type_of_name(name: &str) -> Option<&'static str> {
    let extension = name.rsplit('.').next()?;
    FORMATS.iter().find(|(_, known)| known.eq_ignore_ascii_case(extension)).map(|(mime_type, _)| *mime_type)
}

/// What the media is by its MIME type, whatever block it came in, and its format's extension.
pub fn format(media: &Media) -> Option<(MediaKind, &'static str)> {
    let given = mime_type(media)?.split(';').next()?.trim();
    let (mime_type, extension) = FORMATS.iter().find(|(known, _)| known.eq_ignore_ascii_case(given))?;
    Some((mime_type.split('/').next().and_then(MediaKind::parse).unwrap_or(MediaKind::File), extension))
}
