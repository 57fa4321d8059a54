//! Rewriting nearly-JSON as JSON. Where the text has a second reading, nothing is repaired.

use super::extract::{BRACKETS, continues_value};
use crate::cursor::{Cursor, is_digits};
use crate::json::{Json, escape_into};
use crate::limits;

words! {
    /// Something that was done to the output to make it JSON.
    pub enum Repair {
        Json5 = "json5",
        PythonLiterals = "python_literals",
        AddedBrace = "added_brace",
        RemovedBrace = "removed_brace",
        EscapedQuotes = "escaped_quotes",
        EscapedControlCharacters = "escaped_control_characters",
        Model = "model",
    }
}

/// Repairs the value that `candidate` starts with.
pub fn repair(candidate: &str) -> Option<(Json, Vec<Repair>)> {
    let mut mender = Mender { rest: candidate, out: String::new(), repairs: Vec::new() };
    mender.value(Place::Item, 0)?;
    let mut tail = mender.rest;
    if let Some(after) = tail.trim_start().strip_prefix('}') {
        mender.note(Repair::RemovedBrace);
        tail = after;
    }
    if tail.contains(BRACKETS) || continues_value(tail) || mender.repairs.is_empty() {
        return None;
    }
    Some((Json::parse(mender.out).ok()?, mender.repairs))
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Key,
    Member,
    Item,
}

struct Mender<'a> {
    rest: &'a str,
    out: String,
    repairs: Vec<Repair>,
}

fn is_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

fn starts_comment(text: &str) -> bool {
    text.starts_with("//") || text.starts_with("/*")
}

impl<'a> Mender<'a> {
    fn note(&mut self, repair: Repair) {
        if !self.repairs.contains(&repair) {
            self.repairs.push(repair);
        }
    }

    fn take_while(&mut self, wanted: fn(char) -> bool) -> &'a str {
        let length = self.rest.len() - self.rest.trim_start_matches(wanted).len();
        let (taken, rest) = self.rest.split_at_checked(length).unwrap_or_default();
        self.rest = rest;
        taken
    }

    /// Skips white space and comments.
    fn blank(&mut self) -> Option<()> {
        loop {
            self.take_while(|letter| matches!(letter, ' ' | '\n' | '\r' | '\t'));
            if let Some(comment) = self.rest.strip_prefix("/*") {
                self.rest = comment.split_once("*/")?.1;
            } else if self.rest.starts_with("//") {
                self.take_while(|letter| !matches!(letter, '\n' | '\r' | '\u{2028}' | '\u{2029}'));
            } else if self.take_while(|letter| letter.is_whitespace() || letter == '\u{feff}').is_empty() {
                return Some(());
            }
            self.note(Repair::Json5);
        }
    }

    fn value(&mut self, place: Place, depth: usize) -> Option<()> {
        match self.rest.chars().next()? {
            '"' | '\'' => self.string(place),
            '{' | '[' | '(' if depth < limits::JSON_DEPTH => self.container(depth),
            '0'..='9' | '-' | '+' | '.' => self.number(),
            _ => self.literal(),
        }
    }

    fn container(&mut self, depth: usize) -> Option<()> {
        let (closer, [written_opener, written_closer]) = match self.rest.next_letter()? {
            '{' => ("}", ['{', '}']),
            '[' => ("]", ['[', ']']),
            _ => (")", ['[', ']']),
        };
        self.out.push(written_opener);
        self.blank()?;
        let mut count = 0;
        while !self.rest.eat(closer) {
            self.out.extend((count > 0).then_some(','));
            count += 1;
            if closer == "}" {
                self.key()?;
            }
            self.value(if closer == "}" { Place::Member } else { Place::Item }, depth + 1)?;
            self.blank()?;
            if self.rest.eat(",") {
                self.blank()?;
                if closer != ")" && self.rest.starts_with(closer) {
                    self.note(Repair::Json5);
                }
            } else if self.rest.is_empty() && depth == 0 && closer == "}" {
                self.note(Repair::AddedBrace);
                break;
            } else if !self.rest.starts_with(closer) || (closer == ")" && count == 1) {
                // `(1)` is a number in Python, not a tuple.
                return None;
            }
        }
        if closer == ")" {
            self.note(Repair::PythonLiterals);
        }
        self.out.push(written_closer);
        Some(())
    }

    fn key(&mut self) -> Option<()> {
        if self.rest.starts_with(['"', '\'']) {
            self.string(Place::Key)?;
        } else {
            let name = Some(self.take_while(is_name)).filter(|name| !name.is_empty())?;
            self.out.extend(["\"", name, "\""]);
            self.note(Repair::Json5);
        }
        self.blank()?;
        self.rest.eat(":").then(|| self.out.push(':'))?;
        self.blank()
    }

    fn literal(&mut self) -> Option<()> {
        let word = self.take_while(is_name);
        let written = match word {
            "true" | "True" => "true",
            "false" | "False" => "false",
            "null" | "None" => "null",
            _ => return None,
        };
        if written != word {
            self.note(Repair::PythonLiterals);
        }
        self.out.push_str(written);
        Some(())
    }

    /// What is still no JSON number after this, such as `007`, fails the final parse.
    fn number(&mut self) -> Option<()> {
        let word = self.take_while(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter));
        let start = self.out.len();
        let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
        self.out.extend(word.starts_with('-').then_some('-'));
        if let Some(hex) = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
            let number = u64::from_str_radix(hex, 16).ok().filter(|_| !hex.starts_with('+'))?;
            self.out.push_str(itoa::Buffer::new().format(number));
        } else {
            let (digits, exponent) =
                unsigned.split_at_checked(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()))?;
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            if !is_digits(if whole.is_empty() { fraction } else { whole }) {
                return None;
            }
            let point = if fraction.is_empty() { "" } else { "." };
            self.out.extend([if whole.is_empty() { "0" } else { whole }, point, fraction, exponent]);
        }
        if self.out.get(start..) != Some(word) {
            self.note(Repair::Json5);
        }
        Some(())
    }

    fn string(&mut self, place: Place) -> Option<()> {
        let quote = self.rest.next_letter()?;
        if quote == '\'' {
            self.note(Repair::Json5);
        }
        let follows_string = self.out.ends_with("\",");
        self.out.push('"');
        let (mut has_strays, mut in_quotation) = (false, false);
        let mut previous = ' ';
        loop {
            let letter = self.rest.next_letter()?;
            if letter == '\\' {
                self.escape()?;
            } else if letter != quote {
                if letter < ' ' {
                    self.note(Repair::EscapedControlCharacters);
                }
                self.write(letter);
            } else if quote == '\'' || place == Place::Key || ends_string(self.rest, place) {
                break;
            } else {
                in_quotation = after_stray_quote(in_quotation, previous, self.rest, place)?;
                has_strays = true;
                self.note(Repair::EscapedQuotes);
                self.write(letter);
            }
            previous = letter;
        }
        self.out.push('"');
        // Between two items, `", "` could as well be part of one item that has stray quotes.
        let next_item = self.rest.trim_start().strip_prefix(',').unwrap_or_default().trim_start();
        let may_be_split =
            has_strays && place == Place::Item && (follows_string || next_item.starts_with('"'));
        // In `"use "//" here"`, the slashes are no comment.
        let may_go_on =
            starts_comment(self.rest)
                && self.rest.split(['\n', '"']).next().is_some_and(|run| {
                    self.rest.get(run.len()..).is_some_and(|after| after.starts_with('"'))
                });
        (!in_quotation && !may_be_split && !may_go_on).then_some(())
    }

    fn write(&mut self, letter: char) {
        match letter {
            '"' | '\\' | '\0'..' ' => escape_into(&mut self.out, letter.encode_utf8(&mut [0; 4])),
            _ => self.out.push(letter),
        }
    }

    /// An unknown escape, as in `C:\dir`, is refused: JSON5 drops its backslash and Python keeps it.
    fn escape(&mut self) -> Option<()> {
        let (meant, repair) = match self.rest.next_letter()? {
            letter @ ('"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u') => {
                self.out.extend(['\\', letter]);
                return Some(());
            }
            '\'' => (Some('\''), Repair::Json5),
            'v' => (Some('\u{b}'), Repair::Json5),
            '0' if !self.rest.starts_with(|next: char| next.is_ascii_digit()) => (Some('\0'), Repair::Json5),
            'x' => (Some(char::from_u32(self.rest.hex(2)?)?), Repair::Json5),
            'U' => (Some(char::from_u32(self.rest.hex(8)?)?), Repair::PythonLiterals),
            '\n' => (None, Repair::Json5),
            '\r' if self.rest.eat("\n") => (None, Repair::Json5),
            _ => return None,
        };
        self.note(repair);
        if let Some(letter) = meant {
            self.write(letter);
        }
        Some(())
    }
}

/// Whether the text after a quote goes on as the structure around the string would.
fn ends_string(after: &str, place: Place) -> bool {
    let after = after.trim_start();
    let closers: &[char] = if place == Place::Member { &['}'] } else { &[']', ')'] };
    let ends = |text: &str| text.is_empty() || text.starts_with(closers) || starts_comment(text);
    let Some(next) = after.strip_prefix(',').map(str::trim_start) else { return ends(after) };
    let after_word = next.trim_start_matches(is_name);
    let word = next.get(..next.len() - after_word.len()).unwrap_or_default();
    ends(next)
        || next.starts_with(['"', '\'', '{', '[', '(', '-', '+', '.'])
        || match place {
            Place::Member => after_word.trim_start().starts_with([':', '/']),
            _ => {
                word.starts_with(|letter: char| letter.is_ascii_digit())
                    || matches!(word, "true" | "false" | "null" | "True" | "False" | "None")
            }
        }
}

/// Whether a quotation is open after a quote inside a string. `None` if the quote stands where prose
/// would not put one, for then a comma or another quote may be what is missing.
fn after_stray_quote(in_quotation: bool, previous: char, after: &str, place: Place) -> Option<bool> {
    let next = after.chars().next()?;
    if in_quotation {
        (!previous.is_whitespace() && !next.is_ascii_alphanumeric()).then_some(false)
    } else if previous.is_ascii_digit() && next == ' ' {
        // Inches.
        (place == Place::Member).then_some(false)
    } else {
        (!previous.is_ascii_alphanumeric() && !next.is_whitespace() && next != '"').then_some(true)
    }
}
