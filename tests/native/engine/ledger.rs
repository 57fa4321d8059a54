//! Leases and periods.

use fairlead::catalog::{Budget, Period};
use fairlead::chat::Money;
use fairlead::govern::{Book, Charge, Hold, LEASE_MS};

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
    json!(
        book.status(&Budget { name: "team".into(), ceiling: usd(10.0), period, agent_tokens: None }, now_ms)
    )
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
