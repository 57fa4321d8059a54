use fairlead::prompt::{RenderInput, User};
use serde_json::{Value, json};

use super::{Library, NOW_MS, raw};

const TIME: &str = "CURRENT_DATE CURRENT_TIME CURRENT_DATE_AND_TIME CURRENT_DAY_OF_WEEK CURRENT_TIMEZONE CURRENT_TIMESTAMP_UTC";
const PROMPT: &str = "PROMPT_NAME PROMPT_DESCRIPTION OUTPUT_EXAMPLE EXPECTED_OUTPUT_TYPE RESPONSE_FORMAT TEMPLATE_MESSAGE_ROLE VALIDATION_ENABLED IS_CHILD_PROMPT";
const REQUEST: &str = "USER_ID USER_NAME USER_EMAIL ENVIRONMENT API_VERSION MODEL_ID VENDOR_ID CONFIGURATION_ID CONVERSATION_LENGTH HAS_CONVERSATION_CONTEXT";

fn printing(names: &str, mut prompt: Value) -> Library {
    prompt["template"] =
        names.split(' ').map(|name| format!("{{{{ _{name} }}}}")).collect::<Vec<_>>().join("|").into();
    Library::new(json!({ "root": prompt }), json!({}))
}

#[test]
fn time_is_the_requests_moment_in_utc_by_default() {
    let expected = "2027-01-02|6:05 AM UTC|2027-01-02 6:05 AM UTC|Saturday|UTC|2027-01-02T06:05:09.042Z";
    assert_eq!(printing(TIME, json!({})).text(), expected);
}

#[test]
fn time_follows_the_timezone() {
    let expected =
        "2027-01-01|10:05 PM PST|2027-01-01 10:05 PM PST|Friday|America/Los_Angeles|2027-01-02T06:05:09.042Z";
    assert_eq!(printing(TIME, json!({ "timezone": "America/Los_Angeles" })).text(), expected);
    assert!(
        printing(TIME, json!({ "timezone": "Mars/Base" }))
            .failure()
            .contains("`Mars/Base` is not a time zone")
    );
}

#[test]
fn noon_and_midnight_are_twelve() {
    let library = printing("CURRENT_TIME", json!({}));
    let at = |now_ms| library.text_with(RenderInput { now_ms, ..library.input() });
    assert_eq!([at(NOW_MS - 6 * 3_600_000), at(NOW_MS + 6 * 3_600_000)], ["12:05 AM UTC", "12:05 PM UTC"]);
}

#[test]
fn a_prompt_describes_itself() {
    assert_eq!(printing(PROMPT, json!({})).text(), "root|||string|any|user|true|false");
    let prompt = json!({ "description": "d", "outputExample": { "a": 1 }, "responseFormat": "json", "templateRole": "user", "skipValidation": true });
    assert_eq!(printing(PROMPT, prompt).text(), r#"root|d|{"a":1}|object|json|user|false|false"#);
}

#[test]
fn the_request_is_described_and_unknown_values_are_empty() {
    let library = printing(REQUEST, json!({}));
    assert_eq!(library.text(), "||||||||0|false");
    let user = User { id: Some("i".into()), name: Some("n".into()), email: Some("e".into()) };
    let host = raw(json!({ "_ENVIRONMENT": "test", "_API_VERSION": 2 }));
    let input = RenderInput {
        user: Some(&user),
        host_placeholders: Some(&host),
        model: Some("m"),
        vendor: Some("v"),
        configuration: Some("c"),
        conversation_length: 3,
        ..library.input()
    };
    assert_eq!(library.text_with(input), "i|n|e|test|2|m|v|c|3|true");
}

#[test]
fn a_misspelled_placeholder_is_undefined() {
    assert!(printing("CURRENT_DAY", json!({})).failure().contains("`_CURRENT_DAY` is undefined"));
}
