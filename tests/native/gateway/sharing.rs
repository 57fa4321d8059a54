//! Weights and affinity, as a gateway's clients and its operator meet them.

use std::collections::HashSet;

use serde_json::json;

use super::front::{Ask, Front};

fn front() -> Front {
    let offerings = json!([{ "vendor": "a", "weight": 1 }, { "vendor": "n", "weight": 1 }]);
    Front::new(
        json!({ "models": { "m": { "offerings": offerings } }, "routes": { "chat": { "model": "m" } } }),
    )
}

#[test]
fn our_session_header_and_the_agents_own_place_a_conversation() {
    let front = front();
    let home = |ask: Ask| front.ask(ask).header("x-fairlead-vendor").unwrap().to_owned();
    let mut homes = HashSet::new();
    for session in (0..20).map(|number| number.to_string()) {
        let own =
            home(Ask::hello().header("x-fairlead-session", &session).header("x-session-affinity", "other"));
        for name in ["x-claude-code-session-id", "x-session-affinity"] {
            assert_eq!(home(Ask::hello().header(name, &session)), own);
        }
        homes.insert(own);
    }
    assert_eq!(homes.len(), 2);
}

#[test]
fn only_the_admin_reads_the_offerings_health_and_share() {
    let front = front();
    let vendor = front.ask(Ask::hello()).header("x-fairlead-vendor").unwrap().to_owned();
    let listed = front.admin("/offerings");
    assert_eq!((&listed["windowSeconds"], listed["offerings"].as_array().unwrap().len()), (&json!(300), 2));
    for offering in listed["offerings"].as_array().unwrap() {
        let share = if offering["vendor"] == vendor { 1.0 } else { 0.0 };
        assert_eq!((&offering["health"], &offering["share"]), (&json!("ready"), &json!(share)));
    }
    assert_eq!(front.ask(Ask::new("GET", "/admin/offerings")).status, 401);
}

#[test]
fn an_offering_that_only_a_route_names_is_listed_before_it_is_called() {
    let front = Front::new(
        json!({ "models": {}, "routes": { "chat": { "models": ["a/x"] }, "o*": { "models": ["n/o*"] } } }),
    );
    let listed = front.admin("/offerings");
    let models: Vec<_> = listed["offerings"].as_array().unwrap().iter().map(|it| &it["model"]).collect();
    assert_eq!(models, ["a/x"]);
}
