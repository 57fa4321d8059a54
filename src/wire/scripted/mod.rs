//! A vendor that plays a script instead of calling a model. It answers in a real protocol, so
//! everything but the network runs as it would in production.

mod answer;
mod embedding;
mod playback;

use std::cell::RefCell;
use std::rc::Rc;

use playback::{Ending, Playback};

use super::kinds::Form;
use super::{ClientRequest, Stamp, deltas_of, write_error};
use crate::catalog::{Script, ScriptStep};
use crate::chat::{Conversation, Delta, Error, ErrorClass, Message, Protocol, Reply, Role};
use crate::host::{Host, HttpRequest, HttpResponse, PendingResponse};
use crate::json::{Text, Writer, suggestion};

/// Stands for every model that the script does not name.
const ANY_MODEL: &str = "*";
const EMBEDDINGS: &str = "/embeddings";

/// How many steps each scripted model has played, by the address of its steps.
#[derive(Default)]
pub struct ScriptState(RefCell<Vec<(usize, usize)>>);

impl ScriptState {
    const MOST_MODELS: usize = 4096;

    fn take_turn(&self, steps: &[ScriptStep]) -> usize {
        let (mut turns, key) = (self.0.borrow_mut(), steps.as_ptr().addr());
        let turn = turns.iter().position(|(known, _)| *known == key).map_or(0, |at| turns.remove(at).1);
        if turns.len() >= Self::MOST_MODELS {
            turns.remove(0);
        }
        turns.push((key, turn.saturating_add(1)));
        turn
    }
}

/// Answers `request` as a provider would.
pub fn send(script: &Rc<Script>, request: HttpRequest, host: &Host, state: &ScriptState) -> PendingResponse {
    let protocol = match request.url.rsplit('/').next() {
        Some("messages" | "count_tokens") => Protocol::Anthropic,
        Some("responses") => Protocol::OpenAiResponses,
        _ => Protocol::OpenAiChat,
    };
    let mut playback = Playback::new(host.clock.clone());
    let delay_ms = play(script, protocol, request, host, state, &mut playback).unwrap_or_else(|error| {
        fail(protocol, &error.message, error.status.unwrap_or(400), &mut playback);
        0
    });
    let clock = host.clock.clone();
    Box::pin(async move {
        if delay_ms > 0 {
            clock.sleep(delay_ms).await;
        }
        Ok(Box::new(playback) as Box<dyn HttpResponse>)
    })
}

/// Fills `playback`, and returns the wait before it begins.
fn play(
    script: &Script,
    protocol: Protocol,
    request: HttpRequest,
    host: &Host,
    state: &ScriptState,
    playback: &mut Playback,
) -> Result<u64, Error> {
    let asked = Asked::read(protocol, request)?;
    let (model, conversation) = asked.subject()?;
    let steps = script.iter().find(|(known, _)| **known == model).map(|(_, steps)| steps);
    let steps = steps.or(script.get(ANY_MODEL)).ok_or_else(|| {
        let hint = suggestion(&model, script.keys().map(String::as_str));
        not_found(format!("the script has no model `{model}`{hint}"))
    })?;
    let step =
        choose(steps, &conversation, state).ok_or_else(|| not_found("no step's `when` matches".into()))?;

    playback.retry_after_ms = step.retry_after_ms;
    match (step.status, asked) {
        (Some(status), _) => {
            fail(protocol, step.message.as_deref().unwrap_or("a scripted failure"), status, playback)
        }
        (None, Asked::Chat(request)) => {
            let id = format!("scripted-{:016x}", host.random.next_u64());
            let stamp = Stamp { id, model, now_ms: host.clock.now_ms() };
            succeed(&request, answer::reply(step, &conversation, &stamp.id), step, &stamp, playback);
        }
        (None, Asked::Embeddings(form, texts)) => {
            let reply = embedding::reply(&form, &texts, step)?;
            playback.ending = ending(step);
            playback.chunks.extend((playback.ending == Ending::Whole).then_some(reply));
        }
    }
    Ok(step.delay_ms.map_or(0, |delay| delay.0))
}

enum Asked {
    Chat(Box<ClientRequest>),
    Embeddings(Form, Vec<String>),
}

impl Asked {
    fn read(protocol: Protocol, request: HttpRequest) -> Result<Self, Error> {
        if request.url.ends_with(EMBEDDINGS) {
            let form = Form::read(EMBEDDINGS, "", request.body)?;
            let texts = embedding::texts(&form);
            return Ok(Self::Embeddings(form, texts));
        }
        if !["/chat/completions", "/messages", "/responses"].iter().any(|path| request.url.ends_with(path)) {
            return Err(not_found("only chat and embeddings can be scripted".into()));
        }
        ClientRequest::read(protocol, request.body, &|_| None).map(Box::new).map(Self::Chat)
    }

    /// The model, and what a step's `when` is looked for in.
    fn subject(&self) -> Result<(String, Rc<Conversation>), Error> {
        match self {
            Self::Chat(request) => Ok((request.model.clone(), request.conversation()?)),
            Self::Embeddings(form, texts) => {
                let messages = vec![Message::text(Role::User, texts.join("\n"))];
                let model = form.fields().get("model").as_string().unwrap_or_default();
                Ok((model, Rc::new(Conversation { messages, ..Conversation::default() })))
            }
        }
    }
}

fn ending(step: &ScriptStep) -> Ending {
    match (step.cut, step.hang) {
        (Some(true), _) => Ending::Cut,
        (_, Some(true)) => Ending::Hang,
        _ => Ending::Whole,
    }
}

fn not_found(message: String) -> Error {
    let mut error = Error::new(ErrorClass::Model, message);
    error.status = Some(404);
    error
}

/// A match in the last message beats one earlier in the conversation, so a tool's result can pick the next step.
fn choose<'s>(
    steps: &'s [ScriptStep],
    conversation: &Conversation,
    state: &ScriptState,
) -> Option<&'s ScriptStep> {
    let conditional =
        steps.iter().filter_map(|step| Some((step.when.as_ref()?.to_lowercase(), step))).collect::<Vec<_>>();
    let matched =
        conversation.messages.iter().rev().take_while(|_| !conditional.is_empty()).find_map(|message| {
            let text = answer::text_of(&message.content).to_lowercase();
            conditional.iter().find(|(when, _)| text.contains(when)).map(|(_, step)| *step)
        });
    matched.or_else(|| {
        steps.iter().filter(|step| step.when.is_none()).take(state.take_turn(steps).saturating_add(1)).last()
    })
}

fn fail(protocol: Protocol, message: &str, status: u16, playback: &mut Playback) {
    let error = Error::new(ErrorClass::Unknown, format!("[scripted] {message}")).with_code("scripted");
    playback.status = status;
    playback.chunks.push_back(write_error(protocol, &error, status));
}

fn succeed(request: &ClientRequest, reply: Reply, step: &ScriptStep, stamp: &Stamp, playback: &mut Playback) {
    playback.ending = ending(step);
    let is_whole = playback.ending == Ending::Whole;
    if !request.stream {
        return playback.chunks.extend(is_whole.then(|| request.write_reply(&reply, stamp)));
    }
    (playback.is_stream, playback.pace_ms) = (true, step.pace_ms.map_or(0, |pace| pace.0));
    let (mut encoder, mut out) = (request.stream_encoder(stamp), Writer::default());
    for delta in deltas_of(reply)
        .into_iter()
        .flat_map(in_words)
        .filter(|delta| is_whole || !matches!(delta, Delta::Finish(_)))
    {
        encoder.delta(&delta, &mut out);
        playback.chunks.extend(Some(out.take()).filter(|chunk| !chunk.is_empty()));
    }
    if is_whole {
        encoder.finish(&mut out);
        playback.chunks.push_back(out.take());
    }
}

/// A long text comes in a bounded number of pieces, so that an echo costs little more than its input.
fn in_words(delta: Delta) -> Vec<Delta> {
    const MOST_PIECES: usize = 4096;
    let (text, rebuild): (_, fn(Text) -> Delta) = match &delta {
        Delta::Text(text) => (text.decode(), Delta::Text),
        Delta::Reasoning(text) => (text.decode(), Delta::Reasoning),
        _ => return vec![delta],
    };
    let mut words = text.split_inclusive(' ');
    let mut pieces: Vec<_> = words.by_ref().take(MOST_PIECES).map(|word| rebuild(word.into())).collect();
    pieces.extend(
        Some(words.collect::<String>()).filter(|rest| !rest.is_empty()).map(|rest| rebuild(rest.into())),
    );
    pieces
}
