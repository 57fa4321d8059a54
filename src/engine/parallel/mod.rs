//! Parallel runs: several arms answer one prompt, and one answer is chosen.

mod arms;
mod choice;

use std::rc::Rc;
use std::task::Poll;

use super::answer::Answer;
use super::attempts::AttemptLoop;
use super::children::Children;
use super::job::ChatJob;
use super::record;
use super::result::RunResult;
use super::run::{Arm, Run};
use super::services::ArmCounts;
use super::stream::OutputStream;
use crate::chat::{Error, ErrorClass};
use crate::host::Task;
use crate::record::{RunRecord, Status};

pub async fn answer(
    run: &Run,
    job: ChatJob,
    attempts: &mut AttemptLoop<'_>,
    children: &Children<'_>,
    stream: Option<&OutputStream<'_>>,
) -> Answer {
    if run.executes_tools() {
        let message =
            "every arm of a parallel run would run the tools again: leave out `execute`, or `parallelMode`";
        return Answer::failed(Error::invalid(message));
    }
    let targets = attempts.all_targets().await;
    let groups = match run.check_alive().and_then(|()| arms::groups(run, targets, &job)) {
        Ok(groups) => groups,
        Err(error) => return Answer::failed(error),
    };
    let results = run_groups(run, children, &groups).await;
    if let Err(cancelled) = run.context.cancellation.check() {
        return Answer::failed(cancelled);
    }

    let (successes, mut failures): (Vec<_>, Vec<_>) = results.into_iter().partition(|result| result.success);
    let judge = &attempts.current().candidate;
    let mut ranked = choice::rank(run, children, judge, successes, &job.input).await.into_iter();
    let (chosen_arm, error) = match ranked.next() {
        Some(winner) => {
            mark_selected(run, children, &winner);
            let winner = RunResult { additional_results: ranked.collect(), ..winner };
            (Some(winner), run.context.cancellation.check().err())
        }
        None => {
            let error = every_error(&failures);
            let refused = if error.class == ErrorClass::Refusal { failures.pop() } else { None };
            (refused, Some(run.check_alive().err().unwrap_or(error)))
        }
    };
    if let (Some(stream), Some(arm)) = (stream, &chosen_arm)
        && let (Some(model), Some(reply)) = (&arm.model, &arm.reply)
    {
        stream.end_with_reply(&job.recipient, model, reply);
    }
    Answer { error, chosen_arm: chosen_arm.map(Box::new), ..Answer::default() }
}

/// The results of the arms that started, in the plan's order.
async fn run_groups(run: &Run, children: &Children<'_>, groups: &[Vec<Rc<Arm>>]) -> Vec<RunResult> {
    let total: usize = groups.iter().map(Vec::len).sum();
    let mut counts = ArmCounts { total: total as u32, ..ArmCounts::default() };
    run.reporter.arms_progress(counts);
    let mut results = Vec::new();
    for group in groups {
        if counts.failed > 0 && run.plan.settings.fail_fast {
            break;
        }
        results.extend(run_group(run, children, group, &mut counts).await);
    }
    if results.len() < total {
        counts.cancelled += (total - results.len()) as u32;
        run.reporter.arms_progress(counts);
    }
    for result in &mut results {
        children.keep_records(result);
    }
    results
}

/// Runs arms in order, a few at a time.
async fn run_group(
    run: &Run,
    children: &Children<'_>,
    arms: &[Rc<Arm>],
    counts: &mut ArmCounts,
) -> Vec<RunResult> {
    let at_once = run.plan.settings.max_concurrency.max(1) as usize;
    let mut waiting = arms.iter().enumerate();
    let mut running: Vec<(usize, Task<'static, RunResult>)> = Vec::new();
    let mut results: Vec<(usize, RunResult)> = Vec::new();
    loop {
        while running.len() < at_once
            && run.check_alive().is_ok()
            && let Some((place, arm)) = waiting.next()
        {
            running.push((place, children.start_arm(arm.clone())));
        }
        if running.is_empty() {
            results.sort_by_key(|(place, _)| *place);
            return results.into_iter().map(|(_, result)| result).collect();
        }
        let (place, result) = first_to_end(&mut running).await;
        match result.status {
            Status::Completed => counts.succeeded += 1,
            Status::Cancelled => counts.cancelled += 1,
            Status::Failed | Status::Running => counts.failed += 1,
        }
        run.reporter.arms_progress(*counts);
        results.push((place, result));
    }
}

async fn first_to_end(running: &mut Vec<(usize, Task<'static, RunResult>)>) -> (usize, RunResult) {
    std::future::poll_fn(|context| {
        for (index, (place, arm)) in running.iter_mut().enumerate() {
            if let Poll::Ready(result) = arm.as_mut().poll(context) {
                let ended = (*place, result);
                drop(running.remove(index));
                return Poll::Ready(ended);
            }
        }
        Poll::Pending
    })
    .await
}

/// One error that lists every arm's. It is a refusal only if all of them refused.
fn every_error(failures: &[RunResult]) -> Error {
    let errors = || failures.iter().filter_map(|failure| Some((failure, failure.error.as_ref()?)));
    let telling = errors().find(|(_, error)| error.class != ErrorClass::Refusal).or_else(|| errors().next());
    let mut combined = telling.map_or_else(Error::cancelled, |(_, error)| error.clone());
    combined.message = "every parallel arm failed:".into();
    for (arm, error) in errors() {
        let model = arm.model.as_deref().unwrap_or("no model");
        combined.message += &format!("\n  {model}: {}: {}", error.class, error.message);
    }
    combined
}

fn mark_selected(run: &Run, children: &Children, winner: &RunResult) {
    let selected = Rc::new(RunRecord { was_selected: Some(true), ..RunRecord::clone(&winner.record) });
    record::save(run, &selected);
    children.update_record(selected);
}
