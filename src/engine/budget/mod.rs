//! An attempt's money: reserved before the call, kept and extended while it runs, and settled once.
//!
//! A strict budget reserves the worst case, in one hold. Any other reserves an estimate with a first stretch
//! of output, and then a further hold for each stretch. So a ledger needs no way to change a hold.

mod holds;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use self::holds::{Denial, Holds, denied};
use super::billing::{Bill, price_at};
use super::run::Run;
use crate::catalog::{Budget, Offering, Price};
use crate::chat::{Error, Money, Terms};
use crate::govern::{
    Allowance, Charge, Demand, Estimate, Hold, LEASE_MS, OutputMeter, is_premium, likely_cost,
};
use crate::host::{Cancellation, Task};

/// What a budget multiplies the base rates by when a provider, unasked, serves a call at a premium tier that
/// has no known rate. Most such tiers cost less.
const UNKNOWN_PREMIUM: u128 = 3;

/// How long a call waits for other calls' reservations to end, and the pauses between its tries.
const ADMISSION_WAIT_MS: u64 = 5000;
const FIRST_PAUSE_MS: u64 = 100;
const LONGEST_PAUSE_MS: u64 = 1000;
/// What a call that has waited in vain is told.
const RETRY_AFTER_MS: u64 = 2000;
const RENEWAL_MS: u64 = LEASE_MS / 3;
/// How often a silent call's hidden output is counted, and how soon a refused stretch is asked for again.
const TICK_MS: u64 = 2000;

/// Whether a strict budget pays for the run.
pub fn is_strict(run: &Run) -> bool {
    budgets_of(run).flatten().any(|budget| budget.strict)
}

/// The client's and the route's, each once. An error is a name that no budget has.
fn budgets_of(run: &Run) -> impl Iterator<Item = Result<&Rc<Budget>, String>> {
    let stored = &run.request.details.stored_budgets;
    let agents = run.request.details.agent_budget.as_ref();
    let routes = run.plan.settings.budget.as_ref().filter(move |name| Some(*name) != agents);
    let names =
        agents.into_iter().chain(routes).filter(|name| stored.iter().all(|budget| budget.name != **name));
    stored.iter().map(Ok).chain(names.map(|name| run.engine.budget_named(name)))
}

pub struct Reservation<'r> {
    run: &'r Run,
    /// The run's id and the call's number, which begin the id of each hold.
    id: String,
    model: &'r str,
    budgets: Vec<&'r Rc<Budget>>,
    price: Rc<Price>,
    estimate: Estimate,
    /// The money and tokens that a strict budget reserves.
    worst_case: Option<(Money, u64)>,
    holds: Holds<'r>,
    /// How often the ledger has been asked. Each try has a new id, so that none is taken for a repeat.
    tries: Cell<u32>,
    first_hold_id: RefCell<Option<String>>,
    allowance: Cell<Allowance>,
    /// Why the call ends when its allowance is used up, unless it is granted more before then.
    denial: RefCell<Option<Error>>,
}

impl<'r> Reservation<'r> {
    /// For the run's call `number`. `cancellation` is the attempt's.
    pub async fn make(
        run: &'r Run,
        number: u32,
        offering: &'r Offering,
        demand: Demand,
        cancellation: &Cancellation,
    ) -> Result<Box<Self>, Error> {
        let reservation = Box::new(Self::new(run, number, offering, demand)?);
        let admitted = {
            let mut admitting = pin!(reservation.admit());
            run.timeouts(cancellation, run.deadline()).bound(|context| admitting.as_mut().poll(context)).await
        };
        match admitted.flatten() {
            Ok(()) => Ok(reservation),
            Err(error) => {
                reservation.settle(&Bill::NOTHING, cancellation).await;
                Err(error)
            }
        }
    }

    /// Runs `call`, and keeps its holds alive and ahead of `output`. Ends it when they cannot be.
    pub async fn cover(
        &self,
        mut call: Task<'_, Result<(), Error>>,
        output: &Cell<OutputMeter>,
    ) -> Result<(), Error> {
        let mut upkeep = pin!(self.keep_up(output));
        poll_fn(|context| {
            if let Poll::Ready(outcome) = call.as_mut().poll(context) {
                return Poll::Ready(outcome);
            }
            // It never ends. It shares this task, so it sees each chunk that the call has just read.
            let _ = upkeep.as_mut().poll(context);
            match &*self.denial.borrow() {
                Some(error) if self.needs(output, Allowance::is_used_up) => Poll::Ready(Err(error.clone())),
                _ => Poll::Pending,
            }
        })
        .await
    }

    pub async fn settle(self, bill: &Bill, cancellation: &Cancellation) {
        let usage = bill.usage.unwrap_or_default();
        let cost = bill.cost.or_else(|| likely_cost(&usage, &self.price, &bill.terms)).or_else(|| {
            let base = likely_cost(&usage, &self.price, &Terms::default())?;
            is_premium(&bill.terms).then(|| Money(base.0.saturating_mul(UNKNOWN_PREMIUM)))
        });
        let settling = self.holds.settle(|held| Charge {
            amount_usd: cost.unwrap_or(held),
            tokens: usage.total_tokens(),
            estimated: usage.estimated || bill.cost.is_none(),
        });
        cancellation.or_cancelled(settling).await;
    }

    fn new(run: &'r Run, number: u32, offering: &'r Offering, demand: Demand) -> Result<Self, Error> {
        let unbounded = |why| denied("unbounded_cost", format!("a budget cannot cover this call: {why}"));
        let terms = demand.estimate.as_ref().ok().map(|estimate| estimate.terms.clone());
        let unpriced = || {
            let advice = match &terms {
                Some(terms) if is_premium(terms) => {
                    let named = [&terms.service_tier, &terms.inference_geo].into_iter().flatten();
                    let named = named.map(|name| format!("`{name:.40}`")).collect::<Vec<_>>().join(" and ");
                    format!("give it a `price` whose `serviceTiers` or `inferenceGeos` has {named}")
                }
                _ => "give it a `price`, or set `defaultPricing`".into(),
            };
            let model = &offering.model;
            denied(
                "unpriced_model",
                format!("a budget cannot cover {model}, whose price is unknown: {advice}"),
            )
        };
        let budgets =
            budgets_of(run).collect::<Result<Vec<_>, _>>().map_err(|why| denied("unknown_budget", why))?;
        let estimate = demand.estimate.map_err(unbounded)?;
        let worst_case = budgets.iter().any(|budget| budget.strict).then_some(demand.worst_case);
        let worst_case = worst_case.transpose().map_err(unbounded)?;
        let price = price_at(run, offering, None).ok_or_else(unpriced)?;
        let worst_case = match worst_case {
            Some(worst) => Some((worst.cost(&price).ok_or_else(unpriced)?, worst.usage.tokens_used())),
            None => None,
        };
        let all_are_strict = budgets.iter().all(|budget| budget.strict);
        let allowance = Allowance::new(if all_are_strict { Some(0) } else { estimate.output_limit });
        // A card that prices the first stretch prices every other.
        estimate.cost(&price, allowance.next_stretch(0)).ok_or_else(unpriced)?;
        Ok(Self {
            run,
            id: format!("{}-{number}", run.id()),
            model: &offering.model,
            budgets,
            price,
            estimate,
            worst_case,
            holds: Holds::new(run),
            tries: Cell::new(0),
            first_hold_id: RefCell::new(None),
            allowance: Cell::new(allowance),
            denial: RefCell::new(None),
        })
    }

    /// Waits while other calls are in the way, and asks for less when the money is nearly gone.
    async fn admit(&self) -> Result<(), Error> {
        let host = &self.run.context.host;
        let began_at = self.run.now();
        let mut stretch = self.allowance.get().next_stretch(0);
        let mut pause_ms = FIRST_PAUSE_MS;
        let mut slept_ms = 0;
        loop {
            let Err(denial) = self.take(stretch).await else { return Ok(()) };
            // A Worker's clock can lag behind its timers.
            let waited_ms = self.run.now().saturating_sub(began_at).max(slept_ms);
            match denial {
                Denial::Spent(error) => stretch = Allowance::shorter(stretch).ok_or(error)?,
                Denial::Busy(_) if waited_ms < ADMISSION_WAIT_MS => {
                    // At random, so that calls that came together do not all ask again together.
                    let jittered_ms = (pause_ms as f64 * (0.5 + host.random.fraction())) as u64;
                    let sleep_ms = jittered_ms.min(ADMISSION_WAIT_MS - waited_ms);
                    host.clock.sleep(sleep_ms).await;
                    slept_ms += sleep_ms;
                    pause_ms = (pause_ms * 2).min(LONGEST_PAUSE_MS);
                }
                Denial::Busy(mut error) => {
                    error.retry_after_ms = Some(RETRY_AFTER_MS);
                    return Err(error.with_code("budget_busy"));
                }
                Denial::Unreachable(error) => return Err(error),
            }
        }
    }

    /// Renews the leases, and asks for the next stretch whenever the allowance runs low.
    async fn keep_up(&self, output: &Cell<OutputMeter>) {
        let clock = &self.run.context.host.clock;
        let mut renew_at = self.run.now() + RENEWAL_MS;
        loop {
            let can_grow = self.allowance.get().can_grow();
            let mut tick =
                clock.sleep(if can_grow { TICK_MS } else { renew_at.saturating_sub(self.run.now()) });
            let was_denied = self.denial.borrow().is_some();
            poll_fn(|context| {
                if !was_denied && self.needs(output, Allowance::is_low) {
                    return Poll::Ready(());
                }
                tick.as_mut().poll(context)
            })
            .await;
            drop(tick);
            if !can_grow || self.run.now() >= renew_at {
                self.holds.renew();
                renew_at = self.run.now() + RENEWAL_MS;
            }
            if self.needs(output, Allowance::is_low) {
                self.extend(output.get().tokens(self.run.now())).await;
            }
        }
    }

    /// Whether `test` holds of the allowance and the output so far. A reply that is complete needs nothing.
    fn needs(&self, output: &Cell<OutputMeter>, test: fn(&Allowance, u64) -> bool) -> bool {
        let allowance = self.allowance.get();
        allowance.can_grow()
            && !output.get().has_finished()
            && test(&allowance, output.get().tokens(self.run.now()))
    }

    /// Takes the longest stretch that the budgets can cover.
    async fn extend(&self, used: u64) {
        let mut stretch = Some(self.allowance.get().next_stretch(used));
        while let Some(tokens) = stretch {
            let (error, shorter) = match self.take(tokens).await {
                Ok(()) => (None, None),
                // Even a busy budget ends the call as spent, so that its caller does not repeat paid work.
                Err(Denial::Busy(error) | Denial::Spent(error)) => (Some(error), Allowance::shorter(tokens)),
                Err(Denial::Unreachable(error)) => (Some(error), None),
            };
            self.denial.replace(error);
            stretch = shorter;
        }
    }

    /// Asks the budgets for `stretch` more tokens of output and, the first time, for the input.
    async fn take(&self, stretch: u64) -> Result<(), Denial> {
        let id = match self.tries.replace(self.tries.get() + 1) {
            0 => self.id.clone(),
            earlier => format!("{}.{earlier}", self.id),
        };
        let mut allowance = self.allowance.get();
        let before = allowance.granted();
        allowance.grant(stretch);
        let after = allowance.granted();
        let extends = self.first_hold_id.borrow().clone();

        let (mut amount_usd, mut tokens) = self.likely(after);
        let mut headroom_usd = None;
        if extends.is_some() {
            let (held_usd, held_tokens) = self.likely(before);
            amount_usd = amount_usd.saturating_sub(held_usd);
            tokens = tokens.saturating_sub(held_tokens);
        } else if allowance.can_grow() {
            let (with_next, _) = self.likely(after + allowance.next_stretch(0));
            headroom_usd = Some(with_next.saturating_sub(amount_usd));
        }

        let mut holds = Vec::new();
        for budget in &self.budgets {
            let hold = Hold {
                id: id.clone(),
                budget: budget.name.clone(),
                ceiling_usd: budget.ceiling,
                period: budget.period,
                agent_tokens: budget.agent_tokens,
                agent_id: self.run.agent_id().map(Into::into),
                model: self.model.into(),
                amount_usd,
                tokens,
                extends: extends.clone(),
                headroom_usd,
            };
            match self.worst_case {
                Some(_) if budget.strict && extends.is_some() => {}
                Some((amount_usd, tokens)) if budget.strict => {
                    holds.push(Hold { amount_usd, tokens, headroom_usd: None, ..hold });
                }
                _ => holds.push(hold),
            }
        }
        self.holds.take(holds).await?;
        self.allowance.set(allowance);
        self.first_hold_id.borrow_mut().get_or_insert(id);
        Ok(())
    }

    /// The money and tokens that the call is likely to take once it has this much output.
    fn likely(&self, output: u64) -> (Money, u64) {
        // `new` has found a price. Were one missing all the same, no budget could cover this amount.
        let cost = self.estimate.cost(&self.price, output).unwrap_or(Money(u128::MAX));
        (cost, self.estimate.with_output(output).total_tokens())
    }
}
