//! A client's limits, and holding a request to them.

use std::cell::Cell;
use std::rc::Rc;

use super::attribution::Attribution;
use super::effort::check_thinking;
use super::memory::Permit;
use crate::catalog::{self, Budget};
use crate::chat::Effort;
use crate::engine::{Input, Request};
use crate::gateway::access::Permissions;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::state::keys::StoredKey;
use crate::gateway::state::rate::RateLimits;
use crate::json::Node;

/// What a key allows, whether it is a catalog client's or an issued one.
pub(super) struct KeyTerms {
    pub name: String,
    /// Names the key's rate limit.
    pub key_id: String,
    pub budget: Option<String>,
    /// The terms of `budget`, if it was made through the admin routes.
    pub stored_budget: Option<Rc<Budget>>,
    pub own_budget: Option<Rc<Budget>>,
    routes: Option<Vec<String>>,
    effort_ceiling: Option<Effort>,
    pub limits: RateLimits,
    pub expires_at: Option<u64>,
    pub is_revoked: bool,
}

impl KeyTerms {
    /// `stored_budget` is the one that the key names, if the catalog lacks it.
    pub fn of_issued_key(key: StoredKey, stored_budget: Option<Rc<Budget>>) -> Self {
        Self {
            own_budget: key.own_budget.map(|spec| spec.named(&key.id)),
            name: key.name,
            key_id: key.id,
            budget: key.budget,
            stored_budget,
            routes: key.routes,
            effort_ceiling: key.effort_ceiling,
            limits: RateLimits {
                requests_per_minute: key.requests_per_minute,
                tokens_per_minute: key.tokens_per_minute,
                max_concurrent: key.max_concurrent,
            },
            expires_at: key.expires_at,
            is_revoked: key.revoked_at.is_some(),
        }
    }

    pub fn of_catalog_client(name: &str, client: &catalog::Client) -> Self {
        Self {
            name: name.into(),
            key_id: format!("client:{name}"),
            budget: client.budget.clone(),
            stored_budget: None,
            own_budget: None,
            routes: client.routes.clone(),
            effort_ceiling: client.effort_ceiling,
            limits: RateLimits {
                requests_per_minute: client.requests_per_minute,
                tokens_per_minute: client.tokens_per_minute,
                max_concurrent: client.max_concurrent,
            },
            expires_at: None,
            is_revoked: false,
        }
    }

    /// The budgets of this key that the catalog does not have. Its own comes last.
    pub fn stored_budgets(&self) -> Vec<Rc<Budget>> {
        self.stored_budget.iter().chain(&self.own_budget).cloned().collect()
    }
}

/// The holder of a key, in one request.
pub(super) struct KeyHolder {
    terms: Rc<KeyTerms>,
    attribution: Attribution,
    /// Covers the request's body.
    pub permit: Permit,
    is_admitted: Cell<bool>,
}

impl KeyHolder {
    pub fn new(terms: Rc<KeyTerms>, attribution: Attribution, permit: Permit) -> Self {
        Self { terms, attribution, permit, is_admitted: Cell::new(false) }
    }

    /// Whether the request has been read and allowed.
    pub fn is_admitted(&self) -> bool {
        self.is_admitted.get()
    }

    /// The provider would run these itself, on models and at efforts that the gateway never sees.
    fn check_provider_fallbacks(&self, body: Node, named: &[String]) -> Result<(), ErrorResponse> {
        if self.terms.routes.is_none() && self.terms.effort_ceiling.is_none() {
            return Ok(());
        }
        let is_given = |key: &&str| body.get(key).if_set().is_some_and(|value| value.raw() != "[]");
        let given = ["models", "fallbacks", "preset"].into_iter().find(is_given);
        let Some(what) = given.or(named.first().map(String::as_str)) else { return Ok(()) };
        let message = format!("this key may not ask the provider to use other models: remove `{what:.80}`");
        Err(ErrorResponse::new(403, "route_not_allowed", message))
    }
}

impl Permissions for KeyHolder {
    fn may_name(&self, name: &str) -> bool {
        self.terms.routes.as_ref().is_none_or(|routes| catalog::permits(routes, name))
    }

    fn admit(&self, request: &mut Request) -> Result<(), ErrorResponse> {
        match &request.input {
            Input::Proxied(proxied) | Input::Count(proxied) => {
                self.check_provider_fallbacks(proxied.body(), &proxied.provider_fallbacks)?;
                if let Some(ceiling) = self.terms.effort_ceiling {
                    check_thinking(proxied, ceiling)?;
                }
            }
            Input::Kind { form, .. } => self.check_provider_fallbacks(form.fields(), &[])?,
            Input::Chat { .. } => {}
        }
        request.details.agent_id = Some(self.terms.name.clone());
        request.details.agent_budget = self.terms.budget.clone();
        request.details.effort_ceiling = self.terms.effort_ceiling;
        request.details.stored_budgets = self.terms.stored_budgets();
        self.attribution.apply(request);
        self.is_admitted.set(true);
        Ok(())
    }

    fn release_body(&self) {
        self.permit.release();
    }

    fn make_room(&self, bytes: usize) -> Result<(), ErrorResponse> {
        if self.permit.grow_to(bytes) {
            return Ok(());
        }
        Err(ErrorResponse::new(503, "overloaded", "the gateway holds too many large requests; try again")
            .retry_after(1000))
    }
}
