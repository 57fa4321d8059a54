//! Seeded schedules of faults, on a fake clock. `FAIRLEAD_SEED=N` plays only that seed's.

mod checks;
mod hosts;
mod providers;
mod schedule;

use std::collections::BTreeMap;

use fastrand::Rng;

use checks::Outcomes;
use schedule::Stage;

/// Each seed is one catalog and one engine, so circuits and learned dialects carry from run to run.
const SEEDS: u64 = 500;
const SCHEDULES_PER_SEED: u64 = 20;

/// A simulation that never reached these would prove nothing about them.
const OUTCOMES: &str = "completed failed cancelled deadline budget_exceeded no_credentials network context_length \
    no_credit rate_limit authentication model unavailable server vendor_validation invalid_request invalid_output \
    refusal timeout idle first_content failed_over retried circuit_open served_by_fallback credit_sent incomplete \
    restarted estimated rerun repaired judged arm_cancelled ledger_unreachable key_redacted consumer_stopped \
    a_whole b_whole c_whole d_whole n_whole a_streamed b_streamed c_streamed d_streamed n_streamed \
    proxied_whole proxied_streamed lease_grew stopped_by_budget budget_busy strict_refusal raced \
    hedge_won hedge_lost hedge_failed at_token_limit balanced";

struct Playing(u64, u64);

impl Drop for Playing {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed in schedule {} of FAIRLEAD_SEED={}", self.1, self.0);
        }
    }
}

#[test]
fn every_schedule_ends_once_in_bounds_with_its_books_straight() {
    let only = std::env::var("FAIRLEAD_SEED").ok().map(|seed| seed.parse().unwrap());
    let mut outcomes: Outcomes = BTreeMap::new();
    for seed in only.map_or(0..SEEDS, |seed| seed..seed + 1) {
        let (mut playing, mut random) = (Playing(seed, 0), Rng::with_seed(seed));
        let stage = Stage::new(&mut random);
        for schedule in 0..SCHEDULES_PER_SEED {
            playing.1 = schedule;
            let played = stage.play(&mut random);
            checks::check(&stage, &played);
            checks::tally(&stage, &played, &mut outcomes);
        }
    }
    println!("{outcomes:?}");
    let rare: Vec<_> =
        OUTCOMES.split(' ').filter(|name| outcomes.get(*name).is_none_or(|count| *count < 10)).collect();
    assert!(only.is_some() || rare.is_empty(), "reached fewer than 10 times: {rare:?}");
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn one_in(random: &mut Rng, count: u32) -> bool {
    random.u32(..count) == 0
}
