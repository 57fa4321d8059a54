//! Carries calls to the threads that keep the objects. An object always belongs to the same thread.

use std::future::ready;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use anyhow::{Context, Result};
use fairlead::gateway::state::{ObjectId, StateCall, StateRequest, Storage, StorageError};
use fairlead::host::Task;
use fairlead::limits::SHARDS;
use tokio::sync::{Semaphore, oneshot};

use super::databases::Databases;
use super::keeper::{Job, Keeper, Outcome};

/// Nobody waits for records and cached answers to be written, so only this bounds them behind a slow database.
const MAX_QUEUED_BYTES: usize = 64 << 20;

type Locate = dyn Fn(&ObjectId) -> Option<String> + Send + Sync;

#[derive(Clone)]
pub struct Objects {
    queues: Vec<Sender<(ObjectId, Job)>>,
    locate: Arc<Locate>,
    room: Arc<Semaphore>,
}

impl Objects {
    /// Starts a thread for each of `databases`, of which there must be three or more.
    pub fn start(databases: Vec<Box<dyn Databases>>, locate: Arc<Locate>) -> Result<Self> {
        let threads = databases.len();
        let mut queues = Vec::new();
        for (number, databases) in databases.into_iter().enumerate() {
            let shards = (0..SHARDS).flat_map(|shard| [ObjectId::Records(shard), ObjectId::Cache(shard)]);
            let tidied = shards.filter(|id| thread_of(id, threads) == number).collect();
            let (queue, jobs) = channel();
            std::thread::Builder::new()
                .name(format!("state-{number}"))
                .spawn(move || Keeper::new(databases.into(), tidied).run(&jobs))
                .context("cannot start a thread")?;
            queues.push(queue);
        }
        Ok(Self { queues, locate, room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)) })
    }
}

/// The records and the cache have threads of their own, so that a budget, a key or a limit never queues
/// behind a search or a large answer.
fn thread_of(object: &ObjectId, threads: usize) -> usize {
    let for_records = (threads / 4).max(1);
    let for_cache = (threads / 6).max(1);
    match object {
        ObjectId::Records(shard) => *shard as usize % for_records,
        ObjectId::Cache(shard) => for_records + *shard as usize % for_cache,
        _ => {
            let mut hasher = DefaultHasher::new();
            object.hash(&mut hasher);
            let first = for_records + for_cache;
            first + hasher.finish() as usize % (threads - first)
        }
    }
}

fn text_bytes(request: &StateRequest) -> Option<usize> {
    match request {
        StateRequest::Save(save) => Some(save.bytes()),
        StateRequest::EndClaim(end) => end.answer.as_ref().map(|answer| answer.text.len()),
        _ => None,
    }
}

impl Storage for Objects {
    fn send(&self, object: &ObjectId, call: StateCall) -> Task<'static, Outcome> {
        let taking = text_bytes(&call.request)
            .map(|bytes| self.room.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX)));
        let Ok(room) = taking.transpose() else {
            return Box::pin(ready(Err(StorageError::TimedOut("too much is waiting to be written".into()))));
        };
        let (answer, outcome) = oneshot::channel();
        if let Some(queue) = self.queues.get(thread_of(object, self.queues.len())) {
            queue
                .send((object.clone(), Job { call, answer: Some(answer), sent_at: Instant::now(), room }))
                .ok();
        }
        Box::pin(async {
            outcome.await.map_err(|_| StorageError::Unreachable("its thread has ended".into()))?
        })
    }

    fn locate(&self, object: &ObjectId) -> Option<String> {
        (self.locate)(object)
    }
}
