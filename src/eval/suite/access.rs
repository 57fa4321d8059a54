//! Where a provider's calls go, and with which key.

use std::rc::Rc;

use indexmap::IndexMap;

use super::approvals::Destination;
use super::connection::{Connection, with_ending};
use super::providers::Target;
use super::secrets::sounds_secret;
use super::source::{Fault, Loaded};
use super::{Gateway, Loader, Provider};
use crate::catalog::{Model, Offering, Price, Vendor, is_loopback};
use crate::chat::Protocol;
use crate::eval::result::MissingKey;
use crate::host::Secret;
use crate::json::{Document, Json, Node, Writer};

impl Loader<'_> {
    /// Gives the provider the model that the engine will know it by.
    pub(super) fn connect(
        &mut self,
        provider: &mut Provider,
        target: Target,
        connection: Connection,
        place: Node,
    ) -> Loaded<()> {
        let name = match &target {
            Target::Listed(name) => name.clone(),
            Target::At { vendor, api_name, .. } => format!("{}/{api_name}", vendor.name),
        };
        let is_plain = connection.is_plain();
        if let Some(gateway) = self.options.gateway.as_ref().filter(|_| is_plain) {
            return self
                .through_gateway(provider, &name, gateway, connection.price)
                .map_err(|why| Fault::at(place, why));
        }
        match target {
            Target::At { vendor, api_name, protocol }
                if !is_plain || protocol.is_some() || connection.price.is_some() =>
            {
                let like = self.offering_at(&vendor, &api_name);
                let price = connection.price.clone();
                let own = self
                    .own_vendor(provider, &vendor, protocol, connection)
                    .map_err(|why| Fault::at(place, why))?;
                self.add_model(provider, own, &api_name, like.as_deref(), price);
            }
            Target::Listed(_) if !is_plain || connection.price.is_some() => {
                return Err(Fault::at(
                    place,
                    format!("`{name}` has its URL, key and price in the catalog; set them there"),
                ));
            }
            _ => {
                let offerings = self.offerings_of(&name);
                self.destinations
                    .extend(offerings.iter().filter_map(|offering| destination_of(&offering.vendor)));
                if let Some(first) =
                    offerings.first().filter(|_| !offerings.iter().any(|it| self.can_reach(it)))
                {
                    self.note_missing_key(provider, &first.vendor);
                }
                provider.model = Some(name);
            }
        }
        Ok(())
    }

    /// Of a route, those of the model that a pinned run takes.
    fn offerings_of(&self, name: &str) -> Vec<Rc<Offering>> {
        let route = self.catalog.route(name);
        let first = route
            .as_ref()
            .and_then(|it| it.bindings.iter().rev().filter(|it| !it.disabled).max_by_key(|it| it.priority));
        let model = self.catalog.model(first.map_or(name, |binding| &binding.model));
        model.map(|model| model.offerings.clone()).unwrap_or_default()
    }

    fn through_gateway(
        &mut self,
        provider: &mut Provider,
        name: &str,
        gateway: &Gateway,
        price: Option<Rc<Price>>,
    ) -> Result<(), String> {
        let url = with_ending(&gateway.url, "/v1");
        let headers = IndexMap::from([("x-fairlead-pinned".to_owned(), "true".to_owned())]);
        let mut spec = Writer::default();
        spec.object().field("baseUrl", &url).field("headers", Json::from_serialize(&headers));
        let vendor = read_vendor("gateway", spec.field("allowInsecureHttp", true).end_object())?;
        let like = self.offerings_of(name).into_iter().next();
        self.destinations.push(Destination::at(&url));
        provider.own_key = Some((vendor.name.clone(), Some(gateway.key.clone())));
        self.add_model(provider, vendor, name, like.as_deref(), price);
        Ok(())
    }

    fn own_vendor(
        &mut self,
        provider: &mut Provider,
        base: &Vendor,
        protocol: Option<Protocol>,
        connection: Connection,
    ) -> Result<Vendor, String> {
        let Connection { url, is_new_host, key, in_key, mut headers, exposed, .. } = connection;
        let mut destination = Destination::at(url.as_ref().unwrap_or(&base.base_url));
        let is_written = key.is_some() && in_key.is_empty();
        destination.is_foreign = is_new_host || is_written || headers.keys().any(|name| sounds_secret(name));
        let belongs_elsewhere = |name: &String| {
            !base.api_key_env.contains(name)
                && self.catalog.vendors.values().any(|it| it.api_key_env.contains(name))
        };
        let mut secrets: Vec<_> =
            in_key.into_iter().filter(|name| is_new_host || belongs_elsewhere(name)).collect();
        secrets
            .extend(exposed.into_iter().filter(|name| destination.is_foreign || self.secrets.is_key(name)));
        // A stand-in can also be spelled out, for a key that another template read.
        secrets.extend(headers.values().chain(&url).flat_map(|text| self.secrets.named_in(text)));
        let spelled = key.iter().flat_map(|key| self.secrets.named_in(key));
        secrets.extend(spelled.filter(|name| is_new_host || belongs_elsewhere(name)));
        destination.secrets = secrets;

        let mut key = key.map(|key| Secret::new(&self.secrets.reveal(&key)));
        if is_new_host
            && key.is_none()
            && let Some((name, usual)) = self.usual_key(base)
        {
            key = self.is_approved(&destination.host).then_some(usual);
            match url.as_deref().is_some_and(is_loopback) {
                true => destination.on_request = Some(name),
                false => destination.secrets.push(name),
            }
        }
        headers.values_mut().for_each(|value| *value = self.secrets.reveal(value));
        let mut spec = Writer::default();
        spec.object().optional("preset", base.preset.as_ref());
        spec.field("protocol", protocol.unwrap_or(base.protocol).as_str()).field("auth", base.auth.as_str());
        spec.field("baseUrl", url.as_ref().map_or(base.base_url.clone(), |url| self.secrets.reveal(url)));
        spec.field("headers", Json::from_serialize(&headers));
        let mut vendor =
            read_vendor(if is_new_host { &destination.host } else { &base.name }, spec.end_object())?;
        if is_new_host {
            vendor.api_key_env.clear();
            vendor.takes_aws_keys = false;
            vendor.takes_entra = false;
            vendor.keyless = true;
            vendor.provider.legacy_max_tokens =
                Some(true).filter(|_| base.name == "openai").or(vendor.provider.legacy_max_tokens);
            vendor.provider.allow_insecure_http = Some(is_written);
        } else {
            inherit_access(&mut vendor, base);
        }
        if is_new_host || key.is_some() {
            provider.own_key = Some((vendor.name.clone(), key));
        } else if !vendor.keyless && !self.has_key(base) {
            self.note_missing_key(provider, base);
        }
        self.destinations.push(destination);
        Ok(vendor)
    }

    fn add_model(
        &mut self,
        provider: &mut Provider,
        vendor: Vendor,
        api_name: &str,
        like: Option<&Offering>,
        price: Option<Rc<Price>>,
    ) {
        let numbered = (2..).map(|number| format!("{} ({number})", provider.id));
        let is_free =
            |name: &String| self.catalog.model(name).is_err() && !self.catalog.prompts.contains_key(name);
        let is_unlisted =
            |name: &String| !self.catalog.models.contains_key(name) && !self.added_models.contains_key(name);
        let name = Some(provider.id.clone())
            .filter(is_free)
            .into_iter()
            .chain(numbered)
            .find(is_unlisted)
            .unwrap_or_default();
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
        self.added_models.insert(name.clone(), Rc::new(model));
        provider.model = Some(name);
    }

    /// The key that the caller or the environment has for a vendor, and what to call it.
    fn usual_key(&self, vendor: &Vendor) -> Option<(String, Secret)> {
        let given =
            self.options.api_keys.as_ref().and_then(|keys| keys.get(&vendor.name)?.clone().if_filled());
        given.map(|key| (format!("the {} key", vendor.name), key)).or_else(|| {
            let variable = |name: &String| Secret::new(&self.around.environment.variable(name)?).if_filled();
            vendor.api_key_env.iter().find_map(|name| Some((name.clone(), variable(name)?)))
        })
    }

    pub(super) fn has_key(&self, vendor: &Vendor) -> bool {
        self.usual_key(vendor).is_some()
            || self.around.has_resolver
            || vendor.api_key_env.iter().any(|name| self.written_env.contains_key(name))
            || self
                .catalog
                .credentials
                .values()
                .any(|stored| stored.credential_type == vendor.credential_type)
            || vendor.ambient_credential(self.around.environment).is_some()
            || vendor.is_keyless(self.around.environment)
    }

    fn can_reach(&self, offering: &Offering) -> bool {
        offering.vendor.keyless || offering.backing_prompt.is_some() || self.has_key(&offering.vendor)
    }

    fn note_missing_key(&mut self, provider: &Provider, vendor: &Vendor) {
        let (provider, variables) = (provider.label.clone(), vendor.api_key_env.clone());
        self.missing_keys.push(MissingKey { provider, vendor: vendor.name.clone(), variables });
    }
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

fn read_vendor(name: &str, spec: &mut Writer) -> Result<Vendor, String> {
    let document = Document::parse(spec.take()).map_err(|why| why.to_string())?;
    Vendor::read(name, document.root()).map_err(|problem| problem.into_message())
}
