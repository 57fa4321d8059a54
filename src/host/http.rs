//! Outgoing HTTP.

use std::borrow::Cow;
use std::task::{Context, Poll};

use super::Answer;

/// A POST. It holds a key, so it has no `Debug`.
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

pub trait Http {
    /// Resolves when the headers arrive. Redirects are never followed. Dropping the task, or the
    /// response before its end, closes the connection.
    fn send(&self, request: HttpRequest) -> Answer<Box<dyn HttpResponse>>;
}

pub trait HttpResponse {
    fn status(&self) -> u16;

    fn header(&self, name: &str) -> Option<String>;

    /// Appends the next network chunk to `into`. False means that the body has ended.
    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>>;

    /// Says that nothing is gained by seeing chunks as they come, so a body known to be within
    /// `max_bytes` may be delivered as one.
    fn expect_whole(&mut self, _max_bytes: usize) {}
}

/// Whether a call that failed with `cause` had sent nothing. `fetch` tells that only in words, which are
/// those of Node, Bun, Deno and workerd.
pub fn never_connected(cause: &str, after_ms: u64) -> bool {
    const SIGNS: [&str; 13] = [
        "refused",
        "enotfound",
        "eai_again",
        "unable to connect",
        "connect timeout",
        "connect ehostunreach",
        "connect enetunreach",
        "connect etimedout",
        "before secure tls",
        "wrong version number",
        "dns",
        "bad port",
        "certificate",
    ];
    // workerd words a refused connection and a reset one alike, but only a refusal is this quick.
    const SOONEST_WORK_MS: u64 = 250;
    let cause = cause.to_ascii_lowercase();
    SIGNS.iter().any(|sign| cause.contains(sign))
        || (cause.contains("network connection lost") && after_ms < SOONEST_WORK_MS)
}
