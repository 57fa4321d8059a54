//! A request's cancellation, shared by the runs that it starts.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::chat::{Error, ErrorClass};

/// It holds wakers, so it must never be shared between a Worker's requests.
#[derive(Clone, Default)]
pub struct Cancellation(Rc<State>);

#[derive(Default)]
struct State {
    reason: OnceCell<Error>,
    waiting: RefCell<Vec<Waker>>,
    parent: Option<Cancellation>,
}

impl Cancellation {
    /// One that is cancelled along with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        Self(Rc::new(State { parent: Some(self.clone()), ..State::default() }))
    }

    pub fn cancel(&self) {
        self.cancel_with(Error::cancelled);
    }

    /// Cancels with a code and a message, which become the error of whatever is stopped.
    pub fn cancel_because(&self, code: &str, message: &str) {
        self.cancel_with(|| Error::new(ErrorClass::Cancelled, message).with_code(code));
    }

    fn cancel_with(&self, reason: impl FnOnce() -> Error) {
        self.0.reason.get_or_init(reason);
        for waker in self.0.waiting.take() {
            waker.wake();
        }
    }

    pub fn reason(&self) -> Option<&Error> {
        self.0.reason.get().or_else(|| self.0.parent.as_ref()?.reason())
    }

    pub fn is_cancelled(&self) -> bool {
        self.reason().is_some()
    }

    pub fn check(&self) -> Result<(), Error> {
        self.reason().cloned().map_or(Ok(()), Err)
    }

    pub fn poll(&self, context: &Context) -> Poll<()> {
        if self.is_cancelled() {
            return Poll::Ready(());
        }
        let mut waiting = self.0.waiting.borrow_mut();
        if !waiting.iter().any(|waker| waker.will_wake(context.waker())) {
            waiting.push(context.waker().clone());
        }
        self.0.parent.as_ref().map_or(Poll::Pending, |parent| parent.poll(context))
    }

    /// The output of `work`, or None if cancellation comes first.
    pub async fn or_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        std::future::poll_fn(|context| match self.poll(context) {
            Poll::Ready(()) => Poll::Ready(None),
            Poll::Pending => work.as_mut().poll(context).map(Some),
        })
        .await
    }
}
