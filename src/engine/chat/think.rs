//! Turns a think block at the start of a reply's text into reasoning, whole or as it streams.

use crate::chat::{Content, Delta, Part};
use crate::json::{Text, TextBuilder};
use crate::output::{Piece, ThinkSplitter};

#[derive(Default)]
pub(super) struct ThinkBlock(ThinkSplitter);

impl ThinkBlock {
    /// Whether the rest of the text is the answer's, and need not be split.
    pub fn is_past(&self) -> bool {
        self.0.is_in_answer()
    }

    /// Whether the text began with a block, even an empty one.
    pub fn was_found(&self) -> bool {
        self.0.found_block()
    }

    /// Gives `Reasoning` and `Text` deltas.
    pub fn split(&mut self, text: &Text) -> Vec<Delta> {
        let decoded = text.decode();
        let mut deltas = Vec::new();
        self.0.push(&decoded, &mut |piece| {
            deltas.push(match piece {
                // Text that is unchanged keeps sharing the reply's buffer.
                Piece::Answer(answer) if std::ptr::eq(answer, &*decoded) => Delta::Text(text.clone()),
                piece => delta_of(piece),
            });
        });
        deltas
    }

    /// The text has ended. Gives what was held back in case it was a tag.
    pub fn finish(&mut self) -> Vec<Delta> {
        let mut deltas = Vec::new();
        self.0.finish(&mut |piece| deltas.push(delta_of(piece)));
        deltas
    }

    /// Splits a whole reply.
    pub fn split_parts(&mut self, parts: Vec<Part>) -> Vec<Part> {
        let last_text = parts.iter().rposition(|part| part.as_text().is_some());
        let mut split = Vec::with_capacity(parts.len());
        for (index, part) in parts.into_iter().enumerate() {
            let text = match part.as_text() {
                Some(text) if !self.is_past() => text,
                _ => {
                    split.push(part);
                    continue;
                }
            };
            let mut deltas = self.split(text);
            if Some(index) == last_text {
                deltas.extend(self.finish());
            }
            if matches!(deltas.as_slice(), [Delta::Text(answer)] if answer == text) {
                split.push(part);
                continue;
            }
            let (mut reasoning, mut answer) = (TextBuilder::default(), TextBuilder::default());
            for delta in &deltas {
                match delta {
                    Delta::Reasoning(text) => reasoning.push(text),
                    Delta::Text(text) => answer.push(text),
                    _ => {}
                }
            }
            if !reasoning.is_empty() {
                split.push(Content::Reasoning { text: reasoning.finish() }.into());
            }
            // A signature stays with the text that it signed.
            if !answer.is_empty() || part.signature.is_some() || text.is_empty() {
                split.push(Part { content: Content::Text { text: answer.finish() }, ..part });
            }
        }
        split
    }
}

fn delta_of(piece: Piece) -> Delta {
    match piece {
        Piece::Reasoning(text) => Delta::Reasoning(text.into()),
        Piece::Answer(text) => Delta::Text(text.into()),
    }
}
