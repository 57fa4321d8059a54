//! How much output a running call has made. Providers report that only at the end, and models think
//! unseen, so it is judged from the text that has arrived and from the time in which none has.

use crate::chat::{Delta, estimate_tokens};
use crate::json::Text;

/// How fast a model is taken to write while its output cannot be seen.
const HIDDEN_TOKENS_A_SECOND: u64 = 100;
/// A pause this long is put down to the network and to reading the prompt.
const FREE_PAUSE_MS: u64 = 5000;

/// The text of one kind that a stream has carried so far.
#[derive(Clone, Copy, Debug, Default)]
struct TextCount {
    pieces: u64,
    bytes: usize,
}

impl TextCount {
    fn add(&mut self, text: &Text) {
        if !text.is_empty() {
            self.pieces += 1;
            // Outside ASCII a character takes more bytes, and more tokens in about the same measure.
            self.bytes += if text.escaped().is_ascii() { text.characters() } else { text.escaped().len() };
        }
    }

    /// A provider sends at least one token in each piece.
    fn tokens(self) -> u64 {
        estimate_tokens(self.bytes).max(self.pieces)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SeenOutput {
    /// Text and tool arguments.
    answer: TextCount,
    /// Often only a summary of the thinking that is billed.
    reasoning: TextCount,
    /// The model has stopped, though the reply's last events may still be on their way.
    has_finished: bool,
}

impl SeenOutput {
    pub fn add(&mut self, delta: &Delta) {
        match delta {
            Delta::Text(text) | Delta::ToolArguments { text, .. } => self.answer.add(text),
            Delta::Reasoning(text) => self.reasoning.add(text),
            Delta::Finish(_) => self.has_finished = true,
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OutputMeter {
    seen: SeenOutput,
    seen_at: u64,
    /// When the answer last grew, or the call began, and how much reasoning had been seen by then.
    paused_at: u64,
    reasoning_before_pause: u64,
    /// The thinking of the pauses that have ended.
    earlier_thinking: u64,
}

impl OutputMeter {
    pub fn new(now_ms: u64) -> Self {
        let seen = SeenOutput::default();
        Self { seen, seen_at: now_ms, paused_at: now_ms, reasoning_before_pause: 0, earlier_thinking: 0 }
    }

    /// Part of the reply has arrived, if only a keep-alive. `seen` counts all of the reply so far.
    pub fn observe(&mut self, seen: SeenOutput, now_ms: u64) {
        let has_answered = seen.answer.pieces > self.seen.answer.pieces;
        self.seen = seen;
        self.seen_at = now_ms;
        if has_answered {
            self.earlier_thinking += self.thinking(now_ms);
            self.paused_at = now_ms;
            self.reasoning_before_pause = seen.reasoning.tokens();
        }
    }

    /// The output so far, if the model is still at work.
    pub fn tokens(&self, now_ms: u64) -> u64 {
        self.seen.answer.tokens() + self.earlier_thinking + self.thinking(now_ms)
    }

    pub fn has_finished(&self) -> bool {
        self.seen.has_finished
    }

    /// The thinking that was not shown, up to the provider's last sign of life. After that it may have hung.
    pub fn hidden_thinking(&self) -> u64 {
        (self.earlier_thinking + self.thinking(self.seen_at)).saturating_sub(self.seen.reasoning.tokens())
    }

    /// The thinking of the present pause: what was shown of it, or what the time allows if that is more.
    fn thinking(&self, now_ms: u64) -> u64 {
        let shown = self.seen.reasoning.tokens().saturating_sub(self.reasoning_before_pause);
        let hidden_ms = now_ms.saturating_sub(self.paused_at + FREE_PAUSE_MS);
        shown.max(hidden_ms.saturating_mul(HIDDEN_TOKENS_A_SECOND) / 1000)
    }
}
