//! A standard `Request` and `Response` as the gateway's, for both `engine.fetch` and the Worker.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use js_sys::{Function, JSON, Object, Uint8Array};
use wasm_bindgen::prelude::*;

use super::BodyReader;
use super::listener::Listener;
use crate::gateway::{Head, Incoming, Responder};
use crate::host::Cancellation;
use crate::json::Writer;

#[wasm_bindgen]
extern "C" {
    type Response;

    #[wasm_bindgen(constructor, catch)]
    fn of_bytes(body: Option<&[u8]>, init: &JsValue) -> Result<Response, JsValue>;

    #[wasm_bindgen(constructor, catch)]
    fn of_stream(body: &ReadableStream, init: &JsValue) -> Result<Response, JsValue>;

    type ReadableStream;

    #[wasm_bindgen(constructor, catch)]
    fn new(source: &Source) -> Result<ReadableStream, JsValue>;

    type Source;

    #[wasm_bindgen(method, setter)]
    fn set_start(this: &Source, callback: &JsValue);

    #[wasm_bindgen(method, setter)]
    fn set_pull(this: &Source, callback: &JsValue);

    #[wasm_bindgen(method, setter)]
    fn set_cancel(this: &Source, callback: &JsValue);

    type Controller;

    #[wasm_bindgen(method, catch)]
    fn enqueue(this: &Controller, chunk: &Uint8Array) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn close(this: &Controller) -> Result<(), JsValue>;

    #[wasm_bindgen(method, getter, catch, js_name = desiredSize)]
    fn desired_size(this: &Controller) -> Result<Option<f64>, JsValue>;
}

pub struct WebRequest {
    request: web_sys::Request,
    body: BodyReader,
}

impl WebRequest {
    pub fn new(request: JsValue) -> Self {
        Self { body: BodyReader::new(request.clone()), request: request.unchecked_into() }
    }
}

impl Incoming for WebRequest {
    fn method(&self) -> String {
        self.request.method()
    }

    fn url(&self) -> String {
        self.request.url()
    }

    fn header(&self, name: &str) -> Option<String> {
        self.body.header(name)
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>> {
        self.body.poll_chunk(context, into)
    }

    fn expect_whole(&mut self, max_bytes: usize) {
        self.body.expect_whole(max_bytes);
    }
}

/// Hands out a `Response` as soon as its head is known, and then feeds its body.
pub struct WebResponder {
    resolve: Function,
    cancellation: Cancellation,
    stream: Option<(Rc<Flow>, Listener)>,
}

#[derive(Default)]
struct Flow {
    controller: OnceCell<Controller>,
    /// Set while the client is behind.
    writer: Cell<Option<Waker>>,
}

impl WebResponder {
    /// `resolve` is given the `Response` and, for a stream, its controller. A client that stops reading
    /// the stream cancels `cancellation`.
    pub fn new(resolve: Function, cancellation: Cancellation) -> Self {
        Self { resolve, cancellation, stream: None }
    }

    fn respond(&self, response: Result<Response, JsValue>) {
        // Nothing is left to answer with, so the caller learns why from a rejection.
        let response = response.map_or_else(|error| js_sys::Promise::reject(&error).into(), JsValue::from);
        let controller = self.controller().map_or(&JsValue::UNDEFINED, AsRef::as_ref).clone();
        self.resolve.call2(&JsValue::UNDEFINED, &response, &controller).ok();
    }

    fn controller(&self) -> Option<&Controller> {
        self.stream.as_ref()?.0.controller.get()
    }
}

fn init(head: &Head) -> Result<JsValue, JsValue> {
    let mut out = Writer::default();
    out.object().field("status", u64::from(head.status)).key("headers").object();
    for (name, value) in &head.headers {
        out.field(name, value.as_str());
    }
    JSON::parse(out.end_object().end_object().as_str())
}

impl Responder for WebResponder {
    fn whole(&mut self, head: Head, body: &[u8]) {
        let body = Some(body).filter(|body| !body.is_empty());
        self.respond(init(&head).and_then(|init| Response::of_bytes(body, &init)));
    }

    fn open(&mut self, head: Head) {
        let flow = Rc::<Flow>::default();
        let (shared, cancellation) = (flow.clone(), self.cancellation.clone());
        let listener = Listener::new(Rc::new(move |told| {
            match told {
                Ok(controller) => drop(shared.controller.set(controller.unchecked_into())),
                Err(_reason) => cancellation.cancel(),
            }
            shared.writer.take().into_iter().for_each(Waker::wake);
        }));
        let source: Source = Object::new().unchecked_into();
        source.set_start(&listener.on_value);
        source.set_pull(&listener.on_value);
        source.set_cancel(&listener.on_error);
        self.stream = Some((flow, listener));
        self.respond(ReadableStream::new(&source).and_then(|body| Response::of_stream(&body, &init(&head)?)));
    }

    fn write(&mut self, chunk: &str) {
        let enqueue = |controller: &Controller| controller.enqueue(&Uint8Array::from(chunk.as_bytes()));
        if !chunk.is_empty() && self.controller().is_none_or(|controller| enqueue(controller).is_err()) {
            self.cancellation.cancel();
        }
    }

    fn poll_ready(&mut self, context: &mut Context) -> Poll<()> {
        let room = self.controller().and_then(|controller| controller.desired_size().ok().flatten());
        match &self.stream {
            Some((flow, _)) if room.is_some_and(|room| room <= 0.0) && !self.cancellation.is_cancelled() => {
                flow.writer.set(Some(context.waker().clone()));
                Poll::Pending
            }
            _ => Poll::Ready(()),
        }
    }

    fn close(&mut self) {
        if let Some(controller) = self.controller() {
            controller.close().ok();
        }
    }
}
