//! Two hundred agents' conversations over three deployments that each keep a prefix cache.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use fairlead::chat::Protocol;
use fairlead::wire::ClientRequest;
use fastrand::Rng;

use super::harness::*;

const CONVERSATIONS: usize = 200;
const TURNS: usize = 10;
const ISOLATES: usize = 4;
const WEIGHTS: [(&str, f64); 3] = [("a", 3.0), ("b", 2.0), ("c", 1.0)];
/// The deployments count tokens by the message, so that the test need not send long ones.
const SYSTEM_TOKENS: u64 = 12_000;
const MESSAGE_TOKENS: u64 = 1500;

#[derive(Default)]
struct Deployment {
    prefixes: HashSet<String>,
    is_down: bool,
}

impl Deployment {
    fn answer(&mut self, messages: &[Value]) -> Served {
        if self.is_down {
            return down();
        }
        let (mut prefix, mut all, mut cached) = (String::new(), 0, 0);
        for message in messages {
            prefix += message["content"].as_str().unwrap();
            all += if message["role"] == "system" { SYSTEM_TOKENS } else { MESSAGE_TOKENS };
            if !self.prefixes.insert(prefix.clone()) {
                cached = all;
            }
        }
        Served::json(json!({
            "choices": [{ "index": 0, "message": { "role": "assistant", "content": "ok" }, "finish_reason": "stop" }],
            "usage": { "prompt_tokens": all, "completion_tokens": 300, "prompt_tokens_details": { "cached_tokens": cached } },
        }))
    }
}

struct Turn {
    vendor: String,
    /// All of the turn before was read from the cache.
    reached_cache: bool,
    cost_usd: f64,
}

/// Each conversation's turns. Every turn goes to a random isolate, and `a` is down from the turn `outage` on.
/// `shuffles` gives each request a session of its own, which is how a plain weighted shuffle would route it.
fn play(seed: u64, shuffles: bool, outage: Option<usize>) -> Vec<Vec<Turn>> {
    let mut random = Rng::with_seed(seed);
    let offerings = WEIGHTS.map(|(vendor, weight)| json!({ "vendor": vendor, "weight": weight }));
    let price = json!({ "input": 2, "output": 10, "cacheRead": 0.2 });
    let catalog = json!({ "models": { "m": { "offerings": offerings, "price": price } } });
    let isolates = [(); ISOLATES].map(|()| Rig::new(catalog.clone()));
    let deployments = WEIGHTS.map(|(vendor, _)| {
        let deployment = Rc::<RefCell<Deployment>>::default();
        for isolate in &isolates {
            let deployment = deployment.clone();
            isolate.world.serve_with(vendor, move |sent| {
                deployment.borrow_mut().answer(sent.body["messages"].as_array().unwrap())
            });
        }
        deployment
    });
    let said = |role: &str, text: String| json!({ "role": role, "content": text });
    let mut histories = vec![vec![said("system", "You are an agent.".into())]; CONVERSATIONS];
    let mut played: Vec<Vec<Turn>> = (0..CONVERSATIONS).map(|_| Vec::new()).collect();
    for turn in 0..TURNS {
        deployments[0].borrow_mut().is_down = outage.is_some_and(|outage| turn >= outage);
        for (messages, turns) in histories.iter_mut().zip(&mut played) {
            messages.push(said("user", format!("Step {}", random.u32(..))));
            let body = json!({ "model": "m", "messages": messages }).to_string().into_bytes();
            let client = ClientRequest::read(Protocol::OpenAiChat, body, &|_| None).unwrap();
            let mut request = Request::proxied(Rc::new(client));
            let own_session = random.u64(..).to_string();
            request.details.session = shuffles.then_some(own_session);
            let isolate = &isolates[random.usize(..ISOLATES)];
            let result = json!(run(isolate, request));
            isolate.world.forget_sent();
            let turn_before = SYSTEM_TOKENS + MESSAGE_TOKENS * (2 * turn as u64).saturating_sub(1);
            turns.push(Turn {
                vendor: result["vendor"].as_str().unwrap().into(),
                reached_cache: result["usage"]["cacheReadTokens"].as_u64().unwrap() >= turn_before,
                cost_usd: result["totalCostUsd"].as_f64().unwrap(),
            });
            messages.push(said("assistant", "ok".into()));
        }
    }
    played
}

fn percent_of_later_turns_cached(played: &[Vec<Turn>]) -> f64 {
    let reached = played.iter().flat_map(|turns| &turns[1..]).filter(|turn| turn.reached_cache).count();
    100.0 * reached as f64 / (CONVERSATIONS * (TURNS - 1)) as f64
}

fn cost_usd(played: &[Vec<Turn>]) -> f64 {
    played.iter().flatten().map(|turn| turn.cost_usd).sum()
}

#[test]
fn load_follows_the_weights_and_later_turns_reach_their_cache_across_isolates() {
    let (sticky, shuffled) = (play(1, false, None), play(1, true, None));
    for (vendor, weight) in WEIGHTS {
        let calls = sticky.iter().flatten().filter(|turn| turn.vendor == vendor).count();
        let (share, wanted) = (100.0 * calls as f64 / (CONVERSATIONS * TURNS) as f64, 100.0 * weight / 6.0);
        println!("{vendor}: {share:.1}% of the calls, for {wanted:.1}% of the weight");
        assert!((share - wanted).abs() <= 10.0);
    }
    for (name, played) in [("affinity", &sticky), ("shuffle", &shuffled)] {
        let (cached, cost) = (percent_of_later_turns_cached(played), cost_usd(played));
        println!("{name}: {cached:.1}% of later turns reach their cache, ${cost:.2}");
    }
    assert!(
        percent_of_later_turns_cached(&sticky) >= 95.0 && percent_of_later_turns_cached(&shuffled) < 50.0
    );
    assert!(cost_usd(&sticky) < cost_usd(&shuffled));
}

#[test]
fn when_a_deployment_fails_its_conversations_move_once_and_no_other_does() {
    const OUTAGE: usize = 5;
    let mut moved_to = HashSet::new();
    for turns in play(2, false, Some(OUTAGE)) {
        let (home, refuge) = (&turns[0].vendor, &turns[OUTAGE].vendor);
        assert_eq!(home == "a", home != refuge);
        for (number, turn) in turns.iter().enumerate().skip(1) {
            assert_eq!(&turn.vendor, if number < OUTAGE { home } else { refuge });
            assert_eq!(turn.reached_cache, number != OUTAGE || home == refuge);
        }
        moved_to.extend((home != refuge).then(|| refuge.clone()));
    }
    assert_eq!(moved_to.len(), 2);
}
