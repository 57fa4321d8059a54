//! An `AbortSignal` as a request's cancellation.

use std::rc::Rc;

use wasm_bindgen::JsCast;
use web_sys::AbortSignal;

use super::listener::Listener;
use crate::host::Cancellation;

/// Cancels when the signal aborts, for as long as it is kept.
pub struct SignalLink {
    signal: AbortSignal,
    listener: Listener,
}

impl SignalLink {
    pub fn new(signal: AbortSignal, cancellation: Cancellation) -> Self {
        if signal.aborted() {
            cancellation.cancel();
        }
        let listener = Listener::new(Rc::new(move |_| cancellation.cancel()));
        signal.add_event_listener_with_callback("abort", listener.on_value.unchecked_ref()).ok();
        Self { signal, listener }
    }
}

impl Drop for SignalLink {
    fn drop(&mut self) {
        self.signal.remove_event_listener_with_callback("abort", self.listener.on_value.unchecked_ref()).ok();
    }
}
