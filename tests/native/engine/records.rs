//! Results, records, logs and the audit log.

use std::rc::Rc;

use fairlead::host::{Answer, Clock};
use fairlead::record::{RunRecord, Store};

use super::harness::*;
use crate::support::World;

/// Inserts take `insert_ms`, updates no time, and both then give `outcome`.
struct Shelf {
    world: World,
    insert_ms: u64,
    outcome: Result<(), String>,
    saved: Seen,
}

impl Shelf {
    fn save(&self, record: &Rc<RunRecord>, ms: u64) -> Answer<()> {
        let (sleep, saved, record, outcome) =
            (self.world.sleep(ms), self.saved.clone(), record.clone(), self.outcome.clone());
        Box::pin(async move {
            sleep.await;
            saved.push(record);
            outcome
        })
    }
}

impl Store for Shelf {
    fn insert(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.save(record, self.insert_ms)
    }

    fn update(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.save(record, 0)
    }
}

fn shelved(catalog: Value, insert_ms: u64, outcome: Result<(), String>, services: Services) -> (Rig, Seen) {
    let (rig, saved) = (rig(catalog), Seen::default());
    let store = Rc::new(Shelf { world: rig.world.clone(), insert_ms, outcome, saved: saved.clone() });
    (rig.with(Services { store: Some(store), ..services }), saved)
}

fn stored(catalog: Value) -> (Rig, Seen) {
    shelved(catalog, 0, Ok(()), Services::default())
}

#[test]
fn a_record_is_running_before_the_first_call_and_always_ends() {
    let ((rig, saved), created) = (stored(json!({})), Seen::default());
    let mut context = rig.context();
    context.on_run_created = created.hook();
    let announced = created.clone();
    rig.world.serve_with("a", move |_| Served::text(announced.all()[0]["runId"].as_str().unwrap()).after(10));
    let result = rig.run_in(context, Rig::greeting(json!({ "model": "ma" })), None);
    assert_eq!((&result["text"], &saved.all()[1]), (&result["id"], &result["record"]));
    rig.chat(json!({ "modle": "ma" }));
    cancelled_after(&rig, 5, json!({ "model": "ma" }));
    assert_eq!(column(&saved.all(), "status"), "running completed running failed running cancelled");
}

#[test]
fn the_store_hears_of_a_run_before_its_provider_does() {
    struct Early(World, Seen);
    impl Store for Early {
        fn insert(&self, _: &Rc<RunRecord>) -> Answer<()> {
            self.1.push(self.0.called());
            ready(())
        }
        fn update(&self, _: &Rc<RunRecord>) -> Answer<()> {
            ready(())
        }
    }
    let (rig, called_by_then) = (plain(), Seen::default());
    let store = Rc::new(Early(rig.world.clone(), called_by_then.clone()));
    let result = rig.with(Services { store: Some(store), ..Services::default() }).chat(json!({}));
    assert_eq!((called_by_then.all(), &result["text"]), (json!([[]]), &json!("ok")));
}

#[test]
fn a_record_holds_what_was_asked_sent_and_answered() {
    let prompts = json!({ "p": { "template": "Count {{ k }}", "children": ["k"], "models": ["ma", "mb"], "outputType": "number" }, "k": { "template": "sheep" } });
    let rig = rig(json!({ "prompts": prompts, "configurations": { "base": {} } }));
    rig.world.serve("a", [down().after(5)]);
    rig.world.serve("b", [Served::text("0")]);
    let result = rig.chat(json!({ "prompt": "p", "agentId": "ci", "user": { "id": "u" }, "configurationId": "base", "rerunOf": "run_0", "seed": 3 }));
    has(
        &result["record"],
        json!({
            "prompt": "p", "firstChildPrompt": "k", "agentId": "ci", "user": { "id": "u" }, "configurationId": "base", "rerunOf": "run_0",
            "runType": "single", "originalModel": "ma", "originalVendor": "a", "model": "mb", "vendor": "b", "parameters": { "seed": 3 },
            "messages": [{ "content": [{ "text": "Count sheep" }] }, { "role": "user" }], "text": "0", "value": 0,
            "startedAt": START_MS, "endedAt": START_MS + 5, "attempts": [{}, {}], "selection": { "strategy": "specific" },
        }),
    );
    has(
        &result,
        json!({ "success": true, "status": "completed", "value": 0, "stopReason": "end_turn", "reportedModel": "api-b", "durationMs": 5 }),
    );
}

#[test]
fn a_slow_store_holds_up_no_run_and_gets_parents_and_inserts_first() {
    let (rig, saved) = shelved(json!({}), 1000, Ok(()), Services::default());
    let arms = request(&rig, json!({ "parallelMode": "static_count", "parallelCount": 2 }));
    rig.world.block_on(rig.engine.run(rig.context(), Ok(arms), None));
    assert_eq!((rig.world.elapsed_ms(), saved.all()), (0, json!([])));
    rig.world.block_on(rig.services.saves.flush());
    assert_eq!(
        column(&saved.all(), "status"),
        "running running completed running completed completed completed"
    );
    has(&saved.all()[0], json!({ "runType": "parallel_parent" }));
    has(&saved.all()[5], json!({ "model": "ma", "wasSelected": true }));
}

#[test]
fn a_store_that_hangs_does_not_hold_up_the_audit_log() {
    let audit = Seen::default();
    let (rig, _) =
        shelved(json!({}), u64::MAX, Ok(()), Services { audit: audit.sink(), ..Services::default() });
    rig.world.block_on(rig.engine.run(rig.context(), Ok(request(&rig, json!({}))), None));
    rig.world.advance(1);
    assert_eq!(column(&audit.all(), "type"), "model.attempt");
}

#[test]
fn stores_sinks_and_callbacks_that_fail_are_logged_and_ignored() {
    let services = Services {
        audit: Some(Rc::new(|_| Box::pin(async { Err("sink broke".into()) }))),
        ..Services::default()
    };
    let (rig, _) = shelved(json!({}), 0, Err("disk full".into()), services);
    let mut context = rig.context();
    context.on_run_created = Some(Rc::new(|_| Err("callback threw".into())));
    assert_eq!(rig.run_in(context, Rig::greeting(json!({})), None)["success"], true);
    assert_eq!(["disk full", "sink broke", "callback threw"].map(|part| logged(&rig, part)), [2, 1, 1]);
}

#[test]
fn records_can_be_turned_off() {
    let (rig, saved) = stored(json!({ "records": { "enabled": false } }));
    rig.chat(json!({}));
    assert_eq!(saved.all(), json!([]));
}

#[test]
fn without_content_nothing_that_was_said_is_stored() {
    let gateway = || shelved(json!({}), 0, Ok(()), Services { is_gateway: true, ..Services::default() });
    for reply in [Served::text("CANARY"), Served::error(400, "bad input: CANARY")] {
        for more in [
            json!({}),
            json!({ "outputType": "number" }),
            json!({ "outputType": "number", "parallelMode": "static_count" }),
        ] {
            for (rig, saved) in [gateway(), stored(json!({ "records": { "content": false } }))] {
                rig.world.serve("a", [reply.clone()]);
                let result = rig.chat(plus(
                    json!({ "model": "ma", "template": "CANARY", "exposeErrorBody": true }),
                    more.clone(),
                ));
                assert!(json!([result["text"], result["error"]]).to_string().contains("CANARY"));
                assert!(!saved.all().to_string().contains("CANARY"), "{}", saved.all());
            }
        }
    }
}

#[test]
fn logs_say_what_they_are_about_and_detail_needs_verbose() {
    let rig = rig(json!({ "routes": { "r": { "models": ["ma", "mb"] } } }));
    rig.world.serve("a", [down()]);
    let id = &rig.chat(json!({ "model": "r", "maxErrorLength": 9 }))["id"];
    let entry = json!({ "severity": "warning", "category": "chat", "prompt": "r", "model": "ma", "runId": id, "message": "attempt 1…" });
    has(&json!(rig.world.logs()), json!([entry]));
    rig.chat(json!({ "model": "r", "verbose": true }));
    assert_eq!((logged(&rig, "calling"), logged(&rig, "\"apiName\":\"api-a\"")), (2, 1));
}

#[test]
fn each_attempt_is_one_audit_event_without_prompts_or_tokens() {
    let audit = Seen::default();
    let rig = rig(json!({ "budgets": { "none": { "ceilingUsd": 1e-9 } } }))
        .with(Services { audit: audit.sink(), ..Services::default() });
    rig.world.serve("a", [Served::error(500, "could not read CANARY")]);
    rig.world.serve(
        "n",
        [refusal(json!({ "category": "bio", "explanation": "why", "fallback_credit_token": "CANARY" }))
            .after(5)],
    );
    rig.chat(
        json!({ "template": "CANARY", "models": ["ma", "mn"], "refusalFallbacks": ["mb"], "agentId": "ci" }),
    );
    rig.chat(json!({ "budget": "none" }));
    has(
        &audit.all(),
        json!([
            { "type": "model.error", "model": "ma", "error": { "class": "server" } },
            { "type": "model.refusal", "time": START_MS + 5, "agentId": "ci", "category": "bio", "explanation": "why", "costUsd": 0.00008 },
            { "type": "model.attempt", "isFallback": true, "stopReason": "end_turn", "usage": { "outputTokens": 10 } },
            { "type": "budget.denied" },
        ]),
    );
    assert!(!audit.all().to_string().contains("CANARY"));
}
