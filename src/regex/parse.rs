//! From a pattern's text to its tree.

use std::ops::Range;

use super::sets::{self, Set};
use crate::cursor::{Cursor, is_digits};
use crate::limits;

const DEEPEST_GROUP: usize = 50;
pub const TOO_LARGE: &str = "more repetition or nesting than the limit on patterns allows";
pub const MALFORMED: &str = "a syntax error";

/// On failure, what the pattern has that is wrong, such as "a syntax error".
pub type Parsed<T> = Result<T, &'static str>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Flags {
    pub ignores_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    /// An escape such as `\q` is an error, where it would otherwise stand for its letter.
    pub unicode: bool,
    /// A match must start where the search does.
    pub sticky: bool,
}

impl Flags {
    /// Turns the flags with these letters on or off. Other letters are passed over.
    pub fn with(mut self, letters: &str, is_on: bool) -> Self {
        for letter in letters.chars() {
            match letter {
                'i' => self.ignores_case = is_on,
                'm' => self.multiline = is_on,
                's' => self.dot_all = is_on,
                'u' => self.unicode = is_on,
                'y' => self.sticky = is_on,
                _ => {}
            }
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Anchor {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    WordEdge,
    NotWordEdge,
}

pub enum Term {
    /// An index into [`Tree::sets`].
    Set(usize),
    Anchor(Anchor),
    /// Alternatives, each a sequence.
    Choice(Vec<Vec<Term>>),
    Capture(usize, Box<Term>),
    Look {
        is_behind: bool,
        is_negated: bool,
        inner: Box<Term>,
    },
    /// `group` is a number or a name.
    Backreference {
        group: String,
        ignores_case: bool,
    },
    Repeat(Box<Repeat>),
}

pub struct Repeat {
    pub inner: Term,
    pub least: usize,
    pub most: Option<usize>,
    pub is_greedy: bool,
    /// The groups inside, which each round starts without.
    pub groups: Range<usize>,
}

pub struct Tree {
    pub root: Term,
    pub sets: Vec<Set>,
    /// Each group's name, if it has one. Group 0 is the whole match.
    pub groups: Vec<Option<String>>,
}

pub fn parse(source: &str, flags: Flags) -> Parsed<Tree> {
    if source.len() > limits::PATTERN_BYTES {
        return Err(TOO_LARGE);
    }
    let mut parser = Parser { rest: source, flags, sets: Vec::new(), ranges: 0, groups: vec![None] };
    // Python's way to set flags, which reaches schemas through Pydantic.
    if let Some((letters, rest)) = source.strip_prefix("(?").and_then(|rest| rest.split_once(')'))
        && are_modifiers(letters)
    {
        parser.flags = flags.with(letters, true);
        parser.rest = rest;
    }
    let root = parser.choice(0)?;
    if !parser.rest.is_empty() {
        return Err(MALFORMED);
    }
    Ok(Tree { root, sets: parser.sets, groups: parser.groups })
}

fn are_modifiers(letters: &str) -> bool {
    letters.chars().all(|letter| matches!(letter, 'i' | 'm' | 's'))
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    sets: Vec<Set>,
    /// In all the sets so far.
    ranges: usize,
    groups: Vec<Option<String>>,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Parsed<char> {
        self.rest.next_letter().ok_or(MALFORMED)
    }

    /// Reads up to `end`, and passes over it.
    fn until(&mut self, end: char) -> Parsed<&'a str> {
        let (inside, rest) = self.rest.split_once(end).ok_or(MALFORMED)?;
        self.rest = rest;
        Ok(inside)
    }

    /// Reads up to a closing parenthesis or the end.
    fn choice(&mut self, depth: usize) -> Parsed<Term> {
        let mut alternatives = Vec::new();
        let mut sequence = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.rest.eat("|") {
                alternatives.push(std::mem::take(&mut sequence));
            } else if let Some(anchor) = self.anchor() {
                sequence.push(Term::Anchor(anchor));
            } else {
                let first_group = self.groups.len();
                let atom = if self.rest.eat("(") { self.group(depth + 1)? } else { self.atom()? };
                sequence.push(self.repeated(atom, first_group)?);
            }
        }
        alternatives.push(sequence);
        Ok(Term::Choice(alternatives))
    }

    fn anchor(&mut self) -> Option<Anchor> {
        const SIGNS: [(&str, Anchor); 4] = [
            ("^", Anchor::TextStart),
            ("$", Anchor::TextEnd),
            ("\\b", Anchor::WordEdge),
            ("\\B", Anchor::NotWordEdge),
        ];
        /// JavaScript gives these no meaning under `u`.
        const PYTHON_SIGNS: [(&str, Anchor); 3] =
            [("\\A", Anchor::TextStart), ("\\z", Anchor::TextEnd), ("\\Z", Anchor::TextEnd)];
        let python_signs = if self.flags.unicode { PYTHON_SIGNS.as_slice() } else { &[] };
        let (sign, anchor) = SIGNS.iter().chain(python_signs).find(|(sign, _)| self.rest.eat(sign))?;
        Some(match *sign {
            "^" if self.flags.multiline => Anchor::LineStart,
            "$" if self.flags.multiline => Anchor::LineEnd,
            _ => *anchor,
        })
    }

    /// Reads what follows an opening parenthesis.
    fn group(&mut self, depth: usize) -> Parsed<Term> {
        if depth > DEEPEST_GROUP {
            return Err(TOO_LARGE);
        }
        let outer_flags = self.flags;
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|sign| self.rest.eat(sign));
        let term = if let Some(sign) = look {
            let inner = Box::new(self.choice(depth)?);
            Term::Look { is_behind: sign.contains('<'), is_negated: sign.contains('!'), inner }
        } else if self.rest.eat("?<") || self.rest.eat("?P<") {
            let name = self.until('>')?;
            self.capture(Some(name.into()), depth)?
        } else if self.rest.eat("?") {
            let modifiers = self.until(':')?;
            let (on, off) = modifiers.split_once('-').unwrap_or((modifiers, ""));
            if !are_modifiers(on) || !are_modifiers(off) {
                return Err(MALFORMED);
            }
            self.flags = outer_flags.with(on, true).with(off, false);
            self.choice(depth)?
        } else {
            self.capture(None, depth)?
        };
        self.flags = outer_flags;
        self.next()?;
        Ok(term)
    }

    fn capture(&mut self, name: Option<String>, depth: usize) -> Parsed<Term> {
        let group = self.groups.len();
        if group > limits::PATTERN_GROUPS {
            return Err(TOO_LARGE);
        }
        self.groups.push(name);
        Ok(Term::Capture(group, Box::new(self.choice(depth)?)))
    }

    fn atom(&mut self) -> Parsed<Term> {
        if let Some(group) = self.backreference()? {
            return Ok(Term::Backreference { group: group.into(), ignores_case: self.flags.ignores_case });
        }
        let mut is_negated = false;
        let set = match self.next()? {
            '*' | '+' | '?' => return Err(MALFORMED),
            '.' => Set::of(if self.flags.dot_all { &[] } else { sets::LINE_ENDS }, true),
            '[' => {
                is_negated = self.rest.eat("^");
                self.class()?
            }
            letter => self.set_from(letter)?,
        };
        self.sets.push(set.finish(is_negated, self.flags.ignores_case));
        Ok(Term::Set(self.sets.len() - 1))
    }

    fn backreference(&mut self) -> Parsed<Option<&'a str>> {
        if self.rest.eat("\\k<") {
            return self.until('>').map(Some);
        }
        let escaped = self.rest.strip_prefix('\\');
        let Some(number) = escaped.filter(|rest| rest.starts_with(|next| matches!(next, '1'..='9'))) else {
            return Ok(None);
        };
        self.rest = number.trim_start_matches(|letter: char| letter.is_ascii_digit());
        Ok(number.strip_suffix(self.rest))
    }

    fn repeated(&mut self, inner: Term, first_group: usize) -> Parsed<Term> {
        let Some((least, most)) = self.quantifier()? else { return Ok(inner) };
        if most.is_some_and(|most| most < least) {
            return Err(MALFORMED);
        }
        let is_greedy = !self.rest.eat("?");
        let groups = first_group..self.groups.len();
        Ok(Term::Repeat(Box::new(Repeat { inner, least, most, is_greedy, groups })))
    }

    /// The least and the most rounds. A brace that starts no quantifier is left, to be read as itself.
    fn quantifier(&mut self) -> Parsed<Option<(usize, Option<usize>)>> {
        for (sign, rounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.rest.eat(sign) {
                return Ok(Some(rounds));
            }
        }
        let Some(inside) = self.rest.strip_prefix('{') else { return Ok(None) };
        let after = inside.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ',');
        let (Some(counts), Some(after)) = (inside.strip_suffix(after), after.strip_prefix('}')) else {
            return Ok(None);
        };
        let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
        if !is_digits(least) || !(most.is_empty() || is_digits(most)) {
            return Ok(None);
        }
        self.rest = after;
        let count = |digits: &str| digits.parse().map_err(|_| TOO_LARGE);
        Ok(Some((count(least)?, if most.is_empty() { None } else { Some(count(most)?) })))
    }

    fn class(&mut self) -> Parsed<Set> {
        let mut class = Set::default();
        while !self.rest.eat("]") {
            let start = self.next().and_then(|letter| self.set_from(letter))?;
            if self.rest.starts_with("-]") || !self.rest.eat("-") {
                class.add(start);
                continue;
            }
            let end = self.next().and_then(|letter| self.set_from(letter))?;
            match (start.as_single(), end.as_single()) {
                (Some(from), Some(to)) if from > to => return Err(MALFORMED),
                (Some(from), Some(to)) => class.add(Set::of(&[(from, to)], false)),
                // As in `[\w-.]`, where the dash is itself.
                _ => {
                    class.add(start);
                    class.add(Set::single('-'.into()));
                    class.add(end);
                }
            }
        }
        Ok(class)
    }

    /// The characters that `letter`, or the escape that it starts, stands for.
    fn set_from(&mut self, letter: char) -> Parsed<Set> {
        let set = if letter == '\\' { self.escape()? } else { Set::single(letter.into()) };
        self.ranges += set.range_count();
        if self.ranges > limits::PATTERN_STATES { Err(TOO_LARGE) } else { Ok(set) }
    }

    fn escape(&mut self) -> Parsed<Set> {
        let letter = self.next()?;
        let is_complement = letter.is_ascii_uppercase();
        Ok(match letter.to_ascii_lowercase() {
            'd' => Set::of(sets::DIGITS, is_complement),
            'w' => Set::of(sets::WORD, is_complement),
            's' => Set::of(sets::SPACES, is_complement),
            'p' if self.rest.eat("{") => Set::property(self.until('}')?, is_complement)
                .ok_or("a Unicode property that is not a general category")?,
            _ => Set::single(self.escaped_character(letter)?),
        })
    }

    fn escaped_character(&mut self, letter: char) -> Parsed<u32> {
        Ok(match letter {
            '0' if !self.rest.get(..1).is_some_and(is_digits) => 0,
            'b' => 8,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            'c' => u32::from(self.next()?) % 32,
            'x' => self.rest.hex(2).ok_or(MALFORMED)?,
            'u' => self.unicode_escape()?,
            '0'..='9' => return Err("an octal escape"),
            'a'..='z' | 'A'..='Z' if self.flags.unicode => {
                return Err("an escape that JavaScript does not have");
            }
            _ => letter.into(),
        })
    }

    fn unicode_escape(&mut self) -> Parsed<u32> {
        if self.rest.eat("{") {
            return u32::from_str_radix(self.until('}')?, 16).map_err(|_| MALFORMED);
        }
        let high = self.rest.hex(4).ok_or(MALFORMED)?;
        let mut after = self.rest;
        if (0xd800..0xdc00).contains(&high)
            && after.eat("\\u")
            && let Some(low @ 0xdc00..0xe000) = after.hex(4)
        {
            self.rest = after;
            return Ok(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
        }
        // Text is read by code points, so half a pair would silently match nothing.
        char::from_u32(high).map(u32::from).ok_or("half of a surrogate pair")
    }
}
