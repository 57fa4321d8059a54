//! Budgets and keys' terms that are changed while the gateway runs, and reading earlier periods.

use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front, Reply};
use crate::support::plus;

const DAY_MS: u64 = 86_400_000;

/// A call costs $0.0003.
pub fn priced(more: Value) -> Value {
    let models = json!({ "chat": { "vendor": "a", "price": { "input": 2, "output": 10 } } });
    plus(json!({ "models": models, "routes": {}, "records": {} }), more)
}

/// It reserves less than it costs, so a budget of $0.0003 admits exactly one.
pub fn short() -> Ask {
    Ask::chat(CHAT, json!({ "max_tokens": 10 }))
}

pub fn put(front: &Front, name: &str, terms: Value) -> Reply {
    front.ask_admin(Ask::new("PUT", &format!("/admin/budgets/{name}")).body(terms))
}

pub fn text<'v>(value: &'v Value, field: &str) -> &'v str {
    value[field].as_str().unwrap()
}

pub fn column(page: &Value, field: &str) -> Value {
    page["data"].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

fn patch(front: &Front, key: &Value, terms: Value) -> Reply {
    front.ask_admin(Ask::new("PATCH", &format!("/admin/keys/{}", text(key, "id"))).body(terms))
}

fn status(front: &Front, key: &Value) -> u16 {
    front.ask(short().key(text(key, "key"))).status
}

#[test]
fn a_budget_is_made_raised_and_deleted_and_each_change_is_audited() {
    let mut front = Front::new(priced(json!({ "budgets": { "fixed": { "ceilingUsd": 1 } } })));
    assert_eq!(put(&front, "search", json!({ "ceilingUsd": 0.0003, "period": "month" })).status, 201);
    let key = front.issue(json!({ "name": "indexer", "budget": "search" }));
    assert_eq!([status(&front, &key), status(&front, &key)], [200, 402]);

    let raised = put(&front, "search", json!({ "ceilingUsd": 2, "period": "month" }));
    assert_eq!((raised.status, &raised.json()["spentUsd"]), (200, &json!(0.0003)));
    assert_eq!(status(&front, &key), 200);
    front.restart(priced(json!({ "budgets": { "fixed": { "ceilingUsd": 1 } } })));
    assert_eq!(status(&front, &key), 200);
    assert_eq!(column(&front.admin("/budgets"), "source"), json!(["catalog", "admin"]));
    assert_eq!(column(&front.admin("/keys"), "problem"), json!([null]));
    front.ask(Ask::new("GET", "/readyz"));
    assert!(front.world.logs().iter().all(|entry| !entry.message.contains("not in the catalog")));

    let delete = || front.ask_admin(Ask::new("DELETE", "/admin/budgets/search"));
    let refused = delete();
    assert!(refused.status == 409 && refused.text.contains("`indexer`"), "{}", refused.text);
    patch(&front, &key, json!({ "budget": null }));
    front.world.advance(10);
    assert_eq!([delete().status, delete().status], [200, 404]);
    let events = front.admin("/audit?budget=search");
    let types = json!(["budget.deleted", "budget.changed", "budget.denied", "budget.created"]);
    let sorted = |list: Value| {
        let mut list: Vec<String> = serde_json::from_value(list).unwrap();
        list.sort();
        list
    };
    assert_eq!(sorted(column(&events, "type")), sorted(types));
    let changed = column(&front.admin("/audit?type=budget.changed"), "detail");
    assert_eq!(changed, json!(["budget search, ceilingUsd from 0.0003 to 2"]));
}

#[test]
fn a_wrong_budget_is_refused_with_its_cause() {
    let front = Front::new(priced(json!({ "budgets": { "fixed": { "ceilingUsd": 1 } } })));
    for (name, terms, code, cause) in [
        ("fixed", json!({ "ceilingUsd": 2 }), 409, "the catalog's"),
        ("key_1", json!({ "ceilingUsd": 2 }), 400, "ownBudget"),
        ("a%0Ab", json!({ "ceilingUsd": 2 }), 400, "name"),
        ("new", json!({ "ceilingUsd": 0 }), 400, "above zero"),
        ("new", json!({ "ceilingUsd": 2, "perod": "day" }), 400, "period"),
        ("new", json!({ "ceilingUsd": 2, "alertAt": [80] }), 400, "such as 0.8"),
        ("new", json!({}), 400, "ceilingUsd"),
    ] {
        let reply = put(&front, name, terms);
        assert!(reply.status == code && reply.text.contains(cause), "{name}: {}", reply.text);
    }
    assert_eq!(column(&front.admin("/budgets"), "name"), json!(["fixed"]));
}

#[test]
fn a_replica_learns_of_a_changed_budget_or_key_within_five_seconds() {
    let front = Front::new(priced(json!({})));
    let replica = front.replica(priced(json!({})));
    put(&front, "team", json!({ "ceilingUsd": 1 }));
    let key = front.issue(json!({ "name": "app", "budget": "team" }));
    assert_eq!(status(&replica, &key), 200);
    put(&front, "team", json!({ "ceilingUsd": 0.0003 }));
    assert_eq!(status(&front, &key), 402);
    front.world.advance(5000);
    assert_eq!(status(&replica, &key), 402);
    patch(&front, &key, json!({ "routes": [] }));
    front.world.advance(5000);
    assert_eq!(status(&replica, &key), 403);
}

#[test]
fn a_catalog_that_takes_over_a_budgets_name_keeps_its_spend() {
    let mut front = Front::new(priced(json!({})));
    put(&front, "team", json!({ "ceilingUsd": 1 }));
    let key = front.issue(json!({ "name": "app", "budget": "team" }));
    assert_eq!(status(&front, &key), 200);
    front.reload(priced(json!({ "budgets": { "team": { "ceilingUsd": 0.0003 } } })));
    assert_eq!(status(&front, &key), 402);
    assert_eq!(column(&front.admin("/budgets"), "source"), json!(["catalog"]));
}

#[test]
fn every_term_of_a_key_can_be_set_and_removed() {
    let front = Front::new(priced(json!({ "budgets": { "team": { "ceilingUsd": 1 } } })));
    let key = front.issue(json!({ "name": "old" }));
    let terms = json!({
        "budget": "team", "ownBudget": { "ceilingUsd": 0.5 }, "routes": ["chat"], "effortCeiling": "low",
        "requestsPerMinute": 5, "tokensPerMinute": 6000, "maxConcurrent": 7, "expiresAt": 4_000_000_000_000_u64,
    });
    for (name, value) in terms.as_object().unwrap() {
        assert_eq!(&patch(&front, &key, json!({ name: value })).json()[name], value);
    }
    let renamed = patch(&front, &key, json!({ "name": "new" })).json();
    for (name, value) in terms.as_object().unwrap() {
        assert_eq!(&renamed[name], value, "{name} was not kept");
    }
    assert_eq!(status(&front, &key), 200);
    assert_eq!(column(&front.admin("/runs"), "agentId"), json!(["new"]));
    for name in terms.as_object().unwrap().keys() {
        assert_eq!(patch(&front, &key, json!({ name: null })).json()[name], Value::Null);
    }
    let details = column(&front.admin("/audit?type=key.changed"), "detail");
    assert_eq!(details.as_array().unwrap().len(), 17);
    assert!(details.to_string().contains("maxConcurrent from 7 to none"), "{details}");
    for wrong in [json!({}), json!({ "name": null }), json!({ "maxConcurrent": 0 }), json!({ "hint": "x" })] {
        assert_eq!(patch(&front, &key, wrong).status, 400);
    }
}

#[test]
fn a_keys_own_budget_is_charged_beside_its_teams_and_the_key_reads_both() {
    let front = Front::new(priced(json!({ "budgets": { "team": { "ceilingUsd": 1 } } })));
    let terms = |name| json!({ "name": name, "budget": "team", "ownBudget": { "ceilingUsd": 0.0003 } });
    let (one, two) = (front.issue(terms("one")), front.issue(terms("two")));
    assert_eq!([status(&front, &one), status(&front, &one), status(&front, &two)], [200, 402, 200]);

    let own = front.ask(Ask::new("GET", "/v1/budget").key(text(&one, "key"))).json();
    assert_eq!([&own["name"], &own["source"], &own["spentUsd"]], [&one["id"], &json!("key"), &json!(0.0003)]);
    assert_eq!(own["shared"]["spentUsd"], 0.0006);
    assert!(!own.to_string().contains("two"), "another client is named: {own}");

    front.ask_admin(Ask::new("POST", &format!("/admin/budgets/{}/reset", text(&one, "id"))));
    assert_eq!(status(&front, &one), 200);
    let alone = front.issue(json!({ "name": "alone", "ownBudget": { "ceilingUsd": 0.0003 } }));
    assert_eq!([status(&front, &alone), status(&front, &alone)], [200, 402]);

    assert_eq!(front.ask(Ask::new("GET", "/v1/budget")).json()["error"]["code"], "no_budget");
    assert_eq!(front.ask(Ask::new("GET", "/v1/budget").key("wrong")).status, 401);
}

#[test]
fn earlier_days_and_months_can_be_read_after_they_are_merged() {
    let sections = priced(json!({
        "budgets": { "team": { "ceilingUsd": 1, "period": "month" } },
        "clients": { "app": { "keyEnv": "APP_KEY", "budget": "team" } },
    }));
    let mut front = Front::new(sections.clone());
    let other = front.issue(json!({ "name": "other", "budget": "team" }));
    assert_eq!(status(&front, &other), 200);
    for days in [0, 3, 27, 0, 5] {
        front.world.advance(days * DAY_MS);
        assert_eq!(front.ask(short()).status, 200);
    }
    front.restart(sections);
    let months = front.admin("/budgets/team/periods");
    assert_eq!(column(&months, "period"), json!(["2027-02", "2027-01"]));
    assert_eq!(column(&months, "spentUsd"), json!([0.0009, 0.0009]));
    assert_eq!(months["data"][1]["byAgent"]["other"]["tokens"], 110);

    let days = front.admin("/budgets/team/periods?by=day&limit=3");
    assert_eq!(column(&days, "period"), json!(["2027-02-06", "2027-02-01", "2027-01-05"]));
    assert_eq!(column(&days, "spentUsd"), json!([0.0003, 0.0006, 0.0003]));
    let rest = front.admin(&format!("/budgets/team/periods?by=day&cursor={}", text(&days, "nextCursor")));
    assert_eq!((column(&rest, "period"), &rest["nextCursor"]), (json!(["2027-01-02"]), &Value::Null));

    let own = front.ask(Ask::new("GET", "/v1/budget/periods")).json();
    assert_eq!(column(&own, "spentUsd"), json!([0.0009, 0.0009]));
    assert!(!own.to_string().contains("other"));

    front.ask_admin(Ask::new("POST", "/admin/budgets/team/reset"));
    assert_eq!(
        column(&front.admin("/budgets/team/periods?by=day"), "period"),
        json!(["2027-01-05", "2027-01-02"])
    );
}
