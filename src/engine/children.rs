//! The runs that work for another: parallel arms, judges, repairs and prompt-backed models.
//!
//! A child has its parent's keys, user, budget, deadline and cancellation. Which settings it inherits is
//! said by their [`Group`](crate::catalog::Group).

use std::cell::RefCell;
use std::rc::Rc;

use super::instance::Engine;
use super::request::{Details, Request};
use super::result::RunResult;
use super::run::{Arm, Lineage, Run};
use super::services::Context;
use crate::catalog::{Binding, ParallelMode, Prompt, ProviderSettings, Template};
use crate::chat::{Error, Parameters, Role};
use crate::host::{Cancellation, Task};
use crate::json::Json;
use crate::record::{RunRecord, RunType};
use crate::select::Candidate;

/// The pipeline, which is handed in because its stages start runs themselves.
type Execute = fn(Rc<Engine>, Context, Request, Lineage) -> Task<'static, RunResult>;

pub struct Children<'a> {
    run: &'a Run,
    execute: Execute,
    /// The final records of every run below this one, parents first.
    records: RefCell<Vec<Rc<RunRecord>>>,
}

impl<'a> Children<'a> {
    pub fn new(run: &'a Run, execute: Execute) -> Self {
        Self { run, execute, records: RefCell::default() }
    }

    /// Runs a child to its end, and keeps its records.
    pub async fn run(&self, request: Request, run_type: RunType, cancellation: &Cancellation) -> RunResult {
        // The caller's validator and tools are for the caller's question.
        let context = Context {
            validator: None,
            tools: None,
            cancellation: cancellation.clone(),
            ..self.run.context.clone()
        };
        let mut result =
            (self.execute)(self.run.engine.clone(), context, request, self.lineage(run_type)).await;
        self.keep_records(&mut result);
        result
    }

    /// Pass its result to [`Self::keep_records`].
    pub fn start_arm(&self, arm: Rc<Arm>) -> Task<'static, RunResult> {
        let Run { engine, context, request, .. } = self.run;
        let lineage = Lineage { arm: Some(arm), ..self.lineage(RunType::ParallelChild) };
        (self.execute)(engine.clone(), context.clone(), request.clone(), lineage)
    }

    pub fn keep_records(&self, child: &mut RunResult) {
        let mut records = self.records.borrow_mut();
        records.push(child.record.clone());
        records.append(&mut child.child_records);
    }

    /// Replaces the kept record that has the same id.
    pub fn update_record(&self, record: Rc<RunRecord>) {
        if let Some(kept) =
            self.records.borrow_mut().iter_mut().find(|kept| kept.summary.id == record.summary.id)
        {
            *kept = record;
        }
    }

    pub fn take_records(&self) -> Vec<Rc<RunRecord>> {
        self.records.take()
    }

    fn lineage(&self, run_type: RunType) -> Lineage {
        let run = self.run;
        Lineage {
            parent_id: Some(run.id().into()),
            parent_plan: Some(run.plan.clone()),
            run_type,
            depth: run.lineage.depth + 1,
            deadline: run.deadline(),
            arm: None,
            records: run.lineage.records.clone(),
            audits: run.lineage.audits.clone(),
        }
    }
}

/// What a child is asked: one of the catalog's prompts where the user named one, else a built-in template.
pub struct ChildPrompt<'a> {
    pub named: Option<&'a str>,
    pub built_in_name: &'a str,
    pub built_in_template: &'a str,
    pub data: Json,
}

impl ChildPrompt<'_> {
    pub fn request(self, run: &Run) -> Result<Request, Error> {
        let prompt = match self.named {
            Some(name) => run.engine.prompt(name)?,
            None => {
                let template =
                    Template { role: Some(Role::User), source: self.built_in_template.into(), origin: None };
                Rc::new(Prompt {
                    name: self.built_in_name.into(),
                    templates: vec![template],
                    ..Prompt::default()
                })
            }
        };
        let details = Details {
            model_id: None,
            vendor_id: None,
            system_prompt_override: None,
            rerun_of: None,
            restartable: None,
            ..run.request.details.clone()
        };
        let mut request =
            Request { prompt: Some(prompt), data: Some(self.data), details, ..Request::default() };
        request.options.settings.parallel_mode = Some(ParallelMode::None);
        Ok(request)
    }

    /// The same, but unless the prompt lists models, it goes to `candidate`'s model, at the vendors and with
    /// the keys that the parent may use.
    pub fn request_to(self, run: &Run, candidate: &Candidate) -> Result<Request, Error> {
        let mut request = self.request(run)?;
        let lists_models = request.prompt.as_ref().is_some_and(|prompt| {
            !prompt.bindings.is_empty() || prompt.options.settings.model_selection_prompt.is_some()
        });
        if lists_models {
            return Ok(request);
        }
        let binding = Binding {
            model: candidate.offering.model.clone(),
            model_parameters: Parameters::default(),
            ..candidate.binding.as_deref().cloned().unwrap_or_default()
        };
        request.models = Some(vec![Rc::new(binding)]);
        request.details.vendor_id = Some(candidate.offering.vendor.name.clone());
        request.options.settings.require_specific_models = Some(true);
        // The provider is spoken to as before, but how hard to think belongs to the parent's question.
        request.options.provider = ProviderSettings {
            thinking: None,
            thinking_mode: None,
            deadline_ms: None,
            ..run.plan.provider.clone()
        };
        Ok(request)
    }
}
