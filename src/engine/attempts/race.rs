//! The attempts that are under way. Usually that is one. When it stays silent, or is due for a hedge, the next
//! candidate is called alongside it, and the first to give content wins: cutting it would lose an answer that
//! is only slow.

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
    /// The only attempt has given no content this many milliseconds after its call. It too is told once.
    Slow(u64),
}

pub struct Ended<C> {
    pub scheduled: Scheduled<C>,
    pub attempted: Attempted,
    /// Another attempt has won or taken over, so nothing is to follow from this one, however it ended.
    pub is_superseded: bool,
}

struct Running<'a, C> {
    task: Task<'a, (Scheduled<C>, Result<Attempted, Error>)>,
    activity: Rc<Activity>,
    is_hedge: bool,
    race_after_ms: Option<u64>,
    hedge_after_ms: Option<u64>,
}

pub struct Race<'a, C> {
    run: &'a Run,
    /// Oldest first.
    running: Vec<Running<'a, C>>,
    /// Both time the newest attempt.
    silence: IdleTimer,
    slowness: IdleTimer,
}

impl<'a, C: Call + 'a> Race<'a, C> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, running: Vec::new(), silence: IdleTimer::default(), slowness: IdleTimer::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether an attempt that is under way may still win.
    pub fn has_contender(&self) -> bool {
        self.running.iter().any(|running| !running.activity.has_stopped_as(LOST))
    }

    pub fn start(&mut self, mut scheduled: Scheduled<C>) {
        let run = self.run;
        let Scheduled { is_hedge, race_after_ms, .. } = scheduled;
        let hedge_after_ms = scheduled.hedge_after_ms.filter(|_| !self.has_contender());
        let activity = Rc::new(Activity::new(run.context.cancellation.child()));
        let watched = activity.clone();
        let task = Box::pin(async move {
            let Scheduled { call, destination, delay_ms, is_hedge, .. } = &mut scheduled;
            let attempted = match run.wait(*delay_ms, &activity.cancellation).await {
                Ok(()) => Ok(attempt(run, destination, call, *is_hedge, &activity).await),
                Err(interrupted) => Err(interrupted),
            };
            (scheduled, attempted)
        });
        self.running.push(Running { task, activity: watched, is_hedge, race_after_ms, hedge_after_ms });
        self.reset_timers();
    }

    /// None when nothing is under way.
    pub async fn next(&mut self) -> Option<Event<C>> {
        std::future::poll_fn(|context| self.poll(context)).await
    }

    /// Each loser still ends through [`Self::next`], so that it is paid for and recorded.
    fn stop_all_but(&mut self, winner: usize) {
        let has_hedge_won = self.running.get(winner).is_some_and(|running| running.is_hedge);
        for (index, running) in self.running.iter_mut().enumerate() {
            running.race_after_ms = None;
            running.hedge_after_ms = None;
            // To be slower than a hedge, or than a call that began earlier, is no sign of a hang.
            if has_hedge_won || index > winner {
                running.activity.excuse_silence();
            }
            if index != winner {
                running.activity.cancellation.cancel_because(LOST, "another candidate answered first");
            }
        }
    }

    fn reset_timers(&mut self) {
        self.silence = IdleTimer::default();
        self.slowness = IdleTimer::default();
    }

    fn poll(&mut self, context: &mut Context) -> Poll<Option<Event<C>>> {
        let mut index = 0;
        while let Some(running) = self.running.get_mut(index) {
            let polled = running.task.as_mut().poll(context);
            let has_lost = running.activity.has_stopped_as(LOST);
            let has_answered =
                matches!(&polled, Poll::Ready((_, Ok(ended))) if ended.attempt.error.is_none());
            let has_won = !has_lost && (has_answered || running.activity.has_content());
            // Before any other is polled, so that two never write to the caller's stream.
            if has_won {
                self.stop_all_but(index);
            }
            let Poll::Ready((scheduled, attempted)) = polled else {
                index += 1;
                continue;
            };
            self.running.remove(index);
            let was_newest = index == self.running.len();
            if was_newest {
                self.reset_timers();
            }
            let is_superseded = has_lost || !(was_newest || has_won);
            match attempted {
                Ok(attempted) => {
                    let ended = Ended { scheduled, attempted, is_superseded };
                    return Poll::Ready(Some(Event::Ended(Box::new(ended))));
                }
                Err(_) if has_lost => {}
                Err(error) => return Poll::Ready(Some(Event::Interrupted(error))),
            }
        }
        self.poll_timers(context)
    }

    fn poll_timers(&mut self, context: &mut Context) -> Poll<Option<Event<C>>> {
        let Some(newest) = self.running.last_mut() else { return Poll::Ready(None) };
        let clock = &*self.run.context.host.clock;
        if let (Some(length_ms), Some(since)) = (newest.hedge_after_ms, newest.activity.waiting_since())
            && self.slowness.poll(context, clock, since, length_ms).is_ready()
        {
            newest.hedge_after_ms = None;
            return Poll::Ready(Some(Event::Slow(length_ms)));
        }
        if let (Some(length_ms), Some(since)) = (newest.race_after_ms, newest.activity.silent_since())
            && self.silence.poll(context, clock, since, length_ms).is_ready()
        {
            newest.race_after_ms = None;
            newest.hedge_after_ms = None;
            return Poll::Ready(Some(Event::Silent(length_ms)));
        }
        Poll::Pending
    }
}
