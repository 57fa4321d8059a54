//! Time limits and cancellation. One timer serves all of a call's limits, and is not touched per chunk.

use std::rc::Rc;
use std::task::{Context, Poll};

use super::run::{Deadline, Run};
use crate::catalog::Millis;
use crate::chat::{Bound, Error, ErrorClass};
use crate::govern::LEASE_MS;
use crate::host::{Cancellation, Clock, Task};

pub(super) const DEFAULT_TIMEOUT_MS: u64 = 600_000;
/// How long a host's hook or ledger may take to answer.
pub(super) const HOST_PATIENCE_MS: u64 = 30_000;
const RENEWAL_MS: u64 = LEASE_MS / 3;

#[derive(Clone, Copy)]
struct Limit {
    bound: Bound,
    at: u64,
    length_ms: u64,
}

pub(super) struct Watch {
    clock: Rc<dyn Clock>,
    cancellation: Cancellation,
    /// What an error names as having run out of time.
    subject: Option<String>,
    /// By `Bound`.
    limits: [Option<Limit>; 4],
    /// When next to renew the call's reservations, and how.
    renewal: Option<(u64, Box<dyn Fn()>)>,
    timer: Option<(u64, Task<'static, ()>)>,
    /// The last moment that a timer has vouched for. A Worker's clock can lag behind its timers.
    reached: u64,
}

impl Watch {
    pub fn new(run: &Run, deadline: Option<Deadline>) -> Self {
        let mut watch = Self {
            clock: run.context.host.clock.clone(),
            cancellation: run.context.cancellation.clone(),
            subject: run.record.prompt.clone(),
            limits: [None; 4],
            renewal: None,
            timer: None,
            reached: 0,
        };
        watch.put(Bound::Deadline, deadline.map(|Deadline { at, length_ms }| (at, length_ms)));
        watch
    }

    /// Starts, restarts or (with None) lifts a limit.
    pub fn limit(&mut self, bound: Bound, length_ms: Option<u64>) {
        self.put(bound, length_ms.map(|length_ms| (self.now().saturating_add(length_ms), length_ms)));
    }

    pub fn renew_with(&mut self, renew: Box<dyn Fn()>) {
        self.renewal = Some((self.now() + RENEWAL_MS, renew));
    }

    /// Fails if the run is cancelled or a limit has passed.
    pub fn check(&self) -> Result<(), Error> {
        if self.cancellation.is_cancelled() {
            return Err(Error::cancelled());
        }
        // The deadline is last, and `rev` lets it win a tie: it alone is terminal.
        let nearest = self.limits.iter().rev().flatten().min_by_key(|limit| limit.at);
        nearest.filter(|limit| limit.at <= self.now()).map_or(Ok(()), |limit| Err(self.exceeded(limit)))
    }

    /// The output of `work`, unless cancellation or a limit comes first.
    pub fn bound<T>(
        &mut self,
        mut work: impl FnMut(&mut Context) -> Poll<T>,
    ) -> impl Future<Output = Result<T, Error>> {
        std::future::poll_fn(move |context| {
            if !self.cancellation.is_cancelled()
                && let Poll::Ready(output) = work(context)
            {
                return Poll::Ready(Ok(output));
            }
            self.poll(context).map(Err)
        })
    }

    fn poll(&mut self, context: &mut Context) -> Poll<Error> {
        if self.cancellation.poll(context).is_ready() {
            return Poll::Ready(Error::cancelled());
        }
        loop {
            let limits = self.limits.iter().flatten().map(|limit| limit.at);
            let Some(next) = limits.chain(self.renewal.as_ref().map(|(at, _)| *at)).min() else {
                return Poll::Pending;
            };
            if self.timer.as_ref().is_none_or(|(at, _)| *at > next) {
                self.timer = Some((next, self.clock.sleep(next.saturating_sub(self.now()))));
            }
            if let Some((at, timer)) = &mut self.timer {
                std::task::ready!(timer.as_mut().poll(context));
                self.reached = *at;
            }
            self.timer = None;
            if let Err(error) = self.check() {
                return Poll::Ready(error);
            }
            let now = self.now();
            if let Some((at, renew)) = self.renewal.as_mut().filter(|(at, _)| *at <= now) {
                *at = now + RENEWAL_MS;
                renew();
            }
        }
    }

    fn now(&self) -> u64 {
        self.clock.now_ms().max(self.reached)
    }

    fn put(&mut self, bound: Bound, end_and_length: Option<(u64, u64)>) {
        if let Some(slot) = self.limits.get_mut(bound as usize) {
            *slot = end_and_length.map(|(at, length_ms)| Limit { bound, at, length_ms });
        }
    }

    fn exceeded(&self, Limit { bound, length_ms, .. }: &Limit) -> Error {
        let (class, code, what) = match bound {
            Bound::Timeout => (ErrorClass::Network, "ETIMEDOUT", "timed out after"),
            Bound::Idle => (ErrorClass::Network, "ETIMEDOUT", "hit its idle timeout: nothing arrived for"),
            Bound::FirstContent => (ErrorClass::Network, "ETIMEDOUT", "timed out: no content arrived within"),
            Bound::Deadline => (ErrorClass::Deadline, "EDEADLINE", "passed its deadline of"),
        };
        let subject = self.subject.as_ref().map_or_else(|| "the call".into(), |name| format!("`{name}`"));
        let mut error = Error::new(class, format!("{subject} {what} {length_ms} ms")).with_code(code);
        error.bound = Some(*bound);
        error
    }
}

/// The answer, or an error if it takes longer than `ms`. An answer that is ready costs no timer.
pub(super) async fn within<T>(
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

impl Run {
    /// The run's deadline, apart from any that a vendor sets.
    pub fn deadline(&self) -> Option<Deadline> {
        let length = self.plan.provider.deadline_ms.or(self.engine.catalog.defaults.provider.deadline_ms);
        self.deadline_from(self.record.started_at, length)
    }

    pub fn deadline_from(&self, start: u64, length: Option<Millis>) -> Option<Deadline> {
        let own = length.and_then(Millis::as_limit);
        let own = own.map(|length_ms| Deadline { at: start.saturating_add(length_ms), length_ms });
        own.into_iter().chain(self.lineage.deadline).min()
    }

    pub fn check_alive(&self) -> Result<(), Error> {
        Watch::new(self, self.deadline()).check()
    }

    pub async fn wait(&self, ms: u64) -> Result<(), Error> {
        if ms == 0 {
            return Ok(());
        }
        self.progress(super::ProgressStep::Waiting, None);
        let mut sleep = self.context.host.clock.sleep(ms);
        Watch::new(self, self.deadline()).bound(|context| sleep.as_mut().poll(context)).await
    }

    /// Awaits a host's answer. The outer error ends the run; the inner one is the host's, or its silence.
    pub async fn consult<T>(
        &self,
        answer: &mut Task<'_, Result<T, String>>,
    ) -> Result<Result<T, String>, Error> {
        let mut answer = std::pin::pin!(within(&*self.context.host.clock, HOST_PATIENCE_MS, answer));
        Watch::new(self, self.deadline()).bound(|context| answer.as_mut().poll(context)).await
    }
}
