//! Saves that failed every try. They wait here and are sent again later, so that an outage of the record store
//! loses nothing while there is memory to hold it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::runtime::Runtime;
use crate::gateway::state::ObjectId;
use crate::gateway::state::records::Save;
use crate::sync::Lock;

const MAX_BYTES: usize = 8 * 1024 * 1024;
const RETRY_INTERVAL_MS: u64 = 10_000;
const TIMEOUT_MS: u64 = 5000;

#[derive(Default)]
pub(super) struct Backlog(Lock<Waiting>);

#[derive(Default)]
struct Waiting {
    /// Each with its shard.
    saves: VecDeque<(u32, Save)>,
    bytes: usize,
    next_retry_at: u64,
}

impl Backlog {
    /// Returns false if there is no room, and the save is lost.
    pub fn keep(&self, shard: u32, save: Save) -> bool {
        let mut waiting = self.0.lock();
        if waiting.bytes + save.bytes() > MAX_BYTES {
            return false;
        }
        waiting.bytes += save.bytes();
        waiting.saves.push_back((shard, save));
        true
    }

    pub fn make_due(&self) {
        self.0.lock().next_retry_at = 0;
    }

    /// Sends the saves again in the background, unless that was tried lately.
    pub fn retry_soon(self: &Arc<Self>, runtime: &Runtime) {
        let now_ms = runtime.now_ms();
        let ends_at = now_ms + RETRY_INTERVAL_MS;
        let mut waiting = self.0.lock();
        if waiting.saves.is_empty() || now_ms < waiting.next_retry_at {
            return;
        }
        waiting.next_retry_at = ends_at;
        drop(waiting);
        let backlog = self.clone();
        let sender = runtime.clone();
        runtime.host.background.spawn(Box::pin(async move { backlog.retry(&sender, ends_at).await }));
    }

    /// The saves are taken one at a time, so that a request which is killed meanwhile takes only one with it.
    async fn retry(&self, runtime: &Runtime, ends_at: u64) {
        let mut failing_shards = Vec::new();
        while runtime.now_ms() < ends_at
            && let Some((shard, save)) = self.take_next(&failing_shards)
        {
            if runtime.call_within(TIMEOUT_MS, ObjectId::Records(shard), save.clone()).await.is_err() {
                failing_shards.push(shard);
                let mut waiting = self.0.lock();
                waiting.bytes += save.bytes();
                waiting.saves.push_front((shard, save));
            }
        }
    }

    fn take_next(&self, skipped_shards: &[u32]) -> Option<(u32, Save)> {
        let mut waiting = self.0.lock();
        let index = waiting.saves.iter().position(|(shard, _)| !skipped_shards.contains(shard))?;
        let (shard, save) = waiting.saves.remove(index)?;
        waiting.bytes -= save.bytes();
        Some((shard, save))
    }
}
