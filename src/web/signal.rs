//! A request's `AbortSignal` as its cancellation.

use std::rc::Rc;

use wasm_bindgen::JsCast;
use web_sys::AbortSignal;

use super::listener::Listener;
use crate::host::Cancellation;

/// Cancels when the signal aborts, for as long as it is kept. The listener is never removed, which would
/// cost a call into the runtime: it does nothing once this is dropped, and goes with the request's signal.
pub struct SignalLink {
    _listener: Listener,
}

impl SignalLink {
    pub fn new(signal: AbortSignal, cancellation: Cancellation) -> Self {
        if signal.aborted() {
            cancellation.cancel();
        }
        let listener = Listener::new(Rc::new(move |_| cancellation.cancel()));
        signal.add_event_listener_with_callback("abort", listener.on_value.unchecked_ref()).ok();
        Self { _listener: listener }
    }
}
