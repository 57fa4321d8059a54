//! Cuts bytes into events, each with its blank line and with every line end as LF.

use crate::chat::Error;
use crate::limits;
use crate::wire::errors::malformed;

#[derive(Default)]
pub struct Framer {
    /// The start of an event that has not ended.
    pending: Vec<u8>,
    after_cr: bool,
}

type OnFrame<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Error>;

impl Framer {
    pub fn push(&mut self, mut bytes: &[u8], on_frame: OnFrame) -> Result<(), Error> {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let Some((before, after)) =
                memchr::memchr(b'\r', bytes).and_then(|at| bytes.split_at_checked(at))
            else {
                return self.push_lines(bytes, on_frame);
            };
            self.push_lines(before, on_frame)?;
            self.push_lines(b"\n", on_frame)?;
            (bytes, self.after_cr) = (after.get(1..).unwrap_or_default(), true);
        }
        Ok(())
    }

    /// Events that lie whole within `bytes` are read in place.
    fn push_lines(&mut self, bytes: &[u8], on_frame: OnFrame) -> Result<(), Error> {
        let mut start = 0;
        for at in memchr::memchr_iter(b'\n', bytes) {
            let before = bytes.get(start..at).and_then(<[u8]>::last).or(self.pending.last());
            match before {
                None => {}
                Some(b'\n') => self.deliver(bytes.get(start..=at).unwrap_or_default(), on_frame)?,
                Some(_) => continue,
            }
            start = at + 1;
        }
        self.hold(bytes.get(start..).unwrap_or_default())
    }

    fn deliver(&mut self, end: &[u8], on_frame: OnFrame) -> Result<(), Error> {
        if self.pending.is_empty() && end.len() <= limits::EVENT_BYTES {
            return on_frame(end);
        }
        let read = self.hold(end).and_then(|()| on_frame(&self.pending));
        self.pending.clear();
        read
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.pending.len().saturating_add(bytes.len()) > limits::EVENT_BYTES {
            return Err(malformed(&format!("a stream event of more than {} MiB", limits::EVENT_BYTES >> 20)));
        }
        self.pending.extend_from_slice(bytes);
        Ok(())
    }
}
