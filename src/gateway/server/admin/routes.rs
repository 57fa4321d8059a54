//! Which admin path is which.

use super::context::Admin;
use super::export::{self, CSV};
use super::query::QueryString;
use super::{budgets, entries, keys, names, offerings, stats};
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
    let mut query = QueryString::new(exchange.query());
    if matches!(path.as_slice(), ["runs" | "stats"]) && query.wants_csv()? {
        return answer_in_csv(admin, exchange, query, path == ["runs"]).await;
    }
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
        ("GET", ["budgets"]) => (200, encode(&budgets::list(admin, query).await?)),
        ("GET", ["budgets", name]) => (200, encode(&budgets::get(admin, name).await?)),
        ("PUT", ["budgets", name]) => {
            let (budget, is_new) =
                budgets::put(admin, name, &admin.read_body(exchange.request).await?).await?;
            (if is_new { 201 } else { 200 }, encode(&budget))
        }
        ("DELETE", ["budgets", name]) => (200, encode(&budgets::delete(admin, name).await?)),
        ("GET", ["budgets", name, "periods"]) => {
            (200, encode(&budgets::find(admin, name).await?.periods(runtime, query).await?))
        }
        ("POST", ["budgets", name, "reset"]) => (200, encode(&budgets::reset(admin, name).await?)),
        ("GET", ["runs"]) => (200, encode(&entries::list(admin, Log::Runs, query).await?)),
        ("GET", ["runs", id]) => (200, entries::get_run(admin, id).await?),
        ("GET", ["audit"]) => (200, encode(&entries::list(admin, Log::Audit, query).await?)),
        ("GET", ["names"]) => (200, encode(&names::list(admin.catalog()))),
        ("GET", ["offerings"]) => (200, encode(&offerings::list(admin))),
        ("GET", ["stats"]) => (200, encode(&stats::get(admin, query).await?)),
        _ => return Err(ErrorResponse::no_route(exchange.path())),
    };
    exchange.reply(status, JSON, body.as_bytes());
    Ok(())
}

async fn answer_in_csv(
    admin: Admin<'_>,
    exchange: &mut HttpExchange<'_>,
    query: QueryString,
    is_of_runs: bool,
) -> Result<(), ErrorResponse> {
    let table = if is_of_runs {
        let page = entries::list(admin, Log::Runs, query).await?;
        let table = export::runs(&page)?;
        if let Some(cursor) = &page.next_cursor {
            exchange.set_names("x-fairlead-next-cursor", &[cursor]);
        }
        table
    } else {
        stats::export(admin, query).await?
    };
    exchange.reply(200, CSV, table.as_bytes());
    Ok(())
}

fn methods_at(path: &[&str]) -> Option<&'static [&'static str]> {
    match path {
        ["keys"] => Some(&["GET", "POST"]),
        ["keys", _] => Some(&["GET", "PATCH", "DELETE"]),
        ["budgets", _] => Some(&["GET", "PUT", "DELETE"]),
        ["budgets", _, "periods"] => Some(&["GET"]),
        ["budgets", _, "reset"] => Some(&["POST"]),
        ["budgets" | "runs" | "audit" | "names" | "offerings" | "stats"] | ["runs", _] => Some(&["GET"]),
        _ => None,
    }
}
