//! Outgoing HTTP (`js/host/call.ts`).

use std::future::poll_fn;
use std::task::{Context, Poll};

use wasm_bindgen::prelude::*;

use super::body::{Body, BodyReader};
use super::describe;
use super::head::write_head;
use super::port::Port;
use crate::host::{Answer, Http, HttpRequest, HttpResponse};

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    pub type Sender;

    /// `port` is told the status.
    #[wasm_bindgen(method, catch, js_name = send)]
    fn start(this: &Sender, head: &str, body: &[u8], port: u32) -> Result<Call, JsValue>;

    #[wasm_bindgen(extends = Body)]
    type Call;

    #[wasm_bindgen(method, catch)]
    fn abort(this: &Call) -> Result<(), JsValue>;
}

const REDIRECT: u16 = 302;

impl Http for Sender {
    fn send(&self, request: HttpRequest) -> Answer<Box<dyn HttpResponse>> {
        let port = Port::new();
        let call = write_head(&request.url, &request.headers)
            .and_then(|head| self.start(&head, &request.body, port.number).map_err(|error| describe(&error)));
        let fetched =
            call.map(|call| Box::new(Fetched { status: 0, reader: BodyReader::new(call.into(), port) }));
        Box::pin(async move {
            let mut fetched = fetched?;
            let news = poll_fn(|context| fetched.reader.port.poll(context)).await;
            fetched.status = match news.map_err(|error| describe(&error))?.count as u16 {
                // How a browser shows a redirect that it did not follow.
                0 => REDIRECT,
                status => status,
            };
            Ok(fetched as Box<dyn HttpResponse>)
        })
    }
}

struct Fetched {
    status: u16,
    reader: BodyReader,
}

impl HttpResponse for Fetched {
    fn status(&self) -> u16 {
        self.status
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

impl Drop for Fetched {
    fn drop(&mut self) {
        self.reader.body.unchecked_ref::<Call>().abort().ok();
    }
}
