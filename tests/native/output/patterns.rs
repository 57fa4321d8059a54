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
    ] {
        let count = |text| violations(&settings_for(pattern), &json!(text).to_string()).len();
        assert_eq!((count(good), count(bad)), (0, 1), "{pattern}");
    }
}

#[test]
fn a_pattern_that_cannot_be_checked_is_refused_with_the_cause() {
    for (pattern, cause) in [
        (r"(a)\1", "a backreference"),
        ("(?<!a)b", "a lookbehind"),
        ("^a*(?=b)", "a lookahead"),
        ("^(?=a)a|b", "a lookahead"),
        (r"\p{L}", "a Unicode property class"),
        ("(a", "a syntax error"),
        ("[b-a]", "a syntax error"),
        ("(a{1000}){1000}", "the limit on patterns"),
        (&format!("^{}", "(?=a)".repeat(17)), "more lookaheads"),
    ] {
        let message = refusal(&settings_for(pattern));
        assert!(message.starts_with("outputSchema.pattern: ") && message.contains(cause), "{message}");
    }
}
