//! An engine: a catalog that is ready to run.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;

use super::plan::Plans;
use super::request::prompt_named;
use super::services::Context;
use super::state::EngineState;
use crate::catalog::{Budget, Catalog, CatalogError, Prompt};
use crate::chat::Error;
use crate::govern::{BudgetStatus, Counters, Ledger, MemoryLedger};
use crate::json::suggestion;
use crate::prompt::Templates;
use crate::select::{OfferingStatus, offering_statuses};
use crate::wire::scripted::ScriptState;

/// A loaded catalog and what runs have learned. It holds plain data only, so a Worker's requests share it.
pub struct Engine {
    pub catalog: Catalog,
    pub(super) templates: Templates,
    pub(super) plans: Plans,
    pub(super) state: Arc<EngineState>,
    pub(super) scripts: ScriptState,
    ledger: Rc<dyn Ledger>,
    logged_warnings: RefCell<IndexSet<String>>,
}

impl Engine {
    /// Compiles every template and schema, so that a bad one fails here and not in a run.
    pub fn new(catalog: Catalog) -> Result<Rc<Self>, CatalogError> {
        Self::with_state(catalog, Arc::default())
    }

    /// An engine that shares what it learns with the others that were given `state`.
    pub fn with_state(catalog: Catalog, state: Arc<EngineState>) -> Result<Rc<Self>, CatalogError> {
        Ok(Rc::new(Self {
            plans: Plans::new(&catalog)?,
            templates: Templates::compile(&catalog)?,
            catalog,
            state,
            scripts: ScriptState::default(),
            ledger: Rc::new(MemoryLedger::default()),
            logged_warnings: RefCell::default(),
        }))
    }

    pub fn state(&self) -> Arc<EngineState> {
        self.state.clone()
    }

    pub fn prompt(&self, name: &str) -> Result<Rc<Prompt>, Error> {
        prompt_named(&self.catalog, name)
    }

    pub async fn budget(&self, context: &Context, name: &str) -> Result<BudgetStatus, String> {
        self.ledger(context).status(self.budget_named(name)?, context.host.clock.now_ms()).await
    }

    pub async fn reset_budget(&self, context: &Context, name: &str) -> Result<(), String> {
        self.ledger(context).reset(self.budget_named(name)?, context.host.clock.now_ms()).await
    }

    /// Each offering's health and recent traffic, as far as the engines that share this one's state have seen.
    pub fn offerings(&self, now_ms: u64) -> Vec<OfferingStatus> {
        let EngineState { circuits, cooldowns, traffic, .. } = &*self.state;
        offering_statuses(&self.catalog, circuits, cooldowns, traffic, now_ms)
    }

    pub fn counters(&self) -> Counters {
        self.state.counters.lock().clone()
    }

    pub fn reset_counters(&self) {
        *self.state.counters.lock() = Counters::default();
    }

    pub(super) fn ledger(&self, context: &Context) -> Rc<dyn Ledger> {
        context.services.ledger.as_ref().unwrap_or(&self.ledger).clone()
    }

    pub(super) fn budget_named(&self, name: &str) -> Result<&Rc<Budget>, String> {
        let budgets = &self.catalog.budgets;
        budgets.get(name).ok_or_else(|| {
            format!("there is no budget `{name}`{}", suggestion(name, budgets.keys().map(String::as_str)))
        })
    }

    /// True the first time that it is given a warning.
    pub(super) fn is_new_warning(&self, warning: &str) -> bool {
        const MOST_REMEMBERED: usize = 1000;
        let mut logged = self.logged_warnings.borrow_mut();
        if logged.len() >= MOST_REMEMBERED {
            logged.clear();
        }
        logged.insert(warning.into())
    }
}
