//! The tool loop: ask, run the tools that the model calls, and ask again with their results.
//!
//! Each step is a whole chat, with its own failover, so a failure never sends the loop back to a tool that
//! has already run.

mod arguments;
mod output;
mod settle;
mod transcript;

use std::rc::Rc;

use settle::{Settled, ToolRunner};
use transcript::Transcript;

use super::answer::{Answer, Content, Steps};
use super::attempts::AttemptLoop;
use super::chat;
use super::children::Children;
use super::job::{ChatJob, Recipient};
use super::run::Run;
use super::stream::{OutputStream, StreamEvent};
use super::tool_host::ToolHost;
use crate::chat::{Conversation, Error, ErrorClass, StopReason, ToolCall};
use crate::govern::Attempt;
use crate::record::{Step, Summary};
use crate::wire::ChatInput;

pub async fn answer<'a>(
    run: &'a Run,
    host: &ToolHost,
    job: ChatJob,
    attempts: &mut AttemptLoop<'_>,
    children: &Children<'_>,
    stream: Option<&'a OutputStream<'a>>,
) -> Answer {
    let conversation = match job.input.conversation() {
        Ok(conversation) => conversation,
        Err(error) => return Answer::failed(error),
    };
    let mut tool_loop = ToolLoop {
        run,
        stream,
        recipient: job.recipient,
        runner: ToolRunner::new(run, host, &conversation, stream),
        transcript: Transcript::new(conversation.clone()),
        steps: Vec::new(),
    };
    let mut answer = tool_loop.run(attempts, children).await;
    answer.steps = Steps { list: tool_loop.steps, messages: Some(tool_loop.transcript.into_added()) };
    answer
}

struct ToolLoop<'a, 'tools> {
    run: &'a Run,
    stream: Option<&'a OutputStream<'a>>,
    recipient: Recipient,
    runner: ToolRunner<'tools, 'a>,
    transcript: Transcript,
    steps: Vec<Step>,
}

impl ToolLoop<'_, '_> {
    async fn run(&mut self, attempts: &mut AttemptLoop<'_>, children: &Children<'_>) -> Answer {
        if let Some(paused) = self.resume().await {
            return paused;
        }
        let mut earlier = Answer::default();
        loop {
            let attempts_before = attempts.ended().len();
            let job = self.job(self.transcript.conversation());
            let mut answer =
                chat::answer(self.run, job, attempts, children, self.stream).await.after(earlier);
            if answer.error.is_some() {
                return answer;
            }

            let calls = std::mem::take(&mut answer.content.tool_calls);
            self.transcript.add_reply(answer.content.message.clone());
            let settled = self.runner.settle(&calls).await;
            self.transcript.add_results(&settled);
            let step =
                self.step(&answer.content, attempts.ended().split_at(attempts_before).1, calls, &settled);
            let is_last = step.tool_calls.is_empty() || settled.hands_back();
            self.end_step(step, is_last);
            if is_last || settled.interruption.is_some() {
                return hand_back(answer, settled);
            }

            let most = self.run.plan.settings.max_steps;
            if self.steps.len() >= most as usize {
                let message = format!("the model was still calling tools after {most} steps (`maxSteps`)");
                answer.error = Some(Error::new(ErrorClass::InvalidOutput, message).with_code("max_steps"));
                return answer;
            }
            attempts.start_afresh();
            earlier = answer;
        }
    }

    /// Settles the calls that the conversation leaves open. Returns the run's answer if some stay open.
    async fn resume(&mut self) -> Option<Answer> {
        let open = self.transcript.open_calls();
        if open.is_empty() || !self.run.executes_tools() {
            return None;
        }
        let settled = self.runner.settle_resumed(&open).await;
        self.transcript.add_results(&settled);
        if !settled.hands_back() && settled.interruption.is_none() {
            return None;
        }
        if let Some(stream) = self.stream {
            stream.end_with(stream.buffer(&self.recipient, "", false));
        }
        let content = Content { stop_reason: Some(StopReason::ToolUse), ..Content::default() };
        Some(hand_back(Answer { content, ..Answer::default() }, settled))
    }

    fn job(&self, conversation: Rc<Conversation>) -> ChatJob {
        ChatJob { input: ChatInput::Neutral(conversation), recipient: self.recipient.clone() }
    }

    fn step(
        &self,
        content: &Content,
        attempts: &[Attempt],
        tool_calls: Vec<ToolCall>,
        settled: &Settled,
    ) -> Step {
        let (usage, cost_usd) = Summary::total_of(attempts);
        let answering = attempts.last();
        Step {
            number: self.steps.len() as u32 + 1,
            model: answering.map_or_else(String::new, |attempt| attempt.model.clone()),
            vendor: answering.map_or_else(String::new, |attempt| attempt.vendor.clone()),
            text: content.text.clone(),
            stop_reason: content.stop_reason.clone(),
            tool_calls,
            tool_results: settled.results.iter().map(|answered| answered.result.clone()).collect(),
            usage,
            cost_usd,
        }
    }

    fn end_step(&mut self, step: Step, is_last: bool) {
        // A single reply to tools that the caller runs itself is no loop, and has no steps to tell of.
        let is_loop = self.run.executes_tools() || !is_last || !self.steps.is_empty();
        if is_loop && let Some(stream) = self.stream {
            stream.tell(&StreamEvent::Step { step: Box::new(step.clone()) });
            stream.start_afresh();
        }
        self.steps.push(step);
    }
}

/// Leaves in the answer only the calls that are the caller's to run or to approve.
fn hand_back(mut answer: Answer, settled: Settled) -> Answer {
    let Settled { to_run, to_approve, interruption, .. } = settled;
    if let Some(message) = &mut answer.content.message {
        // Whoever appends this message with its own results must not leave another call unanswered.
        let is_open = |id: &str| to_run.iter().chain(&to_approve).any(|open| open.id == id);
        message.content.retain(|part| part.as_tool_call().is_none_or(|call| is_open(&call.id)));
    }
    answer.content.tool_calls = to_run;
    answer.content.approval_requests = to_approve;
    answer.error = interruption;
    answer
}
