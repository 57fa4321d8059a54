use super::render;

/// The expected texts are what the same calls give in JavaScript.
#[test]
fn patterns_and_replacements_are_those_of_javascript() {
    for (expression, expected) in [
        (r#""b" | replace(r/(a)?b/, "[$1]")"#, "[]"),
        ("'a\u{a0}b\u{feff}c' | replace(r/\\s/g, '_')", "a_b_c"),
        (r#""a\rb" | replace(r/a.b/, "x") | length"#, "3"),
        (r#""a\rb" | replace(r/^b/m, "x") | last"#, "x"),
        (r#""ÉTÉ" | replace(r/é/gi, "e")"#, "eTe"),
        (r#""1234567" | replace(r/\B(?=(\d{3})+$)/g, ",")"#, "1,234,567"),
        (r#""$5 6" | replace(r/(?<!\$)\d/, "x")"#, "$5 x"),
        (r#""the the end" | replace(r/\b(\w+) \1/, "$1")"#, "the end"),
        (r#""a-b" | replace(r/(?<x>\w)-(\w)/, "$2$<x>$3$01$10")"#, "ba$3aa0"),
        (r#""abc" | replace(r/b/, "$`$'$$$&")"#, "aac$bc"),
        (r#""baac" | replace(r/a*/g, "-")"#, "-b--c-"),
        (r#""ab" | replace(r/(?:(a)|b)+/, "[$1]")"#, "[]"),
        (r#""aaba" | replace(r/a/gy, "-")"#, "--ba"),
        (r#""a/b[" | replace(r/[/[]/g, "-")"#, "a-b-"),
        (r#""né 1" | replace(r/\p{L}+/u, "x")"#, "x 1"),
        (r#""a1b".split(r/(\d)/) | join("|")"#, "a|1|b"),
    ] {
        assert_eq!(render(&format!("{{{{ {expression} }}}}"), "{}").as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn nested_repetition_takes_linear_time_and_a_runaway_search_is_stopped() {
    assert_eq!(render("{{ r/^(a+)+$/.test('a' * 5000 + '!') }}", "{}").unwrap(), "false");
    let runaway = render(
        r"{{ ('x' * 30000000) | length }}{{ ('x' * 30000000) | length }}{{ r/^(a+)+\1$/.test('a' * 99 + '!') }}",
        "{}",
    );
    assert!(runaway.unwrap_err().message.contains("steps"));
}
