use fairlead::json::{Document, Json, Kind, Node, Step};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{any_text, any_value, seeded};

fn rebuild(node: Node) -> Value {
    match node.kind() {
        Kind::Absent => panic!("an absent value"),
        Kind::Null => Value::Null,
        Kind::Boolean => node.as_bool().unwrap().into(),
        Kind::Number if node.raw().contains('.') => node.as_f64().unwrap().into(),
        Kind::Number => node.as_i64().unwrap().into(),
        Kind::String => node.as_string().unwrap().into(),
        Kind::Array => node.items().map(rebuild).collect(),
        Kind::Object => {
            node.members().map(|(key, value)| (key.as_string().unwrap(), rebuild(value))).collect()
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn it_reads_what_serde_json_writes(value in any_value()) {
        let mut reused = Document::parse("[1]").unwrap();
        for text in [value.to_string(), format!(" {value:#}\r\n")] {
            prop_assert_eq!(&rebuild(Document::parse(&*text).unwrap().root()), &value);
            reused.reparse(&text).unwrap();
            prop_assert_eq!(&rebuild(reused.root()), &value);
            let json = Json::parse(&*text).unwrap();
            prop_assert_eq!(json.raw(), text.trim());
        }
    }

    #[test]
    fn it_agrees_with_serde_json_on_damaged_input(
        value in any_value(),
        edits in prop::collection::vec((any::<Index>(), 0..3usize, select(&b"\"\\{}[],:0-+.eEu tn\n\0\xff\xc3"[..])), 20),
    ) {
        for (place, removed, byte) in edits {
            let mut bytes = value.to_string().into_bytes();
            let at = place.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), [byte]);
            let valid = str::from_utf8(&bytes).is_ok_and(|text| serde_json::from_str::<&RawValue>(text).is_ok());
            prop_assert_eq!(Document::from_bytes(bytes.clone()).is_ok(), valid, "{}", String::from_utf8_lossy(&bytes));
            let shallow = String::from_utf8(bytes).is_ok_and(|text| Json::parse(text).is_ok());
            prop_assert_eq!(shallow, valid);
        }
    }

    #[test]
    fn every_key_is_found_whatever_its_length_or_spelling(
        escapes_by_key in prop::collection::btree_map("[a-zé_]{0,40}", any::<bool>(), 0..6),
    ) {
        let members = escapes_by_key.iter().enumerate().map(|(index, (key, is_escaped))| {
            let escaped: String = key.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            format!(r#""{}":{index}"#, if *is_escaped { &escaped } else { key })
        });
        let plain = Document::parse(format!("{{{}}}", members.collect::<Vec<_>>().join(","))).unwrap();
        for document in [plain.clone().watching_keys(), plain] {
            for (index, key) in escapes_by_key.keys().enumerate() {
                prop_assert_eq!(document.root().get(key).as_u64(), Some(index as u64));
                let longer = format!("{key}0123456789abcdef");
                prop_assert!(!document.root().get(&longer).exists());
            }
        }
    }

    #[test]
    fn unicode_escapes_decode_to_their_text(text in any_text()) {
        let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
        let document = Document::parse(format!("\"{escaped}\"")).unwrap();
        prop_assert!(document.root().is(&text));
        prop_assert_eq!(document.root().as_text().unwrap().characters(), text.chars().count());
    }
}

#[test]
fn short_escapes_decode_and_half_a_surrogate_pair_is_replaced() {
    let document = Document::parse(r#""\/\b\f\\u0041 \ud83d x \ude00\u0041""#).unwrap();
    assert_eq!(document.root().as_str().unwrap(), "/\u{8}\u{c}\\u0041 \u{fffd} x \u{fffd}A");
}

#[test]
fn an_error_gives_its_reason_line_and_column_in_characters() {
    for (text, expected) in [
        ("", "unexpected end at line 1, column 1"),
        ("{\n \"é\": 01}", "expected a comma or a closing bracket at line 2, column 8"),
        ("[1,]", "expected a value at line 1, column 4"),
        ("{} x", "unexpected text after the value at line 1, column 4"),
        ("\"a\\x\"", "invalid escape at line 1, column 3"),
    ] {
        assert_eq!(Document::parse(text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn depth_and_count_are_limited() {
    let nested = |depth| Document::parse("[".repeat(depth) + &"]".repeat(depth));
    assert!(nested(128).is_ok());
    assert_eq!(nested(129).unwrap_err().reason, "nested more than 128 deep");
    assert!(Json::parse("[".repeat(1_000_000)).is_err());

    let flat = |values: usize| format!("[{}0]", "0,".repeat(values - 2));
    assert!(Document::parse(flat(1_000_000)).is_ok());
    assert_eq!(Document::parse(flat(1_000_001)).unwrap_err().reason, "more than 1,000,000 values");
    assert!(Json::parse(flat(1_000_001)).is_ok());
}

#[test]
fn containers_below_the_indexed_depth_are_raw_and_do_not_hide_their_siblings() {
    let document = Document::parse_to_depth(r#"{"a": [1, [2]], "b": 3}"#.into(), 1).unwrap();
    let root = document.root();
    assert_eq!(
        (root.get("a").raw(), root.get("a").items().count(), root.get("b").as_u64()),
        ("[1, [2]]", 0, Some(3))
    );
}

#[test]
fn a_vector_that_is_not_indexed_is_checked_as_strictly() {
    let good = ["-0.25", "1.000000001", "\n 0.5", "10.5", "0.5e-3", "3", "0.5 "];
    let bad = ["0.", "-.5", "00.5", "0.5.5", "0.1234567:", "0.1/", "0.1é", "--0.5", ""];
    for (number, is_valid) in good.map(|it| (it, true)).into_iter().chain(bad.map(|it| (it, false))) {
        for text in [format!("[0.5,{number},0.123456789,0.1]"), format!("[0.123456789,{number}]")] {
            let error = Json::parse(&*text).err();
            assert_eq!((error.is_none(), error), (is_valid, Document::parse(&*text).err()), "{text}");
        }
    }
}

#[test]
fn a_key_that_parsers_could_read_differently_is_noticed() {
    for (text, ambiguous) in [
        (r#"{"tasks": 1, "other": 1, "other": 2}"#, None),
        (r#"{"tasks": 1, "tasks": 2}"#, Some("tasks")),
        (r#"{"tasks": 1, "t\u0061sks": 2}"#, Some("tasks")),
        (r#"{"Tasks": 1}"#, Some("Tasks")),
        ("{\"ta\u{17f}\u{212a}s\": 1, \"tasks\": 2}", Some("ta\u{17f}\u{212a}s")),
    ] {
        let document = Document::parse(text).unwrap().watching_keys();
        document.root().get("tasks");
        assert_eq!(document.ambiguous_key().and_then(Node::as_string).as_deref(), ambiguous, "{text}");
    }
}

#[test]
fn whole_numbers_are_read_exactly_or_not_at_all() {
    let document =
        Document::parse(r#"[4.0, 1e3, 9007199254740993, 4.5, 1e300, 99999999999999999999, "4"]"#).unwrap();
    let read: Vec<_> = document.root().items().map(Node::as_i64).collect();
    assert_eq!(read, [Some(4), Some(1000), Some(9_007_199_254_740_993), None, None, None, None]);
}

#[test]
fn look_ups_chain_through_absence_and_values_know_their_path() {
    let document = Document::parse(r#"{"a": [null, {"b": 1}]}"#).unwrap();
    let list = document.root().get("a");
    assert!(!list.get("x").at(3).get("y").exists() && list.at(0).exists() && !list.at(0).is_set());
    assert_eq!(list.at(1).get("b").path(), [Step::Key("a".into()), Step::Index(1), Step::Key("b".into())]);
}

#[test]
fn a_value_outlives_the_reuse_of_its_document() {
    let mut document = Document::parse(r#""first""#).unwrap();
    let kept = document.root().as_text().unwrap();
    document.reparse(r#""other""#).unwrap();
    assert!(kept == "first" && document.root().is("other"));
    assert!(document.reparse("[").is_err() && !document.root().exists());
}
