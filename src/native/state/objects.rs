//! The objects of a state folder, on threads of their own.
//!
//! An object always belongs to the same thread. The calls that arrive while a thread waits for the disk share
//! their object's next commit.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anyhow::{Context, Result};
use fairlead::gateway::state::records::Tidy;
use fairlead::gateway::state::{
    Object, ObjectId, StateCall, StateRequest, StateResponse, Storage, StorageError,
};
use fairlead::host::Task;
use fairlead::limits::SHARDS;
use tokio::sync::oneshot;

use super::folder::Folder;
use super::sqlite::{Durability, Sqlite};
use crate::platform::now_ms;

/// For budgets, keys and limits. Requests wait for these, so they never queue behind a search of the records.
const QUICK_THREADS: usize = 8;
const BULK_THREADS: usize = 4;
const MAX_CALLS_AT_ONCE: usize = 1024;
/// On each thread. An open database takes three files, and every limited key has one.
const MAX_OPEN: usize = 128;
const TIDY_RETRY_MS: u64 = 60_000;

type Outcome = Result<StateResponse, StorageError>;

struct Job {
    object: ObjectId,
    call: StateCall,
    answer: oneshot::Sender<Outcome>,
}

#[derive(Clone)]
pub struct Objects {
    folder: Arc<Folder>,
    queues: Vec<Sender<Job>>,
}

impl Objects {
    pub fn start(folder: Folder) -> Result<Self> {
        let folder = Arc::new(folder);
        // Alarms are not stored, so whatever may have had one is tidied now, and asks for its next.
        let tidied: Vec<_> =
            (0..SHARDS).map(ObjectId::Records).filter(|id| folder.file_of(id).exists()).collect();
        let mut queues = Vec::new();
        for number in 0..QUICK_THREADS + BULK_THREADS {
            let (queue, jobs) = channel();
            let folder = folder.clone();
            let alarms =
                tidied.iter().filter(|id| thread_of(id) == number).map(|id| (id.clone(), 0)).collect();
            let work = move || Keeper { folder, open: BTreeMap::new(), alarms }.run(&jobs);
            std::thread::Builder::new()
                .name(format!("state-{number}"))
                .spawn(work)
                .context("cannot start a thread")?;
            queues.push(queue);
        }
        Ok(Self { folder, queues })
    }
}

fn thread_of(object: &ObjectId) -> usize {
    let mut hasher = DefaultHasher::new();
    match object {
        ObjectId::Records(shard) => return QUICK_THREADS + *shard as usize % BULK_THREADS,
        _ => object.to_string().hash(&mut hasher),
    }
    hasher.finish() as usize % QUICK_THREADS
}

impl Storage for Objects {
    fn send(&self, object: &ObjectId, call: StateCall) -> Task<'static, Outcome> {
        let (answer, outcome) = oneshot::channel();
        if let Some(queue) = self.queues.get(thread_of(object)) {
            queue.send(Job { object: object.clone(), call, answer }).ok();
        }
        Box::pin(async {
            outcome.await.map_err(|_| StorageError::Unreachable("its thread has ended".into()))?
        })
    }

    fn locate(&self, object: &ObjectId) -> Option<String> {
        Some(self.folder.file_of(object).file_name()?.to_string_lossy().into())
    }
}

/// One thread's objects.
struct Keeper {
    folder: Arc<Folder>,
    /// With the time of each one's last use.
    open: BTreeMap<ObjectId, (Object, u64)>,
    alarms: BTreeMap<ObjectId, u64>,
}

impl Keeper {
    fn run(mut self, jobs: &Receiver<Job>) {
        loop {
            let first = match self.alarms.values().min() {
                Some(at_ms) => jobs.recv_timeout(Duration::from_millis(at_ms.saturating_sub(now_ms()))),
                None => jobs.recv().map_err(RecvTimeoutError::from),
            };
            match first {
                Ok(first) => self.answer([first].into_iter().chain(jobs.try_iter()).take(MAX_CALLS_AT_ONCE)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            self.ring_alarms();
        }
    }

    fn answer(&mut self, jobs: impl Iterator<Item = Job>) {
        let mut groups = BTreeMap::<ObjectId, (Vec<_>, Vec<_>)>::new();
        for job in jobs {
            let (calls, answers) = groups.entry(job.object).or_default();
            calls.push(job.call);
            answers.push(job.answer);
        }
        for (id, (calls, answers)) in groups {
            for (answer, outcome) in answers.into_iter().zip(self.commit(&id, &calls)) {
                answer.send(outcome).ok();
            }
        }
    }

    fn ring_alarms(&mut self) {
        let now_ms = now_ms();
        let due: Vec<_> = self.alarms.extract_if(.., |_, at_ms| *at_ms <= now_ms).collect();
        for (id, _) in due {
            let tidy = StateCall { request: Tidy {}.into(), expects_data: false };
            if let Some(Err(error)) = self.commit(&id, &[tidy]).pop() {
                tracing::error!(category = "storage", "`{id}` could not be tidied: {error}");
                self.alarms.insert(id, now_ms + TIDY_RETRY_MS);
            }
        }
    }

    fn commit(&mut self, id: &ObjectId, calls: &[StateCall]) -> Vec<Outcome> {
        let mut object = match self.open.remove(id) {
            Some((object, _)) => object,
            None => {
                let path = self.folder.file_of(id);
                if !path.exists() && calls.iter().all(|call| matches!(call.request, StateRequest::IsInUse(_)))
                {
                    return vec![Ok(StateResponse::IsInUse(false)); calls.len()];
                }
                match Sqlite::open(&path, durability_of(id)) {
                    Ok(database) => Object::new(Box::new(database)),
                    Err(error) => return vec![Err(error); calls.len()],
                }
            }
        };
        let now_ms = now_ms();
        let outcomes = object.commit(calls, now_ms);
        if let Some(at_ms) = object.take_alarm() {
            self.alarms.entry(id.clone()).and_modify(|set| *set = at_ms.min(*set)).or_insert(at_ms);
        }
        self.make_room();
        self.open.insert(id.clone(), (object, now_ms));
        outcomes
    }

    fn make_room(&mut self) {
        if self.open.len() >= MAX_OPEN
            && let Some(oldest) =
                self.open.iter().min_by_key(|(_, (_, used_at))| used_at).map(|(id, _)| id.clone())
        {
            self.open.remove(&oldest);
        }
    }
}

/// A rate limit's counts would have expired by the time that the machine is back.
fn durability_of(object: &ObjectId) -> Durability {
    match object {
        ObjectId::Rate(_) => Durability::ProcessExit,
        _ => Durability::PowerLoss,
    }
}
