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
        ("{% if a %}".repeat(100_000), "nest too deeply"),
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

fn around(open: &str, inner: &str, close: &str, times: usize) -> String {
    [&open.repeat(times), inner, &close.repeat(times)].concat()
}

/// Every kind of block, bracket and operator, with this many of each around one place.
fn nestings([blocks, branches, brackets, operators]: [usize; 4]) -> Vec<String> {
    let pattern = format!("r/{}/", around("(", "a", ")", 49));
    let chains =
        [("not ", ""), ("-", ""), ("1+", ""), ("", "|abs"), ("", ".a"), ("1 if a else ", ""), ("", "[0]")];
    let mut templates = Vec::new();
    for (open, close) in chains {
        let chain = around(open, &pattern, close, operators);
        for (open, close) in [("(", ")"), ("[", "]"), ("{a:", "} "), ("m(a=", ")")] {
            let (tag, branches) = (around(open, &chain, close, brackets), "{% elif a %}".repeat(branches));
            let choice = format!("{{% if a %}}{branches}{{% else %}}{{{{ {tag} }}}}{{% endif %}}");
            for block in ["if 1", "for i in l", "filter trim", "set s", "with a = 1"] {
                let end = format!("{{% end{} %}}", block.split(' ').next().unwrap());
                templates.push(around(&format!("{{% {block} %}}"), &choice, &end, blocks));
            }
        }
    }
    templates
}

/// WebAssembly has 1 MiB of stack, and the engine is some way into it when it renders.
#[test]
fn the_deepest_templates_fit_in_seven_eighths_of_the_stack() {
    let outcome = |source: &str| {
        let rendered =
            Standalone::compile(source, Undefined::Lenient).and_then(|it| it.render(&raw(json!({"l": [1]}))));
        rendered.err().map(|error| error.message.clone()).unwrap_or_default()
    };
    let run = move || {
        let is_refused = |source: &String| outcome(source).contains("nest too deeply");
        for fullest in
            [[68, 0, 0, 0], [1, 200, 0, 0], [23, 0, 0, 199], [0, 71, 0, 199], [13, 0, 31, 0], [0, 0, 31, 59]]
        {
            assert!(!nestings(fullest).iter().any(is_refused), "{fullest:?}");
        }
        assert!(nestings([30, 100, 16, 100]).iter().all(is_refused));
        let deep = "{% set l = 1 %}{% for i in range(127) %}{% set l = [l] %}{% endfor %}";
        for again in ["m()", "[m()]", "{a: m()}", "1 | default(m())", "'a'.concat(m())", "m(a=m())"] {
            let body = format!(
                "{{% for i in [1] %}}{{{{ l | dump }}}}{{{{ l == l }}}}{{{{ {again} }}}}{{% endfor %}}"
            );
            let message = outcome(&format!("{deep}{{% macro m(a) %}}{body}{{% endmacro %}}{{{{ m() }}}}"));
            assert!(message.contains("nested too deeply"), "{message}");
        }
    };
    std::thread::Builder::new().stack_size(896 << 10).spawn(run).unwrap().join().unwrap();
}
