//! Leases and periods.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use fairlead::catalog::{Budget, Period};
use fairlead::chat::Money;
use fairlead::govern::{Backup, Book, Charge, Hold, LEASE_MS, Ledger, MemoryLedger};

use super::harness::*;

const DAY_MS: u64 = 86_400_000;
const MIDNIGHT_MS: u64 = START_MS.next_multiple_of(DAY_MS);

fn usd(dollars: f64) -> Money {
    Money::from_usd(dollars).unwrap()
}

fn hold(id: &str, amount: f64, period: Period) -> Hold {
    read(
        json!({ "id": id, "budget": "team", "ceilingUsd": 10, "period": period, "model": "m", "amountUsd": amount, "tokens": 0 }),
    )
}

fn charge(amount: f64) -> Charge {
    Charge { amount_usd: usd(amount), ..Charge::default() }
}

fn status(book: &mut Book, period: Period, now_ms: u64) -> Value {
    json!(book.status(
        &Budget {
            name: "team".into(),
            ceiling: usd(10.0),
            period,
            agent_tokens: None,
            strict: false,
            alert_at: Vec::new(),
        },
        now_ms
    ))
}

#[test]
fn a_budget_can_be_filled_exactly_and_repeats_change_nothing() {
    let mut book = Book::default();
    let mut grants = |id, amount| book.reserve(&hold(id, amount, Period::Total), START_MS).granted;
    assert_eq!(
        [grants("a", 6.0), grants("a", 6.0), grants("b", 4.000_000_000_001), grants("b", 4.0)],
        [true, true, false, true]
    );
    (0..2).for_each(|_| book.settle("a", charge(1.0)));
    has(
        &status(&mut book, Period::Total, START_MS),
        json!({ "spentUsd": 1, "reservedUsd": 4, "remainingUsd": 5, "resetsAt": null }),
    );
}

#[test]
fn a_lease_that_runs_out_is_charged_in_full_until_a_late_settlement_replaces_that() {
    let mut book = Book::default();
    book.reserve(&hold("a", 6.0, Period::Total), START_MS);
    book.renew("a", START_MS + 1);
    has(&status(&mut book, Period::Total, START_MS + LEASE_MS), json!({ "spentUsd": 0, "reservedUsd": 6 }));
    has(
        &status(&mut book, Period::Total, START_MS + LEASE_MS + 1),
        json!({ "spentUsd": 6, "estimatedUsd": 6, "reservedUsd": 0 }),
    );
    book.settle("a", charge(1.0));
    has(
        &status(&mut book, Period::Total, START_MS + LEASE_MS + 1),
        json!({ "spentUsd": 1, "estimatedUsd": 0 }),
    );
}

#[test]
fn a_period_ends_at_midnight_utc_and_a_call_belongs_to_the_one_in_which_it_began() {
    for (period, end_ms) in [(Period::Day, MIDNIGHT_MS), (Period::Month, MIDNIGHT_MS + 29 * DAY_MS)] {
        let mut book = Book::default();
        book.reserve(&hold("a", 10.0, period), end_ms - 1);
        assert!(book.reserve(&hold("b", 10.0, period), end_ms).granted);
        book.settle("a", charge(3.0));
        has(&status(&mut book, period, end_ms - 1), json!({ "spentUsd": 3, "resetsAt": end_ms }));
        has(&status(&mut book, period, end_ms), json!({ "spentUsd": 0, "reservedUsd": 10 }));
    }
}

#[test]
fn spend_counts_in_whichever_period_holds_its_day() {
    let mut book = Book::default();
    // The 2nd and 3rd of January, and the 1st, 2nd and 9th of February.
    let days = [0, 1, 30, 31, 38].map(|days| START_MS + days * DAY_MS);
    let spends = [
        (Period::Day, 0.1),
        (Period::Total, 0.2),
        (Period::Month, 0.4),
        (Period::Day, 0.8),
        (Period::Total, 1.6),
    ];
    for (at, (period, amount)) in days.into_iter().zip(spends) {
        book.reserve(&hold("a", 2.0, period), at);
        book.settle("a", charge(amount));
    }
    book.reserve(&hold("b", 2.0, Period::Month), days[4]);
    for (period, spent) in [(Period::Day, 1.6), (Period::Month, 2.8), (Period::Total, 3.1)] {
        let expected =
            json!({ "spentUsd": spent, "reservedUsd": 2, "byModel": { "m": { "spentUsd": spent } } });
        has(&status(&mut book, period, days[4]), expected);
    }
    assert!(!book.reserve(&hold("c", 5.0, Period::Total), days[4]).granted);
    book.reset(Period::Month, days[4]);
    has(&status(&mut book, Period::Total, days[4]), json!({ "spentUsd": 0.3, "reservedUsd": 2 }));
}

#[test]
fn a_hold_is_busy_only_if_it_would_fit_without_the_reservations_of_others() {
    let mut book = Book::default();
    book.reserve(&hold("spent", 4.0, Period::Total), START_MS);
    book.settle("spent", charge(4.0));
    book.reserve(&Hold { headroom_usd: Some(usd(2.0)), ..hold("running", 3.0, Period::Total) }, START_MS);
    let mut ask = |hold| json!(book.reserve(&hold, START_MS));
    has(&ask(hold("a", 6.1, Period::Total)), json!({ "granted": false, "busy": false }));
    has(&ask(hold("b", 6.0, Period::Total)), json!({ "granted": false, "busy": true }));
    has(&ask(hold("c", 1.1, Period::Total)), json!({ "granted": false, "busy": true }));
    has(
        &ask(Hold { extends: Some("running".into()), ..hold("d", 3.0, Period::Total) }),
        json!({ "granted": true }),
    );
}

#[derive(Default)]
struct Kept(RefCell<BTreeMap<String, String>>);

impl Backup for Kept {
    fn set(&self, key: &str, value: Option<&str>) {
        match value {
            Some(value) => self.0.borrow_mut().insert(key.into(), value.into()),
            None => self.0.borrow_mut().remove(key),
        };
    }

    fn values(&self) -> Vec<String> {
        self.0.borrow().values().cloned().collect()
    }
}

#[test]
fn a_ledger_in_memory_goes_on_from_its_backup_which_stays_small() {
    let backup = Rc::new(Kept::default());
    let ledger = MemoryLedger::restore(backup.clone()).unwrap();
    let last_ms = START_MS + 89 * DAY_MS;
    for day in 0..90 {
        let hold = hold("a", 1.0, Period::Total);
        drop(ledger.reserve(&hold, START_MS + day * DAY_MS));
        drop(ledger.settle(&hold, charge(0.01), START_MS + day * DAY_MS));
    }
    drop(ledger.reserve(&hold("in flight", 2.0, Period::Total), last_ms));
    // Three months, yesterday, today, and the lease.
    assert_eq!(backup.values().len(), 6);

    let team = Budget {
        name: "team".into(),
        ceiling: usd(10.0),
        period: Period::Total,
        agent_tokens: None,
        strict: false,
        alert_at: Vec::new(),
    };
    for _ in 0..2 {
        let status = MemoryLedger::restore(backup.clone()).unwrap().status(&team, last_ms);
        let status = json!(crate::support::World::default().block_on(status).unwrap());
        has(&status, json!({ "spentUsd": 2.9, "estimatedUsd": 2, "reservedUsd": 0 }));
    }
}
