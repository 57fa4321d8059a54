//! `fairlead check --live`.

use super::harness::*;
use crate::support::Sent;

fn check(rig: &Rig, models: &[&str]) -> Value {
    let models: Vec<_> = models.iter().map(|model| model.to_string()).collect();
    json!(rig.world.block_on(rig.engine.check_live(rig.context(), &models)).unwrap())
}

/// Rejects `temperature`, and a tool result that answers no call.
fn provider(sent: &Sent) -> Served {
    let messages = sent.body["messages"].as_array().unwrap();
    if sent.body.get("temperature").is_some() {
        return Served::error(400, "Unsupported parameter: 'temperature' is not supported with this model.");
    }
    match messages.last().unwrap() {
        last if last["role"] == "tool" && last["tool_call_id"] == messages[1]["tool_calls"][0]["id"] => {
            Served::text("Sunny.")
        }
        last if last["role"] == "tool" => Served::error(400, "no such tool call"),
        _ if sent.body["tools"].is_array() => calling(&[r#"{"city":"Paris"}"#]),
        _ if sent.body["response_format"].is_object() => Served::text("{city: 'Paris', sights: []}"),
        _ if sent.body["stream"] == true => Served::stream(&["Pa", "ris"]),
        _ => Served::text("Paris"),
    }
}

#[test]
fn each_candidate_is_tried_alone_with_its_routes_parameters() {
    let rig = rig(
        json!({ "routes": { "one": { "models": ["ma", "mb"], "temperature": 0.2 }, "two": { "models": ["mb"] } } }),
    );
    rig.world.serve_with("a", provider);
    rig.world.serve("b", [Served::error(401, "bad key")]);
    rig.world.set_variable("C_KEY", "");
    rig.world.set_variable("N_KEY", "");
    let checks = check(&rig, &[]);
    assert_eq!(column(&checks, "model"), "ma mb mc mn");
    let trials = &checks[0]["trials"];
    assert_eq!(column(trials, "name"), "text stream tools schema");
    assert_eq!(column(trials, "error"), "null null null null");
    assert_eq!(column(trials, "answer"), "Paris Paris Sunny. {city: 'Paris', sights: []}");
    assert!(trials[0]["adapted"].to_string().contains("left out temperature"), "{trials}");
    assert!(trials[3]["adapted"].to_string().contains("repaired the JSON (json5)"), "{trials}");
    assert_eq!(trials[2]["costUsd"].as_f64().unwrap(), 2.0 * trials[0]["costUsd"].as_f64().unwrap());
    has(&checks[1], json!({ "trials": [{ "name": "text", "error": { "class": "authentication" } }] }));
    has(&checks[2], json!({ "skipped": "it has no key", "trials": [] }));
    assert_eq!(rig.world.called().iter().filter(|name| *name != "a").count(), 1);
}

#[test]
fn a_model_that_never_calls_the_tool_or_breaks_the_schema_fails_those_trials() {
    let rig = plain();
    let trials = &check(&rig, &["ma"])[0]["trials"];
    has(&trials[0], json!({ "error": null }));
    says(&trials[2]["error"]["message"], "did not call the tool");
    has(&trials[3], json!({ "error": { "class": "invalid_output" } }));
}

#[test]
fn a_pattern_is_not_sent_as_a_models_name() {
    let rig = rig(json!({ "models": {}, "routes": { "my-*": { "models": ["a/their-*", "b/spare"] } } }));
    assert_eq!(column(&check(&rig, &[]), "model"), "b/spare");
}
