//! A scripted reply as an HTTP response.

use std::collections::VecDeque;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use crate::host::{Clock, HttpError, HttpResponse, Task};

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Whole,
    Cut,
    Hang,
}

pub struct Playback {
    pub status: u16,
    pub retry_after_ms: Option<u64>,
    pub is_stream: bool,
    pub chunks: VecDeque<String>,
    pub pace_ms: u64,
    pub ending: Ending,
    clock: Rc<dyn Clock>,
    pause: Option<Task<'static, ()>>,
}

impl Playback {
    pub fn new(clock: Rc<dyn Clock>) -> Self {
        let (chunks, ending) = (VecDeque::new(), Ending::Whole);
        Self {
            status: 200,
            retry_after_ms: None,
            is_stream: false,
            chunks,
            pace_ms: 0,
            ending,
            clock,
            pause: None,
        }
    }
}

impl HttpResponse for Playback {
    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, name: &str) -> Option<String> {
        match name {
            "content-type" => {
                Some(if self.is_stream { "text/event-stream" } else { "application/json" }.into())
            }
            "retry-after-ms" => self.retry_after_ms.map(|ms| ms.to_string()),
            _ => None,
        }
    }

    fn poll_chunk(&mut self, context: &mut Context, into: &mut Vec<u8>) -> Poll<Result<bool, HttpError>> {
        if self.pace_ms > 0 && !self.chunks.is_empty() {
            ready!(self.pause.get_or_insert_with(|| self.clock.sleep(self.pace_ms)).as_mut().poll(context));
            self.pause = None;
        }
        match (self.chunks.pop_front(), self.ending) {
            (Some(chunk), _) => {
                into.extend_from_slice(chunk.as_bytes());
                Poll::Ready(Ok(true))
            }
            (None, Ending::Whole) => Poll::Ready(Ok(false)),
            (None, Ending::Cut) => {
                Poll::Ready(Err(HttpError::interrupted("[scripted] the connection was dropped")))
            }
            (None, Ending::Hang) => Poll::Pending,
        }
    }
}
