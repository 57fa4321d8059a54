use fairlead::catalog::Undefined;
use fairlead::chat::ErrorClass;
use fairlead::prompt::{Standalone, Templates};
use serde_json::json;

use super::{Library, failure, render};

#[test]
fn an_undefined_variable_fails_with_its_name_place_and_a_suggestion() {
    let error = render("Hello\n\té {{ tiket }}!\r\nBye", r#"{"ticket": 1}"#).unwrap_err();
    assert_eq!((error.class, error.code.as_deref()), (ErrorClass::InvalidRequest, Some("template")));
    assert_eq!(
        error.message,
        "2:7: `tiket` is undefined; did you mean `ticket`? That is the name that the data holds, so one of the two is misspelled.\n   é {{ tiket }}!\n        ^"
    );
}

#[test]
fn an_undefined_value_cannot_reach_the_output_by_another_way() {
    for (source, name) in [
        ("{{ user.nme }}", "user.nme"),
        ("{{ user['a'].b }}", "user['a']"),
        ("{{ gone | upper }}", "gone"),
        ("{{ gone | dump }}", "gone"),
        ("{{ 'a' ~ gone }}", "gone"),
        ("{{ ('a' ~ gone) or 'b' }}", "gone"),
        ("{{ [gone] | join }}", "gone"),
        ("{{ {a: gone} }}", "gone"),
        ("{{ gone.trim() }}", "gone"),
        ("{{ 'a' | replace('a', gone) }}", "gone"),
        ("{{ a | default(gone) }}", "gone"),
        ("{{ [] | first }}", "[] | first"),
        ("{% set x = gone %}{{ x }}", "gone"),
        ("{% macro m(a) %}{{ a }}{% endmacro %}{{ m(gone) }}", "gone"),
    ] {
        let message = failure(source, r#"{"user": {}}"#);
        assert!(message.contains(&format!("`{name}` is undefined")), "{source}: {message}");
    }
}

#[test]
fn an_undefined_variable_may_be_tested() {
    let source = "{% if a %}x{% endif %}{% if a.b | length > 0 %}x{% endif %}{% for x in a %}x{% endfor %}\
        {{ a | default(1) }}{{ a.b or 2 }}{{ a if a else 3 }}{{ a is defined }}{{ a == 1 }}{{ 'x' if a }}";
    assert_eq!(render(source, "{}").unwrap(), "123falsefalse");
}

#[test]
fn lenient_prompts_print_an_undefined_variable_as_nothing() {
    let prompts = json!({ "root": { "template": "[{{ a }}{{ a.b | upper }}]", "undefined": "lenient" } });
    assert_eq!(Library::new(prompts, json!({})).text(), "[]");
}

#[test]
fn mistakes_are_named_when_a_template_compiles() {
    for (source, expected) in [
        ("a\n{{ x | uper }}", "2:8: there is no filter `uper`; did you mean `upper`?"),
        ("{% if no %}{{ x is defind }}{% endif %}", "there is no test `defind`; did you mean `defined`?"),
        ("{{ x | truncate(size=3) }}", "`truncate(length, killwords, end)`"),
        ("{{ x | upper(1) }}", "`upper()`"),
        ("a\nb {{ x y }}", "2:8: unexpected identifier"),
        ("{% for x in y %}", "end of input"),
        ("{{ x | replace(r/(/, '') }}", "invalid pattern"),
        ("{# open", "comment"),
    ] {
        let message = Standalone::compile(source, Undefined::Strict).err().expect(source).message.clone();
        assert!(message.contains(expected), "{source}: {message}");
    }
}

#[test]
fn a_long_line_is_cut_around_the_caret() {
    let source = format!("{}{{{{ gone }}}}{}", "é".repeat(1000), "b".repeat(1000));
    let message = failure(&source, "{}");
    let [head, line, caret] = message.lines().collect::<Vec<_>>().try_into().unwrap();
    assert!(head.starts_with("1:1004: "));
    assert_eq!(line.trim_start().chars().count(), 240);
    assert!(line.chars().skip(caret.len() - 1).collect::<String>().starts_with("gone"));
}

#[test]
fn errors_give_the_line_in_the_prompts_file() {
    let origin = json!({ "file": "prompts/root.md", "lines": { "template": 5 } });
    let catalog = Library::load(json!({ "root": { "template": "a\n{{ b | nope }}", "origin": origin } }));
    let error = Templates::compile(&catalog).err().unwrap().to_string();
    assert!(
        error.starts_with("prompts/root.md:6:8: prompts.root.template: there is no filter `nope`"),
        "{error}"
    );

    let library = Library::new(json!({ "root": { "template": "a\n{{ b }}", "origin": origin } }), json!({}));
    assert!(library.failure().starts_with("prompt `root`: prompts/root.md:6:4: `b` is undefined"));
}

#[test]
fn data_must_be_an_object() {
    assert!(failure("a", "[1]").contains("`data` must be an object"));
}
