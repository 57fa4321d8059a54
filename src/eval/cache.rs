//! The cache of answers, so that a run whose requests have not changed makes no calls.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::host::AnswerStore;
use crate::digest::hex;
use crate::json::encode;

/// Changed whenever entries would be read differently, so that older ones are never found.
const FORMAT: &str = "1";
const LIFETIME_MS: u64 = 14 * 24 * 60 * 60 * 1000;

pub struct Cache {
    store: Rc<dyn AnswerStore>,
    /// Stands for the catalog, whose settings shape requests too.
    scope: String,
    /// How often this run has made each request.
    asked: RefCell<IndexMap<String, usize>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<T> {
    stored_at: u64,
    answer: T,
}

pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex(&hash.finalize())
}

impl Cache {
    pub fn new(store: Rc<dyn AnswerStore>, catalog: &str) -> Self {
        Self { store, scope: digest([FORMAT, catalog].map(str::as_bytes)), asked: RefCell::default() }
    }

    /// Repeats stay distinct, and so do equal requests within a run: each has an answer of its own.
    pub fn key(&self, request: &[&str], repeat: usize) -> String {
        let repeat = repeat.to_string();
        let request = digest([&*self.scope, &repeat].iter().chain(request).map(|part| part.as_bytes()));
        let mut asked = self.asked.borrow_mut();
        let count = asked.entry(request.clone()).or_default();
        *count += 1;
        digest([request.as_bytes(), count.to_string().as_bytes()])
    }

    /// An entry that is too old, or that cannot be read, is a miss.
    pub async fn get<T: DeserializeOwned>(&self, key: &str, now_ms: u64) -> Result<Option<T>, String> {
        let Some(text) = self.store.get(key).await? else { return Ok(None) };
        let Ok(Entry { stored_at, answer }) = serde_json::from_str(&text) else { return Ok(None) };
        Ok((now_ms.saturating_sub(stored_at) < LIFETIME_MS).then_some(answer))
    }

    pub async fn set(&self, key: &str, answer: &impl Serialize, now_ms: u64) -> Result<(), String> {
        self.store.set(key, encode(&Entry { stored_at: now_ms, answer })).await
    }

    pub async fn remove(&self, key: &str) -> Result<(), String> {
        self.store.set(key, String::new()).await
    }
}
