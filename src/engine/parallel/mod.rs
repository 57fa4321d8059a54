//! Parallel runs: several arms answer one prompt, and one answer is chosen.

mod choice;
mod plan;

use std::rc::Rc;
use std::task::Poll;

pub(super) use plan::{Arm, is_wanted};

use super::lineup::Lineup;
use super::run::Run;
use super::{ArmCounts, ProgressStep, RunResult};
use crate::chat::{Error, ErrorClass};
use crate::host::Task;
use crate::record::{RunRecord, RunType, Status, Summary};
use crate::wire::ChatInput;

pub(super) async fn run(run: &mut Run, lineup: Lineup, input: ChatInput) -> Result<(), Error> {
    let arms = plan::arms(run, lineup, &input).await?;
    let mut counts = ArmCounts { total: arms.len() as u32, ..ArmCounts::default() };
    run.progress(ProgressStep::Parallel, Some(counts));
    let mut results = Vec::new();
    for group in arms.chunk_by(|one, other| one.group == other.group) {
        if counts.failed == 0 || !run.plan.settings.fail_fast {
            results.extend(run_group(run, group, &mut counts).await);
        }
    }
    if results.len() < arms.len() {
        counts.cancelled += (arms.len() - results.len()) as u32;
        run.progress(ProgressStep::Parallel, Some(counts));
    }
    results.iter_mut().for_each(|result| run.adopt(result));
    if run.context.cancellation.is_cancelled() {
        return Err(Error::cancelled());
    }

    let (successes, mut failures): (Vec<_>, Vec<_>) = results.into_iter().partition(|result| result.success);
    let mut ranked = choice::rank(run, successes, &input).await.into_iter();
    let Some(winner) = ranked.next() else {
        let error = every_error(&failures);
        if let Some(refused) = failures.pop().filter(|_| error.class == ErrorClass::Refusal) {
            take_answer(run, refused);
        }
        return run.check_alive().and(Err(error));
    };
    mark_selected(run, &winner);
    take_answer(run, winner);
    run.result.additional_results = ranked.collect();
    if run.context.cancellation.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
}

/// Runs arms in order, a few at a time, and returns in that order the results of those that started.
async fn run_group(run: &Run, arms: &[Rc<Arm>], counts: &mut ArmCounts) -> Vec<RunResult> {
    let at_once = run.plan.settings.max_concurrency.max(1) as usize;
    let mut results: Vec<Option<RunResult>> = Vec::new();
    let mut running: Vec<(usize, Task<'static, RunResult>)> = Vec::new();
    std::future::poll_fn(|context| {
        loop {
            while running.len() < at_once
                && let Some(arm) = arms.get(results.len()).filter(|_| run.check_alive().is_ok())
            {
                running.push((
                    results.len(),
                    run.child(run.request.clone(), RunType::ParallelChild, Some(arm.clone())),
                ));
                results.push(None);
            }
            let before = running.len();
            running.retain_mut(|(index, arm)| {
                let Poll::Ready(result) = arm.as_mut().poll(context) else { return true };
                match result.status {
                    Status::Completed => counts.succeeded += 1,
                    Status::Cancelled => counts.cancelled += 1,
                    Status::Failed | Status::Running => counts.failed += 1,
                }
                run.progress(ProgressStep::Parallel, Some(*counts));
                results.get_mut(*index).map(|slot| slot.replace(result));
                false
            });
            match before {
                0 => return Poll::Ready(()),
                _ if running.len() == before => return Poll::Pending,
                _ => {}
            }
        }
    })
    .await;
    results.into_iter().flatten().collect()
}

/// One error that lists every arm's. It is a refusal only if all of them refused.
fn every_error(failures: &[RunResult]) -> Error {
    let errors = || failures.iter().filter_map(|failure| Some((failure, failure.error.as_ref()?)));
    let telling = errors().find(|(_, error)| error.class != ErrorClass::Refusal).or_else(|| errors().next());
    let mut error = telling.map_or_else(Error::cancelled, |(_, error)| error.clone());
    error.message = errors().fold("every parallel arm failed:".into(), |message, (arm, error)| {
        format!(
            "{message}\n  {}: {}: {}",
            arm.model.as_deref().unwrap_or("no model"),
            error.class,
            error.message
        )
    });
    error
}

fn mark_selected(run: &mut Run, winner: &RunResult) {
    let selected = Rc::new(RunRecord { was_selected: Some(true), ..(*winner.record).clone() });
    run.save(&selected, false);
    if let Some(record) = run.result.child_records.iter_mut().find(|record| record.summary.id == winner.id) {
        *record = selected;
    }
}

/// Makes an arm's answer the run's own. Its attempts and cost stay with the arm.
fn take_answer(run: &mut Run, arm: RunResult) {
    let own = std::mem::take(&mut run.summary);
    let warnings = own.warnings.into_iter().chain(arm.warnings.iter().cloned()).collect();
    run.summary = Summary {
        id: own.id,
        selection: own.selection,
        attempts: Vec::new(),
        warnings,
        ..(*arm.summary).clone()
    };
    run.record.content.messages.clone_from(&arm.record.content.messages);
    run.result = RunResult { child_records: std::mem::take(&mut run.result.child_records), ..arm };
}
