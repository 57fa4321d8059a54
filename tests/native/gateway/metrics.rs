use fairlead::limits::METRIC_ROWS;
use serde_json::{Value, json};

use super::cache::{ask, cached_route};
use super::front::{Ask, CHAT, Front};
use crate::support::Served;

fn scrape(front: &Front) -> String {
    let reply = front.ask_admin(Ask::new("GET", "/metrics"));
    assert_eq!((reply.status, reply.header("content-type").unwrap().contains("version=0.0.4")), (200, true));
    reply.text
}

#[track_caller]
fn assert_has(page: &str, series: &[&str]) {
    for line in series {
        assert!(page.lines().any(|known| known.strip_prefix("fairlead_") == Some(line)), "{line} in\n{page}");
    }
}

fn naming(model: &str) -> Ask {
    Ask::chat(CHAT, json!({ "model": model }))
}

#[test]
fn metrics_need_the_admin_key() {
    let front = Front::new(json!({}));
    assert_eq!(front.ask(Ask::new("GET", "/metrics")).status, 401);
    scrape(&front);
    assert_eq!(front.ask(Ask::new("GET", "/metrics")).status, 401);
    assert_eq!(front.ask_admin(Ask::new("POST", "/metrics")).status, 405);
}

#[test]
fn requests_calls_tokens_spend_and_times_are_counted_without_records() {
    let front = Front::new(json!({
        "routes": { "chat": { "models": ["n/down", "a/m"] }, "kept": cached_route() },
        "defaults": { "transientRetries": 0, "defaultPricing": { "input": 2, "output": 10 } },
    }));
    front.world.serve("n", [Served::error(503, "down")]);
    front.world.serve("a", [Served::stream(&["a", "b"]).paced(300), Served::text("hello")]);
    ask(&front, Ask::chat(CHAT, json!({ "stream": true })));
    for _ in 0..3 {
        ask(&front, naming("kept"));
    }
    front.ask(Ask::hello().key("wrong"));
    front.ask(Ask::post(CHAT, "{"));
    assert_has(
        &scrape(&front),
        &[
            r#"requests_total{client="app",route="chat",status="completed"} 1"#,
            r#"requests_total{client="app",route="kept",status="completed"} 3"#,
            r#"cache_hits_total{client="app",route="kept"} 2"#,
            r#"cache_misses_total{client="app",route="kept"} 1"#,
            r#"rejected_requests_total{client="",code="invalid_api_key"} 1"#,
            r#"rejected_requests_total{client="app",code="invalid_request"} 1"#,
            r#"attempts_total{model="n/down",vendor="n",status="failed"} 1"#,
            r#"failovers_total{model="n/down",vendor="n"} 1"#,
            r#"tokens_total{client="app",model="a/m",vendor="a",type="input"} 200"#,
            r#"tokens_total{client="app",model="a/m",vendor="a",type="output"} 20"#,
            r#"spend_usd_total{client="app",model="a/m",vendor="a"} 0.0006"#,
            r#"request_duration_seconds_bucket{route="chat",le="1"} 0"#,
            r#"request_duration_seconds_bucket{route="chat",le="2"} 1"#,
            r#"request_duration_seconds_bucket{route="chat",le="+Inf"} 1"#,
            r#"request_duration_seconds_sum{route="chat"} 1.5"#,
            r#"time_to_first_content_seconds_bucket{model="a/m",vendor="a",le="0.25"} 0"#,
            r#"time_to_first_content_seconds_bucket{model="a/m",vendor="a",le="0.5"} 1"#,
            r#"time_to_first_content_seconds_sum{model="a/m",vendor="a"} 0.3"#,
        ],
    );
}

#[test]
fn an_open_circuit_shows_and_counts_outlast_a_reload() {
    let sections = json!({ "routes": { "chat": { "models": ["n/down", "a/m"] } } });
    let mut front = Front::new(sections.clone());
    front.world.serve("n", [Served::error(503, "down")]);
    for _ in 0..10 {
        front.ask(Ask::hello());
    }
    front.reload(sections);
    front.ask(Ask::hello());
    assert!(front.world.called().len() < 20);
    assert_has(
        &scrape(&front),
        &[
            r#"open_circuits{model="n/down",vendor="n"} 1"#,
            r#"open_circuits{model="a/m",vendor="a"} 0"#,
            r#"failovers_total{model="n/down",vendor="n"} 11"#,
            r#"requests_total{client="app",route="chat",status="completed"} 11"#,
        ],
    );
}

#[test]
fn a_hedge_is_counted_and_its_loser_is_no_failure() {
    let front =
        Front::new(json!({ "routes": { "chat": { "models": ["n/slow", "a/m"], "hedgeAfterMs": 100 } } }));
    front.world.serve("n", [Served::silent()]);
    assert_eq!(front.ask(Ask::hello()).status, 200);
    assert_has(
        &scrape(&front),
        &[
            r#"hedges_total{model="a/m",vendor="a"} 1"#,
            r#"attempts_total{model="n/slow",vendor="n",status="cancelled"} 1"#,
            r#"failovers_total{model="n/slow",vendor="n"} 0"#,
        ],
    );
}

#[test]
fn names_stay_text_and_cannot_multiply_without_end() {
    let name = "a\"} 1 \\";
    let front = Front::new(json!({ "clients": { name: { "keyEnv": "APP_KEY" } } }));
    let answer = |body: &Value| match body["model"].as_str().unwrap().starts_with("real") {
        true => Served::text("hello"),
        false => Served::error(404, "no such model"),
    };
    front.world.serve_with("a", move |sent| answer(&sent.body));
    for number in 0..20 {
        front.ask(naming(&format!("a/invented-{number}")));
    }
    let page = scrape(&front);
    assert!(!page.contains("invented"), "{page}");
    assert_has(
        &page,
        &[
            r#"requests_total{client="a\"} 1 \\",route="",status="failed"} 20"#,
            r#"attempts_total{model="other",vendor="a",status="failed"} 20"#,
        ],
    );

    for number in 0..METRIC_ROWS + 9 {
        front.ask(naming(&format!("a/real-{number}-{}", "x".repeat(300))));
    }
    let page = scrape(&front);
    assert_has(&page, &[r#"attempts_total{model="other",vendor="other",status="completed"} 10"#]);
    assert!(page.lines().all(|line| line.len() < 350));
}
