//! Fallbacks and aliases, which become routes.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::groups::Group;
use super::settings::Settings;
use crate::catalog::{RunFacts, capture, is_pattern};
use crate::import::section::{Notes, Section, text_of};

/// The key of the fallbacks for every group that has none of its own.
const ANY_GROUP: &str = "*";

/// Names in order, by the name that they are fallbacks for.
type Fallbacks = IndexMap<String, Vec<String>>;

pub struct Routing<'a> {
    groups: &'a IndexMap<String, Group>,
    notes: &'a Notes,
    aliases: IndexMap<String, String>,
    on_failure: Fallbacks,
    on_overflow: Fallbacks,
    on_refusal: Fallbacks,
}

/// The group that serves a name, and the part of the name that its `*` stands for.
struct Served<'a> {
    name: &'a str,
    group: &'a Group,
    matched: String,
}

impl<'a> Routing<'a> {
    pub fn read(settings: &mut Settings<'a>, groups: &'a IndexMap<String, Group>) -> Self {
        let Settings { router, litellm, .. } = settings;
        let mut routing = Self {
            groups,
            notes: router.notes,
            aliases: IndexMap::new(),
            on_failure: Fallbacks::new(),
            on_overflow: Fallbacks::new(),
            on_refusal: Fallbacks::new(),
        };
        routing.read_aliases(router.section("model_group_alias"));
        routing.read_aliases(litellm.section("model_alias_map"));
        let mut read = |keys: &[&str]| {
            let entries = keys.iter().flat_map(|key| [router.list(key), litellm.list(key)]).flatten();
            routing.read_fallbacks(entries.collect())
        };
        let on_failure = read(&["fallbacks", "default_fallbacks"]);
        let on_overflow = read(&["context_window_fallbacks"]);
        let on_refusal = read(&["content_policy_fallbacks"]);
        Self { on_failure, on_overflow, on_refusal, ..routing }
    }

    /// Every name gets a route, since routes are what `fairlead check` shows.
    pub fn routes(&self) -> Map<String, Value> {
        let with_fallbacks = [&self.on_failure, &self.on_overflow, &self.on_refusal].map(IndexMap::keys);
        let with_fallbacks = with_fallbacks.into_iter().flatten().filter(|name| *name != ANY_GROUP);
        let names: IndexSet<_> =
            self.groups.keys().chain(self.aliases.keys()).chain(with_fallbacks).collect();
        names.into_iter().filter_map(|name| Some((name.clone(), self.route(name)?))).collect()
    }

    fn route(&self, name: &str) -> Option<Value> {
        let first = self.serving(name)?;
        let served = self.chain(name);
        let mut models = Vec::new();
        for (at, Served { name: listed, group, matched }) in served.iter().enumerate() {
            // Unless it leads back here, the name means the group's route. That has the group's parameters,
            // and any that were given here would reach the group's fallbacks too.
            let means_route = !group.is_wildcard() && !self.leads_to(listed, name);
            let entries =
                if means_route { vec![json!(listed)] } else { group.entries(listed, matched, self.notes) };
            for mut entry in entries {
                // Within one list, a fallback's weight or priority would let it take the first group's traffic.
                if let Some(entry) = entry.as_object_mut().filter(|_| at > 0) {
                    entry.retain(|key, _| key != "weight" && key != "priority");
                }
                if !models.contains(&entry) {
                    models.push(entry);
                }
            }
        }
        let mut route = Map::from_iter([("models".into(), models.into())]);
        let on_refusal = self.fallbacks_in(&self.on_refusal, name).filter_map(|name| self.serving(name));
        let on_refusal =
            on_refusal.flat_map(|served| served.group.entries(served.name, &served.matched, self.notes));
        let on_refusal: Vec<_> =
            on_refusal.map(|entry| entry.get("model").unwrap_or(&entry).clone()).collect();
        if !on_refusal.is_empty() {
            route.insert("refusalFallbacks".into(), on_refusal.into());
        }
        let switches = served.iter().map(|served| served.group.size()).sum::<usize>().saturating_sub(1);
        let usual = crate::catalog::Settings::default().resolve(RunFacts::default()).failover_max_attempts;
        if switches > usual as usize {
            route.insert("failoverMaxAttempts".into(), switches.into());
        }
        route.extend(first.group.limits(self.notes));
        Some(route.into())
    }

    /// What serves `start`, and then its fallbacks, each followed by its own, as LiteLLM tries them.
    fn chain(&self, start: &str) -> Vec<Served<'a>> {
        let mut chain = IndexSet::new();
        let mut waiting = vec![start];
        while let Some(name) = waiting.pop() {
            if chain.insert(name) {
                waiting.extend(self.fallbacks_in(&self.on_failure, name).rev());
            }
        }
        chain.extend(self.fallbacks_in(&self.on_overflow, start));
        chain.into_iter().filter_map(|name| self.serving(name)).collect()
    }

    /// Whether the route of the group `start` lists `goal`, or lists a route that leads to it.
    fn leads_to(&self, start: &'a str, goal: &str) -> bool {
        let mut reached = IndexSet::from([start]);
        let mut visited = 0;
        while let Some(&name) = reached.get_index(visited) {
            if name == goal {
                return true;
            }
            let listed = self.chain(name).into_iter().filter(|served| !served.group.is_wildcard());
            reached.extend(listed.map(|served| served.name));
            visited += 1;
        }
        false
    }

    fn fallbacks_in<'s>(
        &self,
        fallbacks: &'s Fallbacks,
        name: &str,
    ) -> impl DoubleEndedIterator<Item = &'s str> + use<'s> {
        let served = self.serving(name);
        let of_group = || fallbacks.get(served.as_ref()?.name);
        let of_any =
            || fallbacks.get(ANY_GROUP).filter(|_| served.as_ref().is_some_and(|it| it.group.is_chat()));
        fallbacks.get(name).or_else(of_group).or_else(of_any).into_iter().flatten().map(String::as_str)
    }

    fn serving(&self, name: &str) -> Option<Served<'a>> {
        let name = self.aliases.get(name).map_or(name, String::as_str);
        if let Some((name, group)) = self.groups.get_key_value(name) {
            return Some(Served { name, group, matched: "*".into() });
        }
        let matches = self.groups.iter().filter(|_| !is_pattern(name)).filter_map(|(pattern, group)| {
            Some(Served { name: pattern, group, matched: capture(pattern, name)?.into() })
        });
        matches.min_by_key(|served| served.matched.len())
    }

    /// Whether `name` leads to one model, as the target of a fallback or an alias must.
    fn is_target(&self, name: &str) -> bool {
        self.serving(name).is_some_and(|served| !served.group.is_wildcard() || !is_pattern(&served.matched))
    }

    fn read_aliases(&mut self, mut section: Section) {
        for (alias, target) in section.take_all() {
            match name_in(&target).filter(|target| self.is_target(target)) {
                Some(target) => self.aliases.extend([(alias, target)]),
                None => section.leave(&alias, "it names no `model_name` that was carried"),
            }
        }
    }

    /// An entry maps names to their fallbacks, or is itself a fallback for every group.
    fn read_fallbacks(&self, entries: Vec<(String, Value)>) -> Fallbacks {
        let mut fallbacks = Fallbacks::new();
        for (place, entry) in entries {
            if place.contains("context_window") {
                let what = "these follow the route's other models, so they serve after any failure; after an \
                            overflow, only a model with a larger `maxInputTokens` is tried";
                self.notes.changed.add(&place, what);
            }
            let lists = match entry {
                Value::Object(lists) => lists,
                lone => Map::from_iter([(ANY_GROUP.into(), lone)]),
            };
            let is_known = |name: &str, is_known: bool| {
                if !is_known {
                    self.notes.left.add(&place, &format!("`{name:.80}` is no `model_name` that was carried"));
                }
                is_known
            };
            for (name, list) in lists {
                if is_known(&name, name == ANY_GROUP || self.serving(&name).is_some()) {
                    let listed = list.as_array().map_or(std::slice::from_ref(&list), Vec::as_slice);
                    let targets =
                        listed.iter().filter_map(name_in).filter(|name| is_known(name, self.is_target(name)));
                    fallbacks.entry(name).or_default().extend(targets);
                }
            }
        }
        fallbacks
    }
}

fn name_in(target: &Value) -> Option<String> {
    text_of(target.get("model").unwrap_or(target))
}
