//! One strict pass that checks a body and notes where each value lies.

use super::document::{Kind, Slot, SyntaxError};
use super::string::{plain_in_block, plain_run};
use crate::limits;

pub(super) fn scan(bytes: &[u8], indexed_depth: usize, slots: &mut Vec<Slot>) -> Result<(), SyntaxError> {
    let mut scanner = Scanner { bytes, at: 0, slots, indexed_depth };
    scanner.document().map_err(|reason| SyntaxError::at(reason, bytes, scanner.at))
}

type Scan<T = ()> = Result<T, &'static str>;

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    slots: &'a mut Vec<Slot>,
    indexed_depth: usize,
}

impl Scanner<'_> {
    fn document(&mut self) -> Scan {
        u32::try_from(self.bytes.len()).map_err(|_| "document too large")?;
        self.value(0)?;
        self.next_token().map_or(Ok(()), |_| Err("unexpected text after the value"))
    }

    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    #[inline(always)]
    fn rest(&self) -> &[u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    #[inline(always)]
    fn next_token(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.peek() {
            self.at += 1;
        }
        self.peek()
    }

    #[inline(always)]
    fn record(&mut self, depth: usize, start: usize, kind: Kind, escaped: bool) -> Scan {
        if depth <= self.indexed_depth {
            if self.slots.len() >= limits::JSON_VALUES {
                return Err("more than 1,000,000 values");
            }
            let next = self.slots.len() as u32 + 1;
            self.slots.push(Slot {
                start: start as u32,
                end: self.at as u32,
                next,
                kind,
                escaped,
                key_lengths: 0,
            });
        }
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Scan {
        let first = self.next_token().ok_or("unexpected end")?;
        let start = self.at;
        let kind = match first {
            b'"' => return self.string(depth).map(drop),
            b'{' => return self.container(depth, Kind::Object, b'}'),
            b'[' => return self.container(depth, Kind::Array, b']'),
            b't' => self.word(b"true", Kind::Boolean)?,
            b'f' => self.word(b"false", Kind::Boolean)?,
            b'n' => self.word(b"null", Kind::Null)?,
            b'-' | b'0'..=b'9' => self.number()?,
            _ => return Err("expected a value"),
        };
        self.record(depth, start, kind, false)
    }

    #[inline(never)]
    fn container(&mut self, depth: usize, kind: Kind, closer: u8) -> Scan {
        if depth >= limits::JSON_DEPTH {
            return Err("nested more than 128 deep");
        }
        let index = self.slots.len();
        self.record(depth, self.at, kind, false)?;
        self.at += 1;
        let (mut more, mut key_lengths) = (self.next_token() != Some(closer), 0);
        while more {
            if kind == Kind::Object {
                key_lengths |= self.key(depth + 1)?;
            } else if depth >= self.indexed_depth {
                self.at += decimal_run(self.rest());
            }
            self.value(depth + 1)?;
            match self.next_token() {
                Some(b',') => self.at += 1,
                Some(byte) if byte == closer => more = false,
                Some(_) => return Err("expected a comma or a closing bracket"),
                None => return Err("unexpected end"),
            }
        }
        self.at += 1;
        let next = self.slots.len() as u32;
        if let Some(slot) = self.slots.get_mut(index) {
            (slot.end, slot.next, slot.key_lengths) = (self.at as u32, next, key_lengths);
        }
        Ok(())
    }

    /// Returns the lengths that the key may have, once it is unescaped.
    #[inline(always)]
    fn key(&mut self, depth: usize) -> Scan<u16> {
        if self.next_token() != Some(b'"') {
            return Err("expected a key in double quotes");
        }
        let start = self.at;
        let lengths = if self.string(depth)? { u16::MAX } else { Slot::length_bit(self.at - start - 2) };
        if self.next_token() != Some(b':') {
            return Err("expected a colon");
        }
        self.at += 1;
        Ok(lengths)
    }

    /// Most strings are keys and short values, which end within one block and need no call.
    /// Says whether there was an escape.
    #[inline(always)]
    fn string(&mut self, depth: usize) -> Scan<bool> {
        let start = self.at;
        self.at += 1;
        self.at += self.rest().first_chunk().map_or(0, plain_in_block);
        let escaped = self.peek() != Some(b'"') && self.rest_of_string()?;
        self.at += 1;
        self.record(depth, start, Kind::String, escaped).map(|()| escaped)
    }

    /// Moves to the closing quote, and says whether there was an escape.
    #[inline(never)]
    fn rest_of_string(&mut self) -> Scan<bool> {
        let (mut rest, mut escaped) = (self.rest(), false);
        let is_hex = u8::is_ascii_hexdigit;
        let outcome = loop {
            rest = rest.get(plain_run(rest)..).unwrap_or_default();
            rest = match rest {
                [b'"', ..] => break Ok(escaped),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => after,
                [b'\\', b'u', a, b, c, d, after @ ..] if is_hex(a) && is_hex(b) && is_hex(c) && is_hex(d) => {
                    after
                }
                [b'\\', ..] => break Err("invalid escape"),
                [] => break Err("unterminated string"),
                _ => break Err("unescaped control character in a string"),
            };
            escaped = true;
        };
        self.at = self.bytes.len() - rest.len();
        outcome
    }

    #[inline(always)]
    fn word<const LENGTH: usize>(&mut self, word: &[u8; LENGTH], kind: Kind) -> Scan<Kind> {
        if self.rest().first_chunk() != Some(word) {
            return Err("expected a value");
        }
        self.at += LENGTH;
        Ok(kind)
    }

    fn number(&mut self) -> Scan<Kind> {
        self.skip(b'-');
        if !self.skip(b'0') {
            self.digits()?;
        }
        if self.skip(b'.') {
            self.digits()?;
        }
        if self.skip(b'e') || self.skip(b'E') {
            let _signed = self.skip(b'+') || self.skip(b'-');
            self.digits()?;
        }
        Ok(Kind::Number)
    }

    #[inline(always)]
    fn skip(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn digits(&mut self) -> Scan {
        let start = self.at;
        while let Some(b'0'..=b'9') = self.peek() {
            self.at += 1;
        }
        if self.at == start { Err("expected a digit") } else { Ok(()) }
    }
}

/// The length of the run of items such as `-0.25,` that starts `bytes`. Embeddings hold millions of them,
/// and this is three times as fast as the general path, which reads whatever is left.
#[inline(never)]
fn decimal_run(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    loop {
        while let [b' ' | b'\n', after @ ..] = rest {
            rest = after;
        }
        // Signs come at random, so a branch on them would be mispredicted half the time.
        let unsigned = rest.get(usize::from(rest.first() == Some(&b'-'))..);
        let Some([b'0'..=b'9', b'.', fraction @ ..]) = unsigned else { break };
        let digits = digit_run(fraction);
        match fraction.get(digits..) {
            Some([b',', after @ ..]) if digits > 0 => rest = after,
            _ => break,
        }
    }
    bytes.len() - rest.len()
}

/// Counts eight bytes at a time, so it may stop short within the last seven.
#[inline(always)]
fn digit_run(bytes: &[u8]) -> usize {
    const EACH: u64 = u64::MAX / 255;
    let (mut run, mut rest) = (0, bytes);
    while let Some((block, after)) = rest.split_first_chunk() {
        let values = u64::from_le_bytes(*block) ^ (EACH * b'0' as u64);
        let above_nine = (values | values.wrapping_add(EACH * (0x80 - 10))) & (EACH * 0x80);
        if above_nine != 0 {
            return run + above_nine.trailing_zeros() as usize / 8;
        }
        (run, rest) = (run + 8, after);
    }
    run
}
