//! Respells what only Nunjucks knows, so that minijinja parses it.
//!
//! Each replacement is as long as what it replaces. Offsets therefore hold in both texts, and
//! lowering reads the real spelling from the original.

use super::fault::Fault;
use crate::limits::{TEMPLATE_BRACKETS, TEMPLATE_CHAIN, TEMPLATE_STACK};

pub fn respell(source: &str) -> Result<String, (Fault, usize)> {
    let mut scanner =
        Scanner { source: source.as_bytes(), out: source.into(), at: 0, branches: Vec::new(), blocks: 0 };
    while let Some(opener) = scanner.next_tag() {
        let start = scanner.at - 2;
        match opener {
            b'#' => {
                scanner.at += memchr::memmem::find(scanner.rest(), b"#}").unwrap_or(usize::MAX - scanner.at)
            }
            b'%' if scanner.bare_tag(b"raw", b"raw") || scanner.bare_tag(b"verbatim", b"raw") => {
                scanner.raw()
            }
            _ => scanner.tag(opener).map_err(|fault| (fault, start))?,
        }
    }
    String::from_utf8(scanner.out).map_err(|_| ("the template is not valid text".into(), 0))
}

/// The pattern and the flags of the `r/pattern/flags` that `text` starts with.
pub fn pattern_literal(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = text.strip_prefix(b"r/")?;
    let (pattern, rest) = rest.split_at_checked(pattern_end(rest)?)?;
    let flags = rest.get(1..)?;
    Some((pattern, flags.get(..flags.iter().take_while(|flag| b"gimsuy".contains(flag)).count())?))
}

/// As in JavaScript, a slash inside a class does not end the pattern.
fn pattern_end(text: &[u8]) -> Option<usize> {
    let mut in_class = false;
    let mut bytes = text.iter().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'[' => in_class = true,
            b']' => in_class = false,
            b'/' if !in_class => return Some(at),
            _ => {}
        }
    }
    None
}

fn closing(text: &[u8], delimiter: u8) -> Option<usize> {
    let mut escaped = false;
    text.iter().position(|byte| {
        let closes = !escaped && *byte == delimiter;
        escaped = !escaped && *byte == b'\\';
        closes
    })
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn without_marker(text: &[u8]) -> &[u8] {
    if let [b'-' | b'+', rest @ ..] = text { rest } else { text }
}

struct Scanner<'a> {
    source: &'a [u8],
    out: Vec<u8>,
    at: usize,
    /// For each open `if`, the branches so far in it and around it.
    branches: Vec<usize>,
    blocks: usize,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a [u8] {
        self.source.get(self.at..).unwrap_or_default()
    }

    /// Writes `text` over the `length` bytes at `at`, padded with spaces.
    fn replace(&mut self, at: usize, length: usize, text: &[u8]) {
        let padded = text.iter().chain(std::iter::repeat(&b' '));
        self.out.iter_mut().skip(at).take(length).zip(padded).for_each(|(old, new)| *old = *new);
    }

    /// Moves into the next tag, and gives its second character.
    fn next_tag(&mut self) -> Option<u8> {
        loop {
            self.at += memchr::memchr(b'{', self.rest())? + 1;
            if let [opener @ (b'{' | b'%' | b'#'), ..] = self.rest() {
                self.at += 1;
                return Some(*opener);
            }
        }
    }

    /// If the tag holds only `word`, respells it and moves past it.
    fn bare_tag(&mut self, word: &[u8], spelling: &[u8]) -> bool {
        let inside = without_marker(self.rest()).trim_ascii_start();
        let after = inside.strip_prefix(word).map(|after| without_marker(after.trim_ascii_start()));
        let Some(after) = after.and_then(|after| after.strip_prefix(b"%}")) else { return false };
        self.replace(self.source.len() - inside.len(), word.len(), spelling);
        self.at = self.source.len() - after.len();
        true
    }

    fn raw(&mut self) {
        while let Some(offset) = memchr::memmem::find(self.rest(), b"{%") {
            self.at += offset + 2;
            if self.bare_tag(b"endraw", b"endraw") || self.bare_tag(b"endverbatim", b"endraw") {
                return;
            }
        }
        self.at = self.source.len();
    }

    fn tag(&mut self, opener: u8) -> Result<(), Fault> {
        let closer = if opener == b'%' { b"%}" } else { b"}}" };
        let inside = without_marker(self.rest()).trim_ascii_start();
        let keyword =
            inside.split(|byte| !is_word(*byte)).next().filter(|_| opener == b'%').unwrap_or_default();
        self.count_branches(keyword, self.source.len() - inside.len())?;
        let mut assigns = false;
        let (mut brackets, mut operators, mut last) = (0usize, 0, b',');
        while let rest @ [first, ..] = self.rest()
            && !(brackets == 0 && rest.starts_with(closer))
        {
            let (length, is_operator) = match first {
                b'(' | b'[' | b'{' if brackets == TEMPLATE_BRACKETS => {
                    return Err(format!("brackets nest more than {TEMPLATE_BRACKETS} deep").into());
                }
                b'(' | b'[' | b'{' => {
                    brackets += 1;
                    (1, !matches!(last, b',' | b':'))
                }
                b')' | b']' | b'}' => {
                    brackets = brackets.saturating_sub(1);
                    (1, false)
                }
                _ => self.token(rest, last),
            };
            assigns |= brackets == 0 && *first == b'=';
            operators += usize::from(is_operator);
            if operators > TEMPLATE_CHAIN {
                return Err(format!("a tag has over {TEMPLATE_CHAIN} operators; split it with `set`").into());
            }
            self.check_stack(brackets, operators)?;
            last = if first.is_ascii_whitespace() { last } else { *first };
            self.at += length;
        }
        self.count_blocks(keyword, assigns);
        Ok(())
    }

    fn count_blocks(&mut self, keyword: &[u8], assigns: bool) {
        match keyword {
            b"set" if assigns => {}
            b"if" | b"for" | b"with" | b"set" | b"block" | b"filter" | b"macro" | b"call" | b"autoescape" => {
                self.blocks += 1
            }
            [b'e', b'n', b'd', ..] => self.blocks = self.blocks.saturating_sub(1),
            _ => {}
        }
    }

    fn check_stack(&self, brackets: usize, operators: usize) -> Result<(), Fault> {
        let branches = self.branches.last().copied().unwrap_or(0);
        if 9 * self.blocks + 3 * branches + 14 * brackets + 2 * operators > TEMPLATE_STACK {
            return Err("blocks, branches and brackets nest too deeply here; move a part into a macro".into());
        }
        Ok(())
    }

    /// Respells the token that `rest` starts with. Gives its length, and whether it is an operator.
    fn token(&mut self, rest: &[u8], last: u8) -> (usize, bool) {
        if let Some((pattern, flags)) = pattern_literal(rest).filter(|_| last != b'.') {
            let length = pattern.len() + flags.len() + 3;
            self.replace(self.at, length, b"''");
            return (length, false);
        }
        match rest {
            [quote @ (b'"' | b'\''), inside @ ..] => {
                (closing(inside, *quote).unwrap_or(inside.len()) + 2, false)
            }
            [b'=' | b'!', b'=', b'=', ..] => {
                self.replace(self.at + 2, 1, b"");
                (3, true)
            }
            // Nunjucks reads `~` and `+` from left to right, where Jinja binds `~` tighter.
            [b'~', ..] => {
                self.replace(self.at, 1, b"+");
                (1, true)
            }
            [first, ..] if is_word(*first) => {
                let word = rest.split(|byte| !is_word(*byte)).next().unwrap_or_default();
                let letters = self.out.iter_mut().skip(self.at).zip(word);
                letters.filter(|(_, byte)| !byte.is_ascii_alphanumeric()).for_each(|(out, _)| *out = b'_');
                (word.len(), matches!(word, b"and" | b"or" | b"not" | b"if" | b"is" | b"in"))
            }
            [first, ..] => (1, b"+-*/%|.<>".contains(first)),
            [] => (1, false),
        }
    }

    fn count_branches(&mut self, keyword: &[u8], at: usize) -> Result<(), Fault> {
        let open = self.branches.last().copied().unwrap_or(0);
        match keyword {
            b"if" => self.branches.push(open),
            b"endif" => drop(self.branches.pop()),
            b"elif" | b"elseif" if open >= TEMPLATE_CHAIN => {
                return Err(
                    format!("an `if` has over {TEMPLATE_CHAIN} branches; look up an object instead").into()
                );
            }
            b"elif" | b"elseif" => {
                self.replace(at, keyword.len(), b"elif");
                self.branches.pop();
                self.branches.push(open + 1);
            }
            _ => {}
        }
        Ok(())
    }
}
