//! Saves that failed every try. They wait here and are sent again under later traffic, so that an outage of
//! the record store loses nothing while there is memory to hold it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::runtime::Runtime;
use crate::gateway::state::ObjectId;
use crate::gateway::state::records::Save;

const MAX_BYTES: usize = 8 * 1024 * 1024;
const RETRY_INTERVAL_MS: u64 = 10_000;
const TIMEOUT_MS: u64 = 5000;

#[derive(Default)]
pub(super) struct Backlog {
    saves: RefCell<VecDeque<(u32, Save)>>,
    bytes: Cell<usize>,
    next_retry_at: Cell<u64>,
}

impl Backlog {
    /// Returns false if there is no room, and the save is lost.
    pub fn keep(&self, shard: u32, save: Save) -> bool {
        let bytes = self.bytes.get() + save.bytes();
        if bytes > MAX_BYTES {
            return false;
        }
        self.bytes.set(bytes);
        self.saves.borrow_mut().push_back((shard, save));
        true
    }

    /// Sends the saves again, unless that was tried lately. They are taken one at a time, so that a request
    /// which is killed meanwhile takes only one with it.
    pub async fn retry(&self, runtime: &Runtime) {
        if self.saves.borrow().is_empty() || runtime.now_ms() < self.next_retry_at.get() {
            return;
        }
        let ends_at = runtime.now_ms() + RETRY_INTERVAL_MS;
        self.next_retry_at.set(ends_at);
        let mut failing_shards = Vec::new();
        while runtime.now_ms() < ends_at
            && let Some((shard, save)) = self.take_next(&failing_shards)
        {
            if runtime.call_within(TIMEOUT_MS, ObjectId::Records(shard), save.clone()).await.is_err() {
                failing_shards.push(shard);
                self.bytes.set(self.bytes.get() + save.bytes());
                self.saves.borrow_mut().push_front((shard, save));
            }
        }
    }

    fn take_next(&self, skipped_shards: &[u32]) -> Option<(u32, Save)> {
        let mut saves = self.saves.borrow_mut();
        let index = saves.iter().position(|(shard, _)| !skipped_shards.contains(shard))?;
        let (shard, save) = saves.remove(index)?;
        self.bytes.set(self.bytes.get() - save.bytes());
        Some((shard, save))
    }
}
