//! Scoring a decision's probabilities against the expected answers.

use super::grade::Grade;
use crate::eval::result::AssertionResult;
use crate::eval::summary::Mean;
use crate::eval::values::{Members, parse, text_of, text_of_json};
use crate::json::Node;

#[derive(Default)]
pub struct DecisionGrade {
    /// One for each expected answer.
    pub results: Vec<AssertionResult>,
    pub accuracy: Option<f64>,
    pub brier: Option<f64>,
}

pub fn grade_decision(output: &str, expected: &Members) -> DecisionGrade {
    if expected.is_empty() {
        return DecisionGrade::default();
    }
    let answers = parse(output).unwrap_or_default();
    let (mut accuracy, mut brier) = (Mean::default(), Mean::default());
    let grade = |(key, expected)| {
        let grade = match score(answers.root().get(key), &text_of_json(expected)) {
            Ok((is_right, error, reason)) => {
                accuracy.add(f64::from(is_right), 1.0);
                brier.add(error, 1.0);
                Grade::new(is_right, f64::from(is_right), format!("`{key}` {reason}"))
            }
            Err(why) => Grade::error(format!("`{key}` could not be graded: {why}")),
        };
        grade.into_result("answer", 1.0, None)
    };
    let results = expected.iter().map(|(key, expected)| (key.as_str(), expected)).map(grade).collect();
    DecisionGrade { results, accuracy: accuracy.value(), brier: brier.value() }
}

/// Whether the likeliest option is the expected one, the Brier score, and how to say so.
fn score(answer: Node, expected: &str) -> Result<(bool, f64, String), String> {
    let expected = expected.trim();
    let (options, wanted): (Vec<_>, _) = match answer.get("probability").as_f64() {
        Some(yes) => {
            let wanted = match expected.to_ascii_lowercase().as_str() {
                "true" | "yes" | "1" => "true",
                "false" | "no" | "0" => "false",
                _ => expected,
            };
            (vec![("true".into(), yes), ("false".into(), 1.0 - yes)], wanted)
        }
        None => {
            let listed = answer.get("probabilities").members();
            (
                listed.map(|(option, chance)| (text_of(option), chance.as_f64().unwrap_or(0.0))).collect(),
                expected,
            )
        }
    };
    let likeliest =
        options.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).ok_or("the prompt has no such question")?;
    if !options.iter().any(|(option, _)| option == wanted) {
        let known: Vec<_> = options.iter().map(|(option, _)| option.as_str()).collect();
        return Err(format!("the expected answer `{expected}` is not one of {}", known.join(", ")));
    }
    // Halved, so that two options score as one probability does, and 1 is the worst for any number.
    let brier =
        options.iter().map(|(option, chance)| (chance - f64::from(option == wanted)).powi(2)).sum::<f64>()
            / 2.0;
    let (answer, chance) = likeliest;
    Ok((answer == wanted, brier, format!("is `{answer}` at {:.0}%; expected `{wanted}`", chance * 100.0)))
}
