//! Evaluation's exports. `js/eval` is the other side.

use std::rc::Rc;

use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

use super::bridge::Bridge;
use super::{Core, spawn};
use crate::engine::Context;
use crate::eval::report::{self, Format};
use crate::eval::{
    self, AnswerStore, Cell, EndpointRequest, EndpointResponse, Endpoints, Evaluation, Files, ProgramJob,
    Programs, Progress, Results, Runtime, Sandbox, SandboxJob, SuiteProblem, Surroundings, Workbooks,
    Worksheet,
};
use crate::host::Answer;
use crate::json::{decode_str, encode};
use crate::web::{describe, settled};

#[wasm_bindgen]
extern "C" {
    /// One evaluation's files, services and callbacks. A service answers with a promise of text.
    #[derive(Clone)]
    pub type Evaluator;

    #[wasm_bindgen(method, catch, js_name = read)]
    fn read_file(this: &Evaluator, path: &str) -> Result<Option<Vec<u8>>, JsValue>;

    #[wasm_bindgen(method, catch, js_name = list)]
    fn list_files(this: &Evaluator, folder: &str, depth: usize) -> Result<Vec<String>, JsValue>;

    #[wasm_bindgen(method, getter, js_name = hasSandbox)]
    fn has_sandbox(this: &Evaluator) -> bool;

    #[wasm_bindgen(method, catch, js_name = runInSandbox)]
    fn run_in_sandbox(this: &Evaluator, job: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, getter, js_name = hasPrograms)]
    fn has_programs(this: &Evaluator) -> bool;

    #[wasm_bindgen(method, catch, js_name = runProgram)]
    fn run_program(this: &Evaluator, job: &str, timeout_ms: f64) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch, js_name = runProgramNow)]
    fn run_program_now(this: &Evaluator, job: &str) -> Result<String, JsValue>;

    #[wasm_bindgen(method, getter, js_name = hasCache)]
    fn has_cache(this: &Evaluator) -> bool;

    #[wasm_bindgen(method, catch, js_name = getCached)]
    fn get_cached(this: &Evaluator, key: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch, js_name = setCached)]
    fn set_cached(this: &Evaluator, key: &str, value: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch, js_name = callEndpoint)]
    fn call_endpoint(this: &Evaluator, request: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch, js_name = readWorkbook)]
    fn read_workbook(this: &Evaluator, bytes: &[u8]) -> Result<JsValue, JsValue>;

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
    fn refuse(this: &Evaluator, code: &str, problems: &str, plan: Option<String>) -> Result<(), JsValue>;
}

impl Files for Evaluator {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.read_file(path).map_err(|thrown| describe(&thrown))
    }

    fn list(&self, folder: &str, depth: usize) -> Result<Vec<String>, String> {
        self.list_files(folder, depth).map_err(|thrown| describe(&thrown))
    }
}

/// What a service's promise gives, which is None if that is not text.
fn optional_text(promise: Result<JsValue, JsValue>) -> Answer<Option<String>> {
    let answer = settled(promise);
    Box::pin(async { Ok(answer.await.map_err(|thrown| describe(&thrown))?.as_string()) })
}

fn text(promise: Result<JsValue, JsValue>) -> Answer<String> {
    let answer = optional_text(promise);
    Box::pin(async { answer.await?.ok_or_else(|| "the host did not answer with a string".into()) })
}

fn json<T: DeserializeOwned + 'static>(promise: Result<JsValue, JsValue>) -> Answer<T> {
    let answer = text(promise);
    Box::pin(async { serde_json::from_str(&answer.await?).map_err(|why| why.to_string()) })
}

impl Sandbox for Evaluator {
    fn run(&self, job: SandboxJob) -> Answer<String> {
        text(self.run_in_sandbox(&encode(&job)))
    }
}

impl Programs for Evaluator {
    fn run(&self, job: &ProgramJob, timeout_ms: u64) -> Answer<String> {
        text(self.run_program(&encode(job), timeout_ms as f64))
    }

    fn run_now(&self, job: &ProgramJob) -> Result<String, String> {
        self.run_program_now(&encode(job)).map_err(|thrown| describe(&thrown))
    }
}

impl AnswerStore for Evaluator {
    fn get(&self, key: &str) -> Answer<Option<String>> {
        optional_text(self.get_cached(key))
    }

    fn set(&self, key: &str, value: String) -> Answer<()> {
        let answer = optional_text(self.set_cached(key, &value));
        Box::pin(async { answer.await.map(drop) })
    }
}

impl Endpoints for Evaluator {
    fn fetch(&self, request: &EndpointRequest) -> Answer<EndpointResponse> {
        json(self.call_endpoint(&encode(request)))
    }
}

impl Workbooks for Evaluator {
    fn read(&self, bytes: &[u8]) -> Answer<Vec<Worksheet>> {
        json(self.read_workbook(bytes))
    }
}

#[wasm_bindgen]
impl Core {
    /// Evaluates a suite against `catalog`, with this engine's hooks. Returns the port that cancels it.
    pub fn evaluate(
        &self,
        catalog: String,
        suite: Vec<u8>,
        options: String,
        bridge: Bridge,
        evaluator: Evaluator,
    ) -> u32 {
        let Context { host, services, cancellation, .. } = self.context(&bridge);
        let services = Rc::into_inner(services).unwrap_or_default();
        let evaluator = Rc::new(evaluator);
        let around = Surroundings {
            host,
            files: evaluator.clone(),
            sandbox: evaluator.has_sandbox().then(|| evaluator.clone() as Rc<dyn Sandbox>),
            programs: evaluator.has_programs().then(|| evaluator.clone() as Rc<dyn Programs>),
            cache: evaluator.has_cache().then(|| evaluator.clone() as Rc<dyn AnswerStore>),
            workbooks: Some(evaluator.clone()),
            endpoints: Some(evaluator.clone()),
            only_plans: evaluator.only_plans(),
            has_resolver: services.credentials.is_some(),
        };
        let runtime = Runtime { services, cancellation: cancellation.clone() };
        spawn(cancellation, async move {
            // A callback that throws has already failed its promise.
            match prepare(&catalog, &suite, &options, around).await {
                Ok(evaluation) => run(&evaluation, runtime, &evaluator).await.ok(),
                Err(problems) => evaluator.refuse("invalid_suite", &encode(&problems), None).ok(),
            };
        })
    }
}

async fn prepare(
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
    Evaluation::prepare(catalog, suite, options, around).await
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
        Err(objections) => {
            evaluator.refuse("approval_needed", &encode(&objections), Some(encode(evaluation.plan())))
        }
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
