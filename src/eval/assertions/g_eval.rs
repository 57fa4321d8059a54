//! `g-eval`: a grader first works out how to check a criterion, and then scores the output by those steps.

use super::assertion::{Graded, Subject};
use super::judge::{Instructions, ask_grader};
use crate::eval::values::text_of;
use crate::json::Node;

const DEFAULT_THRESHOLD: f64 = 0.7;
const BEST_SCORE: f64 = 10.0;
const INSTRUCTIONS: Instructions = Instructions {
    task: "You score a text that was written in answer to a task, by one criterion. First write three or four \
        steps by which that criterion can be checked. Then follow them, and score the text from 0, where it does \
        not meet the criterion at all, to 10, where it meets it fully.",
    form: r#"{"steps": ["each step"], "reason": "what the steps found", "score": a whole number from 0 to 10}"#,
    schema: r#"{"type":"object","properties":{"steps":{"type":"array","items":{"type":"string"}},"reason":{"type":"string"},"score":{"type":"integer"}},"required":["steps","reason","score"],"additionalProperties":false}"#,
};

/// With several criteria, the score is their mean.
pub async fn grade(it: &Subject<'_>) -> Graded {
    let criteria = it.one_or_many()?;
    let mut total = 0.0;
    let mut reasons = Vec::new();
    for criterion in &criteria {
        let prompt = INSTRUCTIONS.prompt(&[
            ("task", it.cell.prompt),
            ("text", &it.output.text),
            ("criterion", criterion),
        ]);
        let read = |_: &str, object: Option<Node>| {
            let score: f64 = text_of(object?.get("score")).trim().parse().ok()?;
            (0.0..=BEST_SCORE).contains(&score).then_some((score, object?.get("reason").as_string()))
        };
        let (score, reason) = ask_grader(it, &prompt, read).await?;
        total += score / BEST_SCORE;
        reasons.extend(reason);
    }
    it.reaches(DEFAULT_THRESHOLD, total / criteria.len() as f64, &reasons.join(" "))
}
