use fairlead::json::Writer;
use serde_json::{Value, json};

use super::*;

fn native(schema: &Value) -> Value {
    serde_json::from_str(contract(&with_schema(&schema.to_string())).native_schema().unwrap().raw()).unwrap()
}

#[test]
fn a_root_that_is_not_an_object_is_asked_for_inside_one_and_read_either_way() {
    let union = json!({"anyOf": [{"type": "object", "required": ["a"]}, {"type": "null"}]});
    let list = json!({"type": "array"});
    for (schema, key, answer) in
        [(&list, "value", "[1.50]"), (&union, "whole_answer", r#"{"a":1}"#), (&union, "whole_answer", "null")]
    {
        assert_eq!((&native(schema)["type"], &native(schema)["properties"][key]), (&json!("object"), schema));
        for text in
            [answer.to_owned(), format!(r#"{{"{key}": {answer}}}"#), format!("So: {{{key}: {answer},}}")]
        {
            assert_eq!(value(&with_schema(&schema.to_string()), &text).as_deref(), Some(answer), "{text}");
        }
    }
    assert_eq!(native(&json!({"type": "object"})), json!({"type": "object"}));
}

#[test]
fn an_answer_with_the_envelopes_usual_key_is_not_unwrapped() {
    let schema = json!({"anyOf": [{"type": "object", "required": ["whole_answer"]}, {"type": "array"}]});
    let answer = r#"{"whole_answer":[1]}"#;
    assert_eq!(value(&with_schema(&schema.to_string()), answer).unwrap(), answer);
}

#[test]
fn a_wrapped_schema_that_refers_to_its_root_means_the_same() {
    let items = json!({"anyOf": [{"$ref": "#"}, {"$ref": "#/$defs/leaf"}]});
    let wrapped = native(&json!({"type": "array", "items": items, "$defs": {"leaf": {"type": "integer"}}}));
    let broken = |answer| violations(&with_schema(&wrapped.to_string()), answer).len();
    assert_eq!((broken(r#"{"value":[1,[2,[]]]}"#), broken(r#"{"value":[{"value":[]}]}"#).min(1)), (0, 1));
}

#[test]
fn partial_values_are_those_of_the_wrapped_value() {
    let edits = |text: &str| {
        let (mut parser, mut edits) =
            (contract(&with_schema(r#"{"type":"array"}"#)).partial_parser(), Writer::default());
        parser.push(text, edits.array());
        edits.end_array().take()
    };
    assert_eq!(edits(r#"{"value": [{"value": 1}]}"#), r#"[[[]],[0,{}],["value",1],0,0]"#);
    assert_eq!(edits(r#"[{"value": 1}]"#), r#"[[[]],[0,{}],["value",1],0,0]"#);
}
