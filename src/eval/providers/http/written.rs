//! The two ways in which a suite writes a request: in parts, or out as HTTP.

use indexmap::IndexMap;

use crate::eval::credentials::keys_in_request;
use crate::eval::providers::provider::Spec;
use crate::eval::read::{Fault, Loaded, Loader, extension_of};
use crate::eval::template::has_tags;
use crate::eval::values::text_of;
use crate::json::Kind;

/// A request's parts, before they are compiled.
pub struct Written {
    pub method: Option<String>,
    pub url: String,
    pub headers: IndexMap<String, String>,
    pub body: Option<String>,
}

pub fn read_parts(loader: &mut Loader, spec: &Spec) -> Loaded<Written> {
    let config = spec.config;
    let headers = config.get("headers").members();
    let mut written = Written {
        method: config.get("method").optional()?,
        url: text_of(config.get("url").or(spec.written_id)),
        headers: headers.map(|(name, value)| (text_of(name).to_ascii_lowercase(), text_of(value))).collect(),
        body: None,
    };
    if written.url == "http" || written.url == "https" {
        return Err(Fault::at(spec.entry, "an `http` provider needs a `url` or a `request` in its `config`"));
    }
    let Some(body) = config.get("body").if_set() else { return Ok(written) };
    let (text, is_structure) = match loader.file_named(body)? {
        Some(path) if matches!(extension_of(&path).as_str(), "json" | "yaml" | "yml") => {
            (text_of(loader.source(&path, body)?.root()), true)
        }
        Some(path) => (loader.text(&path, body)?.to_string(), false),
        None => (text_of(body), body.kind() != Kind::String),
    };
    match written.method.as_deref() {
        None => loader.warn(format!("{} has no `method`, so it sends a GET without its `body`", spec.label)),
        Some("GET") => {}
        Some(_) => {
            let usual = if is_structure { "application/json" } else { "application/x-www-form-urlencoded" };
            let kind = written.headers.entry("content-type".into()).or_insert_with(|| usual.into());
            if is_structure && !kind.to_lowercase().contains("json") {
                return Err(Fault::at(
                    body,
                    format!("the content type is `{kind}`, so write the `body` as text"),
                ));
            }
        }
    }
    Ok(Written { body: Some(text), ..written })
}

/// A request that is written out as HTTP.
pub fn read_raw(loader: &mut Loader, spec: &Spec) -> Loaded<Written> {
    let request = spec.config.get("request");
    let text = match loader.file_named(request)? {
        Some(path) => loader.text(&path, request)?.to_string(),
        None => text_of(request).replace("\r\n", "\n"),
    };
    for key in keys_in_request(&text).filter(|key| !has_tags(key)) {
        loader.secrets.note(key.rsplit(' ').next().unwrap_or(key));
    }
    let (head, body) = text.trim().split_once("\n\n").unwrap_or((text.trim(), ""));
    let (first_line, header_lines) = head.split_once('\n').unwrap_or((head, ""));
    let malformed =
        || Fault::at(request, "expected a line such as `POST /chat HTTP/1.1`, then headers with a `Host`");
    let (method, rest) = first_line.split_once(' ').ok_or_else(malformed)?;
    let target = rest.rsplit_once(" HTTP/").map_or(rest, |(target, _)| target).trim();
    let mut headers = IndexMap::new();
    for line in header_lines.lines() {
        let (name, value) = line.split_once(':').ok_or_else(malformed)?;
        headers.insert(name.trim().to_ascii_lowercase(), value.trim().to_owned());
    }
    headers.shift_remove("content-length");
    let host = headers.shift_remove("host");
    let is_secure = spec.id.starts_with("https") || spec.config.get("useHttps").as_bool() == Some(true);
    let url = match host {
        _ if !target.starts_with('/') => target.into(),
        Some(host) => format!("{}://{host}{target}", if is_secure { "https" } else { "http" }),
        None => return Err(malformed()),
    };
    Ok(Written { method: Some(method.into()), url, headers, body: (!body.is_empty()).then(|| body.into()) })
}
