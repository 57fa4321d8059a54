//! Which admin path is which.

use super::context::Admin;
use super::query::QueryString;
use super::{budgets, entries, keys, names, stats};
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::exchange::{HttpExchange, JSON, unescape};
use crate::gateway::server::auth::check_admin;
use crate::gateway::server::runtime::Runtime;
use crate::gateway::server::shared::Shared;
use crate::gateway::state::records::Log;
use crate::json::encode;

pub(in crate::gateway::server) async fn answer(
    shared: &Shared,
    runtime: &Runtime,
    exchange: &mut HttpExchange<'_>,
) -> Result<(), ErrorResponse> {
    exchange.set_header("cache-control", "no-store".into());
    check_admin(&runtime.host, exchange)?;
    let segments: Vec<String> =
        exchange.path().split('/').skip(2).map(|segment| unescape(segment).into()).collect();
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    let methods = methods_at(&path).ok_or_else(|| ErrorResponse::no_route(exchange.path()))?;
    exchange.require_method(methods)?;

    let admin = Admin { shared, runtime };
    let query = QueryString::new(exchange.query());
    let (status, body) = match (exchange.method.as_str(), path.as_slice()) {
        ("POST", ["keys"]) => {
            (201, encode(&keys::issue(admin, &admin.read_body(exchange.request).await?).await?))
        }
        ("GET", ["keys"]) => (200, encode(&keys::list(admin, query).await?)),
        ("GET", ["keys", id]) => (200, encode(&keys::get(admin, id).await?)),
        ("PATCH", ["keys", id]) => {
            (200, encode(&keys::edit(admin, id, &admin.read_body(exchange.request).await?).await?))
        }
        ("DELETE", ["keys", id]) => (200, encode(&keys::revoke(admin, id).await?)),
        ("GET", ["budgets"]) => (200, encode(&budgets::list(admin).await?)),
        ("GET", ["budgets", name]) => (200, encode(&budgets::get(admin, name).await?)),
        ("POST", ["budgets", name, "reset"]) => (200, encode(&budgets::reset(admin, name).await?)),
        ("GET", ["runs"]) => (200, encode(&entries::list(admin, Log::Runs, query).await?)),
        ("GET", ["runs", id]) => (200, entries::get_run(admin, id).await?),
        ("GET", ["audit"]) => (200, encode(&entries::list(admin, Log::Audit, query).await?)),
        ("GET", ["names"]) => (200, encode(&names::list(admin.catalog()))),
        ("GET", ["stats"]) => (200, encode(&stats::get(admin, query).await?)),
        _ => return Err(ErrorResponse::no_route(exchange.path())),
    };
    exchange.reply(status, JSON, body.as_bytes());
    Ok(())
}

fn methods_at(path: &[&str]) -> Option<&'static [&'static str]> {
    match path {
        ["keys"] => Some(&["GET", "POST"]),
        ["keys", _] => Some(&["GET", "PATCH", "DELETE"]),
        ["budgets", _, "reset"] => Some(&["POST"]),
        ["budgets" | "runs" | "audit" | "names" | "stats"] | ["budgets" | "runs", _] => Some(&["GET"]),
        _ => None,
    }
}
