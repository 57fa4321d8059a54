//! A request from an OpenAI or Anthropic client, and the reply to it.

use std::cell::OnceCell;
use std::rc::Rc;

use super::forward::Forwarding;
use super::protocols::client_codec;
use super::{Encoded, StreamEncoder};
use crate::catalog::ThinkingMode;
use crate::chat::{Content, Conversation, Error, Message, Parameters, Part, Protocol, Reply};
use crate::json::{Document, Json, Kind, Node, Problem, Writer};

/// What a protocol implements toward its clients.
pub trait ClientCodec {
    /// Reads the top level only. `model` and `stream` are read alike for every protocol.
    fn read_head(&self, body: Node) -> Result<Head, Problem>;

    /// Reads the rest. Fails only on a malformed request; what no other protocol can carry is noted.
    fn translate(&self, body: Node) -> Result<Translation, Problem>;

    /// The request for a provider of the same protocol.
    fn forward(&self, call: &Forwarding) -> Result<Encoded, Error>;

    fn write_reply(&self, request: &ClientRequest, reply: &Reply, stamp: &Stamp) -> String;

    fn stream_encoder(&self, request: &ClientRequest, stamp: &Stamp) -> Box<dyn StreamEncoder>;

    fn write_error(&self, error: &Error, status: u16) -> String;

    fn write_stream_error(&self, error: &Error, events_before: usize, out: &mut Writer);
}

#[derive(Default)]
pub struct Head {
    pub parameters: Parameters,
    /// None means one.
    pub choices: Option<u32>,
    pub provider_fallbacks: Vec<String>,
}

/// A client's request in neutral form, with what did not fit in it.
#[derive(Default)]
pub struct Translation {
    pub conversation: Rc<Conversation>,
    /// The JSON Schema of the client's structured output.
    pub schema: Option<Json>,
    pub thinking: Option<ThinkingMode>,
    pub dropped: Dropped,
    /// Something that only this protocol has and that would change the answer, such as "`n` above 1".
    pub uncarried: Option<String>,
    /// The request refers to context that the provider holds.
    pub held_context: bool,
    /// Something outside the conversation asks for a long-lived cache entry.
    pub long_cache: bool,
    /// Why the cost has no bound.
    pub unbounded: Option<String>,
    pub service_tier: Option<String>,
}

impl Translation {
    /// Notes something that no other protocol can carry. The first one is reported.
    pub fn refuse(&mut self, what: &str) {
        self.uncarried.get_or_insert_with(|| what.into());
    }

    /// Keeps a block that only `protocol` knows.
    pub fn native(&mut self, block: Node, protocol: Protocol) -> Part {
        self.refuse(&format!("content of type {:.60}", block.get("type").raw()));
        // Media or results that it only refers to would escape a budget's count.
        self.held_context |= refers_elsewhere(block);
        Content::Native { protocol, block: block.as_json().unwrap_or_default() }.into()
    }

    /// Notes a tool that is not a function. One that the provider runs adds input without limit.
    pub fn foreign_tool(&mut self, kind: &str, runs_at_provider: bool) {
        self.refuse(&format!("the tool type `{kind:.60}`"));
        if runs_at_provider {
            self.unbounded = Some(format!("`{kind:.60}` runs at the provider"));
        }
    }

    /// Applies a request's own `cache_control`, which marks wherever the conversation ends.
    pub fn mark_last_part(messages: &mut [Message], marker: Node) {
        if let Some(last) = messages.last_mut().and_then(|message| message.content.last_mut()) {
            last.cache = last.cache.max(super::shared::read_cache_control(marker));
        }
    }
}

fn refers_elsewhere(value: Node) -> bool {
    let is_reference = |key: Node| {
        let key = key.as_str().unwrap_or_default().to_lowercase().replace('\u{17f}', "s");
        ["source", "url", "file_id"].iter().any(|end| key.ends_with(end)) || key.contains("encrypted")
    };
    value.items().any(refers_elsewhere)
        || value.members().any(|(key, inner)| is_reference(key) || refers_elsewhere(inner))
}

/// A field that makes some server, in any protocol, spend more than the token limit says.
fn limit_override(body: Node) -> Option<&'static str> {
    const FIELDS: [&str; 13] = [
        "web_search_options",
        "search_parameters",
        "plugins",
        "preset",
        "prediction",
        "best_of",
        "n_cmpl",
        "n_predict",
        "num_predict",
        "max_new_tokens",
        "options",
        "sampling_params",
        "extra_body",
    ];
    FIELDS.into_iter().find(|key| body.get(key).if_set().is_some_and(|value| value.raw() != "[]"))
}

/// Another protocol's token limit or count of choices, which a server that speaks both may prefer.
fn foreign_limit(body: Node, protocol: Protocol) -> Option<&'static str> {
    let foreign: &[_] = match protocol {
        Protocol::Anthropic => &["max_completion_tokens", "max_output_tokens", "n"],
        Protocol::OpenAiResponses => &["max_tokens", "max_completion_tokens", "n"],
        _ => &["max_output_tokens"],
    };
    foreign.iter().copied().find(|key| body.get(key).is_set())
}

/// The names of fields that were left out. Each is listed once, and the list stays short.
#[derive(Clone, Default)]
pub struct Dropped(pub Vec<String>);

impl Dropped {
    const MOST_NAMES: usize = 32;
    const LONGEST_NAME: usize = 80;

    pub fn add(&mut self, name: &str) {
        if self.0.len() > Self::MOST_NAMES {
            return;
        }
        let name = if self.0.len() == Self::MOST_NAMES { "and more" } else { name };
        let name: String = name.chars().take(Self::LONGEST_NAME).collect();
        if !self.0.contains(&name) {
            self.0.push(name);
        }
    }

    /// Adds those of the parameters that a protocol `lacks` which were asked for.
    pub fn lacking(&mut self, parameters: &Parameters, lacks: &[&str]) {
        let is_nonzero = |value: Option<f64>| value.is_some_and(|value| value != 0.0);
        let asked = [
            ("top_k", parameters.top_k.is_some()),
            ("min_p", is_nonzero(parameters.min_p)),
            ("frequency_penalty", is_nonzero(parameters.frequency_penalty)),
            ("presence_penalty", is_nonzero(parameters.presence_penalty)),
            ("seed", parameters.seed.is_some()),
            ("logprobs", parameters.logprobs == Some(true)),
            ("top_logprobs", parameters.top_logprobs.is_some()),
            ("stop", parameters.stop_sequences.as_ref().is_some_and(|stop| !stop.0.is_empty())),
            ("metadata", parameters.metadata.is_some()),
        ];
        for (name, _) in asked.into_iter().filter(|(name, is_asked)| *is_asked && lacks.contains(name)) {
            self.add(name);
        }
    }

    /// Adds, after `prefix`, each member of `object` that says something and is not among `known`.
    pub fn unknown(&mut self, object: Node, prefix: &str, known: &[&str]) {
        for (key, value) in object.members() {
            if !known.iter().any(|name| key.is(name)) && value.is_set() && value.raw() != "[]" {
                self.add(&[prefix, &key.as_str().unwrap_or_default()].concat());
            }
        }
    }
}

/// What a translated reply says about itself where the provider's own is missing.
#[derive(Clone)]
pub struct Stamp {
    pub id: String,
    pub model: String,
    pub now_ms: u64,
}

impl Stamp {
    /// This stamp under the provider's own id and name for the model.
    pub fn overlaid(&self, id: &Option<String>, model: &Option<String>) -> Self {
        let (id, model) = (id.as_ref().unwrap_or(&self.id), model.as_ref().unwrap_or(&self.model));
        Self { id: id.clone(), model: model.clone(), now_ms: self.now_ms }
    }
}

/// The client's headers that select features of its protocol. No other is passed on.
const FORWARDED_HEADERS: [&str; 3] = ["anthropic-version", "anthropic-beta", "openai-beta"];

pub struct ClientRequest {
    pub protocol: Protocol,
    pub model: String,
    pub stream: bool,
    pub parameters: Parameters,
    pub choices: u32,
    /// Models, or `default`, that the body asks the provider itself to use.
    pub provider_fallbacks: Vec<String>,
    /// For a provider of the same protocol.
    pub headers: Vec<(&'static str, String)>,
    codec: &'static dyn ClientCodec,
    document: Document,
    translation: OnceCell<Result<Translation, Error>>,
}

impl ClientRequest {
    pub fn read(
        protocol: Protocol,
        body: Vec<u8>,
        header: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let document = Document::from_bytes(body).map_err(Problem::from)?.watching_keys();
        let root = document.root();
        if root.kind() != Kind::Object {
            return Err(Problem::expected(root, "a JSON object").into());
        }
        let codec = client_codec(protocol);
        let head = codec.read_head(root)?;
        let own_headers = FORWARDED_HEADERS
            .into_iter()
            .filter(|name| name.starts_with("anthropic") == (protocol == Protocol::Anthropic));
        let request = Self {
            protocol,
            model: super::shared::required_string(root, "model")?,
            stream: root.get("stream").optional()?.unwrap_or(false),
            parameters: head.parameters,
            choices: head.choices.unwrap_or(1).max(1),
            provider_fallbacks: head.provider_fallbacks,
            headers: own_headers.filter_map(|name| Some((name, header(name)?))).collect(),
            codec,
            document,
            translation: OnceCell::new(),
        };
        request.check_keys().map(|()| request)
    }

    pub fn source(&self) -> &str {
        self.document.source()
    }

    pub fn body(&self) -> Node<'_> {
        self.document.root()
    }

    pub fn has_tools(&self) -> bool {
        self.body().get("tools").at(0).exists()
    }

    pub fn conversation(&self) -> Result<Rc<Conversation>, Error> {
        self.translation().map(|translation| translation.conversation.clone())
    }

    /// Read on first use, since a forwarded request needs none.
    pub fn translation(&self) -> Result<&Translation, Error> {
        let read = || {
            let body = self.body();
            let mut translation = self.codec.translate(body)?;
            if let Some(key) = limit_override(body).or_else(|| foreign_limit(body, self.protocol)) {
                translation.unbounded = Some(format!("`{key}` can override or exceed the token limit"));
            }
            translation.long_cache = body.get("prompt_cache_options").get("ttl").is("12h")
                || body.get("tools").items().any(|tool| tool.get("cache_control").get("ttl").is("1h"));
            self.check_keys().map(|()| translation)
        };
        self.translation.get_or_init(read).as_ref().map_err(Error::clone)
    }

    pub fn write_reply(&self, reply: &Reply, stamp: &Stamp) -> String {
        self.codec.write_reply(self, reply, stamp)
    }

    pub fn stream_encoder(&self, stamp: &Stamp) -> Box<dyn StreamEncoder> {
        self.codec.stream_encoder(self, stamp)
    }

    pub(super) fn forward(&self, call: &Forwarding) -> Result<Encoded, Error> {
        let encoded = self.codec.forward(call)?;
        self.check_keys().map(|()| encoded)
    }

    /// We and a provider must never read one request differently.
    fn check_keys(&self) -> Result<(), Error> {
        let problem = "this key is repeated, or differs from a known one only in letter case; send it once";
        self.document.ambiguous_key().map_or(Ok(()), |key| Err(Problem::at(key, problem).into()))
    }
}

pub fn write_error(client: Protocol, error: &Error, status: u16) -> String {
    client_codec(client).write_error(error, status)
}

/// Writes the event that ends a stream which has already begun.
pub fn write_stream_error(client: Protocol, error: &Error, events_before: usize, out: &mut Writer) {
    client_codec(client).write_stream_error(error, events_before, out);
}
