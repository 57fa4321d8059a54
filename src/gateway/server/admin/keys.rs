//! `/admin/keys`.

use serde::Serialize;

use super::context::{Admin, KEY_ID_PREFIX, Page, not_found};
use super::query::QueryString;
use super::{budgets, changes, key_terms};
use crate::calendar;
use crate::chat::Error;
use crate::digest::hex;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::server::auth::hash_of;
use crate::gateway::state::ObjectId;
use crate::gateway::state::keys::{AddKey, FindKey, KeyChange, ListKeys, StoredKey, UpdateKey, UpdatedKey};
use crate::govern::{AdminAction, AdminEvent};
use crate::host::Secret;
use crate::json::{Document, Problem};

/// The only reply that ever holds the key.
#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct NewKey {
    key: String,
    #[serde(flatten)]
    issued: IssuedKey,
}

/// An issued key, as the admin routes show it.
#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct IssuedKey {
    #[serde(flatten)]
    key: StoredKey,
    /// Why the key no longer works, although it is neither revoked nor expired.
    problem: Option<String>,
}

impl IssuedKey {
    /// `budgets` are the names of all that there are.
    fn new(key: StoredKey, budgets: &[String], now_ms: u64) -> Self {
        let is_active = key.revoked_at.is_none() && key.expires_at.is_none_or(|at| at > now_ms);
        let missing = key.budget.as_ref().filter(|budget| is_active && !budgets.contains(budget));
        Self { problem: missing.map(|budget| missing_budget(budget)), key }
    }
}

pub(in crate::gateway::server) fn missing_budget(budget: &str) -> String {
    format!(
        "its budget `{budget}` is not in the catalog, so its requests are refused; \
         put the budget back, or give the key another"
    )
}

pub(super) async fn issue(admin: Admin<'_>, body: &Document) -> Result<NewKey, ErrorResponse> {
    let runtime = admin.runtime;
    let now_ms = runtime.now_ms();
    let terms = StoredKey::default().changed(key_terms::read(admin, body.root()).await?, now_ms);
    if terms.name.is_empty() {
        return Err(Problem::missing(body.root(), "name").into());
    }
    if terms.expires_at.is_some_and(|at_ms| at_ms <= now_ms) {
        let message = "this is in the past, so the key would never work";
        return Err(Problem::at(body.root().get("expiresAt"), message).into());
    }
    let key = admin.shared.auth.new_key(runtime).await?;
    let issued = StoredKey {
        id: format!("{KEY_ID_PREFIX}{now_ms:012x}{:016x}", runtime.host.random.next_u64()),
        hint: key.chars().skip(key.len() - 4).collect(),
        created_at: now_ms,
        ..terms
    };
    runtime
        .call(ObjectId::Keys, AddKey { key: issued.clone(), hash: hex(&hash_of(&Secret::new(&key))) })
        .await?;
    audit(admin, AdminAction::KeyIssued, &issued, &summary(&issued)).await;
    Ok(NewKey { key, issued: IssuedKey { key: issued, problem: None } })
}

pub(super) async fn list(admin: Admin<'_>, mut query: QueryString) -> Result<Page<IssuedKey>, ErrorResponse> {
    let page_size = query.limit(100, 500)?;
    let list = ListKeys { before_id: query.take("cursor"), name: query.take("name"), limit: page_size + 1 };
    query.finish()?;
    let mut keys = admin.runtime.call(ObjectId::Keys, list).await?;
    let has_more = keys.len() > page_size;
    keys.truncate(page_size);
    let next_cursor = if has_more { keys.last().map(|key| key.id.clone()) } else { None };
    let budgets = budgets::names(admin).await?;
    let keys = keys.into_iter().map(|key| IssuedKey::new(key, &budgets, admin.runtime.now_ms()));
    Ok(Page::new(keys.collect(), next_cursor, Vec::new()))
}

pub(super) async fn get(admin: Admin<'_>, id: &str) -> Result<IssuedKey, ErrorResponse> {
    let found = admin.runtime.call(ObjectId::Keys, FindKey::ById(id.into())).await?;
    show(admin, found.ok_or_else(|| no_such_key(id))?).await
}

pub(super) async fn edit(admin: Admin<'_>, id: &str, body: &Document) -> Result<IssuedKey, ErrorResponse> {
    let changes = key_terms::read(admin, body.root()).await?;
    if changes.is_empty() {
        return Err(Error::invalid("give the terms to change, such as `budget` or `expiresAt`").into());
    }
    let UpdatedKey { before, after } = update(admin, id, changes).await?;
    audit(admin, AdminAction::KeyChanged, &after, &changes::describe(&before, &after)).await;
    if let Some(spec) = &after.own_budget {
        admin.shared.alerts.check(admin.runtime, &spec.named(id), None);
    }
    show(admin, after).await
}

pub(super) async fn revoke(admin: Admin<'_>, id: &str) -> Result<IssuedKey, ErrorResponse> {
    let key = update(admin, id, vec![KeyChange::Revoke]).await?.after;
    audit(admin, AdminAction::KeyRevoked, &key, &summary(&key)).await;
    Ok(IssuedKey { key, problem: None })
}

async fn show(admin: Admin<'_>, key: StoredKey) -> Result<IssuedKey, ErrorResponse> {
    Ok(IssuedKey::new(key, &budgets::names(admin).await?, admin.runtime.now_ms()))
}

async fn update(admin: Admin<'_>, id: &str, changes: Vec<KeyChange>) -> Result<UpdatedKey, ErrorResponse> {
    let updated = admin.change_terms(UpdateKey { id: id.into(), changes }).await?;
    Ok(*updated.ok_or_else(|| no_such_key(id))?)
}

fn summary(key: &StoredKey) -> String {
    let named = key.budget.as_ref().map(|name| format!("budget {name}"));
    let own = key.own_budget.as_ref().map(|spec| format!("its own budget of {}", spec.ceiling_usd));
    let budgets: Vec<_> = named.into_iter().chain(own).collect();
    let budgets = if budgets.is_empty() { "no budget".into() } else { budgets.join(", ") };
    let expiry =
        key.expires_at.map_or("no expiry".into(), |at_ms| format!("expires {}", calendar::day(at_ms)));
    format!("{budgets}, {expiry}")
}

async fn audit(admin: Admin<'_>, action: AdminAction, key: &StoredKey, detail: &str) {
    let event = AdminEvent {
        action,
        time: admin.runtime.now_ms(),
        agent_id: Some(key.name.clone()),
        key_id: Some(key.id.clone()),
        budget: None,
        detail: format!("key ending in {}, {detail}", key.hint),
    };
    admin.audit(event).await;
}

fn no_such_key(id: &str) -> ErrorResponse {
    not_found(format!("there is no key with the id `{id:.32}`"))
}
