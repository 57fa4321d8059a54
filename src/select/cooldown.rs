//! Remembers how long providers asked not to be called, so that one 429 spares the runs that follow.

use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;

use super::Target;
use crate::chat::{Error, ErrorClass};
use crate::host::Credential;
use crate::sync::Lock;

/// A quota can be raised at any time, so even a provider that asked for a day is tried again after this.
const LONGEST_MS: u64 = 60 * 60 * 1000;
const MOST_COOLDOWNS: usize = 10_000;

/// When each wait ends. A limit belongs to a model and a key, so all agents that use them share it.
#[derive(Default)]
pub struct Cooldowns(Lock<IndexMap<(u64, u64), u64>>);

impl Cooldowns {
    pub fn remaining_ms(&self, target: &Target, now_ms: u64) -> Option<u64> {
        let cooldowns = self.0.lock();
        if cooldowns.is_empty() {
            return None;
        }
        let ends_at = *cooldowns.get(&key(target))?;
        (ends_at > now_ms).then(|| ends_at - now_ms)
    }

    /// Of any of a deployment's keys.
    pub(super) fn longest_remaining_ms(&self, deployment: u64, now_ms: u64) -> Option<u64> {
        let cooldowns = self.0.lock();
        let ends_at = cooldowns.iter().filter(|((id, _), _)| *id == deployment).map(|(_, at)| *at).max()?;
        (ends_at > now_ms).then(|| ends_at - now_ms)
    }

    /// Starts a cooldown, if `error` asks for one.
    pub fn note(&self, target: &Target, error: &Error, now_ms: u64) {
        let (ErrorClass::RateLimit | ErrorClass::Unavailable, Some(wait_ms)) =
            (error.class, error.retry_after_ms)
        else {
            return;
        };
        let mut cooldowns = self.0.lock();
        cooldowns.retain(|_, ends_at| *ends_at > now_ms);
        if cooldowns.len() < MOST_COOLDOWNS {
            cooldowns.insert(key(target), now_ms + wait_ms.min(LONGEST_MS));
        }
    }
}

/// The deployment, and a hash of the key, so that the table keeps no caller's.
fn key(target: &Target) -> (u64, u64) {
    let mut hasher = DefaultHasher::new();
    for secret in target.credential.iter().flat_map(Credential::secrets) {
        secret.expose().hash(&mut hasher);
    }
    (target.offering().deployment(), hasher.finish())
}
