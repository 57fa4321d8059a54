//! The five stream decoders. An input is a digit that picks the protocol, a byte that sets where the
//! stream is split, and the stream.

#![no_main]

use fairlead::chat::Delta;
use fairlead_fuzz::harness::{CHAT, MESSAGES, RESPONSES, Streamed, json, neutral, restreamed, written_text};
use fairlead_fuzz::{MODELS, assert_events, assert_json};

/// Random bytes never pass Bedrock's checksums, so each line `NAME PAYLOAD` becomes a frame.
fn framed(lines: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for line in lines.split(|byte| *byte == b'\n') {
        let (name, payload) = line.split_at(line.iter().position(|byte| *byte == b' ').unwrap_or(0));
        let mut headers = b"\x0d:message-type\x07\0\x05event\x0b:event-type\x07".to_vec();
        headers.extend((name.len() as u16).to_be_bytes().iter().chain(name));
        if let Some(verbatim) = name.strip_prefix(b"=") {
            headers = verbatim.to_vec();
        }
        let lengths = [headers.len() + payload.len() + 16, headers.len()];
        let mut frame: Vec<u8> = lengths.iter().flat_map(|length| (*length as u32).to_be_bytes()).collect();
        frame.extend(crc32fast::hash(&frame).to_be_bytes().iter().chain(&headers).chain(payload));
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        out.extend(frame);
    }
    out
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, step, stream @ ..] = input else { return };
    let (model, stream) = match MODELS.get(usize::from(choice % 6)) {
        Some(model) => (*model, stream.to_vec()),
        None => ("bedrock/m", framed(stream)),
    };
    let whole = Streamed::of(neutral(model, json!({})), [&stream[..]]);
    assert_eq!(Streamed::of(neutral(model, json!({})), stream.chunks(usize::from(*step) + 1)), whole);

    let finishes = whole.deltas.iter().filter(|delta| matches!(delta, Delta::Finish(_))).count();
    assert!(finishes > 0 || whole.error.is_some(), "a success that never finished");
    for client in [CHAT, MESSAGES, RESPONSES] {
        assert_json(&written_text(client, &whole.reply()));
        assert_events(&restreamed(client, json!({}), &whole.deltas));
    }
});
