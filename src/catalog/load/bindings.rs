//! Reading a `models` list, and expanding the routes that it names.

use std::cmp::Reverse;
use std::rc::Rc;

use indexmap::IndexSet;

use serde::Deserialize;

use super::credentials::Attachment;
use super::options::check_ranges;
use super::{ensure, inside, items};
use crate::catalog::index::unknown;
use crate::catalog::{Binding, Catalog, Prompt, PromptStatus, Share, Weight, pattern};
use crate::chat::{ModelKind, Parameters};
use crate::digest::QuickHash;
use crate::json::{Kind, Node, Problem, decode};

/// An entry of `models` with settings of its own.
#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct BindingSpec {
    /// A route, a model of the catalog, or `vendor/apiName`.
    pub model: String,
    /// Uses only this vendor's offering.
    pub vendor: Option<String>,
    /// Applies only to requests for this configuration or one of its descendants.
    pub configuration: Option<String>,
    /// Highest first; equals keep the list's order. Default: 0.
    pub priority: Option<i32>,
    /// Entries with a weight and equal priority share the traffic.
    pub weight: Option<Weight>,
    /// Only `active` and `preview` bindings are used. Default: `active`.
    pub status: Option<BindingStatus>,
    /// Ids from the catalog's `credentials`.
    pub credentials: Option<Vec<String>>,
    /// They win over the prompt's, and lose to the request's.
    pub model_parameters: Option<Parameters>,
    /// Its arms, with `parallelMode: model_specific`. Default: 1.
    pub parallel_count: Option<u32>,
    /// Groups of arms run in ascending order. Default: 0.
    pub execution_group: Option<i32>,
}

impl BindingSpec {
    fn share(&self) -> Option<Share> {
        let configuration = self.configuration.as_deref().unwrap_or_default();
        Some(Share {
            weight: self.weight?,
            group: QuickHash::of(&[configuration]).number(self.priority.unwrap_or(0) as u64).finish(),
            member: QuickHash::of(&[&self.model, self.vendor.as_deref().unwrap_or_default()]).finish(),
        })
    }
}

words! {
    pub enum BindingStatus {
        Active = "active",
        Preview = "preview",
        Pending = "pending",
        Disabled = "disabled",
        Deprecated = "deprecated",
    }
}

pub(super) fn read(entry: Node) -> Result<Rc<Binding>, Problem> {
    if let Some(model) = entry.as_string() {
        return Ok(Rc::new(Binding { model, ..Binding::default() }));
    }
    if entry.kind() != Kind::Object {
        return Err(Problem::expected(entry, "a model's name, or an object with `model`"));
    }
    let spec: BindingSpec = decode(entry)?;
    ensure(spec.parallel_count != Some(0), entry.get("parallelCount"), "expected 1 or more")?;
    Ok(Rc::new(Binding {
        shares: spec.share().into_iter().collect(),
        model: spec.model,
        vendor: spec.vendor,
        configuration: spec.configuration,
        priority: spec.priority.unwrap_or(0),
        disabled: !matches!(spec.status, None | Some(BindingStatus::Active | BindingStatus::Preview)),
        credentials: spec.credentials.unwrap_or_default(),
        model_parameters: spec.model_parameters.unwrap_or_default(),
        parallel_count: spec.parallel_count,
        execution_group: spec.execution_group.unwrap_or(0),
    }))
}

/// A `models` list as it was written.
pub(super) struct Listed<'a, 'd> {
    /// The prompt that it belongs to, if that is in the catalog.
    pub owner: Option<&'a str>,
    pub kind: Option<ModelKind>,
    pub bindings: &'a [Rc<Binding>],
    pub entries: &'a [Node<'d>],
}

impl Catalog {
    /// Reads a request's one-off `models`.
    pub fn bindings(&self, list: Node) -> Result<Vec<Rc<Binding>>, Problem> {
        let entries: Vec<_> = items(list)?.collect();
        let bindings = entries.iter().copied().map(read).collect::<Result<Vec<_>, _>>()?;
        self.resolve_for_request(&Listed { owner: None, kind: None, bindings: &bindings, entries: &entries })
    }

    pub(super) fn resolve_for_request(&self, listed: &Listed) -> Result<Vec<Rc<Binding>>, Problem> {
        let mut attachments = Vec::new();
        let bindings = self.resolve(listed, &mut attachments)?;
        self.check_attachments(&attachments).map(|()| bindings)
    }

    /// The route that `name` means in `owner`'s list. A route may take the name of a model, and the name means
    /// the model wherever the route would lead in a circle.
    pub(super) fn route_in_list(&self, name: &str, owner: Option<&str>) -> Option<&Rc<Prompt>> {
        let route = self.route_named(name)?;
        let leads_back = |owner: &str| self.mutual_fallbacks.contains(&(owner.to_owned(), name.to_owned()));
        (!route.is_pattern() && !owner.is_some_and(leads_back)).then_some(route)
    }

    /// It reads the lists as they were written, so it comes before any is expanded.
    pub(super) fn find_mutual_fallbacks(&self) -> IndexSet<(String, String)> {
        let mut found = IndexSet::new();
        for (owner, prompt) in &self.prompts {
            for Binding { model: name, .. } in prompt.bindings.iter().map(Rc::as_ref) {
                if self.route_named(name).is_some() && self.model(name).is_ok() && self.leads_to(name, owner)
                {
                    found.insert((owner.clone(), name.clone()));
                }
            }
        }
        found
    }

    fn leads_to(&self, start: &str, goal: &str) -> bool {
        let mut reached = IndexSet::from([start]);
        let mut visited = 0;
        while let Some(&name) = reached.get_index(visited) {
            if name == goal {
                return true;
            }
            let listed = self.route_named(name).into_iter().flat_map(|route| &route.bindings);
            reached.extend(listed.map(|binding| binding.model.as_str()));
            visited += 1;
        }
        false
    }

    /// Checks the list's names and expands its routes, whose own lists must be expanded already.
    pub(super) fn resolve<'d>(
        &self,
        listed: &Listed<'_, 'd>,
        attachments: &mut Vec<Attachment<'d>>,
    ) -> Result<Vec<Rc<Binding>>, Problem> {
        let mut resolved = Vec::with_capacity(listed.bindings.len());
        // Without this, routes that share routes would multiply.
        let mut taken_from_routes = IndexSet::new();
        for (binding, &entry) in listed.bindings.iter().zip(listed.entries) {
            self.check_binding_settings(binding, entry)?;
            let Some(route) = self.route_in_list(&binding.model, listed.owner) else {
                if pattern::is_pattern(&binding.model) && !self.models.contains_key(&binding.model) {
                    self.check_bound_pattern(binding, entry, listed, attachments)?;
                } else {
                    self.check_bound_model(binding, entry, listed.kind, attachments)?;
                }
                resolved.push(binding.clone());
                continue;
            };
            ensure(!route.bindings.is_empty(), entry, "this route lists no models; give it `models`")?;
            for key in ["vendor", "credentials"] {
                ensure(
                    !entry.get(key).is_set(),
                    entry.get(key),
                    "this needs a model, and `model` names a route",
                )?;
            }
            let mut members: Vec<_> = route.bindings.iter().collect();
            members.sort_by_key(|member| Reverse(member.priority));
            for member in members {
                self.check_kind(&member.model, listed.kind).map_err(|why| Problem::at(entry, why))?;
                let configuration = binding.configuration.as_ref().or(member.configuration.as_ref());
                let disabled = binding.disabled || member.disabled || route.status != PromptStatus::Active;
                if taken_from_routes.insert((&member.model, &member.vendor, configuration, disabled)) {
                    let mut merged = Binding {
                        configuration: configuration.cloned(),
                        disabled,
                        ..in_place_of(binding, member)
                    };
                    merged.model_parameters.fill_from(&member.model_parameters);
                    resolved.push(Rc::new(merged));
                }
            }
        }
        Ok(resolved)
    }

    fn check_binding_settings(&self, binding: &Binding, entry: Node) -> Result<(), Problem> {
        if let Some(name) =
            binding.configuration.as_ref().filter(|name| !self.configurations.contains_key(*name))
        {
            let message = unknown("configuration", name, &mut self.configurations.keys());
            return Err(Problem::at(entry.get("configuration"), message));
        }
        let parameters = &binding.model_parameters;
        let checked = check_ranges(parameters).and_then(|()| self.check_vendor_options(parameters));
        checked.map_err(|problem| inside(entry.get("modelParameters"), problem))
    }

    /// Only its vendor, if it names one, can be checked before a request fills in the `*`.
    fn check_bound_pattern<'d>(
        &self,
        binding: &Binding,
        entry: Node<'d>,
        listed: &Listed,
        attachments: &mut Vec<Attachment<'d>>,
    ) -> Result<(), Problem> {
        let place = entry.get("model").or(entry);
        let owner = listed.owner.and_then(|owner| self.prompts.get(owner));
        let message = "`*` stands for what a route's name matched, so it needs a route with `*` in its name";
        ensure(owner.is_some_and(|owner| owner.is_pattern()), place, message)?;
        pattern::check(&binding.model).map_err(|why| Problem::at(place, why))?;
        if binding.model.split_once('/').is_some_and(|(vendor, _)| !pattern::is_pattern(vendor)) {
            return self.check_bound_model(binding, entry, listed.kind, attachments);
        }
        for key in ["vendor", "credentials"] {
            let message = "this needs a model that names its vendor, as in `anthropic/claude-*`";
            ensure(!entry.get(key).is_set(), entry.get(key), message)?;
        }
        Ok(())
    }

    fn check_bound_model<'d>(
        &self,
        binding: &Binding,
        entry: Node<'d>,
        kind: Option<ModelKind>,
        attachments: &mut Vec<Attachment<'d>>,
    ) -> Result<(), Problem> {
        let at_name = |why| Problem::at(entry.get("model").or(entry), why);
        let model = self.model(&binding.model).map_err(at_name)?;
        self.check_kind(&binding.model, kind).map_err(at_name)?;
        let vendors = || model.offerings.iter().map(|offering| &*offering.vendor);
        if let Some(wanted) = &binding.vendor
            && !vendors().any(|vendor| vendor.name == *wanted)
            && !self.switched_off.contains(&(model.name.clone(), wanted.clone()))
        {
            let offered: Vec<_> = vendors().map(|vendor| vendor.name.as_str()).collect();
            let message =
                format!("`{}` has no offering at `{wanted}`; it has: {}", model.name, offered.join(", "));
            return Err(Problem::at(entry.get("vendor"), message));
        }
        let reached =
            vendors().filter(|vendor| binding.vendor.as_ref().is_none_or(|only| vendor.name == *only));
        attachments.extend(Attachment::all(entry.get("credentials"), reached));
        Ok(())
    }

    pub(super) fn check_kind(&self, name: &str, wanted: Option<ModelKind>) -> Result<(), String> {
        let Some(wanted) = wanted else { return Ok(()) };
        let model = self.model(name)?;
        if model.kind_is_known && model.kind != wanted {
            return Err(format!("`{name}` is of kind `{}`, and `{wanted}` is needed here", model.kind));
        }
        Ok(())
    }
}

/// A route's member as it stands in the place of the `entry` that named the route.
fn in_place_of(entry: &Binding, member: &Binding) -> Binding {
    // The route's members share with one another, and not with the entries around it.
    let within_route = |share: &Share| Share {
        group: QuickHash::of(&[&entry.model]).number(share.group).finish(),
        ..*share
    };
    Binding {
        shares: entry.shares.iter().copied().chain(member.shares.iter().map(within_route)).collect(),
        priority: entry.priority,
        model_parameters: entry.model_parameters.clone(),
        parallel_count: entry.parallel_count.or(member.parallel_count),
        execution_group: entry.execution_group.saturating_add(member.execution_group),
        ..member.clone()
    }
}
