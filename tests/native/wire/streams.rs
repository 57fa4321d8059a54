use fairlead::chat::{Delta, ErrorClass, StopReason};
use fairlead::limits;

use super::harness::*;

fn call_piece(piece: Value) -> String {
    chunk(json!({"tool_calls": [piece]}))
}

fn samples() -> Vec<(&'static str, String)> {
    let calls = call_piece(json!({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{}"}}));
    let usage = events(&[json!({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}})]);
    let whole = json!({"choices": [{"message": {"content": "é"}, "finish_reason": "stop"}]});
    vec![
        (
            "lab/m",
            format!(
                "\u{feff}{}: idle\n\n\n{}{calls}{usage}{END}",
                chunk(json!({"reasoning": "hm"})),
                said("é☕")
            ),
        ),
        ("lab/m", format!("{}data: {{\"choi\n\n{END}", said("one"))),
        ("lab/m", format!("\n {whole}")),
        ("anthropic/m", claude_stream()),
    ]
}

#[test]
fn a_stream_reads_the_same_wherever_it_is_split_and_however_its_lines_end() {
    let mut random = fastrand::Rng::with_seed(1);
    for (model, sample) in samples() {
        let expected = Streamed::from(model, &sample);
        assert!(expected.deltas.iter().any(Delta::is_content));
        for ending in ["\n", "\r\n", "\r"] {
            let bytes = sample.replace('\n', ending).into_bytes();
            let read = |chunks: Vec<&[u8]>| Streamed::of(neutral(model, json!({})), chunks);
            assert_eq!(read(bytes.chunks(1).collect()), expected);
            for _ in 0..100 {
                let (head, tail) = bytes.split_at(random.usize(..bytes.len()));
                assert_eq!(
                    read([head].into_iter().chain(tail.chunks(random.usize(1..200))).collect()),
                    expected
                );
            }
        }
    }
}

#[test]
fn damaged_bytes_give_an_error_or_exactly_one_finish() {
    let mut random = fastrand::Rng::with_seed(2);
    for (model, sample) in samples() {
        for _ in 0..500 {
            let mut bytes = sample.clone().into_bytes();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = if random.bool() { random.u8(..) } else { bytes[random.usize(..bytes.len())] };
            }
            let streamed = Streamed::of(neutral(model, json!({})), [&bytes[..]]);
            let finishes = streamed.deltas.iter().filter(|delta| matches!(delta, Delta::Finish(_))).count();
            assert!(finishes == 1 || (finishes == 0 && streamed.error.is_some()));
            for protocol in [CHAT, MESSAGES] {
                assert!(!data_of(&restreamed(protocol, json!({}), &streamed.deltas)).is_empty());
            }
        }
    }
}

#[test]
fn a_stream_cut_anywhere_before_its_finish_is_an_error() {
    let chat = format!("{}{END}", said("The total is 4"));
    for (model, stream, finish) in
        [("lab/m", chat, "finish_reason"), ("anthropic/m", claude_stream(), "stop_reason")]
    {
        for length in 0..stream.find(finish).unwrap() {
            let streamed = Streamed::of(neutral(model, json!({})), [&stream.as_bytes()[..length]]);
            assert_eq!(streamed.error.map(|error| error.class), Some(ErrorClass::Network), "{length}");
        }
    }
    assert_eq!(Streamed::from("lab/m", &said("The total is 4")).text(), "The total is 4");
}

#[test]
fn a_finished_stream_that_lacks_its_end_marker_gets_one() {
    let streamed =
        Streamed::from("lab/m", format!("{}{END}", said("a")).strip_suffix("\n\ndata: [DONE]\n\n").unwrap());
    assert!(streamed.error.is_none() && streamed.frames.ends_with(END));
}

#[test]
fn a_stream_with_a_second_choice_unfinished_is_cut() {
    let second = events(&[json!({"choices": [{"index": 1, "delta": {"content": "b"}}]})]);
    let streamed =
        Streamed::from("lab/m", &format!("{}{second}{}", said("a"), END.replace("data: [DONE]\n\n", "")));
    assert_eq!((streamed.text(), streamed.error.unwrap().class), ("a".into(), ErrorClass::Network));
}

#[test]
fn a_corrupt_event_ends_the_stream_and_is_not_forwarded() {
    let streamed = Streamed::from("lab/m", &format!("{}data: {{\"choi\n\n{END}", said("one")));
    assert_eq!(streamed.frames, said("one"));
    assert!(streamed.error.unwrap().message.contains("malformed"));
}

#[test]
fn an_error_after_a_harmless_opening_comes_before_any_content() {
    let quota = events(&[json!({"error": {"code": "insufficient_quota"}})]);
    let streamed = Streamed::from("lab/m", &(chunk(json!({"role": "assistant", "content": ""})) + &quota));
    assert!(!streamed.deltas.iter().any(Delta::is_content) && !streamed.frames.contains("quota"));
    assert_eq!(streamed.error.unwrap().class, ErrorClass::NoCredit);
    let overloaded =
        events(&[json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}})]);
    assert_eq!(Streamed::from("anthropic/m", &overloaded).error.unwrap().class, ErrorClass::Unavailable);
}

#[test]
fn what_is_not_a_stream_is_never_an_empty_success() {
    for body in ["<html>down</html>", "data: [DONE]\n\n", "{}", "data: 4\n\n"] {
        assert_eq!(Streamed::from("lab/m", body).error.unwrap().class, ErrorClass::Server, "{body}");
    }
}

#[test]
fn an_endless_event_is_refused_at_the_limit() {
    let filler = vec![b'x'; 1 << 20];
    let chunks =
        [&b"data: "[..]].into_iter().chain(std::iter::repeat_n(&filler[..], (limits::EVENT_BYTES >> 20) + 1));
    assert!(Streamed::of(neutral("lab/m", json!({})), chunks).error.unwrap().message.contains("more than"));
}

#[test]
fn what_a_decoder_holds_back_is_bounded() {
    let filler = "x".repeat(1 << 20);
    let start = |kind| events(&[json!({"type": "content_block_start", "content_block": {"type": kind}})]);
    let delta = |delta| events(&[json!({"type": "content_block_delta", "delta": delta})]);
    for (model, opening, piece) in [
        ("lab/m", String::new(), chunk(json!({"refusal": filler}))),
        ("lab/m", String::new(), call_piece(json!({"function": {"arguments": filler}}))),
        ("anthropic/m", start("thinking"), delta(json!({"type": "signature_delta", "signature": filler}))),
        (
            "anthropic/m",
            start("server_tool_use"),
            delta(json!({"type": "input_json_delta", "partial_json": filler})),
        ),
    ] {
        let stream = opening + &piece.repeat((limits::EVENT_BYTES >> 20) + 1);
        assert!(Streamed::from(model, &stream).error.unwrap().message.contains("larger than"));
    }
    let call = json!({"type": "function_call", "call_id": "a", "name": "f"});
    let calls =
        events(&[json!({"type": "response.output_item.added", "item": call})]).repeat(limits::TOOL_CALLS + 1);
    assert!(Streamed::from("openai-responses/m", &calls).error.unwrap().message.contains("tool calls"));
}

/// By protocol, a text event as its vendor writes it. `NUMBER` and `PAD` vary too.
const TEXT_EVENTS: [(&str, &str); 3] = [
    ("lab/m", r#"{"choices":[{"index":0,"delta":{"content":TEXT}}],"usage":null,"obfuscation":"PAD"}"#),
    (
        "anthropic/m",
        r#"{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":TEXT}PAD}"#,
    ),
    ("openai-responses/m", r#"{"type":"response.output_text.delta","sequence_number":NUMBER,"delta":TEXT}"#),
];

#[test]
fn an_event_that_resembles_the_last_is_checked_as_strictly_as_any() {
    let texts = [
        r#""b""#,
        r#""""#,
        r#""\"é\\""#,
        r#""\ud83d""#,
        r#""\x""#,
        "\"\t\"",
        r#""b"#,
        r#""b\""#,
        "4",
        "null",
        r#"x"b""#,
        r#""b","refusal":"no""#,
        r#""b","error":"down""#,
    ];
    let pads = ["", "  ", "aZ9", r#"\""#, r#"","error":"down"#, r#","error":"down""#];
    for (model, form) in TEXT_EVENTS {
        let event = |text, pad, number| {
            format!("data: {}\n\n", form.replace("TEXT", text).replace("PAD", pad).replace("NUMBER", number))
        };
        let first = event(r#""a""#, "", "1");
        // An event between the two makes the decoder parse the second.
        let between = "data: {}\n\n";
        let compare = |second: &str| {
            let mut parsed = Streamed::from(model, &format!("{first}{between}{second}{END}"));
            parsed.frames = parsed.frames.replacen(between, "", 1);
            assert_eq!(Streamed::from(model, &format!("{first}{second}{END}")), parsed, "{second}");
        };
        for (text, pad) in texts.iter().flat_map(|text| pads.map(|pad| (text, pad))) {
            ["20", "02", "", "2e"].iter().for_each(|number| compare(&event(text, pad, number)));
        }
        let second = event(r#""b""#, "", "2");
        compare(&format!("event: error\n{second}"));
        (0..second.len()).for_each(|at| compare(&[&second[..at], "x", &second[at + 1..]].concat()));
        assert_eq!(Streamed::from(model, &format!("{first}{second}{first}")).text(), "aba");
    }
}

#[test]
fn a_repeated_chunk_that_holds_more_than_text_is_read_whole() {
    let streamed =
        Streamed::from("lab/m", &(chunk(json!({"reasoning": "r", "content": "a"})).repeat(2) + END));
    assert_eq!(streamed.reply().parts.len(), 4);
    let second = events(&[json!({"choices": [{"index": 1, "delta": {"content": "b"}}]})]);
    assert_eq!(Streamed::from("lab/m", &(said("a") + &second.repeat(2) + END)).text(), "a");
}

#[test]
fn data_lines_are_joined() {
    let streamed = Streamed::from(
        "lab/m",
        &format!("id: 1\ndata:{{\"choices\":\ndata: [{{\"delta\":{{\"content\":\"a\"}}}}]}}\n\n{END}"),
    );
    assert_eq!((streamed.text(), streamed.error), ("a".into(), None));
}

#[test]
fn a_plain_reply_to_a_stream_request_reaches_the_client_as_a_stream() {
    let whole = json!({"choices": [{"message": {"content": "ab"}, "finish_reason": "stop"}]}).to_string();
    let streamed = Streamed::of(proxied("lab/m", CHAT, asking(json!({"stream": true}))), [whole.as_bytes()]);
    assert_eq!(
        (streamed.text(), Streamed::from("lab/m", &streamed.frames).text()),
        ("ab".into(), "ab".into())
    );
}

#[test]
fn usage_is_always_read_but_shown_only_to_a_client_that_asked() {
    let usage = events(&[json!({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}})]);
    let stream = said("a") + &END.replace("data: [DONE]", &format!("{usage}data: [DONE]"));
    for asks in [true, false] {
        let call = || {
            proxied("lab/m", CHAT, asking(json!({"stream": true, "stream_options": {"include_usage": asks}})))
        };
        assert_eq!(sent(call())["stream_options"], json!({"include_usage": true}));
        let streamed = Streamed::of(call(), [stream.as_bytes()]);
        assert_eq!(streamed.reply().metering.usage.unwrap().output_tokens, 4);
        assert_eq!(streamed.frames, if asks { stream.clone() } else { said("a") + END });
    }
}

#[test]
fn groq_reports_usage_under_its_own_key() {
    let last = json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "x_groq": {"usage": {"prompt_tokens": 3, "completion_tokens": 4}}});
    let metering = Streamed::from("groq/m", &events(&[last])).reply().metering;
    assert_eq!((metering.usage.unwrap().input_tokens, metering.output_pending), (3, false));
}

#[test]
fn parallel_calls_are_told_apart_however_the_vendor_numbers_them() {
    let opening = |index: Value, id, arguments| json!({"index": index, "id": id, "function": {"name": "f", "arguments": arguments}});
    let more = |index: Value, arguments| json!({"index": index, "function": {"arguments": arguments}});
    let (zero, one, none) = (|| json!(0), || json!(1), || Value::Null);
    for pieces in [
        vec![
            opening(zero(), "a", "{\"n\":"),
            opening(one(), "b", "{\"n\":"),
            more(zero(), "1}"),
            more(one(), "2}"),
        ],
        vec![opening(zero(), "a", "{\"n\":1}"), opening(zero(), "b", "{\"n\":2}")],
        vec![opening(none(), "a", "{\"n\":"), more(none(), "1}"), opening(none(), "b", "{\"n\":2}")],
        vec![
            opening(zero(), "a", "{\"n\":"),
            opening(zero(), "a", "1}"),
            more(one(), "{\"n\":"),
            opening(one(), "b", "2}"),
        ],
    ] {
        let reply =
            Streamed::from("lab/m", &(pieces.into_iter().map(call_piece).collect::<String>() + END)).reply();
        let calls: Vec<_> = reply
            .parts
            .iter()
            .filter_map(|part| part.as_tool_call())
            .map(|call| (&*call.id, call.arguments.raw()))
            .collect();
        assert_eq!(
            (calls, &reply.finish.reason),
            (vec![("a", "{\"n\":1}"), ("b", "{\"n\":2}")], &StopReason::ToolUse)
        );
    }
}

#[test]
fn anthropic_usage_is_overwritten_field_by_field_and_pending_until_the_end() {
    let streamed = Streamed::from("anthropic/m", &claude_stream());
    let Delta::Metering(opening) = &streamed.deltas[1] else { panic!("no opening usage") };
    let metering = streamed.reply().metering;
    let usage = metering.usage.unwrap();
    assert!(opening.output_pending && !metering.output_pending);
    assert_eq!(
        (usage.input_tokens, usage.cache_write_tokens, usage.cache_read_tokens, usage.output_tokens),
        (100, 4000, 10000, 200)
    );
    assert_eq!(streamed.frames, claude_stream());
}

#[test]
fn a_refusal_is_not_content_and_may_come_with_a_block_open() {
    let declined = Streamed::from(
        "lab/m",
        &(chunk(json!({"refusal": "I ca"})) + &chunk(json!({"refusal": "nnot"})) + END),
    );
    assert!(!declined.deltas.iter().any(Delta::is_content));
    assert_eq!(declined.reply().finish.refusal.unwrap().explanation.unwrap(), "I cannot");

    let stream = claude_stream();
    let opened = &stream[..stream.find("event: content_block_stop").unwrap()];
    let delta = json!({"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": "cyber"}});
    let end = events(&[
        json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 2}}),
        json!({"type": "message_stop"}),
    ]);
    assert_eq!(
        Streamed::from("anthropic/m", &(opened.to_owned() + &end))
            .reply()
            .finish
            .refusal
            .unwrap()
            .category
            .unwrap(),
        "cyber"
    );
}

#[test]
fn a_stream_that_starts_over_is_not_spliced() {
    let whole = claude_stream();
    let streamed = Streamed::from(
        "anthropic/m",
        &[&whole[..whole.find("event: message_delta").unwrap()], &whole].concat(),
    );
    assert_eq!((streamed.text(), streamed.error.unwrap().class), ("Un café ☕".into(), ErrorClass::Server));
}

#[test]
fn a_block_written_over_several_lines_is_sent_in_one() {
    let whole = format!("{:#}", json!({"content": [{"type": "server_tool_use", "id": "s"}]}));
    let events = data_of(&restreamed(MESSAGES, json!({}), &Streamed::from("anthropic/m", &whole).deltas));
    assert_eq!(events[1]["content_block"]["id"], "s");
    let whole = format!("{:#}", json!({"output": [{"type": "web_search_call", "id": "s"}]}));
    let events =
        data_of(&restreamed(RESPONSES, json!({}), &Streamed::from("openai-responses/m", &whole).deltas));
    assert_eq!(events[2]["item"]["id"], "s");
}

#[test]
fn a_request_written_over_several_lines_is_echoed_in_one() {
    let body = format!("{:#}", json!({"model": "m", "input": "hi", "metadata": {"a": "b"}}));
    let mut out = fairlead::json::Writer::default();
    client(RESPONSES, body).unwrap().stream_encoder(&stamp()).finish(&mut out);
    assert_eq!(data_of(out.as_str())[0]["response"]["metadata"], json!({"a": "b"}));
}
