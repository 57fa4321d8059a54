//! The attempts that are under way. Usually that is one. When it stays silent, the next candidate is called
//! alongside it, and the first to give content wins: cutting it would lose an answer that is only slow.

use std::rc::Rc;
use std::task::{Context, Poll};

use super::attempt::{Attempted, attempt};
use super::connection::Activity;
use super::operation::{Call, Scheduled};
use crate::chat::Error;
use crate::engine::run::Run;
use crate::engine::timeouts::IdleTimer;
use crate::host::Task;

const LOST: &str = "race_lost";

pub enum Event<C> {
    Ended(Box<Ended<C>>),
    /// The run was cancelled, or passed its deadline, while a call waited for its turn.
    Interrupted(Error),
    /// The newest attempt has been silent for this many milliseconds. It is told once for each attempt.
    Silent(u64),
}

pub struct Ended<C> {
    pub scheduled: Scheduled<C>,
    pub attempted: Attempted,
    /// A later attempt has taken over, so nothing is to follow from this one's failure.
    pub is_superseded: bool,
}

struct Running<'a, C> {
    task: Task<'a, (Scheduled<C>, Result<Attempted, Error>)>,
    activity: Rc<Activity>,
    race_after_ms: Option<u64>,
}

pub struct Race<'a, C> {
    run: &'a Run,
    /// Oldest first.
    running: Vec<Running<'a, C>>,
    silence: IdleTimer,
}

impl<'a, C: Call + 'a> Race<'a, C> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, running: Vec::new(), silence: IdleTimer::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn start(&mut self, mut scheduled: Scheduled<C>) {
        let run = self.run;
        let race_after_ms = scheduled.race_after_ms;
        let activity = Rc::new(Activity::new(run.context.cancellation.child()));
        let watched = activity.clone();
        let task = Box::pin(async move {
            let attempted = match run.wait(scheduled.delay_ms, &activity.cancellation).await {
                Ok(()) => Ok(attempt(run, &scheduled.destination, &mut scheduled.call, &activity).await),
                Err(interrupted) => Err(interrupted),
            };
            (scheduled, attempted)
        });
        self.running.push(Running { task, activity: watched, race_after_ms });
        self.silence = IdleTimer::default();
    }

    /// None when nothing is under way.
    pub async fn next(&mut self) -> Option<Event<C>> {
        std::future::poll_fn(|context| self.poll(context)).await
    }

    /// Stops every attempt. Each still ends through [`Self::next`], so that it is paid for and recorded.
    pub fn stop(&self) {
        self.stop_all_but(None);
    }

    fn stop_all_but(&self, winner: Option<usize>) {
        for (index, running) in self.running.iter().enumerate() {
            if Some(index) != winner {
                running.activity.cancellation.cancel_because(LOST, "another candidate answered first");
            }
        }
    }

    fn poll(&mut self, context: &mut Context) -> Poll<Option<Event<C>>> {
        let mut index = 0;
        while let Some(running) = self.running.get_mut(index) {
            let polled = running.task.as_mut().poll(context);
            // Before any other is polled, so that two never write to the caller's stream.
            let has_won = running.activity.has_content();
            if has_won {
                self.stop_all_but(Some(index));
            }
            let Poll::Ready((scheduled, attempted)) = polled else {
                index += 1;
                continue;
            };
            let has_lost = self.running.remove(index).activity.has_stopped_as(LOST);
            let is_superseded = has_lost || (index < self.running.len() && !has_won);
            match attempted {
                Ok(attempted) => {
                    return Poll::Ready(Some(Event::Ended(Box::new(Ended {
                        scheduled,
                        attempted,
                        is_superseded,
                    }))));
                }
                Err(_) if has_lost => {}
                Err(error) => return Poll::Ready(Some(Event::Interrupted(error))),
            }
        }
        let Some(newest) = self.running.last_mut() else { return Poll::Ready(None) };
        let (Some(length_ms), Some(since)) = (newest.race_after_ms, newest.activity.silent_since()) else {
            return Poll::Pending;
        };
        std::task::ready!(self.silence.poll(context, &*self.run.context.host.clock, since, length_ms));
        newest.race_after_ms = None;
        Poll::Ready(Some(Event::Silent(length_ms)))
    }
}
