//! Embeddings, images and speech at Gemini, to and from OpenAI's form.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Body, Form, Piece, usage_json};
use crate::catalog::{EmbeddingApi, Offering};
use crate::chat::{Content, Error, ErrorClass, Media, Metering, ModelKind, Protocol, Source, Usage};
use crate::json::{Document, Kind, Node, Writer};
use crate::wire::errors::{malformed, uncarried};
use crate::wire::gemini::{Gemini, is_vertex, resource};
use crate::wire::{Dropped, Encoded, ProviderCodec};

const DEFAULT_VOICE: &str = "Kore";
const DEFAULT_SAMPLE_RATE: u32 = 24_000;

pub fn texts_per_call(offering: &Offering) -> usize {
    match offering.capabilities.embedding_api {
        _ if !is_vertex(offering) => 100,
        Some(EmbeddingApi::EmbedContent | EmbeddingApi::PredictOne) => 1,
        _ => 250,
    }
}

pub fn encode(form: &Form, offering: &Offering) -> Result<Encoded, Error> {
    let (fields, mut out) = (form.fields(), Writer::default());
    out.object();
    let (method, carried): (_, &[&str]) = match form.kind {
        ModelKind::Embedding => {
            (write_embedding(form, offering, &mut out)?, &["input", "dimensions", "encoding_format"])
        }
        ModelKind::Image if form.upload("mask").is_none() && !fields.get("images").is_set() => {
            open_generation(form, "IMAGE", &mut out).end_object();
            ("generateContent", &["prompt", "n"])
        }
        ModelKind::Speech
            if fields
                .get("response_format")
                .as_str()
                .is_none_or(|format| format == "wav" || format == "pcm") =>
        {
            open_generation(form, "AUDIO", &mut out).key("speechConfig").object().key("voiceConfig").object();
            let voice = fields.get("voice").as_string().unwrap_or_else(|| DEFAULT_VOICE.into());
            out.key("prebuiltVoiceConfig").object().field("voiceName", voice).end_object();
            out.end_object().end_object().end_object();
            ("generateContent", &["input", "voice", "response_format"])
        }
        ModelKind::Image => return Err(uncarried("a mask or an image reference", Protocol::Gemini)),
        ModelKind::Speech => {
            return Err(uncarried("an audio format other than wav or pcm", Protocol::Gemini));
        }
        other => return Err(uncarried(&format!("a request of kind {other}"), Protocol::Gemini)),
    };
    let mut dropped = Dropped::default();
    dropped.unknown(fields, "", &[carried, &["model"]].concat());

    let path = format!("/{}:{method}", resource(offering));
    Ok(Encoded { path, body: out.end_object().take(), dropped: dropped.0, ..Encoded::default() })
}

fn write_embedding(form: &Form, offering: &Offering, out: &mut Writer) -> Result<&'static str, Error> {
    let (texts, dimensions) = (form.inputs(), form.fields().get("dimensions").if_set());
    if texts.iter().any(|text| text.kind() != Kind::String) {
        return Err(uncarried("input given as tokens", Protocol::Gemini));
    }
    if is_vertex(offering) && offering.capabilities.embedding_api == Some(EmbeddingApi::EmbedContent) {
        out.key("content").object().key("parts").array().object().optional("text", texts.first());
        out.end_object().end_array().end_object();
        out.key("embedContentConfig").object().optional("outputDimensionality", dimensions).end_object();
        return Ok("embedContent");
    }
    if is_vertex(offering) {
        out.key("instances").array();
        for text in texts {
            out.object().field("content", text).end_object();
        }
        out.end_array().key("parameters").object().optional("outputDimensionality", dimensions).end_object();
        return Ok("predict");
    }
    out.key("requests").array();
    for text in texts {
        out.object().field("model", resource(offering)).key("content").object().key("parts").array();
        out.object().field("text", text).end_object().end_array().end_object();
        out.optional("outputDimensionality", dimensions).end_object();
    }
    out.end_array();
    Ok("batchEmbedContents")
}

/// Writes the contents, and leaves `generationConfig` open.
fn open_generation<'w>(form: &Form, modality: &str, out: &'w mut Writer) -> &'w mut Writer {
    out.key("contents").array().object().field("role", "user").key("parts").array();
    for upload in form.uploads.iter() {
        out.object().key("inlineData").object().field("mimeType", &upload.mime_type);
        out.field("data", STANDARD.encode(&upload.bytes)).end_object().end_object();
    }
    out.object().field("text", form.text()).end_object().end_array().end_object().end_array();
    out.key("generationConfig").object().field("responseModalities", &[modality][..])
}

pub fn decode(form: &Form, offering: &Rc<Offering>, reply: &Document) -> Result<Piece, Error> {
    if form.kind == ModelKind::Embedding {
        return read_embeddings(form, reply.root());
    }
    let reply = Gemini.decode(reply.root(), offering)?;
    let mut media = reply.parts.iter().filter_map(|part| match &part.content {
        Content::Media(Media { source: Source::Data(data), mime_type, .. }) => {
            Some((data, mime_type.as_deref().unwrap_or_default()))
        }
        _ => None,
    });
    // A thinking model's drafts come before its final image.
    let Some((data, mime_type)) = media.next_back() else {
        return Err(Error::new(
            ErrorClass::Model,
            format!("the model returned no {}: it stopped with {}", form.kind, reply.finish.reason.as_str()),
        ));
    };
    let body = if form.kind == ModelKind::Image {
        let mut out = Writer::default();
        out.object().key("data").array().object().field("b64_json", data).end_object().end_array();
        out.field("output_format", mime_type.trim_start_matches("image/"))
            .optional("usage", reply.metering.usage.as_ref().map(usage_json));
        Body::parse(form, out.end_object().take())?
    } else {
        let samples = STANDARD.decode(&*data.decode()).map_err(|_| malformed("audio that is not base64"))?;
        let rate = mime_type.split_once("rate=").and_then(|(_, rate)| rate.split(';').next()?.parse().ok());
        match (samples.starts_with(b"RIFF"), form.fields().get("response_format").is("pcm")) {
            (false, true) => Body::Bytes { mime_type: "audio/pcm".into(), bytes: samples },
            (false, false) => Body::Bytes {
                mime_type: "audio/wav".into(),
                bytes: wav(&samples, rate.unwrap_or(DEFAULT_SAMPLE_RATE)),
            },
            (true, _) => Body::Bytes { mime_type: "audio/wav".into(), bytes: samples },
        }
    };
    Ok(Piece { body, metering: reply.metering })
}

fn read_embeddings(form: &Form, reply: Node) -> Result<Piece, Error> {
    let mut out = Writer::with_capacity(reply.span().len());
    let mut tokens = reply.get("usageMetadata").get("promptTokenCount").as_u64().unwrap_or(0);
    out.object().key("data").array();
    let listed = reply.get("embeddings").or(reply.get("predictions")).items();
    for item in reply.get("embedding").if_set().into_iter().chain(listed) {
        let embedding = item.get("embeddings").or(item);
        let statistics = embedding.get("statistics").as_json().and_then(|json| json.document().ok());
        tokens = tokens
            .saturating_add(statistics.and_then(|it| it.root().get("token_count").as_u64()).unwrap_or(0));
        out.object().field("embedding", embedding.get("values")).end_object();
    }
    let metering = Metering { usage: (tokens > 0).then(|| Usage::tokens(tokens, 0)), ..Metering::default() };
    Ok(Piece { body: Body::parse(form, out.end_array().end_object().take())?, metering })
}

/// Wraps 16-bit mono samples, which no player opens bare.
fn wav(samples: &[u8], rate: u32) -> Vec<u8> {
    const PCM_MONO: [u8; 8] = [16, 0, 0, 0, 1, 0, 1, 0];
    const TWO_BYTES_OF_16_BITS: [u8; 4] = [2, 0, 16, 0];
    let length = samples.len() as u32;
    let (whole, byte_rate) = ((length + 36).to_le_bytes(), rate.saturating_mul(2).to_le_bytes());
    let format = [&PCM_MONO[..], &rate.to_le_bytes(), &byte_rate, &TWO_BYTES_OF_16_BITS].concat();
    [&b"RIFF"[..], &whole, b"WAVEfmt ", &format, b"data", &length.to_le_bytes(), samples].concat()
}
