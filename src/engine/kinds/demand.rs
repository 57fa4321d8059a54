//! How much a request of each kind holds, is likely to use, and can use at most.

use crate::chat::{MediumTokens, ModelKind, Usage, estimate_tokens};
use crate::govern::{AUDIO_TOKENS_A_SECOND, USUAL_AUDIO_BYTES_A_SECOND, most_audio_seconds};
use crate::json::{Json, Node, Writer};
use crate::wire::kinds::Form;

/// For each image sent or asked for, at the largest sizes sold.
const IMAGE_TOKENS: u64 = 20_000;
const USUAL_TRANSCRIPT_TOKENS_A_SECOND: u64 = 4;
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
        ModelKind::Transcription => {
            audio(most_audio_seconds(form.file_bytes() as u64), bytes, AUDIO_TOKENS_A_SECOND)
        }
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

/// What a budget reserves by default.
pub fn likely(form: &Form) -> Usage {
    match form.kind {
        // The estimate leaves out their output and the images that they read, so they take a quarter of the most.
        ModelKind::Image | ModelKind::Speech | ModelKind::Decision => {
            let most = at_most(form);
            Usage {
                input_tokens: most.input_tokens.div_ceil(4),
                output_tokens: most.output_tokens.div_ceil(4),
                ..most
            }
        }
        _ => estimate(form),
    }
}

/// For a provider that reports nothing, or a call that was cut.
pub fn estimate(form: &Form) -> Usage {
    let tokens = estimate_tokens(text_characters(form));
    let usage = match form.kind {
        ModelKind::Image => Usage { images: form.image_count(), ..Usage::tokens(tokens, 0) },
        ModelKind::Speech => Usage { characters: text_characters(form) as u64, ..Usage::default() },
        ModelKind::Transcription => {
            let seconds = (form.file_bytes() as u64).div_ceil(USUAL_AUDIO_BYTES_A_SECOND);
            audio(seconds, tokens, USUAL_TRANSCRIPT_TOKENS_A_SECOND)
        }
        ModelKind::Rerank => {
            let searches = (form.document_count() as u64).div_ceil(CHUNKS_A_SEARCH);
            Usage { searches, ..Usage::tokens(estimate_tokens(form.fields().raw().len()), 0) }
        }
        ModelKind::Decision => Usage::tokens(estimate_tokens(form.fields().raw().len()), 0),
        ModelKind::Embedding | ModelKind::Chat => Usage::tokens(tokens, 0),
    };
    Usage { estimated: true, ..usage }
}

fn audio(seconds: u64, text_tokens: u64, output_tokens_a_second: u64) -> Usage {
    let heard = seconds * AUDIO_TOKENS_A_SECOND;
    Usage {
        seconds: seconds as f64,
        audio_tokens: MediumTokens { input: heard, ..MediumTokens::default() },
        ..Usage::tokens(heard + text_tokens, seconds * output_tokens_a_second)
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
