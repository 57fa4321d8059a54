//! Requests that are turned away before they become runs.

use std::task::{Context, Waker};

use serde_json::json;

use super::front::{Ask, CHAT, Front};

fn messages(front: &Front) -> Vec<String> {
    front.world.logs().into_iter().map(|entry| entry.message).collect()
}

#[test]
fn shed_limited_and_forbidden_requests_are_counted_and_logged() {
    let front = Front::new(json!({
        "records": {},
        "clients": { "app": { "keyEnv": "APP_KEY", "routes": ["chat"], "requestsPerMinute": 5 } },
    }));
    let mut holding = Box::pin(front.answer(Ask::upload(30 << 20)));
    assert!(holding.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let forbidden = Ask::chat(CHAT, json!({ "model": "a/CANARY" }));
    let asks = [vec![Ask::upload(30 << 20)], vec![forbidden; 2], vec![Ask::hello(); 4]].concat();
    let statuses: Vec<u16> = asks.into_iter().map(|ask| front.ask(ask).status).collect();
    assert_eq!(statuses, [503, 403, 403, 200, 429, 429, 429]);

    front.world.advance(60);
    let total = &front.admin("/stats?client=app")["total"];
    assert_eq!(["shed", "forbidden", "rateLimited", "runs"].map(|name| &total[name]), [1, 2, 3, 1]);
    let logged = ["503 overloaded", "403 route_not_allowed", "429 rate_limit_exceeded"];
    assert_eq!(messages(&front), logged.map(|what| format!("refused a request of client `app` with {what}")));
}

#[test]
fn a_flood_of_wrong_keys_is_a_line_a_second_and_no_write() {
    let front = Front::new(json!({ "records": {} }));
    for _ in 0..101 {
        front.ask(Ask::hello().key("wrong"));
        front.world.advance(10);
    }
    let first = "refused a request with 401 invalid_api_key";
    assert_eq!(messages(&front), [first.into(), format!("{first}, and 99 more since the last such line")]);
    assert!(front.storage.calls.borrow().is_empty());
}
