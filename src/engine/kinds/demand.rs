//! How much a request of each kind holds, is likely to use, and can use at most.

use crate::chat::{MediumTokens, ModelKind, Usage, estimate_tokens};
use crate::json::{Json, Node, Writer};
use crate::wire::kinds::Form;

/// For each image sent or asked for, at the largest sizes sold.
const IMAGE_TOKENS: u64 = 20_000;
/// Speech is stored at no less than 6 kbit/s, and usually at about 128.
const FEWEST_AUDIO_BYTES_A_SECOND: f64 = 750.0;
const USUAL_AUDIO_BYTES_A_SECOND: f64 = 16_000.0;
const AUDIO_TOKENS_A_SECOND: f64 = 32.0;
const SPOKEN_TOKENS_A_CHARACTER: u64 = 8;
/// Cohere bills a query for every hundred chunks, and a document for a chunk in every 500 tokens.
const CHUNKS_A_SEARCH: u64 = 100;
const TOKENS_A_CHUNK: u64 = 500;
/// A decision's framing and answer, for each question.
const QUESTION_TOKENS: u64 = 256;

pub fn characters(text: Node) -> usize {
    text.as_text().map_or(text.raw().len(), |text| text.characters())
}

/// What a record keeps of the request.
pub fn sizes(form: &Form) -> Json {
    let mut out = Writer::default();
    out.object().field("characters", text_characters(form));
    match form.kind {
        ModelKind::Embedding => out.field("texts", form.inputs().len()),
        ModelKind::Image => out.field("images", form.image_count()),
        ModelKind::Rerank => out.field("documents", form.document_count()),
        ModelKind::Decision => out.field("questions", question_count(form)),
        _ => &mut out,
    };
    out.optional("fileBytes", Some(form.file_bytes()).filter(|bytes| *bytes > 0)).end_object().take_json()
}

/// No text has more tokens than bytes.
pub fn at_most(form: &Form) -> Usage {
    let bytes = form.fields().raw().len() as u64;
    let text_bytes = form.text().raw().len() as u64;
    match form.kind {
        ModelKind::Image => {
            let sources = (form.uploads.len() + form.fields().get("images").items().count()) as u64;
            let input = text_bytes + sources * IMAGE_TOKENS;
            Usage { images: form.image_count(), ..Usage::tokens(input, form.image_count() * IMAGE_TOKENS) }
        }
        ModelKind::Speech => {
            let characters = text_characters(form) as u64;
            Usage { characters, ..Usage::tokens(bytes, text_bytes * SPOKEN_TOKENS_A_CHARACTER) }
        }
        ModelKind::Transcription => audio(form, FEWEST_AUDIO_BYTES_A_SECOND, bytes, 1.0),
        ModelKind::Rerank => {
            let documents = form.document_count() as u64;
            let tokens = bytes + text_bytes * documents;
            Usage {
                searches: (documents + tokens / TOKENS_A_CHUNK).div_ceil(CHUNKS_A_SEARCH),
                ..Usage::tokens(tokens, 0)
            }
        }
        ModelKind::Decision => {
            let framing = question_count(form) * QUESTION_TOKENS;
            let images = form.fields().raw().matches("\"image_url\"").count() as u64;
            Usage::tokens(bytes + framing + images * IMAGE_TOKENS, framing)
        }
        ModelKind::Embedding | ModelKind::Chat => Usage::tokens(bytes, 0),
    }
}

/// For a provider that reports nothing, or a call that was cut.
pub fn estimate(form: &Form) -> Usage {
    let tokens = estimate_tokens(text_characters(form));
    let usage = match form.kind {
        ModelKind::Image => Usage { images: form.image_count(), ..Usage::tokens(tokens, 0) },
        ModelKind::Speech => Usage { characters: text_characters(form) as u64, ..Usage::default() },
        ModelKind::Transcription => audio(form, USUAL_AUDIO_BYTES_A_SECOND, tokens, 0.125),
        ModelKind::Rerank => {
            let searches = (form.document_count() as u64).div_ceil(CHUNKS_A_SEARCH);
            Usage { searches, ..Usage::tokens(estimate_tokens(form.fields().raw().len()), 0) }
        }
        ModelKind::Decision => Usage::tokens(estimate_tokens(form.fields().raw().len()), 0),
        ModelKind::Embedding | ModelKind::Chat => Usage::tokens(tokens, 0),
    };
    Usage { estimated: true, ..usage }
}

fn audio(form: &Form, bytes_a_second: f64, text_tokens: u64, output_share: f64) -> Usage {
    let seconds = (form.file_bytes() as f64 / bytes_a_second).ceil();
    let tokens = seconds * AUDIO_TOKENS_A_SECOND;
    Usage {
        seconds,
        audio_tokens: MediumTokens { input: tokens as u64, ..MediumTokens::default() },
        ..Usage::tokens(tokens as u64 + text_tokens, (tokens * output_share) as u64)
    }
}

fn text_characters(form: &Form) -> usize {
    if form.kind == ModelKind::Embedding {
        form.inputs().into_iter().map(characters).sum()
    } else {
        characters(form.text())
    }
}

fn question_count(form: &Form) -> u64 {
    form.fields().get("questions").items().count() as u64
}
