//! Notices that a budget has reached a threshold of its `alertAt`.
//!
//! A budget is looked at a moment after requests have used it, in the background. Every gateway may notice
//! the same thing. The stored state keeps only the first alert with each cause, and lets one gateway at a
//! time send it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Serialize;

use super::runtime::Runtime;
use super::webhook::send_alerts;
use crate::catalog::{Budget, Catalog};
use crate::chat::Money;
use crate::gateway::state::alerts::{Alert, CLAIM_MS, RaiseAlert};
use crate::gateway::state::{DurableLedger, ObjectId};
use crate::govern::{Admission, BudgetStatus, Charge, Hold, Ledger, period_at};
use crate::host::{Answer, Severity};
use crate::json::encode;

/// Requests that end within this time share one look at their budget.
const GATHER_MS: u64 = 1000;
/// A request that is this late in looking has been killed, and the next takes over.
const OVERDUE_MS: u64 = 2000;
/// How long an alert is known to be stored. After that the store is asked again, in case of a reset.
const REMEMBERED_MS: u64 = 60_000;
const TIMEOUT_MS: u64 = 5000;

pub(super) struct Alerts {
    webhook_env: Option<String>,
    /// Those that have thresholds.
    catalog_budgets: BTreeMap<String, Rc<Budget>>,
    /// By budget.
    checks: RefCell<BTreeMap<String, Check>>,
    /// Until when each cause is remembered.
    raised: RefCell<BTreeMap<String, u64>>,
    next_resend_at: Cell<u64>,
}

/// A look at a budget that is about to be taken.
struct Check {
    due_at: u64,
    budget: Rc<Budget>,
    /// The dearest call that the budget has refused meanwhile.
    refused: Option<Money>,
}

impl Alerts {
    pub fn new(catalog: &Catalog) -> Rc<Self> {
        let with_thresholds = catalog.budgets.values().filter(|budget| !budget.alert_at.is_empty());
        Rc::new(Self {
            webhook_env: catalog.gateway.alert_webhook_env.clone(),
            catalog_budgets: with_thresholds.map(|budget| (budget.name.clone(), budget.clone())).collect(),
            checks: RefCell::default(),
            raised: RefCell::default(),
            next_resend_at: Cell::default(),
        })
    }

    /// The ledger for a request whose key has these stored budgets. None if no alert can come of it.
    pub fn watch(&self, runtime: &Runtime, stored_budgets: Vec<Rc<Budget>>) -> Option<Rc<WatchedLedger>> {
        let may_alert = !self.catalog_budgets.is_empty()
            || stored_budgets.iter().any(|budget| !budget.alert_at.is_empty());
        may_alert.then(|| {
            Rc::new(WatchedLedger {
                ledger: DurableLedger(runtime.state.clone()),
                stored_budgets,
                asked: Rc::default(),
            })
        })
    }

    /// Checks the budgets that a request has asked, once it has ended.
    pub fn check_asked(self: &Rc<Self>, runtime: &Runtime, ledger: &WatchedLedger) {
        for (name, refused) in ledger.asked.take() {
            if let Some(budget) = ledger
                .stored_budgets
                .iter()
                .find(|budget| budget.name == name)
                .or(self.catalog_budgets.get(&name))
            {
                self.check(runtime, budget, refused);
            }
        }
    }

    /// Sees that the budget is looked at soon.
    pub fn check(self: &Rc<Self>, runtime: &Runtime, budget: &Rc<Budget>, refused: Option<Money>) {
        if budget.alert_at.is_empty() {
            return;
        }
        let now_ms = runtime.now_ms();
        let mut checks = self.checks.borrow_mut();
        if let Some(check) = checks.get_mut(&budget.name).filter(|check| now_ms < check.due_at + OVERDUE_MS) {
            check.budget = budget.clone();
            check.refused = check.refused.max(refused);
            return;
        }
        checks.insert(
            budget.name.clone(),
            Check { due_at: now_ms + GATHER_MS, budget: budget.clone(), refused },
        );
        drop(checks);
        let alerts = self.clone();
        let name = budget.name.clone();
        let checker = runtime.clone();
        runtime.host.background.spawn(Box::pin(async move {
            checker.host.clock.sleep(GATHER_MS).await;
            let Some(check) = alerts.checks.borrow_mut().remove(&name) else { return };
            if let Err(why) = alerts.raise(&checker, &check).await {
                let message = format!("budget `{name}` was not checked for alerts: {why}");
                checker.log(Severity::Error, "alerts", message);
            }
        }));
    }

    /// Now and then, sends the alerts that could not be sent before, by this gateway or by one that is gone.
    pub fn resend(&self, runtime: &Runtime) {
        let Some(variable) = &self.webhook_env else { return };
        let now_ms = runtime.now_ms();
        if now_ms >= self.next_resend_at.get() {
            self.next_resend_at.set(now_ms + CLAIM_MS);
            let variable = variable.clone();
            let sender = runtime.clone();
            runtime.host.background.spawn(Box::pin(async move { send_alerts(&sender, &variable).await }));
        }
    }

    /// After a reset, so that this gateway raises the budget's alerts again at once.
    pub fn forget_raised(&self) {
        self.raised.take();
    }

    async fn raise(&self, runtime: &Runtime, Check { budget, refused, .. }: &Check) -> Result<(), String> {
        let asking = DurableLedger(runtime.state.clone()).status(budget, runtime.now_ms());
        let status = runtime.within(TIMEOUT_MS, asking).await.ok_or("its ledger gave no answer")??;
        let now_ms = runtime.now_ms();
        self.raised.borrow_mut().retain(|_, until| now_ms < *until);
        let mut has_new = false;
        for &threshold in budget.alert_at.iter().filter(|at| has_reached(&status, **at, *refused)) {
            let notice = Notice::new(runtime, &status, threshold);
            // A new ceiling makes the threshold another amount.
            let cause = encode(&(&status.name, &notice.period, status.ceiling_usd, threshold));
            if self.raised.borrow().contains_key(&cause) {
                continue;
            }
            let alert = Alert {
                cause: cause.clone(),
                budget: status.name.clone(),
                resets_at: status.resets_at,
                body: encode(&notice),
            };
            let raising = runtime.call_within(TIMEOUT_MS, ObjectId::Keys, RaiseAlert { alert });
            if raising.await.map_err(|error| error.to_string())? {
                runtime.log(Severity::Warning, "alerts", describe(&status, threshold));
                has_new = true;
            }
            self.raised.borrow_mut().insert(cause, now_ms + REMEMBERED_MS);
        }
        if has_new && let Some(variable) = &self.webhook_env {
            send_alerts(runtime, variable).await;
        }
        Ok(())
    }
}

/// A budget refuses calls before its spend reaches the ceiling, so a call that it lacks the money for reaches
/// the threshold 1. That is unless most of the money is left, when it is the call that is too large.
fn has_reached(status: &BudgetStatus, threshold: f64, refused: Option<Money>) -> bool {
    const WHOLE: u128 = 1_000_000_000;
    let BudgetStatus { spent_usd: spent, ceiling_usd: ceiling, .. } = *status;
    let has_spent = |share: f64| {
        spent.0.saturating_mul(WHOLE) >= ceiling.0.saturating_mul((share * WHOLE as f64).round() as u128)
    };
    let has_run_out = has_spent(0.5) && refused.is_some_and(|amount| spent + amount > ceiling);
    has_spent(threshold) || (threshold >= 1.0 && has_run_out)
}

fn describe(status: &BudgetStatus, threshold: f64) -> String {
    let BudgetStatus { name, spent_usd, ceiling_usd, by_agent, .. } = status;
    let percent = (threshold * 10_000.0).round() / 100.0;
    let what = if threshold >= 1.0 { "has run out".into() } else { format!("has reached {percent}%") };
    // A key's own budget is named only by the key's id.
    let spender = match by_agent.first() {
        Some((client, _)) if by_agent.len() == 1 => format!(", by `{client}`"),
        _ => String::new(),
    };
    format!("budget `{name}` {what}: {spent_usd} of {ceiling_usd} is spent{spender}")
}

/// What the webhook is sent.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Notice<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    id: String,
    time: u64,
    /// The member that Slack and its like show.
    text: String,
    budget: &'a str,
    period: String,
    threshold: f64,
    spent_usd: Money,
    ceiling_usd: Money,
    resets_at: Option<u64>,
}

impl<'a> Notice<'a> {
    fn new(runtime: &Runtime, status: &'a BudgetStatus, threshold: f64) -> Self {
        let time = runtime.now_ms();
        // Slack reads these three as markup.
        let text =
            describe(status, threshold).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        Self {
            kind: "budget.alert",
            id: format!("alert_{time:012x}{:016x}", runtime.host.random.next_u64()),
            time,
            text: format!("Fairlead: {text}"),
            budget: &status.name,
            // By the ledger's clock, so that gateways agree around midnight.
            period: period_at(status.period, status.resets_at.unwrap_or(0).saturating_sub(1)),
            threshold,
            spent_usd: status.spent_usd,
            ceiling_usd: status.ceiling_usd,
            resets_at: status.resets_at,
        }
    }
}

/// One request's ledger, which notes the budgets that the request asks.
pub(super) struct WatchedLedger {
    ledger: DurableLedger,
    stored_budgets: Vec<Rc<Budget>>,
    /// By name, each with the amount of the request's last hold if it refused that.
    asked: Rc<RefCell<BTreeMap<String, Option<Money>>>>,
}

impl Ledger for WatchedLedger {
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Admission> {
        let reserving = self.ledger.reserve(hold, now_ms);
        let asked = self.asked.clone();
        let budget = hold.budget.clone();
        let amount = hold.amount_usd;
        Box::pin(async move {
            let admission = reserving.await?;
            asked.borrow_mut().insert(budget, (!admission.granted).then_some(amount));
            Ok(admission)
        })
    }

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()> {
        self.ledger.renew(hold, now_ms)
    }

    fn settle(&self, hold: &Hold, charge: Charge, now_ms: u64) -> Answer<()> {
        self.ledger.settle(hold, charge, now_ms)
    }

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus> {
        self.ledger.status(budget, now_ms)
    }

    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()> {
        self.ledger.reset(budget, now_ms)
    }
}
