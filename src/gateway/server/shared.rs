//! What all of a server's requests share. It is plain data only, as a Worker requires.

use std::rc::Rc;
use std::sync::Arc;

use super::auth::Authenticator;
use super::outbox::Outbox;
use super::process::ProcessState;
use super::recorder::Recorder;
use super::runtime::Runtime;
use super::shards::Shards;
use crate::engine::{Context, Engine, Services};
use crate::gateway::state::DurableLedger;

pub(super) struct Shared {
    pub engine: Rc<Engine>,
    pub auth: Authenticator,
    pub shards: Rc<Shards>,
    pub outbox: Rc<Outbox>,
    pub process: Arc<ProcessState>,
}

impl Shared {
    pub fn new(engine: Rc<Engine>, process: Arc<ProcessState>) -> Self {
        let shards = Rc::new(Shards::new(engine.catalog.records.shards));
        Self {
            auth: Authenticator::new(process.clone()),
            outbox: Rc::new(Outbox::new(&engine.catalog, shards.clone())),
            shards,
            process,
            engine,
        }
    }

    /// What the engine runs one request with.
    pub fn run_context(&self, runtime: &Runtime, recorder: Option<&Rc<Recorder>>) -> Context {
        let mut services = Services {
            ledger: Some(Rc::new(DurableLedger(runtime.state.clone()))),
            reply_memory: Some(Rc::new(self.process.memory.permit(runtime.host.clock.clone()))),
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
