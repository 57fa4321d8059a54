//! A whole evaluation: prepared without a call, then run a few cells at a time.

use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::future::{Either, select};
use indexmap::IndexSet;

use super::call::{Sandbox, Session};
use super::cap::Cap;
use super::result::{Cell, EvalStatus, Plan, Progress, Results, VERSION};
use super::suite::{Options, Suite, SuiteProblem, Surroundings, load};
use super::{cell, summarize};
use crate::catalog::{Budget, Catalog};
use crate::engine::{Context, Engine, Services};
use crate::host::{Cancellation, Host};

/// How long a finished cell may wait to be reported.
const BATCH_MS: u64 = 100;
/// Cells that never wait would otherwise keep a page from drawing, and from seeing an abort.
const LONGEST_TURN_MS: u64 = 12;

pub struct Evaluation {
    engine: Rc<Engine>,
    suite: Suite,
    cap: Option<Rc<Budget>>,
}

/// What an evaluation runs with.
pub struct Runtime {
    pub host: Host,
    pub services: Services,
    pub cancellation: Cancellation,
    pub sandbox: Option<Rc<dyn Sandbox>>,
}

/// Hears of finished cells, in batches.
pub type Observer<'a> = dyn Fn(&[Cell], &Progress) + 'a;

impl Evaluation {
    /// Reads and checks a suite, against a catalog that becomes its own.
    pub fn prepare(
        mut catalog: Catalog,
        suite: &[u8],
        options: &Options,
        around: Surroundings,
    ) -> Result<Self, Vec<SuiteProblem>> {
        let suite = load(&mut catalog, suite, options, around)?;
        let cap = suite.max_cost.map(Cap::budget_of);
        catalog.budgets.extend(cap.iter().map(|budget| (budget.name.clone(), budget.clone())));
        if suite.in_content.iter().any(|name| suite.secrets.is_key(name)) {
            catalog.records.content = Some(false);
        }
        let engine = Engine::new(catalog).map_err(|error| vec![error.into()])?;
        Ok(Self { engine, suite, cap })
    }

    pub fn plan(&self) -> &Plan {
        &self.suite.plan
    }

    /// One for each host that must be approved before the suite may run.
    pub fn objections(&self) -> Vec<SuiteProblem> {
        let required = self.plan().approvals.iter().filter(|approval| approval.required);
        let messages = required.map(|it| {
            format!("the suite would send {} to {}, which is not approved", it.secrets.join(", "), it.host)
        });
        messages.map(|message| SuiteProblem { message, ..SuiteProblem::default() }).collect()
    }

    /// Fails, without a call, only with its [`objections`](Self::objections).
    pub async fn run(&self, runtime: Runtime, observer: &Observer<'_>) -> Result<Results, Vec<SuiteProblem>> {
        let objections = self.objections();
        if !objections.is_empty() {
            return Err(objections);
        }
        let Runtime { host, mut services, cancellation, sandbox } = runtime;
        let cap = self.cap.clone().map(|budget| Rc::new(Cap::new(budget, services.ledger.take())));
        if let Some(cap) = &cap {
            services.ledger = Some(cap.clone());
        }
        let context = Context { cancellation, ..Context::new(host, Rc::new(services)) };
        let session = Session {
            engine: &self.engine,
            suite: &self.suite,
            context,
            sandbox,
            cap,
            is_capped: false.into(),
        };
        let started_at = session.context.host.clock.now_ms();
        let mut warnings = self.plan().warnings.iter().cloned().collect();
        let (mut cells, totals) = self.run_cells(&session, observer, &mut warnings).await;
        session.context.services.saves.flush().await;

        cells.sort_unstable_by_key(|cell| (cell.case, cell.column, cell.repeat));
        let capped = session.cap.as_ref().filter(|_| session.is_capped.get()).map(|cap| cap.notice());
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
            summaries: summarize(&cells, columns.len()),
            columns,
            cases,
            cells,
            totals,
            warnings: warnings.into_iter().chain(capped).collect(),
            comparison: None,
        })
    }

    async fn run_cells(
        &self,
        session: &Session<'_>,
        observer: &Observer<'_>,
        warnings: &mut IndexSet<String>,
    ) -> (Vec<Cell>, Progress) {
        let (suite, clock) = (&self.suite, &session.context.host.clock);
        let places = suite.pairs.iter().flat_map(|&(case, column)| {
            let repeats =
                suite.cases.get(case).and_then(|case| case.settings.repeat).unwrap_or(suite.plan.repeat);
            (0..repeats).map(move |repeat| Cell { case, column, repeat, ..Cell::default() })
        });
        let mut running = futures_util::stream::iter(places)
            .map(|place| cell::run(session, place))
            .buffer_unordered(suite.concurrency);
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
            if let Some((cell, more_warnings)) = finished {
                progress.count(&cell);
                warnings.extend(more_warnings);
                cells.push(cell);
                batch_ends.get_or_insert_with(|| clock.sleep(BATCH_MS));
            }
            let now = clock.now_ms();
            progress.elapsed_ms = now.saturating_sub(started_at);
            if is_due || progress.done == progress.total {
                observer(cells.get(reported..).unwrap_or_default(), &progress);
                (reported, batch_ends) = (cells.len(), None);
            }
            if now.saturating_sub(turn_began) > LONGEST_TURN_MS {
                clock.sleep(0).await;
                turn_began = clock.now_ms();
            }
        }
        (cells, progress)
    }
}
