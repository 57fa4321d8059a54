//! `javascript` and `python`, and a case's `assertScoringFunction`.

use indexmap::IndexMap;

use super::assertion::{Answered, Graded, Subject, Value};
use super::grade::{Grade, quoted};
use crate::eval::result::{AssertionResult, AssertionStatus};
use crate::eval::script::{Script, Signature};
use crate::eval::summary::metric_means;
use crate::eval::values::{clip, json_of, object, parse, text_of};
use crate::json::{Json, Node};

const SHOWN_CHARACTERS: usize = 2000;
const SCORING: Signature = Signature::new(&["namedScores", "context"], Some("get_assert"));

/// A script that throws has failed, also under `not-`.
pub async fn grade(it: &Subject<'_>) -> Graded {
    let (cell, assertion) = (it.cell, it.assertion);
    let Value::Code(script) = it.value else { return Err("it has no code".into()) };
    let arguments = vec![it.output.json(), cell.context(assertion.config.as_ref())];
    let returned = cell.session.run_script(script, Signature::ASSERTION, cell.data, arguments).await?;
    // Python scripts often print their verdict, and promptfoo reads `True`, `0.5` or JSON from the text.
    let printed = if script.is_python() { returned.value().as_str() } else { None };
    let printed = printed.and_then(|text| parse(&text).or_else(|| parse(&text.to_lowercase())));
    let value = printed.as_ref().map_or(returned.value(), |json| json.root());
    let mut grade = match returned.thrown() {
        Some(thrown) => Grade::new(false, 0.0, format!("The script threw: {thrown}")),
        None => read_verdict(it, value, script.is_python()),
    };
    if grade.status != AssertionStatus::Pass {
        let source = match script {
            Script::Inline { code, .. } => code.render(cell.data)?,
            _ => script.source(),
        };
        grade.code = Some(clip(cell.session.struck(source).trim(), SHOWN_CHARACTERS));
    }
    Ok(grade)
}

fn read_verdict(it: &Subject, value: Node, is_python: bool) -> Grade {
    let (threshold, is_negated) = (it.assertion.threshold, it.assertion.is_negated);
    let (holds, score) = match (value.as_bool(), value.as_f64(), passes(value)) {
        (Some(holds), ..) => (holds, f64::from(holds != is_negated)),
        (_, Some(score), _) => (threshold.map_or(score > 0.0, |least| score >= least), score),
        (.., Some(holds)) => {
            let score = value.get("score").as_f64().unwrap_or(f64::from(holds));
            // promptfoo holds an object's score to the threshold only in Python.
            (holds && !(is_python && threshold.is_some_and(|least| score < least)), score)
        }
        _ => {
            let got = if value.is_set() { quoted(value.raw()) } else { "nothing".into() };
            let wanted = "a boolean, a number or { pass, score, reason }";
            return Grade::new(false, 0.0, format!("The script returned {got}, not {wanted}"));
        }
    };
    Grade { children: parts_of(it.cell, value), ..Grade::new(holds != is_negated, score, reason_of(value)) }
}

fn passes(verdict: Node) -> Option<bool> {
    verdict.get("pass").or(verdict.get("pass_")).as_bool()
}

fn reason_of(verdict: Node) -> String {
    let reason = verdict.get("reason").if_set().map(text_of).filter(|reason| !reason.is_empty());
    clip(&reason.unwrap_or_else(|| format!("The script returned {}", verdict.raw())), SHOWN_CHARACTERS)
}

/// A verdict's `componentResults` and `namedScores`.
fn parts_of(cell: &Answered, verdict: Node) -> Vec<AssertionResult> {
    let components = verdict.get("componentResults").or(verdict.get("component_results")).items();
    let components = components.filter_map(|part| {
        let holds = passes(part)?;
        let score = part.get("score").as_f64().unwrap_or(f64::from(holds));
        Some(Grade::new(holds, score, cell.session.struck(reason_of(part))).into_result(
            "component",
            1.0,
            None,
        ))
    });
    let scores = verdict.get("namedScores").or(verdict.get("named_scores")).members();
    let scores = scores.filter_map(|(name, score)| Some(Grade::named_score(text_of(name), score.as_f64()?)));
    components.chain(scores).collect()
}

/// The cell's grade by its `assertScoringFunction`, in place of the weighted mean.
pub async fn score_with(
    cell: &Answered<'_>,
    script: &Script,
    results: &[AssertionResult],
    threshold: Option<f64>,
) -> Graded {
    let scores: IndexMap<_, _> = metric_means(results).collect();
    let components: Vec<Json> = results.iter().map(component).collect();
    let context = object([("threshold", &threshold), ("componentResults", &json_of(&components))]);
    let returned =
        cell.session.run_script(script, SCORING, cell.data, vec![json_of(&scores), context]).await?;
    let verdict = returned.required("`assertScoringFunction`")?;
    let holds = passes(verdict).ok_or("`assertScoringFunction` must return { pass, score, reason }")?;
    Ok(Grade::new(holds, verdict.get("score").as_f64().unwrap_or(f64::from(holds)), reason_of(verdict)))
}

/// A result as promptfoo's scripts expect it.
pub fn component(result: &AssertionResult) -> Json {
    let assertion = object([("type", &result.name), ("metric", &result.metric), ("weight", &result.weight)]);
    let passes = result.status == AssertionStatus::Pass;
    object([
        ("pass", &passes),
        ("score", &result.score),
        ("reason", &result.reason),
        ("assertion", &assertion),
    ])
}
