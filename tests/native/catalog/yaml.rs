use fairlead::catalog::files::yaml_to_json;
use fairlead::json::Document;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{file, json};

fn refusal(yaml: &str) -> String {
    yaml_to_json(&file("a.yaml", yaml)).unwrap_err().to_string()
}

#[test]
fn scalars_follow_yaml_1_2_and_keep_their_digits() {
    assert_eq!(
        json(
            "[12345678901234567890123, 1.50, -.5, 5., 0x1F, 007, 1_000, 1.2.3, '1', !!str 2, no, on, True, ~, .]"
        ),
        r#"[12345678901234567890123,1.50,-0.5,5.0,31,"007","1_000","1.2.3","1","2","no","on",true,null,"."]"#
    );
    assert_eq!(json("1.0: 2027-01-02\nnull:\n"), r#"{"1.0":"2027-01-02","null":null}"#);
    assert_eq!(json("# nothing\n"), "null");
}

#[test]
fn json_is_yaml() {
    assert_eq!(json("{\n\t\"a\":[\"\\ud83d\\ude00\\/\",1e3],\n\t\"b\":{}\n}"), r#"{"a":["😀/",1e3],"b":{}}"#);
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let merged = json("- &a { x: 1, y: 1 }\n- &b { y: 2, z: 2 }\n- { <<: [*a, *b], x: 3, '<<': 4 }");
    assert!(merged.ends_with(r#"{"x":3,"<<":4,"y":1,"z":2}]"#), "{merged}");
}

#[test]
fn what_json_cannot_hold_is_refused_with_its_place() {
    for (yaml, expected) in [
        ("a:\n  b: 1\n  b: 2", "a.yaml:3:3: a.b: this key is also on line 2"),
        ("a: [-.inf]", "a.yaml:1:5: a[0]: `-.inf` is not a finite number"),
        ("a: {{ name }}", "put a template in quotes"),
        ("a:\n  b:\u{a0}1\n  c: 2", "no-break space"),
        ("a: !env X", "tags are not read"),
        ("a: 1\n---\nb: 2", "a.yaml:3:1: a second YAML document"),
        ("a: &a [*a]", "inside its own anchor"),
        ("a: { <<: 1 }", "merges only objects"),
        ("a:\n  - b\n c: 1", "a.yaml:3:"),
    ] {
        assert!(refusal(yaml).contains(expected), "{}", refusal(yaml));
    }
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let nested = |depth: usize, inside: &str| format!("{}{inside}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(json(&nested(64, "1")), nested(64, "1"));
    assert!(refusal(&nested(65, "1")).contains("more than 64 levels"));
    assert!(
        refusal(&format!("- &a {}\n- {}", nested(40, "1"), nested(40, "*a"))).contains("more than 64 levels")
    );
    let doubling: String = (0..40).map(|at| format!("- &a{} [*a{at}, *a{at}]\n", at + 1)).collect();
    assert!(refusal(&format!("- &a0 1\n{doubling}")).contains("aliases add more than"));
    assert!(
        refusal(&format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(400)))
            .contains("aliases add more than")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 2000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_valid_json_or_an_error(text in r##"([-:?,\[\]{}&*!|>'"#<.+ \n\t\r]|: |- |<<|a|é|0|1e|x){0,24}"##) {
        if let Ok(json) = yaml_to_json(&file("a.yaml", &text)) {
            prop_assert!(Document::parse(json).is_ok());
        }
    }
}
