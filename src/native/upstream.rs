//! Calls to providers.
//!
//! They use HTTP/1.1, as the Worker's do. Over HTTP/2 the pool keeps one connection to a host, so calls past
//! the provider's limit on streams, often 100, would wait in silence for others to end.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use fairlead::host::{Http, HttpError, HttpRequest, HttpResponse, PendingResponse, check_header};
use http_body_util::Full;
use hyper::header::{ACCEPT_ENCODING, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use hyper::{Method, Request};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use crate::connector::Connector;
use crate::provider_response::{ProviderResponse, describe};
use crate::tls;

/// Less than the minute after which load balancers commonly close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// A connection's buffer grows to this only if its provider sends as much at once.
const READ_BUFFER_BYTES: usize = 32 * 1024;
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
            let sending = sending.map_err(HttpError::not_sent)?;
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

    fn build(&self, method: Method, request: HttpRequest) -> Result<Request<Full<Bytes>>, String> {
        let mut builder = Request::builder().method(method).uri(request.url);
        for (name, value) in request.headers {
            check_header(&name, &value)?;
            builder = builder.header(&*name, value);
        }
        let mut request = builder.body(Full::from(request.body)).map_err(|error| describe(&error))?;
        if let Some(authorization) = self.connector.proxy_authorization(request.uri()) {
            request.headers_mut().insert(PROXY_AUTHORIZATION, authorization);
        }
        let headers = request.headers_mut();
        // No other coding can be decoded, whatever the vendor's headers ask for.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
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
