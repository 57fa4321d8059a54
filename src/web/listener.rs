//! Callbacks from JavaScript, without a `Closure` for each.
//!
//! A `Closure` costs a finalizer, throws if it is called after being dropped, and lives as long as the
//! promise that it waits on. Here two shared closures are bound to a number, and a call to a number
//! that is no longer listening does nothing.

use std::cell::Cell;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use js_sys::Promise;
use wasm_bindgen::prelude::*;

use super::executor::promptly;
use super::numbered::Numbered;

pub(super) type Outcome = Result<JsValue, JsValue>;
type Handler = Rc<dyn Fn(Outcome)>;

#[wasm_bindgen]
extern "C" {
    type Callable;

    #[wasm_bindgen(method)]
    fn bind(this: &Callable, receiver: JsValue, id: u32) -> JsValue;

    type Thenable;

    #[wasm_bindgen(method, catch)]
    fn then(this: &Thenable, fulfilled: &JsValue, rejected: &JsValue) -> Result<(), JsValue>;
}

struct Switchboard {
    handlers: Numbered<dyn Fn(Outcome)>,
    on_value: Closure<dyn Fn(u32, JsValue)>,
    on_error: Closure<dyn Fn(u32, JsValue)>,
}

thread_local! {
    static SWITCHBOARD: Switchboard = Switchboard {
        handlers: Numbered::default(),
        on_value: Closure::new(|id, value| deliver(id, Ok(value))),
        on_error: Closure::new(|id, error| deliver(id, Err(error))),
    };
}

fn deliver(id: u32, outcome: Outcome) {
    if let Some(handler) = SWITCHBOARD.with(|board| board.handlers.get(id)) {
        handler(outcome);
    }
}

/// Two JavaScript functions that call one handler, until this is dropped.
pub(super) struct Listener {
    id: u32,
    pub on_value: JsValue,
    pub on_error: JsValue,
}

impl Listener {
    pub fn new(handler: Handler) -> Self {
        SWITCHBOARD.with(|board| {
            let id = board.handlers.add(handler);
            let bind = |shared: &JsValue| shared.unchecked_ref::<Callable>().bind(JsValue::UNDEFINED, id);
            Self { id, on_value: bind(board.on_value.as_ref()), on_error: bind(board.on_error.as_ref()) }
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        SWITCHBOARD.with(|board| board.handlers.remove(self.id));
    }
}

#[derive(Default)]
struct Slot {
    outcome: Cell<Option<Outcome>>,
    waker: Cell<Option<Waker>>,
}

/// Holds the latest thing that its listener was told. One serves every read of a body in turn.
pub(super) struct Mailbox {
    slot: Rc<Slot>,
    pub listener: Listener,
}

impl Mailbox {
    pub fn new() -> Self {
        let slot = Rc::<Slot>::default();
        let shared = slot.clone();
        let listener = Listener::new(Rc::new(move |outcome| {
            shared.outcome.set(Some(outcome));
            promptly(|| shared.waker.take().into_iter().for_each(Waker::wake));
        }));
        Self { slot, listener }
    }

    /// Waits for what a call came to: a promise, or the error that it threw.
    pub fn watch(&self, promise: Outcome) {
        let Listener { on_value, on_error, .. } = &self.listener;
        let watched =
            promise.and_then(|promise| promise.unchecked_ref::<Thenable>().then(on_value, on_error));
        if let Err(error) = watched {
            self.slot.outcome.set(Some(Err(error)));
        }
    }

    pub fn poll(&self, context: &Context) -> Poll<Outcome> {
        match self.slot.outcome.take() {
            Some(outcome) => Poll::Ready(outcome),
            None => {
                self.slot.waker.set(Some(context.waker().clone()));
                Poll::Pending
            }
        }
    }

    pub async fn next(&self) -> Outcome {
        std::future::poll_fn(|context| self.poll(context)).await
    }
}

/// `await` on what a call returned or threw. Dropping the future forgets the promise.
pub fn settled(returned: Result<JsValue, JsValue>) -> impl Future<Output = Result<JsValue, JsValue>> {
    let mailbox = Mailbox::new();
    mailbox.watch(returned.map(|value| Promise::resolve(&value).into()));
    async move { mailbox.next().await }
}
