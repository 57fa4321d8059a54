//! Where a deployment is called, and with which key.

use serde_json::{Map, Value};

use super::providers::Provider;
use crate::catalog::{host_of, is_loopback};
use crate::import::section::{Section, text_of};

/// What people write where LiteLLM demands a key and the server does not.
const PLACEHOLDER_KEYS: [&str; 12] = [
    "none",
    "empty",
    "dummy",
    "unused",
    "notneeded",
    "notrequired",
    "nokey",
    "sknokeyrequired",
    "ollama",
    "lmstudio",
    "dummykey",
    "fakekey",
];
const WORDS_NEAR_KEYS: [&str; 6] = ["key", "auth", "token", "secret", "passw", "cookie"];

#[derive(Clone, PartialEq)]
pub enum Key {
    /// The provider's usual variables.
    Usual,
    Variable(String),
    /// Kept only to tell one key from another.
    Written(String),
    None,
}

#[derive(PartialEq)]
pub struct Endpoint {
    /// Empty for a server that only speaks OpenAI's protocol.
    pub preset: String,
    /// None for the preset's own.
    pub base_url: Option<String>,
    /// What sets it apart from the provider's other endpoints, for its name.
    pub label: Option<String>,
    pub key: Key,
    pub headers: Map<String, Value>,
}

/// The variable in `os.environ/NAME`, or in the `${NAME}` or `${NAME:-default}` that a deployment's scripts fill in.
pub fn variable_in(value: &str) -> Option<&str> {
    let name = value.strip_prefix("os.environ/").or_else(|| value.strip_prefix("${")?.strip_suffix('}'))?;
    let name = name.split_once(":-").map_or(name, |(name, _)| name);
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some(name)
}

impl Endpoint {
    pub fn read(provider: &Provider, params: &mut Section) -> Result<Self, String> {
        let mut endpoint = Self {
            preset: provider.preset_name().into(),
            base_url: None,
            label: None,
            key: read_key(params),
            headers: read_headers(params),
        };
        let base = params.text("api_base").or_else(|| params.text("base_url"));
        match (base.as_deref().or(provider.usual_url), provider.name.as_str(), provider.preset_name()) {
            (Some(base), ..) => endpoint.move_to(base, params)?,
            (None, "azure_ai", _) => endpoint.move_to("${AZURE_AI_API_BASE}", params)?,
            (None, _, "azure") => endpoint.move_to("${AZURE_API_BASE}", params)?,
            (None, _, "bedrock") => endpoint.move_to_bedrock_region(params),
            (None, _, "vertex") => endpoint.move_to_vertex_project(params),
            (None, _, "") => return Err("it has no `api_base`".into()),
            (None, ..) => {}
        }
        if provider.preset.as_ref().is_some_and(|preset| endpoint.base_url.as_ref() == Some(&preset.base_url))
        {
            endpoint.base_url = None;
            endpoint.label = None;
        }
        // LiteLLM's `openai/` stands for the protocol, and another server has neither OpenAI's rules nor its prices.
        if endpoint.preset == "openai"
            && endpoint.base_url.as_ref().is_some_and(|url| !url.contains(".openai.com/"))
        {
            endpoint.preset.clear();
        }
        endpoint.read_cloud_identity(params);
        Ok(endpoint)
    }

    pub fn sends_key_in_the_clear(&self) -> bool {
        self.key != Key::None
            && self.base_url.as_ref().is_some_and(|url| url.starts_with("http://") && !is_loopback(url))
    }

    fn move_to(&mut self, base: &str, params: &Section) -> Result<(), String> {
        let (url, query) = base.split_once('?').unwrap_or((base, ""));
        if !query.is_empty() && self.preset != "azure" {
            params.leave("api_base", "its query could hold a key; if it holds none, add it to the `baseUrl`");
        }
        let url = match variable_in(url) {
            Some(variable) => {
                self.label = Some(label_of_variable(variable));
                let ending = with_version(&self.preset, "");
                if !ending.is_empty() {
                    params.remark(
                        "api_base",
                        &format!("`{ending}` is added to {variable}, so leave it out there"),
                    );
                }
                format!("${{{variable}}}")
            }
            None => {
                let why = "its `api_base` is no plain HTTP URL, or holds a password";
                self.label = Some(label_of_host(&host_of(url).ok_or(why)?));
                url.into()
            }
        };
        self.base_url = Some(with_version(&self.preset, url.trim_end_matches('/')));
        Ok(())
    }

    fn move_to_bedrock_region(&mut self, params: &mut Section) {
        let region = params.text("aws_region_name");
        let part = url_part(region.as_deref(), "AWS_REGION_NAME|AWS_REGION|AWS_DEFAULT_REGION");
        self.base_url = Some(format!("https://bedrock-runtime.{part}.amazonaws.com"));
        self.label = region.filter(|region| variable_in(region).is_none());
    }

    fn move_to_vertex_project(&mut self, params: &mut Section) {
        let project = params.text("vertex_project").or_else(|| params.text("vertex_ai_project"));
        let location = params.text("vertex_location").or_else(|| params.text("vertex_ai_location"));
        let project = url_part(project.as_deref(), "VERTEXAI_PROJECT|GOOGLE_CLOUD_PROJECT");
        let place = url_part(location.as_deref(), "VERTEXAI_LOCATION:-us-central1");
        self.base_url = Some(format!(
            "https://{place}-aiplatform.googleapis.com/v1beta1/projects/{project}/locations/{place}/publishers/google"
        ));
        self.label = location.filter(|location| variable_in(location).is_none());
    }

    fn read_cloud_identity(&mut self, params: &mut Section) {
        if self.preset == "vertex" {
            let credentials =
                params.take("vertex_credentials").map(|given| text_of(&given).unwrap_or_default());
            // Google's own tools read a path from that variable.
            let named = credentials.as_deref().and_then(variable_in);
            let variable = named
                .filter(|name| *name != "GOOGLE_APPLICATION_CREDENTIALS")
                .unwrap_or("GOOGLE_SERVICE_ACCOUNT_JSON");
            let what = format!("put the service account's JSON in {variable}; a file's path is not read");
            params.notes.changed.add(&params.place, &what);
            self.key = Key::Variable(variable.into());
        }
        // The standard variables are read without being named.
        for (key, standard) in [
            ("aws_access_key_id", "AWS_ACCESS_KEY_ID"),
            ("aws_secret_access_key", "AWS_SECRET_ACCESS_KEY"),
            ("aws_session_token", "AWS_SESSION_TOKEN"),
            ("tenant_id", "AZURE_TENANT_ID"),
            ("client_id", "AZURE_CLIENT_ID"),
            ("client_secret", "AZURE_CLIENT_SECRET"),
        ] {
            if params.text(key).is_some_and(|given| variable_in(&given) != Some(standard)) {
                params.leave(key, &format!("it is read only from {standard}, so set that"));
            }
        }
    }
}

fn read_key(params: &mut Section) -> Key {
    let Some(given) = params.text("api_key") else { return Key::Usual };
    let letters = given.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    match variable_in(&given) {
        Some(variable) => Key::Variable(variable.into()),
        None if PLACEHOLDER_KEYS.contains(&letters.as_str()) => Key::None,
        None => Key::Written(given),
    }
}

fn could_be_key(name: &str, text: &str) -> bool {
    let name = name.to_ascii_lowercase();
    WORDS_NEAR_KEYS.iter().any(|word| name.contains(word)) || variable_in(text).is_some()
}

pub fn could_hold_key(name: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => could_be_key(name, text),
        Value::Array(items) => items.iter().any(|item| could_hold_key(name, item)),
        Value::Object(members) => members.iter().any(|(name, member)| could_hold_key(name, member)),
        _ => false,
    }
}

fn read_headers(params: &mut Section) -> Map<String, Value> {
    let mut headers = Map::new();
    for key in ["headers", "extra_headers"] {
        let mut section = params.section(key);
        for (name, value) in section.take_all() {
            match text_of(&value).filter(|text| !could_be_key(&name, text)) {
                Some(value) => headers.extend([(name, value.into())]),
                None => {
                    section.leave(&name, "a vendor's `headers` are plain text, and this one could hold a key")
                }
            }
        }
    }
    match params.text("organization") {
        Some(given) if variable_in(&given).is_some() => {
            params.leave("organization", "write it as `OpenAI-Organization` in the vendor's `headers`")
        }
        given => headers.extend(given.map(|given| ("OpenAI-Organization".into(), given.into()))),
    }
    headers
}

/// A `baseUrl` ends with the API's version, which LiteLLM adds by itself for some providers.
fn with_version(preset: &str, url: &str) -> String {
    let without =
        |endings: &[&str]| endings.iter().fold(url, |url, end| url.strip_suffix(end).unwrap_or(url));
    match preset {
        "azure" => {
            let origin: Vec<_> = url
                .split('/')
                .enumerate()
                .take_while(|(at, segment)| {
                    *at < 3 || !["openai", "anthropic", "models", "v1"].contains(segment)
                })
                .map(|(_, segment)| segment)
                .collect();
            format!("{}/openai/v1", origin.join("/"))
        }
        "anthropic" => format!("{}/v1", without(&["/messages", "/v1"])),
        "ollama" => format!("{}/v1", without(&["/api/chat", "/api/generate", "/v1"])),
        _ => without(&["/chat/completions", "/embeddings"]).into(),
    }
}

/// A value as part of a URL, or else the variables that LiteLLM falls back on.
fn url_part(given: Option<&str>, fallback: &str) -> String {
    match given {
        Some(given) => variable_in(given).map_or_else(|| given.into(), |variable| format!("${{{variable}}}")),
        None => format!("${{{fallback}}}"),
    }
}

/// `acme-eu` for `acme-eu.openai.azure.com`, and `example` for `api.example.com`.
fn label_of_host(host: &str) -> String {
    let is_address = !host.contains(|letter: char| letter.is_ascii_alphabetic()) || host.starts_with('[');
    let name = host.split('.').find(|label| !["api", "www", "host"].contains(label));
    name.filter(|_| !is_address).unwrap_or("local").into()
}

/// `azure-eu` for `AZURE_EU_API_BASE`.
fn label_of_variable(variable: &str) -> String {
    let name = variable.to_ascii_lowercase();
    let words = name.split('_').filter(|word| !["api", "base", "url", "endpoint", ""].contains(word));
    words.collect::<Vec<_>>().join("-")
}
