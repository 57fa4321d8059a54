use fairlead::eval::report::{Format, export};
use serde_json::{Value, json};

use super::harness::{Bench, assert_has, statuses};

fn at(url: &str, config: Value, text: &str) -> Value {
    json!({ "providers": [{ "id": url, "config": config }], "tests": [{ "vars": { "text": text } }] })
}

fn sent(url: &str, config: Value, text: &str) -> Value {
    let bench = Bench::new();
    assert_eq!(statuses(&bench.run(at(url, config, text))), ["pass"]);
    bench.app.requests.borrow()[0].clone()
}

#[test]
fn a_prompt_stays_text_wherever_a_request_holds_it() {
    let text = "a \"b\" & c\nd";
    let body = |request: Value| serde_json::from_str::<Value>(request["body"].as_str().unwrap()).unwrap();
    let headers = json!({ "Content-Type": "application/json" });
    for config in [
        json!({ "method": "POST", "body": { "q": "{{ prompt }}" } }),
        json!({ "method": "POST", "headers": headers, "body": "{\"q\": \"{{ prompt }}\"}" }),
        json!({ "method": "POST", "headers": headers, "body": "{\"q\": {{ prompt | dump }} }" }),
        json!({ "request": "POST /chat HTTP/1.1\nHost: app.test\nContent-Length: 9\n\n{\"q\": \"{{ prompt }}\"}" }),
    ] {
        let request = sent("https://app.test/chat", config, text);
        assert_eq!((&request["url"], &request["method"]), (&json!("https://app.test/chat"), &json!("POST")));
        assert_eq!(body(request), json!({ "q": text }));
    }
    let query =
        sent("https://app.test/?q={{ prompt }}", json!({ "queryParams": { "r": "{{ text }}" } }), "a &b");
    assert_eq!(query["url"], "https://app.test/?q=a%20%26b&r=a+%26b");
    let chat = sent(
        "http://app.test",
        json!({ "method": "put", "body": { "m": "{{ prompt }}" } }),
        "[{\"role\": \"user\"}]",
    );
    assert_eq!((chat["method"].clone(), body(chat)), (json!("PUT"), json!({ "m": [{ "role": "user" }] })));
}

#[test]
fn a_key_reaches_an_endpoint_only_once_it_is_approved_and_is_in_no_output() {
    for config in [
        json!({ "headers": { "Authorization": "Bearer {{ env.A_KEY }}" } }),
        json!({ "auth": { "type": "bearer", "token": "{{ env.A_KEY }}" } }),
        json!({ "auth": { "type": "api_key", "keyName": "k", "value": "{{ env.A_KEY }}", "placement": "query" } }),
        json!({ "method": "POST", "body": { "key": "{{ env.A_KEY }}" } }),
        json!({ "url": "https://app.test/{{ env.A_KEY }}/chat" }),
    ] {
        let suite = at("https://app.test/chat", config, "q");
        let bench = Bench::new();
        let approvals = json!([{ "host": "app.test", "secrets": ["A_KEY"], "required": true }]);
        assert_eq!(bench.plan(suite.clone())["approvals"], approvals, "{suite}");
        assert!(bench.try_run(suite.clone()).is_none() && bench.app.requests.borrow().is_empty());

        let bench = bench.options(json!({ "approvedHosts": ["app.test"] }));
        let written = export(&bench.run(suite), Format::Json);
        assert_has(&bench.app.requests.borrow()[0].to_string(), "the-key-of-a");
        assert!(!written.contains("the-key-of-a"), "{written}");
    }
}

#[test]
fn a_host_may_come_from_the_environment_but_not_from_a_case() {
    let bench = Bench::new();
    bench.world.set_variable("APP_URL", "http://localhost:3000");
    bench.run(at("{{ env.APP_URL }}/chat", json!({}), "q"));
    assert_eq!(bench.app.requests.borrow()[0]["url"], "http://localhost:3000/chat");
    for url in ["https://{{ text }}/chat", "https://app.test{{ text }}"] {
        assert_has(&bench.refusal(at(url, json!({}), "q")), "cannot choose the host");
    }
    assert_has(&bench.refusal(at("https://{{ env.A_KEY }}.app.test/", json!({}), "q")), "expected a URL");
}

#[test]
fn a_busy_endpoint_is_asked_again_and_any_other_failure_is_an_error() {
    let bench = Bench::new().options(json!({ "concurrency": 1, "repeat": 3 }));
    let answer = r#"{"choices": [{"text": "yes"}]}"#;
    bench.app.responses.replace(vec![(429, ""), (503, ""), (200, answer), (500, "it broke"), (200, "{}")]);
    let results =
        bench.run(at("https://app.test", json!({ "transformResponse": "json.choices[0].text" }), "q"));
    assert_eq!((statuses(&results), &*results.cells[0].output), (vec!["pass", "error", "error"], "yes"));
    assert_has(&results.cells[1].reason, "status 500");
    assert_has(&results.cells[2].reason, "the response has no `json.choices[0].text`");
}
