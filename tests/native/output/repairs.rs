use fairlead::output::Repair::*;

use super::*;

#[test]
fn each_repair_is_made_and_listed() {
    for (text, expected, repairs) in [
        (
            "{a: 'it\\'s \"x\"', /* c */ b: [+1, .50, 2., 0xff,], // d\n}",
            r#"{"a":"it's \"x\"","b":[1,0.50,2,255]}"#,
            &[Json5][..],
        ),
        (
            r#"{"a": True, "b": (None, 90071992547409931.10)}"#,
            r#"{"a":true,"b":[null,90071992547409931.10]}"#,
            &[PythonLiterals],
        ),
        (r#"{"a": {"b": 1}"#, r#"{"a":{"b":1}}"#, &[AddedBrace]),
        ("```json\n{\"a\": 1}}\n```", r#"{"a":1}"#, &[RemovedBrace]),
        (
            r#"{"a": "say "hi", then go", "b": "a 5" nail"}"#,
            r#"{"a":"say \"hi\", then go","b":"a 5\" nail"}"#,
            &[EscapedQuotes],
        ),
        (r#"{"a": "<a href="/x">"y"</a>"}"#, r#"{"a":"<a href=\"/x\">\"y\"</a>"}"#, &[EscapedQuotes]),
        (
            "Here: {\"a\": \"x\n```\n[1]\n```\"} Bye.",
            r#"{"a":"x\n```\n[1]\n```"}"#,
            &[EscapedControlCharacters],
        ),
        (
            "{'a': 'True, // x', 'b': False",
            r#"{"a":"True, // x","b":false}"#,
            &[Json5, PythonLiterals, AddedBrace],
        ),
    ] {
        let parsed = parse(OBJECT, text).expect(text);
        assert_eq!((parsed.value.raw(), parsed.repairs.as_slice()), (expected, repairs));
    }
}

#[test]
fn what_needs_a_guess_is_not_repaired() {
    for text in [
        r#"{"a": "x" "b": "y"}"#,
        r#"{"a": "x, "b": "y"}"#,
        r#"["a." "b"]"#,
        r#"["1" "2"]"#,
        r#"["say "a", "b" now"]"#,
        r#"["say ", " and "x" too"]"#,
        r#"{"a": "use "}" here"}"#,
        "{\"a\": \"use \"//\" here\"\n}",
        r#"{"a": "C:\dir"}"#,
        r#"{"a": NaN}"#,
        r#"{"a": 007}"#,
        r#"{"a": (1)}"#,
        r#"{"a": yes}"#,
        r#"{"a": "cut"#,
        r#"{"a": 1,"#,
        r#"{"a": {"b": 1"#,
        r#"{"a": 1}}}"#,
        r#"{'a': 1}, 'b': 2}"#,
        "[1, 2",
        "[1,,2]",
        "{",
    ] {
        assert!(parse(OBJECT, text).expect_err(text).model_may_repair, "{text}");
    }
}

#[test]
fn repair_can_be_turned_off() {
    assert_eq!(value(r#"{"outputType":"object","jsonRepair":"off"}"#, "{a: 1}"), None);
    assert!(value(r#"{"outputType":"object","jsonRepair":"model"}"#, "{a: 1}").is_some());
}

#[test]
fn output_cut_at_the_token_limit_is_never_repaired() {
    let cut = |text| contract(OBJECT).parse(&Text::from(text), true);
    assert!(!cut(r#"{"total": 12"#).unwrap_err().model_may_repair);
    assert_eq!(cut(r#"{"total": 12} and so"#).unwrap().value.raw(), r#"{"total": 12}"#);
}
