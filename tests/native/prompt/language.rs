use fairlead::catalog::Undefined;
use fairlead::prompt::Standalone;
use serde_json::Value;

use super::{raw, render};

#[test]
fn templates_render_as_in_nunjucks() {
    let file: Value = serde_json::from_str(include_str!("nunjucks.json")).unwrap();
    let data = raw(file["data"].clone());
    let cases: Vec<_> =
        file["cases"].as_object().unwrap().values().flat_map(|group| group.as_array().unwrap()).collect();
    let differences: Vec<_> = cases
        .iter()
        .filter_map(|case| {
            let (source, expected) = (case[0].as_str().unwrap(), case[1].as_str().unwrap());
            let ours =
                Standalone::compile(source, Undefined::Lenient).and_then(|template| template.render(&data));
            (ours.as_deref() != Ok(expected))
                .then(|| format!("{source}\n  ours: {ours:?}\n  theirs: {expected:?}"))
        })
        .collect();
    assert!(cases.len() > 70 && differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn lists_and_objects_print_as_json_in_the_order_written() {
    let data = r#"{"o": {"z": [1, "é\n"], "2": null, "a": {}}}"#;
    assert_eq!(
        render("{{ o }} {{ o.z }} {{ 'x' ~ o.a }}", data).unwrap(),
        r#"{"z":[1,"é\n"],"2":null,"a":{}} [1,"é\n"] x{}"#
    );
}

#[test]
fn numbers_keep_their_digits() {
    let data =
        r#"{"id": 12345678901234567891, "near": 12345678901234567892, "p": 1.10, "all": [1e3, -0.50]}"#;
    let source = "{{ id }} {{ p }} {{ all | dump }} {{ id | int }} {{ id == near }} {{ id == 12345678901234567891 }} {{ p * 10 }}";
    assert_eq!(
        render(source, data).unwrap(),
        "12345678901234567891 1.10 [1e3,-0.50] 12345678901234567891 false true 11"
    );
}

#[test]
fn data_is_never_read_as_a_template() {
    let data = r#"{"src": "n=${#list} {{secret}} {% if", "secret": "plum"}"#;
    assert_eq!(render("Review: {{src}}", data).unwrap(), "Review: n=${#list} {{secret}} {% if");
}

#[test]
fn what_jinja_users_write_works_too() {
    let data = r#"{"xs": [3, 1, 3, 2], "o": {"a": 1}, "ps": [{"n": "a", "k": 1}, {"n": "b", "k": 2}], "j": "{\"a\": [7]}"}"#;
    for (source, expected) in [
        (
            "{{ xs[1:] }} {{ xs[-1] }} {{ 'héllo'[:2] }} {{ '-' * 3 }} {{ xs + [9] }}",
            "[1,3,2] 2 hé --- [3,1,3,2,9]",
        ),
        (
            "{{ xs | unique }} {{ xs | min }} {{ xs | max }} {{ o | tojson }} {{ (j | load).a[0] }}",
            r#"[3,1,2] 1 3 {"a":1} 7"#,
        ),
        (
            "{{ ps | map(attribute='n') | map('upper') }} {{ ps | selectattr('k', 'gt', 1) | length }}",
            r#"["A","B"] 1"#,
        ),
        (
            "{{ o.items() }} {{ o.keys() }} {{ o.values() }} {{ o.get('b', 5) }} {{ ' a b '.split() }}",
            r#"[["a",1]] ["a"] [1] 5 ["a","b"]"#,
        ),
        (
            "{% for x in xs if x > 1 %}{{ x }}/{{ loop.length }} {% endfor %}{% for k in o %}{{ k }}{% endfor %}",
            "3/3 3/3 2/3 a",
        ),
        (
            "{% for x in xs %}{% if x == 1 %}{% continue %}{% elif x == 2 %}{% break %}{% endif %}{{ x }}{% endfor %}",
            "33",
        ),
        ("{% with o = 5 %}{{ o }}{% endwith %}{{ o.a }}{% set l = [] %}{% do l.append(1) %}{{ l }}", "51[1]"),
    ] {
        assert_eq!(render(source, data).unwrap(), expected, "{source}");
    }
}

#[test]
fn long_text_is_dumped_whole() {
    let text = "é\"\n🙂".repeat(30_000);
    let data = serde_json::json!({ "text": text }).to_string();
    assert_eq!(render("{{ text | dump }}", &data).unwrap(), serde_json::to_string(&text).unwrap());
}

#[test]
fn variables_are_those_read_and_not_set() {
    let source = "{% set a = b %}{{ a }}{% for x in xs %}{{ x.y }}{{ loop.index }}{% endfor %}{{ x }}{{ range(n) }}{{ null }}{{ b }}";
    assert_eq!(Standalone::compile(source, Undefined::Strict).unwrap().variables(), ["b", "xs", "x", "n"]);
}
