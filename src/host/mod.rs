//! What the engine asks of its host. Everything is single-threaded, as in JavaScript.

mod cancel;
mod http;
pub mod library;
mod log;
mod secret;

use std::pin::Pin;
use std::rc::Rc;

pub use cancel::Cancellation;
pub use http::{
    Http, HttpError, HttpRequest, HttpResponse, PendingResponse, check_header, is_header_name,
    is_header_value,
};
pub use log::{LogEntry, Logger, Severity};
pub use secret::{Credential, Secret};

/// Work in progress. Dropping it stops the work and releases what it holds.
pub type Task<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// What a replaceable part of the host answers: a value, or what went wrong in it.
pub type Answer<T> = Task<'static, Result<T, String>>;

/// A host's say in a decision. None leaves the engine's own; an error is logged and does the same.
pub type Hook<Question, Decision> = Rc<dyn Fn(&Question) -> Result<Option<Decision>, String>>;

pub type AsyncHook<Question, Output> = Rc<dyn Fn(&Question) -> Answer<Output>>;

pub trait Clock {
    /// Milliseconds since the Unix epoch.
    fn now_ms(&self) -> u64;

    fn sleep(&self, ms: u64) -> Task<'static, ()>;

    /// A time zone's offset from UTC in seconds, and its short name, at a moment. None if it is unknown.
    fn zone(&self, timezone: &str, at_ms: u64) -> Option<(i32, String)>;
}

pub trait Random {
    /// Good enough for jitter and ids, not for keys.
    fn next_u64(&self) -> u64;

    /// Uniform in [0, 1).
    fn fraction(&self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }
}

pub trait Environment {
    fn variable(&self, name: &str) -> Option<String>;

    /// A variable's value, trimmed, unless it is blank.
    fn filled(&self, name: &str) -> Option<String> {
        Some(self.variable(name)?.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The text of the file whose path is in this variable. No other file can be read.
    fn file_named_by(&self, _variable: &str) -> Result<String, String> {
        Err("this runtime has no files".into())
    }
}

pub trait Signer {
    /// RSASSA-PKCS1-v1_5 with SHA-256, under a PKCS #8 key in DER.
    fn sign_rs256(&self, key: &[u8], message: &[u8]) -> Answer<Vec<u8>>;
}

pub trait Background {
    /// Carries `task` on after the current call has returned.
    fn spawn(&self, task: Task<'static, ()>);
}

/// Counts one request's reply against the memory that it shares with other requests.
pub trait ReplyMemory {
    /// Says how many bytes of the reply are held now. They are counted even if the answer is false, which
    /// means that memory is short and that they should be passed on if they can be.
    fn hold(&self, bytes: usize) -> bool;
}

/// The host as one request sees it. In a Worker, I/O belongs to the request that began it, so the
/// engine keeps no host of its own.
#[derive(Clone)]
pub struct Host {
    pub http: Rc<dyn Http>,
    pub clock: Rc<dyn Clock>,
    pub random: Rc<dyn Random>,
    pub environment: Rc<dyn Environment>,
    pub signer: Rc<dyn Signer>,
    pub background: Rc<dyn Background>,
    pub logger: Rc<dyn Logger>,
}
