//! The one attempt loop: reserve, call, settle, and on failure retry, switch or stop.

use super::line::{Closed, Line};
use super::lineup::Lineup;
use super::run::Run;
use super::spend::{Bill, Reservation};
use super::{Failure, Input, ProgressStep};
use crate::catalog::{Offering, ProviderSettings, ResolvedSettings};
use crate::chat::{Error, ErrorClass, Finish, Metering, Money, Usage};
use crate::govern::{Attempt, Demand};
use crate::host::Task;
use crate::select::{Decision, Failover, Reaction, Seat};
use crate::wire::stored;

/// What the loop calls a model for. An operation keeps its own output.
pub(super) trait Operation {
    /// Builds the request for one candidate. An error passes the candidate over, uncalled, unless the
    /// request itself is invalid.
    fn prepare(&mut self, run: &mut Run, seat: &Seat, provider: &ProviderSettings) -> Result<(), Error>;

    /// The most that the prepared call can use, or why that has no bound. None when child runs pay.
    fn demand(&self, offering: &Offering) -> Option<Result<Demand, String>>;

    fn call<'a>(&'a mut self, line: &'a mut Line<'_>) -> Task<'a, Result<(), Error>>;

    /// What the last call showed, however it ended.
    fn observed(&self) -> Observed;

    /// What the last call used, going by what was sent and seen.
    fn estimate(&self) -> Usage;

    /// Changes the request so that the same candidate may accept it, if `error` shows how.
    fn adapt(&mut self, _error: &Error) -> bool {
        false
    }

    /// Part of an answer has reached the caller, so no other may follow.
    fn is_committed(&self) -> bool {
        false
    }
}

#[derive(Default)]
pub(super) struct Observed {
    pub metering: Metering,
    pub finish: Option<Finish>,
    pub reported_model: Option<String>,
    pub saw_output: bool,
    pub is_fallback: bool,
}

impl Run {
    /// Calls candidates until one answers. A refusal is an answer.
    pub async fn drive(&mut self, lineup: &mut Lineup, operation: &mut dyn Operation) -> Result<(), Error> {
        let mut last_failure = None;
        loop {
            self.check_alive()?;
            let provider = self.plan.provider_at(&lineup.seat.offering().vendor, &self.engine.catalog);
            let prepared = operation.prepare(self, &lineup.seat, &provider);
            if let Err(unsuitable) = prepared.and_then(|()| self.check_stored_state(&provider)) {
                let is_invalid = unsuitable.class == ErrorClass::InvalidRequest && last_failure.is_none();
                if is_invalid || !self.pass_over(lineup, &unsuitable).await {
                    return Err(last_failure.map_or(unsuitable, |error| self.with_attempts(error)));
                }
                continue;
            }
            let error = loop {
                let Err(error) = self.attempt(lineup, &provider, operation).await else {
                    lineup.failover.reset_retries();
                    return Ok(());
                };
                if !(self.has_calls_left() && !operation.is_committed() && operation.adapt(&error)) {
                    break error;
                }
                self.announce_attempt(true, None);
            };
            let wait_ms = if operation.is_committed() { None } else { self.recover(lineup, &error).await };
            self.announce_attempt(wait_ms.is_some(), None);
            match wait_ms {
                Some(wait_ms) => self.wait(wait_ms).await?,
                None if self.context.cancellation.is_cancelled() => return Err(Error::cancelled()),
                None => return Err(self.with_attempts(error)),
            }
            last_failure = Some(error);
        }
    }

    /// A gateway's clients share its provider accounts, so one could read what another left there.
    fn check_stored_state(&self, provider: &ProviderSettings) -> Result<(), Error> {
        if !self.context.services.is_gateway || provider.share_stored_state == Some(true) {
            return Ok(());
        }
        let reference = match &self.request.input {
            Input::Chat { conversation, .. } => stored::in_conversation(conversation),
            Input::Proxied(client) | Input::Count(client) => stored::in_body(client.body()),
            Input::Kind { form, .. } => stored::in_body(form.fields()),
        };
        let Some(reference) = reference else { return Ok(()) };
        let message = format!(
            "{reference} refers to state in a provider account that the gateway's clients share: send the \
            content itself, or set `shareStoredState` on the vendor or route"
        );
        Err(Error::new(ErrorClass::VendorValidation, message).with_code("stored_state"))
    }

    pub fn has_calls_left(&self) -> bool {
        self.calls_left() > 0
    }

    pub fn calls_left(&self) -> u32 {
        self.plan.settings.max_calls.saturating_sub(self.calls)
    }

    /// Makes one call and records it. A failure is announced by the caller, who knows what follows.
    async fn attempt(
        &mut self,
        lineup: &Lineup,
        provider: &ProviderSettings,
        operation: &mut dyn Operation,
    ) -> Result<(), Error> {
        let offering = lineup.seat.offering();
        self.summary.model = Some(offering.model.clone());
        self.summary.vendor = Some(offering.vendor.name.clone());
        self.last_seated = Some(lineup.seat.candidate.clone());
        self.progress(ProgressStep::Calling, None);
        let mut attempt = Attempt {
            number: self.summary.attempts.len() as u32 + 1,
            model: offering.model.clone(),
            vendor: offering.vendor.name.clone(),
            api_name: offering.api_name.clone(),
            started_at: self.now(),
            cost_usd: Some(Money::ZERO),
            ..Attempt::default()
        };
        let mut explanation = None;
        let outcome = match Reservation::make(self, offering, operation).await {
            Err(denied) => Err(denied),
            Ok(reservation) => {
                self.engine.circuits.begin(offering, self.agent_id(), attempt.started_at);
                let calls_before = self.calls;
                let mut line = Line::new(self, lineup, provider, &reservation);
                let outcome = operation.call(&mut line).await;
                let Closed { may_be_billed, first_content_at, consumer_stalled } = line.close();
                // One that failed before it was sent counts too, so that no policy can retry for ever.
                self.calls = self.calls.max(calls_before + 1);
                let now = self.now();
                if !consumer_stalled {
                    let failure = outcome.as_ref().err().map(|error| error.class);
                    self.engine.circuits.end(offering, self.agent_id(), failure, now);
                }

                let observed = operation.observed();
                let bill = if may_be_billed {
                    Bill::of(self, offering, &observed, operation)
                } else {
                    Bill::NOTHING
                };
                let refusal = observed.finish.as_ref().and_then(|finish| finish.refusal.as_ref());
                explanation =
                    refusal.and_then(|refusal| Some(self.secrets.redact(refusal.explanation.as_ref()?)));
                attempt = Attempt {
                    duration_ms: now.saturating_sub(attempt.started_at),
                    first_content_ms: first_content_at.map(|at| at.saturating_sub(attempt.started_at)),
                    category: refusal.and_then(|refusal| refusal.category.clone()),
                    stop_reason: observed.finish.filter(|_| outcome.is_ok()).map(|finish| finish.reason),
                    reported_model: observed.reported_model,
                    usage: bill.usage,
                    cost_usd: bill.cost,
                    is_fallback: observed.is_fallback,
                    credit_redeemed: observed.metering.credit_redeemed,
                    ..attempt
                };
                reservation.settle(self, &bill).await;
                outcome
            }
        };
        let outcome = outcome.map_err(|error| self.secrets.redacted(error));
        attempt.error = outcome.clone().err();
        self.summary.attempts.push(attempt);
        if outcome.is_ok() {
            self.announce_attempt(false, explanation);
        }
        outcome
    }

    /// Decides what follows a failure and seats whoever is next. Returns the wait, or None to stop.
    async fn recover(&mut self, lineup: &mut Lineup, error: &Error) -> Option<u64> {
        let is_final =
            matches!(error.class, ErrorClass::Cancelled | ErrorClass::Deadline | ErrorClass::BudgetExceeded);
        if is_final || !self.has_calls_left() {
            return None;
        }
        let services = self.context.services.clone();
        let settings = self.failover_settings();
        let is_covered = Failover::covers(&settings, error.class);
        let reaction = Reaction::to(error.class);
        let mut next = None;
        if lineup.failover.may_switch(&settings) && (is_covered || services.failover_decision.is_some()) {
            next = self.next_seat(lineup, &settings, error, reaction).await;
        }

        let jitter = self.context.host.random.fraction();
        let wait_for = |decision| lineup.failover.wait_ms(decision, &settings, error, jitter);
        let retry_at = self.now().saturating_add(wait_for(Decision::Retry));
        let is_in_time = lineup.deadline(self).is_none_or(|deadline| retry_at < deadline.at);
        let proposed = match &next {
            _ if !is_covered => Decision::Stop,
            _ if is_in_time && lineup.failover.wants_retry(&settings, error, next.is_none()) => {
                Decision::Retry
            }
            Some(_) => Decision::Switch,
            None => Decision::Stop,
        };
        let failure = |decision| Failure {
            run: self.info(),
            attempt: self.summary.attempts.len() as u32,
            model: lineup.seat.offering().model.clone(),
            vendor: lineup.seat.offering().vendor.name.clone(),
            error: error.clone(),
            decision,
            delay_ms: wait_for(decision),
        };
        let decision = self.ask("failover.decide", services.failover_decision.as_ref(), || failure(proposed));
        let decision = decision.unwrap_or(proposed);
        let next = match decision {
            Decision::Stop => return None,
            Decision::Retry => None,
            Decision::Switch => Some(next?),
        };
        let wait = self.ask("failover.delay", services.failover_delay.as_ref(), || failure(decision));
        let wait_ms = wait.map_or_else(|| wait_for(decision), |wait| wait.0);
        lineup.failover.count(decision);
        if let Some(next) = next {
            lineup.roster.leave(&lineup.seat, reaction);
            lineup.take_seat(self, next);
        }
        Some(wait_ms)
    }

    /// Seats another candidate in place of one that cannot take the request. This is not a switch.
    async fn pass_over(&mut self, lineup: &mut Lineup, reason: &Error) -> bool {
        lineup.roster.pass_over(&lineup.seat);
        let is_first = self.summary.attempts.is_empty();
        let next = if is_first && !self.keeps_its_model() {
            self.first_seat(&mut lineup.roster).await
        } else {
            let settings = self.failover_settings();
            self.next_seat(lineup, &settings, reason, Reaction::DropCandidate).await
        };
        if is_first {
            self.summary.selection = Some(lineup.roster.report(self.record.configuration_id.as_deref()));
        }
        let Some(next) = next else { return false };
        let skipped = lineup.seat.offering();
        self.warn(format!("skipped {} at {}: {}", skipped.model, skipped.vendor.name, reason.message));
        lineup.failover.reset_retries();
        lineup.take_seat(self, next);
        true
    }

    fn failover_settings(&self) -> Box<ResolvedSettings> {
        let overrides =
            self.ask("failover.settings", self.context.services.failover_settings.as_ref(), || self.info());
        Box::new(overrides.unwrap_or_default().over(&self.plan.written).resolve(self.plan.facts))
    }

    /// The last error, with a list of the attempts when there were several.
    fn with_attempts(&self, mut error: Error) -> Error {
        if self.summary.attempts.len() > 1 {
            let describe = |attempt: &Attempt| {
                let stop_reason = attempt.stop_reason.as_ref().map(|reason| reason.as_str());
                let outcome = attempt.error.as_ref().map(|error| error.class.as_str()).or(stop_reason);
                format!("{}: {}", attempt.model, outcome.unwrap_or("answered"))
            };
            let attempts: Vec<_> = self.summary.attempts.iter().map(describe).collect();
            error.message += &format!(" (after {} attempts: {})", attempts.len(), attempts.join(", "));
        }
        error
    }
}
