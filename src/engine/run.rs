//! The facts of one run, which every stage reads and none changes. What the stages find out is in the values
//! that they return.

use std::cell::Cell;
use std::rc::Rc;

use super::instance::Engine;
use super::job::ChatJob;
use super::plan::{Plan, PlanQuery};
use super::reporter::Reporter;
use super::request::Request;
use super::services::{Context, ProgressStep, RunInfo};
use super::timeouts::{Deadline, Timeouts};
use super::tool_host::ToolHost;
use crate::catalog::{Millis, ParallelMode};
use crate::chat::{Error, ModelKind};
use crate::host::{Cancellation, Task};
use crate::limits;
use crate::record::{CacheStatus, RunType, SaveQueue};
use crate::select::Selection;

/// What a run takes from the one that started it. The default is for a run that a caller started.
#[derive(Clone, Default)]
pub struct Lineage {
    pub parent_id: Option<String>,
    pub parent_plan: Option<Rc<Plan>>,
    pub run_type: RunType,
    pub depth: usize,
    pub deadline: Option<Deadline>,
    pub arm: Option<Rc<Arm>>,
    /// Records and audit events queue apart, so that a store that hangs does not hold up the audit log.
    pub records: SaveQueue,
    pub audits: SaveQueue,
}

/// One arm of a parallel run: its parent's plan and rendered conversation, confined to one model.
pub struct Arm {
    pub selection: Selection,
    pub job: ChatJob,
}

pub struct Run {
    pub engine: Rc<Engine>,
    pub context: Context,
    /// Without its input, which travels through the stages as a `Job`.
    pub request: Request,
    pub lineage: Lineage,
    pub plan: Rc<Plan>,
    pub started_at: u64,
    pub reporter: Reporter,
    /// Set once the response cache has been asked, for the head of the reply.
    pub cache_status: Cell<Option<CacheStatus>>,
    /// The calls that have been begun, and how many of them were in earlier steps of a tool loop.
    calls: Cell<u32>,
    calls_of_earlier_steps: Cell<u32>,
}

impl Run {
    /// A request that cannot be planned is a run too, so that its failure is recorded: the error comes second.
    pub fn plan(
        engine: Rc<Engine>,
        context: Context,
        request: Request,
        kind: ModelKind,
        lineage: Lineage,
    ) -> (Self, Result<(), Error>) {
        let (plan, planned) = match plan_of(&engine, &context, &request, kind, &lineage) {
            Ok(plan) => (plan, Ok(())),
            Err(error) => (Rc::new(Plan::empty(kind)), Err(error)),
        };
        let started_at = context.host.clock.now_ms();
        let info = RunInfo {
            // Time first, so that ids sort as their runs began.
            run_id: format!("run_{started_at:012x}{:016x}", context.host.random.next_u64()),
            parent_id: lineage.parent_id.clone(),
            prompt: plan.prompt.as_ref().or(request.prompt.as_ref()).map(|prompt| prompt.name.clone()),
            agent_id: request.details.agent_id.clone(),
            user: request.details.user.clone(),
        };
        let reporter =
            Reporter::new(engine.clone(), context.clone(), plan.clone(), lineage.audits.clone(), info);
        (
            Self {
                engine,
                context,
                request,
                lineage,
                plan,
                started_at,
                reporter,
                cache_status: Cell::new(None),
                calls: Cell::new(0),
                calls_of_earlier_steps: Cell::new(0),
            },
            planned,
        )
    }

    pub fn id(&self) -> &str {
        &self.reporter.info.run_id
    }

    pub fn info(&self) -> RunInfo {
        self.reporter.info.clone()
    }

    pub fn kind(&self) -> ModelKind {
        self.plan.facts.kind
    }

    pub fn now(&self) -> u64 {
        self.context.host.clock.now_ms()
    }

    pub fn agent_id(&self) -> Option<&str> {
        self.request.details.agent_id.as_deref()
    }

    pub fn is_pinned(&self) -> bool {
        self.request.details.pinned == Some(true)
    }

    /// A pinned run must, and two embedding models' vectors cannot be compared.
    pub fn keeps_its_model(&self) -> bool {
        self.is_pinned() || self.kind() == ModelKind::Embedding
    }

    /// Whether a chat is handed to arms.
    pub fn is_parallel(&self) -> bool {
        self.lineage.arm.is_none() && self.plan.settings.parallel_mode != ParallelMode::None
    }

    pub fn executes_tools(&self) -> bool {
        self.context.tools.as_ref().is_some_and(|host| !host.abilities.executes.is_empty())
    }

    /// Who checks and runs the tool calls, if anyone does.
    pub fn tool_host(&self) -> Option<&ToolHost> {
        if self.plan.settings.check_tool_calls || self.executes_tools() {
            self.context.tools.as_deref()
        } else {
            None
        }
    }

    /// The budget that the record names: the gateway client's, else the route's.
    pub fn budget(&self) -> Option<&str> {
        let details = &self.request.details;
        let stored = details.stored_budgets.first().map(|budget| budget.name.as_str());
        details.agent_budget.as_deref().or(stored).or(self.plan.settings.budget.as_deref())
    }

    /// How long the answer may be cached. A child run's is cached only as part of its parent's.
    pub fn cache_ttl_ms(&self) -> Option<u64> {
        let seconds = self.plan.settings.cache?.ttl_seconds;
        let applies = self.context.services.response_cache.is_some() && self.lineage.parent_id.is_none();
        (applies && seconds > 0).then(|| u64::from(seconds) * 1000)
    }

    pub fn calls_left(&self) -> u32 {
        self.plan.settings.max_calls.saturating_sub(self.calls.get() - self.calls_of_earlier_steps.get())
    }

    pub fn has_calls_left(&self) -> bool {
        self.calls_left() > 0
    }

    /// Each step of a tool loop has all of `maxCalls`.
    pub fn begin_step(&self) {
        self.calls_of_earlier_steps.set(self.calls.get());
    }

    /// Returns the new total.
    pub fn count_calls(&self, calls: u32) -> u32 {
        self.calls.set(self.calls.get() + calls);
        self.calls.get()
    }

    /// The run's deadline, apart from any that a vendor sets.
    pub fn deadline(&self) -> Option<Deadline> {
        let length = self.plan.provider.deadline_ms.or(self.engine.catalog.defaults.provider.deadline_ms);
        self.deadline_from(self.started_at, length)
    }

    /// A deadline of this length, or the parent's if that comes first.
    pub fn deadline_from(&self, start: u64, length: Option<Millis>) -> Option<Deadline> {
        let own = length.and_then(Millis::as_limit).map(|length_ms| Deadline::after(start, length_ms));
        own.into_iter().chain(self.lineage.deadline).min()
    }

    pub fn timeouts(&self, cancellation: &Cancellation, deadline: Option<Deadline>) -> Timeouts {
        Timeouts::new(
            self.context.host.clock.clone(),
            cancellation.clone(),
            self.plan.prompt.clone(),
            deadline,
        )
    }

    /// Fails if the run is cancelled or past its deadline.
    pub fn check_alive(&self) -> Result<(), Error> {
        self.timeouts(&self.context.cancellation, self.deadline()).check()
    }

    pub async fn wait(&self, ms: u64, cancellation: &Cancellation) -> Result<(), Error> {
        let mut timeouts = self.timeouts(cancellation, self.deadline());
        if ms > 0 {
            self.reporter.progress(ProgressStep::Waiting);
            timeouts.sleep(ms).await?;
        }
        timeouts.check()
    }

    /// See [`Timeouts::await_host`].
    pub async fn await_host<T>(
        &self,
        mut answer: Task<'_, Result<T, String>>,
    ) -> Result<Result<T, String>, Error> {
        self.timeouts(&self.context.cancellation, self.deadline()).await_host(&mut answer).await
    }
}

fn plan_of(
    engine: &Engine,
    context: &Context,
    request: &Request,
    kind: ModelKind,
    lineage: &Lineage,
) -> Result<Rc<Plan>, Error> {
    if lineage.depth > limits::RUN_DEPTH {
        return Err(Error::invalid(format!(
            "runs start runs more than {} deep; does a prompt judge or repair itself?",
            limits::RUN_DEPTH
        )));
    }
    if let (Some(_), Some(plan)) = (&lineage.arm, &lineage.parent_plan) {
        return Ok(plan.clone());
    }
    engine.plans.get(PlanQuery {
        catalog: &engine.catalog,
        request,
        kind,
        parent: lineage.parent_plan.as_deref(),
        has_validator: context.validator.is_some(),
    })
}
