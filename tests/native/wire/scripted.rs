use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use fairlead::catalog::{Offering, Vendor};
use fairlead::chat::{Error, ErrorClass, ModelKind, Part, Reply};
use fairlead::engine::kinds::Output;
use fairlead::wire::scripted::{ScriptState, send};
use fairlead::wire::{ChatCall, address, read_error};
use futures_util::FutureExt;

use super::harness::*;
use crate::support::Rig;

struct Stage {
    vendor: Rc<Vendor>,
    state: ScriptState,
    host: Rc<Offline>,
}

impl Stage {
    fn new(spec: Value) -> Self {
        Self {
            vendor: vendor("scripted", spec).unwrap().into(),
            state: ScriptState::default(),
            host: Rc::default(),
        }
    }

    /// Streams the answer to `prompt`. A hang is class `deadline`.
    fn ask(&self, model: &str, prompt: &str) -> Result<Reply, Error> {
        let call = || {
            let plain = Rc::into_inner(offering(&format!("scripted/{model}"), json!({}))).unwrap();
            let offering = Rc::new(Offering { vendor: self.vendor.clone(), ..plain });
            ChatCall {
                offering,
                stream: true,
                ..neutral("lab/m", json!({"messages": [{"role": "user", "content": prompt}]}))
            }
        };
        let host = self.host.host();
        let request = address(&self.vendor, exchange(call()).encode()?, None, &self.vendor.provider, &host)?;
        let mut response = send(self.vendor.script.as_ref().unwrap(), request, &host, &self.state)
            .now_or_never()
            .unwrap()
            .unwrap();
        let mut body = Vec::new();
        loop {
            match response.poll_chunk(&mut Context::from_waker(Waker::noop()), &mut body) {
                Poll::Ready(Ok(true)) => {}
                Poll::Ready(_) => break,
                Poll::Pending => return Err(Error::new(ErrorClass::Deadline, "hung")),
            }
        }
        if response.status() != 200 {
            return Err(read_error(response.status(), &|name| response.header(name), &body, 0));
        }
        let streamed = Streamed::of(call(), [&body[..]]);
        streamed.error.clone().map_or(Ok(streamed.reply()), Err)
    }

    fn text(&self, model: &str, prompt: &str) -> String {
        Part::join_text(&self.ask(model, prompt).unwrap().parts).to_string()
    }
}

#[test]
fn the_built_in_models_play_their_parts_in_either_protocol() {
    for protocol in ["openai-chat", "anthropic"] {
        let stage = Stage::new(json!({"protocol": protocol}));
        assert_eq!(stage.text("echo", "hello  there"), "[scripted] hello  there");
        assert!(stage.text("broken-json", "").contains("'source'"));
        assert_eq!(
            stage.ask("refusal", "").unwrap().finish.refusal.unwrap().category.unwrap(),
            "general_harms"
        );
        let failures =
            ["outage", "rate-limit", "cut", "hang", "eco"].map(|model| stage.ask(model, "").unwrap_err());
        let classes = [
            ErrorClass::Unavailable,
            ErrorClass::RateLimit,
            ErrorClass::Network,
            ErrorClass::Deadline,
            ErrorClass::Model,
        ];
        assert_eq!(failures.each_ref().map(|error| error.class), classes);
        assert!(
            failures[1].retry_after_ms == Some(100) && failures[4].message.contains("did you mean `echo`")
        );
    }
}

#[test]
fn steps_play_in_turn_unless_one_matches_and_the_last_repeats() {
    let steps = json!([{"text": "one"}, {"when": "Refund", "json": {"team": "billing"}}, {"text": "two"}]);
    let stage = Stage::new(json!({"script": {"m": steps, "*": [{"text": "any"}]}}));
    let answers = ["a", "a REFUND please", "b", "c"].map(|prompt| stage.text("m", prompt));
    assert_eq!(answers, ["one", r#"{"team":"billing"}"#, "two", "two"]);
    assert_eq!((&*stage.text("other", ""), &*stage.text("echo", "x")), ("any", "[scripted] x"));
}

#[test]
fn a_step_can_call_tools_at_a_pace_and_report_usage() {
    let step = json!({"text": "a b c", "toolCalls": [{"name": "f", "arguments": {"n": 1}}], "delayMs": 50, "paceMs": 5, "outputTokens": 400});
    let stage = Stage::new(json!({"script": {"m": [step]}}));
    let reply = stage.ask("m", "12345678").unwrap();
    assert_eq!(
        (reply.parts[1].as_tool_call().unwrap().arguments.raw(), reply.finish.reason.as_str()),
        (r#"{"n":1}"#, "tool_use")
    );
    assert_eq!(reply.metering.usage, Some(fairlead::chat::Usage::tokens(2, 400)));
    assert_eq!(stage.host.sleeps.borrow()[..4], [50, 5, 5, 5]);
}

#[test]
fn scripted_embeddings_put_texts_that_share_words_close() {
    let rig = Rig::new(json!({}));
    let embed = |request: Value| {
        let request = rig.engine.read_kind_request(ModelKind::Embedding, request.to_string());
        let result = rig.world.block_on(rig.engine.run(rig.context(), request, None));
        let Some(Output::Vectors { dimensions, numbers }) = result.output.as_deref() else {
            panic!("{}", Rig::describe(&result))
        };
        numbers.chunks(*dimensions).map(<[f64]>::to_vec).collect::<Vec<_>>()
    };
    let input = json!([
        "Refund my order",
        "refund my ORDER!",
        "I want my orders refunded",
        "The weather in Oslo",
        "?"
    ]);
    let vectors = embed(json!({"model": "scripted/embedding", "input": input}));
    let cosine = |a: usize, b: usize| vectors[a].iter().zip(&vectors[b]).map(|(a, b)| a * b).sum::<f64>();
    assert!((cosine(0, 1) - 1.0).abs() < 1e-6 && (cosine(4, 4) - 1.0).abs() < 1e-6);
    assert!(cosine(0, 2) > 0.4 && cosine(0, 3).abs() < 0.2, "{} {}", cosine(0, 2), cosine(0, 3));
    assert_eq!(embed(json!({"model": "scripted/echo", "input": input})), vectors);
    assert_eq!(embed(json!({"model": "scripted/embedding", "input": "a", "dimensions": 8}))[0].len(), 8);
}
