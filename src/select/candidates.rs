//! Orders the offerings that could serve a run. Keys are not looked at here.

use std::rc::Rc;

use indexmap::IndexSet;

use super::CandidateSource;
use crate::catalog::{
    Binding, Catalog, FailoverStrategy, Model, Offering, PowerPreference, ResolvedSettings, SelectionStrategy,
};
use crate::chat::{Error, ModelKind};

const PREFERRED_VENDOR_SCORE: i64 = 1000;

#[derive(Clone, Debug)]
pub struct Candidate {
    pub offering: Rc<Offering>,
    pub binding: Option<Rc<Binding>>,
    pub source: CandidateSource,
    /// Its vendor was asked for, so it comes before its model's other offerings whatever their weights.
    pub is_preferred: bool,
}

pub struct Query<'a> {
    pub catalog: &'a Catalog,
    pub kind: ModelKind,
    pub settings: &'a ResolvedSettings,
    pub bindings: &'a [Rc<Binding>],
    /// The only model that may run.
    pub model: Option<&'a str>,
    pub vendor: Option<&'a str>,
    pub configuration: Option<&'a str>,
}

#[derive(Clone)]
pub struct Selection {
    pub strategy: SelectionStrategy,
    pub candidates: Vec<Candidate>,
    /// Further candidates that only failover by power rank may reach.
    pub reserves: Vec<Candidate>,
}

/// A binding that applies, with its tier and its model.
type Tiered = (i64, Rc<Binding>, Rc<Model>);

/// Candidates with the keys that order them, lowest first.
type Ranking = Vec<([i64; 3], Candidate)>;

impl Query<'_> {
    pub fn select(&self) -> Result<Selection, Error> {
        let is_bound = !self.bindings.is_empty();
        let strategy = self.settings.selection_strategy;
        let is_closed = self.settings.require_specific_models;
        let mut ranking = Ranking::new();
        match (self.model, strategy) {
            (Some(model), _) => self.rank_pinned(model, &mut ranking)?,
            (None, SelectionStrategy::Specific) => self.rank_specific(is_closed, &mut ranking)?,
            (None, _) if is_bound => self.rank_scored(&mut ranking)?,
            (None, _) => self.rank_unbound(strategy, &mut ranking),
        }
        ranking.sort_by_key(|(key, _)| *key);
        let selected = ranking.len();
        let by_power = self.settings.failover_strategy == FailoverStrategy::PowerRank;
        if by_power && self.model.is_none() && !(is_bound && is_closed) {
            for model in self.pool() {
                self.expand(model, None, CandidateSource::PowerRank, &|_| [0; 3], &mut ranking);
            }
        }
        let mut selection = Selection { strategy, candidates: Vec::new(), reserves: Vec::new() };
        let mut seen = IndexSet::new();
        let is_alone = ranking.len() == 1;
        for (index, (_, candidate)) in ranking.into_iter().enumerate() {
            let Offering { model, vendor, api_name, .. } = &*candidate.offering;
            if is_alone || seen.insert([model, "\n", &vendor.name, "\n", api_name].concat()) {
                let list = if index < selected { &mut selection.candidates } else { &mut selection.reserves };
                list.push(candidate);
            }
        }
        Ok(selection)
    }

    fn rank_pinned(&self, name: &str, ranking: &mut Ranking) -> Result<(), Error> {
        let model = self.model_named(name)?;
        if !self.fits(&model) {
            return Err(self.wrong_kind(&model));
        }
        let bound = self.usable_bindings()?;
        self.expand(&model, None, CandidateSource::Explicit, &|_| [0; 3], ranking);
        for (_, candidate) in ranking {
            let vendor = &candidate.offering.vendor.name;
            let matching = bound.iter().filter(|(_, binding, _)| {
                binding.model == name && binding.vendor.as_ref().is_none_or(|bound| bound == vendor)
            });
            candidate.binding =
                matching.min_by_key(|(tier, ..)| *tier).map(|(_, binding, _)| binding.clone());
        }
        Ok(())
    }

    fn rank_specific(&self, is_closed: bool, ranking: &mut Ranking) -> Result<(), Error> {
        let mut weighted_ranks = 0.0;
        let mut weights = 0.0;
        for (tier, binding, model) in self.usable_bindings()? {
            let weight = if model.offerings.is_empty() { 0.0 } else { f64::from(binding.priority.max(1)) };
            weighted_ranks += weight * f64::from(model.power_rank);
            weights += weight;
            let key = [tier, -i64::from(binding.priority), 0];
            self.expand(&model, Some(&binding), CandidateSource::Binding, &|_| key, ranking);
        }
        if !is_closed {
            let target = if weights > 0.0 { (weighted_ranks / weights).round() as i64 } else { 0 };
            let bound: IndexSet<_> = self.bindings.iter().map(|binding| binding.model.clone()).collect();
            for model in self.pool().filter(|model| !bound.contains(&model.name)) {
                let rank = i64::from(model.power_rank);
                let key = [i64::MAX, (rank - target).abs(), -rank];
                self.expand(model, None, CandidateSource::PowerMatch, &|_| key, ranking);
            }
        }
        Ok(())
    }

    fn rank_scored(&self, ranking: &mut Ranking) -> Result<(), Error> {
        for (tier, binding, model) in self.usable_bindings()? {
            let key = |offering: &Offering| {
                let standing =
                    if self.prefers(offering) { PREFERRED_VENDOR_SCORE } else { offering.priority.into() };
                [tier, -(10 * i64::from(binding.priority) + standing), 0]
            };
            self.expand(&model, Some(&binding), CandidateSource::Binding, &key, ranking);
        }
        Ok(())
    }

    fn rank_unbound(&self, strategy: SelectionStrategy, ranking: &mut Ranking) {
        let pool = self.pool().filter(|model| {
            model.power_rank >= self.settings.min_power_rank
                && (self.vendor.is_none() || model.offerings.iter().any(|offering| self.prefers(offering)))
        });
        let pool: Vec<_> = pool.collect();
        let total: i64 = pool.iter().map(|model| i64::from(model.power_rank)).sum();
        let (preference, source) = match strategy {
            SelectionStrategy::ByPower => (self.settings.power_preference, CandidateSource::PowerRank),
            _ => (PowerPreference::Highest, CandidateSource::ModelKind),
        };
        for model in &pool {
            let rank = i64::from(model.power_rank);
            let key = match preference {
                PowerPreference::Highest => -rank,
                PowerPreference::Lowest => rank,
                // The distance from the mean, times the pool's size to keep it whole.
                PowerPreference::Balanced => (rank * pool.len() as i64 - total).abs(),
            };
            self.expand(model, None, source, &|_| [key, 0, 0], ranking);
        }
    }

    fn usable_bindings(&self) -> Result<Vec<Tiered>, Error> {
        let parent = |name: &&str| self.catalog.configurations.get(*name)?.parent.as_deref();
        let tiers = || std::iter::successors(self.configuration, parent).map(Some).chain([None]);
        let mut usable = Vec::new();
        let mut misfit = None;
        for binding in self.bindings.iter().filter(|binding| !binding.disabled) {
            let Some(tier) = tiers().position(|tier| tier == binding.configuration.as_deref()) else {
                continue;
            };
            match self.model_named(&binding.model)? {
                model if self.fits(&model) => usable.push((tier as i64, binding.clone(), model)),
                model => misfit = misfit.or(Some(model)),
            }
        }
        match misfit {
            Some(model) if usable.is_empty() => Err(self.wrong_kind(&model)),
            _ => Ok(usable),
        }
    }

    /// Adds the model's offerings to `ranking`, the preferred vendor's first.
    fn expand(
        &self,
        model: &Model,
        binding: Option<&Rc<Binding>>,
        source: CandidateSource,
        key: &dyn Fn(&Offering) -> [i64; 3],
        ranking: &mut Ranking,
    ) {
        let only = binding.and_then(|binding| binding.vendor.as_ref());
        for is_preferred in [true, false] {
            for offering in &model.offerings {
                if self.prefers(offering) == is_preferred
                    && only.is_none_or(|only| *only == offering.vendor.name)
                {
                    let candidate = Candidate {
                        offering: offering.clone(),
                        binding: binding.cloned(),
                        source,
                        is_preferred,
                    };
                    ranking.push((key(offering), candidate));
                }
            }
        }
    }

    fn pool(&self) -> impl Iterator<Item = &Rc<Model>> {
        self.catalog.models.values().filter(|model| model.kind == self.kind && !model.offerings.is_empty())
    }

    fn prefers(&self, offering: &Offering) -> bool {
        self.vendor == Some(&offering.vendor.name)
    }

    fn fits(&self, model: &Model) -> bool {
        model.kind == self.kind || !model.kind_is_known
    }

    fn model_named(&self, name: &str) -> Result<Rc<Model>, Error> {
        self.catalog.model(name).map_err(|message| Error::invalid(message).with_code("model_not_found"))
    }

    fn wrong_kind(&self, model: &Model) -> Error {
        Error::invalid(format!(
            "model `{}` is of kind {}, but this call needs {}",
            model.name, model.kind, self.kind
        ))
    }
}
