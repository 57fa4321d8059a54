//! A request from an OpenAI or Anthropic client, and the reply to it.

use std::cell::OnceCell;
use std::rc::Rc;

use super::forward::Forwarding;
use super::protocols::client_codec;
use super::shared::{check_keys, required_string};
use super::tools::{ClientTools, definitions};
use super::translation::Translation;
use super::{Encoded, StreamEncoder};
use crate::chat::{Conversation, Error, Parameters, Protocol, Reply};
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
        let mut head = codec.read_head(root)?;
        // The parameters outlive the body, in the run's record.
        head.parameters.metadata = head.parameters.metadata.as_ref().map(Json::detached);
        let own_headers = FORWARDED_HEADERS
            .into_iter()
            .filter(|name| name.starts_with("anthropic") == (protocol == Protocol::Anthropic));
        let request = Self {
            protocol,
            model: required_string(root, "model")?,
            stream: root.get("stream").optional()?.unwrap_or(false),
            parameters: head.parameters,
            choices: head.choices.unwrap_or(1).max(1),
            provider_fallbacks: head.provider_fallbacks,
            headers: own_headers.filter_map(|name| Some((name, header(name)?))).collect(),
            codec,
            document,
            translation: OnceCell::new(),
        };
        check_keys(&request.document).map(|()| request)
    }

    pub(super) fn source(&self) -> &str {
        self.document.source()
    }

    pub fn body(&self) -> Node<'_> {
        self.document.root()
    }

    pub fn has_tools(&self) -> bool {
        definitions(self.body(), self.protocol).next().is_some()
    }

    /// What a reply's calls are given back by. A request that cannot be read has no tools to go by.
    pub(super) fn client_tools(&self) -> ClientTools {
        self.translation()
            .map_or_else(|_| ClientTools::default(), |translation| translation.tools.client_tools())
    }

    pub fn conversation(&self) -> Result<Rc<Conversation>, Error> {
        self.translation().map(|translation| translation.conversation.clone())
    }

    /// Read on first use, since a forwarded request needs none.
    pub(super) fn translation(&self) -> Result<&Translation, Error> {
        let read = || {
            let body = self.body();
            let mut translation = self.codec.translate(body)?;
            translation.note_costly_fields(body, self.protocol);
            check_keys(&self.document).map(|()| translation)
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
        check_keys(&self.document).map(|()| encoded)
    }
}

pub fn write_error(client: Protocol, error: &Error, status: u16) -> String {
    client_codec(client).write_error(error, status)
}

/// Writes the event that ends a stream which has already begun.
pub fn write_stream_error(client: Protocol, error: &Error, events_before: usize, out: &mut Writer) {
    client_codec(client).write_stream_error(error, events_before, out);
}
