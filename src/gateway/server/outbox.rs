//! What an isolate has yet to save or export, gathered from all of its requests.
//!
//! It holds plain data. The request that finds it empty sends everything a moment later, in its own
//! background, so the round trips that an isolate makes do not grow with its traffic.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::future::{Either, join, join_all, select};
use indexmap::IndexMap;

use super::load::Load;
use super::{Runtime, traces};
use crate::catalog::{Catalog, Otlp, Records};
use crate::gateway::state::entries::Log;
use crate::gateway::state::records::{self, Batch};
use crate::gateway::state::rollups::Rollups;
use crate::govern::AuditEvent;
use crate::host::{Answer, Host, LogEntry, Severity};
use crate::json::Writer;
use crate::record::RunRecord;

const GATHER_MS: u64 = 50;
/// A sender that is this late has been killed, and the next request takes over.
const OVERDUE_MS: u64 = 1000;
/// With the pauses between tries, this fits the 30 seconds that a Worker gives work after a reply.
const PATIENCE_MS: u64 = 5000;
const PAUSES_MS: [u64; 3] = [200, 1000, 5000];
/// What is held for another try, so that a store or collector that is down cannot fill the memory.
const RETRIED_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Pending {
    /// By id, so that a short run is written once.
    pub runs: IndexMap<String, Rc<RunRecord>>,
    /// To be counted in the rollups.
    pub ended: Vec<Rc<RunRecord>>,
    pub alive: Vec<String>,
    pub events: Vec<AuditEvent>,
    pub spans: Writer,
}

pub(super) struct Outbox {
    records: Records,
    otlp: Option<Otlp>,
    pending: RefCell<Pending>,
    due_at: Cell<Option<u64>>,
    retried: Load,
    /// Tells this isolate from the others.
    seed: Cell<Option<u32>>,
    sequence: Cell<u64>,
}

impl Outbox {
    pub fn new(catalog: &Catalog) -> Self {
        Self {
            records: catalog.records.clone(),
            otlp: catalog.gateway.otlp.clone(),
            pending: RefCell::default(),
            due_at: Cell::default(),
            retried: Load::new(RETRIED_BYTES),
            seed: Cell::default(),
            sequence: Cell::default(),
        }
    }

    pub fn post(self: &Rc<Self>, runtime: &Runtime, add: impl FnOnce(&mut Pending)) {
        let mut pending = self.pending.take();
        add(&mut pending);
        self.pending.replace(pending);
        let now = runtime.host.clock.now_ms();
        if self.due_at.get().is_some_and(|due_at| now < due_at + OVERDUE_MS) {
            return;
        }
        self.due_at.set(Some(now + GATHER_MS));
        let (outbox, sender) = (self.clone(), runtime.clone());
        runtime.host.background.spawn(Box::pin(async move {
            sender.host.clock.sleep(GATHER_MS).await;
            outbox.due_at.set(None);
            let spans = outbox.pending.borrow_mut().spans.take();
            join(outbox.save(&sender), outbox.export(&sender.host, spans)).await;
        }));
    }

    /// Saves the runs and events that are waiting.
    pub async fn save(&self, runtime: &Runtime) {
        let host = &runtime.host;
        let seed = self.seed.get().unwrap_or_else(|| host.random.next_u64() as u32);
        self.seed.set(Some(seed));
        let saves = self.take_batches(seed).into_iter().map(|(shard, (batch, _))| async move {
            let bytes = batch.bytes();
            for writes in batch.calls() {
                let id = records::batch_id_at(host.clock.now_ms()) + &self.unique(seed);
                let save =
                    || records::save(&*runtime.objects, shard, &id, self.records.retention_days, &writes);
                if let Err(why) = self.persist(host, bytes, &save).await {
                    return log(host, "records", format!("some runs and audit events were not saved: {why}"));
                }
            }
        });
        join_all(saves).await;
    }

    async fn export(&self, host: &Host, spans: String) {
        let Some(otlp) = self.otlp.as_ref().filter(|_| !spans.is_empty()) else { return };
        if let Err(why) = self.persist(host, spans.len(), &|| traces::export(host, otlp, &spans)).await {
            log(host, "traces", format!("some spans were not exported: {why}"));
        }
    }

    /// `bytes` is what the caller holds until this returns.
    async fn persist(
        &self,
        host: &Host,
        bytes: usize,
        send: &dyn Fn() -> Answer<String>,
    ) -> Result<(), String> {
        let (mut pauses_ms, share) = (PAUSES_MS.into_iter(), self.retried.share(host.clock.clone()));
        loop {
            let why = match select(send(), host.clock.sleep(PATIENCE_MS)).await {
                Either::Left((Ok(_), _)) => return Ok(()),
                Either::Left((Err(why), _)) => why,
                Either::Right(_) => format!("no answer came in {PATIENCE_MS} ms"),
            };
            host.clock.sleep(pauses_ms.next().filter(|_| share.grow_to(bytes)).ok_or(why)?).await;
        }
    }

    fn take_batches(&self, seed: u32) -> BTreeMap<u32, (Batch, Rollups)> {
        let Pending { runs, ended, alive, events, spans } = self.pending.take();
        self.pending.borrow_mut().spans = spans;
        let mut shards = BTreeMap::<u32, (Batch, Rollups)>::new();
        let shard_of = |run_id: &str| shard_of(run_id, seed, self.records.shards);
        for (id, record) in runs {
            shards.entry(shard_of(&id)).or_default().0.add_run(&record, self.next());
        }
        for record in ended {
            shards.entry(shard_of(&record.summary.id)).or_default().1.count(&record);
        }
        for id in alive {
            shards.entry(shard_of(&id)).or_default().0.keep_alive(&id);
        }
        for event in events {
            let id = Log::Audit.id_at(event.time) + &self.unique(seed);
            shards.entry(shard_of(&event.run_id)).or_default().0.add_event(&id, &event);
        }
        shards.values_mut().for_each(|(batch, rollups)| rollups.write(batch));
        shards
    }

    fn next(&self) -> u64 {
        self.sequence.replace(self.sequence.get() + 1)
    }

    /// The end of an id, which keeps this isolate's ids of one millisecond in order.
    fn unique(&self, seed: u32) -> String {
        format!("{:010x}{seed:08x}", self.next())
    }
}

/// An isolate's runs of one minute share a shard, so a batch is usually one call. The minute is read from
/// the run's id, so every save of a run goes to the same shard.
fn shard_of(run_id: &str, seed: u32, shards: u32) -> u32 {
    let minute = run_id.get(4..12).and_then(|digits| u32::from_str_radix(digits, 16).ok());
    minute.unwrap_or(0).wrapping_add(seed) % shards.max(1)
}

fn log(host: &Host, category: &'static str, message: String) {
    host.logger.log(LogEntry::new(Severity::Error, category, message));
}
