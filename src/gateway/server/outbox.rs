//! What an isolate has yet to save or export, gathered from all of its requests.
//!
//! It holds plain data. The request that finds it empty sends everything a moment later, in its own
//! background, so the round trips that an isolate makes do not grow with its traffic.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use indexmap::IndexMap;

use super::backlog::Backlog;
use super::memory::MemoryLimiter;
use super::runtime::Runtime;
use super::shards::Shards;
use super::traces::{Exporter, Span};
use crate::catalog::Catalog;
use crate::gateway::state::ObjectId;
use crate::gateway::state::records::{Batch, Log, Rollups, Save};
use crate::govern::{AdminEvent, AuditEvent};
use crate::host::Severity;
use crate::record::RunRecord;

const GATHER_MS: u64 = 50;
/// A sender that is this late has been killed, and the next request takes over.
const OVERDUE_MS: u64 = 1000;
/// With the pauses between tries, this fits the 30 seconds that a Worker gives work after a reply.
const TIMEOUT_MS: u64 = 5000;
const RETRY_PAUSES_MS: [u64; 3] = [200, 1000, 5000];
/// The most that is held for another try, so that a store or collector that is down cannot fill the memory.
const RETRIED_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Pending {
    /// By id, so that a short run is written once.
    pub runs: IndexMap<String, Rc<RunRecord>>,
    /// The ids of runs that are still going.
    pub alive: Vec<String>,
    pub events: Vec<AuditEvent>,
    pub admin_events: Vec<AdminEvent>,
    pub rejections: Rollups,
    pub spans: Vec<Span>,
}

pub(super) struct Outbox {
    retention_days: u32,
    exporter: Option<Exporter>,
    shards: Rc<Shards>,
    pending: RefCell<Pending>,
    /// When the request that will send what is pending is due to do so.
    due_at: Cell<Option<u64>>,
    retry_memory: Arc<MemoryLimiter>,
    backlog: Arc<Backlog>,
    /// Random, to tell this isolate from the others.
    isolate_id: OnceCell<u32>,
    sequence: Cell<u64>,
}

impl Outbox {
    pub fn new(catalog: &Catalog, shards: Rc<Shards>, backlog: Arc<Backlog>) -> Self {
        Self {
            retention_days: catalog.records.retention_days,
            exporter: catalog.gateway.otlp.clone().map(Exporter::new),
            shards,
            pending: RefCell::default(),
            due_at: Cell::default(),
            retry_memory: MemoryLimiter::new(RETRIED_BYTES),
            backlog,
            isolate_id: OnceCell::new(),
            sequence: Cell::default(),
        }
    }

    /// Adds to what is pending, and sees that it will be sent.
    pub fn post(self: &Rc<Self>, runtime: &Runtime, add: impl FnOnce(&mut Pending)) {
        add(&mut self.pending.borrow_mut());
        let now_ms = runtime.now_ms();
        if self.due_at.get().is_some_and(|due_at| now_ms < due_at + OVERDUE_MS) {
            return;
        }
        self.due_at.set(Some(now_ms + GATHER_MS));
        let outbox = self.clone();
        let sender = runtime.clone();
        runtime.host.background.spawn(Box::pin(async move {
            sender.host.clock.sleep(GATHER_MS).await;
            outbox.due_at.set(None);
            outbox.backlog.retry_soon(&sender);
            join(outbox.save(&sender), outbox.export(&sender)).await;
        }));
    }

    /// Saves the runs, events and counts that are waiting.
    pub async fn save(&self, runtime: &Runtime) {
        let batches = self.take_batches(runtime);
        if !batches.is_empty() {
            let saves = batches.into_iter().map(|(shard, batch)| self.save_batch(runtime, shard, batch));
            join(join_all(saves), self.shards.register(runtime)).await;
        }
    }

    async fn save_batch(&self, runtime: &Runtime, shard: u32, batch: Batch) {
        let mut saves = batch.into_saves();
        for save in &mut saves {
            save.id = Save::id_at(runtime.now_ms()) + &self.id_suffix(runtime);
            save.retention_days = self.retention_days;
        }
        let bytes = saves.iter().map(Save::bytes).sum();
        let mut saves = VecDeque::from(saves);
        while let Some(save) = saves.front() {
            let send = || runtime.call_within(TIMEOUT_MS, ObjectId::Records(shard), save.clone());
            if let Err(why) = self.with_retries(runtime, bytes, send).await {
                // Once one does not fit, the later ones are no use: a run must not be saved without its parts.
                let is_kept = saves.into_iter().all(|save| self.backlog.keep(shard, save));
                let fate = if is_kept { "they will be tried again" } else { "they are lost" };
                let message = format!("some runs and audit events were not saved: {why}; {fate}");
                return runtime.log(Severity::Error, "records", message);
            }
            saves.pop_front();
        }
    }

    async fn export(&self, runtime: &Runtime) {
        let spans = std::mem::take(&mut self.pending.borrow_mut().spans);
        let Some(exporter) = &self.exporter else { return };
        if spans.is_empty() {
            return;
        }
        let batch = exporter.batch(spans);
        let send = || async {
            let outcome = runtime.within(TIMEOUT_MS, exporter.send(&runtime.host, &batch)).await;
            outcome.unwrap_or_else(|| Err(format!("no answer came in {TIMEOUT_MS} ms")))
        };
        if let Err(why) = self.with_retries(runtime, batch.bytes(), send).await {
            runtime.log(Severity::Error, "traces", format!("some spans were not exported: {why}"));
        }
    }

    /// `bytes` is what the caller holds until this returns.
    async fn with_retries<E, Sending: Future<Output = Result<(), E>>>(
        &self,
        runtime: &Runtime,
        bytes: usize,
        send: impl Fn() -> Sending,
    ) -> Result<(), E> {
        let permit = self.retry_memory.permit(runtime.host.clock.clone());
        for pause_ms in RETRY_PAUSES_MS {
            match send().await {
                Err(_) if permit.grow_to(bytes) => runtime.host.clock.sleep(pause_ms).await,
                outcome => return outcome,
            }
        }
        send().await
    }

    /// Empties what is pending, apart from its spans, into a batch for each shard.
    fn take_batches(&self, runtime: &Runtime) -> BTreeMap<u32, Batch> {
        let Pending { runs, alive, events, admin_events, rejections, spans } = self.pending.take();
        self.pending.borrow_mut().spans = spans;
        let isolate_id = self.isolate_id(runtime);
        let shard_of = |run_id: &str| self.shards.of_run(run_id, isolate_id);
        let mut batches = BTreeMap::<u32, Batch>::new();
        for (id, record) in runs {
            batches.entry(shard_of(&id)).or_default().add_run(&record, self.next_number());
        }
        for id in alive {
            batches.entry(shard_of(&id)).or_default().keep_alive(id);
        }
        for event in events {
            let id = Log::Audit.id_at(event.time) + &self.id_suffix(runtime);
            batches.entry(shard_of(&event.run_id)).or_default().add_event(id, &event);
        }
        for event in admin_events {
            let id = Log::Audit.id_at(event.time) + &self.id_suffix(runtime);
            batches.entry(self.shards.at(event.time, isolate_id)).or_default().add_admin_event(id, &event);
        }
        let rejections = rejections.into_list();
        if !rejections.is_empty() {
            batches
                .entry(self.shards.at(runtime.now_ms(), isolate_id))
                .or_default()
                .add_rejections(rejections);
        }
        batches
    }

    fn isolate_id(&self, runtime: &Runtime) -> u32 {
        *self.isolate_id.get_or_init(|| runtime.host.random.next_u64() as u32)
    }

    fn next_number(&self) -> u64 {
        self.sequence.replace(self.sequence.get() + 1)
    }

    /// Makes an id unique, and keeps this isolate's ids of one millisecond in order.
    fn id_suffix(&self, runtime: &Runtime) -> String {
        format!("{:010x}{:08x}", self.next_number(), self.isolate_id(runtime))
    }
}
