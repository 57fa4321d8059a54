//! Outgoing HTTP on `fetch`.

use std::task::{Context, Poll};

use js_sys::{Function, JSON, Set, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{AbortController, Request, RequestInit};

use super::listener::Mailbox;
use super::thrown::property;
use super::{BodyReader, IN_WORKER, describe};
use crate::host::{Answer, Http, HttpRequest, HttpResponse};
use crate::json::Writer;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_name = fetch)]
    fn global_fetch(resource: &JsValue, init: &JsValue) -> Result<JsValue, JsValue>;

    type Response;

    #[wasm_bindgen(method, getter, catch)]
    fn status(this: &Response) -> Result<JsValue, JsValue>;
}

const REDIRECT: u16 = 302;
/// Copying a body of up to this size once more costs less than making a `Request`.
const CHEAP_COPY_BYTES: usize = 32 * 1024;

thread_local! {
    static IN_NODE: bool = !IN_WORKER && ["process", "versions", "undici"]
        .into_iter()
        .fold(js_sys::global().into(), |object, name| property(&object, name))
        .is_string();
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
        let init = options(request, self.function.is_none() && IN_NODE.with(|in_node| *in_node))?;
        let connection = Connection::new(self.open.clone())?;
        init.set_signal(Some(&connection.controller.signal()));
        if IN_WORKER && request.body.len() > CHEAP_COPY_BYTES {
            let response = global_fetch(&copied_once(request, &init)?.into(), &JsValue::UNDEFINED)?;
            return Ok((connection, response));
        }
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

/// `fetch` itself is never lent wasm's memory, since a wrapper around it might read the body later.
fn copied_once(request: &HttpRequest, init: &RequestInit) -> Result<Request, JsValue> {
    // SAFETY: the body is borrowed until the constructor has copied it.
    let view = unsafe { Uint8Array::view(&request.body) };
    // Making room for the view's handle can grow the memory, which empties the view.
    let body = if view.length() > 0 { view } else { Uint8Array::from(request.body.as_slice()) };
    init.set_body(&body);
    Request::new_with_str_and_init(&request.url, init)
}

/// Written as JSON, so that all the strings cross together.
fn options(request: &HttpRequest, to_undici: bool) -> Result<RequestInit, JsValue> {
    let mut out = Writer::default();
    out.object().field("method", request.method);
    if to_undici {
        // With anything else, it clones the request and tees its body in case it must be sent again.
        out.field("redirect", "error").key("window").raw("null");
    } else {
        out.field("redirect", "manual");
    }
    out.key("headers").object();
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
            let response = match mailbox.next().await.map_err(|error| describe(&error)) {
                Err(cause) if cause.ends_with("unexpected redirect") => return Ok(Box::new(Redirected) as _),
                response => response?,
            };
            let status = response.unchecked_ref::<Response>().status().ok().and_then(|code| code.as_f64());
            let status = match status.ok_or("`fetch` did not return a Response")? as u16 {
                // How a browser shows a redirect that it did not follow.
                0 => REDIRECT,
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

/// A redirect that Node refused, and of which it tells nothing more.
struct Redirected;

impl HttpResponse for Redirected {
    fn status(&self) -> u16 {
        REDIRECT
    }

    fn header(&self, _name: &str) -> Option<String> {
        None
    }

    fn poll_chunk(&mut self, _context: &mut Context, _into: &mut Vec<u8>) -> Poll<Result<bool, String>> {
        Poll::Ready(Ok(false))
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
