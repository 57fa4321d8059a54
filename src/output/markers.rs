//! The rules that a key of an example can carry, such as `tags:array:[1+]?`.

use super::schema::Types;
use crate::cursor::is_digits;

#[derive(Clone, Copy, Debug, Default)]
pub struct Markers {
    pub optional: bool,
    pub unchecked: bool,
    pub not_empty: bool,
    pub types: Option<Types>,
    /// The least and the most items.
    pub length: Option<(usize, usize)>,
}

impl Markers {
    /// Splits a key into its bare name and its rules.
    pub fn split(key: &str) -> (&str, Self) {
        let mut markers = Self::default();
        let mut name = key;
        loop {
            let mut more = markers;
            match more.peel(name) {
                Some(shorter) if !shorter.is_empty() => (name, markers) = (shorter, more),
                _ => return (name, markers),
            }
        }
    }

    /// Whether no value could meet all the rules.
    pub fn contradict(self) -> bool {
        self.types == Some(Types::NONE) || self.length.is_some_and(|(least, most)| least > most)
    }

    /// Takes the last rule off `key`.
    fn peel<'k>(&mut self, key: &'k str) -> Option<&'k str> {
        for (sign, flag) in [('?', &mut self.optional), ('*', &mut self.unchecked)] {
            if let Some(rest) = key.strip_suffix(sign).filter(|_| !*flag) {
                *flag = true;
                return Some(rest);
            }
        }
        let (rest, rule) = key.rsplit_once(':')?;
        let rule = rule.to_ascii_lowercase();
        let types = match rule.as_str() {
            "!empty" => {
                self.not_empty = true;
                return Some(rest);
            }
            "string" | "number" | "boolean" | "object" | "array" => Types::named(&rule)?,
            _ => {
                let (least, most) = length(&rule)?;
                let (known_least, known_most) = self.length.unwrap_or((least, most));
                self.length = Some((least.max(known_least), most.min(known_most)));
                Types::ARRAY
            }
        };
        self.types = Some(self.types.unwrap_or(types).and(types));
        Some(rest)
    }
}

fn length(rule: &str) -> Option<(usize, usize)> {
    let count = |digits: &str| is_digits(digits).then(|| digits.parse().unwrap_or(usize::MAX));
    let range = rule.strip_prefix('[')?.strip_suffix(']')?;
    if let Some(least) = range.strip_suffix('+') {
        return Some((count(least)?, usize::MAX));
    }
    let (least, most) = range.strip_prefix('=').map(|exact| (exact, exact)).or(range.split_once('-'))?;
    count(least).zip(count(most))
}
