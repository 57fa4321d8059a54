use fairlead::output::Schema;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::partials::edits;
use super::*;

const TOKENS: &[&str] = &[
    "a",
    "word",
    " ",
    "5",
    "é",
    "😀",
    "\"",
    "'",
    "\\",
    "\n",
    "\t",
    "\u{1}",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "//",
    "/*",
    "*/",
    "```",
    "```json\n",
    "True",
    "null",
    "\\u",
    "d83d",
    "-",
    ".",
    "e",
    "(",
    ")",
    "?",
    "|",
    "^",
];
const PROSE: &[&str] =
    &["it", " ", ", ", ". ", ": ", "5", "\"so\"", " \"a b\" ", "\"x,\"", "\"", "]", "}", "é"];

fn text(tokens: &'static [&'static str], longest: usize) -> impl Strategy<Value = String> {
    vec(select(tokens), 0..longest).prop_map(|tokens| tokens.concat())
}

fn objects(tokens: &'static [&'static str]) -> impl Strategy<Value = Value> {
    let object = |inner: BoxedStrategy<Value>| {
        vec((select(&["a", "b", "key", "é", "x y"][..]), inner), 1..4).prop_map(Value::from_iter)
    };
    let leaf = prop_oneof![
        1 => select(vec![json!(null), json!(true), json!(false), json!(-0.5), json!({})]),
        1 => any::<i64>().prop_map(Value::from),
        3 => text(tokens, 6).prop_map(Value::from),
    ];
    let value = leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Damage {
    Json5,
    Python,
    ControlCharacters,
    Quotes,
}

fn damaged(value: &Value, damage: Damage) -> String {
    let string = |text: &str| {
        let letters = text.chars().map(|letter| match (damage, letter) {
            (Damage::Json5 | Damage::Python, '\'') => "\\'".into(),
            (Damage::Json5 | Damage::Python | Damage::Quotes, '"') => "\"".into(),
            (Damage::ControlCharacters, '\0'..' ') => letter.into(),
            _ => json!(letter).to_string().strip_prefix('"').unwrap().strip_suffix('"').unwrap().to_owned(),
        });
        let quote = if matches!(damage, Damage::Json5 | Damage::Python) { '\'' } else { '"' };
        format!("{quote}{}{quote}", letters.collect::<String>())
    };
    let list = |parts: Vec<String>| match damage {
        Damage::Json5 => parts.iter().map(|part| format!("{part} /* \" */, // }}\n")).collect(),
        _ => parts.join(", "),
    };
    let member = |(key, value): (&String, &Value)| {
        let is_bare = damage == Damage::Json5 && !key.contains(' ');
        format!("{}: {}", if is_bare { key.clone() } else { string(key) }, damaged(value, damage))
    };
    match (value, damage) {
        (Value::String(text), _) => string(text),
        (Value::Array(items), _) => format!("[{}]", list(items.iter().map(|x| damaged(x, damage)).collect())),
        (Value::Object(members), _) => format!("{{{}}}", list(members.iter().map(member).collect())),
        (Value::Null, Damage::Python) => "None".into(),
        (Value::Bool(flag), Damage::Python) => if *flag { "True" } else { "False" }.into(),
        _ => value.to_string(),
    }
}

fn read(text: &str) -> Option<Value> {
    value(OBJECT, text).map(|json| serde_json::from_str(&json).unwrap())
}

fn wrappers() -> impl Strategy<Value = (&'static str, &'static str)> {
    select(&[("", ""), ("```json\n", "\n```"), ("Sure:\n```\n", ""), ("Here: ", " Done.")][..])
}

fn rebuild(batches: &[String]) -> Value {
    let (mut root, mut open, mut last) = (Value::Null, Vec::<String>::new(), String::new());
    for edit in batches.iter().flat_map(|batch| serde_json::from_str::<Vec<Value>>(batch).unwrap()) {
        match (edit.as_array().map(Vec::as_slice), edit.as_str()) {
            (Some([value]), _) => (root, open) = (value.clone(), vec![String::new()]),
            (Some([key, value]), _) => {
                let parent = open.last().unwrap();
                last = format!("{parent}/{}", key.to_string().trim_matches('"'));
                match root.pointer_mut(parent).unwrap() {
                    Value::Array(items) => items.insert(key.as_u64().unwrap() as usize, value.clone()),
                    object => object[key.as_str().unwrap()] = value.clone(),
                }
                open.extend((value.is_array() || value.is_object()).then(|| last.clone()));
            }
            (_, Some(more)) => {
                let string = root.pointer_mut(&last).unwrap();
                *string = json!(string.as_str().unwrap().to_owned() + more);
            }
            _ => drop(open.pop().unwrap()),
        }
    }
    assert_eq!(open, [""; 0]);
    root
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Default::default() })]

    #[test]
    fn valid_json_passes_unchanged(value in objects(TOKENS), (before, after) in wrappers(), pretty: bool) {
        let json = if pretty { format!("{value:#}") } else { value.to_string() };
        let parsed = parse(OBJECT, &format!("{before}{json}{after}")).unwrap();
        prop_assert_eq!((parsed.value.raw(), parsed.repairs), (json.as_str(), vec![]));
    }

    #[test]
    fn other_notations_are_read_back_exactly(
        value in objects(TOKENS),
        damage in select(&[Damage::Json5, Damage::Python, Damage::ControlCharacters][..]),
        (before, after) in wrappers(),
    ) {
        let text = format!("{before}{}{after}", damaged(&value, damage));
        prop_assert_eq!(read(&text), Some(value), "{}", text);
    }

    #[test]
    fn a_final_brace_is_added_or_removed(value in objects(TOKENS)) {
        let json = value.to_string();
        prop_assert_eq!(read(&json[..json.len() - 1]), Some(value.clone()));
        prop_assert_eq!(read(&format!("{json}}}")), Some(value));
    }

    #[test]
    fn stray_quotes_give_the_original_or_nothing(value in objects(PROSE)) {
        let text = damaged(&value, Damage::Quotes);
        // Damage that leaves valid JSON cannot be seen.
        prop_assume!(Json::parse(&text).is_err() || !value.to_string().contains("\\\""));
        prop_assert!(read(&text).is_none_or(|found| found == value), "{} gave {:?}", text, read(&text));
    }

    #[test]
    fn a_lost_comma_or_quote_is_not_mistaken_for_stray_quotes(value in objects(&["a", "5", " ", "."]), at: usize) {
        let mut text = damaged(&value, Damage::Quotes);
        let places: Vec<_> = text.match_indices([',', '"']).map(|(at, _)| at).collect();
        text.remove(places[at % places.len()]);
        prop_assert_eq!(read(&text), None, "{}", text);
    }

    #[test]
    fn edits_rebuild_the_value_wherever_the_text_is_split(
        value in objects(TOKENS),
        (before, after) in wrappers(),
        cuts in vec(any::<bool>(), 1..12),
    ) {
        let text = format!("{before}{value:#}{after}").replace('😀', "\\ud83d\\ude00");
        let mut cuts = cuts.iter().cycle();
        prop_assert_eq!(rebuild(&edits(text.split_inclusive(|_| *cuts.next().unwrap()))), value);
    }

    #[test]
    fn any_text_gives_valid_json_or_a_failure(text in text(TOKENS, 24)) {
        let cleaning = r#"{"outputExample":{"a?":[{"b*":1}]},"cleanValidationSyntax":true}"#;
        for settings in [cleaning, r#"{"outputType":"date"}"#, r#"{"outputSchema":{"type":["string","array"]}}"#] {
            prop_assert!(value(settings, &text).is_none_or(|json| Json::parse(json).is_ok()));
        }
        for batch in edits(text.split_inclusive(|_| true)) {
            prop_assert!(Json::parse(batch).is_ok());
        }
        let schema = Json::from_serialize(&json!({ "pattern": text }));
        prop_assert!(Schema::compile(&schema).err().is_none_or(|problem| problem.place() == "pattern"));
    }
}
