//! What the engine asks of a response cache. What is kept, and under which key, is the host's to decide.

use serde::{Deserialize, Serialize};

use super::request::Request;
use crate::catalog::Prompt;
use crate::chat::Message;
use crate::host::Task;
use crate::wire::ClientRequest;
use crate::wire::kinds::Form;

/// One request's view of the cache.
pub trait ResponseCache {
    /// It may first wait for an identical request that is under way.
    fn look_up<'a>(&'a self, query: CacheQuery<'a>) -> Task<'a, Option<CachedAnswer>>;

    /// Is given the events of a client's stream after a miss, as they are written.
    fn copy_events(&self, events: &str);
}

/// A request that is final, at a route or prompt that asks for a cache.
#[derive(Clone, Copy)]
pub struct CacheQuery<'a> {
    pub request: &'a Request,
    /// The route or prompt.
    pub prompt: Option<&'a Prompt>,
    pub subject: Subject<'a>,
    pub ttl_ms: u64,
    /// How long one call may take, and so how long another's is worth waiting for.
    pub timeout_ms: Option<u64>,
}

/// What is asked of the model.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Client(&'a ClientRequest),
    /// A stored prompt, as it was rendered.
    Rendered(&'a [Message]),
    /// `for_client`: the reply is a body, not a value.
    Kind {
        form: &'a Form,
        for_client: bool,
    },
}

/// It is plain data, so that requests can share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CachedAnswer {
    /// The run that got it from the provider.
    pub run_id: String,
    pub model: Option<String>,
    pub vendor: Option<String>,
    pub reported_model: Option<String>,
    pub stop_reason: Option<String>,
    pub served_by_fallback: bool,
    pub dropped: Vec<String>,
    pub body: CachedBody,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CachedBody {
    /// A client's whole reply, or the events of its stream, exactly as they were sent.
    Sent(String),
    /// What a result is made from, each as JSON: a list that holds the reply's message, and the rest.
    Result { messages: String, value: Option<String>, logprobs: Option<String> },
}

impl CachedBody {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Sent(sent) => sent.len(),
            Self::Result { messages, value, logprobs } => {
                messages.len() + value.iter().chain(logprobs).map(String::len).sum::<usize>()
            }
        }
    }
}
