//! A client's request and its reply, between hyper and the gateway.
//!
//! hyper drops a request's future when its client leaves, and the gateway must still settle and record it.
//! So the gateway runs in a task of its own, and writes its reply into a [`Pipe`] that hyper reads.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use fairlead::gateway::{Head, Incoming, Responder};
use fairlead::host::Cancellation;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};

use crate::headers::Headers;

/// The gateway stops reading from the provider while this much waits for a slow client.
const UNSENT_BYTES: usize = 64 * 1024;
const MAX_DISCARDED_BYTES: usize = 64 << 20;
const MAX_DISCARDING: Duration = Duration::from_secs(10);

pub struct ClientRequest {
    method: Method,
    url: String,
    headers: Headers,
    body: Option<hyper::body::Incoming>,
    is_body_wanted: bool,
}

impl ClientRequest {
    pub fn new(head: Parts, body: Option<hyper::body::Incoming>) -> Self {
        // The gateway reads only the path and the query, so the client's `host` is left out.
        let url = ["http://gateway", head.uri.path_and_query().map_or("/", |path| path.as_str())].concat();
        Self { method: head.method, url, headers: Headers::copy(&head.headers), body, is_body_wanted: false }
    }

    /// A connection whose request is left unread is closed, and a client that is still uploading then sees a
    /// broken pipe instead of its 401, 413 or 503. So the rest is read to nowhere.
    pub async fn discard_rest(self) {
        let Some(mut body) = self.body.filter(|body| !body.is_end_stream()) else { return };
        if !self.is_body_wanted && self.headers.get("expect").is_some() {
            // The client is waiting to be asked for it.
            return;
        }
        let discard = async {
            let mut bytes = 0;
            while bytes <= MAX_DISCARDED_BYTES
                && let Some(Ok(frame)) = body.frame().await
            {
                bytes += frame.data_ref().map_or(0, Bytes::len);
            }
        };
        tokio::time::timeout(MAX_DISCARDING, discard).await.ok();
    }
}

impl Incoming for ClientRequest {
    fn method(&self) -> String {
        self.method.as_str().into()
    }

    fn url(&self) -> String {
        self.url.clone()
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name)
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, String>> {
        self.is_body_wanted = true;
        let Some(body) = &mut self.body else { return Poll::Ready(Ok(false)) };
        let Some(frame) = ready!(Pin::new(&mut *body).poll_frame(context)) else {
            self.body = None;
            return Poll::Ready(Ok(false));
        };
        let bytes = frame.map_err(|error| error.to_string())?.into_data().unwrap_or_default();
        // The gateway has already made room for the declared length.
        into.reserve(bytes.len() + body.size_hint().lower() as usize);
        into.extend_from_slice(&bytes);
        Poll::Ready(Ok(true))
    }
}

/// The two ends of one reply. Dropping the reader before the reply has ended cancels the request.
pub fn pipe(cancellation: Cancellation) -> (ReplyWriter, ReplyReader) {
    let pipe = Rc::new(RefCell::new(Pipe::default()));
    (ReplyWriter(pipe.clone()), ReplyReader { pipe, cancellation })
}

#[derive(Default)]
struct Pipe {
    head: Option<Head>,
    unsent: Vec<u8>,
    progress: Progress,
    /// The body was given in one piece, so its length is known.
    is_whole: bool,
    has_client_left: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Writing,
    Ended,
    Aborted,
}

fn wake(waker: &mut Option<Waker>) {
    if let Some(waker) = waker.take() {
        waker.wake();
    }
}

pub struct ReplyWriter(Rc<RefCell<Pipe>>);

impl ReplyWriter {
    fn change(&self, change: impl FnOnce(&mut Pipe)) {
        let mut pipe = self.0.borrow_mut();
        if !pipe.has_client_left && pipe.progress == Progress::Writing {
            change(&mut pipe);
            wake(&mut pipe.reader);
        }
    }
}

impl Responder for ReplyWriter {
    fn whole(&mut self, head: Head, body: &[u8]) {
        self.change(|pipe| {
            pipe.head = Some(head);
            pipe.unsent = body.to_vec();
            pipe.is_whole = true;
            pipe.progress = Progress::Ended;
        });
    }

    fn open(&mut self, head: Head) {
        self.change(|pipe| pipe.head = Some(head));
    }

    fn write(&mut self, chunk: &[u8]) {
        self.change(|pipe| pipe.unsent.extend_from_slice(chunk));
    }

    fn poll_ready(&mut self, context: &mut Context) -> Poll<()> {
        let mut pipe = self.0.borrow_mut();
        if pipe.unsent.len() < UNSENT_BYTES {
            return Poll::Ready(());
        }
        pipe.writer = Some(context.waker().clone());
        Poll::Pending
    }

    fn close(&mut self) {
        self.change(|pipe| pipe.progress = Progress::Ended);
    }

    fn abort(&mut self, _reason: &str) {
        self.change(|pipe| pipe.progress = Progress::Aborted);
    }
}

impl Drop for ReplyWriter {
    fn drop(&mut self) {
        self.abort("the reply was not ended");
    }
}

/// Makes hyper break the connection, or reset the stream.
#[derive(Debug)]
pub struct Aborted;

impl std::fmt::Display for Aborted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("the reply was cut short")
    }
}

impl std::error::Error for Aborted {}

pub struct ReplyReader {
    pipe: Rc<RefCell<Pipe>>,
    cancellation: Cancellation,
}

impl ReplyReader {
    /// Waits for the reply's head.
    pub async fn into_response(self) -> Result<Response<Self>, Aborted> {
        let head = poll_fn(|context| {
            let mut pipe = self.pipe.borrow_mut();
            match pipe.head.take() {
                Some(head) => Poll::Ready(Ok(head)),
                None if pipe.progress != Progress::Writing => Poll::Ready(Err(Aborted)),
                None => {
                    pipe.reader = Some(context.waker().clone());
                    Poll::Pending
                }
            }
        })
        .await?;
        let mut response = Response::new(self);
        *response.status_mut() = StatusCode::from_u16(head.status).unwrap_or(StatusCode::BAD_GATEWAY);
        let headers = response.headers_mut();
        headers.reserve(head.headers.len());
        for (name, value) in head.headers {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                headers.append(name, value);
            }
        }
        Ok(response)
    }
}

impl Body for ReplyReader {
    type Data = Bytes;
    type Error = Aborted;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Aborted>>> {
        let mut pipe = self.pipe.borrow_mut();
        if !pipe.unsent.is_empty() {
            wake(&mut pipe.writer);
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut pipe.unsent).into()))));
        }
        match pipe.progress {
            Progress::Ended => Poll::Ready(None),
            Progress::Aborted => Poll::Ready(Some(Err(Aborted))),
            Progress::Writing => {
                pipe.reader = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        let pipe = self.pipe.borrow();
        pipe.progress == Progress::Ended && pipe.unsent.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        let pipe = self.pipe.borrow();
        if pipe.is_whole { SizeHint::with_exact(pipe.unsent.len() as u64) } else { SizeHint::default() }
    }
}

impl Drop for ReplyReader {
    fn drop(&mut self) {
        let mut pipe = self.pipe.borrow_mut();
        pipe.has_client_left = true;
        pipe.unsent = Vec::new();
        wake(&mut pipe.writer);
        if pipe.progress == Progress::Writing {
            self.cancellation.cancel();
        }
    }
}
