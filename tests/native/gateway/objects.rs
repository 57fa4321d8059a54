//! Transactions and group commit.

use std::cell::Cell;
use std::rc::Rc;

use fairlead::gateway::state::rate::{CountRequest, RateDecision, RateLimits};
use fairlead::gateway::state::records::{EventRow, Save};
use fairlead::gateway::state::{Object, ObjectId, StateCall, StateRequest, StateResponse};
use rusqlite::Connection;
use serde_json::json;

use super::front::{Ask, Front};
use super::sqlite::Sqlite;
use crate::support::START_MS;

fn object() -> (Object, Rc<Cell<usize>>) {
    let commits = Rc::<Cell<usize>>::default();
    let connection = Rc::new(Connection::open_in_memory().unwrap());
    (Object::new(Box::new(Sqlite { connection, commits: commits.clone() })), commits)
}

fn call(request: impl Into<StateRequest>) -> StateCall {
    StateCall { request: request.into(), expects_data: false }
}

/// Whether each of the calls was let through a limit of three a minute. None is an error.
fn allowed(object: &mut Object, calls: &[StateCall], now_ms: u64) -> Vec<Option<bool>> {
    let is_allowed =
        |response| matches!(response, StateResponse::CountRequest(RateDecision { refusal: None, .. }));
    object.commit(calls, now_ms).into_iter().map(|outcome| outcome.ok().map(is_allowed)).collect()
}

fn counting() -> StateCall {
    let limits = RateLimits { requests_per_minute: Some(3), ..RateLimits::default() };
    call(CountRequest { limits, ..CountRequest::default() })
}

#[test]
fn calls_that_arrive_together_share_one_commit() {
    let (mut object, commits) = object();
    allowed(&mut object, &[counting()], START_MS);
    commits.set(0);
    assert_eq!(allowed(&mut object, &vec![counting(); 3], START_MS), [Some(true), Some(true), Some(false)]);
    assert_eq!(commits.get(), 1);
}

#[test]
fn a_call_that_fails_takes_no_other_with_it_and_leaves_nothing() {
    let front = Front::new(json!({}));
    front.storage.keep_in_sqlite();
    let connection = front.storage.database(&ObjectId::Records(0));
    let mut object = Object::new(Box::new(Sqlite { connection: connection.clone(), commits: Rc::default() }));
    let saving = |id: &str| {
        let event = EventRow { id: id.into(), facet: "{}".into(), run_id: "run".into(), body: "{}".into() };
        call(Save { retention_days: 30, events: vec![event], ..Save::default() })
    };
    object.commit(&[saving("first")], START_MS);
    let refuse =
        "CREATE TRIGGER refuse AFTER INSERT ON audit WHEN new.id = 'bad' BEGIN SELECT raise(FAIL, 'no'); END";
    connection.execute_batch(refuse).unwrap();
    let outcomes = object.commit(&["good", "bad", "last"].map(saving), START_MS);
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    let stored: String =
        connection.query_row("SELECT group_concat(id) FROM audit", [], |row| row.get(0)).unwrap();
    assert_eq!(stored, "first,good,last");
}

#[test]
fn a_quiet_object_seldom_waits_and_a_busy_one_always_does() {
    let waits = |group_size: usize| {
        let (mut object, _) = object();
        let turn = |_: &usize| {
            let is_waiting = object.should_wait();
            object.commit(&vec![counting(); if is_waiting { group_size } else { 1 }], START_MS);
            is_waiting
        };
        (0..32).filter(turn).count()
    };
    assert_eq!([waits(1), waits(2)], [2, 32]);
}

#[test]
fn no_minute_holds_more_requests_than_the_limit() {
    let (mut object, _) = object();
    let mut random = fastrand::Rng::with_seed(3);
    let mut now_ms = START_MS;
    let mut granted: Vec<u64> = Vec::new();
    for _ in 0..400 {
        now_ms += random.u64(0..25_000);
        let within = |ms: u64| granted.iter().filter(|at| now_ms - **at < ms).count();
        if allowed(&mut object, &[counting()], now_ms) == [Some(true)] {
            assert!(within(60_000) < 3);
            granted.push(now_ms);
        } else {
            assert!(within(61_000) >= 3);
        }
    }
}

#[test]
fn a_ledger_forgets_what_it_could_not_write() {
    let front = Front::new(json!({
        "budgets": { "team": { "ceilingUsd": 100 } },
        "defaults": { "budget": "team", "defaultPricing": { "input": 1, "output": 1 } },
    }));
    front.storage.keep_in_sqlite();
    let ledger = ObjectId::Budget("team".into());
    assert_eq!(front.ask(Ask::hello()).status, 200);
    let before = front.admin("/budgets/team");
    front.storage.execute(&ledger, "PRAGMA query_only = ON");
    assert_eq!(front.ask(Ask::hello()).status, 503);
    front.storage.execute(&ledger, "PRAGMA query_only = OFF");
    assert_eq!(front.admin("/budgets/team"), before);
}
