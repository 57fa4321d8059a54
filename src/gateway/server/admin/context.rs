//! What the admin routes have in common.

use futures_util::future::join_all;
use serde::Serialize;

use crate::catalog::Catalog;
use crate::gateway::access::Trusted;
use crate::gateway::body::read_body;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::exchange::Incoming;
use crate::gateway::server::runtime::{Runtime, storage_failed};
use crate::gateway::server::shared::Shared;
use crate::gateway::state::{ObjectId, StateOperation};
use crate::govern::AdminEvent;
use crate::json::{Document, Problem};
use crate::limits::ADMIN_REQUEST_BYTES;

pub(super) const KEY_ID_PREFIX: &str = "key_";

/// Part of a list.
#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
    /// Present when shards could not be read, so that `data` lacks what they hold. Each names one, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "declarations", ts(optional))]
    pub gaps: Option<Vec<String>>,
}

impl<T> Page<T> {
    pub(super) fn new(data: Vec<T>, next_cursor: Option<String>, gaps: Vec<String>) -> Self {
        Self { data, next_cursor, gaps: (!gaps.is_empty()).then_some(gaps) }
    }
}

/// A request that has shown the admin key.
#[derive(Clone, Copy)]
pub(super) struct Admin<'a> {
    pub shared: &'a Shared,
    pub runtime: &'a Runtime,
}

pub(super) struct ShardAnswers<T> {
    /// Each with its shard's number.
    pub answers: Vec<(u32, T)>,
    /// For each shard that failed, which it is and why.
    pub gaps: Vec<String>,
}

impl<'a> Admin<'a> {
    pub fn catalog(self) -> &'a Catalog {
        &self.shared.engine.catalog
    }

    pub async fn read_body(self, request: &mut dyn Incoming) -> Result<Document, ErrorResponse> {
        let body = read_body(request, ADMIN_REQUEST_BYTES, &Trusted, &self.runtime.cancellation).await?;
        Ok(Document::from_bytes(body).map_err(Problem::from)?)
    }

    /// Changes a key or a stored budget. This gateway knows of it at once, and the others when their caches expire.
    pub async fn change_terms<Op: StateOperation>(self, operation: Op) -> Result<Op::Output, ErrorResponse> {
        // It is awaited even if the client leaves, so that a change is not made without its audit event.
        let outcome = self.runtime.state.call(ObjectId::Keys, operation).await;
        // Also after an error, since the change may have been made and only its answer lost.
        self.shared.auth.clear_cache();
        outcome.map_err(storage_failed)
    }

    /// Saves the event before the change is acknowledged.
    pub async fn audit(self, event: AdminEvent) {
        if self.catalog().records.audit {
            self.shared.outbox.post(self.runtime, |pending| pending.admin_events.push(event));
            self.shared.outbox.save(self.runtime).await;
        }
    }

    /// Asks every shard, once this isolate's own records have been saved. It fails only if none answers.
    pub async fn ask_all_shards<Op: StateOperation + Clone>(
        self,
        operation: Op,
    ) -> Result<ShardAnswers<Op::Output>, ErrorResponse> {
        self.shared.outbox.save(self.runtime).await;
        let count = self.shared.shards.readable(self.runtime).await;
        let asked = self.ask_shards((0..count).map(|shard| (shard, operation.clone()))).await?;
        if asked.answers.is_empty() {
            return Err(storage_failed(asked.gaps.join("; ")));
        }
        Ok(asked)
    }

    pub async fn ask_shards<Op: StateOperation>(
        self,
        requests: impl IntoIterator<Item = (u32, Op)>,
    ) -> Result<ShardAnswers<Op::Output>, ErrorResponse> {
        let calls = requests.into_iter().map(|(shard, operation)| async move {
            (shard, self.runtime.state.call(ObjectId::Records(shard), operation).await)
        });
        let mut asked = ShardAnswers { answers: Vec::new(), gaps: Vec::new() };
        for (shard, outcome) in self.runtime.until_cancelled(join_all(calls)).await? {
            match outcome {
                Ok(answer) => asked.answers.push((shard, answer)),
                Err(error) => asked.gaps.push(error.to_string()),
            }
        }
        Ok(asked)
    }
}

/// Whether a key or a budget may be called this.
pub(super) fn is_name(name: &str) -> bool {
    !name.is_empty() && name.len() <= 200 && name.trim() == name && !name.contains(char::is_control)
}

pub(super) fn not_found(message: String) -> ErrorResponse {
    ErrorResponse::new(404, "not_found", message)
}
