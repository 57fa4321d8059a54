//! The engine: one attempt loop, and the kinds of run that go through it.

mod attempts;
mod chat;
mod driver;
mod events;
mod inspect;
pub mod kinds;
mod line;
mod lineup;
mod notify;
mod parallel;
mod plan;
mod request;
mod result;
mod run;
mod secrets;
mod services;
mod spend;
mod watch;

use std::cell::RefCell;
use std::rc::Rc;

pub use driver::{Driver, DriverCall, DriverEvent, DriverFailure, DriverReply, DriverToolCall};
pub use events::{Framing, Opening, Sink, StreamEvent};
use indexmap::IndexMap;
pub use inspect::{CandidateInspection, Inspection, RenderResult};
pub use request::{Details, Input, Request, variables};
pub use result::{MalformedToolCall, RunResult};
pub use services::{
    ArmCounts, Context, Failure, OrderQuery, Progress, ProgressStep, RunInfo, Services, ThinkingQuery,
};

use crate::catalog::{Budget, Catalog, CatalogError};
use crate::chat::Error;
use crate::govern::{BudgetStatus, Counters, Ledger, MemoryLedger};
use crate::host::Task;
use crate::json::suggestion;
use crate::output::Contract;
use crate::prompt::Templates;
use crate::select::Circuits;
use crate::wire::DialectMemory;
use crate::wire::auth::TokenCache;
use crate::wire::scripted::ScriptState;

/// A loaded catalog and what runs have learned. It holds plain data only, so a Worker's requests share it.
pub struct Engine {
    pub catalog: Catalog,
    templates: Templates,
    /// By prompt name.
    contracts: IndexMap<String, Rc<Contract>>,
    default_contract: Rc<Contract>,
    plans: plan::SharedPlans,
    circuits: Circuits,
    dialects: Rc<DialectMemory>,
    tokens: TokenCache,
    scripts: ScriptState,
    ledger: Rc<dyn Ledger>,
    counters: RefCell<Counters>,
    warned: RefCell<IndexMap<String, ()>>,
}

impl Engine {
    /// Compiles every template and schema, so that a bad one fails here and not in a run.
    pub fn new(catalog: Catalog) -> Result<Rc<Self>, CatalogError> {
        let (default_contract, contracts) = plan::compile_contracts(&catalog)?;
        Ok(Rc::new(Self {
            templates: Templates::compile(&catalog)?,
            plans: plan::SharedPlans::default(),
            catalog,
            contracts,
            default_contract,
            circuits: Circuits::default(),
            dialects: Rc::default(),
            tokens: TokenCache::default(),
            scripts: ScriptState::default(),
            ledger: Rc::new(MemoryLedger::default()),
            counters: RefCell::default(),
            warned: RefCell::default(),
        }))
    }

    /// Runs a request to its end; one that could not be read is a failed run too. With a sink, the answer
    /// is streamed into it. To stop a run, cancel its context: dropping the task skips its accounting.
    pub fn run<'a>(
        self: &Rc<Self>,
        context: Context,
        request: Result<Request, Error>,
        sink: Option<&'a mut dyn Sink>,
    ) -> Task<'a, RunResult> {
        run::execute(self.clone(), context, request, run::Lineage::default(), sink)
    }

    pub async fn budget(&self, context: &Context, name: &str) -> Result<BudgetStatus, String> {
        self.ledger(context).status(self.budget_named(name)?, context.host.clock.now_ms()).await
    }

    pub async fn reset_budget(&self, context: &Context, name: &str) -> Result<(), String> {
        self.ledger(context).reset(self.budget_named(name)?, context.host.clock.now_ms()).await
    }

    pub fn counters(&self) -> Counters {
        self.counters.borrow().clone()
    }

    pub fn reset_counters(&self) {
        self.counters.take();
    }

    fn ledger(&self, context: &Context) -> Rc<dyn Ledger> {
        context.services.ledger.as_ref().unwrap_or(&self.ledger).clone()
    }

    fn budget_named(&self, name: &str) -> Result<&Rc<Budget>, String> {
        let budgets = &self.catalog.budgets;
        budgets.get(name).ok_or_else(|| {
            format!("there is no budget `{name}`{}", suggestion(name, budgets.keys().map(String::as_str)))
        })
    }
}
