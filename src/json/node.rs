//! Reading a scanned document.

use std::borrow::Cow;
use std::ops::Range;

use super::decode::Step;
use super::document::{Document, Kind, Slot};
use super::string::unescape;
use super::value::{Json, Text};

/// A letter of a key, as a parser that ignores case compares it with an ASCII one.
pub fn fold_letter(letter: char) -> char {
    match letter {
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        other => other.to_ascii_lowercase(),
    }
}

/// A value in a [`Document`], or the absence of one, so that look-ups chain without checks.
#[derive(Clone, Copy)]
pub struct Node<'d> {
    document: &'d Document,
    index: u32,
}

impl<'d> Node<'d> {
    pub(super) fn new(document: &'d Document, index: u32) -> Self {
        Self { document, index }
    }

    #[inline(always)]
    fn slot(self) -> Option<&'d Slot> {
        self.document.slots.get(self.index as usize)
    }

    fn absent(self) -> Self {
        Self::new(self.document, u32::MAX)
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.slot().map_or(Kind::Absent, |slot| slot.kind)
    }

    pub fn exists(self) -> bool {
        self.kind() != Kind::Absent
    }

    /// Neither absent nor null.
    pub fn is_set(self) -> bool {
        !matches!(self.kind(), Kind::Absent | Kind::Null)
    }

    pub fn if_set(self) -> Option<Self> {
        self.is_set().then_some(self)
    }

    /// This value if it is set, else `other`.
    pub fn or(self, other: Self) -> Self {
        self.if_set().unwrap_or(other)
    }

    /// Where the value lies in the document's source.
    pub fn span(self) -> Range<usize> {
        self.slot().map_or(0..0, |slot| slot.start as usize..slot.end as usize)
    }

    /// The value as it was written; empty when absent.
    pub fn raw(self) -> &'d str {
        self.document.source.get(self.span()).unwrap_or_default()
    }

    /// The index after this container's descendants, or 0 if it is of another kind.
    #[inline(always)]
    fn end_of(self, kind: Kind) -> u32 {
        match self.slot() {
            Some(slot) if slot.kind == kind => slot.next,
            _ => 0,
        }
    }

    #[inline]
    fn children(self, kind: Kind) -> impl Iterator<Item = Self> + Clone {
        let end = self.end_of(kind);
        let mut index = self.index.saturating_add(1);
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self::new(self.document, index))?;
            index = child.slot()?.next;
            Some(child)
        })
    }

    /// An array's items; none for anything else.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.children(Kind::Array)
    }

    /// An object's keys and values, in order; none for anything else.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> + Clone {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    pub fn at(self, index: usize) -> Self {
        self.items().nth(index).unwrap_or(self.absent())
    }

    pub fn get(self, key: &str) -> Self {
        if self.document.watches_keys {
            return self.get_watched(key);
        }
        // The hottest loop of every stream, so it is spelled out: a build for size would not inline `members`.
        let mut index = self.index.saturating_add(1);
        let may_have = |object: &&Slot| object.key_lengths & Slot::length_bit(key.len()) != 0;
        let end = self.slot().filter(may_have).map_or(0, |object| object.next);
        while index < end {
            let (name, value) = (Self::new(self.document, index), Self::new(self.document, index + 1));
            if name.slot().is_some_and(|slot| slot.may_hold(key)) && name.is(key) {
                return value;
            }
            let Some(slot) = value.slot() else { break };
            index = slot.next;
        }
        self.absent()
    }

    /// Parsers disagree on which repeated key wins, and Go's ignores letter case.
    fn get_watched(self, key: &str) -> Self {
        let mut found = None;
        for (name, value) in self.members().filter(|(name, _)| name.may_fold_to(key)) {
            if found.is_none() && name.is(key) {
                found = Some(value);
            } else if name.folds_to(key) {
                self.document.ambiguous_key.set(Some(name.index));
            }
        }
        found.unwrap_or(self.absent())
    }

    fn folds_to(self, key: &str) -> bool {
        self.as_str().is_some_and(|name| name.chars().map(fold_letter).eq(key.chars().map(fold_letter)))
    }

    /// False if this key's length or first letter shows that it is no spelling of `key`.
    #[inline(always)]
    fn may_fold_to(self, key: &str) -> bool {
        let starts_otherwise = || match (self.first_bytes(), key.as_bytes()) {
            ([first @ (b'a'..=b'z' | b'_'), ..], [wanted, ..]) => *first != wanted.to_ascii_lowercase(),
            _ => false,
        };
        self.span().len() >= key.len() + 2 && !starts_otherwise()
    }

    /// Whether this is the string `expected`, however it was escaped.
    #[inline(never)]
    pub fn is(self, expected: &str) -> bool {
        match self.slot() {
            Some(slot) if slot.kind != Kind::String || !slot.may_hold(expected) => false,
            Some(slot) if !slot.escaped => self.first_bytes().starts_with(expected.as_bytes()),
            _ => self.as_str().is_some_and(|text| text == expected),
        }
    }

    /// The source from just inside this string's opening quote.
    #[inline(always)]
    fn first_bytes(self) -> &'d [u8] {
        self.document.source.as_bytes().get(self.span().start + 1..).unwrap_or_default()
    }

    pub fn as_str(self) -> Option<Cow<'d, str>> {
        let slot = self.slot().filter(|slot| slot.kind == Kind::String)?;
        let inside = self.document.source.get(slot.start as usize + 1..slot.end as usize - 1)?;
        Some(if slot.escaped { unescape(inside) } else { Cow::Borrowed(inside) })
    }

    pub fn as_string(self) -> Option<String> {
        self.as_str().map(Cow::into_owned)
    }

    /// The string, still encoded and not copied.
    pub fn as_text(self) -> Option<Text> {
        self.as_json()?.into_text()
    }

    /// The value, not copied. Null is a value.
    pub fn as_json(self) -> Option<Json> {
        self.slot().map(|slot| Json::slice(&self.document.source, slot.start, slot.end))
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Boolean).then(|| self.raw() == "true")
    }

    /// A finite number.
    pub fn as_f64(self) -> Option<f64> {
        (self.kind() == Kind::Number).then(|| self.raw().parse().ok())?.filter(|x: &f64| x.is_finite())
    }

    /// A whole number, also when written as `4.0` or `1e3`.
    pub fn as_i64(self) -> Option<i64> {
        const EXACT_BELOW: f64 = (1u64 << 53) as f64;
        let whole = || self.as_f64().filter(|x| x.fract() == 0.0 && x.abs() < EXACT_BELOW).map(|x| x as i64);
        (self.kind() == Kind::Number).then(|| self.raw().parse().ok().or_else(whole))?
    }

    pub fn as_u64(self) -> Option<u64> {
        self.as_i64()?.try_into().ok()
    }

    /// The way here from the root, for messages. A key has the path of its value.
    pub fn path(self) -> Vec<Step> {
        let holds = |node: &Self| node.slot().is_some_and(|slot| self.index < slot.next);
        let mut steps = Vec::new();
        let mut here = self.document.root();
        while here.index < self.index {
            if let Some((key, value)) = here.members().find(|(_, value)| holds(value)) {
                steps.push(Step::Key(key.as_string().unwrap_or_default()));
                here = value;
            } else if let Some((index, item)) = here.items().enumerate().find(|(_, item)| holds(item)) {
                steps.push(Step::Index(index));
                here = item;
            } else {
                break;
            }
        }
        steps
    }
}
