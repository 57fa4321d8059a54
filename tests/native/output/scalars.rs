use fairlead::catalog::OutputType;

use super::*;

#[track_caller]
fn reads(settings: &str, accepted: &[(&str, &str)], refused: &[&str]) {
    for (text, expected) in accepted {
        assert_eq!(value(settings, text).as_deref(), Some(*expected), "{text}");
    }
    for text in refused {
        assert_eq!(value(settings, text), None, "{text}");
    }
}

#[test]
fn text_is_unchanged_but_never_empty() {
    assert!(contract("{}").is_plain());
    reads("{}", &[(" ```a``` ", r#"" ```a``` ""#)], &[""]);
}

#[test]
fn a_number_stands_alone_and_keeps_its_digits() {
    let accepted =
        [(" 0\n", "0"), ("```json\n-1.50\n```", "-1.50"), ("```\r\n1e3", "1e3"), ("```42```", "42")];
    reads(
        r#"{"outputType":"number"}"#,
        &accepted,
        &["12 apples", "1 2", "1,000", "1e999", "NaN", "\"1\"", " "],
    );
}

#[test]
fn booleans_are_read_in_any_letter_case() {
    let accepted =
        [("YES", "true"), ("1", "true"), ("```\nTrue\n```", "true"), ("No", "false"), ("0", "false")];
    reads(r#"{"outputType":"boolean"}"#, &accepted, &["maybe", "yes and no", "2"]);
}

#[test]
fn dates_must_exist() {
    let accepted = [
        ("2028-02-29\n", r#""2028-02-29""#),
        ("2027-01-02T03:04:05.6+01:00", r#""2027-01-02T03:04:05.6+01:00""#),
    ];
    let refused = ["2027-02-29", "2027-1-2", "01/02/2027", "2027-01-02T03:04:05", "2027-01-02T24:00:00Z"];
    reads(r#"{"outputType":"date"}"#, &accepted, &refused);
}

#[test]
fn a_number_cut_at_the_token_limit_is_not_taken_for_whole() {
    for settings in [r#"{"outputType":"number"}"#, &with_schema(r#"{"type":"integer"}"#)] {
        let cut = |text| contract(settings).parse(&Text::from(text), true);
        assert!(cut("12").unwrap_err().message.contains("token limit"));
        assert_eq!(cut("12\n").unwrap().value.raw(), "12");
    }
}

#[test]
fn a_scalar_schema_is_asked_for_in_an_object_and_read_with_or_without_it() {
    let settings = with_schema(r##"{"$ref":"#/$defs/a","$defs":{"a":{"enum":["red","7"]}}}"##);
    let contract = contract(&settings);
    assert_eq!((contract.output_type(), contract.is_plain()), (OutputType::String, false));
    let native = with_schema(contract.native_schema().unwrap().raw());
    assert_eq!(violations(&native, r#"{"value":"blue"}"#), [r#"value: must be one of "red", "7""#]);
    let red = r#""red""#;
    reads(&settings, &[(r#"{"value":"red"}"#, red), (red, red), ("red\n", red), ("7", r#""7""#)], &[""]);
    reads(&with_schema(r#"{"type":"boolean"}"#), &[("yes", "true"), (r#"{"value":false}"#, "false")], &["x"]);
    reads(&with_schema(r#"{"type":"number"}"#), &[("1.0", "1.0")], &["1e999", "one"]);
}

#[test]
fn other_json_and_cut_text_are_no_string() {
    let settings = with_schema(r#"{"type":"string"}"#);
    let paris = r#""Paris""#;
    let accepted = [
        ("Sure: {\"value\": \"Paris\"}", paris),
        ("{value: 'Paris',}", paris),
        (r#"{"value":"{\"a\":1}"}"#, r#""{\"a\":1}""#),
        ("[Draft] Dear {name}", r#""[Draft] Dear {name}""#),
        (r#""Hi," he said"#, r#""\"Hi,\" he said""#),
    ];
    let refused = [
        r#"{"answer":"Paris"}"#,
        r#"{"value":"Par"#,
        r#"{"value":"Paris","sure":true}"#,
        "```json\n{\"answer\":\"Paris\"}\n```",
        "It is {\"answer\":\"Paris\"}",
        "{answer: Paris}",
        r#"["Paris"]"#,
        r#""Par"#,
        "{",
        "{}",
    ];
    reads(&settings, &accepted, &refused);
    for text in ["The capital is ", "Par", r#"{"value":"Paris""#] {
        assert!(contract(&settings).parse(&Text::from(text), true).is_err(), "{text}");
    }
}

#[test]
fn a_nullable_object_may_be_null() {
    let accepted = [("null", "null"), (r#"So: {"value":1}"#, r#"{"value":1}"#)];
    reads(&with_schema(r#"{"anyOf":[{"type":"object"},{"type":"null"}]}"#), &accepted, &["3"]);
}

#[test]
fn a_type_that_the_schema_forbids_is_refused() {
    let message = refusal(r#"{"outputType":"number","outputSchema":{"type":"object"}}"#);
    assert!(message.starts_with("outputSchema: allows no output of type `number`"), "{message}");
}
