//! Checks a reply and makes it the run's content: a value for the library, or a body for a client.

use std::rc::Rc;

use serde::Serialize;

use crate::chat::{Error, ErrorClass, Media, MediaKind, ModelKind, Source, Usage};
use crate::engine::answer::Content;
use crate::engine::result::Output;
use crate::json::{Json, Node, Text, Writer, encode};
use crate::wire::errors::malformed;
use crate::wire::forward::Edits;
use crate::wire::kinds::decision::{Question, QuestionKind, label};
use crate::wire::kinds::embedding::Vectors;
use crate::wire::kinds::{Body, Form, usage_json};

#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct Transcript {
    pub text: Text,
    /// The audio's length, where the provider says.
    pub seconds: Option<f64>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct RankedDocument {
    /// Its place in the request.
    pub index: usize,
    pub score: f64,
    #[cfg_attr(feature = "declarations", ts(type = "string"))]
    pub document: Json,
}

#[derive(Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum DecisionAnswer {
    Likelihood {
        probability: f64,
    },
    /// `value` is the likeliest option.
    Choice {
        value: String,
        confidence: f64,
        #[cfg_attr(feature = "declarations", ts(type = "Record<string, number>"))]
        probabilities: Json,
    },
    /// `value` is the expected level, counted from zero.
    Score {
        value: f64,
        confidence: f64,
        #[cfg_attr(feature = "declarations", ts(type = "Record<string, number>"))]
        probabilities: Json,
    },
}

/// What a client's reply says of itself, where the provider's does not.
pub(super) struct Origin<'a> {
    pub model: &'a str,
    pub started_at: u64,
    pub usage: Usage,
}

pub(super) fn content(form: &Form, body: Body, origin: Origin, for_client: bool) -> Result<Content, Error> {
    let usage = origin.usage;
    let document = match body {
        Body::Bytes { mime_type, bytes } => return Ok(content_of_bytes(form, mime_type, bytes)),
        Body::Json(document) => document,
    };
    let reply = document.root();
    let mut content = Content::default();
    // What a client's copy of the reply needs changed.
    let mut edits = Edits::default();
    let value = match form.kind {
        ModelKind::Embedding => {
            let vectors = Vectors::read(reply, form.inputs().len())?;
            let base64 = form.fields().get("encoding_format").is("base64");
            if !for_client {
                content.output = Some(Rc::new(Output::Vectors {
                    dimensions: vectors.dimensions,
                    numbers: vectors.numbers()?,
                }));
            } else if !vectors.suit(base64) {
                let mut data = Writer::with_capacity(reply.span().len());
                vectors.write(base64, &mut data)?;
                edits.set("object", "list");
                edits.put("data", Some(data.take_json()));
            }
            None
        }
        ModelKind::Image => {
            let images = images(reply)?;
            (!for_client).then(|| Json::from_serialize(&images))
        }
        ModelKind::Transcription => {
            content.text =
                reply.get("text").as_text().ok_or_else(|| malformed("a transcript with no text"))?;
            let seconds = Some(usage.seconds).filter(|seconds| *seconds > 0.0 && !usage.estimated);
            Some(Json::from_serialize(&Transcript { text: content.text.clone(), seconds }))
        }
        ModelKind::Rerank => Some(ranking(form, reply, &mut edits)?),
        ModelKind::Decision => Some(answers(form, reply, for_client)?),
        ModelKind::Speech | ModelKind::Chat => return Err(malformed("JSON instead of audio")),
    };
    content.value = value;
    if for_client {
        fill_in(form, reply, &origin, &mut edits);
        let edited = (!edits.is_empty()).then(|| Rc::new(edits.apply(reply)));
        content.client_body = Some(edited.unwrap_or_else(|| document.into_source()));
    }
    Ok(content)
}

/// Adds the members that clients expect, where the provider has left them out.
pub(super) fn fill_in(form: &Form, reply: Node, origin: &Origin, edits: &mut Edits) {
    if !reply.get("model").exists() && !matches!(form.kind, ModelKind::Image | ModelKind::Transcription) {
        edits.set("model", origin.model);
    }
    if !reply.get("created").exists() && form.kind == ModelKind::Image {
        edits.set("created", origin.started_at / 1000);
    }
    if !reply.get("usage").exists() && matches!(form.kind, ModelKind::Embedding | ModelKind::Decision) {
        edits.put("usage", Some(usage_json(&origin.usage)));
    }
}

fn content_of_bytes(form: &Form, mime_type: String, bytes: Vec<u8>) -> Content {
    let mut content = Content::default();
    if form.kind == ModelKind::Speech {
        let asked = form.fields().get("response_format").as_string();
        let format = asked.unwrap_or_else(|| if mime_type.contains("wav") { "wav" } else { "mp3" }.into());
        content.value = Some(Writer::default().object().field("format", format).end_object().take_json());
    } else {
        content.text = String::from_utf8_lossy(&bytes).as_ref().into();
        content.value = Some(Json::from_serialize(&Transcript { text: content.text.clone(), seconds: None }));
    }
    let mime_type = if mime_type.is_empty() { "application/octet-stream".into() } else { mime_type };
    content.output = Some(Rc::new(Output::Bytes { mime_type, bytes }));
    content
}

fn images(reply: Node) -> Result<Vec<Media>, Error> {
    let format = reply.get("output_format").as_string();
    let image = |item: Node| match item.get("b64_json").as_text() {
        None => item.get("url").as_text().map(|url| Media::at_url(MediaKind::Image, url)),
        Some(data) => {
            let is_jpeg = data.escaped().starts_with("/9j/");
            let mime_type =
                format!("image/{}", format.as_deref().unwrap_or(if is_jpeg { "jpeg" } else { "png" }));
            Some(Media {
                kind: MediaKind::Image,
                source: Source::Data(data),
                mime_type: Some(mime_type),
                name: None,
                detail: None,
            })
        }
    };
    let images: Option<Vec<_>> = reply.get("data").items().map(image).collect();
    images
        .filter(|images| !images.is_empty())
        .ok_or_else(|| Error::new(ErrorClass::Model, "the model returned no image"))
}

/// The documents by score, best first, cut to the number asked for. `edits` makes the reply agree.
fn ranking(form: &Form, reply: Node, edits: &mut Edits) -> Result<Json, Error> {
    let key = if reply.get("results").exists() { "results" } else { "data" };
    if !reply.get(key).exists() {
        return Err(malformed("a ranking with no results"));
    }
    let mut documents: Vec<_> = form.fields().get("documents").items().map(Node::as_json).collect();
    let mut ranked = Vec::new();
    for item in reply.get(key).items() {
        let index = item.get("index").as_u64().and_then(|index| usize::try_from(index).ok());
        let document = index.and_then(|index| documents.get_mut(index)?.take());
        let score = item.get("relevance_score").or(item.get("score")).as_f64();
        let (Some(index), Some(document), Some(score)) = (index, document, score) else {
            return Err(Error::new(
                ErrorClass::Model,
                "the model ranked a document twice, or one that was not sent",
            ));
        };
        ranked.push((RankedDocument { index, score, document }, item));
    }
    ranked
        .sort_by(|(one, _), (other, _)| other.score.total_cmp(&one.score).then(one.index.cmp(&other.index)));
    let most = form.number("top_n").or(form.number("top_k")).and_then(|most| most.try_into().ok());
    let mut documents = Writer::default();
    let mut items = Writer::default();
    documents.array();
    items.array();
    for (document, item) in ranked.iter().take(most.unwrap_or(usize::MAX)) {
        documents.raw(&encode(document));
        items.value(item);
    }
    edits.put(key, Some(items.end_array().take_json()));
    Ok(documents.end_array().take_json())
}

/// An OpenAI client expects that one question may be refused; the library promises every answer.
fn answers(form: &Form, reply: Node, for_client: bool) -> Result<Json, Error> {
    let questions = Question::read_all(form.fields())?;
    if reply.get("answers").items().count() != questions.len() {
        return Err(Error::new(ErrorClass::Model, "the model did not give one answer for each question"));
    }
    let mut answers = Writer::default();
    answers.object();
    for (question, answer) in questions.iter().zip(reply.get("answers").items()) {
        if for_client && answer.get("type").is("refusal") {
            continue;
        }
        let given = question.probabilities(answer)?;
        let (likeliest, confidence, expected) = question.verdict(&given);
        let mut by_option = Writer::default();
        by_option.object();
        for (option, probability) in question.options.iter().zip(&given) {
            by_option.key(&label(*option)).raw(&encode(probability));
        }
        let probabilities = by_option.end_object().take_json();
        let answer = match question.kind {
            QuestionKind::Likelihood => DecisionAnswer::Likelihood { probability: confidence },
            QuestionKind::Choice => DecisionAnswer::Choice {
                value: likeliest.map(label).unwrap_or_default(),
                confidence,
                probabilities,
            },
            QuestionKind::Score => DecisionAnswer::Score { value: expected, confidence, probabilities },
        };
        answers.key(&question.key).raw(&encode(&answer));
    }
    Ok(answers.end_object().take_json())
}
