//! One HTTP request, and the way to answer it.

use std::borrow::Cow;
use std::ops::Range;
use std::task::{Context, Poll};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::error_response::ErrorResponse;
use crate::chat::Protocol;
use crate::host::is_header_value;
use crate::json::{Writer, encode};
use crate::wire::write_error;

pub trait Incoming {
    fn method(&self) -> String;

    /// Absolute, with its query.
    fn url(&self) -> String;

    fn header(&self, name: &str) -> Option<String>;

    /// Appends the body's next chunk to `into`. False means that the body has ended.
    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>>;

    /// A body known to be within `max_bytes` may be delivered as one chunk.
    fn expect_whole(&mut self, _max_bytes: usize) {}
}

#[derive(Clone, Debug)]
pub struct Head {
    pub status: u16,
    /// Names are in lower case, and values are printable ASCII.
    pub headers: Vec<(&'static str, String)>,
}

/// Is given either one whole reply, or `open`, any number of writes, and `close`. When the client leaves,
/// the host cancels the request's context.
pub trait Responder {
    fn whole(&mut self, head: Head, body: &[u8]);

    fn open(&mut self, head: Head);

    fn write(&mut self, chunk: &[u8]);

    /// Pending while the client is behind.
    fn poll_ready(&mut self, context: &mut Context) -> Poll<()>;

    fn close(&mut self);

    /// In place of `close`: breaks the connection, so that the client cannot take the body for a whole one.
    fn abort(&mut self, reason: &str);
}

pub(super) const JSON: &str = "application/json";

pub(super) struct HttpExchange<'a> {
    pub request: &'a mut dyn Incoming,
    pub responder: &'a mut dyn Responder,
    pub method: String,
    url: String,
    path: Range<usize>,
    /// Sent with whatever the reply turns out to be.
    headers: Vec<(&'static str, String)>,
}

impl<'a> HttpExchange<'a> {
    pub fn new(request: &'a mut dyn Incoming, responder: &'a mut dyn Responder) -> Self {
        let url = request.url();
        let path = path_range(&url);
        Self { method: request.method(), url, path, request, responder, headers: Vec::with_capacity(8) }
    }

    /// Without a trailing slash, so the root is empty, and still percent-encoded.
    pub fn path(&self) -> &str {
        self.url.get(self.path.clone()).unwrap_or_default()
    }

    pub fn set_header(&mut self, name: &'static str, value: String) {
        self.headers.push((name, value));
    }

    /// Sets a header to a list of names, which users choose and may hold anything.
    pub fn set_names(&mut self, header: &'static str, names: &[&str]) {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b',');
        const LONGEST_VALUE: usize = 2048;
        let mut value = String::new();
        for name in names {
            value.push_str(if value.is_empty() { "" } else { ", " });
            value.extend(utf8_percent_encode(name, ESCAPED));
        }
        value.truncate(LONGEST_VALUE);
        if !value.is_empty() {
            self.set_header(header, value);
        }
    }

    pub fn head(&mut self, status: u16, content_type: &str) -> Head {
        let is_valid = is_header_value(content_type);
        self.set_header(
            "content-type",
            if is_valid { content_type } else { "application/octet-stream" }.into(),
        );
        Head { status, headers: std::mem::take(&mut self.headers) }
    }

    pub fn reply(&mut self, status: u16, content_type: &str, body: &[u8]) {
        let head = self.head(status, content_type);
        self.responder.whole(head, body);
    }

    pub fn require_method(&self, allowed: &[&str]) -> Result<(), ErrorResponse> {
        if allowed.contains(&self.method.as_str()) {
            Ok(())
        } else {
            Err(ErrorResponse::wrong_method(allowed))
        }
    }

    /// The protocol in which this client reads errors. None for routes that are our own.
    pub fn protocol(&self) -> Option<Protocol> {
        match self.path() {
            "/v1/chat/completions" => Some(Protocol::OpenAiChat),
            "/v1/responses" => Some(Protocol::OpenAiResponses),
            path if path.starts_with("/v1/messages") => Some(Protocol::Anthropic),
            path if path.starts_with("/v1/prompts/") || path.starts_with("/admin") => None,
            _ if self.request.header("anthropic-version").is_some() => Some(Protocol::Anthropic),
            _ => Some(Protocol::OpenAiChat),
        }
    }

    pub fn fail(&mut self, response: &ErrorResponse) {
        let body = match self.protocol() {
            Some(protocol) => write_error(protocol, &response.error, response.status),
            None => {
                let mut out = Writer::default();
                out.object().field("success", false).key("error").raw(&encode(&response.error));
                out.end_object().take()
            }
        };
        self.fail_with(response, &body);
    }

    pub fn fail_with(&mut self, response: &ErrorResponse, body: &str) {
        self.headers.extend(response.headers());
        self.reply(response.status, JSON, body.as_bytes());
    }
}

#[cfg(feature = "server")]
impl HttpExchange<'_> {
    /// The query's parameters, apart from those with an empty value.
    pub fn query(&self) -> Vec<(String, String)> {
        let decode = |text: &str| unescape(&text.replace('+', " ")).into_owned();
        let Some((_, query)) = self.url.split_once('?') else { return Vec::new() };
        let pairs =
            query.split('&').filter_map(|pair| pair.split_once('=')).filter(|(_, value)| !value.is_empty());
        pairs.map(|(name, value)| (decode(name), decode(value))).collect()
    }
}

/// Where an absolute URL's path is, without any trailing slash.
fn path_range(url: &str) -> Range<usize> {
    let without_query = url.split(['?', '#']).next().unwrap_or(url);
    let end = without_query.trim_end_matches('/').len();
    // The first two slashes come before the host.
    let start = without_query.match_indices('/').nth(2).map_or(end, |(at, _)| at);
    start.min(end)..end
}

pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}
