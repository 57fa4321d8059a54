//! What an assertion decides.

use crate::eval::result::{AssertionResult, AssertionStatus};
use crate::eval::summary::Mean;
use crate::eval::values::clip;

pub const QUOTED_CHARACTERS: usize = 200;

#[derive(Clone, Default)]
pub struct Grade {
    pub status: AssertionStatus,
    pub score: f64,
    pub reason: String,
    /// The source of a script.
    pub code: Option<String>,
    pub children: Vec<AssertionResult>,
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", clip(text, QUOTED_CHARACTERS))
}

impl Grade {
    pub fn new(passes: bool, score: f64, reason: String) -> Self {
        let status = if passes { AssertionStatus::Pass } else { AssertionStatus::Fail };
        Self { status, score, reason, ..Self::default() }
    }

    pub fn error(reason: String) -> Self {
        Self { status: AssertionStatus::Error, reason, ..Self::default() }
    }

    /// The weighted mean, which passes at the threshold, or without one when each assertion does.
    pub fn of_all(results: &[AssertionResult], threshold: Option<f64>) -> Self {
        let first =
            |status| results.iter().find(|result| result.status == status).map(|it| it.reason.clone());
        let mut mean = Mean::default();
        for result in results {
            mean.add(result.score, result.weight);
        }
        let score = mean.value().unwrap_or(0.0);
        match (first(AssertionStatus::Error), first(AssertionStatus::Fail), threshold) {
            _ if results.is_empty() => Self::new(true, 1.0, "No assertions".into()),
            (Some(error), ..) => Self::error(error),
            (None, _, Some(least)) if score >= least => {
                Self::new(true, score, format!("Score {score:.2} reaches the threshold of {least}"))
            }
            (None, failure, Some(least)) => {
                let why = failure.map_or_else(String::new, |failure| format!(". {failure}"));
                Self::new(false, score, format!("Score {score:.2} is below the threshold of {least}{why}"))
            }
            (None, Some(failure), None) => Self::new(false, score, failure),
            (None, None, None) => Self::new(true, score, "All assertions passed".into()),
        }
    }

    pub fn into_result(self, name: &str, weight: f64, metric: Option<String>) -> AssertionResult {
        let Self { status, score, reason, code, children } = self;
        AssertionResult { name: name.into(), status, score, weight, reason, metric, code, children }
    }

    /// A score that a script named. It counts in its metric, and not in the cell's verdict.
    pub fn named_score(metric: String, score: f64) -> AssertionResult {
        Self::new(true, score, format!("{metric} is {score}")).into_result("score", 0.0, Some(metric))
    }
}
