//! One run's life: its record begins, its work is done, and it ends exactly once.

use std::rc::Rc;

use super::plan::Plan;
use super::secrets::Secrets;
use super::{Context, Engine, Input, Request, RunInfo, RunResult, Sink, chat, kinds, parallel};
use crate::catalog::{Options, Prompt, Settings};
use crate::chat::{Error, ErrorClass, ModelKind, Parameters};
use crate::host::{Credential, Task};
use crate::json::Json;
use crate::limits;
use crate::record::{RunContent, RunRecord, RunType, SaveQueue, Status, Summary};
use crate::select::Candidate;

/// What a run takes from the one that started it.
#[derive(Clone, Default)]
pub(super) struct Lineage {
    parent_id: Option<String>,
    run_type: RunType,
    depth: usize,
    pub deadline: Option<Deadline>,
    pub arm: Option<Rc<parallel::Arm>>,
    /// Apart, so that a store that hangs does not hold up the audit log.
    pub records: SaveQueue,
    pub audits: SaveQueue,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Deadline {
    pub at: u64,
    /// As it was set, for the message.
    pub length_ms: u64,
}

pub(super) struct Run {
    pub engine: Rc<Engine>,
    pub context: Context,
    pub request: Request,
    pub lineage: Lineage,
    pub plan: Rc<Plan>,
    /// These three are filled in as the run goes, and joined when it ends.
    pub summary: Summary,
    pub record: RunRecord,
    pub result: RunResult,
    pub calls: u32,
    /// The candidate that was last called, or else the one that selection chose.
    pub last_seated: Option<Candidate>,
    /// The request's `credentialId`, resolved, with its type.
    pub named_credential: Option<(String, Credential)>,
    pub secrets: Secrets,
}

pub(super) fn execute<'a>(
    engine: Rc<Engine>,
    context: Context,
    request: Result<Request, Error>,
    lineage: Lineage,
    sink: Option<&'a mut dyn Sink>,
) -> Task<'a, RunResult> {
    let (mut run, planned) = Run::new(engine, context, request, lineage);
    Box::pin(async move {
        run.begin();
        let mut outlet = sink.map(|sink| chat::Outlet::new(sink, &run));
        let outcome = match planned.and(run.plan.check_kind(run.record.kind)).and(run.check_alive()) {
            Err(error) => Err(error),
            Ok(()) => match run.request.input.clone() {
                Input::Chat { .. } | Input::Proxied(_) => chat::run(&mut run, outlet.as_mut()).await,
                Input::Count(client) => Box::pin(kinds::count_tokens(&mut run, client)).await,
                Input::Kind { form, for_client } => Box::pin(kinds::run(&mut run, form, for_client)).await,
            },
        };
        let result = run.end(outcome);
        if let Some(outlet) = &mut outlet {
            outlet.end(&result);
        }
        result
    })
}

impl Run {
    pub fn new(
        engine: Rc<Engine>,
        context: Context,
        request: Result<Request, Error>,
        lineage: Lineage,
    ) -> (Box<Self>, Result<(), Error>) {
        let (request, mut planned) = match request {
            Ok(request) if lineage.depth <= limits::RUN_DEPTH => (request, Ok(())),
            Ok(request) => (
                request,
                Err(Error::invalid(format!(
                    "runs start runs more than {} deep; does a prompt judge or repair itself?",
                    limits::RUN_DEPTH
                ))),
            ),
            Err(error) => (Request::default(), Err(error)),
        };
        let plan = engine.plans.get(&engine, &request, context.validator.is_some()).unwrap_or_else(|error| {
            planned = planned.clone().and(Err(error));
            Rc::new(Plan::empty(&engine))
        });
        let started_at = context.host.clock.now_ms();
        // Time first, so that ids sort as their runs began.
        let id = format!("run_{started_at:012x}{:016x}", context.host.random.next_u64());
        let (details, prompt) = (&request.details, plan.prompt.as_ref().or(request.prompt.as_ref()));
        let is_parent = lineage.arm.is_none()
            && matches!(request.input, Input::Chat { .. } | Input::Proxied(_))
            && parallel::is_wanted(&plan.settings);
        let record = RunRecord {
            kind: request.input.kind(),
            run_type: if is_parent { RunType::ParallelParent } else { lineage.run_type },
            prompt: prompt.map(|prompt| prompt.name.clone()),
            first_child_prompt: prompt.and_then(|prompt| Some(prompt.children.first()?.prompt.clone())),
            agent_id: details.agent_id.clone(),
            user: details.user.clone(),
            configuration_id: details.configuration_id.clone(),
            budget: details.agent_budget.clone().or_else(|| plan.settings.budget.clone()),
            parent_id: lineage.parent_id.clone(),
            rerun_of: details.rerun_of.clone(),
            started_at,
            was_selected: lineage.arm.as_ref().map(|_| false),
            ..RunRecord::default()
        };
        let run = Self {
            engine,
            context,
            request,
            lineage,
            plan,
            summary: Summary { id, ..Summary::default() },
            record,
            result: RunResult::default(),
            calls: 0,
            last_seated: None,
            named_credential: None,
            secrets: Secrets::default(),
        };
        (Box::new(run), planned)
    }

    fn begin(&self) {
        if self.context.services.store.is_some() {
            self.save(
                &Rc::new(RunRecord { summary: Rc::new(self.summary.clone()), ..self.record.clone() }),
                true,
            );
        }
        self.ask("onRunCreated", self.context.on_run_created.as_ref(), || self.info());
    }

    fn end(mut self: Box<Self>, outcome: Result<(), Error>) -> RunResult {
        self.summary.status = match &outcome {
            Ok(()) => Status::Completed,
            Err(error) if error.class == ErrorClass::Cancelled => Status::Cancelled,
            Err(_) => Status::Failed,
        };
        self.result.success = outcome.is_ok();
        self.summary.error = outcome.err().map(|error| self.secrets.redacted(error));
        if !self.result.success {
            self.result.tool_calls.clear();
            self.result.value = None;
        }
        let now = self.now();
        self.summary.duration_ms = now.saturating_sub(self.record.started_at);
        let id = self.summary.id.clone();
        let children = self.result.child_records.iter().filter(|child| child.parent_id.as_ref() == Some(&id));
        self.summary.roll_up(children.map(|child| &*child.summary));
        self.announce_end();

        let mut record = std::mem::take(&mut self.record);
        record.ended_at = Some(now);
        let summary = Rc::new(std::mem::take(&mut self.summary));
        if self.keeps_content() {
            record.summary = summary.clone();
            record.content.text = Some(self.result.text.clone());
            // Media and ranked documents are too large to keep; `sizes` describes them.
            record.content.value = self
                .result
                .value
                .clone()
                .filter(|_| matches!(record.kind, ModelKind::Chat | ModelKind::Decision));
            record.content.tool_calls = Some(self.result.tool_calls.clone());
        } else {
            record.summary = Summary::without_quotes(&summary, !self.result.child_records.is_empty());
            record.content = RunContent::default();
            record.parameters.iter_mut().for_each(drop_long_texts);
        }
        (record.validation_summary, record.commonest_validation_error) = record.summary.describe_validation();
        let record = Rc::new(record);
        self.save(&record, false);
        RunResult { summary, record, ..self.result }
    }

    pub fn now(&self) -> u64 {
        self.context.host.clock.now_ms()
    }

    pub fn info(&self) -> RunInfo {
        RunInfo {
            run_id: self.summary.id.clone(),
            parent_id: self.lineage.parent_id.clone(),
            prompt: self.record.prompt.clone(),
            agent_id: self.request.details.agent_id.clone(),
            user: self.request.details.user.clone(),
        }
    }

    pub fn agent_id(&self) -> Option<&str> {
        self.request.details.agent_id.as_deref()
    }

    pub fn is_pinned(&self) -> bool {
        self.request.details.pinned == Some(true)
    }

    pub fn keeps_content(&self) -> bool {
        self.engine.catalog.records.content.unwrap_or(!self.context.services.is_gateway)
    }

    /// A request for a run that works for this one: it has this run's keys, user, budget and bounds.
    pub fn child_request(&self, prompt: Option<Rc<Prompt>>, data: Json) -> Request {
        let details = self.request.details.clone();
        let (parent, own) = (&self.plan.settings, prompt.as_ref().map(|prompt| &prompt.options.settings));
        let settings = Settings {
            credential_scope: Some(parent.credential_scope),
            budget: parent.budget.clone(),
            timeout_ms: own.and_then(|own| own.timeout_ms).or(self.plan.own_timeout),
            default_pricing: own
                .and_then(|own| own.default_pricing.clone())
                .or(parent.default_pricing.clone()),
            effort_policy: own.and_then(|own| own.effort_policy.clone()).or(parent.effort_policy.clone()),
            ..Settings::default()
        };
        Request {
            prompt,
            data: Some(data),
            options: Options { settings, ..Options::default() },
            details: super::Details {
                model_id: None,
                vendor_id: None,
                system_prompt_override: None,
                rerun_of: None,
                restartable: None,
                ..details
            },
            ..Request::default()
        }
    }

    /// Starts a run below this one. Pass its result to [`Run::adopt`].
    pub fn child(
        &self,
        request: Request,
        run_type: RunType,
        arm: Option<Rc<parallel::Arm>>,
    ) -> Task<'static, RunResult> {
        let validator = self.context.validator.clone().filter(|_| arm.is_some());
        let lineage = Lineage {
            parent_id: Some(self.summary.id.clone()),
            run_type,
            depth: self.lineage.depth + 1,
            deadline: self.deadline(),
            arm,
            ..self.lineage.clone()
        };
        execute(
            self.engine.clone(),
            Context { validator, ..self.context.clone() },
            Ok(request),
            lineage,
            None,
        )
    }

    /// Books a finished child, and its own children, as this run's descendants.
    pub fn adopt(&mut self, child: &mut RunResult) {
        self.result.child_records.push(child.record.clone());
        self.result.child_records.append(&mut child.child_records);
    }
}

/// The caller writes these, and could otherwise store a whole request's worth with every run.
fn drop_long_texts(parameters: &mut Parameters) {
    let is_long = |bytes: usize| bytes > limits::RECORDED_PARAMETER_BYTES;
    parameters.metadata.take_if(|metadata| is_long(metadata.raw().len()));
    parameters.stop_sequences.take_if(|stops| is_long(stops.0.iter().map(|stop| stop.len() + 3).sum()));
}
