//! Passing a reply that is too large to hold on to the gateway's client while it arrives.
//!
//! A small reply is held and checked whole, so that a bad one can still fail over. Once part of a large one
//! has been passed on, a failure can only break the client's response off.

use std::task::{Context, Poll};

use super::content::{Origin, fill_in};
use crate::chat::{Error, ErrorClass, ModelKind, Usage};
use crate::engine::attempts::{Connection, check_reply_size};
use crate::engine::stream::Opening;
use crate::host::HttpResponse;
use crate::json::Document;
use crate::limits::HELD_REPLY_BYTES;
use crate::wire::forward::Edits;
use crate::wire::kinds::relay::ListRelay;
use crate::wire::kinds::{Body, Form, usage_json};

const JSON: &str = "application/json";

/// The body of a client's response. If the run fails after `open`, the response must be broken off.
pub trait BodySink {
    /// Called at most once, before the first write.
    fn open(&self, opening: &Opening, content_type: &str);

    fn write(&self, bytes: &[u8]);

    /// Pending while the client is behind; the provider is not read meanwhile.
    fn poll_ready(&self, context: &mut Context) -> Poll<()>;
}

pub(super) struct Relay<'a> {
    sink: &'a dyn BodySink,
    opening: Opening,
    content_type: String,
    /// None for audio, which passes as it is.
    list: Option<ListRelay>,
    /// The list is being joined from the replies to several parts of the request.
    is_joining: bool,
    is_open: bool,
    /// What is ready for the client.
    out: Vec<u8>,
}

impl<'a> Relay<'a> {
    /// None for the kinds whose replies are small, or must be read whole.
    pub fn new(sink: &'a dyn BodySink, form: &Form, opening: Opening) -> Option<Self> {
        let list = ListRelay::new(form);
        (list.is_some() || form.kind == ModelKind::Speech).then(|| Self {
            sink,
            opening,
            content_type: JSON.into(),
            list,
            is_joining: false,
            is_open: false,
            out: Vec::new(),
        })
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// How many vectors or images have been passed on.
    pub fn items(&self) -> usize {
        self.list.as_ref().map_or(0, ListRelay::items)
    }

    /// Reads a reply in OpenAI's form, and returns what was not passed on: all of a small reply, a long
    /// list's reply without its items, or None for audio.
    pub async fn read(
        &mut self,
        connection: &mut Connection<'_>,
        response: &mut dyn HttpResponse,
    ) -> Result<Option<Vec<u8>>, Error> {
        if self.list.is_none() {
            match response.header("content-type") {
                Some(kind) if !kind.contains("json") && !kind.contains("html") => self.content_type = kind,
                _ => return connection.read_body(response).await.map(Some),
            }
        }
        connection.expect_whole(response, HELD_REPLY_BYTES);
        let mut chunk = Vec::new();
        while chunk.len() <= HELD_REPLY_BYTES && connection.hold(chunk.capacity()) {
            if !connection.read_chunk(response, &mut chunk).await? {
                return Ok(Some(chunk));
            }
        }
        self.feed(&std::mem::take(&mut chunk))?;
        self.flush(connection).await?;
        // It held the whole start of the reply, and from here on holds one network chunk.
        self.out = Vec::new();
        while connection.read_chunk(response, &mut chunk).await? {
            self.feed(&chunk)?;
            chunk.clear();
            self.flush(connection).await?;
        }
        Ok(self.list.as_ref().map(|list| list.envelope().to_vec()))
    }

    /// Takes the replies to the earlier parts of a request and passes their items on, once they are too
    /// large to hold.
    pub async fn pass_parts(
        &mut self,
        connection: &mut Connection<'_>,
        replies: &mut Vec<Body>,
    ) -> Result<(), Error> {
        let held_bytes = replies.iter().map(Body::size).sum();
        if !self.is_joining && held_bytes <= HELD_REPLY_BYTES && connection.hold(held_bytes) {
            return Ok(());
        }
        for reply in std::mem::take(replies) {
            self.join(connection, &reply).await?;
        }
        Ok(())
    }

    /// Ends a response that is open. `reply` is what `read` returned, or else the last part's reply.
    pub async fn finish(
        &mut self,
        connection: &mut Connection<'_>,
        form: &Form,
        reply: &Body,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        if self.list.is_none() {
            return Ok(());
        }
        let mut edits = Edits::default();
        fill_in(form, reply.json()?, origin, &mut edits);
        let added = if self.is_joining {
            self.join(connection, reply).await?;
            self.feed(b"]}")?;
            edits.remove("data");
            if origin.usage != Usage::default() {
                edits.put("usage", Some(usage_json(&origin.usage)));
            }
            edits.apply(reply.json()?)
        } else {
            edits.apply(Document::default().root())
        };
        if self.items() == 0 {
            return Err(Error::new(ErrorClass::Model, "the model returned an empty list"));
        }
        if let Some(list) = &self.list {
            list.end(&added, &mut self.out)?;
        }
        self.sink.write(&self.out);
        Ok(())
    }

    async fn join(&mut self, connection: &mut Connection<'_>, reply: &Body) -> Result<(), Error> {
        for item in reply.json()?.get("data").items() {
            self.feed(if self.is_joining { b"," } else { br#"{"object":"list","data":["# })?;
            self.is_joining = true;
            self.feed(item.raw().as_bytes())?;
            self.flush(connection).await?;
        }
        Ok(())
    }

    fn feed(&mut self, bytes: &[u8]) -> Result<(), Error> {
        match &mut self.list {
            Some(list) => list.feed(bytes, &mut self.out)?,
            None => self.out.extend_from_slice(bytes),
        }
        Ok(())
    }

    async fn flush(&mut self, connection: &mut Connection<'_>) -> Result<(), Error> {
        let held_bytes = self.list.as_ref().map_or(0, ListRelay::held_bytes);
        check_reply_size(held_bytes)?;
        connection.hold(held_bytes + self.out.capacity());
        if self.out.is_empty() {
            return Ok(());
        }
        if !self.is_open {
            self.is_open = true;
            connection.note_content();
            self.sink.open(&self.opening, &self.content_type);
        }
        self.sink.write(&self.out);
        self.out.clear();
        connection.await_consumer(|context| self.sink.poll_ready(context)).await
    }
}
