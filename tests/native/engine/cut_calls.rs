//! What a call is charged when it ends before the provider has reported its usage.

use super::harness::*;

fn finished(cached: u64) -> Served {
    let details = json!({ "cached_tokens": cached });
    Served::events([
        Served::delta("ok"),
        json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "stop" }] }),
        json!({ "choices": [], "usage": { "prompt_tokens": 100_000, "prompt_tokens_details": details, "completion_tokens": 1 } }),
        json!("[DONE]"),
    ])
}

/// The cost of a streamed turn of an agent, whose tools come after its messages, as most clients write them.
fn turn(rig: &Rig, served: Served, texts: &[&str]) -> f64 {
    rig.world.serve("a", [served]);
    let messages: Vec<_> = texts.iter().map(|text| json!({ "role": "user", "content": text })).collect();
    let tool =
        json!({ "type": "function", "function": { "name": "f", "description": "tool".repeat(10_000) } });
    let body = format!(r#"{{"model":"ma","stream":true,"messages":{},"tools":[{tool}]}}"#, json!(messages));
    stream(rig, body)
}

/// The cost of a client's stream, which it leaves after half a second.
fn stream(rig: &Rig, body: String) -> f64 {
    let client =
        fairlead::wire::ClientRequest::read(fairlead::chat::Protocol::OpenAiChat, body.into(), &|_| None);
    let context = rig.context();
    let cancellation = context.cancellation.clone();
    rig.world.after(500, move || cancellation.cancel());
    let request = Request::proxied(client.unwrap().into());
    let result = rig.world.block_on(rig.engine.run(context, Ok(request), Some(&mut Discard)));
    result.cost_usd.unwrap().as_usd()
}

fn aborted(rig: &Rig, texts: &[&str]) -> f64 {
    turn(rig, Served::events([Served::delta("ok")]).then(Ending::Hang), texts)
}

struct Discard;

impl Sink for Discard {
    fn framing(&self) -> fairlead::engine::Framing {
        fairlead::engine::Framing::ServerSent
    }

    fn write(&mut self, _: &str) {}

    fn poll_ready(&mut self, _: &mut std::task::Context) -> std::task::Poll<()> {
        std::task::Poll::Ready(())
    }
}

#[track_caller]
fn is_near(cost: f64, expected: f64) {
    assert!((cost - expected).abs() < 0.003, "{cost} is not near {expected}");
}

#[test]
fn the_part_of_a_prompt_that_was_answered_before_counts_as_cached() {
    let (rig, history) = (plain(), "word".repeat(90_000));
    is_near(aborted(&rig, &[&history]), 0.2);
    is_near(turn(&rig, finished(0), &[&history]), 0.2);
    is_near(aborted(&rig, &[&history]), 0.02);
    is_near(aborted(&rig, &[&history, &"more".repeat(5000)]), 0.03);
    // One changed letter leaves only what comes before it.
    assert!(aborted(&rig, &[&history.replacen('w', "W", 1)]) > 0.18);
    rig.world.advance(11 * 60_000);
    is_near(aborted(&rig, &[&history]), 0.2);
}

#[test]
fn a_provider_that_has_not_cached_a_repeated_prompt_is_not_expected_to() {
    let (rig, history) = (plain(), "word".repeat(90_000));
    turn(&rig, finished(0), &[&history]);
    turn(&rig, finished(0), &[&history]);
    is_near(aborted(&rig, &[&history]), 0.2);
    turn(&rig, finished(99_000), &[&history]);
    is_near(aborted(&rig, &[&history]), 0.02);
}

#[test]
fn a_reasoning_model_is_charged_for_its_hidden_thinking_while_it_shows_life() {
    let model = |efforts| json!({ "vendor": "a", "efforts": efforts, "price": { "input": 0, "output": 10 } });
    let rig = rig(json!({ "models": { "thinks": model(json!(["high"])), "plain": model(json!([])) } }));
    let ping = json!({ "choices": [{ "index": 0, "delta": {} }] });
    rig.world.serve("a", [Served::events(vec![ping; 5]).paced(5000).then(Ending::Hang)]);
    let costs = ["thinks", "plain"].map(|model| {
        let request = json!({ "model": model, "maxCalls": 1, "idleTimeoutMs": 20_000 });
        rig.stream(request).1["costUsd"].clone()
    });
    assert_eq!(costs, [0.02, 0.0]);
}

#[test]
fn the_images_of_a_cut_call_are_charged_too() {
    let model = |name| json!({ "vendor": "a", "apiName": name, "price": { "input": 2, "output": 10 } });
    let rig = rig(json!({ "models": { "usual": model("gpt-4o"), "mini": model("gpt-4o-mini") } }));
    let image = json!({ "type": "image_url", "image_url": { "url": "https://example.com/a.png" } });
    let costs = ["usual", "mini"].map(|model| {
        rig.world.serve("a", [Served::events([Served::delta("ok")]).then(Ending::Reset)]);
        let messages = json!([{ "role": "user", "content": [image] }]);
        stream(&rig, json!({ "model": model, "stream": true, "messages": messages }).to_string())
    });
    assert_eq!(costs, [0.00321, 0.05001]);
}
