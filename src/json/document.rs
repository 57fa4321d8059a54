//! The scanner: one strict pass that checks a body and notes where each value lies.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use super::node::Node;
use super::string::plain_run;
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// No such member or item.
    Absent,
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// One value, or one key. A container's descendants follow it in document order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub start: u32,
    pub end: u32,
    /// The index of the first slot after this value's descendants.
    pub next: u32,
    pub kind: Kind,
    pub escaped: bool,
}

impl Slot {
    /// False if this string's length shows that it is not `text`.
    #[inline(always)]
    pub fn may_hold(&self, text: &str) -> bool {
        self.escaped || (self.end - self.start) as usize == text.len() + 2
    }
}

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub(super) source: Rc<String>,
    pub(super) slots: Vec<Slot>,
    pub(super) watches_keys: bool,
    pub(super) ambiguous_key: Cell<Option<u32>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub reason: &'static str,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} at line {}, column {}", self.reason, self.line, self.column)
    }
}

impl SyntaxError {
    fn at(reason: &'static str, source: &[u8], offset: usize) -> Self {
        let before = source.get(..offset).unwrap_or(source);
        let characters = before.iter().rev().take_while(|byte| **byte != b'\n');
        Self {
            reason,
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: characters.filter(|byte| **byte & 0xc0 != 0x80).count() + 1,
        }
    }
}

impl Document {
    pub fn parse(source: impl Into<String>) -> Result<Self, SyntaxError> {
        Self::parse_to_depth(source.into(), limits::JSON_DEPTH)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, SyntaxError> {
        Self::parse(Self::text_of(bytes)?)
    }

    /// Takes over `bytes` as text, without a copy.
    pub fn text_of(bytes: Vec<u8>) -> Result<String, SyntaxError> {
        match simdutf8::compat::from_utf8(&bytes) {
            // SAFETY: the bytes were checked on the line above, several times faster than `from_utf8` does.
            Ok(_) => Ok(unsafe { String::from_utf8_unchecked(bytes) }),
            Err(error) => Err(SyntaxError::at("invalid UTF-8", &bytes, error.valid_up_to())),
        }
    }

    /// Checks all of `source`, but indexes only values inside at most `depth` containers. Deeper
    /// containers look empty and can only be read raw, which spares a slot for each number of a vector.
    pub fn parse_to_depth(source: String, depth: usize) -> Result<Self, SyntaxError> {
        let mut document = Self { source: Rc::new(source), ..Self::default() };
        document.slots.reserve(64);
        document.scan(depth).map(|()| document)
    }

    /// Parses `source` in this document's buffers, which spares a stream three allocations an event.
    pub fn reparse(&mut self, source: &str) -> Result<(), SyntaxError> {
        match Rc::get_mut(&mut self.source) {
            Some(buffer) => source.clone_into(buffer),
            None => self.source = Rc::new(source.to_owned()),
        }
        self.scan(limits::JSON_DEPTH)
    }

    /// From now on, [`Node::get`] notes keys that another parser might read differently.
    pub fn watching_keys(self) -> Self {
        Self { watches_keys: true, ..self }
    }

    /// A key that was looked up and is repeated, or is spelled in another letter case.
    pub fn ambiguous_key(&self) -> Option<Node<'_>> {
        self.ambiguous_key.get().map(|index| Node::new(self, index))
    }

    pub fn root(&self) -> Node<'_> {
        Node::new(self, 0)
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn into_source(self) -> Rc<String> {
        self.source
    }

    fn scan(&mut self, indexed_depth: usize) -> Result<(), SyntaxError> {
        self.slots.clear();
        let bytes = self.source.as_bytes();
        let mut scanner = Scanner { bytes, at: 0, slots: &mut self.slots, indexed_depth };
        let scanned = scanner.document().map_err(|reason| SyntaxError::at(reason, bytes, scanner.at));
        scanned.inspect_err(|_| self.slots.clear())
    }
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
            self.slots.push(Slot { start: start as u32, end: self.at as u32, next, kind, escaped });
        }
        Ok(())
    }

    fn value(&mut self, depth: usize) -> Scan {
        let first = self.next_token().ok_or("unexpected end")?;
        let start = self.at;
        let kind = match first {
            b'"' => return self.string(depth),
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

    fn container(&mut self, depth: usize, kind: Kind, closer: u8) -> Scan {
        if depth >= limits::JSON_DEPTH {
            return Err("nested more than 128 deep");
        }
        let index = self.slots.len();
        self.record(depth, self.at, kind, false)?;
        self.at += 1;
        let mut more = self.next_token() != Some(closer);
        while more {
            if kind == Kind::Object {
                self.key(depth + 1)?;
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
            (slot.end, slot.next) = (self.at as u32, next);
        }
        Ok(())
    }

    #[inline(always)]
    fn key(&mut self, depth: usize) -> Scan {
        if self.next_token() != Some(b'"') {
            return Err("expected a key in double quotes");
        }
        self.string(depth)?;
        if self.next_token() != Some(b':') {
            return Err("expected a colon");
        }
        self.at += 1;
        Ok(())
    }

    fn string(&mut self, depth: usize) -> Scan {
        let start = self.at;
        let mut escaped = false;
        self.at += 1;
        loop {
            self.at += plain_run(self.rest());
            self.at += match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|x| x.is_ascii_hexdigit()) => 6,
                [b'\\', ..] => return Err("invalid escape"),
                [] => return Err("unterminated string"),
                _ => return Err("unescaped control character in a string"),
            };
            escaped = true;
        }
        self.at += 1;
        self.record(depth, start, Kind::String, escaped)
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
