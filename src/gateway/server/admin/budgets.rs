//! `/admin/budgets`.

use std::rc::Rc;

use futures_util::future::try_join_all;
use serde::Serialize;

use super::changes;
use super::context::{Admin, KEY_ID_PREFIX, Page, is_name, not_found};
use super::query::QueryString;
use crate::catalog::{Budget, BudgetSpec, Period};
use crate::chat::Error;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::server::runtime::{Runtime, storage_failed};
use crate::gateway::state::alerts::ForgetAlerts;
use crate::gateway::state::budgets::{DeleteBudget, Deletion, ListBudgets, PutBudget};
use crate::gateway::state::keys::FindKey;
use crate::gateway::state::ledger::Reset;
use crate::gateway::state::periods::{ListPeriods, PeriodSpend};
use crate::gateway::state::{DurableLedger, ObjectId};
use crate::govern::{AdminAction, AdminEvent, BudgetStatus, Ledger};
use crate::json::{Document, encode, suggestion};

words! {
    /// Where a budget's terms are kept, and so how they are changed.
    pub enum BudgetSource { Catalog = "catalog", Admin = "admin", Key = "key" }
}

/// A budget's status and the rest of its terms.
#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct BudgetReport {
    #[serde(flatten)]
    pub(super) status: BudgetStatus,
    source: BudgetSource,
    strict: bool,
    agent_tokens: Option<u64>,
    alert_at: Vec<f64>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct DeletedBudget {
    name: String,
    deleted: bool,
}

pub(super) struct KnownBudget {
    pub budget: Rc<Budget>,
    pub source: BudgetSource,
}

impl KnownBudget {
    pub async fn report(&self, runtime: &Runtime) -> Result<BudgetReport, ErrorResponse> {
        let Self { budget, source } = self;
        let asking = DurableLedger(runtime.state.clone()).status(budget, runtime.now_ms());
        Ok(BudgetReport {
            status: runtime.until_cancelled(asking).await?.map_err(storage_failed)?,
            source: *source,
            strict: budget.strict,
            agent_tokens: budget.agent_tokens,
            alert_at: budget.alert_at.clone(),
        })
    }

    pub async fn periods(
        &self,
        runtime: &Runtime,
        mut query: QueryString,
    ) -> Result<Page<PeriodSpend>, ErrorResponse> {
        let by =
            query.read("by", "day or month", |by| Period::parse(by).filter(|by| *by != Period::Total))?;
        let by_day = by.unwrap_or(self.budget.period) == Period::Day;
        let page_size = query.limit(if by_day { 31 } else { 12 }, 100)?;
        let list = ListPeriods { by_day, before: query.take("cursor"), limit: page_size + 1 };
        query.finish()?;
        let mut periods = runtime.call(ObjectId::Budget(self.budget.name.clone()), list).await?;
        let has_more = periods.len() > page_size;
        periods.truncate(page_size);
        let next_cursor = if has_more { periods.last().map(|spend| spend.period.clone()) } else { None };
        Ok(Page::new(periods, next_cursor, Vec::new()))
    }
}

/// The catalog's budgets, and then the stored ones whose names it does not use. Keys' own are not among them.
async fn all(admin: Admin<'_>) -> Result<Vec<KnownBudget>, ErrorResponse> {
    let in_catalog = &admin.catalog().budgets;
    let mut budgets = Vec::new();
    for budget in in_catalog.values() {
        budgets.push(KnownBudget { budget: budget.clone(), source: BudgetSource::Catalog });
    }
    for (name, spec) in admin.runtime.call(ObjectId::Keys, ListBudgets {}).await? {
        if !in_catalog.contains_key(&name) {
            budgets.push(KnownBudget { budget: spec.named(&name), source: BudgetSource::Admin });
        }
    }
    Ok(budgets)
}

/// Those that a key may name.
pub(super) async fn names(admin: Admin<'_>) -> Result<Vec<String>, ErrorResponse> {
    Ok(all(admin).await?.iter().map(|known| known.budget.name.clone()).collect())
}

pub(super) fn unknown(name: &str, names: &[String]) -> String {
    format!("there is no budget `{name:.80}`{}", suggestion(name, names.iter().map(String::as_str)))
}

pub(super) async fn find(admin: Admin<'_>, name: &str) -> Result<KnownBudget, ErrorResponse> {
    if let Some(budget) = admin.catalog().budgets.get(name) {
        return Ok(KnownBudget { budget: budget.clone(), source: BudgetSource::Catalog });
    }
    if name.starts_with(KEY_ID_PREFIX) {
        let key = admin.runtime.call(ObjectId::Keys, FindKey::ById(name.into())).await?;
        let missing = || not_found(format!("no key with the id `{name:.32}` has a budget of its own"));
        let spec = key.and_then(|key| key.own_budget).ok_or_else(missing)?;
        return Ok(KnownBudget { budget: spec.named(name), source: BudgetSource::Key });
    }
    match all(admin).await?.into_iter().find(|known| known.budget.name == name) {
        Some(known) => Ok(known),
        None => Err(not_found(unknown(name, &names(admin).await?))),
    }
}

pub(super) async fn list(
    admin: Admin<'_>,
    mut query: QueryString,
) -> Result<Page<BudgetReport>, ErrorResponse> {
    let skipped = query.skipped()?;
    let limit = query.limit(500, 500)?;
    query.finish()?;
    let budgets = all(admin).await?;
    let reports = budgets.iter().skip(skipped).take(limit).map(|known| known.report(admin.runtime));
    let next = skipped.saturating_add(limit);
    Ok(Page::new(try_join_all(reports).await?, (next < budgets.len()).then(|| next.to_string()), Vec::new()))
}

pub(super) async fn get(admin: Admin<'_>, name: &str) -> Result<BudgetReport, ErrorResponse> {
    find(admin, name).await?.report(admin.runtime).await
}

/// Also says whether the budget is new.
pub(super) async fn put(
    admin: Admin<'_>,
    name: &str,
    body: &Document,
) -> Result<(BudgetReport, bool), ErrorResponse> {
    check_editable(admin, name)?;
    let spec = BudgetSpec::read(body.root())?;
    let before = admin.change_terms(PutBudget { name: name.into(), spec: spec.clone() }).await?;
    let (action, terms) = match &before {
        Some(before) => (AdminAction::BudgetChanged, changes::describe(before, &spec)),
        None => (AdminAction::BudgetCreated, encode(&spec)),
    };
    audit(admin, action, name, Some(terms)).await;
    let known = KnownBudget { budget: spec.named(name), source: BudgetSource::Admin };
    admin.shared.alerts.check(admin.runtime, &known.budget, None);
    Ok((known.report(admin.runtime).await?, before.is_none()))
}

/// Its spend stays in its ledger, as that of a budget which leaves the catalog does.
pub(super) async fn delete(admin: Admin<'_>, name: &str) -> Result<DeletedBudget, ErrorResponse> {
    check_editable(admin, name)?;
    match admin.change_terms(DeleteBudget { name: name.into() }).await? {
        Deletion::Deleted(spec) => {
            audit(admin, AdminAction::BudgetDeleted, name, Some(encode(&spec))).await;
            Ok(DeletedBudget { name: name.into(), deleted: true })
        }
        Deletion::InUse(keys) => {
            let keys: Vec<_> = keys.iter().map(|key| format!("`{}` ({})", key.name, key.id)).collect();
            let message = format!(
                "keys still name the budget `{name}`, among them {}; revoke them, or give them another",
                keys.join(", ")
            );
            Err(ErrorResponse::new(409, "budget_in_use", message))
        }
        Deletion::Missing => Err(not_found(unknown(name, &names(admin).await?))),
    }
}

pub(super) async fn reset(admin: Admin<'_>, name: &str) -> Result<BudgetReport, ErrorResponse> {
    let known = find(admin, name).await?;
    admin.runtime.call(ObjectId::Budget(name.into()), Reset { period: known.budget.period }).await?;
    audit(admin, AdminAction::BudgetReset, name, None).await;
    if !known.budget.alert_at.is_empty() {
        admin.runtime.call(ObjectId::Keys, ForgetAlerts { budget: name.into() }).await?;
        admin.shared.alerts.forget_raised();
    }
    known.report(admin.runtime).await
}

fn check_editable(admin: Admin, name: &str) -> Result<(), ErrorResponse> {
    if admin.catalog().budgets.contains_key(name) {
        let message = format!("the budget `{name}` is the catalog's, so change it there");
        return Err(ErrorResponse::new(409, "budget_in_catalog", message));
    }
    let message = if name.starts_with(KEY_ID_PREFIX) {
        format!("a name that begins with `{KEY_ID_PREFIX}` is a key's; change that key's `ownBudget` instead")
    } else if !is_name(name) {
        "a budget's name has 1 to 200 bytes, with no space at either end".into()
    } else {
        return Ok(());
    };
    Err(Error::invalid(message).into())
}

async fn audit(admin: Admin<'_>, action: AdminAction, name: &str, terms: Option<String>) {
    let event = AdminEvent {
        action,
        time: admin.runtime.now_ms(),
        agent_id: None,
        key_id: None,
        budget: Some(name.into()),
        detail: terms.map_or_else(|| format!("budget {name}"), |terms| format!("budget {name}, {terms}")),
    };
    admin.audit(event).await;
}
