//! What all of a server's requests share. It is plain data only, as a Worker requires.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::alerts::{Alerts, WatchedLedger};
use super::auth::Authenticator;
use super::cache::{RequestCache, Sources};
use super::outbox::Outbox;
use super::process::ProcessState;
use super::recorder::Recorder;
use super::runtime::Runtime;
use super::shards::Shards;
use crate::engine::{Context, Engine, Services};
use crate::gateway::exchange::Incoming;
use crate::gateway::state::DurableLedger;
use crate::govern::Ledger;

pub(super) struct Shared {
    pub engine: Rc<Engine>,
    pub auth: Authenticator,
    pub alerts: Rc<Alerts>,
    pub shards: Rc<Shards>,
    pub outbox: Rc<Outbox>,
    pub process: Arc<ProcessState>,
    /// Whether the issued keys' budgets have been looked for in this catalog.
    pub has_checked_keys: Cell<bool>,
    /// None when nothing in the catalog asks for a cache.
    cache_sources: Option<Rc<Sources>>,
}

impl Shared {
    /// `catalog_json` is what the engine's catalog was loaded from.
    pub fn new(engine: Rc<Engine>, catalog_json: &str, process: Arc<ProcessState>) -> Self {
        let shards = Rc::new(Shards::new(engine.catalog.records.shards));
        Self {
            auth: Authenticator::new(process.clone()),
            alerts: Alerts::new(&engine.catalog),
            outbox: Rc::new(Outbox::new(&engine.catalog, shards.clone(), process.backlog.clone())),
            has_checked_keys: Cell::default(),
            cache_sources: Sources::of(&engine.catalog, catalog_json).map(Rc::new),
            shards,
            process,
            engine,
        }
    }

    /// The response cache, for one request by the holder of the key `key_id`.
    pub fn cache(&self, runtime: &Runtime, key_id: &str, request: &dyn Incoming) -> Option<Rc<RequestCache>> {
        let sources = self.cache_sources.as_ref()?;
        Some(RequestCache::new(runtime, &self.process, &self.engine, sources, key_id, request))
    }

    /// What the engine runs one request with.
    pub fn run_context(
        &self,
        runtime: &Runtime,
        recorder: Option<&Rc<Recorder>>,
        cache: Option<Rc<RequestCache>>,
        watched: Option<Rc<WatchedLedger>>,
    ) -> Context {
        let ledger: Rc<dyn Ledger> = match watched {
            Some(watched) => watched,
            None => Rc::new(DurableLedger(runtime.state.clone())),
        };
        let mut services = Services {
            ledger: Some(ledger),
            reply_memory: Some(Rc::new(self.process.memory.permit(runtime.host.clock.clone()))),
            response_cache: cache.map(|cache| cache as _),
            is_gateway: true,
            ..Services::default()
        };
        if let Some(recorder) = recorder {
            recorder.attach(&self.engine.catalog.records, &mut services);
        }
        Context {
            cancellation: runtime.cancellation.clone(),
            ..Context::new(runtime.host.clone(), Rc::new(services))
        }
    }
}
