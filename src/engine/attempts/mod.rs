//! The fourth stage, and the one attempt loop. Every call to a provider goes through it.
//!
//! `router` decides where each attempt goes, `race` runs those under way, `attempt` accounts for one, and
//! `connection` bounds its waits. What is sent and how the reply is read is the caller's [`Operation`].

mod attempt;
mod connection;
mod operation;
mod race;
mod router;
mod unreported;

use std::rc::Rc;

use attempt::Attempted;
pub use connection::{Connection, Destination, check_reply_size};
use operation::Scheduled;
pub use operation::{Call, Operation};
use race::{Event, Race};
use router::Router;
pub use unreported::RequestNotes;

use super::job::Job;
use super::run::Run;
use super::selection::Selected;
use crate::catalog::Offering;
use crate::chat::Error;
use crate::govern::Attempt;
use crate::select::{Selection, SelectionReport, Target};

/// What came of putting one question to the candidates.
pub enum Called<Output> {
    Answered(Output),
    /// With what the last call gave before it failed, if one was made.
    Failed(Error, Option<Output>),
}

/// What the loop leaves for the record.
#[derive(Default)]
pub struct Calls {
    pub selection: Option<SelectionReport>,
    /// What selection chose, before any failover or fallback.
    pub first_choice: Option<Rc<Offering>>,
    /// In the order in which they ended, but that the winner of a race comes after its losers.
    pub attempts: Vec<Attempt>,
}

/// It lasts for the whole run, so that a rerun goes on from the candidate that answered last.
pub struct AttemptLoop<'a> {
    run: &'a Run,
    router: Router<'a>,
    first_choice: Rc<Offering>,
    attempts: Vec<Attempt>,
}

impl<'a> AttemptLoop<'a> {
    pub fn new(run: &'a Run, selected: Selected<'a>, job: &Job) -> Self {
        let first_choice = selected.target.offering().clone();
        Self { run, router: Router::new(run, selected, job), first_choice, attempts: Vec::new() }
    }

    pub fn first_choice(&self) -> &Rc<Offering> {
        &self.first_choice
    }

    /// The target that answered last, or else the one that selection chose.
    pub fn current(&self) -> &Target {
        self.router.current()
    }

    /// Every selected candidate that has a key, in order.
    pub async fn all_targets(&mut self) -> Vec<Target> {
        self.router.all_targets().await
    }

    /// Goes on with other candidates than those that selection chose. False if none of them has a key.
    pub async fn replace_candidates(&mut self, selection: Selection) -> bool {
        self.router.replace_candidates(selection).await
    }

    pub fn ended(&self) -> &[Attempt] {
        &self.attempts
    }

    /// Begins another step of a tool loop. It stays with the candidate that answered, whose prompt cache is
    /// warm, but may fail over to any other, with all of its allowances.
    pub fn start_afresh(&mut self) {
        self.run.begin_step();
        self.router.start_afresh();
    }

    pub fn finish(self) -> Calls {
        Calls {
            selection: Some(self.router.report),
            first_choice: Some(self.first_choice),
            attempts: self.attempts,
        }
    }

    /// Calls candidates until one answers. A refusal is an answer.
    pub async fn call<O: Operation>(&mut self, operation: &O) -> Called<O::Output> {
        let mut race = Race::new(self.run);
        // The other steps and the large values are boxed, since every open stream holds room for the largest.
        match Box::pin(self.router.first(operation, self.attempts.is_empty())).await {
            Ok(first) => race.start(first),
            Err(error) => return Called::Failed(error, None),
        }
        let mut last_output = None;
        let mut last_error = None;
        while let Some(event) = race.next().await {
            let ended = match event {
                Event::Ended(ended) => ended,
                Event::Silent(silence_ms) => {
                    if let Some(rival) =
                        Box::pin(self.router.rival(operation, silence_ms, self.next_number())).await
                    {
                        race.start(rival);
                    }
                    continue;
                }
                Event::Slow(waited_ms) => {
                    if let Some(hedge) =
                        Box::pin(self.router.hedge(operation, waited_ms, self.next_number())).await
                    {
                        race.start(hedge);
                    }
                    continue;
                }
                Event::Interrupted(error) => {
                    last_error = Some(error);
                    continue;
                }
            };
            if ended.is_superseded {
                self.record(ended.attempted, !race.is_empty());
                continue;
            }
            self.router.return_to(&ended.scheduled.destination.target);
            let Some(error) = ended.attempted.attempt.error.clone() else {
                self.record_losers(&mut race).await;
                self.router.note_success();
                self.record(ended.attempted, false);
                return Called::Answered(operation.finish(ended.scheduled.call, true));
            };
            if ended.scheduled.call.is_committed() {
                self.record_losers(&mut race).await;
            }
            let (output, next) =
                Box::pin(self.recover(operation, ended.scheduled, &error, race.has_contender())).await;
            if let Some(next) = next {
                race.start(next);
            }
            self.record(ended.attempted, !race.is_empty());
            last_output = output.map(Box::new).or(last_output);
            last_error = Some(self.with_attempts(error));
        }
        let error = self.run.context.cancellation.reason().cloned().or(last_error);
        Called::Failed(error.unwrap_or_else(Error::cancelled), last_output.map(|output| *output))
    }

    /// What a failed call gave, unless it is to be sent again, and the call that follows it.
    async fn recover<O: Operation>(
        &mut self,
        operation: &O,
        mut failed: Scheduled<O::Call>,
        error: &Error,
        has_contender: bool,
    ) -> (Option<O::Output>, Option<Scheduled<O::Call>>) {
        if failed.call.is_committed() {
            return (Some(operation.finish(failed.call, false)), None);
        }
        if self.run.has_calls_left() && failed.call.adapt(error) {
            return (None, Some(Scheduled { delay_ms: 0, ..failed }));
        }
        let output = operation.finish(failed.call, false);
        // Retries of a hedge would be extra calls that its cap does not count.
        if failed.is_hedge && has_contender {
            self.router.abandon_hedge();
            return (Some(output), None);
        }
        (Some(output), self.router.after_failure(operation, error, self.next_number()).await)
    }

    /// Waits for the attempts that the winner has stopped.
    async fn record_losers<'r, C: Call + 'r>(&mut self, race: &mut Race<'r, C>) {
        while let Some(event) = race.next().await {
            if let Event::Ended(loser) = event {
                self.record(loser.attempted, true);
            }
        }
    }

    fn next_number(&self) -> u32 {
        self.attempts.len() as u32 + 1
    }

    fn record(&mut self, Attempted { attempt, explanation }: Attempted, will_retry: bool) {
        let attempt = Attempt { number: self.next_number(), will_retry, ..attempt };
        let explanation = if attempt.error.is_none() { explanation } else { None };
        self.run.reporter.attempt_ended(&attempt, explanation);
        self.attempts.push(attempt);
    }

    /// The error, with a list of the attempts when there were several.
    fn with_attempts(&self, mut error: Error) -> Error {
        if self.attempts.len() > 1 {
            let describe = |attempt: &Attempt| {
                let stop_reason = attempt.stop_reason.as_ref().map(|reason| reason.as_str());
                let outcome = attempt.error.as_ref().map(|error| error.class.as_str()).or(stop_reason);
                format!("{}: {}", attempt.model, outcome.unwrap_or("answered"))
            };
            let attempts: Vec<_> = self.attempts.iter().map(describe).collect();
            error.message += &format!(" (after {} attempts: {})", attempts.len(), attempts.join(", "));
        }
        error
    }
}
