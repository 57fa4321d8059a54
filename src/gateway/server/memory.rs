//! Bounds the bytes that an isolate holds, so that it sheds load instead of running out of memory.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::host::{Clock, ReplyMemory};
use crate::limits::{SMALL_BYTES_IN_FLIGHT, SMALL_REQUEST_BYTES};

/// How long a permit counts unless it is renewed, in case its request is killed and never drops it.
pub(super) const PERMIT_MS: u64 = 150_000;

pub(super) struct MemoryLimiter {
    max_bytes: usize,
    claims: RefCell<BTreeMap<u64, Claim>>,
    total_bytes: Cell<usize>,
    last_id: Cell<u64>,
}

struct Claim {
    bytes: usize,
    expires_at: u64,
}

impl MemoryLimiter {
    pub fn new(max_bytes: usize) -> Rc<Self> {
        Rc::new(Self {
            max_bytes,
            claims: RefCell::default(),
            total_bytes: Cell::new(0),
            last_id: Cell::new(0),
        })
    }

    /// A permit for no bytes yet.
    pub fn permit(self: &Rc<Self>, clock: Rc<dyn Clock>) -> Permit {
        self.last_id.set(self.last_id.get() + 1);
        Permit { limiter: self.clone(), id: self.last_id.get(), bytes: Cell::new(0), clock }
    }

    /// A request that is alone always fits.
    fn has_room_for(&self, bytes: usize) -> bool {
        let reserved_for_small = if bytes < SMALL_REQUEST_BYTES { SMALL_BYTES_IN_FLIGHT } else { 0 };
        let total = self.total_bytes.get();
        total == 0 || total.saturating_add(bytes) <= self.max_bytes + reserved_for_small
    }

    fn insert(&self, id: u64, claim: Claim) {
        self.remove(id);
        self.total_bytes.set(self.total_bytes.get() + claim.bytes);
        self.claims.borrow_mut().insert(id, claim);
    }

    fn remove(&self, id: u64) {
        if let Some(claim) = self.claims.borrow_mut().remove(&id) {
            self.total_bytes.set(self.total_bytes.get() - claim.bytes);
        }
    }

    fn remove_expired(&self, now_ms: u64) {
        let mut claims = self.claims.borrow_mut();
        claims.retain(|_, claim| claim.expires_at > now_ms);
        self.total_bytes.set(claims.values().map(|claim| claim.bytes).sum());
    }
}

/// Leave to hold some bytes, until it is dropped or released.
pub(super) struct Permit {
    limiter: Rc<MemoryLimiter>,
    id: u64,
    bytes: Cell<usize>,
    clock: Rc<dyn Clock>,
}

impl Permit {
    /// Returns false if there is no room. The permit then covers nothing.
    pub fn grow_to(&self, bytes: usize) -> bool {
        self.release();
        if !self.limiter.has_room_for(bytes) {
            self.limiter.remove_expired(self.clock.now_ms());
            if !self.limiter.has_room_for(bytes) {
                return false;
            }
        }
        self.bytes.set(bytes);
        self.renew();
        true
    }

    pub fn release(&self) {
        self.bytes.set(0);
        self.limiter.remove(self.id);
    }

    pub fn is_large(&self) -> bool {
        self.bytes.get() >= SMALL_REQUEST_BYTES
    }

    pub fn renew(&self) {
        let claim = Claim { bytes: self.bytes.get(), expires_at: self.clock.now_ms() + PERMIT_MS };
        self.limiter.insert(self.id, claim);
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
