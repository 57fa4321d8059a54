use super::*;

#[test]
fn json_is_found_in_fences_and_prose() {
    let json = r#"{"a": [1.0, "}```[2]```"]}"#;
    for template in [
        "\u{feff} @\n",
        "```json\n@\n```",
        "```JSON\r\n@\r\n```\r\nUse {} or [] if empty.",
        "````\n@",
        "Here: ```json @```",
        "For {\"x\": 1} I get:\n```sh\nls\n```\n```json\n{oops\n```\n```\n@\n```",
        "Here it is: @. Enjoy!",
        "@\nHope that helps, and \"thanks\".",
        "As [1] and [the guide] say of {name}: @",
    ] {
        let text = template.replace('@', json);
        let found = value(r#"{"outputType":"object","jsonRepair":"off"}"#, &text);
        assert_eq!(found.as_deref(), Some(json), "{text}");
    }
}

#[test]
fn a_part_is_never_taken_for_the_whole() {
    for text in [
        r#"[{"a":1},{"b":2"#,
        r#"Here: [{"a":1}"#,
        r#"Here: ["x]", {"a":1}"#,
        r#"{"a":1}, "b":2"#,
        r#"{"a":1} {"b":2}"#,
        "{\"a\":1}\n{\"b\":",
        "[1], [2]",
        "[1],{\"a\":2}",
        "{\"a\": oops}\n```json\n{\"b\":1}\n```",
        "42",
    ] {
        assert_eq!(value(OBJECT, text), None, "{text}");
    }
}

#[test]
fn brackets_that_belong_to_the_prose_are_no_value() {
    for text in [
        "I cannot answer that [1].",
        "I cannot answer that [1, 2].",
        "I cannot answer that[1][2]",
        "[1] says that I cannot.",
        "No.\n\nSource: [1]",
        "No.\n[1] Smith, 2020",
        "- [ ] ask someone else",
        "I would only return {} here.",
        "It lies in [0.5, 1], I think.",
        r#"I cannot read row["name"]."#,
    ] {
        assert!(!parse(OBJECT, text).unwrap_err().model_may_repair, "{text}");
    }
    for (text, json) in [
        ("[1]", "[1]"),
        ("Here: [1]", "[1]"),
        ("See:\n```\n[1]\n```", "[1]"),
        ("The primes are [2, 3].", "[2, 3]"),
        ("None matched: []", "[]"),
        ("As [1], [2] say: [{\"a\":1}]", r#"[{"a":1}]"#),
    ] {
        assert_eq!(value(OBJECT, text).as_deref(), Some(json), "{text}");
    }
}

#[test]
fn a_value_whose_correction_was_cut_is_not_taken() {
    let cut = |text: &str| contract(OBJECT).parse(&Text::from(text), true).is_ok();
    assert!(!cut("```json\n{\"n\":7}\n```\nNo, rather:\n```json\n{\"n\":1"));
    assert!(cut("```json\n{\"n\":7}\n```\nThat is bec"));
}

#[test]
fn failures_say_why_and_whether_a_model_could_help() {
    let failure = |text| parse(OBJECT, text).map(drop).map_err(|x| (x.message, x.model_may_repair));
    let syntax = "the output is not valid JSON: expected a value at line 2, column 6";
    assert_eq!(failure("{\n\"a\": oops}"), Err((syntax.into(), true)));
    assert_eq!(failure("Sorry."), Err(("expected a JSON object or array, found: Sorry.".into(), false)));
    assert_eq!(failure(" \n"), Err(("the output is empty".into(), false)));
}

#[test]
fn long_runs_of_one_token_end() {
    for token in
        ["[", "{\"a\":", "```", "```\n[", "[a] ", "\"", "\" ", "\", ", "\"/*", "/*", "(", "\\", "\"a\" "]
    {
        for start in ["", "x", "{\"a\":\"", "[\""] {
            assert_eq!(value(OBJECT, &format!("{start}{}", token.repeat(50_000))), None, "{start}{token}");
        }
    }
}
