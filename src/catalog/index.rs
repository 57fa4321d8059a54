//! The loaded catalog, and finding models and prices in it.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::builtin::{self, Facts};
use super::{
    Budget, Client, Configuration, GatewaySettings, Model, Offering, Options, Price, Prompt, Records,
    StoredCredential, Vendor,
};
use crate::json::suggestion;

/// Callers choose the names that are cached, so the cache starts afresh at this size.
const CACHED_MODELS: usize = 1024;
/// The longest that Bedrock allows for a model's ARN.
const API_NAME_BYTES: usize = 2048;

#[derive(Debug)]
pub struct Catalog {
    pub defaults: Options,
    /// Those that the catalog lists come first.
    pub vendors: IndexMap<String, Rc<Vendor>>,
    pub models: IndexMap<String, Rc<Model>>,
    /// Routes too.
    pub prompts: IndexMap<String, Rc<Prompt>>,
    pub configurations: IndexMap<String, Configuration>,
    pub credentials: IndexMap<String, StoredCredential>,
    pub budgets: IndexMap<String, Rc<Budget>>,
    pub clients: IndexMap<String, Client>,
    pub records: Records,
    pub gateway: GatewaySettings,
    pub(super) prefill_fallback_text: Option<String>,
    /// What the catalog's own offerings say about each `vendor/apiName`.
    pub(super) described: IndexMap<String, Facts>,
    /// The model and vendor of each inactive offering, which a binding may still name.
    pub(super) switched_off: IndexSet<(String, String)>,
    pub(super) named_directly: RefCell<IndexMap<String, Rc<Model>>>,
}

/// Which presets can be used without being listed under `vendors`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presets {
    /// The library's rule.
    All,
    /// The gateway's rule: none.
    Listed,
}

impl Catalog {
    /// A catalog model, or `vendor/apiName`.
    pub fn model(&self, name: &str) -> Result<Rc<Model>, String> {
        if let Some(model) = self.models.get(name).cloned().or_else(|| self.cached(name)) {
            return Ok(model);
        }
        let Some((vendor, api_name)) = name.split_once('/') else { return Err(self.unknown_model(name)) };
        let vendor = self.vendors.get(vendor).ok_or_else(|| {
            let near = suggestion(name, self.nameable());
            if near.is_empty() || Vendor::is_preset(vendor) {
                self.unknown_vendor(vendor)
            } else {
                format!("unknown model `{}`{near}", shown(name))
            }
        })?;
        check_api_name(api_name)?;
        Ok(self.describe_and_cache(name, vendor, api_name))
    }

    /// The price of the model that a provider says answered; none when it is unknown.
    pub fn price_of(&self, vendor: &Rc<Vendor>, api_name: &str) -> Option<Rc<Price>> {
        check_api_name(api_name).ok()?;
        let name = [&vendor.name, "/", api_name].concat();
        let model = match self.vendors.get(&vendor.name) {
            Some(listed) => {
                self.cached(&name).unwrap_or_else(|| self.describe_and_cache(&name, listed, api_name))
            }
            // A driver's own vendor, which callers must not become able to name.
            None => return self.facts(vendor, api_name).price,
        };
        model.offerings.first()?.price.clone()
    }

    /// The prompt of this name, if it can stand where a model is named: one without a template.
    pub fn route(&self, name: &str) -> Option<&Rc<Prompt>> {
        self.prompts.get(name).filter(|prompt| prompt.templates.is_empty())
    }

    fn cached(&self, name: &str) -> Option<Rc<Model>> {
        self.named_directly.borrow().get(name).cloned()
    }

    fn describe_and_cache(&self, name: &str, vendor: &Rc<Vendor>, api_name: &str) -> Rc<Model> {
        let Facts { kind, price, capabilities } = self.facts(vendor, api_name);
        let offering = Offering {
            model: name.into(),
            kind: kind.unwrap_or_default(),
            power_rank: 0,
            vendor: vendor.clone(),
            api_name: api_name.into(),
            priority: 0,
            credentials: Vec::new(),
            price,
            capabilities,
            backing_prompt: None,
        };
        let model = Rc::new(Model {
            name: name.into(),
            kind: offering.kind,
            kind_is_known: kind.is_some(),
            power_rank: 0,
            offerings: vec![Rc::new(offering)],
        });
        let mut cache = self.named_directly.borrow_mut();
        if cache.len() >= CACHED_MODELS {
            cache.clear();
        }
        cache.insert(name.into(), model.clone());
        model
    }

    /// Providers answer with a dated id for the undated one that the catalog priced.
    fn facts(&self, vendor: &Vendor, api_name: &str) -> Facts {
        let mut facts = Facts::default();
        for name in [api_name, builtin::undated(api_name)] {
            if let Some(described) = self.described.get(&[&vendor.name, "/", name].concat()) {
                facts.fill_from(described);
            }
        }
        self.complete(facts, vendor, api_name)
    }

    /// Fills what the catalog left unsaid about a model at a vendor.
    pub(super) fn complete(&self, mut facts: Facts, vendor: &Vendor, api_name: &str) -> Facts {
        facts.fill_from(&builtin::facts(vendor, api_name));
        let text = &mut facts.capabilities.prefill_fallback_text;
        *text = text.take().or_else(|| self.prefill_fallback_text.clone());
        facts
    }

    fn nameable(&self) -> impl Iterator<Item = &str> {
        let routes = self.prompts.iter().filter(|(_, prompt)| prompt.templates.is_empty());
        routes.map(|(name, _)| name).chain(self.models.keys()).map(String::as_str)
    }

    fn unknown_model(&self, name: &str) -> String {
        if self.prompts.contains_key(name) {
            return format!("`{name}` is a prompt or route, and a model is needed here");
        }
        let seller = self.vendors.values().find(|vendor| builtin::lists(vendor, name));
        let mut hint = match seller {
            Some(vendor) => format!("; did you mean `{}/{name}`?", vendor.name),
            None => suggestion(name, self.nameable()),
        };
        if hint.is_empty() {
            hint = "; name a route, a model of the catalog, or `vendor/apiName`".into();
        }
        format!("unknown model `{}`{hint}", shown(name))
    }

    pub(super) fn unknown_vendor(&self, name: &str) -> String {
        if Vendor::is_preset(name) {
            return format!(
                "the catalog does not list the vendor `{name}`; add `{name}: {{}}` under `vendors`"
            );
        }
        unknown("vendor", name, &mut self.vendors.keys())
    }
}

/// The message for a name that its section lacks.
pub(super) fn unknown(what: &str, name: &str, known: &mut dyn Iterator<Item = &String>) -> String {
    let mut hint = suggestion(name, known.map(String::as_str));
    if hint.is_empty() {
        hint = format!("; add it under `{what}s`");
    }
    format!("unknown {what} `{}`{hint}", shown(name))
}

/// A caller's name, cut so that an error stays short.
fn shown(name: &str) -> &str {
    name.get(..name.floor_char_boundary(120)).unwrap_or_default()
}

/// Some protocols put the name in the URL, where a dot segment would reach another path.
pub(super) fn check_api_name(name: &str) -> Result<(), String> {
    let fault = if name.trim().is_empty() {
        "is empty; write `vendor/apiName`"
    } else if name.len() > API_NAME_BYTES {
        "is too long"
    } else if name.contains(char::is_control) || name.trim() != name {
        "has a control character, or a space at one end"
    } else if name.split('/').any(|segment| matches!(segment, "." | "..")) {
        "has a `.` or `..` segment"
    } else {
        return Ok(());
    };
    Err(format!("the model's name at its vendor {fault}"))
}
