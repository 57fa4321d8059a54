//! Whole replies, also where a stream was asked for.

use std::rc::Rc;

use super::losses::{LossSink, Losses};
use crate::catalog::Offering;
use crate::chat::{Error, Protocol, Reply};
use crate::json::{Document, Writer};
use crate::limits;
use crate::wire::errors::{cut_stream, error_within, malformed};
use crate::wire::protocols::provider_codec;
use crate::wire::{ClientRequest, DeltaSink, Stamp, StreamDecoder, deltas_of};

pub fn decode(protocol: Protocol, body: &Document, offering: &Rc<Offering>) -> Result<Reply, Error> {
    match error_within(body.root(), false) {
        Some(error) => Err(error),
        None => provider_codec(protocol).decode(body.root(), offering),
    }
}

enum Form {
    Undecided,
    Events,
    Whole(Vec<u8>),
}

/// Reads a stream, or the plain JSON body that some servers send in its place.
pub struct StreamOrWhole {
    form: Form,
    events: Box<dyn StreamDecoder>,
    protocol: Protocol,
    offering: Rc<Offering>,
    /// The client that is sent frames, which then have to be made.
    client: Option<Rc<ClientRequest>>,
    losses: Option<Rc<Losses>>,
}

impl StreamOrWhole {
    pub fn new(
        events: Box<dyn StreamDecoder>,
        protocol: Protocol,
        offering: Rc<Offering>,
        client: Option<Rc<ClientRequest>>,
        losses: Option<Rc<Losses>>,
    ) -> Self {
        Self { form: Form::Undecided, events, protocol, offering, client, losses }
    }

    fn replay(&self, body: Vec<u8>, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let body = Document::from_bytes(body).map_err(|error| match error.reason {
            "unexpected end" | "unterminated string" => cut_stream(),
            _ => malformed(&format!("neither a stream nor JSON ({error})")),
        })?;
        let reply = decode(self.protocol, &body, &self.offering)?;
        for name in &reply.omitted {
            sink.omit(name);
        }
        if self.client.as_ref().is_some_and(|client| client.choices > 1) {
            return Err(malformed("a whole reply to a stream request with several choices"));
        }
        let now_ms = body.root().get("created").as_u64().unwrap_or(0).saturating_mul(1000);
        let stamp = Stamp { id: "unstreamed".into(), model: self.offering.api_name.clone(), now_ms };
        let mut encoder = self.client.as_ref().map(|client| client.stream_encoder(&stamp));
        let mut frames = Writer::default();
        for delta in deltas_of(reply) {
            if let Some(encoder) = &mut encoder {
                encoder.delta(&delta, &mut frames);
            }
            sink.delta(delta);
        }
        if let Some(encoder) = &mut encoder {
            encoder.finish(&mut frames);
        }
        for frame in frames.as_str().split_inclusive("\n\n") {
            sink.frame(frame);
        }
        Ok(())
    }
}

impl StreamDecoder for StreamOrWhole {
    fn push(&mut self, mut bytes: &[u8], sink: &mut dyn DeltaSink) -> Result<(), Error> {
        if let Form::Undecided = self.form {
            bytes = bytes.trim_ascii_start();
            self.form = match bytes.first() {
                None => return Ok(()),
                Some(b'<') => return Err(malformed("a web page instead of a stream")),
                Some(b'{' | b'[') => Form::Whole(Vec::new()),
                Some(_) => {
                    self.client = None;
                    Form::Events
                }
            };
        }
        match &mut self.form {
            Form::Whole(body) if body.len().saturating_add(bytes.len()) > limits::REPLY_BYTES => {
                Err(malformed(&format!("a reply of more than {} MiB", limits::REPLY_BYTES >> 20)))
            }
            Form::Whole(body) => {
                body.extend_from_slice(bytes);
                Ok(())
            }
            _ => match &self.losses {
                Some(losses) => self.events.push(bytes, &mut LossSink { losses, sink }),
                None => self.events.push(bytes, sink),
            },
        }
    }

    fn is_complete(&self) -> bool {
        self.events.is_complete()
    }

    fn finish(&mut self, sink: &mut dyn DeltaSink) -> Result<(), Error> {
        let losses = self.losses.clone();
        let sink: &mut dyn DeltaSink = match &losses {
            Some(losses) => &mut LossSink { losses, sink },
            None => sink,
        };
        match std::mem::replace(&mut self.form, Form::Events) {
            Form::Whole(body) => self.replay(body, sink),
            _ => self.events.finish(sink),
        }
    }
}
