//! Random catalogs and requests, and playing one.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;

use fairlead::chat::Protocol;
use fairlead::engine::{Context, Framing, Request, RunResult, Sink};
use fairlead::govern::BudgetStatus;
use fairlead::host::{Clock, LogEntry};
use fairlead::wire::ClientRequest;
use fastrand::Rng;
use futures_util::future::select;
use serde_json::{Value, json};

use super::hosts::{Consumer, Fickle};
use super::providers::{Call, VENDORS, key_of, respond};
use super::{one_in, pick};
use crate::support::Rig;

const ROUTES: usize = 6;

pub struct Stage {
    pub rig: Rig,
    pub max_calls: usize,
    pub is_strict: bool,
    routes: Vec<Value>,
}

/// One run, and everything that could be seen of it.
pub struct Played {
    pub route: Value,
    pub is_proxied: bool,
    pub cancel_ms: Option<u64>,
    pub result: RunResult,
    pub took_ms: u64,
    pub connections_left: usize,
    pub calls: Vec<Call>,
    /// None when it was not streamed.
    pub writes: Option<Vec<String>>,
    pub hosts: Rc<Fickle>,
    pub budget: BudgetStatus,
    pub logs: Vec<LogEntry>,
}

impl Stage {
    pub fn new(random: &mut Rng) -> Self {
        let max_calls = pick(random, &[2, 5, 12, 12]);
        let ceiling = pick(random, &[0.005, 0.02, 0.1, 50.0, 50.0]);
        let is_strict = one_in(random, 3);
        let mut catalog = json!({ "defaults": { "maxCalls": max_calls }, "budgets": { "team": { "ceilingUsd": ceiling, "strict": is_strict } } });
        for (name, protocol) in VENDORS {
            catalog["vendors"][name] = json!({ "protocol": protocol, "baseUrl": format!("https://{name}.test/v1"), "apiKeyEnv": name });
        }
        let models: Vec<_> = (0..random.u8(2..6)).map(|number| format!("m{number}")).collect();
        for name in &models {
            let mut vendors = ["a", "b", "c", "d", "n"];
            random.shuffle(&mut vendors);
            let vendors = if one_in(random, 3) { &["n"] } else { &vendors[..random.usize(1..3)] };
            let offerings: Value = vendors.iter().map(|vendor| offering(vendor, random)).collect();
            catalog["models"][name] = json!({
                "powerRank": random.u8(..5),
                "maxInputTokens": random.u32(1000..9000),
                "maxOutputTokens": pick(random, &[400, 40_000]),
                "price": (!one_in(random, 12)).then(|| json!({ "input": f64::from(random.u8(..)) / 100.0, "output": random.u8(1..15) })),
                "offerings": offerings,
            });
        }
        let routes: Vec<_> = (0..ROUTES).map(|_| route(&models, random)).collect();
        routes.iter().enumerate().for_each(|(at, route)| catalog["routes"][format!("r{at}")] = route.clone());
        let rig = Rig::new(catalog);
        rig.world.seed(random.u64(..));
        VENDORS
            .iter()
            .filter(|_| !one_in(random, 10))
            .for_each(|(name, _)| rig.world.set_variable(name, &key_of(name)));
        Self { rig, max_calls, is_strict, routes }
    }

    pub fn play(&self, random: &mut Rng) -> Played {
        let (world, engine) = (&self.rig.world, &self.rig.engine);
        let calls: Rc<RefCell<Vec<Call>>> = Rc::default();
        for (name, _) in VENDORS {
            let (calls, health, random) =
                (calls.clone(), pick(random, &[1, 2, 3, 9]), RefCell::new(random.fork()));
            world.serve_with(name, move |sent| {
                let (served, call) = respond(sent, calls.borrow().len(), health, &mut random.borrow_mut());
                calls.borrow_mut().push(call);
                served
            });
        }
        let (at, is_proxied, is_streamed) = (random.usize(..ROUTES), one_in(random, 3), random.bool());
        let request = self.request(&format!("r{at}"), is_proxied, is_streamed, random);
        let hosts = Fickle::new(world, random.fork());
        let mut services = hosts.services();
        if ["raceAfterMs", "hedgeAfterMs"].iter().any(|key| !self.routes[at][key].is_null()) {
            // A running attempt is not polled while a slow resolver finds the key of the one that will race it.
            services.credentials = None;
        }
        let context = Context::new(world.host(), Rc::new(services));
        let mut consumer = Consumer {
            world: world.clone(),
            framing: if is_proxied { Framing::ServerSent } else { Framing::JsonArray },
            lag_ms: pick(random, &[0, 0, 0, 0, 30, 900, u64::MAX]),
            busy: None,
            is_open: false,
            writes: Vec::new(),
        };
        let latest_ms = pick(random, &[0, 10, 200, 3000, 60_000]);
        let cancel_ms = one_in(random, 5).then(|| random.u64(..=latest_ms));

        let (began_ms, logged) = (world.elapsed_ms(), world.logs().len());
        let result = world.block_on(async {
            let cancelling = pin!(async {
                if let Some(ms) = cancel_ms {
                    world.sleep(ms).await;
                    context.cancellation.cancel();
                }
                std::future::pending().await
            });
            let sink = is_streamed.then_some(&mut consumer as &mut dyn Sink);
            select(cancelling, engine.run(context.clone(), Ok(request), sink)).await.factor_first().0
        });
        let (took_ms, connections_left) = (world.elapsed_ms() - began_ms, world.open_connections());
        consumer.busy = None;
        world.block_on(context.services.saves.flush());
        Played {
            route: self.routes[at].clone(),
            is_proxied,
            cancel_ms,
            result,
            took_ms,
            connections_left,
            calls: calls.take(),
            writes: is_streamed.then_some(consumer.writes),
            hosts,
            budget: world.block_on(engine.budget(&context, "team")).unwrap(),
            logs: world.logs().split_off(logged),
        }
    }

    fn request(&self, route: &str, is_proxied: bool, is_streamed: bool, random: &mut Rng) -> Request {
        let mut body = Rig::greeting(json!({ "model": route }));
        if !is_proxied {
            body["restartable"] = json!(one_in(random, 3));
            body["session"] = json!(random.u8(..).to_string());
            body["pinned"] = json!(one_in(random, 20));
            body["template"] = json!(one_in(random, 4).then_some("Answer as {{ _MODEL_ID }}."));
            return self.rig.engine.read_request(body.to_string()).unwrap();
        }
        let protocol = pick(random, &[Protocol::OpenAiChat, Protocol::Anthropic, Protocol::OpenAiResponses]);
        match protocol {
            Protocol::OpenAiResponses => body = json!({ "model": route, "input": "hi" }),
            _ => body["max_tokens"] = json!(pick(random, &[300, 30_000])),
        }
        body["stream"] = json!(is_streamed);
        Request::proxied(Rc::new(
            ClientRequest::read(protocol, body.to_string().into_bytes(), &|_| None).unwrap(),
        ))
    }
}

fn offering(vendor: &str, random: &mut Rng) -> Value {
    let weight = pick(random, &[None, None, Some(0), Some(1), Some(3)]);
    json!({ "vendor": vendor, "weight": weight, "tokensPerMinute": one_in(random, 5).then_some(200) })
}

fn route(models: &[String], random: &mut Rng) -> Value {
    let mut some_models = || json!((0..random.u8(1..4)).map(|_| pick(random, models)).collect::<Vec<_>>());
    let (lists, fallbacks) = ([some_models(), some_models(), some_models()], some_models());
    let weighted: Value =
        models.iter().map(|name| json!({ "model": name, "weight": random.u8(..4) })).collect();
    // Each setting, how rarely it is set, and its values.
    let settings = [
        ("models", 1, json!([lists[0], lists[1], lists[2], weighted, null])),
        ("refusalFallbacks", 2, json!([fallbacks])),
        ("requireSpecificModels", 5, json!([false])),
        ("failoverStrategy", 4, json!(["none", "same_model_different_vendor", "power_rank"])),
        ("failoverErrorScope", 10, json!(["network_only", "rate_limit_only", "service_error_only"])),
        ("failoverDelaySeconds", 5, json!([0.1, 20])),
        ("rateLimitRetries", 5, json!([0, 20])),
        ("transientRetries", 3, json!([0, 20])),
        ("retryDelayMs", 4, json!([0, 100])),
        ("timeoutMs", 3, json!([100, 1000, 20_000])),
        ("idleTimeoutMs", 3, json!([100, 1000])),
        ("firstContentTimeoutMs", 4, json!([100, 1000])),
        ("raceAfterMs", 3, json!([3, 50, 500])),
        ("hedgeAfterMs", 3, json!([2, 40, 400])),
        ("maxHedgeShare", 2, json!([0, 1, 1])),
        ("circuitFailures", 4, json!([0, 1])),
        ("deadlineMs", 4, json!([50, 1000, 20_000])),
        ("outputExample", 3, json!([{ "k:string": "" }])),
        ("jsonRepair", 2, json!(["model"])),
        ("validationBehavior", 8, json!(["warn", "none"])),
        ("parallelMode", 6, json!(["static_count", "model_specific"])),
        ("parallelCount", 1, json!([2, 3])),
        ("maxConcurrency", 2, json!([1, 2])),
        ("resultSelection", 1, json!(["first", "random", "consensus", "judge", "judge"])),
        ("budget", 2, json!(["team"])),
        ("temperature", 4, json!([0.5])),
        ("thinkingMode", 8, json!(["on", "off"])),
        ("exposeErrorBody", 2, json!([true])),
        ("verbose", 8, json!([true])),
    ];
    let mut route = json!({});
    for (key, rarity, values) in settings {
        if one_in(random, rarity) {
            route[key] = pick(random, values.as_array().unwrap());
        }
    }
    route
}
