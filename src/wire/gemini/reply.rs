//! Reads Gemini's replies. A stream's events are partial replies, so one reader serves both.

use std::rc::Rc;

use super::OWN_CALL_ID;
use super::partial_arguments::PartialArguments;
use crate::catalog::Offering;
use crate::chat::{
    Content, Delta, Error, ErrorClass, Finish, Media, MediaKind, MediumTokens, Metering, Part, Protocol,
    Reply, ReplyBuilder, Source, StopReason, Usage,
};
use crate::json::{Json, Node, Writer};
use crate::wire::DeltaSink;
use crate::wire::errors::{cut_stream, malformed};
use crate::wire::forward::Edits;
use crate::wire::shared::{digest, filled};
use crate::wire::signatures::{issue, sign_thought};
use crate::wire::sse::{EventReader, Flow};

const BLOCKED: &[&str] = &[
    "SAFETY",
    "RECITATION",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "MODEL_ARMOR",
    "ESCALATION",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
];
const FAILED: &[&str] = &[
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
    "MISSING_THOUGHT_SIGNATURE",
    "PUP_LIMITED_DISABLED",
    "LANGUAGE",
    "OTHER",
    "IMAGE_OTHER",
    "NO_IMAGE",
];

pub fn read_whole(body: Node, offering: &Rc<Offering>) -> Result<Reply, Error> {
    let mut reader = Reader::new(offering);
    let mut builder = ReplyBuilder::default();
    reader.event("", body, &mut builder)?;
    if !reader.finished {
        return Err(malformed("a reply with no finished candidate"));
    }
    let logprobs = body.get("candidates").at(0).get("logprobsResult").as_json();
    Ok(Reply { logprobs, ..builder.finish() })
}

pub fn read_metering(body: Node, offering: &Rc<Offering>) -> Metering {
    let mut reader = Reader::new(offering);
    // The counts are read before a failed finish is raised.
    _ = reader.event("", body, &mut ReplyBuilder::default());
    reader.metering
}

pub struct Reader {
    offering: Rc<Offering>,
    started: bool,
    finished: bool,
    answered: bool,
    drew: bool,
    /// The last delta was text or reasoning that no signature has closed.
    text_is_open: bool,
    calls: usize,
    /// Of the last call, while more of them may come.
    arguments: Option<PartialArguments>,
    metering: Metering,
    searches: u64,
}

impl EventReader for Reader {
    fn event(&mut self, _name: &str, data: Node, sink: &mut dyn DeltaSink) -> Result<Flow, Error> {
        if !std::mem::replace(&mut self.started, true) {
            let [id, model] = ["responseId", "modelVersion"].map(|key| data.get(key).as_string());
            sink.delta(Delta::Start { id, model });
        }
        let mut candidates = data.get("candidates").items();
        let first = candidates.find(|candidate| candidate.get("index").as_u64().unwrap_or(0) == 0);
        let mut finish = blocked_prompt(data.get("promptFeedback")).map(Ok);
        if let Some(candidate) = first.filter(|_| !self.finished) {
            for part in candidate.get("content").get("parts").items() {
                self.part(part, data, sink)?;
            }
            let grounding = candidate.get("groundingMetadata");
            if grounding.get("groundingChunks").is_set() || candidate.get("citationMetadata").is_set() {
                sink.omit("citations");
            }
            let queries = grounding.get("webSearchQueries").items();
            self.searches = self.searches.max(queries.count() as u64);
            // Arguments that the token limit cut stay unfinished, so that they cannot pass for whole.
            if candidate.get("finishReason").is("STOP") {
                self.end_arguments(sink);
            }
            finish = finish.or_else(|| self.finish_of(candidate, sink));
        }
        let finish = finish.filter(|_| !std::mem::replace(&mut self.finished, true));
        let counts = data.get("usageMetadata");
        self.meter(counts, sink);
        if let Some(finish) = finish {
            sink.delta(Delta::Finish(Box::new(finish?)));
        }
        // Usage may trail the finish reason, in an event of its own.
        let is_counted = self.metering.usage.is_some() && !self.metering.output_pending;
        Ok(if is_counted { Flow::Last } else { Flow::Forward })
    }

    fn end(&mut self, _marked: bool, _sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if self.finished { Ok(()) } else { Err(cut_stream()) }
    }
}

impl Reader {
    pub fn new(offering: &Rc<Offering>) -> Self {
        Self {
            offering: offering.clone(),
            started: false,
            finished: false,
            answered: false,
            drew: false,
            text_is_open: false,
            calls: 0,
            arguments: None,
            metering: Metering::default(),
            searches: 0,
        }
    }

    fn part(&mut self, part: Node, reply: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let signature = issue(part.get("thoughtSignature"), &self.offering, Protocol::Gemini);
        let is_thought = part.get("thought").as_bool() == Some(true);
        if let Some(text) = filled(part.get("text")) {
            sink.delta(if is_thought { Delta::Reasoning(text) } else { Delta::Text(text) });
            self.text_is_open = true;
            self.answered |= !is_thought;
        } else if let Some(call) = part.get("functionCall").if_set() {
            self.call(call, reply, sink)?;
        } else if let Some(content) = whole_content(part) {
            self.drew |= matches!(content, Content::Media(Media { kind: MediaKind::Image, .. }));
            sink.delta(Delta::Part(Part::signed(content, signature)));
            (self.text_is_open, self.answered) = (false, true);
            return Ok(());
        } else if !self.text_is_open {
            // A signature on empty text belongs to the text before it. Without any, it stands alone.
            signature.into_iter().for_each(|signature| sink.delta(sign_thought(signature, false)));
            return Ok(());
        }
        if let Some(signature) = signature {
            sink.delta(Delta::Signature(signature));
            self.text_is_open = false;
        }
        Ok(())
    }

    fn call(&mut self, call: Node, reply: Node, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if let Some(name) = call.get("name").as_string() {
            self.end_arguments(sink);
            self.begin_call(name, call, reply, sink);
        } else if self.arguments.is_none() {
            return Err(malformed("a function call without a name"));
        }
        if let Some(arguments) = &mut self.arguments {
            for piece in call.get("partialArgs").items() {
                pass_arguments(self.calls, &arguments.push(piece)?, sink);
            }
        }
        let mut pieces = call.get("partialArgs").items().chain([call]);
        if !pieces.any(|piece| piece.get("willContinue").as_bool() == Some(true)) {
            self.end_arguments(sink);
        }
        Ok(())
    }

    fn end_arguments(&mut self, sink: &mut dyn DeltaSink) {
        if let Some(arguments) = self.arguments.take() {
            pass_arguments(self.calls, &arguments.finish(), sink);
        }
    }

    fn begin_call(&mut self, name: String, call: Node, reply: Node, sink: &mut dyn DeltaSink) {
        let index = self.calls;
        let id = call.get("id").as_string().filter(|id| !id.is_empty()).unwrap_or_else(|| {
            // Other protocols need ids that are unique in the whole conversation.
            let occasion = reply.get("responseId").or(reply.get("usageMetadata")).raw();
            [OWN_CALL_ID, &digest(&format!("{occasion}{index}{}", call.raw()), 20)].concat()
        });
        sink.delta(Delta::ToolCall { index, id, name });
        self.calls += 1;
        self.text_is_open = false;
        self.answered = true;
        match call.get("args").if_set() {
            Some(arguments) => pass_arguments(self.calls, arguments.raw(), sink),
            None => self.arguments = Some(PartialArguments::default()),
        }
    }

    fn finish_of(&self, candidate: Node, sink: &mut dyn DeltaSink) -> Option<Result<Finish, Error>> {
        let word = candidate.get("finishReason").as_str()?;
        let explanation = candidate.get("finishMessage").as_string();
        let reason = match &*word {
            "" | "FINISH_REASON_UNSPECIFIED" => return None,
            "STOP" if self.calls > 0 => StopReason::ToolUse,
            "STOP" => StopReason::EndTurn,
            "MAX_TOKENS" => StopReason::MaxTokens,
            "CONTINUATION" => {
                let mut block = Writer::default();
                block.object().field("continuationToken", candidate.get("continuationToken")).end_object();
                sink.delta(Delta::Part(native(block.take_json()).into()));
                StopReason::MaxTokens
            }
            word if BLOCKED.contains(&word) => return Some(Ok(refused(word, explanation))),
            word if FAILED.contains(&word) => {
                // Not `server`: what one prompt provokes must not open the circuit for everyone.
                let message =
                    format!("the model could not finish: {}", explanation.as_deref().unwrap_or(word));
                return Some(Err(Error::new(ErrorClass::Unknown, message).with_code(word)));
            }
            word => StopReason::Other(word.into()),
        };
        Some(Ok(Finish::new(reason, None, None)))
    }

    fn meter(&mut self, counts: Node, sink: &mut dyn DeltaSink) {
        let Some(prompt) = counts.get("promptTokenCount").as_u64() else { return };
        let count = |key| counts.get(key).as_u64();
        let cached = count("cachedContentTokenCount").unwrap_or(0);
        let (answer, thoughts) = (count("candidatesTokenCount"), count("thoughtsTokenCount"));
        let medium = |modality| {
            let count = |key| {
                let entries = counts.get(key).items().filter(|entry| entry.get("modality").is(modality));
                entries.filter_map(|entry| entry.get("tokenCount").as_u64()).fold(0, u64::saturating_add)
            };
            let prompt = count("promptTokensDetails").saturating_add(count("toolUsePromptTokensDetails"));
            MediumTokens::reported(prompt, count("cacheTokensDetails"), count("candidatesTokensDetails"))
        };
        let mut image_tokens = medium("IMAGE");
        if self.drew && !counts.get("candidatesTokensDetails").is_set() {
            image_tokens.output = answer.unwrap_or(0);
        }
        let usage = Usage {
            audio_tokens: medium("AUDIO"),
            image_tokens,
            input_tokens: prompt
                .saturating_sub(cached)
                .saturating_add(count("toolUsePromptTokenCount").unwrap_or(0)),
            output_tokens: answer.unwrap_or(0).saturating_add(thoughts.unwrap_or(0)),
            cache_read_tokens: cached,
            reasoning_tokens: thoughts,
            searches: self.searches,
            ..Usage::default()
        };
        // Zeros are left out, so a missing count is zero only if nothing was said.
        let output_pending = !self.finished || (answer.is_none() && self.answered);
        if (self.metering.usage, self.metering.output_pending) != (Some(usage), output_pending) {
            let service_tier = service_tier(counts);
            self.metering =
                Metering { usage: Some(usage), output_pending, service_tier, ..Metering::default() };
            sink.delta(Delta::Metering(Box::new(self.metering.clone())));
        }
    }
}

/// Adds to the arguments of the last of `calls`.
fn pass_arguments(calls: usize, text: &str, sink: &mut dyn DeltaSink) {
    if !text.is_empty() {
        sink.delta(Delta::ToolArguments { index: calls.saturating_sub(1), text: text.into() });
    }
}

fn service_tier(counts: Node) -> Option<String> {
    let on_vertex =
        || Some(counts.get("trafficType").as_str()?.strip_prefix("ON_DEMAND_")?.to_ascii_lowercase());
    counts.get("serviceTier").as_string().or_else(on_vertex)
}

fn blocked_prompt(feedback: Node) -> Option<Finish> {
    let reason = feedback.get("blockReason").as_str().filter(|reason| !reason.ends_with("UNSPECIFIED"))?;
    Some(refused(&reason, feedback.get("blockReasonMessage").as_string()))
}

fn refused(reason: &str, explanation: Option<String>) -> Finish {
    Finish::new(StopReason::Refusal, Some(reason.to_ascii_lowercase()), explanation)
}

/// Media, or what only Gemini knows, such as code that it ran. None for a part that holds nothing.
fn whole_content(part: Node) -> Option<Content> {
    let blob = part.get("inlineData");
    let is_thought = part.get("thought").as_bool() == Some(true);
    if let (Some(data), Some(mime_type), false) =
        (blob.get("data").as_text(), blob.get("mimeType").as_string(), is_thought)
    {
        let kind = MediaKind::of_mime_type(&mime_type);
        return Some(Content::Media(Media::new(kind, Source::Data(data), Some(mime_type))));
    }
    let is_empty = part.get("text").exists()
        || part.members().all(|(key, _)| key.is("thought") || key.is("thoughtSignature"));
    (!is_empty).then(|| {
        // Kept apart from the block, so that it goes back only to its issuer.
        let mut unsigned = Edits::default();
        unsigned.remove("thoughtSignature");
        native(unsigned.json(part))
    })
}

fn native(block: Json) -> Content {
    Content::Native { protocol: Protocol::Gemini, block }
}
