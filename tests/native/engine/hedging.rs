//! Hedges: a second call for one that is slow to give content.

use std::cell::RefCell;
use std::rc::Rc;

use fairlead::catalog::Budget;
use fairlead::govern::{Admission, BudgetStatus, Charge, Hold, Ledger, MemoryLedger};
use fairlead::host::{Answer, Clock};
use fastrand::Rng;
use futures_util::future::join_all;

use super::harness::*;
use crate::support::World;

fn hedged() -> Value {
    json!({ "models": ["ma", "mb"], "hedgeAfterMs": 2000 })
}

#[test]
fn a_call_without_content_is_hedged_even_while_it_pings_and_the_loser_is_closed_and_paid_for() {
    let rig = rig(json!({ "budgets": { "team": { "ceilingUsd": 5 } } }));
    let mut pinging = Served::stream(&["late"]);
    pinging.chunks.splice(0..0, vec![(500, b": ping\n\n".to_vec()); 20]);
    rig.world.serve("a", [pinging]);
    rig.world.serve("b", [Served::stream(&["soon"]).after(300)]);
    let (_, result) = rig.stream(plus(hedged(), json!({ "budget": "team" })));
    let loser = json!({ "vendor": "a", "isHedge": null, "error": { "code": "race_lost" }, "usage": { "estimated": true } });
    has(
        &result,
        json!({ "text": "soon", "durationMs": 2300, "warnings": [], "attempts": [loser, { "isHedge": true }] }),
    );
    assert!(result["totalCostUsd"].as_f64() > result["attempts"][1]["costUsd"].as_f64());
    has(&budget(&rig, "team"), json!({ "spentUsd": result["totalCostUsd"], "reservedUsd": 0 }));
}

#[test]
fn a_stream_that_has_begun_is_not_hedged_and_nor_is_a_hedge_or_a_run_that_may_not_switch() {
    let rig = plain();
    rig.world.serve("a", [Served::stream(&["one", "two"]).paced(1900)]);
    has(&rig.stream(hedged()).1, json!({ "text": "onetwo", "attempts": [{}] }));

    for (more, calls) in [
        (json!({ "models": ["ma", "mb", "mc"] }), "a b"),
        (json!({ "models": ["ma"] }), "a"),
        (json!({ "pinned": true }), "a"),
        (json!({ "maxHedgeShare": 0 }), "a"),
        (json!({ "hedgeAfterMs": null }), "a"),
    ] {
        let rig = plain();
        ["a", "b"].iter().for_each(|name| rig.world.serve(name, [ok().after(10_000)]));
        has(&rig.chat(plus(hedged(), more)), json!({ "model": "ma", "durationMs": 10_000 }));
        assert_eq!(called(&rig), calls);
    }
}

#[test]
fn a_hedge_that_fails_is_not_retried_and_costs_the_run_none_of_its_failover() {
    let rig = plain();
    rig.world.serve("a", [down().after(9000)]);
    rig.world.serve("b", [down(), ok()]);
    let result = rig.chat(plus(hedged(), json!({ "failoverMaxAttempts": 1 })));
    has(&result, json!({ "success": true, "model": "mb" }));
    assert_eq!((called(&rig), times(&rig)), ("a b b".into(), vec![0, 2000, 9000]));
}

#[test]
fn a_hedge_takes_over_when_the_first_call_fails() {
    let rig = plain();
    rig.world.serve("a", [down().after(3000)]);
    rig.world.serve("b", [down().after(2000), ok()]);
    has(&rig.chat(hedged()), json!({ "success": true, "model": "mb" }));
    assert_eq!(called(&rig), "a b b");
}

#[test]
fn no_hedge_goes_to_a_candidate_in_bad_health_and_losing_from_behind_is_no_failure() {
    let rig = plain();
    rig.world.serve("a", [ok().after(30_000)]);
    rig.world.serve("b", [ok().after(30_000)]);
    for _ in 0..5 {
        has(
            &rig.chat(hedged()),
            json!({ "model": "ma", "attempts": [{ "vendor": "b", "isHedge": true }, {}] }),
        );
    }
    rig.world.serve("b", [down()]);
    rig.chat(json!({ "model": "mb" }));
    has(&rig.chat(hedged()), json!({ "model": "ma", "attempts": [{}] }));
}

#[test]
fn a_healthy_candidate_that_loses_to_hedges_keeps_its_traffic() {
    let rig = plain();
    rig.world.serve("a", [ok().after(5000)]);
    rig.world.serve("b", [ok().after(100)]);
    let winners: Vec<_> = (0..6).map(|_| rig.chat(hedged())["model"].clone()).collect();
    assert!(winners[0] == "mb" && winners[5] == "ma", "{winners:?}");
}

/// Takes a second to settle the first call.
struct SlowToSettle(World, MemoryLedger, RefCell<Vec<u64>>);

impl Ledger for SlowToSettle {
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Admission> {
        self.1.reserve(hold, now_ms)
    }

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()> {
        self.1.renew(hold, now_ms)
    }

    fn settle(&self, hold: &Hold, charge: Charge, now_ms: u64) -> Answer<()> {
        let (sleep, settled) =
            (self.0.sleep(self.2.borrow_mut().pop().unwrap_or(0)), self.1.settle(hold, charge, now_ms));
        Box::pin(async move {
            sleep.await;
            settled.await
        })
    }

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus> {
        self.1.status(budget, now_ms)
    }

    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()> {
        self.1.reset(budget, now_ms)
    }
}

#[test]
fn an_empty_reply_that_was_still_settling_when_it_lost_is_not_taken_for_the_winner() {
    let rig = rig(json!({ "budgets": { "team": { "ceilingUsd": 5 } } }));
    let ledger = Rc::new(SlowToSettle(rig.world.clone(), MemoryLedger::default(), vec![1000].into()));
    let rig = rig.with(Services { ledger: Some(ledger), ..Services::default() });
    rig.world.serve("a", [Served::stream(&[]).after(2100)]);
    rig.world.serve("b", [Served::stream(&["one", "two"]).paced(500)]);
    let (events, result) = rig.stream(plus(hedged(), json!({ "budget": "team" })));
    assert_eq!(column(&json!(events[..2]), "text"), "one two");
    has(
        &result,
        json!({ "text": "onetwo", "model": "mb", "attempts": [{ "vendor": "a" }, { "error": null }] }),
    );
}

/// Streams 2,000 calls, 20 a second, of which `slow_percent` take 10 s longer than the usual 0.2 to 1 s.
/// Returns the 99th percentile of their times, and how many more calls were made than runs, in percent.
fn under_load(settings: Value, slow_percent: u32) -> (u64, f64) {
    const RUNS: usize = 2000;
    let rig = rig(json!({ "routes": { "r": plus(json!({ "models": ["ma", "mb"] }), settings) } }));
    for (seed, name) in (1..).zip(["a", "b"]) {
        let random = RefCell::new(Rng::with_seed(seed));
        rig.world.serve_with(name, move |_| {
            let mut random = random.borrow_mut();
            let extra_ms = if random.u32(..100) < slow_percent { 10_000 } else { 0 };
            Served::stream(&["ok"]).after(random.u64(200..1000) + extra_ms)
        });
    }
    let runs = (0..RUNS as u64).map(async |number| {
        rig.world.sleep(number * 50).await;
        let request = request(&rig, json!({ "model": "r" }));
        let result = rig.engine.run(rig.context(), Ok(request), Some(&mut Tape::default())).await;
        assert!(result.success);
        result.duration_ms
    });
    let mut durations = rig.world.block_on(join_all(runs));
    durations.sort();
    assert_eq!(rig.world.open_connections(), 0);
    (durations[RUNS * 99 / 100], 100.0 * (rig.world.called().len() - RUNS) as f64 / RUNS as f64)
}

#[test]
fn with_a_twentieth_of_calls_slow_hedging_cuts_p99_fivefold_for_under_a_tenth_more_calls() {
    let (plain_p99, _) = under_load(json!({}), 5);
    let (p99, extra) = under_load(json!({ "hedgeAfterMs": 1000 }), 5);
    println!("p99 {plain_p99} ms without hedging, {p99} ms with it, for {extra}% more calls");
    assert!(p99 * 5 <= plain_p99 && extra < 10.0);
}

#[test]
fn when_every_call_is_slow_hedges_stay_within_their_share() {
    let (_, extra) = under_load(json!({ "hedgeAfterMs": 1000 }), 100);
    println!("{extra}% more calls when all are slow");
    assert!((9.0..=11.0).contains(&extra));
}
