//! Several arms, and the choice among their answers.

use super::harness::*;

/// `a`, `b` and `c` answer with their own names, `a` slowest.
fn trio(catalog: Value) -> Rig {
    let rig = rig(catalog);
    for (name, ms) in [("a", 30), ("b", 20), ("c", 10)] {
        rig.world.serve(name, [Served::text(name).after(ms)]);
    }
    rig
}

fn arms(count: u32, more: Value) -> Value {
    plus(
        json!({ "models": ["ma", "mb", "mc"], "parallelMode": "static_count", "parallelCount": count }),
        more,
    )
}

fn judged(verdict: Served) -> (Rig, Value) {
    let rig = trio(
        json!({ "prompts": { "judge": { "template": "{{ prompt }} {{ candidates | dump }}", "model": "mn" } } }),
    );
    rig.world.serve("n", [verdict]);
    let result = rig.chat(arms(3, json!({ "resultSelectorPrompt": "judge", "template": "Be brief." })));
    (rig, result)
}

#[test]
fn arms_cycle_through_the_models_that_have_keys_and_the_first_in_the_plan_wins() {
    let rig = trio(json!({}));
    rig.world.set_variable("B_KEY", "");
    let result = rig.chat(arms(3, json!({})));
    has(
        &result,
        json!({ "text": "a", "model": "ma", "durationMs": 30, "additionalResults": [{ "text": "c" }, { "text": "a" }] }),
    );
    says(&result["warnings"][0], "skipped mb");
    assert_eq!(called(&rig), "a c a");
}

#[test]
fn the_count_may_come_from_a_configuration_or_from_each_binding() {
    let configurations = json!({ "base": { "parameters": { "width": 2 } }, "staging": { "parent": "base" } });
    let calls = |request| {
        let rig = trio(json!({ "configurations": configurations }));
        rig.chat(request);
        called(&rig)
    };
    let configured = json!({ "parallelMode": "config_param", "parallelConfigParam": "width" });
    assert_eq!(calls(plus(configured.clone(), json!({ "configurationId": "staging" }))), "a b");
    assert_eq!(calls(configured), "a");
    assert_eq!(calls(json!({ "parallelMode": "static_count" })), "a");
    assert_eq!(
        calls(
            json!({ "parallelMode": "model_specific", "models": [{ "model": "mb", "parallelCount": 2 }, "mc"] })
        ),
        "b b c"
    );
}

#[test]
fn too_many_arms_are_invalid() {
    let rig = trio(json!({}));
    for request in [arms(33, json!({})), arms(3, json!({ "maxParallelArms": 2 }))] {
        assert_eq!(rig.chat(request)["error"]["class"], "invalid_request");
    }
    assert_eq!(called(&rig), "");
}

#[test]
fn five_arms_run_at_once() {
    let rig = trio(json!({}));
    rig.chat(arms(7, json!({})));
    assert_eq!(times(&rig), [0, 0, 0, 0, 0, 10, 20]);
}

#[test]
fn groups_run_in_sequence_and_may_stop_at_a_failure() {
    let models = json!([{ "model": "ma", "executionGroup": 1, "priority": 9 }, "mb", { "model": "mc", "priority": 1 }]);
    let request = json!({ "models": models, "parallelMode": "model_specific" });
    let rig = trio(json!({}));
    rig.world.serve("c", [Served::error(400, "no")]);
    rig.chat(request.clone());
    assert_eq!((called(&rig).as_str(), times(&rig)), ("c b a", vec![0, 0, 20]));

    let (mut context, progress) = (rig.context(), Seen::default());
    context.on_progress = progress.hook();
    assert_eq!(
        rig.run_in(context, Rig::greeting(plus(request, json!({ "failFast": true }))), None)["text"],
        "b"
    );
    let last =
        progress.all().as_array().unwrap().iter().rfind(|step| step["step"] == "parallel").unwrap().clone();
    assert_eq!(last["arms"], json!({ "total": 3, "succeeded": 1, "failed": 1, "cancelled": 1 }));
}

#[test]
fn each_arm_is_validated_and_stays_on_its_model() {
    let rig = trio(json!({}));
    rig.world.serve("a", [Served::error(404, "gone")]);
    rig.world.serve("b", [Served::text("many"), Served::text("2")]);
    rig.world.serve("c", [Served::openai(json!({}), "content_filter")]);
    let result = rig.chat(arms(3, json!({ "outputType": "number", "refusalFallbacks": ["mn"] })));
    has(&result, json!({ "value": 2, "refused": false, "additionalResults": [] }));
    assert_eq!(column(&result["childRecords"], "model"), "ma mb mc");
    assert_eq!((rig.world.called().len(), rig.engine.counters().unserved), (4, 0));
}

#[test]
fn an_arms_repair_is_counted_once() {
    let rig = plain();
    rig.world.serve("a", [Served::text("{oops oops"), Served::text("{}")]);
    let result = rig.chat(arms(1, json!({ "outputType": "object", "jsonRepair": "model" })));
    has(&result, json!({ "totalCostUsd": 0.0006, "tokensUsed": 220, "childRecords": [{}, {}] }));
}

#[test]
fn when_every_arm_fails_the_error_lists_them_all() {
    let rig = trio(json!({}));
    rig.world.serve("a", [Served::error(404, "gone")]);
    rig.world.serve("b", [Served::error(401, "who")]);
    says(&rig.chat(arms(2, json!({})))["error"]["message"], "ma: model: gone\n  mb: authentication: who");
}

#[test]
fn when_every_arm_refuses_the_run_is_one_unserved_refusal() {
    let rig = plain();
    rig.world.serve("n", [refusal(json!({ "category": "bio" })), refusal(json!({ "category": "cyber" }))]);
    let result = rig.chat(arms(2, json!({ "models": ["mn"] })));
    has(
        &result,
        json!({ "refused": true, "error": { "class": "refusal" }, "refusalCategories": ["cyber", "bio"] }),
    );
    has(&json!(rig.engine.counters()), json!({ "refusals": 2, "unserved": 1 }));
}

#[test]
fn consensus_takes_the_earliest_of_the_commonest_outputs() {
    let winner = |replies: Vec<Served>| {
        let (rig, count) = (plain(), replies.len() as u32);
        rig.world.serve("a", replies);
        rig.chat(arms(count, json!({ "models": ["ma"], "resultSelection": "consensus" })))
    };
    assert_eq!(winner(["x", " y", "z", "y\n", "z"].map(Served::text).into())["text"], " y");
    assert_eq!(
        winner(["[1]", "[2]", "[2]"].map(|arguments| calling(&[arguments])).into())["toolCalls"][0]["arguments"],
        json!([2])
    );
}

#[test]
fn a_random_choice_reaches_every_arm() {
    let rig = trio(json!({}));
    let winners: String = (0..30)
        .map(|_| rig.chat(arms(3, json!({ "resultSelection": "random" })))["text"].to_string())
        .collect();
    assert!(['a', 'b', 'c'].iter().all(|name| winners.contains(*name)));
}

#[test]
fn the_judge_sees_the_prompt_and_answers_and_its_ranks_order_them() {
    let rankings = json!([{ "candidate_id": "candidate_1", "rank": 3 }, { "candidateId": "candidate_3", "rank": 2 }, { "candidateId": "candidate_2", "rank": 1 }]);
    let (rig, result) = judged(claude(&json!({ "rankings": rankings }).to_string()));
    has(&result, json!({ "text": "b", "additionalResults": [{ "text": "c" }, { "text": "a" }] }));
    let case = body(&rig, 3).to_string().replace('\\', "");
    assert!(
        case.contains("Be brief.")
            && case.contains(r#"{"id":"candidate_2","model":"mb","vendor":"b","response":"b"}"#),
        "{case}"
    );

    has(
        &result,
        json!({ "costUsd": 0, "totalCostUsd": 0.0012, "tokensUsed": 440, "attempts": [], "record": { "runType": "parallel_parent" } }),
    );
    assert_eq!(
        column(&result["childRecords"], "runType"),
        "parallel_child parallel_child parallel_child result_selector"
    );
    assert_eq!(column(&result["childRecords"], "wasSelected"), "false true false null");
}

#[test]
fn any_failure_of_the_judge_takes_the_first_answer_with_a_warning() {
    let ranking =
        |id, rank| claude(&json!({ "rankings": [{ "candidateId": id, "rank": rank }] }).to_string());
    for verdict in [
        down(),
        claude("prose"),
        claude("{}"),
        ranking("nobody", 1),
        ranking("candidate_2", 2),
        refusal(json!({})),
    ] {
        let (rig, result) = judged(verdict);
        has(&result, json!({ "success": true, "text": "a", "refused": false }));
        says(&result["warnings"][0], "the judge failed");
        assert_eq!(rig.engine.counters().unserved, 0);
    }
}

#[test]
fn the_built_in_judge_is_the_first_model_and_is_not_asked_about_one_answer() {
    let rig = trio(json!({}));
    rig.world.serve("a", [ok(), Served::text(r#"{"rankings":[{"candidateId":"candidate_2","rank":1}]}"#)]);
    assert_eq!(rig.chat(arms(2, json!({ "resultSelection": "judge" })))["text"], "b");
    rig.chat(arms(1, json!({ "resultSelection": "judge" })));
    assert_eq!(called(&rig), "a b a a");
}

#[test]
fn cancellation_ends_the_arms_that_run_and_starts_no_more() {
    let rig = trio(json!({}));
    let result = cancelled_after(&rig, 25, arms(9, json!({ "maxConcurrency": 2 })));
    assert_eq!(
        (&result["status"], column(&result["childRecords"], "status").as_str()),
        (&json!("cancelled"), "cancelled completed cancelled")
    );
}

#[test]
fn a_stream_delivers_only_the_winner() {
    let (events, _) = trio(json!({})).stream(arms(3, json!({})));
    has(
        &json!(events),
        json!([{ "text": "a" }, { "usage": { "inputTokens": 300 } }, { "type": "finish", "model": "ma" }]),
    );
}

#[test]
fn typed_answers_vote_by_value() {
    for (output_type, answers, winner) in [
        ("object", [r#"{"n":9}"#, r#"{"n":1}"#, r#"{"n": 1}"#], json!({ "n": 1 })),
        (
            "object",
            ["[]", r#"{"a":1,"b":"é"}"#, "```json\n{\"b\":\"\\u00e9\",\"a\":1.0}\n```"],
            json!({ "a": 1, "b": "é" }),
        ),
        ("number", ["9", "10", "1e1"], json!(10)),
        ("boolean", ["false", "true", "True"], json!(true)),
    ] {
        let rig = plain();
        for (name, answer) in ["a", "b", "c"].into_iter().zip(answers) {
            rig.world.serve(name, [Served::text(answer)]);
        }
        let result = rig.chat(arms(3, json!({ "resultSelection": "consensus", "outputType": output_type })));
        has(&result, json!({ "model": "mb", "value": winner }));
    }
}

#[test]
fn the_judge_inherits_nothing_that_shapes_the_callers_answer() {
    let schema = json!({ "type": "object", "required": ["n"], "properties": { "n": { "type": "integer" } } });
    let shaping = json!({ "outputSchema": schema, "templateRole": "none", "stopSequences": ["rank"] });
    let rig = rig(json!({ "defaults": plus(shaping, json!({ "seed": 7 })) }));
    let ranking = json!({ "rankings": [{ "candidateId": "candidate_2", "rank": 1 }] });
    rig.world.serve("a", [Served::text(r#"{"n":1}"#), Served::text(&ranking.to_string())]);
    rig.world.serve("b", [Served::text(r#"{"n":2}"#)]);
    has(
        &rig.chat(arms(2, json!({ "resultSelection": "judge" }))),
        json!({ "value": { "n": 2 }, "warnings": [] }),
    );
    assert_eq!(called(&rig), "a b a");
    has(&body(&rig, 2), json!({ "stop": null, "seed": 7 }));
}
