//! A stream that has begun no longer holds its request.

use std::rc::Rc;
use std::task::{Context, Poll};

use fairlead::chat::Protocol;
use fairlead::engine::Framing;
use fairlead::wire::ClientRequest;

use super::harness::*;
use crate::support::World;
use crate::support::heap::bytes_in_use;

const PROMPT_BYTES: isize = 400_000;

/// Measures the heap at each write after the request was released.
struct Meter {
    world: World,
    releases: u32,
    most_bytes: Option<isize>,
}

impl Sink for Meter {
    fn framing(&self) -> Framing {
        Framing::ServerSent
    }

    fn write(&mut self, _chunk: &str) {
        self.world.forget_sent();
        if self.releases > 0 {
            self.most_bytes = self.most_bytes.max(Some(bytes_in_use()));
        }
    }

    fn release_request(&mut self) {
        self.releases += 1;
    }

    fn poll_ready(&mut self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }
}

fn agent_turn(protocol: Protocol, model: &str) -> Vec<u8> {
    let turns = json!([{ "role": "user", "content": "word ".repeat(PROMPT_BYTES as usize / 5) }]);
    let tool = json!({ "name": "f", "description": "Does it.", "parameters": { "type": "object" } });
    let body = match protocol {
        Protocol::OpenAiChat => {
            json!({ "messages": turns, "tools": [{ "type": "function", "function": tool }] })
        }
        Protocol::Anthropic => {
            json!({ "messages": turns, "max_tokens": 9, "tools": [{ "name": "f", "input_schema": { "type": "object" } }] })
        }
        _ => json!({ "input": turns, "tools": [plus(tool, json!({ "type": "function" }))] }),
    };
    plus(body, json!({ "model": model, "stream": true, "metadata": { "user_id": "u" } }))
        .to_string()
        .into_bytes()
}

/// The most that the stream held once its request was released, if it was.
fn held(catalog: Value, protocol: Protocol, model: &str) -> Option<isize> {
    let routes = json!({ "routes": { "failing": { "models": ["mb", "ma"] } } });
    let rig = rig(plus(routes, catalog)).with(Services { is_gateway: true, ..Services::default() });
    rig.world.serve("a", [Served::stream(&["one", "two"]).paced(10)]);
    rig.world.serve("b", [down()]);
    let mut meter = Meter { world: rig.world.clone(), releases: 0, most_bytes: None };
    let before = bytes_in_use();
    let client = ClientRequest::read(protocol, agent_turn(protocol, model), &|_| None).unwrap();
    let run = rig.engine.run(rig.context(), Ok(Request::proxied(Rc::new(client))), Some(&mut meter));
    assert!(rig.world.block_on(run).success);
    assert!(meter.releases <= 1);
    meter.most_bytes.map(|bytes| bytes - before)
}

#[test]
fn a_request_is_freed_at_the_first_content_even_after_a_failover_or_under_a_budget() {
    let budgeted = json!({ "budgets": { "team": { "ceilingUsd": 50 } }, "defaults": { "budget": "team" } });
    for (catalog, model) in [(json!({}), "ma"), (json!({}), "failing"), (budgeted, "ma")] {
        let bytes = held(catalog, Protocol::OpenAiChat, model).unwrap();
        assert!(bytes < PROMPT_BYTES / 6, "{model}: {bytes} bytes");
    }
}

#[test]
fn a_translated_request_is_freed_too() {
    for protocol in [Protocol::Anthropic, Protocol::OpenAiResponses] {
        let bytes = held(json!({}), protocol, "ma").unwrap();
        assert!(bytes < PROMPT_BYTES / 6, "{protocol}: {bytes} bytes");
    }
    let before = bytes_in_use();
    let client = ClientRequest::read(Protocol::OpenAiChat, agent_turn(Protocol::OpenAiChat, "ma"), &|_| None);
    let _encoder = client.unwrap().stream_encoder(&crate::wire::harness::stamp());
    assert!(bytes_in_use() - before < PROMPT_BYTES / 8);
}

#[test]
fn a_request_that_the_record_keeps_is_not_released() {
    assert_eq!(held(json!({ "records": { "content": true } }), Protocol::OpenAiChat, "ma"), None);
}

#[test]
fn a_stream_that_is_cut_after_the_release_is_still_charged_for_its_input() {
    let rig = plain().with(Services { is_gateway: true, ..Services::default() });
    rig.world.serve("a", [Served::events([Served::delta("one")]).then(Ending::Reset)]);
    let client =
        ClientRequest::read(Protocol::OpenAiChat, agent_turn(Protocol::OpenAiChat, "ma"), &|_| None).unwrap();
    let mut meter = Meter { world: rig.world.clone(), releases: 0, most_bytes: None };
    let run = rig.engine.run(rig.context(), Ok(Request::proxied(Rc::new(client))), Some(&mut meter));
    let usage = rig.world.block_on(run).usage.unwrap();
    assert_eq!((meter.releases, usage.estimated, usage.prompt_tokens() / 1000), (1, true, 100));
}
