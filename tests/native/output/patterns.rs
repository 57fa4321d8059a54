use serde_json::json;

use super::*;

fn settings_for(pattern: &str) -> String {
    with_schema(&json!({ "pattern": pattern }).to_string())
}

#[test]
fn patterns_mean_what_they_do_in_javascript() {
    for (pattern, good, bad) in [
        ("b+?", "abc", "ac"),
        ("^a$", "a", "a\n"),
        ("^.$", "😀", "\r"),
        (r"^\s$", "\u{a0}", "a"),
        (r"^[^\S\n]$", " ", "\n"),
        (r"^[\w-.]+$", "a-.", "é"),
        ("^[[&&~~]+$", "[&~", "a"),
        ("^[^]$|[]", "\n", "ab"),
        (r"^\ud83d\ude00\u{41}\x42\/$", "😀AB/", "AB/"),
        ("^(?<year>a{2}){x}$", "aa{x}", "aa"),
        (r"^(?=.*\d)(?!.*\s).{3,}$", "ab1", "a 1"),
        (r"^[A-Z]{2}(?!00|99)\d\d$", "DE89", "DE99"),
        (r"^\p{Extended_Pictographic}+$", "😀", "a"),
        (r"^\p{Letter}\P{Nd}$", "πx", "π٣"),
        (r"^(a)\1(?<!ba)$", "aa", "ab"),
        (r"^(a+)+$", "aa", &format!("{}!", "a".repeat(5000))),
        // Pydantic's, for a `Decimal` of five digits and two places, and for a pattern written in Python.
        (r"^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)", "-12.50", "+."),
        (r"(?i)\A(?P<word>ab)\Z", "AB", "abc"),
    ] {
        let count = |text| violations(&settings_for(pattern), &json!(text).to_string()).len();
        assert_eq!((count(good), count(bad)), (0, 1), "{pattern}");
    }
}

#[test]
fn a_pattern_that_cannot_be_checked_is_refused_with_the_cause() {
    for (pattern, cause) in [
        (r"(a)\2", "a backreference to no group"),
        (r"\p{Script=Han}", "a Unicode property"),
        (r"\q", "an escape"),
        ("(a", "a syntax error"),
        ("[b-a]", "a syntax error"),
        ("(a{1000}){1000}", "the limit on patterns"),
        ("((?:){1000}){1000}", "the limit on patterns"),
    ] {
        let message = refusal(&settings_for(pattern));
        assert!(message.starts_with("outputSchema.pattern: ") && message.contains(cause), "{message}");
    }
}
