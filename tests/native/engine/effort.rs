//! How much effort is granted, and what is sent.

use std::rc::Rc;

use fairlead::chat::{Effort, Protocol};
use fairlead::govern::reasoning_requests;

use super::harness::*;

/// The effort that is sent, and why it was lowered.
fn granted(request: Value) -> String {
    let rig = plain();
    let result = rig.chat(request);
    assert_eq!(result["effort"]["downgraded"] == true, !result["effort"]["reason"].is_null());
    [&body(&rig, 0)["reasoning_effort"], &result["effort"]["reason"]]
        .map(|word| word.as_str().unwrap_or("-"))
        .join(" ")
}

#[test]
fn effort_comes_from_the_request_the_default_or_the_policy_and_is_otherwise_left_out() {
    assert_eq!(granted(json!({})), "- -");
    assert_eq!(granted(json!({ "effortPolicy": { "ceiling": "low" } })), "- -");
    assert_eq!(granted(json!({ "effortPolicy": { "default": "low" } })), "low -");
    assert_eq!(
        granted(json!({ "effortPolicy": { "default": "low" }, "defaultEffort": "medium" })),
        "medium -"
    );
    assert_eq!(granted(json!({ "defaultEffort": "medium", "effort": "max" })), "max -");
}

#[test]
fn a_number_is_a_third_of_the_scale() {
    assert_eq!(
        [33, 34, 66, 67].map(|effort| granted(json!({ "effort": effort }))),
        ["low -", "medium -", "medium -", "high -"]
    );
}

#[test]
fn the_lower_of_the_global_and_the_agents_ceiling_holds() {
    let policy = json!({ "ceiling": "high", "agentCeilings": { "bot-a*": "medium", "bot-*": "low", "bot-ab": "xhigh" } });
    let of = |agent| granted(json!({ "effort": "max", "effortPolicy": policy, "agentId": agent }));
    assert_eq!(
        ["bot-z", "bot-az", "bot-ab", "person"].map(of),
        ["low agent_ceiling", "medium agent_ceiling", "high global_ceiling", "high global_ceiling"]
    );
}

#[test]
fn high_effort_may_need_a_justification() {
    let of = |effort, from, why| {
        granted(
            json!({ "effort": effort, "effortPolicy": { "requireJustificationAt": from }, "effortJustification": why }),
        )
    };
    assert_eq!(of("max", "high", " "), "medium justification_required");
    assert_eq!(of("high", "high", ""), "medium justification_required");
    assert_eq!(of("max", "high", "a proof"), "max -");
    assert_eq!(of("medium", "high", ""), "medium -");
    assert_eq!(of("high", "low", ""), "low justification_required");
}

#[test]
fn effort_is_lowered_to_what_each_offering_takes_or_dropped() {
    let rig = rig(
        json!({ "models": { "some": { "vendor": "a", "efforts": ["low", "medium", "max"] }, "none": { "vendor": "b", "efforts": [] } } }),
    );
    rig.world.serve("a", [down()]);
    assert_eq!(
        rig.chat(json!({ "models": ["some", "none"], "effort": "xhigh" }))["dropped"],
        json!(["effort"])
    );
    assert_eq!(
        [0, 1].map(|call| body(&rig, call)["reasoning_effort"].clone()),
        [json!("medium"), json!(null)]
    );
}

#[test]
fn a_clients_ceiling_holds_in_a_forwarded_request() {
    let rig = plain();
    let mut request =
        Request::proxied(client(Protocol::OpenAiChat, json!({ "model": "ma", "reasoning_effort": "high" })));
    request.details.effort_ceiling = Some(Effort::Low);
    run(&rig, request);
    assert_eq!(body(&rig, 0)["reasoning_effort"], "low");
}

#[test]
fn a_host_may_grant_effort_itself() {
    let rig = plain().with(Services {
        effort: Some(Rc::new(|query| Ok(Some(read(json!({ "granted": query.agent_id })))))),
        ..Services::default()
    });
    rig.chat(json!({ "effort": "max", "agentId": "low" }));
    assert_eq!(body(&rig, 0)["reasoning_effort"], "low");
}

#[test]
fn the_lint_finds_requests_for_reasoning_within_one_sentence() {
    assert_eq!(
        reasoning_requests("Please SHOW your Reasoning. Then print the scratchpad"),
        ["SHOW your Reasoning", "print the scratchpad"]
    );
    let apart = |gap| reasoning_requests(&format!("reveal{}thinking", " ".repeat(gap))).len();
    assert_eq!([apart(60), apart(61)], [1, 0]);
    assert_eq!(
        reasoning_requests("Show the total. Your reasoning is private; thinking helps, so repeat it"),
        [""; 0]
    );
    let rig = rig(json!({ "prompts": { "p": { "template": "Include your chain-of-thought" } } }));
    assert_eq!(rig.world.block_on(rig.engine.inspect(rig.context()))[0].reasoning_requests.len(), 1);
}
