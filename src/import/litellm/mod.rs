//! LiteLLM's `config.yaml`.
//!
//! Its deployments become offerings, each at the vendor that has its address and key. The deployments that share
//! a `model_name` become one model, and a route of the same name adds its fallbacks and settings.

mod deployment;
mod endpoint;
mod groups;
mod providers;
mod reasons;
mod routes;
mod settings;
mod vendors;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use self::deployment::Deployment;
use self::groups::Group;
use self::reasons::reason_for;
use self::routes::Routing;
use self::settings::Settings;
use self::vendors::Vendors;
use super::section::{Notes, Section};
use super::{Imported, yaml};
use crate::catalog::files::{SourceFile, Yaml};
use crate::catalog::{Catalog, CatalogError, Presets};

pub fn litellm(file: &SourceFile) -> Result<Imported, CatalogError> {
    let fail =
        |message: String| CatalogError { message, file: Some(file.name.clone()), ..Default::default() };
    let json = Yaml::parse_with_repeated_keys(file)?.json();
    let config = serde_json::from_str(&json).map_err(|error| fail(error.to_string()))?;
    let notes = Notes::default();
    let mut root = Section::new(String::new(), config, &notes);
    let listed = root.list("model_list");
    if listed.is_empty() {
        let message =
            "there is no `model_list` with models in it; those in LiteLLM's database cannot be imported";
        return Err(fail(message.into()));
    }

    let credentials = read_credentials(&mut root);
    let mut settings = Settings::take_from(&mut root);
    let vertex_defaults = settings.take_vertex_defaults();
    let mut vendors = Vendors::default();
    let mut groups = IndexMap::<String, Group>::new();
    for (place, entry) in listed {
        let entry = Section::new(place.clone(), entry, &notes);
        match Deployment::read(entry, &credentials, &vertex_defaults, &mut vendors) {
            Ok(deployment) => groups.entry(deployment.group.clone()).or_default().add(deployment, &notes),
            Err(why) => notes.left.add(&place, &format!("this deployment is left out: {why}")),
        }
    }
    if groups.is_empty() {
        let reasons = notes
            .left
            .take()
            .into_iter()
            .map(|note| format!("\n  {}: {}", note.places.join(", "), note.message));
        return Err(fail(format!("none of its deployments can be carried:{}", reasons.collect::<String>())));
    }
    let routes = Routing::read(&mut settings, &groups).routes();
    let models = groups.iter().filter_map(|(name, group)| Some((name.clone(), group.model()?))).collect();

    let mut catalog = Map::new();
    let sections = [("vendors", vendors.into_section()), ("models", models), ("routes", routes)];
    for (name, section) in sections.into_iter().chain(settings.into_sections()) {
        if !section.is_empty() {
            catalog.insert(name.into(), section.into());
        }
    }
    root.finish(reason_for);
    Catalog::load(&Value::from(catalog.clone()).to_string(), Presets::Listed)
        .map_err(|error| fail(format!("the catalog that it leads to is not valid: {error}")))?;
    Ok(Imported { catalog: yaml::write(&catalog), left: notes.left.take(), changed: notes.changed.take() })
}

/// The settings that a deployment gets by naming them as its `litellm_credential_name`.
fn read_credentials(root: &mut Section) -> IndexMap<String, Map<String, Value>> {
    let mut credentials = IndexMap::new();
    for (place, entry) in root.list("credential_list") {
        let mut entry = Section::new(place, entry, root.notes);
        let values = entry.section("credential_values").take_all();
        credentials.extend(entry.text("credential_name").map(|name| (name, values)));
        entry.finish(reason_for);
    }
    credentials
}
