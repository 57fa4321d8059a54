//! Reads the body of a standard `Request` or `Response`.

use std::cell::OnceCell;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use js_sys::{JSON, Uint8Array};
use wasm_bindgen::prelude::*;

use super::listener::{Mailbox, Outcome};
use super::{IN_WORKER, describe};

/// workerd's default reader wakes JavaScript for every few kilobytes, so there a reader is given a buffer.
/// Each open stream holds several times this much.
const BUFFER_BYTES: u32 = 16 * 1024;
/// For a body that arrives faster than that is read. Only a few get one, so that memory stays bounded.
const LARGE_BUFFER_BYTES: u32 = 128 * 1024;
const MOST_LARGE_BUFFERS: usize = 8;

thread_local! {
    /// Each reader with a large buffer holds a clone.
    static LARGE_BUFFERS: Rc<()> = Rc::default();
}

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
    fn get_reader(this: &Stream, options: &JsValue) -> Result<Reader, JsValue>;

    type Reader;

    #[wasm_bindgen(method, catch)]
    fn read(this: &Reader, into: Option<&Uint8Array>) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn cancel(this: &Reader) -> Result<JsValue, JsValue>;

    type Read;

    #[wasm_bindgen(method, getter, catch)]
    fn value(this: &Read) -> Result<JsValue, JsValue>;
}

enum State {
    Unread { whole: bool },
    Whole,
    Chunks(Chunks),
    Ended,
}

struct Chunks {
    reader: Reader,
    reading: bool,
    /// What the next read fills, if the reader takes a buffer.
    buffer: Option<Uint8Array>,
    large: Option<Rc<()>>,
}

impl Chunks {
    fn new(stream: &Stream) -> Result<Self, JsValue> {
        let filling = IN_WORKER.then(|| stream.get_reader(&JSON::parse(r#"{"mode":"byob"}"#)?));
        // A stream that a script has made may not fill buffers.
        let (reader, buffer) = match filling {
            Some(Ok(reader)) => (reader, Some(Uint8Array::new_with_length(BUFFER_BYTES))),
            _ => (stream.get_reader(&JsValue::UNDEFINED)?, None),
        };
        Ok(Self { reader, reading: false, buffer, large: None })
    }

    fn poll(&mut self, mailbox: &Mailbox, context: &Context) -> Poll<Outcome> {
        if !std::mem::replace(&mut self.reading, true) {
            mailbox.watch(self.reader.read(self.buffer.as_ref()));
        }
        let read = ready!(mailbox.poll(context));
        self.reading = false;
        let value = read?.unchecked_ref::<Read>().value()?;
        if let Some(buffer) = self.buffer.as_mut().filter(|_| !value.is_undefined()) {
            let filled: &Uint8Array = value.unchecked_ref();
            if filled.length() == 0 {
                return Poll::Ready(Ok(JsValue::UNDEFINED));
            }
            let grows = self.large.is_none()
                && filled.length() == BUFFER_BYTES
                && LARGE_BUFFERS.with(Rc::strong_count) <= MOST_LARGE_BUFFERS;
            if grows {
                self.large = Some(LARGE_BUFFERS.with(Rc::clone));
                *buffer = Uint8Array::new_with_length(LARGE_BUFFER_BYTES);
            } else {
                // A read detaches the buffer, and returns its memory in another.
                *buffer = Uint8Array::new(&filled.buffer());
            }
        }
        Poll::Ready(Ok(value))
    }
}

/// Dropping it before the end cancels the body.
pub struct BodyReader {
    message: Message,
    headers: web_sys::Headers,
    /// The one header that is asked for twice.
    length: OnceCell<Option<String>>,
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
        Self { message, headers, length: OnceCell::new(), mailbox, state: State::Unread { whole: false } }
    }

    pub fn header(&self, name: &str) -> Option<String> {
        let read = || self.headers.get(name).ok().flatten();
        if name == "content-length" { self.length.get_or_init(read).clone() } else { read() }
    }

    /// Takes the body in one piece, if its headers promise that it is within `max_bytes`.
    pub fn expect_whole(&mut self, max_bytes: usize) {
        // In Node, `arrayBuffer` costs more than a reader.
        if !IN_WORKER {
            return;
        }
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
        let copied = chunk.copy_to_uninit(into.spare_capacity_mut().get_mut(..length).unwrap_or_default());
        let end = start + copied.len();
        // SAFETY: the copy has just initialised the bytes up to `end`.
        unsafe { into.set_len(end) };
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
                        Some(stream) => State::Chunks(Chunks::new(&stream)?),
                        None => State::Ended,
                    };
                }
                State::Whole => {
                    let buffer = ready!(self.mailbox.poll(context))?;
                    self.state = State::Ended;
                    return Poll::Ready(Ok(Uint8Array::new(&buffer).into()));
                }
                State::Chunks(chunks) => return chunks.poll(&self.mailbox, context),
            }
        }
    }
}

impl Drop for BodyReader {
    fn drop(&mut self) {
        if let State::Chunks(Chunks { reader, .. }) = &self.state {
            // Watched, or a body that has already failed would be an unhandled rejection.
            self.mailbox.watch(reader.cancel());
        }
    }
}
