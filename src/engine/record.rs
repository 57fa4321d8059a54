//! The last stage: what the other stages returned becomes the run's result and its record.

use std::rc::Rc;

use super::answer::{Answer, Content, Refusals, Sent, Validation};
use super::attempts::Calls;
use super::job::Job;
use super::result::RunResult;
use super::run::Run;
use crate::chat::{Error, ErrorClass, ModelKind, Parameters};
use crate::limits;
use crate::record::{RunContent, RunRecord, RunType, Status, Step, Summary};
use crate::select::SelectionReport;
use crate::wire::ThinkingStatus;

pub struct Outcome {
    pub answer: Answer,
    pub calls: Calls,
}

impl Outcome {
    /// Of a run that failed before it had a candidate.
    pub fn failed(error: Error, selection: Option<SelectionReport>) -> Self {
        Self { answer: Answer::failed(error), calls: Calls { selection, ..Calls::default() } }
    }
}

/// Saves the run as running, and returns that record.
pub fn begin(run: &Run, job: &Job) -> Rc<RunRecord> {
    let (details, lineage) = (&run.request.details, &run.lineage);
    let prompt = run.plan.prompt.as_ref().or(run.request.prompt.as_ref());
    let has_arms = matches!(job, Job::Chat(_)) && run.is_parallel();
    let record = Rc::new(RunRecord {
        summary: Rc::new(Summary { id: run.id().into(), ..Summary::default() }),
        kind: run.kind(),
        run_type: if has_arms { RunType::ParallelParent } else { lineage.run_type },
        prompt: prompt.map(|prompt| prompt.name.clone()),
        first_child_prompt: prompt.and_then(|prompt| Some(prompt.children.first()?.prompt.clone())),
        agent_id: details.agent_id.clone(),
        user: details.user.clone(),
        tags: details.tags.clone(),
        configuration_id: details.configuration_id.clone(),
        budget: run.budget().map(Into::into),
        parent_id: lineage.parent_id.clone(),
        rerun_of: details.rerun_of.clone(),
        started_at: run.started_at,
        was_selected: lineage.arm.is_some().then_some(false),
        ..RunRecord::default()
    });
    save(run, &record);
    run.reporter.ask("onRunCreated", run.context.on_run_created.as_ref(), || run.info());
    record
}

/// `descendants` are the final records of every run below this one.
pub fn finish(
    run: &Run,
    begun: Rc<RunRecord>,
    outcome: Outcome,
    descendants: Vec<Rc<RunRecord>>,
) -> RunResult {
    let Outcome { mut answer, calls } = outcome;
    let ended_at = run.now();
    let error = answer.error.take().map(|error| run.reporter.secrets.redacted(error));
    let cached = answer.cached.take();
    let (mut summary, mut result, sent) = match answer.chosen_arm {
        Some(arm) => describe_arm(*arm),
        None => describe(answer, &calls),
    };

    summary.id = run.id().into();
    summary.cache = run.cache_status.get();
    if let Some(origin) = cached {
        summary.cached_from = Some(origin.run_id);
        summary.model = origin.model;
        summary.vendor = origin.vendor;
    }
    summary.status = status_of(error.as_ref());
    summary.error = error;
    summary.duration_ms = ended_at.saturating_sub(run.started_at);
    summary.attempts = calls.attempts;
    summary.selection = calls.selection;
    summary.warnings.splice(0..0, run.reporter.take_warnings());
    let children = descendants.iter().filter(|child| child.parent_id.as_deref() == Some(run.id()));
    summary.roll_up(children.map(|child| &*child.summary));

    result.success = summary.error.is_none();
    if !result.success {
        result.tool_calls.clear();
        result.value = None;
    }
    let has_calls = !result.tool_calls.is_empty() || result.malformed_tool_call.is_some();
    result.paused = result.success && (has_calls || !result.approval_requests.is_empty());
    result.summary = Rc::new(summary);
    result.child_records = descendants;

    let mut record = Rc::unwrap_or_clone(begun);
    record.ended_at = Some(ended_at);
    record.original_model = calls.first_choice.as_ref().map(|offering| offering.model.clone());
    record.original_vendor = calls.first_choice.as_ref().map(|offering| offering.vendor.name.clone());
    result.record = Rc::new(complete(record, &result, sent, run.reporter.keeps_content()));
    run.reporter.run_ended(&result.record.summary);
    save(run, &result.record);
    result
}

/// Queues the record for the host's store. One that has not ended is new to it.
pub fn save(run: &Run, record: &Rc<RunRecord>) {
    let services = &run.context.services;
    if let Some(store) = services.store.clone()
        && run.engine.catalog.records.enabled
    {
        let record = record.clone();
        let save =
            move || if record.ended_at.is_none() { store.insert(&record) } else { store.update(&record) };
        run.lineage.records.push(&run.context.host, &services.saves, "store", Box::new(save));
    }
}

fn status_of(error: Option<&Error>) -> Status {
    match error {
        None => Status::Completed,
        Some(error) if error.class == ErrorClass::Cancelled => Status::Cancelled,
        Some(_) => Status::Failed,
    }
}

/// Sorts an answer into the summary, the result, and what is left for the record.
fn describe(answer: Answer, calls: &Calls) -> (Summary, RunResult, Sent) {
    let Answer { mut sent, content, refusals, validation, steps, .. } = answer;
    let Content { text, value, tool_calls, malformed_tool_call, message, logprobs, .. } = content;
    let Refusals { last: refusal, categories, served_model, served_by_fallback } = refusals;
    let Validation { attempts: validation_attempts, errors: validation_errors, repairs } = validation;
    let last = calls.attempts.last();
    let summary = Summary {
        model: last.map(|attempt| attempt.model.clone()),
        vendor: last.map(|attempt| attempt.vendor.clone()),
        reported_model: content.reported_model,
        stop_reason: content.stop_reason,
        incomplete: content.incomplete,
        refused: refusal.is_some(),
        served_by_fallback,
        refusal_categories: categories,
        effort: sent.effort,
        validation_attempts,
        repairs,
        dropped: std::mem::take(&mut sent.dropped),
        ..Summary::default()
    };
    let result = RunResult {
        text,
        value,
        tool_calls,
        approval_requests: content.approval_requests,
        steps: steps.list,
        messages: steps.messages,
        malformed_tool_call,
        message,
        served_model,
        refusal,
        validation_errors,
        temperature_dropped: sent.temperature_dropped,
        thinking_status: sent.thinking_status,
        thinking_applied: match sent.thinking_status {
            None | Some(ThinkingStatus::Unknown) => None,
            Some(status) => Some(status == ThinkingStatus::Applied),
        },
        logprobs,
        client_body: content.client_body,
        output: content.output,
        reply: content.reply,
        ..RunResult::default()
    };
    (summary, result, sent)
}

/// An arm's answer becomes the run's own. Its attempts and cost stay with the arm.
fn describe_arm(arm: RunResult) -> (Summary, RunResult, Sent) {
    let sent = Sent { messages: arm.record.content.messages.clone(), ..Sent::default() };
    (Summary::clone(&arm.summary), arm, sent)
}

fn complete(mut record: RunRecord, result: &RunResult, sent: Sent, keeps_content: bool) -> RunRecord {
    record.parameters = sent.parameters;
    record.sizes = sent.sizes;
    if keeps_content {
        // Media and ranked documents are too large to keep; `sizes` describes them.
        let keeps_value = matches!(record.kind, ModelKind::Chat | ModelKind::Decision);
        record.summary = result.summary.clone();
        record.steps = result.steps.clone();
        record.content = RunContent {
            messages: sent.messages,
            input: sent.input,
            text: Some(result.text.clone()),
            value: if keeps_value { result.value.clone() } else { None },
            tool_calls: Some(result.tool_calls.clone()),
        };
    } else {
        record.summary = Summary::without_quotes(&result.summary, !result.child_records.is_empty());
        record.steps = result.steps.iter().cloned().map(Step::without_content).collect();
        if let Some(parameters) = &mut record.parameters {
            drop_long_texts(parameters);
        }
    }
    let (validation_summary, commonest_validation_error) = record.summary.describe_validation();
    RunRecord { validation_summary, commonest_validation_error, ..record }
}

/// The caller writes these, and could otherwise store a whole request's worth with every run.
fn drop_long_texts(parameters: &mut Parameters) {
    let is_long = |bytes: usize| bytes > limits::RECORDED_PARAMETER_BYTES;
    parameters.metadata.take_if(|metadata| is_long(metadata.raw().len()));
    parameters.stop_sequences.take_if(|stops| is_long(stops.0.iter().map(|stop| stop.len() + 3).sum()));
}
