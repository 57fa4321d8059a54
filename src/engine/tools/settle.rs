//! What becomes of each of a step's tool calls: it is run, rejected, or handed back to the caller.

use std::rc::Rc;
use std::task::{Context, Poll};

use super::arguments::{self, Rejection};
use super::output::Answered;
use crate::chat::{Conversation, Error, ToolCall};
use crate::engine::run::Run;
use crate::engine::stream::{OutputStream, StreamEvent};
use crate::engine::tool_host::{ToolHost, ToolReview};
use crate::host::Answer;
use crate::json::Json;

const DENIED: &str = "The user did not approve this call, so it was not run.";
const NOT_STARTED: &str = "The run ended before this call was started.";
const NOT_FINISHED: &str = "The run ended while this call was running. It may or may not have taken effect.";

#[derive(Default)]
pub(super) struct Settled {
    /// In the order of the calls.
    pub results: Vec<Answered>,
    pub to_run: Vec<ToolCall>,
    pub to_approve: Vec<ToolCall>,
    /// Some call was run or denied, and not merely sent back to be corrected.
    pub has_decided_any: bool,
    /// The run was cancelled or passed its deadline. Every call then has a result, so that none is run
    /// again by whoever resumes.
    pub interruption: Option<Error>,
}

impl Settled {
    pub fn hands_back(&self) -> bool {
        !self.to_run.is_empty() || !self.to_approve.is_empty()
    }
}

enum State {
    /// It is fit to run, with these arguments.
    Accepted(ToolCall),
    Running(Answer<Json>),
    Answered(Box<Answered>),
    ToRun,
    ToApprove,
}

/// Whether the caller has allowed a call.
#[derive(Clone, Copy, PartialEq)]
enum Consent {
    /// The model has just made it, and its tool says whether approval is needed.
    ByTool,
    Given,
    Denied,
    /// It came in the caller's messages, which may be a browser's, so it is not run unasked.
    Missing,
}

pub(super) struct ToolRunner<'a, 'stream> {
    run: &'a Run,
    host: &'a ToolHost,
    /// For its tools.
    conversation: Rc<Conversation>,
    stream: Option<&'a OutputStream<'stream>>,
}

impl<'a, 'stream> ToolRunner<'a, 'stream> {
    pub fn new(
        run: &'a Run,
        host: &'a ToolHost,
        conversation: &Rc<Conversation>,
        stream: Option<&'a OutputStream<'stream>>,
    ) -> Self {
        Self { run, host, conversation: conversation.clone(), stream }
    }

    pub async fn settle(&self, calls: &[ToolCall]) -> Settled {
        self.settle_with(calls, &|_| Consent::ByTool).await
    }

    /// For calls that an earlier run handed back.
    pub async fn settle_resumed(&self, calls: &[ToolCall]) -> Settled {
        let approvals = self.run.request.details.approvals.as_ref();
        let consent = |call: &ToolCall| match approvals.and_then(|approvals| approvals.get(&call.id)) {
            Some(true) => Consent::Given,
            Some(false) => Consent::Denied,
            None => Consent::Missing,
        };
        self.settle_with(calls, &consent).await
    }

    async fn settle_with(&self, calls: &[ToolCall], consent: &dyn Fn(&ToolCall) -> Consent) -> Settled {
        let mut states = Vec::new();
        let mut settled = Settled::default();
        for call in calls {
            let consent = consent(call);
            match self.review(call, consent).await {
                Ok(state) => {
                    settled.has_decided_any |=
                        consent == Consent::Denied || matches!(state, State::Accepted(_));
                    states.push(state);
                }
                Err(interruption) => {
                    settled.interruption = Some(interruption);
                    break;
                }
            }
        }
        if settled.interruption.is_none() && !calls.is_empty() {
            settled.interruption = self.execute(calls, &mut states).await.err();
        }

        let mut states = states.into_iter();
        for call in calls {
            match states.next() {
                Some(State::Answered(answered)) => settled.results.push(*answered),
                Some(State::ToRun) if settled.interruption.is_none() => settled.to_run.push(call.clone()),
                Some(State::ToApprove) if settled.interruption.is_none() => {
                    settled.to_approve.push(call.clone())
                }
                Some(State::Running(_)) => settled.results.push(Answered::failure(call, NOT_FINISHED, 0)),
                _ => settled.results.push(Answered::failure(call, NOT_STARTED, 0)),
            }
        }
        settled
    }

    async fn review(&self, call: &ToolCall, consent: Consent) -> Result<State, Error> {
        let answered = |message: &str| State::Answered(Box::new(Answered::failure(call, message, 0)));
        if consent == Consent::Denied {
            return Ok(answered(DENIED));
        }
        let abilities = &self.host.abilities;
        let has_own_schema = abilities.validates.contains(&call.name);
        let checked = match arguments::check(self.run, &self.conversation.tools, call, has_own_schema) {
            Ok(checked) => checked,
            Err(rejection) => return Ok(answered(&rejection.to_string())),
        };
        self.run.check_alive()?;
        let ToolReview { errors, needs_approval } =
            match self.run.await_host((self.host.review)(&checked)).await? {
                Ok(review) => review,
                Err(why) => return Ok(answered(&format!("The call could not be checked: {why}"))),
            };
        let is_executed = abilities.executes.contains(&call.name);
        Ok(match consent {
            _ if !errors.is_empty() => answered(&Rejection::Invalid(errors).to_string()),
            Consent::ByTool | Consent::Missing if needs_approval => State::ToApprove,
            _ if !is_executed => State::ToRun,
            Consent::Missing => State::ToApprove,
            _ => State::Accepted(checked),
        })
    }

    /// Runs the accepted calls side by side, and tells the stream of each result as it comes.
    async fn execute(&self, calls: &[ToolCall], states: &mut [State]) -> Result<(), Error> {
        let run = self.run;
        let started_at = run.now();
        for (call, state) in calls.iter().zip(&mut *states) {
            run.check_alive()?;
            match state {
                State::Accepted(checked) => {
                    self.tell(|| StreamEvent::ToolCall(call.clone()));
                    *state = State::Running((self.host.execute)(checked));
                }
                State::Answered(answered) => self.tell(|| StreamEvent::ToolResult(answered.result.clone())),
                State::Running(_) | State::ToRun | State::ToApprove => {}
            }
        }
        let poll_all = |context: &mut Context| {
            for (call, state) in calls.iter().zip(&mut *states) {
                if let State::Running(running) = state
                    && let Poll::Ready(outcome) = running.as_mut().poll(context)
                {
                    let duration_ms = run.now().saturating_sub(started_at);
                    let answered = match outcome {
                        Ok(output) => Answered::of_output(call, output, duration_ms),
                        Err(thrown) => {
                            Answered::failure(call, &run.reporter.secrets.redact(&thrown), duration_ms)
                        }
                    };
                    self.tell(|| StreamEvent::ToolResult(answered.result.clone()));
                    *state = State::Answered(Box::new(answered));
                }
            }
            if states.iter().any(|state| matches!(state, State::Running(_))) {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        };
        run.timeouts(&run.context.cancellation, run.deadline()).bound(poll_all).await
    }

    fn tell(&self, event: impl FnOnce() -> StreamEvent) {
        if let Some(stream) = self.stream {
            stream.tell(&event());
        }
    }
}
