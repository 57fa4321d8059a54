//! Lengths of time, counted in fixed buckets.

/// The buckets' upper ends, from a cache hit to the longest that a call may take by default.
const BOUNDS_MS: [u64; 14] =
    [10, 50, 100, 250, 500, 1000, 2000, 4000, 8000, 15_000, 30_000, 60_000, 180_000, 600_000];

#[derive(Clone, Default)]
pub(super) struct Histogram {
    counts: [u64; BOUNDS_MS.len()],
    pub count: u64,
    pub sum_ms: u64,
}

impl Histogram {
    pub fn observe(&mut self, ms: u64) {
        if let Some(count) = self.counts.get_mut(BOUNDS_MS.partition_point(|bound| *bound < ms)) {
            *count += 1;
        }
        self.count += 1;
        self.sum_ms = self.sum_ms.saturating_add(ms);
    }

    /// Each bound in milliseconds, and how many lengths were within it.
    pub fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        let totals = self.counts.into_iter().scan(0, |total, count| {
            *total += count;
            Some(*total)
        });
        BOUNDS_MS.into_iter().zip(totals)
    }
}
