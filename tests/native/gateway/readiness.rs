//! `/readyz`, and storage that has been damaged.

use fairlead::gateway::state::ObjectId;
use serde_json::{Value, json};

use super::front::{Ask, Front};
use super::sqlite::{Outage, file_name};

fn paying_from(budget: &str) -> Value {
    json!({
        "budgets": { budget: { "ceilingUsd": 100 } },
        "clients": { "app": { "keyEnv": "APP_KEY", "budget": budget } },
        "defaults": { "defaultPricing": { "input": 1, "output": 1 } },
        "records": {},
    })
}

fn readyz(front: &Front) -> u16 {
    front.ask(Ask::new("GET", "/readyz").key("")).status
}

#[test]
fn a_disk_that_takes_no_writes_is_not_ready_until_it_does_again() {
    let front = Front::new(paying_from("team"));
    front.storage.keep_in_sqlite();
    let ledger = ObjectId::Budget("team".into());
    assert_eq!(readyz(&front), 200);
    front.storage.execute(&ledger, "PRAGMA query_only = ON");
    assert_eq!(front.ask(Ask::hello()).status, 503);
    assert_eq!([readyz(&front), front.ask(Ask::new("GET", "/healthz")).status], [503, 200]);

    // With no traffic at all, the probe's own write shows it.
    front.storage.execute(&ObjectId::Probe, "PRAGMA query_only = ON");
    front.world.advance(60_000);
    assert_eq!(readyz(&front), 503);
    for object in [ledger, ObjectId::Probe] {
        front.storage.execute(&object, "PRAGMA query_only = OFF");
    }
    front.world.advance(5000);
    assert_eq!(readyz(&front), 200);
}

#[test]
fn what_is_wrong_is_logged_once_and_told_only_to_the_admin() {
    let mut front = Front::new(paying_from("team"));
    front.storage.keep_in_sqlite();
    readyz(&front);
    front.storage.execute(&ObjectId::Records(3), "UPDATE versions SET version = 99");
    front.restart(paying_from("team"));
    let file = file_name(&ObjectId::Records(3));
    let anonymous = front.ask(Ask::new("GET", "/readyz"));
    assert_eq!((anonymous.status, anonymous.json()), (503, json!({ "status": "storage_unavailable" })));
    assert!(
        front.ask_admin(Ask::new("GET", "/readyz")).json()["problems"][0].as_str().unwrap().contains(&file)
    );
    assert_eq!(front.world.logs().iter().filter(|entry| entry.message.contains(&file)).count(), 1);
}

#[test]
fn storage_that_never_answers_is_not_ready_and_is_probed_only_now_and_then() {
    let front = Front::new(json!({}));
    readyz(&front);
    front.storage.calls.take();
    assert!((0..50).all(|_| readyz(&front) == 200));
    assert!(front.storage.calls.borrow().is_empty());
    front.storage.outage.set(Some(Outage::Silent));
    front.world.advance(5000);
    assert_eq!(readyz(&front), 503);
}

#[test]
fn a_shard_that_is_busy_with_a_long_search_leaves_the_gateway_ready() {
    let front = Front::new(paying_from("team"));
    front.storage.outage.set(Some(Outage::BusyShards));
    assert_eq!(readyz(&front), 200);
}

#[test]
fn records_that_wait_for_their_store_outlast_a_reload_and_are_sent_on_the_way_out() {
    let mut front = Front::new(json!({ "records": {} }));
    front.storage.outage.set(Some(Outage::Failing));
    assert_eq!(front.ask(Ask::hello()).status, 200);
    front.world.advance(60_000);
    assert_eq!(readyz(&front), 503);
    front.world.advance(1);
    front.storage.outage.set(None);
    front.reload(json!({ "records": {} }));
    front.server.start_draining();
    assert_eq!(readyz(&front), 503);
    front.world.advance(1000);
    front.restart(json!({ "records": {} }));
    assert_eq!(front.admin("/stats")["total"]["runs"], 1);
}

#[test]
fn a_ledger_that_is_emptied_while_in_use_refuses_calls_and_is_named() {
    let front = Front::new(paying_from("team"));
    front.storage.keep_in_sqlite();
    let ledger = ObjectId::Budget("team".into());
    assert_eq!(front.ask(Ask::hello()).status, 200);
    front.storage.empty(&ledger);
    let reply = front.ask(Ask::hello());
    assert!(reply.status == 503 && reply.text.contains(&file_name(&ledger)), "{reply:?}");
    assert_eq!((front.world.sent().len(), readyz(&front)), (1, 503));
}

#[test]
fn a_draining_gateway_is_not_ready_and_starts_no_run() {
    let front = Front::new(json!({}));
    front.server.start_draining();
    let reply = front.ask(Ask::hello());
    assert_eq!((readyz(&front), reply.status, reply.header("retry-after")), (503, 503, Some("1")));
    assert!(front.world.sent().is_empty());
}

#[test]
fn the_keys_of_a_renamed_budget_are_named_and_can_be_moved() {
    let mut front = Front::new(paying_from("old"));
    let key = front.issue(json!({ "name": "ci", "budget": "old" }));
    let id = key["id"].as_str().unwrap();
    front.issue(json!({ "name": "free" }));
    let revoked = front.issue(json!({ "name": "gone", "budget": "old" }));
    front.ask_admin(Ask::new("DELETE", &format!("/admin/keys/{}", revoked["id"].as_str().unwrap())));
    readyz(&front);
    front.reload(paying_from("new"));

    assert_eq!(readyz(&front), 200);
    let logs = front.world.logs();
    assert!(
        logs.len() == 1 && [id, "`ci`", "`old`"].iter().all(|part| logs[0].message.contains(part)),
        "{logs:?}"
    );
    let keys = front.admin("/keys");
    let affected: Vec<_> =
        keys["data"].as_array().unwrap().iter().filter(|it| it["problem"].is_string()).collect();
    assert!(affected.len() == 1 && affected[0]["id"] == id);

    let move_to = |budget: &str| {
        front.ask_admin(Ask::new("PATCH", &format!("/admin/keys/{id}")).body(json!({ "budget": budget })))
    };
    assert_eq!(move_to("old").status, 400);
    assert_eq!(move_to("new").json()["problem"], Value::Null);
    assert_eq!(front.ask(Ask::hello().key(key["key"].as_str().unwrap())).status, 200);
    assert!(front.admin("/budgets/new")["byAgent"]["ci"].is_object());
}
