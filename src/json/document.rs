//! A body that has been checked, with the place of each value in it.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use super::node::Node;
use super::scanner::scan;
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
    /// The `length_bit` of each of an object's keys. Most keys that are looked up are absent.
    pub key_lengths: u16,
}

impl Slot {
    #[inline(always)]
    pub fn length_bit(length: usize) -> u16 {
        1 << (length % 16)
    }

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
    pub(super) fn at(reason: &'static str, source: &[u8], offset: usize) -> Self {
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
        let scanned = scan(self.source.as_bytes(), indexed_depth, &mut self.slots);
        scanned.inspect_err(|_| self.slots.clear())
    }
}
