//! Which candidates a run has, and in what order.

use super::harness::*;

/// Models named for their ranks. `r6` is at `a` and, with a higher priority, at `b`.
fn ranked(more: Value) -> Rig {
    let models = json!({
        "r2": { "powerRank": 2, "vendor": "c" },
        "r10": { "powerRank": 10, "vendor": "a" },
        "r6": { "powerRank": 6, "offerings": [{ "vendor": "a" }, { "vendor": "b", "priority": 5, "apiName": "six" }] },
        "r8": { "powerRank": 8, "vendor": "b" },
        "off": { "powerRank": 99, "vendor": "a", "active": false },
        "unserved": { "powerRank": 99, "offerings": [{ "vendor": "a", "developerOnly": true }, { "vendor": "b", "active": false }] },
        "vectors": { "powerRank": 99, "kind": "embedding", "vendor": "a" },
    });
    rig(plus(json!({ "models": models }), more))
}

fn order_in(rig: &Rig, request: Value) -> String {
    let result = rig.chat(request);
    let candidates =
        result["selection"]["candidates"].as_array().unwrap_or_else(|| panic!("{result}")).iter();
    candidates
        .map(|it| format!("{}@{}", it["model"], it["vendor"]).replace('"', ""))
        .collect::<Vec<_>>()
        .join(" ")
}

fn order(request: Value) -> String {
    order_in(&ranked(json!({})), request)
}

#[test]
fn only_active_served_models_of_the_kind_run_and_the_strongest_is_first() {
    assert_eq!(order(json!({})), "r10@a r8@b r6@b r6@a r2@c");
}

#[test]
fn only_active_and_preview_bindings_run() {
    let bound = |model, status| json!({ "model": model, "status": status });
    let models =
        [bound("r10", "disabled"), bound("r8", "preview"), bound("r6", "pending"), bound("r2", "active")];
    assert_eq!(order(json!({ "models": models })), "r8@b r2@c");
}

#[test]
fn a_model_or_prompt_of_another_kind_fails_naming_both_kinds() {
    let rig = ranked(json!({ "routes": { "index": { "kind": "embedding" } } }));
    for request in
        [json!({ "modelId": "vectors" }), json!({ "model": "index" }), json!({ "models": ["vectors"] })]
    {
        says(&rig.chat(request)["error"]["message"], "kind embedding, but this call needs chat");
    }
    assert_eq!(called(&rig), "");
}

#[test]
fn offerings_go_by_preferred_vendor_then_priority_under_their_own_names() {
    let rig = ranked(json!({}));
    assert_eq!(order_in(&rig, json!({ "model": "r6" })), "r6@b r6@a");
    assert_eq!(order_in(&rig, json!({ "model": "r6", "vendorId": "a" })), "r6@a r6@b");
    assert_eq!(asked(&rig), "six@b r6@a");
}

#[test]
fn a_binding_with_a_vendor_yields_that_offering_and_duplicates_keep_their_first_place() {
    assert_eq!(
        order(json!({ "models": [{ "model": "r6", "vendor": "a" }, "r2", "r6", "r2"] })),
        "r6@a r2@c r6@b"
    );
}

#[test]
fn a_model_id_replaces_the_prompts_models() {
    let rig = ranked(json!({ "prompts": { "p": { "template": "x", "models": ["r10", "r8"] } } }));
    let selection = &rig.chat(json!({ "prompt": "p", "modelId": "r2" }))["selection"];
    has(selection, json!({ "candidates": [{ "model": "r2", "source": "explicit" }] }));
}

#[test]
fn another_prompt_can_do_the_selecting() {
    let rig = ranked(json!({
        "routes": { "cheap": { "selectionStrategy": "by_power", "powerPreference": "lowest", "minPowerRank": 7 }, "pair": { "models": ["r2", "r8"] }, "via": { "modelSelectionPrompt": "pair" }, "one": { "model": "r10" } },
        "prompts": { "p": { "template": "x", "modelSelectionPrompt": "cheap" } },
    }));
    assert_eq!(order_in(&rig, json!({ "prompt": "p" })), "r8@b r10@a");
    assert_eq!(order_in(&rig, json!({ "model": "via" })), "r2@c r8@b");
    assert_eq!(order_in(&rig, json!({ "prompt": "p", "model": "one" })), "r10@a");

    let routes = json!({ "pair": { "models": ["r2", "r8"] }, "one": { "model": "r10" } });
    let rig = ranked(json!({ "routes": routes, "defaults": { "modelSelectionPrompt": "pair" } }));
    assert_eq!(order_in(&rig, json!({})), "r2@c r8@b");
    assert_eq!(order_in(&rig, json!({ "model": "one" })), "r10@a");
}

#[test]
fn bindings_go_by_configuration_then_ancestors_then_priority() {
    let rig =
        ranked(json!({ "configurations": { "base": {}, "staging": { "parent": "base" }, "other": {} } }));
    let models = json!([
        { "model": "r6", "vendor": "a" },
        { "model": "r2", "priority": 9 },
        { "model": "r6", "vendor": "b", "configuration": "other", "priority": 99 },
        { "model": "r8", "configuration": "base", "priority": 5 },
        { "model": "r10", "configuration": "staging" },
    ]);
    assert_eq!(
        order_in(&rig, json!({ "models": models, "configurationId": "staging" })),
        "r10@a r8@b r2@c r6@a"
    );
    assert_eq!(order_in(&rig, json!({ "models": models })), "r2@c r6@a");
    says(&rig.chat(json!({ "configurationId": "stagin" }))["error"]["message"], "did you mean `staging`");
}

#[test]
fn other_models_may_follow_by_distance_from_the_weighted_rank_stronger_first() {
    let open = |models| order(json!({ "models": models, "requireSpecificModels": false }));
    assert_eq!(open(json!(["r8"])), "r8@b r10@a r6@b r6@a r2@c");
    assert_eq!(
        open(json!([{ "model": "r10", "priority": 3 }, { "model": "r2", "priority": 1 }])),
        "r10@a r2@c r8@b r6@b r6@a"
    );
    assert_eq!(open(json!(["r10", "r2"])), "r10@a r2@c r6@b r6@a r8@b");
    assert_eq!(open(json!(["off", "r2"])), "r2@c r6@b r6@a r8@b r10@a");
    let unbound = json!({ "selectionStrategy": "specific", "requireSpecificModels": false });
    assert_eq!(order(unbound), "r2@c r6@b r6@a r8@b r10@a");
}

#[test]
fn other_strategies_score_bindings_by_priority_and_vendor() {
    let request =
        json!({ "selectionStrategy": "default", "models": ["r10", "r6", { "model": "r2", "priority": 1 }] });
    assert_eq!(order(request.clone()), "r2@c r6@b r10@a r6@a");
    assert_eq!(order(plus(request, json!({ "vendorId": "a" }))), "r10@a r6@a r2@c r6@b");
}

#[test]
fn bindings_that_are_all_unusable_yield_no_candidates() {
    let request =
        json!({ "selectionStrategy": "default", "models": [{ "model": "r8", "status": "disabled" }, "off"] });
    has(&ranked(json!({})).chat(request), json!({ "error": { "code": "no_candidates" }, "attempts": [] }));
}

#[test]
fn without_bindings_rank_vendor_and_preference_decide() {
    assert_eq!(order(json!({ "minPowerRank": 8 })), "r10@a r8@b");
    assert_eq!(order(json!({ "vendorId": "c" })), "r2@c");
    let by = |preference| order(json!({ "selectionStrategy": "by_power", "powerPreference": preference }));
    assert_eq!(by("highest"), "r10@a r8@b r6@b r6@a r2@c");
    assert_eq!(by("lowest"), "r2@c r6@b r6@a r8@b r10@a");
    assert_eq!(by("balanced"), "r6@b r6@a r8@b r10@a r2@c");
}

#[test]
fn the_first_candidate_with_a_key_wins_and_a_skipped_one_is_logged_once() {
    let rig = plain();
    rig.world.set_variable("A_KEY", " ");
    let request = json!({ "models": ["ma", "mb", "mc"] });
    let result = rig.chat(request.clone());
    has(&result, json!({ "model": "mb", "selection": { "strategy": "specific", "fallbackUsed": true } }));
    assert_eq!(
        column(&result["selection"]["candidates"], "availability"),
        "no_credentials available not_evaluated"
    );
    let full = rig.chat(plus(request, json!({ "forceFullEvaluation": true })));
    assert_eq!(
        column(&full["selection"]["candidates"], "availability"),
        "no_credentials available available"
    );
    assert_eq!(logged(&rig, "skipped ma"), 1);
}

#[test]
fn the_report_says_where_each_candidate_came_from() {
    let rig = ranked(json!({ "configurations": { "base": {} } }));
    let last = |request| {
        rig.chat(request)["selection"]["candidates"].as_array().unwrap().last().unwrap()["source"].clone()
    };
    assert_eq!(last(json!({})), "model_kind");
    assert_eq!(last(json!({ "selectionStrategy": "by_power" })), "power_rank");
    assert_eq!(last(json!({ "models": ["r8"] })), "binding");
    assert_eq!(last(json!({ "models": ["r8"], "requireSpecificModels": false })), "power_match");
    let selection = &rig.chat(json!({ "configurationId": "base" }))["selection"];
    has(selection, json!({ "strategy": "default", "configuration": "base", "fallbackUsed": false }));
}

#[test]
fn with_no_key_the_error_lists_the_candidates_and_their_variables() {
    let rig = plain();
    ["A_KEY", "B_KEY"].iter().for_each(|name| rig.world.set_variable(name, ""));
    let error = &rig.chat(json!({ "models": ["ma", "mb"] }))["error"];
    assert_eq!(error["class"], "no_credentials");
    says(&error["message"], "ma at a: set A_KEY, or pass `apiKeys.a`\n  mb at b: set B_KEY");
}

#[test]
fn a_name_is_a_route_first_and_a_model_where_it_names_a_prompt() {
    let rig = rig(
        json!({ "routes": { "ma": { "models": ["mb", "ma"] } }, "prompts": { "mc": { "template": "x" }, "p": { "template": "x" } } }),
    );
    assert_eq!(order_in(&rig, json!({ "model": "ma" })), "mb@b ma@a");
    assert_eq!(order_in(&rig, json!({ "modelId": "ma" })), "ma@a");
    assert_eq!(order_in(&rig, json!({ "model": "mc" })), "mc@c");
    says(&rig.chat(json!({ "model": "p" }))["error"]["message"], "is a prompt");
}

#[test]
fn what_one_request_changes_about_a_name_never_reaches_the_next() {
    let (routes, prompts) = (
        json!({ "pair": { "models": ["r6", "r2"] } }),
        json!({ "r8": { "template": "Hi", "model": "r10" } }),
    );
    let catalog = json!({ "routes": routes, "prompts": prompts });
    let requests = [
        (json!({ "model": "pair", "vendorId": "a" }), "r6@a r6@b r2@c"),
        (json!({ "model": "pair" }), "r6@b r6@a r2@c"),
        (json!({ "model": "pair", "pinned": true }), "r6@b r6@a"),
        (json!({ "model": "pair", "modelId": "r2" }), "r2@c"),
        (json!({ "model": "pair", "requireSpecificModels": false }), "r6@b r6@a r2@c r8@b r10@a"),
        (json!({ "prompt": "r8" }), "r10@a"),
        (json!({ "model": "r8" }), "r8@b"),
        (json!({ "prompt": "r8", "models": ["r2"] }), "r2@c"),
    ];
    let rig = ranked(catalog);
    for (request, expected) in requests.iter().chain(requests.iter().rev()) {
        assert_eq!(order_in(&rig, request.clone()), *expected, "{request}");
    }
}
