//! Forms of reply that recordings of the real services show.

use fairlead::chat::{Part, StopReason};

use super::lab::{Served, has, lab_with, proxy};
use crate::wire::harness::*;

fn arguments(streamed: &Streamed) -> Vec<String> {
    let parts = streamed.reply().parts;
    parts.iter().filter_map(Part::as_tool_call).map(|call| call.arguments.raw().to_owned()).collect()
}

#[test]
fn claude_may_give_a_programs_call_in_its_first_event_and_for_no_tokens() {
    let caller = json!({"type": "code_execution_20250825", "tool_id": "s"});
    let call = json!({"type": "tool_use", "id": "t", "name": "f", "input": {"n": 1}, "caller": caller});
    let usage = json!({"input_tokens": 0, "output_tokens": 0});
    let message = json!({"id": "m", "content": [call], "stop_reason": "tool_use", "usage": usage});
    let stream =
        events(&[json!({"type": "message_start", "message": message}), json!({"type": "message_stop"})]);
    let streamed = Streamed::from("anthropic/m", &stream);
    assert_eq!((arguments(&streamed), &streamed.error), (vec![r#"{"n":1}"#.to_owned()], &None));
    for reply in [streamed.reply(), reply("anthropic/m", message).unwrap()] {
        assert_eq!(
            (reply.finish.reason, reply.metering.usage),
            (StopReason::ToolUse, Some(Default::default()))
        );
    }
}

#[test]
fn openai_too_may_count_no_tokens_for_a_programs_call() {
    let usage = |caller| {
        let call = json!({"type": "function_call", "call_id": "c", "name": "f", "caller": {"type": caller}});
        let body = json!({"output": [call], "usage": {"input_tokens": 0, "output_tokens": 0}});
        reply("openai-responses/m", body).unwrap().metering.usage
    };
    assert_eq!([usage("program"), usage("direct")], [Some(Default::default()), None]);
}

#[test]
fn a_first_event_that_comes_twice_is_read_and_forwarded_once() {
    let once = claude_stream();
    let first = once.split_inclusive("\n\n").next().unwrap();
    assert_eq!(Streamed::from("anthropic/m", &[first, &once].concat()), Streamed::from("anthropic/m", &once));
    let other = first.replace("msg_1", "msg_2");
    assert!(Streamed::from("anthropic/m", &[other, once].concat()).error.is_some());
}

#[test]
fn a_bedrock_block_may_name_its_type() {
    let body = json!({"output": {"message": {"content": [{"type": "text", "text": "a"}]}}, "stopReason": "end_turn"});
    assert_eq!(reply("bedrock/m", body).unwrap().parts, [Part::text("a")]);
}

#[test]
fn vertex_may_send_arguments_value_by_value() {
    let call = |call: Value| json!({"candidates": [{"content": {"parts": [{"functionCall": call}]}}]});
    let open = call(json!({"name": "f", "willContinue": true}));
    let piece = |path, key: &str, value| {
        call(json!({"partialArgs": [{"jsonPath": path, key: value}], "willContinue": true}))
    };
    let stream = |reason| {
        events(&[
            open.clone(),
            piece("$.rows[0].name", "stringValue", json!("a \"b")),
            piece("$.rows[0].name", "stringValue", json!("\" c")),
            piece("$.rows[0]['unit price']", "numberValue", json!(1.5)),
            piece("$.rows[1].tags[0]", "boolValue", json!(true)),
            piece("$.note", "nullValue", json!(null)),
            call(json!({})),
            call(json!({"name": "g"})),
            open.clone(),
            piece("$.last", "stringValue", json!("x")),
            json!({"candidates": [{"finishReason": reason}]}),
        ])
    };
    let first = r#"{"rows":[{"name":"a \"b\" c","unit price":1.5},{"tags":[true]}],"note":null}"#;
    assert_eq!(arguments(&Streamed::from("vertex/m", &stream("STOP"))), [first, "{}", r#"{"last":"x"}"#]);
    assert_eq!(arguments(&Streamed::from("vertex/m", &stream("MAX_TOKENS")))[2], r#""{\"last\":\"x""#);
}

#[test]
fn an_openai_client_gets_mistrals_thinking_apart_from_its_text() {
    let content = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "4"}]);
    let rig = lab_with("", move |_| Some(Served::openai(json!({"content": content}), "stop")));
    let (reply, _) = proxy(&rig, json!({"model": "mistral/magistral-small-latest", "safe_prompt": true}));
    has(&parsed(&reply)["choices"][0]["message"], json!({"content": "4", "reasoning_content": "hm"}));
    assert_eq!(rig.world.sent()[0].body["safe_prompt"], true);
}
