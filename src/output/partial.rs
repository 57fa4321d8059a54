//! Following a JSON value as it streams.
//!
//! Snapshots would cost time quadratic in the output, so the parser emits edits, which
//! `js/partial.ts` applies:
//!
//! | Edit | Meaning |
//! |---|---|
//! | `[value]` | Starts the whole value afresh |
//! | `[key, value]` | Sets a member or an index of the open container |
//! | `"text"` | Appends to the string that was set last |
//! | `0` | Closes the open container |
//!
//! A `value` that is an object or an array is empty, and becomes the open container.

use super::think::{Piece, ThinkSplitter};
use crate::json::{Json, Writer, escape_into};
use crate::limits;

/// The length of `\uXXXX`.
const UNICODE_ESCAPE: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Prose,
    /// Inside a bracket that does not hold JSON, such as `[note]`.
    Aside,
    /// After an envelope's key.
    Wrapped,
    Key,
    Colon,
    Value,
    Comma,
    InKey,
    InString,
    InWord,
    /// The value ended, or stopped being JSON. The final parse decides what it was.
    Done,
}

#[derive(Debug)]
pub struct PartialParser {
    notes: ThinkSplitter,
    reader: Reader,
}

impl Default for PartialParser {
    fn default() -> Self {
        Self { notes: ThinkSplitter::for_values(), reader: Reader::default() }
    }
}

impl PartialParser {
    /// For a value that may be the one member, named `key`, of an object.
    pub(super) fn within(key: &str) -> Self {
        Self {
            reader: Reader { envelope: Some(format!("\"{key}\"")), ..Reader::default() },
            ..Self::default()
        }
    }

    /// Reads the next piece of the output, and writes its edits as items of the array open in `edits`.
    pub fn push(&mut self, piece: &str, edits: &mut Writer) {
        self.notes.push(piece, &mut |piece| {
            if let Piece::Answer(text) = piece {
                self.reader.push(text, edits);
            }
        });
    }
}

/// What came before the bracket that is being read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Lead {
    #[default]
    Nothing,
    Prose,
    /// This many backticks in a row.
    Backticks(u8),
    /// A fence, and perhaps its language.
    Fence,
}

impl Lead {
    fn then(self, letter: char) -> Self {
        match (self, letter) {
            (Self::Backticks(2) | Self::Fence, '`') => Self::Fence,
            (Self::Backticks(count), '`') => Self::Backticks(count + 1),
            (_, '`') => Self::Backticks(1),
            (Self::Nothing, _) if letter.is_whitespace() || letter == '\u{feff}' => self,
            (Self::Fence, _) if letter.is_whitespace() || "json".contains(letter.to_ascii_lowercase()) => {
                self
            }
            _ => Self::Prose,
        }
    }
}

#[derive(Debug, Default)]
struct Reader {
    state: State,
    lead: Lead,
    /// The numbers and literals of an array in prose, which may yet prove to be a citation such as `[1]`.
    doubtful: Vec<Json>,
    /// For each open container, an array's length so far; `None` for an object.
    open: Vec<Option<usize>>,
    /// Whether the outermost container has been emitted, which waits until it holds something.
    announced: bool,
    /// Whether a string or a nested value has shown that the bracket was not part of the prose.
    committed: bool,
    /// The current key, as a JSON literal.
    key: String,
    /// What has been read of a string, number or literal and not yet emitted, still escaped.
    token: String,
    escape: String,
    /// Whether `token` ends in the first half of a surrogate pair.
    half_pair: bool,
    /// Whether the current string has been set, so that the rest is appended.
    appending: bool,
    /// The key, as a JSON literal, under which the value may come wrapped.
    envelope: Option<String>,
}

impl Reader {
    fn push(&mut self, piece: &str, edits: &mut Writer) {
        for letter in piece.chars() {
            if self.state == State::Done {
                return;
            }
            if self.step(letter, edits).is_none() {
                self.leave(State::Aside);
                self.step(letter, edits);
            }
        }
        if self.state == State::InString {
            let held = if self.half_pair { UNICODE_ESCAPE } else { 0 };
            let held = self.token.split_off(self.token.len().saturating_sub(held));
            self.emit_string(edits);
            self.token.push_str(&held);
        }
    }

    fn leave(&mut self, uncommitted: State) {
        let state = if self.committed { State::Done } else { uncommitted };
        *self = Self { state, lead: Lead::Prose, envelope: self.envelope.take(), ..Self::default() };
    }

    fn is_in_doubt(&self) -> bool {
        !self.committed && !matches!(self.lead, Lead::Nothing | Lead::Fence)
    }

    fn commit(&mut self, edits: &mut Writer) {
        self.committed = true;
        for word in std::mem::take(&mut self.doubtful) {
            self.set(word.raw(), edits);
        }
    }

    /// `None` when `letter` cannot come next in JSON.
    fn step(&mut self, letter: char, edits: &mut Writer) -> Option<()> {
        let in_array = matches!(self.open.last(), Some(Some(_)));
        match (self.state, letter) {
            (State::InKey | State::InString, _) => self.string_letter(letter, edits)?,
            (State::Value | State::InWord, 'a'..='z' | '0'..='9' | 'E' | '+' | '-' | '.') => {
                self.token.push(letter);
                self.state = State::InWord;
            }
            (State::InWord, ',' | ']' | '}' | ' ' | '\n' | '\r' | '\t') => {
                let word = Json::parse(std::mem::take(&mut self.token)).ok()?;
                if self.is_in_doubt() {
                    self.doubtful.push(word);
                } else {
                    self.set(word.raw(), edits);
                }
                self.state = State::Comma;
                self.step(letter, edits)?;
            }
            (State::Prose | State::Wrapped | State::Value, '{' | '[')
                if self.open.len() < limits::JSON_DEPTH =>
            {
                if self.state == State::Value {
                    self.commit(edits);
                    self.set(if letter == '{' { "{}" } else { "[]" }, edits);
                }
                self.open.push((letter == '[').then_some(0));
                self.state = if letter == '{' { State::Key } else { State::Value };
            }
            (State::Aside, '}' | ']') => self.state = State::Prose,
            // In damaged JSON, an inner container must not be taken for the whole value.
            (State::Aside, '{' | '[' | '"' | '\'' | ':') => self.state = State::Done,
            (State::Prose, _) => self.lead = self.lead.then(letter),
            (State::Aside | State::Done, _) | (_, ' ' | '\n' | '\r' | '\t') => {}
            (State::Key | State::Value, '"') => {
                self.commit(edits);
                self.appending = false;
                self.state = if self.state == State::Key { State::InKey } else { State::InString };
            }
            (State::Colon, ':') if !self.announced && self.envelope.as_ref() == Some(&self.key) => {
                *self = Self { state: State::Wrapped, committed: true, ..Self::default() };
            }
            (State::Colon, ':') => self.state = State::Value,
            (State::Comma, ',') => self.state = if in_array { State::Value } else { State::Key },
            (State::Comma | State::Value, ']') if in_array => self.close(edits),
            (State::Comma | State::Key, '}') if !in_array => self.close(edits),
            _ => return None,
        }
        Some(())
    }

    fn string_letter(&mut self, letter: char, edits: &mut Writer) -> Option<()> {
        if letter == '\\' || !self.escape.is_empty() {
            return self.escape_letter(letter);
        }
        self.half_pair = false;
        match letter {
            '"' if self.state == State::InKey => {
                self.key = ["\"", &self.token, "\""].concat();
                self.token.clear();
                self.state = State::Colon;
            }
            '"' => {
                self.emit_string(edits);
                self.state = State::Comma;
            }
            '\0'..' ' => escape_into(&mut self.token, letter.encode_utf8(&mut [0; 4])),
            _ => self.token.push(letter),
        }
        Some(())
    }

    fn escape_letter(&mut self, letter: char) -> Option<()> {
        let is_whole = match (self.escape.len(), letter) {
            (0, _) | (1, 'u') => false,
            (1, '"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't') => true,
            (read @ 2.., _) if letter.is_ascii_hexdigit() => read + 1 == UNICODE_ESCAPE,
            _ => return None,
        };
        self.escape.push(letter);
        if is_whole {
            let unit = self.escape.get(2..).and_then(|hex| u16::from_str_radix(hex, 16).ok());
            self.half_pair = matches!(unit, Some(0xd800..0xdc00));
            self.token.push_str(&self.escape);
            self.escape.clear();
        }
        Some(())
    }

    fn emit_string(&mut self, edits: &mut Writer) {
        let literal = ["\"", &self.token, "\""].concat();
        if !std::mem::replace(&mut self.appending, true) {
            self.set(&literal, edits);
        } else if !self.token.is_empty() {
            edits.raw(&literal);
        }
        self.token.clear();
    }

    fn announce(&mut self, edits: &mut Writer) {
        if !std::mem::replace(&mut self.announced, true) {
            edits.raw(if self.open.first() == Some(&None) { "[{}]" } else { "[[]]" });
        }
    }

    fn set(&mut self, value: &str, edits: &mut Writer) {
        self.announce(edits);
        match self.open.last_mut() {
            Some(Some(length)) => edits.array().value(std::mem::replace(length, *length + 1)),
            _ => edits.array().raw(&self.key),
        };
        edits.raw(value).end_array();
    }

    fn close(&mut self, edits: &mut Writer) {
        if self.is_in_doubt() {
            return self.leave(State::Prose);
        }
        self.announce(edits);
        edits.raw("0");
        self.open.pop();
        self.state = State::Comma;
        if self.open.is_empty() {
            self.leave(State::Prose);
        }
    }
}
