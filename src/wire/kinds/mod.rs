//! Embeddings, images, speech, transcription, reranking and decisions.
//!
//! Whoever asks and whoever answers, a request is held in OpenAI's form (reranking: Cohere's, which
//! compatible servers follow), and so is its reply. Most vendors then need no translation at all.

mod bedrock;
pub mod decision;
pub mod embedding;
mod form;
mod gemini;
mod multipart;
pub mod relay;

use std::rc::Rc;

pub use form::{Form, Upload};

use super::Encoded;
use super::errors::{error_within, malformed, uncarried};
use super::forward::Edits;
use super::openai::{read_cost, read_usage};
use super::vendor_options::with_options;
use crate::catalog::Offering;
use crate::chat::{Error, Metering, ModelKind, Protocol, Usage};
use crate::json::{Document, Json, Node, Problem, Writer};
use crate::limits;

/// A reply in OpenAI's form.
pub enum Body {
    Json(Document),
    /// Audio, or a transcript in a format that is not JSON.
    Bytes {
        mime_type: String,
        bytes: Vec<u8>,
    },
}

pub struct Piece {
    pub body: Body,
    pub metering: Metering,
}

/// The calls that `form` takes at this offering, in order.
pub fn split(form: &Rc<Form>, offering: &Offering) -> Result<Vec<Rc<Form>>, Error> {
    let speaks = |protocol| offering.vendor.protocol == protocol && offering.vendor.driver.is_none();
    let is_gemini = speaks(Protocol::Gemini);
    match (form.kind, offering.capabilities.max_questions_per_call) {
        (ModelKind::Decision, Some(most)) => form.in_chunks("questions", most as usize),
        (ModelKind::Embedding, _) if is_gemini => form.in_chunks("input", gemini::texts_per_call(offering)),
        (ModelKind::Embedding, _) if speaks(Protocol::Bedrock) => {
            form.in_chunks("input", bedrock::texts_per_call(offering))
        }
        (ModelKind::Image, _) if is_gemini => {
            let calls = form.image_count() as usize;
            form.check_copies(calls).map(|()| vec![form.clone(); calls])
        }
        _ => Ok(vec![form.clone()]),
    }
}

/// One call's request, and its body apart when that is not text.
pub type Outgoing = (Encoded, Option<Vec<u8>>);

/// `extra` holds more fields for this vendor.
pub fn encode(form: &Form, offering: &Offering, extra: Option<&Json>) -> Result<Outgoing, Error> {
    let mut encoded = match offering.vendor.protocol {
        Protocol::OpenAiChat | Protocol::OpenAiResponses => forward(form, offering),
        Protocol::Bedrock if form.kind == ModelKind::Embedding => bedrock::encode(form, offering)?,
        Protocol::Gemini => gemini::encode(form, offering)?,
        other => return Err(uncarried(&format!("a request of kind {}", form.kind), other)),
    };
    encoded.body = with_options(encoded.body, extra, &offering.vendor.name)?;
    if offering.vendor.protocol == Protocol::Gemini || form.uploads.is_empty() {
        return Ok((encoded, None));
    }
    let fields = Document::parse(encoded.body).map_err(Problem::from)?;
    let (content_type, bytes) = multipart::write(fields.root(), &form.uploads);
    let headers = vec![("content-type", content_type)];
    Ok((Encoded { path: encoded.path, headers, ..Encoded::default() }, Some(bytes)))
}

/// The request as it came, but for the model, and for the fields of an embedding that the vendor spells
/// differently or rejects.
fn forward(form: &Form, offering: &Offering) -> Encoded {
    let (mut edits, mut dropped) = (Edits::default(), Vec::new());
    edits.set("model", &offering.api_name);
    let varying: &[&str] =
        if form.kind == ModelKind::Embedding { &["dimensions", "encoding_format", "user"] } else { &[] };
    for &field in varying {
        let value = form.fields().get(field);
        let spelling = offering.vendor.dialect.spelling(field);
        if value.exists() && spelling != Some(field) {
            edits.remove(field);
            match spelling {
                Some(spelling) => edits.set(spelling, value),
                None => dropped.push(field.to_owned()),
            }
        }
    }
    Encoded { path: form.path.into(), body: edits.apply(form.fields()), dropped, ..Encoded::default() }
}

/// A field of `extra` that would change what was checked and reserved for.
pub fn overridden_field(extra: &Json) -> Option<&'static str> {
    const OURS: [&str; 16] = [
        "input",
        "prompt",
        "n",
        "query",
        "documents",
        "questions",
        "images",
        "models",
        "stream",
        "contents",
        "requests",
        "instances",
        "content",
        "texts",
        "inputText",
        "singleEmbeddingParams",
    ];
    let extra = extra.document().ok()?;
    OURS.into_iter().find(|key| extra.root().get(key).exists())
}

/// Whether this offering's replies are in OpenAI's form as they arrive, with no need of translation.
pub fn replies_in_openai_form(offering: &Offering) -> bool {
    matches!(offering.vendor.protocol, Protocol::OpenAiChat | Protocol::OpenAiResponses)
}

/// Reads one call's successful reply.
pub fn decode(
    form: &Form,
    offering: &Rc<Offering>,
    header: &dyn Fn(&str) -> Option<String>,
    bytes: Vec<u8>,
) -> Result<Piece, Error> {
    let mime_type = header("content-type").unwrap_or_default();
    if offering.vendor.protocol == Protocol::Gemini {
        return gemini::decode(
            form,
            offering,
            &parse(bytes, if form.kind == ModelKind::Embedding { 4 } else { limits::JSON_DEPTH })?,
        );
    }
    if offering.vendor.protocol == Protocol::Bedrock {
        let (json, metering) = bedrock::decode(
            parse(bytes, bedrock::REPLY_DEPTH)?.root(),
            header(bedrock::TOKENS_HEADER).as_deref(),
        );
        return Ok(Piece { body: Body::parse(form, json)?, metering });
    }
    if !form.expects_json() && !mime_type.contains("json") {
        if mime_type.contains("html") || (bytes.is_empty() && form.kind == ModelKind::Speech) {
            return Err(malformed("neither audio nor a transcript"));
        }
        return Ok(Piece { body: Body::Bytes { mime_type, bytes }, metering: Metering::default() });
    }
    let document = parse(bytes, form.reply_depth())?;
    let metering = read_metering(document.root(), offering);
    Ok(Piece { body: Body::Json(document), metering })
}

/// One reply out of those to the calls of [`split`].
pub fn merge(form: &Form, mut bodies: Vec<Body>, usage: Usage) -> Result<Body, Error> {
    if bodies.len() == 1 {
        return bodies.pop().ok_or_else(|| malformed("no reply"));
    }
    let list = if form.kind == ModelKind::Decision { "answers" } else { "data" };
    let replies: Vec<_> = bodies.iter().map(Body::json).collect::<Result<_, _>>()?;
    let items: Vec<_> = replies.iter().flat_map(|reply| reply.get(list).items()).collect();
    let mut edits = Edits::default();
    edits.set(list, &items[..]);
    edits.put("usage", (usage != Usage::default()).then(|| usage_json(&usage)));
    Body::parse(form, edits.apply(*replies.first().ok_or_else(|| malformed("no reply"))?))
}

impl Body {
    pub fn parse(form: &Form, json: String) -> Result<Self, Error> {
        parse(json.into_bytes(), form.reply_depth()).map(Self::Json)
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Json(document) => document.source().len(),
            Self::Bytes { bytes, .. } => bytes.len(),
        }
    }

    pub fn json(&self) -> Result<Node<'_>, Error> {
        match self {
            Self::Json(document) => Ok(document.root()),
            Self::Bytes { .. } => Err(malformed("a reply that is not JSON")),
        }
    }
}

fn parse(bytes: Vec<u8>, depth: usize) -> Result<Document, Error> {
    let document = Document::text_of(bytes).and_then(|text| Document::parse_to_depth(text, depth));
    let document = document.map_err(|cause| malformed(&format!("invalid JSON: {cause}")))?;
    error_within(document.root(), false).map_or(Ok(document), Err)
}

fn read_metering(body: Node, offering: &Offering) -> Metering {
    let (counts, dialect) = (body.get("usage"), &offering.vendor.dialect);
    let total = || {
        counts.get("total_tokens").as_u64().filter(|total| *total > 0).map(|total| Usage::tokens(total, 0))
    };
    let usage = Usage {
        seconds: counts.get("seconds").or(body.get("duration")).as_f64().unwrap_or(0.0).max(0.0),
        searches: counts
            .get("search_units")
            .or(body.get("meta").get("billed_units").get("search_units"))
            .as_u64()
            .unwrap_or(0),
        ..read_usage(counts, dialect).or_else(total).unwrap_or_default()
    };
    Metering {
        usage: Some(usage).filter(|usage| *usage != Usage::default()),
        cost: read_cost(counts, dialect),
        ..Metering::default()
    }
}

/// Usage under the names that each kind's clients read.
pub fn usage_json(usage: &Usage) -> Json {
    let mut out = Writer::default();
    out.object().field("prompt_tokens", usage.prompt_tokens()).field("input_tokens", usage.prompt_tokens());
    out.field("output_tokens", usage.output_tokens);
    out.field("total_tokens", usage.total_tokens()).end_object().take_json()
}
