//! Rate limits: one object for each limited key, which counts its requests by the second.

use super::sql::list;
use super::{Method, Objects, Sql, decoded};
use crate::host::Answer;
use crate::json::Node;

/// Counts a request and answers 0, or answers how many milliseconds must pass before one is allowed.
pub fn take_turn(objects: &dyn Objects, key_id: &str, per_minute: u32) -> Answer<u64> {
    decoded(objects.call(&format!("rate:{key_id}"), Method::TakeTurn, list(&[&per_minute])))
}

/// A request counts until a minute after the end of its second, so no minute ever holds too many.
pub(super) fn serve(sql: &dyn Sql, arguments: Node, now_ms: u64) -> Result<String, String> {
    const COUNTED_SECONDS: u64 = 61;
    let second = now_ms / 1000;
    sql.run("DELETE FROM turns WHERE second <= ?", &[&second.saturating_sub(COUNTED_SECONDS)])?;
    let window = sql.rows("SELECT total(count), min(second) FROM turns", &[])?;
    let [taken, oldest] = [0, 1].map(|column| window.root().at(0).at(column).as_u64());
    if taken >= arguments.at(0).as_u64() {
        return Ok(((oldest.unwrap_or(second) + COUNTED_SECONDS) * 1000).saturating_sub(now_ms).to_string());
    }
    sql.run("INSERT INTO turns VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1", &[&second])?;
    Ok("0".into())
}
