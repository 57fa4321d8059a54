//! Running a cell's assertions.

use std::rc::Rc;

use super::assertion::{Answered, Assertion, Graded, Grading, Subject, Value};
use super::grade::Grade;
use crate::eval::result::{AssertionResult, AssertionStatus, Cell};
use crate::eval::script::{Script, Signature};
use crate::eval::session::{Output, Stop};
use crate::eval::template::Template;
use crate::eval::values::text_of;
use crate::host::Task;
use crate::json::{Kind, Writer};

/// Those that compare cells are left for [`compare_cells`]. Fails only when the evaluation stops.
pub fn grade_all<'a>(
    cell: &'a Answered<'a>,
    assertions: &'a [Rc<Assertion>],
    output: &'a Output,
) -> Task<'a, Result<Vec<AssertionResult>, Stop>> {
    Box::pin(async move {
        let mut results = Vec::with_capacity(assertions.len());
        for assertion in assertions.iter().filter(|assertion| !assertion.compares_cells()) {
            let graded = grade(cell, assertion, output).await;
            results.push(result_of(cell, assertion, graded)?);
        }
        Ok(results)
    })
}

pub async fn grade_set(it: &Subject<'_>) -> Graded {
    let Value::Members(members) = it.value else { return Err("it has no assertions".into()) };
    let children = grade_all(it.cell, members, it.output).await?;
    let grade = Grade::of_all(&children, it.assertion.threshold);
    Ok(Grade { children, ..grade })
}

/// A result for each of `cells`. `case` stands for what they share.
pub async fn compare_cells(
    case: &Answered<'_>,
    assertion: &Assertion,
    cells: &[&Cell],
) -> Result<Vec<AssertionResult>, Stop> {
    let Grading::AcrossCells(compare) = assertion.kind.grading else { return Ok(Vec::new()) };
    let subject = Subject { cell: case, assertion, value: &assertion.value, output: case.provided };
    match compare(&subject, cells).await {
        Ok(grades) => grades.into_iter().map(|grade| result_of(case, assertion, Ok(grade))).collect(),
        Err(stop) => Ok(vec![result_of(case, assertion, Err(stop))?; cells.len()]),
    }
}

pub async fn transform(cell: &Answered<'_>, script: &Script, output: &Output) -> Result<Output, Stop> {
    let arguments = vec![output.json(), cell.context(None)];
    let returned = cell.session.run_script(script, Signature::TRANSFORM, cell.data, arguments).await?;
    let output = Output::of(returned.required("the transform")?);
    Ok(Output { text: cell.session.struck(output.text), ..output })
}

async fn grade(cell: &Answered<'_>, assertion: &Assertion, output: &Output) -> Graded {
    let transformed = match &assertion.transform {
        Some(script) => Some(transform(cell, script, output).await?),
        None => None,
    };
    let output = transformed.as_ref().unwrap_or(output);
    let computed = match &assertion.value {
        Value::Computed(script) => Some(compute_value(cell, assertion, script, output).await?),
        _ => None,
    };
    let subject = Subject { cell, assertion, value: computed.as_ref().unwrap_or(&assertion.value), output };
    match assertion.kind.grading {
        Grading::Now(grade) => grade(&subject),
        Grading::Later(grade) => grade(&subject).await,
        Grading::AcrossCells(_) => Err("it compares whole cells".into()),
    }
}

async fn compute_value(
    cell: &Answered<'_>,
    assertion: &Assertion,
    script: &Script,
    output: &Output,
) -> Result<Value, Stop> {
    let arguments = vec![output.json(), cell.context(assertion.config.as_ref())];
    let returned = cell.session.run_script(script, Signature::ASSERTION, cell.data, arguments).await?;
    let value = returned.required(&script.source())?;
    let (json, literal) =
        (Writer::default().value(value).take_json(), |item| Template::Literal(text_of(item).into()));
    match value.kind() {
        _ if value.kind() == Kind::Boolean || value.get("pass").is_set() => {
            Err("its script gave a verdict, where the value to look for is needed; make it a `javascript` or `python` assertion".into())
        }
        Kind::Array => Ok(Value::List(json, value.items().map(literal).collect())),
        Kind::Object => Ok(Value::Object(json)),
        _ => Ok(Value::Text(literal(value))),
    }
}

fn result_of(cell: &Answered, assertion: &Assertion, graded: Graded) -> Result<AssertionResult, Stop> {
    let mut grade = match graded {
        Ok(grade) => grade,
        Err(Stop::Failed(why)) => Grade::error(format!("`{}` could not be graded: {why}", assertion.name)),
        Err(Stop::Halted) => return Err(Stop::Halted),
    };
    let is_set = matches!(assertion.value, Value::Members(_));
    if assertion.weight == 0.0 && grade.status == AssertionStatus::Fail && !is_set {
        grade.status = AssertionStatus::Pass;
    }
    grade.reason = cell.session.struck(grade.reason);
    let metric = assertion.metric.as_ref().and_then(|name| name.render(cell.data).ok());
    Ok(grade.into_result(&assertion.name, assertion.weight, metric))
}
