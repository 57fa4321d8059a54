//! The plans of requests that only name a prompt, a route or a model, which is most of them.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;

use super::{Plan, is_stored};
use crate::chat::Error;
use crate::engine::{Engine, Request};

#[derive(Default)]
pub(in crate::engine) struct SharedPlans {
    by_prompt: RefCell<IndexMap<String, Rc<Plan>>>,
    by_model: RefCell<IndexMap<String, Rc<Plan>>>,
}

impl SharedPlans {
    /// Callers invent model names.
    const MOST: usize = 1000;
    const LONGEST_NAME: usize = 256;

    pub fn get(
        &self,
        engine: &Engine,
        request: &Request,
        checked_elsewhere: bool,
    ) -> Result<Rc<Plan>, Error> {
        let plan = || Plan::new(engine, request, checked_elsewhere).map(Rc::new);
        let Request { options, models, details, .. } = request;
        let is_plain = options.settings.is_empty() && options.provider.is_empty();
        let (plans, name) = match (&request.prompt, &request.model) {
            _ if !is_plain || models.is_some() || details.model_id.is_some() => return plan(),
            (Some(prompt), None) if is_stored(&engine.catalog, prompt) => (&self.by_prompt, &prompt.name),
            (None, Some(model)) if model.len() <= Self::LONGEST_NAME => (&self.by_model, model),
            _ => return plan(),
        };
        if let Some(shared) = plans.borrow().get(name).filter(|plan| plan.facts.kind == request.input.kind())
        {
            return Ok(shared.clone());
        }
        let (plan, mut plans) = (plan()?, plans.borrow_mut());
        if plans.len() >= Self::MOST {
            plans.clear();
        }
        plans.insert(name.clone(), plan.clone());
        Ok(plan)
    }
}
