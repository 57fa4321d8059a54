//! Which models are asked after a refusal, and which refusals are billed.

use super::UNSPECIFIED;
use crate::catalog::{Catalog, Settings};

/// How long a provider honours a fallback credit token.
pub const CREDIT_LIFETIME_MS: u64 = 5 * 60 * 1000;

/// Anthropic's categories that cost nothing when the refusal comes before any output.
const UNBILLED: [&str; 4] = ["cyber", "cryptanalysis", "general_harms", UNSPECIFIED];

/// The models that follow `primary`, in order. A route among the fallbacks stands for its models.
pub fn fallback_chain(catalog: &Catalog, settings: &Settings, primary: &str) -> Vec<String> {
    let allowed = settings.allowed_fallbacks.as_ref().and_then(|allowed| allowed.get(primary));
    let allowed = allowed.map(|names| models_named(catalog, names));
    let mut chain: Vec<String> = Vec::new();
    for model in models_named(catalog, settings.refusal_fallbacks.as_deref().unwrap_or_default()) {
        let is_new = model != primary && !chain.iter().any(|earlier| earlier == model);
        if is_new && allowed.as_ref().is_none_or(|allowed| allowed.contains(&model)) {
            chain.push(model.into());
        }
    }
    chain.truncate(settings.max_fallbacks.map_or(usize::MAX, |most| most as usize));
    chain
}

fn models_named<'a>(catalog: &'a Catalog, names: &'a [String]) -> Vec<&'a str> {
    let mut models = Vec::new();
    for name in names {
        match catalog.prompts.get(name) {
            Some(route) => {
                models
                    .extend(route.bindings.iter().filter(|bound| !bound.disabled).map(|bound| &*bound.model));
            }
            None => models.push(name.as_str()),
        }
    }
    models
}

/// Whether a refusal that came before any output is free. The default list is Anthropic's, so it holds
/// only where `follows_anthropic`: other providers bill the input of a refused request.
pub fn is_unbilled(settings: &Settings, category: Option<&str>, follows_anthropic: bool) -> bool {
    let category = category.unwrap_or(UNSPECIFIED);
    match &settings.unbilled_refusals {
        Some(categories) => categories.iter().any(|unbilled| unbilled == category),
        None => follows_anthropic && UNBILLED.contains(&category),
    }
}
