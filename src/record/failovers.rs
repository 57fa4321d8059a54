//! What counts as a failover, for the stats and the metrics alike.

use super::summary::Summary;
use crate::chat::ErrorClass;
use crate::govern::Attempt;
use crate::select::{Availability, CandidateReport};

impl Summary {
    /// The model and vendor of each offering that failed, or was skipped because of earlier runs' failures,
    /// and in whose place another was called.
    pub fn failovers(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.attempts.iter().zip(self.attempts.iter().skip(1));
        let failed = pairs.filter(|(attempt, next)| {
            // A call that began earlier, such as the one that a failed hedge was for, took nobody's place.
            has_failed(attempt)
                && next.started_at >= attempt.started_at
                && (next.model != attempt.model || next.vendor != attempt.vendor)
        });
        let skipped = self.skipped_for_failing().map(|skipped| (&*skipped.model, &*skipped.vendor));
        failed.map(|(attempt, _)| (&*attempt.model, &*attempt.vendor)).chain(skipped)
    }

    fn skipped_for_failing(&self) -> impl Iterator<Item = &CandidateReport> {
        let was_called = |candidate: &CandidateReport| {
            self.attempts
                .iter()
                .any(|attempt| attempt.model == candidate.model && attempt.vendor == candidate.vendor)
        };
        let candidates = self.selection.as_ref().map_or(&[][..], |selection| &selection.candidates);
        let last_called = candidates.iter().rposition(was_called).unwrap_or(0);
        candidates.iter().take(last_called).filter(move |candidate| {
            matches!(candidate.availability, Availability::CircuitOpen | Availability::RateLimited)
                && !was_called(candidate)
        })
    }
}

fn has_failed(attempt: &Attempt) -> bool {
    let class = attempt.error.as_ref().map(|error| error.class);
    class.is_some_and(|class| !matches!(class, ErrorClass::Cancelled | ErrorClass::BudgetExceeded))
}
