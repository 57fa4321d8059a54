//! Serves one client's connection, in HTTP/1.1 or HTTP/2.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::Watcher;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::exchange::{Aborted, ClientRequest, ReplyReader};
use crate::gateway::Gateway;
use crate::short_reads::ShortReads;
use crate::workbench;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a connection may wait for its next request. A load balancer that reuses a connection just as we
/// close it fails the request, so this outlasts their own limits, of which Google's 600 s is the longest.
const IDLE_TIMEOUT: Duration = Duration::from_secs(620);
const MAX_HEAD_BYTES: usize = 16 * 1024;
/// A proxy may send all of its traffic down one HTTP/2 connection.
const MAX_STREAMS: u32 = 10_000;

#[derive(Clone)]
struct ThisThread;

impl<F: Future + 'static> Executor<F> for ThisThread {
    fn execute(&self, future: F) {
        tokio::task::spawn_local(future);
    }
}

/// Returns when the connection has closed. Its faults are the client's own business, and are not logged.
pub async fn serve(gateway: Rc<Gateway>, socket: TcpStream, tls: Option<TlsAcceptor>, closing: Watcher) {
    // Boxed, so that a plain connection does not take the room of an encrypted one.
    match tls {
        Some(tls) => {
            if let Ok(Ok(stream)) = Box::pin(timeout(HANDSHAKE_TIMEOUT, tls.accept(socket))).await {
                Box::pin(serve_http(gateway, stream, closing)).await;
            }
        }
        None => Box::pin(serve_http(gateway, socket, closing)).await,
    }
}

async fn serve_http(
    gateway: Rc<Gateway>,
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    closing: Watcher,
) {
    let mut builder = Builder::new(ThisThread);
    builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    builder.http2().timer(TokioTimer::new()).max_concurrent_streams(MAX_STREAMS);
    let service = service_fn(move |request| answer(gateway.clone(), request));
    closing.watch(builder.serve_connection(TokioIo::new(ShortReads(stream)), service)).await.ok();
}

async fn answer(
    gateway: Rc<Gateway>,
    request: Request<Incoming>,
) -> Result<Response<Either<ReplyReader, Full<Bytes>>>, Aborted> {
    let (head, body) = request.into_parts();
    if let Some(file) = workbench::find(&head) {
        return Ok(Box::pin(file.into_response()).await.map(Either::Right));
    }
    let response = gateway.answer(ClientRequest::new(head, Some(body))).into_response().await?;
    Ok(response.map(Either::Left))
}
