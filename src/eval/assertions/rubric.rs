//! `llm-rubric` and `model-graded-closedqa`: a model says whether the output meets a criterion.

use super::assertion::{Graded, Subject};
use super::judge::{Instructions, ask_grader, own_prompt};
use crate::eval::values::{json_text, text_of};
use crate::json::Node;

const SCHEMA: &str = r#"{"type":"object","properties":{"reason":{"type":"string"},"pass":{"type":"boolean"},"score":{"type":"number"}},"required":["reason","pass","score"],"additionalProperties":false}"#;
const RUBRIC: Instructions = Instructions {
    task: "You check whether a piece of text meets a rubric.",
    form: r#"{"reason": "one or two sentences", "pass": true or false, "score": a number from 0 to 1}"#,
    schema: SCHEMA,
};
const CLOSED_QA: Instructions = Instructions {
    task: "You are given a task, the text that was written in answer to it, and a criterion. Decide whether the text \
        meets the criterion, and judge nothing else about it.",
    ..RUBRIC
};

pub async fn rubric(it: &Subject<'_>) -> Graded {
    let (rubric, output) = (it.text()?, &it.output.text);
    let prompt = match own_prompt(it, [("output", json_text(output)), ("rubric", json_text(&rubric))])? {
        Some(prompt) => prompt,
        None => RUBRIC.prompt(&[("text", output), ("rubric", &it.filled()?)]),
    };
    let (holds, score, reason) =
        ask_grader(it, &prompt, |_, object| read_grade(object?, it.assertion.threshold)).await?;
    it.scored(holds, score, reason)
}

pub async fn closed_qa(it: &Subject<'_>) -> Graded {
    let (criterion, task, output) = (it.filled()?, it.cell.prompt, &it.output.text);
    let vars =
        [("input", json_text(task)), ("criteria", json_text(&criterion)), ("completion", json_text(output))];
    let usual = || CLOSED_QA.prompt(&[("task", task), ("text", output), ("criterion", &criterion)]);
    let read = |answer: &str, object: Option<Node>| {
        // A prompt that was written for promptfoo asks for a last line of Y or N.
        match answer.split_whitespace().next_back() {
            Some(letter @ ("Y" | "N")) => Some((letter == "Y", answer.trim().to_owned())),
            _ => read_grade(object?, None).map(|(holds, _, reason)| (holds, reason)),
        }
    };
    let (holds, reason) = ask_grader(it, &own_prompt(it, vars)?.unwrap_or_else(usual), read).await?;
    it.scored(holds, f64::from(holds), reason)
}

/// Whether it passes, its score and the reason. None when the grader gave neither `pass` nor `score`.
fn read_grade(grade: Node, threshold: Option<f64>) -> Option<(bool, f64, String)> {
    let score = text_of(grade.get("score")).trim().parse().ok().filter(|score: &f64| score.is_finite());
    let said = grade.get("pass").if_set().map(|pass| text_of(pass).to_ascii_lowercase());
    let says_yes = match said.as_deref() {
        Some("true" | "yes" | "y" | "pass") => Some(true),
        Some("false" | "no" | "n" | "fail") => Some(false),
        Some(_) => return None,
        None => None,
    };
    let score = score.or(says_yes.map(f64::from))?;
    let holds = says_yes.unwrap_or(threshold.is_some() || score > 0.0)
        && threshold.is_none_or(|least| score >= least);
    let reason = grade.get("reason").as_string().unwrap_or_else(|| format!("The grader gave {score}"));
    Some((holds, score, reason))
}
