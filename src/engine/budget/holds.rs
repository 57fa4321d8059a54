//! One call's dealings with the ledger. Whatever it may have been granted is settled, however it ends.

use std::cell::RefCell;

use crate::chat::{Error, ErrorClass, Money};
use crate::engine::run::Run;
use crate::engine::timeouts::{HOST_TIMEOUT_MS, within};
use crate::govern::{Admission, Charge, Hold};
use crate::host::{Answer, LogEntry, Severity, Task};

/// How long a reply waits for its settlement, so that the caller's next request sees it.
const SETTLEMENT_WAIT_MS: u64 = 2000;
/// The pauses between tries at a settlement. After the last, the lease runs out and is charged in full.
const SETTLEMENT_PAUSES_MS: [u64; 4] = [100, 1000, 4000, 10_000];

/// Why a hold was not granted.
pub enum Denial {
    /// Only other calls' reservations are in the way. The error is for a caller who does not wait for them.
    Busy(Error),
    Spent(Error),
    Unreachable(Error),
}

pub fn denied(code: &str, message: String) -> Error {
    Error::new(ErrorClass::BudgetExceeded, message).with_code(code)
}

pub struct Holds<'r> {
    run: &'r Run,
    granted: RefCell<Vec<Hold>>,
}

impl<'r> Holds<'r> {
    pub fn new(run: &'r Run) -> Self {
        Self { run, granted: RefCell::default() }
    }

    /// Takes all of `holds`, or none. It is safe to drop while it waits.
    pub async fn take(&self, holds: Vec<Hold>) -> Result<(), Denial> {
        let earlier = self.granted.borrow().len();
        for hold in holds {
            if let Err(denial) = self.take_one(hold).await {
                let taken = self.granted.borrow_mut().split_off(earlier);
                settle(self.run, taken.into_iter().map(|hold| (hold, Charge::default()))).await;
                return Err(denial);
            }
        }
        Ok(())
    }

    pub fn renew(&self) {
        let host = &self.run.context.host;
        let ledger = self.run.engine.ledger(&self.run.context);
        for hold in self.granted.borrow().iter() {
            let mut renewed = ledger.renew(hold, self.run.now());
            let clock = host.clock.clone();
            // A lease outlasts two lost renewals, and a late settlement still corrects the books.
            host.background.spawn(Box::pin(async move {
                within(&*clock, HOST_TIMEOUT_MS, &mut renewed).await.ok();
            }));
        }
    }

    /// Each budget's first hold takes `charge`, which is told what is held there. The rest are released.
    /// The ledger is told at once, and the future may be dropped without waiting for its answer.
    pub fn settle(self, charge: impl Fn(Money) -> Charge) -> impl Future<Output = ()> {
        let holds = self.granted.into_inner();
        let charge_of = |hold: &Hold| match hold.extends {
            Some(_) => Charge::default(),
            None => charge(holds.iter().filter(|it| it.budget == hold.budget).map(|it| it.amount_usd).sum()),
        };
        let charges: Vec<_> = holds.iter().map(charge_of).collect();
        settle(self.run, holds.into_iter().zip(charges))
    }

    async fn take_one(&self, hold: Hold) -> Result<(), Denial> {
        let run = self.run;
        let reserving = run.engine.ledger(&run.context).reserve(&hold, run.now());
        // Until the ledger has answered, it may have granted the hold, or may yet.
        let mut doubt = Unsettled::new(run, hold.clone(), Charge::default());
        let reserving = doubt.reserving.insert(reserving);
        let mut is_answered = false;
        let mut watched: Task<'_, _> = Box::pin(async {
            let admission = reserving.await;
            is_answered = true;
            admission
        });
        let answer = within(&*run.context.host.clock, HOST_TIMEOUT_MS, &mut watched).await;
        drop(watched);
        if is_answered {
            doubt.reserving = None;
        }
        let Admission { granted, reason, busy } = answer.map_err(|why| {
            let message = format!("the ledger of budget `{}` failed: {why}", hold.budget);
            Denial::Unreachable(denied("ledger_unreachable", message))
        })?;
        doubt.dismiss();
        if granted {
            self.granted.borrow_mut().push(hold);
            return Ok(());
        }
        let reason = reason.unwrap_or_else(|| format!("budget `{}` is spent", hold.budget));
        let mut error = denied("budget_exceeded", reason);
        error.budget = Some(hold.budget);
        Err(if busy == Some(true) { Denial::Busy(error) } else { Denial::Spent(error) })
    }
}

/// Sends every settlement at once, so that a store can write them together, and waits a little for them.
fn settle(run: &Run, charges: impl Iterator<Item = (Hold, Charge)>) -> impl Future<Output = ()> {
    let ledger = run.engine.ledger(&run.context);
    let send = |(hold, charge)| (ledger.settle(&hold, charge, run.now()), Unsettled::new(run, hold, charge));
    let sent: Vec<_> = charges.map(send).collect();
    async move {
        let mut all: Task<'_, _> = Box::pin(async {
            for (settled, doubt) in sent {
                if settled.await.is_ok() {
                    doubt.dismiss();
                }
            }
            Ok(())
        });
        within(&*run.context.host.clock, SETTLEMENT_WAIT_MS, &mut all).await.ok();
    }
}

/// A hold that may still stand at the ledger. Unless it is dismissed, dropping it settles it in the background.
struct Unsettled<'r> {
    run: &'r Run,
    hold: Option<Hold>,
    charge: Charge,
    /// Its reservation, if that is still on its way. The settlement must not overtake it.
    reserving: Option<Answer<Admission>>,
}

impl<'r> Unsettled<'r> {
    fn new(run: &'r Run, hold: Hold, charge: Charge) -> Self {
        Self { run, hold: Some(hold), charge, reserving: None }
    }

    fn dismiss(mut self) {
        self.hold = None;
    }
}

impl Drop for Unsettled<'_> {
    fn drop(&mut self) {
        let Some(hold) = self.hold.take() else { return };
        let context = &self.run.context;
        let ledger = self.run.engine.ledger(context);
        let host = context.host.clone();
        let charge = self.charge;
        let reserving = self.reserving.take();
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
                        let message =
                            format!("could not settle {} on budget `{}`: {why}", hold.id, hold.budget);
                        host.logger.log(LogEntry::new(Severity::Error, "ledger", message));
                    }
                }
            }
        };
        context.services.saves.spawn(&context.host, Box::pin(settling));
    }
}
