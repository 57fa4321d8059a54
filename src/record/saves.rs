//! Saving in the background, in order, without ever holding up or failing a run.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::{Poll, Waker};

use super::RunRecord;
use crate::host::{Answer, Host, LogEntry, Severity};

pub trait Store {
    /// The run has begun.
    fn insert(&self, record: &Rc<RunRecord>) -> Answer<()>;

    /// The run has ended. The winner of a parallel run is updated once more.
    fn update(&self, record: &Rc<RunRecord>) -> Answer<()>;
}

/// Counts the work that runs have left behind. It holds wakers, so a Worker has one per request.
#[derive(Clone, Default)]
pub struct Saves(Rc<Unfinished>);

#[derive(Default)]
struct Unfinished {
    count: Cell<usize>,
    waiting: RefCell<Vec<Waker>>,
}

impl Saves {
    pub fn spawn(&self, host: &Host, work: crate::host::Task<'static, ()>) {
        let unfinished = self.0.clone();
        unfinished.count.set(unfinished.count.get() + 1);
        host.background.spawn(Box::pin(async move {
            work.await;
            unfinished.count.set(unfinished.count.get() - 1);
            if unfinished.count.get() == 0 {
                unfinished.waiting.take().into_iter().for_each(Waker::wake);
            }
        }));
    }

    pub fn is_idle(&self) -> bool {
        self.0.count.get() == 0
    }

    pub async fn flush(&self) {
        std::future::poll_fn(|context| {
            if self.is_idle() {
                return Poll::Ready(());
            }
            self.0.waiting.borrow_mut().push(context.waker().clone());
            Poll::Pending
        })
        .await;
    }
}

type Save = (&'static str, Box<dyn FnOnce() -> Answer<()>>);

/// The saves of one run and its descendants, one at a time. Unrelated runs never wait for each other.
#[derive(Clone, Default)]
pub struct SaveQueue(Rc<RefCell<Option<VecDeque<Save>>>>);

impl SaveQueue {
    /// `sink` names where the save goes, for the log.
    pub fn push(
        &self,
        host: &Host,
        saves: &Saves,
        sink: &'static str,
        save: Box<dyn FnOnce() -> Answer<()>>,
    ) {
        if let Some(draining) = self.0.borrow_mut().as_mut() {
            return draining.push_back((sink, save));
        }
        self.0.replace(Some(VecDeque::new()));
        // Begun at once, so that a store hears of a run before its first call.
        let mut next = Some((sink, save()));
        let (queue, logger) = (self.clone(), host.logger.clone());
        saves.spawn(
            host,
            Box::pin(async move {
                while let Some((sink, saving)) = next {
                    if let Err(problem) = saving.await {
                        logger.log(LogEntry::new(Severity::Error, sink, format!("saving failed: {problem}")));
                    }
                    next = queue.pop().map(|(sink, save)| (sink, save()));
                }
            }),
        );
    }

    fn pop(&self) -> Option<Save> {
        let mut queue = self.0.borrow_mut();
        let next = queue.as_mut()?.pop_front();
        if next.is_none() {
            *queue = None;
        }
        next
    }
}
