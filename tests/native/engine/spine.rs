//! One run through each of the engine's main paths.

use serde_json::json;

use crate::support::{Ending, Rig, Served};

#[test]
fn a_prompt_fails_over_and_returns_a_typed_priced_value() {
    let prompt =
        json!({ "template": "How many in {{ box }}?", "models": ["ma", "mb"], "outputType": "number" });
    let rig = Rig::new(json!({ "prompts": { "count": prompt } }));
    rig.world.serve("a", [Served::error(503, "down")]);
    rig.world.serve("b", [Served::text(" 12 ")]);
    let result = rig.run(json!({ "prompt": "count", "data": { "box": "a dozen" } }));
    assert_eq!(
        (&result["value"], &result["model"], &result["totalCostUsd"]),
        (&json!(12), &json!("mb"), &json!(0.0003))
    );
    assert_eq!(rig.world.sent()[1].body["messages"][0]["content"], "How many in a dozen?");
    assert_eq!(rig.world.open_timers(), 0);
}

#[test]
fn a_stream_moves_on_unseen_before_content_and_ends_in_an_error_after() {
    let rig = Rig::new(json!({}));
    rig.world.serve("a", [Served::events([json!({ "error": { "code": "insufficient_quota" } })])]);
    rig.world.serve("b", [Served::events([Served::delta("The total is 4")]).then(Ending::Reset)]);
    let (events, result) = rig.stream(json!({ "models": ["ma", "mb", "mc"] }));
    assert_eq!(events[0], json!({ "type": "text", "text": "The total is 4" }));
    assert_eq!((events.len(), &events[1]["error"]["class"]), (2, &json!("network")));
    assert_eq!(result["incomplete"], true);
    assert_eq!(rig.world.called(), ["a", "b"]);
}
