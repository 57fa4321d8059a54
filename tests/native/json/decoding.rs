use fairlead::catalog::{Client, ProviderSettings, ThinkingMode};
use fairlead::chat::Role;
use fairlead::json::{Document, Fields, Json, decode_str, suggestion};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outer {
    max_items: Option<u8>,
    items: Option<Vec<Inner>>,
    extra: Option<Json>,
}

#[derive(Debug, Deserialize)]
struct Inner {
    role: Role,
}

#[test]
fn values_decode_and_raw_json_keeps_its_digits() {
    let outer: Outer =
        decode_str(r#"{"maxItems": 2.0, "items": [{"role": "user"}], "extra": [1.10]}"#).unwrap();
    assert_eq!((outer.max_items, outer.items.unwrap()[0].role), (Some(2), Role::User));
    assert_eq!(outer.extra.unwrap().raw(), "[1.10]");
}

#[test]
fn a_problem_names_its_place_and_cause_and_never_a_text_value() {
    for (text, expected) in [
        (r#"{"max_items": 1}"#, "max_items: unknown key `max_items`; did you mean `maxItems`?"),
        (r#"{"maxItems": "sk-secret"}"#, "maxItems: expected a whole number, zero or more, found text"),
        (r#"{"maxItems": -1}"#, "maxItems: expected a whole number, zero or more, found -1"),
        (r#"{"maxItems": 300}"#, "maxItems: invalid value: integer `300`, expected u8"),
        (r#"{"items": {}}"#, "items: expected a list, found an object"),
        (r#"{"items": [{"role": "user"}, {}]}"#, "items[1]: `role` is required"),
        (
            r#"{"items": [{"role": "usr"}]}"#,
            "items[0].role: `usr` is not one of system, user, assistant, tool; did you mean `user`?",
        ),
        (r#"{"maxItems": 1, "maxItems": 2}"#, "duplicate field `maxItems`"),
        ("{", "invalid JSON: expected a key in double quotes at line 1, column 2"),
    ] {
        assert_eq!(decode_str::<Outer>(text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_declared_struct_needs_its_required_keys_and_takes_each_once() {
    let read = |text| decode_str::<Client>(text).map_err(|problem| problem.to_string());
    let client = read(r#"{"requestsPerMinute": 5, "budget": null, "keyEnv": "K"}"#).unwrap();
    assert_eq!((&*client.key_env, client.requests_per_minute, client.budget), ("K", Some(5), None));
    for (text, expected) in [
        (r#"{"budget": "b"}"#, "`keyEnv` is required"),
        (r#"{"keyEnv": null}"#, "keyEnv: expected text, found null"),
        (r#"{"keyEnv": "K", "budget": null, "budget": "b"}"#, "duplicate field `budget`"),
        (r#"{"key_env": "K"}"#, "key_env: unknown key `key_env`; did you mean `keyEnv`?"),
    ] {
        assert_eq!(read(text).unwrap_err(), expected);
    }
}

#[test]
fn a_nullable_key_tells_null_from_absence() {
    let mode = |text| decode_str::<ProviderSettings>(text).unwrap().thinking_mode;
    assert_eq!(
        ["{}", r#"{"thinkingMode": null}"#, r#"{"thinkingMode": "on"}"#].map(mode),
        [None, Some(None), Some(Some(ThinkingMode::On))]
    );
}

#[test]
fn several_types_share_an_object_and_what_is_left_is_refused() {
    let document = Document::parse(r#"{"role": "tool", "maxItems": 1, "colour": 2, "color": 3}"#).unwrap();
    let mut fields = Fields::new(document.root()).unwrap();
    assert_eq!(fields.take::<Inner>().unwrap().role, Role::Tool);
    assert_eq!(fields.take::<Outer>().unwrap().max_items, Some(1));
    assert_eq!(fields.nodes(&["color"])[0].raw(), "3");
    assert_eq!(
        fields.finish().unwrap_err().to_string(),
        "colour: unknown key `colour`; did you mean `color`?"
    );
}

#[test]
fn only_a_near_name_is_suggested() {
    let hint = |given| suggestion(given, ["timeoutMs", "temperature"]);
    assert_eq!(
        [hint("timeout"), hint("TEMPRATURE"), hint("zebra")],
        ["; did you mean `timeoutMs`?", "; did you mean `temperature`?", ""]
    );
}

#[test]
fn another_tools_name_leads_to_ours_only_where_ours_is_known() {
    let known = ["maxTokens", "requestsPerMinute"];
    assert_eq!(suggestion("maxOutputTokens", known), "; did you mean `maxTokens`?");
    assert_eq!(suggestion("rpm_limit", known), "; did you mean `requestsPerMinute`?");
    assert_eq!(suggestion("providerOptions", known), "");
}
