//! Where a run asks its host's response cache, and how an answer from it is replayed.

use std::rc::Rc;

use super::answer::{Answer, CacheOrigin, Content};
use super::cache_host::{CacheQuery, CachedAnswer, CachedBody, Subject};
use super::job::{ChatJob, Job};
use super::run::Run;
use super::stream::{EventBuffer, OutputStream};
use crate::chat::{Message, ModelKind, Part, Reply, StopReason};
use crate::json::{Document, Json, Problem};
use crate::record::CacheStatus;
use crate::wire::ChatInput;

/// The answer from the cache, or the error that ended the wait for it. None means that the run must call.
pub async fn answer(run: &Run, job: &Job, ttl_ms: u64, stream: Option<&OutputStream<'_>>) -> Option<Answer> {
    let cache = run.context.services.response_cache.as_ref().filter(|_| !matches!(job, Job::Count(_)))?;
    let mut found = None;
    if let Some(subject) = subject_of(job) {
        let mut looking = cache.look_up(CacheQuery {
            request: &run.request,
            prompt: run.plan.prompt.as_deref(),
            subject,
            ttl_ms,
            timeout_ms: run.plan.settings.timeout_ms.as_limit(),
        });
        let mut timeouts = run.timeouts(&run.context.cancellation, run.deadline());
        found = match timeouts.bound(|context| looking.as_mut().poll(context)).await {
            Ok(found) => found,
            Err(error) => return Some(Answer::failed(error)),
        };
    }
    let answer = found.and_then(|cached| replay(cached, job, stream).ok());
    run.cache_status.set(Some(if answer.is_some() { CacheStatus::Hit } else { CacheStatus::Miss }));
    answer
}

/// None for a request whose answer is never kept.
fn subject_of(job: &Job) -> Option<Subject<'_>> {
    match job {
        // What the provider holds, such as a conversation, can change under the same id.
        _ if job.stored_reference().is_some() => None,
        // Only the first of several choices says whether it was cut.
        Job::Chat(ChatJob { input: ChatInput::Proxied(client), .. }) if client.choices == 1 => {
            Some(Subject::Client(client))
        }
        Job::Chat(ChatJob { input: ChatInput::Neutral(conversation), .. }) => {
            Some(Subject::Rendered(&conversation.messages))
        }
        Job::Kind { form, for_client } if form.kind != ModelKind::Speech => {
            Some(Subject::Kind { form, for_client: *for_client })
        }
        _ => None,
    }
}

fn replay(cached: CachedAnswer, job: &Job, stream: Option<&OutputStream>) -> Result<Answer, Problem> {
    let stop_reason = cached.stop_reason.as_deref().map(StopReason::parse);
    let mut content = Content { reported_model: cached.reported_model, stop_reason, ..Content::default() };
    match (cached.body, stream) {
        (CachedBody::Sent(body), None) => content.client_body = Some(Rc::new(body)),
        (CachedBody::Sent(sent), Some(stream)) => {
            let mut events = EventBuffer::forwarded();
            events.frame(&sent);
            stream.end_with(events);
        }
        (CachedBody::Result { messages, value, logprobs }, _) => {
            content.logprobs = logprobs.map(Json::parse).transpose()?;
            content.value = value.map(Json::parse).transpose()?;
            content.message = Message::read_list(Document::parse(messages)?.root())?.pop();
            let parts = content.message.as_ref().map(|message| message.content.clone()).unwrap_or_default();
            content.text = Part::join_text(&parts);
            if let (Some(stream), Job::Chat(ChatJob { recipient, .. })) = (stream, job) {
                let model = cached.model.as_deref().unwrap_or_default();
                stream.end_with_reply(recipient, model, &Reply { parts, ..Reply::default() });
            }
        }
    }
    let origin = CacheOrigin { run_id: cached.run_id, model: cached.model, vendor: cached.vendor };
    let mut answer = Answer { content, ..Answer::default() };
    answer.sent.dropped = cached.dropped;
    answer.refusals.served_model.clone_from(&origin.model);
    answer.refusals.served_by_fallback = cached.served_by_fallback;
    answer.cached = Some(Box::new(origin));
    Ok(answer)
}
