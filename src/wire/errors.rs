//! Reading and classifying providers' errors, in any protocol's shape.

mod cloudflare;

use std::time::UNIX_EPOCH;

use crate::calendar::DAY_MS;
use crate::chat::{Error, ErrorClass, Protocol};
use crate::json::{Document, Kind, Node};
use crate::limits;

const LONGEST_CODE: usize = 200;

const CONTEXT_CODES: &[&str] = &["context_length_exceeded", "exceed_context_size_error"];
const CONTEXT_PHRASES: &[&str] = &[
    "context length",
    "prompt is too long",
    "input is too long",
    "exceeds the context window",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    "maximum prompt length",
];
const CREDIT_CODES: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
];
const CREDIT_PHRASES: &[&str] =
    &["credit balance", "billing", "payment", "quota exceeded", "specified api usage limits"];
/// Errors that are a safety system's verdict, and the refusal category of each.
const REFUSAL_CODES: &[(&str, &str)] = &[
    ("content_filter", "content_filter"),
    ("ResponsibleAIPolicyViolation", "content_filter"),
    ("cyber_policy", "cyber"),
    ("bio_policy", "bio"),
    ("misalignment_policy_violation", "misalignment"),
];
/// Models that are unknown or retired, with a status other than 404.
const MODEL_CODES: &[&str] = &["model_decommissioned", "model_not_found", "invalid_model"];
const MODEL_PHRASES: &[&str] = &["not found", "does not exist", "not available", "identifier is invalid"];
const SCHEMA_PHRASES: &[&str] = &["invalid schema", "invalid json schema", "format.schema", "input_schema"];
/// Keys that are rejected with a status other than 401.
const KEY_CODES: &[&str] =
    &["invalid_api_key", "UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException"];
const KEY_PHRASES: &[&str] =
    &["invalid api key", "unauthorized", "api key not valid", "api key expired", "incorrect api key"];

/// Anthropic's error types and their statuses.
const ERROR_TYPES: &[(&str, u16)] = &[
    ("invalid_request_error", 400),
    ("authentication_error", 401),
    ("billing_error", 402),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("request_too_large", 413),
    ("rate_limit_error", 429),
    ("api_error", 500),
    ("timeout_error", 504),
    ("overloaded_error", 529),
];
/// The statuses that other codes stand for when they arrive inside a 200 reply.
const IMPLIED_STATUSES: &[(&str, u16)] = &[
    ("rate_limit_exceeded", 429),
    ("slow_down", 429),
    ("server_error", 500),
    ("server_is_overloaded", 503),
    ("validationException", 400),
    ("throttlingException", 429),
    ("internalServerException", 500),
    ("modelStreamErrorException", 502),
    ("serviceUnavailableException", 503),
];

pub fn classify(status: Option<u16>, code: Option<&str>, message: &str) -> ErrorClass {
    let message = message.to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let coded = |codes: &[&str]| code.is_some_and(|code| is_among(code, codes));
    match status.or_else(|| status_of(code?)).unwrap_or_default() {
        _ if code.and_then(refusal_category).is_some() => ErrorClass::Refusal,
        // Such a message quotes the schema, whose keys may be any of the words below.
        400 | 422 if says(SCHEMA_PHRASES) => ErrorClass::VendorValidation,
        _ if coded(CONTEXT_CODES) || says(CONTEXT_PHRASES) => ErrorClass::ContextLength,
        status if status == 402 || coded(CREDIT_CODES) => ErrorClass::NoCredit,
        400 | 403 if says(CREDIT_PHRASES) => ErrorClass::NoCredit,
        status if status == 429 || says(&["rate limit", "too many requests"]) => ErrorClass::RateLimit,
        status if status == 401 || coded(KEY_CODES) || says(KEY_PHRASES) => ErrorClass::Authentication,
        404 => ErrorClass::Model,
        _ if coded(MODEL_CODES) || (says(&["model"]) && says(MODEL_PHRASES)) => ErrorClass::Model,
        403 | 503 | 529 => ErrorClass::Unavailable,
        500..=599 => ErrorClass::Server,
        400 | 422 if says(&["required", "validation", "schema", "missing", "must be"]) => {
            ErrorClass::VendorValidation
        }
        400 | 422 => ErrorClass::InvalidRequest,
        _ => ErrorClass::Unknown,
    }
}

/// Reads a reply whose status is not a success. The message may still hold a key that the provider echoed.
pub fn read_error(status: u16, header: &dyn Fn(&str) -> Option<String>, body: &[u8], now_ms: u64) -> Error {
    let mut error = cloudflare::read_error(status, body).unwrap_or_else(|| {
        // A body that is not JSON leaves only the status to go by.
        let document = Document::from_bytes(body.to_vec()).unwrap_or_default();
        let aws_code = header("x-amzn-errortype");
        describe(document.root(), Some(status), aws_code.as_deref().and_then(|code| code.split(':').next()))
    });
    error.retry_after_ms = retry_after(header, now_ms).or(error.retry_after_ms);
    if let Some(word) = header("x-should-retry") {
        error.should_retry = word.trim().parse().ok();
    }
    error
}

/// The error that a 200 body or a stream event holds, if any. `certain` says that it is one.
pub fn error_within(body: Node, certain: bool) -> Option<Error> {
    let is_error = certain
        || body.members().any(|(key, value)| match value.kind() {
            Kind::Object => key.is("error") && value.members().next().is_some(),
            Kind::String if key.is("error") => !value.is(""),
            Kind::String => value.is("error") && (key.is("type") || key.is("object")),
            _ => false,
        });
    is_error.then(|| describe(body, None, None))
}

/// The provider sent something that is not its protocol. `what` completes "the provider sent".
pub fn malformed(what: &str) -> Error {
    Error::new(ErrorClass::Server, format!("the provider sent {what}")).with_code("malformed_reply")
}

pub const MALFORMED_EVENT: &str = "malformed_event";

pub fn malformed_event(why: &str) -> Error {
    malformed(&format!("a malformed stream event ({why})")).with_code(MALFORMED_EVENT)
}

/// Bounds what a decoder gathers for one block before it can pass the block on.
pub fn check_held(bytes: usize) -> Result<(), Error> {
    if bytes > limits::EVENT_BYTES { Err(malformed_event("a block is larger than 16 MiB")) } else { Ok(()) }
}

pub fn check_call_count(calls: usize) -> Result<(), Error> {
    if calls > limits::TOOL_CALLS {
        return Err(malformed(&format!("more than {} tool calls", limits::TOOL_CALLS)));
    }
    Ok(())
}

/// The model ended without a usable answer. Not of class `server`: what one prompt provokes must not open
/// the circuit for everyone.
pub fn unfinished(code: &str) -> Error {
    Error::new(ErrorClass::Unknown, format!("the model could not finish: {code}")).with_code(code)
}

pub fn cut_stream() -> Error {
    Error::new(ErrorClass::Network, "the provider's stream ended before its answer did")
        .with_code("stream_cut")
}

/// The request needs something that `protocol` lacks, and would be answered differently without it.
/// Another vendor may have it, so the run fails over.
pub fn uncarried(what: &str, protocol: Protocol) -> Error {
    let message =
        format!("{what} cannot be sent over the {protocol} protocol; remove it, or use another model");
    Error::new(ErrorClass::VendorValidation, message).with_code("unsupported_by_protocol")
}

/// Anthropic's error type for a status. OpenAI's clients take the same words.
pub fn error_type(status: u16) -> &'static str {
    let listed = ERROR_TYPES.iter().find(|(_, known)| *known == status);
    listed.map_or(if status < 500 { "invalid_request_error" } else { "api_error" }, |(name, _)| name)
}

/// The status that an error would have had, had the stream not already begun.
pub fn stream_status(error: &Error) -> u16 {
    match error.class {
        ErrorClass::RateLimit => 429,
        ErrorClass::Unavailable => 529,
        _ if error.bound.is_some() => 504,
        _ => 502,
    }
}

fn is_among(code: &str, codes: &[&str]) -> bool {
    codes.iter().any(|known| known.eq_ignore_ascii_case(code))
}

fn refusal_category(code: &str) -> Option<&'static str> {
    REFUSAL_CODES.iter().find(|(known, _)| known.eq_ignore_ascii_case(code)).map(|(_, category)| *category)
}

fn status_of(code: &str) -> Option<u16> {
    ERROR_TYPES
        .iter()
        .chain(IMPLIED_STATUSES)
        .find(|(known, _)| known.eq_ignore_ascii_case(code))
        .map(|(_, status)| *status)
}

fn describe(body: Node, status: Option<u16>, given_code: Option<&str>) -> Error {
    let body = body.at(0).or(body);
    let error = body.get("error").or(body.get("errors").at(0)).or(body);
    let fields = if error.kind() == Kind::Object { error } else { body };
    let detail = fields.get("message").get("detail").or(fields.get("detail"));
    let texts = [error, fields.get("message"), fields.get("Message"), detail];
    let mut texts = texts.into_iter().filter_map(Node::as_string).chain([validation_message(detail)]);
    let message = texts.find(|text| !text.trim().is_empty());

    let named = [
        fields.get("details").get("error_code"),
        fields.get("code"),
        fields.get("type"),
        fields.get("status"),
        fields.get("innererror").get("code"),
    ];
    let codes = named.into_iter().filter_map(Node::as_string).chain(given_code.map(str::to_owned));
    let codes: Vec<_> =
        codes.filter(|code| code != "error" && (1..=LONGEST_CODE).contains(&code.len())).collect();
    let decisive = codes.iter().find(|code| {
        is_among(code, CONTEXT_CODES) || is_among(code, CREDIT_CODES) || refusal_category(code).is_some()
    });
    let code = decisive.or(codes.first()).cloned();

    let numbered = named.into_iter().filter_map(|code| code.raw().trim_matches('"').parse().ok());
    let implied = numbered.chain(codes.iter().filter_map(|code| status_of(code)));
    let status = status.or_else(|| implied.into_iter().find(|status| (400..600).contains(status)));
    let message = message.unwrap_or_else(|| match (status, &code) {
        (Some(status), _) => format!("HTTP {status}"),
        (None, code) => {
            format!("the provider reported an error: {}", code.as_deref().unwrap_or("no details"))
        }
    });
    let mut described = Error::new(classify(status, code.as_deref(), &message), message);
    described.status = status;
    // A refusal's code is its category.
    described.code = code.as_deref().and_then(refusal_category).map(str::to_owned).or(code);
    described.parameter =
        fields.get("param").as_string().filter(|name| (1..=LONGEST_CODE).contains(&name.len()));
    described.retry_after_ms = delay_within(fields);
    described
}

/// Servers built on Pydantic list each fault with its place, and only the place names the field.
fn validation_message(faults: Node) -> String {
    const MOST_FAULTS: usize = 8;
    let describe = |fault: Node| {
        let message = fault.get("msg").as_string()?;
        let steps = fault.get("loc").items().filter(|step| !step.is("body"));
        let place: Vec<_> = steps.map(|step| step.raw().trim_matches('"')).collect();
        Some(if place.is_empty() { message } else { format!("{}: {message}", place.join(".")) })
    };
    faults.items().take(MOST_FAULTS).filter_map(describe).collect::<Vec<_>>().join("; ")
}

fn retry_after(header: &dyn Fn(&str) -> Option<String>, now_ms: u64) -> Option<u64> {
    header("retry-after-ms").and_then(|ms| milliseconds(&ms, 1.0)).or_else(|| {
        let value = header("retry-after")?;
        milliseconds(&value, 1000.0).or_else(|| {
            let date = httpdate::parse_http_date(value.trim()).ok()?.duration_since(UNIX_EPOCH).ok()?;
            u64::try_from(date.as_millis()).ok()?.checked_sub(now_ms)
        })
    })
}

fn delay_within(error: Node) -> Option<u64> {
    let details = error.get("details").items();
    let mut quotas = details.clone().flat_map(|detail| detail.get("violations").items());
    // Google suggests a delay of seconds even when the day's quota is spent.
    if quotas.any(|quota| quota.get("quotaId").raw().contains("PerDay")) {
        return Some(DAY_MS);
    }
    let mut delays = details.map(|detail| detail.get("retryDelay")).chain([error.get("retry_after")]);
    delays.find_map(|delay| milliseconds(delay.raw().trim_matches(['"', 's']), 1000.0))
}

fn milliseconds(number: &str, unit_ms: f64) -> Option<u64> {
    let number: f64 = number.trim().parse().ok()?;
    (number.is_finite() && number >= 0.0).then(|| (number * unit_ms).ceil() as u64)
}
