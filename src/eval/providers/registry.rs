//! Reading a suite's providers and graders, each once.

use std::rc::Rc;

use indexmap::IndexMap;

use super::model::has_key;
use super::provider::{Provider, Spec};
use super::table::kind_of;
use crate::eval::credentials::keys_in_url;
use crate::eval::read::{Fault, Loaded, Loader, Source, extension_of, one_or_many};
use crate::eval::script::{Language, Signature, read_script};
use crate::eval::template::has_tags;
use crate::eval::values::text_of;
use crate::json::{Fields, Kind, Node, encode};

const KEYS: [&str; 8] = ["id", "label", "config", "prompts", "transform", "delay", "env", "embedding"];
/// The first whose vendor has a key grades, when the suite names no grader.
const DEFAULT_GRADERS: [(&str, &str); 2] =
    [("openai", "openai:chat:gpt-6-sol"), ("anthropic", "anthropic:messages:claude-sonnet-5")];
const DEFAULT_EMBEDDER: &str = "openai:embedding:text-embedding-3-large";

#[derive(Default)]
pub struct Registry {
    /// By how they were written.
    known: IndexMap<String, Rc<Provider>>,
}

impl Registry {
    pub fn list(&mut self, loader: &mut Loader, source: &Source, list: Node) -> Vec<Rc<Provider>> {
        let mut providers = Vec::new();
        for entry in one_or_many(list) {
            let read = source.resolve(entry).and_then(|entry| self.entry(loader, entry));
            providers.extend(loader.keep(source, read).into_iter().flatten());
        }
        providers
    }

    /// A lone provider, which may be in a file of its own.
    pub fn one(&mut self, loader: &mut Loader, entry: Node) -> Loaded<Rc<Provider>> {
        match self.entry(loader, entry)?.as_slice() {
            [provider] => Ok(provider.clone()),
            _ => Err(Fault::at(entry, "one provider is needed here")),
        }
    }

    pub fn named(&mut self, loader: &mut Loader, id: &str) -> Loaded<Rc<Provider>> {
        Source::row("options", 1, &encode(&id))?.read(|id| self.one(loader, id))
    }

    /// `entry` is a provider, or has one for each use under `text` and `embedding`.
    pub fn grader(&mut self, loader: &mut Loader, entry: Node, embeds: bool) -> Loaded<Option<Rc<Provider>>> {
        let is_by_use = entry.get("text").or(entry.get("embedding")).is_set();
        let chosen = match (is_by_use, embeds) {
            (true, true) => entry.get("embedding"),
            (true, false) if !entry.get("id").is_set() => entry.get("text"),
            _ => entry,
        };
        chosen.if_set().map(|entry| self.one(loader, entry)).transpose()
    }

    /// For an `assertion` that names none.
    pub fn default_grader(
        &mut self,
        loader: &mut Loader,
        assertion: &str,
        embeds: bool,
    ) -> Loaded<Rc<Provider>> {
        let is_usable =
            |vendor: &str| loader.catalog.vendors.get(vendor).is_some_and(|it| has_key(loader, it));
        let [first, ..] = DEFAULT_GRADERS;
        let (_, grader) = DEFAULT_GRADERS.into_iter().find(|(vendor, _)| is_usable(vendor)).unwrap_or(first);
        let id = if embeds { DEFAULT_EMBEDDER } else { grader };
        loader.warn(format!("`{assertion}` has no `provider`, so {id} grades it"));
        self.named(loader, id)
    }

    fn entry(&mut self, loader: &mut Loader, entry: Node) -> Loaded<Vec<Rc<Provider>>> {
        let is_data =
            entry.as_str().is_some_and(|id| matches!(extension_of(&id).as_str(), "yaml" | "yml" | "json"));
        let path = if is_data { loader.file_named(entry)? } else { None };
        let Some(path) = path else { return Ok(vec![self.provider(loader, entry)?]) };
        let file = loader.source(&path, entry)?;
        file.read(|list| one_or_many(list).into_iter().map(|it| self.provider(loader, it)).collect())
    }

    fn provider(&mut self, loader: &mut Loader, entry: Node) -> Loaded<Rc<Provider>> {
        if let Some(known) = self.known.get(entry.raw()) {
            return Ok(known.clone());
        }
        // It is an id, `{ id, ... }`, or `{ ID: { ... } }`.
        let (id, spec) = match entry.members().next() {
            Some((id, spec)) if entry.members().count() == 1 && !KEYS.iter().any(|key| id.is(key)) => {
                (id, spec)
            }
            _ => (entry.get("id").or(entry), entry),
        };
        if spec.kind() == Kind::Object {
            let mut fields = Fields::new(spec)?;
            fields.nodes(&KEYS);
            fields.finish()?;
        }
        // A provider's own `env` holds only while that provider is read.
        let names = spec.get("env").members().map(|(name, _)| text_of(name));
        let outer: Vec<_> = names
            .map(|name| (loader.env.get(&name).cloned(), loader.written_env.get(&name).cloned(), name))
            .collect();
        let provider = loader.read_env(spec.get("env")).and_then(|()| read_provider(loader, id, spec));
        for (value, origins, name) in outer {
            loader.env.shift_remove(&name);
            loader.written_env.shift_remove(&name);
            loader.env.extend(value.map(|value| (name.clone(), value)));
            loader.written_env.extend(origins.map(|origins| (name, origins)));
        }
        let provider = Rc::new(provider?);
        self.known.insert(entry.raw().into(), provider.clone());
        Ok(provider)
    }
}

fn read_provider(loader: &mut Loader, written_id: Node, entry: Node) -> Loaded<Provider> {
    let written = written_id.as_string().ok_or_else(|| Fault::at(entry, "a provider needs an `id`"))?;
    let id = resolve_id(loader, written.trim()).map_err(|why| Fault::at(written_id, why))?;
    for key in keys_in_url(&id).filter(|key| !has_tags(key)) {
        loader.secrets.note(key);
    }
    let own_label = entry.get("label").or(entry.get("id")).if_set().filter(|label| !label.is(&written));
    let mut label = own_label.map_or_else(|| id.clone(), text_of);
    loader.secrets.strike(&mut label);
    let spec = Spec { id: &id, label: &label, written_id, config: entry.get("config"), entry };
    let backend = (kind_of(&id).read)(loader, &spec)?;
    let mut shown_id = id;
    loader.secrets.strike(&mut shown_id);
    Ok(Provider {
        id: shown_id,
        label,
        backend,
        delay_ms: entry.get("delay").optional()?,
        transform: read_script(loader, entry.get("transform"), Language::JavaScript, Signature::TRANSFORM)?,
        prompts: entry.get("prompts").optional()?,
    })
}

/// With `env` filled in. A URL stays as it was written, since it may read a case's variables as well.
fn resolve_id(loader: &mut Loader, written: &str) -> Result<String, String> {
    let is_url = |id: &str| id.starts_with("http://") || id.starts_with("https://");
    if is_url(written) {
        return Ok(written.into());
    }
    let (id, variables) = loader.setting(written)?;
    if !is_url(&id) {
        loader.in_content.extend(variables);
    }
    Ok(id)
}
