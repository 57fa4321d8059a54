//! The engine's [`Ledger`], kept in the stored state.

use super::client::StateClient;
use super::ledger::{GetStatus, Renew, Reserve, Reset, Settle};
use super::protocol::{ObjectId, StateOperation};
use crate::catalog::Budget;
use crate::govern::{Admission, BudgetStatus, Charge, Hold, Ledger};
use crate::host::Answer;

pub struct DurableLedger(pub StateClient);

impl DurableLedger {
    fn call<Op: StateOperation>(&self, budget: &str, operation: Op) -> Answer<Op::Output> {
        let call = self.0.call(ObjectId::Budget(budget.into()), operation);
        Box::pin(async move { call.await.map_err(|error| error.to_string()) })
    }
}

/// The object's own clock decides, so gateways whose clocks differ agree.
impl Ledger for DurableLedger {
    fn reserve(&self, hold: &Hold, _now_ms: u64) -> Answer<Admission> {
        self.call(&hold.budget, Reserve { hold: hold.clone() })
    }

    fn renew(&self, hold: &Hold, _now_ms: u64) -> Answer<()> {
        self.call(&hold.budget, Renew { hold_id: hold.id.clone() })
    }

    fn settle(&self, hold: &Hold, charge: Charge, _now_ms: u64) -> Answer<()> {
        self.call(&hold.budget, Settle { hold_id: hold.id.clone(), charge })
    }

    fn status(&self, budget: &Budget, _now_ms: u64) -> Answer<BudgetStatus> {
        let Budget { name, ceiling, period, .. } = budget;
        self.call(name, GetStatus { name: name.clone(), ceiling: *ceiling, period: *period })
    }

    fn reset(&self, budget: &Budget, _now_ms: u64) -> Answer<()> {
        self.call(&budget.name, Reset { period: budget.period })
    }
}
