//! Outgoing HTTP.

use std::borrow::Cow;
use std::fmt;
use std::task::{Context, Poll};

use super::Task;

/// It holds a key, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct HttpRequest {
    pub url: String,
    /// Names are in lower case.
    pub headers: Vec<(Cow<'static, str>, String)>,
    pub body: Vec<u8>,
}

pub fn is_header_name(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

pub fn is_header_value(value: &str) -> bool {
    value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// For a host to call before it sends a header. The error never quotes the text, which may be a key.
pub fn check_header(name: &str, value: &str) -> Result<(), String> {
    if !is_header_name(name) {
        return Err("a header's name may hold only letters, digits, `-`, `_` and `.`".into());
    }
    if !value.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
        return Err(format!("the `{name}` header holds a character that HTTP cannot carry"));
    }
    Ok(())
}

/// Why a call has no response, or only part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpError {
    /// For people to read. Nothing may be decided by its wording.
    pub message: String,
    /// False only if the host is sure that the server saw none of the request, and so cannot bill for it.
    pub may_have_been_sent: bool,
}

impl HttpError {
    /// The call failed before any of the request left, as when the connection is refused.
    pub fn not_sent(message: impl Into<String>) -> Self {
        Self { message: message.into(), may_have_been_sent: false }
    }

    /// The call failed when the server may already have had the request.
    pub fn interrupted(message: impl Into<String>) -> Self {
        Self { message: message.into(), may_have_been_sent: true }
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

/// A call that is waiting for its response's headers.
pub type PendingResponse = Task<'static, Result<Box<dyn HttpResponse>, HttpError>>;

pub trait Http {
    /// Sends a POST, and resolves when the headers arrive. Redirects are never followed. Dropping the task, or the
    /// response before its end, closes the connection.
    fn send(&self, request: HttpRequest) -> PendingResponse;

    /// As [`Self::send`], but as a GET. The request has no body.
    fn get(&self, request: HttpRequest) -> PendingResponse;
}

pub trait HttpResponse {
    fn status(&self) -> u16;

    fn header(&self, name: &str) -> Option<String>;

    /// Appends the next network chunk to `into`. False means that the body has ended.
    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, HttpError>>;

    /// Says that nothing is gained by seeing chunks as they come, so a body known to be within
    /// `max_bytes` may be delivered as one.
    fn expect_whole(&mut self, _max_bytes: usize) {}
}
