//! What a suite takes from the environment, and keeping it from where it must not go.
//!
//! A template never sees a key: it prints a stand-in, which is exchanged for the key as a request leaves.
//! So no filter can respell a key into something that redaction would miss.

use indexmap::{IndexMap, IndexSet};

use super::credentials::sounds_secret;
use crate::catalog::Catalog;
use crate::host::{Credential, Environment, Secret};
use crate::json::Text;

/// Shorter keys are dummies such as `none` and `ollama`, which are also ordinary words.
const SHORTEST_KEY: usize = 8;

#[derive(Default)]
pub struct Secrets {
    /// The variables that the catalog reads keys from.
    key_names: IndexSet<String>,
    /// Keys that templates read, by variable.
    read: IndexMap<String, Secret>,
    known: IndexSet<String>,
}

pub fn stand_in(name: &str) -> String {
    format!("[secret {name}]")
}

/// The `NAME` of each `env.NAME` and `env["NAME"]`.
pub fn variables_named(template: &str) -> impl Iterator<Item = &str> {
    template.split("env").skip(1).filter_map(|after| {
        let name = after.trim_start().strip_prefix(['.', '['])?.trim_start_matches([' ', '"', '\'']);
        name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next()
    })
}

impl Secrets {
    pub fn of(catalog: &Catalog, environment: &dyn Environment) -> Self {
        let mut secrets = Self::default();
        let vendors = catalog.vendors.values().flat_map(|vendor| &vendor.api_key_env);
        let stored = catalog.credentials.values().filter_map(|stored| stored.env.as_ref());
        for name in vendors.chain(stored).chain(catalog.clients.values().map(|client| &client.key_env)) {
            secrets.key_names.insert(name.clone());
            if let Some(value) = environment.variable(name) {
                secrets.note(&value);
            }
        }
        for key in catalog.credentials.values().filter_map(|stored| stored.value.as_ref()) {
            secrets.note(key.expose());
        }
        secrets
    }

    pub fn is_key(&self, name: &str) -> bool {
        sounds_secret(name) || self.key_names.contains(name)
    }

    /// Remembers a key, to strike it from every output.
    pub fn note(&mut self, key: &str) {
        let parts = Credential::read(Secret::new(key)).map(|it| it.secrets()).unwrap_or_default();
        let long = parts.iter().map(Secret::expose).filter(|part| part.len() >= SHORTEST_KEY);
        self.known.extend(long.map(String::from));
    }

    /// What a template prints for a key from the environment.
    pub fn lend(&mut self, name: &str, key: &str) -> String {
        self.note(key);
        self.read.insert(name.into(), Secret::new(key));
        stand_in(name)
    }

    /// The variables whose stand-ins are in `text`.
    pub fn named_in(&self, text: &str) -> Vec<String> {
        self.read.keys().filter(|name| text.contains(&stand_in(name))).cloned().collect()
    }

    pub fn reveal(&self, text: &str) -> String {
        self.read.iter().fold(text.into(), |text, (name, key)| text.replace(&stand_in(name), key.expose()))
    }

    pub fn reveal_only(&self, text: String, names: &IndexSet<String>) -> String {
        let lent = self.read.iter().filter(|(name, _)| names.contains(*name));
        lent.fold(text, |text, (name, key)| text.replace(&stand_in(name), key.expose()))
    }

    /// Reveals the keys in `names` only, so that text that merely spells a stand-in gains nothing.
    pub fn reveal_in_json(&self, json: String, names: &IndexSet<String>) -> String {
        let lent = self.read.iter().filter(|(name, _)| names.contains(*name));
        lent.fold(json, |json, (name, key)| json.replace(&stand_in(name), Text::from(key.expose()).escaped()))
    }

    pub fn strike(&self, text: &mut String) {
        for key in &self.known {
            if text.contains(key) {
                let name = self.read.iter().find(|(_, read)| read.expose() == key);
                *text =
                    text.replace(key, &name.map_or_else(|| "[redacted]".into(), |(name, _)| stand_in(name)));
            }
        }
    }
}
