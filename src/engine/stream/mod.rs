//! The caller's end of a stream: its events, one attempt's buffer of them, and the stream that they go to.

mod buffer;
mod events;
mod output;

pub(super) use buffer::EventBuffer;
pub use events::{Framing, Opening, Sink, StreamEvent};
pub(super) use output::OutputStream;
