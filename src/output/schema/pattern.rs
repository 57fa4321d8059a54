//! JavaScript's regular expressions, translated for an engine that never backtracks.
//!
//! The engine has no lookahead. One at a fixed distance from `^` becomes an expression of its own,
//! which must match too, or must not.

use regex_lite::{Regex, RegexBuilder};

use super::sets::{self, Range};
use crate::limits;
use crate::output::cursor::{Cursor, is_digits};
use crate::output::violation::clip;

const DEEPEST_GROUP: usize = 24;
const LOOKAHEAD: &str = "a lookahead that is not at a fixed distance from a leading `^`";
const TOO_LARGE: &str = "more repetition or nesting than the limit on patterns allows";
const MALFORMED: &str = "a syntax error";

/// On failure, what the pattern has that cannot be checked.
type Translated<T = ()> = Result<T, &'static str>;

#[derive(Debug)]
pub struct Pattern {
    pub written: String,
    /// Each expression, and whether it must match.
    parts: Vec<(Regex, bool)>,
    /// The most work that one character of text can cause.
    pub weight: u64,
}

impl Pattern {
    pub fn compile(source: &str) -> Translated<Self> {
        if source.len() > limits::PATTERN_BYTES {
            return Err(TOO_LARGE);
        }
        let mut translator = Translator {
            rest: source,
            out: String::new(),
            is_fixed: source.starts_with('^'),
            parts: Vec::new(),
        };
        let weight = translator.alternatives(0)?;
        if !translator.rest.is_empty() {
            return Err(MALFORMED);
        }
        translator.parts.push((build(&translator.out)?, true));
        Ok(Self { written: clip(source), parts: translator.parts, weight })
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.parts.iter().all(|(regex, wanted)| regex.is_match(text) == *wanted)
    }
}

fn build(expression: &str) -> Translated<Regex> {
    let mut builder = RegexBuilder::new(expression);
    builder.size_limit(limits::PATTERN_BYTES).nest_limit(4 * DEEPEST_GROUP as u32);
    builder.build().map_err(|_| TOO_LARGE)
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    /// Whether all so far matches a fixed number of characters from the start.
    is_fixed: bool,
    parts: Vec<(Regex, bool)>,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Translated<char> {
        self.rest.next_letter().ok_or(MALFORMED)
    }

    /// Translates up to a closing parenthesis or the end, and returns the weight.
    fn alternatives(&mut self, depth: usize) -> Translated<u64> {
        let mut weight = 1u64;
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            let added = if self.rest.eat("|") {
                if depth == 0 && !self.parts.is_empty() {
                    return Err(LOOKAHEAD);
                }
                self.is_fixed = false;
                self.out.push('|');
                1
            } else if self.rest.eat("(?=") {
                self.lookahead(depth, true)?
            } else if self.rest.eat("(?!") {
                self.lookahead(depth, false)?
            } else {
                self.atom(depth)?.saturating_mul(self.quantifier()?)
            };
            weight = weight.saturating_add(added);
        }
        Ok(weight)
    }

    fn lookahead(&mut self, depth: usize, wanted: bool) -> Translated<u64> {
        if depth > 0 || !self.is_fixed {
            return Err(LOOKAHEAD);
        }
        if self.parts.len() >= limits::PATTERN_LOOKAHEADS {
            return Err("more lookaheads than the limit on patterns allows");
        }
        let prefix = self.out.len();
        let weight = self.group(depth)?;
        self.parts.push((build(&self.out)?, wanted));
        self.out.truncate(prefix);
        self.is_fixed = true;
        Ok(weight)
    }

    fn group(&mut self, depth: usize) -> Translated<u64> {
        if depth >= DEEPEST_GROUP {
            return Err(TOO_LARGE);
        }
        self.out.push_str("(?:");
        let weight = self.alternatives(depth + 1)?;
        self.next()?;
        self.out.push(')');
        Ok(weight)
    }

    fn atom(&mut self, depth: usize) -> Translated<u64> {
        if let Some(assertion) = ["^", "$", "\\b", "\\B"].into_iter().find(|known| self.rest.eat(known)) {
            self.out.push_str(assertion);
            return Ok(1);
        }
        if self.rest.eat("(?<=") || self.rest.eat("(?<!") {
            return Err("a lookbehind");
        }
        if self.rest.eat("(?<") {
            self.rest = self.rest.split_once('>').ok_or(MALFORMED)?.1;
            return self.group(depth);
        }
        if self.rest.eat("(?:") {
            return self.group(depth);
        }
        match self.next()? {
            '(' if self.rest.starts_with('?') => return Err("inline flags"),
            '(' => return self.group(depth),
            '*' | '+' | '?' => return Err(MALFORMED),
            '[' => self.class()?,
            '.' => self.write_set(sets::LINE_ENDS, true),
            letter => {
                let set = self.set_from(letter)?;
                self.write_set(&set, false);
            }
        }
        Ok(1)
    }

    /// Returns how many copies of the atom the engine makes.
    fn quantifier(&mut self) -> Translated<u64> {
        let copies = if let Some(sign) = ["*", "+", "?"].into_iter().find(|sign| self.rest.eat(sign)) {
            self.out.push_str(sign);
            self.is_fixed = false;
            1
        } else {
            let Some(inside) = self.rest.strip_prefix('{') else { return Ok(1) };
            let after = inside.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ',');
            let counts = inside.get(..inside.len() - after.len()).unwrap_or_default();
            let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
            let is_counts = is_digits(least) && (most.is_empty() || is_digits(most));
            let Some(after) = after.strip_prefix('}').filter(|_| is_counts) else { return Ok(1) };
            let count = |digits: &str| digits.parse::<u64>().map_err(|_| TOO_LARGE);
            let copies = count(if most.is_empty() { least } else { most })?;
            if copies < count(least)? {
                return Err(MALFORMED);
            }
            self.rest = after;
            self.out.extend(["{", counts, "}"]);
            self.is_fixed &= least == most;
            copies.max(1)
        };
        // Laziness changes what is matched, never whether.
        self.rest.eat("?");
        Ok(copies)
    }

    fn class(&mut self) -> Translated {
        let is_negated = self.rest.eat("^");
        let mut ranges = Vec::new();
        while !self.rest.eat("]") {
            let mut set = self.next().and_then(|letter| self.set_from(letter))?;
            if !self.rest.starts_with("-]") && self.rest.eat("-") {
                let end = self.next().and_then(|letter| self.set_from(letter))?;
                set = match (set.as_slice(), end.as_slice()) {
                    (&[(from, a)], &[(to, b)]) if from == a && to == b => {
                        vec![(from <= to).then_some((from, to)).ok_or(MALFORMED)?]
                    }
                    _ => [set, end, vec![('-' as u32, '-' as u32)]].concat(),
                };
            }
            ranges.append(&mut set);
            if ranges.len() > limits::PATTERN_BYTES {
                return Err(TOO_LARGE);
            }
        }
        self.write_set(&ranges, is_negated);
        Ok(())
    }

    /// The characters that `letter`, or the escape that it starts, stands for.
    fn set_from(&mut self, letter: char) -> Translated<Vec<Range>> {
        if self.out.len() > 16 * limits::PATTERN_BYTES {
            return Err(TOO_LARGE);
        }
        if letter != '\\' {
            return Ok(vec![(letter as u32, letter as u32)]);
        }
        let letter = self.next()?;
        let set = match letter.to_ascii_lowercase() {
            'd' => sets::DIGITS,
            'w' => sets::WORD,
            's' => sets::SPACES,
            'p' => self.braced().and_then(sets::property).ok_or("a Unicode property class")?,
            _ => return self.escaped(letter).map(|code| vec![(code, code)]),
        };
        Ok(if letter.is_ascii_uppercase() { sets::complement(set) } else { set.to_vec() })
    }

    fn escaped(&mut self, letter: char) -> Translated<u32> {
        Ok(match letter {
            '0' if !self.rest.get(..1).is_some_and(is_digits) => 0,
            'b' => 8,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            'c' => self.next()? as u32 % 32,
            'x' => self.rest.hex(2).ok_or(MALFORMED)?,
            'u' => self.unicode()?,
            '0'..='9' | 'k' => return Err("a backreference"),
            'a'..='z' | 'A'..='Z' => return Err("an escape that JavaScript does not have"),
            _ => letter as u32,
        })
    }

    fn unicode(&mut self) -> Translated<u32> {
        let mut code = match self.braced() {
            Some(digits) => u32::from_str_radix(digits, 16).map_err(|_| MALFORMED)?,
            None => self.rest.hex(4).ok_or(MALFORMED)?,
        };
        if (0xd800..0xdc00).contains(&code) && self.rest.eat("\\u") {
            let low = self.rest.hex(4).ok_or(MALFORMED)?.checked_sub(0xdc00).filter(|low| *low < 0x400);
            code = low.map_or(code, |low| 0x10000 + ((code - 0xd800) << 10) + low);
        }
        char::from_u32(code).map(u32::from).ok_or("half of a surrogate pair")
    }

    fn braced(&mut self) -> Option<&'a str> {
        let (inside, rest) = self.rest.strip_prefix('{')?.split_once('}')?;
        self.rest = rest;
        Some(inside)
    }

    fn write_set(&mut self, ranges: &[Range], is_negated: bool) {
        if ranges.is_empty() {
            return self.write_set(&[(0, sets::LAST)], !is_negated);
        }
        self.out.push_str(if is_negated { "[^" } else { "[" });
        for (from, to) in ranges {
            self.out.push_str(&format!("\\x{{{from:x}}}-\\x{{{to:x}}}"));
        }
        self.out.push(']');
    }
}
