//! The refusal chain. Only a refusal advances it, and only where fallbacks are configured.

use std::collections::VecDeque;
use std::rc::Rc;

use super::call::ChatOperation;
use crate::catalog::{Offering, SelectionStrategy};
use crate::chat::{Error, ErrorClass, Refusal};
use crate::engine::attempts::Operation;
use crate::engine::lineup::Lineup;
use crate::engine::run::Run;
use crate::govern::{CREDIT_LIFETIME_MS, SignalKind, fallback_chain};
use crate::json::{Json, Text};
use crate::select::{Candidate, Roster, Seat, Selection};
use crate::wire::Credit;

/// What one hop of a chain passes to the next.
pub(super) struct Handover {
    has_chain: bool,
    pub is_fallback: bool,
    /// A fallback credit token, with who issued it and when.
    token: Option<(Text, Seat, u64)>,
    /// The refused answer that came with the token.
    continuable: Option<Json>,
    /// The offering that the latest request's body was first written for. A credit needs that same body.
    written_for: Option<Rc<Offering>>,
}

impl Handover {
    pub fn new(run: &Run) -> Self {
        let is_configured = !run.plan.settings.refusal_fallbacks.is_empty();
        let has_chain = is_configured && !run.is_pinned() && run.lineage.arm.is_none();
        Self { has_chain, is_fallback: false, token: None, continuable: None, written_for: None }
    }

    /// The token was rejected, so the request is now its own model's.
    pub fn forget_token(&mut self) {
        (self.token, self.written_for) = (None, None);
    }

    /// A token goes only to the vendor and credential that it came from, while it is fresh.
    pub fn credit_at(&mut self, seat: &Seat, now_ms: u64) -> Credit {
        match &self.token {
            Some((token, issuer, issued_at))
                if now_ms < issued_at + CREDIT_LIFETIME_MS
                    && issuer.offering().vendor.name == seat.offering().vendor.name
                    && issuer.credential == seat.credential =>
            {
                let refused = self.written_for.get_or_insert_with(|| issuer.offering().clone()).clone();
                Credit::redeem(token.clone(), refused, self.continuable.as_ref())
            }
            _ if self.has_chain => {
                self.written_for = None;
                Credit::Ask
            }
            _ => Credit::Off,
        }
    }
}

/// The models still to be asked; worked out at the first refusal.
#[derive(Default)]
pub(super) struct Chain(Option<VecDeque<Vec<Candidate>>>);

impl Chain {
    /// Asks until a model answers, the chain runs out, or a hop fails.
    pub async fn ask(
        &mut self,
        run: &mut Run,
        lineup: &mut Lineup,
        operation: &mut ChatOperation<'_, '_>,
    ) -> Result<(), Error> {
        loop {
            run.drive(lineup, operation).await?;
            operation.handover.token = None;
            let observed = operation.observed();
            let refusal = observed.finish.and_then(|finish| finish.refusal);
            let steps = &observed.metering.iterations;
            let mut declined: Vec<_> = steps.iter().filter_map(|step| step.refused.clone()).collect();
            // The last step to decline is the reply's own refusal, which is counted below.
            declined.pop_if(|_| refusal.is_some());
            declined.into_iter().for_each(|category| count_refusal(run, category));

            let was_served = run.summary.served_by_fallback;
            run.summary.refused = refusal.is_some();
            run.summary.served_by_fallback = observed.is_fallback && refusal.is_none();
            let providers_choice =
                steps.iter().rfind(|step| step.is_fallback).and_then(|step| step.model.clone());
            run.result.served_model = providers_choice.or_else(|| run.summary.model.clone());
            run.result.refusal = refusal.clone().map(|refusal| Refusal {
                explanation: refusal.explanation.as_deref().map(|text| run.secrets.redact(text)),
                fallback_credit_token: None,
                continuable: None,
                ..refusal
            });
            let Some(refusal) = refusal else {
                if observed.is_fallback && !was_served {
                    run.signal(SignalKind::FallbackServed, None);
                }
                return Ok(());
            };
            count_refusal(run, refusal.category);

            if !operation.handover.has_chain || operation.is_committed() || !run.has_calls_left() {
                return Ok(());
            }
            let Some(hop) = self.next_hop(run, &lineup.seat).await? else { return Ok(()) };
            operation.handover.is_fallback = true;
            operation.handover.token =
                refusal.fallback_credit_token.map(|token| (token, lineup.seat.clone(), run.now()));
            operation.handover.continuable = refusal.continuable;
            *lineup = hop;
        }
    }

    /// A lineup of the next model that has a key, and of that model alone.
    async fn next_hop(&mut self, run: &mut Run, refused: &Seat) -> Result<Option<Lineup>, Error> {
        let chain = self.0.get_or_insert_with(|| {
            let route = run.request.model.as_deref().or(run.record.prompt.as_deref());
            fallback_chain(&run.query(None), route, refused.offering()).into()
        });
        while let Some(mut candidates) = chain.pop_front() {
            candidates.iter_mut().for_each(|candidate| carry_over(&refused.candidate, candidate));
            let selection =
                Selection { strategy: SelectionStrategy::Specific, candidates, reserves: Vec::new() };
            let mut roster = Roster::new(selection);
            let seat = run.first_seat(&mut roster).await;
            run.check_alive()?;
            run.warn_of_keyless(&mut roster);
            if seat.is_some() {
                return run.seated(roster, seat).map(Some);
            }
        }
        Ok(None)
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

fn count_refusal(run: &mut Run, category: Option<String>) {
    let categories = &mut run.summary.refusal_categories;
    if let Some(new) = category.clone().filter(|category| !categories.contains(category)) {
        categories.push(new);
    }
    run.signal(SignalKind::Refusal, category);
}

/// Why a refused run has no value.
pub(super) fn as_error(run: &Run) -> Error {
    let refusal = run.result.refusal.clone().unwrap_or_default();
    let mut message = format!("{} refused", run.summary.model.as_deref().unwrap_or("the model"));
    if let Some(category) = &refusal.category {
        message += &format!(" ({category})");
    }
    let mut error = Error::new(ErrorClass::Refusal, message);
    error.code = refusal.category;
    error
}
