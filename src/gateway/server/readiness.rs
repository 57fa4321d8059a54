//! `/readyz`, which says whether this gateway should be sent requests.

use futures_util::future::{join, join_all};
use serde::Serialize;

use super::admin::missing_budget;
use super::auth::check_admin;
use super::runtime::Runtime;
use super::shared::Shared;
use crate::catalog::Catalog;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::exchange::{HttpExchange, JSON};
use crate::gateway::state::keys::ListOrphanedKeys;
use crate::gateway::state::probe::{Open, TestWrite};
use crate::gateway::state::{ObjectError, ObjectId, Role, makes_unready};
use crate::host::Severity;
use crate::json::encode;

const PROBE_TIMEOUT_MS: u64 = 5000;
const ORPHANED_KEYS_LOGGED: usize = 100;

#[derive(Serialize)]
struct ReadyReply {
    status: &'static str,
    /// Only for the admin key, since they name budgets and files.
    #[serde(skip_serializing_if = "Option::is_none")]
    problems: Option<Vec<String>>,
}

pub(super) async fn answer(
    shared: &Shared,
    runtime: &Runtime,
    exchange: &mut HttpExchange<'_>,
) -> Result<(), ErrorResponse> {
    exchange.require_method(&["GET", "HEAD"])?;
    // A gateway that is not ready, or is stopping, has no traffic under which they would be sent.
    shared.process.backlog.retry_soon(runtime);
    let (code, report) = if shared.process.is_draining() {
        (503, ReadyReply { status: "draining", problems: None })
    } else {
        let problems = storage_problems(shared, runtime).await;
        if problems.is_empty() {
            (200, ReadyReply { status: "ready", problems: None })
        } else {
            let is_admin = check_admin(&runtime.host, exchange).is_ok();
            (503, ReadyReply { status: "storage_unavailable", problems: is_admin.then_some(problems) })
        }
    };
    exchange.set_header("cache-control", "no-store".into());
    exchange.reply(code, JSON, encode(&report).as_bytes());
    Ok(())
}

/// One for each object that failed the last probe or a recent request. Each is logged when it is new.
async fn storage_problems(shared: &Shared, runtime: &Runtime) -> Vec<String> {
    let catalog = &shared.engine.catalog;
    let probes = &shared.process.probes;
    let probing = async {
        if probes.take_turn(runtime.now_ms()) {
            let failures = probe(catalog, runtime).await;
            *probes.failures.lock() = failures;
        }
    };
    join(probing, check_keys_once(shared, runtime)).await;
    let mut failures = probes.failures.lock().clone();
    failures.extend(shared.process.health.failures(runtime.now_ms()));
    failures.sort_by(|a, b| a.object.cmp(&b.object));
    failures.dedup_by(|a, b| a.object == b.object);

    let problems: Vec<String> = failures.iter().map(ToString::to_string).collect();
    let logged = std::mem::replace(&mut *probes.logged_problems.lock(), problems.clone());
    for problem in problems.iter().filter(|problem| !logged.contains(problem)) {
        runtime.log(Severity::Error, "storage", format!("not ready, because storage failed: {problem}"));
    }
    problems
}

/// Logs the issued keys whose budget the catalog no longer has. `fairlead serve` and `fairlead-server`
/// ask for `/readyz` as they start and after a reload, so they say it then.
async fn check_keys_once(shared: &Shared, runtime: &Runtime) {
    let catalog = &shared.engine.catalog;
    if shared.has_checked_keys.replace(true) {
        return;
    }
    let list =
        ListOrphanedKeys { budgets: catalog.budgets.keys().cloned().collect(), limit: ORPHANED_KEYS_LOGGED };
    let Ok(keys) = runtime.call_within(PROBE_TIMEOUT_MS, ObjectId::Keys, list).await else { return };
    for key in keys {
        if let Some(problem) = key.budget.as_deref().map(missing_budget) {
            runtime.log(Severity::Warning, "gateway", format!("key {} of `{}`: {problem}", key.id, key.name));
        }
    }
}

/// Opens every object that the catalog needs, and writes to one more.
async fn probe(catalog: &Catalog, runtime: &Runtime) -> Vec<ObjectError> {
    let mut objects = vec![(ObjectId::Keys, Role::Keys)];
    objects.extend(catalog.budgets.keys().map(|name| (ObjectId::Budget(name.clone()), Role::Ledger)));
    if catalog.records.enabled || catalog.records.audit {
        objects.extend((0..catalog.records.shards).map(|shard| (ObjectId::Records(shard), Role::Records)));
    }
    let opening = objects.into_iter().map(async |(object, role)| {
        let outcome = runtime.call_within(PROBE_TIMEOUT_MS, object.clone(), Open { role }).await;
        outcome.err().filter(|error| makes_unready(&object, &error.cause))
    });
    let writing = runtime.call_within(PROBE_TIMEOUT_MS, ObjectId::Probe, TestWrite {});
    let (opened, written) = join(join_all(opening), writing).await;
    opened.into_iter().chain([written.err()]).flatten().collect()
}
