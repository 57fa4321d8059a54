use serde_json::json;

use super::front::{Ask, CHAT, Front, MESSAGES};
use crate::support::Served;

#[test]
fn a_reply_says_which_run_model_and_vendor_made_it() {
    let front = Front::new(json!({ "routes": { "chat": { "models": ["n/down", "a/m"] } } }));
    front.world.serve("n", [Served::error(503, "down")]);
    for (stream, served) in [(false, Served::text("hello")), (true, Served::stream(&["hello"]))] {
        front.world.serve("a", [served]);
        let reply = front.ask(Ask::chat(CHAT, json!({ "stream": stream })));
        let headers = ["model", "vendor", "attempts"].map(|name| reply.header(&format!("x-fairlead-{name}")));
        assert_eq!(headers, [Some("a/m"), Some("a"), Some("2")]);
        assert!(
            reply.header("x-fairlead-run-id").unwrap().starts_with("run_") && reply.text.contains("hello")
        );
        assert_eq!(reply.header("content-type").unwrap().starts_with("text/event-stream"), stream);
    }
}

#[test]
fn names_are_escaped_in_headers() {
    let reply = Front::new(json!({})).ask(Ask::chat(CHAT, json!({ "model": "n/mö del", "x\r\ny, z": 1 })));
    assert_eq!(reply.header("x-fairlead-model"), Some("n/m%C3%B6%20del"));
    assert_eq!(reply.header("x-fairlead-dropped"), Some("x%0D%0Ay%2C%20z"));
}

#[test]
fn a_providers_failure_has_a_status_that_blames_the_right_party() {
    let cases = [
        (400, 400),
        (401, 502),
        (402, 502),
        (403, 502),
        (404, 404),
        (413, 413),
        (429, 429),
        (500, 502),
        (503, 503),
    ];
    for ((theirs, ours), stream) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let front = Front::new(json!({}));
        front.world.serve("a", [Served::error(theirs, "no, provider-key")]);
        let reply = front.ask(Ask::chat(MESSAGES, json!({ "stream": stream })));
        assert_eq!((reply.status, &reply.json()["type"]), (ours, &json!("error")), "{theirs}");
        assert!(!reply.text.contains("provider-key"));
    }
}

#[test]
fn a_client_is_told_not_to_retry_what_the_gateway_has() {
    let routes = json!({ "chat": { "models": ["a/m"] }, "two": { "models": ["a/one", "a/other"] } });
    let front = Front::new(json!({ "routes": routes }));
    front.world.serve("a", [Served::error(429, "slow down").header("retry-after", "7200")]);
    let once = front.ask(Ask::hello());
    assert_eq!((once.header("retry-after"), once.header("x-should-retry")), (Some("7200"), None));
    assert_eq!(front.ask(Ask::chat(CHAT, json!({ "model": "two" }))).header("x-should-retry"), Some("false"));
}

#[test]
fn a_pinned_request_does_not_fail_over() {
    let front = Front::new(json!({ "routes": { "chat": { "models": ["a/m", "n/m"] } } }));
    front.world.serve("a", [Served::error(503, "down")]);
    assert_eq!(front.ask(Ask::hello().header("x-fairlead-pinned", "true")).status, 503);
    assert_eq!(front.world.called(), ["a"]);
}

#[test]
fn a_bad_request_is_refused_before_any_call() {
    let front = Front::new(json!({}));
    let cases = [
        (Ask::post(CHAT, "{"), 400, "line 1"),
        (Ask::post(CHAT, r#"{"model":"chat","model":"a/x","messages":[]}"#), 400, "repeated"),
        (Ask::chat(CHAT, json!({ "model": "caht" })), 404, "did you mean `chat`"),
        (Ask::chat(CHAT, json!({ "model": "openai/gpt-5" })), 404, "does not list"),
        (Ask::new("GET", CHAT), 405, "POST"),
        (Ask::chat("/v1/v1/messages", json!({})), 404, "base URL"),
    ];
    for (ask, status, cause) in cases {
        let reply = front.ask(ask);
        assert!(reply.status == status && reply.text.contains(cause), "{reply:?}");
    }
    assert!(front.world.sent().is_empty());
}

#[test]
fn a_stored_prompt_takes_only_data_messages_and_stream() {
    let prompts = json!({ "dé": { "template": "Secret {{ n }}", "models": ["a/m"], "outputType": "number", "maxRetries": 0 } });
    let front = Front::new(json!({ "prompts": prompts }));
    let run = |body| front.ask(Ask::post("/v1/prompts/d%C3%A9/run", body));
    front.world.serve("a", [Served::text("4"), Served::text("four"), Served::stream(&["4"])]);
    let reply = run(json!({ "data": { "n": 2 }, "messages": [{ "role": "user", "content": "twice" }] }));
    assert_eq!((reply.status, &reply.json()["value"]), (200, &json!(4)));
    assert!(reply.json().get("record").is_none() && !reply.text.contains("Secret"));
    assert_eq!(front.world.sent()[0].body["messages"][1]["content"], "twice");
    let invalid = run(json!({ "data": { "n": 2 } }));
    assert_eq!((invalid.status, &invalid.json()["error"]["class"]), (422, &json!("invalid_output")));
    assert!(run(json!({ "data": { "n": 2 }, "stream": true })).text.contains("data: {\"type\":\"finish\""));
    for key in ["model", "agentId", "budget", "credentialId", "apiKeys", "systemPromptOverride"] {
        assert_eq!(run(json!({ "data": { "n": 2 }, key: "x" })).status, 400);
    }
    assert_eq!(front.ask(Ask::post("/v1/prompts/none/run", "{}")).status, 404);
}

#[test]
fn models_are_listed_in_the_shape_of_the_sdk_that_asks() {
    let front = Front::new(json!({}));
    let openai = front.ask(Ask::new("GET", "/v1/models")).json();
    assert_eq!((&openai["object"], &openai["data"][0]["object"]), (&json!("list"), &json!("model")));
    let anthropic =
        front.ask(Ask::new("GET", "/v1/models?limit=20").header("anthropic-version", "2023-06-01")).json();
    assert_eq!(
        [&anthropic["first_id"], &anthropic["last_id"], &anthropic["data"][0]["type"]],
        ["chat", "a/m", "model"]
    );
    assert_eq!(front.ask(Ask::new("GET", "/v1/models/a%2Fm")).json()["id"], "a/m");
    assert_eq!(front.ask(Ask::new("GET", "/v1/models/none")).status, 404);
}

#[test]
fn only_listed_origins_are_allowed() {
    let front = Front::new(json!({ "gateway": { "corsOrigins": ["https://app.test"] } }));
    let preflight =
        Ask::new("OPTIONS", "/admin/runs").header("access-control-request-headers", "authorization,x-a");
    let reply = front.ask(preflight.clone().header("origin", "https://app.test"));
    assert_eq!(
        (reply.status, reply.header("access-control-allow-headers")),
        (204, Some("authorization, x-a"))
    );
    let refused = front.ask(Ask::hello().key("wrong").header("origin", "https://app.test"));
    assert_eq!(refused.header("access-control-allow-origin"), Some("https://app.test"));
    for front in [front, Front::new(json!({}))] {
        let reply = front.ask(preflight.clone().header("origin", "https://app.test.other.test"));
        assert_eq!(reply.header("access-control-allow-origin"), None);
    }
}

#[test]
fn a_websocket_is_declined_with_the_status_that_makes_codex_use_post() {
    let front = Front::new(json!({}));
    let get = Ask::new("GET", "/v1/responses");
    assert_eq!(
        [get.clone().header("upgrade", "websocket"), get].map(|ask| front.ask(ask).status),
        [426, 405]
    );
}
