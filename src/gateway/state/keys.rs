//! Issued keys, in one object. It is told only their hashes.

use serde::{Deserialize, Serialize};

use super::sql::list;
use super::{Method, Objects, Sql, decoded};
use crate::chat::Effort;
use crate::host::Answer;
use crate::json::{Node, ToJson, Writer, encode};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct IssuedKey {
    pub id: String,
    /// The client's name, and so its agent id. Several keys may share one.
    pub name: String,
    /// The key's last four characters.
    pub hint: String,
    pub budget: Option<String>,
    /// The only routes, prompts and models that it may name. Null allows all.
    pub routes: Option<Vec<String>>,
    pub effort_ceiling: Option<Effort>,
    pub requests_per_minute: Option<u32>,
    /// Milliseconds since the Unix epoch, like the two below.
    pub created_at: u64,
    pub expires_at: Option<u64>,
    pub revoked_at: Option<u64>,
}

/// A call about keys answers those that it found or changed.
pub struct Keys<'a>(pub &'a dyn Objects);

impl Keys<'_> {
    pub fn issue(&self, key: &IssuedKey, hash: &str) -> Answer<Vec<IssuedKey>> {
        self.call(Method::IssueKey, &[&key.id, &hash, &encode(key)])
    }

    pub fn find(&self, hash: &str) -> Answer<Vec<IssuedKey>> {
        self.call(Method::FindKey, &[&hash])
    }

    pub fn get(&self, id: &str) -> Answer<Vec<IssuedKey>> {
        self.call(Method::GetKey, &[&id])
    }

    /// Newest first.
    pub fn list(&self, before: Option<&str>, name: Option<&str>, limit: usize) -> Answer<Vec<IssuedKey>> {
        self.call(Method::ListKeys, &[&before.unwrap_or("~"), &name, &limit])
    }

    pub fn expire(&self, id: &str, at_ms: Option<u64>) -> Answer<Vec<IssuedKey>> {
        self.call(Method::ExpireKey, &[&id, &at_ms])
    }

    pub fn revoke(&self, id: &str) -> Answer<Vec<IssuedKey>> {
        self.call(Method::RevokeKey, &[&id])
    }

    /// The secret that issued keys are tagged with. The first that is `proposed` stands for ever.
    pub fn seal(&self, proposed: &str) -> Answer<String> {
        decoded(self.0.call("keys", Method::KeySeal, list(&[&proposed])))
    }

    fn call(&self, method: Method, arguments: &[&dyn ToJson]) -> Answer<Vec<IssuedKey>> {
        decoded(self.0.call("keys", method, list(arguments)))
    }
}

pub(super) fn serve(sql: &dyn Sql, method: Method, arguments: Node, now_ms: u64) -> Result<String, String> {
    let [first, second, third] = [0, 1, 2].map(|index| arguments.at(index));
    let rows = match method {
        Method::KeySeal => {
            sql.run("INSERT INTO seal VALUES (1, ?) ON CONFLICT DO NOTHING", &[&first])?;
            return Ok(sql.rows("SELECT secret FROM seal", &[])?.root().at(0).at(0).raw().into());
        }
        Method::IssueKey => {
            sql.rows("INSERT INTO keys VALUES (?, ?, ?) ON CONFLICT DO NOTHING", &[&first, &second, &third])
        }
        Method::FindKey => sql.rows("SELECT body FROM keys WHERE hash = ?", &[&first]),
        Method::GetKey => sql.rows("SELECT body FROM keys WHERE id = ?", &[&first]),
        Method::ExpireKey => sql.rows(
            "UPDATE keys SET body = json_set(body, '$.expiresAt', CAST(?2 AS INTEGER)) WHERE id = ?1 RETURNING body",
            &[&first, &second],
        ),
        Method::RevokeKey => sql.rows(
            "UPDATE keys SET body = json_set(body, '$.revokedAt', coalesce(body ->> '$.revokedAt', CAST(?2 AS INTEGER)))
            WHERE id = ?1 RETURNING body",
            &[&first, &now_ms],
        ),
        _ => sql.rows(
            "SELECT body FROM keys WHERE id < ?1 AND (?2 IS NULL OR body ->> '$.name' = ?2) ORDER BY id DESC LIMIT ?3",
            &[&first, &second, &third],
        ),
    }?;
    let mut out = Writer::default();
    let bodies = rows.root().items().filter_map(|row| row.at(0).as_str());
    Ok(bodies.fold(out.array(), |out, body| out.raw(&body)).end_array().take())
}
