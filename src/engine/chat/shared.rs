//! What all the calls of one chat have in common.

use std::cell::RefCell;
use std::rc::Rc;

use crate::catalog::Offering;
use crate::engine::job::{ChatJob, Delivery};
use crate::engine::run::Run;
use crate::engine::stream::OutputStream;

pub(super) struct Chat<'a> {
    pub run: &'a Run,
    pub delivery: Delivery,
    /// The caller's stream, if events are passed on as they arrive.
    pub live_stream: Option<&'a OutputStream<'a>>,
    /// What selection chose. Signed reasoning that names no issuer is presumed to be its own.
    pub first_choice: Rc<Offering>,
    /// None once it has been released.
    job: RefCell<Option<ChatJob>>,
}

impl<'a> Chat<'a> {
    pub fn new(
        run: &'a Run,
        job: ChatJob,
        first_choice: Rc<Offering>,
        stream: Option<&'a OutputStream<'a>>,
    ) -> Self {
        let delivery = job.recipient.delivery(stream.is_some(), run.plan.checks_output());
        let live_stream = if delivery.is_live { stream } else { None };
        Self { run, delivery, live_stream, first_choice, job: RefCell::new(Some(job)) }
    }

    /// None after [`Self::release_job`].
    pub fn job(&self) -> Option<ChatJob> {
        self.job.borrow().clone()
    }

    /// Frees the request of a chat that is committed. An agent's prompt is large, and its stream is long.
    pub fn release_job(&self) {
        self.job.take();
        if let Some(stream) = self.live_stream {
            stream.release_request();
        }
    }

    pub fn has_delivered(&self) -> bool {
        self.live_stream.is_some_and(OutputStream::has_content)
    }

    /// Part of an answer has reached a caller who cannot discard it, so no other may follow.
    pub fn is_committed(&self) -> bool {
        self.has_delivered() && self.run.request.details.restartable != Some(true)
    }
}
