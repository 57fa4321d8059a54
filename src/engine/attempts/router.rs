//! Decides where each attempt goes: to the same candidate, to its spare key, to the next one, or nowhere.

use std::borrow::Cow;

use super::connection::Destination;
use super::operation::{Call, Operation, Scheduled};
use crate::catalog::ResolvedSettings;
use crate::chat::{Error, ErrorClass};
use crate::engine::job::Job;
use crate::engine::run::Run;
use crate::engine::selection::{Selected, Selector};
use crate::engine::services::FailoverQuery;
use crate::host::Credential;
use crate::select::{
    CandidatePool, Decision, Failover, Health, Reaction, Selection, SelectionReport, Target,
};

pub struct Router<'a> {
    run: &'a Run,
    selector: Selector<'a>,
    pool: CandidatePool,
    /// Whose turn it is.
    current: Target,
    /// When its turn began, from which its vendor's deadline counts.
    current_since: u64,
    /// Its keys that have failed.
    tried_keys: Vec<Credential>,
    failover: Failover,
    /// How things stood when the latest hedge was sent.
    before_hedge: Option<Turn>,
    serves_client: bool,
    /// What in the request refers to state in a provider's account, where that matters.
    stored_reference: Option<String>,
    /// As of the first call.
    pub report: SelectionReport,
}

struct Turn {
    target: Target,
    since: u64,
    tried_keys: Vec<Credential>,
    failover: Failover,
}

impl<'a> Router<'a> {
    pub fn new(run: &'a Run, Selected { selector, pool, target, report }: Selected<'a>, job: &Job) -> Self {
        let is_gateway = run.context.services.is_gateway;
        let serves_client = is_gateway || job.is_for_client();
        Self {
            run,
            selector,
            pool,
            current: target,
            current_since: run.now(),
            tried_keys: Vec::new(),
            failover: Failover::new(serves_client),
            before_hedge: None,
            serves_client,
            stored_reference: if is_gateway { job.stored_reference() } else { None },
            report,
        }
    }

    pub fn current(&self) -> &Target {
        &self.current
    }

    /// Every selected candidate that has a key, in order.
    pub async fn all_targets(&mut self) -> Vec<Target> {
        let targets = self.pool.all(&self.selector.keyring()).await;
        self.selector.warn_of_skipped(&mut self.pool, None);
        self.report = self.selector.report(&self.pool);
        targets
    }

    /// Goes on with other candidates than those that selection chose. False if none of them has a key.
    pub async fn replace_candidates(&mut self, selection: Selection) -> bool {
        let mut pool = self.selector.pool_of(selection);
        let Some(target) = self.selector.first(&mut pool).await else {
            self.selector.warn_of_skipped(&mut pool, None);
            return false;
        };
        self.pool = pool;
        self.failover = Failover::new(self.serves_client);
        self.move_to(target);
        true
    }

    /// Makes it the turn of the target of an attempt that has ended. After a race, it may have been another's.
    pub fn return_to(&mut self, target: &Target) {
        self.current = target.clone();
    }

    pub fn start_afresh(&mut self) {
        self.pool.readmit_all();
        self.failover = Failover::new(self.serves_client);
        self.tried_keys.clear();
    }

    pub fn note_success(&mut self) {
        self.failover.reset_retries();
    }

    /// The first call of a question. Candidates that cannot take it are passed over, which is no switch.
    /// `is_fresh`: the run has made no attempt, so selection's own order still holds.
    pub async fn first<O: Operation>(
        &mut self,
        operation: &O,
        is_fresh: bool,
    ) -> Result<Scheduled<O::Call>, Error> {
        if self.run.plan.settings.hedge_after_ms.as_limit().is_some() {
            self.run.engine.state.hedges.count_call(self.route(), self.run.now());
        }
        loop {
            self.run.check_alive()?;
            let unsuitable = match self.schedule(operation, self.current.clone(), self.current_since) {
                Ok(scheduled) => return self.after_cooldown(scheduled),
                Err(invalid) if invalid.class == ErrorClass::InvalidRequest => return Err(invalid),
                Err(unsuitable) => unsuitable,
            };
            self.pool.pass_over(&self.current);
            let next = if is_fresh && !self.run.keeps_its_model() {
                self.selector.first(&mut self.pool).await
            } else {
                let settings = self.settings();
                let reaction = Reaction::DropCandidate;
                let order =
                    self.selector.successors(&mut self.pool, &self.current, &settings, &unsuitable, reaction);
                self.selector.first_of(&mut self.pool, &order).await
            };
            if is_fresh {
                self.report = self.selector.report(&self.pool);
            }
            let Some(next) = next else { return Err(unsuitable) };
            self.warn_of_unsuitable(&self.current, &unsuitable);
            self.failover.reset_retries();
            self.move_to(next);
        }
    }

    /// What follows the failure of the run's attempt `number`. None means that nothing does.
    pub async fn after_failure<O: Operation>(
        &mut self,
        operation: &O,
        error: &Error,
        number: u32,
    ) -> Option<Scheduled<O::Call>> {
        let is_final =
            matches!(error.class, ErrorClass::Cancelled | ErrorClass::Deadline | ErrorClass::BudgetExceeded);
        if is_final || !self.run.has_calls_left() {
            return None;
        }
        let settings = self.settings();
        let is_covered = Failover::covers(&settings, error);
        if is_covered && let Some(scheduled) = self.with_spare_key(operation, error).await {
            return Some(scheduled);
        }

        let next = self.next_candidate(operation, &settings, error).await;
        let jitter = self.run.context.host.random.fraction();
        let retry_at =
            self.run.now().saturating_add(self.failover.wait_ms(Decision::Retry, &settings, error, jitter));
        let deadline = Destination::deadline_of(self.run, &self.current, self.current_since);
        let can_retry = deadline.is_none_or(|deadline| retry_at < deadline.at)
            && self.failover.wants_retry(&settings, error, next.is_none());
        let proposed = match &next {
            _ if !is_covered => Decision::Stop,
            _ if can_retry => Decision::Retry,
            Some(_) => Decision::Switch,
            None => Decision::Stop,
        };

        let query = |decision| {
            self.query(error, number, decision, self.failover.wait_ms(decision, &settings, error, jitter))
        };
        let decision = self.decide(proposed, || query(proposed));
        let mut scheduled = match decision {
            Decision::Stop => return None,
            Decision::Retry => self.schedule(operation, self.current.clone(), self.current_since).ok()?,
            Decision::Switch => next?,
        };
        let hook = self.run.context.services.failover_delay.as_ref();
        let delay_ms = match self.run.reporter.ask("failover.delay", hook, || query(decision)) {
            Some(delay) => delay.0,
            None => self.failover.wait_ms(decision, &settings, error, jitter),
        };
        scheduled.delay_ms = scheduled.delay_ms.max(delay_ms);
        if decision == Decision::Switch {
            self.switch_to(&scheduled.destination.target, error);
        } else {
            self.failover.count(decision);
            self.failover.count_wait(error.retry_after_ms.unwrap_or(0));
        }
        Some(scheduled)
    }

    /// The candidate to call alongside attempt `number`, which has been silent for `silence_ms`.
    pub async fn rival<O: Operation>(
        &mut self,
        operation: &O,
        silence_ms: u64,
        number: u32,
    ) -> Option<Scheduled<O::Call>> {
        let silence = Error::new(ErrorClass::Network, format!("nothing arrived for {silence_ms} ms"))
            .with_code("silent");
        let rival = self.alongside(operation, &silence, number).await?;
        let silent = self.current.offering();
        let called = rival.destination.target.offering();
        self.run.reporter.warn(&format!(
            "{} at {} was silent for {silence_ms} ms, so {} at {} was called too",
            silent.model, silent.vendor.name, called.model, called.vendor.name
        ));
        self.switch_to(&rival.destination.target, &silence);
        Some(rival)
    }

    /// The candidate to call alongside attempt `number`, which has given no content in `waited_ms`. A run can
    /// do without a hedge, so one goes only to a candidate that is in good health.
    pub async fn hedge<O: Operation>(
        &mut self,
        operation: &O,
        waited_ms: u64,
        number: u32,
    ) -> Option<Scheduled<O::Call>> {
        let slowness = Error::new(ErrorClass::Network, format!("no content arrived within {waited_ms} ms"))
            .with_code("slow");
        let hedge = self.alongside(operation, &slowness, number).await?;
        let share = self.run.plan.settings.max_hedge_share.0;
        if self.selector.health(&hedge.destination.target) != Health::Ready
            || !self.run.engine.state.hedges.try_hedge(self.route(), share, self.run.now())
        {
            return None;
        }
        self.before_hedge = Some(Turn {
            target: self.current.clone(),
            since: self.current_since,
            tried_keys: self.tried_keys.clone(),
            failover: self.failover,
        });
        self.switch_to(&hedge.destination.target, &slowness);
        Some(Scheduled { is_hedge: true, ..hedge })
    }

    /// Gives the turn back to the call that was hedged, with the allowances that it had.
    pub fn abandon_hedge(&mut self) {
        if let Some(Turn { target, since, tried_keys, failover }) = self.before_hedge.take() {
            self.current = target;
            self.current_since = since;
            self.tried_keys = tried_keys;
            self.failover = failover;
        }
    }

    /// The next candidate, if the run may switch to it because of `delay` while attempt `number` goes on.
    async fn alongside<O: Operation>(
        &mut self,
        operation: &O,
        delay: &Error,
        number: u32,
    ) -> Option<Scheduled<O::Call>> {
        let settings = self.settings();
        if !self.run.has_calls_left() || !Failover::covers(&settings, delay) {
            return None;
        }
        let next = self.next_candidate(operation, &settings, delay).await?;
        let decision = self.decide(Decision::Switch, || self.query(delay, number, Decision::Switch, 0));
        (decision == Decision::Switch).then_some(next)
    }

    /// Whose allowance of hedges the run draws on.
    fn route(&self) -> &str {
        self.run.reporter.info.prompt.as_deref().unwrap_or_default()
    }

    /// The best candidate that can take over. Its request is built now, because one that cannot carry the
    /// request must not cost the current candidate its retries.
    async fn next_candidate<O: Operation>(
        &mut self,
        operation: &O,
        settings: &ResolvedSettings,
        error: &Error,
    ) -> Option<Scheduled<O::Call>> {
        // A host's own decision may switch where the settings would not.
        let may_be_wanted =
            Failover::covers(settings, error) || self.run.context.services.failover_decision.is_some();
        if !may_be_wanted || !self.failover.may_switch(settings) {
            return None;
        }
        let order =
            self.selector.successors(&mut self.pool, &self.current, settings, error, Reaction::to(error));
        loop {
            let target = self.selector.first_of(&mut self.pool, &order).await?;
            match self.schedule(operation, target.clone(), self.run.now()) {
                Ok(scheduled) => return self.after_cooldown(scheduled).ok(),
                Err(unsuitable) => {
                    self.pool.pass_over(&target);
                    self.warn_of_unsuitable(&target, &unsuitable);
                }
            }
        }
    }

    /// The same model with another key is the better answer than another model, so it is no switch.
    async fn with_spare_key<O: Operation>(
        &mut self,
        operation: &O,
        error: &Error,
    ) -> Option<Scheduled<O::Call>> {
        if !matches!(error.class, ErrorClass::Authentication | ErrorClass::NoCredit | ErrorClass::RateLimit) {
            return None;
        }
        let health = |target: &Target| self.selector.health(target);
        let spare =
            self.current.with_spare_key(&self.selector.keyring(), &mut self.tried_keys, &health).await?;
        self.current = spare.clone();
        self.schedule(operation, spare, self.current_since).ok()
    }

    fn schedule<O: Operation>(
        &self,
        operation: &O,
        target: Target,
        since: u64,
    ) -> Result<Scheduled<O::Call>, Error> {
        let destination = Destination::new(self.run, target, since);
        let call = operation.prepare(&destination)?;
        self.check_stored_state(&destination)?;
        let ResolvedSettings { race_after_ms: race_after, hedge_after_ms: hedge_after, .. } =
            self.run.plan.settings;
        let race_after = if call.is_streamed() { race_after.streamed } else { race_after.whole };
        let has_others = self.pool.has_others(&destination.target);
        Ok(Scheduled {
            call,
            destination,
            delay_ms: 0,
            race_after_ms: race_after.as_limit().filter(|_| has_others),
            hedge_after_ms: hedge_after.as_limit().filter(|_| has_others),
            is_hedge: false,
        })
    }

    /// Delays a call until its provider will take it, or fails if that is too long to wait.
    fn after_cooldown<C>(&self, mut scheduled: Scheduled<C>) -> Result<Scheduled<C>, Error> {
        let Destination { target, deadline, .. } = &scheduled.destination;
        let Health::RateLimited { wait_ms } = self.selector.health(target) else { return Ok(scheduled) };
        let is_in_time = deadline.is_none_or(|deadline| self.run.now().saturating_add(wait_ms) < deadline.at);
        if is_in_time && self.failover.can_wait(wait_ms) {
            scheduled.delay_ms = wait_ms;
            return Ok(scheduled);
        }
        let offering = target.offering();
        let message = format!(
            "{} at {} asked not to be called for another {} s, and no other candidate is left",
            offering.model,
            offering.vendor.name,
            wait_ms.div_ceil(1000)
        );
        let mut error = Error::new(ErrorClass::RateLimit, message).with_code("rate_limited");
        error.retry_after_ms = Some(wait_ms);
        Err(error)
    }

    /// A gateway's clients share its provider accounts, so one could read what another left there.
    fn check_stored_state(&self, destination: &Destination) -> Result<(), Error> {
        match &self.stored_reference {
            Some(reference) if destination.provider.share_stored_state != Some(true) => {
                let message = format!(
                    "{reference} refers to state in a provider account that the gateway's clients share: send the \
                    content itself, or set `shareStoredState` on the vendor or route"
                );
                Err(Error::new(ErrorClass::VendorValidation, message).with_code("stored_state"))
            }
            _ => Ok(()),
        }
    }

    fn switch_to(&mut self, next: &Target, error: &Error) {
        self.pool.leave(&self.current, Reaction::to(error));
        self.failover.count(Decision::Switch);
        self.move_to(next.clone());
    }

    fn move_to(&mut self, target: Target) {
        self.current = target;
        self.current_since = self.run.now();
        self.tried_keys.clear();
    }

    /// The run's settings, under any that the host gives for failover.
    fn settings(&self) -> Cow<'a, ResolvedSettings> {
        let run = self.run;
        match run
            .reporter
            .ask("failover.settings", run.context.services.failover_settings.as_ref(), || run.info())
        {
            Some(overrides) => Cow::Owned(run.plan.settings_under(overrides)),
            None => Cow::Borrowed(&run.plan.settings),
        }
    }

    fn decide(&self, proposed: Decision, query: impl FnOnce() -> FailoverQuery) -> Decision {
        let hook = self.run.context.services.failover_decision.as_ref();
        self.run.reporter.ask("failover.decide", hook, query).unwrap_or(proposed)
    }

    fn query(&self, error: &Error, attempt: u32, decision: Decision, delay_ms: u64) -> FailoverQuery {
        let offering = self.current.offering();
        FailoverQuery {
            run: self.run.info(),
            attempt,
            model: offering.model.clone(),
            vendor: offering.vendor.name.clone(),
            error: error.clone(),
            decision,
            delay_ms,
        }
    }

    fn warn_of_unsuitable(&self, target: &Target, reason: &Error) {
        let offering = target.offering();
        self.run
            .reporter
            .warn(&format!("skipped {} at {}: {}", offering.model, offering.vendor.name, reason.message));
    }
}
