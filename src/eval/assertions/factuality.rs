//! `factuality`: how the output's facts stand to those of a reference answer.

use super::assertion::{Graded, Subject};
use super::judge::{Instructions, ask_grader, own_prompt};
use crate::eval::values::json_text;
use crate::json::Node;

const INSTRUCTIONS: Instructions = Instructions {
    task: "You compare the facts in a text with those in a reference answer to the same task. Wording, style and \
        order do not matter. Choose one category. A: the text gives only some of the reference's facts, and \
        contradicts none. B: it gives all of them and more, and contradicts none. C: it gives the same facts. \
        D: it contradicts the reference. E: they differ, but in nothing that bears on what is true.",
    form: r#"{"reason": "one or two sentences", "category": "A", "B", "C", "D" or "E"}"#,
    schema: r#"{"type":"object","properties":{"reason":{"type":"string"},"category":{"type":"string","enum":["A","B","C","D","E"]}},"required":["reason","category"],"additionalProperties":false}"#,
};
/// Each category's letter, its name under a case's `options.factuality`, and its score by default.
const CATEGORIES: [(&str, &str, f64); 5] = [
    ("A", "subset", 1.0),
    ("B", "superset", 1.0),
    ("C", "agree", 1.0),
    ("D", "disagree", 0.0),
    ("E", "differButFactual", 1.0),
];

pub async fn grade(it: &Subject<'_>) -> Graded {
    let (reference, task, output) = (it.filled()?, it.cell.prompt, &it.output.text);
    let vars =
        [("input", json_text(task)), ("ideal", json_text(&reference)), ("completion", json_text(output))];
    let usual = || INSTRUCTIONS.prompt(&[("task", task), ("reference", &reference), ("text", output)]);
    let read = |answer: &str, object: Option<Node>| {
        let letter = match object.and_then(|object| object.get("category").as_string()) {
            Some(letter) => letter.trim().to_ascii_uppercase(),
            // A prompt that was written for promptfoo may ask for an answer such as `(A)`.
            None => {
                answer.split(['(', ')']).map(str::trim).find(|part| part.len() == 1)?.to_ascii_uppercase()
            }
        };
        let category = CATEGORIES.into_iter().find(|(known, ..)| *known == letter)?;
        let reason = object.and_then(|object| object.get("reason").as_string());
        Some((category, reason.unwrap_or_else(|| answer.trim().into())))
    };
    let ((_, name, usual_score), reason) =
        ask_grader(it, &own_prompt(it, vars)?.unwrap_or_else(usual), read).await?;
    let options = it.cell.test.get("options").and_then(|options| options.document().ok());
    let score = options
        .and_then(|options| options.root().get("factuality").get(name).as_f64())
        .unwrap_or(usual_score);
    it.scored(score > 0.0, score, reason)
}
