//! Calls to providers.
//!
//! They use HTTP/1.1, as the Worker's do. Over HTTP/2 the pool keeps one connection to a host, so calls past
//! the provider's limit on streams, often 100, would wait in silence for others to end.

use std::error::Error;
use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use fairlead::host::{Http, HttpError, HttpRequest, HttpResponse, PendingResponse};
use flate2::write::MultiGzDecoder;
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use hyper::{Method, Request, Response};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use crate::connector::Connector;
use crate::exchange::{READ_BUFFER_BYTES, joined_header};
use crate::tls;

/// Less than the minute after which load balancers commonly close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// gzip can expand a thousandfold, so this much is decoded at a time.
const DECODED_AT_ONCE: usize = 2048;
const AGENT: &str = concat!("fairlead/", env!("CARGO_PKG_VERSION"));

/// One thread's pool of connections.
pub struct Upstream {
    client: Client<HttpsConnector<Connector>, Full<Bytes>>,
    connector: Connector,
}

impl Upstream {
    pub fn new() -> anyhow::Result<Self> {
        let tls = tls::client_config()?;
        let connector = Connector::from_environment(tls.clone());
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http1_max_buf_size(READ_BUFFER_BYTES)
            .build(HttpsConnector::from((connector.clone(), tls)));
        Ok(Self { client, connector })
    }

    fn call(&self, method: Method, request: HttpRequest) -> PendingResponse {
        let sending = self.build(method, request).map(|request| self.client.request(request));
        Box::pin(async move {
            let sending = sending.map_err(|error| HttpError::not_sent(describe(&error)))?;
            match sending.await {
                Ok(response) => Ok(Box::new(ProviderResponse::new(response)) as Box<dyn HttpResponse>),
                Err(error) => {
                    // The error itself only names the stage.
                    let message = describe(error.source().unwrap_or(&error));
                    Err(HttpError { message, may_have_been_sent: !error.is_connect() })
                }
            }
        })
    }

    fn build(&self, method: Method, request: HttpRequest) -> hyper::http::Result<Request<Full<Bytes>>> {
        let mut builder = Request::builder().method(method).uri(request.url);
        for (name, value) in request.headers {
            builder = builder.header(&*name, value);
        }
        let mut request = builder.body(Full::from(request.body))?;
        if let Some(authorization) = self.connector.proxy_authorization(request.uri()) {
            request.headers_mut().insert(PROXY_AUTHORIZATION, authorization);
        }
        let headers = request.headers_mut();
        headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        Ok(request)
    }
}

impl Http for Upstream {
    fn send(&self, request: HttpRequest) -> PendingResponse {
        self.call(Method::POST, request)
    }

    fn get(&self, request: HttpRequest) -> PendingResponse {
        self.call(Method::GET, request)
    }
}

struct ProviderResponse {
    response: Response<Incoming>,
    gzip: Option<Gzip>,
}

struct Gzip {
    decoder: MultiGzDecoder<Vec<u8>>,
    undecoded: Bytes,
}

impl ProviderResponse {
    fn new(response: Response<Incoming>) -> Self {
        let encoding = response.headers().get(CONTENT_ENCODING);
        let is_gzip = encoding.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"gzip"));
        let gzip =
            is_gzip.then(|| Gzip { decoder: MultiGzDecoder::new(Vec::new()), undecoded: Bytes::new() });
        Self { response, gzip }
    }

    fn poll_body(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<io::Result<bool>> {
        let length_before = into.len();
        while into.len() == length_before {
            if let Some(gzip) = self.gzip.as_mut().filter(|gzip| !gzip.undecoded.is_empty()) {
                gzip.decode_some(into)?;
                continue;
            }
            let Some(frame) = ready!(Pin::new(self.response.body_mut()).poll_frame(context)) else {
                // This checks that the compressed data was whole.
                self.gzip.take().map(|gzip| gzip.decoder.finish()).transpose()?;
                return Poll::Ready(Ok(false));
            };
            let bytes = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
            match &mut self.gzip {
                Some(gzip) => gzip.undecoded = bytes,
                None => into.extend_from_slice(&bytes),
            }
        }
        Poll::Ready(Ok(true))
    }
}

impl Gzip {
    fn decode_some(&mut self, into: &mut Vec<u8>) -> io::Result<()> {
        let piece = self.undecoded.split_to(self.undecoded.len().min(DECODED_AT_ONCE));
        self.decoder.write_all(&piece)?;
        self.decoder.flush()?;
        into.append(self.decoder.get_mut());
        Ok(())
    }
}

impl HttpResponse for ProviderResponse {
    fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    fn header(&self, name: &str) -> Option<String> {
        joined_header(self.response.headers(), name)
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, HttpError>> {
        self.poll_body(context, into).map_err(|error| HttpError::interrupted(describe(&error)))
    }
}

/// An error with its causes, which hold what a reader needs.
fn describe(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
