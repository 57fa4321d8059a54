//! Budget alerts, and the webhook that they are posted to.

use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front};
use super::stored_budgets::{priced, put, short, text};
use crate::support::{Served, plus};

const URL: &str = "https://hook.test/services/secret-path";

fn alerting(terms: Value) -> Value {
    priced(json!({
        "budgets": { "team": plus(json!({ "period": "day", "alertAt": [0.5, 1] }), terms) },
        "clients": { "app": { "keyEnv": "APP_KEY", "budget": "team" } },
        "gateway": { "alertWebhookEnv": "ALERT_URL" },
    }))
}

fn start(sections: Value) -> Front {
    let front = Front::new(sections);
    front.world.set_variable("ALERT_URL", URL);
    front.world.serve("hook", [Served::bytes(200, "ok")]);
    front
}

fn posts(front: &Front) -> Vec<Value> {
    front.world.sent().into_iter().filter(|sent| sent.url == URL).map(|sent| sent.body).collect()
}

fn thresholds(front: &Front) -> Vec<f64> {
    front.world.advance(2000);
    posts(front).iter().map(|post| post["threshold"].as_f64().unwrap()).collect()
}

#[test]
fn each_threshold_is_posted_once_a_period_whatever_the_replicas_and_restarts() {
    let sections = alerting(json!({ "ceilingUsd": 0.0012 }));
    let mut front = start(sections.clone());
    let replica = front.replica(sections.clone());
    front.ask(short());
    assert_eq!(thresholds(&front), [0.0; 0]);
    front.ask(short());
    replica.ask(short());
    assert_eq!(thresholds(&front), [0.5]);
    let post = &posts(&front)[0];
    assert_eq!(
        post["text"],
        "Fairlead: budget `team` has reached 50%: $0.0009 of $0.0012 is spent, by `app`"
    );
    assert_eq!([&post["type"], &post["budget"], &post["period"]], ["budget.alert", "team", "2027-01-02"]);

    for _ in 0..3 {
        front.restart(sections.clone());
        front.ask(short());
        replica.ask(short());
        front.world.advance(100_000);
    }
    assert_eq!(thresholds(&front), [0.5, 1.0]);

    front.world.advance(86_400_000);
    front.ask(short());
    front.ask(short());
    assert_eq!(thresholds(&front), [0.5, 1.0, 0.5]);
    assert_eq!(posts(&front)[2]["period"], "2027-01-03");
}

#[test]
fn a_budget_that_refuses_calls_short_of_its_ceiling_has_run_out() {
    let front = start(alerting(json!({ "ceilingUsd": 0.001, "alertAt": [1] })));
    let too_large = Ask::chat(CHAT, json!({ "messages": [{ "role": "user", "content": "x".repeat(9000) }] }));
    assert_eq!(front.ask(too_large).status, 402);
    front.world.advance(2000);
    assert_eq!([(); 3].map(|()| front.ask(short()).status), [200; 3]);
    assert_eq!(thresholds(&front), [0.0; 0], "one large call does not empty a budget");
    assert_eq!(front.ask(short()).status, 402);
    assert_eq!(thresholds(&front), [1.0]);
    assert_eq!(posts(&front)[0]["spentUsd"], 0.0009);
}

#[test]
fn a_webhook_that_is_briefly_down_gets_the_alert_without_more_traffic() {
    let front = start(alerting(json!({ "ceilingUsd": 0.0006 })));
    let replies = [
        Served::unreachable("refused"),
        Served::error(503, "busy"),
        Served::silent(),
        Served::bytes(204, ""),
    ];
    front.world.serve("hook", replies);
    front.ask(short());
    front.world.advance(60_000);
    front.ask(Ask::new("GET", "/healthz"));
    front.world.advance(60_000);
    let posts = posts(&front);
    assert_eq!(posts.len(), 4);
    assert!(posts.iter().all(|post| post["id"] == posts[0]["id"]));
}

#[test]
fn an_alert_outlasts_a_long_outage_and_the_gateway_that_raised_it() {
    let sections = alerting(json!({ "ceilingUsd": 0.0006 }));
    let mut front = start(sections.clone());
    front.world.serve("hook", [Served::unreachable(&format!("cannot fetch {URL}"))]);
    front.ask(short());
    front.world.advance(3_600_000);
    let logs = format!("{:?}", front.world.logs());
    assert!(logs.contains("will be tried again") && !logs.contains("secret-path"), "{logs}");

    front.world.forget_sent();
    front.world.serve("hook", [Served::bytes(200, "ok").after(3000)]);
    front.restart(sections.clone());
    let replica = front.replica(sections);
    for _ in 0..3 {
        front.ask(Ask::new("GET", "/readyz"));
        replica.ask(Ask::new("GET", "/readyz"));
        front.world.advance(40_000);
    }
    assert_eq!(thresholds(&front), [0.5]);
}

#[test]
fn stored_and_own_budgets_alert_and_a_reset_or_a_new_ceiling_starts_afresh() {
    let front = start(priced(json!({ "gateway": { "alertWebhookEnv": "ALERT_URL" } })));
    put(&front, "%3C!channel%3E", json!({ "ceilingUsd": 0.001, "alertAt": [0.3] }));
    let own = json!({ "ceilingUsd": 0.003, "alertAt": [0.1] });
    let key = front.issue(json!({ "name": "app", "budget": "<!channel>", "ownBudget": own }));
    let call = || front.ask(short().key(text(&key, "key")));
    call();
    assert_eq!(thresholds(&front), [0.3, 0.1]);
    assert!(text(&posts(&front)[0], "text").contains("&lt;!channel&gt;"));
    assert!(text(&posts(&front)[1], "text").contains(text(&key, "id")));

    front.ask_admin(Ask::new("POST", "/admin/budgets/%3C!channel%3E/reset"));
    call();
    assert_eq!(thresholds(&front), [0.3, 0.1, 0.3]);
    put(&front, "%3C!channel%3E", json!({ "ceilingUsd": 0.002, "alertAt": [0.3] }));
    assert_eq!(thresholds(&front).len(), 3);
    call();
    assert_eq!(thresholds(&front).len(), 4);
}

#[test]
fn without_a_webhook_an_alert_is_logged_once() {
    let front =
        start(plus(alerting(json!({ "ceilingUsd": 0.003, "alertAt": [0.1] })), json!({ "gateway": {} })));
    for _ in 0..3 {
        front.ask(short());
        front.world.advance(100_000);
    }
    assert_eq!(
        front.world.logs().iter().filter(|entry| entry.message.contains("has reached 10%")).count(),
        1
    );
    assert_eq!(posts(&front).len(), 0);
}

#[test]
fn an_alert_is_posted_to_a_webhook_that_is_set_up_after_it() {
    let sections = alerting(json!({ "ceilingUsd": 0.0006 }));
    let mut front = start(plus(sections.clone(), json!({ "gateway": {} })));
    front.ask(short());
    assert_eq!(thresholds(&front), [0.0; 0]);
    front.reload(sections);
    front.ask(short());
    assert_eq!(thresholds(&front), [0.5, 1.0]);
}
