//! One HTTP request, and the way to answer it.

use std::borrow::Cow;
use std::ops::Range;
use std::task::{Context, Poll};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::failure::Failure;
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

    fn write(&mut self, chunk: &str);

    /// Pending while the client is behind.
    fn poll_ready(&mut self, context: &mut Context) -> Poll<()>;

    fn close(&mut self);
}

pub(super) const JSON: &str = "application/json";

pub(super) struct Exchange<'a> {
    pub request: &'a mut dyn Incoming,
    pub responder: &'a mut dyn Responder,
    pub method: String,
    url: String,
    path: Range<usize>,
    /// Sent with whatever the reply turns out to be.
    headers: Vec<(&'static str, String)>,
}

impl<'a> Exchange<'a> {
    pub fn new(request: &'a mut dyn Incoming, responder: &'a mut dyn Responder) -> Self {
        let url = request.url();
        let bytes = url.bytes().take_while(|byte| !matches!(byte, b'?' | b'#')).enumerate();
        let start = bytes.clone().filter(|(_, byte)| *byte == b'/').nth(2).map_or(url.len(), |(at, _)| at);
        let end = bytes.filter(|(_, byte)| *byte != b'/').last().map_or(0, |(at, _)| at + 1);
        let (method, headers) = (request.method(), Vec::with_capacity(8));
        Self { method, url, path: start..end, request, responder, headers }
    }

    /// Without a trailing slash, and still percent-encoded.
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

    pub fn require_method(&self, allowed: &'static str) -> Result<(), Failure> {
        if allowed
            .as_bytes()
            .split(|byte| !byte.is_ascii_uppercase())
            .any(|method| method == self.method.as_bytes())
        {
            return Ok(());
        }
        Err(Failure::wrong_method(allowed))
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

    pub fn fail(&mut self, failure: &Failure) {
        let body = match self.protocol() {
            Some(protocol) => write_error(protocol, &failure.error, failure.status),
            None => {
                let mut out = Writer::default();
                out.object().field("success", false).key("error").raw(&encode(&failure.error));
                out.end_object().take()
            }
        };
        self.fail_with(failure, &body);
    }

    pub fn fail_with(&mut self, failure: &Failure, body: &str) {
        self.headers.extend(failure.headers());
        self.reply(failure.status, JSON, body.as_bytes());
    }
}

#[cfg(feature = "server")]
impl Exchange<'_> {
    pub fn query(&self) -> Vec<(String, String)> {
        let decode = |text: &str| unescape(&text.replace('+', " ")).into_owned();
        let query = self.url.split_once('?').unwrap_or_default().1;
        let pairs =
            query.split('&').filter_map(|pair| pair.split_once('=')).filter(|(_, value)| !value.is_empty());
        pairs.map(|(name, value)| (decode(name), decode(value))).collect()
    }
}

pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}
