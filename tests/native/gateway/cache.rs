//! What the response cache serves, and to whom.

use std::cell::Cell;
use std::collections::HashMap;

use fairlead::gateway::state::StateRequest;
use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front, MESSAGES, Reply};
use crate::support::{Ending, Served, plus};

const RESPONSES: &str = "/v1/responses";

pub fn cached_route() -> Value {
    json!({ "models": ["a/m"], "cache": { "ttlSeconds": 60 } })
}

/// The route `chat` has a cache, and each call to its provider gets an answer of its own: `answer 1` and so on.
pub fn caching(sections: Value) -> Front {
    let front = Front::new(plus(json!({ "routes": { "chat": cached_route() } }), sections));
    serve_numbered(&front, 0);
    front
}

pub fn serve_numbered(front: &Front, delay_ms: u64) {
    let calls = Cell::new(0);
    front.world.serve_with("a", move |sent| {
        calls.set(calls.get() + 1);
        let text = format!("answer {}.", calls.get());
        if sent.body["stream"] == true { Served::stream(&[&text]) } else { Served::text(&text) }
            .after(delay_ms)
    });
}

/// Asks, and lets the answer reach the storage.
pub fn ask(front: &Front, ask: Ask) -> Reply {
    let reply = front.ask(ask);
    front.world.advance(1);
    reply
}

pub fn status(reply: &Reply) -> &str {
    reply.header("x-fairlead-cache").unwrap_or("none")
}

/// Which call to the provider a reply came from.
pub fn number(reply: &Reply) -> usize {
    let (_, rest) = reply.text.split_once("answer ").unwrap_or_else(|| panic!("{}", reply.text));
    rest.split('.').next().unwrap().parse().unwrap()
}

fn greeting(path: &str, more: Value) -> Ask {
    match path {
        RESPONSES => Ask::post(path, plus(json!({ "model": "chat", "input": "hi" }), more)),
        _ => Ask::chat(path, more),
    }
}

#[test]
fn a_hit_repeats_the_reply_in_every_protocol_streamed_or_not() {
    let front = caching(json!({}));
    for path in [CHAT, MESSAGES, RESPONSES] {
        for stream in [false, true] {
            let [first, second] = [(); 2].map(|()| ask(&front, greeting(path, json!({ "stream": stream }))));
            assert_eq!([status(&first), status(&second)], ["miss", "hit"], "{path} {stream}");
            assert_eq!((second.status, &second.text), (200, &first.text));
            for name in ["content-type", "x-fairlead-model", "x-fairlead-vendor", "x-fairlead-dropped"] {
                assert_eq!(first.header(name), second.header(name));
            }
            assert_eq!(second.header("x-fairlead-attempts"), Some("0"));
            assert_ne!(first.header("x-fairlead-run-id"), second.header("x-fairlead-run-id"));
        }
    }
    assert_eq!(front.world.called().len(), 6);
}

#[test]
fn a_hit_costs_nothing_and_is_recorded_as_a_hit() {
    let front = caching(json!({
        "defaults": { "defaultPricing": { "input": 2, "output": 10 } },
        "budgets": { "team": { "ceilingUsd": 5 } },
        "clients": { "app": { "keyEnv": "APP_KEY", "budget": "team" } },
        "records": {},
    }));
    let miss = ask(&front, Ask::hello());
    let budget = front.admin("/budgets/team");
    assert_eq!(budget["spentUsd"], 0.0003);
    front.storage.calls.take();
    let hit = ask(&front, Ask::hello());
    assert!(!front.storage.calls.borrow().iter().any(|call| matches!(call, StateRequest::Reserve(_))));
    assert_eq!(front.admin("/budgets/team"), budget);

    let record =
        |reply: &Reply| front.admin(&format!("/runs/{}", reply.header("x-fairlead-run-id").unwrap()));
    let (miss, hit) = (record(&miss), record(&hit));
    assert_eq!(
        [&miss["cache"], &hit["cache"], &hit["status"], &hit["model"]],
        ["miss", "hit", "completed", "a/m"]
    );
    assert_eq!(hit["cachedFrom"], miss["id"]);
    assert_eq!(
        (&hit["attempts"], &hit["usage"], hit["totalCostUsd"].as_f64()),
        (&json!([]), &Value::Null, Some(0.0))
    );
    let total = &front.admin("/stats")["total"];
    assert_eq!(
        [&total["runs"], &total["attempts"], &total["cacheHits"], &total["cacheMisses"]],
        [2, 1, 1, 1]
    );
}

#[test]
fn only_a_route_that_asks_has_a_cache() {
    let front = caching(json!({
        "defaults": { "cache": { "ttlSeconds": 60 } },
        "routes": { "chat": { "models": ["a/m"], "cache": { "ttlSeconds": 0 } } },
    }));
    assert_eq!([(); 2].map(|()| status(&ask(&front, Ask::hello())).to_owned()), ["none"; 2]);
    assert!(front.storage.calls.borrow().is_empty());
    let direct = || ask(&front, Ask::chat(CHAT, json!({ "model": "a/m" })));
    assert_eq!([status(&direct()), status(&direct())], ["miss", "hit"]);
}

#[test]
fn errors_refusals_and_cut_answers_are_never_kept() {
    let cut_stream = || Served::events([Served::delta("half")]);
    let finishing = |reason: &str| {
        let end = json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] });
        Served::events([Served::delta("half"), end, json!("[DONE]")])
    };
    for (stream, served) in [
        (false, Served::error(500, "down")),
        (false, Served::error(400, "bad")),
        (false, Served::openai(json!({ "content": null, "refusal": "no" }), "stop")),
        (false, Served::openai(json!({ "content": "half" }), "content_filter")),
        (false, Served::openai(json!({ "content": "half" }), "length")),
        (true, finishing("length")),
        (true, finishing("content_filter")),
        (true, cut_stream()),
        (true, cut_stream().then(Ending::Reset)),
    ] {
        let front = caching(json!({}));
        front.world.serve("a", [served.clone()]);
        let hello = || ask(&front, Ask::chat(CHAT, json!({ "stream": stream })));
        assert_eq!(status(&hello()), "miss");
        serve_numbered(&front, 0);
        let next = hello();
        assert_eq!((status(&next), number(&next)), ("miss", 1), "{served:?}");
    }
}

#[test]
fn several_choices_and_state_at_the_provider_are_not_cached() {
    let front = caching(json!({ "defaults": { "shareStoredState": true } }));
    for more in [json!({ "n": 2 }), json!({ "conversation": "conv_1" })] {
        let replies = [(); 2].map(|()| ask(&front, Ask::chat(CHAT, more.clone())));
        assert_eq!(replies.each_ref().map(status), ["miss"; 2]);
        assert_ne!(number(&replies[0]), number(&replies[1]));
    }
}

#[test]
fn no_cache_fetches_a_fresh_answer_and_no_store_keeps_none() {
    let front = caching(json!({}));
    let with = |control: &str| number(&ask(&front, Ask::hello().header("cache-control", control)));
    assert_eq!(
        [with(""), with("max-age=5, No-Cache"), with(""), with("no-store"), with("")],
        [1, 2, 2, 3, 2]
    );
}

#[test]
fn a_stored_prompt_and_embeddings_are_cached_too() {
    let prompt = json!({ "template": "Count {{ thing }}", "outputExample": { "count": 1 } });
    let front = caching(json!({ "prompts": { "count": plus(cached_route(), prompt) } }));
    let message = json!({ "role": "assistant", "content": "Sure: {\"count\": 12345678901234567890}" });
    let logprobs = json!({ "content": [{ "token": "Sure", "logprob": -0.5 }] });
    let choice = json!({ "message": message, "logprobs": logprobs, "finish_reason": "stop" });
    front.world.serve("a", [Served::json(json!({ "choices": [choice] }))]);
    let run = |body: Value| ask(&front, Ask::post("/v1/prompts/count/run", body));
    let cats = json!({ "data": { "thing": "cats" } });
    let [miss, hit] = [(); 2].map(|()| run(cats.clone()));
    assert_eq!([status(&miss), status(&hit)], ["miss", "hit"]);
    assert!(hit.text.contains(r#""value":{"count": 12345678901234567890}"#), "{}", hit.text);
    assert!(hit.json()["logprobs"].to_string().contains("-0.5"), "{}", hit.text);
    for field in ["success", "text", "message", "model", "servedModel", "stopReason"] {
        assert_eq!(hit.json()[field], miss.json()[field], "{field}");
    }
    let streamed = run(plus(cats, json!({ "stream": true })));
    assert_eq!(status(&streamed), "hit");
    assert!(
        streamed.text.contains("Sure: ") && streamed.text.contains(r#""type":"finish""#),
        "{}",
        streamed.text
    );
    assert_eq!(status(&run(json!({ "data": { "thing": "dogs" } }))), "miss");

    front.world.serve("a", [Served::json(json!({ "data": [{ "index": 0, "embedding": [0.5] }] }))]);
    let embed = |input| ask(&front, Ask::post("/v1/embeddings", json!({ "model": "chat", "input": input })));
    let replies = ["x", "x", "y"].map(embed);
    assert_eq!(replies.each_ref().map(status), ["miss", "hit", "miss"]);
    assert_eq!(replies[0].text, replies[1].text);
}

#[test]
fn a_reload_drops_the_answers_of_what_it_changed_and_no_others() {
    let catalog = |change: &dyn Fn(&mut Value)| {
        let mut sections = json!({
            "vendors": { "a": { "baseUrl": "${A_URL}", "protocol": "openai-chat", "apiKeyEnv": "PROVIDER_KEY" } },
            "routes": {
                "chat": plus(cached_route(), json!({ "models": ["inner"] })),
                "inner": { "models": ["a/m"] },
                "other": { "models": ["a/m"] },
            },
        });
        change(&mut sections);
        sections
    };
    let after = |change: &dyn Fn(&mut Value), url: &str| {
        let mut front = caching(catalog(&|_| {}));
        front.world.set_variable("A_URL", "https://a.test/v1");
        assert_eq!(ask(&front, Ask::hello()).status, 200);
        front.reload(catalog(change));
        front.world.set_variable("A_URL", url);
        status(&ask(&front, Ask::hello())).to_owned()
    };
    let changed = |change: &dyn Fn(&mut Value)| after(change, "https://a.test/v1");
    assert_eq!(changed(&|it| it["routes"]["other"]["temperature"] = json!(1)), "hit");
    assert_eq!(
        changed(&|it| it["clients"] = json!({ "app": { "keyEnv": "APP_KEY" }, "new": { "keyEnv": "N" } })),
        "hit"
    );
    assert_eq!(changed(&|it| it["routes"]["chat"]["temperature"] = json!(1)), "miss");
    assert_eq!(changed(&|it| it["routes"]["inner"]["models"] = json!(["a/newer"])), "miss");
    assert_eq!(changed(&|it| it["defaults"] = json!({ "temperature": 1 })), "miss");
    assert_eq!(after(&|_| {}, "https://a.test/v2"), "miss");
}

/// Clients send a few requests over and over, at once and in turn, while others leave and time passes. Each
/// answer must have been fetched for the same key and the same request.
#[test]
fn no_client_is_ever_served_anothers_answer() {
    let mut hits = 0;
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let front =
            caching(json!({ "clients": { "app": { "keyEnv": "APP_KEY" }, "ap": { "keyEnv": "AP_KEY" } } }));
        front.world.set_variable("AP_KEY", "ap-key");
        serve_numbered(&front, 40);
        // Issued keys that share a name, with each other and with a client of the catalog.
        let issued =
            [(); 2].map(|()| front.issue(json!({ "name": "app" }))["key"].as_str().unwrap().to_owned());
        let keys = ["app-key", "ap-key", &issued[0], &issued[1]];
        let variants = [
            (CHAT, json!({}), ("x-other", "1")),
            (CHAT, json!({ "stream": true }), ("x-other", "1")),
            (CHAT, json!({ "temperature": 0.5 }), ("x-other", "1")),
            (CHAT, json!({ "user": "app" }), ("x-other", "1")),
            (CHAT, json!({}), ("x-fairlead-pinned", "true")),
            (CHAT, json!({}), ("x-fairlead-user", "ann")),
            (CHAT, json!({}), ("openai-beta", "x")),
            (MESSAGES, json!({}), ("x-other", "1")),
            (MESSAGES, json!({}), ("anthropic-beta", "x")),
        ];
        let mut owners = HashMap::new();
        for _ in 0..12 {
            let requests = (0..random.usize(1..16)).map(|_| {
                let (key, variant) = (random.usize(..keys.len()), random.usize(..variants.len()));
                let (path, more, (name, value)) = variants[variant].clone();
                let ask = Ask::chat(path, more).key(keys[key]).header(name, value);
                let cancellation = fairlead::host::Cancellation::default();
                if random.u8(..8) == 0 {
                    let leaving = cancellation.clone();
                    front.world.after(random.u64(..40), move || leaving.cancel());
                }
                let reply = front.answer_until(ask, cancellation);
                async move { ((key, variant), reply.await) }
            });
            let replies = front.world.block_on(futures_util::future::join_all(requests.collect::<Vec<_>>()));
            for (asker, reply) in replies.iter().filter(|(_, reply)| reply.status != 499) {
                assert_eq!(owners.entry(number(reply)).or_insert(*asker), asker, "seed {seed}");
                hits += usize::from(status(reply) == "hit");
            }
            front.storage.advance(random.u64(..20_000));
        }
    }
    assert!(hits > 300, "{hits}");
}
