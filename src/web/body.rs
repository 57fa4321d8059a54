//! Reads the body of a standard `Request` or `Response`.

use std::task::{Context, Poll, ready};

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

use super::describe;
use super::listener::{Mailbox, Outcome};

// Bound by hand, since web-sys lets most of these throw through wasm, and a replaced `fetch` may
// return anything.
#[wasm_bindgen]
extern "C" {
    pub(super) type Message;

    #[wasm_bindgen(method, getter, catch)]
    pub(super) fn headers(this: &Message) -> Result<web_sys::Headers, JsValue>;

    #[wasm_bindgen(method, getter, catch)]
    fn body(this: &Message) -> Result<Option<Stream>, JsValue>;

    #[wasm_bindgen(method, catch, js_name = arrayBuffer)]
    fn array_buffer(this: &Message) -> Result<JsValue, JsValue>;

    type Stream;

    #[wasm_bindgen(method, catch, js_name = getReader)]
    fn get_reader(this: &Stream) -> Result<Reader, JsValue>;

    type Reader;

    #[wasm_bindgen(method, catch)]
    fn read(this: &Reader) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn cancel(this: &Reader) -> Result<JsValue, JsValue>;

    type Read;

    #[wasm_bindgen(method, getter, catch)]
    fn value(this: &Read) -> Result<JsValue, JsValue>;
}

enum State {
    Unread { whole: bool },
    Whole,
    Chunks { reader: Reader, reading: bool },
    Ended,
}

/// Dropping it before the end cancels the body.
pub struct BodyReader {
    message: Message,
    headers: web_sys::Headers,
    mailbox: Mailbox,
    state: State,
}

impl BodyReader {
    /// `message` is a `Request` or a `Response`.
    pub fn new(message: JsValue) -> Self {
        Self::with_mailbox(message, Mailbox::new())
    }

    pub(super) fn with_mailbox(message: JsValue, mailbox: Mailbox) -> Self {
        let message: Message = message.unchecked_into();
        // Whatever stands in for missing headers, reading one of them fails softly.
        let headers = message.headers().unwrap_or_else(JsCast::unchecked_into);
        Self { message, headers, mailbox, state: State::Unread { whole: false } }
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name).ok().flatten()
    }

    /// Takes the body in one piece, if its headers promise that it is within `max_bytes`.
    pub fn expect_whole(&mut self, max_bytes: usize) {
        let length = self.header("content-length").and_then(|length| length.parse::<usize>().ok());
        let bounded = length.is_some_and(|length| length <= max_bytes);
        if bounded && matches!(self.state, State::Unread { .. }) && self.header("content-encoding").is_none()
        {
            self.state = State::Unread { whole: true };
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended)
    }

    /// Appends the next chunk to `into`. False means that the body has ended.
    pub fn poll_chunk(&mut self, context: &Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>> {
        let chunk = ready!(self.poll_value(context)).map_err(|error| describe(&error))?;
        if chunk.is_undefined() {
            self.state = State::Ended;
            return Poll::Ready(Ok(false));
        }
        let chunk: Uint8Array = chunk.dyn_into().map_err(|_| "the body's chunks are not bytes")?;
        let (start, length) = (into.len(), chunk.length() as usize);
        into.try_reserve(length).map_err(|_| "the body does not fit in memory")?;
        into.resize(start + length, 0);
        chunk.copy_to(into.get_mut(start..).unwrap_or_default());
        Poll::Ready(Ok(true))
    }

    /// The next chunk, or undefined at the end.
    fn poll_value(&mut self, context: &Context) -> Poll<Outcome> {
        loop {
            match &mut self.state {
                State::Ended => return Poll::Ready(Ok(JsValue::UNDEFINED)),
                State::Unread { whole: true } => {
                    self.mailbox.watch(self.message.array_buffer());
                    self.state = State::Whole;
                }
                State::Unread { whole: false } => {
                    self.state = match self.message.body()? {
                        Some(stream) => State::Chunks { reader: stream.get_reader()?, reading: false },
                        None => State::Ended,
                    };
                }
                State::Whole => {
                    let buffer = ready!(self.mailbox.poll(context))?;
                    self.state = State::Ended;
                    return Poll::Ready(Ok(Uint8Array::new(&buffer).into()));
                }
                State::Chunks { reader, reading } => {
                    if !std::mem::replace(reading, true) {
                        self.mailbox.watch(reader.read());
                    }
                    let read = ready!(self.mailbox.poll(context));
                    *reading = false;
                    return Poll::Ready(read?.unchecked_ref::<Read>().value());
                }
            }
        }
    }
}

impl Drop for BodyReader {
    fn drop(&mut self) {
        if let State::Chunks { reader, .. } = &self.state {
            // Watched, or a body that has already failed would be an unhandled rejection.
            self.mailbox.watch(reader.cancel());
        }
    }
}
