//! A request laid over its prompt, its route and the catalog's defaults.

mod shared;

use std::cell::OnceCell;
use std::rc::Rc;

use indexmap::IndexMap;
pub(super) use shared::SharedPlans;

use super::{Engine, Request};
use crate::catalog::{
    Binding, Catalog, CatalogError, Millis, Prompt, PromptStatus, ProviderSettings, ResolvedSettings,
    RunFacts, Settings, Vendor,
};
use crate::chat::{Error, ModelKind, Parameters};
use crate::json::Problem;
use crate::output::Contract;
use crate::select::Selection;

pub(super) struct Plan {
    /// What the run goes by: its prompt, else its route.
    pub prompt: Option<Rc<Prompt>>,
    pub bindings: Vec<Rc<Binding>>,
    /// The only model that may run.
    pub model: Option<String>,
    pub settings: ResolvedSettings,
    pub written: Settings,
    pub facts: RunFacts,
    /// The prompt's and the defaults: what a binding and the request may still override.
    pub parameters: Parameters,
    /// The request's and the prompt's: what overrides a vendor's.
    pub provider: ProviderSettings,
    /// Set by the request or its prompt. Only such a timeout cuts a stream that is delivering.
    pub own_timeout: Option<Millis>,
    pub contract: Rc<Contract>,
    /// The candidates for a chat that prefers no vendor and names no configuration.
    pub usual_selection: OnceCell<Selection>,
}

impl Plan {
    /// The plan of a request that says nothing.
    pub fn empty(engine: &Engine) -> Self {
        Self {
            prompt: None,
            bindings: Vec::new(),
            model: None,
            settings: Settings::default().resolve(RunFacts::default()),
            written: Settings::default(),
            facts: RunFacts::default(),
            parameters: Parameters::default(),
            provider: ProviderSettings::default(),
            own_timeout: None,
            contract: engine.default_contract.clone(),
            usual_selection: OnceCell::new(),
        }
    }

    /// `checked_elsewhere`: the caller's own validator stands behind the request's schema.
    fn new(engine: &Engine, request: &Request, checked_elsewhere: bool) -> Result<Self, Error> {
        let catalog = &engine.catalog;
        let route = request.model.as_ref().and_then(|name| catalog.route(name));
        let route = route.as_ref();
        let layers = || request.prompt.iter().chain(route);
        if let Some(Prompt { name, status, .. }) =
            layers().map(|layer| &**layer).find(|it| it.status != PromptStatus::Active)
        {
            return Err(Error::invalid(format!("prompt `{name}` is {status}; only active prompts run")));
        }
        let is_only_a_prompt = |name: &&String| {
            route.is_none() && catalog.prompts.contains_key(*name) && catalog.model(name).is_err()
        };
        if let Some(name) = request.model.as_ref().filter(is_only_a_prompt) {
            return Err(Error::invalid(format!(
                "`{name}` is a prompt, not a model or route: run it instead"
            )));
        }

        let mut plan = Self {
            prompt: layers().next().cloned(),
            model: request
                .details
                .model_id
                .clone()
                .or_else(|| request.model.clone().filter(|_| route.is_none())),
            written: request.options.settings.clone(),
            provider: request.options.provider.clone(),
            ..Self::empty(engine)
        };
        for layer in layers() {
            fill_settings(&mut plan.written, &layer.options.settings);
            fill_provider(&mut plan.provider, &layer.options.provider);
            plan.parameters.fill_from(&layer.options.parameters);
        }
        // A route replaces the prompt's models, however the prompt chooses them.
        let listing = route.or(request.prompt.as_ref());
        let lists_none =
            request.models.is_none() && listing.is_none_or(|listing| listing.bindings.is_empty());
        let selector = (request.options.settings.model_selection_prompt.as_ref())
            .or_else(|| listing?.options.settings.model_selection_prompt.as_ref())
            .or(catalog.defaults.settings.model_selection_prompt.as_ref().filter(|_| lists_none));
        let selector = selector.map(|name| engine.prompt(name)).transpose()?;
        if let Some(selector) = &selector {
            select_like(&mut plan.written, &request.options.settings, &selector.options.settings);
        }
        let bound = selector.as_ref().or(listing);
        plan.bindings =
            request.models.as_ref().or(bound.map(|bound| &bound.bindings)).cloned().unwrap_or_default();
        plan.own_timeout = plan.written.timeout_ms;
        fill_settings(&mut plan.written, &catalog.defaults.settings);
        plan.parameters.fill_from(&catalog.defaults.parameters);

        plan.facts = RunFacts { kind: request.input.kind(), lists_models: !plan.bindings.is_empty() };
        plan.settings = plan.written.resolve(plan.facts);
        let stored = |prompt| is_stored(catalog, prompt);
        if shapes_output(&request.options.settings) || layers().count() > 1 || !layers().all(stored) {
            let compile =
                if checked_elsewhere { Contract::compile_checked_elsewhere } else { Contract::compile };
            plan.contract = Rc::new(compile(&plan.settings)?);
        } else if let Some(contract) =
            plan.prompt.as_ref().and_then(|prompt| engine.contracts.get(&prompt.name))
        {
            plan.contract = contract.clone();
        }
        Ok(plan)
    }

    pub fn check_kind(&self, needed: ModelKind) -> Result<(), Error> {
        match self.prompt.as_deref() {
            Some(Prompt { name, kind: Some(kind), .. }) if *kind != needed => {
                Err(Error::invalid(format!("`{name}` is of kind {kind}, but this call needs {needed}")))
            }
            _ => Ok(()),
        }
    }

    pub fn provider_at(&self, vendor: &Vendor, catalog: &Catalog) -> ProviderSettings {
        let mut provider = self.provider.clone();
        fill_provider(&mut provider, &vendor.provider);
        fill_provider(&mut provider, &catalog.defaults.provider);
        provider
    }

    /// Routes and plain chats return what the model said, unless they ask for a type.
    pub fn checks_output(&self) -> bool {
        let has_template = self.prompt.as_ref().is_some_and(|prompt| !prompt.templates.is_empty());
        has_template || self.written.output_type.is_some() || !self.contract.is_plain()
    }
}

fn is_stored(catalog: &Catalog, prompt: &Rc<Prompt>) -> bool {
    catalog.prompts.get(&prompt.name).is_some_and(|stored| Rc::ptr_eq(stored, prompt))
}

type Contracts = (Rc<Contract>, IndexMap<String, Rc<Contract>>);

/// The defaults' output contract, and that of each prompt that has its own.
pub(super) fn compile_contracts(catalog: &Catalog) -> Result<Contracts, CatalogError> {
    let mut contracts = IndexMap::new();
    for (name, prompt) in catalog.prompts.iter().filter(|(_, prompt)| shapes_output(&prompt.options.settings))
    {
        let mut settings = prompt.options.settings.clone();
        fill_settings(&mut settings, &catalog.defaults.settings);
        let placed = |problem: Problem| {
            CatalogError::in_prompt(catalog, name, &problem.place(), problem.into_message())
        };
        contracts.insert(
            name.clone(),
            Rc::new(Contract::compile(&settings.resolve(RunFacts::default())).map_err(placed)?),
        );
    }
    let default = Contract::compile(&catalog.defaults.settings.resolve(RunFacts::default()))
        .map_err(|problem| problem.under("defaults"))?;
    Ok((Rc::new(default), contracts))
}

fn shapes_output(settings: &Settings) -> bool {
    settings.output_type.is_some()
        || settings.output_schema.is_some()
        || settings.output_example.is_some()
        || settings.json_repair.is_some()
        || settings.clean_validation_syntax.is_some()
        || settings.validation_behavior.is_some()
        || settings.skip_validation.is_some()
}

fn fill_settings(settings: &mut Settings, lower: &Settings) {
    *settings = std::mem::take(settings).over(lower);
}

/// `thinking` and `thinkingMode` are two ways to say one thing, so setting either overrides both.
fn fill_provider(provider: &mut ProviderSettings, lower: &ProviderSettings) {
    if matches!(provider.thinking, Some(Some(_))) || matches!(provider.thinking_mode, Some(Some(_))) {
        provider.thinking.get_or_insert(None);
        provider.thinking_mode.get_or_insert(None);
    }
    provider.fill_from(lower);
}

/// Replaces the prompt's selection settings with `selector`'s. The request's own still win.
fn select_like(settings: &mut Settings, request: &Settings, selector: &Settings) {
    settings.selection_strategy = request.selection_strategy.or(selector.selection_strategy);
    settings.require_specific_models = request.require_specific_models.or(selector.require_specific_models);
    settings.min_power_rank = request.min_power_rank.or(selector.min_power_rank);
    settings.power_preference = request.power_preference.or(selector.power_preference);
}
