//! The keys that `--generate-keys` makes up.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use fairlead::catalog::Catalog;
use fairlead::host::Environment;

use crate::platform::{Variables, hex, secret_bytes};

pub const ADMIN_KEY: &str = "FAIRLEAD_ADMIN_KEY";

/// By variable.
pub type Keys = BTreeMap<String, String>;

/// Those made so far, which outlast a reload.
#[derive(Default)]
pub struct GeneratedKeys(Keys);

impl GeneratedKeys {
    /// Sets each of the admin's and the clients' variables that is not set. Returns the keys that are new.
    pub fn fill(&mut self, catalog: &Catalog, variables: &mut Variables) -> Result<Keys> {
        let mut new_keys = Keys::new();
        for name in catalog.clients.values().map(|client| client.key_env.as_str()).chain([ADMIN_KEY]) {
            if variables.filled(name).is_some() {
                continue;
            }
            let key = match self.0.get(name) {
                Some(key) => key.clone(),
                None => new_keys.entry(name.into()).or_insert(new_key()?).clone(),
            };
            variables.0.insert(name.into(), key);
        }
        self.0.extend(new_keys.clone());
        Ok(new_keys)
    }
}

fn new_key() -> Result<String> {
    Ok(format!("fl_{:.48}", hex(&secret_bytes().map_err(|why| anyhow!(why))?)))
}

/// The lines that show new keys. There are none if there are no keys.
pub fn listing(keys: &Keys) -> Vec<String> {
    let title = (!keys.is_empty()).then(|| "\nKeys for this run:".into());
    title.into_iter().chain(keys.iter().map(|(name, key)| format!("  {name}={key}"))).collect()
}
