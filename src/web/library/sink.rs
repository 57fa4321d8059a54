//! A stream's way to its consumer.

use std::task::{Context, Poll};

use super::bridge::Caller;
use crate::engine::{Framing, Sink};
use crate::web::port::Port;

pub(super) struct CallerSink<'a> {
    caller: &'a Caller,
    /// Set while the consumer is behind.
    caught_up: Option<Port>,
}

impl<'a> CallerSink<'a> {
    pub fn new(caller: &'a Caller) -> Self {
        Self { caller, caught_up: None }
    }
}

impl Sink for CallerSink<'_> {
    fn framing(&self) -> Framing {
        Framing::JsonArray
    }

    fn write(&mut self, chunk: &str) {
        if let Ok(promise) = self.caller.write(chunk)
            && !promise.is_undefined()
        {
            self.caught_up.insert(Port::new()).watch(Ok(promise));
        }
    }

    fn poll_ready(&mut self, context: &mut Context) -> Poll<()> {
        if self.caught_up.as_ref().is_some_and(|port| port.poll(context).is_pending()) {
            return Poll::Pending;
        }
        self.caught_up = None;
        Poll::Ready(())
    }
}
