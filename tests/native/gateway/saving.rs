use futures_util::future::join_all;
use serde_json::json;

use super::front::{Ask, CHAT, Front};
use super::sqlite::Outage;
use crate::support::Served;

fn recording() -> Front {
    Front::new(json!({ "records": { "enabled": true } }))
}

#[test]
fn storage_is_not_touched_when_nothing_needs_it() {
    let front = Front::new(json!({}));
    front.ask(Ask::hello());
    front.ask(Ask::hello().key("wrong"));
    assert_eq!(front.world.open_timers(), 0);
    front.world.advance(60_000);
    assert!(front.storage.calls.borrow().is_empty());
}

#[test]
fn many_requests_are_saved_in_one_call() {
    let front = recording();
    front.world.block_on(join_all((0..100).map(|_| front.answer(Ask::hello()))));
    front.world.advance(60);
    let counts: Vec<_> =
        front.storage.saves().iter().map(|save| (save.runs.len(), save.events.len())).collect();
    assert_eq!(counts, [(100, 100)]);
    assert_eq!(front.admin("/stats")["data"].as_array().unwrap().len(), 1);
}

#[test]
fn a_store_that_never_answers_delays_no_reply() {
    let front = recording();
    front.storage.outage.set(Some(Outage::Silent));
    assert_eq!((front.ask(Ask::hello()).status, front.world.elapsed_ms()), (200, 0));
    front.world.advance(30_000);
    assert!(front.world.logs().iter().any(|entry| entry.message.contains("were not saved")));
    assert_eq!(front.world.open_timers(), 0);
    // The same id each time, so that a save which did get through is not counted twice.
    let saves = front.storage.saves();
    assert!(saves.len() == 4 && saves.iter().all(|save| json!(save) == json!(saves[0])));
}

#[test]
fn a_failing_store_is_not_kept_more_than_memory_allows() {
    let front = Front::new(json!({ "records": { "content": true } }));
    front.storage.outage.set(Some(Outage::Failing));
    let large = json!({ "messages": [{ "role": "user", "content": "x".repeat(9 * 1024 * 1024) }] });
    let lost = || front.world.logs().iter().filter(|entry| entry.message.contains("were not saved")).count();
    for lost_so_far in [0, 1] {
        front.ask(Ask::chat(CHAT, large.clone()));
        front.world.advance(60);
        assert_eq!(lost(), lost_so_far);
    }
}

#[test]
fn a_long_run_is_saved_as_running_and_kept_alive() {
    let front = recording();
    front.world.serve("a", [Served::text("late").after(150_000)]);
    front.ask(Ask::hello());
    front.world.advance(60);
    let saves = front.storage.saves();
    let is_running: Vec<bool> = saves.iter().flat_map(|save| &save.runs).map(|run| run.is_running).collect();
    assert_eq!(is_running, [true, false]);
    assert_eq!(saves.iter().flat_map(|save| &save.alive).count(), 2);
    assert_eq!(front.admin("/stats")["total"]["runs"], 1);
}

#[test]
fn runs_outlast_an_outage_of_the_store() {
    let front = recording();
    front.storage.outage.set(Some(Outage::Failing));
    for _ in 0..10 {
        front.ask(Ask::hello());
        front.world.advance(60_000);
    }
    front.storage.outage.set(None);
    front.ask(Ask::hello());
    front.world.advance(60);
    assert_eq!(front.admin("/stats")["total"]["runs"], 11);
    assert_eq!(front.admin("/audit")["data"].as_array().unwrap().len(), 11);
}
