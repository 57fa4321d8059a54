//! A request's background work, driven by the request itself so that one `waitUntil` covers all of it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::Poll;

use crate::host::{Background, Task};

/// Only the tasks that it runs spawn others, so spawning needs to wake nothing.
#[derive(Default)]
pub(super) struct Tasks(RefCell<Vec<Task<'static, ()>>>);

impl Tasks {
    /// Returns when `first` and everything that it has spawned are done.
    pub async fn run(&self, first: Task<'static, ()>) {
        let mut running = vec![first];
        poll_fn(|context| {
            let mut due = std::mem::take(&mut running);
            while !due.is_empty() {
                due.retain_mut(|task| task.as_mut().poll(context).is_pending());
                running.append(&mut due);
                due = self.0.take();
            }
            if running.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl Background for Tasks {
    fn spawn(&self, task: Task<'static, ()>) {
        self.0.borrow_mut().push(task);
    }
}
