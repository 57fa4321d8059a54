//! A provider's response, as the engine reads it.

use std::collections::VecDeque;
use std::error::Error;
use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use fairlead::host::{HttpError, HttpResponse};
use flate2::write::MultiGzDecoder;
use hyper::Response;
use hyper::body::{Body, Incoming};

use crate::headers::Headers;

/// The engine is given what has arrived once it comes to this much, even if there is more.
const GATHERED_BYTES: usize = 128 * 1024;
/// What one burst adds to the engine's buffer beyond this is not kept for the rest of a long stream.
const KEPT_BYTES: usize = 8 * 1024;
/// gzip can expand a thousandfold, so this much is decoded at a time.
const DECODED_AT_ONCE: usize = 2048;

pub struct ProviderResponse {
    status: u16,
    headers: Headers,
    body: Incoming,
    /// What has arrived, and has not been given to the engine.
    frames: VecDeque<Bytes>,
    /// How the body ended, once it has.
    end: Option<Result<(), HttpError>>,
    gzip: Option<Box<MultiGzDecoder<Vec<u8>>>>,
    gathered_bytes: usize,
}

impl ProviderResponse {
    pub fn new(response: Response<Incoming>) -> Self {
        let headers = Headers::copy(response.headers());
        let is_gzip = headers.get("content-encoding").is_some_and(|name| name.eq_ignore_ascii_case("gzip"));
        let gzip = is_gzip.then(|| Box::new(MultiGzDecoder::new(Vec::new())));
        Self {
            status: response.status().as_u16(),
            headers,
            body: response.into_body(),
            frames: VecDeque::new(),
            end: None,
            gzip,
            gathered_bytes: 0,
        }
    }

    /// Ready when `frames` holds all that has arrived, or the body has ended.
    ///
    /// hyper hands over one HTTP chunk for each turn of its connection's task, and providers send one for each
    /// event. Passed on singly, each would cost a write to the client. So after a frame that task gets another
    /// turn, which waits for nothing: if it finds no more, the frames go on.
    fn poll_gather(&mut self, context: &mut Context) -> Poll<()> {
        let mut has_grown = false;
        while self.end.is_none() && self.gathered_bytes < GATHERED_BYTES {
            let body = &mut self.body;
            if body.is_end_stream() {
                self.end = Some(Ok(()));
                break;
            }
            match Pin::new(body).poll_frame(context) {
                Poll::Ready(Some(Ok(frame))) => {
                    let bytes = frame.into_data().unwrap_or_default();
                    self.gathered_bytes += bytes.len();
                    self.frames.push_back(bytes);
                    has_grown = true;
                }
                Poll::Ready(Some(Err(error))) => self.end = Some(Err(interrupted(&error))),
                Poll::Ready(None) => self.end = Some(Ok(())),
                Poll::Pending if has_grown => {
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Poll::Pending if self.frames.is_empty() => return Poll::Pending,
                Poll::Pending => break,
            }
        }
        Poll::Ready(())
    }

    /// Moves the frames to `into`, or some of them if they are compressed.
    fn deliver(&mut self, into: &mut Vec<u8>) -> io::Result<()> {
        let Some(gzip) = &mut self.gzip else {
            into.reserve(std::mem::take(&mut self.gathered_bytes));
            self.frames.drain(..).for_each(|frame| into.extend_from_slice(&frame));
            return Ok(());
        };
        while gzip.get_ref().len() < GATHERED_BYTES
            && let Some(mut frame) = self.frames.pop_front()
        {
            let piece = frame.split_to(frame.len().min(DECODED_AT_ONCE));
            if !frame.is_empty() {
                self.frames.push_front(frame);
            }
            self.gathered_bytes -= piece.len();
            gzip.write_all(&piece)?;
            gzip.flush()?;
        }
        into.append(gzip.get_mut());
        Ok(())
    }
}

impl HttpResponse for ProviderResponse {
    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name)
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, HttpError>> {
        if into.is_empty() {
            into.shrink_to(KEPT_BYTES);
        }
        let length_before = into.len();
        while into.len() == length_before {
            ready!(self.poll_gather(context));
            if self.frames.is_empty()
                && let Some(end) = self.end.clone()
            {
                end?;
                // This checks that the compressed data was whole.
                self.gzip
                    .take()
                    .map(|gzip| gzip.finish())
                    .transpose()
                    .map_err(|error| interrupted(&error))?;
                return Poll::Ready(Ok(false));
            }
            self.deliver(into).map_err(|error| interrupted(&error))?;
        }
        Poll::Ready(Ok(true))
    }
}

fn interrupted(error: &(dyn Error + 'static)) -> HttpError {
    HttpError::interrupted(describe(error))
}

/// An error with its causes, which hold what a reader needs.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
