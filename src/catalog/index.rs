//! The loaded catalog, and finding models and prices in it.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::builtin::{self, Facts};
use super::{
    Binding, Budget, Client, Configuration, GatewaySettings, Model, Offering, Options, Price, Prompt,
    Records, StoredCredential, Vendor, pattern,
};
use crate::json::suggestion;

/// Callers choose the names that are cached, so the cache starts afresh at this size.
const CACHED_MODELS: usize = 1024;
/// The longest that Bedrock allows for a model's ARN.
const API_NAME_BYTES: usize = 2048;
/// The presets that serve models of their own making.
const MAKERS: [&str; 6] = ["anthropic", "deepseek", "gemini", "mistral", "openai", "xai"];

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
    /// Some offering, binding or credential has a weight.
    pub has_weights: bool,
    /// How many of `vendors` the catalog lists.
    pub(super) listed_vendors: usize,
    pub(super) prefill_fallback_text: Option<String>,
    /// What the catalog's own offerings say about each `vendor/apiName`.
    pub(super) described: IndexMap<String, Facts>,
    /// The model and vendor of each inactive offering, which a binding may still name.
    pub(super) switched_off: IndexSet<(String, String)>,
    /// Each route that names a model whose own route leads back to it, with that name.
    pub(super) mutual_fallbacks: IndexSet<(String, String)>,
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
    /// A catalog model, `vendor/apiName`, or a bare name from the built-in table of a listed vendor.
    pub fn model(&self, name: &str) -> Result<Rc<Model>, String> {
        if let Some(model) = self.models.get(name).cloned().or_else(|| self.cached(name)) {
            return Ok(model);
        }
        let sellers = self.sellers_of(name);
        if !sellers.is_empty() {
            return Ok(self.describe_and_cache(name, &sellers, name));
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
        Ok(self.describe_and_cache(name, &[vendor], api_name))
    }

    /// The price of the model that a provider says answered; none when it is unknown.
    pub fn price_of(&self, vendor: &Rc<Vendor>, api_name: &str) -> Option<Rc<Price>> {
        check_api_name(api_name).ok()?;
        let name = [&vendor.name, "/", api_name].concat();
        let model = match self.vendors.get(&vendor.name) {
            Some(listed) => {
                self.cached(&name).unwrap_or_else(|| self.describe_and_cache(&name, &[listed], api_name))
            }
            // A driver's own vendor, which callers must not become able to name.
            None => return self.facts(vendor, api_name).price,
        };
        model.offerings.first()?.price.clone()
    }

    /// The route that a request for `name` takes: the one of that name, else the longest pattern that
    /// matches, with its models filled in. A model or prompt of the catalog wins over a pattern.
    pub fn route(&self, name: &str) -> Option<Rc<Prompt>> {
        if self.prompts.contains_key(name) || self.models.contains_key(name) {
            return self.route_named(name).cloned();
        }
        let routes = self.prompts.values().filter(|prompt| prompt.is_pattern());
        let matches = routes.filter_map(|route| Some((route, pattern::capture(&route.name, name)?)));
        // The longest pattern captures the least. Of equals, this takes the first.
        let (route, captured) = matches.min_by_key(|(_, captured)| captured.len())?;
        Some(Rc::new(Prompt { bindings: self.fill_bindings(&route.bindings, captured), ..(**route).clone() }))
    }

    /// The prompt of exactly this name, if it can stand in a list of models: one without a template.
    pub fn route_named(&self, name: &str) -> Option<&Rc<Prompt>> {
        self.prompts.get(name).filter(|prompt| prompt.templates.is_empty())
    }

    /// Checks one entry of a key's `routes`.
    pub fn check_permitted_name(&self, name: &str) -> Result<(), String> {
        if pattern::is_pattern(name) {
            return pattern::check(name);
        }
        if self.prompts.contains_key(name) || self.route(name).is_some() {
            return Ok(());
        }
        self.model(name).map(drop)
    }

    /// A name that turns out to be no model is left out, so that the rest of the list can serve. When none
    /// is a model they all stay, and selection reports the first.
    fn fill_bindings(&self, bindings: &[Rc<Binding>], captured: &str) -> Vec<Rc<Binding>> {
        let fill = |binding: &Rc<Binding>| {
            Rc::new(Binding { model: pattern::fill(&binding.model, captured), ..(**binding).clone() })
        };
        let mut filled: Vec<_> = bindings.iter().map(fill).collect();
        let exists = |binding: &Rc<Binding>| self.model(&binding.model).is_ok();
        if filled.iter().any(exists) {
            filled.retain(exists);
        }
        filled
    }

    /// The listed vendors whose built-in table has this name: its maker, then the rest in the catalog's
    /// order. What comes before a slash is a vendor if it can be one, whatever a reseller calls its models.
    fn sellers_of(&self, name: &str) -> Vec<&Rc<Vendor>> {
        let is_vendor = |prefix| self.vendors.contains_key(prefix) || Vendor::is_preset(prefix);
        if name.split_once('/').is_some_and(|(prefix, _)| is_vendor(prefix)) {
            return Vec::new();
        }
        // A pattern in a route's list is a model only so that the route's candidates can be inspected.
        let mut bound = self.prompts.values().flat_map(|prompt| &prompt.bindings);
        if pattern::is_pattern(name) && !bound.any(|binding| binding.model == name) {
            return Vec::new();
        }
        let listed = self.vendors.values().take(self.listed_vendors);
        let (mut sellers, resellers): (Vec<_>, Vec<_>) = listed
            .filter(|vendor| builtin::sells(vendor, name))
            .partition(|vendor| vendor.preset.as_deref().is_some_and(|preset| MAKERS.contains(&preset)));
        sellers.extend(resellers);
        sellers
    }

    fn cached(&self, name: &str) -> Option<Rc<Model>> {
        self.named_directly.borrow().get(name).cloned()
    }

    /// Makes a model of what each of `vendors` serves as `api_name`.
    fn describe_and_cache(&self, name: &str, vendors: &[&Rc<Vendor>], api_name: &str) -> Rc<Model> {
        let vendors: Vec<_> = vendors.iter().map(|vendor| vendor.serving(api_name)).collect();
        let facts: Vec<_> = vendors.iter().map(|vendor| self.facts(vendor, api_name)).collect();
        let known_kind = facts.iter().find_map(|facts| facts.kind);
        let kind = known_kind.unwrap_or_default();
        let offerings = vendors.into_iter().zip(facts).map(|(vendor, Facts { price, capabilities, .. })| {
            Rc::new(Offering {
                model: name.into(),
                kind,
                power_rank: 0,
                vendor,
                api_name: api_name.into(),
                priority: 0,
                weight: None,
                tokens_per_minute: None,
                credentials: Vec::new(),
                price,
                capabilities,
                backing_prompt: None,
            })
        });
        let model = Rc::new(Model {
            name: name.into(),
            kind,
            kind_is_known: known_kind.is_some(),
            power_rank: 0,
            offerings: offerings.collect(),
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
        let routes = self.prompts.iter().filter(|(_, it)| it.templates.is_empty() && !it.is_pattern());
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
