//! A table of values that JavaScript or a waker refers to by number. A removed value's number finds nothing.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

pub(super) struct Numbered<T: ?Sized> {
    last: Cell<u32>,
    values: RefCell<HashMap<u32, Rc<T>>>,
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
