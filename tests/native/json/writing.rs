use fairlead::json::{Document, Json, Text, TextBuilder, Writer, encode};
use proptest::prelude::*;
use serde_json::Value;

use super::{any_text, any_value, seeded};

fn write(writer: &mut Writer, value: &Value) {
    match value {
        Value::Null => writer.value(None::<bool>),
        Value::Bool(truth) => writer.value(truth),
        Value::Number(number) => writer.raw(&number.to_string()),
        Value::String(text) => writer.value(text),
        Value::Array(items) => {
            writer.array();
            items.iter().for_each(|item| write(writer, item));
            writer.end_array()
        }
        Value::Object(members) => {
            writer.object();
            members.iter().for_each(|(key, value)| write(writer.key(key), value));
            writer.end_object()
        }
    };
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn serde_json_reads_what_is_written(value in any_value()) {
        let mut writer = Writer::default();
        write(&mut writer, &value);
        prop_assert_eq!(serde_json::from_str::<Value>(writer.as_str()).unwrap(), value);
    }

    #[test]
    fn a_split_text_loses_nothing(text in any_text(), at in 0..60usize) {
        if let Some((head, tail)) = Text::from(&*text).split_at(at) {
            prop_assert_eq!(format!("{head}{tail}"), text);
        }
    }
}

#[test]
fn copied_values_keep_their_spelling() {
    let source = r#"{"\u0061":12345678901234567891,"b":[1.10, "\/"]}"#;
    let document = Document::parse(source).unwrap();
    let mut writer = Writer::default();
    document
        .root()
        .members()
        .fold(writer.object(), |writer, (key, value)| writer.member(key, value))
        .end_object();
    assert_eq!(writer.as_str(), source);
    assert_eq!(encode(&[Json::parse(source).unwrap()]), format!("[{source}]"));
}

#[test]
fn numbers_are_written_as_javascript_writes_them_and_unset_fields_not_at_all() {
    let mut writer = Writer::default();
    writer
        .object()
        .optional("a", None::<u32>)
        .optional("b", Some(0u32))
        .field("c", &[1.0, 0.7, f64::NAN][..])
        .end_object();
    assert_eq!(writer.take(), r#"{"b":0,"c":[1,0.7,null]}"#);
}

#[test]
fn a_surrogate_pair_split_across_pieces_mends() {
    let mut builder = TextBuilder::default();
    for piece in [r#""a\ud83d""#, r#""\ude00""#] {
        builder.push(&Json::parse(piece).unwrap().into_text().unwrap());
    }
    assert_eq!(builder.finish(), "a😀");
}
