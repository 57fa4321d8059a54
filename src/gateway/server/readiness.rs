//! `/readyz`, which says whether this gateway should be sent requests.

use std::cell::{Cell, RefCell};

use futures_util::future::{join, join_all};
use serde::Serialize;

use super::admin::key_problem;
use super::auth::check_admin;
use super::runtime::Runtime;
use super::shared::Shared;
use crate::catalog::Catalog;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::exchange::{HttpExchange, JSON};
use crate::gateway::state::keys::ListOrphanedKeys;
use crate::gateway::state::probe::{Open, TestWrite};
use crate::gateway::state::{ObjectError, ObjectId, Role};
use crate::host::Severity;
use crate::json::encode;

/// The route needs no key, so storage is probed at most this often however often it is asked.
const PROBE_INTERVAL_MS: u64 = 5000;
const PROBE_TIMEOUT_MS: u64 = 5000;
const ORPHANED_KEYS_LOGGED: usize = 100;

#[derive(Default)]
pub(super) struct Readiness {
    is_draining: Cell<bool>,
    next_probe_at: Cell<u64>,
    probe_failures: RefCell<Vec<ObjectError>>,
    logged_problems: RefCell<Vec<String>>,
    has_checked_keys: Cell<bool>,
}

#[derive(Serialize)]
struct ReadyReply {
    status: &'static str,
    /// Only for the admin key, since they name budgets and files.
    #[serde(skip_serializing_if = "Option::is_none")]
    problems: Option<Vec<String>>,
}

impl Readiness {
    pub fn start_draining(&self) {
        self.is_draining.set(true);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.get()
    }

    pub async fn answer(
        &self,
        shared: &Shared,
        runtime: &Runtime,
        exchange: &mut HttpExchange<'_>,
    ) -> Result<(), ErrorResponse> {
        exchange.require_method(&["GET", "HEAD"])?;
        let (code, report) = if self.is_draining.get() {
            (503, ReadyReply { status: "draining", problems: None })
        } else {
            let problems = self.storage_problems(shared, runtime).await;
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
    async fn storage_problems(&self, shared: &Shared, runtime: &Runtime) -> Vec<String> {
        let catalog = &shared.engine.catalog;
        if runtime.now_ms() >= self.next_probe_at.get() {
            self.next_probe_at.set(runtime.now_ms() + PROBE_INTERVAL_MS);
            let (failures, ()) = join(probe(catalog, runtime), self.check_keys_once(catalog, runtime)).await;
            self.probe_failures.replace(failures);
        }
        let mut failures = self.probe_failures.borrow().clone();
        failures.extend(shared.health.failures(runtime.now_ms()));
        failures.sort_by(|a, b| a.object.cmp(&b.object));
        failures.dedup_by(|a, b| a.object == b.object);

        let problems: Vec<String> = failures.iter().map(ToString::to_string).collect();
        let logged = self.logged_problems.replace(problems.clone());
        for problem in problems.iter().filter(|problem| !logged.contains(problem)) {
            runtime.log(Severity::Error, "storage", format!("not ready, because storage failed: {problem}"));
        }
        problems
    }

    /// Logs the issued keys whose budget the catalog no longer has. `fairlead serve` asks for `/readyz` as
    /// it starts, so there they are part of the start-up messages.
    async fn check_keys_once(&self, catalog: &Catalog, runtime: &Runtime) {
        if self.has_checked_keys.get() {
            return;
        }
        let list = ListOrphanedKeys {
            budgets: catalog.budgets.keys().cloned().collect(),
            limit: ORPHANED_KEYS_LOGGED,
        };
        let Ok(keys) = runtime.call_within(PROBE_TIMEOUT_MS, ObjectId::Keys, list).await else { return };
        self.has_checked_keys.set(true);
        for key in keys {
            if let Some(problem) = key_problem(catalog, &key, runtime.now_ms()) {
                runtime.log(
                    Severity::Warning,
                    "gateway",
                    format!("key {} of `{}`: {problem}", key.id, key.name),
                );
            }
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
    let opening = objects
        .into_iter()
        .map(|(object, role)| runtime.call_within(PROBE_TIMEOUT_MS, object, Open { role }));
    let writing = runtime.call_within(PROBE_TIMEOUT_MS, ObjectId::Probe, TestWrite {});
    let (opened, written) = join(join_all(opening), writing).await;
    opened.into_iter().chain([written]).filter_map(Result::err).collect()
}
