//! The deployments that share a `model_name`.

use serde_json::{Map, Value, json};

use super::deployment::Deployment;
use crate::catalog::is_pattern;
use crate::import::section::{Notes, tidy};

#[derive(Default)]
pub struct Group(Vec<Deployment>);

impl Group {
    pub fn add(&mut self, mut new: Deployment, notes: &Notes) {
        if let Some(first) = self.0.iter().find(|old| old.is_same_offering(&new))
            && (first.offering(), first.order) != (new.offering(), new.order)
        {
            let why = "it is its group's second at this address and model, so only its weight is carried";
            notes.left.add(&new.place, why);
        }
        if let Some(first) = self.0.iter().find(|old| old.vendor == new.vendor)
            && !is_pattern(&new.group)
            && first.extra_body != new.extra_body
        {
            let why = "a group has one `extra_body` for each vendor, which is that of its first deployment";
            notes.left.add(&new.place, why);
            new.extra_body.clone_from(&first.extra_body);
        }
        self.0.push(new);
    }

    pub fn is_wildcard(&self) -> bool {
        self.0.iter().any(|deployment| is_pattern(&deployment.group))
    }

    pub fn is_chat(&self) -> bool {
        self.0.iter().all(|deployment| deployment.kind.is_none())
    }

    pub fn size(&self) -> usize {
        self.members().len()
    }

    /// Its entry under `models`. A wildcard has none.
    pub fn model(&self) -> Option<Value> {
        if self.is_wildcard() {
            return None;
        }
        let mut model = Map::new();
        model.extend(
            self.0.iter().find_map(|deployment| deployment.kind).map(|kind| ("kind".into(), json!(kind))),
        );
        let offering = |(deployment, standing): (&Deployment, Map<_, _>)| {
            let mut offering = deployment.offering();
            offering.extend(standing);
            offering
        };
        match &self.members().into_iter().map(offering).collect::<Vec<_>>()[..] {
            [only] => model.extend(only.clone()),
            several => model.extend([("offerings".into(), json!(several))]),
        }
        Some(model.into())
    }

    /// What stands for it in a route's `models`. A wildcard's `*` is replaced by `matched`.
    pub fn entries(&self, name: &str, matched: &str, notes: &Notes) -> Vec<Value> {
        if !self.is_wildcard() {
            return vec![entry(name.into(), Map::new(), self.common_parameters(notes))];
        }
        let of_member = |(deployment, standing): (&Deployment, _)| {
            let model = format!("{}/{}", deployment.vendor, deployment.api_name.replace('*', matched));
            entry(model, standing, with_extra_bodies(deployment.parameters.clone(), [deployment]))
        };
        self.members().into_iter().map(of_member).collect()
    }

    /// Keys for its route. Where its deployments differ, the most lenient holds.
    pub fn limits(&self, notes: &Notes) -> Map<String, Value> {
        let mut limits = Map::new();
        for (key, value) in self.0.iter().flat_map(|deployment| &deployment.limits) {
            if limits.get(key).and_then(Value::as_f64) < value.as_f64() {
                limits.insert(key.clone(), value.clone());
            }
        }
        for deployment in self.0.iter().filter(|deployment| deployment.limits != limits) {
            let what = "time limits and retries are a route's, so it has the highest that its group sets";
            notes.changed.add(&deployment.place, what);
        }
        limits
    }

    fn common_parameters(&self, notes: &Notes) -> Map<String, Value> {
        let mut common = Map::new();
        for deployment in &self.0 {
            for (key, value) in &deployment.parameters {
                if self.0.iter().all(|other| other.parameters.get(key) == Some(value)) {
                    common.insert(key.clone(), value.clone());
                } else {
                    let why = format!(
                        "its group's deployments differ in `{key}`; list each with `modelParameters`"
                    );
                    notes.left.add(&deployment.place, &why);
                }
            }
        }
        with_extra_bodies(common, &self.0)
    }

    /// Each deployment with its `weight` and `priority`. One that is listed twice has the weight of both.
    fn members(&self) -> Vec<(&Deployment, Map<String, Value>)> {
        let mut members: Vec<(&Deployment, f64)> = Vec::new();
        for (deployment, weight) in self.0.iter().zip(self.weights()) {
            match members.iter_mut().find(|(other, _)| other.is_same_offering(deployment)) {
                Some((_, sum)) => *sum += weight,
                None => members.push((deployment, weight)),
            }
        }
        let last_order = self.0.iter().filter_map(|deployment| deployment.order).fold(0.0, f64::max);
        let standing = |deployment: &Deployment, weight: f64| {
            let mut standing = Map::new();
            let peers = members.iter().filter(|(other, _)| other.order == deployment.order).count();
            if let Some(order) = deployment.order.filter(|_| peers < members.len()) {
                standing.insert("priority".into(), tidy(last_order + 1.0 - order));
            }
            if peers > 1 {
                standing.insert("weight".into(), tidy(weight));
            }
            standing
        };
        members.iter().map(|(deployment, weight)| (*deployment, standing(deployment, *weight))).collect()
    }

    /// As LiteLLM's shuffle weighs those of one `order`: by the first measure that any has, or else evenly.
    fn weights(&self) -> impl Iterator<Item = f64> {
        let measure = |deployment: &Deployment, at: usize| {
            deployment.measures.get(at).copied().flatten().unwrap_or(0.0)
        };
        self.0.iter().map(move |deployment| {
            let peers = || self.0.iter().filter(|other| other.order == deployment.order);
            let in_use =
                (0..deployment.measures.len()).find(|at| peers().any(|peer| measure(peer, *at) > 0.0));
            in_use.map_or(1.0, |at| measure(deployment, at))
        })
    }
}

fn with_extra_bodies<'d>(
    mut parameters: Map<String, Value>,
    deployments: impl IntoIterator<Item = &'d Deployment>,
) -> Map<String, Value> {
    let body_of = |deployment: &Deployment| Some((deployment.vendor.clone(), deployment.extra_body.clone()?));
    let bodies: Map<_, _> = deployments.into_iter().filter_map(body_of).collect();
    if !bodies.is_empty() {
        parameters.insert("vendorOptions".into(), bodies.into());
    }
    parameters
}

fn entry(model: String, standing: Map<String, Value>, parameters: Map<String, Value>) -> Value {
    if standing.is_empty() && parameters.is_empty() {
        return model.into();
    }
    let mut entry = Map::from_iter([("model".into(), model.into())]);
    entry.extend(standing);
    if !parameters.is_empty() {
        entry.insert("modelParameters".into(), parameters.into());
    }
    entry.into()
}
