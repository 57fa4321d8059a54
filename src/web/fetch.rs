//! Outgoing HTTP on `fetch`.

use std::task::{Context, Poll};

use js_sys::{Function, JSON, Set, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{AbortController, RequestInit};

use super::listener::Mailbox;
use super::{BodyReader, describe};
use crate::host::{Answer, Http, HttpRequest, HttpResponse};
use crate::json::Writer;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_name = fetch)]
    fn global_fetch(url: &JsValue, init: &RequestInit) -> Result<JsValue, JsValue>;

    type Response;

    #[wasm_bindgen(method, getter, catch)]
    fn status(this: &Response) -> Result<JsValue, JsValue>;
}

#[derive(Default)]
pub struct Fetch {
    /// Called in place of the global `fetch`. It returns a promise.
    pub function: Option<Function>,
    /// Holds the `AbortController` of each open call, for a host that must close them after a trap.
    pub open: Option<Set>,
}

impl Fetch {
    fn start(&self, request: &HttpRequest) -> Result<(Connection, JsValue), JsValue> {
        let init = options(request)?;
        let connection = Connection::new(self.open.clone())?;
        init.set_signal(Some(&connection.controller.signal()));
        if !request.body.is_empty() {
            init.set_body(&Uint8Array::from(request.body.as_slice()));
        }
        let url = JsValue::from_str(&request.url);
        let response = match &self.function {
            Some(function) => function.call2(&JsValue::UNDEFINED, &url, &init),
            None => global_fetch(&url, &init),
        };
        Ok((connection, response?))
    }
}

/// Written as JSON, so that all the strings cross together.
fn options(request: &HttpRequest) -> Result<RequestInit, JsValue> {
    let mut out = Writer::default();
    out.object().field("method", request.method).field("redirect", "manual").key("headers").object();
    for (name, value) in &request.headers {
        // `fetch` would quote the value, which may be a key, in its own error.
        if !value.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
            return Err(format!("the `{name}` header holds a character that HTTP cannot carry").into());
        }
        out.key(name).value(value.as_str());
    }
    JSON::parse(out.end_object().end_object().take_json().raw()).map(JsCast::unchecked_into)
}

impl Http for Fetch {
    fn send(&self, request: HttpRequest) -> Answer<Box<dyn HttpResponse>> {
        let mailbox = Mailbox::new();
        let started = self.start(&request).map(|(connection, response)| {
            mailbox.watch(Ok(response));
            connection
        });
        Box::pin(async move {
            let connection = started.map_err(|error| describe(&error))?;
            let response = mailbox.next().await.map_err(|error| describe(&error))?;
            let status = response.unchecked_ref::<Response>().status().ok().and_then(|code| code.as_f64());
            let status = match status.ok_or("`fetch` did not return a Response")? as u16 {
                // How a browser shows a redirect that it did not follow.
                0 => 302,
                status => status,
            };
            let body = BodyReader::with_mailbox(response, mailbox);
            Ok(Box::new(Fetched { status, connection, body }) as Box<dyn HttpResponse>)
        })
    }
}

/// Aborts its call when dropped, unless the reply was read to its end.
struct Connection {
    controller: AbortController,
    open: Option<Set>,
    finished: bool,
}

impl Connection {
    fn new(open: Option<Set>) -> Result<Self, JsValue> {
        let controller = AbortController::new()?;
        if let Some(open) = &open {
            open.add(&controller);
        }
        Ok(Self { controller, open, finished: false })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(open) = &self.open {
            open.delete(&self.controller);
        }
        if !self.finished {
            self.controller.abort();
        }
    }
}

struct Fetched {
    status: u16,
    connection: Connection,
    body: BodyReader,
}

impl HttpResponse for Fetched {
    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, name: &str) -> Option<String> {
        self.body.header(name)
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>> {
        let chunk = self.body.poll_chunk(context, into);
        self.connection.finished = self.body.has_ended();
        chunk
    }

    fn expect_whole(&mut self, max_bytes: usize) {
        self.body.expect_whole(max_bytes);
    }
}
