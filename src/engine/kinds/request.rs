//! The library's requests for each kind, put into the form that providers take.

use std::rc::Rc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use serde::Deserialize;

use crate::chat::{Error, ModelKind};
use crate::engine::instance::Engine;
use crate::engine::request::{Input, Request};
use crate::json::{Document, Fields, Json, Kind, Node, Problem, Text, Writer, decode};
use crate::wire::forward::Edits;
use crate::wire::kinds::decision::{QuestionKind, label};
use crate::wire::kinds::{Form, Upload};

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct EmbedInput {
    /// One text or several. Default: what the prompt renders.
    #[cfg_attr(feature = "declarations", ts(type = "string | ReadonlyArray<string>", optional))]
    pub input: Option<Json>,
    pub dimensions: Option<u32>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ImageInput {
    /// What to draw. Default: what the prompt renders, or `prompt` itself when it names none.
    pub text: Option<Text>,
    /// How many images, from 1 to 10. Default: 1.
    pub n: Option<u32>,
    pub size: Option<String>,
    pub quality: Option<String>,
    /// Images to edit.
    pub images: Option<Vec<FileInput>>,
    pub mask: Option<FileInput>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct SpeechInput {
    /// Default: what the prompt renders.
    pub text: Option<Text>,
    pub voice: Option<String>,
    /// Such as `mp3` or `wav`.
    pub format: Option<String>,
    pub speed: Option<f64>,
    pub instructions: Option<Text>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct TranscribeInput {
    pub audio: FileInput,
    pub language: Option<String>,
    /// Words to expect. Default: what the prompt renders.
    pub hint: Option<Text>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct RerankInput {
    /// Default: what the prompt renders.
    pub query: Option<Text>,
    pub documents: Vec<Text>,
    /// How many to return. Default: all.
    pub top_k: Option<u32>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct DecideInput {
    /// What the questions are about. Default: what the prompt renders.
    #[cfg_attr(feature = "declarations", ts(type = "string | object", optional))]
    pub state: Option<Json>,
    #[cfg_attr(feature = "declarations", ts(as = "std::collections::BTreeMap<String, Question>"))]
    pub questions: Json,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[cfg_attr(feature = "declarations", ts(rename = "DecisionQuestion"))]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub r#type: QuestionKind,
    pub instructions: Text,
    /// For a choice.
    pub options: Option<Vec<ChoiceOption>>,
    /// For a score, lowest first.
    pub levels: Option<Vec<Text>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ChoiceOption {
    pub value: Text,
    pub description: Text,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct FileInput {
    /// Bytes, or base64.
    #[cfg_attr(feature = "declarations", ts(type = "string | Uint8Array"))]
    pub data: String,
    pub mime_type: String,
    pub name: Option<String>,
}

impl Engine {
    /// Reads the library's `embed`, `image`, `speech`, `transcribe`, `rerank` or `decide` request.
    pub fn read_kind_request(&self, kind: ModelKind, json: String) -> Result<Request, Error> {
        if kind == ModelKind::Chat {
            return self.read_request(json);
        }
        let mut document = Document::parse(json).map_err(Problem::from)?;
        let prompt = document.root().get("prompt");
        // Every image API calls its description `prompt`.
        if kind == ModelKind::Image
            && !document.root().get("text").is_set()
            && !document.root().get("data").is_set()
            && prompt.as_str().is_some_and(|name| !self.catalog.prompts.contains_key(&*name))
        {
            let mut edits = Edits::default();
            edits.set("text", prompt);
            edits.remove("prompt");
            document = Document::parse(edits.apply(document.root())).map_err(Problem::from)?;
        }
        self.read_with(document.root(), &|fields| {
            let mut out = Writer::default();
            let mut uploads = Vec::new();
            let path = write_form(kind, document.root(), fields, out.object(), &mut uploads)?;
            let form = Form::new(path, out.end_object().take(), uploads.into())?;
            Ok(Input::Kind { form: Rc::new(form), for_client: false })
        })
    }
}

/// Writes the form's fields, and returns its path.
fn write_form(
    kind: ModelKind,
    request: Node,
    fields: &mut Fields,
    out: &mut Writer,
    uploads: &mut Vec<Upload>,
) -> Result<&'static str, Error> {
    Ok(match kind {
        ModelKind::Embedding | ModelKind::Chat => {
            let EmbedInput { input, dimensions } = fields.take()?;
            out.optional("input", input)
                .optional("dimensions", dimensions)
                .field("encoding_format", "base64");
            "/embeddings"
        }
        ModelKind::Image => {
            let ImageInput { text, n, size, quality, images, mask } = fields.take()?;
            out.optional("prompt", text).optional("n", n).optional("size", size).optional("quality", quality);
            let images = images.unwrap_or_default();
            let field = if images.len() > 1 { "image[]" } else { "image" };
            for image in images {
                uploads.push(image.into_upload(field)?);
            }
            if let Some(mask) = mask {
                uploads.push(mask.into_upload("mask")?);
            }
            if uploads.is_empty() { "/images/generations" } else { "/images/edits" }
        }
        ModelKind::Speech => {
            let SpeechInput { text, voice, format, speed, instructions } = fields.take()?;
            out.optional("input", text).optional("voice", voice).optional("response_format", format);
            out.optional("speed", speed).optional("instructions", instructions);
            "/audio/speech"
        }
        ModelKind::Transcription => {
            let TranscribeInput { audio, language, hint } = fields.take()?;
            out.optional("language", language).optional("prompt", hint);
            uploads.push(audio.into_upload("file")?);
            "/audio/transcriptions"
        }
        ModelKind::Rerank => {
            let RerankInput { query, documents, top_k } = fields.take()?;
            out.optional("query", query).field("documents", &documents[..]).optional("top_n", top_k);
            "/rerank"
        }
        ModelKind::Decision => {
            let DecideInput { state, .. } = fields.take()?;
            out.optional("input", state.map(state_text).transpose()?).key("questions").array();
            // Read from the request, so that a problem has its place.
            let questions = request.get("questions");
            Fields::new(questions)?;
            for (key, question) in questions.members() {
                decode::<Question>(question)?.write(&label(key), out)?;
            }
            out.end_array();
            "/decisions"
        }
    })
}

/// An object is sent as its JSON; one with nothing in it is as blank as empty text.
fn state_text(state: Json) -> Result<Text, Problem> {
    let document = state.document()?;
    let root = document.root();
    match root.kind() {
        Kind::String => Ok(root.as_text().unwrap_or_default()),
        Kind::Object | Kind::Array if root.members().count() + root.items().count() == 0 => {
            Ok(Text::default())
        }
        Kind::Object | Kind::Array => Ok(root.raw().into()),
        _ => Err(Problem::expected(root, "text or an object as `state`")),
    }
}

impl Question {
    fn write(&self, key: &str, out: &mut Writer) -> Result<(), Error> {
        if let Some(fault) = self.fault().or(key.trim().is_empty().then_some("needs a key")) {
            return Err(Error::invalid(format!("question `{key}` {fault}")));
        }
        out.object().field("type", self.r#type.on_the_wire()).field("name", key);
        out.field("instructions", &self.instructions);
        if let Some(options) = &self.options {
            out.key("choices").array();
            for ChoiceOption { value, description } in options {
                out.object().field("value", value).field("description", description).end_object();
            }
            out.end_array();
        }
        if let Some(levels) = &self.levels {
            out.key("levels").array();
            for level in levels {
                out.object().field("label", level).end_object();
            }
            out.end_array();
        }
        out.end_object();
        Ok(())
    }

    fn fault(&self) -> Option<&'static str> {
        if self.options.is_some() && self.r#type != QuestionKind::Choice {
            return Some("has `options`, which only a choice takes");
        }
        if self.levels.is_some() && self.r#type != QuestionKind::Score {
            return Some("has `levels`, which only a score takes");
        }
        let is_blank = |option: &ChoiceOption| option.description.decode().trim().is_empty();
        self.options.iter().flatten().any(is_blank).then_some("needs a description for each option")
    }
}

impl FileInput {
    /// Providers tell a file's format by its name.
    fn into_upload(self, field: &str) -> Result<Upload, Error> {
        let bytes = STANDARD
            .decode(&self.data)
            .map_err(|_| Error::invalid("a file's `data` is neither bytes nor base64"))?;
        let extension =
            match self.mime_type.split(['/', ';']).nth(1).unwrap_or("bin").trim_start_matches("x-") {
                "mpeg" => "mp3",
                "wave" => "wav",
                other => other,
            };
        let name = self.name.unwrap_or_else(|| format!("{}.{extension}", field.trim_end_matches("[]")));
        Ok(Upload { field: field.into(), name, mime_type: self.mime_type, bytes })
    }
}
