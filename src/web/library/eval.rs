//! Evaluation's exports. `js/eval` is the other side.

use std::rc::Rc;

use js_sys::Function;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

use super::bridge::Bridge;
use super::{Core, spawn};
use crate::catalog::{Catalog, Presets};
use crate::engine::Context;
use crate::eval::report::{self, Format};
use crate::eval::{
    self, Cell, Evaluation, Files, Progress, Results, Runtime, Sandbox, SandboxJob, SuiteProblem,
    Surroundings,
};
use crate::host::Answer;
use crate::json::{decode_str, encode};
use crate::web::{describe, settled};

#[wasm_bindgen]
extern "C" {
    /// One evaluation's files and callbacks.
    #[derive(Clone)]
    pub type Evaluator;

    #[wasm_bindgen(method, catch, js_name = read)]
    fn read_file(this: &Evaluator, path: &str) -> Result<Option<Vec<u8>>, JsValue>;

    #[wasm_bindgen(method, catch, js_name = list)]
    fn list_files(this: &Evaluator, folder: &str, depth: usize) -> Result<Vec<String>, JsValue>;

    #[wasm_bindgen(method, getter)]
    fn sandbox(this: &Evaluator) -> Option<Function>;

    /// The plan is then the answer, and nothing runs.
    #[wasm_bindgen(method, getter, js_name = onlyPlans)]
    fn only_plans(this: &Evaluator) -> bool;

    #[wasm_bindgen(method, catch)]
    fn started(this: &Evaluator, plan: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn report(this: &Evaluator, cells: &str, progress: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn finish(this: &Evaluator, answer: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn refuse(this: &Evaluator, code: &str, problems: &str) -> Result<(), JsValue>;
}

impl Files for Evaluator {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.read_file(path).map_err(|thrown| describe(&thrown))
    }

    fn list(&self, folder: &str, depth: usize) -> Result<Vec<String>, String> {
        self.list_files(folder, depth).map_err(|thrown| describe(&thrown))
    }
}

struct HostSandbox(Function);

impl Sandbox for HostSandbox {
    fn run(&self, job: SandboxJob) -> Answer<String> {
        let answer = settled(self.0.call1(&JsValue::UNDEFINED, &encode(&job).into()));
        Box::pin(async {
            let answer = answer.await.map_err(|thrown| describe(&thrown))?;
            answer.as_string().ok_or_else(|| "the sandbox did not answer with a string".into())
        })
    }
}

#[wasm_bindgen]
impl Core {
    /// Evaluates a suite against `catalog`, with this engine's hooks. Returns the port that cancels it.
    pub fn evaluate(
        &self,
        catalog: &str,
        suite: &[u8],
        options: &str,
        bridge: Bridge,
        evaluator: Evaluator,
    ) -> u32 {
        let Context { host, services, cancellation, .. } = self.context(&bridge);
        let services = Rc::into_inner(services).unwrap_or_default();
        let sandbox = evaluator.sandbox().map(|function| Rc::new(HostSandbox(function)) as Rc<dyn Sandbox>);
        let around = Surroundings {
            files: &evaluator,
            environment: &*host.environment,
            allows_scripts: sandbox.is_some() || evaluator.only_plans(),
            has_resolver: services.credentials.is_some(),
        };
        let prepared = prepare(catalog, suite, options, around);
        let runtime = Runtime { host, services, cancellation: cancellation.clone(), sandbox };
        spawn(cancellation, async move {
            // A callback that throws has already failed its promise.
            match prepared {
                Ok(evaluation) => run(&evaluation, runtime, &evaluator).await.ok(),
                Err(problems) => evaluator.refuse("invalid_suite", &encode(&problems)).ok(),
            };
        })
    }
}

fn prepare(
    catalog: &str,
    suite: &[u8],
    options: &str,
    around: Surroundings,
) -> Result<Evaluation, Vec<SuiteProblem>> {
    let options = decode_str(options).map_err(|problem| {
        vec![SuiteProblem {
            path: problem.place(),
            message: problem.into_message(),
            ..SuiteProblem::default()
        }]
    })?;
    let catalog = Catalog::load(catalog, Presets::All).map_err(|error| vec![error.into()])?;
    Evaluation::prepare(catalog, suite, &options, around)
}

async fn run(evaluation: &Evaluation, runtime: Runtime, evaluator: &Evaluator) -> Result<(), JsValue> {
    if evaluator.only_plans() {
        return evaluator.finish(&encode(evaluation.plan()));
    }
    if evaluation.objections().is_empty() {
        evaluator.started(&encode(evaluation.plan()))?;
    }
    let observer =
        |cells: &[Cell], progress: &Progress| drop(evaluator.report(&encode(&cells), &encode(progress)));
    match evaluation.run(runtime, &observer).await {
        Ok(results) => evaluator.finish(&encode(&results)),
        Err(objections) => evaluator.refuse("approval_needed", &encode(&objections)),
    }
}

fn results(json: &str) -> Result<Results, JsError> {
    Results::read(json).map_err(|why| JsError::new(&why))
}

/// Through serde, as a large run has more values than a request may.
fn plain<T: DeserializeOwned>(json: &str) -> Result<T, JsError> {
    serde_json::from_str(json).map_err(|why| JsError::new(&why.to_string()))
}

#[wasm_bindgen(js_name = exportResult)]
pub fn export_result(json: &str, format: &str) -> Result<String, JsError> {
    let unknown = || JsError::new(&format!("`{format}` is not one of {}", Format::WORDS.join(", ")));
    Ok(report::export(&results(json)?, Format::parse(format).ok_or_else(unknown)?))
}

#[wasm_bindgen(js_name = printResult)]
pub fn print_result(json: &str, width: usize, has_color: bool) -> Result<String, JsError> {
    Ok(report::terminal(&results(json)?, width, has_color))
}

#[wasm_bindgen(js_name = compareRuns)]
pub fn compare_runs(before: &str, after: &str, columns: &str) -> Result<String, JsError> {
    Ok(encode(&eval::compare(&results(before)?, &results(after)?, plain(columns)?)))
}

#[wasm_bindgen]
pub fn summarize(cells: &str, columns: usize) -> Result<String, JsError> {
    Ok(encode(&eval::summarize(&plain::<Vec<Cell>>(cells)?, columns.min(crate::limits::EVAL_CELLS))))
}

#[wasm_bindgen(js_name = withoutCredentials)]
pub fn without_credentials(text: &str) -> String {
    eval::without_credentials(text)
}

#[wasm_bindgen(js_name = formatPercent)]
pub fn format_percent(rate: f64) -> String {
    report::percent(rate)
}

#[wasm_bindgen(js_name = formatUsd)]
pub fn format_usd(usd: f64) -> Option<String> {
    crate::chat::Money::from_usd(usd).map(report::dollars)
}

#[wasm_bindgen(js_name = formatDuration)]
pub fn format_duration(ms: f64) -> String {
    report::duration(ms.round() as u64)
}
