//! Who is calling. Keys are compared only as hashes, so the time that a look-up takes tells nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sha2::{Digest, Sha256};

use super::caller::KeyTerms;
use super::process::ProcessState;
use super::runtime::Runtime;
use crate::catalog::Catalog;
use crate::digest::{hex, hmac};
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::exchange::HttpExchange;
use crate::gateway::state::ObjectId;
use crate::gateway::state::budgets::FindBudget;
use crate::gateway::state::keys::{FindKey, GetTagSecret};
use crate::host::{Host, LogEntry, Secret, Severity};

/// How long an isolate caches what it knows of a key, and so how soon a revocation takes effect.
const CACHE_MS: u64 = 5000;
const ADMIN_KEY: &str = "FAIRLEAD_ADMIN_KEY";
/// No other key is looked for in storage.
const ISSUED_PREFIX: &str = "fli_";
/// An issued key is its prefix, these random digits, and then a tag that shows it was issued here.
const RANDOM_DIGITS: usize = 48;
const TAG_BYTES: usize = 8;

type Hash = [u8; 32];

pub(super) struct Authenticator {
    process: Arc<ProcessState>,
    /// The catalog's clients, and the issued keys that have been seen since `read_at`.
    known: RefCell<BTreeMap<Hash, Rc<KeyTerms>>>,
    read_at: Cell<Option<u64>>,
    /// The process's key generation at `read_at`.
    read_generation: Cell<u64>,
    /// Grows whenever `known` is emptied, so that a look-up begun before then is not remembered.
    generation: Cell<u64>,
    /// What tags are made with. It never changes. A right tag grants nothing but a look-up in storage.
    tag_secret: OnceCell<String>,
}

impl Authenticator {
    pub fn new(process: Arc<ProcessState>) -> Self {
        Self {
            process,
            known: RefCell::default(),
            read_at: Cell::default(),
            read_generation: Cell::default(),
            generation: Cell::default(),
            tag_secret: OnceCell::new(),
        }
    }

    pub async fn identify(
        &self,
        catalog: &Catalog,
        runtime: &Runtime,
        exchange: &HttpExchange<'_>,
    ) -> Result<Rc<KeyTerms>, ErrorResponse> {
        let now = runtime.host.clock.now_ms();
        let key_generation = self.process.key_generation.load(Ordering::SeqCst);
        let has_changed = self.read_generation.replace(key_generation) != key_generation;
        if has_changed || self.read_at.get().is_none_or(|at| now.abs_diff(at) >= CACHE_MS) {
            self.read_catalog(catalog, &runtime.host, now);
        }
        let mut refusal = "send a client key, as `Authorization: Bearer KEY` or `x-api-key: KEY`";
        for key in presented_keys(exchange) {
            match self.find(&key, catalog, runtime).await? {
                Some(client) if client.is_revoked => refusal = "this key has been revoked",
                Some(client) if client.expires_at.is_some_and(|at| at <= now) => {
                    refusal = "this key has expired"
                }
                Some(client) => return Ok(client),
                None => refusal = "this key is not one of the gateway's client keys",
            }
        }
        if self.known.borrow().is_empty() && admin_key(&runtime.host).is_none() {
            refusal = "this gateway has no keys, so it is closed: list `clients` in its catalog and set each `keyEnv`";
        }
        Err(ErrorResponse::new(401, "invalid_api_key", refusal))
    }

    /// Has every server of this process empty its cache, so that a change to a key takes effect at once.
    pub fn clear_cache(&self) {
        self.process.key_generation.fetch_add(1, Ordering::SeqCst);
    }

    pub async fn new_key(&self, runtime: &Runtime) -> Result<String, ErrorResponse> {
        self.tagged(&format!("{ISSUED_PREFIX}{:.RANDOM_DIGITS$}", secret_digits(runtime)?), runtime).await
    }

    /// Turns invented keys away before they reach the one object that every isolate depends on.
    async fn was_issued(&self, key: &Secret, runtime: &Runtime) -> Result<bool, ErrorResponse> {
        match key.expose().split_at_checked(ISSUED_PREFIX.len() + RANDOM_DIGITS) {
            Some((start, tag)) if start.starts_with(ISSUED_PREFIX) && tag.len() == 2 * TAG_BYTES => {
                Ok(hash_of(&Secret::new(&self.tagged(start, runtime).await?)) == hash_of(key))
            }
            _ => Ok(false),
        }
    }

    async fn tagged(&self, start: &str, runtime: &Runtime) -> Result<String, ErrorResponse> {
        let secret = match self.tag_secret.get() {
            Some(secret) => secret,
            None => {
                let stored =
                    runtime.call(ObjectId::Keys, GetTagSecret { proposed: secret_digits(runtime)? }).await?;
                self.tag_secret.get_or_init(|| stored)
            }
        };
        Ok([start, &hex(hmac(secret.as_bytes(), start).iter().take(TAG_BYTES))].concat())
    }

    async fn find(
        &self,
        key: &Secret,
        catalog: &Catalog,
        runtime: &Runtime,
    ) -> Result<Option<Rc<KeyTerms>>, ErrorResponse> {
        let hash = hash_of(key);
        let generation = self.generation.get();
        let known = self.known.borrow().get(&hash).cloned();
        if known.is_some() || !self.was_issued(key, runtime).await? {
            return Ok(known);
        }
        let Some(issued) = runtime.call(ObjectId::Keys, FindKey::ByHash(hex(&hash))).await? else {
            return Ok(None);
        };
        let mut stored_budget = None;
        if let Some(name) = issued.budget.as_ref().filter(|name| !catalog.budgets.contains_key(*name)) {
            let spec = runtime.call(ObjectId::Keys, FindBudget { name: name.clone() }).await?;
            stored_budget = spec.map(|spec| spec.named(name));
        }
        let terms = Rc::new(KeyTerms::of_issued_key(issued, stored_budget));
        if generation == self.generation.get() {
            self.known.borrow_mut().insert(hash, terms.clone());
        }
        Ok(Some(terms))
    }

    /// An isolate can outlive a change to its secrets, so they are read again too.
    fn read_catalog(&self, catalog: &Catalog, host: &Host, now: u64) {
        let mut known = BTreeMap::new();
        let mut shared = Vec::new();
        for (name, spec) in &catalog.clients {
            let Some(hash) = variable(host, &spec.key_env).as_ref().map(hash_of) else { continue };
            if let Some(other) = known.insert(hash, Rc::new(KeyTerms::of_catalog_client(name, spec))) {
                let message =
                    format!("clients `{}` and `{name}` have the same key, so neither is served", other.name);
                host.logger.log(LogEntry::new(Severity::Error, "gateway", message));
                shared.push(hash);
            }
        }
        known.retain(|hash, _| !shared.contains(hash));
        self.generation.set(self.generation.get() + 1);
        self.known.replace(known);
        self.read_at.set(Some(now));
    }
}

pub(super) fn check_admin(host: &Host, exchange: &HttpExchange) -> Result<(), ErrorResponse> {
    let refusal = match admin_key(host).as_ref().map(hash_of) {
        Some(hash) if presented_keys(exchange).any(|key| hash_of(&key) == hash) => return Ok(()),
        Some(_) => format!("send the gateway's {ADMIN_KEY}, as `Authorization: Bearer KEY`"),
        None => format!("the admin routes are closed, since {ADMIN_KEY} is not set"),
    };
    Err(ErrorResponse::new(401, "invalid_api_key", refusal))
}

fn secret_digits(runtime: &Runtime) -> Result<String, ErrorResponse> {
    Ok(hex(&(runtime.secret_bytes)().map_err(|why| ErrorResponse::new(500, "no_randomness", why))?))
}

fn admin_key(host: &Host) -> Option<Secret> {
    variable(host, ADMIN_KEY)
}

fn variable(host: &Host, name: &str) -> Option<Secret> {
    Secret::new(&host.environment.variable(name)?).if_filled()
}

/// An SDK sends both headers when its environment holds a second key.
fn presented_keys<'a>(exchange: &'a HttpExchange) -> impl Iterator<Item = Secret> + 'a {
    let header = |name: &str| exchange.request.header(name);
    let bearer = header("authorization").and_then(|value| {
        let (scheme, key) = value.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| Secret::new(key))
    });
    let plain = std::iter::once_with(move || header("x-api-key")).flatten().map(|key| Secret::new(&key));
    bearer.into_iter().chain(plain)
}

pub(super) fn hash_of(key: &Secret) -> Hash {
    Sha256::digest(key.expose()).into()
}
