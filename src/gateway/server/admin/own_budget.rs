//! `/v1/budget`, at which a client reads its own key's budget.

use serde::Serialize;

use super::budgets::{BudgetReport, BudgetSource, KnownBudget};
use super::query::QueryString;
use crate::catalog::Catalog;
use crate::chat::Error;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::exchange::{HttpExchange, JSON};
use crate::gateway::server::caller::KeyTerms;
use crate::gateway::server::runtime::Runtime;
use crate::json::encode;

/// The key's own budget, or else the one that it names. `byAgent` has only the caller.
#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct OwnBudget {
    #[serde(flatten)]
    report: BudgetReport,
    /// The budget that the key names, if it has its own as well.
    shared: Option<BudgetReport>,
}

pub(in crate::gateway::server) async fn answer(
    catalog: &Catalog,
    runtime: &Runtime,
    exchange: &mut HttpExchange<'_>,
    terms: &KeyTerms,
) -> Result<(), ErrorResponse> {
    exchange.set_header("cache-control", "no-store".into());
    exchange.require_method(&["GET"])?;
    let own = terms.own_budget.clone().map(|budget| KnownBudget { budget, source: BudgetSource::Key });
    let mut budgets = own.into_iter().chain(named_budget(catalog, terms)?);
    let first =
        budgets.next().ok_or_else(|| ErrorResponse::new(404, "no_budget", "this key has no budget"))?;
    let body = if exchange.path().ends_with("/periods") {
        let mut page = first.periods(runtime, QueryString::new(exchange.query())).await?;
        for period in &mut page.data {
            period.by_agent.retain(|agent, _| *agent == terms.name);
        }
        encode(&page)
    } else if exchange.query().is_empty() {
        let shared = match budgets.next() {
            Some(named) => Some(report(&named, runtime, terms).await?),
            None => None,
        };
        encode(&OwnBudget { report: report(&first, runtime, terms).await?, shared })
    } else {
        let message = "this route takes no parameters; earlier periods are at /v1/budget/periods";
        return Err(Error::invalid(message).into());
    };
    exchange.reply(200, JSON, body.as_bytes());
    Ok(())
}

fn named_budget(catalog: &Catalog, terms: &KeyTerms) -> Result<Option<KnownBudget>, ErrorResponse> {
    let Some(name) = &terms.budget else { return Ok(None) };
    let (budget, source) = match (&terms.stored_budget, catalog.budgets.get(name)) {
        (Some(budget), _) => (budget.clone(), BudgetSource::Admin),
        (None, Some(budget)) => (budget.clone(), BudgetSource::Catalog),
        (None, None) => {
            let message = format!("this key's budget `{name}` no longer exists");
            return Err(ErrorResponse::new(404, "unknown_budget", message));
        }
    };
    Ok(Some(KnownBudget { budget, source }))
}

/// Other clients may share the budget, and their names are not this one's to see.
async fn report(
    known: &KnownBudget,
    runtime: &Runtime,
    terms: &KeyTerms,
) -> Result<BudgetReport, ErrorResponse> {
    let mut report = known.report(runtime).await?;
    report.status.by_agent.retain(|agent, _| *agent == terms.name);
    Ok(report)
}
