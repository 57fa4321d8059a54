//! How JavaScript wakes a task: it sends a message to a port, by the port's number (`js/host/inbox.ts`).
//!
//! A `Closure` would throw if it were called after being dropped, and would live as long as the promise that
//! it waits on. A message to a port that has been dropped is ignored.

use std::cell::Cell;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use wasm_bindgen::prelude::*;

use super::executor::{spawn, wake_and_run};
use super::numbered::Numbered;
use crate::host::{Cancellation, Task};

#[wasm_bindgen]
extern "C" {
    /// Tells `port` what `value` settles to. The instance's supervisor supplies it.
    #[wasm_bindgen(catch)]
    fn watch(value: &JsValue, port: u32) -> Result<(), JsValue>;
}

pub(super) struct Message {
    /// A status, or a number of bytes.
    pub count: u32,
    pub value: JsValue,
}

type Outcome = Result<Message, JsValue>;

#[derive(Default)]
struct Slot {
    outcome: Cell<Option<Outcome>>,
    waker: Cell<Option<Waker>>,
    cancellation: Option<Cancellation>,
}

thread_local! {
    static SLOTS: Numbered<Slot> = Numbered::default();
}

#[wasm_bindgen]
pub fn tell(port: u32, count: u32, value: JsValue) {
    deliver(port, Ok(Message { count, value }));
}

#[wasm_bindgen]
pub fn fail(port: u32, error: JsValue) {
    deliver(port, Err(error));
}

fn deliver(port: u32, outcome: Outcome) {
    let Some(slot) = SLOTS.with(|slots| slots.get(port)) else { return };
    slot.outcome.set(Some(outcome));
    wake_and_run(|| {
        if let Some(cancellation) = &slot.cancellation {
            cancellation.cancel();
        }
        if let Some(waker) = slot.waker.take() {
            waker.wake();
        }
    });
}

/// Holds the latest message that was sent to it. An HTTP call uses one for its status and then for each chunk.
pub(super) struct Port {
    pub number: u32,
    slot: Rc<Slot>,
}

impl Port {
    pub fn new() -> Self {
        Self::on(Slot::default())
    }

    fn on(slot: Slot) -> Self {
        let slot = Rc::new(slot);
        Self { number: SLOTS.with(|slots| slots.add(slot.clone())), slot }
    }

    /// Has the outcome of a JavaScript call sent here: what it returned, what its promise gives, or what it threw.
    pub fn watch(&self, returned: Result<JsValue, JsValue>) {
        if let Err(error) = returned.and_then(|value| watch(&value, self.number)) {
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
}

impl Drop for Port {
    fn drop(&mut self) {
        SLOTS.with(|slots| slots.remove(self.number));
    }
}

/// `await` on what a call returned or threw. Dropping the future forgets the promise.
pub fn settled(returned: Result<JsValue, JsValue>) -> impl Future<Output = Result<JsValue, JsValue>> {
    let port = Port::new();
    port.watch(returned);
    std::future::poll_fn(move |context| port.poll(context).map_ok(|message| message.value))
}

/// Starts `work` at once. Returns the number of a port, any message to which cancels it.
pub fn start(cancellation: Cancellation, work: Task<'static, ()>) -> u32 {
    let port = Port::on(Slot { cancellation: Some(cancellation), ..Slot::default() });
    let number = port.number;
    let task = Box::pin(async move {
        work.await;
        drop(port);
    });
    wake_and_run(|| spawn(task));
    number
}

/// Lets `cancel` give its own reason for cancelling the work that [`start`] began on `port`.
#[cfg(feature = "worker")]
pub fn cancel(port: u32, cancel: impl FnOnce(&Cancellation)) {
    if let Some(slot) = SLOTS.with(|slots| slots.get(port))
        && let Some(cancellation) = &slot.cancellation
    {
        wake_and_run(|| cancel(cancellation));
    }
}
