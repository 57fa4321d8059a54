//! Reading a catalog: each section's shape, then the names between sections, then cycles.

mod bindings;
mod credentials;
mod graph;
mod models;
mod options;
mod prompts;
mod sections;
#[cfg(feature = "declarations")]
pub(super) mod shape;

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use self::credentials::Attachment;
use super::{Catalog, CatalogError, Options, Presets, Vendor};
use crate::json::{Document, Fields, Kind, Node, Problem};

impl Catalog {
    pub fn load(json: &str, presets: Presets) -> Result<Self, CatalogError> {
        let document = Document::parse(json.trim_start_matches('\u{feff}')).map_err(Problem::from)?;
        Ok(Self::read(document.root(), presets)?)
    }

    pub(super) fn read(root: Node, presets: Presets) -> Result<Self, Problem> {
        refuse_repeated_keys(root)?;
        let mut fields = Fields::new(root)?;
        let [defaults, vendors, models, routes, prompts, configurations] =
            fields.nodes(&["defaults", "vendors", "models", "routes", "prompts", "configurations"]);
        let [credentials, budgets, clients, records, gateway, _] =
            fields.nodes(&["credentials", "budgets", "clients", "records", "gateway", "$schema"]);
        fields.finish()?;

        let (default_options, prefill_fallback_text) = read_defaults(defaults)?;
        let mut catalog = Self {
            defaults: default_options,
            vendors: read_vendors(vendors, presets)?,
            models: IndexMap::new(),
            prompts: IndexMap::new(),
            configurations: sections::read_configurations(configurations)?,
            credentials: credentials::read(credentials)?,
            budgets: sections::read_budgets(budgets)?,
            clients: IndexMap::new(),
            records: sections::read_records(records)?,
            gateway: sections::read_gateway(gateway)?,
            has_weights: false,
            listed_vendors: vendors.members().count(),
            prefill_fallback_text,
            described: IndexMap::new(),
            switched_off: IndexSet::new(),
            mutual_fallbacks: IndexSet::new(),
            named_directly: Default::default(),
        };
        let mut attachments = Vec::new();
        for ((_, spec), vendor) in vendors.members().zip(catalog.vendors.values()) {
            attachments.extend(Attachment::all(spec.get("credentials"), [&**vendor].into_iter()));
        }
        catalog.add_models(models, vendors, &mut attachments)?;
        catalog.add_prompts(routes, prompts, models, &mut attachments)?;
        catalog.check_written_options(&catalog.defaults, defaults)?;
        catalog.attach_credentials(credentials, attachments)?;
        catalog.add_clients(clients)?;
        catalog.has_weights = catalog.finds_weights();
        Ok(catalog)
    }

    fn finds_weights(&self) -> bool {
        self.models.values().flat_map(|model| &model.offerings).any(|offering| offering.weight.is_some())
            || self.prompts.values().flat_map(|prompt| &prompt.bindings).any(|bound| !bound.shares.is_empty())
            || self.credentials.values().any(|credential| credential.weight.is_some())
    }
}

fn read_defaults(spec: Node) -> Result<(Options, Option<String>), Problem> {
    if !spec.is_set() {
        return Ok(Default::default());
    }
    let mut fields = Fields::new(spec)?;
    let [prefill_fallback_text] = fields.nodes(&["prefillFallbackText"]);
    let options = Options::take(&mut fields)?;
    fields.finish()?;
    Ok((options, prefill_fallback_text.optional()?))
}

fn read_vendors(section: Node, presets: Presets) -> Result<IndexMap<String, Rc<Vendor>>, Problem> {
    let mut vendors = IndexMap::new();
    for (name, spec) in entries(section)? {
        if name.contains('/') {
            return Err(Problem::at(
                spec,
                "a vendor's name cannot hold `/`, which ends it in `vendor/apiName`",
            ));
        }
        let vendor = Vendor::read(&name, spec)?;
        vendors.insert(name, Rc::new(vendor));
    }
    if presets == Presets::All {
        for name in Vendor::preset_names() {
            if !vendors.contains_key(&name) {
                vendors.extend(Vendor::preset(&name).map(|vendor| (name, Rc::new(vendor))));
            }
        }
    }
    Ok(vendors)
}

/// A section's names and values. An absent or empty section has none.
fn entries(section: Node<'_>) -> Result<Vec<(String, Node<'_>)>, Problem> {
    if section.is_set() && section.kind() != Kind::Object {
        return Err(Problem::expected(section, "an object of names and their settings"));
    }
    let entry = |(key, value): (Node, _)| match key.as_string() {
        Some(name) if !name.is_empty() && name.trim() == name && !name.contains(char::is_control) => {
            Ok((name, value))
        }
        _ => Err(Problem::at(
            key,
            "a name cannot be empty, hold a control character, or start or end in a space",
        )),
    };
    section.members().map(entry).collect()
}

/// A list's items. An absent list has none.
fn items(list: Node<'_>) -> Result<impl Iterator<Item = Node<'_>>, Problem> {
    if list.is_set() && list.kind() != Kind::Array {
        return Err(Problem::expected(list, "a list"));
    }
    Ok(list.items())
}

fn ensure(holds: bool, place: Node, message: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::at(place, message)) }
}

/// Moves a problem whose path starts at `object` to its place in the document.
fn inside(object: Node, mut problem: Problem) -> Problem {
    let mut path = object.path();
    path.append(&mut problem.path);
    Problem::new(path, problem.into_message())
}

/// The scanner has already bounded the depth.
fn refuse_repeated_keys(node: Node) -> Result<(), Problem> {
    let mut seen = IndexSet::new();
    for (key, value) in node.members() {
        ensure(seen.insert(key.as_str()), key, "this key is written twice; remove one")?;
        refuse_repeated_keys(value)?;
    }
    node.items().try_for_each(refuse_repeated_keys)
}

/// The value is never quoted: it may be the key itself, pasted where its variable's name belongs.
fn check_variable_name(node: Node) -> Result<(), Problem> {
    let message = "expected the name of an environment variable, such as `MY_KEY`, not its value";
    ensure(node.as_str().is_none_or(|name| is_identifier(&name)), node, message)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
