//! A request of a kind other than chat.

use std::rc::Rc;

use super::{decision, multipart};
use crate::chat::{Error, ErrorClass, ModelKind};
use crate::json::{Document, Kind, Node, Problem, ToJson};
use crate::limits;
use crate::wire::forward::Edits;
use crate::wire::shared::check_keys;

const PATHS: [(&str, ModelKind); 9] = [
    ("/embeddings", ModelKind::Embedding),
    ("/images/generations", ModelKind::Image),
    ("/images/edits", ModelKind::Image),
    ("/images/variations", ModelKind::Image),
    ("/audio/speech", ModelKind::Speech),
    ("/audio/transcriptions", ModelKind::Transcription),
    ("/audio/translations", ModelKind::Transcription),
    ("/rerank", ModelKind::Rerank),
    ("/decisions", ModelKind::Decision),
];

pub struct Form {
    pub kind: ModelKind,
    /// Follows a vendor's base URL.
    pub path: &'static str,
    /// An object. A multipart request's text fields are held here as strings.
    document: Document,
    pub uploads: Rc<[Upload]>,
}

pub struct Upload {
    pub field: String,
    pub name: String,
    pub mime_type: String,
    pub bytes: Vec<u8>,
}

impl Form {
    /// The route at `path`, which follows `/v1`.
    pub fn route(path: &str) -> Option<(&'static str, ModelKind)> {
        PATHS.into_iter().find(|(known, _)| *known == path)
    }

    pub fn new(path: &str, fields: String, uploads: Rc<[Upload]>) -> Result<Self, Error> {
        let (path, kind) =
            Self::route(path).ok_or_else(|| Error::invalid(format!("there is no route {path}")))?;
        // Token arrays are only counted, so they need no index.
        let depth = if kind == ModelKind::Embedding { 2 } else { limits::JSON_DEPTH };
        let document = Document::parse_to_depth(fields, depth).map_err(Problem::from)?.watching_keys();
        if document.root().kind() != Kind::Object {
            return Err(Problem::expected(document.root(), "an object").into());
        }
        Ok(Self { kind, path, document, uploads })
    }

    /// Reads a client's body, JSON or multipart.
    pub fn read(path: &str, content_type: &str, body: Vec<u8>) -> Result<Self, Error> {
        match multipart::boundary(content_type) {
            Some(boundary) => {
                let (fields, uploads) = multipart::read(&body, boundary).map_err(Error::invalid)?;
                Self::new(path, fields, uploads.into())
            }
            None => Self::new(path, Document::text_of(body).map_err(Problem::from)?, Rc::new([])),
        }
    }

    pub fn fields(&self) -> Node<'_> {
        self.document.root()
    }

    /// The field that holds the main text, which a prompt's template can supply.
    pub fn text_key(&self) -> &'static str {
        match self.kind {
            ModelKind::Image | ModelKind::Transcription => "prompt",
            ModelKind::Rerank => "query",
            _ => "input",
        }
    }

    pub fn text(&self) -> Node<'_> {
        self.fields().get(self.text_key())
    }

    pub fn with(&self, key: &str, value: impl ToJson) -> Result<Rc<Self>, Error> {
        let mut edits = Edits::default();
        edits.set(key, value);
        Self::new(self.path, edits.apply(self.fields()), self.uploads.clone()).map(Rc::new)
    }

    /// The texts or token arrays to embed.
    pub fn inputs(&self) -> Vec<Node<'_>> {
        let input = self.text();
        match (input.kind(), input.at(0).kind()) {
            (Kind::String, _) | (Kind::Array, Kind::Number) => vec![input],
            _ => input.items().collect(),
        }
    }

    /// A whole number, which a multipart request writes as text.
    pub fn number(&self, key: &str) -> Option<u64> {
        let value = self.fields().get(key);
        value.as_u64().or_else(|| value.as_str()?.trim().parse().ok())
    }

    pub fn image_count(&self) -> u64 {
        self.number("n").unwrap_or(1)
    }

    pub fn document_count(&self) -> usize {
        self.fields().get("documents").items().count()
    }

    pub fn file_bytes(&self) -> usize {
        self.uploads.iter().map(|upload| upload.bytes.len()).sum()
    }

    pub fn upload(&self, field: &str) -> Option<&Upload> {
        self.uploads.iter().find(|upload| upload.field.trim_end_matches("[]") == field)
    }

    /// Refuses what no model of the kind could answer.
    pub fn check(&self) -> Result<(), Error> {
        let fields = self.fields();
        let need = |holds: bool, what: &str| {
            if holds { Ok(()) } else { Err(Error::invalid(format!("{} needs {what}", self.kind))) }
        };
        let has_text = self.text().as_str().is_some_and(|text| !text.trim().is_empty());
        match self.kind {
            ModelKind::Embedding => {
                let inputs = self.inputs();
                need(!inputs.is_empty(), "at least one text in `input`")?;
                if let Some(bad) = inputs
                    .iter()
                    .find(|input| input.is("") || !matches!(input.kind(), Kind::String | Kind::Array))
                {
                    return Err(Problem::at(*bad, "expected text that is not empty").into());
                }
            }
            ModelKind::Image => {
                need(has_text || self.path.ends_with("variations"), "a `prompt` that describes the image")?;
                let count = if fields.get("n").is_set() { self.number("n") } else { Some(1) };
                need(count.is_some_and(|count| (1..=limits::IMAGES).contains(&count)), "`n` from 1 to 10")?;
                let has_source = self.upload("image").is_some() || fields.get("images").at(0).is_set();
                need(has_source || self.path.ends_with("generations"), "a source image to edit")?;
            }
            ModelKind::Speech => need(has_text, "text that is not blank")?,
            ModelKind::Transcription => need(
                self.upload("file").is_some_and(|audio| !audio.bytes.is_empty()),
                "audio that is not empty",
            )?,
            ModelKind::Rerank => {
                need(has_text, "a `query`")?;
                need(self.document_count() > 0, "at least one text in `documents`")?;
                need(
                    self.number("top_n").or(self.number("top_k")) != Some(0),
                    "to return at least one document",
                )?;
            }
            ModelKind::Decision => {
                need(has_text || self.text().at(0).is_set(), "a `state` that is not blank")?;
                decision::Question::read_all(fields)?;
            }
            ModelKind::Chat => {}
        }
        let is_on = |key| fields.get(key).as_bool() == Some(true) || fields.get(key).is("true");
        if is_on("stream") || fields.get("stream_format").is("sse") {
            return Err(Error::invalid(format!("{} is not streamed: leave `stream` out", self.kind)));
        }
        if let Some(key) = ["models", "fallbacks"].into_iter().find(|key| fields.get(key).is_set()) {
            return Err(Error::invalid(format!(
                "`{key}` is not passed on: name a route that lists the models"
            )));
        }
        check_keys(&self.document)
    }

    pub(super) fn expects_json(&self) -> bool {
        match self.kind {
            ModelKind::Speech => false,
            ModelKind::Transcription => {
                self.fields().get("response_format").as_str().is_none_or(|format| format.contains("json"))
            }
            _ => true,
        }
    }

    /// A vector is read whole, so its numbers need no index.
    pub(super) fn reply_depth(&self) -> usize {
        if self.kind == ModelKind::Embedding { 3 } else { limits::JSON_DEPTH }
    }

    /// Copies of this form that each hold at most `most` of the list at `key`.
    pub(super) fn in_chunks(self: &Rc<Self>, key: &str, most: usize) -> Result<Vec<Rc<Self>>, Error> {
        let items: Vec<Node> = self.fields().get(key).items().collect();
        if items.len() <= most {
            return Ok(vec![self.clone()]);
        }
        // Each copy is made from one without the list, so that it takes no room for the whole of it.
        let (rest, chunks) = (self.with(key, "")?, items.chunks(most.max(1)));
        rest.check_copies(chunks.len())?;
        chunks.map(|chunk| rest.with(key, chunk)).collect()
    }

    /// Every call's request is held at once, each with its own copy of this form.
    pub(super) fn check_copies(&self, calls: usize) -> Result<(), Error> {
        let repeated =
            (self.fields().raw().len() + self.file_bytes()).saturating_mul(calls.saturating_sub(1));
        if calls <= limits::SPLIT_CALLS && repeated <= limits::REQUEST_BYTES {
            return Ok(());
        }
        let message = format!(
            "this model needs {calls} calls for the request, and the most is {} calls that repeat {} MB of it; \
            send fewer items at once",
            limits::SPLIT_CALLS,
            limits::REQUEST_BYTES >> 20
        );
        Err(Error::new(ErrorClass::VendorValidation, message))
    }
}
