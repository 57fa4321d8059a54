//! `/admin/names`.

use serde::Serialize;

use crate::catalog::{Catalog, is_pattern};

/// What the catalog names, for a tool to suggest. Patterns are left out.
#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct Names {
    routes: Vec<String>,
    prompts: Vec<String>,
    /// The catalog's own, and then those that its routes and prompts name.
    models: Vec<String>,
    clients: Vec<String>,
}

pub(super) fn list(catalog: &Catalog) -> Names {
    let (routes, prompts): (Vec<_>, Vec<_>) =
        catalog.prompts.values().partition(|prompt| prompt.templates.is_empty());
    let bindings = catalog.prompts.values().flat_map(|prompt| &prompt.bindings);
    Names {
        routes: distinct(routes.iter().map(|route| &route.name)),
        prompts: distinct(prompts.iter().map(|prompt| &prompt.name)),
        models: distinct(catalog.models.keys().chain(bindings.map(|binding| &binding.model))),
        clients: distinct(catalog.clients.keys()),
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let names: indexmap::IndexSet<_> = names.filter(|name| !is_pattern(name)).collect();
    names.into_iter().cloned().collect()
}
