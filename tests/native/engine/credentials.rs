//! Which key goes to which vendor, and that it goes nowhere else.

use std::rc::Rc;

use fairlead::host::Secret;

use super::harness::*;

fn key_sent(rig: &Rig, request: Value) -> String {
    let result = rig.chat(request);
    assert_eq!(result["success"], true, "{result}");
    rig.world.sent().last().unwrap().headers["authorization"].replace("Bearer ", "")
}

fn stored(name: &str) -> Value {
    json!({ "type": "a", "value": name })
}

#[test]
fn keys_go_from_the_request_s_credential_down_to_the_environment() {
    let levels = ["binding", "offering", "vendor", "default"];
    for first in 0..=levels.len() {
        let mut credentials = json!({ "named": stored("named") });
        for (at, level) in levels.iter().enumerate().rev() {
            credentials[level] =
                plus(stored(level), json!({ "active": at >= first, "default": *level == "default" }));
        }
        let rig = rig(json!({
            "credentials": credentials,
            "vendors": { "a": { "credentials": ["vendor"] } },
            "models": { "m": { "vendor": "a", "credentials": ["offering"] } },
        }));
        let bare = json!({ "models": [{ "model": "m", "credentials": ["binding"] }] });
        let request = plus(bare.clone(), json!({ "apiKeys": { "a": "given" } }));
        assert_eq!(key_sent(&rig, request.clone()), *levels.get(first).unwrap_or(&"given"));
        assert_eq!(key_sent(&rig, bare), *levels.get(first).unwrap_or(&"key-a"));
        assert_eq!(key_sent(&rig, plus(request, json!({ "credentialId": "named" }))), "named");
    }
}

#[test]
fn a_key_never_reaches_another_vendor_of_the_same_protocol() {
    let rig = rig(
        json!({ "credentials": { "named": stored("named"), "usual": plus(stored("usual"), json!({ "default": true })) } }),
    );
    assert_eq!(
        key_sent(&rig, json!({ "model": "mb", "credentialId": "named", "apiKeys": { "a": "given" } })),
        "key-b"
    );
}

#[test]
fn within_a_level_the_lowest_usable_priority_wins() {
    let credentials = json!({
        "later": { "value": "later", "priority": 9 },
        "good": { "value": "good", "priority": 8, "expiresAt": "2027-01-03" },
        "inactive": { "value": "inactive", "active": false },
        "expired": { "value": "expired", "expiresAt": "2027-01-02" },
        "blank": { "env": "BLANK" },
        "unset": { "env": "UNSET" },
        "unresolved": {},
    });
    let ids: Vec<_> = credentials.as_object().unwrap().keys().collect();
    let rig = rig(json!({ "credentials": credentials, "vendors": { "a": { "credentials": ids } } }));
    rig.world.set_variable("BLANK", " \n");
    assert_eq!(key_sent(&rig, json!({ "model": "ma" })), "good");
}

#[test]
fn nothing_stands_in_for_an_unusable_named_credential() {
    let rig = rig(json!({ "credentials": { "old": plus(stored("old-key"), json!({ "active": false })) } }));
    for id in ["old", "absent"] {
        has(
            &rig.chat(json!({ "model": "ma", "credentialId": id })),
            json!({ "error": { "class": "no_credentials" } }),
        );
    }
    assert_eq!(called(&rig), "");
}

#[test]
fn the_runtime_scope_uses_only_what_the_request_gives() {
    let rig = rig(json!({ "credentials": { "usual": plus(stored("usual"), json!({ "default": true })) } }));
    let request = json!({ "model": "ma", "credentialScope": "runtime_only" });
    assert_eq!(rig.chat(request.clone())["error"]["class"], "no_credentials");
    assert_eq!(key_sent(&rig, plus(request.clone(), json!({ "apiKeys": { "a": "given" } }))), "given");
    assert_eq!(key_sent(&rig, plus(request, json!({ "credentialId": "usual" }))), "usual");
}

#[test]
fn a_child_run_inherits_scope_user_configuration_and_budget() {
    let rig = rig(json!({
        "prompts": { "mend": { "template": "{{ text }}", "models": ["mb", "mc"] } },
        "configurations": { "staging": {} },
        "budgets": { "team": { "ceilingUsd": 1 } },
    }));
    rig.world.serve("a", [Served::text("{oops oops")]);
    rig.world.serve("c", [Served::text("{}")]);
    let result = rig.chat(json!({
        "model": "ma", "outputType": "object", "jsonRepair": "model", "jsonRepairPrompt": "mend", "budget": "team",
        "credentialScope": "runtime_only", "apiKeys": { "a": "one-key", "c": "other-key" }, "user": { "id": "u" }, "configurationId": "staging",
    }));
    has(
        &result["childRecords"],
        json!([{ "model": "mc", "user": { "id": "u" }, "configurationId": "staging" }]),
    );
    assert_eq!(budget(&rig, "team")["spentUsd"], 0.0006);
}

#[test]
fn a_keyless_vendor_is_always_available() {
    let rig = rig(json!({ "vendors": { "a": { "keyless": true } } }));
    assert_eq!(rig.chat(json!({ "model": "ma", "credentialScope": "runtime_only" }))["success"], true);
    assert!(!rig.world.sent()[0].headers.contains_key("authorization"));
}

#[test]
fn the_resolver_is_asked_once_for_each_candidate_and_may_fail() {
    let queries = Seen::default();
    let record = queries.clone();
    let rig = plain().with(Services {
        credentials: Some(Rc::new(move |query| {
            record.push(query);
            let answer = if query.credential_type == "a" {
                Err("sealed".into())
            } else {
                Ok(Some(Secret::new("resolved")))
            };
            Box::pin(async { answer })
        })),
        ..Services::default()
    });
    rig.world.serve("a", [Served::error(429, "slow")]);
    assert_eq!(
        key_sent(&rig, json!({ "models": ["ma", "mb"], "rateLimitRetries": 2, "agentId": "ci" })),
        "resolved"
    );
    has(&queries.all(), json!([{ "vendor": "a", "agentId": "ci" }, { "vendor": "b" }]));
    assert_eq!((called(&rig).as_str(), logged(&rig, "sealed")), ("a a a b", 1));
}

#[test]
fn an_echoed_key_appears_in_no_result_record_log_or_audit_event() {
    const KEY: &str = "FAKE-canary/7731";
    for echo in [
        Served::error(401, &format!("rejected {KEY}")),
        Served::bytes(400, r#"{"error":{"message":"FAKE-canary\/7731","code":"FAKE-canary\/7731"}}"#),
        Served::bytes(500, "rejected FAKE-canary/77").then(Ending::Reset),
        Served::bytes(200, format!("<html>{KEY}</html>")),
        Served::json(json!({ "error": { "message": KEY } })),
        Served::interrupted(&format!("reset while sending {KEY}")),
        refusal(json!({ "explanation": KEY })),
    ] {
        let audit = Seen::default();
        let rig = plain().with(Services { audit: audit.sink(), ..Services::default() });
        rig.world.serve("n", [echo]);
        let result = rig.chat(
            json!({ "model": "mn", "apiKeys": { "n": KEY }, "exposeErrorBody": true, "verbose": true }),
        );
        let told = json!([result, audit.all(), rig.world.logs(), body(&rig, 0), rig.world.sent()[0].url])
            .to_string();
        assert!(result["success"] == false && !told.contains("canary"), "{told}");
    }
}

#[test]
fn a_key_that_holds_an_earlier_one_is_struck_out_whole() {
    let rig = plain();
    rig.world.serve("a", [down()]);
    rig.world.serve("b", [Served::error(401, "rejected team-canary")]);
    let result = rig.chat(json!({ "models": ["ma", "mb"], "apiKeys": { "a": "team", "b": "team-canary" } }));
    says(&result["attempts"][1]["error"]["message"], "rejected [redacted]");
    assert!(!result.to_string().contains("canary"), "{result}");
}
