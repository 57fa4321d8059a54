//! Most of a stream is one event over and over, with another piece of text each time. Comparing such an
//! event with the last one that was parsed proves as much as parsing it would, at a fraction of the cost.

use std::ops::Range;

// In WebAssembly, `==` and `starts_with` on slices compare byte by byte.
use memchr::arch::all::{is_equal, is_prefix};

use crate::json::{Document, Kind, Node, Text};
use crate::wire::shared::filled;

/// A place where events may differ. What fits it cannot change the structure around it.
enum Gap {
    Text,
    /// The inside of OpenAI's `obfuscation`, which hides the text's length.
    Padding,
    SequenceNumber,
    /// Anthropic pads before the last brace.
    Spaces,
}

#[derive(Default)]
pub struct Pattern {
    name: String,
    /// In order. There are none unless the last event that was parsed is a sample.
    gaps: Vec<(Range<usize>, Gap)>,
    literal: Document,
}

impl Pattern {
    pub fn forget(&mut self) {
        self.gaps.clear();
    }

    /// `text` is where the text lies in `sample`.
    pub fn learn(&mut self, name: &str, sample: Node, text: Range<usize>) {
        name.clone_into(&mut self.name);
        let mut end = 0;
        for (key, value) in sample.members() {
            let span = value.span();
            end = span.end;
            self.gaps.push(match value.kind() {
                _ if span.contains(&text.start) => (text.clone(), Gap::Text),
                Kind::String if key.is("obfuscation") => (span.start + 1..end - 1, Gap::Padding),
                Kind::Number if key.is("sequence_number") => (span, Gap::SequenceNumber),
                _ => continue,
            });
        }
        self.gaps.push((end..sample.span().end - 1, Gap::Spaces));
    }

    /// The text in `data`, if it has some and is the same as `sample` outside the gaps.
    pub fn text_in(&mut self, name: &str, data: &str, sample: &str) -> Option<Text> {
        if self.gaps.is_empty() || !is_equal(name.as_bytes(), self.name.as_bytes()) {
            return None;
        }
        let (bytes, sample) = (data.as_bytes(), sample.as_bytes());
        let (mut at, mut at_in_sample, mut text) = (0, 0, 0..0);
        for (span, gap) in &self.gaps {
            let fixed = sample.get(at_in_sample..span.start)?;
            if !is_prefix(bytes.get(at..)?, fixed) {
                return None;
            }
            let start = at + fixed.len();
            (at, at_in_sample) = (start + gap.length(bytes.get(start..)?)?, span.end);
            if let Gap::Text = gap {
                text = start..at;
            }
        }
        if !is_equal(bytes.get(at..)?, sample.get(at_in_sample..)?) {
            return None;
        }
        self.literal.reparse(data.get(text)?).ok()?;
        filled(self.literal.root())
    }
}

impl Gap {
    /// How much of the start of `bytes` fills this gap.
    fn length(&self, bytes: &[u8]) -> Option<usize> {
        let run = |fits: fn(&u8) -> bool| bytes.iter().take_while(|byte| fits(byte)).count();
        match self {
            Self::Text => {
                let mut at = 1;
                while *bytes.get(at)? != b'"' {
                    at += if bytes.get(at) == Some(&b'\\') { 2 } else { 1 };
                }
                Some(at + 1)
            }
            Self::Padding => Some(run(u8::is_ascii_alphanumeric)),
            Self::SequenceNumber => matches!(bytes, [b'1'..=b'9', ..]).then(|| run(u8::is_ascii_digit)),
            Self::Spaces => Some(run(|byte| *byte == b' ')),
        }
    }
}
