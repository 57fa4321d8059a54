//! What an engine keeps between runs.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexSet;

use super::plan::Plans;
use super::request::prompt_named;
use super::services::Context;
use crate::catalog::{Budget, Catalog, CatalogError, Prompt};
use crate::chat::Error;
use crate::govern::{BudgetStatus, Counters, Ledger, MemoryLedger, PromptCaches};
use crate::json::suggestion;
use crate::prompt::Templates;
use crate::select::{Circuits, Cooldowns};
use crate::wire::DialectMemory;
use crate::wire::auth::TokenCache;
use crate::wire::scripted::ScriptState;

/// A loaded catalog and what runs have learned. It holds plain data only, so a Worker's requests share it.
pub struct Engine {
    pub catalog: Catalog,
    pub(super) templates: Templates,
    pub(super) plans: Plans,
    pub(super) circuits: Circuits,
    pub(super) cooldowns: Cooldowns,
    pub(super) dialects: Rc<DialectMemory>,
    pub(super) tokens: TokenCache,
    pub(super) scripts: ScriptState,
    pub(super) counters: RefCell<Counters>,
    pub(super) prompt_caches: PromptCaches,
    ledger: Rc<dyn Ledger>,
    logged_warnings: RefCell<IndexSet<String>>,
}

impl Engine {
    /// Compiles every template and schema, so that a bad one fails here and not in a run.
    pub fn new(catalog: Catalog) -> Result<Rc<Self>, CatalogError> {
        Ok(Rc::new(Self {
            plans: Plans::new(&catalog)?,
            templates: Templates::compile(&catalog)?,
            catalog,
            circuits: Circuits::default(),
            cooldowns: Cooldowns::default(),
            dialects: Rc::default(),
            tokens: TokenCache::default(),
            scripts: ScriptState::default(),
            counters: RefCell::default(),
            prompt_caches: PromptCaches::default(),
            ledger: Rc::new(MemoryLedger::default()),
            logged_warnings: RefCell::default(),
        }))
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

    pub fn counters(&self) -> Counters {
        self.counters.borrow().clone()
    }

    pub fn reset_counters(&self) {
        self.counters.take();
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
