//! Takes the items of one list out of a JSON object while its text is still arriving.
//!
//! This finds only where each item begins and ends. Checking the items, and what surrounds them, is left to
//! the scanner.

use memchr::{memchr2, memchr3};

/// Splits `{"a":1,"key":[{…},{…}],"b":2}` into its items and its envelope, `{"a":1,"key":[],"b":2}`.
pub struct ListSplitter {
    key: &'static str,
    place: Place,
    string: Quoted,
    /// Open brackets of the envelope.
    depth: usize,
    envelope: Vec<u8>,
    /// Where the envelope's latest string starts.
    last_string: usize,
    /// The envelope's length when the list opened.
    head_length: Option<usize>,
    /// Part of the current item has been handed out.
    is_continuing: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Envelope,
    BeforeFirstItem,
    BeforeItem,
    InItem { braces: usize },
    AfterItem,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoted {
    Outside,
    Inside,
    AfterBackslash,
}

/// Some of an item's text, which includes the white space around it.
pub struct Fragment<'a> {
    pub bytes: &'a [u8],
    pub starts_item: bool,
    pub ends_item: bool,
}

/// The list holds something other than objects with commas between them.
#[derive(Debug, PartialEq)]
pub struct NotObjects;

impl ListSplitter {
    pub fn new(key: &'static str) -> Self {
        Self {
            key,
            place: Place::Envelope,
            string: Quoted::Outside,
            depth: 0,
            envelope: Vec::new(),
            last_string: 0,
            head_length: None,
            is_continuing: false,
        }
    }

    /// The text up to and including the list's opening bracket, once that has been read.
    pub fn head(&self) -> &[u8] {
        self.envelope.split_at(self.head_length.unwrap_or(0)).0
    }

    /// All that has been read outside the items. If there is no such list, that is everything.
    pub fn envelope(&self) -> &[u8] {
        &self.envelope
    }

    /// Reads from the start of `input`, and moves it past what was read. None means that it is used up.
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Fragment<'a>>, NotObjects> {
        while self.place == Place::Envelope {
            let Some(byte) = input.split_off_first() else { return Ok(None) };
            self.read_envelope(*byte);
        }
        let start = *input;
        while let Some(&byte) = input.first() {
            match (self.place, byte) {
                (Place::InItem { braces }, _) => self.read_item(input, braces),
                (Place::BeforeFirstItem | Place::BeforeItem, b'{') => self.read_item(input, 0),
                (_, b' ' | b'\n' | b'\r' | b'\t') => advance(input, 1),
                (Place::BeforeFirstItem, b']') => {
                    self.place = Place::Envelope;
                    return self.next(input);
                }
                (Place::AfterItem, b',') => {
                    let bytes = read_since(start, input);
                    advance(input, 1);
                    self.place = Place::BeforeItem;
                    return Ok(Some(self.fragment(bytes, true)));
                }
                (Place::AfterItem, b']') => {
                    self.place = Place::Envelope;
                    return Ok(Some(self.fragment(read_since(start, input), true)));
                }
                _ => return Err(NotObjects),
            }
        }
        Ok((!start.is_empty()).then(|| self.fragment(start, false)))
    }

    fn fragment<'a>(&mut self, bytes: &'a [u8], ends_item: bool) -> Fragment<'a> {
        let starts_item = !self.is_continuing;
        self.is_continuing = !ends_item;
        Fragment { bytes, starts_item, ends_item }
    }

    fn read_envelope(&mut self, byte: u8) {
        match (self.string, byte) {
            (Quoted::AfterBackslash, _) => self.string = Quoted::Inside,
            (Quoted::Inside, b'\\') => self.string = Quoted::AfterBackslash,
            (Quoted::Inside, b'"') => self.string = Quoted::Outside,
            (Quoted::Outside, b'"') => {
                self.string = Quoted::Inside;
                self.last_string = self.envelope.len();
            }
            (Quoted::Outside, b'[' | b'{') => {
                if byte == b'[' && self.depth == 1 && self.head_length.is_none() && self.follows_key() {
                    self.place = Place::BeforeFirstItem;
                    self.head_length = Some(self.envelope.len() + 1);
                }
                self.depth += 1;
            }
            (Quoted::Outside, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.envelope.push(byte);
    }

    fn follows_key(&self) -> bool {
        let after_quote = self.envelope.get(self.last_string + 1..);
        let after_key =
            after_quote.and_then(|text| text.strip_prefix(self.key.as_bytes())?.strip_prefix(b"\""));
        after_key.is_some_and(|text| text.trim_ascii() == b":")
    }

    /// Moves past the next byte that matters. Braces alone show where an object ends, so a long list of
    /// numbers is skipped in one search.
    fn read_item(&mut self, input: &mut &[u8], mut braces: usize) {
        let found = match self.string {
            Quoted::Outside => memchr3(b'"', b'{', b'}', input),
            Quoted::Inside => memchr2(b'"', b'\\', input),
            Quoted::AfterBackslash => Some(0),
        };
        match (self.string, found.and_then(|at| input.get(at))) {
            (_, None) => {}
            (Quoted::Outside, Some(b'{')) => braces += 1,
            (Quoted::Outside, Some(b'}')) => braces -= 1,
            (Quoted::Inside, Some(b'\\')) => self.string = Quoted::AfterBackslash,
            (Quoted::Inside, _) => self.string = Quoted::Outside,
            (Quoted::Outside | Quoted::AfterBackslash, _) => self.string = Quoted::Inside,
        }
        advance(input, found.map_or(input.len(), |at| at + 1));
        self.place = if braces == 0 { Place::AfterItem } else { Place::InItem { braces } };
    }
}

fn advance(input: &mut &[u8], count: usize) {
    *input = input.split_at(count).1;
}

/// `rest` is the end of `start`.
fn read_since<'a>(start: &'a [u8], rest: &[u8]) -> &'a [u8] {
    start.split_at(start.len() - rest.len()).0
}
