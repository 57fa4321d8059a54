//! A chat's call and check stages: ask, walk the refusal chain, check the output, and ask again if it is
//! invalid.

mod call;
mod check;
mod collector;
mod content;
mod credit;
mod operation;
mod refusal;
mod shared;
mod think;

use std::rc::Rc;

use check::{Feedback, check};
use operation::{ChatOperation, ChatOutput};
use refusal::RefusalChain;
use shared::Chat;

use super::answer::Answer;
use super::attempts::{AttemptLoop, Called};
use super::children::Children;
use super::job::ChatJob;
use super::run::Run;
use super::stream::OutputStream;
use crate::chat::Error;

pub async fn answer<'a>(
    run: &'a Run,
    job: ChatJob,
    attempts: &mut AttemptLoop<'_>,
    children: &Children<'_>,
    stream: Option<&'a OutputStream<'a>>,
) -> Answer {
    let chat = Chat::new(run, job, attempts.first_choice().clone(), stream);
    let mut answer = Answer::default();
    match converse(&chat, attempts, children, &mut answer).await {
        Ok(forwarded_body) => {
            let model = &attempts.current().offering().model;
            answer.error = answer.refusals.last.as_ref().map(|refusal| refusal::as_error(model, refusal));
            content::address(&chat, &mut answer.content, model, forwarded_body, stream);
        }
        Err(error) => answer.error = Some(error),
    }
    answer
}

/// Asks until a reply is valid or stays refused. `answer` always holds the latest, so that a failure keeps
/// what led to it. Returns the provider's own body, if the client can have that as it is.
async fn converse(
    chat: &Chat<'_>,
    attempts: &mut AttemptLoop<'_>,
    children: &Children<'_>,
    answer: &mut Answer,
) -> Result<Option<Rc<String>>, Error> {
    let run = chat.run;
    let mut chain = RefusalChain::new(run);
    let mut feedback = None;
    loop {
        let operation = ChatOperation { chat, hop: chain.hop(), feedback: feedback.as_ref() };
        answer.validation.repairs.clear();
        let ChatOutput { sent, content, observed, forwarded_body, redeemed_for } =
            match attempts.call(&operation).await {
                Called::Answered(output) => output,
                Called::Failed(error, last) => {
                    answer.content = Default::default();
                    if let Some(last) = last {
                        answer.sent = last.sent;
                        answer.content = last.content;
                    }
                    return Err(error);
                }
            };
        answer.sent = sent;
        answer.content = content;
        answer.validation.errors.clear();

        answer.refusals =
            refusal::tally(run, std::mem::take(&mut answer.refusals), attempts.current(), &observed);
        if let Some(refusal) = observed.finish.and_then(|finish| finish.refusal) {
            if !chat.is_committed() && Box::pin(chain.advance(attempts, refusal, redeemed_for)).await? {
                continue;
            }
            return Ok(forwarded_body);
        }
        chain.spend_credit();

        let checking = Box::pin(check(run, children, &attempts.current().candidate, &answer.content));
        let Some(checked) = checking.await? else {
            answer.content.value = check::unchecked_value(run, &answer.content);
            return Ok(forwarded_body);
        };
        answer.validation.add(checked.errors, checked.repairs);
        if check::is_acceptable(run, &answer.validation) {
            let was_changed = content::adopt_value(chat, &mut answer.content, checked.value);
            return Ok(if was_changed { None } else { forwarded_body });
        }
        check::await_rerun(run, &answer.validation, chat.is_committed()).await?;
        feedback = Some(Feedback::new(run, &answer.content.text, &answer.validation.errors));
    }
}
