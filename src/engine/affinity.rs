//! Tells which conversation a request belongs to, so that all its turns go where its prompt cache is.

use super::job::{ChatJob, Job, Recipient};
use super::run::Run;
use crate::chat::{Media, Source};
use crate::digest::QuickHash;
use crate::json::{Json, Node};
use crate::prompt::Attachment;
use crate::select::Affinity;
use crate::wire::ChatInput;

/// The request's session, else its cache key, else its opening. Other kinds than chat have no cache to keep.
pub fn affinity(run: &Run, job: &Job) -> Affinity {
    let named = |name: &str| QuickHash::of(&[name]).finish();
    let session = run.request.details.session.as_deref().filter(|session| !session.is_empty());
    let hash = session.map(named).or_else(|| match job {
        Job::Chat(chat) => cache_key(run, &chat.input).as_deref().map(named).or_else(|| opening(run, chat)),
        Job::Count(_) | Job::Kind { .. } => None,
    });
    Affinity(hash.unwrap_or_else(|| run.context.host.random.next_u64()))
}

/// OpenAI's `prompt_cache_key`, which the library's callers give among their `vendorOptions`.
fn cache_key(run: &Run, input: &ChatInput) -> Option<String> {
    let key_in = |body: Node| body.get("prompt_cache_key").as_string().filter(|key| !key.is_empty());
    match input {
        ChatInput::Proxied(client) => key_in(client.body()),
        ChatInput::Neutral(_) => {
            let options = run.request.options.parameters.vendor_options.as_ref()?;
            options.values().find_map(|fields| key_in(fields.document().ok()?.root()))
        }
    }
}

/// A hash of all that comes before the model's first turn. The system prompt alone would send every
/// conversation of an application to one place, and so would the first message of an agent that opens with
/// its project's notes. A prompt is not rendered yet, so its templates and variables stand for it.
fn opening(run: &Run, ChatJob { input, recipient }: &ChatJob) -> Option<u64> {
    let request = &run.request;
    let mut hash = QuickHash::default();
    let mut add = |piece: &str| hash = hash.text(piece);
    request.prompt.iter().flat_map(|prompt| &prompt.templates).for_each(|template| add(&template.source));
    request.data.iter().chain(&request.template_data).map(Json::raw).for_each(&mut add);
    request.details.system_prompt_override.as_deref().into_iter().for_each(&mut add);
    if let Recipient::Library { files } = recipient {
        files.iter().map(content_of).for_each(&mut add);
    }
    input.read_opening(&mut add).ok()?;
    Some(hash.finish())
}

fn content_of(file: &Attachment) -> &str {
    match (&file.media, &file.text) {
        (Some(Media { source: Source::FileId(id), .. }), _) => id,
        (Some(Media { source: Source::Data(text) | Source::Url(text), .. }), _) | (None, Some(text)) => {
            text.escaped()
        }
        (None, None) => "",
    }
}
