//! Reading the terms of a key that is being issued or edited.

use super::budgets;
use super::context::{Admin, is_name};
use super::query::{TIME_FORMATS, parse_time};
use crate::catalog::{BudgetSpec, Catalog};
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::state::keys::KeyChange;
use crate::json::{Fields, Node, Problem, decode};

/// The body of `POST /admin/keys`. That of `PATCH` has any of these, and null there removes a term.
#[cfg(feature = "declarations")]
#[derive(ts_rs::TS)]
#[ts(optional_fields, rename_all = "camelCase")]
pub struct KeyRequest {
    /// The client's name, and so its agent id.
    pub name: String,
    /// The name of a budget, which other keys may share.
    pub budget: Option<String>,
    /// A budget for this key alone, charged as well as `budget`.
    pub own_budget: Option<BudgetSpec>,
    /// The only routes, prompts and models that it may name, as names or patterns. Default: all.
    pub routes: Option<Vec<String>>,
    pub effort_ceiling: Option<crate::chat::Effort>,
    pub requests_per_minute: Option<u32>,
    pub tokens_per_minute: Option<u32>,
    pub max_concurrent: Option<u32>,
    /// A date, an RFC 3339 time, or milliseconds since the Unix epoch.
    #[ts(type = "string | number", optional)]
    pub expires_at: Option<String>,
}

/// A change for each term that the body gives.
pub(super) async fn read(admin: Admin<'_>, body: Node<'_>) -> Result<Vec<KeyChange>, ErrorResponse> {
    let mut fields = Fields::new(body)?;
    let [name, budget, own_budget, routes, effort, requests, tokens, concurrent, expiry] = fields.nodes(&[
        "name",
        "budget",
        "ownBudget",
        "routes",
        "effortCeiling",
        "requestsPerMinute",
        "tokensPerMinute",
        "maxConcurrent",
        "expiresAt",
    ]);
    fields.finish()?;
    let mut changes = Vec::new();
    if name.exists() {
        changes.push(KeyChange::Name(read_name(name)?));
    }
    let terms = [
        (budget, KeyChange::Budget(read_budget(admin, budget).await?)),
        (own_budget, KeyChange::OwnBudget(own_budget.if_set().map(BudgetSpec::read).transpose()?)),
        (routes, KeyChange::Routes(read_routes(admin.catalog(), routes)?)),
        (effort, KeyChange::EffortCeiling(effort.optional()?)),
        (requests, KeyChange::RequestsPerMinute(read_limit(requests)?)),
        (tokens, KeyChange::TokensPerMinute(read_limit(tokens)?)),
        (concurrent, KeyChange::MaxConcurrent(read_limit(concurrent)?)),
        (expiry, KeyChange::ExpiresAt(read_expiry(expiry)?)),
    ];
    changes.extend(terms.into_iter().filter(|(node, _)| node.exists()).map(|(_, change)| change));
    Ok(changes)
}

fn read_name(node: Node) -> Result<String, Problem> {
    let name: String = decode(node)?;
    if !is_name(&name) {
        return Err(Problem::expected(node, "a name of 1 to 200 bytes, with no space at either end"));
    }
    Ok(name)
}

async fn read_budget(admin: Admin<'_>, node: Node<'_>) -> Result<Option<String>, ErrorResponse> {
    let Some(name) = node.optional::<String>()? else { return Ok(None) };
    let names = budgets::names(admin).await?;
    if !names.contains(&name) {
        return Err(Problem::at(node, budgets::unknown(&name, &names)).into());
    }
    Ok(Some(name))
}

fn read_routes(catalog: &Catalog, node: Node) -> Result<Option<Vec<String>>, Problem> {
    let routes: Option<Vec<String>> = node.optional()?;
    for (route, place) in routes.iter().flatten().zip(node.items()) {
        catalog.check_permitted_name(route).map_err(|message| Problem::at(place, message))?;
    }
    Ok(routes)
}

fn read_limit(node: Node) -> Result<Option<u32>, Problem> {
    match node.optional()? {
        Some(0) => Err(Problem::expected(node, "a whole number above 0")),
        limit => Ok(limit),
    }
}

/// A number too small to be recent was meant as seconds, and would make a key that never worked.
fn read_expiry(node: Node) -> Result<Option<u64>, Problem> {
    const YEAR_1973_MS: u64 = 100_000_000_000;
    if !node.is_set() {
        return Ok(None);
    }
    match parse_time(&node.as_str().unwrap_or(node.raw().into())) {
        Some(at_ms) if at_ms > YEAR_1973_MS => Ok(Some(at_ms)),
        _ => Err(Problem::expected(node, TIME_FORMATS)),
    }
}
