use fairlead::catalog::Undefined;
use fairlead::chat::ErrorClass;
use fairlead::prompt::Standalone;
use serde_json::{Map, json};

use super::{Library, failure, raw, render};

#[test]
fn text_past_the_limit_is_refused_before_it_is_built() {
    for source in [
        "{{ 'x' * 10**9 }}",
        "{{ 'x'.repeat(10**12) }}",
        "{{ 'x'.padStart(10**12) }}",
        "{{ 'x' | center(10**12) }}",
        "{{ 'x' | indent(10**12) }}",
        "{% set s = 'x' * 10**5 %}{{ s | replace('x', s) }}",
        "{% set s = 'x' * 10**5 %}{{ s | replace(r/x/g, s) }}",
        "{{ range(10**5) | join('x' * 10**5) }}",
        "{% set s = 'x' * 10**6 %}{% for i in range(40) %}{{ s }}{% endfor %}",
        "{% set l = ['x' * 10**4] %}{% for i in range(99) %}{% set l = [l, l] %}{% endfor %}{{ l }}",
    ] {
        assert!(failure(source, "{}").contains("over 32 MB"), "{source}");
    }
}

#[test]
fn endless_work_is_stopped() {
    for source in [
        "{{ range(10**12) | length }}",
        "{{ range(1 / 0) }}",
        "{% set s = 'x' %}{% for i in range(99) %}{% set s = s ~ s %}{% endfor %}",
        "{{ [1] | batch(10**12, 0) }}",
        "{{ [1] | slice(10**12) }}",
        "{% set l = range(9999) %}{% for a in l %}{% for b in l %}{% endfor %}{% endfor %}",
        "{% set l = [1] %}{% for i in range(99) %}{% set l = l + l %}{% endfor %}",
        "{% set s = 'x' * 10**7 %}{% for i in range(9999) %}{{ s.length }}{% endfor %}",
        "{% set s = 'x' * 10**7 %}{% set l = [] %}{% for i in range(99) %}{% do l.push(s ~ i) %}{% endfor %}",
    ] {
        assert!(failure(source, "{}").contains("over 5000000 steps"), "{source}");
    }
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let tag = |piece: &str, end: &str| format!("{{{{ {}{end} }}}}", piece.repeat(100_000));
    for (source, expected) in [
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".into(), "nested too deeply"),
        (
            "{% set l = 1 %}{% for i in range(9999) %}{% set l = [l] %}{% endfor %}".into(),
            "nested more than 128",
        ),
        (
            "{% set l = [] %}{% for i in range(9999) %}{% do l.push(l) %}{% endfor %}".into(),
            "nested more than 128",
        ),
        (tag("1+", "1"), "operators"),
        (tag("not ", "1"), "operators"),
        (tag("a.", "a"), "operators"),
        (tag("[1,", "1"), "brackets"),
        ("{% if a %}".repeat(100_000), "recursion"),
        (format!("{{% if a %}}{}{{% endif %}}", "{% elif a %}".repeat(100_000)), "branches"),
    ] {
        let message = failure(&source, "{}");
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn nesting_just_under_the_limits_renders() {
    assert_eq!(render(&format!("{{{{ {}1 }}}}", "1+".repeat(200)), "{}").unwrap(), "201");
    let branches = format!("{{% if a %}}{}{{% else %}}z{{% endif %}}", "{% elif a %}".repeat(200));
    assert_eq!(render(&branches, "{}").unwrap(), "z");
}

#[test]
fn large_data_is_within_the_limits() {
    let rows: Vec<_> = (0..50_000).map(|id| json!({ "id": id })).collect();
    let data = json!({ "rows": rows, "book": "x".repeat(20 << 20) }).to_string();
    let source = "{% for i in range(rows.length) %}{{ rows[i].id }}\n{% endfor %}{{ book | trim }}";
    assert_eq!(render(source, &data).unwrap().lines().count(), 50_001);
}

#[test]
fn a_variable_that_is_not_read_is_not_converted() {
    let data = format!(r#"{{"a": 1, "past_the_value_limit": [{}0]}}"#, "0,".repeat(1_000_000));
    assert_eq!(render("{{ a }}", &data).unwrap(), "1");
    assert!(failure("{{ past_the_value_limit }}", &data).contains("1,000,000 values"));
}

#[test]
fn children_share_one_allowance() {
    for (leaf, expected) in [("x", "steps"), ("{{ gone }}", "`gone` is undefined")] {
        let mut prompts = Map::new();
        for level in 0..30 {
            let name = if level == 0 { "root".into() } else { format!("p{level}") };
            let next = format!("p{}", level + 1);
            prompts.insert(name, json!({ "template": "x", "children": { "a": next, "b": next } }));
        }
        prompts.insert("p30".into(), json!({ "template": leaf }));
        let message = Library::new(prompts.into(), json!({})).failure();
        assert!(message.contains(expected) && message.len() < 200_000);
    }
}

#[test]
fn a_cancelled_run_does_not_render() {
    let library = Library::new(json!({ "root": { "template": "a" } }), json!({}));
    library.cancellation.cancel();
    assert_eq!(library.render(library.input()).unwrap_err().class, ErrorClass::Cancelled);
}

#[test]
fn damaged_templates_fail_or_render_but_never_panic() {
    let file: serde_json::Value = serde_json::from_str(include_str!("nunjucks.json")).unwrap();
    let data = raw(file["data"].clone());
    let pieces = [
        "{{", "}}", "{%", "%}", "{#", "(", ")", "[", "'", "\\", "é", "r/", "-", "|", ".", "0", "===", "~",
        " raw ",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut rendered = 0;
    for case in file["cases"].as_object().unwrap().values().flat_map(|group| group.as_array().unwrap()) {
        for _ in 0..100 {
            let mut source = case[0].as_str().unwrap().to_owned();
            let start = source.floor_char_boundary(random.usize(..source.len()));
            let end = source.floor_char_boundary(start + random.usize(..4));
            source.replace_range(start..end, random.choice(pieces).unwrap());
            rendered += usize::from(
                Standalone::compile(&source, Undefined::Lenient).and_then(|it| it.render(&data)).is_ok(),
            );
        }
    }
    assert!(rendered > 500);
}
