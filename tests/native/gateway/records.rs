//! The record store, through the admin routes.

use fairlead::gateway::state::records::Save;
use fairlead::gateway::state::{ObjectId, StateCall};
use futures_util::future::{join, join_all};
use serde_json::{Value, json};

use super::front::{Ask, Front};
use super::sqlite::file_name;
use crate::support::Served;

const HOUR_MS: u64 = 3_600_000;

fn sharded(shards: u32) -> Value {
    json!({ "records": { "shards": shards } })
}

/// Each goes to the shard after the last one's.
fn run_a_minute_apart(front: &Front, count: usize) {
    for _ in 0..count {
        assert_eq!(front.ask(Ask::hello()).status, 200);
        front.world.advance(1 << 16);
    }
}

fn count(front: &Front, path: &str) -> usize {
    front.admin(path)["data"].as_array().unwrap().len()
}

/// Runs listed, events listed, and runs in the stats.
fn counts(front: &Front) -> [usize; 3] {
    let counted = front.admin("/stats")["total"]["runs"].as_u64().unwrap() as usize;
    [count(front, "/runs?limit=500"), count(front, "/audit?limit=500"), counted]
}

#[test]
fn records_stay_readable_when_the_shards_are_fewer() {
    let mut front = Front::new(sharded(64));
    // Far apart, so that unused shards lie between them.
    for _ in 0..3 {
        run_a_minute_apart(&front, 1);
        front.world.advance(20 << 16);
    }
    front.restart(sharded(1));
    run_a_minute_apart(&front, 1);
    assert_eq!(counts(&front), [4, 4, 4]);
}

#[test]
fn a_broken_shard_is_a_named_gap_and_the_others_answer() {
    let front = Front::new(sharded(4));
    front.storage.keep_in_sqlite();
    run_a_minute_apart(&front, 8);
    let ids: Vec<Value> =
        front.admin("/runs")["data"].as_array().unwrap().iter().map(|run| run["id"].clone()).collect();
    front.storage.execute(&ObjectId::Records(2), "DROP TABLE metadata");
    assert_eq!(counts(&front), [6, 6, 6]);
    for path in ["/runs", "/audit", "/stats"] {
        let gaps = front.admin(path)["gaps"].clone();
        assert_eq!(gaps.as_array().unwrap().len(), 1);
        assert!(gaps[0].as_str().unwrap().contains(&file_name(&ObjectId::Records(2))), "{gaps}");
    }
    let status = |id: &Value| {
        front.ask_admin(Ask::new("GET", &format!("/admin/runs/{}", id.as_str().unwrap()))).status
    };
    let mut statuses: Vec<u16> = ids.iter().map(status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 503, 503]);
}

#[test]
fn saves_that_are_repeated_or_out_of_order_leave_each_run_ended_and_counted_once() {
    let source = Front::new(json!({
        "records": { "shards": 1 },
        "clients": { "app": { "keyEnv": "APP_KEY", "requestsPerMinute": 6 } },
    }));
    source.world.serve("a", [100, 200, 300, 70_000, 400, 0].map(|ms| Served::text("hi").after(ms)));
    source.world.block_on(join_all((0..8).map(|_| source.answer(Ask::hello()))));
    source.world.advance(60);
    let total = source.admin("/stats")["total"].clone();
    assert_eq!([&total["runs"], &total["rateLimited"]], [6, 2]);

    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut saves: Vec<Save> = [source.storage.saves(), source.storage.saves()].concat();
        random.shuffle(&mut saves);
        let copy = Front::new(sharded(1));
        for save in saves {
            copy.storage
                .commit(&ObjectId::Records(0), StateCall { request: save.into(), expects_data: false })
                .unwrap();
            // Reading the stats moves the point up to which runs are counted.
            if random.u8(..4) == 0 {
                copy.admin("/stats");
            }
        }
        assert_eq!(copy.admin("/stats")["total"], total, "seed {seed}");
        assert_eq!(copy.admin("/runs"), source.admin("/runs"), "seed {seed}");
        assert_eq!(count(&copy, "/audit"), 6);
    }
}

#[test]
fn a_running_run_is_listed_among_ended_ones_and_its_events_are_found() {
    let front = Front::new(json!({ "records": {}, "routes": { "chat": { "models": ["n/down", "a/m"] } } }));
    front.world.serve("n", [Served::error(503, "down")]);
    front.world.serve("a", [Served::text("slow").after(200_000), Served::text("quick")]);
    let meanwhile = async {
        front.world.host().clock.sleep(100_000).await;
        front.answer(Ask::hello()).await;
        front.world.host().clock.sleep(60).await;
        front.world.set_variable("FAIRLEAD_ADMIN_KEY", "admin-key");
        front.answer(Ask::new("GET", "/admin/runs").key("admin-key")).await.json()
    };
    let (slow, listed) = front.world.block_on(join(front.answer(Ask::hello()), meanwhile));
    assert_eq!([&listed["data"][0]["status"], &listed["data"][1]["status"]], ["completed", "running"]);
    front.world.advance(60);
    assert_eq!(count(&front, "/runs?status=running"), 0);
    let events = front.admin(&format!("/audit?runId={}", slow.header("x-fairlead-run-id").unwrap()));
    let kinds: Vec<&Value> = events["data"].as_array().unwrap().iter().map(|event| &event["type"]).collect();
    assert_eq!(kinds, ["model.attempt", "model.error"]);
}

#[test]
fn what_has_outlived_its_retention_is_deleted_and_still_counted() {
    let front = Front::new(json!({ "records": { "retentionDays": 1, "content": true, "shards": 1 } }));
    run_a_minute_apart(&front, 3);
    front.storage.advance(12 * HOUR_MS);
    run_a_minute_apart(&front, 2);
    front.storage.advance(13 * HOUR_MS);
    assert_eq!(counts(&front), [2, 2, 5]);
    front.storage.advance(12 * HOUR_MS);
    assert_eq!(counts(&front), [0, 0, 5]);
    let left = "SELECT (SELECT count(*) FROM parts) + (SELECT count(*) FROM facets)";
    assert_eq!(front.storage.count(&ObjectId::Records(0), left), 0);
}

#[test]
fn a_backlog_of_expired_events_is_deleted_in_rounds() {
    let front = Front::new(json!({ "records": { "retentionDays": 1, "shards": 1 } }));
    run_a_minute_apart(&front, 1);
    front.storage.execute(
        &ObjectId::Records(0),
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4500)
        INSERT INTO audit SELECT (SELECT facet FROM audit), 'evt_0000' || i, 'run', '{}' FROM n",
    );
    front.storage.advance(HOUR_MS);
    assert_eq!(counts(&front), [1, 1, 1]);
}
