//! Keeps a connection's read buffer small.
//!
//! hyper doubles the buffer whenever a read fills it, and a connection keeps it for as long as its reply
//! streams. After an agent's long prompt, that would be a quarter of what each open stream costs.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// One less than hyper's smallest buffer.
const MOST_AT_ONCE: usize = 8191;

pub struct ShortReads<Stream>(pub Stream);

impl<Stream: AsyncRead + Unpin> AsyncRead for ShortReads<Stream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let mut part = ReadBuf::new(into.initialize_unfilled_to(into.remaining().min(MOST_AT_ONCE)));
        ready!(Pin::new(&mut self.0).poll_read(context, &mut part))?;
        let length = part.filled().len();
        into.advance(length);
        Poll::Ready(Ok(()))
    }
}

impl<Stream: AsyncWrite + Unpin> AsyncWrite for ShortReads<Stream> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
