//! A whole evaluation: prepared without a call, then run a few cells at a time.

use std::cell::RefCell;
use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::future::{Either, select};

use super::cell::CellRunner;
use super::hooks::CellHooks;
use super::schedule::groups;
use crate::catalog::{Budget, Catalog, Presets};
use crate::engine::{Context, Engine, Services};
use crate::eval::cache::{Cache, digest};
use crate::eval::cap::Cap;
use crate::eval::host::Surroundings;
use crate::eval::options::Options;
use crate::eval::result::{
    Cell, CellStatus, ColumnSummary, EvalStatus, Plan, Progress, Results, SuiteProblem, VERSION,
};
use crate::eval::script::Runner;
use crate::eval::session::{Session, Stop};
use crate::eval::suite::{Suite, load};
use crate::eval::summary::{by_column, summarize};
use crate::host::Cancellation;

/// How long a finished cell may wait to be reported.
const BATCH_MS: u64 = 100;
/// Cells that never wait would otherwise keep a page from drawing, and from seeing an abort.
const LONGEST_TURN_MS: u64 = 12;

pub struct Evaluation {
    engine: Rc<Engine>,
    suite: Suite,
    cap: Option<Rc<Budget>>,
    options: Options,
    around: Surroundings,
    catalog_digest: String,
}

/// What an evaluation runs with.
pub struct Runtime {
    pub services: Services,
    pub cancellation: Cancellation,
}

/// Hears of finished cells, in batches.
pub type Observer<'a> = dyn Fn(&[Cell], &Progress) + 'a;

impl Evaluation {
    /// Reads and checks a suite, against a copy of the catalog that it may add to.
    pub async fn prepare(
        catalog: &str,
        suite: &[u8],
        options: Options,
        around: Surroundings,
    ) -> Result<Self, Vec<SuiteProblem>> {
        let catalog_digest = digest([catalog.as_bytes()]);
        let mut catalog = Catalog::load(catalog, Presets::All).map_err(|error| vec![error.into()])?;
        let mut suite = load(&catalog, suite, &options, &around).await?;
        catalog.models.append(&mut suite.models);
        let cap = options.max_cost_usd.map(Cap::budget_of);
        catalog.budgets.extend(cap.iter().map(|budget| (budget.name.clone(), budget.clone())));
        if suite.common.in_content.iter().any(|name| suite.common.secrets.is_key(name)) {
            catalog.records.content = Some(false);
        }
        let engine = Engine::new(catalog).map_err(|error| vec![error.into()])?;
        Ok(Self { engine, suite, cap, options, around, catalog_digest })
    }

    pub fn plan(&self) -> &Plan {
        &self.suite.plan
    }

    /// What the user must allow before the suite may run: each host, and its programs.
    pub fn objections(&self) -> Vec<SuiteProblem> {
        let required = self.plan().approvals.iter().filter(|approval| approval.required);
        let messages = required.map(|it| {
            format!("the suite would send {} to {}, which is not approved", it.secrets.join(", "), it.host)
        });
        let programs = &self.plan().programs;
        let unallowed = (!programs.is_empty()).then(|| {
            format!("the suite would run its own programs, which is not allowed: {}", programs.join(", "))
        });
        messages.chain(unallowed).map(|message| SuiteProblem { message, ..SuiteProblem::default() }).collect()
    }

    /// Fails, without a call, only with its [`objections`](Self::objections).
    pub async fn run(&self, runtime: Runtime, observer: &Observer<'_>) -> Result<Results, Vec<SuiteProblem>> {
        let objections = self.objections();
        if !objections.is_empty() {
            return Err(objections);
        }
        let Runtime { mut services, cancellation } = runtime;
        let (suite, around) = (&self.suite, &self.around);
        let cap = self.cap.clone().map(|budget| Rc::new(Cap::new(budget, services.ledger.take())));
        if let Some(cap) = &cap {
            services.ledger = Some(cap.clone());
        }
        let store = if suite.uses_cache { around.cache.clone() } else { None };
        let session = Session {
            engine: &self.engine,
            common: &suite.common,
            context: Context { cancellation, ..Context::new(around.host.clone(), Rc::new(services)) },
            runner: Runner::new(around, &self.options, suite.common.timeout_ms),
            endpoints: around.endpoints.clone(),
            cache: store.map(|store| Cache::new(store, &self.catalog_digest)),
            cap,
            is_capped: false.into(),
            warnings: RefCell::new(suite.plan.warnings.iter().cloned().collect()),
        };
        let hooks = CellHooks { session: &session, suite, options: &self.options, around };
        let runner = CellRunner { session: &session, suite, hooks, history: RefCell::default() };
        let started_at = session.now_ms();
        let (mut cells, totals) = self.run_cells(&runner, observer).await;
        session.context.services.saves.flush().await;

        cells.sort_unstable_by_key(|cell| (cell.case, cell.column, cell.repeat));
        let summaries = self.summaries(&session, &cells).await;
        runner.hooks.after_all(&cells).await;
        let capped =
            if session.is_capped.get() { session.cap.as_ref().map(|cap| cap.notice()) } else { None };
        let status = match (totals.skipped, &capped) {
            (0, _) => EvalStatus::Completed,
            (_, Some(_)) => EvalStatus::Capped,
            (_, None) => EvalStatus::Cancelled,
        };
        let Plan { description, columns, cases, repeat, .. } = self.plan().clone();
        Ok(Results {
            version: VERSION,
            description,
            started_at,
            status,
            success: totals.passed == totals.total,
            repeat,
            summaries,
            columns,
            cases,
            cells,
            totals,
            warnings: session.warnings.take().into_iter().chain(capped).collect(),
            comparison: None,
        })
    }

    async fn summaries(&self, session: &Session<'_>, cells: &[Cell]) -> Vec<ColumnSummary> {
        let columns = self.suite.columns.len();
        let mut summaries = summarize(cells, columns);
        for (summary, mut cells) in summaries.iter_mut().zip(by_column(cells, columns)) {
            cells.retain(|cell| cell.status != CellStatus::Skipped);
            match session
                .unless_cancelled(self.suite.derived_metrics.of_column(&session.runner, &cells))
                .await
            {
                Ok(derived) => summary.metrics.extend(derived),
                Err(Stop::Failed(why)) => session.warn(why),
                Err(Stop::Halted) => {}
            }
        }
        summaries
    }

    async fn run_cells(&self, runner: &CellRunner<'_>, observer: &Observer<'_>) -> (Vec<Cell>, Progress) {
        let (suite, clock) = (&self.suite, &runner.session.context.host.clock);
        let run = |serial, at_once| {
            futures_util::stream::iter(groups(suite, serial))
                .map(|group| runner.run_group(group))
                .buffer_unordered(at_once)
        };
        let mut running = run(true, 1).chain(run(false, suite.concurrency));
        let mut progress = Progress { total: suite.plan.cells, ..Progress::default() };
        let started_at = clock.now_ms();
        let (mut cells, mut reported, mut turn_began) = (Vec::with_capacity(progress.total), 0, started_at);
        let mut batch_ends = None;
        while progress.done < progress.total {
            // The timer comes first, so that cells that are always ready cannot starve it.
            let finished = match &mut batch_ends {
                Some(timer) => match select(timer, running.next()).await {
                    Either::Left(_) => None,
                    Either::Right((finished, _)) => finished,
                },
                None => running.next().await,
            };
            let is_due = finished.is_none();
            for cell in finished.into_iter().flatten() {
                progress.count(&cell);
                cells.push(cell);
                batch_ends.get_or_insert_with(|| clock.sleep(BATCH_MS));
            }
            let now = clock.now_ms();
            progress.elapsed_ms = now.saturating_sub(started_at);
            if is_due || progress.done == progress.total {
                observer(cells.get(reported..).unwrap_or_default(), &progress);
                reported = cells.len();
                batch_ends = None;
            }
            if now.saturating_sub(turn_began) > LONGEST_TURN_MS {
                clock.sleep(0).await;
                turn_began = clock.now_ms();
            }
        }
        (cells, progress)
    }
}
