//! The admin routes.

mod entries;
mod keys;
mod query;
mod stats;

use futures_util::future::try_join_all;
use serde::Serialize;

pub use keys::{KeyRequest, NewKey};
pub use stats::Stats;

use super::clients::check_admin;
use super::{Runtime, Server};
use crate::gateway::exchange::{Exchange, JSON, unescape};
use crate::gateway::failure::Failure;
use crate::gateway::state::entries::Log;
use crate::govern::BudgetStatus;
use crate::host::Answer;
use crate::json::{Document, encode, suggestion};
use query::Query;

/// Part of a list.
#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
}

struct Admin<'a, 'e> {
    server: &'a Server,
    runtime: &'a Runtime,
    exchange: &'a mut Exchange<'e>,
    query: Query,
}

pub(super) async fn answer(
    server: &Server,
    runtime: &Runtime,
    exchange: &mut Exchange<'_>,
) -> Result<(), Failure> {
    exchange.set_header("cache-control", "no-store".into());
    check_admin(&runtime.host, exchange)?;
    let path: Vec<String> =
        exchange.path().split('/').skip(2).map(|segment| unescape(segment).into()).collect();
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    exchange.require_method(match path.as_slice() {
        ["keys"] => "GET, POST",
        ["keys", _] => "GET, PATCH, DELETE",
        ["budgets", _, "reset"] => "POST",
        ["budgets" | "runs" | "audit" | "stats"] | ["budgets" | "runs", _] => "GET",
        _ => return Err(Failure::no_route(exchange.path())),
    })?;
    let (method, query) = (exchange.method.clone(), Query::new(exchange.query()));
    let mut admin = Admin { server, runtime, exchange, query };
    let (status, body) = match (method.as_str(), path.as_slice()) {
        ("POST", ["keys"]) => (201, admin.issue_key().await?),
        (_, ["keys"]) => (200, admin.list_keys().await?),
        (_, ["keys", id]) => (200, admin.change_key(id).await?),
        (_, ["budgets"]) => (200, admin.list_budgets().await?),
        (_, ["budgets", name, rest @ ..]) => (200, encode(&admin.budget(name, !rest.is_empty()).await?)),
        (_, ["runs"]) => (200, admin.list_entries(Log::Runs).await?),
        (_, ["runs", id]) => (200, admin.run(id).await?),
        (_, ["audit"]) => (200, admin.list_entries(Log::Audit).await?),
        _ => (200, admin.stats().await?),
    };
    exchange.reply(status, JSON, body.as_bytes());
    Ok(())
}

impl Admin<'_, '_> {
    async fn list_budgets(&self) -> Result<String, Failure> {
        let names = self.server.engine.catalog.budgets.keys();
        let data = try_join_all(names.map(|name| self.budget(name, false))).await?;
        Ok(encode(&Page { data, next_cursor: None }))
    }

    async fn budget(&self, name: &str, reset: bool) -> Result<BudgetStatus, Failure> {
        self.check_budget(name).map_err(not_found)?;
        let (engine, context, name) =
            (self.server.engine.clone(), self.server.context(self.runtime, None), name.to_owned());
        self.runtime
            .stored(Box::pin(async move {
                if reset {
                    engine.reset_budget(&context, &name).await?;
                }
                engine.budget(&context, &name).await
            }))
            .await
    }

    fn check_budget(&self, name: &str) -> Result<(), String> {
        let budgets = &self.server.engine.catalog.budgets;
        if budgets.contains_key(name) {
            return Ok(());
        }
        Err(format!(
            "there is no budget `{name:.80}`{}",
            suggestion(name, budgets.keys().map(String::as_str))
        ))
    }

    /// Asks every shard, once this isolate's own records have been saved.
    async fn ask_shards(&self, ask: &dyn Fn(u32) -> Answer<Document>) -> Result<Vec<Document>, Failure> {
        self.server.outbox.save(self.runtime).await;
        let shards = 0..self.server.engine.catalog.records.shards;
        self.runtime.stored(Box::pin(try_join_all(shards.map(ask)))).await
    }
}

fn not_found(message: String) -> Failure {
    Failure::new(404, "not_found", message)
}
