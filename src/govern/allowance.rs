//! How much output a call has reserved, and how much more it asks for.
//!
//! A call is admitted with a first stretch of output, which covers most calls whole. A longer one asks for
//! the next stretch well before it needs it, so that it never waits for the ledger.

const STRETCH_TOKENS: u64 = 4096;
/// A budget that cannot cover a stretch is asked for a quarter of it, and so on down to this.
const LEAST_STRETCH_TOKENS: u64 = 256;
/// The next stretch is asked for when no more than this is left.
const LOW_WATER_TOKENS: u64 = STRETCH_TOKENS / 2;

/// Counts tokens of output, for each choice.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    granted: u64,
    /// The provider stops here by itself.
    limit: u64,
}

impl Allowance {
    pub fn new(limit: Option<u64>) -> Self {
        Self { granted: 0, limit: limit.unwrap_or(u64::MAX) }
    }

    pub fn granted(&self) -> u64 {
        self.granted
    }

    pub fn grant(&mut self, tokens: u64) {
        self.granted += tokens;
    }

    pub fn can_grow(&self) -> bool {
        self.granted < self.limit
    }

    pub fn is_low(&self, used: u64) -> bool {
        self.can_grow() && used.saturating_add(LOW_WATER_TOKENS) >= self.granted
    }

    pub fn is_used_up(&self, used: u64) -> bool {
        self.can_grow() && used >= self.granted
    }

    /// What to ask for next, once `used` tokens are made. Stretches lengthen, so that there are few.
    pub fn next_stretch(&self, used: u64) -> u64 {
        let overdraft = used.saturating_sub(self.granted);
        let stretch = STRETCH_TOKENS.max(self.granted / 2);
        overdraft.saturating_add(stretch).min(self.limit.saturating_sub(self.granted))
    }

    /// What to ask for in place of a stretch that was refused.
    pub fn shorter(refused: u64) -> Option<u64> {
        (refused > LEAST_STRETCH_TOKENS).then(|| LEAST_STRETCH_TOKENS.max(refused / 4))
    }
}
