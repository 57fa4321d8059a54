use super::*;

fn with_example(example: &str) -> String {
    format!(r#"{{"outputExample":{example}}}"#)
}

#[test]
fn every_broken_rule_is_reported_with_its_path() {
    let settings = with_example(
        r#"{"a":1,"b?":{"c":1},"d*":{"e":1},"f:string":0,"g:[2-3]":[{"h:!empty":""}],"i:[=1]":[],"j":{},"k:array:[1+]?":[]}"#,
    );
    let good = r#"{"a":"any","b":null,"d":5,"f":"","g":[{"h":0},{"h":false}],"i":[1],"j":{"x":1},"extra":1}"#;
    assert_eq!(violations(&settings, good), [""; 0]);
    assert_eq!(
        violations(
            &settings,
            r#"{"b":{},"f":1,"g":[{"h":" "},{"h":null},{"h":[]},{"h":{}}],"i":[],"j":[],"k":[]}"#
        ),
        [
            "a: is required",
            "b.c: is required",
            "d: is required",
            "f: must be a string, found a number",
            "g: must have at most 3 items, found 4",
            "g[0].h: must not be empty",
            "g[1].h: must not be empty",
            "g[2].h: must not be empty",
            "g[3].h: must not be empty",
            "i: must have exactly 1 item, found 0",
            "j: must be an object, found an array",
            "k: must have at least 1 item, found 0",
        ]
    );
}

#[test]
fn a_colon_starts_rules_only_when_all_after_it_is_known() {
    let settings = with_example(r#"{"16:9":1,"a:string:x":1,"b:c:number":1,"?":1}"#);
    assert_eq!(violations(&settings, r#"{"16:9":1,"a:string:x":1,"b:c":1,"?":1}"#), [""; 0]);
}

#[test]
fn an_example_may_be_json_text_and_must_make_sense() {
    assert_eq!(violations(&with_example(r#""[{\"a\":1}]""#), "[{}]"), ["[0].a: is required"]);
    assert!(refusal(&with_example(r#""{oops""#)).starts_with("outputExample: invalid JSON"));
    assert!(refusal(&with_example(r#"{"a:[3-1]":[]}"#)).starts_with("outputExample.a:[3-1]: no value"));
    assert!(refusal(&with_example(r#"{"a":1,"a?":1}"#)).contains("`a` appears twice"));
}

#[test]
fn echoed_markers_come_off_unless_keys_would_collide() {
    let settings = with_example(r#"{"a?":1,"b:[1+]":[{"c*":1}],"d":1}"#);
    let renamed =
        value(&settings, r#"{"a?": 1.0, "b:[1+]": [{"c*": "c*"}, {"c": 1, "c*": 2}], "d?": 1, "e?": 1}"#);
    assert_eq!(renamed.unwrap(), r#"{"a": 1.0, "b": [{"c": "c*"}, {"c": 1, "c*": 2}], "d?": 1, "e?": 1}"#);
}

#[test]
fn cleaning_takes_markers_off_every_key() {
    let settings = r#"{"outputType":"object","cleanValidationSyntax":true}"#;
    let cleaned = value(settings, r#"[{"a?":{"b:string":1},"16:9":1,"c?":1,"c*":2}]"#);
    assert_eq!(cleaned.unwrap(), r#"[{"a":{"b":1},"16:9":1,"c?":1,"c*":2}]"#);
}

#[test]
fn an_example_exports_a_schema_but_sends_none() {
    let contract = contract(&with_example(
        r#"{"a":"x","b:[1-2]":[1],"c?":true,"d*":[1],"testId":1,"e":"Your name here","f":{"key1":1,"g":2},"h":{"i":"value2"}}"#,
    ));
    let free = r#"{"type":"object","additionalProperties":true}"#;
    let expected = serde_json::json!({
        "type": "object",
        "properties": {
            "a": {"type": "string"},
            "b": {"type": "array", "minItems": 1, "maxItems": 2, "items": {"type": "number"}},
            "c": {"type": ["boolean", "null"]},
            "d": {},
            "testId": {"type": "number"},
            "e": {"type": "string"},
            "f": "FREE",
            "h": "FREE",
        },
        "required": ["a", "b", "d", "f", "h"],
        "additionalProperties": true,
    });
    assert_eq!(contract.json_schema().unwrap().raw(), expected.to_string().replace("\"FREE\"", free));
    assert_eq!(contract.native_schema(), None);
}

#[test]
fn validation_can_be_turned_off_and_a_schema_outranks_an_example() {
    for shape in
        [r#""outputExample":{"a":1}"#, r#""outputSchema":{"required":["a"]},"outputExample":{"b":1}"#]
    {
        let with = |setting: &str| violations(&format!("{{{shape},{setting}}}"), "{}");
        assert_eq!(with(r#""validationBehavior":"warn""#), ["a: is required"]);
        assert_eq!(with(r#""validationBehavior":"none""#), [""; 0]);
        assert_eq!(with(r#""skipValidation":true"#), [""; 0]);
    }
}
