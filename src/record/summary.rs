//! How a run went: the part that its result and its record share. It holds no message text.

use std::rc::Rc;

use serde::Serialize;

use crate::chat::{Error, ErrorClass, Money, StopReason, Usage};
use crate::govern::{Attempt, EffortGrant};
use crate::output::{Repair, Violation};
use crate::select::SelectionReport;

const WITHHELD: &str = "withheld, as it may quote the conversation; set `records.content` to keep it";

words! {
    #[derive(Default)]
    #[cfg_attr(feature = "declarations", ts(rename = "RunStatus"))]
    pub enum Status {
        #[default]
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

words! {
    pub enum CacheStatus { Hit = "hit", Miss = "miss" }
}

/// One check of the model's output.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct ValidationAttempt {
    /// From 1.
    pub number: u32,
    pub valid: bool,
    pub errors: Vec<Violation>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "RunSummary"))]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub id: String,
    pub status: Status,
    pub error: Option<Error>,
    /// The catalog's names for the model and vendor that answered, or were last asked.
    pub model: Option<String>,
    pub vendor: Option<String>,
    /// The provider's own name for the model that answered.
    pub reported_model: Option<String>,
    pub stop_reason: Option<StopReason>,
    /// Part of an answer was delivered, and then the stream failed.
    pub incomplete: bool,
    /// The last response was a refusal.
    pub refused: bool,
    pub served_by_fallback: bool,
    pub refusal_categories: Vec<String>,
    /// Present where the gateway's response cache applies. A hit has no attempts, and costs nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "declarations", ts(optional))]
    pub cache: Option<CacheStatus>,
    /// For a hit, the run whose answer was served again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "declarations", ts(optional))]
    pub cached_from: Option<String>,
    /// Every billed attempt, failures and child runs included. Null when there was none.
    pub usage: Option<Usage>,
    /// Uncached input plus output, of `usage`.
    pub tokens_used: Option<u64>,
    /// This run's own attempts. Null when none of them has a price.
    pub cost_usd: Option<Money>,
    /// With parallel arms, the judge and repairs. Null when nothing has a price.
    pub total_cost_usd: Option<Money>,
    /// Some attempt has no price, so the total is too low.
    pub cost_incomplete: bool,
    pub duration_ms: u64,
    /// This run's own; a child run's are in its record.
    pub attempts: Vec<Attempt>,
    pub selection: Option<SelectionReport>,
    pub effort: Option<EffortGrant>,
    pub validation_attempts: Vec<ValidationAttempt>,
    pub repairs: Vec<Repair>,
    /// What was asked for and could not be sent to this model, by name.
    pub dropped: Vec<String>,
    pub warnings: Vec<String>,
}

impl Summary {
    /// What these attempts used and cost.
    pub fn total_of(attempts: &[Attempt]) -> (Option<Usage>, Option<Money>) {
        let total = Total::of(attempts);
        (total.usage, total.cost())
    }

    /// Totals the attempts, and adds `children`, whose own totals are final.
    pub fn roll_up<'a>(&mut self, children: impl Iterator<Item = &'a Self>) {
        let mut total = Total::of(&self.attempts);
        self.cost_usd = total.cost();
        for child in children {
            total.add(child.usage, child.total_cost_usd, child.cost_incomplete);
            for category in &child.refusal_categories {
                if !self.refusal_categories.contains(category) {
                    self.refusal_categories.push(category.clone());
                }
            }
        }
        self.tokens_used = total.usage.as_ref().map(Usage::tokens_used);
        self.usage = total.usage;
        self.total_cost_usd = total.cost();
        self.cost_incomplete = total.incomplete;
    }

    /// Without the messages that may quote the conversation: providers echo what they reject, and a
    /// violation shows what was found. The error of a run that `has_children` may list theirs.
    pub fn without_quotes(summary: &Rc<Self>, has_children: bool) -> Rc<Self> {
        let mut summary = summary.clone();
        let has_errors = summary.error.is_some()
            || summary.attempts.iter().any(|attempt| attempt.error.is_some())
            || summary.validation_attempts.iter().any(|attempt| !attempt.valid);
        if has_errors {
            let Self { error, attempts, validation_attempts, .. } = Rc::make_mut(&mut summary);
            match error {
                Some(error) if has_children => error.message = WITHHELD.into(),
                Some(error) if !attempts.is_empty() => withhold(error),
                _ => {}
            }
            if let Some(error) = error {
                error.body = None;
            }
            for error in attempts.iter_mut().filter_map(|attempt| attempt.error.as_mut()) {
                withhold(error);
            }
            for violation in validation_attempts.iter_mut().flat_map(|attempt| &mut attempt.errors) {
                violation.message = WITHHELD.into();
            }
        }
        summary
    }

    /// One line on validation, and its most frequent error.
    pub fn describe_validation(&self) -> (Option<String>, Option<String>) {
        let Some(last) = self.validation_attempts.last() else { return (None, None) };
        let verdict = if last.valid { "valid" } else { "still invalid" };
        let errors = self.validation_attempts.iter().flat_map(|attempt| &attempt.errors);
        let mut counts = indexmap::IndexMap::<String, u64>::new();
        for error in errors {
            *counts.entry(error.to_string()).or_default() += 1;
        }
        let commonest = counts.into_iter().rev().max_by_key(|(_, count)| *count).map(|(error, _)| error);
        (Some(format!("{verdict} on check {}", last.number)), commonest)
    }
}

/// Takes out a message of a class that may quote the conversation.
pub fn withhold(error: &mut Error) {
    use ErrorClass::*;
    error.body = None;
    if matches!(
        error.class,
        InvalidRequest | VendorValidation | ContextLength | InvalidOutput | Server | Unknown
    ) {
        error.message = WITHHELD.into();
    }
}

#[derive(Default)]
struct Total {
    usage: Option<Usage>,
    cost: Money,
    any_priced: bool,
    incomplete: bool,
}

impl Total {
    fn of(attempts: &[Attempt]) -> Self {
        let mut total = Self::default();
        for attempt in attempts {
            total.add(attempt.usage, attempt.cost_usd, attempt.cost_usd.is_none());
        }
        total
    }

    fn add(&mut self, usage: Option<Usage>, cost: Option<Money>, incomplete: bool) {
        if let Some(usage) = usage {
            *self.usage.get_or_insert_default() += usage;
        }
        self.cost += cost.unwrap_or_default();
        // An attempt that did no work costs 0, which must not make an unknown total look like 0.
        self.any_priced |= cost.is_some_and(|cost| usage.is_some() || cost > Money::ZERO);
        self.incomplete |= incomplete;
    }

    fn cost(&self) -> Option<Money> {
        (self.any_priced || !self.incomplete).then_some(self.cost)
    }
}
