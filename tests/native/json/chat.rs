use fairlead::chat::{
    Content, Delta, Effort, EffortSetting, Issuer, Media, MediaKind, Message, Money, Part, Protocol,
    ReplyBuilder, Signature, Source, StopSequences,
};
use fairlead::json::{Document, Json, Problem, Text, decode_str};
use serde_json::json;

fn read(messages: &serde_json::Value) -> Result<Vec<Message>, Problem> {
    Message::read_list(Document::parse(messages.to_string()).unwrap().root())
}

#[test]
fn money_is_the_decimal_that_was_written() {
    let usd = |dollars| Money::from_usd(dollars).unwrap();
    assert_eq!(usd(0.1) + usd(0.2), usd(0.3));
    assert_eq!([usd(3e-1).0, usd(1e-12).0, usd(5e-13).0, usd(4e-13).0], [300_000_000_000, 1, 1, 0]);
    assert_eq!(
        [usd(0.0), usd(1.5), usd(0.0185)].map(|amount| amount.to_string()),
        ["$0.00", "$1.50", "$0.0185"]
    );
    assert_eq!([-1.0, f64::NAN, f64::INFINITY, 1e40].map(Money::from_usd), [None; 4]);
    assert_eq!(
        (Money(u128::MAX) + Money(1), Money(1).saturating_sub(Money(2))),
        (Money(u128::MAX), Money::ZERO)
    );
}

#[test]
fn money_of_any_size_is_reported_as_the_nearest_number() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let amount = Money(u128::from(random.u64(..) >> random.u32(..40)));
        assert_eq!(amount.as_usd(), amount.to_string()[1..].parse::<f64>().unwrap(), "{amount}");
    }
}

#[test]
fn a_sealed_signature_comes_back_with_its_issuer() {
    let issuer = Issuer { protocol: Protocol::Gemini, vendor: "v~é".into(), model: "v/m".into() };
    let signature = Signature { issuer: Some(issuer), value: "a~b/\"=".into() };
    assert_eq!(Signature::unseal(signature.seal()), signature);
    for foreign in ["c2ln", "fl1~", "fl1~!!~x", "fl1~YQ~x"] {
        let unsealed = Signature::unseal(foreign.into());
        assert!(unsealed.issuer.is_none() && unsealed.seal() == foreign);
    }
}

#[test]
fn every_kind_of_part_is_written_as_it_was_read() {
    let messages = json!([{ "role": "assistant", "content": [
        { "type": "text", "text": "a", "cache": "1h" },
        { "type": "reasoning", "text": "b", "signature": "c2ln" },
        { "type": "redacted_reasoning", "signature": "c2ln" },
        { "type": "tool_call", "id": "1", "name": "f", "arguments": { "a": 1 } },
        { "type": "tool_result", "toolCallId": "1", "content": [{ "type": "text", "text": "r" }], "isError": true },
        { "type": "native", "protocol": "anthropic", "block": { "x": null } },
        { "type": "image", "data": "AAAA", "mimeType": "image/png", "detail": "low" },
        { "type": "audio", "url": "https://example.com/a" },
        { "type": "file", "fileId": "f1", "name": "a.pdf" },
    ] }]);
    assert_eq!(serde_json::to_value(read(&messages).unwrap()).unwrap(), messages);
}

#[test]
fn a_bad_message_is_refused_with_its_place() {
    for (message, expected) in [
        (json!({ "role": "user" }), "[0]: `content` is required"),
        (json!({ "role": "user", "content": 1 }), "[0].content: expected text or a list of parts, found 1"),
        (json!({ "role": "user", "content": [{ "type": "imag" }] }), "did you mean `image`?"),
        (
            json!({ "role": "user", "content": [{ "type": "image", "data": "AAAA" }] }),
            "[0].content[0]: `mimeType` is required",
        ),
        (json!({ "role": "user", "content": [{ "type": "image" }] }), "exactly one of"),
        (json!({ "role": "tool", "content": "x" }), "a tool message's content is"),
    ] {
        let problem = read(&json!([message])).unwrap_err().to_string();
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn a_data_url_is_read_as_inline_data_however_it_is_escaped() {
    for url in [r#""data:image/png;base64,AA/A""#, r#""data:image\/png;base64,AA\/A""#] {
        let media = Media::at_url(MediaKind::Image, Json::parse(url).unwrap().into_text().unwrap());
        assert_eq!(
            (media.source, media.mime_type.as_deref()),
            (Source::Data("AA/A".into()), Some("image/png"))
        );
    }
    let remote = Text::from("https://example.com/a,b");
    assert_eq!(Media::at_url(MediaKind::Image, remote.clone()).source, Source::Url(remote));
}

#[test]
fn deltas_build_parts_in_order_with_interleaved_arguments() {
    let call = |index: usize| Delta::ToolCall { index, id: index.to_string(), name: "f".into() };
    let arguments = |index, text: &str| Delta::ToolArguments { index, text: text.into() };
    let mut builder = ReplyBuilder::default();
    let deltas = [
        Delta::Reasoning("a".into()),
        Delta::Reasoning("b".into()),
        Delta::Signature(Signature { issuer: None, value: "s".into() }),
        Delta::Reasoning("c".into()),
        Delta::Text("d".into()),
        Delta::Text("e".into()),
        Delta::Part(Part::from(Content::RedactedReasoning)),
        call(0),
        call(1),
        call(2),
        arguments(0, "{\"x\""),
        arguments(1, "{broken"),
        arguments(0, ":1}"),
        arguments(9, "lost"),
    ];
    deltas.into_iter().for_each(|delta| builder.push(delta));
    let expected = json!([
        { "type": "reasoning", "text": "ab", "signature": "s" },
        { "type": "reasoning", "text": "c" },
        { "type": "text", "text": "de" },
        { "type": "redacted_reasoning" },
        { "type": "tool_call", "id": "0", "name": "f", "arguments": { "x": 1 } },
        { "type": "tool_call", "id": "1", "name": "f", "arguments": "{broken" },
        { "type": "tool_call", "id": "2", "name": "f", "arguments": {} },
    ]);
    assert_eq!(serde_json::to_value(builder.finish().parts).unwrap(), expected);
}

#[test]
fn effort_is_a_level_or_a_number_from_1_to_100() {
    use Effort::{High, Low, Medium, XHigh};
    let effort = |text| decode_str::<EffortSetting>(text).ok().map(|setting| setting.0);
    assert_eq!(
        ["1", "33", "34", "66", "67", "100", "\"xhigh\""].map(effort),
        [Low, Low, Medium, Medium, High, High, XHigh].map(Some)
    );
    assert_eq!(["0", "101", "\"hard\"", "true"].map(effort), [None; 4]);
}

#[test]
fn stop_sequences_in_a_string_are_trimmed_of_spaces_and_tabs_only() {
    let stops = |text| decode_str::<StopSequences>(text).unwrap().0;
    assert_eq!(stops(r#"" END\t, ,\n\n,,a b""#), ["END", "\n\n", "a b"]);
    assert_eq!(stops(r#"[" a, b "]"#), [" a, b "]);
}
