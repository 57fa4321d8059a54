//! The workbench's files, which a release build holds within itself.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::Full;
use hyper::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response};
use rust_embed::Embed;

use crate::headers::Headers;

const TYPES: [(&str, &str); 6] = [
    ("html", "text/html; charset=utf-8"),
    ("js", "text/javascript; charset=utf-8"),
    ("css", "text/css; charset=utf-8"),
    ("svg", "image/svg+xml"),
    ("wasm", "application/wasm"),
    ("woff2", "font/woff2"),
];
/// Those that `js/worker/workbench.ts` sends, and `vary`.
const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", "frame-ancestors 'self'"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-embedder-policy", "credentialless"),
    ("cross-origin-resource-policy", "cross-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("vary", "accept-encoding"),
];

#[derive(Embed)]
#[folder = "dist/www"]
#[allow_missing = true]
struct Files;

pub fn is_included() -> bool {
    Files::get("index.html").is_some()
}

pub struct File {
    name: String,
    content_type: &'static str,
    bytes: Bytes,
    wants_gzip: bool,
}

/// None unless the request is for a file that the workbench has.
pub fn find(request: &Parts) -> Option<File> {
    if request.method != Method::GET && request.method != Method::HEAD {
        return None;
    }
    let name = match request.uri.path() {
        "/" => "index.html",
        path => path.strip_prefix('/')?,
    };
    let (_, extension) = name.rsplit_once('.')?;
    let (_, content_type) = TYPES.into_iter().find(|(known, _)| *known == extension)?;
    if name.strip_prefix("assets/").unwrap_or(name).contains(['/', '\\']) {
        return None;
    }
    let bytes = match Files::get(name)?.data {
        Cow::Borrowed(bytes) => Bytes::from_static(bytes),
        Cow::Owned(bytes) => Bytes::from(bytes),
    };
    let encodings = Headers::copy(&request.headers).get("accept-encoding").unwrap_or_default();
    let wants_gzip = encodings.split(',').any(|encoding| encoding.trim() == "gzip");
    Some(File { name: name.into(), content_type, bytes, wants_gzip })
}

impl File {
    pub async fn into_response(self) -> Response<Full<Bytes>> {
        let Self { name, content_type, bytes, wants_gzip } = self;
        // Names under assets/ hold a hash of their content.
        let caching =
            if name.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
        let mut response = Response::new(Full::new(bytes.clone()));
        if wants_gzip && let Ok(Ok(packed)) = tokio::task::spawn_blocking(|| gzip(name, bytes)).await {
            *response.body_mut() = Full::new(packed);
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static(caching));
        for (name, value) in HEADERS {
            headers.insert(name, HeaderValue::from_static(value));
        }
        response
    }
}

/// Anyone may ask for a file, so each is compressed only once, and one at a time.
fn gzip(name: String, bytes: Bytes) -> io::Result<Bytes> {
    static PACKED: Mutex<BTreeMap<String, Bytes>> = Mutex::new(BTreeMap::new());
    let mut known = PACKED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(packed) = known.get(&name) {
        return Ok(packed.clone());
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&bytes)?;
    Ok(known.entry(name).or_insert(encoder.finish()?.into()).clone())
}
