//! A client's limits, and holding a request to them.

use std::cell::Cell;
use std::rc::Rc;

use super::Runtime;
use super::load::Share;
use crate::catalog;
use crate::chat::{Effort, Protocol};
use crate::engine::{Input, Request};
use crate::gateway::access::Access;
use crate::gateway::failure::Failure;
use crate::gateway::state::keys::IssuedKey;
use crate::gateway::state::rate;
use crate::json::Node;
use crate::wire::ClientRequest;

/// A client of the catalog, or the holder of an issued key.
pub(super) struct Client {
    pub name: String,
    /// Names the key's rate limit.
    key_id: String,
    budget: Option<String>,
    routes: Option<Vec<String>>,
    effort_ceiling: Option<Effort>,
    requests_per_minute: Option<u32>,
    pub expires_at: Option<u64>,
    pub is_revoked: bool,
}

impl From<IssuedKey> for Client {
    fn from(key: IssuedKey) -> Self {
        let IssuedKey { id, name, budget, routes, effort_ceiling, requests_per_minute, expires_at, .. } = key;
        let is_revoked = key.revoked_at.is_some();
        Self { name, key_id: id, budget, routes, effort_ceiling, requests_per_minute, expires_at, is_revoked }
    }
}

impl Client {
    pub fn listed(name: &str, spec: &catalog::Client) -> Self {
        let catalog::Client { budget, routes, effort_ceiling, requests_per_minute, .. } = spec.clone();
        let (name, key_id) = (name.into(), format!("client:{name}"));
        Self {
            name,
            key_id,
            budget,
            routes,
            effort_ceiling,
            requests_per_minute,
            expires_at: None,
            is_revoked: false,
        }
    }

    pub async fn take_turn(&self, runtime: &Runtime) -> Result<(), Failure> {
        let Some(limit) = self.requests_per_minute else { return Ok(()) };
        match runtime.stored(rate::take_turn(&*runtime.objects, &self.key_id, limit)).await? {
            0 => Ok(()),
            wait_ms => {
                let message = format!("this key is limited to {limit} requests a minute");
                Err(Failure::new(429, "rate_limit_exceeded", message).retry_after(wait_ms))
            }
        }
    }
}

/// A client in one request.
pub(super) struct Caller<'a> {
    client: Rc<Client>,
    pub share: Share<'a>,
    admitted: Cell<bool>,
}

impl<'a> Caller<'a> {
    pub fn new(client: Rc<Client>, share: Share<'a>) -> Self {
        Self { client, share, admitted: Cell::new(false) }
    }

    pub fn is_admitted(&self) -> bool {
        self.admitted.get()
    }

    /// The provider would run these itself, on models and at efforts that the gateway never sees.
    fn check_provider_fallbacks(&self, body: Node, named: &[String]) -> Result<(), Failure> {
        if self.client.routes.is_none() && self.client.effort_ceiling.is_none() {
            return Ok(());
        }
        let is_given = |key: &&str| body.get(key).if_set().is_some_and(|value| value.raw() != "[]");
        let given = ["models", "fallbacks", "preset"].into_iter().find(is_given);
        let Some(what) = given.or(named.first().map(String::as_str)) else { return Ok(()) };
        let message = format!("this key may not ask the provider to use other models: remove `{what:.80}`");
        Err(Failure::new(403, "route_not_allowed", message))
    }
}

impl Access for Caller<'_> {
    fn may_name(&self, name: &str) -> bool {
        self.client.routes.as_ref().is_none_or(|routes| catalog::permits(routes, name))
    }

    fn admit(&self, request: &mut Request) -> Result<(), Failure> {
        match &request.input {
            Input::Proxied(proxied) | Input::Count(proxied) => {
                self.check_provider_fallbacks(proxied.body(), &proxied.provider_fallbacks)?;
                let ceiling = self.client.effort_ceiling;
                ceiling.into_iter().try_for_each(|ceiling| check_thinking(proxied, ceiling))?;
            }
            Input::Kind { form, .. } => self.check_provider_fallbacks(form.fields(), &[])?,
            Input::Chat { .. } => {}
        }
        request.details.agent_id = Some(self.client.name.clone());
        request.details.agent_budget = self.client.budget.clone();
        request.details.effort_ceiling = self.client.effort_ceiling;
        self.admitted.set(true);
        Ok(())
    }

    fn make_room(&self, bytes: usize) -> Result<(), Failure> {
        if self.share.grow_to(bytes) {
            return Ok(());
        }
        Err(Failure::new(503, "overloaded", "the gateway holds too many large requests; try again")
            .retry_after(1000))
    }
}

/// Where dialects take a count of thinking tokens in place of an effort.
const THINKING_BUDGETS: [&str; 6] = [
    "thinking.budget_tokens",
    "reasoning.max_tokens",
    "thinking_budget",
    "thinking_token_budget",
    "extra_body.google.thinking_config.thinking_budget",
    "google.thinking_config.thinking_budget",
];
/// Where they take an effort that the engine does not lower.
const OTHER_EFFORTS: [&str; 3] = [
    "chat_template_kwargs.reasoning_effort",
    "extra_body.google.thinking_config.thinking_level",
    "google.thinking_config.thinking_level",
];

/// Another protocol's spellings, which a server that speaks both may obey.
fn foreign_efforts(protocol: Protocol) -> &'static [&'static str] {
    match protocol {
        Protocol::Anthropic => &["reasoning_effort", "reasoning.effort"],
        Protocol::OpenAiResponses => &["reasoning_effort", "output_config.effort"],
        _ => &["output_config.effort"],
    }
}

/// The engine lowers an effort to the ceiling. Other ways to ask for more thinking are refused.
fn check_thinking(request: &ClientRequest, ceiling: Effort) -> Result<(), Failure> {
    let most_tokens = match ceiling {
        Effort::None => 0,
        Effort::Minimal => 1024,
        Effort::Low => 4096,
        Effort::Medium => 16_384,
        Effort::High => 32_768,
        Effort::XHigh => 65_536,
        Effort::Max => return Ok(()),
    };
    let value_at = |path: &str| path.split('.').fold(request.body(), Node::get).if_set();
    let is_over_budget =
        |path: &&str| value_at(path).is_some_and(|n| n.as_u64().is_none_or(|n| n > most_tokens));
    let level = |node: Node| Effort::parse(&node.as_str()?.to_lowercase());
    let is_over_level =
        |path: &&str| value_at(path).is_some_and(|it| level(it).is_none_or(|it| it > ceiling));
    let remedy = match (
        THINKING_BUDGETS.into_iter().find(is_over_budget),
        OTHER_EFFORTS.iter().chain(foreign_efforts(request.protocol)).copied().find(is_over_level),
    ) {
        (Some(path), _) => format!("`{path}` may be at most {most_tokens}"),
        (_, Some(path)) => format!("`{path}` may not be above it"),
        _ => return Ok(()),
    };
    Err(Failure::new(
        403,
        "effort_not_allowed",
        format!("this key's effort ceiling is `{ceiling}`, so {remedy}"),
    ))
}
