//! What a reply held that its reader will not be given, for `dropped`.

use std::cell::{Cell, RefCell};

use crate::chat::{Content, Delta, Protocol, Reply};
use crate::limits;
use crate::wire::{DeltaSink, Dropped, anthropic};

/// Watches a reply that is translated, not forwarded.
pub struct Losses {
    /// None for the library.
    client: Option<Protocol>,
    reasoning_bytes: Cell<usize>,
    dropped: RefCell<Dropped>,
}

impl Losses {
    pub fn new(client: Option<Protocol>) -> Self {
        Self { client, reasoning_bytes: Cell::new(0), dropped: RefCell::default() }
    }

    pub fn take(&self) -> Dropped {
        self.dropped.take()
    }

    pub fn note_reply(&self, reply: &Reply) {
        for name in &reply.omitted {
            self.add(name);
        }
        for part in &reply.parts {
            self.note(&part.content);
        }
    }

    fn note(&self, content: &Content) {
        match (content, self.client) {
            (Content::Native { protocol, .. }, Some(client)) if *protocol != client => {
                self.dropped.borrow_mut().foreign(*protocol);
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

pub struct LossSink<'a> {
    pub losses: &'a Losses,
    pub sink: &'a mut dyn DeltaSink,
}

impl DeltaSink for LossSink<'_> {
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
        self.sink.frame(event);
    }

    fn omit(&mut self, name: &'static str) {
        self.losses.add(name);
    }
}
