//! Weights, and the affinity that keeps a conversation where its prompt cache is.

use std::collections::BTreeMap;
use std::rc::Rc;

use fairlead::catalog::{Catalog, Presets};
use fairlead::chat::Protocol;
use fairlead::engine::Engine;
use fairlead::wire::ClientRequest;

use super::harness::*;

/// The model `m`, with an offering at `a`, `b` and so on for each of `offerings`.
fn model(offerings: Value) -> Value {
    let at_vendor = |(own, vendor): (&Value, &str)| plus(json!({ "vendor": vendor }), own.clone());
    let offerings: Vec<_> =
        offerings.as_array().unwrap().iter().zip(["a", "b", "c"]).map(at_vendor).collect();
    json!({ "models": { "m": { "offerings": offerings } } })
}

fn even() -> Value {
    model(json!([{ "weight": 1 }, { "weight": 1 }, { "weight": 1 }]))
}

/// The vendor that answers each of `count` sessions.
fn homes(rig: &Rig, request: &Value, count: usize) -> Vec<String> {
    let home = |session: usize| {
        let result = rig.chat(plus(request.clone(), json!({ "session": session.to_string() })));
        result["vendor"].as_str().unwrap().into()
    };
    (0..count).map(home).collect()
}

/// Each name's share, in percent, is within three standard deviations of what is expected.
#[track_caller]
fn assert_shares(names: &[String], expected: &[(&str, f64)]) {
    let mut counts = BTreeMap::<&str, f64>::new();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1.0);
    assert_eq!(counts.len(), expected.len(), "{counts:?}");
    for (name, percent) in expected {
        let (all, share) = (names.len() as f64, percent / 100.0);
        assert!(
            (counts[name] - all * share).abs() <= 3.0 * (all * share * (1.0 - share)).sqrt(),
            "{counts:?}"
        );
    }
}

fn m() -> Value {
    json!({ "model": "m" })
}

#[test]
fn offerings_with_a_weight_and_equal_priority_share_and_the_rest_stand_by() {
    let shared = |offerings| homes(&rig(model(offerings)), &m(), 300);
    assert_shares(&shared(json!([{ "weight": 3 }, { "weight": 1 }, {}])), &[("a", 75.0), ("b", 25.0)]);
    assert_shares(&shared(json!([{ "weight": 0.1 }, {}, { "weight": 0.1 }])), &[("a", 50.0), ("c", 50.0)]);
    assert_shares(&shared(json!([{ "weight": 0 }, { "weight": 1 }])), &[("b", 100.0)]);
    assert_shares(&shared(json!([{ "weight": 9 }, { "weight": 1, "priority": 1 }])), &[("b", 100.0)]);
    assert_shares(&shared(json!([{}, {}])), &[("a", 100.0)]);

    let rig = rig(model(json!([{ "weight": 0 }, { "weight": 1 }])));
    rig.world.serve("b", [down()]);
    assert_eq!(rig.chat(m())["vendor"], "a");
}

#[test]
fn a_weighted_entry_gets_its_share_however_many_offerings_or_models_stand_behind_it() {
    let mut catalog = model(json!([{ "weight": 1 }, { "weight": 1 }]));
    for vendor in ["a", "b", "c"] {
        catalog["models"][format!("m{vendor}")] = json!({ "vendor": vendor });
    }
    let weighted = |model: &str, weight: u32| json!({ "model": model, "weight": weight });
    catalog["routes"] = json!({
        "split": { "models": [weighted("m", 1), weighted("mc", 1)] },
        "pool": { "models": [weighted("ma", 1), weighted("mb", 1)] },
        "nested": { "models": [weighted("pool", 1), weighted("mc", 1)] },
        "solo": { "models": [weighted("mc", 50)] },
        "in-turn": { "models": ["pool", "solo"] },
        "primary-first": { "models": ["mc", weighted("ma", 1), weighted("mb", 1)] },
        "by-vendor": { "models": [{ "model": "m", "vendor": "b" }, { "model": "m", "vendor": "a" }] },
    });
    let rig = rig(catalog);
    let route = |name: &str| homes(&rig, &json!({ "model": name }), 300);
    assert_shares(&route("split"), &[("a", 25.0), ("b", 25.0), ("c", 50.0)]);
    assert_shares(&route("nested"), &[("a", 25.0), ("b", 25.0), ("c", 50.0)]);
    assert_shares(&route("in-turn"), &[("a", 50.0), ("b", 50.0)]);
    assert_shares(&route("primary-first"), &[("c", 100.0)]);
    assert_shares(&route("by-vendor"), &[("b", 100.0)]);
    let one_off = json!({ "models": [weighted("ma", 1), weighted("mc", 3)] });
    assert_shares(&homes(&rig, &one_off, 300), &[("a", 25.0), ("c", 75.0)]);
    assert_shares(&homes(&rig, &plus(m(), json!({ "vendorId": "b" })), 30), &[("b", 100.0)]);
}

#[test]
fn keys_share_by_weight_and_a_limited_key_moves_only_its_own_conversations() {
    let key = |value: &str, weight: Value| json!({ "type": "a", "value": value, "weight": weight });
    let rig = rig(json!({
        "credentials": { "x": key("key-x", json!(2)), "y": key("key-y", json!(1)), "z": key("key-z", json!(1)), "spare": key("key-s", Value::Null) },
        "vendors": { "a": { "credentials": ["x", "y", "z", "spare"] } },
    }));
    let keys = || -> Vec<String> {
        let key_of = |session: usize| {
            rig.world.forget_sent();
            rig.chat(json!({ "model": "ma", "session": session.to_string() }));
            rig.world.sent().pop().unwrap().headers["authorization"].replace("Bearer key-", "")
        };
        (0..200).map(key_of).collect()
    };
    let before = keys();
    assert_shares(&before, &[("x", 50.0), ("y", 25.0), ("z", 25.0)]);
    rig.world.serve_with("a", |sent| {
        let is_limited = sent.headers["authorization"].ends_with('x');
        if is_limited { Served::error(429, "slow down").header("retry-after", "60") } else { ok() }
    });
    let after = keys();
    assert_shares(&after, &[("y", 50.0), ("z", 50.0)]);
    assert!(before.iter().zip(&after).all(|(before, after)| before == "x" || before == after));
}

#[test]
fn a_change_to_the_catalog_moves_only_the_conversations_that_it_must() {
    let before = homes(&rig(model(json!([{ "weight": 1 }, { "weight": 1 }]))), &m(), 200);
    let mut reordered = even();
    reordered["models"]["m"]["offerings"].as_array_mut().unwrap().reverse();
    let after = homes(&rig(reordered), &m(), 200);
    assert_shares(&after, &[("a", 33.3), ("b", 33.3), ("c", 33.3)]);
    assert!(before.iter().zip(&after).all(|(before, after)| after == "c" || before == after));
}

/// Old and new versions run side by side during a deployment, and must agree.
#[test]
fn where_a_session_goes_never_changes() {
    assert_eq!(homes(&rig(even()), &m(), 24).concat(), "cbbbcaacabcaabaccaabcbca");
}

fn client_home(rig: &Rig, protocol: Protocol, body: Value) -> String {
    let body = plus(body, m()).to_string().into_bytes();
    let client = Rc::new(ClientRequest::read(protocol, body, &|_| None).unwrap());
    Rig::describe(&run(rig, Request::proxied(client)))["vendor"].as_str().unwrap().into()
}

#[test]
fn a_conversation_is_known_by_its_opening_in_every_protocol() {
    let rig = rig(even());
    let said = |role: &str, text: &str| json!({ "role": role, "content": text });
    let mut firsts = Vec::new();
    for number in 0..90 {
        // All open with the same notes, and only then say what they want.
        let (notes, task) = (said("user", "The project's notes."), format!("Task {number}"));
        let later = [said("assistant", "Done."), said("user", &format!("More for {number}"))];

        let opening =
            [said("system", "Help."), said("assistant", "Hello!"), notes.clone(), said("user", &task)];
        let whole = [&opening[..], &later].concat();
        let first = client_home(&rig, Protocol::OpenAiChat, json!({ "messages": opening }));
        assert_eq!(client_home(&rig, Protocol::OpenAiChat, json!({ "messages": whole })), first);
        assert_eq!(client_home(&rig, Protocol::OpenAiResponses, json!({ "input": whole })), first);
        assert_eq!(rig.run(plus(m(), json!({ "messages": whole })))["vendor"], first);
        firsts.push(first);

        // The cache marker moves to the newest message, and the billing line changes.
        let anthropic = |line: &str, messages: Value| {
            let system = [format!("x-anthropic-billing-header: {line}"), "Help.".into()];
            let system = system.map(|text| json!({ "type": "text", "text": text }));
            client_home(
                &rig,
                Protocol::Anthropic,
                json!({ "max_tokens": 9, "system": system, "messages": messages }),
            )
        };
        let marked = json!([{ "type": "text", "text": task, "cache_control": { "type": "ephemeral" } }]);
        assert_eq!(
            anthropic("cch=1", json!([notes, { "role": "user", "content": marked }])),
            anthropic("cch=2", json!([notes, said("user", &task), later[0], later[1]]))
        );
    }
    assert_shares(&firsts, &[("a", 33.3), ("b", 33.3), ("c", 33.3)]);
}

#[test]
fn a_cache_key_outranks_the_opening_and_a_session_outranks_both() {
    let rig = rig(even());
    for (key, home) in homes(&rig, &m(), 20).into_iter().enumerate() {
        let cache_key = json!({ "prompt_cache_key": key.to_string() });
        let body = plus(cache_key.clone(), json!({ "input": "Any opening." }));
        assert_eq!(client_home(&rig, Protocol::OpenAiResponses, body), home);
        assert_eq!(rig.chat(plus(m(), json!({ "vendorOptions": { "a": cache_key } })))["vendor"], home);
        let both =
            json!({ "session": key.to_string(), "vendorOptions": { "a": { "prompt_cache_key": "one" } } });
        assert_eq!(rig.chat(plus(m(), both))["vendor"], home);
    }
}

#[test]
fn runs_of_one_prompt_spread_by_their_variables_and_files() {
    let rig = rig(even());
    let spread = |more: &dyn Fn(usize) -> Value| {
        let home = |number| rig.run(plus(m(), more(number)))["vendor"].as_str().unwrap().to_owned();
        assert_shares(&(0..90).map(home).collect::<Vec<_>>(), &[("a", 33.3), ("b", 33.3), ("c", 33.3)]);
    };
    spread(&|number| json!({ "template": "Count to {{ n }}.", "data": { "n": number } }));
    spread(&|number| json!({ "template": format!("Count to {number}.") }));
    spread(
        &|number| json!({ "template": "Sum it up.", "files": [{ "name": "a.txt", "text": number.to_string() }] }),
    );
}

#[test]
fn embeddings_spread_over_one_models_offerings_and_never_over_two_models() {
    let offerings = json!([{ "vendor": "a", "weight": 1 }, { "vendor": "b", "weight": 1 }]);
    let rig = rig(json!({
        "models": { "one": { "kind": "embedding", "offerings": offerings }, "other": { "kind": "embedding", "vendor": "c" } },
        "routes": { "r": { "models": [{ "model": "one", "weight": 1 }, { "model": "other", "weight": 9 }] } },
    }));
    for vendor in ["a", "b", "c"] {
        rig.world.serve(vendor, [Served::json(json!({ "data": [{ "index": 0, "embedding": [1.0] }] }))]);
    }
    for _ in 0..100 {
        let request = json!({ "model": "r", "input": "the same" }).to_string();
        let request = rig.engine.read_kind_request(fairlead::chat::ModelKind::Embedding, request).unwrap();
        assert!(run(&rig, request).success);
    }
    assert_shares(&rig.world.called(), &[("a", 50.0), ("b", 50.0)]);
}

#[test]
fn a_refusals_fallback_is_shared_by_its_weights_too() {
    let mut catalog = model(json!([{ "weight": 1 }, { "weight": 1 }]));
    catalog["models"]["mn"] = json!({ "vendor": "n" });
    let rig = rig(catalog);
    rig.world.serve("n", [refusal(json!({}))]);
    let request = json!({ "model": "mn", "refusalFallbacks": ["m"] });
    assert_shares(&homes(&rig, &request, 100), &[("a", 50.0), ("b", 50.0)]);
}

#[test]
fn an_offering_past_its_tokens_a_minute_sheds_only_its_own_conversations_until_the_minute_is_over() {
    let usual = homes(&rig(even()), &m(), 60);
    // Each call uses 110 tokens.
    let rig = rig(model(json!([{ "weight": 1, "tokensPerMinute": 500 }, { "weight": 1 }, { "weight": 1 }])));
    let limited = homes(&rig, &m(), 60);
    assert_eq!(limited.iter().filter(|home| *home == "a").count(), 5);
    assert!(usual.iter().zip(&limited).all(|(usual, limited)| usual == "a" || usual == limited));
    let at_home =
        json!({ "model": "m", "session": usual.iter().position(|home| home == "a").unwrap().to_string() });
    rig.world.advance(59_000);
    let moved = rig.chat(at_home.clone());
    has(&moved["selection"]["candidates"][0], json!({ "vendor": "a", "availability": "at_token_limit" }));
    rig.world.advance(1000);
    assert_eq!(rig.chat(at_home)["vendor"], "a");
}

#[test]
fn a_burst_counts_before_it_ends_and_a_full_offering_is_still_the_last_resort() {
    let rig = rig(model(json!([{ "tokensPerMinute": 2500 }, {}])));
    rig.world.serve("a", [ok().after(5000)]);
    let long = plus(m(), json!({ "template": "word".repeat(1000) }));
    assert_eq!(column(&together(&rig, vec![long.clone(); 5]), "vendor"), "a a a b b");
    // They used 110 tokens each, and not the thousand that was expected.
    assert_eq!(rig.chat(long)["vendor"], "a");

    let rig = super::harness::rig(model(json!([{ "tokensPerMinute": 1 }])));
    assert_eq!(homes(&rig, &m(), 3), ["a", "a", "a"]);
}

#[test]
fn a_circuits_thresholds_are_settings() {
    let calls_with = |settings: Value| {
        let rig = rig(json!({ "defaults": settings }));
        rig.world.serve("a", [down()]);
        for _ in 0..5 {
            rig.chat(json!({ "models": ["ma", "mb"] }));
            rig.world.advance(1000);
        }
        called(&rig).replace("a b", "x").replace(' ', "")
    };
    assert_eq!(calls_with(json!({})), "xxxbb");
    assert_eq!(calls_with(json!({ "circuitFailures": 1 })), "xbbbb");
    assert_eq!(calls_with(json!({ "circuitFailures": 1, "circuitOpenMs": 2000 })), "xbxbx");
    assert_eq!(calls_with(json!({ "circuitFailures": 0 })), "xxxxx");
}

#[test]
fn what_was_learned_survives_a_reload_but_not_the_rotation_of_a_key() {
    let mut rig = rig(model(json!([{}, {}, {}])));
    rig.world.serve("a", [Served::error(429, "slow down").header("retry-after", "600"), ok()]);
    rig.world.serve("b", [down()]);
    homes(&rig, &m(), 3);

    let mut catalog = model(json!([{}, {}, {}]));
    for (name, key) in [("c", "C_KEY"), ("b", "B_KEY"), ("a", "A_KEY")] {
        catalog["vendors"][name] = json!({ "baseUrl": format!("https://{name}.test/v1"), "apiKeyEnv": key });
    }
    let catalog = Catalog::load(&catalog.to_string(), Presets::Listed).unwrap();
    rig.engine = Engine::with_state(catalog, rig.engine.state()).unwrap();
    let candidates = &rig.chat(m())["selection"]["candidates"];
    assert_eq!(column(candidates, "availability"), "rate_limited circuit_open available");
    rig.world.set_variable("A_KEY", "rotated");
    assert_eq!(rig.chat(m())["vendor"], "a");
}

#[test]
fn each_offerings_health_and_share_can_be_read() {
    let mut catalog =
        model(json!([{ "weight": 1, "priority": 2 }, { "priority": 1 }, { "tokensPerMinute": 400 }]));
    catalog["models"]["idle"] = json!({ "vendor": "n" });
    let rig = rig(catalog);
    rig.world.serve("a", [Served::error(429, "slow down").header("retry-after", "20")]);
    rig.world.serve("b", [down()]);
    homes(&rig, &m(), 4);
    rig.chat(json!({ "model": "c/direct" }));
    let read = || json!(rig.engine.offerings(START_MS + rig.world.elapsed_ms()));
    has(
        &read(),
        json!([
            { "vendor": "a", "weight": 1, "health": "rate_limited", "retryAfterMs": 20_000, "calls": 1, "share": 0.125 },
            { "vendor": "b", "health": "circuit_open", "openCircuits": 1, "calls": 3, "failures": 3, "share": 0.375 },
            { "vendor": "c", "health": "at_token_limit", "tokensLastMinute": 440, "failures": 0, "share": 0.5 },
            { "model": "idle", "health": "ready", "calls": 0, "share": null },
            { "model": "c/direct", "apiName": "direct", "calls": 1, "share": 1 },
        ]),
    );
    rig.world.advance(300_000);
    assert_eq!(
        (column(&read(), "health"), column(&read(), "calls")),
        ("ready ready ready ready".into(), "0 0 0 0".into())
    );
}

#[test]
fn bad_weights_and_limits_are_refused_with_their_place() {
    for (catalog, message) in [
        (
            json!({ "models": { "m": { "offerings": [{ "vendor": "openai", "weight": -1 }] } } }),
            "offerings[0].weight: expected a number, 0 or more",
        ),
        (
            json!({ "models": { "m": { "vendor": "openai", "tokensPerMinute": 0 } } }),
            "m.tokensPerMinute: expected 1 or more",
        ),
        (
            json!({ "routes": { "r": { "models": [{ "model": "openai/x", "weight": "9" }] } } }),
            "models[0].weight: expected",
        ),
        (json!({ "defaults": { "maxHedgeShare": 10 } }), "maxHedgeShare: expected a number from 0 to 1"),
    ] {
        let error = Catalog::load(&catalog.to_string(), Presets::All).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn models_may_be_each_others_fallbacks() {
    let route = |models: [&str; 2]| json!({ "models": models, "refusalFallbacks": [models[1]] });
    let rig = rig(
        json!({ "routes": { "ma": route(["ma", "mb"]), "mb": route(["mb", "ma"]), "mc": route(["mc", "mb"]) } }),
    );
    let order = |name: &str| column(&rig.chat(json!({ "model": name }))["selection"]["candidates"], "model");
    assert_eq!([order("ma"), order("mb"), order("mc")], ["ma mb", "mb ma", "mc mb ma"]);
}
