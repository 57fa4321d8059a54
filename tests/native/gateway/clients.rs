use fairlead::gateway::state::ObjectId;
use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front, MESSAGES};
use super::sqlite::Outage;

fn limited(mut client: Value) -> Front {
    client["keyEnv"] = json!("APP_KEY");
    Front::new(json!({
        "clients": { "app": client },
        "routes": { "chat": { "models": ["a/m"] }, "other": { "models": ["n/m"] } },
        "prompts": { "stored": { "template": "hi", "models": ["a/m"] } },
    }))
}

#[test]
fn a_gateway_without_keys_is_closed() {
    let front = Front::new(json!({}));
    front.world.set_variable("APP_KEY", " ");
    front.world.set_variable("FAIRLEAD_ADMIN_KEY", "");
    for ask in [Ask::hello(), Ask::new("GET", "/v1/models"), Ask::new("GET", "/admin/runs")] {
        let reply = front.ask(ask.key("").header("x-api-key", ""));
        assert!(reply.status == 401 && reply.text.contains("closed"), "{reply:?}");
    }
    assert_eq!(front.ask(Ask::new("GET", "/healthz")).status, 200);
}

#[test]
fn client_and_admin_keys_open_only_their_own_routes() {
    let front = Front::new(json!({}));
    front.world.set_variable("FAIRLEAD_ADMIN_KEY", "admin-key");
    let status = |ask| front.ask(ask).status;
    assert_eq!(status(Ask::hello().key("another").header("x-api-key", "app-key")), 200);
    assert_eq!(status(Ask::hello().key("admin-key")), 401);
    assert_eq!(status(Ask::new("GET", "/admin/budgets")), 401);
    assert_eq!(status(Ask::new("GET", "/admin/budgets").key("admin-key")), 200);
    assert_eq!(front.world.sent()[0].headers["authorization"], "Bearer provider-key");
    assert!(!format!("{:?}", front.world.sent()).contains("app-key"));
}

#[test]
fn a_key_that_two_clients_share_serves_neither() {
    let front =
        Front::new(json!({ "clients": { "one": { "keyEnv": "APP_KEY" }, "two": { "keyEnv": "TWO" } } }));
    front.world.set_variable("TWO", "app-key");
    assert_eq!(front.ask(Ask::hello()).status, 401);
    assert!(front.world.logs()[0].message.contains("same key"));
}

#[test]
fn a_revocation_or_a_changed_secret_bites_within_five_seconds() {
    let front = Front::new(json!({}));
    let key = front.issue(json!({ "name": "app" }))["key"].as_str().unwrap().to_owned();
    front.storage.calls.take();
    let statuses = || [&key, "app-key"].map(|key| front.ask(Ask::hello().key(key)).status);
    assert_eq!([statuses(), statuses()], [[200, 200]; 2]);
    assert_eq!(front.storage.calls.borrow().len(), 1);
    assert!(!format!("{:?}", front.storage.calls).contains(&key[4..]));
    // As another isolate would revoke it.
    front.storage.execute(
        &ObjectId::Keys,
        r#"UPDATE keys SET body = replace(body, '"revokedAt":null', '"revokedAt":2')"#,
    );
    front.world.set_variable("APP_KEY", "rotated");
    front.world.advance(5000);
    assert_eq!(statuses(), [401, 401]);
}

#[test]
fn a_rate_limit_that_cannot_be_checked_lets_nothing_through() {
    let front = limited(json!({ "requestsPerMinute": 5 }));
    front.storage.outage.set(Some(Outage::Failing));
    assert_eq!((front.ask(Ask::hello()).status, front.world.sent().len()), (503, 0));
}

#[test]
fn a_key_with_a_pattern_may_use_the_names_that_match_and_no_other_spelling() {
    let front = Front::new(json!({
        "vendors": { "a": { "preset": "openai", "baseUrl": "https://a.test/v1", "apiKeyEnv": "APP_KEY" } },
        "clients": { "app": { "keyEnv": "APP_KEY", "routes": ["gpt-4.1*", "my-*", "chat"] } },
        "routes": { "chat": { "models": ["a/m"] }, "my-*": { "models": ["a/their-*"] } },
    }));
    let status = |model| front.ask(Ask::chat(CHAT, json!({ "model": model }))).status;
    assert_eq!(["gpt-4.1", "gpt-4.1-mini", "my-own"].map(status), [200; 3]);
    assert_eq!(["gpt-4o", "a/gpt-4.1", "a/their-own", "MY-own"].map(status), [403; 4]);
    assert_eq!(["gpt-4.1-never-made", "my-/../x"].map(status), [404; 2]);
    let sent: Vec<_> = front.world.sent().iter().map(|sent| sent.body["model"].clone()).collect();
    assert_eq!(sent, ["gpt-4.1", "gpt-4.1-mini", "their-own"]);
    assert_eq!(front.ask(Ask::new("GET", "/v1/models/my-own")).json()["id"], "my-own");
    let listed = front.ask(Ask::new("GET", "/v1/models")).json();
    assert_eq!((listed["data"].as_array().unwrap().len(), &listed["data"][0]["id"]), (1, &json!("chat")));
}

#[test]
fn a_key_with_routes_cannot_get_round_them() {
    let front = limited(json!({ "routes": ["chat"] }));
    let asks = [
        Ask::chat(CHAT, json!({ "model": "other" })),
        Ask::chat(CHAT, json!({ "model": "a/m" })),
        Ask::chat(CHAT, json!({ "models": ["dearer"] })),
        Ask::chat(MESSAGES, json!({ "fallbacks": "default" })),
        Ask::chat(MESSAGES, json!({ "fallbacks": [{ "model": "chat" }] })),
        Ask::chat(
            MESSAGES,
            json!({ "tools": [{ "type": "advisor_20260301", "name": "advisor", "model": "dearer" }] }),
        ),
        Ask::chat("/v1/messages/count_tokens", json!({ "model": "other" })),
        Ask::post("/v1/responses", json!({ "model": "other", "input": "hi" })),
        Ask::post("/v1/responses", json!({ "model": "chat", "input": "hi", "models": ["dearer"] })),
        Ask::post("/v1/embeddings", json!({ "model": "a/e", "input": "hi" })),
        Ask::post("/v1/embeddings", json!({ "model": "chat", "input": "hi", "models": ["dearer"] })),
        Ask::post("/v1/prompts/stored/run", "{}"),
        Ask::new("GET", "/v1/models/other"),
    ];
    for (index, ask) in asks.into_iter().enumerate() {
        assert_eq!(front.ask(ask).status, 403, "{index}");
    }
    assert!(front.world.sent().is_empty());
    let steering =
        json!({ "vendorId": "n", "modelId": "n/m", "credentialId": "x", "apiKeys": { "a": "mine" } });
    assert_eq!(front.ask(Ask::chat(CHAT, steering)).header("x-fairlead-model"), Some("a/m"));
    assert_eq!(front.world.sent()[0].headers["authorization"], "Bearer provider-key");
    assert_eq!(front.ask(Ask::new("GET", "/v1/models")).json()["data"].as_array().unwrap().len(), 1);
}

#[test]
fn an_effort_ceiling_cannot_be_dodged() {
    let front = limited(json!({ "effortCeiling": "low" }));
    let sent = |ask| {
        assert_eq!(front.ask(ask).status, 200);
        front.world.sent().pop().unwrap().body
    };
    assert_eq!(sent(Ask::hello()).get("reasoning_effort"), None);
    assert_eq!(
        sent(Ask::chat(CHAT, json!({ "reasoning": { "effort": "high" } })))["reasoning"]["effort"],
        "low"
    );
    let anthropic = json!({ "model": "other", "output_config": { "effort": "max" } });
    assert_eq!(sent(Ask::chat(MESSAGES, anthropic))["output_config"]["effort"], "low");
    sent(Ask::chat(MESSAGES, json!({ "thinking": { "type": "enabled", "budget_tokens": 4096 } })));

    let dodges = [
        Ask::chat(MESSAGES, json!({ "thinking": { "type": "enabled", "budget_tokens": 4097 } })),
        Ask::chat(MESSAGES, json!({ "fallbacks": [{ "model": "m", "output_config": { "effort": "max" } }] })),
        Ask::chat(CHAT, json!({ "reasoning": { "max_tokens": 30000 } })),
        Ask::chat(
            CHAT,
            json!({ "extra_body": { "google": { "thinking_config": { "thinking_budget": -1 } } } }),
        ),
        Ask::chat(CHAT, json!({ "chat_template_kwargs": { "reasoning_effort": "high" } })),
        Ask::chat(CHAT, json!({ "output_config": { "effort": "max" } })),
        Ask::chat(MESSAGES, json!({ "model": "other", "reasoning_effort": "high" })),
        Ask::chat(MESSAGES, json!({ "model": "other", "reasoning": { "effort": "high" } })),
        Ask::post("/v1/responses", json!({ "model": "chat", "input": "hi", "reasoning_effort": "high" })),
    ];
    for dodge in dodges {
        assert_eq!(front.ask(dodge).status, 403);
    }
    let twice = r#"{"model":"chat","messages":[{"role":"user","content":"hi"}],"thinking_budget":1,"thinking_budget":99999}"#;
    assert_eq!(front.ask(Ask::post(CHAT, twice)).status, 400);
}
