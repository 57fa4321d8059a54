//! The host, as one request to the server sees it.

use std::pin::pin;

use futures_util::future::{Either, select};

use crate::gateway::body::until_cancelled;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::state::{ObjectError, ObjectId, StateClient, StateOperation, StorageError};
use crate::host::{Cancellation, Host, LogEntry, Severity};

#[derive(Clone)]
pub struct Runtime {
    pub host: Host,
    /// From [`Server::connect`](super::Server::connect).
    pub state: StateClient,
    /// Random bytes that are good enough for a key.
    pub secret_bytes: fn() -> Result<[u8; 32], String>,
    /// Cancelled when the client leaves.
    pub cancellation: Cancellation,
}

impl Runtime {
    /// Calls an object on behalf of a client who cannot be served without it.
    pub(super) async fn call<Op: StateOperation>(
        &self,
        object: ObjectId,
        operation: Op,
    ) -> Result<Op::Output, ErrorResponse> {
        self.until_cancelled(self.state.call(object, operation)).await?.map_err(storage_failed)
    }

    /// Calls an object, and gives up after `timeout_ms`.
    pub(super) async fn call_within<Op: StateOperation>(
        &self,
        timeout_ms: u64,
        object: ObjectId,
        operation: Op,
    ) -> Result<Op::Output, ObjectError> {
        let call = self.state.call(object.clone(), operation);
        self.within(timeout_ms, call).await.unwrap_or_else(|| {
            let cause = StorageError::TimedOut(format!("no answer came in {timeout_ms} ms"));
            Err(self.state.error_in(&object, cause))
        })
    }

    /// None if `work` takes longer than `timeout_ms`.
    pub(super) async fn within<T>(&self, timeout_ms: u64, work: impl Future<Output = T>) -> Option<T> {
        match select(pin!(work), self.host.clock.sleep(timeout_ms)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    pub(super) async fn until_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, ErrorResponse> {
        Ok(until_cancelled(&self.cancellation, work).await?)
    }

    pub(super) fn now_ms(&self) -> u64 {
        self.host.clock.now_ms()
    }

    pub(super) fn log(&self, severity: Severity, category: &'static str, message: String) {
        self.host.logger.log(LogEntry::new(severity, category, message));
    }
}

pub(super) fn storage_failed(why: impl std::fmt::Display) -> ErrorResponse {
    ErrorResponse::new(503, "storage_unavailable", format!("the gateway's storage failed: {why}"))
}
