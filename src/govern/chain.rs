//! Which models are asked after a refusal, and which refusals are billed.

use std::rc::Rc;

use super::UNSPECIFIED;
use crate::catalog::{Binding, Offering, ResolvedSettings, RunFacts, Settings};
use crate::select::{Candidate, Query};

/// How long a provider honours a fallback credit token.
pub const CREDIT_LIFETIME_MS: u64 = 5 * 60 * 1000;

/// Anthropic's categories that cost nothing when the refusal comes before any output.
const UNBILLED: [&str; 4] = ["cyber", "cryptanalysis", "general_harms", UNSPECIFIED];

/// The hops that follow `primary`, in order: each is one model's candidates, with `primary`'s vendor
/// first, where a credit is good. `route` is the run's own.
pub fn fallback_chain(query: &Query, route: Option<&str>, primary: &Offering) -> Vec<Vec<Candidate>> {
    let named = |name: &String| candidates_named(query, route, name, &primary.vendor.name);
    let holds =
        |name: &String, other: &Offering| named(name).iter().any(|it| is_same_model(&it.offering, other));
    let settings = query.settings;
    let lists = settings.allowed_fallbacks.iter();
    let lists: Vec<_> = lists.filter(|(name, _)| holds(name, primary)).map(|(_, list)| list).collect();

    let mut chain: Vec<Vec<Candidate>> = Vec::new();
    for candidate in settings.refusal_fallbacks.iter().flat_map(named) {
        let model = &candidate.offering.model;
        let is_allowed = lists.iter().all(|list| list.iter().any(|name| holds(name, &candidate.offering)));
        if is_same_model(&candidate.offering, primary) || !is_allowed {
            continue;
        }
        match chain.iter_mut().find(|hop| hop.iter().any(|known| known.offering.model == *model)) {
            Some(hop) if hop.iter().any(|known| Rc::ptr_eq(&known.offering, &candidate.offering)) => {}
            Some(hop) => hop.push(candidate),
            None => chain.push(vec![candidate]),
        }
    }
    chain.truncate(settings.max_fallbacks as usize);
    chain
}

/// A bare name and `vendor/apiName` are two spellings of one model.
fn is_same_model(one: &Offering, other: &Offering) -> bool {
    let spells = |bare: &Offering, full: &Offering| {
        bare.model == bare.api_name && full.model.split_once('/') == Some((&full.vendor.name, &bare.model))
    };
    one.model == other.model
        || (one.vendor.name == other.vendor.name && (spells(one, other) || spells(other, one)))
}

/// A route stands for its models, as it binds them. In a route's own lists, its name means the model.
fn candidates_named(query: &Query, own: Option<&str>, name: &str, vendor: &str) -> Vec<Candidate> {
    let is_model = own == Some(name) && query.catalog.model(name).is_ok();
    let select = |bindings: &[Rc<Binding>]| {
        let settings = &Settings::default().resolve(RunFacts { kind: query.kind, lists_models: true });
        let query = Query { bindings, settings, model: None, vendor: Some(vendor), ..*query };
        query.select().map(|selection| selection.candidates).unwrap_or_default()
    };
    if !is_model && let Some(route) = query.catalog.route_named(name) {
        return select(&route.bindings);
    }
    // Where the run binds the model too, that binding's vendor and keys hold.
    let listed: Vec<_> = query.bindings.iter().filter(|bound| bound.model == name).cloned().collect();
    let candidates = select(&listed);
    if candidates.is_empty() {
        select(&[Rc::new(Binding { model: name.into(), ..Binding::default() })])
    } else {
        candidates
    }
}

/// Whether a refusal that came before any output is free. The default list is Anthropic's, so it holds
/// only where `follows_anthropic`: other providers bill the input of a refused request.
pub fn is_unbilled(settings: &ResolvedSettings, category: Option<&str>, follows_anthropic: bool) -> bool {
    let category = category.unwrap_or(UNSPECIFIED);
    match &settings.unbilled_refusals {
        Some(categories) => categories.iter().any(|unbilled| unbilled == category),
        None => follows_anthropic && UNBILLED.contains(&category),
    }
}
