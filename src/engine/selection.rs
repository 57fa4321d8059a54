//! The second stage: the candidates are put in order, and the first that can be called is chosen.

use super::affinity::affinity;
use super::job::Job;
use super::run::Run;
use super::services::{OrderQuery, ProgressStep};
use crate::catalog::{FailoverStrategy, ResolvedSettings};
use crate::chat::Error;
use crate::host::{Credential, Secret, Task};
use crate::json::suggestion;
use crate::select::{
    Affinity, Availability, CandidatePool, CredentialQuery, Health, Keyring, Query, Reaction, Resolver,
    Selection, SelectionReport, Target,
};

const MOST_SKIP_WARNINGS: usize = 20;

pub struct Selected<'a> {
    pub selector: Selector<'a>,
    pub pool: CandidatePool,
    pub target: Target,
    pub report: SelectionReport,
}

/// A failure comes with the report, if the candidates got as far as being listed.
pub async fn select<'a>(run: &'a Run, job: &Job) -> Result<Selected<'a>, (Error, Option<SelectionReport>)> {
    run.reporter.progress(ProgressStep::Selecting);
    let selection = candidates(run).map_err(|error| (error, None))?;
    let mut selector = Selector::with_named_credential(run).await.map_err(|error| (error, None))?;
    if may_meet_weights(run, &selection) {
        selector.affinity = affinity(run, job);
    }
    let mut pool = selector.pool_of(selection);
    let target = selector.first(&mut pool).await;
    if run.plan.settings.force_full_evaluation {
        pool.all(&selector.keyring()).await;
    }
    let report = selector.report(&pool);
    match target {
        Some(target) => Ok(Selected { selector, pool, target, report }),
        // A cancelled search for keys finds none, which is not why it failed.
        None => Err((run.check_alive().err().unwrap_or_else(|| pool.no_winner()), Some(report))),
    }
}

/// Telling a conversation by its opening takes a pass over it, which other runs are spared.
fn may_meet_weights(run: &Run, selection: &Selection) -> bool {
    let catalog = &run.engine.catalog;
    let has_weighted_keys = || catalog.credentials.values().any(|credential| credential.weight.is_some());
    selection.has_weights()
        || (catalog.has_weights && (!run.plan.settings.refusal_fallbacks.is_empty() || has_weighted_keys()))
}

/// The run's candidates, in the catalog's order.
pub fn candidates(run: &Run) -> Result<Selection, Error> {
    if let Some(arm) = &run.lineage.arm {
        return Ok(arm.selection.clone());
    }
    let query = Query { model: run.plan.model.as_deref(), ..query(run) };
    let configurations = &run.engine.catalog.configurations;
    if let Some(name) = query.configuration
        && !configurations.contains_key(name)
    {
        let hint = suggestion(name, configurations.keys().map(String::as_str));
        return Err(Error::invalid(format!("there is no configuration `{name}`{hint}")));
    }
    let mut selection = match run.plan.usual_selection.get() {
        _ if query.vendor.is_some() || query.configuration.is_some() => query.select()?,
        Some(usual) => usual.clone(),
        None => {
            let selection = query.select()?;
            run.plan.usual_selection.get_or_init(|| selection).clone()
        }
    };
    if run.is_pinned()
        && let Some(first) = selection.candidates.first().map(|first| first.offering.model.clone())
    {
        selection.candidates.retain(|candidate| {
            candidate.offering.model == first
                && query.vendor.is_none_or(|vendor| vendor == candidate.offering.vendor.name)
        });
    }
    Ok(selection)
}

/// The query for every model that the run lists.
pub fn query(run: &Run) -> Query<'_> {
    Query {
        catalog: &run.engine.catalog,
        kind: run.kind(),
        settings: &run.plan.settings,
        bindings: &run.plan.bindings,
        model: None,
        vendor: run.request.details.vendor_id.as_deref(),
        configuration: run.request.details.configuration_id.as_deref(),
    }
}

/// Picks from a pool of candidates, by the run's keys and by what earlier runs have learned.
pub struct Selector<'a> {
    run: &'a Run,
    /// The request's `credentialId`, resolved, with its type.
    named_credential: Option<(String, Credential)>,
    affinity: Affinity,
}

impl<'a> Selector<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, named_credential: None, affinity: Affinity::default() }
    }

    /// The candidates in this conversation's order. An arm's are in its parent's already.
    pub fn pool_of(&self, mut selection: Selection) -> CandidatePool {
        if self.run.lineage.arm.is_none() {
            selection.balance(self.affinity, self.run.keeps_its_model());
        }
        CandidatePool::new(selection)
    }

    async fn with_named_credential(run: &'a Run) -> Result<Self, Error> {
        let mut selector = Self::new(run);
        if let Some(id) = &run.request.details.credential_id {
            let named = selector.keyring().named(id).await;
            run.check_alive()?;
            selector.named_credential = Some(named?);
        }
        Ok(selector)
    }

    pub async fn first(&self, pool: &mut CandidatePool) -> Option<Target> {
        // An outage must not change the model of a run that has to keep it.
        if self.run.keeps_its_model()
            && let Some(first) = pool.first(&self.keyring(), &|_| Health::Ready).await
            && self.health(&first) != Health::Ready
        {
            pool.confine_to(first.offering());
        }
        let target = pool.first(&self.keyring(), &|target| self.health(target)).await?;
        self.warn_of_skipped(pool, Some(&target));
        Some(target)
    }

    /// The candidates that may follow `failed` after `error`, best first, by their places in the pool.
    pub fn successors(
        &self,
        pool: &mut CandidatePool,
        failed: &Target,
        settings: &ResolvedSettings,
        error: &Error,
        reaction: Reaction,
    ) -> Vec<usize> {
        let run = self.run;
        if run.is_pinned() || settings.failover_strategy == FailoverStrategy::None {
            return Vec::new();
        }
        if run.keeps_its_model() {
            pool.confine_to(failed.offering());
        }
        let order = pool.successors(failed, reaction, settings);
        let question = || OrderQuery {
            run: run.info(),
            error: error.clone(),
            candidates: order.iter().filter_map(|index| pool.describe(*index)).collect(),
        };
        match run.reporter.ask("failover.order", run.context.services.failover_order.as_ref(), question) {
            Some(picks) => picks.into_iter().filter_map(|pick| order.get(pick).copied()).collect(),
            None => order,
        }
    }

    pub async fn first_of(&self, pool: &mut CandidatePool, order: &[usize]) -> Option<Target> {
        let target = pool.first_of(order, &self.keyring(), &|target| self.health(target)).await;
        self.warn_of_skipped(pool, target.as_ref());
        target
    }

    pub fn health(&self, target: &Target) -> Health {
        let run = self.run;
        let now = run.now();
        let state = &run.engine.state;
        let offering = target.offering();
        if let Some(wait_ms) = state.cooldowns.remaining_ms(target, now) {
            Health::RateLimited { wait_ms }
        } else if run.is_pinned() {
            Health::Ready
        } else if run.plan.settings.has_circuits() && state.circuits.is_open(offering, run.agent_id(), now) {
            Health::CircuitOpen
        } else if state.traffic.is_at_limit(offering, now) {
            Health::AtTokenLimit
        } else {
            Health::Ready
        }
    }

    pub fn report(&self, pool: &CandidatePool) -> SelectionReport {
        pool.report(self.run.request.details.configuration_id.as_deref())
    }

    pub fn warn_of_skipped(&self, pool: &mut CandidatePool, chosen: Option<&Target>) {
        for skipped in pool.take_newly_skipped(chosen).into_iter().take(MOST_SKIP_WARNINGS) {
            let why = match skipped.availability {
                Availability::NoCredentials => "it has no key",
                Availability::CircuitOpen => "its circuit is open, after repeated failures",
                Availability::RateLimited => "it asked for a wait that has not passed",
                Availability::AtTokenLimit => "it has used its `tokensPerMinute`",
                // Whoever found it unsuitable knows the reason, and has said so.
                Availability::Unsuitable | Availability::Available | Availability::NotEvaluated => continue,
            };
            self.run.reporter.warn(&format!("skipped {} at {}: {why}", skipped.model, skipped.vendor));
        }
    }

    pub fn keyring(&self) -> Keyring<'_> {
        let run = self.run;
        let details = &run.request.details;
        let resolver = run.context.services.credentials.as_ref().map(|resolve| -> Box<Resolver> {
            Box::new(move |query: CredentialQuery| -> Task<'_, Option<Secret>> {
                Box::pin(async move {
                    run.check_alive().ok()?;
                    let answer = run.await_host(resolve(&query)).await.ok()?;
                    run.reporter.unless_failed("credentials", answer)
                })
            })
        });
        Keyring {
            catalog: &run.engine.catalog,
            environment: &*run.context.host.environment,
            resolver,
            scope: run.plan.settings.credential_scope,
            named: self.named_credential.as_ref(),
            api_keys: details.api_keys.as_ref(),
            agent_id: run.agent_id(),
            user_id: details.user.as_ref().and_then(|user| user.id.as_deref()),
            affinity: self.affinity,
            now_ms: run.now(),
        }
    }
}
