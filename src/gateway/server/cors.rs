//! CORS, for the origins that the catalog lists.

use super::rate_headers;
use crate::gateway::exchange::HttpExchange;

const EXPOSED: &str = "x-fairlead-run-id, x-fairlead-model, x-fairlead-vendor, x-fairlead-attempts, \
    x-fairlead-dropped, x-fairlead-served-by-fallback, x-fairlead-cache, x-fairlead-next-cursor, \
    x-should-retry, retry-after, retry-after-ms";

/// Sets the reply's headers. True means that this was a preflight, and has been answered.
pub(super) fn apply(origins: &[String], exchange: &mut HttpExchange) -> bool {
    if origins.is_empty() {
        return false;
    }
    exchange.set_header("vary", "origin".into());
    let origin = exchange.request.header("origin");
    let is_listed = |listed: &&String| *listed == "*" || origin.as_ref() == Some(*listed);
    let Some(allowed) = origins.iter().find(is_listed) else { return false };
    exchange.set_header("access-control-allow-origin", allowed.clone());
    if exchange.method != "OPTIONS" {
        let exposed: Vec<_> = [EXPOSED].into_iter().chain(rate_headers::names()).collect();
        exchange.set_header("access-control-expose-headers", exposed.join(", "));
        return false;
    }
    // The SDKs add headers of their own, and no request is trusted for a header that it has.
    let asked = exchange.request.header("access-control-request-headers").unwrap_or_default();
    exchange.set_names("access-control-allow-headers", &asked.split(',').map(str::trim).collect::<Vec<_>>());
    exchange.set_header("access-control-allow-methods", "GET, POST, PUT, PATCH, DELETE".into());
    exchange.set_header("access-control-max-age", "7200".into());
    exchange.reply(204, "text/plain", b"");
    true
}
