//! A run from top to bottom: plan, select, render, call, check, record.

use std::pin::pin;
use std::rc::Rc;

use super::answer::Answer;
use super::attempts::{AttemptLoop, Calls};
use super::children::Children;
use super::instance::Engine;
use super::job::Job;
use super::kinds::BodySink;
use super::record::{self, Outcome};
use super::render::render;
use super::request::Request;
use super::result::RunResult;
use super::run::{Lineage, Run};
use super::selection::select;
use super::services::Context;
use super::stream::{OutputStream, Sink};
use super::{chat, count, kinds, parallel, response_cache, tools};
use crate::chat::Error;
use crate::host::Task;

impl Engine {
    /// Runs a request to its end; one that could not be read is a failed run too. With a sink, the answer
    /// is streamed into it. To stop a run, cancel its context: dropping the task skips its accounting.
    pub fn run<'a>(
        self: &Rc<Self>,
        context: Context,
        request: Result<Request, Error>,
        sink: Option<&'a mut dyn Sink>,
    ) -> Task<'a, RunResult> {
        Box::pin(execute(self.clone(), context, request.map(Box::new), Lineage::default(), sink, None))
    }

    /// The same for a client's request of another kind than chat. A reply that is too large to hold is
    /// written to `body` as it arrives, and is then not in the result.
    pub fn run_relaying<'a>(
        self: &Rc<Self>,
        context: Context,
        request: Request,
        body: &'a dyn BodySink,
    ) -> Task<'a, RunResult> {
        Box::pin(execute(self.clone(), context, Ok(request.into()), Lineage::default(), None, Some(body)))
    }
}

fn execute_child(
    engine: Rc<Engine>,
    context: Context,
    request: Request,
    lineage: Lineage,
) -> Task<'static, RunResult> {
    Box::pin(execute(engine, context, Ok(request.into()), lineage, None, None))
}

/// The request is boxed because a future keeps room for its arguments for as long as it runs.
async fn execute(
    engine: Rc<Engine>,
    context: Context,
    request: Result<Box<Request>, Error>,
    lineage: Lineage,
    sink: Option<&mut dyn Sink>,
    body: Option<&dyn BodySink>,
) -> RunResult {
    let (mut request, was_read) = match request {
        Ok(request) => (request, Ok(())),
        Err(error) => (Box::default(), Err(error)),
    };
    let kind = request.input.kind();
    let job = match &lineage.arm {
        Some(arm) => Job::Chat(arm.job.clone()),
        None => Job::from(std::mem::take(&mut request.input)),
    };
    let (run, planned) = Run::plan(engine, context, *request, kind, lineage);
    let record = record::begin(&run, &job);

    let stream = sink.map(|sink| OutputStream::new(&run, sink, job.client_protocol()));
    let children = Children::new(&run, execute_child);
    let outcome = match was_read.and(planned).and(run.plan.check_kind()).and(run.check_alive()) {
        Ok(()) => {
            let work = pin!(perform(&run, job, &children, stream.as_ref(), body));
            match &stream {
                Some(stream) => stream.keep_alive_during(work).await,
                None => work.await,
            }
        }
        Err(error) => Outcome::failed(error, None),
    };

    let result = record::finish(&run, record, outcome, children.take_records());
    if let Some(stream) = &stream {
        stream.end(&result);
    }
    result
}

async fn perform<'a>(
    run: &'a Run,
    job: Job,
    children: &'a Children<'a>,
    stream: Option<&'a OutputStream<'a>>,
    body: Option<&'a dyn BodySink>,
) -> Outcome {
    let selected = match select(run, &job).await {
        Ok(selected) => selected,
        Err((error, report)) => return Outcome::failed(error, report),
    };
    let mut attempts = AttemptLoop::new(run, selected, &job);

    let job = render(run, job, attempts.first_choice()).await;
    // Here the request is final and nothing has been spent: the place for a check of the input.
    // The rarer paths are boxed, so that a chat's future stays small.
    if let (Ok(job), Some(ttl_ms)) = (&job, run.cache_ttl_ms())
        && let Some(answer) = Box::pin(response_cache::answer(run, job, ttl_ms, stream)).await
    {
        return Outcome { answer, calls: Calls::default() };
    }
    let answer = match job {
        Ok(Job::Chat(job)) if run.is_parallel() => {
            Box::pin(parallel::answer(run, job, &mut attempts, children, stream)).await
        }
        Ok(Job::Chat(job)) => match run.tool_host() {
            Some(host) => Box::pin(tools::answer(run, host, job, &mut attempts, children, stream)).await,
            None => chat::answer(run, job, &mut attempts, children, stream).await,
        },
        Ok(Job::Count(input)) => Box::pin(count::answer(run, input, &mut attempts)).await,
        Ok(Job::Kind { form, for_client }) => {
            Box::pin(kinds::answer(run, form, for_client, &mut attempts, children, body)).await
        }
        Err(error) => Answer::failed(error),
    };
    // Here the answer is final and checked, and not yet recorded: the place to check it further.
    Outcome { answer, calls: attempts.finish() }
}
