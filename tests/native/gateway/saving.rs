use futures_util::future::join_all;
use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front};
use crate::support::Served;

fn recording() -> Front {
    Front::new(json!({ "records": { "enabled": true } }))
}

/// For each save, its writes of this kind.
fn writes(front: &Front, kind: &str) -> Vec<Vec<Value>> {
    let calls = front.objects.calls.borrow();
    let of_kind = |all: &Value| {
        all.as_array().unwrap().iter().filter(|it| it[0] == kind).map(|it| it[1].clone()).collect()
    };
    calls.iter().map(|(_, arguments)| of_kind(&arguments[2])).collect()
}

#[test]
fn storage_is_not_touched_when_nothing_needs_it() {
    let front = Front::new(json!({}));
    front.ask(Ask::hello());
    front.ask(Ask::hello().key("wrong"));
    assert_eq!(front.world.open_timers(), 0);
    front.world.advance(60_000);
    assert!(front.objects.calls.borrow().is_empty());
}

#[test]
fn many_requests_are_saved_in_one_call() {
    let front = recording();
    front.world.block_on(join_all((0..100).map(|_| front.answer(Ask::hello()))));
    front.world.advance(60);
    let counts =
        ["run", "event", "rollup"].map(|kind| writes(&front, kind).iter().map(Vec::len).collect::<Vec<_>>());
    assert_eq!(counts, [[100], [100], [1]]);
}

#[test]
fn a_store_that_never_answers_delays_no_reply() {
    let front = recording();
    front.objects.answer.take();
    assert_eq!((front.ask(Ask::hello()).status, front.world.elapsed_ms()), (200, 0));
    front.world.advance(30_000);
    assert!(front.world.logs().iter().any(|entry| entry.message.contains("were not saved")));
    assert_eq!(front.world.open_timers(), 0);
    // The same id each time, so that a save which did get through is not counted twice.
    let calls = front.objects.calls.borrow();
    assert!(calls.len() == 4 && calls.iter().all(|call| *call == calls[0]));
}

#[test]
fn a_failing_store_is_not_kept_more_than_memory_allows() {
    let front = Front::new(json!({ "records": { "content": true } }));
    front.objects.answer.replace(Some(Err("down".into())));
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
    let is_running: Vec<Value> = writes(&front, "run").concat().iter().map(|run| run[4].clone()).collect();
    assert_eq!(is_running, [true, false]);
    assert_eq!((writes(&front, "alive").concat().len(), writes(&front, "rollup").concat().len()), (2, 1));
}
