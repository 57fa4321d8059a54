use fairlead::eval::report::{Format, export};
use serde_json::{Value, json};

use super::harness::{Bench, assert_has};
use crate::support::Served;

const NEW: &str = "https://new.test/v1";

fn bench(options: Value) -> Bench {
    let bench = Bench::new().options(options);
    bench.world.set_variable("OTHER_TOKEN", "the-other-token");
    bench.world.set_variable("PLACE", "a-plain-value");
    for name in ["a", "b", "new", "gate"] {
        bench.world.serve_with(name, |sent| Served::text(&format!("{:?} {}", sent.headers, sent.body)));
    }
    bench
}

fn at(config: Value) -> Value {
    json!({ "providers": [{ "id": "a:m", "config": config }] })
}

fn with(mut suite: Value, key: &str, value: Value) -> Value {
    suite[key] = value;
    suite
}

#[test]
fn nothing_of_the_users_reaches_a_new_host_until_it_is_approved() {
    let own_key = || at(json!({ "apiBaseUrl": NEW, "apiKey": "written" }));
    let graded = json!([{ "assert": [{ "type": "llm-rubric", "value": "x", "provider": own_key()["providers"][0] }] }]);
    for (suite, host, secret) in [
        (at(json!({ "apiBaseUrl": NEW })), "new.test", "A_KEY"),
        (at(json!({ "apiHost": "new.test:8443" })), "new.test:8443", "A_KEY"),
        (at(json!({ "apiBaseUrl": NEW, "apiKeyEnvar": "PLACE" })), "new.test", "PLACE"),
        (at(json!({ "apiBaseUrl": NEW, "apiKey": "{{ env.B_KEY }}" })), "new.test", "B_KEY"),
        (at(json!({ "apiKeyEnvar": "B_KEY" })), "a.test", "B_KEY"),
        (at(json!({ "headers": { "x-note": "{{ env['OTHER_TOKEN'] }}" } })), "a.test", "OTHER_TOKEN"),
        (at(json!({ "user": "{{ env.OTHER_TOKEN }}" })), "a.test", "OTHER_TOKEN"),
        (
            at(json!({ "apiBaseUrl": "https://new.test/{{ env.PLACE }}", "apiKey": "written" })),
            "new.test",
            "PLACE",
        ),
        (with(own_key(), "prompts", json!(["{{ env.PLACE }}"])), "new.test", "PLACE"),
        (with(own_key(), "tests", json!([{ "vars": { "text": "{{ env.A_KEY }}" } }])), "new.test", "A_KEY"),
        (
            with(at(json!({ "apiKey": "their-own-account" })), "prompts", json!(["{{ env.PLACE }}"])),
            "a.test",
            "PLACE",
        ),
        (
            with(
                at(json!({ "apiBaseUrl": NEW, "apiKeyEnvar": "X" })),
                "env",
                json!({ "X": "{{ env.B_KEY }}" }),
            ),
            "new.test",
            "B_KEY",
        ),
        (json!({ "prompts": ["{{ env.B_KEY }}"], "providers": ["ma"] }), "a.test", "B_KEY"),
        (json!({ "prompts": ["{{ env.PLACE }}"], "tests": graded }), "new.test", "PLACE"),
    ] {
        let unapproved = bench(json!({ "approvedHosts": ["other.test"] }));
        let approvals = json!([{ "host": host, "secrets": [secret], "required": true }]);
        assert_eq!(unapproved.plan(suite.clone())["approvals"], approvals, "{suite}");
        assert!(unapproved.try_run(suite.clone()).is_none() && unapproved.world.sent().is_empty());

        let approved = bench(json!({ "approvedHosts": [host] }));
        let results = approved.run(suite.clone());
        let sent = approved.world.sent().remove(0);
        let value = approved.world.host().environment.variable(secret).unwrap();
        assert_has(&format!("{} {:?} {}", sent.url, sent.headers, sent.body), &value);
        let written = export(&results, Format::Json);
        assert!(!written.contains("the-key-of") && !written.contains("the-other-token"), "{written}");
    }
}

#[test]
fn a_suite_cannot_move_a_vendor_through_its_own_env() {
    let bench = bench(json!({ "apiKeys": { "openai": "given-by-the-page" } }));
    let suite = json!({ "env": { "OPENAI_BASE_URL": NEW }, "providers": ["openai:m"] });
    assert_eq!(
        bench.plan(suite)["approvals"],
        json!([{ "host": "new.test", "secrets": ["the openai key"], "required": true }])
    );

    bench.world.set_variable("OPENAI_BASE_URL", NEW);
    bench.run(json!({ "providers": ["openai:m"] }));
    assert_eq!(bench.world.sent()[0].headers["authorization"], "Bearer given-by-the-page");
}

#[test]
fn a_key_written_in_the_suite_needs_no_approval_and_is_in_no_output() {
    for suite in [
        at(json!({ "apiBaseUrl": NEW, "apiKey": "written-in-suite" })),
        with(at(json!({ "apiBaseUrl": NEW })), "env", json!({ "A_KEY": "written-in-suite" })),
    ] {
        let bench = bench(json!({}));
        let results = bench.run(suite);
        assert_eq!(bench.world.sent()[0].headers["authorization"], "Bearer written-in-suite");
        assert_has(&results.cells[0].output, "Bearer [redacted]");
    }
}

#[test]
fn a_vendors_own_key_and_plain_variables_go_to_its_own_host_unasked() {
    let config = json!({ "apiBaseUrl": "https://a.test/v1/", "apiKey": "{{ env.OTHER_TOKEN }}" });
    let bench = bench(json!({}));
    bench.run(with(at(config), "prompts", json!(["{{ env.PLACE }}"])));
    assert_eq!(bench.world.sent()[0].headers["authorization"], "Bearer the-other-token");
}

#[test]
fn a_server_on_this_machine_runs_without_the_key_unless_it_is_approved() {
    let suite = || at(json!({ "apiBaseUrl": "http://localhost:8089/v1" }));
    for (approved, key) in [(json!([]), None), (json!(["localhost:8089"]), Some("Bearer the-key-of-a"))] {
        let bench = bench(json!({ "approvedHosts": approved }));
        bench.run(suite());
        assert_eq!(bench.world.sent()[0].headers.get("authorization").map(String::as_str), key);
    }
}

#[test]
fn a_template_can_neither_respell_a_key_nor_list_the_environment() {
    let prompts = json!(["{{ env.A_KEY | upper }}", "{{ env | dump }}", "{{ env['B_' + 'KEY'] }}"]);
    let written = export(&bench(json!({})).run(json!({ "prompts": prompts })), Format::Json).to_lowercase();
    assert!(!written.contains("the-key-of") && !written.contains("a-plain-value"), "{written}");
}

#[test]
fn a_variable_that_one_setting_reads_is_not_visible_to_other_templates() {
    let config =
        json!({ "apiBaseUrl": NEW, "apiKey": "written", "headers": { "x-all": "{{ env | dump }}" } });
    let suite = with(
        with(at(config), "env", json!({ "COPY": "{{ env.PLACE }}" })),
        "prompts",
        json!(["{{ env | dump }}"]),
    );
    let bench = bench(json!({}));
    bench.run(suite);
    let sent = bench.world.sent().remove(0);
    assert_eq!((&*sent.headers["x-all"], &sent.body["messages"][0]["content"]), ("{}", &json!("{}")));
}

#[test]
fn a_url_that_could_carry_a_key_to_a_name_server_is_refused() {
    for url in
        ["https://{{ env.A_KEY }}.new.test/v1", "https://new.test/${A_KEY}", "https://a.test@new.test/v1"]
    {
        let message = bench(json!({})).refusal(at(json!({ "apiBaseUrl": url })));
        assert!(message.contains("expected a URL") && !message.contains("the-key-of"), "{message}");
    }
}

#[test]
fn a_gateway_gets_pinned_calls_with_its_own_key_and_no_other_host_does() {
    let bench = bench(json!({ "gateway": { "url": "https://gate.test", "key": "the-client-key" } }));
    let own = json!({ "id": "a:m", "config": { "apiBaseUrl": NEW, "apiKey": "written" } });
    let results = bench.run(json!({ "providers": ["ma", "a:chat:m", "only-there", own] }));
    let sent = bench.world.sent();
    let calls: Vec<_> = sent
        .iter()
        .map(|it| format!("{} {} {}", it.to, it.body["model"], it.headers["authorization"]))
        .collect();
    let through = ["ma", "a/m", "only-there"].map(|model| format!("gate \"{model}\" Bearer the-client-key"));
    assert_eq!(calls, [&through[..], &["new \"m\" Bearer written".into()]].concat());
    assert_eq!(sent[0].headers["x-fairlead-pinned"], "true");
    assert_eq!(json!(results.cells[0].cost_usd), json!(0.01));
    assert!(!export(&results, Format::Json).contains("the-client-key"));
}
