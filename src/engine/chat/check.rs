//! The fifth stage: a reply becomes a typed value, or a reason to ask again.

use std::rc::Rc;

use crate::catalog::{JsonRepair, OutputType, ValidationBehavior};
use crate::chat::{Error, ErrorClass, Message, Role, StopReason};
use crate::engine::answer::{Content, Validation};
use crate::engine::children::{ChildPrompt, Children};
use crate::engine::run::Run;
use crate::engine::services::ProgressStep;
use crate::json::{Document, Json, Text, Writer};
use crate::output::{Parsed, Repair, Violation};
use crate::record::RunType;
use crate::select::{Candidate, backoff_ms};
use crate::wire::ChatInput;

const REPAIR_TEMPLATE: &str = "The text below was meant to be JSON, but it does not parse: {{ error }}

Reply with the corrected JSON and nothing else. Mend only the syntax: keep every key and value as it is, \
and add none. If the text is not JSON at all, reply {\"error\":\"not_json\"}.

{{ text }}";

pub(super) struct Checked {
    /// None when the text does not parse.
    pub value: Option<Json>,
    pub repairs: Vec<Repair>,
    pub errors: Vec<Violation>,
}

/// None when there is nothing to check: the run asks for no type, or the model called tools instead of
/// answering. `author` is the candidate that wrote the reply, and would repair it.
pub(super) async fn check(
    run: &Run,
    children: &Children<'_>,
    author: &Candidate,
    content: &Content,
) -> Result<Option<Checked>, Error> {
    let has_calls = !content.tool_calls.is_empty() || content.malformed_tool_call.is_some();
    if has_calls || (!run.plan.checks_output() && run.context.validator.is_none()) {
        return Ok(None);
    }
    run.reporter.progress(ProgressStep::Validating);
    let parsed = match run.plan.contract.parse(&content.text, is_cut(content.stop_reason.as_ref())) {
        Ok(parsed) => Ok(parsed),
        Err(failure) if failure.model_may_repair => {
            repair_by_model(run, children, author, &content.text, &failure.message).await?.ok_or(failure)
        }
        Err(failure) => Err(failure),
    };
    Ok(Some(match parsed {
        Ok(Parsed { value, repairs }) => {
            Checked { errors: validate(run, &value).await?, value: Some(value), repairs }
        }
        Err(failure) => {
            let errors = vec![Violation { path: String::new(), message: failure.message }];
            Checked { value: None, repairs: Vec::new(), errors }
        }
    }))
}

/// The value of a reply that was not checked: its text, if text is what the run asks for.
pub(super) fn unchecked_value(run: &Run, content: &Content) -> Option<Json> {
    (run.plan.contract.output_type() == OutputType::String).then(|| content.text.as_json().clone())
}

pub(super) fn is_acceptable(run: &Run, validation: &Validation) -> bool {
    validation.errors.is_empty() || run.plan.settings.validation() != ValidationBehavior::Strict
}

/// Returns when the model may be asked again, or fails with what was wrong if it may not.
pub(super) async fn await_rerun(run: &Run, validation: &Validation, is_committed: bool) -> Result<(), Error> {
    let settings = &run.plan.settings;
    let tries = validation.attempts.len() as u32;
    if is_committed || tries > settings.max_retries || !run.has_calls_left() {
        let noun = if tries == 1 { "try" } else { "tries" };
        let message =
            format!("the output is not valid after {tries} {noun}:\n{}", listed(&validation.errors));
        return Err(Error::new(ErrorClass::InvalidOutput, message));
    }
    if run.plan.waits_before_rerun() {
        let wait_ms = backoff_ms(settings, tries, run.context.host.random.fraction());
        run.wait(wait_ms, &run.context.cancellation).await?;
    }
    Ok(())
}

/// The turns that a rerun adds to the conversation: the model's output, and what is wrong with it.
pub(super) struct Feedback(Vec<Message>);

impl Feedback {
    pub fn new(run: &Run, output: &Text, errors: &[Violation]) -> Self {
        let mut turns = Vec::new();
        if !output.decode().trim().is_empty() {
            turns.push(Message::text(Role::Assistant, output.clone()));
        }
        let wanted = match run.plan.contract.output_type() {
            OutputType::String => "text",
            OutputType::Object => "JSON",
            other => other.as_str(),
        };
        let request = format!(
            "That reply cannot be used:\n{}\n\nAnswer again with only the corrected {wanted}.",
            listed(errors)
        );
        turns.push(Message::text(Role::User, request));
        Self(turns)
    }

    pub fn after(&self, input: &ChatInput) -> Result<ChatInput, Error> {
        let mut conversation = input.conversation()?;
        Rc::make_mut(&mut conversation).messages.extend_from_slice(&self.0);
        Ok(ChatInput::Neutral(conversation))
    }
}

fn listed(errors: &[Violation]) -> String {
    errors.iter().map(|error| format!("- {error}")).collect::<Vec<_>>().join("\n")
}

fn is_cut(stop_reason: Option<&StopReason>) -> bool {
    stop_reason.is_some_and(StopReason::is_truncation)
}

async fn validate(run: &Run, value: &Json) -> Result<Vec<Violation>, Error> {
    if run.plan.settings.validation() == ValidationBehavior::None {
        return Ok(Vec::new());
    }
    let errors = run.plan.contract.validate(value);
    match &run.context.validator {
        // A value that could not be checked must not pass as checked.
        Some(validator) if errors.is_empty() => run
            .await_host(validator(value))
            .await?
            .map_err(|why| Error::invalid(format!("the schema's validator failed: {why}"))),
        _ => Ok(errors),
    }
}

/// Has a model mend text that does not parse, where the run allows that. None if it stays broken.
async fn repair_by_model(
    run: &Run,
    children: &Children<'_>,
    author: &Candidate,
    text: &Text,
    problem: &str,
) -> Result<Option<Parsed>, Error> {
    if run.plan.settings.json_repair != JsonRepair::Model || !run.has_calls_left() {
        return Ok(None);
    }
    let prompt = ChildPrompt {
        named: run.plan.settings.json_repair_prompt.as_deref(),
        built_in_name: "json-repair",
        built_in_template: REPAIR_TEMPLATE,
        data: Writer::default().object().field("text", text).field("error", problem).end_object().take_json(),
    };
    let mut request = prompt.request_to(run, author)?;
    // The text comes back as it is and is parsed here, so a repair never starts another.
    request.options.settings.output_type = Some(OutputType::String);
    request.options.settings.max_retries = Some(0);
    request.options.settings.max_calls = Some(run.calls_left());
    let repaired = children.run(request, RunType::Single, &run.context.cancellation).await;
    run.count_calls(repaired.attempts.len() as u32);
    run.check_alive()?;

    let is_whole = repaired.success && !is_cut(repaired.stop_reason.as_ref());
    Ok(match run.plan.contract.parse(&repaired.text, false) {
        Ok(mut parsed) if is_whole && !says_not_json(&parsed.value) => {
            parsed.repairs.insert(0, Repair::Model);
            Some(parsed)
        }
        _ => None,
    })
}

fn says_not_json(value: &Json) -> bool {
    Document::parse(value.raw())
        .is_ok_and(|reply| reply.root().members().count() == 1 && reply.root().get("error").is("not_json"))
}
