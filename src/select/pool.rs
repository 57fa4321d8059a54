//! One run's candidates: which have keys, which are used up, and which comes next.

use std::rc::Rc;

use super::{
    Access, Availability, Candidate, CandidateReport, Keyring, Reaction, Selection, SelectionReport,
};
use crate::catalog::{
    FailoverModelStrategy, FailoverStrategy, Offering, ResolvedSettings, SelectionStrategy,
};
use crate::chat::{Error, ErrorClass};
use crate::host::Credential;

/// A candidate with the key to call it with.
#[derive(Clone)]
pub struct Target {
    index: usize,
    pub candidate: Candidate,
    pub credential: Option<Credential>,
}

impl Target {
    pub fn offering(&self) -> &Rc<Offering> {
        &self.candidate.offering
    }

    /// The same candidate with another of its keys that is not rate-limited. `tried` gains those passed over.
    pub async fn with_spare_key(
        &self,
        keyring: &Keyring<'_>,
        tried: &mut Vec<Credential>,
        health: &dyn Fn(&Self) -> Health,
    ) -> Option<Self> {
        tried.push(self.credential.clone()?);
        loop {
            let credential = keyring.spare(&self.candidate, tried).await?;
            let spare = Self { credential: Some(credential.clone()), ..self.clone() };
            if !matches!(health(&spare), Health::RateLimited { .. }) {
                return Some(spare);
            }
            tried.push(credential);
        }
    }
}

/// What earlier runs have learned about a target, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Ready,
    AtTokenLimit,
    CircuitOpen,
    /// The provider asked not to be called for this much longer.
    RateLimited {
        wait_ms: u64,
    },
}

struct Entry {
    candidate: Candidate,
    /// Looked for at most once.
    access: Option<Access>,
    availability: Availability,
    ruled_out: bool,
}

pub struct CandidatePool {
    strategy: SelectionStrategy,
    entries: Vec<Entry>,
    /// How many entries selection chose. The rest are reserves for failover.
    selected: usize,
    winner: Option<usize>,
    /// Entries that were skipped, and that nobody has been told of yet.
    newly_skipped: Vec<usize>,
}

impl CandidatePool {
    pub fn new(Selection { strategy, candidates, reserves }: Selection) -> Self {
        let selected = candidates.len();
        let entry = |candidate| Entry {
            candidate,
            access: None,
            availability: Availability::NotEvaluated,
            ruled_out: false,
        };
        let entries = candidates.into_iter().chain(reserves).map(entry).collect();
        Self { strategy, entries, selected, winner: None, newly_skipped: Vec::new() }
    }

    /// The first candidate with a key, among those that selection chose and that are not ruled out.
    pub async fn first(
        &mut self,
        keyring: &Keyring<'_>,
        health: &dyn Fn(&Target) -> Health,
    ) -> Option<Target> {
        let order: Vec<_> = (0..self.selected).collect();
        let target = self.first_of(&order, keyring, health).await;
        self.winner = target.as_ref().map(|target| target.index).or(self.winner);
        target
    }

    /// Every selected candidate that has a key, in order.
    pub async fn all(&mut self, keyring: &Keyring<'_>) -> Vec<Target> {
        let mut targets = Vec::new();
        for index in 0..self.selected {
            targets.extend(self.target(index, keyring).await);
        }
        targets
    }

    /// The candidates that `strategy` would try after `failed`, best first, by index.
    pub fn successors(&self, failed: &Target, reaction: Reaction, settings: &ResolvedSettings) -> Vec<usize> {
        let from = failed.offering();
        let strategy = settings.failover_strategy;
        let model_strategy = settings.failover_model_strategy;
        let mut ranked = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let offering = &entry.candidate.offering;
            let same_model = offering.model == from.model;
            let rank = match (strategy, model_strategy) {
                _ if entry.ruled_out || index == failed.index || rules_out(reaction, from, offering) => None,
                (FailoverStrategy::None, _) => None,
                (FailoverStrategy::PowerRank, _) => Some(-i64::from(offering.power_rank)),
                (FailoverStrategy::SameModelDifferentVendor, _)
                | (_, FailoverModelStrategy::RequireSameModel) => same_model.then_some(0),
                (_, FailoverModelStrategy::PreferSameModel) => Some((!same_model).into()),
                (_, FailoverModelStrategy::PreferDifferentModel) => Some(same_model.into()),
            };
            ranked.extend(rank.map(|rank| (rank, index)));
        }
        ranked.sort();
        ranked.into_iter().map(|(_, index)| index).collect()
    }

    /// The first of `order` that has a key and is healthy. When none is, the least unhealthy.
    pub async fn first_of(
        &mut self,
        order: &[usize],
        keyring: &Keyring<'_>,
        health: &dyn Fn(&Target) -> Health,
    ) -> Option<Target> {
        let mut last_resort: Option<(Health, Target)> = None;
        for &index in order {
            let Some(target) = self.target(index, keyring).await else { continue };
            let state = health(&target);
            let availability = match state {
                Health::Ready => return Some(target),
                Health::AtTokenLimit => Availability::AtTokenLimit,
                Health::CircuitOpen => Availability::CircuitOpen,
                Health::RateLimited { .. } => {
                    if let Some(spare) = target.with_spare_key(keyring, &mut Vec::new(), health).await {
                        return Some(spare);
                    }
                    Availability::RateLimited
                }
            };
            self.mark(index, availability);
            if last_resort.as_ref().is_none_or(|(best, _)| state < *best) {
                last_resort = Some((state, target));
            }
        }
        last_resort.map(|(_, target)| target)
    }

    /// Whether any candidate but this one might still be called.
    pub fn has_others(&self, target: &Target) -> bool {
        let mut entries = self.entries.iter().enumerate();
        entries.any(|(index, entry)| index != target.index && !entry.ruled_out)
    }

    /// Leaves `failed` for good, and every candidate that its failure rules out.
    pub fn leave(&mut self, failed: &Target, reaction: Reaction) {
        for (index, entry) in self.entries.iter_mut().enumerate() {
            entry.ruled_out |=
                index == failed.index || rules_out(reaction, failed.offering(), &entry.candidate.offering);
        }
    }

    /// Lets the candidates that were left be called again.
    pub fn readmit_all(&mut self) {
        for entry in &mut self.entries {
            entry.ruled_out = false;
        }
    }

    /// Leaves a candidate that cannot take this request.
    pub fn pass_over(&mut self, target: &Target) {
        self.mark(target.index, Availability::Unsuitable);
        self.leave(target, Reaction::DropCandidate);
    }

    /// Rules out every other model.
    pub fn confine_to(&mut self, kept: &Offering) {
        for Entry { candidate: Candidate { offering, .. }, ruled_out, .. } in &mut self.entries {
            *ruled_out |= !offering.is_same_model_as(kept);
        }
    }

    /// The candidates that have been skipped since this was last asked, other than the one `chosen`.
    pub fn take_newly_skipped(&mut self, chosen: Option<&Target>) -> Vec<CandidateReport> {
        let skipped = std::mem::take(&mut self.newly_skipped).into_iter();
        let skipped = skipped.filter(|index| chosen.is_none_or(|chosen| chosen.index != *index));
        skipped.filter_map(|index| self.describe(index)).collect()
    }

    pub fn describe(&self, index: usize) -> Option<CandidateReport> {
        self.entries.get(index).map(|Entry { candidate, availability, .. }| CandidateReport {
            model: candidate.offering.model.clone(),
            vendor: candidate.offering.vendor.name.clone(),
            source: candidate.source,
            availability: *availability,
        })
    }

    pub fn report(&self, configuration: Option<&str>) -> SelectionReport {
        SelectionReport {
            strategy: self.strategy,
            configuration: configuration.map(Into::into),
            reason: match self.winner {
                Some(0) => "the first candidate was available",
                Some(_) => "earlier candidates were not available",
                None => "no candidate was available",
            },
            fallback_used: self.winner.is_some_and(|winner| winner > 0),
            candidates: (0..self.selected).filter_map(|index| self.describe(index)).collect(),
        }
    }

    /// Says why nothing can be called, and how to supply keys.
    pub fn no_winner(&self) -> Error {
        const MOST_LISTED: usize = 20;
        if self.selected == 0 {
            let message = "no model can serve this call: name one, such as `model: \"openai/gpt-5-mini\"`, or check \
                           the status, kind and configuration of the catalog's models";
            return Error::invalid(message).with_code("no_candidates");
        }
        let mut message = String::from("no candidate has a key:");
        for Entry { candidate: Candidate { offering, .. }, .. } in
            self.entries.iter().take(self.selected.min(MOST_LISTED))
        {
            let vendor = &offering.vendor;
            let variable = vendor.api_key_env.first().map_or("the vendor's `apiKeyEnv`", String::as_str);
            message +=
                &format!("\n  {} at {}: set {variable}, or pass `apiKeys.{1}`", offering.model, vendor.name);
        }
        if self.selected > MOST_LISTED {
            message += &format!("\n  and {} more", self.selected - MOST_LISTED);
        }
        Error::new(ErrorClass::NoCredentials, message)
    }

    async fn target(&mut self, index: usize, keyring: &Keyring<'_>) -> Option<Target> {
        let entry = self.entries.get_mut(index).filter(|entry| !entry.ruled_out)?;
        if entry.access.is_none() {
            let access = keyring.access(&entry.candidate).await;
            entry.availability = Availability::Available;
            if access == Access::Missing {
                entry.availability = Availability::NoCredentials;
                self.newly_skipped.push(index);
            }
            entry.access = Some(access);
        }
        let credential = match entry.access.as_ref()? {
            Access::Missing => return None,
            Access::Keyless => None,
            Access::With(credential) => Some(credential.clone()),
        };
        Some(Target { index, candidate: entry.candidate.clone(), credential })
    }

    fn mark(&mut self, index: usize, availability: Availability) {
        if let Some(entry) = self.entries.get_mut(index) {
            entry.availability = availability;
            self.newly_skipped.push(index);
        }
    }
}

fn rules_out(reaction: Reaction, failed: &Offering, other: &Offering) -> bool {
    let context = |offering: &Offering| offering.capabilities.max_input_tokens.unwrap_or(0);
    match reaction {
        Reaction::DropVendor => other.vendor.name == failed.vendor.name,
        Reaction::NeedLargerContext => context(other) <= context(failed),
        Reaction::DropCandidate | Reaction::Stop => false,
    }
}
