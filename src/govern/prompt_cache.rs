//! What providers are likely to hold in their prompt caches.
//!
//! Most providers report usage only in a stream's last event, so a call that is cut must be estimated. An
//! agent's prompt is mostly its last prompt again, which is billed at a tenth of the rate or less. So
//! the engine remembers hashes of the prompts that were answered, and looks a cut call's prompt up there.

use indexmap::IndexMap;

use crate::catalog::Offering;
use crate::chat::{Protocol, Usage};
use crate::digest::QuickHash;
use crate::sync::Lock;

/// Prompts are compared in blocks of about this size.
const BLOCK_BYTES: usize = 4096;
/// Providers cache no shorter prompt.
const LEAST_CACHED_TOKENS: u64 = 1024;
/// Providers keep an unused prefix for five minutes at least, and commonly for ten or more.
const LIFETIME_MS: u64 = 10 * 60 * 1000;
/// At this many prefixes, the older half is forgotten.
const MOST_PREFIXES: usize = 16_384;

/// The hash of a prompt's first block, of its first two, and so on. It holds none of the text.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    prefixes: Vec<Prefix>,
    whole: Prefix,
}

#[derive(Clone, Copy, Debug, Default)]
struct Prefix {
    hash: QuickHash,
    bytes: usize,
}

impl Fingerprint {
    /// Each model at each vendor has a cache of its own.
    pub fn at(offering: &Offering) -> Self {
        let mut fingerprint = Self::default();
        fingerprint.add(&offering.vendor.name);
        fingerprint.add(&offering.api_name);
        fingerprint
    }

    /// Takes the prompt's next piece, in the order in which the model reads them.
    pub fn add(&mut self, piece: &str) {
        for block in piece.as_bytes().chunks(BLOCK_BYTES) {
            self.whole.hash = self.whole.hash.bytes(block);
            self.whole.bytes += block.len();
            // A very long prompt is compared in longer steps, so that its fingerprint stays small.
            let last = self.prefixes.last().map_or(0, |last| last.bytes);
            if self.whole.bytes >= last + BLOCK_BYTES.max(last / 128) {
                self.prefixes.push(self.whole);
            }
        }
    }

    /// The part of `tokens`, the whole prompt's, that falls in this prefix.
    fn share(&self, prefix: &Prefix, tokens: u64) -> u64 {
        (tokens as f64 * prefix.bytes as f64 / self.whole.bytes as f64) as u64
    }
}

#[derive(Clone, Copy)]
struct Known {
    /// As the provider counts them. 0 if it has shown that it does not cache this prefix.
    tokens: u64,
    until: u64,
}

#[derive(Default)]
pub struct PromptCaches(Lock<IndexMap<u64, Known>>);

impl PromptCaches {
    /// Notes the usage that the provider reported for this prompt.
    pub fn remember(&self, prompt: &Fingerprint, protocol: Protocol, usage: &Usage, now_ms: u64) {
        if usage.prompt_tokens() < LEAST_CACHED_TOKENS {
            return;
        }
        let caches_unasked = !matches!(protocol, Protocol::Anthropic | Protocol::Bedrock);
        // A repeated prompt that was not read from the cache will not be next time either.
        let repeated = self.longest_known(prompt, now_ms).map(|(prefix, _)| prefix);
        let is_repeated =
            repeated.is_some_and(|it| prompt.share(it, usage.prompt_tokens()) > LEAST_CACHED_TOKENS);
        let is_cached = usage.cache_read_tokens > 0 || usage.cache_write_tokens > 0;
        let tokens = if is_cached || (caches_unasked && !is_repeated) { usage.prompt_tokens() } else { 0 };

        let mut known = self.0.lock();
        if known.len() >= MOST_PREFIXES {
            known.drain(..MOST_PREFIXES / 2);
        }
        // The next prompt most likely parts from this one near its end, so prefixes are kept densely there.
        for (from_end, prefix) in (1usize..).zip(prompt.prefixes.iter().rev()) {
            if from_end.is_power_of_two() {
                let tokens = prompt.share(prefix, tokens);
                known.insert(prefix.hash.finish(), Known { tokens, until: now_ms + LIFETIME_MS });
            }
        }
    }

    /// `estimate`, which takes all of the prompt to be new, with the part that is known to be cached.
    pub fn discount(&self, prompt: &Fingerprint, estimate: Usage, now_ms: u64) -> Usage {
        match self.longest_known(prompt, now_ms) {
            Some((prefix, known)) if known.tokens >= LEAST_CACHED_TOKENS => Usage {
                input_tokens: estimate
                    .input_tokens
                    .saturating_sub(prompt.share(prefix, estimate.input_tokens)),
                cache_read_tokens: known.tokens,
                ..estimate
            },
            _ => estimate,
        }
    }

    fn longest_known<'p>(&self, prompt: &'p Fingerprint, now_ms: u64) -> Option<(&'p Prefix, Known)> {
        let known = self.0.lock();
        let mut found =
            prompt.prefixes.iter().rev().filter_map(|it| Some((it, *known.get(&it.hash.finish())?)));
        found.find(|(_, known)| known.until > now_ms)
    }
}
