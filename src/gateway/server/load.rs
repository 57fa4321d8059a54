//! Bytes that one isolate holds, bounded so that it sheds load instead of running out of memory.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::HEARTBEAT_MS;
use crate::host::Clock;
use crate::limits::{SMALL_BYTES_IN_FLIGHT, SMALL_REQUEST_BYTES};

/// A share outlasts one lost heartbeat.
const SHARE_MS: u64 = HEARTBEAT_MS * 5 / 2;

pub(super) struct Load {
    most_bytes: usize,
    /// Bytes, and when they stop counting.
    shares: RefCell<BTreeMap<u64, (usize, u64)>>,
    total: Cell<usize>,
    last_id: Cell<u64>,
}

impl Load {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, shares: RefCell::default(), total: Cell::new(0), last_id: Cell::new(0) }
    }

    pub fn share(&self, clock: Rc<dyn Clock>) -> Share<'_> {
        self.last_id.set(self.last_id.get() + 1);
        Share { load: self, id: self.last_id.get(), bytes: Cell::new(0), clock }
    }

    fn set(&self, id: u64, share: Option<(usize, u64)>) {
        let mut shares = self.shares.borrow_mut();
        let old = match share {
            Some(share) => shares.insert(id, share),
            None => shares.remove(&id),
        };
        self.total.set(self.total.get() - old.unwrap_or_default().0 + share.unwrap_or_default().0);
    }

    /// Forgets the shares of requests that were killed.
    fn sweep(&self, now_ms: u64) {
        let mut shares = self.shares.borrow_mut();
        shares.retain(|_, (_, expires_at)| *expires_at > now_ms);
        self.total.set(shares.values().map(|(bytes, _)| bytes).sum());
    }
}

pub(super) struct Share<'a> {
    load: &'a Load,
    id: u64,
    bytes: Cell<usize>,
    clock: Rc<dyn Clock>,
}

impl Share<'_> {
    /// False when there is no room. A request that is alone always fits.
    pub fn grow_to(&self, bytes: usize) -> bool {
        let room = self.load.most_bytes + if bytes < SMALL_REQUEST_BYTES { SMALL_BYTES_IN_FLIGHT } else { 0 };
        let fits = || self.load.total.get() == 0 || self.load.total.get().saturating_add(bytes) <= room;
        self.load.set(self.id, None);
        if !fits() {
            self.load.sweep(self.clock.now_ms());
            if !fits() {
                return false;
            }
        }
        self.bytes.set(bytes);
        self.renew();
        true
    }

    pub fn is_large(&self) -> bool {
        self.bytes.get() >= SMALL_REQUEST_BYTES
    }

    pub fn renew(&self) {
        self.load.set(self.id, Some((self.bytes.get(), self.clock.now_ms() + SHARE_MS)));
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.load.set(self.id, None);
    }
}
