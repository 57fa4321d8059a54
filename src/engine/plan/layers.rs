//! Merges the levels at which a run's settings are given.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::catalog::{
    Binding, Catalog, Group, Options, Prompt, PromptStatus, ProviderSettings, ResolvedSettings, RunFacts,
    Settings, Vendor,
};
use crate::chat::{Error, ModelKind, Parameters};
use crate::engine::request::{Request, prompt_named};
use crate::json::Problem;
use crate::output::Contract;
use crate::select::Selection;

/// What a plan is made from.
#[derive(Clone, Copy)]
pub struct PlanQuery<'a> {
    pub catalog: &'a Catalog,
    pub request: &'a Request,
    pub kind: ModelKind,
    /// For a child run, the plan of the run that it works for.
    pub parent: Option<&'a Plan>,
    /// The caller's own validator stands behind the request's schema.
    pub has_validator: bool,
}

pub struct Plan {
    /// What the run goes by: its prompt, else its route.
    pub prompt: Option<Rc<Prompt>>,
    pub bindings: Vec<Rc<Binding>>,
    /// The only model that may run.
    pub model: Option<String>,
    pub settings: ResolvedSettings,
    /// The prompt's and the defaults: what a binding and the request may still override.
    pub parameters: Parameters,
    /// The request's and the prompt's: what overrides a vendor's.
    pub provider: ProviderSettings,
    pub contract: Rc<Contract>,
    /// The candidates of a request that prefers no vendor and names no configuration.
    pub usual_selection: OnceCell<Selection>,
    pub facts: RunFacts,
    /// What the request, the prompt and the route say.
    own: Settings,
    /// The same, over the catalog's `defaults`.
    written: Settings,
}

impl Plan {
    /// Stands in for the plan of a request that has none, so that its failure can be recorded.
    pub fn empty(kind: ModelKind) -> Self {
        let facts = RunFacts { kind, lists_models: false };
        Self {
            prompt: None,
            bindings: Vec::new(),
            model: None,
            settings: Settings::default().resolve(facts),
            parameters: Parameters::default(),
            provider: ProviderSettings::default(),
            contract: Rc::default(),
            usual_selection: OnceCell::new(),
            facts,
            own: Settings::default(),
            written: Settings::default(),
        }
    }

    /// `compiled` is the plan's output contract, where the caller knows it already.
    pub(super) fn new(query: PlanQuery, compiled: Option<Rc<Contract>>) -> Result<Self, Error> {
        let PlanQuery { catalog, request, kind, parent, .. } = query;
        let route = request.model.as_ref().and_then(|name| catalog.route(name));
        let levels: Vec<_> = request.prompt.iter().chain(&route).collect();
        check_runnable(query, &levels, route.is_some())?;

        let mut own = request.options.settings.clone();
        let mut provider = request.options.provider.clone();
        let mut parameters = Parameters::default();
        for Prompt { options, .. } in levels.iter().map(|level| &***level) {
            own = own.over(&options.settings);
            fill_provider(&mut provider, &options.provider);
            parameters.fill_from(&options.parameters);
        }

        // A route replaces the prompt's models, however the prompt chooses them.
        let mut lister = levels.last().map(|level| (*level).clone());
        if let Some(selector) = selection_prompt(query, lister.as_deref())? {
            let selection = request.options.settings.clone().over(&selector.options.settings);
            own = own.without(&[Group::Selection]).over(&selection.only(&[Group::Selection]));
            lister = Some(selector);
        }
        let bindings = match (&request.models, lister) {
            (Some(models), _) => models.clone(),
            (None, Some(lister)) => lister.bindings.clone(),
            (None, None) => Vec::new(),
        };

        let for_child;
        let mut defaults = &catalog.defaults;
        if let Some(parent) = parent {
            own =
                parent.written.only(&[Group::Account]).over(&own).over(&parent.own.only(&[Group::Inherited]));
            for_child = defaults_for_child(defaults);
            defaults = &for_child;
        }
        let written = own.clone().over(&defaults.settings);
        parameters.fill_from(&defaults.parameters);

        let facts = RunFacts { kind, lists_models: !bindings.is_empty() };
        let settings = written.resolve(facts);
        let contract = match compiled {
            Some(contract) => contract,
            None => Rc::new(compile(&settings, query.has_validator)?),
        };
        let named_model = if route.is_some() { None } else { request.model.clone() };
        Ok(Self {
            prompt: levels.first().map(|level| (*level).clone()),
            bindings,
            model: request.details.model_id.clone().or(named_model),
            settings,
            parameters,
            provider,
            contract,
            usual_selection: OnceCell::new(),
            facts,
            own,
            written,
        })
    }

    pub fn check_kind(&self) -> Result<(), Error> {
        let needed = self.facts.kind;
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

    /// The settings with a host's own laid over them.
    pub fn settings_under(&self, overrides: Settings) -> ResolvedSettings {
        overrides.over(&self.written).resolve(self.facts)
    }

    /// Routes and plain chats return what the model said, unless they ask for a type.
    pub fn checks_output(&self) -> bool {
        let has_template = self.prompt.as_ref().is_some_and(|prompt| !prompt.templates.is_empty());
        has_template || self.written.output_type.is_some() || !self.contract.is_plain()
    }

    /// A timeout under `defaults` is there for calls that hang, so it spares a stream that is delivering.
    pub fn timeout_cuts_streams(&self) -> bool {
        self.own.timeout_ms.is_some()
    }

    /// Invalid output is no sign of overload, so a rerun waits only where `retryDelayMs` was given.
    pub fn waits_before_rerun(&self) -> bool {
        self.written.retry_delay_ms.is_some()
    }
}

fn check_runnable(query: PlanQuery, levels: &[&Rc<Prompt>], names_route: bool) -> Result<(), Error> {
    if let Some(level) = levels.iter().find(|level| level.status != PromptStatus::Active) {
        let Prompt { name, status, .. } = &***level;
        return Err(Error::invalid(format!("prompt `{name}` is {status}; only active prompts run")));
    }
    if let Some(name) = &query.request.model
        && !names_route
        && query.catalog.prompts.contains_key(name)
        && query.catalog.model(name).is_err()
    {
        return Err(Error::invalid(format!("`{name}` is a prompt, not a model or route: run it instead")));
    }
    Ok(())
}

/// The `modelSelectionPrompt`. One under `defaults` applies only where no models are listed.
fn selection_prompt(query: PlanQuery, lister: Option<&Prompt>) -> Result<Option<Rc<Prompt>>, Error> {
    let PlanQuery { catalog, request, .. } = query;
    let lists_models = request.models.is_some() || lister.is_some_and(|lister| !lister.bindings.is_empty());
    let levels = [
        Some(&request.options),
        lister.map(|lister| &lister.options),
        (!lists_models).then_some(&catalog.defaults),
    ];
    let name = levels.into_iter().flatten().find_map(|level| level.settings.model_selection_prompt.as_ref());
    name.map(|name| prompt_named(catalog, name)).transpose()
}

/// A child run answers a question of its own, so nothing that shapes the caller's answer applies to it.
fn defaults_for_child(defaults: &Options) -> Options {
    Options {
        settings: defaults.settings.clone().without(&[Group::Output, Group::Question]),
        parameters: Parameters {
            response_format: None,
            model_specific_response_format: None,
            stop_sequences: None,
            ..defaults.parameters.clone()
        },
        provider: defaults.provider.clone(),
    }
}

fn compile(settings: &ResolvedSettings, has_validator: bool) -> Result<Contract, Problem> {
    if has_validator { Contract::compile_checked_elsewhere(settings) } else { Contract::compile(settings) }
}

/// `thinking` and `thinkingMode` are two ways to say one thing, so setting either overrides both.
fn fill_provider(provider: &mut ProviderSettings, lower: &ProviderSettings) {
    if matches!(provider.thinking, Some(Some(_))) || matches!(provider.thinking_mode, Some(Some(_))) {
        provider.thinking.get_or_insert(None);
        provider.thinking_mode.get_or_insert(None);
    }
    provider.fill_from(lower);
}
