//! The variables that every template has: the time, the prompt, the user and the run.

use serde::{Deserialize, Serialize};

use super::template::{Outcome, Value};
use crate::calendar;
use crate::catalog::{Prompt, ResolvedSettings, ValidationBehavior};
use crate::chat::{Parameters, ResponseFormat};
use crate::host::{Cancellation, Clock};
use crate::json::Json;

/// On whose behalf a run is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields))]
pub struct User {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
}

#[derive(Clone, Copy)]
pub struct RenderInput<'a> {
    pub data: Option<&'a Json>,
    /// Wins over every other variable.
    pub template_data: Option<&'a Json>,
    pub system_prompt_override: Option<&'a str>,
    /// An object that extends and overrides the built-in placeholders.
    pub host_placeholders: Option<&'a Json>,
    pub user: Option<&'a User>,
    pub settings: &'a ResolvedSettings,
    pub parameters: &'a Parameters,
    pub model: Option<&'a str>,
    pub vendor: Option<&'a str>,
    pub configuration: Option<&'a str>,
    pub conversation_length: usize,
    pub now_ms: u64,
    pub clock: &'a dyn Clock,
    pub cancellation: &'a Cancellation,
}

/// The placeholder `name`, as `prompt` sees it. A child's describe the child.
pub fn placeholder(
    name: &str,
    prompt: &Prompt,
    is_child: bool,
    input: &RenderInput,
) -> Outcome<Option<Value>> {
    if let Some(part) = name.strip_prefix("_CURRENT_") {
        return Ok(time(part, input)?.map(|text| text.as_str().into()));
    }
    let own = &prompt.options;
    let (output_type, output_example, parameters) = if is_child {
        (own.settings.implied_output_type(), &own.settings.output_example, &own.parameters)
    } else {
        (input.settings.output_type, &input.settings.output_example, input.parameters)
    };
    let text = |text: Option<&str>| Value::from(text.unwrap_or_default());
    Ok(Some(match name {
        "_PROMPT_NAME" => prompt.name.as_str().into(),
        "_PROMPT_DESCRIPTION" => text(prompt.description.as_deref()),
        "_OUTPUT_EXAMPLE" => match output_example.as_ref().and_then(|example| example.document().ok()) {
            Some(example) => Value::from_json(example.root()),
            None => text(None),
        },
        "_EXPECTED_OUTPUT_TYPE" => output_type.as_str().into(),
        "_RESPONSE_FORMAT" => parameters.response_format.unwrap_or(ResponseFormat::Any).as_str().into(),
        "_USER_NAME" => text(input.user.and_then(|user| user.name.as_deref())),
        "_USER_EMAIL" => text(input.user.and_then(|user| user.email.as_deref())),
        "_USER_ID" => text(input.user.and_then(|user| user.id.as_deref())),
        "_ENVIRONMENT" | "_API_VERSION" => text(None),
        "_MODEL_ID" => text(input.model),
        "_VENDOR_ID" => text(input.vendor),
        "_CONFIGURATION_ID" => text(input.configuration),
        "_CONVERSATION_LENGTH" => input.conversation_length.into(),
        "_TEMPLATE_MESSAGE_ROLE" => {
            input.settings.template_role.before(input.conversation_length).as_str().into()
        }
        "_HAS_CONVERSATION_CONTEXT" => (input.conversation_length > 0).into(),
        "_IS_CHILD_PROMPT" => is_child.into(),
        "_VALIDATION_ENABLED" => (input.settings.validation() != ValidationBehavior::None).into(),
        _ => return Ok(None),
    }))
}

fn time(part: &str, input: &RenderInput) -> Outcome<Option<String>> {
    const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
    let timezone = input.settings.timezone.as_str();
    let (offset, abbreviation) = if timezone == "UTC" || part == "TIMESTAMP_UTC" {
        (0, "UTC".into())
    } else {
        let unknown =
            || format!("`timezone`: `{timezone}` is not a time zone's IANA name, such as `Europe/Paris`");
        input.clock.zone(timezone, input.now_ms).ok_or_else(unknown)?
    };
    let local = calendar::utc(input.now_ms).saturating_add(time::Duration::seconds(offset.into()));
    let date = calendar::date(local);
    let (hour, minute) = (local.hour(), local.minute());
    let clock = format!(
        "{}:{minute:02} {} {abbreviation}",
        (hour + 11) % 12 + 1,
        if hour < 12 { "AM" } else { "PM" }
    );
    Ok(match part {
        "DATE" => Some(date),
        "TIME" => Some(clock),
        "DATE_AND_TIME" => Some(format!("{date} {clock}")),
        "DAY_OF_WEEK" => {
            DAYS.get(local.weekday().number_days_from_monday() as usize).map(|day| (*day).into())
        }
        "TIMEZONE" => Some(timezone.into()),
        "TIMESTAMP_UTC" => {
            Some(format!("{date}T{hour:02}:{minute:02}:{:02}.{:03}Z", local.second(), input.now_ms % 1000))
        }
        _ => None,
    })
}
