//! Turns a reply into a typed value, or into a reason to ask again.

use std::rc::Rc;

use super::follow_up;
use crate::catalog::{JsonRepair, OutputType, ValidationBehavior};
use crate::chat::{Error, ErrorClass, Message, Role};
use crate::engine::run::Run;
use crate::engine::{ProgressStep, Request};
use crate::json::{Document, Json, Writer};
use crate::output::{Parsed, Repair, Violation};
use crate::record::{RunType, ValidationAttempt};
use crate::select::backoff_ms;
use crate::wire::ChatInput;

const REPAIR_TEMPLATE: &str = "The text below was meant to be JSON, but it does not parse: {{ error }}

Reply with the corrected JSON and nothing else. Mend only the syntax: keep every key and value as it is, \
and add none. If the text is not JSON at all, reply {\"error\":\"not_json\"}.

{{ text }}";

pub(super) enum Verdict {
    /// `was_changed`: the value is not the reply's text as it stood.
    Accept {
        was_changed: bool,
    },
    AskAgain,
}

pub(super) async fn check(run: &mut Run, may_ask_again: bool) -> Result<Verdict, Error> {
    let contract = run.plan.contract.clone();
    let is_text = contract.output_type() == OutputType::String;
    let has_calls = !run.result.tool_calls.is_empty() || run.result.malformed_tool_call.is_some();
    if has_calls || (!run.plan.checks_output() && run.context.validator.is_none()) {
        run.result.value = is_text.then(|| run.result.text.as_json().clone());
        return Ok(Verdict::Accept { was_changed: false });
    }
    run.progress(ProgressStep::Validating, None);
    let settings = &run.plan.settings;
    let behavior = settings.validation();
    let errors = match parse(run).await? {
        Err(message) => vec![Violation { path: String::new(), message }],
        Ok(Parsed { value, repairs }) => {
            let errors =
                if behavior == ValidationBehavior::None { Vec::new() } else { validate(run, &value).await? };
            (run.result.value, run.summary.repairs) = (Some(value), repairs);
            errors
        }
    };
    let number = run.summary.validation_attempts.len() as u32 + 1;
    run.summary.validation_attempts.push(ValidationAttempt {
        number,
        valid: errors.is_empty(),
        errors: errors.clone(),
    });
    run.result.validation_errors = errors;
    if run.result.validation_errors.is_empty() || behavior != ValidationBehavior::Strict {
        let text = &run.result.text;
        let was_changed = !is_text && run.result.value.as_ref().is_some_and(|value| *text != value.raw());
        return Ok(Verdict::Accept { was_changed });
    }

    let settings = &run.plan.settings;
    if !may_ask_again || number > settings.max_retries || !run.has_calls_left() {
        run.result.value = None;
        let message = format!(
            "the output is not valid after {number} {}:\n{}",
            if number == 1 { "try" } else { "tries" },
            listed(run)
        );
        return Err(Error::new(ErrorClass::InvalidOutput, message));
    }
    if run.plan.written.retry_delay_ms.is_some() {
        run.wait(backoff_ms(settings, number, run.context.host.random.fraction())).await?;
    }
    Ok(Verdict::AskAgain)
}

/// The conversation again, with the model's output and what is wrong with it.
pub(super) fn with_feedback(run: &Run, input: &ChatInput) -> Result<ChatInput, Error> {
    let mut conversation = input.conversation()?;
    let messages = &mut Rc::make_mut(&mut conversation).messages;
    if !run.result.text.decode().trim().is_empty() {
        messages.push(Message::text(Role::Assistant, run.result.text.clone()));
    }
    let feedback = format!(
        "That reply cannot be used:\n{}\n\nAnswer again with only the corrected {}.",
        listed(run),
        match run.plan.contract.output_type() {
            OutputType::String => "text",
            OutputType::Object => "JSON",
            other => other.as_str(),
        }
    );
    messages.push(Message::text(Role::User, feedback));
    Ok(ChatInput::Neutral(conversation))
}

fn listed(run: &Run) -> String {
    run.result.validation_errors.iter().map(|error| format!("- {error}")).collect::<Vec<_>>().join("\n")
}

async fn validate(run: &Run, value: &Json) -> Result<Vec<Violation>, Error> {
    let errors = run.plan.contract.validate(value);
    let Some(validator) = run.context.validator.as_ref().filter(|_| errors.is_empty()) else {
        return Ok(errors);
    };
    // A value that could not be checked must not pass as checked.
    run.consult(&mut validator(value))
        .await?
        .map_err(|why| Error::invalid(format!("the schema's validator failed: {why}")))
}

/// The inner error says why the text does not parse.
async fn parse(run: &mut Run) -> Result<Result<Parsed, String>, Error> {
    let contract = run.plan.contract.clone();
    let is_truncated = run.summary.stop_reason.as_ref().is_some_and(|reason| reason.is_truncation());
    let failure = match contract.parse(&run.result.text, is_truncated) {
        Ok(parsed) => return Ok(Ok(parsed)),
        Err(failure) => failure,
    };
    if !failure.model_may_repair
        || run.plan.settings.json_repair != JsonRepair::Model
        || !run.has_calls_left()
    {
        return Ok(Err(failure.message));
    }
    let mut repaired = run.child(repair_request(run, &failure.message)?, RunType::Single, None).await;
    run.calls += repaired.attempts.len() as u32;
    run.adopt(&mut repaired);
    run.check_alive()?;
    let is_whole =
        repaired.success && !repaired.stop_reason.as_ref().is_some_and(|reason| reason.is_truncation());
    Ok(match contract.parse(&repaired.text, false) {
        Ok(Parsed { value, mut repairs }) if is_whole && !says_not_json(&value) => {
            repairs.insert(0, Repair::Model);
            Ok(Parsed { value, repairs })
        }
        _ => Err(failure.message),
    })
}

fn repair_request(run: &Run, error: &str) -> Result<Request, Error> {
    let data = Writer::default()
        .object()
        .field("text", &run.result.text)
        .field("error", error)
        .end_object()
        .take_json();
    let mut request = follow_up(
        run,
        run.plan.settings.json_repair_prompt.as_deref(),
        "json-repair",
        REPAIR_TEMPLATE,
        data,
    )?;
    // The text comes back as it is and is parsed here, so a repair never starts another.
    let settings = &mut request.options.settings;
    settings.output_type = Some(OutputType::String);
    settings.max_retries = Some(0);
    settings.max_calls = Some(run.calls_left());
    Ok(request)
}

fn says_not_json(value: &Json) -> bool {
    Document::parse(value.raw())
        .is_ok_and(|reply| reply.root().members().count() == 1 && reply.root().get("error").is("not_json"))
}
