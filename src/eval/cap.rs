//! The spending cap: a budget of its own, beside the engine's.

use std::cell::{Cell, RefCell};
use std::future::ready;
use std::rc::Rc;

use indexmap::IndexMap;

use crate::catalog::{Budget, Period};
use crate::chat::{Error, Money};
use crate::govern::{Admission, BudgetStatus, Charge, Hold, Ledger, MemoryLedger};
use crate::host::{Answer, Cancellation};

const NAME: &str = "the evaluation's spending cap";

pub struct Cap {
    pub budget: Rc<Budget>,
    /// Keeps the catalog's budgets.
    others: Rc<dyn Ledger>,
    held: RefCell<IndexMap<String, Money>>,
    spent: Cell<Money>,
    last_refused: Cell<Money>,
    /// Fires, and is replaced, whenever a hold ends.
    released: RefCell<Cancellation>,
}

impl Cap {
    pub fn budget_of(ceiling: Money) -> Rc<Budget> {
        Rc::new(Budget {
            name: NAME.into(),
            ceiling,
            period: Period::Total,
            agent_tokens: None,
            strict: true,
            alert_at: Vec::new(),
        })
    }

    pub fn new(budget: Rc<Budget>, others: Option<Rc<dyn Ledger>>) -> Self {
        let others = others.unwrap_or_else(|| Rc::new(MemoryLedger::default()));
        let (held, spent, last_refused, released) = Default::default();
        Self { budget, others, held, spent, last_refused, released }
    }

    /// Whether a run failed because of this cap, and not of another budget.
    pub fn refused(error: &Error) -> bool {
        error.budget.as_deref() == Some(NAME) && error.code.as_deref() == Some("budget_exceeded")
    }

    /// Calls in flight reserve more than they will spend, so a refused call may fit once they end.
    /// False when it never can.
    pub async fn wait_for_room(&self) -> bool {
        let needed = self.last_refused.get();
        loop {
            let least = self.spent.get() + needed;
            if least > self.budget.ceiling || least + self.reserved() <= self.budget.ceiling {
                return least <= self.budget.ceiling;
            }
            let released = self.released.borrow().clone();
            released.or_cancelled(std::future::pending::<()>()).await;
        }
    }

    /// Why the evaluation stopped.
    pub fn notice(&self) -> String {
        let (ceiling, spent, next) = (self.budget.ceiling, self.spent.get(), self.last_refused.get());
        format!("{NAME} of {ceiling} stopped it: {spent} is spent, and the next call may cost {next}")
    }

    fn reserved(&self) -> Money {
        self.held.borrow().values().copied().sum()
    }
}

impl Ledger for Cap {
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Admission> {
        if hold.budget != NAME {
            return self.others.reserve(hold, now_ms);
        }
        let amount = hold.amount_usd;
        let granted = self.spent.get() + self.reserved() + amount <= self.budget.ceiling;
        if granted {
            self.held.borrow_mut().insert(hold.id.clone(), amount);
        } else {
            self.last_refused.set(amount);
        }
        Box::pin(ready(Ok(Admission { granted, reason: (!granted).then(|| self.notice()), busy: None })))
    }

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()> {
        if hold.budget == NAME { Box::pin(ready(Ok(()))) } else { self.others.renew(hold, now_ms) }
    }

    fn settle(&self, hold: &Hold, charge: Charge, now_ms: u64) -> Answer<()> {
        if hold.budget != NAME {
            return self.others.settle(hold, charge, now_ms);
        }
        if self.held.borrow_mut().swap_remove(&hold.id).is_some() {
            self.spent.set(self.spent.get() + charge.amount_usd);
            self.released.take().cancel();
        }
        Box::pin(ready(Ok(())))
    }

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus> {
        self.others.status(budget, now_ms)
    }

    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()> {
        self.others.reset(budget, now_ms)
    }
}
