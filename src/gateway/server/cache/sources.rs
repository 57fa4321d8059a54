//! Digests of the parts of a catalog that can shape a route's answers. They are part of each key, so that a
//! changed route is not served the old one's answers, while a new client or another route costs it none.

use std::collections::{BTreeMap, BTreeSet};

use super::key::{Hasher, Key};
use crate::catalog::Catalog;
use crate::json::{Document, Node};

/// Any route may depend on anything in these.
const COMMON_SECTIONS: [&str; 4] = ["defaults", "vendors", "models", "configurations"];

pub(in crate::gateway::server) struct Sources {
    /// For a request that names a model.
    common: Key,
    by_prompt: BTreeMap<String, Key>,
}

/// A route, a prompt or a section.
struct Source {
    digest: Key,
    /// Its texts that are names of routes or prompts. Taking all of them misses no kind of reference.
    mentions: BTreeSet<String>,
}

impl Sources {
    /// None if nothing in the catalog asks for a cache. `json` is what it was loaded from.
    pub fn of(catalog: &Catalog, json: &str) -> Option<Self> {
        let mut levels = catalog.prompts.values().map(|prompt| &prompt.options).chain([&catalog.defaults]);
        levels.find(|options| options.settings.cache.is_some())?;
        let document = Document::parse(json.trim_start_matches('\u{feff}')).ok()?;
        let root = document.root();

        let mut prompts = BTreeMap::new();
        for (name, spec) in root.get("routes").members().chain(root.get("prompts").members()) {
            // `origin` holds line numbers, which move with every line that is added above.
            let members = spec.members().filter(|(key, _)| !key.is("origin"));
            let nodes: Vec<Node> = members.flat_map(|(key, value)| [key, value]).collect();
            let nodes = if nodes.is_empty() { vec![spec] } else { nodes };
            prompts.insert(name.as_string()?, Source::of(catalog, &nodes));
        }
        let mut common = Source::of(catalog, &COMMON_SECTIONS.map(|section| root.get(section)));
        // A pattern serves names without their being mentioned as a route's.
        let patterns = catalog.prompts.values().filter(|prompt| prompt.is_pattern());
        common.mentions.extend(patterns.map(|pattern| pattern.name.clone()));

        let digest = |name: Option<&String>| {
            let mut hasher = Hasher::default();
            hasher.add(common.digest);
            for (name, source) in reached(&prompts, common.mentions.iter().chain(name).cloned().collect()) {
                hasher.add(name).add(source.digest);
            }
            hasher.finish()
        };
        let by_prompt = prompts.keys().map(|name| (name.clone(), digest(Some(name)))).collect();
        Some(Self { common: digest(None), by_prompt })
    }

    pub(super) fn digest(&self, prompt: Option<&str>) -> Key {
        *prompt.and_then(|name| self.by_prompt.get(name)).unwrap_or(&self.common)
    }
}

impl Source {
    fn of(catalog: &Catalog, nodes: &[Node]) -> Self {
        let mut hasher = Hasher::default();
        let mut mentions = BTreeSet::new();
        for node in nodes {
            hasher.add(node.raw());
        }
        let mut unread = nodes.to_vec();
        while let Some(node) = unread.pop() {
            mentions.extend(node.as_string().filter(|text| catalog.prompts.contains_key(text)));
            unread.extend(node.items().chain(node.members().map(|(_, value)| value)));
        }
        Self { digest: hasher.finish(), mentions }
    }
}

/// The prompts of these names, those that they mention, and so on.
fn reached(prompts: &BTreeMap<String, Source>, mut names: Vec<String>) -> BTreeMap<&String, &Source> {
    let mut reached = BTreeMap::new();
    while let Some(name) = names.pop() {
        if let Some((name, source)) = prompts.get_key_value(&name)
            && reached.insert(name, source).is_none()
        {
            names.extend(source.mentions.iter().cloned());
        }
    }
    reached
}
