//! What the admin routes tell an operator, and that their figures agree.

use std::task::{Context, Waker};

use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front};
use crate::support::Served;

fn field_of_each(front: &Front, path: &str, field: &str) -> Vec<Value> {
    front.admin(path)["data"].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

fn with_budget(ceiling_usd: f64) -> Front {
    Front::new(json!({
        "records": {},
        "models": { "small": { "vendor": "a", "apiName": "m", "price": { "input": 1, "output": 1 } } },
        "routes": { "chat": { "models": ["small"] } },
        "budgets": { "team": { "ceilingUsd": ceiling_usd }, "other": { "ceilingUsd": 1 } },
        "clients": { "app": { "keyEnv": "APP_KEY", "budget": "team" } },
    }))
}

#[test]
fn changes_to_keys_are_audited_without_the_key() {
    let front = with_budget(1.0);
    let issued = front.issue(json!({ "name": "mobile" }));
    let path = format!("/admin/keys/{}", issued["id"].as_str().unwrap());
    front.ask_admin(Ask::new("PATCH", &path).body(json!({ "budget": "team" })));
    front.ask_admin(Ask::new("DELETE", &path));
    front.ask_admin(Ask::new("DELETE", "/admin/keys/key_0"));
    assert_eq!(field_of_each(&front, "/audit", "type"), ["key.revoked", "key.changed", "key.issued"]);
    assert_eq!(
        field_of_each(&front, "/audit?client=mobile&type=key.issued", "keyId"),
        [issued["id"].clone()]
    );
    assert!(!front.admin("/audit").to_string().contains(issued["key"].as_str().unwrap()));
}

#[test]
fn a_key_cannot_be_issued_expired() {
    let front = with_budget(1.0);
    let reply =
        front.ask_admin(Ask::post("/admin/keys", json!({ "name": "old", "expiresAt": "2020-01-01" })));
    assert_eq!(reply.status, 400);
    assert!(reply.text.contains("in the past"), "{}", reply.text);
    assert_eq!(front.admin("/keys")["data"], json!([]));
}

#[test]
fn a_budgets_denials_and_resets_are_found_by_its_name() {
    let front = with_budget(0.000_000_1);
    assert_eq!(front.ask(Ask::hello()).status, 402);
    front.world.advance(10);
    front.ask_admin(Ask::new("POST", "/admin/budgets/team/reset"));
    assert_eq!(field_of_each(&front, "/audit?budget=team", "type"), ["budget.reset", "budget.denied"]);
    assert_eq!(front.admin("/audit?budget=other")["data"], json!([]));
}

#[test]
fn a_model_is_found_by_the_catalogs_name_or_the_vendors() {
    let front = with_budget(1.0);
    assert_eq!(front.ask(Ask::hello()).status, 200);
    front.world.advance(60);
    for path in ["/runs?model=small", "/runs?model=a/m", "/audit?model=a/m&category=unspecified"] {
        assert_eq!(field_of_each(&front, path, "model"), ["small"], "{path}");
    }
    let names = json!({ "routes": ["chat"], "prompts": [], "models": ["small"], "clients": ["app"] });
    assert_eq!(front.admin("/names"), names);
}

#[test]
fn every_call_that_a_fallback_serves_is_a_failover() {
    let front = Front::new(json!({ "records": {}, "routes": { "chat": { "models": ["a/m", "n/m"] } } }));
    front.world.serve("a", [Served::error(503, "down")]);
    for _ in 0..10 {
        assert_eq!(front.ask(Ask::hello()).status, 200);
    }
    front.world.advance(60);
    let total = &front.admin("/stats?model=a/m")["total"];
    assert!(total["attempts"].as_u64().unwrap() < 10, "the circuit never opened");
    assert_eq!(total["failovers"], 10);
}

#[test]
fn stats_count_the_runs_that_the_top_level_list_has() {
    let parallel = json!({ "models": ["a/m"], "parallelMode": "static_count", "parallelCount": 2 });
    let sections = json!({ "records": {}, "routes": { "chat": { "models": ["a/m"] }, "both": parallel } });
    let mut front = Front::new(sections.clone());
    assert_eq!(front.ask(Ask::chat(CHAT, json!({ "model": "both" }))).status, 200);
    front.world.serve("a", [Served::silent()]);
    let mut lost = Box::pin(front.answer(Ask::hello()));
    assert!(lost.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    front.admin("/runs");
    std::mem::forget(lost);
    front.restart(sections);
    front.world.advance(10 * 60 * 1000);

    let total = front.admin("/stats")["total"].clone();
    assert_eq!(field_of_each(&front, "/runs", "id").len(), 4);
    assert_eq!(field_of_each(&front, "/runs?topLevel=true", "status"), ["failed", "completed"]);
    assert_eq!([&total["runs"], &total["errors"]], [2, 1]);
    assert!(total["p95LatencyMs"].is_u64());
}
