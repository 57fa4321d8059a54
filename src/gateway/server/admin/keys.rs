//! `/admin/keys`.

use serde::{Deserialize, Serialize};

use super::budgets;
use super::context::{Admin, Page, not_found};
use super::query::{QueryString, TIME_FORMATS, parse_time};
use crate::calendar;
use crate::catalog::Catalog;
use crate::chat::{Effort, Error};
use crate::digest::hex;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::server::auth::hash_of;
use crate::gateway::state::ObjectId;
use crate::gateway::state::keys::{AddKey, FindKey, KeyChange, ListKeys, StoredKey, UpdateKey};
use crate::govern::{AdminAction, AdminEvent};
use crate::host::Secret;
use crate::json::{Document, Fields, Json, Node, Problem, decode};

/// The body of `POST /admin/keys`.
#[derive(Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct KeyRequest {
    /// The client's name, and so its agent id.
    pub name: String,
    pub budget: Option<String>,
    /// The only routes, prompts and models that it may name, as names or patterns. Default: all.
    pub routes: Option<Vec<String>>,
    pub effort_ceiling: Option<Effort>,
    pub requests_per_minute: Option<u32>,
    /// A date, an RFC 3339 time, or milliseconds since the Unix epoch.
    #[cfg_attr(feature = "declarations", ts(type = "string | number", optional))]
    pub expires_at: Option<Json>,
}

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
    fn new(admin: Admin, key: StoredKey) -> Self {
        Self { problem: key_problem(admin.catalog(), &key, admin.runtime.now_ms()), key }
    }
}

pub(in crate::gateway::server) fn key_problem(
    catalog: &Catalog,
    key: &StoredKey,
    now_ms: u64,
) -> Option<String> {
    let is_active = key.revoked_at.is_none() && key.expires_at.is_none_or(|at| at > now_ms);
    let budget = key.budget.as_ref()?;
    (is_active && !catalog.budgets.contains_key(budget)).then(|| {
        format!(
            "its budget `{budget}` is not in the catalog, so its requests are refused; \
             put the budget back, or give the key another"
        )
    })
}

pub(super) async fn issue(admin: Admin<'_>, body: &Document) -> Result<NewKey, ErrorResponse> {
    let request: KeyRequest = decode(body.root())?;
    check_request(admin.catalog(), body.root(), &request)?;
    let runtime = admin.runtime;
    let now_ms = runtime.now_ms();
    let expiry = body.root().get("expiresAt");
    let expires_at = read_expiry(expiry)?;
    if expires_at.is_some_and(|at_ms| at_ms <= now_ms) {
        return Err(Problem::at(expiry, "this is in the past, so the key would never work").into());
    }
    let key = admin.shared.auth.new_key(runtime).await?;
    let issued = StoredKey {
        id: format!("key_{now_ms:012x}{:016x}", runtime.host.random.next_u64()),
        name: request.name,
        hint: key.chars().skip(key.len() - 4).collect(),
        budget: request.budget,
        routes: request.routes,
        effort_ceiling: request.effort_ceiling,
        requests_per_minute: request.requests_per_minute,
        created_at: now_ms,
        expires_at,
        revoked_at: None,
    };
    runtime
        .call(ObjectId::Keys, AddKey { key: issued.clone(), hash: hex(&hash_of(&Secret::new(&key))) })
        .await?;
    audit(admin, AdminAction::KeyIssued, &issued).await;
    Ok(NewKey { key, issued: IssuedKey::new(admin, issued) })
}

pub(super) async fn list(admin: Admin<'_>, mut query: QueryString) -> Result<Page<IssuedKey>, ErrorResponse> {
    let page_size = query.limit(100, 500)?;
    let list = ListKeys { before_id: query.take("cursor"), name: query.take("name"), limit: page_size + 1 };
    query.finish()?;
    let mut keys = admin.runtime.call(ObjectId::Keys, list).await?;
    let has_more = keys.len() > page_size;
    keys.truncate(page_size);
    let next_cursor = if has_more { keys.last().map(|key| key.id.clone()) } else { None };
    Ok(Page::new(keys.into_iter().map(|key| IssuedKey::new(admin, key)).collect(), next_cursor, Vec::new()))
}

pub(super) async fn get(admin: Admin<'_>, id: &str) -> Result<IssuedKey, ErrorResponse> {
    let found = admin.runtime.call(ObjectId::Keys, FindKey::ById(id.into())).await?;
    Ok(IssuedKey::new(admin, found.ok_or_else(|| no_such_key(id))?))
}

pub(super) async fn edit(admin: Admin<'_>, id: &str, body: &Document) -> Result<IssuedKey, ErrorResponse> {
    let mut fields = Fields::new(body.root())?;
    let [expires_at, budget] = fields.nodes(&["expiresAt", "budget"]);
    fields.finish()?;
    let mut changes = Vec::new();
    if expires_at.exists() {
        changes.push(KeyChange::ExpiresAt(read_expiry(expires_at)?));
    }
    if budget.exists() {
        let name: Option<String> = budget.optional()?;
        if let Some(name) = &name {
            budgets::check_name(admin.catalog(), name).map_err(|message| Problem::at(budget, message))?;
        }
        changes.push(KeyChange::Budget(name));
    }
    if changes.is_empty() {
        return Err(Error::invalid("give `expiresAt`, `budget` or both").into());
    }
    update(admin, id, changes, AdminAction::KeyChanged).await
}

pub(super) async fn revoke(admin: Admin<'_>, id: &str) -> Result<IssuedKey, ErrorResponse> {
    update(admin, id, vec![KeyChange::Revoke], AdminAction::KeyRevoked).await
}

async fn update(
    admin: Admin<'_>,
    id: &str,
    changes: Vec<KeyChange>,
    action: AdminAction,
) -> Result<IssuedKey, ErrorResponse> {
    let updated = admin.runtime.call(ObjectId::Keys, UpdateKey { id: id.into(), changes }).await;
    // Also after an error, since the change may have been made and only its answer lost.
    admin.shared.auth.clear_cache();
    let key = updated?.ok_or_else(|| no_such_key(id))?;
    audit(admin, action, &key).await;
    Ok(IssuedKey::new(admin, key))
}

async fn audit(admin: Admin<'_>, action: AdminAction, key: &StoredKey) {
    let budget = key.budget.as_ref().map_or("no budget".into(), |name| format!("budget {name}"));
    let expiry =
        key.expires_at.map_or("no expiry".into(), |at_ms| format!("expires {}", calendar::day(at_ms)));
    let event = AdminEvent {
        action,
        time: admin.runtime.now_ms(),
        agent_id: Some(key.name.clone()),
        key_id: Some(key.id.clone()),
        budget: None,
        detail: format!("key ending in {}, {budget}, {expiry}", key.hint),
    };
    admin.audit(event).await;
}

fn no_such_key(id: &str) -> ErrorResponse {
    not_found(format!("there is no key with the id `{id:.32}`"))
}

fn check_request(catalog: &Catalog, body: Node, request: &KeyRequest) -> Result<(), Problem> {
    let name = &request.name;
    if name.is_empty() || name.len() > 200 || name.trim() != name || name.contains(char::is_control) {
        return Err(Problem::expected(
            body.get("name"),
            "a name of 1 to 200 bytes, with no space at either end",
        ));
    }
    if request.requests_per_minute == Some(0) {
        return Err(Problem::expected(body.get("requestsPerMinute"), "a whole number above 0"));
    }
    if let Some(budget) = &request.budget {
        budgets::check_name(catalog, budget).map_err(|message| Problem::at(body.get("budget"), message))?;
    }
    for (route, node) in request.routes.iter().flatten().zip(body.get("routes").items()) {
        catalog.check_permitted_name(route).map_err(|message| Problem::at(node, message))?;
    }
    Ok(())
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
