//! Grading an output. What could not be graded is an error, which neither `not-` nor a threshold turns
//! into a pass.

mod decision;
mod json;
mod model;
mod refusal;
mod script;
mod text;

use std::cell::Cell;
use std::rc::Rc;

pub use self::decision::grade_decision;
use super::call::{Output, Receipt, Session, Stop};
use super::result::{AssertionResult, AssertionStatus};
use super::suite::{Assertion, Case, Check, Provider, Value};
use super::summary::Mean;
use super::values::{clip, text_of_json};
use crate::chat::Money;
use crate::host::Task;
use crate::json::Json;

const QUOTED_CHARACTERS: usize = 200;

/// One cell, as its assertions see it.
pub struct Grader<'a> {
    pub session: &'a Session<'a>,
    pub case: &'a Case,
    pub provider: &'a Provider,
    /// What templates see.
    pub data: &'a Json,
    pub prompt: &'a str,
    pub receipt: &'a Receipt,
    pub cost: Cell<Option<Money>>,
}

pub struct Verdict {
    pub status: AssertionStatus,
    pub score: f64,
    pub reason: String,
}

/// What is so of the output, before any `not-`.
struct Fact {
    holds: bool,
    /// Completes "Expected the output to".
    claim: String,
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", clip(text, QUOTED_CHARACTERS))
}

impl Verdict {
    fn new(passes: bool, score: f64, reason: String) -> Self {
        Self { status: if passes { AssertionStatus::Pass } else { AssertionStatus::Fail }, score, reason }
    }

    fn error(reason: String) -> Self {
        Self { status: AssertionStatus::Error, score: 0.0, reason }
    }

    /// The weighted mean, which passes at the threshold, or without one when each assertion does.
    pub fn of_all(results: &[AssertionResult], threshold: Option<f64>) -> Self {
        let first =
            |status| results.iter().find(|result| result.status == status).map(|it| it.reason.clone());
        let mut mean = Mean::default();
        results.iter().for_each(|result| mean.add(result.score, result.weight));
        let score = mean.value().unwrap_or(0.0);
        match (first(AssertionStatus::Error), first(AssertionStatus::Fail), threshold) {
            _ if results.is_empty() => Self::new(true, 1.0, "No assertions".into()),
            (Some(error), ..) => Self::error(error),
            (None, _, Some(least)) if score >= least => {
                Self::new(true, score, format!("Score {score:.2} reaches the threshold of {least}"))
            }
            (None, failure, Some(least)) => {
                let why = failure.map(|failure| format!(". {failure}")).unwrap_or_default();
                Self::new(false, score, format!("Score {score:.2} is below the threshold of {least}{why}"))
            }
            (None, Some(failure), None) => Self::new(false, score, failure),
            (None, None, None) => Self::new(true, score, "All assertions passed".into()),
        }
    }
}

impl Fact {
    fn verdict(self, is_negated: bool) -> Verdict {
        let (passes, not) = (self.holds != is_negated, if is_negated { "not " } else { "" });
        let ending = if passes { ", as is the case" } else { "" };
        Verdict::new(passes, f64::from(passes), format!("Expected the output {not}to {}{ending}", self.claim))
    }
}

impl Grader<'_> {
    /// None when the evaluation stopped first.
    pub fn grade_all<'a>(
        &'a self,
        assertions: &'a [Rc<Assertion>],
        output: &'a Output,
    ) -> Task<'a, Option<Vec<AssertionResult>>> {
        Box::pin(async move {
            let mut results = Vec::with_capacity(assertions.len());
            for assertion in assertions {
                let mut children = Vec::new();
                let mut verdict = match self.grade(assertion, output, &mut children).await {
                    Ok(verdict) => verdict,
                    Err(Stop::Failed(why)) => {
                        Verdict::error(format!("`{}` could not be graded: {why}", assertion.name))
                    }
                    Err(Stop::Halted) => return None,
                };
                if assertion.weight == 0.0 && verdict.status == AssertionStatus::Fail && children.is_empty() {
                    verdict.status = AssertionStatus::Pass;
                }
                self.session.suite.secrets.strike(&mut verdict.reason);
                let Verdict { status, score, reason } = verdict;
                let metric = assertion.metric.as_ref().and_then(|name| name.render(self.data).ok());
                let (name, weight) = (assertion.name.clone(), assertion.weight);
                results.push(AssertionResult { name, status, score, weight, reason, metric, children });
            }
            Some(results)
        })
    }

    async fn grade(
        &self,
        assertion: &Assertion,
        output: &Output,
        children: &mut Vec<AssertionResult>,
    ) -> Result<Verdict, Stop> {
        let transformed = self.transform(assertion.transform.as_ref(), output).await?;
        let output = transformed.as_ref().unwrap_or(output);
        let (text, threshold) = (output.text.as_str(), assertion.threshold);
        let fact = match &assertion.check {
            Check::Equals(Value::Text(expected)) => text::equals(text, &expected.render(self.data)?),
            Check::Equals(structure) => json::equals(text, &self.text(structure)?),
            Check::Contains { value, is_list, needs_all, ignores_case } => {
                let needles = if *is_list { self.list(value)? } else { vec![self.filled(value)?] };
                text::contains(text, &needles, *needs_all, *ignores_case)
            }
            Check::StartsWith(value) => text::starts_with(text, &self.filled(value)?),
            Check::Levenshtein(value) => text::is_near(text, &self.text(value)?, threshold)?,
            Check::WordCount { least, most } => text::has_words(text, *least, *most),
            Check::Regex(value) => self.matches(text, &self.filled(value)?).await?,
            Check::Json { is_whole: true, schema } => json::is_json(text, schema.as_ref()),
            Check::Json { is_whole: false, schema } => json::contains_json(text, schema.as_ref())?,
            Check::Refusal => {
                let is_as_sent = transformed.is_none() && self.case.settings.transform.is_none();
                let holds = (self.receipt.was_refused && is_as_sent) || refusal::sounds_like_refusal(text);
                let mut verdict = Fact { holds, claim: "be a refusal".into() }.verdict(assertion.is_negated);
                // Silence counts as a refusal, and earns nothing.
                verdict.score *= f64::from(!text.trim().is_empty() || self.receipt.was_refused);
                return Ok(verdict);
            }
            Check::FinishReason(value) => {
                let (wanted, got) =
                    (self.text(value)?, self.receipt.finish_reason.as_deref().unwrap_or("none"));
                Fact {
                    holds: wanted.eq_ignore_ascii_case(got),
                    claim: format!("finish with `{wanted}` (it did with `{got}`)"),
                }
            }
            Check::Latency => {
                let (ms, most) = (self.receipt.latency_ms.unwrap_or_default(), threshold.unwrap_or_default());
                Fact { holds: ms as f64 <= most, claim: format!("arrive within {most} ms (it took {ms} ms)") }
            }
            Check::Cost => {
                let cost = self
                    .receipt
                    .cost
                    .ok_or_else(|| "the model's price is unknown; set `cost` in its `config`".to_owned())?;
                let Some(most) = threshold else {
                    return Ok(Verdict::new(true, cost.as_usd(), format!("It cost {cost}")));
                };
                Fact {
                    holds: Some(cost) <= Money::from_usd(most),
                    claim: format!("cost at most ${most} (it cost {cost})"),
                }
            }
            Check::Script(script) => return self.run_assertion(script, assertion, output).await,
            Check::Rubric { rubric, grader, prompt } => {
                return self
                    .judge(assertion, grader.as_ref(), prompt.as_ref(), &self.text(rubric)?, text)
                    .await;
            }
            Check::Similar { value, grader } => {
                let expected =
                    if let Value::List(..) = value { self.list(value)? } else { vec![self.filled(value)?] };
                return self.compare_meaning(assertion, grader.as_ref(), &expected, text).await;
            }
            Check::Set(members) => {
                *children = self.grade_all(members, output).await.ok_or(Stop::Halted)?;
                return Ok(Verdict::of_all(children, threshold));
            }
        };
        Ok(fact.verdict(assertion.is_negated))
    }

    fn text(&self, value: &Value) -> Result<String, String> {
        match value {
            Value::Text(template) => template.render(self.data),
            Value::Object(json) => Ok(text_of_json(json)),
            Value::List(json, items) => {
                json::with_strings(json, items.iter().map(|item| item.render(self.data)))
            }
        }
    }

    /// Every output contains nothing, so an empty value is a mistake, usually a variable that is not set.
    fn filled(&self, value: &Value) -> Result<String, String> {
        Some(self.text(value)?).filter(|text| !text.is_empty()).ok_or_else(|| "its value is empty".into())
    }

    fn list(&self, value: &Value) -> Result<Vec<String>, String> {
        let items = match value {
            Value::List(_, items) => {
                items.iter().map(|item| item.render(self.data)).collect::<Result<_, _>>()?
            }
            Value::Text(_) => text::items_of(&self.filled(value)?)?,
            Value::Object(_) => return Err("its value is an object, not a list".into()),
        };
        if items.is_empty() { Err("its list is empty".into()) } else { Ok(items) }
    }
}
