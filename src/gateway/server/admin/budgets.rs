//! `/admin/budgets`.

use futures_util::future::try_join_all;

use super::context::{Admin, Page, not_found};
use crate::catalog::Catalog;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::server::runtime::storage_failed;
use crate::govern::{AdminAction, AdminEvent, BudgetStatus};
use crate::json::suggestion;

pub(super) async fn list(admin: Admin<'_>) -> Result<Page<BudgetStatus>, ErrorResponse> {
    let statuses = try_join_all(admin.catalog().budgets.keys().map(|name| get(admin, name))).await?;
    Ok(Page::new(statuses, None, Vec::new()))
}

pub(super) async fn get(admin: Admin<'_>, name: &str) -> Result<BudgetStatus, ErrorResponse> {
    check_name(admin.catalog(), name).map_err(not_found)?;
    let context = admin.shared.run_context(admin.runtime, None);
    admin.runtime.until_cancelled(admin.shared.engine.budget(&context, name)).await?.map_err(storage_failed)
}

pub(super) async fn reset(admin: Admin<'_>, name: &str) -> Result<BudgetStatus, ErrorResponse> {
    check_name(admin.catalog(), name).map_err(not_found)?;
    let context = admin.shared.run_context(admin.runtime, None);
    let resetting = admin.shared.engine.reset_budget(&context, name);
    admin.runtime.until_cancelled(resetting).await?.map_err(storage_failed)?;
    let event = AdminEvent {
        action: AdminAction::BudgetReset,
        time: admin.runtime.now_ms(),
        agent_id: None,
        key_id: None,
        budget: Some(name.into()),
        detail: format!("budget {name}"),
    };
    admin.audit(event).await;
    get(admin, name).await
}

pub(super) fn check_name(catalog: &Catalog, name: &str) -> Result<(), String> {
    if catalog.budgets.contains_key(name) {
        return Ok(());
    }
    let hint = suggestion(name, catalog.budgets.keys().map(String::as_str));
    Err(format!("there is no budget `{name:.80}`{hint}"))
}
