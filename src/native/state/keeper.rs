//! A thread that keeps objects. The calls that arrive while it waits for its database share their object's
//! next commit.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use fairlead::chat::Money;
use fairlead::gateway::state::records::Tidy;
use fairlead::gateway::state::{Object, ObjectId, StateCall, StateRequest, StateResponse, StorageError};
use indexmap::IndexMap;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::databases::{Databases, PATIENCE, RETRY_PAUSE};

/// Bounds how long a transaction keeps other objects and other replicas waiting.
const MAX_CALLS_AT_ONCE: usize = 512;
/// On each thread. An open SQLite database takes three files, and every limited key has one.
const MAX_OPEN: usize = 128;
/// How long a busy ledger waits for more calls to share its commit.
const GATHERING: Duration = Duration::from_millis(1);
/// Through an outage, of those that charge something, and as many again of those that only release a hold.
const MAX_KEPT_SETTLEMENTS: usize = 20_000;
/// Alarms are not stored, and a replica that set one may be gone. So whatever may have had one is tidied at
/// the start and then this often, and asks for its next.
const SWEEP_INTERVAL: Duration = Duration::from_secs(600);

pub type Outcome = Result<StateResponse, StorageError>;

pub struct Job {
    pub call: StateCall,
    /// None if nobody is waiting.
    pub answer: Option<oneshot::Sender<Outcome>>,
    pub sent_at: Instant,
    /// Its share of the room for records and answers that wait to be written.
    pub room: Option<OwnedSemaphorePermit>,
}

pub struct Keeper {
    databases: Rc<dyn Databases>,
    /// With the time of each one's last use.
    open: BTreeMap<ObjectId, (Object, Instant)>,
    /// The objects take turns.
    waiting: IndexMap<ObjectId, Vec<Job>>,
    /// This thread's objects that may set alarms.
    tidied: Vec<ObjectId>,
    alarms: BTreeMap<ObjectId, u64>,
    next_sweep: Instant,
    failing_since: Option<Instant>,
}

impl Keeper {
    pub fn new(databases: Rc<dyn Databases>, tidied: Vec<ObjectId>) -> Self {
        Self {
            databases,
            open: BTreeMap::new(),
            waiting: IndexMap::new(),
            tidied,
            alarms: BTreeMap::new(),
            next_sweep: Instant::now(),
            failing_since: None,
        }
    }

    pub fn run(mut self, jobs: &Receiver<(ObjectId, Job)>) {
        loop {
            let first = match jobs.recv_timeout(self.time_to_spare()) {
                Err(RecvTimeoutError::Disconnected) if self.waiting.is_empty() => return,
                received => received.ok(),
            };
            self.enqueue(first.into_iter().chain(jobs.try_iter()));
            if self.should_gather() {
                std::thread::sleep(GATHERING);
                self.enqueue(jobs.try_iter());
            }
            self.sweep_if_due();
            self.ring_alarms();
            if let Some((id, mut jobs)) = self.waiting.shift_remove_index(0) {
                if jobs.len() > MAX_CALLS_AT_ONCE {
                    self.waiting.insert(id.clone(), jobs.split_off(MAX_CALLS_AT_ONCE));
                }
                self.answer(id, jobs);
            }
        }
    }

    fn enqueue(&mut self, jobs: impl Iterator<Item = (ObjectId, Job)>) {
        for (id, job) in jobs {
            self.waiting.entry(id).or_default().push(job);
        }
    }

    /// Only a ledger flushes for each of many small calls. It never waits while another object has work.
    fn should_gather(&mut self) -> bool {
        match self.waiting.first() {
            Some((id @ ObjectId::Budget(_), _)) if self.waiting.len() == 1 => {
                self.open.get_mut(id).is_some_and(|(object, _)| object.should_wait())
            }
            _ => false,
        }
    }

    fn time_to_spare(&self) -> Duration {
        if !self.waiting.is_empty() {
            return Duration::ZERO;
        }
        let until = |at_ms: &u64| Duration::from_millis(at_ms.saturating_sub(self.databases.now_ms()));
        let until_sweep = self.next_sweep.saturating_duration_since(Instant::now());
        self.alarms.values().map(until).fold(until_sweep, Duration::min)
    }

    fn sweep_if_due(&mut self) {
        if Instant::now() < self.next_sweep {
            return;
        }
        self.next_sweep = Instant::now() + SWEEP_INTERVAL;
        if self.tidied.is_empty() {
            return;
        }
        // The first try may only discover that the connection died while it was idle.
        let ask = || self.databases.in_use(self.tidied.clone());
        match ask().or_else(|_| ask()) {
            Ok(objects) => self.alarms.extend(objects.into_iter().map(|id| (id, 0))),
            Err(error) => tracing::error!(category = "storage", "nothing could be tidied: {error}"),
        }
    }

    fn ring_alarms(&mut self) {
        let now_ms = self.databases.now_ms();
        for (id, _) in self.alarms.extract_if(.., |_, at_ms| *at_ms <= now_ms) {
            let call = StateCall { request: Tidy {}.into(), expects_data: false };
            self.waiting.entry(id).or_default().push(Job {
                call,
                answer: None,
                sent_at: Instant::now(),
                room: None,
            });
        }
    }

    fn answer(&mut self, id: ObjectId, jobs: Vec<Job>) {
        let began = Instant::now();
        let (calls, senders): (Vec<_>, Vec<_>) =
            jobs.into_iter().map(|job| (job.call, (job.answer, job.sent_at, job.room))).unzip();
        let outcomes = self.commit(&id, &calls).unwrap_or_else(|error| vec![Err(error); calls.len()]);
        let mut unfinished = Vec::new();
        let mut outage = None;
        for ((call, (answer, sent_at, room)), outcome) in calls.into_iter().zip(senders).zip(outcomes) {
            match (outcome, answer) {
                (Err(error @ StorageError::Unreachable(_)), answer) => {
                    unfinished.push(Job { call, answer, sent_at, room });
                    outage = Some(error);
                }
                (outcome, Some(answer)) => drop(answer.send(outcome)),
                (Err(error), None) => {
                    tracing::error!(
                        category = "storage",
                        "`{}` failed in `{id}`: {error}",
                        call.request.name()
                    );
                }
                (Ok(_), None) => {}
            }
        }
        match outage {
            Some(error) => {
                self.waiting.entry(id).or_default().splice(..0, unfinished);
                self.back_off(began, &error);
            }
            None => self.failing_since = None,
        }
    }

    fn commit(&mut self, id: &ObjectId, calls: &[StateCall]) -> Result<Vec<Outcome>, StorageError> {
        let mut object = match self.open.remove(id) {
            Some((object, _)) => object,
            // Opening an object would make its file.
            None if calls.iter().all(|call| matches!(call.request, StateRequest::IsInUse(_)))
                && self.databases.in_use(vec![id.clone()])?.is_empty() =>
            {
                return Ok(vec![Ok(StateResponse::IsInUse(false)); calls.len()]);
            }
            None => self.databases.clone().open(id)?,
        };
        let outcomes = object.commit(calls, self.databases.now_ms());
        if let Some(at_ms) = object.take_alarm() {
            self.alarms.entry(id.clone()).and_modify(|set| *set = at_ms.min(*set)).or_insert(at_ms);
        }
        self.make_room();
        self.open.insert(id.clone(), (object, Instant::now()));
        Ok(outcomes)
    }

    fn make_room(&mut self) {
        if self.open.len() >= MAX_OPEN
            && let Some(oldest) =
                self.open.iter().min_by_key(|(_, (_, used_at))| used_at).map(|(id, _)| id.clone())
        {
            self.open.remove(&oldest);
        }
    }

    /// A first failure is usually a connection that died while it was idle, so it costs no pause.
    fn back_off(&mut self, began: Instant, error: &StorageError) {
        let is_first = self.failing_since.is_none();
        let is_long_outage = self.failing_since.get_or_insert(began).elapsed() >= PATIENCE;
        self.give_up(error, |job| is_long_outage || job.sent_at.elapsed() >= PATIENCE);
        if !is_first {
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    /// Fails the calls that are overdue. A settlement is still made once the database is back: it is safe to
    /// repeat, and without it the call's whole reservation would be charged.
    fn give_up(&mut self, error: &StorageError, is_overdue: impl Fn(&Job) -> bool) {
        let (mut room_for_charges, mut room_for_releases) = (MAX_KEPT_SETTLEMENTS, MAX_KEPT_SETTLEMENTS);
        self.waiting.retain(|_, jobs| {
            // The engine sends a settlement again each time that it fails.
            let mut kept_holds = HashSet::new();
            jobs.retain_mut(|job| {
                if !is_overdue(job) {
                    return true;
                }
                if let Some(answer) = job.answer.take() {
                    answer.send(Err(error.clone())).ok();
                }
                let StateRequest::Settle(settle) = &job.call.request else { return false };
                let is_free = settle.charge.amount_usd == Money::default();
                let room = if is_free { &mut room_for_releases } else { &mut room_for_charges };
                let is_kept = *room > 0 && kept_holds.insert(settle.hold_id.clone());
                *room -= usize::from(is_kept);
                is_kept
            });
            !jobs.is_empty()
        });
    }
}
