//! One vendor for each address and key that the deployments use.

use serde_json::{Map, Value, json};

use super::endpoint::{Endpoint, Key};
use super::providers::Provider;
use crate::catalog::Vendor;

pub struct ImportedVendor {
    pub name: String,
    pub spec: Value,
    pub endpoint: Endpoint,
}

#[derive(Default)]
pub struct Vendors(Vec<ImportedVendor>);

impl Vendors {
    /// The vendor at this endpoint. It joins the catalog only if it is passed to [`Self::keep`].
    pub fn draft(&self, provider: &Provider, mut endpoint: Endpoint) -> ImportedVendor {
        if matches!(&endpoint.key, Key::Variable(name) if provider.key_variables() == [name.as_str()]) {
            endpoint.key = Key::Usual;
        }
        if let Some(known) = self.0.iter().find(|known| known.endpoint == endpoint) {
            return ImportedVendor { name: known.name.clone(), spec: known.spec.clone(), endpoint };
        }
        let name = self.free_name(&endpoint);
        ImportedVendor { spec: spec_of(&name, provider, &endpoint).into(), name, endpoint }
    }

    pub fn keep(&mut self, vendor: ImportedVendor) {
        if self.0.iter().all(|known| known.name != vendor.name) {
            self.0.push(vendor);
        }
    }

    pub fn into_section(self) -> Map<String, Value> {
        self.0.into_iter().map(|vendor| (vendor.name, vendor.spec)).collect()
    }

    fn free_name(&self, Endpoint { preset, label, .. }: &Endpoint) -> String {
        let stem = match label.as_deref().filter(|label| !label.is_empty()) {
            None if preset.is_empty() => "server".into(),
            None => preset.clone(),
            // A vendor that has a preset's name takes on its rules and its key.
            Some(label) if preset.is_empty() && Vendor::preset(label).is_some() => format!("{label}-server"),
            Some(label) if label.starts_with(preset) => label.into(),
            Some(label) => format!("{preset}-{label}"),
        };
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let mut names = [stem.clone()].into_iter().chain(numbered);
        names.find(|name| self.0.iter().all(|known| known.name != *name)).unwrap_or_default()
    }
}

/// The variable that stands in for a key which was written in the file. It is not the vendor's usual one,
/// which another deployment may read for another account.
pub fn variable_for(vendor: &str) -> String {
    let name = vendor.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
    format!("IMPORTED_{name}_KEY")
}

fn spec_of(name: &str, provider: &Provider, endpoint: &Endpoint) -> Map<String, Value> {
    let mut spec = Map::new();
    let mut set = |key: &str, value: Value| spec.insert(key.into(), value);
    let is_namesake = name == endpoint.preset;
    if !endpoint.preset.is_empty() && !is_namesake {
        set("preset", json!(endpoint.preset));
    }
    if let Some(url) = &endpoint.base_url {
        set("baseUrl", json!(url));
    }
    let variables = match &endpoint.key {
        Key::Usual => provider.key_variables(),
        Key::Variable(variable) => vec![variable.clone()],
        Key::Written(_) => vec![variable_for(name)],
        Key::None => Vec::new(),
    };
    let inherited = provider.preset.as_ref().filter(|_| is_namesake || endpoint.base_url.is_none());
    if variables != inherited.map_or(&[][..], |preset| &preset.api_key_env) {
        set("apiKeyEnv", if let [only] = &variables[..] { json!(only) } else { json!(variables) });
    }
    // A proxy may take the key only in the header in which LiteLLM sent it.
    if endpoint.preset == "anthropic" && endpoint.base_url.is_some() {
        set("auth", json!("x-api-key"));
    }
    if variables.is_empty() {
        set("keyless", json!(true));
    }
    if endpoint.key == Key::Usual && inherited.is_none() {
        match endpoint.preset.as_str() {
            "bedrock" => set("takesAwsKeys", json!(true)),
            "azure" => set("takesEntra", json!(true)),
            _ => None,
        };
    }
    if needs_insecure_http(provider, endpoint) {
        set("allowInsecureHttp", json!(true));
    }
    if !endpoint.headers.is_empty() {
        set("headers", endpoint.headers.clone().into());
    }
    spec
}

/// A local server's preset sends a key only if one happens to be set.
pub fn needs_insecure_http(provider: &Provider, endpoint: &Endpoint) -> bool {
    let needs_no_key =
        provider.key_variables().is_empty() || provider.preset.as_ref().is_some_and(|preset| preset.keyless);
    endpoint.sends_key_in_the_clear() && !(endpoint.key == Key::Usual && needs_no_key)
}
