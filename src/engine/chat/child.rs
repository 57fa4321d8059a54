//! Requests for the chat runs that work for another: repairs, judges and prompt-backed models.

use std::rc::Rc;

use crate::catalog::{Binding, ParallelMode, Prompt, ProviderSettings, Template};
use crate::chat::{Error, Parameters, Role};
use crate::engine::Request;
use crate::engine::run::Run;
use crate::json::Json;

/// A child's request for the prompt `named`, or else for a built-in template.
pub(in crate::engine) fn built_in_prompt(
    run: &Run,
    named: Option<&str>,
    name: &str,
    template: &str,
    data: Json,
) -> Result<Request, Error> {
    let prompt = match named {
        Some(named) => run.engine.prompt(named)?,
        None => {
            let templates = vec![Template { role: Some(Role::User), source: template.into(), origin: None }];
            Rc::new(Prompt { name: name.into(), templates, ..Prompt::default() })
        }
    };
    let mut request = run.child_request(Some(prompt), data);
    request.options.settings.parallel_mode = Some(ParallelMode::None);
    Ok(request)
}

/// The same, but unless the prompt lists models, it goes to the model that this run last used, at the
/// vendors and with the keys that this run may use.
pub(in crate::engine) fn follow_up(
    run: &Run,
    named: Option<&str>,
    name: &str,
    template: &str,
    data: Json,
) -> Result<Request, Error> {
    let mut request = built_in_prompt(run, named, name, template, data)?;
    let has_models = request.prompt.as_ref().is_some_and(|prompt| {
        !prompt.bindings.is_empty() || prompt.options.settings.model_selection_prompt.is_some()
    });
    let Some(last) = run.last_seated.as_ref().filter(|_| !has_models) else { return Ok(request) };
    let binding = Binding {
        model: last.offering.model.clone(),
        model_parameters: Parameters::default(),
        ..last.binding.as_deref().cloned().unwrap_or_default()
    };
    request.models = Some(vec![Rc::new(binding)]);
    request.details.vendor_id = Some(last.offering.vendor.name.clone());
    request.options.settings.require_specific_models = Some(true);
    let ProviderSettings { idle_timeout_ms, legacy_max_tokens, allow_insecure_http, .. } = run.plan.provider;
    request.options.provider = ProviderSettings {
        idle_timeout_ms,
        legacy_max_tokens,
        allow_insecure_http,
        ..ProviderSettings::default()
    };
    Ok(request)
}
