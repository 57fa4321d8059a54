//! The sets of characters that patterns name, as JavaScript defines them.

use super::categories;

/// Code points, both ends included.
pub type Range = (u32, u32);

const LAST: u32 = char::MAX as u32;
pub const DIGITS: &[Range] = &[(0x30, 0x39)];
pub const WORD: &[Range] = &[(0x30, 0x39), (0x41, 0x5a), (0x5f, 0x5f), (0x61, 0x7a)];
pub const LINE_ENDS: &[Range] = &[(0xa, 0xa), (0xd, 0xd), (0x2028, 0x2029)];
#[rustfmt::skip]
pub const SPACES: &[Range] = &[
    (0x9, 0xd), (0x20, 0x20), (0xa0, 0xa0), (0x1680, 0x1680), (0x2000, 0x200a), (0x2028, 0x2029),
    (0x202f, 0x202f), (0x205f, 0x205f), (0x3000, 0x3000), (0xfeff, 0xfeff),
];

/// What one place in a pattern matches.
#[derive(Debug, Default)]
pub struct Set {
    ranges: Vec<Range>,
    /// One bit for each general category.
    categories: u32,
    is_negated: bool,
    ignores_case: bool,
}

impl Set {
    pub fn of(ranges: &[Range], is_complement: bool) -> Self {
        Self { ranges: if is_complement { complement(ranges) } else { ranges.to_vec() }, ..Self::default() }
    }

    pub fn single(code: u32) -> Self {
        Self::of(&[(code, code)], false)
    }

    /// `\p{name}`: a general category, or one of the few other properties whose tables are small.
    pub fn property(name: &str, is_complement: bool) -> Option<Self> {
        let ranges = match name {
            "Any" => &[(0, LAST)],
            "ASCII" => &[(0, 0x7f)],
            "Regional_Indicator" => &[(0x1f1e6, 0x1f1ff)],
            "Extended_Pictographic" => EXTENDED_PICTOGRAPHIC,
            "Emoji_Component" => EMOJI_COMPONENT,
            _ => {
                let named = categories::named(name)?;
                return Some(Self {
                    categories: if is_complement { !named } else { named },
                    ..Self::default()
                });
            }
        };
        Some(Self::of(ranges, is_complement))
    }

    /// The character, if the set is just one.
    pub fn as_single(&self) -> Option<u32> {
        match self.ranges.as_slice() {
            &[(from, to)] if from == to => Some(from),
            _ => None,
        }
    }

    pub fn range_count(&self) -> usize {
        self.ranges.len()
    }

    pub fn add(&mut self, other: Self) {
        self.ranges.extend(other.ranges);
        self.categories |= other.categories;
    }

    /// Makes the set ready for [`Self::matches`].
    pub fn finish(mut self, is_negated: bool, ignores_case: bool) -> Self {
        self.ranges.sort_by_key(|range| range.0);
        self.ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        Self { is_negated, ignores_case, ..self }
    }

    pub fn matches(&self, letter: char) -> bool {
        let has_other_case = || other_cases(letter).into_iter().any(|other| self.has(other));
        (self.has(letter) || (self.ignores_case && has_other_case())) != self.is_negated
    }

    fn has(&self, letter: char) -> bool {
        let code = u32::from(letter);
        let next = self.ranges.get(self.ranges.partition_point(|range| range.1 < code));
        next.is_some_and(|range| range.0 <= code)
            || (self.categories != 0 && self.categories & categories::of(letter) != 0)
    }
}

/// The upper and lower case of `letter`. As in JavaScript, `ß` is not `SS`, and `ſ` is not an ASCII `s`.
pub fn other_cases(letter: char) -> [char; 2] {
    let single = |mapped: &mut dyn Iterator<Item = char>| match (mapped.next(), mapped.next()) {
        (Some(other), None) if other.is_ascii() == letter.is_ascii() => other,
        _ => letter,
    };
    let upper = single(&mut letter.to_uppercase());
    [upper, single(&mut upper.to_lowercase())]
}

/// Everything outside `ranges`, which are in order.
fn complement(ranges: &[Range]) -> Vec<Range> {
    let starts = std::iter::once(0).chain(ranges.iter().map(|range| range.1 + 1));
    let ends = ranges.iter().map(|range| range.0).chain([LAST + 1]);
    starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| (start, end - 1)).collect()
}

/// As of Unicode 17.0.
#[rustfmt::skip]
const EXTENDED_PICTOGRAPHIC: &[Range] = &[
    (0xa9, 0xa9), (0xae, 0xae), (0x203c, 0x203c), (0x2049, 0x2049), (0x2122, 0x2122), (0x2139, 0x2139),
    (0x2194, 0x2199), (0x21a9, 0x21aa), (0x231a, 0x231b), (0x2328, 0x2328), (0x23cf, 0x23cf),
    (0x23e9, 0x23f3), (0x23f8, 0x23fa), (0x24c2, 0x24c2), (0x25aa, 0x25ab), (0x25b6, 0x25b6),
    (0x25c0, 0x25c0), (0x25fb, 0x25fe), (0x2600, 0x2604), (0x260e, 0x260e), (0x2611, 0x2611),
    (0x2614, 0x2615), (0x2618, 0x2618), (0x261d, 0x261d), (0x2620, 0x2620), (0x2622, 0x2623),
    (0x2626, 0x2626), (0x262a, 0x262a), (0x262e, 0x262f), (0x2638, 0x263a), (0x2640, 0x2640),
    (0x2642, 0x2642), (0x2648, 0x2653), (0x265f, 0x2660), (0x2663, 0x2663), (0x2665, 0x2666),
    (0x2668, 0x2668), (0x267b, 0x267b), (0x267e, 0x267f), (0x2692, 0x2697), (0x2699, 0x2699),
    (0x269b, 0x269c), (0x26a0, 0x26a1), (0x26a7, 0x26a7), (0x26aa, 0x26ab), (0x26b0, 0x26b1),
    (0x26bd, 0x26be), (0x26c4, 0x26c5), (0x26c8, 0x26c8), (0x26ce, 0x26cf), (0x26d1, 0x26d1),
    (0x26d3, 0x26d4), (0x26e9, 0x26ea), (0x26f0, 0x26f5), (0x26f7, 0x26fa), (0x26fd, 0x26fd),
    (0x2702, 0x2702), (0x2705, 0x2705), (0x2708, 0x270d), (0x270f, 0x270f), (0x2712, 0x2712),
    (0x2714, 0x2714), (0x2716, 0x2716), (0x271d, 0x271d), (0x2721, 0x2721), (0x2728, 0x2728),
    (0x2733, 0x2734), (0x2744, 0x2744), (0x2747, 0x2747), (0x274c, 0x274c), (0x274e, 0x274e),
    (0x2753, 0x2755), (0x2757, 0x2757), (0x2763, 0x2764), (0x2795, 0x2797), (0x27a1, 0x27a1),
    (0x27b0, 0x27b0), (0x27bf, 0x27bf), (0x2934, 0x2935), (0x2b05, 0x2b07), (0x2b1b, 0x2b1c),
    (0x2b50, 0x2b50), (0x2b55, 0x2b55), (0x3030, 0x3030), (0x303d, 0x303d), (0x3297, 0x3297),
    (0x3299, 0x3299), (0x1f004, 0x1f004), (0x1f02c, 0x1f02f), (0x1f094, 0x1f09f), (0x1f0af, 0x1f0b0),
    (0x1f0c0, 0x1f0c0), (0x1f0cf, 0x1f0d0), (0x1f0f6, 0x1f0ff), (0x1f170, 0x1f171), (0x1f17e, 0x1f17f),
    (0x1f18e, 0x1f18e), (0x1f191, 0x1f19a), (0x1f1ae, 0x1f1e5), (0x1f201, 0x1f20f), (0x1f21a, 0x1f21a),
    (0x1f22f, 0x1f22f), (0x1f232, 0x1f23a), (0x1f23c, 0x1f23f), (0x1f249, 0x1f25f), (0x1f266, 0x1f321),
    (0x1f324, 0x1f393), (0x1f396, 0x1f397), (0x1f399, 0x1f39b), (0x1f39e, 0x1f3f0), (0x1f3f3, 0x1f3f5),
    (0x1f3f7, 0x1f3fa), (0x1f400, 0x1f4fd), (0x1f4ff, 0x1f53d), (0x1f549, 0x1f54e), (0x1f550, 0x1f567),
    (0x1f56f, 0x1f570), (0x1f573, 0x1f57a), (0x1f587, 0x1f587), (0x1f58a, 0x1f58d), (0x1f590, 0x1f590),
    (0x1f595, 0x1f596), (0x1f5a4, 0x1f5a5), (0x1f5a8, 0x1f5a8), (0x1f5b1, 0x1f5b2), (0x1f5bc, 0x1f5bc),
    (0x1f5c2, 0x1f5c4), (0x1f5d1, 0x1f5d3), (0x1f5dc, 0x1f5de), (0x1f5e1, 0x1f5e1), (0x1f5e3, 0x1f5e3),
    (0x1f5e8, 0x1f5e8), (0x1f5ef, 0x1f5ef), (0x1f5f3, 0x1f5f3), (0x1f5fa, 0x1f64f), (0x1f680, 0x1f6c5),
    (0x1f6cb, 0x1f6d2), (0x1f6d5, 0x1f6e5), (0x1f6e9, 0x1f6e9), (0x1f6eb, 0x1f6f0), (0x1f6f3, 0x1f6ff),
    (0x1f7da, 0x1f7ff), (0x1f80c, 0x1f80f), (0x1f848, 0x1f84f), (0x1f85a, 0x1f85f), (0x1f888, 0x1f88f),
    (0x1f8ae, 0x1f8af), (0x1f8bc, 0x1f8bf), (0x1f8c2, 0x1f8cf), (0x1f8d9, 0x1f8ff), (0x1f90c, 0x1f93a),
    (0x1f93c, 0x1f945), (0x1f947, 0x1f9ff), (0x1fa58, 0x1fa5f), (0x1fa6e, 0x1faff), (0x1fc00, 0x1fffd),
];

/// As of Unicode 17.0.
#[rustfmt::skip]
const EMOJI_COMPONENT: &[Range] = &[
    (0x23, 0x23), (0x2a, 0x2a), (0x30, 0x39), (0x200d, 0x200d), (0x20e3, 0x20e3), (0xfe0f, 0xfe0f),
    (0x1f1e6, 0x1f1ff), (0x1f3fb, 0x1f3ff), (0x1f9b0, 0x1f9b3), (0xe0020, 0xe007f),
];
