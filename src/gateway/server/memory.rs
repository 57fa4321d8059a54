//! Bounds the bytes that a process or an isolate holds, so that it sheds load instead of running out of memory.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::host::{Clock, ReplyMemory};
use crate::limits::{SMALL_BYTES_IN_FLIGHT, SMALL_REQUEST_BYTES};
use crate::sync::Lock;

/// How long a permit counts unless it is renewed, in case its request is killed and never drops it.
pub(super) const PERMIT_MS: u64 = 150_000;

pub(super) struct MemoryLimiter {
    max_bytes: usize,
    claims: Lock<Claims>,
}

#[derive(Default)]
struct Claims {
    by_id: BTreeMap<u64, Claim>,
    total_bytes: usize,
    last_id: u64,
}

struct Claim {
    bytes: usize,
    expires_at: u64,
}

impl MemoryLimiter {
    pub fn new(max_bytes: usize) -> Arc<Self> {
        Arc::new(Self { max_bytes, claims: Lock::default() })
    }

    /// A permit for no bytes yet.
    pub fn permit(self: &Arc<Self>, clock: Rc<dyn Clock>) -> Permit {
        Permit { limiter: self.clone(), claim_id: Cell::new(None), bytes: Cell::new(0), clock }
    }

    /// A request that is alone always fits.
    fn has_room_for(&self, claims: &Claims, bytes: usize) -> bool {
        let reserved_for_small = if bytes < SMALL_REQUEST_BYTES { SMALL_BYTES_IN_FLIGHT } else { 0 };
        let total = claims.total_bytes;
        total == 0 || total.saturating_add(bytes) <= self.max_bytes.saturating_add(reserved_for_small)
    }
}

impl Claims {
    /// Returns the claim's id.
    fn insert(&mut self, bytes: usize, now_ms: u64) -> u64 {
        self.last_id += 1;
        self.total_bytes += bytes;
        self.by_id.insert(self.last_id, Claim { bytes, expires_at: now_ms + PERMIT_MS });
        self.last_id
    }

    fn remove(&mut self, id: Option<u64>) {
        if let Some(claim) = id.and_then(|id| self.by_id.remove(&id)) {
            self.total_bytes -= claim.bytes;
        }
    }

    /// A renewed claim gets a new id, so the first to expire come first.
    fn remove_expired(&mut self, now_ms: u64) {
        while let Some(oldest) = self.by_id.first_entry()
            && oldest.get().expires_at <= now_ms
        {
            self.total_bytes -= oldest.remove().bytes;
        }
    }
}

/// Leave to hold some bytes, until it is dropped or released.
pub(super) struct Permit {
    limiter: Arc<MemoryLimiter>,
    claim_id: Cell<Option<u64>>,
    bytes: Cell<usize>,
    clock: Rc<dyn Clock>,
}

impl Permit {
    /// Returns false if there is no room. The permit then covers nothing.
    pub fn grow_to(&self, bytes: usize) -> bool {
        let now_ms = self.clock.now_ms();
        let mut claims = self.limiter.claims.lock();
        claims.remove(self.claim_id.take());
        claims.remove_expired(now_ms);
        let fits = self.limiter.has_room_for(&claims, bytes);
        self.bytes.set(if fits { bytes } else { 0 });
        self.claim_id.set(fits.then(|| claims.insert(bytes, now_ms)));
        fits
    }

    pub fn release(&self) {
        self.bytes.set(0);
        if self.claim_id.get().is_some() {
            self.limiter.claims.lock().remove(self.claim_id.take());
        }
    }

    pub fn is_large(&self) -> bool {
        self.bytes.get() >= SMALL_REQUEST_BYTES
    }

    pub fn renew(&self) {
        let now_ms = self.clock.now_ms();
        let mut claims = self.limiter.claims.lock();
        claims.remove(self.claim_id.take());
        self.claim_id.set(Some(claims.insert(self.bytes.get(), now_ms)));
    }
}

/// A reply has been paid for, so it is never refused. It makes the gateway shed new requests instead.
impl ReplyMemory for Permit {
    fn hold(&self, bytes: usize) -> bool {
        let fits = self.grow_to(bytes);
        if !fits {
            self.bytes.set(bytes);
            self.renew();
        }
        fits
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.release();
    }
}
