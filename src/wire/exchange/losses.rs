//! What a reply held that its reader will not be given, for `dropped`.

use std::cell::{Cell, RefCell};

use crate::chat::{Content, Delta, Protocol};
use crate::limits;
use crate::wire::{DeltaSink, Dropped, anthropic};

/// Watches a reply that is translated, not forwarded.
pub struct Losses {
    provider: Protocol,
    /// None for the library.
    client: Option<Protocol>,
    reasoning_bytes: Cell<usize>,
    dropped: RefCell<Dropped>,
}

impl Losses {
    pub fn new(provider: Protocol, client: Option<Protocol>) -> Self {
        Self { provider, client, reasoning_bytes: Cell::new(0), dropped: RefCell::default() }
    }

    pub fn take(&self) -> Dropped {
        self.dropped.take()
    }

    /// Looks through a body or an event for what has no neutral form. Inside a model's own text the
    /// marks' quotes would be escaped, so no parsing is needed.
    pub fn scan(&self, json: &str) {
        let marks: &[_] = match self.provider {
            Protocol::Anthropic => &[("\"cited_text\"", "citations")],
            Protocol::OpenAiChat => &[("\"url_citation\"", "citations"), ("\"transcript\"", "audio")],
            Protocol::OpenAiResponses => &[
                ("\"url_citation\"", "citations"),
                ("\"file_citation\"", "citations"),
                ("\"container_file_citation\"", "citations"),
                ("\"phase\":\"commentary\"", "phase"),
                ("\"phase\": \"commentary\"", "phase"),
            ],
            Protocol::Gemini => {
                &[("\"groundingChunks\"", "citations"), ("\"citationMetadata\"", "citations")]
            }
            Protocol::Bedrock => &[("\"citationsContent\"", "citations")],
        };
        marks.iter().filter(|(mark, _)| json.contains(mark)).for_each(|(_, name)| self.add(name));
    }

    pub fn note(&self, content: &Content) {
        match (content, self.client) {
            (Content::Native { protocol, .. }, Some(client)) if *protocol != client => {
                self.add(&format!("{protocol} content"));
            }
            (Content::Media(media), Some(Protocol::Anthropic)) if !anthropic::carries(media) => {
                self.add(media.kind.as_str());
            }
            _ => {}
        }
    }

    fn add(&self, name: &str) {
        self.dropped.borrow_mut().add(name);
    }
}

pub struct Watched<'a> {
    pub losses: &'a Losses,
    pub sink: &'a mut dyn DeltaSink,
}

impl DeltaSink for Watched<'_> {
    fn delta(&mut self, delta: Delta) {
        let losses = self.losses;
        match &delta {
            Delta::Part(part) => losses.note(&part.content),
            Delta::Reasoning(text) if losses.client == Some(Protocol::OpenAiChat) => {
                losses.reasoning_bytes.update(|bytes| bytes.saturating_add(text.escaped().len()));
                if losses.reasoning_bytes.get() > limits::HELD_REASONING_BYTES {
                    losses.add("reasoning_details");
                }
            }
            _ => {}
        }
        self.sink.delta(delta);
    }

    fn frame(&mut self, event: &str) {
        self.losses.scan(event);
        self.sink.frame(event);
    }

    fn omit(&mut self, name: &str) {
        self.losses.add(name);
    }
}
