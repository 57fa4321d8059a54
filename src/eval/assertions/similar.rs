//! Assertions on embeddings: `similar` and `answer-relevance`.

use super::assertion::{Graded, Subject};
use super::grade::Grade;
use super::judge::{Instructions, ask_grader, similarities};
use crate::eval::values::text_of_json;
use crate::json::Node;

const DEFAULT_SIMILARITY: f64 = 0.75;
/// Rounding can leave equal vectors a hair apart.
const MARGIN: f64 = 1e-12;
const QUESTIONS: Instructions = Instructions {
    task: "A text was written in answer to a question that you are not shown. Write three questions that it could \
        be the direct answer to, in the text's own language.",
    form: r#"{"questions": ["the first", "the second", "the third"]}"#,
    schema: r#"{"type":"object","properties":{"questions":{"type":"array","items":{"type":"string"}}},"required":["questions"],"additionalProperties":false}"#,
};

/// The output must be near one of the expected texts, or under `not-` near none.
pub async fn similar(it: &Subject<'_>) -> Graded {
    let expected = it.one_or_many()?;
    let texts: Vec<_> = [&it.output.text].into_iter().chain(&expected).map(String::as_str).collect();
    let similarities = similarities(it, &texts).await?;
    let (least, is_negated) = (it.assertion.threshold.unwrap_or(DEFAULT_SIMILARITY), it.assertion.is_negated);
    let is_near = |similarity: &f64| {
        if is_negated { *similarity > least + MARGIN } else { *similarity >= least - MARGIN }
    };
    let first_near = similarities.iter().copied().find(is_near);
    let similarity = first_near.unwrap_or_else(|| similarities.iter().copied().fold(-1.0, f64::max));
    let score = if is_negated { 1.0 - similarity } else { similarity };
    let reason = format!("Similarity is {similarity:.2}, against a threshold of {least}");
    Ok(Grade::new(first_near.is_some() != is_negated, score, reason))
}

/// An answer is relevant as far as the questions that it suggests are like the one that was asked.
pub async fn answer_relevance(it: &Subject<'_>) -> Graded {
    let asked = it.cell.vars.get("query").map_or_else(|| it.cell.prompt.into(), text_of_json);
    let read = |_: &str, object: Option<Node>| {
        let questions: Vec<_> = object?.get("questions").items().filter_map(Node::as_string).collect();
        (!questions.is_empty()).then_some(questions)
    };
    let questions = ask_grader(it, &QUESTIONS.prompt(&[("text", &it.output.text)]), read).await?;
    let texts: Vec<_> = [&asked].into_iter().chain(&questions).map(String::as_str).collect();
    let similarities = similarities(it, &texts).await?;
    let mean = similarities.iter().sum::<f64>() / similarities.len() as f64;
    it.reaches(0.0, mean, &format!("The output reads as an answer to: {}", questions.join(" ")))
}
