//! Assertions that choose one of a case's cells: `select-best` and `max-score`.

use super::assertion::Subject;
use super::grade::Grade;
use super::judge::{Instructions, ask_grader, own_prompt};
use crate::eval::result::Cell;
use crate::eval::session::Stop;
use crate::eval::values::{json_of, json_text, parse};
use crate::json::Node;

const INSTRUCTIONS: Instructions = Instructions {
    task: "You are given several numbered texts and a criterion. Choose the one text that meets the criterion best. \
        Their order means nothing.",
    form: r#"{"reason": "one or two sentences", "best": the number of that text}"#,
    schema: r#"{"type":"object","properties":{"reason":{"type":"string"},"best":{"type":"integer"}},"required":["reason","best"],"additionalProperties":false}"#,
};

fn require_rivals(cells: &[&Cell]) -> Result<(), Stop> {
    if cells.len() < 2 { Err("it needs two outputs or more to compare".into()) } else { Ok(()) }
}

pub async fn select_best(it: &Subject<'_>, cells: &[&Cell]) -> Result<Vec<Grade>, Stop> {
    require_rivals(cells)?;
    let criterion = it.filled()?;
    let outputs: Vec<_> = cells.iter().map(|cell| cell.output.as_str()).collect();
    let usual = || {
        let names: Vec<_> = (0..outputs.len()).map(|number| format!("text-{number}")).collect();
        let texts = names.iter().map(String::as_str).zip(outputs.iter().copied());
        INSTRUCTIONS.prompt(&texts.chain([("criterion", criterion.as_str())]).collect::<Vec<_>>())
    };
    let own = own_prompt(it, [("criteria", json_text(&criterion)), ("outputs", json_of(&outputs))])?;
    let read = |answer: &str, object: Option<Node>| {
        let best = match object {
            Some(object) => usize::try_from(object.get("best").as_u64()?).ok()?,
            // A prompt that was written for promptfoo asks for the number alone.
            None => answer
                .split(|letter: char| !letter.is_ascii_digit())
                .find_map(|digits| digits.parse().ok())?,
        };
        (best < cells.len()).then(|| (best, object.and_then(|object| object.get("reason").as_string())))
    };
    let (best, reason) = ask_grader(it, &own.unwrap_or_else(usual), read).await?;
    let why = reason.map_or_else(String::new, |reason| format!(": {reason}"));
    let grade = |index| match index == best {
        true => Grade::new(true, 1.0, format!("It was chosen as the best{why}")),
        false => Grade::new(false, 0.0, format!("Another output was chosen as the best{why}")),
    };
    Ok((0..cells.len()).map(grade).collect())
}

/// The cell whose other assertions score highest wins, and of equals the first.
pub fn max_score(it: &Subject, cells: &[&Cell]) -> Result<Vec<Grade>, Stop> {
    require_rivals(cells)?;
    let options = parse(&it.text()?).unwrap_or_default();
    let options = options.root();
    let mut scores = Vec::new();
    for cell in cells {
        let others =
            || cell.assertions.iter().filter(|result| !matches!(&*result.name, "select-best" | "max-score"));
        if others().next().is_none() {
            return Err("it needs another assertion, whose scores it compares".into());
        }
        let weight = |name: &str| options.get("weights").get(name).as_f64().unwrap_or(1.0);
        let sum: f64 = others().map(|result| result.score * weight(&result.name)).sum();
        let weights: f64 = others().map(|result| weight(&result.name)).sum();
        scores.push(if options.get("method").is("sum") || weights == 0.0 { sum } else { sum / weights });
    }
    let highest = scores.iter().copied().fold(f64::MIN, f64::max);
    let least = options.get("threshold").as_f64().unwrap_or(f64::MIN);
    let winner = scores.iter().position(|score| *score == highest && *score >= least);
    let grade = |(index, score): (usize, &f64)| match winner {
        Some(winner) if winner == index => {
            Grade::new(true, 1.0, format!("Its score of {score:.2} is the highest"))
        }
        Some(_) => {
            Grade::new(false, 0.0, format!("Its score is {score:.2}, and another won with {highest:.2}"))
        }
        None => Grade::new(false, 0.0, format!("Its score is {score:.2}, and none reaches {least}")),
    };
    Ok(scores.iter().enumerate().map(grade).collect())
}
