//! A count over the last few minutes.

use std::collections::VecDeque;

pub const MINUTE_SECONDS: u64 = 60;
/// Nothing older is kept.
pub const WINDOW_SECONDS: u64 = 5 * MINUTE_SECONDS;

/// An amount for each second that had any, oldest first.
#[derive(Default)]
pub(super) struct Window(VecDeque<(u64, u64)>);

impl Window {
    pub fn add(&mut self, amount: u64, now_ms: u64) {
        let now = now_ms / 1000;
        match self.0.back_mut() {
            // Another thread may have read the clock later, and come here sooner.
            Some((second, sum)) if *second >= now => *sum = sum.saturating_add(amount),
            _ => self.0.push_back((now, amount)),
        }
        while self.0.front().is_some_and(|(second, _)| second + WINDOW_SECONDS <= now) {
            self.0.pop_front();
        }
    }

    /// Takes back an amount that was added at `added_at_ms`.
    pub fn take_back(&mut self, mut amount: u64, added_at_ms: u64) {
        let added_at = added_at_ms / 1000;
        if self.0.back().is_some_and(|(newest, _)| added_at + WINDOW_SECONDS <= *newest) {
            return;
        }
        for (_, sum) in self.0.iter_mut().skip_while(|(second, _)| *second < added_at) {
            let taken = amount.min(*sum);
            *sum -= taken;
            amount -= taken;
        }
    }

    pub fn has_any(&self, seconds: u64, now_ms: u64) -> bool {
        self.0.back().is_some_and(|(second, _)| second + seconds > now_ms / 1000)
    }

    pub fn sum(&self, seconds: u64, now_ms: u64) -> u64 {
        let recent = self.0.iter().rev().take_while(|(second, _)| second + seconds > now_ms / 1000);
        recent.fold(0, |total, (_, sum)| total.saturating_add(*sum))
    }
}
