//! Claude at Vertex AI and at Azure. Both speak Anthropic's protocol, at an address of their own beside the
//! one for their other models.

use percent_encoding::{AsciiSet, utf8_percent_encode};

use crate::catalog::Cloud;
use crate::chat::Error;
use crate::json::{Document, Problem};
use crate::wire::Encoded;
use crate::wire::auth::URI_COMPONENT;
use crate::wire::forward::Edits;

/// Vertex AI's name for Anthropic's first version. Later versions go by their own.
const FIRST_VERSION: (&str, &str) = ("2023-06-01", "vertex-2023-10-16");
/// A snapshot is named as in `claude-haiku-4-5@20251001`.
const MODEL_NAME: &AsciiSet = &URI_COMPONENT.remove(b'@');

/// Where the cloud whose other models are at `base` serves Claude.
pub fn claude_base(cloud: Cloud, base: &str) -> String {
    match cloud {
        Cloud::Vertex => {
            base.replace("/publishers/google", "/publishers/anthropic").replace("/v1beta1/", "/v1/")
        }
        Cloud::Azure => {
            // `api-version` is for OpenAI's models.
            let base = base.split_once('?').map_or(base, |(base, _)| base);
            let base = match base.find("/openai/").or(base.strip_suffix("/openai").map(str::len)) {
                Some(at) => format!("{}/anthropic/v1", base.get(..at).unwrap_or(base)),
                None => base.into(),
            };
            base.replace(".openai.azure.com/", ".services.ai.azure.com/")
                .replace(".cognitiveservices.azure.com/", ".services.ai.azure.com/")
        }
    }
}

/// Vertex AI takes the model in the path and the version in the body.
pub fn for_vertex(encoded: Encoded) -> Result<Encoded, Error> {
    let document = Document::parse_to_depth(encoded.body, 1).map_err(Problem::from)?;
    let (body, mut edits) = (document.root(), Edits::default());
    if !body.get("anthropic_version").is_set() {
        let version = encoded.headers.iter().find(|(name, _)| *name == "anthropic-version");
        let version = version.map_or(FIRST_VERSION.0, |(_, version)| version);
        edits.set("anthropic_version", if version == FIRST_VERSION.0 { FIRST_VERSION.1 } else { version });
    }
    let path = if encoded.path.contains("/count_tokens") {
        "/models/count-tokens:rawPredict".into()
    } else {
        let model = body.get("model").as_str().ok_or_else(|| Problem::missing(body, "model"))?;
        let method =
            if body.get("stream").as_bool() == Some(true) { "streamRawPredict" } else { "rawPredict" };
        edits.remove("model");
        format!("/models/{}:{method}", utf8_percent_encode(&model, MODEL_NAME))
    };
    Ok(Encoded { path, body: edits.apply(body), ..encoded })
}
