//! One allowance for all the time and memory of a rendering, its children and includes too.

use std::cell::Cell;

use super::fault::Outcome;
use crate::host::Cancellation;
use crate::limits;
use crate::regex::{Match, OverBudget, Regex};

/// The allowance is kept in bytes built. A step is worth this many.
const STEP: u64 = 16;
/// Reading is this many times cheaper than building.
const READS_PER_BYTE: u64 = 4;

pub struct Meter {
    left: Cell<u64>,
    cancellation: Cancellation,
}

impl Meter {
    pub fn new(cancellation: Cancellation) -> Self {
        Self { left: Cell::new(limits::TEMPLATE_STEPS * STEP), cancellation }
    }

    /// Whether all further work would fail.
    pub fn has_stopped(&self) -> bool {
        self.left.get() == 0 || self.cancellation.is_cancelled()
    }

    pub fn steps(&self, count: usize) -> Outcome<()> {
        self.spend((count as u64).saturating_mul(STEP))
    }

    pub fn read(&self, bytes: usize) -> Outcome<()> {
        self.spend(bytes as u64 / READS_PER_BYTE)
    }

    /// Pays for room for `count` values.
    pub fn slots(&self, count: usize) -> Outcome<()> {
        self.steps(count.saturating_mul(3))
    }

    /// Adds to `out`, once there is room.
    pub fn append(&self, out: &mut String, text: &str) -> Outcome<()> {
        self.build(out.len(), text.len())?;
        out.push_str(text);
        Ok(())
    }

    pub fn repeat(&self, text: &str, times: usize) -> Outcome<String> {
        self.build(0, text.len().saturating_mul(times))?;
        Ok(text.repeat(if text.is_empty() { 0 } else { times }))
    }

    /// Pays for a copy of `text`.
    pub fn copy(&self, text: &str) -> Outcome<()> {
        self.build(0, text.len())?;
        self.steps(1)
    }

    /// The first match at or after byte `from`. A step of the search costs what a byte built does.
    pub fn find(&self, regex: &Regex, text: &str, from: usize) -> Outcome<Option<Match>> {
        self.steps(1)?;
        let mut left = self.left.get();
        let found = regex.find(text, from, &mut left);
        self.left.set(left);
        found.map_err(|OverBudget| Self::exhausted().into())
    }

    fn build(&self, held: usize, more: usize) -> Outcome<()> {
        if held.saturating_add(more) > limits::TEMPLATE_OUTPUT_BYTES {
            self.left.set(0);
            return Err(format!("the text would be over {} MB", limits::TEMPLATE_OUTPUT_BYTES >> 20).into());
        }
        self.spend(more as u64)
    }

    fn spend(&self, cost: u64) -> Outcome<()> {
        self.left.set(self.left.get().saturating_sub(cost));
        if self.has_stopped() { Err(Self::exhausted().into()) } else { Ok(()) }
    }

    #[cold]
    fn exhausted() -> String {
        format!("rendering takes over {} steps; loop over less, or build less text", limits::TEMPLATE_STEPS)
    }
}
