//! Where a provider's calls go, and with which key.

use std::rc::Rc;

use indexmap::IndexMap;

use super::connection::{Connection, with_ending};
use super::target::{Target, is_another_vendors_key, offering_at, read_vendor};
use crate::catalog::{Model, Offering, Price, Vendor, fill_variables, is_loopback};
use crate::chat::Protocol;
use crate::eval::cache::digest;
use crate::eval::credentials::sounds_secret;
use crate::eval::options::Gateway;
use crate::eval::providers::provider::Spec;
use crate::eval::read::{Destination, Fault, Loaded, Loader, is_approved};
use crate::eval::result::MissingKey;
use crate::host::Secret;
use crate::json::{Json, Writer, encode};

/// When set, the only key that a provider may use, by vendor name.
type OwnKey = Option<(String, Option<Secret>)>;

pub struct Access {
    /// The engine's name for it.
    pub model: String,
    /// The vendor that is called, unless that is a gateway.
    pub vendor: Option<String>,
    pub own_key: OwnKey,
    /// Stands for who answers, in the cache's keys. None for a scripted vendor, whose answers are not cached.
    pub identity: Option<String>,
    pub is_driver: bool,
}

impl Access {
    fn to(loader: &Loader, model: String, offerings: &[Rc<Offering>]) -> Self {
        let variable = |name: &str| loader.around.host.environment.variable(name);
        let describe = |offering: &Rc<Offering>| {
            let vendor = &offering.vendor;
            let url = fill_variables(&vendor.base_url, &variable).ok();
            let price = offering.price.as_ref().map(|price| (price.input, price.output));
            encode(&(
                url,
                vendor.protocol.as_str(),
                &vendor.driver,
                &vendor.headers,
                &offering.api_name,
                price,
            ))
        };
        let described: Vec<_> = offerings.iter().map(describe).collect();
        let is_scripted = offerings.iter().any(|offering| offering.vendor.script.is_some());
        let first = offerings.first().map(|offering| &offering.vendor);
        Self {
            identity: (!is_scripted).then(|| digest(described.iter().chain([&model]).map(String::as_bytes))),
            model,
            vendor: first.map(|vendor| vendor.name.clone()),
            own_key: None,
            is_driver: first.is_some_and(|vendor| vendor.driver.is_some()),
        }
    }
}

pub fn connect(loader: &mut Loader, spec: &Spec, target: Target, connection: Connection) -> Loaded<Access> {
    let fault = |why| Fault::at(spec.entry, why);
    let (name, protocol) = match &target {
        Target::Listed(name) => (name.clone(), None),
        Target::At { vendor, api_name, protocol } => (format!("{}/{api_name}", vendor.name), *protocol),
    };
    let is_plain = connection.is_plain();
    let offerings = offerings_of(loader, &name);
    // A model in the caller's own process is out of a gateway's reach.
    let is_local = offerings.first().is_some_and(|offering| offering.vendor.driver.is_some());
    if is_plain
        && !is_local
        && let Some(gateway) = &loader.options.gateway
    {
        return through_gateway(loader, spec.id, &name, gateway, protocol, connection.price).map_err(fault);
    }
    let is_as_listed = is_plain && protocol.is_none() && connection.price.is_none();
    match target {
        Target::At { vendor, api_name, .. } if !is_as_listed || offerings.is_empty() => {
            let like = offering_at(loader.catalog, &vendor, &api_name);
            let price = connection.price.clone();
            let (own, own_key) =
                own_vendor(loader, spec.label, &vendor, protocol, connection).map_err(fault)?;
            Ok(Access { own_key, ..add_model(loader, spec.id, own, &api_name, like.as_deref(), price) })
        }
        Target::Listed(_) if !is_as_listed => {
            Err(fault(format!("`{name}` has its URL, key and price in the catalog; set them there")))
        }
        _ => {
            loader.found.destinations.extend(offerings.iter().filter_map(|it| destination_of(&it.vendor)));
            if !offerings.iter().any(|offering| can_reach(loader, offering))
                && let Some(first) = offerings.first()
            {
                note_missing_key(loader, spec.label, &first.vendor);
            }
            Ok(Access::to(loader, name, &offerings))
        }
    }
}

/// Of a route, those of the model that a pinned run takes.
fn offerings_of(loader: &Loader, name: &str) -> Vec<Rc<Offering>> {
    let route = loader.catalog.route(name);
    let first = route
        .as_ref()
        .and_then(|it| it.bindings.iter().rev().filter(|it| !it.disabled).max_by_key(|it| it.priority));
    let model = loader.catalog.model(first.map_or(name, |binding| &binding.model));
    model.map(|model| model.offerings.clone()).unwrap_or_default()
}

fn through_gateway(
    loader: &mut Loader,
    id: &str,
    name: &str,
    gateway: &Gateway,
    protocol: Option<Protocol>,
    price: Option<Rc<Price>>,
) -> Result<Access, String> {
    let url = with_ending(&gateway.url, "/v1");
    let headers = IndexMap::from([("x-fairlead-pinned".to_owned(), "true".to_owned())]);
    let mut spec = Writer::default();
    spec.object().field("baseUrl", &url).field("headers", Json::from_serialize(&headers));
    spec.optional("protocol", protocol.map(|protocol| protocol.as_str()));
    let vendor = read_vendor("gateway", spec.field("allowInsecureHttp", true).end_object())?;
    let like = offerings_of(loader, name).into_iter().next();
    loader.found.destinations.push(Destination::at(&url));
    let own_key = Some((vendor.name.clone(), Some(gateway.key.clone())));
    Ok(Access { own_key, vendor: None, ..add_model(loader, id, vendor, name, like.as_deref(), price) })
}

fn own_vendor(
    loader: &mut Loader,
    label: &str,
    base: &Vendor,
    protocol: Option<Protocol>,
    connection: Connection,
) -> Result<(Vendor, OwnKey), String> {
    let Connection { url, is_new_host, key, in_key, mut headers, exposed, .. } = connection;
    let mut destination = Destination::at(url.as_ref().unwrap_or(&base.base_url));
    let is_written = key.is_some() && in_key.is_empty();
    destination.is_foreign = is_new_host || is_written || headers.keys().any(|name| sounds_secret(name));
    let belongs_elsewhere = |name: &String| is_another_vendors_key(loader.catalog, base, name);
    let mut secrets: Vec<_> =
        in_key.into_iter().filter(|name| is_new_host || belongs_elsewhere(name)).collect();
    secrets.extend(exposed.into_iter().filter(|name| destination.is_foreign || loader.secrets.is_key(name)));
    // A stand-in can also be spelled out, for a key that another template read.
    secrets.extend(headers.values().chain(&url).flat_map(|text| loader.secrets.named_in(text)));
    let spelled = key.iter().flat_map(|key| loader.secrets.named_in(key));
    secrets.extend(spelled.filter(|name| is_new_host || belongs_elsewhere(name)));
    destination.secrets = secrets;

    let mut key = key.map(|key| Secret::new(&loader.secrets.reveal(&key)));
    if is_new_host
        && key.is_none()
        && let Some((name, usual)) = usual_key(loader, base)
    {
        key = is_approved(&destination.host, loader.options).then_some(usual);
        match url.as_deref().is_some_and(is_loopback) {
            true => destination.on_request = Some(name),
            false => destination.secrets.push(name),
        }
    }
    for value in headers.values_mut() {
        *value = loader.secrets.reveal(value);
    }
    let mut spec = Writer::default();
    spec.object().optional("preset", base.preset.as_ref());
    spec.field("protocol", protocol.unwrap_or(base.protocol).as_str()).field("auth", base.auth.as_str());
    spec.field("baseUrl", url.as_ref().map_or(base.base_url.clone(), |url| loader.secrets.reveal(url)));
    spec.field("headers", Json::from_serialize(&headers));
    let mut vendor =
        read_vendor(if is_new_host { &destination.host } else { &base.name }, spec.end_object())?;
    if is_new_host {
        vendor.api_key_env.clear();
        vendor.takes_aws_keys = false;
        vendor.takes_entra = false;
        vendor.keyless = true;
        if base.name == "openai" {
            vendor.provider.legacy_max_tokens = Some(true);
        }
        vendor.provider.allow_insecure_http = Some(is_written);
    } else {
        inherit_access(&mut vendor, base);
    }
    let own_key = (is_new_host || key.is_some()).then(|| (vendor.name.clone(), key));
    if own_key.is_none() && !vendor.keyless && !has_key(loader, base) {
        note_missing_key(loader, label, base);
    }
    if let Some((_, usual)) = usual_key(loader, base) {
        loader.secrets.note(usual.expose());
    }
    loader.found.destinations.push(destination);
    Ok((vendor, own_key))
}

/// Gives a provider with a connection of its own a model that the engine will know it by.
fn add_model(
    loader: &mut Loader,
    id: &str,
    vendor: Vendor,
    api_name: &str,
    like: Option<&Offering>,
    price: Option<Rc<Price>>,
) -> Access {
    let numbered = (2..).map(|number| format!("{id} ({number})"));
    let is_free =
        |name: &String| loader.catalog.model(name).is_err() && !loader.catalog.prompts.contains_key(name);
    let is_unlisted =
        |name: &String| !loader.catalog.models.contains_key(name) && !loader.found.models.contains_key(name);
    let plain = Some(id.to_owned()).filter(is_free);
    let name = plain.into_iter().chain(numbered).find(is_unlisted).unwrap_or_else(|| id.into());
    let kind = like.map(|like| like.kind).unwrap_or_default();
    // It ranks last, so that nothing that picks models by itself comes to pick it.
    let power_rank = i32::MIN;
    let offering = Offering {
        model: name.clone(),
        kind,
        power_rank,
        vendor: Rc::new(vendor).serving(api_name),
        api_name: api_name.into(),
        priority: 0,
        weight: None,
        tokens_per_minute: None,
        credentials: Vec::new(),
        price: price.or_else(|| like?.price.clone()),
        capabilities: like.map(|like| like.capabilities.clone()).unwrap_or_default(),
        backing_prompt: None,
    };
    let model = Model {
        name: name.clone(),
        kind,
        kind_is_known: false,
        power_rank,
        offerings: vec![Rc::new(offering)],
    };
    let access = Access::to(loader, name.clone(), &model.offerings);
    loader.found.models.insert(name, Rc::new(model));
    access
}

/// The key that the caller or the environment has for a vendor, and what to call it.
fn usual_key(loader: &Loader, vendor: &Vendor) -> Option<(String, Secret)> {
    let given = loader.options.api_keys.as_ref().and_then(|keys| keys.get(&vendor.name)?.clone().if_filled());
    given.map(|key| (format!("the {} key", vendor.name), key)).or_else(|| {
        let variable =
            |name: &String| Secret::new(&loader.around.host.environment.variable(name)?).if_filled();
        vendor.api_key_env.iter().find_map(|name| Some((name.clone(), variable(name)?)))
    })
}

pub fn has_key(loader: &Loader, vendor: &Vendor) -> bool {
    usual_key(loader, vendor).is_some()
        || loader.around.has_resolver
        || vendor.api_key_env.iter().any(|name| loader.written_env.contains_key(name))
        || loader.catalog.credentials.values().any(|stored| stored.credential_type == vendor.credential_type)
        || vendor.ambient_credential(&*loader.around.host.environment).is_some()
        || vendor.is_keyless(&*loader.around.host.environment)
}

fn can_reach(loader: &Loader, offering: &Offering) -> bool {
    offering.vendor.keyless || offering.backing_prompt.is_some() || has_key(loader, &offering.vendor)
}

fn note_missing_key(loader: &mut Loader, label: &str, vendor: &Vendor) {
    let (provider, variables) = (label.to_owned(), vendor.api_key_env.clone());
    loader.found.missing_keys.push(MissingKey { provider, vendor: vendor.name.clone(), variables });
}

fn destination_of(vendor: &Vendor) -> Option<Destination> {
    vendor.script.is_none().then(|| Destination::at(vendor.driver.as_ref().unwrap_or(&vendor.base_url)))
}

/// At a host of the user's own, the vendor keeps its keys and settings.
fn inherit_access(vendor: &mut Vendor, base: &Vendor) {
    vendor.api_key_env.clone_from(&base.api_key_env);
    vendor.credential_type.clone_from(&base.credential_type);
    vendor.credentials.clone_from(&base.credentials);
    vendor.driver.clone_from(&base.driver);
    vendor.script.clone_from(&base.script);
    vendor.provider.clone_from(&base.provider);
    vendor.dialect.clone_from(&base.dialect);
    vendor.takes_aws_keys = base.takes_aws_keys;
    vendor.takes_entra = base.takes_entra;
    vendor.keyless |= base.keyless;
    let own: Vec<_> = vendor.headers.iter().map(|(name, _)| name.clone()).collect();
    vendor.headers.extend(base.headers.iter().filter(|(name, _)| !own.contains(name)).cloned());
}
