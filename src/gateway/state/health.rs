//! What a process has learned of its objects from the calls that it made.

use std::collections::{BTreeMap, BTreeSet};

use super::error::{ObjectError, StorageError};
use super::protocol::ObjectId;
use crate::sync::Lock;

/// A failure that has not recurred for this long is forgotten. Otherwise a gateway that was taken out of
/// service, and so makes no more calls, would never be ready again.
const FAILURE_MS: u64 = 30_000;

/// It holds plain data only, so a Worker's requests share it.
#[derive(Default)]
pub struct Health {
    /// The budgets and the key store, once they have answered.
    in_use: Lock<BTreeSet<ObjectId>>,
    /// By object and kind of request, since a full disk still answers reads.
    failures: Lock<BTreeMap<(ObjectId, &'static str), RecentFailure>>,
}

struct RecentFailure {
    at_ms: u64,
    error: ObjectError,
}

impl Health {
    /// The recent failures that no later success has cleared.
    pub fn failures(&self, now_ms: u64) -> Vec<ObjectError> {
        let mut failures = self.failures.lock();
        failures.retain(|_, failure| now_ms < failure.at_ms + FAILURE_MS);
        failures.values().map(|failure| failure.error.clone()).collect()
    }

    pub(super) fn expects_data(&self, object: &ObjectId) -> bool {
        self.in_use.lock().contains(object)
    }

    pub(super) fn note_success(&self, object: ObjectId, request: &'static str) {
        let key = (object, request);
        self.failures.lock().remove(&key);
        if matches!(key.0, ObjectId::Budget(_) | ObjectId::Keys) {
            self.in_use.lock().insert(key.0);
        }
    }

    pub(super) fn note_failure(
        &self,
        object: ObjectId,
        request: &'static str,
        error: &ObjectError,
        now_ms: u64,
    ) {
        if makes_unready(&object, &error.cause) {
            self.failures
                .lock()
                .insert((object, request), RecentFailure { at_ms: now_ms, error: error.clone() });
        }
    }
}

/// Whether a gateway that meets this failure should be sent no requests.
pub fn makes_unready(object: &ObjectId, cause: &StorageError) -> bool {
    match (object, cause) {
        // Without its cache the gateway still does all of its work.
        (ObjectId::Cache(_), _) | (_, StorageError::Upgrading) => false,
        // One long search keeps a shard from every replica at once, and delays no request.
        (ObjectId::Records(_), StorageError::TimedOut(_)) => false,
        _ => true,
    }
}
