//! Which shard a run is saved to, and which shards a read must ask.
//!
//! A catalog may lower `records.shards`, and what the dropped shards hold must stay readable. So shard 0
//! remembers the most that were ever in use.

use std::cell::Cell;

use futures_util::future::join_all;

use super::runtime::Runtime;
use crate::gateway::state::ObjectId;
use crate::gateway::state::probe::IsInUse;
use crate::gateway::state::records::{Log, NoteShardCount};
use crate::limits::SHARDS;

const TIMEOUT_MS: u64 = 5000;
/// The search for shards that shard 0 was never told of ends at this many unused ones in a row.
const UNUSED_IN_A_ROW: u32 = 8;

pub(super) struct Shards {
    configured: u32,
    is_registered: Cell<bool>,
    readable: Cell<Option<u32>>,
}

impl Shards {
    pub fn new(configured: u32) -> Self {
        Self { configured, is_registered: Cell::new(false), readable: Cell::new(None) }
    }

    /// An isolate's runs of about one minute share a shard, so a batch is usually one call. The time is read
    /// from the run's id, so every save of a run goes to the same shard.
    pub fn of_run(&self, run_id: &str, isolate_id: u32) -> u32 {
        self.at(Log::time_of(run_id).unwrap_or(0), isolate_id)
    }

    pub fn at(&self, at_ms: u64, isolate_id: u32) -> u32 {
        let minute = (at_ms >> 16) as u32;
        minute.wrapping_add(isolate_id) % self.configured.max(1)
    }

    /// Tells shard 0 of this catalog's count, unless that has been done. A failure is tried again at the
    /// next save.
    pub async fn register(&self, runtime: &Runtime) {
        if !self.is_registered.replace(true) {
            self.is_registered.set(note_count(runtime, self.configured).await.is_some());
        }
    }

    /// How many shards may hold records.
    pub async fn readable(&self, runtime: &Runtime) -> u32 {
        if let Some(count) = self.readable.get() {
            return count;
        }
        let noted = note_count(runtime, self.configured).await;
        // Format 3 kept no count, and shard 0 may be unreadable, so look beyond what it says.
        let mut count = noted.unwrap_or(self.configured);
        loop {
            let next = count..SHARDS.min(count + UNUSED_IN_A_ROW);
            let ask = |shard| runtime.call_within(TIMEOUT_MS, ObjectId::Records(shard), IsInUse {});
            let answers = join_all(next.map(ask)).await;
            let Some(last) = answers.iter().rposition(|answer| *answer != Ok(false)) else { break };
            count += last as u32 + 1;
            if answers.iter().any(Result::is_err) {
                // The read will name the shard that failed. Nothing is remembered, so the next looks again.
                return count;
            }
        }
        if noted == Some(count) || note_count(runtime, count).await.is_some() {
            self.readable.set(Some(count));
        }
        count
    }
}

async fn note_count(runtime: &Runtime, count: u32) -> Option<u32> {
    runtime.call_within(TIMEOUT_MS, ObjectId::Records(0), NoteShardCount { count }).await.ok()
}
