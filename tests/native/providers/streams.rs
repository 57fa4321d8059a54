//! What holds for every decoder, whatever the bytes.

use std::rc::Rc;

use fairlead::catalog::Offering;
use fairlead::chat::{Delta, ErrorClass};
use fastrand::Rng;

use super::harness::{RESPONSES, Streamed, stream};
use super::{bedrock, gemini, responses};
use crate::wire::harness::restreamed;

fn samples() -> [(Rc<Offering>, Vec<u8>); 3] {
    [
        (responses::openai(), responses::sample_stream()),
        (gemini::gemini(), gemini::sample_stream()),
        (bedrock::claude(), bedrock::sample_stream()),
    ]
}

fn split_at_random(offering: &Rc<Offering>, mut bytes: &[u8], random: &mut Rng) -> Streamed {
    let longest = random.usize(1..200);
    stream(
        offering,
        std::iter::from_fn(|| bytes.split_off(..random.usize(1..=longest).min(bytes.len().max(1)))),
    )
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    const PIECES: [&str; 8] = ["\"", "\n\n", "null", "{}", "[]", "-1", "18446744073709551615", "\\ud83d"];
    let at = random.usize(..bytes.len());
    let end = (at + random.usize(..12)).min(bytes.len() - 1).max(at);
    match random.u8(..3) {
        0 => bytes[at] = random.u8(..),
        1 => drop(bytes.drain(at..end)),
        _ => drop(bytes.splice(at..end, random.choice(PIECES).unwrap().bytes())),
    }
}

#[test]
fn a_stream_reads_the_same_wherever_it_is_split() {
    let mut random = Rng::with_seed(1);
    for (offering, bytes) in samples() {
        let whole = stream(&offering, [&bytes[..]]);
        assert!(whole.error.is_none() && whole.deltas.len() > 8);
        for at in 0..bytes.len() {
            assert_eq!(stream(&offering, [&bytes[..at], &bytes[at..]]), whole, "split at {at}");
        }
        (0..100).for_each(|_| assert_eq!(split_at_random(&offering, &bytes, &mut random), whole));
    }
}

#[test]
fn a_stream_cut_anywhere_before_its_finish_is_a_network_error() {
    for (offering, bytes) in samples() {
        for at in 0..bytes.len() {
            let cut = stream(&offering, [&bytes[..at]]);
            let finished = cut.deltas.iter().any(|delta| matches!(delta, Delta::Finish(_)));
            let expected = (!finished).then_some(ErrorClass::Network);
            assert_eq!(cut.error.map(|error| error.class), expected, "cut at {at}");
        }
    }
}

/// Damage behind a valid checksum, which is the only kind that reaches Bedrock's event reader.
fn damaged_payloads(random: &mut Rng) -> Vec<u8> {
    let mut events = bedrock::sample_events();
    let [one, other, damaged] = [(); 3].map(|()| random.usize(..events.len()));
    events.swap(one, other);
    let frames = events.iter().enumerate().flat_map(|(at, (name, payload))| {
        let mut payload = payload.to_string().into_bytes();
        if at == damaged {
            mutate(&mut payload, random);
        }
        bedrock::event(name, &String::from_utf8_lossy(&payload))
    });
    frames.collect()
}

#[test]
fn damaged_streams_read_the_same_wherever_split_and_are_rewritten_as_valid_json() {
    let mut random = Rng::with_seed(2);
    let samples = samples();
    for round in 0..2000 {
        let (offering, mut bytes) = samples[(round % 4).min(2)].clone();
        match round % 4 {
            3 => bytes = damaged_payloads(&mut random),
            _ => (0..random.u8(1..4)).for_each(|_| mutate(&mut bytes, &mut random)),
        }
        let whole = stream(&offering, [&bytes[..]]);
        assert_eq!(split_at_random(&offering, &bytes, &mut random), whole, "round {round}");

        let events = restreamed(RESPONSES, serde_json::json!({}), &whole.deltas);
        for data in events.lines().filter_map(|line| line.strip_prefix("data: ")) {
            assert!(fairlead::json::Json::parse(data).is_ok(), "round {round}: {data}");
        }
    }
}
