//! Reads the headers and body of a request or a response (`js/host/body.ts`).

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use wasm_bindgen::prelude::*;

use super::describe;
use super::port::{Message, Port};

#[wasm_bindgen]
extern "C" {
    pub type Body;

    #[wasm_bindgen(method, catch)]
    fn header(this: &Body, name: &JsValue) -> Result<Option<String>, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn read(this: &Body, port: u32, whole_bytes: usize) -> Result<bool, JsValue>;

    #[wasm_bindgen(catch, js_namespace = Uint8Array, js_name = "prototype.set.call")]
    fn fill(into: &mut [MaybeUninit<u8>], chunk: &JsValue) -> Result<(), JsValue>;
}

thread_local! {
    static NAMES: RefCell<Vec<(String, Rc<JsValue>)>> = const { RefCell::new(Vec::new()) };
}

/// Keeps each name as a JavaScript string. There are few, and converting one costs more than its lookup.
fn header_name(name: &str) -> Rc<JsValue> {
    NAMES.with_borrow_mut(|names| match names.iter().find(|(known, _)| known == name) {
        Some((_, decoded)) => decoded.clone(),
        None => names.push_mut((name.into(), Rc::new(name.into()))).1.clone(),
    })
}

pub(super) struct BodyReader {
    pub body: Body,
    pub port: Port,
    /// The body may come as one chunk, if its headers promise that it is no longer than this.
    pub whole_bytes: usize,
    is_reading: bool,
}

impl BodyReader {
    pub fn new(body: Body, port: Port) -> Self {
        Self { body, port, whole_bytes: 0, is_reading: false }
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.body.header(&header_name(name)).ok().flatten()
    }

    /// Appends the next chunk to `into`. False means that the body has ended.
    pub fn poll_chunk(&mut self, context: &Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>> {
        self.poll_read(context, into).map_err(|error| describe(&error))
    }

    fn poll_read(&mut self, context: &Context, into: &mut Vec<u8>) -> Poll<Result<bool, JsValue>> {
        loop {
            if !self.is_reading && !self.body.read(self.port.number, self.whole_bytes)? {
                return Poll::Ready(Ok(false));
            }
            self.is_reading = true;
            let outcome = ready!(self.port.poll(context));
            self.is_reading = false;
            let Message { count, value } = outcome?;
            if count > 0 {
                return Poll::Ready(append(into, &value, count as usize).map(|()| true));
            }
        }
    }
}

fn append(into: &mut Vec<u8>, chunk: &JsValue, length: usize) -> Result<(), JsValue> {
    into.try_reserve(length).map_err(|_| "the body does not fit in memory")?;
    fill(into.spare_capacity_mut().split_at_mut(length).0, chunk)?;
    // SAFETY: `chunk` has `length` elements, and each has just been written.
    unsafe { into.set_len(into.len() + length) };
    Ok(())
}
