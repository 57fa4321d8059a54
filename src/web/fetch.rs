//! Outgoing HTTP (`js/host/call.ts`).

use std::future::poll_fn;
use std::task::{Context, Poll};

use wasm_bindgen::prelude::*;

use super::body::{Body, BodyReader};
use super::describe;
use super::head::write_head;
use super::port::Port;
use crate::host::{Http, HttpError, HttpRequest, HttpResponse, PendingResponse};

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    pub type Sender;

    /// `port` is told the status.
    #[wasm_bindgen(method, catch, js_name = send)]
    fn start(this: &Sender, head: &str, body: &[u8], port: u32) -> Result<Call, JsValue>;

    #[wasm_bindgen(extends = Body)]
    type Call;

    /// Meaningful once the call has failed.
    #[wasm_bindgen(method, getter, js_name = mayHaveBeenSent)]
    fn may_have_been_sent(this: &Call) -> bool;

    #[wasm_bindgen(method, catch)]
    fn abort(this: &Call) -> Result<(), JsValue>;
}

/// A browser gives a redirect that it did not follow the status 0.
const HIDDEN_REDIRECT: u16 = 302;

impl Http for Sender {
    fn send(&self, request: HttpRequest) -> PendingResponse {
        let started = Fetched::start(self, &request);
        Box::pin(async move {
            let mut fetched = started.map_err(HttpError::not_sent)?;
            fetched.receive_status().await?;
            Ok(fetched as Box<dyn HttpResponse>)
        })
    }

    /// The head's first line names the method only when it is not POST.
    fn get(&self, request: HttpRequest) -> PendingResponse {
        self.send(HttpRequest { url: format!("GET {}", request.url), ..request })
    }
}

struct Fetched {
    status: u16,
    reader: BodyReader,
}

impl Fetched {
    fn start(sender: &Sender, request: &HttpRequest) -> Result<Box<Self>, String> {
        let port = Port::new();
        let head = write_head(&request.url, &request.headers)?;
        let call = sender.start(&head, &request.body, port.number).map_err(|error| describe(&error))?;
        Ok(Box::new(Self { status: 0, reader: BodyReader::new(call.into(), port) }))
    }

    async fn receive_status(&mut self) -> Result<(), HttpError> {
        let message = poll_fn(|context| self.reader.port.poll(context)).await.map_err(|error| HttpError {
            message: describe(&error),
            may_have_been_sent: self.call().may_have_been_sent(),
        })?;
        self.status = if message.count == 0 { HIDDEN_REDIRECT } else { message.count as u16 };
        Ok(())
    }

    fn call(&self) -> &Call {
        self.reader.body.unchecked_ref()
    }
}

impl HttpResponse for Fetched {
    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, name: &str) -> Option<String> {
        self.reader.header(name)
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, HttpError>> {
        self.reader.poll_chunk(context, into).map_err(HttpError::interrupted)
    }

    fn expect_whole(&mut self, max_bytes: usize) {
        self.reader.whole_bytes = max_bytes;
    }
}

impl Drop for Fetched {
    fn drop(&mut self) {
        self.call().abort().ok();
    }
}
