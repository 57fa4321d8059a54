//! A lock for plain data that threads share. It is never held across an `await`.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A mutex that cannot fail: one thread's panic must not stop every later request.
#[derive(Debug, Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
