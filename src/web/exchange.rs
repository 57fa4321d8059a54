//! A standard `Request` and `Response` as the gateway's, for both `engine.fetch` and the Worker.

use std::task::{Context, Poll};

use wasm_bindgen::prelude::*;

use super::body::{Body, BodyReader};
use super::head::write_head;
use super::port::Port;
use crate::gateway::{Head, Incoming, Responder};
use crate::host::Cancellation;

#[wasm_bindgen]
extern "C" {
    /// `js/host/reply.ts`.
    pub type Reply;

    #[wasm_bindgen(method, catch)]
    fn whole(this: &Reply, head: &str, body: &[u8]) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn open(this: &Reply, head: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn write(this: &Reply, chunk: &[u8], port: u32) -> Result<bool, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn close(this: &Reply) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn fail(this: &Reply, reason: &JsValue) -> Result<(), JsValue>;
}

pub struct WebRequest {
    method: String,
    url: String,
    reader: BodyReader,
}

impl WebRequest {
    pub fn new(method: String, url: String, body: Body) -> Self {
        Self { method, url, reader: BodyReader::new(body, Port::new()) }
    }
}

impl Incoming for WebRequest {
    fn method(&self) -> String {
        self.method.clone()
    }

    fn url(&self) -> String {
        self.url.clone()
    }

    fn header(&self, name: &str) -> Option<String> {
        self.reader.header(name)
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>> {
        self.reader.poll_chunk(context, into)
    }

    fn expect_whole(&mut self, max_bytes: usize) {
        self.reader.whole_bytes = max_bytes;
    }
}

/// Hands out a `Response` as soon as its head is known, and then feeds its body.
pub struct WebResponder {
    reply: Reply,
    cancellation: Cancellation,
    /// Is told when a client that was behind has caught up.
    port: Option<Port>,
    is_behind: bool,
}

impl WebResponder {
    /// A reply that can no longer be written cancels `cancellation`.
    pub fn new(reply: Reply, cancellation: Cancellation) -> Self {
        Self { reply, cancellation, port: None, is_behind: false }
    }

    fn give_up(&self, error: JsValue) {
        self.reply.fail(&error).ok();
        self.cancellation.cancel();
    }
}

fn response_head(head: &Head) -> Result<String, JsValue> {
    Ok(write_head(itoa::Buffer::new().format(head.status), &head.headers)?)
}

impl Responder for WebResponder {
    fn whole(&mut self, head: Head, body: &[u8]) {
        let sent = response_head(&head).and_then(|head| self.reply.whole(&head, body));
        if let Err(error) = sent {
            self.give_up(error);
        }
    }

    fn open(&mut self, head: Head) {
        let sent = response_head(&head).and_then(|head| self.reply.open(&head));
        if let Err(error) = sent {
            self.give_up(error);
        }
    }

    fn write(&mut self, chunk: &[u8]) {
        let port = self.port.get_or_insert_with(Port::new).number;
        match self.reply.write(chunk, port) {
            Ok(is_behind) => self.is_behind = is_behind,
            Err(error) => self.give_up(error),
        }
    }

    fn poll_ready(&mut self, context: &mut Context) -> Poll<()> {
        if self.is_behind && self.port.as_ref().is_some_and(|port| port.poll(context).is_pending()) {
            return Poll::Pending;
        }
        self.is_behind = false;
        Poll::Ready(())
    }

    fn close(&mut self) {
        self.reply.close().ok();
    }

    fn abort(&mut self, reason: &str) {
        self.reply.fail(&JsError::new(reason).into()).ok();
    }
}
