//! A run's candidates, and the one whose turn it is.

use std::cell::OnceCell;

use super::run::{Deadline, Run};
use super::{OrderQuery, ProgressStep};
use crate::catalog::{FailoverStrategy, Offering, ResolvedSettings};
use crate::chat::{Error, ModelKind};
use crate::host::{Secret, Task};
use crate::json::suggestion;
use crate::select::{CredentialQuery, Failover, Keyring, Query, Reaction, Resolver, Roster, Seat, Selection};

pub(super) struct Lineup {
    pub roster: Roster,
    pub seat: Seat,
    pub failover: Failover,
    /// When the seat was taken, from which its vendor's deadline counts.
    seated_at: u64,
}

impl Lineup {
    pub fn take_seat(&mut self, run: &Run, seat: Seat) {
        (self.seat, self.seated_at) = (seat, run.now());
    }

    pub fn deadline(&self, run: &Run) -> Option<Deadline> {
        match self.seat.offering().vendor.provider.deadline_ms {
            vendors @ Some(_) if run.plan.provider.deadline_ms.is_none() => {
                run.deadline_from(self.seated_at, vendors)
            }
            _ => run.deadline(),
        }
    }
}

impl Run {
    /// The candidates for this run's own request.
    pub fn selection(&self) -> Result<Selection, Error> {
        if let Some(arm) = &self.lineage.arm {
            return Ok(arm.selection.clone());
        }
        let configurations = &self.engine.catalog.configurations;
        if let Some(name) =
            self.record.configuration_id.as_ref().filter(|name| !configurations.contains_key(*name))
        {
            let hint = suggestion(name, configurations.keys().map(String::as_str));
            return Err(Error::invalid(format!("there is no configuration `{name}`{hint}")));
        }
        let query = self.query(self.plan.model.as_deref());
        let is_usual = query.kind == ModelKind::Chat && query.vendor.or(query.configuration).is_none();
        let usual = Some(&self.plan.usual_selection).filter(|_| is_usual);
        let mut selection = match usual.and_then(OnceCell::get) {
            Some(selection) => selection.clone(),
            None => query.select()?,
        };
        if let Some(usual) = usual {
            usual.get_or_init(|| selection.clone());
        }
        if self.is_pinned()
            && let Some(first) = selection.candidates.first().map(|first| first.offering.model.clone())
        {
            let vendor = self.request.details.vendor_id.as_ref();
            selection.candidates.retain(|candidate| {
                candidate.offering.model == first
                    && vendor.is_none_or(|vendor| *vendor == candidate.offering.vendor.name)
            });
        }
        Ok(selection)
    }

    pub fn query<'a>(&'a self, model: Option<&'a str>) -> Query<'a> {
        Query {
            catalog: &self.engine.catalog,
            kind: self.record.kind,
            settings: &self.plan.settings,
            bindings: &self.plan.bindings,
            model,
            vendor: self.request.details.vendor_id.as_deref(),
            configuration: self.record.configuration_id.as_deref(),
        }
    }

    /// Selects, and seats the first candidate that has a key.
    pub async fn line_up(&mut self) -> Result<Lineup, Error> {
        self.progress(ProgressStep::Selecting, None);
        let mut roster = Roster::new(self.selection()?);
        if let Some(id) = &self.request.details.credential_id {
            let named = self.keyring().named(id).await;
            self.named_credential = Some(self.check_alive().and(named)?);
        }
        let seat = self.first_seat(&mut roster).await;
        if self.plan.settings.force_full_evaluation {
            roster.all(&self.keyring()).await;
        }
        self.summary.selection = Some(roster.report(self.record.configuration_id.as_deref()));
        let lineup = self.seated(roster, seat)?;
        self.record.original_model = Some(lineup.seat.offering().model.clone());
        self.record.original_vendor = Some(lineup.seat.offering().vendor.name.clone());
        self.last_seated = Some(lineup.seat.candidate.clone());
        Ok(lineup)
    }

    pub async fn first_seat(&mut self, roster: &mut Roster) -> Option<Seat> {
        // An outage must not change the model of a run that has to keep it.
        if self.keeps_its_model()
            && let Some(first) = roster.first(&self.keyring(), &|_| false).await
            && self.is_open(first.offering())
        {
            roster.confine_to(first.offering());
        }
        let seat = roster.first(&self.keyring(), &|offering| self.is_open(offering)).await;
        // When no candidate has a key, the run's error says so instead.
        if seat.is_some() {
            self.warn_of_keyless(roster);
        }
        seat
    }

    pub fn seated(&self, roster: Roster, seat: Option<Seat>) -> Result<Lineup, Error> {
        // A cancelled search for keys finds none, which is not why it failed.
        let seat = seat.ok_or_else(|| self.check_alive().err().unwrap_or_else(|| roster.no_winner()))?;
        Ok(Lineup { roster, seat, failover: Failover::default(), seated_at: self.now() })
    }

    /// The candidate that would follow the seated one after `error`.
    pub async fn next_seat(
        &mut self,
        lineup: &mut Lineup,
        settings: &ResolvedSettings,
        error: &Error,
        reaction: Reaction,
    ) -> Option<Seat> {
        if self.is_pinned() || settings.failover_strategy == FailoverStrategy::None {
            return None;
        }
        let roster = &mut lineup.roster;
        if self.keeps_its_model() {
            roster.confine_to(lineup.seat.offering());
        }
        let mut order = roster.successors(&lineup.seat, reaction, settings);
        let question = || OrderQuery {
            run: self.info(),
            error: error.clone(),
            candidates: order.iter().filter_map(|index| roster.describe(*index)).collect(),
        };
        if let Some(picks) =
            self.ask("failover.order", self.context.services.failover_order.as_ref(), question)
        {
            order = picks.into_iter().filter_map(|pick| order.get(pick).copied()).collect();
        }
        let seat = roster.first_of(order, &self.keyring(), &|offering| self.is_open(offering)).await;
        self.warn_of_keyless(roster);
        seat
    }

    pub fn keyring(&self) -> Keyring<'_> {
        let details = &self.request.details;
        let resolver = self.context.services.credentials.as_ref().map(|resolve| -> Box<Resolver> {
            Box::new(move |query: CredentialQuery| -> Task<'_, Option<Secret>> {
                Box::pin(async move {
                    self.check_alive().ok()?;
                    let answer = self.consult(&mut resolve(&query)).await.ok()?;
                    answer.inspect_err(|problem| self.log_hook_failure("credentials", problem)).ok()?
                })
            })
        });
        Keyring {
            catalog: &self.engine.catalog,
            environment: &*self.context.host.environment,
            resolver,
            scope: self.plan.settings.credential_scope,
            named: self.named_credential.as_ref(),
            api_keys: details.api_keys.as_ref(),
            agent_id: self.agent_id(),
            user_id: details.user.as_ref().and_then(|user| user.id.as_deref()),
            now_ms: self.now(),
        }
    }

    /// A pinned run must, and two embedding models' vectors cannot be compared.
    pub fn keeps_its_model(&self) -> bool {
        self.is_pinned() || self.record.kind == ModelKind::Embedding
    }

    fn is_open(&self, offering: &Offering) -> bool {
        !self.is_pinned() && self.engine.circuits.is_open(offering, self.agent_id(), self.now())
    }

    pub fn warn_of_keyless(&mut self, roster: &mut Roster) {
        const MOST_WARNINGS: usize = 20;
        for offering in roster.take_newly_keyless().into_iter().take(MOST_WARNINGS) {
            self.warn(format!("skipped {} at {}: it has no key", offering.model, offering.vendor.name));
        }
    }
}
