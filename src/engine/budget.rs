//! Reserves an attempt's cost before it is made, and settles once, however it ends.

use super::billing::{Bill, price_at};
use super::run::Run;
use super::timeouts::{HOST_TIMEOUT_MS, within};
use crate::catalog::Offering;
use crate::chat::{Error, ErrorClass};
use crate::govern::{Charge, Demand, Hold, Verdict};
use crate::host::{Answer, Cancellation, LogEntry, Severity, Task};

/// How long a reply waits for its settlement, so that the caller's next request sees it.
const SETTLEMENT_WAIT_MS: u64 = 2000;
/// The pauses between tries at a settlement. After the last, the lease runs out and is charged in full.
const SETTLEMENT_PAUSES_MS: [u64; 4] = [100, 1000, 4000, 10_000];

/// One call's holds: none without a budget, two when a client and its route each have one.
#[derive(Default)]
pub struct Reservation(Vec<Hold>);

impl Reservation {
    /// For the run's call `number`. `cancellation` is the attempt's.
    pub async fn make(
        run: &Run,
        number: u32,
        offering: &Offering,
        demand: Option<Result<Demand, String>>,
        cancellation: &Cancellation,
    ) -> Result<Self, Error> {
        let mut reservation = Self::default();
        let Some(demand) = demand else {
            return Ok(reservation);
        };
        let demand = demand
            .map_err(|why| denied("unbounded_cost", format!("a budget cannot cover this call: {why}")))?;
        let amount_usd =
            price_at(run, offering, None).and_then(|price| demand.ceiling(&price)).ok_or_else(|| {
                let advice = "give it a `price`, or set `defaultPricing`";
                denied(
                    "unpriced_model",
                    format!("a budget cannot cover {}, whose price is unknown: {advice}", offering.model),
                )
            })?;

        let agents = run.request.details.agent_budget.as_ref();
        let routes = run.plan.settings.budget.as_ref().filter(|name| Some(*name) != agents);
        for name in agents.into_iter().chain(routes) {
            let hold =
                run.engine.budget_named(name).map_err(|why| denied("unknown_budget", why)).map(|budget| {
                    Hold {
                        id: format!("{}-{number}", run.id()),
                        budget: budget.name.clone(),
                        ceiling_usd: budget.ceiling,
                        period: budget.period,
                        agent_tokens: budget.agent_tokens,
                        agent_id: run.agent_id().map(Into::into),
                        model: offering.model.clone(),
                        amount_usd,
                        tokens: demand.usage.tokens_used(),
                    }
                });
            match async { reserve(run, hold?, cancellation).await }.await {
                Ok(hold) => reservation.0.push(hold),
                Err(error) => {
                    reservation.settle(run, &Bill::NOTHING, cancellation).await;
                    return Err(error);
                }
            }
        }
        Ok(reservation)
    }

    /// What keeps the leases alive while the call lasts.
    pub fn renewal(&self, run: &Run) -> Option<Box<dyn Fn()>> {
        if self.0.is_empty() {
            return None;
        }
        let (holds, ledger, host) =
            (self.0.clone(), run.engine.ledger(&run.context), run.context.host.clone());
        Some(Box::new(move || {
            for hold in &holds {
                let (mut renewed, clock) = (ledger.renew(hold, host.clock.now_ms()), host.clock.clone());
                // A lease outlasts two lost renewals, and a late settlement still corrects the books.
                host.background.spawn(Box::pin(async move {
                    within(&*clock, HOST_TIMEOUT_MS, &mut renewed).await.ok();
                }));
            }
        }))
    }

    pub async fn settle(self, run: &Run, bill: &Bill, cancellation: &Cancellation) {
        for hold in self.0 {
            let usage = bill.usage.unwrap_or_default();
            let charge = Charge {
                amount_usd: bill.cost.unwrap_or(hold.amount_usd),
                tokens: usage.prompt_tokens().saturating_add(usage.output_tokens),
                estimated: usage.estimated || bill.cost.is_none(),
            };
            let mut settling = run.engine.ledger(&run.context).settle(&hold, charge, run.now());
            let waiting = within(&*run.context.host.clock, SETTLEMENT_WAIT_MS, &mut settling);
            if cancellation.or_cancelled(waiting).await != Some(Ok(())) {
                settle_later(run, hold, charge, None);
            }
        }
    }
}

async fn reserve(run: &Run, hold: Hold, cancellation: &Cancellation) -> Result<Hold, Error> {
    let mut reserving = run.engine.ledger(&run.context).reserve(&hold, run.now());
    let mut is_answered = false;
    let answer = {
        let mut watched: Task<'_, _> = Box::pin(async {
            let verdict = (&mut reserving).await;
            is_answered = true;
            verdict
        });
        run.timeouts(cancellation, run.deadline()).await_host(&mut watched).await
    };
    let error = match answer {
        Ok(Ok(Verdict { granted: true, .. })) => return Ok(hold),
        Ok(Ok(Verdict { reason, .. })) => {
            let message = reason.unwrap_or_else(|| format!("budget `{}` is spent", hold.budget));
            let mut error = denied("budget_exceeded", message);
            error.budget = Some(hold.budget);
            return Err(error);
        }
        Ok(Err(why)) => {
            denied("ledger_unreachable", format!("the ledger of budget `{}` failed: {why}", hold.budget))
        }
        Err(interrupted) => interrupted,
    };
    // The ledger may have granted the hold, or may yet.
    settle_later(run, hold, Charge::default(), (!is_answered).then_some(reserving));
    Err(error)
}

/// Settles in the background, after any reservation still in flight has been answered.
fn settle_later(run: &Run, hold: Hold, charge: Charge, reserving: Option<Answer<Verdict>>) {
    let (ledger, host) = (run.engine.ledger(&run.context), run.context.host.clone());
    let settling = async move {
        let clock = &*host.clock;
        if let Some(mut reserving) = reserving {
            within(clock, HOST_TIMEOUT_MS, &mut reserving).await.ok();
        }
        for pause_ms in SETTLEMENT_PAUSES_MS.map(Some).into_iter().chain([None]) {
            let mut settled = ledger.settle(&hold, charge, clock.now_ms());
            let Err(why) = within(clock, HOST_TIMEOUT_MS, &mut settled).await else { return };
            match pause_ms {
                Some(pause_ms) => clock.sleep(pause_ms).await,
                None => {
                    let message = format!("could not settle {} on budget `{}`: {why}", hold.id, hold.budget);
                    host.logger.log(LogEntry::new(Severity::Error, "ledger", message));
                }
            }
        }
    };
    run.context.services.saves.spawn(&run.context.host, Box::pin(settling));
}

fn denied(code: &str, message: String) -> Error {
    Error::new(ErrorClass::BudgetExceeded, message).with_code(code)
}
