//! Time limits. One timer serves all of a call's limits, and is not touched as chunks arrive.

use std::rc::Rc;
use std::task::{Context, Poll, ready};

use crate::catalog::Prompt;
use crate::chat::{Bound, Error, ErrorClass};
use crate::host::{Cancellation, Clock, Task};

/// How long a host's hook or ledger may take to answer.
pub const HOST_TIMEOUT_MS: u64 = 30_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline {
    pub at: u64,
    /// As it was set, for the message.
    pub length_ms: u64,
}

impl Deadline {
    pub fn after(start: u64, length_ms: u64) -> Self {
        Self { at: start.saturating_add(length_ms), length_ms }
    }
}

/// Bounds waits by a cancellation and by one limit of each [`Bound`].
pub struct Timeouts {
    clock: Rc<dyn Clock>,
    cancellation: Cancellation,
    /// What an error names as having run out of time.
    prompt: Option<Rc<Prompt>>,
    /// Indexed by `Bound`.
    limits: [Option<(Bound, Deadline)>; 4],
    timer: Option<(u64, Task<'static, ()>)>,
    /// When the last timer was due. A Worker's clock can lag behind its timers.
    reached: u64,
}

impl Timeouts {
    pub fn new(
        clock: Rc<dyn Clock>,
        cancellation: Cancellation,
        prompt: Option<Rc<Prompt>>,
        deadline: Option<Deadline>,
    ) -> Self {
        let mut timeouts = Self { clock, cancellation, prompt, limits: [None; 4], timer: None, reached: 0 };
        timeouts.put(Bound::Deadline, deadline);
        timeouts
    }

    /// Starts, restarts or (with None) lifts a limit.
    pub fn limit(&mut self, bound: Bound, length_ms: Option<u64>) {
        self.put(bound, length_ms.map(|length_ms| Deadline::after(self.now(), length_ms)));
    }

    /// Fails if the work is cancelled or a limit has passed.
    pub fn check(&self) -> Result<(), Error> {
        self.cancellation.check()?;
        // The deadline is last, and `rev` lets it win a tie: it alone ends the run.
        match self.limits.iter().rev().flatten().min_by_key(|(_, limit)| limit.at) {
            Some((bound, limit)) if limit.at <= self.now() => Err(self.exceeded(*bound, limit.length_ms)),
            _ => Ok(()),
        }
    }

    /// The output of `work`, unless cancellation or a limit comes first.
    pub fn bound<T>(
        &mut self,
        mut work: impl FnMut(&mut Context) -> Poll<T>,
    ) -> impl Future<Output = Result<T, Error>> {
        std::future::poll_fn(move |context| {
            self.cancellation.check()?;
            if let Poll::Ready(output) = work(context) {
                return Poll::Ready(Ok(output));
            }
            self.poll_limits(context).map(Err)
        })
    }

    pub async fn sleep(&mut self, ms: u64) -> Result<(), Error> {
        let mut sleep = self.clock.sleep(ms);
        self.bound(|context| sleep.as_mut().poll(context)).await
    }

    /// Awaits a host's answer. The outer error ends the run; the inner one is the host's, or its silence.
    pub async fn await_host<T>(
        &mut self,
        answer: &mut Task<'_, Result<T, String>>,
    ) -> Result<Result<T, String>, Error> {
        let clock = self.clock.clone();
        let mut answer = std::pin::pin!(within(&*clock, HOST_TIMEOUT_MS, answer));
        self.bound(|context| answer.as_mut().poll(context)).await
    }

    fn poll_limits(&mut self, context: &mut Context) -> Poll<Error> {
        if self.cancellation.poll(context).is_ready()
            && let Some(reason) = self.cancellation.reason()
        {
            return Poll::Ready(reason.clone());
        }
        loop {
            let Some(next) = self.limits.iter().flatten().map(|(_, limit)| limit.at).min() else {
                return Poll::Pending;
            };
            // A timer that is due too early is left to fire, since replacing one costs a call to the host.
            if self.timer.as_ref().is_none_or(|(at, _)| *at > next) {
                self.timer = Some((next, self.clock.sleep(next.saturating_sub(self.now()))));
            }
            if let Some((at, timer)) = &mut self.timer {
                ready!(timer.as_mut().poll(context));
                self.reached = *at;
            }
            self.timer = None;
            if let Err(error) = self.check() {
                return Poll::Ready(error);
            }
        }
    }

    fn now(&self) -> u64 {
        self.clock.now_ms().max(self.reached)
    }

    fn put(&mut self, bound: Bound, limit: Option<Deadline>) {
        if let Some(slot) = self.limits.get_mut(bound as usize) {
            *slot = limit.map(|limit| (bound, limit));
        }
    }

    fn exceeded(&self, bound: Bound, length_ms: u64) -> Error {
        let (class, code, what) = match bound {
            Bound::Timeout => (ErrorClass::Network, "ETIMEDOUT", "timed out after"),
            Bound::Idle => (ErrorClass::Network, "ETIMEDOUT", "hit its idle timeout: nothing arrived for"),
            Bound::FirstContent => (ErrorClass::Network, "ETIMEDOUT", "timed out: no content arrived within"),
            Bound::Deadline => (ErrorClass::Deadline, "EDEADLINE", "passed its deadline of"),
        };
        let subject =
            self.prompt.as_ref().map_or_else(|| "the call".into(), |prompt| format!("`{}`", prompt.name));
        let mut error = Error::new(class, format!("{subject} {what} {length_ms} ms")).with_code(code);
        error.bound = Some(bound);
        error
    }
}

/// Fires when nothing has happened for a while. Activity only moves a timestamp, and costs no timer.
#[derive(Default)]
pub struct IdleTimer(Option<(u64, Task<'static, ()>)>);

impl IdleTimer {
    /// Ready when `length_ms` have passed since `last_activity_at`.
    pub fn poll(
        &mut self,
        context: &mut Context,
        clock: &dyn Clock,
        last_activity_at: u64,
        length_ms: u64,
    ) -> Poll<()> {
        loop {
            let (counts_from, timer) = self.0.get_or_insert_with(|| {
                let passed_ms = clock.now_ms().saturating_sub(last_activity_at);
                (last_activity_at, clock.sleep(length_ms.saturating_sub(passed_ms)))
            });
            ready!(timer.as_mut().poll(context));
            let stayed_idle = *counts_from == last_activity_at;
            self.0 = None;
            if stayed_idle {
                return Poll::Ready(());
            }
        }
    }
}

/// The answer, or an error if it takes longer than `ms`. An answer that is ready costs no timer.
pub async fn within<T>(
    clock: &dyn Clock,
    ms: u64,
    answer: &mut Task<'_, Result<T, String>>,
) -> Result<T, String> {
    let mut timer = None;
    std::future::poll_fn(|context| match answer.as_mut().poll(context) {
        Poll::Pending => {
            let timer = timer.get_or_insert_with(|| clock.sleep(ms));
            timer.as_mut().poll(context).map(|()| Err(format!("no answer within {ms} ms")))
        }
        answered => answered,
    })
    .await
}
