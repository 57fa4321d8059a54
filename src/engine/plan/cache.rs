//! What planning need not do twice: the catalog's output contracts, and the plans of plain requests.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;

use super::layers::{Plan, PlanQuery};
use crate::catalog::{Catalog, CatalogError, Group, Prompt, RunFacts, Settings};
use crate::chat::Error;
use crate::engine::request::Request;
use crate::json::Problem;
use crate::output::Contract;

/// Callers invent model names, so the cache is bounded.
const MOST_PLANS: usize = 1000;
const LONGEST_NAME: usize = 256;

type PlansByName = RefCell<IndexMap<String, Rc<Plan>>>;

pub struct Plans {
    default_contract: Rc<Contract>,
    /// Of each prompt or route that has output settings of its own, by name.
    contracts: IndexMap<String, Rc<Contract>>,
    by_prompt: PlansByName,
    by_model: PlansByName,
}

impl Plans {
    pub fn new(catalog: &Catalog) -> Result<Self, CatalogError> {
        let compile = |settings: &Settings| {
            let settings = settings.clone().over(&catalog.defaults.settings).resolve(RunFacts::default());
            Contract::compile(&settings).map(Rc::new)
        };
        let mut contracts = IndexMap::new();
        for (name, prompt) in &catalog.prompts {
            if shapes_output(&prompt.options.settings) {
                let placed = |problem: Problem| {
                    CatalogError::in_prompt(catalog, name, &problem.place(), problem.into_message())
                };
                contracts.insert(name.clone(), compile(&prompt.options.settings).map_err(placed)?);
            }
        }
        Ok(Self {
            default_contract: compile(&Settings::default()).map_err(|problem| problem.under("defaults"))?,
            contracts,
            by_prompt: PlansByName::default(),
            by_model: PlansByName::default(),
        })
    }

    pub fn get(&self, query: PlanQuery) -> Result<Rc<Plan>, Error> {
        let make = || Plan::new(query, self.compiled_contract(query)).map(Rc::new);
        let Some((plans, name)) = self.place_of(query) else { return make() };
        if let Some(plan) = plans.borrow().get(name)
            && plan.facts.kind == query.kind
        {
            return Ok(plan.clone());
        }
        let plan = make()?;
        let mut plans = plans.borrow_mut();
        if plans.len() >= MOST_PLANS {
            plans.clear();
        }
        plans.insert(name.into(), plan.clone());
        Ok(plan)
    }

    /// Where the plan is kept, for a request that only names a prompt, a route or a model. Most do.
    fn place_of<'a>(&self, query: PlanQuery<'a>) -> Option<(&PlansByName, &'a str)> {
        let Request { prompt, model, models, options, details, .. } = query.request;
        let is_plain = options.settings.is_empty()
            && options.provider.is_empty()
            && models.is_none()
            && details.model_id.is_none()
            && query.parent.is_none();
        match (prompt, model) {
            _ if !is_plain => None,
            (Some(prompt), None) if is_stored(query.catalog, prompt) => Some((&self.by_prompt, &prompt.name)),
            (None, Some(model)) if model.len() <= LONGEST_NAME => Some((&self.by_model, model)),
            _ => None,
        }
    }

    /// The catalog's contract, unless the request changes the output or combines two levels that might.
    fn compiled_contract(&self, query: PlanQuery) -> Option<Rc<Contract>> {
        let PlanQuery { catalog, request, .. } = query;
        if query.parent.is_some() || shapes_output(&request.options.settings) {
            return None;
        }
        let route = request.model.as_ref().and_then(|name| catalog.route(name));
        let name = match (&request.prompt, &route) {
            (None, None) => return Some(self.default_contract.clone()),
            (None, Some(route)) => &route.name,
            (Some(prompt), None) if is_stored(catalog, prompt) => &prompt.name,
            (Some(_), _) => return None,
        };
        Some(self.contracts.get(name).unwrap_or(&self.default_contract).clone())
    }
}

fn is_stored(catalog: &Catalog, prompt: &Rc<Prompt>) -> bool {
    catalog.prompts.get(&prompt.name).is_some_and(|stored| Rc::ptr_eq(stored, prompt))
}

fn shapes_output(settings: &Settings) -> bool {
    !settings.only(&[Group::Output]).is_empty()
}
