//! `/admin/keys`.

use serde::{Deserialize, Serialize};

use super::query::{MOMENT, moment};
use super::{Admin, Page, not_found};
use crate::chat::Effort;
use crate::digest::hex;
use crate::gateway::access::Trusted;
use crate::gateway::body::read_body;
use crate::gateway::failure::Failure;
use crate::gateway::server::clients::hash_of;
use crate::gateway::state::keys::{IssuedKey, Keys};
use crate::host::Secret;
use crate::json::{Document, Fields, Json, Node, Problem, decode, encode};
use crate::limits;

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

impl Admin<'_, '_> {
    pub(super) async fn issue_key(&mut self) -> Result<String, Failure> {
        let body = self.body().await?;
        let request: KeyRequest = decode(body.root())?;
        self.check_key(body.root(), &request)?;
        let (host, key) = (&self.runtime.host, self.server.clients.new_key(self.runtime).await?);
        let now = host.clock.now_ms();
        let issued = IssuedKey {
            id: format!("key_{now:012x}{:016x}", host.random.next_u64()),
            name: request.name,
            hint: key.get(key.len() - 4..).unwrap_or_default().into(),
            budget: request.budget,
            routes: request.routes,
            effort_ceiling: request.effort_ceiling,
            requests_per_minute: request.requests_per_minute,
            created_at: now,
            expires_at: expiry(body.root().get("expiresAt"))?,
            revoked_at: None,
        };
        self.runtime.stored(self.keys().issue(&issued, &hex(&hash_of(&Secret::new(&key))))).await?;
        Ok(encode(&NewKey { key, issued }))
    }

    pub(super) async fn list_keys(&mut self) -> Result<String, Failure> {
        let query = &mut self.query;
        let (cursor, name, limit) = (query.take("cursor"), query.take("name"), query.limit(100, 500)?);
        query.finish()?;
        let mut data =
            self.runtime.stored(self.keys().list(cursor.as_deref(), name.as_deref(), limit + 1)).await?;
        let has_more = data.len() > limit;
        data.truncate(limit);
        let next_cursor = data.last().filter(|_| has_more).map(|key| key.id.clone());
        Ok(encode(&Page { data, next_cursor }))
    }

    /// Shows a key, sets its expiry, or revokes it.
    pub(super) async fn change_key(&mut self, id: &str) -> Result<String, Failure> {
        let answer = match self.exchange.method.as_str() {
            "GET" => self.keys().get(id),
            "DELETE" => self.keys().revoke(id),
            _ => {
                let body = self.body().await?;
                let mut fields = Fields::new(body.root())?;
                let [expires_at] = fields.nodes(&["expiresAt"]);
                fields.finish()?;
                if !expires_at.exists() {
                    return Err(Problem::missing(body.root(), "expiresAt").into());
                }
                self.keys().expire(id, expiry(expires_at)?)
            }
        };
        let found = self.runtime.stored(answer).await;
        self.server.clients.forget();
        found?.first().map(encode).ok_or_else(|| not_found(format!("there is no key with the id `{id:.32}`")))
    }

    fn keys(&self) -> Keys<'_> {
        Keys(&*self.runtime.objects)
    }

    async fn body(&mut self) -> Result<Document, Failure> {
        let body = read_body(
            self.exchange.request,
            limits::ADMIN_REQUEST_BYTES,
            &Trusted,
            &self.runtime.cancellation,
        )
        .await?;
        Ok(Document::from_bytes(body).map_err(Problem::from)?)
    }

    fn check_key(&self, body: Node, request: &KeyRequest) -> Result<(), Problem> {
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
            self.check_budget(budget).map_err(|message| Problem::at(body.get("budget"), message))?;
        }
        let catalog = &self.server.engine.catalog;
        for (route, node) in request.routes.iter().flatten().zip(body.get("routes").items()) {
            catalog.check_permitted_name(route).map_err(|message| Problem::at(node, message))?;
        }
        Ok(())
    }
}

/// A number too small to be recent was meant as seconds, and would make a key that never worked.
fn expiry(node: Node) -> Result<Option<u64>, Problem> {
    const YEAR_1973_MS: u64 = 100_000_000_000;
    let read = |node: Node| {
        let at = moment(&node.as_str().unwrap_or(node.raw().into())).filter(|at| *at > YEAR_1973_MS);
        at.ok_or_else(|| Problem::expected(node, MOMENT))
    };
    node.if_set().map(read).transpose()
}
