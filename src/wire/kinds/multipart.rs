//! `multipart/form-data`. A client's body is always written afresh, so that a provider reads what we read.

use memchr::memmem;
use sha2::{Digest, Sha256};

use super::Upload;
use crate::digest::hex;
use crate::json::{Kind, Node, Writer};
use crate::limits;

pub fn boundary(content_type: &str) -> Option<&str> {
    let (kind, parameters) = content_type.split_once(';')?;
    parameter(parameters, "boundary").filter(|_| kind.trim().eq_ignore_ascii_case("multipart/form-data"))
}

/// The text fields as a JSON object, and the files.
pub fn read(body: &[u8], boundary: &str) -> Result<(String, Vec<Upload>), &'static str> {
    const BROKEN: &str = "the multipart body is cut or malformed";
    let delimiter = format!("\r\n--{boundary}");
    let opening = delimiter.trim_start().as_bytes();
    let mut rest =
        body.strip_prefix(opening).or_else(|| Some(split(body, delimiter.as_bytes())?.1)).ok_or(BROKEN)?;
    let (mut fields, mut uploads) = (Writer::default(), Vec::new());
    fields.object();
    for _ in 0..=limits::MULTIPART_PARTS {
        if rest.starts_with(b"--") {
            return Ok((fields.end_object().take(), uploads));
        }
        let (part, after) = split(rest, delimiter.as_bytes()).ok_or(BROKEN)?;
        let (head, content) = split(part, b"\r\n\r\n").ok_or(BROKEN)?;
        let head = String::from_utf8_lossy(head);
        let header = |wanted: &str| {
            head.lines()
                .filter_map(|line| line.split_once(':'))
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.trim())
        };
        let disposition = header("content-disposition").ok_or(BROKEN)?;
        let field = parameter(disposition, "name").ok_or(BROKEN)?;
        match parameter(disposition, "filename") {
            None => {
                fields.field(field, str::from_utf8(content).map_err(|_| "a multipart field is not UTF-8")?);
            }
            Some(_) if !["file", "image", "image[]", "mask"].contains(&field) => {
                return Err("only `file`, `image` and `mask` may be files");
            }
            Some(name) => uploads.push(Upload {
                field: field.into(),
                name: name.into(),
                mime_type: header("content-type").unwrap_or("application/octet-stream").into(),
                bytes: content.to_vec(),
            }),
        }
        rest = after;
    }
    Err("the multipart body has more than 256 parts")
}

/// The content type, and the body.
pub fn write(fields: Node, uploads: &[Upload]) -> (String, Vec<u8>) {
    let mut parts = Vec::new();
    for (key, value) in fields.members() {
        let key = quotable(&key.as_str().unwrap_or_default());
        let (key, values) = if value.kind() == Kind::Array {
            (key + "[]", value.items().collect())
        } else {
            (key, vec![value])
        };
        for value in values.into_iter().filter(|value| value.is_set()) {
            let text = value.as_string().unwrap_or_else(|| value.raw().into());
            parts.push((format!("name=\"{key}\""), text.into_bytes().into()));
        }
    }
    for Upload { field, name, mime_type, bytes } in uploads {
        let head = format!(
            "name=\"{field}\"; filename=\"{}\"\r\nContent-Type: {}",
            quotable(name),
            mime_type.replace(char::is_control, "")
        );
        parts.push((head, std::borrow::Cow::Borrowed(&bytes[..])));
    }

    let mut boundary = String::from("fairlead-form-boundary");
    if parts.iter().any(|(_, content)| memmem::find(content, boundary.as_bytes()).is_some()) {
        // The contents' own digest cannot be planted in them.
        let digest = parts.iter().fold(Sha256::new(), |digest, (_, content)| digest.chain_update(content));
        boundary = hex(&digest.finalize());
    }
    let mut body =
        Vec::with_capacity(parts.iter().map(|(head, content)| head.len() + content.len() + 192).sum());
    for (head, content) in parts {
        body.extend_from_slice(
            format!("--{boundary}\r\nContent-Disposition: form-data; {head}\r\n\r\n").as_bytes(),
        );
        body.extend_from_slice(&content);
        body.extend_from_slice(b"\r\n");
    }
    body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    (format!("multipart/form-data; boundary={boundary}"), body)
}

fn split<'a>(bytes: &'a [u8], at: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) = bytes.split_at_checked(memmem::find(bytes, at)?)?;
    Some((before, rest.get(at.len()..)?))
}

/// The value of `name` among `a=1; b="2;3"`.
fn parameter<'a>(mut parameters: &'a str, name: &str) -> Option<&'a str> {
    loop {
        let (key, rest) = parameters.split_once('=')?;
        let (value, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_once(';').unwrap_or((rest, "")),
        };
        if key.rsplit(';').next()?.trim().eq_ignore_ascii_case(name) {
            return Some(value.trim());
        }
        parameters = rest;
    }
}

/// Text that stays text between a header's quotes.
fn quotable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || matches!(letter, '"' | '\\'), "_")
}
