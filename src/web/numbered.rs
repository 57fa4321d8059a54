//! Values that JavaScript or a waker names by number. The number of one that has gone finds nothing.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::rc::Rc;

pub(super) struct Numbered<T: ?Sized> {
    last: Cell<u32>,
    values: RefCell<HashMap<u32, Rc<T>, BuildHasherDefault<Spread>>>,
}

impl<T: ?Sized> Default for Numbered<T> {
    fn default() -> Self {
        Self { last: Cell::new(0), values: RefCell::default() }
    }
}

impl<T: ?Sized> Numbered<T> {
    pub fn add(&self, value: Rc<T>) -> u32 {
        let number = self.last.get().wrapping_add(1);
        self.last.set(number);
        self.values.borrow_mut().insert(number, value);
        number
    }

    pub fn get(&self, number: u32) -> Option<Rc<T>> {
        self.values.borrow().get(&number).cloned()
    }

    /// The value is handed back, since dropping it may remove others.
    pub fn remove(&self, number: u32) -> Option<Rc<T>> {
        self.values.borrow_mut().remove(&number)
    }
}

/// The numbers are our own, so one multiplication hashes them well enough.
#[derive(Default)]
struct Spread(u32);

impl Hasher for Spread {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(0, u32::from_ne_bytes).wrapping_mul(0x9e37_79b9);
    }

    fn finish(&self) -> u64 {
        self.0.into()
    }
}
