//! A state folder that the first release wrote. `tests/fixtures/README.md` says what it holds.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use fairlead::gateway::state::ObjectId;
use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front};
use super::sqlite::TestStorage;
use crate::support::{START_MS, Served, plus};

/// A gateway on a fresh copy of the folder, at the moment when the old one was killed.
fn reopen(name: &str, catalog_changes: Value) -> (Front, Value) {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("released").join(name);
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder).unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-0.1.0.tar.gz");
    assert!(Command::new("tar").args(["-xzf", archive]).current_dir(&folder).status().unwrap().success());
    let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let mut catalog = plus(expected["catalog"].clone(), catalog_changes);
    catalog["vendors"]["lab"]["apiKeyEnv"] = json!("PROVIDER_KEY");
    let mut front = Front::new(catalog);
    front.storage = TestStorage::in_folder(&front.world, &folder.join("state"));
    front.world.set_variable("TEST_CLIENT_KEY", "app-key");
    front.world.advance(expected["writtenAt"].as_u64().unwrap() - START_MS);
    (front, expected)
}

/// Later builds may add fields, but must give every one that the release gave.
fn assert_includes(actual: &Value, expected: &Value, path: &str) {
    match expected {
        Value::Object(fields) => {
            for (name, value) in fields {
                assert_includes(&actual[name], value, &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(actual.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_includes(&actual[index], item, &format!("{path}[{index}]"));
            }
        }
        Value::Number(number) => assert_eq!(actual.as_f64(), number.as_f64(), "{path}"),
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

fn assert_answers_as_before(front: &Front, expected: &Value) {
    for (path, answer) in expected["answers"].as_object().unwrap() {
        assert_includes(&front.admin(path), answer, path);
    }
}

fn hello() -> Ask {
    Ask::chat(CHAT, json!({ "max_tokens": 50 }))
}

#[test]
fn every_admin_route_answers_as_it_did() {
    let (front, expected) = reopen("answers", json!({}));
    assert_eq!(expected["answers"]["/runs"]["data"].as_array().unwrap().len(), 8);
    assert_answers_as_before(&front, &expected);
    front.storage.restart();
    assert_answers_as_before(&front, &expected);
}

#[test]
fn its_records_stay_readable_under_fewer_shards() {
    let (front, expected) = reopen("fewer", json!({ "records": { "shards": 1 } }));
    assert_answers_as_before(&front, &expected);
}

#[test]
fn its_keys_rate_counts_and_open_lease_carry_on() {
    let (front, expected) = reopen("carry-on", json!({}));
    front.world.serve("a", [Served::text("hello")]);
    let status = |key: &str| front.ask(hello().key(expected["keys"][key].as_str().unwrap())).status;
    assert_eq!([status("limited"), status("revoked")], [429, 401]);
    front.world.advance(300_000);
    assert_eq!(status("limited"), 200);

    let picos = |usd: &Value| (usd.as_f64().unwrap() * 1e12).round() as u64;
    let before = &expected["answers"]["/budgets"]["data"][0];
    let after = front.admin("/budgets/team");
    assert!(picos(&before["reservedUsd"]) > 0);
    assert_eq!(picos(&after["spentUsd"]), picos(&before["spentUsd"]) + picos(&before["reservedUsd"]));
    assert_eq!(picos(&after["reservedUsd"]), 0);
    assert_eq!(front.admin("/runs?errorClass=unknown")["data"][0]["error"]["code"], "gateway_lost");
    front.world.advance(60);
    assert_eq!(front.admin("/stats")["total"]["runs"], 9, "the lost run counts too");
}

#[test]
fn a_large_shard_is_upgraded_in_steps_and_is_a_named_gap_meanwhile() {
    let (front, _) = reopen("large", json!({}));
    front.storage.execute(
        &ObjectId::Records(1),
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 5499)
        INSERT INTO runs SELECT printf('run_%012x%016x', 1798000000000 + i / 3, i), 0, (SELECT min(id) FROM facets
            WHERE log = 'runs'), NULL, NULL, 0, json_object('id', i) FROM n",
    );
    assert!(front.admin("/runs")["gaps"][0].as_str().unwrap().contains("being upgraded"));
    front.storage.advance(1000);
    let mut count = 0;
    let mut cursor = json!("");
    while let Some(at) = cursor.as_str() {
        let page = front.admin(&format!("/runs?limit=500&cursor={at}"));
        assert_eq!(page["gaps"], Value::Null);
        count += page["data"].as_array().unwrap().len();
        cursor = page["nextCursor"].clone();
    }
    assert_eq!(count, 5508);
}
