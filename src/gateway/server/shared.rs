//! What all of a server's requests share. It is plain data only, as a Worker requires.

use std::rc::Rc;

use super::auth::Authenticator;
use super::memory::MemoryLimiter;
use super::outbox::Outbox;
use super::recorder::Recorder;
use super::runtime::Runtime;
use super::shards::Shards;
use crate::engine::{Context, Engine, Services};
use crate::gateway::state::{DurableLedger, Health};
use crate::limits::BYTES_IN_FLIGHT;

pub(super) struct Shared {
    pub engine: Rc<Engine>,
    pub auth: Authenticator,
    pub memory: Rc<MemoryLimiter>,
    pub shards: Rc<Shards>,
    pub outbox: Rc<Outbox>,
    pub health: Rc<Health>,
}

impl Shared {
    pub fn new(engine: Rc<Engine>) -> Self {
        let shards = Rc::new(Shards::new(engine.catalog.records.shards));
        Self {
            auth: Authenticator::default(),
            memory: MemoryLimiter::new(BYTES_IN_FLIGHT),
            outbox: Rc::new(Outbox::new(&engine.catalog, shards.clone())),
            shards,
            health: Rc::default(),
            engine,
        }
    }

    /// What the engine runs one request with.
    pub fn run_context(&self, runtime: &Runtime, recorder: Option<&Rc<Recorder>>) -> Context {
        let mut services = Services {
            ledger: Some(Rc::new(DurableLedger(runtime.state.clone()))),
            reply_memory: Some(Rc::new(self.memory.permit(runtime.host.clock.clone()))),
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
