//! The refusal chain. Only a refusal advances it, and only where fallbacks are configured.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::credit::{CreditToken, Hop};
use crate::catalog::{Offering, SelectionStrategy};
use crate::chat::{Error, ErrorClass, Refusal};
use crate::engine::answer::Refusals;
use crate::engine::attempts::AttemptLoop;
use crate::engine::billing::Observed;
use crate::engine::run::Run;
use crate::engine::selection;
use crate::govern::{SignalKind, fallback_chain};
use crate::select::{Candidate, Selection, Target};

pub(super) struct RefusalChain<'a> {
    run: &'a Run,
    hop: Hop,
    /// Each model still to be asked, as its candidates. Worked out at the first refusal.
    remaining: Option<VecDeque<Vec<Candidate>>>,
}

impl<'a> RefusalChain<'a> {
    pub fn new(run: &'a Run) -> Self {
        let has_chain =
            !run.plan.settings.refusal_fallbacks.is_empty() && !run.is_pinned() && run.lineage.arm.is_none();
        Self { run, hop: Hop { has_chain, ..Hop::default() }, remaining: None }
    }

    pub fn hop(&self) -> &Hop {
        &self.hop
    }

    /// A model has answered, so a rerun is another request than the one that the credit was for.
    pub fn spend_credit(&mut self) {
        self.hop.token = None;
    }

    /// Turns the attempt loop to the next model that has a key. False if there is none.
    /// `redeemed_for`: the refused call itself redeemed a credit, with a body written for this offering.
    pub async fn advance(
        &mut self,
        attempts: &mut AttemptLoop<'_>,
        refusal: Refusal,
        redeemed_for: Option<Rc<Offering>>,
    ) -> Result<bool, Error> {
        let run = self.run;
        if !self.hop.has_chain || !run.has_calls_left() {
            return Ok(false);
        }
        let refused = attempts.current().clone();
        let remaining = self.remaining.get_or_insert_with(|| {
            let route = run.request.model.as_deref().or(run.reporter.info.prompt.as_deref());
            fallback_chain(&selection::query(run), route, refused.offering()).into()
        });
        while let Some(mut candidates) = remaining.pop_front() {
            for candidate in &mut candidates {
                carry_over(&refused.candidate, candidate);
            }
            let selection =
                Selection { strategy: SelectionStrategy::Specific, candidates, reserves: Vec::new() };
            let has_key = attempts.replace_candidates(selection).await;
            run.check_alive()?;
            if has_key {
                self.hop.is_fallback = true;
                self.hop.token = refusal.fallback_credit_token.map(|value| CreditToken {
                    value,
                    issued_at: run.now(),
                    continuable: refusal.continuable,
                    written_for: redeemed_for.unwrap_or_else(|| refused.offering().clone()),
                    issuer: refused,
                    was_rejected: Cell::new(false),
                });
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The refused call's parameters carry over, and so do its keys, as a credit is good only with the same one.
fn carry_over(refused: &Candidate, next: &mut Candidate) {
    let Some(refused) = &refused.binding else { return };
    let own = Rc::make_mut(next.binding.get_or_insert_default());
    let mut parameters = refused.model_parameters.clone();
    parameters.fill_from(&own.model_parameters);
    own.model_parameters = parameters;
    if own.credentials.is_empty() {
        own.credentials.clone_from(&refused.credentials);
    }
}

/// The run's refusals with one more response counted, and signalled to the host. A provider that falls back
/// by itself can report several refusals in one response.
pub(super) fn tally(run: &Run, so_far: Refusals, target: &Target, observed: &Observed) -> Refusals {
    let model = &target.offering().model;
    let refusal = observed.finish.as_ref().and_then(|finish| finish.refusal.as_ref());
    let steps = &observed.metering.iterations;
    let mut met: Vec<_> = steps.iter().filter_map(|step| step.refused.clone()).collect();
    if let Some(refusal) = refusal {
        // The last step to decline is the response's own refusal.
        met.pop();
        met.push(refusal.category.clone());
    }
    let mut categories = so_far.categories;
    for category in met {
        if let Some(category) = &category
            && !categories.contains(category)
        {
            categories.push(category.clone());
        }
        run.reporter.signal(SignalKind::Refusal, model, category);
    }
    let served_by_fallback = observed.is_fallback && refusal.is_none();
    if served_by_fallback && !so_far.served_by_fallback {
        run.reporter.signal(SignalKind::FallbackServed, model, None);
    }
    let providers_choice = steps.iter().rfind(|step| step.is_fallback).and_then(|step| step.model.clone());
    Refusals {
        last: refusal.map(|refusal| Refusal {
            explanation: refusal.explanation.as_deref().map(|text| run.reporter.secrets.redact(text)),
            fallback_credit_token: None,
            continuable: None,
            ..refusal.clone()
        }),
        categories,
        served_model: providers_choice.or_else(|| Some(model.clone())),
        served_by_fallback,
    }
}

/// Why a refused run has no value.
pub(super) fn as_error(model: &str, refusal: &Refusal) -> Error {
    match &refusal.category {
        Some(category) => {
            Error::new(ErrorClass::Refusal, format!("{model} refused ({category})")).with_code(category)
        }
        None => Error::new(ErrorClass::Refusal, format!("{model} refused")),
    }
}
