//! AWS's binary event stream: length-prefixed frames, each with headers, a payload and two checksums.

use crate::limits;

/// The total length, the headers' length, and a checksum of the two.
const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

pub struct Frame<'a> {
    headers: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The first frame of `bytes` and what follows it; None until all of it has arrived.
    pub fn split(bytes: &'a [u8]) -> Result<Option<(Self, &'a [u8])>, &'static str> {
        let Some(prelude) = bytes.first_chunk::<PRELUDE_BYTES>() else { return Ok(None) };
        // Checked first, so that a corrupt length is never waited for.
        let (&[total, headers], _) = checked(prelude)?.as_chunks::<4>() else { return Ok(None) };
        let [total, headers] = [total, headers].map(|length| u32::from_be_bytes(length) as usize);
        if total > limits::EVENT_BYTES {
            return Err("it is larger than 16 MiB");
        }
        if total.checked_sub(PRELUDE_BYTES + CHECKSUM_BYTES).is_none_or(|room| room < headers) {
            return Err("its lengths disagree");
        }
        let Some((frame, rest)) = bytes.split_at_checked(total) else { return Ok(None) };
        let inside = checked(frame)?.get(PRELUDE_BYTES..).and_then(|inside| inside.split_at_checked(headers));
        Ok(inside.map(|(headers, payload)| (Self { headers, payload }, rest)))
    }

    /// The text of a header; empty when there is none.
    pub fn header(&self, wanted: &str) -> &'a str {
        let mut rest = self.headers;
        let mut headers = std::iter::from_fn(|| {
            let (length, after) = rest.split_first()?;
            let (name, after) = after.split_at_checked(usize::from(*length))?;
            let (value, after) = split_value(after)?;
            rest = after;
            Some((name, value))
        });
        let value = headers.find(|(name, _)| *name == wanted.as_bytes()).map(|(_, value)| value);
        value.and_then(|value| str::from_utf8(value).ok()).unwrap_or_default()
    }
}

/// What precedes the CRC-32 that ends `bytes`, if it matches.
fn checked(bytes: &[u8]) -> Result<&[u8], &'static str> {
    match bytes.split_last_chunk::<CHECKSUM_BYTES>() {
        Some((covered, checksum)) if crate::digest::crc32(covered) == u32::from_be_bytes(*checksum) => {
            Ok(covered)
        }
        _ => Err("its checksum does not match"),
    }
}

/// A header's value starts with its type, which fixes its length or says that one follows.
fn split_value(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = match bytes {
        [0 | 1, rest @ ..] => (0, rest),
        [2, rest @ ..] => (1, rest),
        [3, rest @ ..] => (2, rest),
        [4, rest @ ..] => (4, rest),
        [5 | 8, rest @ ..] => (8, rest),
        [6 | 7, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]), rest),
        [9, rest @ ..] => (16, rest),
        _ => return None,
    };
    rest.split_at_checked(length.into())
}
